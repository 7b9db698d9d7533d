"""The hooks that a plugin may implement.

A plugin is a module named by an entry point in the group ``reductions``. Its hooks run whenever
anything is looked up, so keep slow imports inside the things that they return.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from reductions.core import CodingMatrix, Decoder, Explorer, FileFormat, Reduction
    from reductions.registry.proposals import DesignRequest, Proposal

PROJECT = "reductions"
hookimpl = pluggy.HookimplMarker(PROJECT)
"""The decorator that marks a plugin's function, such as ``register_reductions``, as a hook."""
_hookspec = pluggy.HookspecMarker(PROJECT)


@_hookspec
def register_reductions() -> Iterable[type[Reduction[Any, Any]]]:
    """Reduction classes, known by their class names. Their problem kinds come along."""
    return ()


@_hookspec
def register_outcomes() -> Mapping[str, Callable[[], object]]:
    """Functions that make the `Outcomes` of a kind, by the kind's name.

    A model without a chain, and the shell, find a kind by its data only if it is registered here.
    """
    return {}


@_hookspec
def register_codes() -> Mapping[str, CodingMatrix]:
    """Coding matrices, by the name that ``code=`` takes."""
    return {}


@_hookspec
def register_decoders() -> Mapping[str, Decoder]:
    """Sparse decoders, by the name that ``decoder=`` takes."""
    return {}


@_hookspec
def register_designers() -> Mapping[str, Callable[[DesignRequest], Iterable[Proposal]]]:
    """Functions that propose chains to ``rd.design``, which certifies them and keeps the best.

    Each gets every request, and proposes nothing for one that it does not serve.
    """
    return {}


@_hookspec
def register_explorers() -> Mapping[str, Explorer]:
    """Explorers, by the name that ``explorer=`` takes."""
    return {}


@_hookspec
def register_learners() -> Mapping[str, Callable[[], object]]:
    """Functions that make a base learner: an oracle or a scikit-learn estimator."""
    return {}


@_hookspec
def register_portfolio() -> Mapping[str, Callable[[], object]]:
    """Functions that make a regressor for the default policy to try and to blend.

    Each gets standardised features, a task for each action, and centred rewards as targets.
    """
    return {}


@_hookspec
def register_formats() -> Mapping[str, FileFormat]:
    """File readers, by the name that ``--format`` takes."""
    return {}

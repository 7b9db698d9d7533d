"""Explorers, which turn scores into probabilities."""

from typing import Any

from reductions.core import Explorer, InputError, Reduction
from reductions.plugins.explorers.kinds import Exploration, PlayedRegression
from reductions.plugins.explorers.rules import EpsilonGreedy, InverseGapWeighting, Softmax
from reductions.plugins.explorers.square_cb import SquareCB
from reductions.registry import hookimpl, installed

__all__ = [
    "EpsilonGreedy",
    "Exploration",
    "InverseGapWeighting",
    "PlayedRegression",
    "Softmax",
    "SquareCB",
    "as_explorer",
]


def as_explorer(explorer: str | Explorer) -> Explorer:
    """The ``explorer`` that is registered under a name, or the one that is given.

    Examples:
        >>> as_explorer("softmax")
        Softmax(floor=None, temperature=0.1)
    """
    if isinstance(explorer, str):
        return installed().explorers[explorer]
    if not isinstance(explorer, Explorer):
        hint = f"; write {explorer.__name__}()" if isinstance(explorer, type) else ""
        raise InputError(f"explorer must be a name or an Explorer, not {explorer!r}{hint}")
    return explorer


@hookimpl
def register_reductions() -> list[type[Reduction[Any, Any]]]:
    return [SquareCB]


@hookimpl
def register_explorers() -> dict[str, Explorer]:
    return {
        "epsilon-greedy": EpsilonGreedy(),
        "inverse-gap": InverseGapWeighting(),
        "softmax": Softmax(),
        "squarecb": InverseGapWeighting(),
    }

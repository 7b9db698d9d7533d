"""Finds the outcomes of a kind, and the kind of some data."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from reductions.core import ChainError, Features, InputError, Problem, Reduction
from reductions.core.checks import is_count
from reductions.core.reduction import kind_names
from reductions.data import limits
from reductions.data.column_outcomes import ColumnOutcomes
from reductions.data.messages import listed
from reductions.data.outcomes import Outcomes, keys_of
from reductions.registry import find_chains, installed
from reductions.registry.explanation import kind_named


def outcomes_of(kind: str | type[Problem]) -> Outcomes:
    """Those that the kind names, or else those registered for it, or else the default ones."""
    name, registered = kind if isinstance(kind, str) else kind.kind, installed().outcomes
    if isinstance(own := getattr(kind, "outcomes", None), type):
        return cast(Outcomes, own(kind=kind))
    if name in registered and kind in (name, (found := cast(Outcomes, registered[name]())).kind):
        return found
    return outcomes_of(kind_named(kind)) if isinstance(kind, str) else ColumnOutcomes(kind=kind)


def registered_outcomes() -> list[Outcomes]:
    found = [cast(Outcomes, make()) for make in installed().outcomes.values()]
    return sorted(found, key=lambda each: not each.is_usual)


def candidates_for(chain: Reduction[Any, Any] | None, source: Any) -> list[Outcomes]:
    """Those of the ``source`` kinds if there are any, and otherwise the chain's and all others."""
    if source is None:
        return [*map(outcomes_of, chain.sources if chain else ()), *registered_outcomes()]
    return [*map(outcomes_of, source if isinstance(source, list | tuple) else [source])]


def with_settings(
    candidates: Sequence[Outcomes], settings: Mapping[str, Any], chain: Reduction[Any, Any] | None
) -> list[Outcomes]:
    """The candidates as a model has them, without any that its ``loss`` rules out."""
    if found := [each for one in candidates if (each := one.given(settings, chain))]:
        return found
    known = listed([*dict.fromkeys(name for each in candidates for name in each.losses)])
    raise InputError(f"the loss can be {known or 'left out'}, not {settings['loss']!r}")


def outcomes_for(
    chain: Reduction[Any, Any] | None,
    candidates: Sequence[Outcomes],
    X: Features,
    y: Any,
    is_stated: bool,
) -> Outcomes:
    """The first candidate that recognises the data, and that the chain takes.

    If the caller stated the candidates, one is taken even if none recognises the data.
    """
    recognised = [each for each in candidates if each.recognises(X, y)]
    if not (recognised or is_stated or chain):
        raise InputError("y does not show its kind of problem; give a chain, or source=")
    # The data may be for the chain's own kind, unless they clearly are for a close relative.
    relatives = {each.estimator for each in recognised}
    others = [each for each in candidates if each.estimator not in relatives]
    if recognised and keys_of(y) and not is_stated:  # Then only a plugin's kind may fit too.
        others = [each for each in others if each.estimator is None]
    for each in (*recognised, *others):
        if chain is None or chain.target_for(each.kind):
            return _with_known_settings(each)
    assert chain is not None
    wanted = (recognised or candidates)[0]
    message = (
        f"{chain!s:.200} takes {kind_names(chain.sources)} problems, but y holds {wanted.about}"
    )
    if bridges := find_chains(wanted.kind, chain.sources[0], max_links=1):
        raise ChainError(f"{message} ({wanted.kind.kind}); put {bridges[0].chain} first")
    raise ChainError(
        f"{message} ({wanted.kind.kind}); use a chain such as {' or '.join(wanted.chains)}"
    )


def _with_known_settings(outcomes: Outcomes) -> Outcomes:
    if unknown := [name for name in outcomes.settings if name not in outcomes.parameters()]:
        known = listed(outcomes.parameters())
        raise InputError(
            f"a model of {outcomes.kind.kind} problems takes {known}, not {listed(unknown)}"
        )
    if not is_count(k := outcomes.settings.get("k", 1)):
        raise InputError(f"k must be a whole number of at least 1, not {k!r}")
    limits.check(k, limits.ACTIONS, "actions or classes", "k")
    return outcomes

"""What links estimate in ``settle``. A proof must cover every value that it can take."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from reductions.check.proof.domains import Domain, OutOfReach, joined, range_of, with_range
from reductions.check.proof.theorems import behaves_as
from reductions.core import BestOracle, Chain, InputError, ReductionsWarning
from reductions.core.incremental import Link
from reductions.core.trace import Trace
from reductions.plugins import costs, partial_label, real_values, vectors, weighting
from reductions.testing.support import holds_a_model

NARROWER_RANGES = (5 / 8, 7 / 8), (0, 1 / 64)
"""A link that follows the range of the data is also certified on these."""

_TURNS = 16
_LONG = 250_000
_NARROWER = "spreads its thresholds over the data's range; a narrower one only lowers the bound"
_COVERED: dict[type, str] = {
    real_values.Probing: _NARROWER,
    costs.SECOC: _NARROWER,
    vectors.OutputCode: "may fix rows of its code that never vary, which only lowers the bound",
    vectors.CompressedSensing: "is held at the code of seed 0; another code has another floor",
    weighting.Costing: "divides by the largest weight and multiplies by it again",
    partial_label.Masking: "estimates only what it needs for a mask",
    partial_label.DoublyRobust: "may predict anything in the rewards' range, from other rows",
    partial_label.Centering: "may take off any baseline in the rewards' range, from other rows",
}
"""The links whose certificate on the corners covers all else that ``settle`` can give, and why."""
_FOLLOWS_THE_RANGE = (
    "settles on the range of the training values alone, and that range holds every value. A "
    "narrower range does not raise the bound, as was certified on two such ranges"
)


@attrs.frozen
class Settling:
    """The hypotheses about ``settle``, and the places of the links that follow the data's range."""

    hypotheses: tuple[str, ...]
    ranged: frozenset[int]

    def held(self, chain: Link, trace: Trace) -> Link:
        """The chain with those links as they settle on a sample of the ``trace``'s problem."""
        links = [*chain.links]
        for place in self.ranged:
            sample = attrs.evolve(trace.stages[place][0].problem, exact=False)
            links[place] = _settled(links[place], sample, trace.stages[place][0].seed)
        return Chain(links)


def attack(chain: Link, trace: Trace, domains: Sequence[Domain]) -> Settling:
    """Settle on many small tables. What varies with them or the seed must be covered."""
    on_corners = [_fitted(calls[0]) for calls in trace.stages[:-1]]
    varying = {}
    for place, problem, link, seed in _settlings(chain, domains):
        corners = trace.stages[place][0]
        try:
            why = require_alike(on_corners[place], link, is_seeded=seed != corners.seed)
        except OutOfReach:
            spanning = with_range(corners.problem, range_of(problem))
            spanning = attrs.evolve(spanning, exact=problem.exact)
            expected = _settled(chain.links[place], spanning, corners.seed)
            if holds_a_model(link) or _state(expected) != _state(link):
                raise
            why = _FOLLOWS_THE_RANGE
        if why:
            varying[place] = why
    stated = [f"The links settle as {' ∘ '.join(map(str, on_corners))}."]
    stated += [f"{chain.links[place]} {why}." for place, why in sorted(varying.items())]
    ranged = (place for place, why in varying.items() if why == _FOLLOWS_THE_RANGE)
    return Settling(tuple(stated), frozenset(ranged))


def _settlings(chain: Link, domains: Sequence[Domain]) -> Iterator[tuple[int, Any, Link, int]]:
    """A link's place, a problem that reaches it, the link as it settles there, and its seed."""
    rng = np.random.default_rng(0)
    pools = [joined([domain.corners.some(64), domain.between]) for domain in domains]
    for turn in range(_TURNS):
        some, seed = pools[turn % len(pools)], turn if turn % 2 else 0
        some = some.take(rng.permutation(len(some))[: rng.choice([1, 1, 2, 3, 8, 60])])
        problem = some.pooled(10 ** rng.uniform(-4, 0, len(some)))
        if turn % 4 == 2:
            problem = with_range(problem, np.sort(rng.random(2)))
        if isinstance(problem.X, np.ndarray):
            problem = attrs.evolve(problem, X=rng.normal(size=(3, 1)), rows=some.table.task % 3)
        stages = Trace.of_training(chain, problem, BestOracle(), seed).stages
        for place, (link, calls) in enumerate(zip(chain.links, stages, strict=False)):
            for call in calls:
                yield place, call.problem, _fitted(call), call.seed
            if not holds_a_model(_fitted(calls[0])):
                sample = attrs.evolve(calls[0].problem, exact=False)
                yield place, sample, _settled(link, sample, calls[0].seed), calls[0].seed
                if turn % 8 == 2 and len(sample):
                    _attack_length(link, sample)


def _attack_length(link: Link, short: Any) -> None:
    """A long sample must settle as a short one with the same rows does."""
    long = short.take(np.tile(np.arange(len(short)), 1 + _LONG // (len(short) * short.k)))
    with suppress(InputError), warnings.catch_warnings(action="ignore", category=ReductionsWarning):
        require_alike(link.settle(short, 0), link.settle(long, 0))


def _settled(link: Link, problem: Any, seed: int) -> Any:
    with warnings.catch_warnings(action="ignore", category=ReductionsWarning):
        return _fitted(Trace.of_training(link, problem, BestOracle(), seed).stages[0][0])


def require_alike(first: Link, second: Link, is_seeded: bool = False) -> str:
    """Two settlings of a link must be equal. If they need not be, this returns the reason."""
    if not holds_a_model(first) and _state(first) == _state(second):
        return ""
    why = next((why for cls, why in _COVERED.items() if behaves_as(first, cls)), "")
    is_drawn = is_seeded and isinstance(first, vectors.CompressedSensing)
    if not (why and (is_drawn or _code(first) == _code(second))):
        raise OutOfReach(
            f"what {type(first).__name__} settles on varies with the data or the seed, and a proof "
            "covers one value only; give the link that value as an argument"
        )
    return why


def _fitted(call: Any) -> Any:
    return call.predictor.reduction


def _code(link: Any) -> Any:
    return _state(getattr(getattr(link, "settled", None), "matrix", None))


def _state(value: Any) -> Any:
    """Everything that a link holds, in a form that compares."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, dict):
        return _state([*value.items()])
    if isinstance(value, list | tuple):
        return [*map(_state, value)]
    parts = attrs.asdict(value, recurse=False) if attrs.has(type(value)) else {}
    parts |= {} if callable(value) and not parts else getattr(value, "__dict__", {})
    return _state(parts) if parts or hasattr(value, "links") else value

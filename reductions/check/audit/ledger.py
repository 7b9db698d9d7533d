"""The exact audit: true regret, mass and bound at every link of one run of a chain."""

from __future__ import annotations

from functools import cached_property, reduce
from itertools import accumulate, chain
from operator import mul
from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import Array, Bound, Tally, divide
from reductions.core.pointwise import ROUNDING
from reductions.core.tasks import sum_to_ancestors
from reductions.core.trace import Call, Trace

_RELATIVE = 1e-9
"""The relative rounding error that is allowed in a limit."""
_CLEAR = 100
"""A figure counts as more than rounding from this many times the allowance for rounding."""
_ROWS_PER_CALL = 2_000
"""A call's fixed overhead, in the rows that could be processed in that time."""
CERTIFIED = "certified bound"
_OTHER_MASSES = {"": 1.0, " at 64 times the mass": 64.0, " at 1/64 of the mass": 1 / 64}


@frozen(eq=False)
class Totals:
    """The figures of the problem that one link, or the oracle, was given.

    Each is summed over tasks and calls, and has one entry for each task of the source problem.
    The search gives a chain many copies of a distribution as tasks, an oracle for each.
    """

    calls: list[Call]
    tallies: list[Tally]
    regret: Array
    error: Array
    mass: Array
    scaled_regret: Array
    rounding: Array
    """How far rounding could have moved the regret or the error."""

    @classmethod
    def of(cls, calls: list[Call], copies: int) -> Totals:
        tallies = [call.problem.tally(call.predictor) for call in calls]
        sums = np.zeros((5, copies))
        for t in tallies:
            rounding = ROUNDING * (t.mass + abs(t.loss)) if t.rounding is None else t.rounding
            figures = np.array([t.regret, t.error, t.mass, t.scaled_regret, rounding])
            sums += sum_to_ancestors(figures, copies)
        return cls(calls, tallies, *sums)


@frozen(eq=False)
class Claim:
    """One inequality that a bound asserts: ``value ≤ limit``."""

    link: int | None
    """The link's position, or ``None`` for the whole chain."""
    about: str
    value: Array
    limit: Array
    leeway: Array
    """How far past the limit rounding alone could take the value."""
    applies: bool = True
    """Whether the problem meets the bound's hypotheses."""

    @cached_property
    def exceeded(self) -> Array:
        return np.asarray(~(self.value <= self.limit * (1 + _RELATIVE) + self.leeway))

    @property
    def broken(self) -> Array:
        return np.asarray(self.exceeded & self.applies)

    @cached_property
    def ratio(self) -> Array:
        """``value ÷ limit``. It passes 1 only where the claim is broken, never by rounding."""
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            ratio = np.fmin(self.value / self.limit, np.inf)  # fmin turns NaN into infinity.
        sizeable = (self.value > _CLEAR * self.leeway) & self.applies
        return np.where(self.broken, ratio, np.minimum(ratio, 1) * sizeable)


@frozen(eq=False)
class Ledger:
    """Every claim of a chain, set against what happened in one trace."""

    trace: Trace
    stages: list[Totals]
    bounds: list[list[Bound]]
    """For each link, its bound in each call."""
    claims: list[Claim]
    """The whole chain's bound as printed, then with measured masses, then each link's claims."""
    unmet: list[str]
    """The hypotheses that the problem does not meet."""

    @classmethod
    def of(cls, trace: Trace, certified: Bound | None = None) -> Ledger:
        """A ``certified`` bound of the whole chain is one more claim, and comes first."""
        copies = len(trace.stages[0][0].problem.tasks)
        stages = [Totals.of(calls, copies) for calls in trace.stages]
        bounds = [[call.bound() for call in calls] for calls in trace.stages[:-1]]
        unmet = [
            [h.text for c, b in zip(*link, strict=True) for h in b.assumes if not h.test(c.problem)]
            for link in zip(trace.stages, bounds, strict=False)
        ]
        claims = [evolve(c, applies=not any(unmet)) for c in _whole_claims(stages, bounds)]
        for link, link_bounds in enumerate(bounds):
            own = _link_claims(link, link_bounds, *stages[link : link + 2])
            claims += [evolve(claim, applies=False) for claim in own] if unmet[link] else own
        if certified is not None:
            claim = _whole_claims([stages[0], stages[-1]], [[certified]])[0]
            applies = all(each.test(trace.stages[0][0].problem) for each in certified.assumes)
            claims.insert(0, evolve(claim, about=CERTIFIED, applies=applies))
        return cls(trace, stages, bounds, claims, [*dict.fromkeys(chain(*unmet))])

    @property
    def rows(self) -> int:
        problems = [call.problem for stage in self.stages for call in stage.calls]
        return sum(len(problem) * (1 + problem.k // 4) for problem in problems)

    @property
    def work(self) -> int:
        """What the run cost. Counting rows rather than seconds keeps a seeded audit repeatable."""
        return self.rows + _ROWS_PER_CALL * sum(len(stage.calls) for stage in self.stages)

    @property
    def inconsistent(self) -> Array:
        """Where the oracle has no regret and the source has some, beyond any rounding."""
        source, oracle = self.stages[0], self.stages[-1]
        flawless = oracle.regret <= oracle.rounding / _CLEAR
        left = source.regret > _CLEAR * sum(stage.rounding for stage in self.stages)
        return np.asarray(flawless & left & (not self.unmet))


def _limits(bounds: list[Bound], regret: Any, error: Any, mass: Array) -> Array:
    # A link that was called several times is held to the weakest bound that it stated.
    formulas = [(bound.regret, bound.error) for bound in bounds]
    distinct = (bound for i, bound in enumerate(bounds) if formulas[i] not in formulas[:i])
    return reduce(np.maximum, (bound.limits(regret, error, mass) for bound in distinct))


def _growth(bounds: list[Bound]) -> float:
    return float(max((bound.mass.evaluate() for bound in bounds), default=0))


def _claim(link: int | None, about: str, value: Array, rounding: Array, limits: Array) -> Claim:
    """``limits`` holds the limit as measured, and then at the worst that rounding allows."""
    with np.errstate(invalid="ignore"):
        return Claim(link, about, value, limits[0], rounding + np.fmax(limits[1] - limits[0], 0))


def _whole_claims(stages: list[Totals], bounds: list[list[Bound]]) -> list[Claim]:
    """The links' bounds applied in turn, from the oracle back to the source.

    Four cases go through side by side: declared and measured masses, without and with rounding.
    """
    source, oracle = stages[0], stages[-1]
    declared = accumulate(map(_growth, bounds), mul, initial=source.mass)
    masses = [np.concatenate([d, d, s.mass, s.mass]) for d, s in zip(declared, stages, strict=True)]
    none = np.zeros(len(source.mass))
    leeways = [np.concatenate([none, stage.rounding] * 2) for stage in stages]
    share = divide(masses[-1], np.concatenate([oracle.mass] * 4))
    regret, error = (share * (np.tile(f, 4) + leeways[-1]) for f in (oracle.regret, oracle.error))
    for link in reversed(range(len(bounds))):
        regret, error = _limits(bounds[link], regret, error, masses[link]) + leeways[link]
    about = "error" if bounds[0][0].regret is None else "regret"
    forms = zip(("", ", by measured mass"), regret.reshape(2, 2, -1), strict=True)
    value = getattr(source, about)
    return [_claim(None, about + form, value, none, limits) for form, limits in forms]


def _both_ways(stage: Totals, *figures: Array) -> list[Array]:
    return [np.concatenate([figure, figure + stage.rounding]) for figure in figures]


def _link_claims(link: int, bounds: list[Bound], source: Totals, target: Totals) -> list[Claim]:
    if all(bound.formula is None for bound in bounds):
        return []
    R, E = _both_ways(target, target.regret, target.error)
    M, claims = np.concatenate([source.mass] * 2), []
    # Inside a chain a link meets any total mass, so a bound that forgets M is tried at others.
    for note, c in ({"": 1.0} if bounds[0].scales_with_mass else _OTHER_MASSES).items():
        limits = _limits(bounds, c * R, c * E, c * M).reshape(2, 2, -1)
        for about, limit in zip(("regret", "error"), limits, strict=True):
            if getattr(bounds[0], about) is not None:
                value = c * getattr(source, about)
                claims.append(_claim(link, about + note, value, c * source.rounding, limit))
    if spans := [bound.span.evaluate() for bound in bounds if bound.span is not None]:
        [scaled] = _both_ways(target, max(spans) ** 2 * target.scaled_regret)
        limit = _limits(bounds, scaled, np.inf, M)[0].reshape(2, -1)
        claims.append(_claim(link, "scaled regret", source.regret, source.rounding, limit))
    most = _growth(bounds) * source.mass
    # Weights are often differences of targets, and so are rounded as coarsely as those are.
    largest = _largest_target(source) if (target.mass > most * (1 + _RELATIVE)).any() else 1
    leeway = ROUNDING * largest * source.mass
    return [*claims, Claim(link, "induced mass", target.mass, most, leeway)]


def _largest_target(stage: Totals) -> float:
    columns = (column for call in stage.calls for column in call.problem.columns.values())
    return max(float(np.abs(c).max(initial=1)) for c in columns if c.dtype.kind == "f")

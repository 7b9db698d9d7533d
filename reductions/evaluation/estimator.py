"""The doubly robust estimator of a policy's value, of which the other methods are special cases.

Predicting 0 gives inverse propensity scoring, and predicting the policy's own weighted mean reward
gives the self-normalised estimator. One pass looks at the actions. Judging any policies takes two
more: for their values and their support, and for the moments of their scores.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from reductions.core import Array, divide, sum_by
from reductions.data.summaries import Drawn, First, Seen, Span, Sums
from reductions.evaluation.decisions import Decisions, rounding_of
from reductions.evaluation.intervals import TAIL, Estimate
from reductions.evaluation.log import Log, Part
from reductions.evaluation.reward_model import Rewards
from reductions.evaluation.support import Logging, Support, Weighing

LOGGING = "the logging policy"
Policy = Callable[[Part], Decisions]
Pair = tuple[str, str | None]
"""A policy's name, and that of the one that it is set against, if any."""

_CELLS_FOR_MEANS = 2**18
"""Predictions from which each action's mean is taken, only to pick the best constant action."""
_ROWS_FOR_MEDIANS = 20_000


@frozen(eq=False)
class Estimator:
    """Values policies on a log. A row needs only the predictions for the actions that they take."""

    log: Log
    predicted: Rewards
    method: str
    bounds: tuple[float, float]
    """The range of a reward."""
    possible: tuple[float, float]
    """That of a value. The textbook's unbiased estimates may leave the first."""
    actions: Sums
    """The total of `_by_action`."""
    logging: Logging

    @classmethod
    def of(
        cls,
        log: Log,
        predicted: Rewards,
        bounds: tuple[float, float],
        method: str = "dr",
        clip: float = np.inf,
        is_bounded: bool = True,
    ) -> Estimator:
        log = log.map(partial(_surprised, predicted))
        cells = max(_CELLS_FOR_MEANS, 2 * log.rows) / log.rows
        found = log.total(partial(_by_action, predicted, clip, cells))
        heaviest, is_mixed = found["masses"].high, np.zeros(1, bool)
        if log.groups:  # A group whose rows all took one action may have been randomised once.
            rows, total, squares, mass = found["by_group"].T
            is_mixed = rows * squares > total**2
            heaviest = mass[~is_mixed].max(initial=heaviest)
        taken, least = found["covered"].value(found["weight"] > 0), found["propensities"].low
        draws = log.groups or log.rows
        logging = Logging(
            taken, draws, heaviest, is_mixed.any(), least, found["rounding"].low, clip
        )
        possible = bounds if is_bounded else (-np.inf, np.inf)
        return cls(log, predicted, method, bounds, possible, found, logging)

    @property
    def logged(self) -> Estimate:
        """The value of the policy that made the log."""
        return self.actions["rewards"].estimate(*self.bounds)  # type: ignore[no-any-return]

    def constant(self) -> Callable[[Part], tuple[Decisions, str, int]]:
        """`Space.constant`, by the value of taking each action where it is allowed."""
        found = self.actions
        offered = found["weight" if self.method == "snips" else "offered"]
        value = divide(found["modelled"], found["sampled"]) + divide(found["surprise"], offered)
        value, is_common = np.where(found["weight"] > 0, value, -np.inf), found["barred"] == 0
        return lambda part: part.space.constant(value, is_common, part.keys)

    def judge(
        self,
        policies: Mapping[str, Policy],
        pairs: Sequence[Pair] = (),
        also: Callable[[Part], Any] = lambda _: None,
    ) -> Findings:
        """Value the policies and the ``pairs``' differences. The first pass ``also`` sums that."""
        logging, bounds, predicted = self.logging, self.bounds, self.predicted
        pairs = [*((name, None) for name in policies), *pairs]
        views = [view for a, b in pairs if b != LOGGING for view in ((a, b), (b, a)) if view[0]]
        usual = _usual_rewards(self.actions["sample"], len(logging.taken))
        log = self.log.map(partial(_weighed, policies, views, predicted, logging))

        def first_pass(rows: _Weighed) -> Sums:
            found = Sums(missed=logging.missed(rows.part), also=also(rows.part))
            own = Sums({(name, None): rows.own_sums(name, usual, bounds) for name in policies})
            return found + own + Sums({view: rows.sums(view) for view in rows.views})

        found = log.total(first_pass)
        terms = {view: self._terms(found, view) for view in views}
        scores = log.total(lambda rows: rows.scores(pairs, terms, bounds))
        return Findings(self, found, terms, scores)

    def _terms(self, found: Sums, view: Any) -> _Terms:
        own, (low, high), draws = found[view[0], None], self.bounds, self.logging.draws
        weight, shift, norm = own["weights"]["moments"].mean, 0.0, 1.0
        if self.method == "snips":
            shift, norm = float(divide(own["surprise"] / draws, weight).clip(low, high)), weight
        modelled = shift + own["modelled"] / draws
        value = modelled + divide(own["surprise"] / draws - shift * weight, norm)
        if not own["uneven"]:
            value = modelled = self.actions["rewards"].mean
        usual = shift + divide(found[view]["modelled"] / draws, found[view]["shares"].mean)
        room = np.array([usual - low, high - usual]).clip(min=0)
        support = self.logging.support(found[view], found["missed"])
        value = modelled if self.method == "dm" else value
        return _Terms(float(value), shift, norm, not own["uneven"], room, support)


class _Terms(NamedTuple):
    """What the scores of a policy, or of its difference from another, take from the whole log."""

    value: float
    shift: float
    """What self-normalising predicts for every row, and else 0."""
    norm: float
    is_logging: bool
    """Whether every weight is 1, so that the rewards themselves are its scores."""
    room: Array
    """How far a reward can lie below and above its usual prediction."""
    support: Support


@frozen(eq=False)
class Findings:
    """What `Estimator.judge` found. ``sums`` and ``terms`` are by `Pair`."""

    estimator: Estimator
    sums: Sums
    terms: Mapping[Any, _Terms]
    scores: Sums

    def value(self, name: str, below: float = TAIL) -> Estimate:
        if name == LOGGING or (terms := self.terms[name, None]).is_logging:
            return self.estimator.logged
        value = np.clip(terms.value, *self.estimator.possible) if terms.norm else np.nan
        ends = self._interval(name, None, self._reach(name, None), below, TAIL)
        return Estimate.holding(value, *np.clip(ends, *self.estimator.bounds))

    def lift(self, name: str, other: str, below: float = TAIL, above: float = TAIL) -> Estimate:
        """The paired difference, in which what the two share cancels."""
        most = float(np.ptp(bounds := self.estimator.bounds))
        if other == LOGGING:
            is_same = self.terms[name, None].is_logging
            own, its = self._reach(name, None), self.estimator.actions["rewards"].reach(*bounds)
        else:
            apart = self.sums[name, other]["shares"]
            is_same, own, its = (
                apart.largest < 1e-8,
                *map(self._reach, (name, other), (other, name)),
            )
            most *= min(apart.interval(apart.reach(0, 1), min(below, above))[1], 1)
        if is_same:
            return Estimate(0.0, (0.0, 0.0))
        # A draw can be extreme for both policies only if it is a group that took several actions.
        both = np.add if self.estimator.logging.has_mixed_groups else np.maximum
        ends = self._interval(name, other, both(own, its[::-1]), below, above)
        value = self.value(name).value - self.value(other).value
        return Estimate.holding(value, *np.clip(ends, -most, most))

    def _reach(self, name: str, other: str | None) -> Array:
        return self.terms[name, other].room * self.terms[name, other].support.heaviest

    def _interval(self, name: str, other: Any, reach: Array, below: float, above: float) -> Any:
        lowest, highest = self.scores[name, other].values()
        return lowest.quantile(below, -reach[0]), highest.quantile(1 - above, reach[1])


@frozen(eq=False)
class _Weighed:
    """One part, with the policies' decisions. A view has only those that differ from another's."""

    part: Part
    views: Mapping[Any, Weighing]
    predicted: Mapping[str, Array]
    """For each entry of each policy."""

    def sums(self, view: Any) -> Sums:
        decisions = self.views[view].decisions
        modelled = decisions.by_row(decisions.shares * self.predicted[view[0]])
        return self.views[view].sums() + Sums(modelled=self.part.log.mass @ modelled)

    def own_sums(self, name: str, usual: Array, bounds: tuple[float, float]) -> Sums:
        part, log, own = self.part, self.part.log, self.views[name, None]
        unclipped, distance = (
            own.decisions.of_logged / log.propensity,
            log.reward - usual[log.action],
        )
        # Rewards count by their distance from the usual one, so a small charge hides no rare sale.
        telling = own.weight * np.where(abs(distance) > 1e-9 * np.ptp(bounds), abs(distance), 0)
        unlogged = np.unique(own.decisions.actions[own.unlogged > 0]).tolist()
        return Sums(
            surprise=log.mass @ (own.weight * part.surprise),
            uneven=not np.allclose(unclipped, 1),
            matched=int(np.count_nonzero(part.pooled(unclipped))),
            clipped=int(np.count_nonzero(unclipped > own.weight)),
            unclipped=Sums(moments=part.summed(unclipped), span=Span.of(unclipped)),
            counted=Span.of(log.mass * unclipped),
            unlogged=log.mass @ own.decisions.by_row(own.unlogged),
            unlogged_actions=Seen(tuple((action, log.name(action)) for action in unlogged)),
            unusual=int(np.count_nonzero(part.pooled(telling))),
            telling=part.summed(telling),
        )

    def scores(self, pairs: Sequence[Pair], terms: Mapping[Any, _Terms], bounds: Any) -> Sums:
        """The moments of each pair's scores, at the lowest and the highest that they could be."""
        values: dict[Any, Any] = {None: 0.0, LOGGING: self.part.log.reward}
        values |= {name: self._values(name, terms[name, None]) for name in self.predicted}
        doubts, found = {view: self._doubt(view, terms[view], bounds) for view in terms}, Sums()
        for name, other in pairs:
            down, up = doubts.get((name, other), doubts[name, None])
            its_down, its_up = doubts.get((other, name), (0.0, 0.0))
            gap = values[name] - values[other]
            ends = gap - down - its_up, gap + up + its_down
            found[name, other] = Sums(enumerate(map(self.part.summed, ends)))
        return found

    def _values(self, name: str, terms: _Terms) -> Array:
        if terms.is_logging:
            return self.part.log.reward
        own = self.views[name, None]
        modelled = own.decisions.by_row(own.decisions.shares * self.predicted[name]) + terms.shift
        return modelled + divide(own.weight * (self.part.surprise - terms.shift), terms.norm)

    def _doubt(self, view: Any, terms: _Terms, bounds: Any) -> list[Array]:
        """A prediction that no reward could correct may be wrong by as much as the range allows."""
        weighing, predicted = self.views[view], self.predicted[view[0]] + terms.shift
        unsupported, rooms = (
            weighing.unsupported(terms.support),
            (predicted - bounds[0], bounds[1] - predicted),
        )
        return [
            weighing.decisions.by_row(unsupported * room.clip(min=0))
            + terms.support.unplaced * usual
            for room, usual in zip(rooms, terms.room, strict=True)
        ]


def _weighed(
    policies: Mapping[str, Policy], views: Any, predicted: Rewards, logging: Logging, part: Part
) -> _Weighed:
    decided = {name: each(part).for_logged(part.log.action) for name, each in policies.items()}
    parts = {(a, b): decided[a].beyond(decided[b]) if b else decided[a] for a, b in views}
    return _Weighed(
        part,
        {view: Weighing.of(part, each, logging) for view, each in parts.items()},
        {name: predicted(part, each.rows, each.actions) for name, each in decided.items()},
    )


def _surprised(predicted: Rewards, part: Part) -> Part:
    log = part.log
    return evolve(part, surprise=log.reward - predicted(part, np.arange(len(log)), log.action))


def _by_action(predicted: Rewards, clip: float, cells: float, part: Part) -> Sums:
    """``cells`` is how many predictions a row to make, on average."""
    log, k = part.log, part.log.k
    weight = log.mass * (1 / log.propensity).clip(max=clip)
    rows = np.flatnonzero((part.keys < cells / k) & part.space.has_same_actions)
    table = predicted(part, rows.repeat(k), np.tile(np.arange(k), len(rows))).reshape(-1, k)
    possible = log.mass / log.propensity
    found = Sums(
        weight=sum_by(log.action, weight, k),
        surprise=sum_by(log.action, weight * part.surprise, k),
        modelled=log.mass[rows] @ table,
        sampled=log.mass[rows].sum(),
        offered=log.mass.sum() if log.allowed is None else log.mass @ log.allowed,
        barred=np.zeros(k, int) if log.allowed is None else (~log.allowed).sum(axis=0),
        rewards=part.summed(log.reward),
        masses=Span.of(part.space.decided_mass),
        propensities=Span.of(log.propensity),
        rounding=Span.of(rounding_of(log.propensity)),
        possible=Span.of(possible),
        sample=Drawn.of(_ROWS_FOR_MEDIANS, part.keys, log.action, log.reward, log.mass, possible),
        covered=First(type(part.space).covered),
        bandwidth=First(part.space.bandwidth),
        assumptions=Seen(tuple(filter(None, [part.space.assumption]))),
        estimated=log.estimated,
    )
    if log.group is not None and part.groups:
        columns = np.column_stack([np.ones(len(log)), log.action, log.action**2, log.mass])
        found["by_group"] = sum_by(log.group, columns, part.groups)
    return found


def _usual_rewards(sample: Drawn, k: int) -> Array:
    """Each action's lower weighted median."""
    action, reward, mass, _ = sample.tables
    order, total = np.lexsort((reward, action)), sum_by(action, mass, k)
    middle = np.searchsorted(mass[order].cumsum(), total.cumsum() - total / 2 * (1 + 1e-9))
    return np.asarray(reward[order][middle.clip(max=len(action) - 1)])


def range_of(rewards: Span) -> tuple[float, float]:
    """That of the logged rewards. If they are all equal, it is widened to hold 0 and 1."""
    low, high = rewards.low, rewards.high
    return (low, high) if low < high else (min(low, 0.0), max(high, 1.0))

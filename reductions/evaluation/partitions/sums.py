"""What each part of a log adds to each pass. Its own estimator gives every row's terms."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from attrs import frozen

from reductions.core import Array, divide, groups, sum_by
from reductions.data.summaries import Seen, Span, Sums
from reductions.evaluation.decisions import Decisions
from reductions.evaluation.doubly_robust import CELLS_FOR_MEANS
from reductions.evaluation.estimator import distances
from reductions.evaluation.intervals import RowScores
from reductions.evaluation.partitions.log import PartitionedLog, ScoredBatch
from reductions.evaluation.partitions.moments import SummedScores
from reductions.evaluation.support import WeightLimit, missed_options

View = tuple[str, str | None]
"""A policy's name, and that of another if only where they differ is in doubt."""

LOGGING = "logging"
_LEVELS = 32
"""Suspected weights are pooled within this many steps to a doubling."""


class Allowance(NamedTuple):
    """A view's value and `Support`, without the rows."""

    value: float
    own: float
    """What self-normalising predicts for every row, and else 0."""
    norm: float
    line: WeightLimit
    reach: Array
    matches: bool


def views_among(policies: Iterable[str]) -> list[View]:
    others = ["constant", *(name for name in policies if name != "policy")]
    paired = [view for name in others for view in (("policy", name), (name, "policy"))]
    return [*((name, None) for name in ("policy", *others)), *paired]


def by_action(rows: ScoredBatch) -> Sums:
    log, mass, logging = rows.estimator.log, rows.mass, rows.estimator.logging
    weight = mass * (1 / log.propensity).clip(max=rows.estimator.clip)
    missed = missed_options(logging.options, log.propensity)
    return Sums(
        total=sum_by(log.action, weight, log.k),
        surprise=sum_by(log.action, weight * rows.estimator._surprise, log.k),
        offered=mass.sum() if log.allowed is None else mass @ log.allowed,
        barred=np.zeros(log.k, int) if log.allowed is None else (~log.allowed).sum(axis=0),
        missed=SummedScores.of(missed, mass),
        fewest=Span.of(missed),
        options=Span.of(logging.options),
        possible=Span.of(mass / log.propensity),
        logging=SummedScores.of(log.reward, mass),
    )


@frozen(eq=False)
class BestConstant:
    """What `Space.constant` would choose on the whole log."""

    value: Array
    order: Array | None
    """The actions by preference, if none is allowed on all rows."""

    @classmethod
    def of(cls, log: PartitionedLog, found: Sums) -> BestConstant:
        sample, total = log.sample, found["total"]
        if log.terms.options.method == "snips":
            value = divide(found["surprise"], total)
        else:
            assert sample.predicted is not None
            rows = np.arange(min(len(sample.log), 1 + CELLS_FOR_MEANS // sample.log.k))
            value = np.average(sample.predicted.table(rows), axis=0, weights=sample.log.mass[rows])
            value = value + divide(found["surprise"], found["offered"])
        worst = -np.inf if log.outline.bandwidth is None else log.outline.log.reward.min()
        value = np.where(total > 0, value, worst)
        feasible = np.where(found["barred"], -np.inf, value)
        if feasible.max() > -np.inf:
            return cls(feasible, None)
        return cls(value, np.argsort(-value, kind="stable"))

    def __call__(self, rows: ScoredBatch) -> Decisions:
        if self.order is None:
            return rows.space.constant(lambda: self.value).decisions
        assert rows.space.log.allowed is not None
        return Decisions.certain(self.order[rows.space.log.allowed[:, self.order].argmax(axis=1)])

    def described(self, log: PartitionedLog, used: Iterable[int]) -> tuple[str, int]:
        """Its name, and how many it was picked from."""
        if self.order is None:
            return log.outline.constant(lambda: self.value)[1:]
        return log.outline.preference(self.order[np.isin(self.order, [*used])])


def _views_of(
    views: Iterable[View], constant: BestConstant, rows: ScoredBatch
) -> Iterator[tuple[View, Decisions, Decisions]]:
    """Each view with its policy, and the part of that which is in doubt."""
    policies = rows.policies | {"constant": constant(rows)}
    for name, beside in views:
        policy = policies[name]
        yield (name, beside), policy, policy if beside is None else policy.beyond(policies[beside])


def terms_of(views: list[View], constant: BestConstant, usual: Array, rows: ScoredBatch) -> Sums:
    estimator, mass, found = rows.estimator, rows.mass, Sums()
    logging, log = estimator.logging, estimator.log
    for view, policy, part in _views_of(views, constant, rows):
        predicted, correction = estimator._terms(policy)
        unclipped, shares = logging.weights(part), part.by_row(part.shares)
        weight, unlogged = unclipped.clip(max=estimator.clip), part.by_row(logging.unlogged(part))
        found[view] = Sums(
            modelled=mass @ part.by_row(part.shares * predicted),
            shares=SummedScores.of(shares, mass),
            apart=not np.allclose(shares, 0),
            gap=SummedScores.of(shares - unlogged - weight, mass),
            largest=Span.of(weight),
            matched=int(np.count_nonzero(weight)),
        )
        for matches in {True, bool(weight.any())}:
            suspected = logging.suspected_weights(part, matches)
            found[view]["suspected", matches] = _levels(suspected, mass[part.rows] * part.shares)
        if view[1] is None:
            distance = distances(log, usual)
            found[view] += Sums(
                correction=mass @ correction,
                weights=_powers(mass * weight),
                unclipped=Span.of(unclipped),
                counted=Span.of(mass * unclipped),
                total=mass @ unclipped,
                raw_gap=SummedScores.of(shares - unlogged - unclipped, mass),
                clipped=int(np.count_nonzero(unclipped > estimator.clip)),
                uneven=not np.allclose(unclipped, 1),
                unlogged=mass @ unlogged,
                actions=Seen(tuple(np.unique(part.actions[part.shares > 0]).tolist())),
                telling=_powers(mass * weight * distance),
                unusual=int(np.count_nonzero(weight * distance)),
            )
    return found


def _levels(suspected: Array, share: Array) -> Sums:
    """The largest of each level of weights above 1, and the share of the decisions that have it."""
    suspected, share = suspected[suspected > 1], share[suspected > 1]
    found = groups((np.log2(suspected) * _LEVELS).astype(np.intp))
    return Sums({n: Sums(weights=Span.of(suspected[at]), share=share[at].sum()) for n, at in found})


def scores_of(allowances: dict[View, Allowance], constant: BestConstant, rows: ScoredBatch) -> Sums:
    estimator, scores = rows.estimator, {}
    logging, (low, high) = estimator.logging, estimator.reward_range
    for view, policy, part in _views_of(allowances, constant, rows):
        allowed, (predicted, correction) = allowances[view], estimator._terms(policy)
        weight = logging.weights(policy).clip(max=estimator.clip)
        predicted = predicted + allowed.own
        values = policy.by_row(policy.shares * predicted)
        values = values + divide(correction - allowed.own * weight, allowed.norm)
        suspected = logging.suspected_weights(part, allowed.matches)
        unsupported = logging.unsupported(part, suspected, allowed.line)
        down, up = (
            part.by_row(unsupported * room.clip(min=0)) + allowed.line.unplaced * reach
            for room, reach in zip((predicted - low, high - predicted), allowed.reach, strict=True)
        )
        scores[view] = RowScores(values, (0, 0), (down, up))
    wanted = {view: each for view, each in scores.items() if view[1] is None}
    for name, other in scores:
        if name == "policy" and other:
            wanted[name, other] = scores[name, other] - scores[other, name]
    wanted["policy", LOGGING] = scores["policy", None] - RowScores(estimator.log.reward, (0, 0))
    return Sums({v: SummedScores.of(s.values, rows.mass, s.unsupported) for v, s in wanted.items()})


def _powers(values: Array) -> Array:
    return np.array([values.sum(), values @ values])

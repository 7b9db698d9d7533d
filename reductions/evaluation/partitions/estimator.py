"""`DoublyRobustEstimator` and `assess` for a log in parts, in three passes.

The first finds the best constant action, the second the values and how far the log supports them,
and the third the moments of the scores.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

import numpy as np
from attrs import evolve, frozen

from reductions.core import divide
from reductions.data.messages import listed
from reductions.data.partitions import Sums
from reductions.evaluation.intervals import TAIL, Estimate, RowScores
from reductions.evaluation.partitions.log import PartitionedLog
from reductions.evaluation.partitions.sums import (
    LOGGING,
    Allowance,
    Constant,
    View,
    by_action,
    effective_size,
    scores_of,
    terms_of,
    views_among,
)
from reductions.evaluation.partitions.warnings import about_sums
from reductions.evaluation.report import Evaluation
from reductions.evaluation.support import CLEARLY
from reductions.evaluation.warnings import DIRECT, _medians


@frozen(eq=False)
class SummedEstimator:
    log: PartitionedLog
    constant: Constant
    sums: Sums
    missing: float

    @classmethod
    def of(cls, log: PartitionedLog) -> SummedEstimator:
        found = log.total(by_action)
        short, span = found["short"], found["shorts"]
        outline = short.around(span.low, found["options"].high - 1, log.heaviest)
        low, high = short.estimate(outline, below=CLEARLY).interval
        constant = Constant.of(log, found)
        drawn = log.sample.log
        usual = _medians(drawn.reward, drawn.mass, drawn.action, drawn.k)
        views = views_among(log.terms.policies)
        sums = log.total(partial(terms_of, views, constant, usual))
        return cls(log, constant, found + sums, high if low > 0 else 0.0)

    def assess(self, notes: Iterable[str]) -> Evaluation:
        log, sums, terms = self.log, self.sums, self.log.terms
        method, bounds = terms.options.method, terms.reward_range
        allowed = {view: self._allowance(view) for view in views_among(terms.policies)}
        scores = log.total(partial(scores_of, allowed, self.constant))
        outlines = {view: self._outline(each) for view, each in allowed.items()}
        logged = sums[LOGGING].around(*bounds, log.heaviest)
        name, rivals = self.constant.described(log, sums["constant", None]["actions"].values)
        lucky = TAIL / rivals

        def valued(name: str, below: float = TAIL) -> Estimate:
            view = name, None
            found = scores[view].estimate(outlines[view], below)
            found = Estimate(np.clip(found.value, *terms.possible), found.interval).within(*bounds)
            if method == "snips" and not sums[view]["matched"]:
                return Estimate(np.nan, found.interval)
            value = sums[view]["modelled"] / log.rows if method == "dm" else found.value
            return Estimate.holding(np.clip(value, *terms.possible), *found.interval)

        def lift(other: str, its: Estimate, above: float = TAIL) -> Estimate:
            view, differing = ("policy", other), 1.0
            if other == LOGGING:
                is_same, outline = (
                    not sums["policy", None]["uneven"],
                    outlines["policy", None] - logged,
                )
            else:
                is_same, outline = not sums[view]["apart"], outlines[view] - outlines[view[::-1]]
                apart = sums[view]["shares"]
                ends = apart.estimate(apart.around(0, 1, log.heaviest), above=min(TAIL, above))
                differing = min(ends.interval[1], 1)
            if is_same:
                return Estimate(0.0, (0.0, 0.0))
            most = differing * np.ptp(bounds)
            paired = scores[view].estimate(outline, above=above).within(-most, most)
            return Estimate.holding(own.value - its.value, *paired.interval)

        own, constant, policy = valued("policy"), valued("constant", lucky), sums["policy", None]
        logging = sums[LOGGING].estimate(logged).within(*bounds)
        notes = [*notes, *[DIRECT] * (method == "dm")]
        shortfall = self._shortfall(("policy", None), CLEARLY, CLEARLY, "unclipped_gap")
        unlogged, is_missing = self._unlogged("policy"), bool(self.missing)
        notes += about_sums(log, sums, allowed["policy", None], shortfall, unlogged, is_missing)
        current = valued("baseline") if "baseline" in terms.policies else None
        if current and (names := self._unlogged("baseline")):
            notes.append(
                f"the log never took the baseline's {listed(names)}, which may earn anything"
            )
        return Evaluation(
            method=method,
            policy=own,
            logging=logging,
            constant=constant,
            constant_action=name,
            lift=lift(LOGGING, logging),
            lift_over_constant=lift("constant", constant, lucky),
            rows=log.rows,
            matched=policy["matched"],
            effective_sample_size=effective_size(policy["weights"]),
            largest_weight=policy["unclipped"].high,
            clipped=policy["clipped"],
            unsupported=tuple(unlogged),
            propensities_estimated=False,
            warnings=tuple(notes),
            baseline=current,
            lift_over_baseline=current and lift("baseline", current),
            bandwidth=log.outline.bandwidth,
        )

    def _shortfall(
        self, view: View, below: float = TAIL, above: float = TAIL, of: str = "gap"
    ) -> Estimate:
        """As `Logging.shortfall`."""
        gap, lever = self.sums[view][of], self.log.heaviest
        largest = self.sums[view]["largest"].high or 1 / self.log.outline.log.propensity.min()
        outline = RowScores(np.array([gap.mean]), (gap.mean - lever * largest, gap.mean + lever))
        return gap.estimate(outline, below, above)  # type: ignore[no-any-return]

    def _allowance(self, view: View) -> Allowance:
        """As `Logging.support`, and the means that `DoublyRobustEstimator.scores` takes."""
        log, found, whole = self.log, self.sums[view], self.sums[view[0], None]
        (low, high), own, norm = log.terms.reward_range, 0.0, 1.0
        if log.terms.options.method == "snips":
            norm = whole["weights"][0] / log.rows
            own = float(np.clip(divide(whole["correction"], whole["weights"][0]), low, high))
        correction = divide(whole["correction"] - own * whole["weights"][0], norm)
        value = float(own + (whole["modelled"] + correction) / log.rows)
        usual = own + divide(found["modelled"], found["shares"].mean * log.rows)
        reach, matches = (
            np.array([max(usual - low, 0), max(high - usual, 0)]),
            bool(found["matched"]),
        )
        if not found["apart"]:
            return Allowance(value, own, norm, 0.0, 0.0, 0.0, 0.0, reach, matches)
        least, most = np.clip(self._shortfall(view).interval, 0, 1)
        levels = found["suspected", matches].values()
        suspected = np.array([level["weights"].high for level in levels])
        share = np.array([level["share"] for level in levels]) / log.rows
        logging = log.sample.logging
        logging = evolve(logging, lever=log.heaviest, sample=evolve(logging.sample, size=log.rows))
        seen = max(found["largest"].high, 1.0)
        limit = logging._limit(suspected, share, seen, log.sample.clip, most)
        total = share[suspected > limit].sum()
        is_clear = self._shortfall(view, below=CLEARLY).interval[0] > 0
        unseen = most if is_clear else max(least, min(self.missing, most))
        scale, unplaced = float(divide(most, total).clip(max=1)), max(unseen - total, 0)
        return Allowance(value, own, norm, limit, scale, scale * total, unplaced, reach, matches)

    def _outline(self, allowed: Allowance) -> RowScores:
        least, most = allowed.value + self.log.heaviest * allowed.limit * allowed.reach * [-1, 1]
        return RowScores(np.array([allowed.value]), (least, most))

    def _unlogged(self, name: str) -> list[str]:
        outline, actions = self.log.outline, sorted(self.sums[name, None]["actions"].values)
        return [outline.log.name(action) for action in actions if not outline.taken[action]]

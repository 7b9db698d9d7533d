"""`DoublyRobustEstimator` for a log in parts, in three passes.

The first finds the best constant action, the second the values and how far the log supports them,
and the third the moments of the scores.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from itertools import chain
from typing import Any, cast

import numpy as np
from attrs import evolve

from reductions.core import InputError, divide
from reductions.data.partitions import Batch, Partitions
from reductions.data.summaries import Span, Sums
from reductions.evaluation.estimator import Estimator, Evidence, Weights, usual_rewards
from reductions.evaluation.intervals import RowScores
from reductions.evaluation.partitions.log import Options, PartitionedLog, first_look, read_batch
from reductions.evaluation.partitions.moments import SummedScores
from reductions.evaluation.partitions.sums import (
    LOGGING,
    Allowance,
    BestConstant,
    View,
    by_action,
    scores_of,
    terms_of,
    views_among,
)
from reductions.evaluation.report import Evaluation, assess
from reductions.evaluation.support import WeightLimit, clearly_missing
from reductions.evaluation.warnings import about_training_rows, training_rows_in


class SummedEstimator(Estimator[str]):
    """It knows the policies of the log's terms by their names, and the best ``"constant"``."""

    def __init__(self, log: PartitionedLog) -> None:
        self._log, self.reward_range, self.possible = (
            log,
            log.terms.reward_range,
            log.terms.possible,
        )
        found, views, drawn = log.total(by_action), views_among(log.terms.policies), log.sample
        ends = found["fewest"].low, found["options"].high - 1
        missing = clearly_missing(found["missed"].within(*ends, log.heaviest))
        sample = evolve(drawn.sample, size=log.rows)
        self._logging = evolve(
            drawn.logging, sample=sample, max_decision_weight=log.heaviest, missing=missing
        )
        self._constant, usual = BestConstant.of(log, found), usual_rewards(drawn.log)
        self._sums: Sums = found + log.total(partial(terms_of, views, self._constant, usual))
        self._allowed = {view: self._allowance(view) for view in views}
        self._scores = log.total(partial(scores_of, self._allowed, self._constant))

    def scores(self, policy: str) -> RowScores:
        return self._bounded((policy, None), self._outline((policy, None)))

    def logging_scores(self) -> RowScores:
        return cast(RowScores, self._sums[LOGGING].within(*self.reward_range, self._log.heaviest))

    def difference(self, policy: str, other: str | None) -> RowScores | None:
        if other is None:
            outline = self._outline((policy, None)) - self.logging_scores()
            return (
                self._bounded((policy, LOGGING), outline)
                if self._sums[policy, None]["uneven"]
                else None
            )
        outline = self._outline((policy, other)) - self._outline((other, policy))
        return (
            self._bounded((policy, other), outline) if self._sums[policy, other]["apart"] else None
        )

    def apart(self, policy: str, other: str) -> RowScores:
        return cast(RowScores, self._sums[policy, other]["shares"].within(0, 1, self._log.heaviest))

    def modelled_value(self, policy: str) -> float:
        return float(self._sums[policy, None]["modelled"] / self._log.rows)

    def constant(self) -> tuple[str, str, int]:
        used = self._sums["constant", None]["actions"].values
        return "constant", *self._constant.described(self._log, used)

    def has_matches(self, policy: str) -> bool:
        return bool(self._sums[policy, None]["matched"])

    def unlogged(self, policy: str) -> list[str]:
        outline, actions = self._log.outline, sorted(self._sums[policy, None]["actions"].values)
        return [outline.log.name(action) for action in actions if not outline.taken[action]]

    def evidence(self, policy: str) -> Evidence:
        log, found, line = self._log, self._sums[policy, None], self._allowed[policy, None].line
        usual = Weights.of(1 / log.sample.log.propensity).usual  # Medians do not add up.
        return Evidence(
            rows=log.rows,
            matched=found["matched"],
            effective_size=float(divide(found["weights"][0] ** 2, found["weights"][1])),
            clip=log.sample.clip,
            clipped=found["clipped"],
            weights=Weights(found["unclipped"].high, usual, found["total"]),
            counted=Weights(found["counted"].high, usual, found["total"]),
            possible=Weights(self._sums["possible"].high, usual, np.nan),
            has_sample_weight=not np.isclose(log.heaviest, 1),
            allowed_for=line.limit,
            shortfall=self._shortfall(found["raw_gap"], found["unclipped"].high),
            unlogged_actions=self.unlogged(policy),
            unlogged=found["unlogged"] / log.rows,
            rare=line.rare,
            unplaced=line.unplaced if self._logging.missing else 0.0,
            unusual=found["unusual"],
            telling=float(divide(found["telling"][0] ** 2, found["telling"][1])),
            is_normalised=log.terms.options.method == "snips",
            bandwidth=log.outline.bandwidth,
        )

    def _shortfall(self, gap: SummedScores, largest: float) -> RowScores:
        """As `Logging.shortfall`."""
        lever, largest = self._log.heaviest, largest or 1 / self._log.outline.log.propensity.min()
        return gap.between(gap.mean - lever * largest, gap.mean + lever)

    def _allowance(self, view: View) -> Allowance:
        """The means and the support that `DoublyRobustEstimator.scores` takes from all rows."""
        log, found, whole = self._log, self._sums[view], self._sums[view[0], None]
        (low, high), own, norm, weight = self.reward_range, 0.0, 1.0, whole["weights"][0]
        if log.terms.options.method == "snips":
            own = float(np.clip(divide(whole["correction"], weight), low, high))
            norm = weight / log.rows
        correction = divide(whole["correction"] - own * weight, norm)
        value = float(own + (whole["modelled"] + correction) / log.rows)
        usual = own + divide(found["modelled"], found["shares"].mean * log.rows)
        matches, seen, line = bool(found["matched"]), found["largest"].high, WeightLimit()
        if found["apart"]:
            levels = found["suspected", matches].values()
            suspected = np.array([level["weights"].high for level in levels])
            share = np.array([level["share"] for level in levels]) / log.rows
            shortfall = self._shortfall(found["gap"], seen)
            line = self._logging.line(shortfall, suspected, share, seen, log.sample.clip)
        reach = np.array([max(usual - low, 0), max(high - usual, 0)])
        return Allowance(value, own, norm, line, reach, matches)

    def _outline(self, view: View) -> RowScores:
        """The mean and the extremes of its scores."""
        value, _, _, line, reach, _ = self._allowed[view]
        least, most = value + self._log.heaviest * line.limit * reach * [-1, 1]
        return RowScores(np.array([value]), (least, most))

    def _bounded(self, view: View, outline: RowScores) -> RowScores:
        return cast(RowScores, self._scores[view].between(*outline.extremes))


def evaluate_in_passes(
    policies: Mapping[str, Any], rows: Partitions, options: Options
) -> Evaluation:
    """As `evaluate`. ``policies`` has the policy and any baseline, by those names."""
    rows = rows.map(read_batch)
    found = rows.total(partial(_first_pass, policies, options))
    if not (found and found["rows"]):
        raise InputError("every sample weight is zero" if found else "there are no rows")
    estimator = SummedEstimator(PartitionedLog.of(rows, found, policies, options))
    notes = (about_training_rows(rows, policies[name], found[name], name) for name in policies)
    baseline = "baseline" if "baseline" in policies else None
    return assess(estimator, "policy", options.method, chain(*notes), baseline)


def _first_pass(policies: Mapping[str, Any], options: Options, batch: Batch) -> Sums:
    weight = batch.weights
    found = Sums(rows=int(np.count_nonzero(weight)), mass=weight.sum(), weights=Span.of(weight))
    known = Sums({name: training_rows_in(batch, policy) for name, policy in policies.items()})
    return found + known + first_look(policies, options, batch)

"""All-Pairs for costs, with two ways to weight a pair."""

from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from reductions.core import (
    Answers,
    Array,
    Bound,
    CostSensitive,
    E,
    R,
    Reduction,
    WeightedBinary,
    k_minus_one,
    symbol,
)
from reductions.plugins.costs import spread
from reductions.plugins.costs.filter_tree import CostGap
from reductions.plugins.operators import RoundRobin, all_pairs, count_wins, singles_out_one


@frozen
class CostGapAllPairs(RoundRobin[CostSensitive, WeightedBinary]):
    """Solves cost-sensitive classification with a weighted classifier for each pair of choices.

    Each learns which of its two is cheaper, with rows weighted by the gap in cost. The choice with
    the most wins is predicted.

    For costs in [0, 1], ``reg ≤ ⌊k²/4⌋·r``; for classes, ``reg ≤ (k−1)·r``. The bound is derived
    here, by the argument for ``AllPairs`` with expected costs in place of probabilities.
    """

    match: Any = field(default=CostGap(), init=False, repr=False)

    def bound(self, problem: CostSensitive) -> Bound:
        gaps = symbol("⌊k²/4⌋", problem.k**2 // 4, "the most pairs of a cheap and a dear choice")
        if singles_out_one(problem):
            gaps = k_minus_one(problem.k)
        return Bound(
            regret=R,
            mass=gaps * spread.largest_gap(problem),
            conditions=spread.conditions(problem),
            source="the All-Pairs argument with expected costs for probabilities; derived here",
        )


def compare_pairs(problem: CostSensitive, values: Array) -> WeightedBinary:
    """Each pair's question is which has the lower value, weighted by the difference."""
    return CostGap().encode(all_pairs(evolve(problem, costs=values)), 0)


@frozen
class WeightedAllPairs(Reduction[CostSensitive, WeightedBinary]):
    """Solves cost-sensitive classification by All-Pairs, with weights from the ranking of costs.

    In a row's sorted costs, each step up is divided by the number of choices below it. A pair's
    weight is the sum of the divided steps between its two choices.

    For costs in [0, 1], ``error ≤ 2(k−1)·err`` (Beygelzimer, Dani, Hayes, Langford and Zadrozny,
    2005). The weights are not linear in the costs, so under noise it is inconsistent.
    ``CostGapAllPairs`` is the consistent version.
    """

    def encode(self, problem: CostSensitive, seed: int) -> WeightedBinary:
        order = problem.costs.argsort(axis=1)
        ascending = np.take_along_axis(problem.costs, order, axis=1)
        shared_steps = np.diff(ascending, axis=1) / np.arange(1, problem.k)
        values = np.zeros(problem.costs.shape)
        np.put_along_axis(values, order[:, 1:], shared_steps.cumsum(axis=1), axis=1)
        return compare_pairs(problem, values)

    def scores(self, answers: Answers) -> Array:
        return count_wins(answers)

    def bound(self, problem: CostSensitive) -> Bound:
        return Bound(
            error=2 * E,
            mass=k_minus_one(problem.k) * spread.largest_gap(problem),
            conditions=spread.conditions(problem),
            source="Beygelzimer, Dani, Hayes, Langford and Zadrozny (2005), for pooled error",
        )

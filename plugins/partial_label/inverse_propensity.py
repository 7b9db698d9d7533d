"""Logged decisions as costs, by inverse propensity scoring."""

import numpy as np
from attrs import frozen

from reductions.core import Array, Bound, CostSensitive, PartialLabel, R, Reduction


@frozen
class InversePropensity(Reduction[PartialLabel, CostSensitive]):
    """Turns logged decisions into costs, by inverse propensity scoring.

    The logged action costs ``−reward / propensity`` and the others 0. With true propensities these
    costs are unbiased, so the two problems have the same regret (see Dudík, Langford and Li, 2011).
    ``DoublyRobust`` usually gives costs of lower variance.
    """

    keeps_answers = respects_allowed = True

    def encode(self, problem: PartialLabel, seed: int) -> CostSensitive:
        return unbiased_costs(problem, np.zeros((len(problem), problem.k)))

    def bound(self, problem: PartialLabel) -> Bound:
        return Bound(
            regret=R,
            conditions="the propensities are true, and every action has a positive one",
            source="inverse propensity scoring; see Dudík, Langford and Li (2011)",
        )


def unbiased_costs(problem: PartialLabel, guess: Array) -> CostSensitive:
    """Minus the predicted rewards, corrected at the logged action so as to be unbiased."""
    costs = 0.0 - guess
    logged = np.arange(len(problem)), problem.action
    costs[logged] -= (problem.reward - guess[logged]) / problem.propensity
    return problem.recast(CostSensitive, costs=costs, allowed=problem.allowed)

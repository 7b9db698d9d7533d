"""Logged decisions as costs or as weighted classes, by dividing rewards by their propensities."""

from typing import Self

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    Bound,
    CostSensitive,
    PartialLabel,
    R,
    Reduction,
    WeightedMulticlass,
    k_of,
    settled,
    unless_one,
)
from reductions.plugins.partial_label.offsets import reward_range


@frozen
class InversePropensity(Reduction[PartialLabel, CostSensitive]):
    """Turns logged decisions into costs, by inverse propensity scoring.

    The logged action costs ``−reward / propensity`` and the others 0. With true propensities these
    costs are unbiased, so the two problems have the same regret (see Dudík, Langford and Li, 2011).
    ``DoublyRobust`` usually gives costs of lower variance. Rewards that do not span [0, 1] are
    measured from the lowest, unless they have been centred.
    """

    origin: float = settled(0.0)

    keeps_answers = respects_allowed = True

    def settle(self, problem: PartialLabel, seed: int) -> Self:
        is_given = problem.exact or problem.centred
        return self if is_given else evolve(self, origin=reward_range(problem)[0])

    def summarise(self, problem: PartialLabel) -> PartialLabel:
        return problem.extremes(problem.reward)

    def encode(self, problem: PartialLabel, seed: int) -> CostSensitive:
        return unbiased_costs(problem, np.full((len(problem), problem.k), self.origin))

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


@frozen
class ImportanceWeighting(Reduction[PartialLabel, WeightedMulticlass]):
    """Turns logged decisions into weighted classification.

    The logged action is the label, with weight ``reward / propensity``, so the two problems have
    the same regret. Rewards that do not span [0, 1] are measured from the lowest.

    For rewards in [0, 1], ``ImportanceWeighting ∘ Costing ∘ AllPairs`` has ``reg ≤ k(k−1)·r``
    (Beygelzimer and Langford, *The Offset Tree for Learning with Partial Labels*, appendix, Theorem
    3.2, where it is called PI-Train and PI-Test).
    """

    least: float | None = settled()
    """The reward that gets no weight: 0, or the lowest in training."""

    keeps_answers = True

    def settle(self, problem: PartialLabel, seed: int) -> Self:
        return evolve(self, least=self._least(problem))

    def summarise(self, problem: PartialLabel) -> PartialLabel:
        return problem.extremes(problem.reward)

    def encode(self, problem: PartialLabel, seed: int) -> WeightedMulticlass:
        gain = (problem.reward - self._least(problem)) / problem.propensity
        if (gain >= 0).all():
            return problem.recast(WeightedMulticlass, label=problem.action, weight=gain)
        # A later reward can be lower still. A vote against its action is one for all the others.
        own = problem.action[:, None] == np.arange(problem.k)
        row, label = np.nonzero(own == (gain >= 0)[:, None])
        return problem.take(row).recast(WeightedMulticlass, label=label, weight=abs(gain[row]))

    def _least(self, problem: PartialLabel) -> float:
        if self.least is not None:
            return self.least
        return float(problem.reward.min(initial=0)) if problem.exact else reward_range(problem)[0]

    def bound(self, problem: PartialLabel) -> Bound:
        highest, least = reward_range(problem)[1], self._least(problem)
        lowest = float(problem.reward.min(initial=least))
        reach = max(highest - least, (problem.k - 1) * (least - lowest))
        return Bound(
            regret=R,
            mass=k_of(problem.k) * unless_one("Δ", reach, "the range of the rewards"),
            conditions=(
                "every action has a positive logging probability",
                "rewards in [0, 1]; otherwise times their range",
            ),
            source="Beygelzimer and Langford, Offset Tree appendix, Theorem 3.2",
        )

"""Logged decisions as costs, with a reward model to cut the variance."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from operator import add
from typing import Any, Self

import numpy as np
from attrs import evolve, field, frozen

from reductions.core import (
    Array,
    Bound,
    CostSensitive,
    Decoded,
    Oracle,
    PartialLabel,
    Predictor,
    Query,
    R,
    Reduction,
    Solution,
    Statistics,
    as_incremental,
    checks,
    is_frame,
    settled,
)
from reductions.plugins import learners
from reductions.plugins.partial_label.inverse_propensity import unbiased_costs
from reductions.plugins.partial_label.offsets import reward_range
from reductions.plugins.partial_label.partial_regression import PartialRegression

_FEW_ACTIONS = 6


@frozen
class DoublyRobust(Reduction[PartialLabel, CostSensitive]):
    """Turns logged decisions into costs, using a reward model to reduce their variance.

    Each action costs minus its predicted reward. The logged action's prediction is first corrected
    by its error, divided by the propensity. With true propensities the costs are unbiased whatever
    the model, so the two problems have the same regret (Dudík, Langford and Li, 2011).

    Args:
        model: The base learner of the reward model (a registered name, a scikit-learn estimator or
            an oracle), or a number to predict for every reward.
        folds: The number of folds for cross-fitting. A model that had seen a row's reward would
            bias that row's costs. Rows of one ``group``, or else one ``time``, share a fold.

    Examples:
        >>> import reductions as rd
        >>> X, y = np.zeros((60, 1)), rd.feedback(["a", "b"] * 30, [0, 1] * 30, propensity=0.5)
        >>> policy = rd.PolicyLearner(DoublyRobust() @ rd.CostRegression(), "ridge").fit(X, y)
        >>> policy.predict(X[:1]).tolist()
        ['b']
    """

    model: Any = "ridge"
    folds: int = field(default=3, validator=checks.several)
    rewards: learners.OutOfFold | None = settled(refitted=True)
    """The cross-fitted reward model."""
    limits: tuple[float, float] | None = settled()
    """The range of the training rewards."""
    first_rows: int = settled(0)
    later: Any = settled()
    """The statistics of later batches. They take over once they have as many rows as the first."""

    keeps_answers = respects_allowed = True

    def settle(self, problem: PartialLabel, seed: int) -> Self:
        if checks.is_finite(self.model) or self.rewards is not None:
            return self
        if problem.exact:  # Regrets are equal under any model, and a poor one tests the correction.
            limits = reward_range(problem)
            middle = PredictedRewards(problem.k, sum(limits) / 2)
            rewards = learners.OutOfFold(np.zeros(1, np.intp), (middle,))
            return evolve(self, rewards=rewards, limits=limits)
        return self._fitted(problem, seed, scales=True)

    def _fitted(self, problem: PartialLabel, seed: int, scales: bool) -> Self:
        logged = np.bincount(problem.action, None, problem.k) > 0
        model = _RewardModel(learners.as_oracle(self.model), logged, scales)
        [rewards] = learners.cross_fit([model], problem, seed, self.folds)
        return evolve(self, rewards=rewards, limits=reward_range(problem), first_rows=len(problem))

    def extreme_fits(self, problem: PartialLabel) -> Iterator[Self]:
        """For a proof on ``problem``: this link with predictions whose hull holds all others.

        They are the corners of the rewards' range or, for many actions, a simplex around those.
        """
        (low, high), k = reward_range(problem), problem.k
        corners = product((0, 1), repeat=k) if k <= _FEW_ACTIONS else k * np.eye(k + 1, k)
        for corner in corners:
            predicted = low + (high - low) * np.array(corner)
            fit = learners.OutOfFold(np.zeros(1, np.intp), (PredictedRewards(k, predicted),))
            yield evolve(self, rewards=fit, limits=(low, max(high, predicted.max())))

    def summarise(self, problem: PartialLabel) -> Any:
        if checks.is_finite(self.model) or self.rewards is not None:
            return None
        return RewardStatistics.of(learners.as_oracle(self.model), problem, self.folds)

    def settled_by(self, summary: Any, seed: int) -> Self:
        return evolve(
            self, rewards=summary.fitted(learners.as_oracle(self.model)), limits=summary.limits
        )

    def resettle(self, problem: PartialLabel, seed: int) -> Self:
        # Any reward model keeps the costs unbiased, so a better one may take over at any time.
        old: Any = self.rewards
        if old is None:
            return self
        if old.models[0].k != problem.k:  # An update takes the features as the model scaled them.
            return self._widening(evolve(self, later=None)._fitted(problem, seed, scales=False))
        learner = learners.as_oracle(self.model)
        if not as_incremental(learner).has_statistics or is_frame(problem.X):
            return self
        new = RewardStatistics.of(learner, problem, self.folds)
        link = evolve(self, later=self.later + new if self.later else new)
        if link.later.logged.sum() < self.first_rows:
            return link
        return self._widening(link.settled_by(link.later, seed))

    def _widening(self, later: Self) -> Self:
        ends = *(self.limits or ()), *(later.limits or ())
        return evolve(later, limits=(min(ends), max(ends)))

    def encode(self, problem: PartialLabel, seed: int) -> CostSensitive:
        if (rewards := self.settle(problem, seed).rewards) is None:
            return unbiased_costs(problem, np.full((len(problem), problem.k), float(self.model)))
        # Predictions are kept within the rewards' range, which gives the costs a worst case.
        low, high = self.limits or reward_range(problem)
        predicted = rewards.for_log(problem).scores(problem.query)
        costs = unbiased_costs(problem, predicted.clip(low, high))
        return evolve(costs, largest_gap=(high - low) / problem.propensity.min(initial=1))

    def bound(self, problem: PartialLabel) -> Bound:
        return Bound(
            regret=R,
            conditions="the propensities are true, and every action has a positive one",
            source="Dudík, Langford and Li (2011)",
        )


@frozen(eq=False)
class _RewardModel(Oracle):
    """Learns rewards less their mean, which is then the prediction for an action the fold lacks."""

    learner: Oracle
    logged: Array
    """Whether the whole log took each action. No row corrects the others, so they start lowest."""
    scales: bool

    def train(self, problem: Any, seed: int) -> Predictor:
        from reductions.data import Encoded  # Imports pandas.

        if not len(problem):
            return PredictedRewards(problem.k)
        mean = float(np.average(problem.reward, weights=problem.mass))
        centred = evolve(problem, reward=problem.reward - mean)
        rest = Encoded(PartialRegression()(self.learner), self.scales).train(centred, seed)
        lowest = problem.reward.min() - 1e-9 * (abs(problem.reward).max() or 1)
        return PredictedRewards(problem.k, np.where(self.logged, mean, lowest), rest)


@frozen(eq=False)
class RewardStatistics:
    """All that a cross-fitted reward model needs of some rows."""

    folds: tuple[Statistics, ...]
    logged: Array
    """How many rows took each action."""
    limits: tuple[float, float]
    width: int

    @classmethod
    def of(cls, learner: Oracle, log: PartialLabel, folds: int) -> Self:
        parts = learners.fold_statistics(learner, PartialRegression().encode(log, 0), log, folds)
        return cls(parts, np.bincount(log.action, None, log.k), reward_range(log), log.X.shape[1])

    def __add__(self, other: Self) -> Self:
        folds, ends = tuple(map(add, self.folds, other.folds)), (*self.limits, *other.limits)
        width = max(self.width, other.width)
        return type(self)(folds, self.logged + other.logged, (min(ends), max(ends)), width)

    def fitted(self, learner: Oracle) -> learners.OutOfFold:
        fits = learners.OutOfFold.from_statistics(learner, self.folds, self.width)
        k, start = len(self.logged), np.where(self.logged > 0, 0, self.limits[0])
        rests = (Decoded(PartialRegression(), k, (Solution(fit, k),)) for fit in fits.models)
        return evolve(fits, models=tuple(PredictedRewards(k, start, rest) for rest in rests))


@frozen(eq=False)
class PredictedRewards(Predictor):
    k: int
    mean: Array | float = 0.0
    rest: Predictor | None = None

    def predict(self, query: Query) -> Array:
        return np.asarray(self.scores(query).argmax(axis=1))

    def scores(self, query: Query) -> Array:
        if self.rest is None or not len(query):
            return np.zeros((len(query), self.k)) + self.mean
        return self.mean + self.rest.scores(query)

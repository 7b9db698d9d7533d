"""One round of exploring, and the regression that it reduces to."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from attrs import evolve, field, frozen

from reductions.core import (
    SETTING,
    Array,
    CostSensitive,
    Distribution,
    Explorer,
    Names,
    Pointwise,
    Predictor,
    Query,
    Regression,
    VectorRegression,
    subtask,
    sum_by,
)
from reductions.plugins.explorers.rules import InverseGapWeighting


@frozen(eq=False, kw_only=True, repr=False)
class Exploration(Pointwise):
    """A round of a bandit. The answer is a distribution over actions, which earns its mean reward.

    Args:
        rewards: What each action would earn, indexed ``[row, action]``.
    """

    kind = "exploration"
    rewards: Array

    def loss(self, answers: Array) -> Array:
        return np.asarray(-np.vecdot(answers, self.rewards))

    def least_loss(self) -> Array:
        return np.asarray(-self.rewards.max(axis=1))

    def best(self, cell: Array, cells: int) -> Array:
        totals = sum_by(cell, self.mass[:, None] * self.rewards, cells)
        return np.asarray(1.0 * (totals.argmax(axis=1)[:, None] == np.arange(self.k)))

    @classmethod
    def draw(cls, context: Array, k: int, rng: np.random.Generator) -> Mapping[str, Array]:
        unit = CostSensitive.draw(context, k, rng)["costs"]
        return {"rewards": unit * rng.choice([1, 1, 1, 0.1, -30])}

    @classmethod
    def typical(cls, k: int) -> Distribution:
        return Distribution("aa", rewards=CostSensitive.typical(k).columns["costs"])


@frozen(eq=False, kw_only=True, repr=False)
class PlayedRegression(VectorRegression):
    """Estimate every action's reward, and pay the squared error of the action that is then played.

    It is the problem of a bandit's regressor, whose own estimates decide which rows it is tested
    on. Its regret is ``Σ p_a·(estimate_a − mean_a)²``.

    Args:
        explorer: What turns the estimates into the probabilities ``p``.
    """

    kind = "played-regression"
    explorer: Explorer = field(default=InverseGapWeighting(), metadata=SETTING)

    def loss(self, answers: Array) -> Array:
        return self.excess(answers, self.vector)

    def excess(self, answers: Array, best: Array) -> Array:
        return np.asarray(np.vecdot(self.explorer.probabilities(answers, 0), (answers - best) ** 2))

    def supervision(self) -> object:
        """A learner fits a regression for each action, on all the rewards."""
        from reductions.plugins.learners import Supervision

        each = self.branch(Regression, Names(self.k, self.name), target=self.vector)
        return Supervision(each, readout=partial(EachAction, k=self.k))


@frozen(eq=False)
class EachAction(Predictor):
    regressions: Predictor
    k: int

    def predict(self, query: Query) -> Array:
        first = evolve(query, task=subtask(query.task, 0, self.k))
        return self.regressions.predict_grid(first, np.arange(self.k))

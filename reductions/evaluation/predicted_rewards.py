"""Predicted rewards, asked for only where an estimate needs them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import Array, PartialLabel, Query
from reductions.core.inverse import block_slices
from reductions.evaluation.reward_model import Blend, TaskMeans, stacking_weights
from reductions.evaluation.spaces import Space
from reductions.plugins.learners import OutOfFold, as_oracle, count_units, cross_fit

_WIDTH = 16
"""Questions are asked in blocks, as if each took this many numbers, since features are copied."""


class Rewards(ABC):
    """Predictions for the rows of one log, none of which saw its own row's reward."""

    @abstractmethod
    def at(self, rows: Array, actions: Array) -> Array:
        """The reward of ``actions[j]`` on row ``rows[j]``."""

    @abstractmethod
    def table(self, rows: Array) -> Array:
        """Every action's reward on a few rows."""

    @abstractmethod
    def take(self, rows: Array) -> Rewards:
        """Those for the log of only these rows."""


@frozen(eq=False)
class GivenRewards(Rewards):
    values: Array
    """Indexed ``[row, action]``."""

    @classmethod
    def constant(cls, log: PartialLabel, value: float) -> GivenRewards:
        return cls(np.broadcast_to(float(value), (len(log), log.k)))

    def at(self, rows: Array, actions: Array) -> Array:
        return np.asarray(self.values[rows, actions])

    def table(self, rows: Array) -> Array:
        return np.asarray(self.values[rows])

    def take(self, rows: Array) -> Rewards:
        return GivenRewards(self.values[rows])


@frozen(eq=False)
class ModelledRewards(Rewards):
    """The mean reward, plus a weighted sum of cross-fitted regressions, cut to a range."""

    query: Query
    mean: float
    parts: tuple[tuple[float, OutOfFold], ...]
    bounds: tuple[float, float]

    def at(self, rows: Array, actions: Array) -> Array:
        return self._sum(
            [estimates_at(model, self.query.take(rows), actions) for _, model in self.parts]
        )

    def table(self, rows: Array) -> Array:
        return self._sum([model.scores(self.query.take(rows)) for _, model in self.parts])

    def take(self, rows: Array) -> Rewards:
        return evolve(self, query=self.query.take(rows))

    def _sum(self, predictions: list[Array]) -> Array:
        parts = zip(self.parts, predictions, strict=True)
        total = self.mean + sum(weight * (each - self.mean) for (weight, _), each in parts)
        return np.asarray(np.clip(total, *self.bounds))


def modelled_rewards(space: Space, seed: int, learner: Any = "ridge") -> Rewards:
    """Cross-fitted predictions, shrunk towards the mean as far as the learner fails to predict."""
    log, members = space.log, (TaskMeans(), as_oracle(learner))
    if count_units(log) < 2:
        return GivenRewards.constant(log, np.clip(0, log.reward.min(), log.reward.max()))
    regressions = [space.regression(Blend((member,))) for member in members]
    models = cross_fit(regressions, log, seed, doing="Modelling rewards")
    mean = float(np.average(log.reward, weights=log.mass))
    logged = np.stack([estimates_at(model, log.query, log.action) for model in models], axis=1)
    weights = stacking_weights(logged - mean, log.reward - mean, log.mass)
    parts = tuple((w, model) for w, model in zip(weights.tolist(), models, strict=True) if w)
    return ModelledRewards(log.query, mean, parts, (log.reward.min(), log.reward.max()))


def estimates_at(model: OutOfFold, query: Query, actions: Array) -> Array:
    def estimates(fit: Any, part: Query) -> Array:
        answers = fit.answers(Query(part.X, part.rows, 0 * part.task))
        return np.asarray(fit.reduction.estimates(answers, part.task))

    asked = Query(query.X, query.rows, actions)  # As tasks, they follow their rows to each fold.
    blocks = block_slices(len(asked), _WIDTH)
    return np.concatenate([model.ask(asked.take(block), estimates) for block in blocks])

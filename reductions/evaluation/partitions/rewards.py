"""A reward model that is cross-fitted from statistics, in one pass for all its folds."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    Features,
    IncrementalOracle,
    InputError,
    PartialLabel,
    Query,
    as_incremental,
)
from reductions.core.replay import train_in_passes
from reductions.data.encoder import Encoder
from reductions.data.partitions import Batch, NeedsAllRows
from reductions.data.summaries import stacked
from reductions.evaluation.predicted_rewards import Rewards
from reductions.evaluation.reward_model import stacking_weights
from reductions.evaluation.spaces import Space
from reductions.plugins.learners import as_oracle
from reductions.plugins.partial_label import PartialRegression

_FOLDS = 3


class Logged(NamedTuple):
    """Some rows of a log."""

    log: PartialLabel
    X: Features
    """As the caller gave them."""
    draws: Array
    """A random number for each row of ``X``, which is the same in every pass."""


def learner_for(reward_model: Any) -> IncrementalOracle:
    if hasattr(reward_model, "shape") or isinstance(reward_model, list):
        raise InputError("with partitions, reward_model is a learner or a number, and not a table")
    if not (learner := as_incremental(as_oracle(reward_model))).has_statistics:
        raise NeedsAllRows(f"the reward model {reward_model!r}")
    return learner


@frozen(eq=False)
class RewardModel:
    """A regression for each fold and action, on the other folds' rows that took that action."""

    encoder: Encoder
    seed: int
    mean: float
    bounds: tuple[float, float]
    taken: Array
    fitted: Any = None
    trust: float = 1.0
    """How far to follow the regressions from the mean."""

    @classmethod
    def untrained(cls, encoder: Encoder, outline: Space, sample: Logged, seed: int) -> RewardModel:
        encoder = evolve(encoder, scaler=encoder.spread(Batch(sample.X)).scaler())
        mean, rewards = np.average(sample.log.reward, weights=sample.log.mass), outline.log.reward
        return cls(encoder, seed, float(mean), (rewards.min(), rewards.max()), outline.taken)

    def trained(
        self, learner: IncrementalOracle, total: Callable[[Any], Any], sample: Logged
    ) -> RewardModel:
        """``total`` sums a function of each part's `Logged` rows and its number."""
        fitted = train_in_passes(
            PartialRegression(),
            learner,
            self._by_fold(sample._replace(log=sample.log.take(np.arange(0)))),
            lambda function: total(lambda rows, number: function(self._by_fold(rows), number)),
            self.seed,
            stacked,
        )
        model, log = evolve(self, fitted=fitted), sample.log
        learned = model.of(sample).at(np.arange(len(log)), log.action) - self.mean
        [trust] = stacking_weights(learned[:, None], log.reward - self.mean, log.mass)
        return evolve(model, trust=float(trust))

    def of(self, rows: Logged) -> Rewards:
        return _OutOfFold(self, self.encoder.transform(rows.X), rows.log.rows, self._folds(rows))

    def _folds(self, rows: Logged) -> Array:
        bins = np.random.default_rng(self.seed).permutation(1000 * _FOLDS)
        return np.asarray(bins[(rows.draws[rows.log.rows] * len(bins)).astype(np.intp)] % _FOLDS)

    def _by_fold(self, rows: Logged) -> PartialLabel:
        """Each row once for every fold but its own, with an action that is that fold's."""
        fold = (self._folds(rows)[:, None] + np.arange(1, _FOLDS)).ravel() % _FOLDS
        log = rows.log.take(np.repeat(np.arange(len(rows.log)), _FOLDS - 1))
        return log.recast(
            PartialLabel,
            X=self.encoder.transform(rows.X),
            k=_FOLDS * log.k,
            names=(),
            action=fold * log.k + log.action,
            reward=log.reward - self.mean,
            propensity=log.propensity,
        )


@frozen(eq=False)
class _OutOfFold(Rewards):
    model: RewardModel
    X: Any
    rows: Array
    fold: Array

    def at(self, rows: Array, actions: Array) -> Array:
        model = self.model
        query = Query(self.X, self.rows[rows], self.fold[rows] * len(model.taken) + actions)
        learned = model.fitted.solutions[0].predictor.predict(query)
        rewards = np.clip(model.mean + model.trust * learned, *model.bounds)
        # An action that was never tried must not look better than those that were.
        return np.where(model.taken[actions], rewards, model.bounds[0])

    def table(self, rows: Array) -> Array:
        k = len(self.model.taken)
        return self.at(np.repeat(rows, k), np.tile(np.arange(k), len(rows))).reshape(-1, k)

    def take(self, rows: Array) -> Rewards:
        return evolve(self, rows=self.rows[rows], fold=self.fold[rows])

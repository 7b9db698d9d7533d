"""Predicts rewards by a cross-fitted blend of each action's mean and a learner."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    InputError,
    Oracle,
    Predictor,
    Regression,
    as_incremental,
    block_slices,
    derive_seed,
    divide,
    groups,
    sum_by,
)
from reductions.core.checks import is_finite
from reductions.data.summaries import Span, Sums
from reductions.evaluation.log import Log, Part

Rewards = Callable[[Part, Array, Array], Array]
"""The predicted reward of some rows of a part, each with an action. None saw its row's own."""

PRIOR_ROWS = 5
"""Each task is shrunk as if by this many average rows, so that a lucky few cannot win it."""
_PRIOR_SPREAD = 0.15
"""How far a weight is expected to be from an equal share, before any reward is seen."""
_LEAST_FIRST_WEIGHT = 1e-3
_WIDTH = 16
"""Questions are asked in blocks, as if each took this many numbers, since features are copied."""
_MOST_PASSES = 50


@frozen(eq=False)
class RewardModel:
    """The `Rewards` of a log. It works on their distance from the mean, as a share of the range."""

    is_crossed: bool
    mean: float
    span: Span
    is_in_order: bool
    folds: dict[int, tuple[Array, Array, Predictor]]
    """What each learned from the others: each task's rows and mean, and the learner's model."""
    weights: Any = None

    @classmethod
    def of(cls, log: Log, learner: Oracle, seed: int) -> RewardModel:
        """Shrunk towards the mean as far as its members fail to predict."""
        model = cls(learner.needs_interactions, log.mean, log.rewards, log.is_in_order, {})
        model = evolve(model, folds=model._learned(log, learner, seed))
        return evolve(model, weights=stacking_weights(log.total(model._products), log.rows))

    def __call__(self, part: Part, rows: Array, actions: Array) -> Array:
        blended = self.mean + self.span.width * (self._members(part, rows, actions) @ self.weights)
        return np.asarray(blended.clip(self.span.low, self.span.high))

    def _scaled(self, reward: Any) -> Array:
        return divide(reward - self.mean, self.span.width)

    def _members(self, part: Part, rows: Array, actions: Array) -> Array:
        # An action that was never tried must not look better than those that were.
        found = np.full((len(rows), 2), self._scaled(self.span.low))
        log = evolve(part.log, allowed=None)
        for fold, own in groups(part.fold[rows]):
            for block in block_slices(len(own), _WIDTH) if fold in self.folds else ():
                at, (counts, means, model) = own[block], self.folds[fold]
                asked = evolve(log.take(rows[at]), action=actions[at])
                query = part.space.regression(asked, self.is_crossed).query
                count = counts[query.task, None]
                members = np.column_stack([means[query.task], model.predict(query)])
                found[at] = np.where(count > 0, members * count / (count + PRIOR_ROWS), found[at])
        return found

    def _products(self, part: Part) -> Array:
        log = part.log
        members = self._members(part, np.arange(len(log)), log.action)
        return products_of(members, self._scaled(log.reward), log.mass)

    def _learned(self, log: Log, learner: Oracle, seed: int) -> dict[int, Any]:
        """The ``folds``. In memory any learner will do, but partitions need its statistics."""
        adding, is_whole, folds = as_incremental(learner), bool(log.batches.whole), log.folds
        models: dict[int, Predictor] = {}
        earlier: dict[int, Any] = {}

        def sums(part: Part, fold: int) -> Sums | None:
            if not len(table := self._training_rows(part, fold)):
                return None
            columns = np.column_stack([np.ones(len(table)), table.mass, table.mass * table.target])
            return Sums(
                totals=sum_by(table.task, columns, len(table.tasks)),
                learned=learner.train(table, derive_seed(seed, fold))
                if is_whole
                else adding.statistics(table, models.get(fold)),
            )

        for _ in range(_MOST_PASSES):
            found = log.total(lambda part: Sums({fold: sums(part, fold) for fold in folds}))
            learned = {fold: each["learned"] for fold, each in found.items() if each}
            models = learned if is_whole else {f: adding.finish(s) for f, s in learned.items()}
            if is_whole or all(adding.has_converged(learned[f], earlier.get(f)) for f in learned):
                break
            earlier = learned
        totals = {fold: found[fold]["totals"].T for fold in models}
        return {f: (n, divide(total, mass), models[f]) for f, (n, mass, total) in totals.items()}

    def _training_rows(self, part: Part, fold: int) -> Regression:
        """A period learns from those before it. The first has no past, so it takes the others."""
        log = part.log.take(part.fold < fold if self.is_in_order and fold else part.fold != fold)
        table = part.space.regression(log, self.is_crossed)
        return evolve(table, mass=log.mass, target=self._scaled(log.reward))


def modelled_rewards(outcomes: Any, log: Log, learner: Oracle, seed: int) -> Rewards:
    return outcomes.reward_model(log, learner, seed) or RewardModel.of(log, learner, seed)


def given_rewards(number: float | None = None) -> Rewards:
    """Those that are one ``number``, or else are in the log's table."""
    if number is None:
        return lambda part, rows, actions: np.asarray(part.table[rows, actions])
    if not is_finite(number):
        raise InputError(f"reward_model is a learner, a number or a table, not {number!r}")
    return lambda part, rows, actions: np.full(len(rows), float(number))


def products_of(predictions: Array, target: Array, mass: Array) -> Array:
    """What a blend's weights depend on: the weighted products of members and target. These add."""
    columns = np.column_stack([predictions, target, np.ones(len(target))])
    return np.asarray(columns.T * mass @ columns)


def stacking_weights(products: Array, rows: float) -> Array:
    """Each member's weight in a blend. They stay near equal shares on a small log."""
    weights = near_equal_shares(products, rows, _PRIOR_SPREAD)
    weights[0] = max(weights[0], _LEAST_FIRST_WEIGHT)  # If nothing helps, it still breaks the tie.
    return weights


def near_equal_shares(products: Array, rows: float, spread: float) -> Array:
    """Non-negative least squares on so many rows, with a prior about equal shares."""
    from scipy.optimize import nnls

    moments, members = products[:-1, :-1] / products[-1, -1], len(products) - 2
    errors = np.append(np.full(members, 1 / members), -1)
    noise = max(errors @ moments @ errors, 1e-9 * moments.trace()) or 1.0
    precision = moments[:-1] * rows / noise
    root = np.linalg.cholesky(precision[:, :-1] + np.eye(members) / spread**2)
    pull = precision[:, -1] + 1 / members / spread**2
    return np.asarray(nnls(root.T, np.linalg.solve(root, pull))[0])

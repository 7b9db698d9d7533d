"""A weighted sum of regressions, and the weights that held-out rewards call for."""

from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    Oracle,
    Predictor,
    Problem,
    Query,
    Regression,
    derive_seed,
)

_PRIOR_SPREAD = 0.15
"""How far a weight is expected to be from an equal share, before any reward is seen."""
_PRIOR_ROWS = 5
"""Each task is shrunk as if by this many average rows, so that a lucky few cannot win it."""
_LEAST_FIRST_WEIGHT = 1e-3


class TaskMeans(Oracle):
    """Ignores the features: each task's answer is its mean target."""

    def train(self, problem: Problem, seed: int) -> Predictor:
        assert isinstance(problem, Regression)
        return Blended(problem.best(problem.task, len(problem.tasks)))


@frozen
class Blend(Oracle):
    """The mean target, plus a weighted sum of what each member learns of the rest."""

    members: tuple[Oracle, ...] = ()
    weights: tuple[float, ...] = (1.0,)

    @property
    def needs_interactions(self) -> bool:
        return any(member.needs_interactions for member in self.members)

    def train(self, problem: Problem, seed: int) -> Predictor:
        assert isinstance(problem, Regression)
        mean = np.average(problem.target, weights=problem.mass)
        rows = np.bincount(problem.task, minlength=len(problem.tasks))
        trust = rows / (rows + _PRIOR_ROWS)
        centred = evolve(problem, target=(problem.target - mean) * trust[problem.task])
        parts = tuple(
            (weight, member.train(centred, derive_seed(seed, place)))
            for place, (weight, member) in enumerate(zip(self.weights, self.members, strict=True))
            if weight
        )
        # An action that was never tried must not look better than those that were.
        intercepts, lowest = self._intercepts(centred, rows), self._below(problem.target)
        return Blended(np.where(rows > 0, mean + intercepts, lowest), parts)

    def _intercepts(self, centred: Regression, rows: Array) -> Any:
        """What each task, which has so many ``rows``, adds to the members' sum."""
        return 0.0

    def _below(self, target: Array) -> float:
        return float(target.min())


@frozen(eq=False)
class Blended(Predictor):
    intercepts: Array
    parts: tuple[tuple[float, Predictor], ...] = ()

    def predict(self, query: Query) -> Array:
        learned = sum(weight * part.predict(query) for weight, part in self.parts)
        return np.asarray(self.intercepts[query.task] + learned)

    def predict_grid(self, query: Query, offsets: Array) -> Array:
        learned = sum(weight * part.predict_grid(query, offsets) for weight, part in self.parts)
        return np.asarray(self.intercepts[query.task[:, None] + offsets] + learned)


def stacking_weights(predictions: Array, target: Array, mass: Array) -> Array:
    """Each member's weight in a blend. They stay near equal shares on a small log."""
    weights = near_equal_shares(predictions, target, mass, mass / mass.mean(), _PRIOR_SPREAD)
    weights[0] = max(weights[0], _LEAST_FIRST_WEIGHT)  # If nothing helps, it still breaks the tie.
    return weights


def near_equal_shares(
    predictions: Array, target: Array, mass: Array, rows: Array, spread: float
) -> Array:
    """Non-negative least squares, with a prior of that ``spread`` around equal shares.

    ``rows`` is ``mass``, scaled to how many rows each counts as against the prior.
    """
    from scipy.optimize import nnls

    members = predictions.shape[1]
    equal = np.full(members, 1 / members)
    noise = np.sqrt(np.average((target - predictions @ equal) ** 2, weights=mass)) or 1.0
    precision = np.sqrt(rows) / noise
    design = np.vstack([predictions * precision[:, None], np.eye(members) / spread])
    return np.asarray(nnls(design, np.concatenate([target * precision, equal / spread]))[0])

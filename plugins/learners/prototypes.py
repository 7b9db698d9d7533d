"""Kernel regression that keeps no training row: its centres are rounded means of several."""

from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from reductions import core
from reductions.core import Array, Features, Oracle, Predictor, Problem, Query, Regression, checks
from reductions.plugins.learners.margins import positive, regression_table
from reductions.plugins.learners.numerics import as_matrix, blocks, fullest_columns, softmax

_MOST_ROWS = 40_000
"""Of each task, and of the sample that gives the centres and the softmax."""
_MOST_SPARSE_COLUMNS = 256
_STEP = 1 / 8
"""Centres are multiples of this share of each feature's deviation."""
_SOFTMAX_PENALTY, _SOFTMAX_STEPS = 0.06, 60


@frozen(eq=False)
class PrototypePredictor(Predictor):
    """Answers a linear function of the `basis`, plus ``gain`` times a softmax of another."""

    columns: Array
    centres: Array
    gamma: float
    linear: Array
    """Indexed ``[function of the basis, task]``, with the intercepts last."""
    logits: Array | None = None
    gain: float = 0.0

    def predict(self, query: Query) -> Array:
        return self.predict_grid(query, np.zeros(1, dtype=np.intp))[:, 0]

    def predict_grid(self, query: Query, offsets: Array) -> Array:
        X, answers = as_matrix(query.X), np.empty((len(query), len(offsets)))
        for block in blocks(len(query), sum(self.linear.shape), at_least=256):
            values = self.basis(_points(X, query.rows[block], self.columns))
            every = values @ self.linear[:-1] + self.linear[-1]
            if self.logits is not None:
                every += self.gain * softmax(values @ self.logits[:-1] + self.logits[-1])
            answers[block] = np.take_along_axis(every, query.task[block, None] + offsets, 1)
        return answers

    def basis(self, points: Array) -> Array:
        """For each of the ``points``, its kernel at every centre, and then its own features."""
        exponent = points @ (2 * self.gamma * self.centres.T)
        exponent -= self.gamma * np.vecdot(points, points)[:, None]
        exponent -= self.gamma * np.vecdot(self.centres, self.centres)
        return np.hstack([np.exp(exponent, out=exponent), points * self.gamma**0.5 / 2])


def _points(X: Features, rows: Array, columns: Array) -> Array:
    """The features, with their long tails drawn in."""
    return np.asarray(np.arcsinh(core.dense(core.gather(X, rows)[:, columns]), dtype=float))


@frozen
class Prototypes(Oracle):
    """Ridge with a Gaussian plus a linear kernel, on centres that all tasks of a regression share.

    Each centre is the rounded mean of at least five rows, and no row is in two. Where the targets
    are successes and failures, and the tasks' rates add up to about 1, it averages the ridge with
    a softmax over the tasks. Of a sparse ``X``, only the 256 fullest columns are used.

    Args:
        alpha: The penalty of the ridge.
        centres: The most that there are.
    """

    alpha: float = field(default=0.2, validator=positive)
    centres: int = field(default=600, validator=checks.count)
    needs_numbers = needs_scaling = takes_sparse = True

    def train(self, problem: Problem, seed: int) -> Predictor:
        from reductions.plugins.learners.linear.ridge import Ridge  # Predicting does without it.

        table, _, means = regression_table(problem, type(self).__name__)
        rng, X = np.random.default_rng(seed), as_matrix(table.X)
        table = table.take(rng.permutation(len(table)))
        sample = table.take(np.arange(min(len(table), _MOST_ROWS)))
        points = _points(
            X, np.unique(sample.rows), columns := fullest_columns(X, _MOST_SPARSE_COLUMNS)
        )
        count = min(self.centres, len(points) // checks.FEW_ROWS)
        if not count or not (varies := np.ptp(points, axis=0) > 0).any():
            return PrototypePredictor(columns[:0], np.zeros((0, 0)), 1.0, means[None])
        points, columns = points[:, varies], columns[varies]
        step, gamma = _STEP * points.std(axis=0), 1 / float(points.var(axis=0).sum())
        centres = (np.array(_cell_means(points, count, rng)) / step).round() * step
        fitted = PrototypePredictor(columns, centres, gamma, means[None])
        # Along these axes, the squared length of the weights is the function's norm (Nyström).
        sizes, axes = np.linalg.eigh(fitted.basis(centres)[:, :count])
        axes = (axes[:, sizes > 1e-4] / np.sqrt(sizes[sizes > 1e-4])).astype(np.float32)

        def features(rows: Array) -> Array:
            found = np.empty((len(rows), axes.shape[1] + len(columns)), np.float32)
            for block in blocks(len(rows), count, at_least=256):
                values = fitted.basis(_points(X, rows[block], columns)).astype(np.float32)
                found[block] = np.hstack([values[:, :count] @ axes, values[:, count:]])
            return found

        def on_basis(weights: Array) -> Array:
            return np.concatenate([axes @ weights[: axes.shape[1]], weights[axes.shape[1] :]])

        linear = np.zeros((count + len(columns) + 1, len(means)))
        for task, members in core.groups(table.task):
            own = table.take(members[:_MOST_ROWS])
            own = Regression.from_sample(features(own.rows), target=own.target, mass=own.mass)
            plane: Any = Ridge(self.alpha).train(own, seed)
            linear[:, task] = on_basis(np.append(plane.weights, plane.intercepts))
        if (found := _successes(sample)) is None:
            return evolve(fitted, linear=linear)
        success, low, high = found
        logits = on_basis(_softmax_weights(features(sample.rows), sample, success))
        linear[-1] += low
        return evolve(fitted, linear=linear / 2, logits=logits, gain=(high - low) / 2)


def _cell_means(points: Array, count: int, rng: np.random.Generator) -> list[Array]:
    """The means of ``count`` cells of equal size, cut across the directions of widest spread."""
    if count == 1:
        return [points.mean(axis=0)]
    centred = points - points.mean(axis=0)
    axis = centred[rng.integers(len(points))]
    for _ in range(3):  # The power method.
        axis = centred @ core.divide(axis, abs(axis).max()) @ centred
    order, half = np.argsort((centred @ axis).astype(np.float32), kind="stable"), count // 2
    first, second = np.split(points[order], [len(points) * half // count])
    return _cell_means(first, half, rng) + _cell_means(second, count - half, rng)


def _successes(table: Regression) -> tuple[Array, float, float] | None:
    """Which rows succeeded, and the two levels, if it looks as if one task succeeds in each."""
    target, mass, tasks = table.target, table.mass, len(table.tasks)
    success = target > (target.min() + target.max()) / 2
    if not success.any():
        return None
    low, high = (float(np.average(target[s], weights=mass[s])) for s in (~success, success))
    rates = core.divide(*(core.sum_by(table.task, m, tasks) for m in (mass * success, mass)))
    is_two_valued = np.std(target - np.where(success, high, low)) < (high - low) / 5
    return (success, low, high) if is_two_valued and 2 / 3 < rates.sum() < 3 / 2 else None


def _softmax_weights(Z: Array, table: Regression, success: Array) -> Array:
    """Those under which the chance of each row's own task best predicts its ``success``."""
    from scipy.optimize import minimize

    Z, own = np.hstack([Z, np.ones((len(Z), 1), Z.dtype)]), (np.arange(len(Z)), table.task)

    def loss(flat: Array) -> tuple[float, Array]:
        chances = softmax(Z @ flat.reshape(Z.shape[1], -1).astype(Z.dtype))
        chance = chances[own].clip(1e-6, 1 - 1e-6)
        pull = np.where(success, 1, -chance / (1 - chance))
        chances *= pull[:, None]
        chances[own] -= pull
        total = -np.log(np.where(success, chance, 1 - chance)).sum(dtype=float)
        shrinkage = _SOFTMAX_PENALTY * flat
        return total + shrinkage @ flat / 2, (Z.T @ chances).ravel() + shrinkage

    start = np.zeros(Z.shape[1] * len(table.tasks))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _SOFTMAX_STEPS}).x
    return np.asarray(best.reshape(Z.shape[1], -1))

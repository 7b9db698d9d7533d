"""Ridge regression for very many functions of wide sparse rows, such as a label tree's nodes."""

from functools import partial
from typing import Any

import numpy as np
from attrs import field, frozen

from reductions import core
from reductions.core import Array, Features, Predictor, Problem, Query, divide
from reductions.plugins.learners.kernel import Centres, Kernel
from reductions.plugins.learners.linear.ridge import Ridge
from reductions.plugins.learners.margins import positive
from reductions.plugins.learners.numerics import as_matrix, blocks, cells_per_row, require_finite
from reductions.plugins.learners.workers import run_threaded

_OVERSHOOT = np.float32(0.05)
"""The weight of an error that lies beyond the targets' range."""
_TOLERANCE, _STEPS = 0.02, 40


@frozen
class SparseRidge(Ridge):
    """Ridge regression for very many tasks on sparse rows, which keeps only the large weights.

    An estimate beyond the range of the targets costs little, since a label tree clips it.

    Args:
        alpha: The penalty on the squared length of the weights.
        prune: Weights below this are dropped, for rows of length 1 and targets from 0 to 1.
    """

    alpha: float = field(default=0.5, validator=positive)
    prune: float = field(
        default=0.02, validator=core.checks.argument("a number from 0 to 1", core.checks.is_share)
    )

    def train(self, problem: Problem, seed: int) -> Predictor:
        if type(problem) is core.Regression and core.is_sparse(problem.X):
            # The usual way would copy the targets, which may be bytes, as floats.
            table = problem if problem.mass.all() else problem.take(problem.mass > 0)
            return self._fit(
                table, as_matrix(table.X), table.target.reshape(-1, table.width), 1, seed
            )
        return super().train(problem, seed)

    def train_resumable(self, problem: Problem, seed: int) -> Predictor:
        return self.train(problem, seed)

    def _fit(self, problem: Any, X: Features, y: Array, per_task: int, seed: int) -> Predictor:
        if not core.is_sparse(X) or not len(problem):
            return super()._fit(problem, X, y, per_task, seed)
        from scipy import sparse

        nodes = [*core.groups(problem.task)]
        jobs = [(problem.rows[own], problem.mass[own], y[own]) for _, own in nodes]
        fit = partial(_fit_node, alpha=self.alpha, prune=self.prune, ends=(y.min(), y.max()))
        features, weights, offsets = zip(*run_threaded(fit, X, jobs), strict=True)
        firsts, width = np.array([task * per_task for task, _ in nodes]), y.shape[1]
        count, functions = len(problem.tasks) * per_task, firsts[:, None] + np.arange(width)
        intercepts, place = np.zeros(count), np.arange(count) % width
        intercepts[functions], place[functions] = offsets, np.arange(width)
        keys = [first * X.shape[1] + own for first, own in zip(firsts, features, strict=True)]
        return PrunedHyperplanes(
            np.concatenate(keys), sparse.vstack(weights, "csr"), intercepts, place, X.shape[1]
        )


def _fit_node(X: Features, job: tuple[Array, ...], alpha: float, prune: float, ends: Any) -> Any:
    """The features that the rows use, a sparse row of weights for each, and the intercepts."""
    from scipy import sparse

    rows, mass, y = job
    picked, low, span = X[rows], float(ends[0]), float(ends[1]) - float(ends[0]) or 1.0
    used, column = np.unique(picked.indices, return_inverse=True)
    parts = picked.data.astype(np.float32), column.astype(picked.indptr.dtype), picked.indptr
    Z = sparse.csr_array(parts, shape=(len(rows), len(used)))
    weight = (mass / mass.mean()).astype(np.float32)
    squares = require_finite(Z.power(2).T @ weight)
    least, centre = prune / np.sqrt(squares.sum() / len(rows) + 1e-30), Z.T @ weight / len(rows)
    kept, intercepts = [], []
    for block in blocks(y.shape[1], (len(rows) + len(used)) // 4, at_least=16):
        target = ((y[:, block] - low) / span).astype(np.float32)
        weights, intercept = _minimised(Z, target, weight[:, None], squares[:, None], alpha)
        small = weights * (abs(weights) < least)
        kept.append(sparse.csr_array((weights - small) * np.float32(span)))
        intercepts.append(low + span * (intercept + centre @ small))
    table = sparse.hstack(kept, "csr")
    is_used = np.diff(table.indptr) > 0
    return used[is_used].astype(np.int64), table[is_used], np.concatenate(intercepts)


def _minimised(
    Z: Any, y: Array, weight: Array, squares: Array, alpha: float
) -> tuple[Array, Array]:
    dot = partial(np.einsum, "ij,ij->j")
    scale, transposed = 1 / (0.3 * squares + alpha), Z.T
    weights, intercept = np.zeros((Z.shape[1], y.shape[1]), y.dtype), (weight * y).mean(axis=0)
    outward, error = np.where(y == 0, 1, np.where(y == 1, -1, 0)).astype(y.dtype), y - intercept

    def stiffness(error: Array) -> Array:
        return np.asarray(weight * np.maximum(error * outward <= 0, _OVERSHOOT))

    direction = previous = np.zeros_like(weights)
    size = shift = last = np.zeros_like(intercept)
    for step in range(_STEPS):
        stiff = stiffness(error)
        pull = stiff * error
        gradient = transposed @ pull
        gradient -= alpha * weights
        total = pull.sum(axis=0)
        scaled, nudge = gradient * scale, total / (0.3 * len(y))
        size, before = dot(gradient, scaled) + total * nudge, size
        if not step:
            goal = _TOLERANCE**2 * size.sum()
        if size.sum() <= goal:
            break
        keep = divide(size - dot(gradient, previous) - total * last, before).clip(min=0)
        direction = direction * keep
        direction += scaled
        shift = shift * keep + nudge
        previous, last = scaled, nudge
        change = Z @ direction
        change += shift
        bend, slope = alpha * dot(direction, direction), alpha * dot(weights, direction)
        length = divide(dot(change, pull) - slope, dot(change * stiff, change) + bend)
        trial = error - length * change
        felt = change * stiffness(trial)
        length += divide(dot(felt, trial) - slope - length * bend, dot(felt, change) + bend)
        weights += length * direction
        intercept += length * shift
        error -= length * change
    return weights, intercept


@frozen(eq=False)
class PrunedHyperplanes(Predictor):
    """Linear functions in groups that were fitted on the same rows, and are asked together."""

    keys: Array
    """``first·features + feature``, ascending, where ``first`` is a group's first function."""
    weights: Any
    """Sparse, with a row for each key and a column for each function of its group."""
    intercepts: Array
    place: Array
    """Each function's place in its group."""
    features: int

    def predict(self, query: Query) -> Array:
        return self.predict_grid(query, np.arange(1))[:, 0]

    def predict_grid(self, query: Query, offsets: Array) -> Array:
        place, width = self.place[query.task], self.weights.shape[1]
        if offsets.min(initial=0) < 0 or place.max(initial=0) + offsets.max(initial=0) >= width:
            return super().predict_grid(query, offsets)
        X, answers = as_matrix(query.X), np.empty((len(query), len(offsets)))
        order = core.order_of(query.task)  # Then a group's weights are fetched from memory once.
        for block in blocks(len(query), width + 8 * cells_per_row(X)):
            asked = order[block]
            firsts, own = query.task[asked] - place[asked], place[asked, None]
            sums = self._sums(X[query.rows[asked]], firsts)
            sums = np.take_along_axis(sums, own + offsets, 1) if own.any() else sums[:, offsets]
            answers[asked] = sums + self.intercepts[query.task[asked, None] + offsets]
        return answers

    def _sums(self, X: Features, firsts: Array) -> Array:
        """Each row times the weights of all the functions of its own group."""
        from scipy import sparse

        X = sparse.csr_array(X)
        key = np.repeat(firsts * self.features, np.diff(X.indptr)) + X.indices
        at = self.keys.searchsorted(key)
        known = np.flatnonzero(self.keys.take(at, mode="clip") == key) if len(self.keys) else at[:0]
        found = self.weights[at[known]]
        values = found.data * np.repeat(X.data[known].astype("f4"), np.diff(found.indptr))
        ends = found.indptr[known.searchsorted(X.indptr)]
        shape = len(firsts), found.shape[1]
        return sparse.csr_array((values, found.indices, ends), shape=shape).toarray()


@frozen
class RidgeOrKernel(core.Wrapping, core.IncrementalOracle):
    """`SparseRidge` for sparse rows, and `Kernel` for dense ones. It is a label tree's default.

    Few dense features seldom let a hyperplane part one group of labels from all the others.

    Args:
        inner: The learner for sparse rows.
        kernel: The learner for dense rows.
    """

    inner: SparseRidge = field(factory=SparseRidge)
    kernel: Kernel = field(factory=partial(Kernel, landmarks=1000))
    shares_rows = True

    def train(self, problem: Problem, seed: int) -> Predictor:
        return self._for(problem).train(problem, seed)

    def train_resumable(self, problem: Problem, seed: int) -> Predictor:
        return self._for(problem).train_resumable(problem, seed)

    def update(self, fitted: Predictor | None, problem: Problem, seed: int) -> Predictor:
        known = problem if fitted is None else core.statistics_of(fitted)
        return self._for(known).update(fitted, problem, seed)

    def statistics(self, problem: Problem, current: Predictor | None) -> core.Statistics:
        return self._for(problem).statistics(problem, current)

    def finish(self, total: core.Statistics) -> Predictor:
        return self._for(total).finish(total)

    def _for(self, given: Any) -> SparseRidge | Kernel:
        """The learner for a problem, or for statistics."""
        if isinstance(given, Problem):
            return self.inner if core.is_sparse(given.X) else self.kernel
        return self.kernel if isinstance(given.sums, Centres) else self.inner

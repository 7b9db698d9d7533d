"""Ridge regression for very many functions of wide sparse rows, such as a label tree's nodes."""

from functools import partial
from typing import Any

import numpy as np
from attrs import field, frozen

from reductions import core
from reductions.core import Array, Features, Predictor, Problem, Query, checks, divide
from reductions.plugins.learners.linear.ridge import Ridge
from reductions.plugins.learners.margins import Summary, positive, supervised
from reductions.plugins.learners.numerics import (
    as_matrix,
    blocks,
    cells_per_row,
    is_mostly_zeros,
    require_finite,
)
from reductions.plugins.learners.workers import run_threaded

_OVERSHOOT = np.float32(0.01)
"""The weight of an error that lies beyond the targets' range."""
_CURVATURE = 0.3
"""About this share of the errors have their full weight. It only speeds the solver up."""
_TOLERANCE, _STEPS = 0.03, 60
_FLATTENING = 0.8
"""The power of a centroid's entries, which falls with more rows. A word that few of them have then
counts for more, so a beam finds a class that is unlike the others under its node."""
_FEW_FEATURES, _MOST_DENSE_FEATURES = 32, 2048
_SPARSE = 0.1
"""An array with less than this share filled is taken as a sparse matrix, as for a few words."""
_MOST_STATISTICS = 10_000_000
"""While they are summed and solved, each takes over 100 bytes."""
_share = checks.argument("a number from 0 to 1", checks.is_share)
_rows = checks.argument("a number of rows", lambda x: checks.is_finite(x) and x >= 0)


@frozen
class SparseRidge(Ridge):
    """Ridge regression for very many tasks on sparse rows, which keeps only the large weights.

    Rows are scaled to length 1. An estimate beyond the range of the targets costs little, since a
    label tree clips it. On dense rows, in updates and on partitions, it is plain `Ridge`.

    Args:
        alpha: The penalty on the squared length of the weights.
        prune: Weights below this are dropped, for targets from 0 to 1.
        prior: The estimate is averaged with the row's cosine to the centroid of the task's positive
            rows. The cosine counts as this many rows, beside those that a task has on average.
    """

    alpha: float = field(default=0.5, validator=positive)
    prune: float = field(default=0.02, validator=_share)
    prior: float = field(default=0.0, validator=_rows)

    def train(self, problem: Problem, seed: int) -> Predictor:
        if type(problem) is not core.Regression:
            return super().train(problem, seed)
        # The usual way would copy the targets, which may be bytes, as floats.
        table = supervised(problem, type(self).__name__)
        return self._fit(table, as_matrix(table.X), table.target.reshape(-1, table.width), 1, seed)

    def train_resumable(self, problem: Problem, seed: int) -> Predictor:
        if is_sparse_or_wide(as_matrix(problem.X)):
            return self.train(problem, seed)
        return super().train_resumable(problem, seed)

    def statistics(self, problem: Problem, current: Predictor | None) -> Summary:
        if is_mostly_zeros(X := as_matrix(problem.X)):
            used = (np.unique(X[problem.rows[own]].indices) for _, own in core.groups(problem.task))
            if (entries := problem.width * sum(map(len, used))) > _MOST_STATISTICS:
                raise core.InputError(
                    f"to learn in batches, these subproblems would keep {entries:,} sums, over the "
                    f"limit of {_MOST_STATISTICS:,}; fit all the rows at once (--in-memory)"
                )
        return super().statistics(problem, current)

    def _fit(self, problem: Any, X: Features, y: Array, per_task: int, seed: int) -> Predictor:
        if not (is_sparse_or_wide(X) and len(problem)):
            return super()._fit(problem, X, y.astype(float, copy=False), per_task, seed)
        from scipy import sparse

        nodes = [*core.groups(problem.task)]
        jobs = [(problem.rows[own], problem.mass[own], y[own]) for _, own in nodes]
        low, high = (0.0, 1.0) if y.min() == y.max() else (float(y.min()), float(y.max()))
        scales = self._scales(problem, X, y)
        fits = run_threaded(partial(self._fit_node, low, high - low), _unit_rows(X, scales), jobs)
        features, weights, offsets = zip(*fits, strict=True)
        firsts, width = np.array([task * per_task for task, _ in nodes]), y.shape[1]
        count, functions = len(problem.tasks) * per_task, firsts[:, None] + np.arange(width)
        intercepts, place = np.zeros(count), np.arange(count) % width
        intercepts[functions], place[functions] = offsets, np.arange(width)
        keys = [first * X.shape[1] + own for first, own in zip(firsts, features, strict=True)]
        table = np.concatenate(keys), sparse.vstack(weights, "csr")
        return PrunedHyperplanes(*table, intercepts, place, X.shape[1], scales)

    def _scales(self, problem: Any, X: Features, y: Array) -> Array | None:
        """A factor for each feature, or ``None`` to leave them as they are."""
        return None

    def _fit_node(self, low: float, span: float, X: Features, job: tuple[Array, ...]) -> Any:
        """The features that matter, a sparse row of weights for each, and the intercepts."""
        from scipy import sparse

        rows, mass, y = job
        X = X[rows]
        features, column = np.unique(X.indices, return_inverse=True)
        column = column.astype(X.indptr.dtype)
        X = sparse.csr_array((X.data, column, X.indptr), shape=(len(rows), len(features)))
        trust = np.float32(self.prior / (self.prior + len(rows) / y.shape[1]))
        basis = sparse.eye_array(len(features), dtype="f4", format="csr") if trust else _basis(X)
        node, parts = _Node.of(X @ basis, mass, self.alpha), []
        for block in blocks(y.shape[1], sum(node.Z.shape) // 2, at_least=16):
            target = ((y[:, block] - low) / span).astype(np.float32)
            weights, intercept = node.solved(target)
            if trust:
                weights += trust * (node.centroids(target, _FLATTENING * trust) - weights)
                intercept *= 1 - trust
            parts.append((_large(weights, self.prune), intercept + node.mean @ weights))
        table = basis @ sparse.hstack([weights for weights, _ in parts], "csr")
        table.data *= np.float32(span) * (abs(table.data) > self.prune)
        table.eliminate_zeros()
        # The intercept takes over what the dropped weights added on average.
        means = low + span * np.concatenate([mean for _, mean in parts])
        intercepts, is_used = means - mass / mass.sum() @ X @ table, np.diff(table.indptr) > 0
        return features[is_used].astype(np.int64), table[is_used], intercepts


def _basis(X: Any) -> Any:
    """Orthonormal columns that span the rows. Features that only one row has share a column."""
    row = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    is_lone = np.bincount(X.indices)[X.indices] == 1
    row, feature, value = row[is_lone], X.indices[is_lone], X.data[is_lone]
    column, entry = np.arange(X.shape[1]), np.ones(X.shape[1], np.float32)
    column[feature] = X.shape[1] + row
    entry[feature] = divide(value, np.sqrt(np.bincount(row, value**2))[row])
    used, column = np.unique(column, return_inverse=True)
    parts = entry, column.astype(np.int32), np.arange(X.shape[1] + 1, dtype=np.int32)
    return type(X)(parts, shape=(X.shape[1], len(used)))


def is_sparse_or_wide(X: Features) -> bool:
    """Whether a covariance matrix is too large for ``X``, or suits it as badly as it does words."""
    if isinstance(X, core.Interactions):
        return False
    if is_mostly_zeros(X) or X.shape[1] > _MOST_DENSE_FEATURES:
        return True
    some = core.dense(X[:: 1 + X.shape[0] // 1000])
    return bool(X.shape[1] > _FEW_FEATURES and np.count_nonzero(some) < _SPARSE * some.size)


def _unit_rows(X: Features, scales: Array | None) -> Any:
    """A CSR matrix in single precision."""
    from scipy import sparse

    X = sparse.csr_array(X, dtype=float, copy=True)
    X.sum_duplicates()
    if scales is not None:
        X.data *= scales[X.indices]
    row = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    lengths = np.sqrt(require_finite(np.bincount(row, X.data**2)))
    X.data = divide(X.data, lengths[row]).astype(np.float32)
    return X


def _large(weights: Array, least: float) -> Any:
    """A CSR matrix of the entries that are larger than ``least``."""
    from scipy import sparse

    cells = np.flatnonzero(abs(weights) > least)
    row, column = np.divmod(cells, weights.shape[1])
    starts = row.searchsorted(np.arange(len(weights) + 1))
    parts = weights.ravel()[cells], column.astype(np.int32), starts.astype(np.int32)
    return sparse.csr_array(parts, shape=weights.shape)


@frozen(eq=False)
class _Node:
    """The rows that some functions share, in the form in which conjugate gradients are quick."""

    Z: Any
    """The features and a constant, times each row's ``root`` and each column's ``scale``."""
    root: Array
    """A column of the square roots of the rows' weights."""
    scale: Array
    """A column that gives every weight about the same curvature."""
    penalty: Array
    mean: Array

    @classmethod
    def of(cls, X: Any, mass: Array, alpha: float) -> "_Node":
        from scipy import sparse

        Z = sparse.hstack([X, sparse.csr_array(np.ones((len(mass), 1), np.float32))], "csr")
        weight, penalty = mass / mass.mean(), np.append(np.full(X.shape[1], alpha), 0)
        scale = (_CURVATURE * (weight @ Z.power(2)) + penalty) ** -0.5
        root, mean = np.sqrt(weight), weight @ X / len(mass)
        Z.data *= np.repeat(root, np.diff(Z.indptr)) * scale[Z.indices]
        root, scale = root[:, None].astype(np.float32), scale[:, None].astype(np.float32)
        penalty = penalty[:, None].astype(np.float32) * scale**2
        return cls(Z, root, scale, penalty, mean.astype(np.float32))

    def centroids(self, target: Array, power: np.float32) -> Array:
        """For each column of ``target``, the sum of the rows by that weight, with length 1."""
        sums = (self.Z.T @ (self.root * target) / self.scale)[:-1]
        cells = np.flatnonzero(sums)
        sums.flat[cells] *= abs(sums.flat[cells]) ** (power - 1)
        return np.asarray(sums * divide(1, np.linalg.norm(sums, axis=0)).astype(np.float32))

    def solved(self, target: Array) -> tuple[Array, Array]:
        """The weights, indexed ``[feature, function]``, and intercepts for targets in [0, 1]."""
        start = np.average(target, axis=0, weights=self.root[:, 0] ** 2)
        outward = (target == 0).astype(np.float32) - (target == 1)
        weights = self.scale * self._minimum((target - start) * self.root, outward)
        return weights[:-1], start + weights[-1]

    def _minimum(self, error: Array, outward: Array) -> Array:
        """Polak and Ribière's conjugate gradients. All the functions take steps of one length."""

        def stiffness(error: Array) -> Array:
            return np.asarray(np.maximum(error * outward <= 0, _OVERSHOOT))

        dot, transposed = np.vdot, self.Z.T
        penalty = np.repeat(self.penalty, error.shape[1], axis=1)
        weights, stiff = np.zeros_like(penalty), stiffness(error)
        gradient = transposed @ (stiff * error)
        direction, size = gradient.copy(), dot(gradient, gradient)
        goal = max(_TOLERANCE**2 * size, 1e-12)
        for _ in range(_STEPS):
            if size <= goal:
                break
            # Two of Newton's steps along the line, since some errors change sides on the way.
            change = self.Z @ direction
            bend = dot(direction, penalty * direction)
            length = dot(direction, gradient) / (dot(change * stiff, change) + bend)
            trial = error - length * change
            felt = change * stiffness(trial)
            slope = dot(direction, gradient) - length * bend
            slope += dot(felt, trial) - dot(change * stiff, error)
            length += slope / (dot(felt, change) + bend)
            weights += length * direction
            error -= length * change
            stiff, previous, before = stiffness(error), gradient, size
            gradient = transposed @ (stiff * error)
            gradient -= penalty * weights
            size = dot(gradient, gradient)
            direction *= max((size - dot(gradient, previous)) / before, 0)
            direction += gradient
        return weights


@frozen(eq=False)
class PrunedHyperplanes(Predictor):
    """Linear functions of a row of length 1, in groups that are stored and asked together."""

    keys: Array
    """``first·features + feature``, ascending, where ``first`` is a group's first function."""
    weights: Any
    """Sparse, with a row for each key and a column for each function of its group."""
    intercepts: Array
    place: Array
    """Each function's place in its group."""
    features: int
    scales: Array | None = None
    """A factor for each feature, which comes before the row's length is taken."""

    def predict(self, query: Query) -> Array:
        return self.predict_grid(query, np.arange(1))[:, 0]

    def predict_grid(self, query: Query, offsets: Array) -> Array:
        place, width = self.place[query.task], self.weights.shape[1]
        if offsets.min(initial=0) < 0 or place.max(initial=0) + offsets.max(initial=0) >= width:
            return super().predict_grid(query, offsets)
        rows, row = np.unique(query.rows, return_inverse=True)
        X = _unit_rows(as_matrix(query.X)[rows], self.scales)
        answers = np.empty((len(query), len(offsets)))
        is_whole = not place.any() and np.array_equal(offsets, np.arange(width))
        order = core.order_of(query.task)  # Then a group's weights are fetched from memory once.
        for block in blocks(len(query), width + 8 * cells_per_row(X)):
            asked = order[block]
            firsts, group = np.unique(query.task[asked] - place[asked], return_inverse=True)
            intercepts = self.intercepts[firsts[:, None] + np.arange(width)]
            sums = intercepts[group] + self._sums(X[row[asked]], firsts[group])
            if not is_whole:
                sums = np.take_along_axis(sums, place[asked, None] + offsets, axis=1)
            answers[asked] = sums
        return answers

    def _sums(self, X: Any, firsts: Array) -> Array:
        """Each row times the weights of all the functions of its own group."""
        key = np.repeat(firsts * self.features, np.diff(X.indptr)) + X.indices
        at = self.keys.searchsorted(key)
        known = np.flatnonzero(self.keys.take(at, mode="clip") == key) if len(self.keys) else at[:0]
        found = self.weights[at[known]]
        values = found.data * np.repeat(X.data[known], np.diff(found.indptr))
        ends = found.indptr[known.searchsorted(X.indptr)]
        shape = len(firsts), found.shape[1]
        return np.asarray(type(X)((values, found.indices, ends), shape=shape).toarray())

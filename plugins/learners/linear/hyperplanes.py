"""A linear function for each task, as plain arrays."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen

from reductions import core
from reductions.core import Array, Features, Interactions, Query, gather, is_sparse
from reductions.plugins.learners.numerics import as_matrix, blocks, cells_per_row, entries_of_rows

_CELLS_WORTH_A_PRODUCT = 1 << 12
_CELLS_WORTH_KEEPING_DENSE = 1 << 20


@frozen(eq=False)
class Fit:
    """The functions fitted to one stack of tasks."""

    outputs: Array
    weights: Array
    """Indexed ``[task, feature, output]``."""
    intercepts: Array
    features: Array | None = None
    """Each task's features, padded with −1, if it has weights for only some."""
    converged: bool = True


@frozen(eq=False)
class Hyperplanes(core.Predictor):
    """Answers ``weights[task]·x + intercepts[task]``."""

    is_affine = True

    weights: Array
    intercepts: Array

    @property
    def table(self) -> Features:
        """The weights, with a row for each task."""
        return self.weights

    def predict(self, query: Query) -> Array:
        X, rows, task = as_matrix(query.X), query.rows, query.task
        if len(rows) == 1 and self.weights.ndim == 2 and not is_sparse(X):
            # For one row, the overhead of the general path would be most of the time.
            return np.array([X[rows[0]].dot(self.weights[task[0]]) + self.intercepts[task[0]]])
        answers = self.intercepts.take(task)
        if isinstance(X, Interactions):
            for own, asked in core.groups(task):
                answers[asked] += _times(X, rows[asked], core.dense(self.table[[own]])[0])
            return answers
        for block in blocks(len(rows), 8 * cells_per_row(X)):
            answers[block] += self._dots(gather(X, rows[block]), task[block])
        return answers

    def predict_grid(self, query: Query, offsets: Array) -> Array:
        X, firsts = as_matrix(query.X), np.count_nonzero(np.bincount(query.task))
        if isinstance(X, Interactions):
            return super().predict_grid(query, offsets)
        if firsts == 1 and len(offsets):
            return self._products(core.take_rows(X, query.rows), query.task[0] + offsets)
        if len(query) * len(offsets) * cells_per_row(X) <= firsts * _CELLS_WORTH_A_PRODUCT:
            return super().predict_grid(query, offsets)
        answers = np.empty((len(query), len(offsets)))
        for first, asked in core.groups(query.task):
            answers[asked] = self._products(gather(X, query.rows[asked]), first + offsets)
        return answers

    def _dots(self, X: Features, task: Array) -> Array:
        """Each row times the weights of its own task."""
        if not is_sparse(X):
            return np.asarray(np.vecdot(X, self.weights.take(task, axis=0)))
        row = np.repeat(np.arange(len(task)), np.diff(X.indptr))
        return core.sum_by(row, X.data * self._weights_at(task[row], X.indices), len(task))

    def _weights_at(self, task: Array, feature: Array) -> Array:
        return np.asarray(self.weights[task, feature])

    def _products(self, X: Features, tasks: Array) -> Array:
        """Every row times the weights of every one of ``tasks``."""
        answers = np.asarray(X @ self.weights[tasks].T)
        answers += self.intercepts[tasks]
        return answers


@frozen(eq=False)
class SparseHyperplanes(Hyperplanes):
    """For tasks that each use few of very many features. ``weights`` has only those in use."""

    cells: Array
    """``task·features + feature`` for each weight, ascending."""
    features: int

    @property
    def table(self) -> Features:
        from scipy import sparse

        shape = len(self.intercepts), self.features
        ends = self.cells.searchsorted(np.arange(shape[0] + 1) * self.features)
        return sparse.csr_array((self.weights, self.cells % self.features, ends), shape)

    def _dots(self, X: Features, task: Array) -> Array:
        from scipy import sparse

        return super()._dots(sparse.csr_array(X), task)

    def _weights_at(self, task: Array, feature: Array) -> Array:
        cell = task * self.features + feature
        place = np.searchsorted(self.cells, cell).clip(max=len(self.cells) - 1)
        return np.asarray(self.weights[place] * (self.cells[place] == cell))

    def _products(self, X: Features, tasks: Array) -> Array:
        from scipy import sparse

        start, stop = np.searchsorted(self.cells, np.add.outer([0, 1], tasks) * self.features)
        used, ends = entries_of_rows(start, stop - start), np.cumsum(stop - start)
        parts = self.weights[used], self.cells[used] % self.features, np.append(0, ends)
        weights = sparse.csr_array(parts, shape=(len(tasks), self.features))
        return np.asarray(core.dense(X @ weights.T) + self.intercepts[tasks])


def _times(X: Interactions, rows: Array, weights: Array) -> Array:
    """``X[rows] @ weights`` for one vector, in bounded memory."""
    answers = np.empty(len(rows))
    for block in blocks(len(rows), X.contexts.shape[1] + X.actions.shape[1], at_least=1024):
        part = X.select(rows[block])
        # Only the contexts that this block spans, each once for all its candidates.
        first, last = part.context.min(), part.context.max()
        part = evolve(part, contexts=X.contexts[first : last + 1], context=part.context - first)
        answers[block] = part @ weights
    return answers


def assemble(fits: Sequence[Fit], problem: core.Problem, per_task: int) -> Hyperplanes:
    """One predictor with ``per_task`` functions for each task. Those without a fit are zero."""
    if stalled := next((fit for fit in fits if not fit.converged), None):
        name = problem.tasks.name(stalled.outputs[0, 0] // per_task)
        raise unconverged(f"task {name!r}, or of one batched with it,")
    count, features = len(problem.tasks) * per_task, np.shape(problem.X)[1]
    intercepts, cells, values = np.zeros(count), [np.arange(0)], [np.zeros(0)]
    for fit in fits:
        intercepts[fit.outputs] = fit.intercepts
        if fit.features is not None:
            task, place = np.nonzero(fit.features >= 0)
            cells.append((fit.outputs[task] * features + fit.features[task, place, None]).ravel())
            values.append(fit.weights[task, place].ravel())
    cell, value = np.concatenate(cells), np.concatenate(values)
    if len(cell) and count * features > max(_CELLS_WORTH_KEEPING_DENSE, 8 * len(cell)):
        order = np.argsort(cell)
        return SparseHyperplanes(value[order], intercepts, cell[order], features)
    weights = np.zeros((count, features))
    weights.put(cell, value)
    for fit in fits:
        if fit.features is None:
            weights[fit.outputs] = fit.weights.mT
    return Hyperplanes(weights, intercepts)


def replaced(
    old: Hyperplanes | None, count: int, functions: Array, weights: Features, intercepts: Array
) -> Hyperplanes:
    """``old``, or else ``count`` zero functions, with some ``functions`` replaced."""
    every = np.zeros(count) if old is None else old.intercepts.copy()
    every[functions], width = intercepts, weights.shape[1]
    if is_sparse(weights) and count * width > _CELLS_WORTH_KEEPING_DENSE:
        from scipy import sparse

        new, kept = weights.tocoo(), sparse.coo_array((count, width) if old is None else old.table)
        stays = ~np.isin(kept.row, functions)
        task = np.concatenate([kept.row[stays], functions[new.row]], dtype=np.int64)
        cell = task * width + np.append(kept.col[stays], new.col)
        value, order = np.append(kept.data[stays], new.data), np.argsort(cell, kind="stable")
        if count * width > 8 * len(cell):
            if not len(cell):  # `searchsorted` in `_weights_at` needs at least one cell.
                return SparseHyperplanes(np.zeros(1), every, np.zeros(1, dtype=np.int64), width)
            return SparseHyperplanes(value[order], every, cell[order], width)
    table = np.zeros((count, width)) if old is None else core.dense(old.table).copy()
    table[functions] = core.dense(weights)
    return Hyperplanes(table, every)


def unconverged(what: str) -> core.LearnerError:
    return core.LearnerError(
        f"the fit of {what} did not converge; use a larger alpha or a smaller C or, if X is "
        "sparse, bring its columns to like sizes"
    )

"""Moments of sparse rows, with an entry only for the features that occur together."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from attrs import evolve, frozen
from scipy import sparse

from reductions.core import Array, Features, checks, gather, groups
from reductions.plugins.learners import numerics
from reductions.plugins.learners.linear import blurring
from reductions.plugins.learners.linear.hyperplanes import unconverged
from reductions.plugins.learners.linear.lazy_rows import BlockDiagonal
from reductions.plugins.learners.linear.moments import (
    DenseMoments,
    Moments,
    most_entries,
    picked,
)
from reductions.plugins.learners.numerics import TaskStack, blocks, padded, require_finite, stacks
from reductions.plugins.learners.workers import run_threaded

_LARGE_OFFSET = 100.0
_WORTH_FACTORING = 400
_SMALL = 1 << 16
"""Up to this many numbers, dense moments are quicker."""


@frozen(eq=False)
class SparseMoments(Moments):
    """Every table is a CSR matrix. A row of ``products`` is a group's mean ``x·xᵀ``, flattened.

    Centring would fill it in. So ``x`` is measured from an ``origin`` instead, which is 0 except
    in features that are always large.
    """

    origin: Features
    """One row."""

    @classmethod
    def of_dense(cls, dense: Moments) -> Self:
        variances = np.einsum("gii->gi", dense.products)
        is_far = dense.mean_x**2 > _LARGE_OFFSET**2 * np.maximum(variances, 1)
        origin = dense.mean_x[:1] * is_far.all(axis=0)
        mean = dense.mean_x - origin
        products = (dense.products + mean[:, :, None] * mean[:, None]).reshape(len(mean), -1)
        mean, products, cross, origin = map(sparse.csr_array, (mean, products, dense.cross, origin))
        return cls(dense.group, dense.sizes, mean, products, dense.mean_y, cross, origin)

    def compact(self) -> Moments:
        """These, or the same as dense moments if those are small or no larger."""
        count, width = self.mean_x.shape
        if count * width**2 > max(_SMALL, self.products.nnz) or not count:
            return self
        mean = self.mean_x.toarray()
        products = self.products.toarray().reshape(-1, width, width)
        products -= mean[:, :, None] * mean[:, None]
        mean += self.origin.toarray()
        cross = self.cross.toarray()
        return DenseMoments(self.group, self.sizes, mean, products, self.mean_y, cross)

    def blurred_along(self, margins: Any) -> Self:
        """The origin, which was a row, becomes a mean. The means of few rows are rounded."""
        if not len(rows := self.sizes[:, 0]):
            return self
        usual = self.mean_x[[rows.argmax()]].multiply(self.origin != 0)
        own = self._from(sparse.csr_array(self.origin + usual))
        change, cross = blurring.rounding(rows, own.mean_x, own.products), own.cross
        if margins is not None:
            cross = cross + blurring.change_of_targets(change, self.group, margins.table)
        products, mean = own.products + change, own.mean_x
        if (shift := blurring.shift_of_few(rows, mean, products)).nnz:
            products = products + _outer(mean, shift) + _outer(shift, mean := mean + shift)
        return evolve(own, mean_x=mean, products=products, cross=cross)

    def widened(self, width: int) -> Self:
        first, second = np.divmod(self.products.indices.astype(np.int64), self.cross.shape[1])
        parts = self.products.data, first * width + second, self.products.indptr
        products = sparse.csr_array(parts, shape=(len(self.sizes), width**2))
        mean_x, cross, origin = (padded(t, width) for t in (self.mean_x, self.cross, self.origin))
        return evolve(self, mean_x=mean_x, products=products, cross=cross, origin=origin)

    def aligned_with(self, other: Moments) -> tuple[Moments, Moments]:
        other = other if isinstance(other, SparseMoments) else self.of_dense(other)
        # A feature that is sometimes 0 varies as much as it is large, and needs no origin.
        origin = self.origin.multiply(other.origin != 0).tocsr()
        return self._from(origin), other._from(origin)

    def _from(self, origin: Features) -> Self:
        step = self.origin - origin
        if not step.nnz:
            return self
        mean = self.mean_x + (step := picked(step, np.zeros(len(self.sizes), dtype=np.intp)))
        products = self.products + _outer(self.mean_x, step) + _outer(step, mean)
        return evolve(self, mean_x=mean, products=products, origin=origin)

    def _merged_products(self, own: Array, other: Any, its: Array, share: Array, step: Any) -> Any:
        entries = picked(np.diff(self.products.indptr), own).sum() + other.products.nnz
        checks.size(entries, "the statistics of these sparse features")
        return picked(self.products, own, 1 - share) + picked(other.products, its, share)

    def solve(
        self, functions: Array, penalty: Array, start: Any, shape: Any, intercept: bool
    ) -> tuple[Features, Array]:
        if not intercept and self.origin.nnz:
            plain = self._from(sparse.csr_array(self.origin.shape))
            return plain.solve(functions, penalty, start, shape, intercept)
        if shape is not None and shape.ndim == 1:
            shape = sparse.diags_array(shape, format="csr")
        start = None if start is None else sparse.csr_array(start)
        intercepts, parts, places = self.mean_y[functions] * intercept, [], []
        for group, members in groups(self.group[functions]):
            used, gram = self._gram(group)
            tables = (self.mean_x, [group]), (self.origin, [0]), (self.cross, functions[members])
            mean, origin, cross = (_at(table, rows, used) for table, rows in tables)
            if not intercept:
                mean, cross = 0 * mean, cross + self.mean_y[functions[members], None] * mean
            guess = 0 * cross if start is None else _at(start, members, used)
            own = sparse.eye_array(len(used)) if shape is None else shape[used][:, used]
            weights = _solved(gram, mean.T, penalty[group] * own, cross.T, guess.T).T
            intercepts[members] -= weights @ (mean + origin)[0]
            parts.append(weights.ravel())
            places.append([np.repeat(members, len(used)), np.tile(used, len(members))])
        cells = np.concatenate(parts), tuple(np.concatenate(places, axis=1))
        return sparse.csr_array(cells, shape=(len(functions), self.cross.shape[1])), intercepts

    def _gram(self, group: int) -> tuple[Array, Any]:
        """The features that a group uses, and its products of those."""
        span = slice(*self.products.indptr[group : group + 2])
        first, second = np.divmod(self.products.indices[span], self.cross.shape[1])
        used = first[first == second]
        values, column = self.products.data[span], used.searchsorted(second)
        # Rounding can cancel a feature's square and leave tiny errors in its other products.
        values = values * (np.append(used, -1)[column] == second)
        is_row = np.append(used, -1)[used.searchsorted(first)] == first
        parts = values[is_row], column[is_row].clip(max=len(used) - 1)
        ends = np.append(first[is_row].searchsorted(used), len(parts[0]))
        return used, sparse.csr_array((*parts, ends), shape=(len(used), len(used)))


def measure_sparse(
    problem: Any, X: Features, y: Array, per_task: int, group: Array, sizes: Array
) -> Moments:
    """The rest of ``measure`` for sparse rows, given its ``group`` and ``sizes``."""
    used, rows = np.unique(problem.rows, return_inverse=True)
    X, problem = sparse.csr_array(gather(X, used), dtype=float), evolve(problem, rows=rows)
    require_finite(X.data**2)
    checks.size(most_entries(problem, X, y), "the statistics of these sparse features")
    origin, width = _origin_of(X), X.shape[1]
    jobs = [*stacks(problem, X, y, per_task)]
    shifted = X - gather(origin, np.zeros(X.shape[0], dtype=np.intp)) if origin.nnz else X
    found = run_threaded(_stack_moments, shifted, jobs)
    none = sparse.csr_array((0, width))
    blank = none, sparse.csr_array((0, width**2)), np.zeros(0), none
    mean_x, products, mean_y, cross = zip(blank, *found, strict=True)
    functions = np.concatenate([np.arange(0), *(job.outputs.ravel() for job in jobs)])
    place = np.full(len(group), -1)
    place[functions] = np.arange(len(functions))
    order = np.argsort(functions[:: y.shape[1]])
    return SparseMoments(
        group,
        sizes,
        picked(sparse.vstack(mean_x, "csr"), order),
        picked(sparse.vstack(products, "csr"), order),
        picked(np.concatenate(mean_y), place),
        picked(sparse.vstack(cross, "csr"), place),
        origin,
    ).compact()


def _origin_of(X: Features) -> Features:
    """A row of ``X``, kept only in the features that are large in every row."""
    large = X.indices[abs(X.data) > _LARGE_OFFSET]
    features, counts = np.unique(large, return_counts=True)
    features = features[counts == X.shape[0]]
    parts = _at(X, [0], features)[0] if len(features) else [], features, [0, len(features)]
    return sparse.csr_array(parts, shape=(1, X.shape[1]), dtype=float)


def _stack_moments(X: Features, stack: TaskStack) -> tuple[Any, ...]:
    """The tables of `SparseMoments`, with a row for each task of a stack or each function."""
    rows, features = BlockDiagonal.of(X, stack.rows)
    (y, mean_y), share = stack.centred_targets(), stack.share[:, :, None]
    weighted, width = (rows * share).mT, X.shape[1]

    def spread(values: Array) -> Any:
        """From ``[task, place, column]`` to a row for each task and column."""
        task, column, place = np.nonzero(values.mT)
        row = task * values.shape[2] + column
        cells = values[task, place, column], (row, features[task, place])
        return sparse.csr_array(cells, shape=(len(values) * values.shape[2], width))

    gram = weighted.matrix.tocsr() @ rows.matrix
    gram.sort_indices()
    feature = features.ravel()
    cells = np.repeat(feature * width, np.diff(gram.indptr)) + feature[gram.indices]
    parts = gram.data, cells, gram.indptr[:: features.shape[1]]
    products = sparse.csr_array(parts, shape=(len(features), width**2))
    return spread(weighted @ np.ones_like(share)), products, mean_y.ravel(), spread(weighted @ y)


def _outer(left: Any, right: Any) -> Any:
    """The outer product of each row of one CSR matrix with that of another, flattened."""
    width, cells = left.shape[1], left.tocoo()
    pairs = picked(right, cells.row, cells.data).tocoo()
    places = cells.row[pairs.row], cells.col.astype(np.int64)[pairs.row] * width + pairs.col
    return sparse.csr_array((pairs.data, places), shape=(left.shape[0], width**2))


def _at(table: Any, rows: Any, columns: Array) -> Array:
    """A dense part of a CSR matrix, in time that does not depend on its width."""
    part = np.zeros((len(rows), len(columns)))
    for into, row in zip(part, rows, strict=True):
        span = slice(*table.indptr[row : row + 2])
        place = columns.searchsorted(table.indices[span])
        found = np.append(columns, -1)[place] == table.indices[span]
        into[place[found]] = table.data[span][found]
    return part


def _solved(products: Any, mean: Array, penalty: Any, right: Array, guess: Array) -> Array:
    """Solve ``(products − mean·meanᵀ + penalty)·w = right``."""
    if len(mean) <= _WORTH_FACTORING:
        gram = products.toarray() - mean * mean.T + penalty.toarray()
        return np.asarray(numerics.solve_penalised(gram[None], 0, right[None], True)[0])
    spread = require_finite(products.diagonal()[:, None] - mean**2)
    diagonal = spread.clip(min=0) + penalty.diagonal()[:, None]

    def product(w: Array) -> Array:
        return np.asarray(products @ w[0] - mean * (mean.T @ w) + penalty @ w[0])

    for block in blocks(right.shape[1], len(mean), at_least=16):
        weights, converged = numerics.conjugate_gradients(
            product, right[None, :, block], lambda r: r / diagonal, start=guess[None, :, block]
        )
        guess[:, block] = weights[0]
        if not converged:
            raise unconverged("a task")
    return guess

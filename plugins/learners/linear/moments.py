"""The sufficient statistics of least squares: means and covariances, which merge exactly."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen

from reductions.core import Array, Features, checks, divide, groups, is_sparse
from reductions.plugins.learners import numerics
from reductions.plugins.learners.linear import blurring
from reductions.plugins.learners.linear.hyperplanes import Hyperplanes, replaced
from reductions.plugins.learners.margins import MOST_KEPT, FunctionStatistics
from reductions.plugins.learners.numerics import blocks, is_mostly_zeros, padded
from reductions.plugins.learners.workers import one_blas_thread

_CANCELLED = 1e-14
_FEWEST_ROWS = 1e-100
_ROUNDED = 1e-13
"""A correlation under this is rounding error."""
_SMALLEST_PACKED = 1 << 18


@frozen(eq=False)
class Moments(FunctionStatistics):
    """Moments of the features for each group of rows, and of the target for each function.

    All are averages, so they lose no precision to the unit of mass or to fading.
    """

    group: Array
    """For each function, the group that holds its rows, or −1 if it has none."""
    sizes: Array
    """Each group's number of rows, its mass, and the weight that the averages are over."""
    mean_x: Features
    products: Features
    """Each group's second moments of the features, in a form that the subclass chooses."""
    mean_y: Array
    cross: Features
    """For each function, the covariance of its target with each feature."""

    def __add__(self, other: Moments) -> Moments:
        if not len(other.sizes) or not len(self.sizes):
            return self if len(self.sizes) else other
        a, b = self.unpacked().aligned_with(other.unpacked())
        # Functions go on sharing a group only if they share one on both sides.
        base = len(b.sizes) + 1
        pairs, group = _renumbered((a.group + 1) * base + b.group)
        in_a, in_b = np.divmod(pairs + 1, base)
        in_a, in_b = in_a - 1, in_b - 1
        added = picked(b.sizes, in_b)
        sizes = picked(a.sizes, in_a) + added
        share = divide(added[:, 2], sizes[:, 2])
        mean_x = picked(a.mean_x, in_a)
        step_x, step_y = picked(b.mean_x, in_b) - mean_x, b.mean_y - a.mean_y
        own, every = picked(share, group), np.arange(len(group))
        mean_y = a.mean_y + own * step_y
        mean_y[abs(mean_y) < _CANCELLED * abs(a.mean_y)] = 0  # Rounding must not break a tie.
        cross = picked(a.cross, every, 1 - own) + picked(b.cross, every, own)
        cross = cross + picked(step_x, group, own * (1 - own) * step_y)
        return evolve(
            a,
            group=group,
            sizes=sizes,
            mean_x=mean_x + picked(step_x, np.arange(len(share)), share),
            products=a._merged_products(in_a, b, in_b, share, step_x),
            mean_y=mean_y,
            cross=cross,
        )

    def faded(self, keep: float) -> Self:
        return evolve(self, sizes=self.sizes * keep)

    def unpacked(self) -> Moments:
        """The same, in a form that can be merged and solved."""
        return self

    def rearranged(self, source: Array, rows_of: Array, sign: Array) -> Moments:
        used, group = _renumbered(np.where(rows_of < 0, -1, self.group[rows_of]))
        return evolve(
            whole := self.unpacked(),
            group=group,
            sizes=self.sizes[used],
            mean_x=picked(self.mean_x, used),
            products=picked(whole.products, used),
            mean_y=np.where(source < 0, -1.0 * (group >= 0), sign * self.mean_y[source]),
            cross=picked(self.cross, source, sign),
        )

    @property
    def is_small(self) -> bool:
        return bool(self.products.size + self.cross.size <= MOST_KEPT)

    def penalties(self, alpha: float) -> Array:
        """Each group's penalty on its mean loss that equals ``alpha`` on its total loss."""
        rows, mass, weight = self.sizes.T
        return np.asarray(alpha / divide(weight, divide(mass, rows)).clip(min=_FEWEST_ROWS))

    @abstractmethod
    def aligned_with(self, other: Moments) -> tuple[Moments, Moments]:
        """Both sets of moments, converted to the same class so that they can be added."""

    @abstractmethod
    def _merged_products(self, own: Array, other: Any, its: Array, share: Array, step: Any) -> Any:
        """Pool groups ``own`` with the other's groups ``its``, whose means are ``step`` apart."""

    @abstractmethod
    def solve(
        self, functions: Array, penalty: Array, start: Any, shape: Any, intercept: bool
    ) -> tuple[Features, Array]:
        """The ridge weights and intercepts of some ``functions`` that have rows.

        ``penalty`` has a number for each group, by which the `penalty_matrix`, ``shape``, is
        multiplied. ``start`` may have a guess at the weights.
        """


@frozen(eq=False)
class DenseMoments(Moments):
    """``products`` holds a covariance matrix for each group."""

    def packed(self) -> Moments:
        if self.products.size <= _SMALLEST_PACKED:
            return self
        count, width = self.mean_x.shape
        upper, cells = np.tri(width, dtype=bool).T, []
        for block in blocks(count, width**2):
            covariance, mean = self.products[block], self.mean_x[block, :, None]
            spread = np.sqrt(abs(np.einsum("gii->gi", covariance)))[:, :, None]
            is_stored = upper & (abs(covariance + mean * mean.mT) > _ROUNDED * spread * spread.mT)
            cells.append(block.start * width**2 + np.flatnonzero(is_stored))
            if 4 * sum(map(len, cells)) > self.products[: block.stop].size:
                return self  # The features are dense, so packing would save little.
        stored = np.concatenate(cells).astype(np.min_scalar_type(self.products.size))
        values = self.products.take(stored)
        return PackedMoments(
            self.group, self.sizes, self.mean_x, values, self.mean_y, self.cross, stored
        )

    def blurred_along(self, margins: Any) -> Moments:
        """The means of few rows are rounded too, to half a deviation."""
        whole, rows, mean = self.unpacked(), self.sizes[:, :1], self.mean_x
        variance = abs(np.einsum("gii->gi", whole.products))
        if blurring.is_rare_flag(rows, mean, variance + mean**2).any():
            from scipy import sparse

            squares = (whole.products + mean[:, :, None] * mean[:, None]).reshape(len(mean), -1)
            change = blurring.rounding(rows[:, 0], mean, sparse.csr_array(squares))
            products = whole.products + change.toarray().reshape(whole.products.shape)
            cross = self.cross
            if margins is not None:
                cross = cross + blurring.change_of_targets(change, self.group, margins.table)
            whole = evolve(whole, products=products, cross=cross)
        elif (rows >= checks.FEW_ROWS).all():
            return self
        step = np.sqrt(variance.max(axis=0) + mean.var(axis=0)) / 2
        is_rounded = (rows < checks.FEW_ROWS) & (step > 0)
        mean = np.where(is_rounded, divide(mean, step).round() * step, mean)
        return DenseMoments(
            self.group, self.sizes, mean, whole.products, self.mean_y, whole.cross
        ).packed()

    def widened(self, width: int) -> Moments:
        require_room(len(self.sizes), width)
        more = (0, width - self.cross.shape[1])
        mean_x, cross = padded(self.mean_x, width), padded(self.cross, width)
        products = np.pad(self.unpacked().products, [(0, 0), more, more])
        return DenseMoments(self.group, self.sizes, mean_x, products, self.mean_y, cross)

    def aligned_with(self, other: Moments) -> tuple[Moments, Moments]:
        return (self, other) if isinstance(other, DenseMoments) else other.aligned_with(self)[::-1]

    def _merged_products(self, own: Array, other: Any, its: Array, share: Array, step: Any) -> Any:
        require_room(len(own), step.shape[1])
        products, changed = picked(self.products, own), np.flatnonzero(share)
        for block in blocks(len(changed), step.shape[1] ** 2):
            some = changed[block]
            part, apart = share[some, None, None], step[some, None]
            merged = (part * apart.mT) * apart
            merged += products[some]
            merged *= 1 - part
            merged += part * other.products[its[some]]
            products[some] = merged
        return products

    def solve(
        self, functions: Array, penalty: Array, start: Any, shape: Any, intercept: bool
    ) -> tuple[Features, Array]:
        group, width, products = (
            self.group[functions],
            self.cross.shape[1],
            self.unpacked().products,
        )
        weights, order = np.zeros((len(functions), width)), np.argsort(group, kind="stable")
        for count, places in groups(np.bincount(group)[group[order]]):
            together = order[places].reshape(-1, count)  # A line of functions for each group.
            for block in blocks(len(together), width * (width + count)):
                own, some = functions[together[block]], group[together[block, 0]]
                gram, right = products[some], self.cross[own].mT
                if not intercept:
                    mean = self.mean_x[some, :, None]
                    gram, right = gram + mean * mean.mT, right + mean * self.mean_y[own][:, None]
                diagonal = penalty[some, None]
                if is_sparse(shape):
                    gram, diagonal = gram + diagonal[:, None] * shape.toarray(), 0 * diagonal
                elif shape is not None:
                    diagonal = diagonal * shape
                weights[together[block]] = numerics.solve_penalised(gram, diagonal, right).mT
        intercepts = self.mean_y[functions] - np.vecdot(self.mean_x[group], weights)
        return weights, intercepts * intercept


@frozen(eq=False)
class PackedMoments(DenseMoments):
    """Moments of dense features that are mostly 0, such as one-hot categories, in less room.

    Two features that never occur together have minus the product of their means as covariance.
    ``products`` lists only the other covariances, of each matrix's upper triangle. Unlike
    ``SparseMoments``, these load without SciPy.
    """

    cells: Array
    """Each one's position in the flattened `DenseMoments.products`."""

    def packed(self) -> Moments:
        return self

    def unpacked(self) -> Moments:
        products = -self.mean_x[:, :, None] * self.mean_x[:, None]
        group, first, second = np.unravel_index(self.cells, products.shape)
        products[group, first, second] = products[group, second, first] = self.products
        return DenseMoments(self.group, self.sizes, self.mean_x, products, self.mean_y, self.cross)


def require_room(count: int, width: int) -> None:
    what = f"the statistics of {width:,} features in {count:,} subproblems"
    checks.size(count * width**2, what)


def picked(table: Features, rows: Array, factor: Array | None = None) -> Features:
    """A copy of some rows of a dense or CSR table, each times a ``factor``. Row −1 is zeros."""
    if isinstance(table, np.ndarray):
        if not len(table):
            return np.zeros((len(rows), *table.shape[1:]))
        result = table.take(rows, axis=0)
        result[rows < 0] = 0
        return result if factor is None else np.multiply(result, factor[:, None], out=result)
    counts = picked(np.diff(table.indptr), rows).astype(np.int64)
    entries = numerics.entries_of_rows(table.indptr[rows], counts)
    values = table.data[entries] * (1.0 if factor is None else np.repeat(factor, counts))
    parts = values, table.indices[entries], np.append(0, counts.cumsum())
    return type(table)(parts, shape=(len(rows), table.shape[1]))


def _renumbered(ids: Array) -> tuple[Array, Array]:
    """The distinct ``ids`` other than −1, and each one's place among them."""
    used = np.unique(ids[ids >= 0])
    return used, np.where(ids < 0, -1, used.searchsorted(ids))


def solved(
    moments: Moments,
    penalty: Array,
    old: Hyperplanes | None,
    changed: Array | None = None,
    shape: Any = None,
    intercept: bool = True,
) -> Hyperplanes:
    """The ridge solution, of which only the ``changed`` functions differ from the ``old`` one."""
    changed = changed if shape is None else None  # Every task's penalty has moved.
    functions = np.flatnonzero(moments.group >= 0 if changed is None else changed)
    weights, intercepts = picked(moments.cross, functions[:0]), np.zeros(0)
    if len(functions):
        start = None if old is None else picked(old.table, functions)
        with one_blas_thread():
            weights, intercepts = moments.solve(functions, penalty, start, shape, intercept)
    kept = None if changed is None else old
    return replaced(kept, len(moments.group), functions, weights, intercepts)


def most_entries(problem: Any, X: Features, y: Array) -> float:
    """At most how many numbers the moments would hold."""
    used, width = np.flatnonzero(np.bincount(problem.task)), X.shape[1]
    if not is_mostly_zeros(X):
        return float(len(used) * width * (width + y.shape[1]))
    lengths = np.diff(X.indptr)[problem.rows].astype(float)
    features = np.minimum(
        np.bincount(problem.task, lengths), np.count_nonzero(np.bincount(X.indices))
    )
    pairs = np.minimum(np.bincount(problem.task, lengths**2), features**2)
    return float(pairs.sum() + features.sum() * y.shape[1])

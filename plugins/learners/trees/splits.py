"""The splits that a tree may make, and sums on each side of all of them at once."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from attrs import frozen

from reductions.core import Array, Features, InputError, is_sparse, sum_by, take_rows
from reductions.plugins.learners.numerics import as_matrix, require_finite
from reductions.plugins.learners.trees.arrays import LEAF, TreeArrays

NO_SPLIT = -1
MOST_SPARSE_COLUMNS = 1000
_ROWS_FOR_QUANTILES = 20_000


@frozen(eq=False)
class Splits:
    """Candidate splits of some rows, each of which sends values above a threshold to the right.

    A column's thresholds cut it into bins. Its commonest bin is not stored, so that zeros cost
    nothing. Every split then has one side that is a run of stored bins, and the other side is the
    total less that.
    """

    n_features: int
    column: Array
    threshold: Array
    start: Array
    stop: Array
    stores_right: Array
    """Whether the bins from ``start`` up to ``stop`` are the split's right side, or its left."""
    by_bin: Any
    """A CSC matrix of ones, indexed ``[row, stored bin]``."""
    by_row: Any
    """The same as a CSR matrix."""

    @classmethod
    def of(cls, X: Features, rows: Array, bins: int) -> Self:
        """At most ``bins`` splits of each column, at round numbers near its quantiles."""
        from scipy import sparse

        X = take_rows(as_matrix(X), rows)
        if not X.shape[1]:
            raise InputError("X has no columns to split on")
        tables, entries, offset = [], [], 0
        for column, stored, values in _columns(X):
            thresholds = round_thresholds(values, len(stored) < len(rows), bins)
            bin_of, place = np.searchsorted(thresholds, values), np.arange(len(thresholds))
            if is_sparse(X):
                omitted = np.searchsorted(thresholds, 0)
            else:
                omitted = np.bincount(bin_of).argmax()
            kept, right = bin_of != omitted, place >= omitted
            entries.append((stored[kept], offset + (bin_of - (bin_of > omitted))[kept]))
            start, stop = np.where(right, place, 0), np.where(right, len(place), place + 1)
            of_column = np.full(len(place), column)
            tables.append((of_column, thresholds, offset + start, offset + stop, right))
            offset += len(place)
        row, bin_ = map(np.concatenate, zip(*entries, strict=True))
        ones = sparse.csc_array((np.ones(len(row)), (row, bin_)), (len(rows), offset))
        columns, threshold, start, stop, right = map(np.concatenate, zip(*tables, strict=True))
        return cls(X.shape[1], columns, threshold, start, stop, right, ones, ones.tocsr())

    def __len__(self) -> int:
        return len(self.column)

    def sums(self, cell: Array, cells: int, values: Array) -> tuple[Array, Array]:
        """Sums of ``values[row, figure]`` over one side of each split, and over both.

        They are indexed ``[figure, cell, split]`` and ``[figure, cell, 1]``, where each row is in
        one ``cell``. The time for the rows does not depend on the number of cells.
        """
        from scipy import sparse

        ones, size = self.by_row, len(self) + 1
        place = np.repeat(cell * size + 1, np.diff(ones.indptr)) + ones.indices
        scatter = sparse.csc_array((ones.data, place, ones.indptr), (cells * size, len(cell)))
        running = (scatter @ values).T.reshape(-1, cells, size).cumsum(axis=2)
        side = running.take(self.stop, axis=2) - running.take(self.start, axis=2)
        return side, sum_by(cell, values, cells).T[:, :, None]

    def goes_right(self, split: int) -> Array:
        """Whether each row does."""
        right = np.full(self.by_bin.shape[0], split != NO_SPLIT and not self.stores_right[split])
        if split != NO_SPLIT:
            first, last = self.by_bin.indptr[[self.start[split], self.stop[split]]]
            right[self.by_bin.indices[first:last]] = self.stores_right[split]
        return right

    def test(self, split: int) -> tuple[int, float]:
        """A split's column and threshold. ``NO_SPLIT`` sends every row left."""
        if split == NO_SPLIT:
            return 0, np.inf
        return int(self.column[split]), float(self.threshold[split])


def full_trees(tests: Sequence[Any], values: Array, n_features: int) -> TreeArrays:
    """Trees of one depth, from the column and threshold of each split in breadth-first order.

    ``tests`` is indexed ``[tree, split]``, and ``values`` ``[tree, leaf, output]``.
    """
    count, leaves, outputs = values.shape
    levels = np.split(np.array(tests), 2 ** np.arange(1, leaves.bit_length() - 1) - 1, axis=1)
    columns, thresholds = np.concatenate([level.reshape(-1, 2) for level in levels]).T
    return TreeArrays(
        count=count,
        n_features=n_features,
        features=np.append(columns, np.full(count * leaves, LEAF)).astype(np.int32),
        thresholds=thresholds.copy(),
        missing_right=np.zeros(len(columns), dtype=bool),
        values=values.reshape(-1, outputs),
        categories={},
        subsets=np.zeros((0, 0), dtype=bool),
    )


def _columns(X: Features) -> Iterator[tuple[int, Array, Array]]:
    """Each column's number, the rows that it stores, and their values."""
    if not is_sparse(X):
        every = np.arange(len(X), dtype=np.int32)
        yield from ((j, every, X[:, j].astype(float)) for j in range(X.shape[1]))
        return
    X = X.tocsc()
    X.sum_duplicates()
    fullest = np.argsort(-np.diff(X.indptr), kind="stable")[:MOST_SPARSE_COLUMNS]
    for j in np.sort(fullest).tolist():
        span = slice(X.indptr[j], X.indptr[j + 1])
        yield j, X.indices[span], X.data[span].astype(float)


def round_thresholds(values: Array, has_zeros: bool, bins: int) -> Array:
    """Between each quantile and the next, the number with the fewest digits."""
    sample = np.sort(require_finite(values)[:: len(values) // _ROWS_FOR_QUANTILES + 1])
    marks = np.unique(sample)
    if len(marks) > bins:
        marks = np.unique(sample[np.linspace(0, len(sample) - 1, bins + 1).astype(int)])
    marks = np.union1d(marks, [0.0]) if has_zeros else marks
    low, high, found = marks[:-1], marks[1:], marks[:-1].copy()
    pending = np.arange(len(low))
    coarsest = -int(np.log10(abs(marks).max(initial=1e-200))) - 1
    for decimals in range(coarsest, coarsest + 16):
        if not len(pending):
            break
        rounded = low[pending].round(decimals)
        rounded = (rounded + 10.0**-decimals * (rounded < low[pending])).round(decimals)
        fits = (low[pending] <= rounded) & (rounded < high[pending])
        found[pending[fits]], pending = rounded[fits], pending[~fits]
    return np.asarray(found + 0.0)

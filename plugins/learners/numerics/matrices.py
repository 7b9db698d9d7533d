"""Features as the built-in learners read them: an array or a CSR matrix, a few rows at a time."""

from collections.abc import Iterator

import numpy as np

from reductions.core import Array, Features, InputError, Interactions, dense, gather, is_sparse

_CELLS_PER_BLOCK = 1 << 18
"""Enough numbers to make Python's share of the work small, and few enough to stay in cache."""

ADVICE = "this learner takes only finite numbers; encode text and fill gaps first"


def as_matrix(X: Features) -> Features:
    """An array, CSR matrix or `Interactions`. One that already is, is not copied."""
    if (type(X) is np.ndarray and X.dtype.kind == "f") or isinstance(X, Interactions):
        return X
    if is_sparse(X):
        return X.tocsr()
    try:
        X = np.asarray(X)
        return X if X.dtype.kind in "biuf" else X.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"X holds something other than numbers ({error}); {ADVICE}") from None


def cells_per_row(X: Features) -> int:
    """How many numbers a row stores, on average."""
    return int(X.nnz // max(X.shape[0], 1) + 1 if is_sparse(X) else X.shape[1])


def is_mostly_zeros(X: Features) -> bool:
    """Whether ``X`` is sparse enough for sparse products to beat BLAS on a dense block of it."""
    return is_sparse(X) and X.shape[1] > max(32, 4 * cells_per_row(X))


def dense_rows(X: Features, rows: Array) -> Array:
    """A new float64 array, indexed like ``rows`` and then by feature."""
    picked = dense(gather(X, rows.ravel()))
    return picked.astype(float, copy=False).reshape(*rows.shape, X.shape[1])


def padded(X: Features, width: int) -> Features:
    """An array or CSR matrix, with columns of zeros added to make it this wide."""
    if X.shape[1] == width:
        return X
    if is_sparse(X):
        return type(X)((X.data, X.indices, X.indptr), shape=(X.shape[0], width))
    return np.pad(X, [(0, 0), (0, width - X.shape[1])])


def blocks(count: int, cells_each: int, at_least: int = 1) -> Iterator[slice]:
    """Runs of items that together hold about ``_CELLS_PER_BLOCK`` numbers."""
    step = max(at_least, _CELLS_PER_BLOCK // max(cells_each, 1))
    return (slice(start, start + step) for start in range(0, count, step))


def fullest_columns(X: Features, most: int) -> Array:
    """The ``most`` columns of a CSR matrix with the most entries, or all of a dense one."""
    if not is_sparse(X):
        return np.arange(X.shape[1])
    return np.argsort(-np.bincount(X.indices, minlength=X.shape[1]), kind="stable")[:most]

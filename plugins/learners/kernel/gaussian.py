"""The Gaussian kernel, with its scaling and bandwidth taken from the data."""

from typing import Self

import numpy as np
from attrs import evolve, frozen

from reductions.core import Array, Features, dense, divide, is_sparse
from reductions.plugins.learners.numerics.matrices import blocks, cells_per_row, dense_rows, padded
from reductions.plugins.learners.numerics.systems import require_finite

SCALINGS = ("auto", "columns", "rows", "none")
_SPARSE_SHARE = 0.1


@frozen(eq=False)
class Gaussian:
    """Maps rows to points between which the kernel is ``exp(−‖a − b‖²)``."""

    unit_rows: bool
    origin: Array | None
    """Where points are measured from, to save digits; ``None`` if they are to stay sparse."""
    scale: Array

    def embed(self, X: Features, rows: Array) -> Features:
        if self.origin is None:
            from scipy import sparse

            points: Features = sparse.csr_array(X[rows], dtype=float)
        else:
            points = dense_rows(X, rows)
        if self.unit_rows:
            points = points * divide(1, np.sqrt(_squared_lengths(points)))[:, None]
        if self.origin is None:
            return (points * self.scale).tocsr()
        return (points - self.origin) * self.scale

    def _mean(self, X: Features, parts: list[Array], power: int) -> Array:
        sums = ((self.embed(X, part) ** power).sum(axis=0) for part in parts)
        return require_finite(sum(sums, np.zeros(X.shape[1])) / max(sum(map(len, parts)), 1))


@frozen(eq=False)
class Spread:
    """What scaling and bandwidth depend on. Arrays are for rows as given, and of unit length."""

    rows: float
    filled: float
    """How many entries of a row are not 0, on average."""
    mean: Array
    variance: Array

    @classmethod
    def of(cls, X: Features, rows: Array) -> Self:
        parts = [rows[block] for block in blocks(len(rows), cells_per_row(X))]
        filled = float(sum((X[part] != 0).sum() for part in parts)) / max(len(rows), 1)
        stay_sparse = filled < _SPARSE_SHARE * X.shape[1]
        mean, variance = np.zeros((2, 2, X.shape[1]))
        for unit in 0, 1:
            kernel = Gaussian(bool(unit), None if stay_sparse else np.zeros(1), np.ones(X.shape[1]))
            mean[unit] = kernel._mean(X, parts, power=1)
            kernel = kernel if stay_sparse else evolve(kernel, origin=mean[unit])
            variance[unit] = kernel._mean(X, parts, power=2) - stay_sparse * mean[unit] ** 2
        variance[variance < 1e-12 * stay_sparse * mean**2] = 0  # What is left is rounding.
        return cls(len(rows), filled, mean, variance)

    def __add__(self, other: Self) -> Self:
        rows, step = self.rows + other.rows, other.mean - self.mean
        part = other.rows / rows if rows else 0.0
        variance = (1 - part) * (self.variance + part * step**2) + part * other.variance
        filled = self.filled + part * (other.filled - self.filled)
        return type(self)(rows, filled, self.mean + part * step, variance)

    def faded(self, keep: float) -> Self:
        return evolve(self, rows=self.rows * keep)

    def widened(self, width: int) -> Self:
        return evolve(self, mean=padded(self.mean, width), variance=padded(self.variance, width))

    def kernel(self, scaling: str, gamma: float | None) -> Gaussian:
        stay_sparse = self.rows > 0 and self.filled < _SPARSE_SHARE * self.mean.shape[1]
        if scaling == "auto":
            scaling = "rows" if stay_sparse else "columns"
        mean, variance = self.mean[int(scaling == "rows")], self.variance[int(scaling == "rows")]
        variance = variance * (variance >= 1e-24 * mean**2)  # Or else it is a constant column.
        stretch = divide(1, variance) if scaling == "columns" else np.ones(len(mean))
        gamma = float(divide(1, stretch @ variance)) if gamma is None else gamma
        return Gaussian(scaling == "rows", None if stay_sparse else mean, np.sqrt(gamma * stretch))


def nearest(kernel: Gaussian, X: Features, rows: Array, centres: Array) -> Array:
    """For each of ``rows``, the place among ``centres`` of the one that is most like it."""
    points = kernel.embed(X, centres)
    parts = (kernel.embed(X, rows[block]) for block in blocks(len(rows), len(centres), 512))
    return np.concatenate([_log_similarity(part, points).argmax(axis=1) for part in parts])


def similarity(a: Features, b: Features) -> Array:
    """``exp(−‖a[i] − b[j]‖²)``, indexed ``[i, j]``."""
    exponent = _log_similarity(a, b)
    return np.asarray(np.exp(exponent, out=exponent))


def _log_similarity(a: Features, b: Features) -> Array:
    if is_sparse(a) and a.shape[1] <= 100 * cells_per_row(a):
        # Nearly every pair of such rows overlaps, so a sparse result would only be slower.
        exponent = np.empty((a.shape[0], b.shape[0]))
        for block in blocks(b.shape[0], a.shape[1]):
            exponent[:, block] = a @ b[block].T.toarray(order="C")
    else:
        exponent = dense(a @ b.T)
    exponent *= 2
    exponent -= _squared_lengths(a)[:, None]
    exponent -= _squared_lengths(b)
    return exponent


def _squared_lengths(points: Features) -> Array:
    return np.asarray((points * points).sum(axis=1))

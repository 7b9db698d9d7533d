"""Rows that behave like a dense array indexed ``[task, row, column]``, without being one.

Each solver is thus written once, for dense, sparse and very long tasks.
"""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen

from reductions.core import Array, Features, Interactions
from reductions.plugins.learners.linear.hyperplanes import Fit
from reductions.plugins.learners.numerics import blocks, require_finite

_WIDEST_GRAM = 1500


@frozen(eq=False)
class BlockDiagonal:
    """Sparse rows, with a diagonal block of one matrix for each task."""

    matrix: Any
    shape: tuple[int, int, int]

    @classmethod
    def of(cls, X: Features, rows: Array) -> tuple[Self, Array]:
        """``X[rows]`` with only the features that each task uses, and those, padded with −1."""
        from scipy import sparse

        (tasks, height), picked = rows.shape, X[rows.ravel()]
        task = np.repeat(np.arange(tasks), np.diff(picked.indptr[::height]))
        used, entry = np.unique(task * X.shape[1] + picked.indices, return_inverse=True)
        user, feature = np.divmod(used, X.shape[1])
        place = np.arange(len(used)) - np.searchsorted(user, user)
        width = int(place.max(initial=0)) + 1
        features = np.full((tasks, width), -1)
        features[user, place] = feature
        parts = picked.data.astype(float), (user * width + place)[entry], picked.indptr
        matrix = sparse.csr_array(parts, shape=(tasks * height, tasks * width))
        return cls(matrix, (tasks, height, width)), features

    @property
    def mT(self) -> "BlockDiagonal":
        return BlockDiagonal(self.matrix.T, (self.shape[0], self.shape[2], self.shape[1]))

    def __matmul__(self, other: Array | Self) -> Array:
        tasks, height, width = self.shape[0], self.shape[1], other.shape[2]
        if isinstance(other, np.ndarray):
            return np.reshape(self.matrix @ other.reshape(-1, width), (tasks, height, width))
        product = (self.matrix @ other.matrix).tocsr()
        parts = product.data, product.indices % width, product.indptr
        stacked = type(product)(parts, shape=(tasks * height, width))
        return np.reshape(stacked.toarray(), (tasks, height, width))

    def __mul__(self, row_factors: Array) -> Self:
        return evolve(self, matrix=self.matrix.multiply(row_factors.reshape(-1, 1)).tocsr())

    def __pow__(self, power: int) -> Self:
        return evolve(self, matrix=self.matrix.power(power))


@frozen(eq=False)
class Streamed:
    """Rows that are too many to copy. ``read`` builds one block of them at a time."""

    read: Callable[[slice], Array]
    shape: tuple[int, ...]
    """The shape before any transposition."""
    transposed: bool = False

    @property
    def mT(self) -> Self:
        return evolve(self, transposed=not self.transposed)

    def map(self, change: Callable[[Array], Array]) -> Self:
        """With ``change`` applied to each block, whose shape it must keep."""
        return evolve(self, read=lambda block: change(self.read(block)))

    def __matmul__(self, other: Array | Self) -> Array:
        parts = blocks(self.shape[1], self.shape[2], at_least=1024)
        if not self.transposed:
            return np.concatenate([self.read(part) @ other for part in parts], axis=1)
        rows = other.read if isinstance(other, Streamed) else lambda part: other[:, part]
        return np.asarray(sum(self.read(part).mT @ rows(part) for part in parts))

    def __pow__(self, power: int) -> Self:
        return self.map(lambda rows: rows**power)


def is_wide(X: Features) -> bool:
    """Whether these are interactions with too many columns for a Gram matrix to pay."""
    return isinstance(X, Interactions) and X.shape[1] > _WIDEST_GRAM


@frozen(eq=False)
class Factored:
    """Interactions that behave like a dense array indexed ``[task, row, column]``.

    Its columns are ``[1, x]⊗[1, z]``, with each factor in the basis of its principal axes. That
    leaves the penalty as it is, and makes the Gram matrix diagonal if the factors are independent.
    The added constant changes no fit, since the intercept is free.
    """

    X: Interactions
    rows: Array
    axes: tuple[Array, Array]
    scale: Array
    """What each row is multiplied by."""
    power: int = 1
    transposed: bool = False

    @classmethod
    def of(cls, X: Interactions, rows: Array) -> Self:
        grams: Any = 0, 0
        for block in _blocks(X, rows.size):
            factors = X.factors(rows.ravel()[block])
            padded = (np.column_stack([np.ones(len(each)), each]) for each in factors)
            grams = [gram + each.T @ each for gram, each in zip(grams, padded, strict=True)]
        of_x, of_z = (np.linalg.eigh(require_finite(gram)).eigenvectors for gram in grams)
        rotated = evolve(X, contexts=X.contexts @ of_x[1:], actions=X.actions @ of_z[1:])
        return cls(rotated, rows, (of_x, of_z), np.ones((*rows.shape, 1)))

    def unrotated(self, fit: Fit) -> Fit:
        """The same functions, of the features as they were given."""
        shape = fit.weights.mT.shape[:2]
        both = self.axes[0] @ fit.weights.mT.reshape(*shape, *map(len, self.axes)) @ self.axes[1].T
        parts = both[:, :, 1:, 0], both[:, :, 0, 1:], both[:, :, 1:, 1:].reshape(*shape, -1)
        weights = np.concatenate(parts, axis=2).mT
        return evolve(fit, weights=weights, intercepts=fit.intercepts + both[:, :, 0, 0])

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape before any transposition."""
        return *self.rows.shape, len(self.axes[0]) * len(self.axes[1])

    @property
    def mT(self) -> Self:
        return evolve(self, transposed=not self.transposed)

    def __mul__(self, row_factors: Array) -> Self:
        return evolve(self, scale=self.scale * row_factors)

    def __pow__(self, power: int) -> Self:
        return evolve(self, scale=self.scale**power, power=self.power * power)

    def __matmul__(self, other: Array) -> Array:
        tasks, height, width = self.shape
        result = np.zeros((tasks, other.shape[2], width if self.transposed else height))
        for task, block, x, z in self._factors():
            for column, into in zip(other[task].T, result[task], strict=True):
                if self.transposed:
                    values = column[block] * self.scale[task, block, 0]
                    into += (x.T @ (z * values[:, None])).ravel()
                else:
                    into[block] = np.vecdot(x @ column.reshape(x.shape[1], -1), z)
        return result.mT if self.transposed else result.mT * self.scale

    def _factors(self) -> Iterator[tuple[int, slice, Array, Array]]:
        for task, rows in enumerate(self.rows):
            for block in _blocks(self.X, len(rows)):
                x, z = self.X.factors(rows[block])
                x += self.axes[0][0]
                z += self.axes[1][0]
                yield task, block, *((x, z) if self.power == 1 else (x**self.power, z**self.power))


def _blocks(X: Interactions, rows: int) -> Iterator[slice]:
    return blocks(rows, X.contexts.shape[1] + X.actions.shape[1], at_least=1024)

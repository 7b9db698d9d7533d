"""Products with context × action features, worked out from the two factors."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen

from reductions.core import Array, Features, Interactions
from reductions.plugins.learners.linear.hyperplanes import Fit
from reductions.plugins.learners.numerics.matrices import blocks
from reductions.plugins.learners.numerics.systems import require_finite

_WIDEST_GRAM = 1500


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
        turned = evolve(X, contexts=X.contexts @ of_x[1:], actions=X.actions @ of_z[1:])
        return cls(turned, rows, (of_x, of_z), np.ones((*rows.shape, 1)))

    def turned_back(self, fit: Fit) -> Fit:
        """The same functions, of the features as they were given."""
        shape = fit.weights.mT.shape[:2]
        both = self.axes[0] @ fit.weights.mT.reshape(*shape, *map(len, self.axes)) @ self.axes[1].T
        parts = both[:, :, 1:, 0], both[:, :, 0, 1:], both[:, :, 1:, 1:].reshape(*shape, -1)
        weights = np.concatenate(parts, axis=2).mT
        return evolve(fit, weights=weights, intercepts=fit.intercepts + both[:, :, 0, 0])

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the rows, transposed or not."""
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

"""Products with context × action features, worked out from the two factors."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from attrs import evolve, frozen

from reductions.core import Array, Features, Interactions
from reductions.plugins.learners.numerics.matrices import blocks
from reductions.plugins.learners.numerics.systems import require_finite

_WIDEST_GRAM = 1500
_ROWS_FOR_AXES = 4096


def is_wide(X: Features) -> bool:
    """Whether these are interactions with too many columns for a Gram matrix to pay."""
    return isinstance(X, Interactions) and X.shape[1] > _WIDEST_GRAM


def times(X: Interactions, rows: Array, weights: Array) -> Array:
    """``X[rows] @ weights`` for one vector, in bounded memory."""
    answers = np.empty(len(rows))
    for block in _blocks(X, len(rows)):
        part = X.select(rows[block])
        # Only the contexts that this block spans, each once for all its candidates.
        first, last = part.context.min(), part.context.max()
        part = evolve(part, contexts=X.contexts[first : last + 1], context=part.context - first)
        answers[block] = part @ weights
    return answers


@frozen(eq=False)
class Factored:
    """Interactions that behave like a dense array indexed ``[task, row, column]``.

    Each factor is in the basis of its principal axes. That leaves the penalty as it is, and makes
    the Gram matrix nearly diagonal.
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
        sample = X.factors(rows.ravel()[:: rows.size // _ROWS_FOR_AXES + 1])
        grams = (require_finite(factor.T @ factor.astype(float)) for factor in sample)
        of_x, of_z = (np.linalg.eigh(gram).eigenvectors for gram in grams)
        turned = evolve(X, contexts=X.contexts @ of_x, actions=X.actions @ of_z)
        return cls(turned, rows, (of_x, of_z), np.ones((*rows.shape, 1)))

    def turned_back(self, weights: Array) -> Array:
        """Weights indexed ``[task, column, output]``, for the features as they were given."""
        of_x, of_z, of_both = self._parts(weights.mT)
        both = (self.axes[0] @ of_both @ self.axes[1].T).reshape(*of_x.shape[:2], -1)
        return np.concatenate([of_x @ self.axes[0].T, of_z @ self.axes[1].T, both], axis=2).mT

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the rows, transposed or not."""
        return *self.rows.shape, self.X.shape[1]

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
                    both = x.T @ (z * values[:, None])
                    into += np.concatenate([values @ x, values @ z, both.ravel()])
                else:
                    of_x, of_z, of_both = self._parts(column)
                    into[block] = x @ of_x + z @ of_z + np.vecdot(x @ of_both, z)
        return result.mT if self.transposed else result.mT * self.scale

    def _factors(self) -> Iterator[tuple[int, slice, Array, Array]]:
        for task, rows in enumerate(self.rows):
            for block in _blocks(self.X, len(rows)):
                x, z = self.X.factors(rows[block])
                yield task, block, *((x, z) if self.power == 1 else (x**self.power, z**self.power))

    def _parts(self, weights: Array) -> tuple[Array, Array, Array]:
        width, depth = map(len, self.axes)
        of_x, of_z, of_both = np.split(weights, [width, width + depth], axis=-1)
        return of_x, of_z, of_both.reshape(*of_x.shape, depth)


def _blocks(X: Interactions, rows: int) -> Iterator[slice]:
    return blocks(rows, X.contexts.shape[1] + X.actions.shape[1], at_least=1024)

"""Context × action features, kept as their two factors."""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core.arrays import Array


@frozen(eq=False)
class Interactions:
    """A table whose rows are ``[x, z, x⊗z]``. Indexing builds just the rows that it selects.

    Only an oracle whose ``needs_interactions`` is true is given one as ``X``.

    Args:
        contexts: An array with a row ``x`` for each context.
        actions: An array with a row ``z`` for each action.
        context: Each row's position in ``contexts``.
        action: Each row's position in ``actions``.
        rival: If given, ``z`` is that action's features less those of this one.

    Examples:
        >>> Interactions(np.array([[2.0]]), np.array([[3.0, 5.0]]), np.array([0]), np.array([0]))[:]
        array([[ 2.,  3.,  5.,  6., 10.]])
    """

    contexts: Array
    actions: Array
    context: Array
    action: Array
    rival: Array | None = None

    ndim = 2
    dtype = np.dtype(float)

    @property
    def shape(self) -> tuple[int, int]:
        """The rows, and the columns that each would have."""
        return len(self.context), (self.contexts.shape[1] + 1) * (self.actions.shape[1] + 1) - 1

    def factors(self, rows: Any = slice(None)) -> tuple[Array, Array]:
        """``x`` and ``z`` for each of ``rows``."""
        return self.contexts.take(self.context[rows], axis=0), self._z(rows)

    def _z(self, rows: Any) -> Array:
        z = self.actions.take(self.action[rows], axis=0)
        if self.rival is not None:
            z -= self.actions.take(self.rival[rows], axis=0)
        return np.asarray(z)

    def select(self, rows: Array) -> Interactions:
        """The table of only ``rows``, still unbuilt."""
        rival = None if self.rival is None else self.rival[rows]
        return evolve(self, context=self.context[rows], action=self.action[rows], rival=rival)

    def __len__(self) -> int:
        return len(self.context)

    def __getitem__(self, rows: Any) -> Array:
        x, z = self.factors(rows)
        products = x[..., :, None] * z[..., None, :]
        flat = products.reshape(*x.shape[:-1], x.shape[-1] * z.shape[-1])
        return np.concatenate([x, z, flat], axis=-1, dtype=float)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self[:], dtype)

    def __matmul__(self, weights: Array) -> Array:
        """Each row times one vector. A context's share is worked out once for all its rows."""
        width, depth = self.contexts.shape[1], self.actions.shape[1]
        of_x, of_z, of_both = np.split(weights, [width, width + depth])
        x, context = self.contexts, self.context
        if len(context) < len(x):
            x, context = x[context], np.arange(len(context))
        slopes = x @ of_both.reshape(width, depth) + of_z
        dots = np.vecdot(slopes.take(context, axis=0), self._z(slice(None)))
        return np.asarray((x @ of_x)[context] + dots)

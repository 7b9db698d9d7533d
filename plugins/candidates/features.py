"""The features of a context together with a candidate, or with two."""

from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    Features,
    InputError,
    Interactions,
    checks,
    dense,
    gather,
    is_frame,
    is_sparse,
)
from reductions.data import Candidates

_NARROW = 64
"""A sparse table of up to this many columns is quicker as an array."""


@frozen
class Layout:
    """How a context ``x`` and an action ``z`` become one row: ``[x, z]``, or ``[x, z, x⊗z]``."""

    crossed: bool
    widths: tuple[tuple[int, int], ...]
    """Those of ``x`` and ``z`` at first, and each time that they grew. What is new goes last."""

    @classmethod
    def of(cls, X: Candidates, crossed: bool) -> "Layout":
        return cls(crossed, (_widths(X),))

    def widened(self, X: Candidates) -> "Layout":
        return (
            self
            if _widths(X) == self.widths[-1]
            else evolve(self, widths=(*self.widths, _widths(X)))
        )

    def cells(self, X: Candidates) -> int:
        """About how many numbers it holds for each row."""
        x, z = (
            t.nnz // t.shape[0] + 1 if is_sparse(t) else t.shape[1] for t in (X.contexts, X.actions)
        )
        return int(x + z + x * z * (self.crossed and not self._is_lazy(X)))

    def features(
        self, X: Candidates, rows: Array, item: Array, rival: Array | None = None
    ) -> Features:
        """A row for each of ``rows`` with its ``item``, or with that set against a ``rival``."""
        if _widths(X) != self.widths[-1]:
            raise InputError(
                f"contexts and actions have {_widths(X)} columns, not training's {self.widths[-1]}"
            )
        if not self.crossed:
            return self._plain(X, rows, item, rival)
        if self._is_lazy(X):
            contexts, rows = _factor(X.contexts, rows)
            actions, both = _factor(X.actions, item if rival is None else np.append(item, rival))
            return Interactions(contexts, actions, rows, *np.split(both, 1 if rival is None else 2))
        from scipy import sparse

        x, z = (
            sparse.csr_matrix(gather(t, at)) for t, at in ((X.contexts, rows), (X.actions, item))
        )
        return self._products(
            x, z if rival is None else z - sparse.csr_matrix(gather(X.actions, rival))
        )

    def _is_lazy(self, X: Candidates) -> bool:
        tables = X.contexts, X.actions
        return len(self.widths) == 1 and all(
            not is_sparse(t) or t.shape[1] <= _NARROW for t in tables
        )

    def _plain(self, X: Candidates, rows: Array, item: Array, rival: Array | None) -> Features:
        from reductions.data import beside

        parts = {"context": gather(X.contexts, rows), "action": gather(X.actions, item)}
        if rival is not None:
            parts["rival"] = gather(X.actions, rival)
            if not is_frame(X.actions) and X.actions.dtype.kind == "f":  # Trees cannot subtract.
                parts["difference"] = parts["action"] - parts["rival"]
        if len(self.widths) == 1:
            return beside(parts)
        ends = np.array([(0, 0), *self.widths])
        return beside(
            {
                f"{name} {stage}": part[:, slice(*ends[stage : stage + 2, int(name != "context")])]
                for stage in range(len(self.widths))
                for name, part in parts.items()
            }
        )

    def _products(self, x: Any, z: Any) -> Features:
        """``(1, x)⊗(1, z)`` for each row, less the constant, as a sparse matrix."""
        from scipy import sparse

        ones = sparse.csr_matrix(np.ones((x.shape[0], 1)))
        x, z = (sparse.hstack([ones, t], format="csr") for t in (x, z))
        checks.size(
            np.diff(x.indptr) @ np.diff(z.indptr).astype(float), "context × action features"
        )
        each = z[np.repeat(np.arange(x.shape[0]), np.diff(x.indptr))]  # For each entry of x.
        counts = np.diff(each.indptr)
        column = self._column(np.repeat(x.indices, counts).astype(np.int64), each.indices)
        parts = np.repeat(x.data, counts) * each.data, column, each.indptr[x.indptr]
        products = sparse.csr_matrix(parts, shape=(x.shape[0], x.shape[1] * z.shape[1]))[:, 1:]
        products.sort_indices()
        return products

    def _column(self, i: Array, j: Array) -> Array:
        """The place of ``x[i]·z[j]``, where index 0 of each is the constant 1."""
        A, B = np.array(self.widths).T + 1
        first = np.where(j == 0, i, np.where(i == 0, A[0] - 1 + j, A[0] + i * (B[0] - 1) + j - 1))
        if len(A) == 1:
            return first
        stage = np.maximum(A.searchsorted(i, "right"), B.searchsorted(j, "right"))
        a, b, width = A[stage - 1], B[stage - 1], B[stage]
        later = np.where(i < a, a * b + i * (width - b) + j - b, i * width + j)
        return np.where(stage == 0, first, later)


def holds_numbers(X: Candidates) -> bool:
    tables = X.contexts, X.actions
    return all(d.kind in "biuf" for t in tables for d in (t.dtypes if is_frame(t) else [t.dtype]))


def _widths(X: Candidates) -> tuple[int, int]:
    return X.contexts.shape[1], X.actions.shape[1]


def _factor(table: Features, rows: Array) -> tuple[Array, Array]:
    """An array of floats, and the places of ``rows`` in it. Only rows in use are converted."""
    if type(table) is np.ndarray and table.dtype.kind == "f":
        return table, rows
    used, places = np.unique(rows, return_inverse=True)
    return dense(gather(table, used)).astype(float), places

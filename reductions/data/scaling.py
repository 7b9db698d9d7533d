"""Puts features on one scale, for learners that measure distances or penalise coefficients."""

from __future__ import annotations

import numpy as np
from attrs import frozen

from reductions.core import Array, Features, is_sparse
from reductions.data.features import as_features

_SPREAD_OF_A_FLAG = 0.5


@frozen(eq=False)
class Scaler:
    centre: Array
    spread: Array

    def transform(self, X: Features) -> Features:
        """Columns that came after it was made stay as they are."""
        centre, spread = self.centre, self.spread
        if later := X.shape[1] - len(centre):
            centre, spread = np.append(centre, np.zeros(later)), np.append(spread, np.ones(later))
        if is_sparse(X) and not centre.any():
            from scipy import sparse

            return as_features(X @ sparse.diags(1 / spread))
        return np.asarray(X - centre) / spread


@frozen(eq=False)
class Spread:
    """What a `Scaler` is made from, for each feature. Those of different rows add up."""

    rows: int
    mean: Array
    squares: Array
    low: Array
    high: Array
    is_flag: Array
    is_sparse: bool

    @classmethod
    def of(cls, X: Features) -> Spread:
        rows, sparse = X.shape[0], is_sparse(X)
        X = abs(X).max(axis=0).toarray().reshape(1, -1) if sparse else X
        squares, is_flag = rows * X.var(axis=0, dtype=float), ((X == 0) | (X == 1)).all(axis=0)
        return cls(rows, X.mean(axis=0, dtype=float), squares, X.min(0), X.max(0), is_flag, sparse)

    def __add__(self, other: Spread) -> Spread:
        rows, gap = self.rows + other.rows, other.mean - self.mean
        return Spread(
            rows,
            self.mean + gap * other.rows / rows,
            self.squares + other.squares + gap**2 * self.rows * other.rows / rows,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.is_flag & other.is_flag,
            self.is_sparse,
        )

    def scaler(self) -> Scaler:
        if self.is_sparse:  # Centring would make it dense.
            return Scaler(np.zeros(len(self.high)), np.where(self.high > 0, self.high, 1.0))
        # By its own deviation, a rare category would lie far from everything else.
        spread = np.where(self.is_flag, _SPREAD_OF_A_FLAG, np.sqrt(self.squares / self.rows))
        return Scaler(self.mean, np.where(self.high > self.low, spread, 1.0))

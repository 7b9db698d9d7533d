"""Takes the unit and origin out of dense features, for learners to which they would matter."""

from __future__ import annotations

import mmap
import tempfile

import numpy as np
from attrs import frozen

from reductions.core import Array, Features, InputError, dense, divide, is_sparse
from reductions.core.checks import FEW_ROWS

_CELLS_IN_CACHE = 1 << 16
_MANY_ROWS, _NEAR = 100_000, 0.02
"""So many rows, whose features are all this near to standard already, are not worth a copy."""
_ROUNDING = 1e-15
"""Values that differ by under this share of their size are one value."""


@frozen(eq=False)
class Scaler:
    """Takes a ``centre`` off each feature and divides by a ``spread``. Later ones stay as given."""

    centre: Array
    spread: Array

    def at(self, places: Array) -> tuple[Array, Array]:
        """The centres and spreads of the features with these numbers."""
        places = np.minimum(places, len(self.centre))
        return np.append(self.centre, 0)[places], np.append(self.spread, 1)[places]

    def transform(self, X: Features, places: Array | None = None) -> Features:
        """``X`` on the common scale. Its columns are the features in ``places``, or else all."""
        centre, spread = self.centre, self.spread
        if places is not None or X.shape[1] != len(centre):
            centre, spread = self.at(np.arange(X.shape[1]) if places is None else places)
        if is_sparse(X) and not centre.any():
            return type(X)((X.data / spread[X.indices], X.indices, X.indptr), X.shape)
        if not centre.any() and (spread == 1).all():
            return X
        scaled = _on_disk(X.shape) if isinstance(X, np.memmap) else np.empty(X.shape)
        np.subtract(dense(X), centre, out=scaled)
        scaled /= spread
        return scaled


@frozen(eq=False)
class Spread:
    """What a `Scaler` is made from, for the features in ``places``. Those of batches add up."""

    rows: float
    places: Array
    mean: Array
    variance: Array
    values: Array
    """The lower and the higher value of a feature that has had at most two. NaN for the others."""

    @classmethod
    def of(cls, X: Array, places: Array, uses: Array) -> Spread:
        """That of the columns of ``X``, each of whose rows is used so many times."""
        X, uses = (X, uses) if uses.all() else (X[uses > 0], uses[uses > 0])
        if not len(X):
            return cls(0.0, places[:0], np.zeros(0), np.zeros(0), np.zeros((2, 0)))
        # Measuring from a point among the rows loses no digits to a far origin.
        origin, values = np.array(X[0], dtype=float), np.array([X[0], X[0]], dtype=float)
        sums, step = np.zeros((2, len(places))), max(_CELLS_IN_CACHE // max(len(places), 1), 64)
        for start in range(0, len(X), step):
            block, weight = X[start : start + step], uses[start : start + step]
            if (few := ~np.isnan(values[0])).any():
                values[:, few] = _two_values(np.vstack([values[:, few], block[:, few]]))
            block = block - origin
            with np.errstate(over="ignore", invalid="ignore"):
                sums += weight @ block, weight @ np.square(block, out=block)
        if not np.isfinite(sums).all():
            raise InputError("X holds numbers too large to square; divide them by their unit")
        shift, squares = sums / uses.sum()
        return cls(float(uses.sum()), places, origin + shift, (squares - shift**2).clip(0), values)

    def __add__(self, other: Spread) -> Spread:
        """A feature that only one has is 0 in the other's rows."""
        if not (self.rows and other.rows):
            return self if self.rows else other
        places, share = np.union1d(self.places, other.places), other.rows / (self.rows + other.rows)
        a, b = self._laid_out(places), other._laid_out(places)
        gap = b[0] - a[0]
        variance = (1 - share) * (a[1] + share * gap**2) + share * b[1]
        values = _two_values(np.vstack([a[2:], b[2:]]))
        return Spread(self.rows + other.rows, places, a[0] + share * gap, variance, values)

    def _laid_out(self, places: Array) -> Array:
        table = np.zeros((4, len(places)))
        table[:, places.searchsorted(self.places)] = self.mean, self.variance, *self.values
        return table

    @property
    def units(self) -> Array:
        """Each feature's deviation, or the gap between its two values. It is 0 for a constant."""
        # By its own deviation, a rare flag would lie far from everything else.
        low, high = self.values
        units = np.where(np.isnan(low), np.sqrt(self.variance), high - low)
        return np.asarray(units * (units > _ROUNDING * abs(self.mean)))

    def scaler(self) -> Scaler:
        """What gives a feature mean 0 and variance 1, or the values 0 and 1 if it has only two."""
        size, units, low = self.places.max(initial=-1) + 1, self.units, self.values[0]
        centre, spread = np.zeros(size), np.ones(size)
        centre[self.places] = np.where(np.isnan(low), self.mean, low)
        spread[self.places] = np.where(units > 0, units, 1)
        if self.rows >= _MANY_ROWS and np.allclose([centre, spread - 1], 0, atol=_NEAR):
            return Scaler(np.zeros(size), np.ones(size))
        return Scaler(centre, spread)

    def keeping(self, scaler: Scaler | None, earlier: Spread | None) -> Scaler:
        """A scaler under which the ``earlier`` rows are what they were under their ``scaler``.

        A feature that has not varied takes its unit when it first does.
        """
        new = self.scaler()
        if scaler is None or earlier is None:
            # The centre of a few rows would keep one of them in the model for good.
            is_telling = (self.rows < FEW_ROWS) & ~np.isin(new.centre, range(-100, 101))
            blur = np.sin(1e9 * np.frexp(new.centre)[0]) * is_telling
            return Scaler(new.centre + blur * new.spread, new.spread)
        (centre, spread), steady = scaler.at(np.arange(len(new.spread))), np.zeros(len(new.spread))
        steady[earlier.places], varied = earlier.mean, earlier.places[earlier.units > 0]
        new.spread[varied] = spread[varied]
        return Scaler(centre + (steady - centre) * (1 - new.spread / spread), new.spread)

    def under(self, scaler: Scaler, width: int) -> tuple[Array, Array]:
        """The centres and spreads of ``width`` features, after a ``scaler`` has been applied."""
        (centre, spread), (origin, unit) = (e.at(np.arange(width)) for e in (self.scaler(), scaler))
        return divide(centre - origin, unit), divide(spread, unit)


def _on_disk(shape: tuple[int, ...]) -> Array:
    """Room for rows that may not fit in memory, in a file that has no name."""
    with tempfile.TemporaryFile() as file:
        file.truncate(8 * shape[0] * shape[1])
        return np.frombuffer(mmap.mmap(file.fileno(), 0)).reshape(shape)


def _two_values(table: Array) -> Array:
    ends = np.array([table.min(axis=0), table.max(axis=0)])
    return np.where(((table == ends[0]) | (table == ends[1])).all(axis=0), ends, np.nan)

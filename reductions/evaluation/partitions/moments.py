"""The intervals of `RowScores`, from sums that partitions add up."""

from __future__ import annotations

from math import comb

import numpy as np
from attrs import field, frozen

from reductions.core import Array
from reductions.evaluation.intervals import TAIL, RowScores, limit_of_moments

_POWERS = np.arange(4)
_BINOMIAL = np.array([[comb(power, lower) for power in _POWERS] for lower in _POWERS])


@frozen(eq=False)
class Moments:
    """Of the scores that `Sample.pooled` would make of some values, if it had all the rows."""

    mean: float
    sums: Array
    """Entry ``[p, j]`` is the sum of ``mass**p · (value − mean)**j``."""
    top: tuple[float, float]
    """The mass and the value of the row whose score is highest."""

    @classmethod
    def of(cls, values: Array, mass: Array) -> Moments:
        mean = float(np.average(values, weights=mass))
        masses, deviations = (np.vander(each, 4, increasing=True) for each in (mass, values - mean))
        top = np.argmax(mass * (values - mean))
        return cls(mean, masses.T @ deviations, (mass[top], values[top]))

    def __add__(self, other: Moments) -> Moments:
        share = other.sums[1, 0] / (self.sums[1, 0] + other.sums[1, 0])
        mean = self.mean + share * (other.mean - self.mean)
        top = max(self.top, other.top, key=lambda row: row[0] * (row[1] - mean))
        return Moments(mean, self._about(mean) + other._about(mean), top)

    def upper_limit(self, most: float, tail: float) -> float:
        """As `intervals.upper_limit`."""
        n, scale = self.sums[0, 0] + 1, self.sums[0, 0] / self.sums[1, 0]
        extra = max(most - self.mean, scale * self.top[0] * (self.top[1] - self.mean))
        second, third = ((self.sums[p, p] * scale**p + extra**p) / n for p in (2, 3))
        shift = extra / n
        spread = np.sqrt(max(second - shift**2, 0))
        if not spread:
            return float(self.mean + shift)
        skewness = (third - 3 * shift * second + 2 * shift**3) / spread**3
        return limit_of_moments(n, self.mean + shift, spread, skewness, tail)

    def _about(self, mean: float) -> Array:
        powers = (_POWERS - _POWERS[:, None]).clip(min=0)
        return np.asarray(self.sums @ (_BINOMIAL * (self.mean - mean) ** powers))


@frozen(eq=False)
class SummedScores:
    """The scores of any number of independent rows: as they are, at worst and at best."""

    plain: Moments
    low: Moments
    """Of minus the lowest that each could be."""
    high: Moments

    @classmethod
    def of(
        cls, values: Array, mass: Array, unsupported: tuple[Array, Array] | None = None
    ) -> SummedScores:
        plain, (down, up) = Moments.of(values, mass), unsupported or (0.0, 0.0)
        high = Moments.of(values + up, mass) if unsupported else plain
        return cls(plain, Moments.of(down - values, mass), high)

    def __add__(self, other: SummedScores) -> SummedScores:
        return SummedScores(self.plain + other.plain, self.low + other.low, self.high + other.high)

    @property
    def mean(self) -> float:
        return self.plain.mean

    def between(self, least: float, most: float) -> RowScores:
        """With these as the extremes that another score could reach."""
        return _Bounded(np.array([self.mean]), (least, most), sums=self)

    def within(self, low: float, high: float, heaviest: float) -> RowScores:
        """As `Sample.scores`."""
        return self.between(*self.mean + heaviest * (np.array([low, high]) - self.mean))


@frozen(eq=False)
class _Bounded(RowScores):
    """Its ``values`` are only their mean."""

    sums: SummedScores = field(kw_only=True)

    def interval(self, below: float = TAIL, above: float = TAIL) -> tuple[float, float]:
        (least, most), low, high = self.extremes, self.sums.low, self.sums.high
        lowest = 0.0 - low.upper_limit(low.mean + self.mean - least, below)
        return lowest, high.upper_limit(most + high.mean - self.mean, above)

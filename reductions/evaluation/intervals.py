"""An interval for a mean whose largest scores may not have been seen yet.

The normal interval fails on logs: with rare rewards or large weights, a sample that misses the big
scores has both a low mean and a low variance. So each end is a quantile of the Bayesian bootstrap
of the rows' scores together with one more, as extreme as a row's could be. For scores of 0 and 1
that is the Clopper-Pearson interval, and for many light-tailed ones it is the normal interval.
"""

from __future__ import annotations

from math import comb
from typing import Any

import numpy as np
from attrs import frozen

from reductions._text import cell
from reductions.core import Array, divide

TAIL = 0.025
_POWERS = np.arange(4)
_BINOMIAL = np.array([[comb(power, lower) for power in _POWERS] for lower in _POWERS])


@frozen
class Estimate:
    """A figure and its 95% interval.

    Attributes:
        value: The estimate, or NaN where the method leaves it undefined.
        interval: Its low and high ends.
    """

    value: float
    interval: tuple[float, float]

    @property
    def significant(self) -> bool:
        """Whether the whole interval is above 0."""
        return self.interval[0] > 0

    @property
    def is_zero(self) -> bool:
        """Whether it is exactly 0, as the lift of a policy over itself is."""
        return self.value == 0 and self.interval == (0, 0)

    @classmethod
    def holding(cls, value: float, low: float, high: float) -> Estimate:
        """Make an estimate whose interval is stretched, if need be, to hold the value.

        Args:
            value: The figure.
            low: The interval's low end.
            high: Its high end.

        Returns:
            The estimate.
        """
        return cls(float(value), (float(np.fmin(low, value)), float(np.fmax(high, value))))

    def cells(self) -> tuple[str, str]:
        """The value and the interval as text, for a table."""
        value = "undefined" if np.isnan(self.value) else cell(self.value)
        return value, " to ".join(map(cell, self.interval))

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain data, ready for JSON."""
        return {"value": None if np.isnan(self.value) else self.value, "interval": [*self.interval]}


@frozen(eq=False)
class Moments:
    """Of the weighted values of independent draws: rows, or groups of rows. These add up."""

    mean: float
    sums: Array
    """Entry ``[p, j]`` is the sum of ``mass**p · (value − mean)**j``."""
    heaviest: float
    """The largest mass."""
    largest: float
    """The largest product of a mass and a value."""

    @classmethod
    def of(cls, values: Array, mass: Array) -> Moments:
        products = mass * values
        mean = float(products.sum() / mass.sum())
        sums = _powers(mass) @ _powers(values - mean).T
        return cls(mean, sums, float(mass.max()), float(products.max()))

    def __add__(self, other: Moments) -> Moments:
        share = other.sums[1, 0] / (self.sums[1, 0] + other.sums[1, 0])
        mean = self.mean + share * (other.mean - self.mean)
        ends = max(self.heaviest, other.heaviest), max(self.largest, other.largest)
        return Moments(mean, self._about(mean) + other._about(mean), *ends)

    @property
    def effective_size(self) -> float:
        """How many equal draws would be as informative, if the values are weights."""
        return float(divide((self.sums[1, 0] * self.mean) ** 2, self._about(0)[2, 2]))

    def quantile(self, level: float, extra: float) -> float:
        """Of the bootstrap of the mean, with one more draw that lies ``extra`` above it."""
        n, scale = self.sums[0, 0] + 1, self.sums[0, 0] / self.sums[1, 0]
        second, third = ((self.sums[p, p] * scale**p + extra**p) / n for p in (2, 3))
        shift = extra / n
        if not (spread := np.sqrt(max(second - shift**2, 0))):
            return float(self.mean + shift)
        skewness = (third - 3 * shift * second + 2 * shift**3) / spread**3
        deviations = _pearson_quantile(level, 2 * skewness * np.sqrt(n + 1) / (n + 2))
        return float(self.mean + shift + spread / np.sqrt(n + 1) * deviations)

    def reach(self, low: float, high: float) -> Array:
        """How far below and above the mean a draw can score, if values lie between these."""
        weight = self.heaviest * self.sums[0, 0] / self.sums[1, 0]
        return np.asarray(weight * np.array([self.mean - low, high - self.mean]))

    def interval(self, reach: Array, tail: float = TAIL) -> tuple[float, float]:
        return self.quantile(tail, -reach[0]), self.quantile(1 - tail, reach[1])

    def estimate(self, low: float, high: float) -> Estimate:
        """The mean of values that lie between these."""
        ends = np.clip(self.interval(self.reach(low, high)), low, high)
        return Estimate.holding(self.mean, *ends)

    def _about(self, mean: float) -> Array:
        powers = (_POWERS - _POWERS[:, None]).clip(min=0)
        return np.asarray(self.sums @ (_BINOMIAL * (self.mean - mean) ** powers))


def _powers(values: Array) -> Array:
    squares = values * values
    return np.array([np.ones(len(values)), values, squares, squares * values])


def _pearson_quantile(level: float, skew: float) -> float:
    """Of the gamma distribution with mean 0, variance 1 and this skew (Pearson's type III)."""
    from scipy.special import gammaincinv, ndtri

    if abs(skew) < 1e-4:
        return float(ndtri(level))
    shape = 4 / skew**2
    return float((gammaincinv(shape, level if skew > 0 else 1 - level) - shape) * skew / 2)

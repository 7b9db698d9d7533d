"""An interval for a mean whose largest scores may not have been seen yet.

The normal interval fails on logs: with rare rewards or large weights, a sample that misses the big
scores has both a low mean and a low variance. So each end is a quantile of the Bayesian bootstrap
of the rows' scores together with one more, as extreme as a row's could be. For scores of 0 and 1
that is the Clopper-Pearson interval, and for many light-tailed ones it is the normal interval.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import frozen

from reductions._text import cell
from reductions.core import Array, sum_by

TAIL = 0.025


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

    def within(self, low: float, high: float) -> Estimate:
        """Cut the interval to what is possible, though never so far as to lose the value.

        Args:
            low: The least that is possible.
            high: The most.

        Returns:
            The same value, with the shorter interval.
        """
        return Estimate.holding(self.value, *np.clip(self.interval, low, high))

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
class RowScores:
    """A score for each independent row or group, whose mean estimates a value or a difference."""

    values: Array
    extremes: tuple[float, float]
    """The least and the most that another score could be."""
    unsupported: tuple[Any, Any] = (0.0, 0.0)
    """How far decisions that the log does not support could move each score, down and up."""

    @property
    def mean(self) -> float:
        return float(self.values.mean())

    def __sub__(self, other: RowScores) -> RowScores:
        """The paired difference, in which what the two share cancels."""
        (least, most), (other_least, other_most) = self.extremes, other.extremes
        extremes = (
            min(least - other.mean, self.mean - other_most),
            max(most - other.mean, self.mean - other_least),
        )
        unsupported = (
            self.unsupported[0] + other.unsupported[1],
            self.unsupported[1] + other.unsupported[0],
        )
        return RowScores(self.values - other.values, extremes, unsupported)

    def interval(self, below: float = TAIL, above: float = TAIL) -> tuple[float, float]:
        """Ends that the true mean is under with chance ``below``, and over with ``above``."""
        (least, most), (down, up) = self.extremes, self.unsupported
        low = 0.0 - upper_limit(down - self.values, np.mean(down) - least, below)
        return low, upper_limit(self.values + up, most + np.mean(up), above)

    def estimate(self, tail: float = TAIL) -> Estimate:
        return Estimate.holding(self.mean, *self.interval(tail, tail))


@frozen(eq=False)
class Sample:
    """How rows make up a sample: how much each counts, and which were drawn together."""

    mass: Array
    """Scaled to add up to the number of draws."""
    draw: Array
    """Each row's independent draw, numbered from 0: its group, or else the row itself."""
    size: int

    @classmethod
    def of(cls, mass: Array, draw: Array | None = None) -> Sample:
        draw = np.arange(len(mass)) if draw is None else draw
        size = int(draw.max()) + 1
        return cls(mass * (size / mass.sum()), draw, size)

    def totals(self, values: Any) -> Array:
        """Each draw's weighted sum."""
        return sum_by(self.draw, self.mass * values, self.size)

    def mean(self, values: Any) -> float:
        return float(np.sum(self.mass * values) / self.size)

    def pooled(self, values: Array) -> Array:
        """A score for each draw, with the mean and the variance of the rows' weighted mean."""
        mean = self.mean(values)
        return mean + self.totals(values - mean)

    def scores(self, values: Array, low: float, high: float) -> RowScores:
        """For values in a range, where the heaviest draw could lie wholly at either end."""
        mean, heaviest = self.mean(values), self.totals(1.0).max()
        least, most = mean + heaviest * (np.array([low, high]) - mean)
        return RowScores(self.pooled(values), (least, most))


def upper_limit(values: Array, most: float, tail: float = TAIL) -> float:
    """A quantile of the Dirichlet-weighted mean, from its first three moments."""
    points = np.append(values, max(most, values.max()))
    n, mean, spread = len(points), points.mean(), points.std()
    if not spread:
        return float(mean)
    z = (points - mean) / spread
    return limit_of_moments(n, mean, spread, np.mean(z * z * z), tail)


def limit_of_moments(n: float, mean: float, spread: float, skewness: float, tail: float) -> float:
    skew = 2 * skewness * np.sqrt(n + 1) / (n + 2)
    return float(mean + spread / np.sqrt(n + 1) * _pearson_quantile(1 - tail, skew))


def _pearson_quantile(level: float, skew: float) -> float:
    """Of the gamma distribution with mean 0, variance 1 and this skew (Pearson's type III)."""
    from scipy.special import gammaincinv, ndtri

    if abs(skew) < 1e-4:
        return float(ndtri(level))
    shape = 4 / skew**2
    return float((gammaincinv(shape, level if skew > 0 else 1 - level) - shape) * skew / 2)

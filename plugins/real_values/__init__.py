"""Reductions that get real numbers from a classifier at each of several thresholds."""

from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from attrs import evolve, field, frozen

from reductions import core
from reductions.core import Answers, Array, Bound, M, R, Reduction, WeightedBinary, checks, symbol
from reductions.registry import hookimpl

__all__ = ["Grid", "Probing", "Quanting"]


def _is_range(ends: Any) -> bool:
    return np.shape(ends) == (2,) and all(map(checks.is_finite, ends)) and ends[0] <= ends[1]


valid_limits = checks.argument("None or (low, high)", lambda x: x is None or _is_range(x))


@frozen
class Grid:
    """Thresholds at the midpoints of equal steps across a range.

    Args:
        low: The start of the range.
        high: Its end.
        size: The number of steps, and so of thresholds.

    Examples:
        >>> Grid(0, 1, 4).midpoints.tolist()
        [0.125, 0.375, 0.625, 0.875]
    """

    low: float
    high: float
    size: int

    @classmethod
    def over(cls, values: Any, size: int) -> Self:
        """The grid of ``size`` steps from the least of ``values`` to the greatest."""
        low, high = (np.min(values), np.max(values)) if len(values) else (0, 0)
        return cls(float(low), float(high), size)

    @property
    def midpoints(self) -> Array:
        """The thresholds, ascending."""
        return self.low + (self.high - self.low) * (np.arange(self.size) + 0.5) / self.size

    @property
    def names(self) -> core.Names:
        """A name for the subproblem at each threshold."""
        return core.Names(self.size, lambda i: f"below|above {self.midpoints[i]:.6g}")

    def read(self, above: Array) -> Array:
        """Estimate a number for each row, from the share of thresholds that it is said to be above.

        Args:
            above: 0 or 1 for each row and threshold. A row's answers need not be monotone.
        """
        return np.asarray(self.low + (self.high - self.low) * above.mean(axis=1))

    def symbols(self) -> tuple[core.Term, core.Term]:
        """The width ``B`` and the size ``T``, for a bound."""
        width = core.unless_one(
            "B", self.high - self.low, "the range of the targets", measured=True
        )
        return width, symbol("T", self.size, "the number of thresholds")


S = TypeVar("S", bound=core.Scalar)


@frozen(kw_only=True)
class Thresholding(Reduction[S, WeightedBinary]):
    """``thresholds`` are spread over ``limits``, by default the range of the training targets."""

    thresholds: int = field(default=32, validator=checks.count)
    limits: Any = field(default=None, converter=checks.as_tuples, validator=valid_limits)

    @property
    def grid(self) -> Grid:
        """The thresholds. It needs ``limits``, which ``settle`` fills in if they were not given."""
        return Grid.over(self.limits, self.thresholds)

    def settle(self, problem: S, seed: int) -> Self:
        checks.size(max(len(problem), 32) * self.thresholds, str(self))
        if self.limits is None:
            grid = Grid.over(problem.target, self.thresholds)
            return evolve(self, limits=(grid.low, grid.high))
        inside = (self.limits[0] <= problem.target) & (problem.target <= self.limits[1])
        checks.require(inside, problem.target, "the target", f"{self} needs it within its limits")
        return self

    def summarise(self, problem: S) -> S:
        return problem.extremes(problem.target)

    def resettle(self, problem: S, seed: int) -> Self:
        return self.settle(problem, seed)  # Its limits are fixed by now, so this only checks them.

    def decode(self, answers: Answers) -> Array:
        return self.grid.read(answers.all())


@frozen(kw_only=True)
class Probing(Thresholding[core.Regression]):
    """Estimates a mean, or a probability, with a weighted classifier at each of ``T`` thresholds.

    A row is weighted by its distance from the threshold, which makes "above" the best answer
    exactly when the mean is above it.

    For targets in [0, 1], ``reg ≤ r + 1/(4T²)`` (after Langford and Zadrozny, 2005; the constants
    are derived here).

    Args:
        thresholds: ``T``.
        limits: ``(low, high)``, the range that the thresholds cover and predictions stay in. By
            default, that of the training targets.
    """

    kinds: ClassVar[dict[Any, Any]] = {core.Regression: WeightedBinary}

    def encode(self, problem: core.Regression, seed: int) -> WeightedBinary:
        excess = problem.target[:, None] - self.grid.midpoints
        label = (excess > 0).astype(np.int8)
        return problem.branch(WeightedBinary, self.grid.names, label=label, weight=abs(excess))

    def bound(self, problem: core.Regression) -> Bound:
        B, T = self.grid.symbols()
        return Bound(
            regret=2 * B * R / T + B**2 * M / (4 * T**2),
            mass=B * T / 2,
            source="after Langford and Zadrozny (2005); constants derived here",
        )


_level = checks.argument("between 0 and 1", lambda q: checks.is_finite(q) and 0 < q < 1)


@frozen
class Quanting(Thresholding[core.Quantile]):
    """Estimates a quantile with a weighted classifier at each of ``T`` thresholds.

    Rows above a threshold weigh ``q`` and the others ``1−q``, so "above" is the best answer exactly
    when the quantile is above it.

    For targets in [0, 1], ``reg ≤ max(q, 1−q)·r + 1/(2T)`` (after Langford, Oliveira and Zadrozny,
    2006; the constants are derived here).

    Args:
        q: The quantile's level, strictly between 0 and 1.
        thresholds: ``T``.
        limits: ``(low, high)``, the range that the thresholds cover and predictions stay in. By
            default, that of the training targets.
    """

    kinds: ClassVar[dict[Any, Any]] = {core.Quantile: WeightedBinary}

    q: float = field(default=0.5, validator=_level)

    def accept(self, problem: core.Problem) -> core.Quantile:
        return evolve(super().accept(problem), q=self.q)

    def encode(self, problem: core.Quantile, seed: int) -> WeightedBinary:
        above = problem.target[:, None] >= self.grid.midpoints
        label, weight = above.astype(np.int8), np.where(above, self.q, 1 - self.q)
        return problem.branch(WeightedBinary, self.grid.names, label=label, weight=weight)

    def bound(self, problem: core.Quantile) -> Bound:
        B, T = self.grid.symbols()
        return Bound(
            regret=B * R / T + B * M / (2 * T),
            mass=T * max(self.q, 1 - self.q),
            source="after Langford, Oliveira and Zadrozny (2006); constants derived here",
        )


@hookimpl
def register_reductions() -> list[type]:
    return [Probing, Quanting]

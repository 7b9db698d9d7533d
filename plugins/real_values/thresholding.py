"""What Probing and Quanting share: a classifier at each threshold, and a count of the "above"s."""

from typing import Any, Self, TypeVar

from attrs import evolve, field, frozen

from reductions.core import Answers, Array, Reduction, Scalar, WeightedBinary, checks
from reductions.plugins.real_values.grid import Grid, valid_limits

S = TypeVar("S", bound=Scalar)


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

"""The offset that reductions to classification compare rewards with."""

import warnings
from typing import Any

import numpy as np
from attrs import evolve

from reductions.core import Array, ReductionsWarning, Term, checks, divide, unless_one

__all__ = ["CONDITIONS", "HasOffset", "valid_offset"]

HALF = 0.5

valid_offset = checks.argument(
    "a number or 'mean'", lambda value: checks.is_finite(value) or value == "mean"
)
"""An attrs validator for an ``offset``."""


class HasOffset:
    """The methods of a reduction for logs that has the field ``offset``."""

    __slots__ = ()

    def settle(self: Any, problem: Any, seed: int) -> Any:
        """A copy whose offset is the number that it stands for on ``problem``, for any ``seed``."""
        if self.offset == "mean":
            return evolve(self, offset=mean_reward(problem))
        if self.offset == HALF and problem.centred:
            return evolve(self, offset=0.0)
        if self.offset == HALF and reward_range(problem) != (0, 1) and not problem.exact:
            warnings.warn(
                f"rewards run from {problem.reward.min():g} to {problem.reward.max():g}, but the "
                "offset ½ suits rewards in [0, 1]; offset='mean' usually learns better",
                ReductionsWarning,
                stacklevel=2,
            )
        return evolve(self, offset=float(self.offset))

    def summarise(self: Any, problem: Any) -> Any:
        """For an offset of ``"mean"``, one row with the mass and mean reward of ``problem``."""
        if self.offset != "mean":
            return None
        return self._with_totals(problem.extremes(0 * problem.reward), problem)

    def gain(self: Any, problem: Any) -> Array:
        """``(reward − offset) / propensity`` for each row of ``problem``.

        A positive gain is a vote for the logged action, and a negative one for its opponent.
        """
        return np.asarray((problem.reward - float(self.offset)) / problem.propensity)

    @staticmethod
    def _with_totals(few: Any, log: Any) -> Any:
        """A ``few`` rows, changed to have the total mass and the mean reward of the ``log``."""
        mass = np.full(len(few), log.mass.sum() / max(len(few), 1))
        return evolve(few, reward=np.full(len(few), mean_reward(log)), mass=mass)

    def _node_weight(self: Any, problem: Any) -> Term:
        """The most weight that a match can expect: usually 1."""
        reach = max(abs(end - float(self.offset)) for end in reward_range(problem))
        return unless_one("Δ", 2 * reach, "twice the farthest that a reward can be from the offset")


def mean_reward(problem: Any) -> float:
    return float(divide(problem.mass @ problem.reward, problem.mass.sum()))


def reward_range(problem: Any) -> tuple[float, float]:
    """[0, 1], or [−½, ½] if they are centred, widened to hold every reward."""
    low, high = (-HALF, HALF) if problem.centred else (0, 1)
    return float(problem.reward.min(initial=low)), float(problem.reward.max(initial=high))


CONDITIONS = (
    "every action has a positive logging probability",
    "rewards in [0, 1] and offset ½; otherwise times 2·max|reward − offset|",
)
"""The conditions of a bound whose mass depends on the offset."""

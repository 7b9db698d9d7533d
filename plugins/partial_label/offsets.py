"""The offset that reductions to classification compare rewards with."""

from typing import Any

import numpy as np
from attrs import evolve

from reductions.core import Array, Term, checks, divide, unless_one

__all__ = ["CONDITIONS", "HasOffset", "valid_offset"]

HALF = 0.5
"""As an offset, it stands for the middle of the `reward_range`."""

valid_offset = checks.argument(
    "a number or 'mean'", lambda value: checks.is_finite(value) or value == "mean"
)
"""An attrs validator for an ``offset``."""


class HasOffset:
    """The methods of a reduction for logs that has the field ``offset``."""

    __slots__ = ()

    @property
    def settles_once(self: Any) -> bool:
        """Whether the offset stays when an action is added. Stand-in rows have no true range."""
        return bool(self.offset == HALF)

    def settle(self: Any, problem: Any, seed: int) -> Any:
        """A copy whose offset is the number that it stands for on ``problem``, for any ``seed``."""
        if self.offset == "mean":
            return evolve(self, offset=mean_reward(problem))
        if self.offset == HALF and problem.centred:
            return evolve(self, offset=0.0)
        if self.offset == HALF and not problem.exact:
            return evolve(self, offset=sum(reward_range(problem)) / 2)
        return evolve(self, offset=float(self.offset))

    def summarise(self: Any, problem: Any) -> Any:
        """Two rows on which the offset settles as it would on ``problem``, unless it is fixed."""
        if self.offset not in ("mean", HALF):
            return None
        return self._with_totals(problem.extremes(0 * problem.reward), problem)

    def gain(self: Any, problem: Any) -> Array:
        """``(reward − offset) / propensity`` for each row of ``problem``.

        A positive gain is a vote for the logged action, and a negative one for its opponent.
        """
        return np.asarray((problem.reward - float(self.offset)) / problem.propensity)

    def _with_totals(self: Any, few: Any, log: Any) -> Any:
        """A ``few`` rows twice, with the mass of the ``log``, and its mean or extreme rewards."""
        ends = (log.reward.min(), log.reward.max()) if len(log) else (0, 0)
        reward = np.repeat([mean_reward(log)] * 2 if self.offset == "mean" else ends, len(few))
        mass = np.full(len(reward), log.mass.sum() / max(len(reward), 1))
        return evolve(few.take(np.tile(np.arange(len(few)), 2)), reward=reward, mass=mass)

    def _node_weight(self: Any, problem: Any) -> Term:
        """The most weight that a match can expect: usually 1."""
        reach = max(abs(end - float(self.offset)) for end in reward_range(problem))
        return unless_one("Δ", 2 * reach, "twice the farthest that a reward can be from the offset")


def mean_reward(problem: Any) -> float:
    return float(divide(problem.mass @ problem.reward, problem.mass.sum()))


def reward_range(problem: Any) -> tuple[float, float]:
    """The interval that stands for the papers' [0, 1].

    A sample's is that of its rewards, unless they lie in [0, 1] on both sides of ½. A whole
    distribution's is [0, 1], or [−½, ½] if it is centred, widened to hold every reward.
    """
    low, high = (-HALF, HALF) if problem.centred else (0.0, 1.0)
    if problem.exact or not len(problem):
        return float(problem.reward.min(initial=low)), float(problem.reward.max(initial=high))
    least, most = float(problem.reward.min()), float(problem.reward.max())
    is_usual = low <= least < (low + high) / 2 < most <= high or low <= least == most <= high
    return (low, high) if is_usual and not problem.centred else (least, most)


CONDITIONS = (
    "every action has a positive logging probability",
    "rewards in [0, 1] and offset ½; otherwise times 2·max|reward − offset|",
)
"""The conditions of a bound whose mass depends on the offset."""

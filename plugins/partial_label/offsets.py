"""The offset that reductions to classification compare rewards with."""

import warnings
from typing import Any

from attrs import evolve

from reductions.core import ReductionsWarning, Term, checks, divide, unless_one

__all__ = ["CONDITIONS", "largest_node_weight", "settle_offset", "summarise_offset", "valid_offset"]

HALF = 0.5

valid_offset = checks.argument(
    "a number or 'mean'", lambda value: checks.is_finite(value) or value == "mean"
)
"""An attrs validator for an ``offset``."""


def settle_offset(offset: float | str, problem: Any) -> float:
    """The number that ``offset`` stands for on ``problem``, which is a log."""
    if offset == "mean":
        return float(divide(problem.mass @ problem.reward, problem.mass.sum()))
    if offset == HALF and problem.centred:
        return 0.0
    low, high = reward_range(problem)
    if offset == HALF and (low, high) != (0, 1) and not problem.exact:
        warnings.warn(
            f"rewards run from {problem.reward.min():g} to {problem.reward.max():g}, but the "
            "offset ½ suits rewards in [0, 1]; offset='mean' usually learns better",
            ReductionsWarning,
            stacklevel=2,
        )
    return float(offset)


def summarise_offset(offset: float | str, problem: Any) -> Any:
    """For an ``offset`` of ``"mean"``, one row with the mass and mean reward of ``problem``."""
    if offset != "mean":
        return None
    one = problem.extremes(0 * problem.reward)
    mean, mass = settle_offset(offset, problem), problem.mass.sum()
    return evolve(one, reward=0 * one.reward + mean, mass=0 * one.mass + mass)


def reward_range(problem: Any) -> tuple[float, float]:
    """[0, 1], or [−½, ½] if they are centred, widened to hold every reward."""
    low, high = (-HALF, HALF) if problem.centred else (0, 1)
    return float(problem.reward.min(initial=low)), float(problem.reward.max(initial=high))


def largest_node_weight(offset: float | str, problem: Any) -> Term:
    """The most weight that a match can expect with this ``offset`` on ``problem``: usually 1."""
    low, high = reward_range(problem)
    reach = max(abs(high - float(offset)), abs(float(offset) - low))
    return unless_one("Δ", 2 * reach, "twice the farthest that a reward can be from the offset")


CONDITIONS = (
    "every action has a positive logging probability",
    "rewards in [0, 1] and offset ½; otherwise times 2·max|reward − offset|",
)
"""Those of a bound that uses `largest_node_weight`."""

"""The Binary Offset algorithm."""

from typing import Any, Self

from attrs import evolve, field, frozen

from reductions.core import Bound, InputError, PartialLabel, R, Reduction, WeightedBinary
from reductions.plugins.partial_label import offsets


@frozen
class BinaryOffset(Reduction[PartialLabel, WeightedBinary]):
    """Learns from logged decisions between two actions, as one weighted binary problem.

    A reward above the offset votes for the action taken, and one below it for the other action,
    with weight ``|reward − offset| / propensity``.

    For rewards in [0, 1] and offset ½, ``reg ≤ r`` (Beygelzimer and Langford, *The Offset Tree for
    Learning with Partial Labels*, appendix, Theorem 2.1).

    Args:
        offset: The reward that votes for neither action: a number, or ``"mean"`` for the mean
            logged reward.
    """

    offset: float | str = field(default=offsets.HALF, validator=offsets.valid_offset)
    keeps_answers = True
    only_k = 2

    def settle(self, problem: PartialLabel, seed: int) -> Self:
        if problem.k != 2:
            raise InputError(f"BinaryOffset takes 2 actions, not {problem.k}; use OffsetTree")
        return evolve(self, offset=offsets.settle_offset(self.offset, problem))

    def summarise(self, problem: PartialLabel) -> Any:
        return offsets.summarise_offset(self.offset, problem)

    def encode(self, problem: PartialLabel, seed: int) -> WeightedBinary:
        gain = (problem.reward - float(self.offset)) / problem.propensity
        return problem.recast(WeightedBinary, label=problem.action ^ (gain < 0), weight=abs(gain))

    def bound(self, problem: PartialLabel) -> Bound:
        return Bound(
            regret=R,
            mass=offsets.largest_node_weight(self.offset, problem),
            conditions=offsets.CONDITIONS,
            source="Beygelzimer and Langford, Offset Tree appendix, Theorem 2.1",
        )

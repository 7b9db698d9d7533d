"""Binary Offset, and the Offset Tree that runs it at each node."""

from typing import Any

from attrs import field, frozen

from reductions.core import (
    Array,
    Bound,
    IncrementalLink,
    InputError,
    PartialLabel,
    R,
    Reduction,
    WeightedBinary,
    k_minus_one,
)
from reductions.plugins.operators import Knockout
from reductions.plugins.partial_label import offsets


def _votes(log: PartialLabel, gain: Array) -> WeightedBinary:
    votes = log.recast(WeightedBinary, label=log.action ^ (gain < 0), weight=abs(gain))
    return votes if gain.all() else votes.take(gain != 0)


@frozen
class BinaryOffset(offsets.HasOffset, Reduction[PartialLabel, WeightedBinary]):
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

    def settle(self, problem: PartialLabel, seed: int) -> Any:
        if problem.k != 2:
            raise InputError(f"BinaryOffset takes 2 actions, not {problem.k}; use OffsetTree")
        return super().settle(problem, seed)

    def encode(self, problem: PartialLabel, seed: int) -> WeightedBinary:
        return _votes(problem, self.gain(problem))

    def bound(self, problem: PartialLabel) -> Bound:
        return Bound(
            regret=R,
            mass=self._node_weight(problem),
            conditions=offsets.CONDITIONS,
            source="Beygelzimer and Langford, Offset Tree appendix, Theorem 2.1",
        )


@frozen
class OffsetTree(offsets.HasOffset, IncrementalLink, Knockout[PartialLabel, WeightedBinary]):
    """Learns from logged decisions by a knockout tournament of weighted binary classifiers.

    Each node runs ``BinaryOffset`` between the winners of its two subtrees. A logged row reaches a
    node only if the classifiers below it all chose that row's action.

    For rewards in [0, 1] and offset ½, ``reg ≤ (k−1)·r`` (Beygelzimer and Langford, *The Offset
    Tree for Learning with Partial Labels*, appendix, Theorem 2.2).

    Args:
        tree: ``"balanced"``, ``"ladder"``, or nested pairs such as ``((0, 1), 2)``, which number
            the sorted actions from 0.
        offset: The reward that votes for neither side: a number, or ``"mean"`` for the mean logged
            reward, which usually learns better.

    Examples:
        >>> import numpy as np
        >>> import reductions as rd
        >>> chain = OffsetTree() @ rd.Costing()
        >>> print(rd.explain(chain).bound)
        reg ≤ (k−1)·r
        >>> X, y = np.zeros((60, 1)), rd.feedback(["a", "b", "c"] * 20, [0, 1, 0] * 20, 1 / 3)
        >>> rd.PolicyLearner(chain, "logistic").fit(X, y).predict(X[:1]).tolist()
        ['b']
    """

    offset: float | str = field(default=offsets.HALF, validator=offsets.valid_offset, kw_only=True)
    match: Any = field(init=False, repr=False, eq=False)

    @match.default
    def _binary_offset(self) -> BinaryOffset:
        return BinaryOffset(self.offset)

    def play(self, pairs: PartialLabel, seed: int) -> WeightedBinary:
        return _votes(pairs, self.gain(pairs))

    def bound(self, problem: PartialLabel) -> Bound:
        return Bound(
            regret=R,
            mass=k_minus_one(problem.k) * self._node_weight(problem),
            conditions=offsets.CONDITIONS,
            source="Beygelzimer and Langford, Offset Tree appendix, Theorem 2.2",
        )

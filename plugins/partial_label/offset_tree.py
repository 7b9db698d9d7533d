"""Binary Offset, and the Offset Tree that runs it at each node."""

from typing import Any

import numpy as np
from attrs import field, frozen

from reductions.core import (
    Array,
    Bound,
    Decoded,
    InputError,
    Oracle,
    PartialLabel,
    R,
    Reduction,
    WeightedBinary,
    derive_seed,
    k_minus_one,
    solve,
)
from reductions.plugins.partial_label import offsets
from reductions.plugins.trees import TreeReduction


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
        gain = self.gain(problem)
        return problem.recast(WeightedBinary, label=problem.action ^ (gain < 0), weight=abs(gain))

    def bound(self, problem: PartialLabel) -> Bound:
        return Bound(
            regret=R,
            mass=self._node_weight(problem),
            conditions=offsets.CONDITIONS,
            source="Beygelzimer and Langford, Offset Tree appendix, Theorem 2.1",
        )


@frozen
class OffsetTree(offsets.HasOffset, TreeReduction[PartialLabel, WeightedBinary]):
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
        >>> import reductions as rd
        >>> chain = OffsetTree() @ rd.Costing()
        >>> print(rd.explain(chain).bound)
        reg ≤ (k−1)·r
        >>> X, y = np.zeros((60, 1)), rd.feedback(["a", "b", "c"] * 20, [0, 1, 0] * 20, 1 / 3)
        >>> rd.PolicyLearner(chain, "logistic").fit(X, y).predict(X[:1]).tolist()
        ['b']
    """

    offset: float | str = field(default=offsets.HALF, validator=offsets.valid_offset, kw_only=True)

    def train(self, problem: PartialLabel, oracle: Oracle, seed: int) -> Decoded:
        tree = self.shape(problem.k)
        gain = self.gain(problem)
        alive = np.flatnonzero(gain)
        won = problem.action[alive]  # The highest node that each living row's action has won.
        solutions = []
        for level, nodes in enumerate(tree.levels):
            bye = tree.parent[won] >= nodes.stop
            playing, child = alive[~bye], won[~bye]
            node, side, vote = tree.parent[child], tree.side[child], gain[playing]
            matches = problem.take(playing).branch(
                WeightedBinary,
                tree.names(nodes, problem.name),
                into=node - nodes.start,
                label=side ^ (vote < 0),
                weight=abs(vote),
            )
            solutions.append(solve(problem, matches, oracle, derive_seed(seed, 1, level)))
            if nodes.stop <= tree.root:
                winner = solutions[-1].predictor.predict(matches.query)
                through = np.flatnonzero(self.advances(winner, side))
                alive = np.concatenate([playing[through], alive[bye]])
                won = np.concatenate([node[through], won[bye]])
        return Decoded(self, problem.k, tuple(solutions))

    def advances(self, winner: Array, side: Array) -> Array:
        """Whether each row goes on to the next level of the tree.

        Args:
            winner: The side that the node's classifier chose for the row, 0 or 1.
            side: The side that holds the row's logged action.
        """
        return np.asarray(winner == side)

    def bound(self, problem: PartialLabel) -> Bound:
        return Bound(
            regret=R,
            mass=k_minus_one(problem.k) * self._node_weight(problem),
            conditions=offsets.CONDITIONS,
            source="Beygelzimer and Langford, Offset Tree appendix, Theorem 2.2",
        )

"""The Filter Tree."""

import numpy as np
from attrs import frozen

from reductions.core import (
    Bound,
    CostSensitive,
    Decoded,
    Oracle,
    R,
    WeightedBinary,
    derive_seed,
    k_minus_one,
    solve,
)
from reductions.plugins.costs import spread
from reductions.plugins.trees import TreeReduction


@frozen
class FilterTree(TreeReduction[CostSensitive, WeightedBinary]):
    """Solves cost-sensitive classification by a knockout tournament of weighted classifiers.

    Each node learns which of its subtrees' winners is cheaper, weighted by the gap in cost.

    For costs in [0, 1], ``reg ≤ (k−1)·r``; for classes, ``reg ≤ depth·r``. The algorithm is that of
    Beygelzimer, Langford and Ravikumar (2009), and the constants are derived here.

    Args:
        tree: ``"balanced"``, ``"ladder"``, or nested pairs such as ``((0, 1), 2)``, which number
            the choices from 0.

    Examples:
        >>> import reductions as rd
        >>> model = rd.CostSensitiveClassifier(FilterTree() @ rd.Costing(), "table")
        >>> model.fit([[0], [1]], [[3, 1, 2], [2, 5, 0]]).predict([[0], [1]]).tolist()
        [1, 2]
    """

    def train(self, problem: CostSensitive, oracle: Oracle, seed: int) -> Decoded:
        tree = self.shape(problem.k)
        winner_cost = np.zeros((len(problem), tree.root + 1))
        winner_cost[:, : tree.k] = problem.costs
        solutions = []
        for level, nodes in enumerate(tree.levels):
            left, right = (winner_cost[:, child] for child in tree.children[nodes].T)
            names, differ = tree.names(nodes, problem.name), left != right
            label, gap = (right < left).astype(np.int8), abs(left - right)
            matches = problem.branch(WeightedBinary, names, where=differ, label=label, weight=gap)
            solutions.append(solve(problem, matches, oracle, derive_seed(seed, 1, level)))
            if nodes.stop <= tree.root:
                right_won = np.zeros_like(differ)
                right_won[differ] = solutions[-1].predictor.predict(matches.query)
                winner_cost[:, nodes.start : nodes.stop] = np.where(right_won, right, left)
        return Decoded(self, problem.k, tuple(solutions))

    def bound(self, problem: CostSensitive) -> Bound:
        one_path = spread.has_one_right_answer(problem)
        matches = self.depth(problem.k) if one_path else k_minus_one(problem.k)
        return Bound(
            regret=R,
            mass=matches * spread.largest_gap(problem),
            conditions=spread.conditions(problem),
            source="after Beygelzimer, Langford and Ravikumar (2009); constant derived here",
        )

"""Trees whose nodes learn which side holds the label: by classifiers, or by regressors."""

from typing import Any, ClassVar, Self

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Answers,
    Array,
    Binary,
    Bound,
    ClassProbability,
    M,
    Multiclass,
    R,
    Regression,
    dense,
    settled,
    sqrt,
)
from reductions.plugins.trees import TreeReduction


@frozen
class PlainTree(TreeReduction[Multiclass, Binary]):
    """Solves multiclass classification by a tree whose nodes learn which side holds the label.

    It has no regret bound, and is inconsistent: two unlikely classes on one side can outvote the
    likeliest on the other. ``FilterTree`` is the consistent version.

    Args:
        tree: ``"balanced"``, ``"ladder"``, or nested pairs such as ``((0, 1), 2)``, which number
            the sorted classes from 0.
    """

    def encode(self, problem: Multiclass, seed: int) -> Binary:
        return self.on_path(problem, problem.label, Binary, "label")

    def bound(self, problem: Multiclass) -> Bound:
        return Bound(mass=self.depth(problem.k))


_FEW_CLASSES = 16
"""Up to here, asking every node at once is quicker than searching."""
_SOURCE = "after Beygelzimer, Langford, Lifshits, Sorkin and Strehl (2009); constant derived here"


@frozen
class ProbabilityTree(TreeReduction[Any, Regression]):
    """Estimates class probabilities with a regressor at each node of a tree.

    A node estimates the probability that the label is on its right, and a class gets the product
    along its path.

    The estimates ``Q`` have ``‖Q−P‖² ≤ 2·depth²·r``, so predicting the likeliest class has ``reg ≤
    √(4·depth²·r)`` (after Beygelzimer, Langford, Lifshits, Sorkin and Strehl, 2009; the constants
    are derived here).

    Args:
        tree: ``"balanced"``, ``"ladder"``, or nested pairs such as ``((0, 1), 2)``, which number
            the sorted classes from 0.
    """

    kinds: ClassVar[dict[Any, Any]] = {Multiclass: Regression, ClassProbability: Regression}

    whole: bool = settled(False)
    """Whether it answers with the whole distribution, rather than with the likeliest class."""

    def settle(self, problem: Any, seed: int) -> Self:
        return evolve(self, whole=isinstance(problem, ClassProbability))

    def summarise(self, problem: Any) -> None:
        return None

    def encode(self, problem: Any, seed: int) -> Regression:
        label = dense(problem.vector).argmax(axis=1) if self.whole else problem.label
        return self.on_path(problem, label, Regression, "target")

    def probabilities(self, answers: Answers) -> Array:
        tree = self.shape(answers.k)
        reach = np.ones((len(answers), tree.root + 1))
        for nodes in map(np.array, reversed(tree.levels)):
            rightwards = answers.of(nodes - tree.k).clip(0, 1)
            left, right = tree.children[nodes].T
            reach[:, left] = reach[:, nodes] * (1 - rightwards)
            reach[:, right] = reach[:, nodes] * rightwards
        return reach[:, : tree.k]

    def scores(self, answers: Answers) -> Array:
        return self.probabilities(answers)

    def decode(self, answers: Answers) -> Array:
        return self.probabilities(answers) if self.whole else self.top(answers, 1)[:, 0]

    def top(self, answers: Answers, n: int) -> Array:
        if answers.k <= _FEW_CLASSES:
            return super().top(answers, n)
        return np.concatenate([self._search(block, n) for block in answers.blocks()])

    def _search(self, answers: Answers, n: int) -> Array:
        """Best-first search, which opens a subtree only if it could hold one of the top ``n``."""
        tree = self.shape(answers.k)
        top, found = np.zeros((len(answers), n), dtype=np.intp), np.zeros(len(answers), dtype=int)
        row = np.arange(len(answers))
        node, reach = np.full((len(row), 1), tree.root), np.ones((len(row), 1))
        while len(row):
            # Among equals, open subtrees first and then take the lowest leaf, as argmax would.
            likeliest = reach == reach.max(axis=1, keepdims=True)
            slot = np.where(likeliest, np.where(node < tree.k, node, -1), tree.k).argmin(axis=1)
            popped = node[np.arange(len(row)), slot]
            leaf, inner = np.flatnonzero(popped < tree.k), np.flatnonzero(popped >= tree.k)
            top[row[leaf], found[row[leaf]]] = popped[leaf]
            found[row[leaf]] += 1
            reach[leaf, slot[leaf]] = -1
            node = np.column_stack([node, tree.children[popped, 1]])
            reach = np.column_stack([reach, np.full(len(row), -1.0)])
            rightwards = answers.take(row[inner]).at(popped[inner] - tree.k).clip(0, 1)
            reach[inner, -1] = reach[inner, slot[inner]] * rightwards
            reach[inner, slot[inner]] *= 1 - rightwards
            node[inner, slot[inner]] = tree.children[popped[inner], 0]
            unfinished = found[row] < n
            row, node, reach = row[unfinished], node[unfinished], reach[unfinished]
        return top

    def bound(self, problem: Any) -> Bound:
        depth = self.depth(problem.k)
        regret = 2 * depth * R if self.whole else sqrt(4 * depth * M * R)
        return Bound(regret=regret, mass=depth, source=_SOURCE)

"""What the tree reductions share: binary trees as arrays, and decoding by descent."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from attrs import field, frozen

from reductions.core import (
    Answers,
    Array,
    InputError,
    Names,
    Problem,
    Reduction,
    Term,
    checks,
    symbol,
)

__all__ = ["TreeReduction"]

SHAPES = ("balanced", "ladder")
_LEAVES_TO_SPELL = 6


class Tree:
    """A binary tree over ``k`` leaves, as arrays indexed by node.

    Nodes ``0`` to ``k−1`` are the leaves. The rest are numbered by height, so the root is last.

    Args:
        matches: Entry ``i`` holds the children of node ``k + i``, which must come before it.

    Attributes:
        k: The number of leaves.
        root: The root's number.
        children: Each inner node's left and right child.
        parent: Each node's parent. The root's is ``root + 1``.
        side: 1 for a right child, and otherwise 0.
        size: The number of leaves under each node.
        levels: The range of inner nodes at each height, lowest first.
        depth: The number of levels.
    """

    def __init__(self, matches: list[tuple[int, int]]) -> None:
        self.k = k = len(matches) + 1
        self.root = 2 * k - 2
        height, size = [0] * k, [1] * k
        for left, right in matches:
            height.append(1 + max(height[left], height[right]))
            size.append(size[left] + size[right])
        order = np.argsort(height, kind="stable")
        self.size = np.array(size)[order]
        self.children = np.argsort(order)[np.array([(0, 0)] * k + matches)[order]]
        self.parent = np.full(self.root + 1, self.root + 1)
        self.side = np.zeros(self.root + 1, dtype=np.intp)
        self.parent[self.children[k:]] = np.arange(k, self.root + 1)[:, None]
        self.side[self.children[k:, 1]] = 1
        ends = np.cumsum(np.bincount(height)).tolist()
        self.levels = [range(start, stop) for start, stop in pairwise(ends)]
        self.depth = len(self.levels)

    @property
    def inner_nodes(self) -> range:
        """The nodes that are not leaves."""
        return range(self.k, self.root + 1)

    @cached_property
    def paths(self) -> Array:
        """Each leaf's ancestors below the root, itself first, padded with the root."""
        steps = [np.arange(self.k)]
        for _ in range(self.depth - 1):
            steps.append(self.parent[steps[-1]].clip(max=self.root))
        return np.stack(steps, axis=1)

    def leaves(self, node: int) -> list[int]:
        """The leaves under ``node``, from left to right."""
        found, pending = [], [node]
        while pending:
            if (node := pending.pop()) < self.k:
                found.append(node)
            else:
                pending += self.children[node, ::-1].tolist()
        return found

    def names(self, nodes: range, name: Callable[[int], str]) -> Names:
        """A name like ``0,1|2`` for each node: the leaves on its left, then on its right.

        Args:
            nodes: The inner nodes to name.
            name: Gives a leaf's name.
        """

        def side(child: int) -> str:
            leaves = self.leaves(child)
            if len(leaves) > _LEAVES_TO_SPELL:
                return f"{name(leaves[0])}…{name(leaves[-1])}"
            return ",".join(map(name, leaves))

        return Names(len(nodes), lambda i: "|".join(map(side, self.children[nodes[i]].tolist())))


@lru_cache(maxsize=32)
def tree_of(shape: Any, k: int) -> Tree:
    """``"balanced"`` pairs neighbours round by round, ``"ladder"`` meets the leaves one by one."""
    if shape == "ladder":
        return Tree([(k + i - 1 if i else 0, i + 1) for i in range(k - 1)])
    if shape != "balanced":
        if (leaves := count_leaves(shape)) != k:
            raise InputError(f"the tree has {leaves} leaves, but the problem has {k} choices")
        return Tree(_matches(shape, k))
    matches: list[tuple[int, int]] = []
    players = list(range(k))
    while len(players) > 1:
        pairs = list(zip(players[::2], players[1::2], strict=False))
        bye = players[2 * len(pairs) :]
        players = [k + len(matches) + i for i in range(len(pairs))] + bye
        matches += pairs
    return Tree(matches)


def count_leaves(shape: Any) -> int:
    """The number of leaves of nested pairs, which must number them from 0, once each."""
    leaves, pending = [], [shape]
    while pending:
        node = pending.pop()
        if isinstance(node, tuple) and len(node) == 2:
            pending += node
        elif isinstance(node, int) and node is not shape:
            leaves.append(node)
        else:
            raise InputError(f"a tree is one of {SHAPES} or nested pairs of leaves, not {node!r}")
    if sorted(leaves) != list(range(len(leaves))):
        raise InputError(f"a tree's leaves must be 0 to k−1, once each, not {sorted(leaves)}")
    return len(leaves)


def _matches(shape: Any, k: int) -> list[tuple[int, int]]:
    matches: list[tuple[int, int]] = []

    def number(node: Any) -> int:
        if isinstance(node, int):
            return node
        matches.append((number(node[0]), number(node[1])))
        return k + len(matches) - 1

    number(shape)
    return matches


S = TypeVar("S", bound=Problem)
T = TypeVar("T", bound=Problem)


@frozen
class TreeReduction(Reduction[S, T]):
    """The base of reductions that put a binary question at each node of a tree over the choices.

    It predicts by descending from the root, so a row costs one answer a level. A subclass calls the
    oracle once for each level, lowest first, or once for all the nodes.

    Args:
        tree: ``"balanced"``, which pairs neighbours round by round; ``"ladder"``, in which the
            winner so far meets each leaf in turn; or nested pairs of leaves such as ``((0, 1),
            2)``.
    """

    tree: Any = field(default="balanced", converter=checks.as_tuples)

    def __attrs_post_init__(self) -> None:
        if self.tree not in SHAPES:
            count_leaves(self.tree)

    @property
    def only_k(self) -> int | None:
        return None if self.tree in SHAPES else count_leaves(self.tree)

    def shape(self, k: int) -> Tree:
        """The tree for ``k`` choices."""
        return tree_of(self.tree, k)

    def depth(self, k: int) -> Term:
        """The depth of the tree for ``k`` choices, as a symbol to use in a bound."""
        return symbol("depth", self.shape(k).depth, "the tree's depth, ⌈log₂k⌉ if it is balanced")

    def on_path(self, problem: Problem, label: Array, kind: type[T], column: str) -> T:
        """A problem with a task for each inner node, where a row joins the nodes above its label.

        Args:
            problem: The source problem.
            label: Each row's leaf.
            kind: The class of the new problem.
            column: Its target column, which gets 0 if the leaf is on the node's left and else 1.
        """
        tree = self.shape(problem.k)
        path = tree.paths[label]
        names = tree.names(tree.inner_nodes, problem.name)
        into, side = tree.parent[path] - tree.k, tree.side[path]
        return problem.branch(kind, names, into=into, where=path != tree.root, **{column: side})

    def decode(self, answers: Answers) -> Array:
        tree = self.shape(answers.k)
        node = np.full(len(answers), tree.root)
        for level in reversed(range(tree.depth)):
            call, first = _place(tree, answers, level)
            here = (node >= tree.levels[level].start).nonzero()[0]  # The others had a bye.
            asked = node[here]
            node[here] = tree.children[asked, answers.take(here).at(asked - first, call)]
        return node

    def scores(self, answers: Answers) -> Array:
        """Minus each leaf's rank by ``answers``. A winning side ranks wholly above a losing one."""
        tree = self.shape(answers.k)
        ahead = np.zeros((len(answers), tree.root + 1))
        for level in reversed(range(tree.depth)):
            call, first = _place(tree, answers, level)
            nodes = np.array(tree.levels[level])
            right_won = answers.of(nodes - first, call)
            left, right = tree.children[nodes].T
            ahead[:, left] = ahead[:, nodes] + tree.size[right] * right_won
            ahead[:, right] = ahead[:, nodes] + tree.size[left] * (1 - right_won)
        return 0.0 - ahead[:, : tree.k]


def _place(tree: Tree, answers: Answers, level: int) -> tuple[int, int]:
    """The call that answers a level, and the node that is its branch 0."""
    return (level, tree.levels[level].start) if len(answers.solutions) > 1 else (0, tree.k)

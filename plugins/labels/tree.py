"""The probabilistic label tree."""

from collections.abc import Iterator
from math import prod
from typing import Any, ClassVar, Self, cast

import numpy as np
from attrs import evolve, field, frozen
from attrs.validators import optional

from reductions.core import (
    Answers,
    Array,
    Bound,
    Decoded,
    M,
    Multiclass,
    Names,
    Oracle,
    Query,
    R,
    Reduction,
    Regression,
    checks,
    derive_seed,
    divide,
    settled,
    solve,
    sqrt,
    subtask,
    symbol,
)
from reductions.plugins.labels.kinds import LabelSet, TopLabels
from reductions.plugins.labels.search import Search
from reductions.plugins.labels.shape import Profiles, Shape, learned, widths_for

_SOURCE = "derived here: a score errs by at most the sum of the errors on its path"
_smoothing = checks.argument("a number from 0 to 1", checks.is_share)


@frozen
class LabelTree(Reduction[Any, Regression]):
    """Learns very many labels or classes with a tree, so that a row meets only a few of them.

    Labels whose rows have similar features share a subtree. Each node regresses "a label below me
    is on", on the rows where its parent is on, and a label's score is the product along its path.

    With depth ``H`` and exact search, the regret in accuracy, or in precision at any ``n``, is at
    most ``√(2H·M·R)``. A beam or smoothing voids the bound.

    Args:
        width: The most children of a node above the last. It is rounded down to a power of 2.
        leaf: The most labels under a last node.
        beam: How many nodes a search keeps at each level. Labels under the others score 0. By
            default the search is exact.
        smoothing: Above the last level, an estimate is moved this share of the way to 1. Those
            nodes then count for less, which helps where most classes have only a few rows.

    Examples:
        >>> import reductions as rd
        >>> model = rd.MultilabelClassifier(LabelTree(width=2, leaf=2), "table")
        >>> model.fit([[0], [1]], [[1, 0, 1, 0], [0, 1, 0, 1]]).predict_top([[1]], 2).tolist()
        [[1, 3]]
    """

    kinds: ClassVar[dict[Any, Any]] = dict.fromkeys([LabelSet, Multiclass, TopLabels], Regression)

    width: int = field(default=16, validator=checks.several)
    leaf: int = field(default=200, validator=checks.several)
    beam: int | None = field(default=None, validator=optional(checks.count))
    smoothing: float = field(default=0.0, validator=_smoothing)
    shape: Any = settled()
    answer: tuple[int, ...] | None = settled()
    """The shape of a row's best labels, or ``None`` if it answers with every label's score."""

    @property
    def default_learner(self) -> Oracle:
        """The base learner of a model that names none."""
        from reductions.plugins.learners import NodeLearner

        return NodeLearner()

    @property
    def only_k(self) -> int | None:
        return None if self.shape is None else int(self.shape.labels.max()) + 1

    def settle(self, problem: Any, seed: int) -> Self:
        return self.settled_by(self.summarise(problem), seed)

    def summarise(self, problem: Any) -> "_Census":
        """What the shape is learned from, for the rows of ``problem``."""
        best = (problem.n,) if isinstance(problem, TopLabels) else ()
        answer = None if isinstance(problem, LabelSet) else best
        if problem.k <= self.leaf:
            return _Census(problem.k, answer, None)
        row, label = _occurrences(problem)
        profiles = Profiles.of(problem.X, problem.rows[row], label, problem.mass[row], problem.k)
        return _Census(problem.k, answer, profiles)

    def settled_by(self, summary: "_Census", seed: int) -> Self:
        profiles, widths = summary.profiles, widths_for(summary.k, int(self.width), int(self.leaf))
        shape = learned(profiles, widths, seed) if profiles else Shape(widths, np.arange(summary.k))
        return evolve(self, shape=shape, answer=summary.answer)

    def train(self, problem: Any, oracle: Oracle, seed: int) -> "LabelSearch":
        levels = enumerate(self._levels(problem))
        solutions = (solve(problem, table, oracle, derive_seed(seed, i)) for i, table in levels)
        return LabelSearch(self, problem.k, tuple(solutions))

    def _levels(self, problem: Any) -> Iterator[Regression]:
        """For each level, a table whose rows each stand for all the children of one node."""
        row, label = _occurrences(problem)
        leaf, nodes = self.shape.leaves()[label], 1
        for level, width in enumerate(self.shape.widths):
            parent, child = np.divmod(leaf // self.shape.leaves_under(level), width)
            # The root is on in every row, even in one without labels.
            on = np.unique(row * nodes + parent) if level else np.arange(len(problem))
            checks.size(len(on) * width / 8, f"{len(on):,} rows in {width:,} subproblems")
            target = np.zeros((len(on), width), dtype=np.int8)
            target[on.searchsorted(row * nodes + parent), child] = 1
            (own, node), nodes = np.divmod(on, nodes), nodes * width
            yield problem.recast(
                Regression,
                rows=problem.rows[own],
                mass=problem.mass[own],
                task=subtask(problem.task[own], node * width, nodes),
                tasks=problem.tasks.split(Names(nodes, f"node {level + 1}.{{}}".format)),
                target=target if width > 1 else target[:, 0],
                width=width,
            )

    @property
    def search(self) -> Search:
        """What finds labels in the settled tree."""
        return Search(self.shape, self.beam, self.smoothing)

    def scores(self, answers: Answers) -> Array:
        return self.search.scores(answers)

    def probabilities(self, answers: Answers) -> Array:
        scores = self.scores(answers)
        if self.answer != ():
            return scores
        scores[~scores.any(axis=1)] = 1
        return divide(scores, scores.sum(axis=1, keepdims=True))

    def top(self, answers: Answers, n: int) -> Array:
        return self.search.top(answers, n)

    def decode(self, answers: Answers) -> Array:
        if self.answer is None:
            return self.scores(answers)
        return self.top(answers, prod(self.answer)).reshape(len(answers), *self.answer)

    def bound(self, problem: Any) -> Bound:
        widths = widths_for(problem.k, int(self.width), int(self.leaf))
        most = int(np.bincount(_occurrences(problem)[0]).max(initial=1))
        asked = sum(min(most, prod(widths[:level])) * each for level, each in enumerate(widths))
        meaning, is_set = "the most nodes that one row trains", not isinstance(problem, Multiclass)
        mass = symbol("N", asked, meaning, measured=is_set and len(widths) > 1)
        if self.beam or self.smoothing:
            return Bound(mass=mass, conditions="a bound needs exact search, without smoothing")
        regret = sqrt(2 * symbol("H", len(widths), "the depth of the tree") * M * R)
        if isinstance(problem, LabelSet):
            # A node's error reaches every leaf under it, so Cauchy–Schwarz weights it by those.
            weight = sum(prod(widths[level + 1 :]) for level in range(len(widths)))
            regret = symbol("W", weight, "the leaves under a node, summed along a path") * R
        return Bound(regret=regret, mass=mass, conditions="exact search", source=_SOURCE)


@frozen(eq=False)
class LabelSearch(Decoded):
    """A trained `LabelTree`, which can list a row's likely labels without scoring them all."""

    def above(self, query: Query, floor: float) -> Any:
        """A sparse row for each question of ``query``, with 1 where a score is above ``floor``."""
        from scipy import sparse

        row, label, _ = cast(LabelTree, self.reduction).search.above(self.answers(query), floor)
        return sparse.csr_matrix((np.ones(len(row), int), (row, label)), shape=(len(query), self.k))


@frozen(eq=False)
class _Census:
    """All that settling needs of some rows. A tree of one level needs no ``profiles``."""

    k: int
    answer: tuple[int, ...] | None
    profiles: Profiles | None

    def __add__(self, other: "_Census") -> "_Census":
        if self.profiles and other.profiles:
            return evolve(self, profiles=self.profiles + other.profiles)
        return self


def _occurrences(problem: Any) -> tuple[Array, Array]:
    """The row of the table and the label, for each label of each row."""
    if isinstance(problem, Multiclass):
        return np.arange(len(problem)), problem.label
    row, label = problem.vector.nonzero()
    return row.astype(np.intp), label

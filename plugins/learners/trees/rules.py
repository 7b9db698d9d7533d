"""A shallow tree that is fitted directly on costs: a policy tree."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from attrs import field, frozen

from reductions import core
from reductions.core import Array, ChainError, Choice, Predictor, Query, checks, divide, groups
from reductions.plugins.learners.numerics import as_matrix
from reductions.plugins.learners.trees.arrays import TreeArrays
from reductions.plugins.learners.trees.splits import NO_SPLIT, Splits, full_trees

_DEEPEST = 8
_BINS = 128
_COLUMNS_AHEAD = 16
"""The most columns that are tried as a node's split while looking one level further down."""
_STRIDE = 8
"""The best column's thresholds are tried at this spacing, and then one by one around the best."""
_ROUNDING = 1e-9
_share = checks.argument("from 0 to 1", checks.is_share)


class Leaf(NamedTuple):
    """A region of the features, and what is chosen there.

    Attributes:
        ranges: For each column that is tested, its values lie above the first number and at or
            below the second. Either may be infinite.
        choice: The choice of least cost.
        share: The region's share of the training mass.
        scores: Minus the mean cost of each choice there.
    """

    ranges: dict[int, tuple[float, float]]
    choice: int
    share: float
    scores: Array


@frozen(eq=False)
class RuleTrees(Predictor):
    """A full tree for each task, whose leaves score each choice by minus its mean cost.

    Args:
        trees: The tree of each task.
        shares: Each leaf's share of its task's training mass, indexed ``[task, leaf]``.
    """

    trees: tuple[TreeArrays, ...]
    shares: Array

    def predict(self, query: Query) -> Array:
        allowed = True if query.allowed is None else query.allowed
        return np.asarray(np.where(allowed, self.scores(query), -np.inf).argmax(axis=1))

    def scores(self, query: Query) -> Array:
        scores = np.zeros((len(query), self.trees[0].values.shape[1]))
        for task, asked in groups(query.task):
            X = core.take_rows(as_matrix(query.X), query.rows[asked])
            for rows, _, values in self.trees[task].leaf_values(X):
                scores[asked[rows]] = values
        return scores

    def leaves(self, task: int = 0) -> list[Leaf]:
        """The regions of the tree for ``task``, left to right, merging siblings that agree."""
        self.trees[task].check()
        return list(self._below(task, 0, {}))

    def _below(
        self, task: int, node: int, ranges: dict[int, tuple[float, float]]
    ) -> Iterator[Leaf]:
        tree = self.trees[task]
        if (leaf := node - len(tree.thresholds)) >= 0:
            scores = tree.values[leaf]
            yield Leaf(ranges, int(scores.argmax()), float(self.shares[task, leaf]), scores)
            return
        column, threshold = int(tree.features[node]), float(tree.thresholds[node])
        if threshold == np.inf:
            yield from self._below(task, 2 * node + 1, ranges)
            return
        low, high = ranges.get(column, (-np.inf, np.inf))
        found = [
            *self._below(task, 2 * node + 1, {**ranges, column: (low, min(high, threshold))}),
            *self._below(task, 2 * node + 2, {**ranges, column: (max(low, threshold), high)}),
        ]
        if len({each.choice for each in found}) == 1:
            share = sum(each.share for each in found)
            scores = divide(sum(each.share * each.scores for each in found), share)
            found = [Leaf(ranges, found[0].choice, share, scores)]
        yield from found


@frozen
class Rules(core.Oracle):
    """A shallow tree whose leaves each make the choice of least total cost.

    It learns any problem that is answered by a choice. After ``DoublyRobust`` it is a policy tree
    (Athey and Wager, 2021). Each split is chosen for the cost that it saves together with the best
    splits just below it, so it also finds columns that matter only in pairs. Thresholds are round
    numbers, at most 128 to a column. Of a sparse ``X``, the 1,000 fullest columns are used.
    Where rows allow only some choices, a leaf ranks each by the rows that allow it.

    Args:
        depth: The most conditions in a rule, from 1 to 8. There are at most ``2**depth`` rules.
        min_share: The least share of the training mass that a rule may cover.
        significance: About the chance that noise alone splits a node. A split must separate rows
            whose cost differences are unlike, by a test at this level over all the splits tried.
            1 turns the test off, as suits a few rows of exact costs.

    Example:
        >>> import reductions as rd
        >>> age = np.arange(20, 60).repeat(10)[:, None]
        >>> action = np.tile(["call", "mail"], 200)
        >>> y = rd.feedback(action, (action == "call") == (age[:, 0] > 45), propensity=0.5)
        >>> policy = rd.PolicyLearner(estimator=rd.Rules(depth=1), random_state=0).fit(age, y)
        >>> [(rule.condition, rule.action) for rule in policy.rules()]
        [('x0 ≤ 45', 'mail'), ('x0 > 45', 'call')]
    """

    depth: int = field(
        default=2,
        validator=checks.argument(
            f"a whole number from 1 to {_DEEPEST}", lambda n: checks.is_count(n) and n <= _DEEPEST
        ),
    )
    min_share: float = field(default=0.01, validator=_share)
    significance: float = field(default=0.05, validator=_share)
    needs_numbers = takes_sparse = respects_allowed = True

    def train(self, problem: core.Problem, seed: int) -> Predictor:
        if not isinstance(problem, Choice):
            raise ChainError(
                f"the chain ends in a {problem.kind} problem, but rules learn a choice from costs "
                "or labels; for a log, leave the chain out or use DoublyRobust"
            )
        X = as_matrix(problem.X)
        rows_of = dict(groups(np.where(problem.mass > 0, problem.task, len(problem.tasks))))
        fits = [
            self._fit(X, problem.take(rows_of.get(task, np.arange(0))))
            for task in range(len(problem.tasks))
        ]
        return RuleTrees(tuple(tree for tree, _ in fits), np.array([share for _, share in fits]))

    def _fit(self, X: core.Features, table: Choice) -> tuple[TreeArrays, Array]:
        costs = np.column_stack([table.loss(np.full(len(table), c)) for c in range(table.k)])
        weight = divide(table.mass, table.mass.sum())
        allowed = getattr(table, "allowed", None)
        counted = weight[:, None] * (1.0 if allowed is None else allowed)
        if allowed is not None:  # Splits are judged as if a barred choice led to the usual best.
            instead = np.where(allowed, _mean_costs(costs, counted), np.inf).argmin(axis=1)
            costs = np.where(allowed, costs, costs[np.arange(len(costs)), instead, None])
        level = 1.0 if table.exact else self.significance
        nodes, tests = [np.arange(len(table))], []
        for depth in range(self.depth, 0, -1):
            parents, nodes = nodes, []
            for rows in parents:
                test, right = (0, np.inf), np.zeros(len(rows), dtype=bool)
                if len(rows) > 1 and len(splits := Splits.of(X, table.rows[rows], _BINS)):
                    search = _Search(splits, costs[rows], weight[rows], self.min_share, level)
                    split = search.looking_ahead() if depth > 1 else search.greedy()
                    test, right = splits.test(split), splits.goes_right(split)
                tests.append(test)
                nodes += [rows[~right], rows[right]]
        shares = np.array([weight[rows].sum() for rows in nodes])
        scores = -np.array([_mean_costs(costs[rows], counted[rows]) for rows in nodes])
        return full_trees([tests], scores[None], X.shape[1]), shares


def _mean_costs(costs: Array, weight: Array) -> Array:
    """Each choice's, by the rows' weights for it. One without any is dearer than the rest."""
    total = np.broadcast_to(weight.sum(axis=0), costs.shape[1])
    means = divide((weight * costs).sum(axis=0), total)
    if total.all() or not total.any():
        return means
    dearest = means[total > 0].max()
    return np.where(total > 0, means, dearest + 1e-6 * (1 + abs(dearest)))


class _Search:
    """Finds the split of one node."""

    def __init__(
        self, splits: Splits, costs: Array, weight: Array, min_share: float, level: float
    ) -> None:
        self.splits, self.min_share, self.level, self.k = splits, min_share, level, costs.shape[1]
        # Only differences between choices matter, and they are far less noisy than the costs.
        excess = costs - costs[:, [(weight @ costs).argmin()]]
        self.figures = weight[:, None] * np.column_stack([np.ones(len(costs)), excess, excess**2])
        self.row_mass = weight @ weight / weight.sum()
        self.negligible = _ROUNDING * (weight @ abs(excess)).max()
        # Neighbouring thresholds make nearly the same test, so they count for less than one each.
        self.tests = np.sqrt(np.bincount(splits.column)).sum() * max(self.k - 1, 1)
        saving, contrast = self._measure(np.zeros(len(costs), dtype=np.intp), 1)
        self.saving, self.contrast = saving[0], contrast[0]

    def greedy(self) -> int:
        """The significant split that saves most."""
        saving = np.where(self._significant(self.contrast, self.tests), self.saving, 0)
        return int(saving.argmax()) if saving.max() > self.negligible else NO_SPLIT

    def looking_ahead(self) -> int:
        """The split that saves most together with the best split of each of its sides."""
        possible = np.flatnonzero(np.isfinite(self.saving))
        columns = {column: possible[at] for column, at in groups(self.splits.column[possible])}
        promising = sorted(columns.values(), key=lambda own: -self.contrast[own].max())
        savings: dict[int, float] = {}

        def best_after(more: Array) -> int:
            savings.update({s: self._two_levels(s) for s in more.tolist() if s not in savings})
            # Of equal savings, take the one that does most at once and so needs the fewest rules.
            near = max(savings.values()) - self.negligible
            return max((s for s in savings if savings[s] >= near), key=self.saving.__getitem__)

        for own in promising[:_COLUMNS_AHEAD]:
            best = best_after(
                own[[self.saving[own].argmax(), self.contrast[own].argmax(), len(own) // 2]]
            )
        if not promising or savings[best] <= self.negligible:
            return NO_SPLIT
        own = columns[int(self.splits.column[best])]
        best = best_after(own[::_STRIDE])
        return best_after(own[abs(own - best) < _STRIDE])

    def _two_levels(self, split: int) -> float:
        saving, contrast = self._measure(self.splits.goes_right(split).astype(np.intp), 2)
        stands_alone = self._significant(self.contrast[split], self.tests)
        if stands_alone:
            significant = self._significant(contrast, 2 * self.tests)
        else:  # It is one of many such splits, and must reveal something that was hidden before.
            significant = self._significant((contrast - self.contrast).clip(min=0), self.tests**2)
        below = np.where(significant, saving, 0).max(axis=1).clip(min=0)
        return float(self.saving[split] + below.sum()) if stands_alone or below.any() else 0.0

    def _measure(self, cell: Array, cells: int) -> tuple[Array, Array]:
        """By cell and split: the cost saved, and the largest squared z-score between its sides."""
        one, both = self.splits.sums(cell, cells, self.figures)
        sides, excess, squares = (one, both - one), slice(1, self.k + 1), slice(self.k + 1, None)
        least = max(self.min_share, 2 * _ROUNDING) - _ROUNDING
        allowed = np.minimum(*(side[0] for side in sides)) >= least
        saving = both[excess].min(axis=0) - sum(side[excess].min(axis=0) for side in sides)
        mean = divide(both[excess], both[0])
        pooled = (divide(both[squares], both[0]) - mean**2) * sum(divide(1, s[0]) for s in sides)
        # Each side's own spread counts where it is larger, so that an outlier is no evidence.
        apart = sum(
            divide(s[squares] - 2 * mean * s[excess] + mean**2 * s[0], s[0] ** 2) for s in sides
        )
        left, right = (divide(side[excess], side[0]) for side in sides)
        variance = self.row_mass * np.maximum(pooled, apart) + (_ROUNDING * 1e3 * mean) ** 2
        # A choice that is best nowhere is no reason to split, however its cost varies.
        choices = np.arange(self.k)[:, None, None]
        wins = allowed & ((left.argmin(axis=0) == choices) | (right.argmin(axis=0) == choices))
        contrast = (divide((left - right) ** 2, variance) * wins.any(axis=2)[..., None]).max(axis=0)
        return np.where(allowed, saving, -np.inf), np.where(allowed, contrast, 0)

    def _significant(self, contrast: Array, tests: float) -> Array:
        from scipy.special import chdtri

        return np.asarray(contrast >= (chdtri(1, self.level / tests) if self.level < 1 else 0))

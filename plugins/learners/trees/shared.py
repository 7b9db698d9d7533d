"""Regressors in which all tasks share the same trees, and each leaf has a value for every task.

Where the tasks are actions, each has only its own rows, but they tend to differ along the same
features. Sharing finds those with all the rows, and the cost hardly grows with the actions.
"""

from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from reductions import core
from reductions.core import Array, Oracle, Predictor, Problem, Query, Regression, checks, sum_by
from reductions.plugins.learners.margins import regression_table
from reductions.plugins.learners.numerics import as_matrix, fullest_columns
from reductions.plugins.learners.trees.arrays import LEAF, TreeArrays, TreeEnsemble, as_arrays
from reductions.plugins.learners.trees.splits import NO_SPLIT, Splits, full_trees, round_thresholds

_BINS = 32
_PRIOR_ROWS = 10
"""A leaf's value for a task is shrunk as if by this many rows whose residual is 0."""
_MOST_LEAVES = 400
_MOST_VALUES = 20_000
"""Of one tree of a forest: its leaves times the tasks."""
_MOST_GAINS = 20_000
_MOST_TRIED = 24
"""Columns at each split of a forest, of which a third are tried if that is fewer."""
_MOST_SPARSE_COLUMNS = 100
_FEWEST_BASELINE_ROWS = 300
"""With fewer, the tenth that decides when to stop is too small to tell."""
_MOST_BASELINE_ROWS, _MOST_BASELINE_LEAVES = 100_000, 2400
_rate = checks.argument("above 0 and at most 1", lambda x: checks.is_finite(x) and 0 < x <= 1)
_not_negative = checks.argument("0 or more", lambda x: checks.is_finite(x) and x >= 0)


@frozen(eq=False)
class SharedTrees(Predictor):
    """Answers a task's intercept plus its value in the leaf that each tree reaches."""

    intercepts: Array
    trees: TreeArrays | None = None
    unit: float = 1.0
    """What the leaves' values are multiples of."""

    def predict(self, query: Query) -> Array:
        return self.predict_grid(query, np.zeros(1, dtype=np.intp))[:, 0]

    def predict_grid(self, query: Query, offsets: Array) -> Array:
        tasks = query.task[:, None] + offsets
        answers = self.intercepts[tasks]
        if self.trees is not None:
            for block in core.block_slices(len(query), len(self.intercepts)):
                X = core.take_rows(as_matrix(query.X), query.rows[block])
                sums = np.zeros((X.shape[0], len(self.intercepts)), self.trees.values.dtype)
                for rows, _, values in self.trees.leaf_values(X):
                    sums[rows] += values
                own = np.take_along_axis(sums, tasks[block], 1)
                answers[block] += self.unit * own.astype(float)
        return np.asarray(answers)


@frozen
class SharedBoosting(Oracle):
    """Gradient boosting of shallow trees that all tasks share, for regression on noisy targets.

    A leaf moves a task's estimate only by as much as its residuals there exceed their noise (soft
    thresholding). So a task that a split does not concern is left alone, and so is a lone outlier.
    Of a sparse ``X``, only the 1,000 fullest columns are split on.

    Args:
        rounds: The most trees. It stops sooner if no leaf stands out from the noise.
        depth: The levels of splits in each tree.
        rate: The share of each tree's values that is kept.
        noise: The standard errors by which each leaf's value is pulled towards 0.
    """

    rounds: int = field(default=30, validator=checks.count)
    depth: int = field(default=2, validator=checks.count)
    rate: float = field(default=0.3, validator=_rate)
    noise: float = field(default=1.0, validator=_not_negative)
    needs_numbers = needs_scaling = takes_sparse = True

    def train(self, problem: Problem, seed: int) -> Predictor:
        table, weight, means = regression_table(problem, type(self).__name__)
        residual = table.target - means[table.task]
        if not residual.any():
            return SharedTrees(means)
        splits, tasks = Splits.of(table.X, table.rows, _BINS), len(means)
        tests, values = [], []
        for _ in range(self.rounds if len(splits) else 0):
            figures = np.column_stack([weight, weight * residual, (weight * residual) ** 2])
            chosen, leaf = self._grow(splits, table.task, tasks, figures)
            cell = leaf * tasks + table.task
            mass, total, squares = sum_by(cell, figures, 2**self.depth * tasks).T
            step = self.rate * np.sign(total) * self._excess(total, squares) / (mass + _PRIOR_ROWS)
            if not step.any():
                break
            residual = residual - step[cell]
            tests.append([splits.test(split) for split in chosen])
            values.append(step.reshape(-1, tasks))
        trees = full_trees(tests, np.array(values), splits.n_features) if tests else None
        return SharedTrees(means, trees)

    def _grow(
        self, splits: Splits, task: Array, tasks: int, figures: Array
    ) -> tuple[list[int], Array]:
        """A tree's splits, level by level, and each row's leaf."""
        chosen: list[int] = []
        node = np.zeros(len(task), dtype=np.intp)
        for level in range(self.depth):
            side, total = splits.sums(node * tasks + task, 2**level * tasks, figures)
            gain = self._gain(side) + self._gain(total - side) - self._gain(total)
            gain = gain.reshape(2**level, tasks, -1).sum(axis=1)
            best = np.where(gain.max(axis=1) > 0, gain.argmax(axis=1), NO_SPLIT).tolist()
            right = np.stack([splits.goes_right(split) for split in best])
            chosen, node = chosen + best, 2 * node + right[node, np.arange(len(node))]
        return chosen, node

    def _gain(self, sums: Array) -> Array:
        mass, total, squares = sums
        return np.asarray(self._excess(total, squares) ** 2 / (mass + _PRIOR_ROWS))

    def _excess(self, total: Array, squares: Array) -> Array:
        return np.asarray(np.maximum(abs(total) - self.noise * np.sqrt(abs(squares)), 0))


@frozen
class GainForest(Oracle):
    """Extremely randomised trees that learn which task the gains in each region belong to.

    A row's gain is how far its target lies above the mean of all tasks. Only rows with a gain are
    fitted, with their task as the class, so one action's success counts against all the others.
    That suits logs in which one action is right for each row. Its answers rank the tasks, but are
    not estimates of their targets in general: a task with a wider spread has more gains. Of a
    sparse ``X``, only the 100 fullest columns are split on.

    Args:
        trees: How many to average.
    """

    trees: int = field(default=60, validator=checks.count)
    needs_numbers = needs_scaling = takes_sparse = True

    def train(self, problem: Problem, seed: int) -> Predictor:
        from sklearn.ensemble import ExtraTreesClassifier  # Slow to import.

        table, weight, means = regression_table(problem, type(self).__name__)
        gain = (table.target - np.average(table.target, weights=table.mass)).clip(min=0)
        gain *= weight / np.bincount(table.task)[table.task]
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(gain))[:_MOST_GAINS]
        winners = np.unique(table.task[rows])
        if len(winners) < 2:
            return SharedTrees(means)
        if len(rows) < 2 * len(winners):
            rows = np.tile(rows, 2)  # The same trees, without a warning that classes are so many.
        leaves = min(max(_MOST_VALUES // len(means), 16), _MOST_LEAVES)
        tried = min(max(table.X.shape[1] // 3, 1), _MOST_TRIED)
        forest = ExtraTreesClassifier(
            self.trees, max_features=tried, max_leaf_nodes=leaves, n_jobs=1, random_state=seed
        )
        fitted = _fit_dense(forest, table.take(rows), table.task[rows], gain[rows] / gain.max())
        values = np.zeros((len(fitted.trees.values), len(means)), dtype=np.float32)
        values[:, winners] = fitted.trees.values
        usual = sum_by(table.task, gain, len(means))
        return SharedTrees(
            means - usual, evolve(fitted.trees, values=values), float(gain.sum() / self.trees)
        )


def _fit_dense(model: Any, table: Problem, *targets: Array, bins: int = 0) -> TreeEnsemble:
    """scikit-learn's trees on a table's rows, as arrays. Sparse rows lose their emptier columns.

    With ``bins``, thresholds are round numbers. Boosting's own would be values of training rows.
    """
    X = core.take_rows(as_matrix(table.X), table.rows)
    columns = fullest_columns(X, _MOST_SPARSE_COLUMNS)
    values = core.dense(X[:, columns])
    if bins:
        cuts = [_cuts(column, bins) for column in values.T]
        values = np.column_stack([*map(np.searchsorted, cuts, values.T)])
    fitted = as_arrays(model.fit(values, *targets))
    assert fitted is not None
    if bins:
        places = zip(
            fitted.trees.features[fitted.trees.features != LEAF],
            fitted.trees.thresholds,
            strict=True,
        )
        thresholds = np.array([cuts[column][int(place)] for column, place in places], float)
        fitted = evolve(fitted, trees=evolve(fitted.trees, thresholds=thresholds))
    features = np.where(fitted.trees.features == LEAF, LEAF, columns[fitted.trees.features])
    trees = evolve(fitted.trees, n_features=X.shape[1], features=features.astype(np.int32))
    return evolve(fitted, trees=trees)


def _cuts(values: Array, bins: int) -> Array:
    """Round numbers near ``bins`` quantiles, and as many at even steps, which serve the tails."""
    cuts = round_thresholds(values, False, bins)
    if len(cuts) > bins // 2:
        even = np.linspace(values.min(), values.max(), bins)
        cuts = np.union1d(cuts, round_thresholds(even, False, bins))
    return np.append(cuts, np.inf)


@frozen(repr=False)
class BaselineBoosting(Oracle):
    """Histogram gradient boosting with early stopping, for a regression with one task.

    It favours speed, since an imperfect baseline costs variance but no bias. It ignores mass, which
    makes scikit-learn's binning twenty times slower, and takes a sample of a long log and the
    fullest columns of a sparse one.

    Args:
        leaves: The most in a tree. Smaller trees may be more in number.
        rate: The share of each tree's values that is kept.
    """

    leaves: int = field(default=12, validator=checks.several)
    rate: float = field(default=0.15, validator=_rate)
    needs_numbers = needs_scaling = takes_sparse = True

    def __repr__(self) -> str:
        changed = "" if self == BaselineBoosting() else f"leaves={self.leaves}, rate={self.rate}"
        return f"BaselineBoosting({changed})"

    def train(self, problem: Problem, seed: int) -> Predictor:
        assert isinstance(problem, Regression)
        if len(problem) < _FEWEST_BASELINE_ROWS or not np.ptp(problem.target):
            return SharedTrees(problem.best(problem.task, 1))
        from sklearn.ensemble import HistGradientBoostingRegressor  # Slow to import.

        order = np.random.default_rng(seed).permutation(len(problem))
        table = problem.take(order[:_MOST_BASELINE_ROWS])
        model = HistGradientBoostingRegressor(
            max_iter=_MOST_BASELINE_LEAVES // self.leaves + 1,
            learning_rate=self.rate,
            max_leaf_nodes=self.leaves,
            min_samples_leaf=10,
            early_stopping=True,
            random_state=seed,
        )
        # Stopping and splitting have absolute tolerances, so the targets' units must not show.
        unit = float(table.target.std()) or 1.0
        fitted = _fit_dense(
            model, table, table.target / unit, bins=min(len(table) // checks.FEW_ROWS, 126)
        )
        return SharedTrees(unit * fitted.baseline[0], fitted.trees, unit)

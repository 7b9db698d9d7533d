"""The ridge learners, and the measuring of the moments from which linear learners update."""

from functools import partial
from typing import Any, cast

import numpy as np
from attrs import field, frozen

from reductions import core
from reductions.core import Array, Features, Predictor, Problem, Regression, statistics_of
from reductions.plugins.learners import numerics
from reductions.plugins.learners.linear.hyperplanes import Hyperplanes, assemble
from reductions.plugins.learners.linear.lazy_rows import is_wide
from reductions.plugins.learners.linear.least_squares import (
    centred_moments,
    fit_grouped,
    fit_ridge,
    grouped,
    pooled_moments,
)
from reductions.plugins.learners.linear.moments import (
    DenseMoments,
    Moments,
    most_entries,
    require_room,
    solved,
)
from reductions.plugins.learners.margins import (
    MOST_KEPT,
    SummarisingOracle,
    Summary,
    TrainingRows,
    penalty_matrix,
    positive,
    row_counts,
)
from reductions.plugins.learners.numerics import is_mostly_zeros, stacks
from reductions.plugins.learners.workers import run_threaded


class LeastSquares(SummarisingOracle):
    """A linear learner whose loss on any rows is a quadratic, which their moments describe."""

    needs_interactions = True

    def statistics(self, problem: Problem, current: Predictor | None) -> Summary:
        training = self._training_rows(problem)
        return Summary(measure(*training.parts), training.layout)

    def train_resumable(self, problem: Problem, seed: int) -> Predictor:
        training = self._training_rows(problem)
        table, X, y, _ = training.parts
        sums = measure(*training.parts) if is_worth_measuring(table, X, y) else None
        if sums is None or not (packed := sums.packed()).is_small:
            return training.layout.predictor(self._fit(*training.parts, seed))
        # With fewer rows than features, or sparse ones, solving from the rows is quicker.
        if is_mostly_zeros(X) or len(table) < len(sums.sizes) * X.shape[1]:
            margins = self._fit(*training.parts, seed)
        else:
            margins = self._margins(Summary(sums, training.layout))
        return self._resumable(Summary(packed, training.layout), margins)

    def update(self, fitted: Predictor | None, problem: Problem, seed: int) -> Predictor:
        new, shape = self.statistics(problem, None), penalty_matrix(problem)
        if fitted is None:
            return self._resumable(new, self._margins(new, None, shape), len(problem))
        old = cast(Summary, statistics_of(fitted))
        total = old + new
        is_current = old.is_solved and total.margins is not None
        changed = new.extended_to(total.form).sums.group >= 0 if is_current else None
        return self._resumable(total, self._margins(total, changed, shape), len(problem))


@frozen
class Ridge(LeastSquares):
    """Ridge regression, which learns classes as targets of ±1.

    Each task gets the model of scikit-learn's ``Ridge(alpha)`` or ``RidgeClassifier(alpha)``. A
    model standardises dense features first.

    Args:
        alpha: The penalty on the squared length of the weights. The intercept is free.

    Example:
        >>> import reductions as rd
        >>> model = rd.ReductionClassifier("OneAgainstAll", Ridge(alpha=0.1))
        >>> model.fit([[0], [1], [3], [4]], ["a", "a", "b", "b"]).predict([[5]]).tolist()
        ['b']
    """

    alpha: float = field(default=1.0, validator=positive)

    def _fit(self, problem: Any, X: Features, y: Array, per_task: int, seed: int) -> Predictor:
        fits = fit_grouped(problem, X, y, per_task, self.alpha)
        jobs = [] if fits else [*stacks(problem, X, y, per_task)]
        fits += run_threaded(partial(fit_ridge, alpha=self.alpha), X, jobs)
        return assemble(fits, problem, per_task)

    def _margins(
        self, total: Summary, changed: Array | None = None, shape: Any = None
    ) -> Hyperplanes:
        return solved(total.sums, total.sums.penalties(self.alpha), total.margins, changed, shape)


@frozen
class PlainRidge(LeastSquares):
    """Ridge regression as the PECOC note writes it: ``w = (mean(x·xᵀ) + penalty·I)⁻¹ mean(x·y)``.

    It takes the features as given, has no intercept, fits even a constant target, and learns only
    regression problems.

    Args:
        penalty: The penalty, which is set against the mean loss and not the total.
    """

    penalty: float = field(default=0.01, validator=positive)
    needs_scaling = False

    def _fit(self, problem: Any, X: Features, y: Array, per_task: int, seed: int) -> Predictor:
        sums = measure(problem, X, y, per_task)
        return solved(sums, np.full(len(sums.sizes), self.penalty), None, intercept=False)

    def _training_rows(self, problem: Any) -> TrainingRows:
        training = super()._training_rows(problem)
        if not isinstance(table := training.table, Regression):
            raise core.ChainError(f"plain ridge learns regression problems, not {table.kind}")
        return training

    def _margins(
        self, total: Summary, changed: Array | None = None, shape: Any = None
    ) -> Hyperplanes:
        penalty = np.full(len(total.sums.sizes), self.penalty)
        return solved(total.sums, penalty, total.margins, changed, intercept=False)


def is_worth_measuring(problem: Any, X: Features, y: Array, copies: int = 1) -> bool:
    """Whether that many ``copies`` of the moments may be small enough for a model to keep."""
    allowance = 1
    if is_mostly_zeros(X):
        allowance = 4  # Sparse rows repeat pairs of features, so their estimate is too high.
    elif isinstance(X, np.ndarray) and copies == 1:
        sample = X[:: 1 + len(X) // 64]
        allowance = 16 if 3 * np.count_nonzero(sample) < sample.size else 1  # They may pack.
    return not is_wide(X) and copies * most_entries(problem, X, y) <= allowance * MOST_KEPT


def measure(problem: Any, X: Features, y: Array, per_task: int) -> Moments:
    """The moments of ``y``, which has a column for each function that a row trains."""
    counts, width = np.bincount(problem.task, row_counts(problem)), X.shape[1]
    firsts = np.flatnonzero(counts)
    mass = np.bincount(problem.task, problem.mass)[firsts]
    sizes = np.column_stack([counts[firsts], mass, mass]).astype(float)
    group = np.full(len(problem.tasks) * per_task, -1)
    functions = firsts[:, None] * per_task + np.arange(y.shape[1])
    group[functions] = np.arange(len(firsts))[:, None]
    if is_mostly_zeros(X):
        from reductions.plugins.learners.linear.sparse_moments import measure_sparse  # Uses SciPy.

        return measure_sparse(problem, X, y, per_task, group, sizes)
    require_room(len(firsts), width)
    mean_x, products = np.empty((len(firsts), width)), np.empty((len(firsts), width, width))
    mean_y, cross = np.zeros(len(group)), np.zeros((len(group), width))
    pooled = grouped(problem, X, y, per_task)
    gram_size = width if (np.bincount(problem.task)[firsts] < width).any() else 0
    table, jobs = pooled or (X, [*stacks(problem, X, y, per_task, gram_size)])
    results = run_threaded(pooled_moments if pooled else _dense_moments, table, jobs)
    for stack, found in zip(jobs, results, strict=True):
        gram, moments, centre, mean_y[stack.outputs], weight = found
        own = group[stack.outputs[:, 0]]
        gram /= weight
        mean_x[own], products[own], cross[stack.outputs] = centre[:, 0], gram, moments.mT / weight
    numerics.require_finite(np.einsum("gii->gi", products))
    return DenseMoments(group, sizes, mean_x, products, mean_y, cross)


def _dense_moments(X: Features, stack: numerics.TaskStack) -> tuple[Array, ...]:
    y, mean_y = stack.centred_targets()
    root = np.sqrt(stack.weight)[:, :, None]
    y *= root
    return *centred_moments(X, stack, root, y), mean_y, root.mT @ root

"""The logistic learner, and the default learner, which chooses between it and ridge."""

from functools import partial
from typing import Any, cast

import numpy as np
from attrs import evolve, field, frozen

from reductions import core
from reductions.core import Array, Features, Predictor, Problem, Statistics, dense, statistics_of
from reductions.plugins.learners.linear.hyperplanes import Hyperplanes, assemble
from reductions.plugins.learners.linear.moments import picked, solved
from reductions.plugins.learners.linear.newton import fit_logistic, narrow_stacks
from reductions.plugins.learners.linear.quadratics import (
    LabelCounts,
    LogisticRows,
    NewtonState,
    Quadratics,
    has_converged_in_passes,
    joined_values,
    measure_pass,
    next_step,
    penalties,
    two_values,
)
from reductions.plugins.learners.linear.ridge import Ridge, is_worth_measuring
from reductions.plugins.learners.margins import (
    MarginOracle,
    SigmoidReadout,
    SummarisingOracle,
    Summary,
    TrainingRows,
    penalty_matrix,
    positive,
)
from reductions.plugins.learners.numerics import is_mostly_zeros
from reductions.plugins.learners.supervision import supervision_of
from reductions.plugins.learners.workers import run_threaded

_STEPS = 20
_SETTLED = 1e-2
"""An update ends with a Newton decrement under this, where a typical row's loss is about 1."""
_ROWS_FOR_CURVATURE = 10
"""For each feature, about how many rows it takes to estimate a Hessian."""


@frozen
class Logistic(SummarisingOracle):
    """Logistic regression, which also estimates the mean of a target with two values.

    Each task gets the model of scikit-learn's ``LogisticRegression(C)``, run to convergence. An
    update fits the new rows exactly, and replaces the earlier rows' loss by a quadratic.

    Args:
        C: The inverse of the penalty: a smaller value regularises more. The intercept is free.

    Example:
        >>> import reductions as rd
        >>> model = rd.ReductionClassifier("AllPairs", Logistic(C=10))
        >>> model.fit([[0], [1], [2]], ["a", "b", "c"]).predict([[1]]).tolist()
        ['b']
    """

    C: float = field(default=1.0, validator=positive)
    minimises = "logistic"
    needs_interactions = True

    def _fit(self, problem: Any, X: Features, y: Array, per_task: int, seed: int) -> Predictor:
        if not isinstance(problem, core.Regression):
            return self._log_odds(problem, X, y > 0, per_task)
        low, high, is_high = two_values(problem, y)
        return SigmoidReadout(self._log_odds(problem, X, is_high, 1), low, high)

    def _log_odds(self, problem: Problem, X: Features, y: Array, per_task: int) -> Hyperplanes:
        jobs = narrow_stacks(problem, X, y, per_task)
        fit = partial(fit_logistic, C=self.C, is_multiclass=per_task > 1)
        return assemble(run_threaded(fit, X, jobs), problem, per_task)

    def train_resumable(self, problem: Problem, seed: int) -> Predictor:
        training = self._training_rows(problem)
        table, X, y, _ = training.parts
        if not is_worth_measuring(table, X, y[:, :1], copies=y.shape[1]):
            return training.layout.predictor(self._fit(*training.parts, seed))
        rows, labels = _labelled(training)
        planes = self._log_odds(table, X, rows.y, rows.rivals)
        margins, has_both = rows.margins(planes), labels.has_both
        curvature, targets = rows.expansion(margins, labels, lasting=False)
        if not is_mostly_zeros(X):
            curvature = _thinned(rows, curvature, _ROWS_FOR_CURVATURE * (X.shape[1] + 25), seed)
        moments = rows.moments(curvature, np.where(has_both[rows.functions], margins, targets))
        # At the minimum the loss's gradient is minus the penalty's, so it follows from the weights.
        penalty = penalties(Quadratics(moments, labels), self.C, rows.rivals)
        penalty = picked(penalty, moments.group) * has_both
        pull = picked(planes.table, np.arange(rows.count), penalty)
        pull = type(moments.cross)(pull) if core.is_sparse(moments.cross) else dense(pull)
        moments = evolve(moments, cross=moments.cross + pull).packed()
        total = Summary(Quadratics(moments, labels), training.layout)
        if not moments.is_small:
            return self._predictor(total, planes)
        return self._resumable(total, planes)

    def update(self, fitted: Predictor | None, problem: Problem, seed: int) -> Predictor:
        training = self._training_rows(problem)
        if fitted is None:
            empty = evolve(training, table=training.table.take(np.arange(0)), y=training.y[:0])
            old = self._first_pass(empty)
        else:
            old = cast(Summary, statistics_of(fitted))
        old = old.extended_to(training.layout)
        training = self._widened(training, old.form)
        rows, labels = _labelled(training, old.sums.labels)
        sums = old.sums.aligned_with(labels)
        is_stale = old.margins is None or sums.moments is not old.sums.moments
        old = evolve(old, sums=sums)
        if is_stale:
            old = evolve(old, margins=self._margins(old), is_solved=True)
        every = sums.labels + labels
        margins = self._best_margins(rows, old, every, shape := penalty_matrix(problem))
        new = Quadratics(rows.moments(*rows.expansion(margins, every, lasting=True)), labels)
        total = old + Summary(new, training.layout)
        changed = labels.has_rows if old.is_solved else None
        return self._resumable(total, self._margins(total, changed, shape), len(problem))

    def _best_margins(
        self, rows: LogisticRows, old: Summary, labels: LabelCounts, shape: Any
    ) -> Array:
        """The new rows' margins where their loss and the ``old`` quadratics are least together."""
        margins, touched = rows.margins(old.margins), np.unique(rows.functions)
        same = touched, touched, np.ones(len(touched))
        before, labels = old.sums.moments.rearranged(*same), labels.rearranged(*same)
        rows = evolve(rows, first=touched.searchsorted(rows.first), count=len(touched))
        # The old quadratics' gradient is minus the new rows', which `pull` tracks for each row.
        pull, unit = np.zeros_like(margins), core.divide(rows.total(rows.mass), rows.total(1.0))
        planes = None
        for _ in range(_STEPS if labels.has_both.any() else 0):
            curvature, targets = rows.expansion(margins, labels, lasting=False)
            sums = Quadratics(before + rows.moments(curvature, targets), labels)
            planes = solved(sums.moments, penalties(sums, self.C, rows.rivals), planes, None, shape)
            change = (rows.margins(planes) - margins) * labels.has_both[rows.functions]
            more = curvature * (targets - margins - change) - pull
            length, decrement = _step_length(rows, labels, margins, change, pull, more)
            margins, pull = margins + length * change, pull + length * more
            if (abs(decrement) <= _SETTLED * unit).all():
                break
        return margins

    def statistics(self, problem: Problem, current: Predictor | None) -> Summary:
        training = self._training_rows(problem)
        if current is None:
            return self._first_pass(training)
        before = cast(Summary, statistics_of(current))
        training = self._widened(training, before.form)
        rows, _ = _labelled(training, before.sums.labels)
        sums = measure_pass(rows, before.margins, before.sums)
        return Summary(sums, training.layout, before.margins)

    def _first_pass(self, training: TrainingRows) -> Summary:
        """The quadratics at zero, which are the same whatever labels other rows have."""
        rows, labels = _labelled(training)
        chance = 1 / max(rows.rivals, 2)
        curvature = np.full(rows.y.shape, chance * (1 - chance) if rows.rivals == 1 else chance)
        moments = rows.moments(curvature, (rows.y - chance) / curvature)
        progress = NewtonState(None, None, np.inf, 0.0)
        return Summary(Quadratics(moments, labels, progress), training.layout)

    def finish(self, total: Statistics) -> Predictor:
        total = cast(Summary, total)
        planes, sums = self._margins(total), total.sums
        if sums.progress:
            planes, progress = next_step(sums, planes, self.C, total.form.per_task)
            total = evolve(total, sums=evolve(sums, progress=progress))
        return self._resumable(total, planes)

    def has_converged(self, total: Any, previous: Statistics | None) -> bool:
        return has_converged_in_passes(total.sums, self.C, total.form.per_task)

    def _margins(
        self, total: Summary, changed: Array | None = None, shape: Any = None
    ) -> Hyperplanes:
        penalty = penalties(total.sums, self.C, total.form.per_task)
        return solved(total.sums.moments, penalty, total.margins, changed, shape)

    def _predictor(self, total: Summary, margins: Predictor) -> Predictor:
        if not total.form.k:
            margins = SigmoidReadout(margins, *total.sums.labels.values.T)
        return total.form.predictor(margins)


def _labelled(
    training: TrainingRows, earlier: LabelCounts | None = None
) -> tuple[LogisticRows, LabelCounts]:
    """The rows with labels of 0 and 1, coded consistently with the ``earlier`` ones."""
    table, form = training.table, training.layout
    rows = LogisticRows(training, training.y > 0, table.task * form.per_task, form.functions)
    if form.k:
        return rows, LabelCounts.of(rows, np.tile([0.0, 1.0], (rows.count, 1)))
    low, high, is_high = two_values(table, training.y)
    labels = LabelCounts.of(rows := evolve(rows, y=is_high), np.column_stack([low, high]))
    if earlier is None:
        return rows, labels
    values = joined_values(earlier, labels)
    rows = evolve(rows, y=training.y == values[rows.functions, 1])
    return rows, LabelCounts.of(rows, values)


def _thinned(rows: LogisticRows, curvature: Array, enough: int, seed: int) -> Array:
    """An unbiased estimate of ``curvature``, which is 0 in all but ``enough`` rows a function."""
    if len(curvature) <= enough:
        return curvature
    least = (rows.total(rows.mass * curvature) / enough)[rows.functions] / rows.mass
    is_kept = np.random.default_rng(seed).random((len(curvature), 1)) * least < curvature
    return np.asarray(np.maximum(curvature, least) * is_kept)


def _step_length(
    rows: LogisticRows, labels: LabelCounts, margins: Array, change: Array, pull: Array, more: Array
) -> tuple[Array, Array]:
    """How far each row's margins may go along ``change``, and each function's Newton decrement."""

    def slope(length: Array) -> Array:
        own = length[rows.functions]
        errors = rows.y - rows.chances(margins + own * change, labels)
        return rows.task_total(rows.mass * (pull + own * more - errors) * change)

    length, decrement = np.ones(rows.count), -slope(np.zeros(rows.count))
    for _ in range(30):
        overshot = (decrement > 0) & (slope(length) > 0.25 * decrement)
        if not overshot.any():
            break
        length[overshot] /= 2
    return length[rows.functions], decrement


@frozen
class Linear(MarginOracle, core.IncrementalOracle):
    """Logistic regression for classes, and ridge regression for numbers. It is the default.

    Args:
        C: As in `Logistic`.
        alpha: As in `Ridge`.
    """

    C: float = field(default=1.0, validator=positive)
    alpha: float = field(default=1.0, validator=positive)
    minimises = "logistic"
    needs_interactions = True

    def _fit(self, problem: Any, X: Features, y: Array, per_task: int, seed: int) -> Predictor:
        return self._for(problem)._fit(problem, X, y, per_task, seed)

    def train_resumable(self, problem: Problem, seed: int) -> Predictor:
        return self._for(problem).train_resumable(problem, seed)

    def update(self, fitted: Predictor | None, problem: Problem, seed: int) -> Predictor:
        return self._for(problem).update(fitted, problem, seed)

    def statistics(self, problem: Problem, current: Predictor | None) -> Statistics:
        return self._for(problem).statistics(problem, current)

    def finish(self, total: Statistics) -> Predictor:
        return self._for(total).finish(total)

    def has_converged(self, total: Statistics, previous: Statistics | None) -> bool:
        return self._for(total).has_converged(total, previous)

    def with_tasks(self, fitted: Predictor, source: Array) -> Predictor:
        return self._for(statistics_of(fitted)).with_tasks(fitted, source)

    def _for(self, given: Any) -> Ridge | Logistic:
        """The learner for a problem, or for statistics."""
        if isinstance(given, Summary):
            is_numeric = not given.form.k
        else:
            is_numeric = isinstance(supervision_of(given).problem, core.Regression)
        return Ridge(self.alpha) if is_numeric else Logistic(self.C)

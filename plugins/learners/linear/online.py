"""How logistic regression learns online and from partitions."""

from abc import abstractmethod
from typing import Any, cast

import numpy as np
from attrs import evolve

from reductions.core import (
    Array,
    Predictor,
    Problem,
    Statistics,
    dense,
    divide,
    is_sparse,
    statistics_of,
)
from reductions.plugins.learners.linear import passes
from reductions.plugins.learners.linear.hyperplanes import Hyperplanes
from reductions.plugins.learners.linear.measuring import is_worth_measuring
from reductions.plugins.learners.linear.moments import picked
from reductions.plugins.learners.linear.quadratics import (
    Labels,
    Quadratics,
    Rows,
    joined_values,
    penalties,
    two_values,
)
from reductions.plugins.learners.linear.resuming import solved
from reductions.plugins.learners.margins import SigmoidReadout
from reductions.plugins.learners.numerics.matrices import is_mostly_zeros
from reductions.plugins.learners.summaries import (
    Lesson,
    SummarisingOracle,
    Summary,
)

_STEPS = 20
_SETTLED = 1e-2
"""An update ends with a Newton decrement under this, where a typical row's loss is about 1."""
_ROWS_FOR_CURVATURE = 10
"""For each feature, about how many rows it takes to estimate a Hessian."""


class OnlineLogistic(SummarisingOracle):
    """Stands in for the earlier rows by a quadratic, and fits the new ones exactly."""

    C: float
    minimises = "logistic"
    needs_interactions = True

    @abstractmethod
    def _log_odds(self, problem: Problem, X: Any, y: Array, per_task: int) -> Hyperplanes:
        """The batch fit to labels that are true or false."""

    def train_resumable(self, problem: Problem, seed: int) -> Predictor:
        lesson = self._lesson(problem)
        table, X, y, _ = lesson.parts
        if not is_worth_measuring(table, X, y[:, :1], copies=y.shape[1]):
            return lesson.form.answering(self._fit(*lesson.parts, seed))
        rows, labels = _labelled(lesson)
        planes = self._log_odds(table, X, rows.y, rows.rivals)
        margins, has_both = rows.margins(planes), labels.has_both
        curvature, targets = rows.expansion(margins, labels, lasting=False)
        if not is_mostly_zeros(X):
            curvature = _thinned(rows, curvature, _ROWS_FOR_CURVATURE * (X.shape[1] + 25), seed)
        moments = rows.moments(curvature, np.where(has_both[rows.functions], margins, targets))
        # At the minimum the loss's gradient balances the penalty's, so the rows need not be asked.
        penalty = penalties(Quadratics(moments, labels), self.C, rows.rivals)
        pull = picked(
            planes.table, np.arange(rows.count), picked(penalty, moments.group) * has_both
        )
        cross = moments.cross + _like(moments.cross, pull)
        total = Summary(Quadratics(evolve(moments, cross=cross), labels), lesson.form)
        return (
            self._resumable(total, planes) if moments.is_small else self._answering(total, planes)
        )

    def update(self, fitted: Predictor | None, problem: Problem, seed: int) -> Predictor:
        lesson = self._lesson(problem)
        if fitted is None:
            none = np.arange(0)
            old = self._first_pass(evolve(lesson, table=lesson.table.take(none), y=lesson.y[none]))
        else:
            old = cast(Summary, statistics_of(fitted))
        old = old.fitting(lesson.form)
        lesson = self._lesson_in(lesson, old.form)
        rows, labels = _labelled(lesson, old.sums.labels)
        sums = old.sums.beside(labels)
        is_stale = old.margins is None or sums.moments is not old.sums.moments
        old = evolve(old, sums=sums)
        if is_stale:
            old = evolve(old, margins=self._margins(old), is_solved=True)
        every = sums.labels + labels
        margins = self._settled(rows, old, every)
        new = Quadratics(rows.moments(*rows.expansion(margins, every, lasting=True)), labels)
        total = old + Summary(new, lesson.form)
        changed = labels.has_rows if old.is_solved else None
        return self._resumable(total, self._margins(total, changed))

    def _settled(self, rows: Rows, old: Summary, labels: Labels) -> Array:
        """The new rows' margins where their loss and the ``old`` quadratics are least together."""
        margins, touched = rows.margins(old.margins), np.unique(rows.functions)
        same = touched, touched, np.ones(len(touched))
        before, labels = old.sums.moments.rearranged(*same), labels.rearranged(*same)
        rows = evolve(rows, first=touched.searchsorted(rows.first), count=len(touched))
        # The old quadratics' slope along a step follows from how the new rows pull against them.
        pull, unit = np.zeros_like(margins), divide(rows.total(rows.mass), rows.total(1.0))
        planes = None
        for _ in range(_STEPS if labels.has_both.any() else 0):
            curvature, targets = rows.expansion(margins, labels, lasting=False)
            sums = Quadratics(before + rows.moments(curvature, targets), labels)
            planes = solved(sums.moments, penalties(sums, self.C, rows.rivals), planes)
            change = (rows.margins(planes) - margins) * labels.has_both[rows.functions]
            more = curvature * (targets - margins - change) - pull
            length, decrement = _step_length(rows, labels, margins, change, pull, more)
            margins, pull = margins + length * change, pull + length * more
            if (abs(decrement) <= _SETTLED * unit).all():
                break
        return margins

    def statistics(self, problem: Problem, current: Predictor | None) -> Summary:
        lesson = self._lesson(problem)
        if current is None:
            return self._first_pass(lesson)
        before = cast(Summary, statistics_of(current))
        lesson = self._lesson_in(lesson, before.form)
        rows, _ = _labelled(lesson, before.sums.labels)
        sums = passes.measured(rows, before.margins, before.sums)
        return Summary(sums, lesson.form, before.margins)

    def _first_pass(self, lesson: Lesson) -> Summary:
        """The quadratics at zero, which are the same whatever labels other rows have."""
        rows, labels = _labelled(lesson)
        chance = 1 / max(rows.rivals, 2)
        curvature = np.full(rows.y.shape, chance * (1 - chance) if rows.rivals == 1 else chance)
        moments = rows.moments(curvature, (rows.y - chance) / curvature)
        progress = passes.Progress(None, None, np.inf, 0.0)
        return Summary(Quadratics(moments, labels, progress), lesson.form)

    def finish(self, total: Statistics) -> Predictor:
        total = cast(Summary, total)
        planes, sums = self._margins(total), total.sums
        if sums.progress:
            planes, progress = passes.stepped(sums, planes, self.C, total.form.per_task)
            total = evolve(total, sums=evolve(sums, progress=progress))
        return self._resumable(total, planes)

    def has_converged(self, total: Any, previous: Statistics | None) -> bool:
        return passes.has_settled(total.sums, self.C, total.form.per_task)

    def _margins(self, total: Summary, changed: Array | None = None) -> Hyperplanes:
        penalty = penalties(total.sums, self.C, total.form.per_task)
        return solved(total.sums.moments, penalty, total.margins, changed)

    def _answering(self, total: Summary, margins: Predictor) -> Predictor:
        if not total.form.k:
            margins = SigmoidReadout(margins, *total.sums.labels.values.T)
        return total.form.answering(margins)


def _labelled(lesson: Lesson, earlier: Labels | None = None) -> tuple[Rows, Labels]:
    """The rows and their labels, which stand for the ``earlier`` ones' targets too."""
    table, form = lesson.table, lesson.form
    rows = Rows(lesson, lesson.y > 0, table.task * form.per_task, form.functions)
    if form.k:
        return rows, Labels.of(rows, np.tile([0.0, 1.0], (rows.count, 1)))
    low, high, is_high = two_values(table, lesson.y)
    labels = Labels.of(rows := evolve(rows, y=is_high), np.column_stack([low, high]))
    if earlier is None:
        return rows, labels
    values = joined_values(earlier, labels)
    rows = evolve(rows, y=lesson.y == values[rows.functions, 1])
    return rows, Labels.of(rows, values)


def _thinned(rows: Rows, curvature: Array, enough: int, seed: int) -> Array:
    """An unbiased estimate of ``curvature``, which is 0 in all but ``enough`` rows a function."""
    if len(curvature) <= enough:
        return curvature
    least = (rows.total(rows.mass * curvature) / enough)[rows.functions] / rows.mass
    is_kept = np.random.default_rng(seed).random((len(curvature), 1)) * least < curvature
    return np.asarray(np.maximum(curvature, least) * is_kept)


def _like(table: Any, other: Any) -> Any:
    """``other``, dense or sparse as ``table`` is."""
    return type(table)(other) if is_sparse(table) else dense(other)


def _step_length(
    rows: Rows, labels: Labels, margins: Array, change: Array, pull: Array, more: Array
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

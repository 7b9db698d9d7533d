"""The logistic loss of some rows, summed up as a quadratic for each function.

Such a quadratic is a least-squares problem whose weights are the rows' curvatures, so moments
describe it, and a step of Newton's method is a ridge regression.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen

from reductions import core
from reductions.core import Array, Query, Regression, divide
from reductions.plugins.learners.linear.hyperplanes import Hyperplanes
from reductions.plugins.learners.linear.measuring import measure
from reductions.plugins.learners.linear.moments import Moments, picked
from reductions.plugins.learners.margins import sigmoid
from reductions.plugins.learners.summaries import Lesson, Sums

SURE = 4.0
"""The margin of a function whose rows all have one label."""
_LEAST_CURVATURE = 1e-9
_SURPRISING = 8.0
"""Rows seem sorted once a run of one label has displaced this many of the other."""


@frozen(eq=False)
class Labels:
    """What is known of each function's two labels."""

    counts: Array
    """Its rows, indexed ``[function, label]``."""
    run: Array
    """How many of its latest rows had one label: positive for label 1, and negative for 0."""
    values: Array
    """The targets that the labels stand for. A lone one is label 1."""

    @classmethod
    def of(cls, rows: Rows, values: Array) -> Self:
        ones = rows.total(rows.y)
        zeros = rows.total(~rows.y)
        return cls(
            np.column_stack([zeros, ones]), ones * (zeros == 0) - zeros * (ones == 0), values
        )

    def __add__(self, later: Self) -> Self:
        goes_on = (self.run * later.run > 0) | ~later.has_rows
        return type(self)(self.counts + later.counts, later.run + self.run * goes_on, later.values)

    def rearranged(self, source: Array, rows_of: Array, sign: Array) -> Self:
        counts, run = picked(self.counts, rows_of), picked(self.run, source) * sign
        counts[sign < 0] = counts[sign < 0, ::-1]
        counts[source < 0] = counts[source < 0].sum(axis=1, keepdims=True) * [1, 0]
        return type(self)(counts, run, picked(self.values, source))

    @property
    def has_rows(self) -> Array:
        return np.asarray(self.counts.any(axis=1))

    @property
    def has_both(self) -> Array:
        return np.asarray(self.counts.all(axis=1))

    def in_pairs(self, rivals: int) -> Array:
        """Which are one of just two rivals. As opposites, each takes twice the penalty."""
        learned = self.has_both.reshape(-1, rivals).sum(axis=1)
        return np.asarray(self.has_both & (learned == 2).repeat(rivals))

    @property
    def seem_sorted(self) -> Array:
        other = np.where(self.run > 0, *self.counts.T)
        return np.asarray(abs(self.run) * divide(other, self.counts.sum(axis=1)) > _SURPRISING)


@frozen(eq=False)
class Quadratics(Sums):
    """Each function's quadratic, and its labels."""

    moments: Moments
    labels: Labels
    progress: Any = None
    """In passes over partitions, the state of the search."""

    def __add__(self, other: Self) -> Self:
        a, b = self.beside(other.labels), other.beside(self.labels)
        progress = a.progress + b.progress if a.progress and b.progress else None
        return type(self)(a.moments + b.moments, a.labels + b.labels, progress)

    def beside(self, other: Labels) -> Self:
        """The same, with labels that stand for the targets of both."""
        own, values = self.labels.values, joined_values(self.labels, other)
        is_flipped = self.labels.has_rows & (own[:, 1] != values[:, 1])
        every = np.arange(len(own))
        turned = self.rearranged(every, every, 1.0 - 2 * is_flipped) if is_flipped.any() else self
        return type(self)(turned.moments, evolve(turned.labels, values=values), self.progress)

    def faded(self, keep: float) -> Self:
        return type(self)(self.moments.faded(keep), self.labels)

    def widened(self, width: int) -> Self:
        return evolve(self, moments=self.moments.widened(width))

    def rearranged(self, source: Array, rows_of: Array, sign: Array) -> Self:
        moments = self.moments.rearranged(source, rows_of, sign)
        moments = evolve(moments, mean_y=moments.mean_y * np.where(source < 0, SURE, 1))
        return type(self)(moments, self.labels.rearranged(source, rows_of, sign))


def joined_values(*labels: Labels) -> Array:
    """Each function's lower and higher target, over all of the ``labels``."""
    known = [np.where(each.has_rows[:, None], each.values, np.nan) for each in labels]
    every = np.hstack(known)
    low, high = np.fmin.reduce(every, axis=1), np.fmax.reduce(every, axis=1)
    if ((every > low[:, None]) & (every < high[:, None])).any():
        raise core.LearnerError(
            "a task has a third target value, and logistic regression can estimate a mean only of "
            'two; use a regressor such as "ridge"'
        )
    return np.asarray(np.nan_to_num(np.column_stack([low, high])))


@frozen(eq=False)
class Rows:
    """Rows with two labels. Margins and the like are indexed ``[row, output]``, as ``y`` is."""

    lesson: Lesson
    y: Array
    first: Array
    """The function of each row's first output. Those of the others follow it."""
    count: int
    """How many functions there are."""

    @cached_property
    def functions(self) -> Array:
        return np.asarray(self.first[:, None] + np.arange(self.y.shape[1]))

    @property
    def mass(self) -> Array:
        return np.asarray(self.lesson.table.mass[:, None])

    @property
    def rivals(self) -> int:
        """How many functions compete for probability in one task."""
        return self.lesson.form.per_task

    def total(self, values: Any) -> Array:
        """Each function's sum."""
        values = np.broadcast_to(values, self.y.shape)
        return core.sum_by(self.functions.ravel(), values.ravel(), self.count)

    def task_total(self, values: Array) -> Array:
        """For each function, the sum over all the functions of its task."""
        totals = self.total(values).reshape(-1, self.rivals).sum(axis=1)
        return np.asarray(totals.repeat(self.rivals))

    def margins(self, planes: Hyperplanes) -> Array:
        query = Query(self.lesson.X, self.lesson.table.rows, self.first)
        if self.y.shape[1] == 1:
            return planes.predict(query)[:, None]
        return planes.predict_grid(query, np.arange(self.y.shape[1]))

    def chances(self, margins: Array, labels: Labels) -> Array:
        """The probabilities, which are certain for a function that has had one label."""
        if self.rivals == 1:
            return np.where(labels.has_both[self.functions], sigmoid(margins), self.y)
        odds = np.where(labels.counts[self.functions, 1] > 0, margins, -np.inf)
        odds = np.exp(odds - odds.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def expansion(self, margins: Array, labels: Labels, lasting: bool) -> tuple[Array, Array]:
        """The weights and targets of the quadratic that touches the loss at ``margins``.

        The loss's own curvature forgets the rows that are classed well, which is right only while
        later rows resemble them. So where they seem sorted, a ``lasting`` one is a bound.
        """
        chances, has_both = self.chances(margins, labels), labels.has_both[self.functions]
        curvature = np.maximum(chances * (1 - chances), _LEAST_CURVATURE)
        if lasting and (is_sorted := labels.seem_sorted).any():
            odds = chances.clip(min=_LEAST_CURVATURE) / (1 - chances).clip(min=_LEAST_CURVATURE)
            bound = _bound_curvature(np.log(odds))
            curvature = np.where(is_sorted[self.functions], bound, curvature)
        curvature[~has_both] = _bound_curvature(SURE)
        targets = margins + (self.y - chances) / curvature
        return curvature, np.where(has_both, targets, np.where(self.y, SURE, -SURE))

    def moments(self, curvature: Array, targets: Array) -> Moments:
        """Those of least squares, where each function weighs the rows in its own way."""
        table, parts = self.lesson.table, []
        for block in core.block_slices(*self.y.shape):
            weight = (self.mass[block] * curvature[block]).T
            output, row = np.nonzero(weight)
            flat = Regression(
                X=self.lesson.X,
                rows=table.rows[block][row],
                task=self.first[block][row] + output,
                mass=weight[output, row],
                target=targets[block][row, output],
                tasks=evolve(table.tasks, splits=(core.Names(self.count),)),
            )
            parts.append(measure(flat, flat.X, flat.target[:, None], 1))
        moments = sum(parts[1:], parts[0])
        used, sizes = moments.group >= 0, moments.sizes.copy()
        sizes[moments.group[used], 0] = self.total(1.0)[used]
        sizes[moments.group[used], 1] = self.total(self.mass)[used]
        return evolve(moments, sizes=sizes)


def _bound_curvature(margins: Any) -> Any:
    """That of Jaakkola and Jordan's quadratic, which touches the loss and never falls below it."""
    size = np.maximum(abs(margins), 1e-6)
    return np.tanh(size / 2) / (2 * size)


def penalties(sums: Quadratics, C: float, rivals: int) -> Array:
    """Each group's penalty."""
    moments, penalty = sums.moments, sums.moments.penalties(1 / C)
    penalty[moments.group[sums.labels.in_pairs(rivals)]] *= 2
    return penalty


def two_values(problem: Any, targets: Array) -> tuple[Array, Array, Array]:
    """Each task's lower and higher target, and whether each of ``targets`` is the higher."""
    task = problem.task[:, None] + np.arange(problem.width)
    low = np.zeros(len(problem.tasks))
    low[task] = targets
    high = low.copy()
    np.minimum.at(low, task.ravel(), targets.ravel())
    np.maximum.at(high, task.ravel(), targets.ravel())
    is_high = targets == high[task]
    between = ~is_high & (targets != low[task])
    if between.any():
        first = task[between].min()
        raise core.LearnerError(
            f"task {problem.tasks.name(first)!r} has {len(np.unique(targets[task == first]))} "
            "target values, and logistic regression can estimate a mean only of two; use a "
            'regressor such as "ridge"'
        )
    return low, high, is_high

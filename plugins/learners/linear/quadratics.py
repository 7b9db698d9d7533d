"""The logistic loss of some rows, summed up as a quadratic for each function.

Such a quadratic is a least-squares problem whose weights are the rows' curvatures, so moments
describe it, and a step of Newton's method is a ridge regression. On partitions, each step takes a
pass over the rows. ``rivals`` is the number of functions in a task: 1, or the classes of a softmax.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen

from reductions import core
from reductions.core import Array, Query, Regression, divide
from reductions.plugins.learners.linear.hyperplanes import Hyperplanes, replaced
from reductions.plugins.learners.linear.moments import Moments, picked
from reductions.plugins.learners.linear.ridge import measure
from reductions.plugins.learners.margins import FunctionStatistics, TrainingRows, row_counts
from reductions.plugins.learners.numerics import (
    blocks,
    dense_rows,
    sigmoid,
    softmax,
    solve_penalised,
)

_ONE_LABEL_MARGIN = 4.0
"""The margin of a function whose rows all have one label."""
_LEAST_CURVATURE = 1e-9
_SURPRISING = 8.0
"""Rows seem sorted once a run of one label has displaced this many of the other."""
_LARGEST_HESSIAN = 1 << 22
_SETTLED = 1e-4
"""The share of the objective under which a pass gains too little to need another."""


@frozen(eq=False)
class LabelCounts:
    """How often each function has had each of its two labels, and what they stand for."""

    counts: Array
    """The number of rows, indexed ``[function, label]``."""
    run: Array
    """How many of its latest rows had one label: positive for label 1, and negative for 0."""
    values: Array
    """The target value of each label. If there has been only one value, it is label 1."""

    @classmethod
    def of(cls, rows: LogisticRows, values: Array) -> Self:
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
        """Which functions are in a softmax with only two classes. Each takes twice the penalty."""
        learned = self.has_both.reshape(-1, rivals).sum(axis=1)
        return np.asarray(self.has_both & (learned == 2).repeat(rivals))

    @property
    def seem_sorted(self) -> Array:
        other = np.where(self.run > 0, *self.counts.T)
        return np.asarray(abs(self.run) * divide(other, self.counts.sum(axis=1)) > _SURPRISING)


@frozen(eq=False)
class Quadratics(FunctionStatistics):
    """Each function's quadratic, and its labels."""

    moments: Moments
    labels: LabelCounts
    progress: Any = None
    """In passes over partitions, the state of the search."""
    is_exact = False

    def __add__(self, other: Self) -> Self:
        a, b = self.aligned_with(other.labels), other.aligned_with(self.labels)
        progress = a.progress + b.progress if a.progress and b.progress else None
        return type(self)(a.moments + b.moments, a.labels + b.labels, progress)

    def aligned_with(self, other: LabelCounts) -> Self:
        """The same, with labels that stand for the targets of both."""
        own, values = self.labels.values, joined_values(self.labels, other)
        is_flipped = self.labels.has_rows & (own[:, 1] != values[:, 1])
        every = np.arange(len(own))
        turned = self.rearranged(every, every, 1.0 - 2 * is_flipped) if is_flipped.any() else self
        return type(self)(turned.moments, evolve(turned.labels, values=values), self.progress)

    def faded(self, keep: float) -> Self:
        return type(self)(self.moments.faded(keep), self.labels)

    def blurred_along(self, margins: Any) -> Self:
        return evolve(self, moments=self.moments.blurred_along(margins))

    def widened(self, width: int) -> Self:
        return evolve(self, moments=self.moments.widened(width))

    def packed(self) -> Self:
        return evolve(self, moments=self.moments.packed())

    def rearranged(self, source: Array, rows_of: Array, sign: Array) -> Self:
        moments = self.moments.rearranged(source, rows_of, sign)
        moments = evolve(
            moments, mean_y=moments.mean_y * np.where(source < 0, _ONE_LABEL_MARGIN, 1)
        )
        return type(self)(moments, self.labels.rearranged(source, rows_of, sign))


def joined_values(*labels: LabelCounts) -> Array:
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
class LogisticRows:
    """Rows with two labels. Margins and the like are indexed ``[row, output]``, as ``y`` is."""

    training: TrainingRows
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
        return np.asarray(self.training.table.mass[:, None])

    @property
    def rivals(self) -> int:
        """How many functions compete for probability in one task."""
        return self.training.layout.per_task

    def total(self, values: Any) -> Array:
        """Each function's sum."""
        values = np.broadcast_to(values, self.y.shape)
        return core.sum_by(self.functions.ravel(), values.ravel(), self.count)

    def task_total(self, values: Array) -> Array:
        """For each function, the sum over all the functions of its task."""
        totals = self.total(values).reshape(-1, self.rivals).sum(axis=1)
        return np.asarray(totals.repeat(self.rivals))

    def margins(self, planes: Hyperplanes) -> Array:
        query = Query(self.training.X, self.training.table.rows, self.first)
        if self.y.shape[1] == 1:
            return planes.predict(query)[:, None]
        return planes.predict_grid(query, np.arange(self.y.shape[1]))

    def chances(self, margins: Array, labels: LabelCounts) -> Array:
        """The probabilities, which are certain for a function that has had one label."""
        if self.rivals == 1:
            return np.where(labels.has_both[self.functions], sigmoid(margins), self.y)
        return softmax(np.where(labels.counts[self.functions, 1] > 0, margins, -np.inf))

    def expansion(self, margins: Array, labels: LabelCounts, lasting: bool) -> tuple[Array, Array]:
        """The weights and targets of the quadratic that touches the loss at ``margins``.

        The loss's own curvature gives well-classified rows no weight, which is right only if later
        rows resemble them. So if it is ``lasting`` and the rows seem sorted, a bound is used.
        """
        chances, has_both = self.chances(margins, labels), labels.has_both[self.functions]
        curvature = np.maximum(chances * (1 - chances), _LEAST_CURVATURE)
        if lasting and (is_sorted := labels.seem_sorted).any():
            odds = chances.clip(min=_LEAST_CURVATURE) / (1 - chances).clip(min=_LEAST_CURVATURE)
            bound = _bound_curvature(np.log(odds))
            curvature = np.where(is_sorted[self.functions], bound, curvature)
        curvature[~has_both] = _bound_curvature(_ONE_LABEL_MARGIN)
        targets = margins + (self.y - chances) / curvature
        return curvature, np.where(
            has_both, targets, np.where(self.y, _ONE_LABEL_MARGIN, -_ONE_LABEL_MARGIN)
        )

    def moments(self, curvature: Array, targets: Array) -> Moments:
        """The least-squares moments of ``targets``, with ``curvature`` as the rows' weights."""
        table, parts = self.training.table, []
        for block in core.block_slices(*self.y.shape):
            weight = (self.mass[block] * curvature[block]).T
            output, row = np.nonzero(weight)
            flat = Regression(
                X=self.training.X,
                rows=table.rows[block][row],
                task=self.first[block][row] + output,
                mass=weight[output, row],
                target=targets[block][row, output],
                tasks=evolve(table.tasks, splits=(core.Names(self.count),)),
            )
            parts.append(measure(flat, flat.X, flat.target[:, None], 1))
        moments = sum(parts[1:], parts[0])
        used, sizes = moments.group >= 0, moments.sizes.copy()
        sizes[moments.group[used], 0] = self.total(row_counts(table)[:, None])[used]
        sizes[moments.group[used], 1] = self.total(self.mass)[used]
        return evolve(moments, sizes=sizes)


def _bound_curvature(margins: Any) -> Any:
    """The curvature of Jaakkola and Jordan's quadratic upper bound on the logistic loss."""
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


@frozen(eq=False)
class NewtonState:
    """Newton's method after a pass. Figures are for each function, and equal within a task."""

    at: Hyperplanes | None
    """Where the loss was measured. The first pass measures at zero."""
    best: Hyperplanes | None
    """The best functions of the passes before."""
    least: Any
    """Their objective."""
    loss: Any
    origin: Array | None = None
    hessian: Any = None
    """For rival classes, each task's whole Hessian about ``origin``, then minus its gradient."""

    def __add__(self, other: Self) -> Self:
        hessian = None if self.hessian is None else self.hessian + other.hessian
        return evolve(self, loss=self.loss + other.loss, hessian=hessian)


def measure_pass(rows: LogisticRows, at: Hyperplanes, before: Quadratics) -> Quadratics:
    """One partition's quadratics at the functions ``at``, given the pass ``before``."""
    margins, labels = rows.margins(at), before.labels
    chances = rows.chances(margins, labels)
    right = np.where(rows.y, chances, 1 if rows.rivals > 1 else 1 - chances)
    loss = rows.task_total(-rows.mass * np.log(right.clip(min=1e-300)))
    progress = evolve(before.progress, at=at, loss=loss)
    width = rows.training.layout.width
    if rows.rivals > 1 and rows.count * rows.rivals * (width + 1) ** 2 <= _LARGEST_HESSIAN:
        origin = _origin(before) if progress.origin is None else progress.origin
        progress = evolve(progress, origin=origin, hessian=_hessian(rows, chances, origin))
    moments = rows.moments(*rows.expansion(margins, labels, lasting=False))
    return Quadratics(moments, LabelCounts.of(rows, labels.values), progress)


def objective(sums: Quadratics, C: float, rivals: int) -> Array:
    """Each function's share of its task's loss and penalty, in the unit of mass."""
    progress = sums.progress
    if progress.at is None:
        return np.full(len(sums.moments.group), np.inf)
    squares = (progress.at.table**2).sum(axis=1) * _penalty(sums, C, rivals) / 2
    return np.asarray(progress.loss + squares.reshape(-1, rivals).sum(axis=1).repeat(rivals))


def has_converged_in_passes(sums: Quadratics, C: float, rivals: int) -> bool:
    progress = sums.progress
    if progress.best is None:
        return not sums.labels.has_both.any()
    # Without the whole Hessian, rivals converge only linearly.
    share = _SETTLED if rivals == 1 or progress.hessian is not None else _SETTLED / 10
    return bool((abs(progress.least - objective(sums, C, rivals)) <= share * progress.least).all())


def next_step(
    sums: Quadratics, solved: Hyperplanes, C: float, rivals: int
) -> tuple[Hyperplanes, NewtonState]:
    """The next functions, given those ``solved`` for one by one, and what the next pass needs."""
    progress, reached = sums.progress, objective(sums, C, rivals)
    if progress.hessian is not None:
        solved = _newton(sums, solved, C, rivals)
    elif rivals > 1:
        solved = _balanced(solved, sums.labels.has_both, rivals)
    best = progress.at
    if (overshot := reached > progress.least * (1 + 1e-9)).any():
        back = _mixed(progress.at, progress.best, np.full(len(overshot), 0.5))
        solved = _mixed(solved, back, 1.0 * overshot)
        best = _mixed(best, progress.best, 1.0 * overshot)
    least = np.minimum(reached, progress.least)
    return solved, NewtonState(None, best, least, 0.0, progress.origin)


def _penalty(sums: Quadratics, C: float, rivals: int) -> Array:
    rows, mass, _ = picked(sums.moments.sizes, sums.moments.group).T
    return np.asarray(divide(mass, rows) * (1 + sums.labels.in_pairs(rivals)) / C)


def _origin(sums: Quadratics) -> Array:
    """A typical row of the features. Subtracting it from the rows preserves precision."""
    moments = sums.moments
    mean = core.dense(moments.mean_x).mean(axis=0)
    return np.asarray(mean + core.dense(getattr(moments, "origin", 0.0)).ravel())


def _hessian(rows: LogisticRows, chances: Array, origin: Array) -> Array:
    k, width, table = rows.rivals, len(origin) + 1, rows.training.table
    found = np.zeros((rows.count // k, k * width, k * width + 1))
    for task, members in core.groups(table.task):
        hessian = found[task, :, :-1]
        for block in blocks(len(members), k * width, at_least=512):
            some = members[block]
            root, Z = np.sqrt(rows.mass[some]), np.ones((len(some), width))
            Z[:, :-1] = dense_rows(rows.training.X, table.rows[some]) - origin
            Z *= root
            spread = (chances[some, :, None] * Z[:, None]).reshape(len(some), -1)
            hessian -= spread.T @ spread
            diagonal_blocks = spread.T @ Z
            for start in range(0, k * width, width):
                own = slice(start, start + width)
                hessian[own, own] += diagonal_blocks[own]
            found[task, :, -1] += ((root * (rows.y[some] - chances[some])).T @ Z).ravel()
    return found


def _newton(sums: Quadratics, solved: Hyperplanes, C: float, rivals: int) -> Hyperplanes:
    progress, is_learned = sums.progress, sums.labels.has_both[:, None]
    weights, tasks = core.dense(progress.at.table), len(progress.hessian)
    penalty = _penalty(sums, C, rivals)[:, None]
    # No probability depends on the intercepts' sum, so they too need a trace of a penalty.
    diagonal = np.hstack([penalty + 0 * weights, 1e-6 * penalty]) + ~is_learned
    pull = np.pad(penalty * weights, [(0, 0), (0, 1)]).reshape(tasks, -1, 1)
    hessian, right = progress.hessian[:, :, :-1].copy(), progress.hessian[:, :, -1:] - pull
    step = solve_penalised(hessian, diagonal.reshape(tasks, -1), right).reshape(len(weights), -1)
    intercepts = progress.at.intercepts + step[:, -1] - step[:, :-1] @ progress.origin
    return _mixed(solved, Hyperplanes(weights + step[:, :-1], intercepts), 1.0 * is_learned[:, 0])


def _balanced(planes: Hyperplanes, is_learned: Array, rivals: int) -> Hyperplanes:
    """Subtract the mean function of a task's classes, which only lowers the penalty."""
    from scipy import sparse

    task, every = np.arange(len(is_learned)) // rivals, np.arange(len(is_learned))
    member = sparse.csr_array((1.0 * is_learned, (task, every)))
    mean = member.T @ sparse.diags_array(divide(1, member.sum(axis=1))) @ member
    table, intercepts = planes.table, planes.intercepts
    return replaced(None, len(every), every, table - mean @ table, intercepts - mean @ intercepts)


def _mixed(a: Hyperplanes, b: Hyperplanes, share: Array) -> Hyperplanes:
    """Each function of ``a``, moved its ``share`` of the way to that of ``b``."""
    every = np.arange(len(share))
    table = picked(a.table, every, 1 - share) + picked(b.table, every, share)
    return replaced(
        None, len(share), every, table, a.intercepts * (1 - share) + b.intercepts * share
    )

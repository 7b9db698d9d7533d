"""Newton's method for logistic regression, where each step takes a pass over the partitions."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from attrs import evolve, frozen

from reductions import core
from reductions.core import Array, divide
from reductions.plugins.learners.linear.hyperplanes import Hyperplanes, replaced
from reductions.plugins.learners.linear.moments import picked
from reductions.plugins.learners.linear.quadratics import Labels, Quadratics, Rows
from reductions.plugins.learners.numerics.matrices import blocks, dense_rows
from reductions.plugins.learners.numerics.systems import solve_penalised

_LARGEST_HESSIAN = 1 << 22
_SETTLED = 1e-4
"""The share of the objective under which a pass gains too little to need another."""


@frozen(eq=False)
class Progress:
    """What one pass found. Figures are for each function, and the same throughout a task."""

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


def measured(rows: Rows, at: Hyperplanes, before: Quadratics) -> Quadratics:
    """A later pass's sums of some rows, after the ones ``before`` led to the functions ``at``."""
    margins, labels = rows.margins(at), before.labels
    chances = rows.chances(margins, labels)
    right = np.where(rows.y, chances, 1 if rows.rivals > 1 else 1 - chances)
    loss = rows.task_total(-rows.mass * np.log(right.clip(min=1e-300)))
    progress = evolve(before.progress, at=at, loss=loss)
    width = rows.lesson.form.width
    if rows.rivals > 1 and rows.count * rows.rivals * (width + 1) ** 2 <= _LARGEST_HESSIAN:
        origin = _origin(before) if progress.origin is None else progress.origin
        progress = evolve(progress, origin=origin, hessian=_hessian(rows, chances, origin))
    moments = rows.moments(*rows.expansion(margins, labels, lasting=False))
    return Quadratics(moments, Labels.of(rows, labels.values), progress)


def objective(sums: Quadratics, C: float, rivals: int) -> Array:
    """Each function's share of its task's loss and penalty, in the unit of mass."""
    progress = sums.progress
    if progress.at is None:
        return np.full(len(sums.moments.group), np.inf)
    squares = (progress.at.table**2).sum(axis=1) * _penalty(sums, C, rivals) / 2
    return np.asarray(progress.loss + squares.reshape(-1, rivals).sum(axis=1).repeat(rivals))


def has_settled(sums: Quadratics, C: float, rivals: int) -> bool:
    progress = sums.progress
    if progress.best is None:
        return not sums.labels.has_both.any()
    # Without the whole Hessian, rivals converge only linearly.
    share = _SETTLED if rivals == 1 or progress.hessian is not None else _SETTLED / 10
    return bool((abs(progress.least - objective(sums, C, rivals)) <= share * progress.least).all())


def stepped(
    sums: Quadratics, solved: Hyperplanes, C: float, rivals: int
) -> tuple[Hyperplanes, Progress]:
    """The next functions, given those ``solved`` for one by one, and what the next pass needs."""
    progress, reached = sums.progress, objective(sums, C, rivals)
    if progress.hessian is not None:
        solved = _newton(sums, solved, C, rivals)
    elif rivals > 1:
        solved = _balanced(solved, sums.labels.has_both, rivals)
    best = progress.at
    if (overshot := reached > progress.least * (1 + 1e-9)).any():
        back = _mixed(progress.at, progress.best, np.full(len(overshot), 0.5))
        solved, best = (
            _mixed(solved, back, 1.0 * overshot),
            _mixed(best, progress.best, 1.0 * overshot),
        )
    least = np.minimum(reached, progress.least)
    return solved, Progress(None, best, least, 0.0, progress.origin)


def _penalty(sums: Quadratics, C: float, rivals: int) -> Array:
    rows, mass, _ = picked(sums.moments.sizes, sums.moments.group).T
    return np.asarray(divide(mass, rows) * (1 + sums.labels.in_pairs(rivals)) / C)


def _origin(sums: Quadratics) -> Array:
    """A typical row of the features, from which to measure them so as to save digits."""
    moments = sums.moments
    mean = core.dense(moments.mean_x).mean(axis=0)
    return np.asarray(mean + core.dense(getattr(moments, "origin", 0.0)).ravel())


def _hessian(rows: Rows, chances: Array, origin: Array) -> Array:
    k, width, table = rows.rivals, len(origin) + 1, rows.lesson.table
    found = np.zeros((rows.count // k, k * width, k * width + 1))
    for task, members in core.groups(table.task):
        hessian = found[task, :, :-1]
        for block in blocks(len(members), k * width, at_least=512):
            some = members[block]
            root, Z = np.sqrt(rows.mass[some]), np.ones((len(some), width))
            Z[:, :-1] = dense_rows(rows.lesson.X, table.rows[some]) - origin
            Z *= root
            spread = (chances[some, :, None] * Z[:, None]).reshape(len(some), -1)
            hessian -= spread.T @ spread
            for start, own in zip(
                range(0, k * width, width), np.split(spread.T @ Z, k), strict=True
            ):
                hessian[start : start + width, start : start + width] += own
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
    """Less what a task's classes have in common, which changes nothing but the penalty."""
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

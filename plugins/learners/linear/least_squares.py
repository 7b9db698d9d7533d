"""Weighted ridge regression with an intercept, for a stack of tasks."""

from functools import partial
from math import isqrt
from typing import Any, cast

import numpy as np
from attrs import evolve

from reductions.core import Array, Features, Problem
from reductions.plugins.learners import numerics
from reductions.plugins.learners.linear.hyperplanes import Fit
from reductions.plugins.learners.linear.lazy_rows import BlockDiagonal, Factored, is_wide
from reductions.plugins.learners.numerics import TaskStack, blocks, dense_rows, solve_penalised
from reductions.plugins.learners.workers import run_threaded

_WORTH_FACTORING = 500
"""A sparse system of this size is factored for one target; more targets justify a larger one."""
_LARGEST_FACTORED = 5000
_WIDEST_DUAL_RANGE = 1e10
"""The dual adds up squares of features, and past this ratio the small ones are rounded away."""
_TASKS_WORTH_GROUPING = 4
_ROWS_WORTH_GROUPING = 32


def fit_ridge(X: Features, stack: TaskStack, alpha: float) -> Fit:
    """Minimise ``Σ weight·(w·x + b − y)² + alpha·‖w‖²``. A task's outputs share one solve."""
    y, mean_y = stack.centred_targets()
    root = np.sqrt(stack.weight)[:, :, None]
    y *= root
    features, converged = None, True
    if is_wide(X):
        factors = Factored.of(X, stack.rows)
        mean_x = (factors.mT @ stack.share[:, :, None]).mT
        weights, converged = _iterated(factors * root, root, y, alpha, tolerance=1e-5)
        intercepts = mean_y - (mean_x @ weights)[:, 0]
        return factors.unrotated(Fit(stack.outputs, weights, intercepts, converged=converged))
    if numerics.is_mostly_zeros(X):
        rows, features = BlockDiagonal.of(X, stack.rows)
        mean_x = (rows.mT @ (root**2 / (root.mT @ root))).mT
        limit = min(_WORTH_FACTORING * y.shape[2] ** 0.5, _LARGEST_FACTORED)
        solve = _iterated if min(rows.shape[1:]) > limit else _factored
        weights, converged = solve(rows * root, root, y, alpha)
    elif stack.rows.shape[1] < X.shape[1]:
        wide = dense_rows(X, stack.rows)
        mean_x = stack.mean(wide)
        weights, converged = _factored((wide - mean_x) * root, root, y, alpha)
    else:
        gram, moments, mean_x = centred_moments(X, stack, root, y)
        weights = solve_penalised(gram, alpha, moments)
    return Fit(stack.outputs, weights, mean_y - (mean_x @ weights)[:, 0], features, converged)


def centred_moments(X: Features, stack: TaskStack, root: Array, y: Array) -> tuple[Array, ...]:
    """Centred ``XᵀX`` and ``Xᵀy``, and the mean row. By blocks, so a long task is never copied."""
    # Subtracting a point near the mean avoids a loss of precision from large offsets.
    first = stack.weight[:, None, :32]
    origin = first / first.sum(axis=2, keepdims=True) @ dense_rows(X, stack.rows[:, :32])
    gram = moments = sums = cast(Array, 0.0)
    for block in blocks(stack.rows.shape[1], X.shape[1], at_least=1024):
        Z = dense_rows(X, stack.rows[:, block])
        Z -= origin
        Z *= root[:, block]
        gram += Z.mT @ Z
        moments += Z.mT @ y[:, block]
        sums += root[:, block].mT @ Z
    shift = sums / (root.mT @ root)
    gram -= sums.mT * shift
    return gram, moments, origin + shift


# Below, the rows of Z and y have been multiplied by ``root``, and only y need be centred.


def _factored(Z: Any, root: Array, y: Array, alpha: float) -> tuple[Array, bool]:
    """Solve the smaller system: the primal, with an unknown for each feature, or the dual."""
    has_scipy = isinstance(Z, BlockDiagonal)
    if Z.shape[1] >= Z.shape[2]:
        sums = Z.mT @ root
        gram = Z.mT @ Z - sums * (sums.mT / (root.mT @ root))
        return solve_penalised(gram, alpha, Z.mT @ y, has_scipy), True
    gram = Z @ Z.mT
    if np.einsum("tii->t", gram).max() > _WIDEST_DUAL_RANGE * alpha:
        squares = (Z**2).mT @ np.ones_like(root)
        if squares.max() > _WIDEST_DUAL_RANGE * (alpha + squares[squares > 0].min()):
            return _iterated(Z, root, y, alpha)
    gram = _centred(_centred(gram, root).mT, root)
    return Z.mT @ _centred(solve_penalised(gram, alpha, y, has_scipy), root), True


def _iterated(
    Z: Any, root: Array, y: Array, alpha: float, tolerance: float = 1e-10
) -> tuple[Array, bool]:
    spread = (Z**2).mT @ np.ones_like(root) - (Z.mT @ root) ** 2 / (root.mT @ root)
    diagonal = numerics.require_finite(spread).clip(min=0) + alpha

    def product(w: Array) -> Any:
        return Z.mT @ _centred(Z @ w, root) + alpha * w

    solved = [
        numerics.conjugate_gradients(
            product, Z.mT @ y[:, :, block], lambda r: r / diagonal, tolerance=tolerance
        )
        for block in blocks(y.shape[2], max(Z.shape), at_least=16)
    ]
    return np.concatenate([weights for weights, _ in solved], axis=2), all(ok for _, ok in solved)


def _centred(values: Array, root: Array) -> Array:
    return np.asarray(values - root * (root.mT @ values / (root.mT @ root)))


def fit_grouped(problem: Problem, X: Features, y: Array, per_task: int, alpha: float) -> list[Fit]:
    """Every task's fit, or none if the rows are not worth grouping."""
    found = None if is_wide(X) else grouped(problem, X, y, per_task)
    return run_threaded(partial(_fit_pooled, alpha=alpha), *found) if found else []


def grouped(
    problem: Problem, X: Features, y: Array, per_task: int
) -> tuple[Array, list[TaskStack]] | None:
    """The groups' statistics and the tasks over them, unless that saves no work or takes more room.

    A group's rows join the same tasks with the same targets, so they need be summed only once.
    All-Pairs puts each row in ``k − 1`` tasks, but has only ``k`` groups.

    A row's copies are taken to be a run of the table, as ``Problem.branch`` leaves them.
    """
    is_start = np.ones(len(problem), dtype=bool)
    is_start[1:] = (problem.rows[1:] != problem.rows[:-1]) | (problem.mass[1:] != problem.mass[:-1])
    runs = np.count_nonzero(is_start)
    most_groups = runs // max(_ROWS_WORTH_GROUPING, X.shape[1])
    if (
        numerics.is_mostly_zeros(X)
        or not most_groups
        or len(problem) < _TASKS_WORTH_GROUPING * runs
    ):
        return None
    starts = np.flatnonzero(is_start)
    lengths, prints = np.diff(starts, append=len(problem)), _fingerprints(problem.task, y, starts)
    _, first, group = np.unique(prints, return_index=True, return_inverse=True)
    if len(first) > most_groups or not _runs_match(starts, lengths, first[group], problem.task, y):
        return None
    members, first = evolve(problem.take(starts), task=group), np.sort(first)
    jobs = [*numerics.stacks(members, X, np.zeros((runs, 1), dtype=bool), per_task=1)]
    order = np.argsort(np.concatenate([job.outputs[:, 0] for job in jobs]))
    statistics = np.concatenate(run_threaded(_group_moments, X, jobs))[order]
    # The same problem, with a row for each group in each of its tasks.
    kept = np.flatnonzero(np.repeat(np.isin(np.arange(runs), first), lengths))
    rows = np.repeat(group[first], lengths[first])
    table = evolve(problem.take(kept), rows=rows, mass=np.bincount(group, members.mass)[rows])
    return statistics, [*numerics.stacks(table, statistics, y[kept], per_task)]


def _group_moments(X: Features, stack: TaskStack) -> Array:
    """For each group, a row that holds its size, its mean, and its covariance flattened."""
    size, root = stack.weight.sum(axis=1, keepdims=True), np.sqrt(stack.weight)[:, :, None]
    gram, _, mean = centred_moments(X, stack, root, root[:, :, :0])
    return np.hstack([size, mean[:, 0], gram.reshape(len(size), -1) / size])


def pooled_moments(statistics: Array, stack: TaskStack) -> tuple[Array, ...]:
    """Centred ``XᵀX`` and ``Xᵀy``, both means and the weight, where each row stands for a group."""
    features = isqrt(statistics.shape[1] - 1)
    size, centres, covariance = np.split(dense_rows(statistics, stack.rows), [1, 1 + features], 2)
    weight = (stack.weight[:, None] > 0) @ size * stack.share[:, None]
    (y, mean_y), mean_x = stack.centred_targets(), stack.mean(centres)
    Z = centres - mean_x
    weighted = Z.mT * weight
    gram = weighted @ Z
    gram += (weight @ covariance).reshape(gram.shape)
    return gram, weighted @ y, mean_x, mean_y, weight.sum(axis=2, keepdims=True)


def _fit_pooled(statistics: Array, stack: TaskStack, alpha: float) -> Fit:
    gram, moments, mean_x, mean_y, _ = pooled_moments(statistics, stack)
    weights = solve_penalised(gram, alpha, moments)
    return Fit(stack.outputs, weights, mean_y - (mean_x @ weights)[:, 0])


def _fingerprints(task: Array, targets: Array, starts: Array) -> Array:
    """A number for each run, which is the same for equal runs and seldom for others."""
    rng = np.random.default_rng(0)
    marks = np.einsum("ro,o->r", targets, rng.random(targets.shape[1])) + 1
    return np.add.reduceat(marks * rng.random(task.max() + 1)[task], starts)


def _runs_match(starts: Array, lengths: Array, model: Array, *columns: Array) -> bool:
    """Whether each run ``i`` is exactly run ``model[i]`` in every column."""
    if not np.array_equal(lengths, lengths[model]):
        return False
    twin = np.arange(len(columns[0])) + np.repeat(starts[model] - starts, lengths)
    return all(np.array_equal(column, column.take(twin, axis=0)) for column in columns)

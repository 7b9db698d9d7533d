"""Ridge from the size, mean and covariance of groups of rows, which need be summed only once.

A group's rows join the same tasks with the same targets. All-Pairs puts each row in ``k − 1``
tasks, but has only ``k`` groups.
"""

from functools import partial
from math import isqrt

import numpy as np
from attrs import evolve

from reductions.core import Array, Features, Problem
from reductions.plugins.learners.linear.factored import is_wide
from reductions.plugins.learners.linear.hyperplanes import Fit
from reductions.plugins.learners.linear.least_squares import centred_moments
from reductions.plugins.learners.numerics.matrices import dense_rows, is_mostly_zeros
from reductions.plugins.learners.numerics.stacks import TaskStack, stacks
from reductions.plugins.learners.numerics.systems import solve_penalised
from reductions.plugins.learners.running.workers import run_threaded

_TASKS_WORTH_GROUPING = 4
_ROWS_WORTH_GROUPING = 32


def fit_grouped(problem: Problem, X: Features, y: Array, per_task: int, alpha: float) -> list[Fit]:
    """Every task's fit, or none if the rows are not worth grouping."""
    found = None if is_wide(X) else grouped(problem, X, y, per_task)
    return run_threaded(partial(_fit, alpha=alpha), *found) if found else []


def grouped(
    problem: Problem, X: Features, y: Array, per_task: int
) -> tuple[Array, list[TaskStack]] | None:
    """The groups' statistics and the tasks over them, unless that saves no work or takes more room.

    A row's copies are taken to be a run of the table, as ``Problem.branch`` leaves them.
    """
    is_start = np.ones(len(problem), dtype=bool)
    is_start[1:] = (problem.rows[1:] != problem.rows[:-1]) | (problem.mass[1:] != problem.mass[:-1])
    runs = np.count_nonzero(is_start)
    most_groups = runs // max(_ROWS_WORTH_GROUPING, X.shape[1])
    if is_mostly_zeros(X) or not most_groups or len(problem) < _TASKS_WORTH_GROUPING * runs:
        return None
    starts = np.flatnonzero(is_start)
    lengths, prints = np.diff(starts, append=len(problem)), _fingerprints(problem.task, y, starts)
    _, first, group = np.unique(prints, return_index=True, return_inverse=True)
    if len(first) > most_groups or not _runs_match(starts, lengths, first[group], problem.task, y):
        return None
    members, first = evolve(problem.take(starts), task=group), np.sort(first)
    jobs = [*stacks(members, X, np.zeros((runs, 1), dtype=bool), per_task=1)]
    order = np.argsort(np.concatenate([job.outputs[:, 0] for job in jobs]))
    statistics = np.concatenate(run_threaded(_statistics, X, jobs))[order]
    # The same problem, with a row for each group in each of its tasks.
    kept = np.flatnonzero(np.repeat(np.isin(np.arange(runs), first), lengths))
    rows = np.repeat(group[first], lengths[first])
    table = evolve(problem.take(kept), rows=rows, mass=np.bincount(group, members.mass)[rows])
    return statistics, [*stacks(table, statistics, y[kept], per_task)]


def _statistics(X: Features, stack: TaskStack) -> Array:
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


def _fit(statistics: Array, stack: TaskStack, alpha: float) -> Fit:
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

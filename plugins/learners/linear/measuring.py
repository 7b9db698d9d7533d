"""Measures the moments of a problem's rows."""

from typing import Any

import numpy as np
from attrs import evolve

from reductions.core import Array, Features, checks, gather
from reductions.plugins.learners.linear.factored import is_wide
from reductions.plugins.learners.linear.least_squares import centred_moments
from reductions.plugins.learners.linear.moments import DenseMoments, Moments, picked, require_room
from reductions.plugins.learners.linear.sufficient_statistics import grouped, pooled_moments
from reductions.plugins.learners.numerics.matrices import is_mostly_zeros
from reductions.plugins.learners.numerics.stacks import TaskStack, stacks
from reductions.plugins.learners.numerics.systems import require_finite
from reductions.plugins.learners.running.workers import run_threaded
from reductions.plugins.learners.summaries import MOST_KEPT


def entries(problem: Any, X: Features, y: Array) -> float:
    """At most how many numbers the moments would hold."""
    used, width = np.flatnonzero(np.bincount(problem.task)), X.shape[1]
    if not is_mostly_zeros(X):
        return float(len(used) * width * (width + y.shape[1]))
    lengths = np.diff(X.indptr)[problem.rows].astype(float)
    features = np.minimum(
        np.bincount(problem.task, lengths), np.count_nonzero(np.bincount(X.indices))
    )
    pairs = np.minimum(np.bincount(problem.task, lengths**2), features**2)
    return float(pairs.sum() + features.sum() * y.shape[1])


def is_worth_measuring(problem: Any, X: Features, y: Array, copies: int = 1) -> bool:
    """Whether that many ``copies`` of the moments may be small enough for a model to keep."""
    # Sparse rows repeat pairs of features, so their bound is loose.
    return not is_wide(X) and copies * entries(problem, X, y) <= MOST_KEPT * (
        4 if is_mostly_zeros(X) else 1
    )


def measure(problem: Any, X: Features, y: Array, per_task: int) -> Moments:
    """The moments of ``y``, which has a column for each function that a row trains."""
    counts, width = np.bincount(problem.task), X.shape[1]
    firsts = np.flatnonzero(counts)
    mass = np.bincount(problem.task, problem.mass)[firsts]
    sizes = np.column_stack([counts[firsts], mass, mass]).astype(float)
    group = np.full(len(problem.tasks) * per_task, -1)
    functions = firsts[:, None] * per_task + np.arange(y.shape[1])
    group[functions] = np.arange(len(firsts))[:, None]
    if is_mostly_zeros(X):
        return _sparse(problem, X, y, per_task, group, sizes)
    require_room(len(firsts), width)
    mean_x, products = np.empty((len(firsts), width)), np.empty((len(firsts), width, width))
    mean_y, cross = np.zeros(len(group)), np.zeros((len(group), width))
    pooled = grouped(problem, X, y, per_task)
    gram_size = width if (sizes[:, 0] < width).any() else 0
    table, jobs = pooled or (X, [*stacks(problem, X, y, per_task, gram_size)])
    for stack, found in zip(
        jobs, run_threaded(pooled_moments if pooled else _dense, table, jobs), strict=True
    ):
        gram, moments, centre, mean_y[stack.outputs], weight = found
        own = group[stack.outputs[:, 0]]
        gram /= weight
        mean_x[own], products[own], cross[stack.outputs] = centre[:, 0], gram, moments.mT / weight
    require_finite(np.einsum("gii->gi", products))
    return DenseMoments(group, sizes, mean_x, products, mean_y, cross)


def _dense(X: Features, stack: TaskStack) -> tuple[Array, ...]:
    y, mean_y = stack.centred_targets()
    root = np.sqrt(stack.weight)[:, :, None]
    y *= root
    return *centred_moments(X, stack, root, y), mean_y, root.mT @ root


def _sparse(
    problem: Any, X: Features, y: Array, per_task: int, group: Array, sizes: Array
) -> Moments:
    from scipy import sparse

    from reductions.plugins.learners.linear import sparse_moments as tools

    used, rows = np.unique(problem.rows, return_inverse=True)
    X, problem = sparse.csr_array(gather(X, used), dtype=float), evolve(problem, rows=rows)
    require_finite(X.data**2)
    checks.size(entries(problem, X, y), "the statistics of these sparse features")
    origin, width = tools.offsets(X), X.shape[1]
    jobs = [*stacks(problem, X, y, per_task)]
    found = run_threaded(tools.stack_moments, tools.measured_from(origin, X), jobs)
    none = sparse.csr_array((0, width))
    blank = none, sparse.csr_array((0, width**2)), np.zeros(0), none
    mean_x, products, mean_y, cross = zip(blank, *found, strict=True)
    functions = np.concatenate([np.arange(0), *(job.outputs.ravel() for job in jobs)])
    place = np.full(len(group), -1)
    place[functions] = np.arange(len(functions))
    order = np.argsort(functions[:: y.shape[1]])
    return tools.SparseMoments(
        group,
        sizes,
        picked(sparse.vstack(mean_x, "csr"), order),
        picked(sparse.vstack(products, "csr"), order),
        picked(np.concatenate(mean_y), place),
        picked(sparse.vstack(cross, "csr"), place),
        origin,
    ).compact()

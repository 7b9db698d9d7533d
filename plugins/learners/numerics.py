"""Feature matrices, batches of tasks and linear solvers, shared by the built-in learners."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np
from attrs import frozen

from reductions import core
from reductions.core import Array, Features, InputError, Interactions, dense, divide, is_sparse
from reductions.plugins.learners.workers import one_blas_thread

_CELLS_PER_BLOCK = 1 << 18
"""Enough numbers to make Python's share of the work small, and few enough to stay in cache."""

ADVICE = "this learner takes only finite numbers; encode text and fill gaps first"
_CELLS_PER_STACK = 1 << 18
_ROUNDING = 2e-15
_WORTH_CHOLESKY = 128
"""From this size, SciPy's Cholesky solver is up to 1.4 times as fast as NumPy's batched LU."""
_WORTH_IMPORTING_SCIPY = 2000
"""From this size, the time saved exceeds that of importing SciPy."""


def as_matrix(X: Features) -> Features:
    """An array, CSR matrix or `Interactions`. One that already is, is not copied."""
    if (type(X) is np.ndarray and X.dtype.kind == "f") or isinstance(X, Interactions):
        return X
    if is_sparse(X):
        return X.tocsr()
    try:
        X = np.asarray(X)
        return X if X.dtype.kind in "biuf" else X.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"X holds something other than numbers ({error}); {ADVICE}") from None


def cells_per_row(X: Features) -> int:
    """How many numbers a row stores, on average."""
    return int(X.nnz // max(X.shape[0], 1) + 1 if is_sparse(X) else X.shape[1])


def is_mostly_zeros(X: Features) -> bool:
    """Whether ``X`` is sparse enough for sparse products to beat BLAS on a dense block of it."""
    return is_sparse(X) and X.shape[1] > max(32, 4 * cells_per_row(X))


def dense_rows(X: Features, rows: Array) -> Array:
    """A new float64 array, indexed like ``rows`` and then by feature."""
    picked = dense(core.gather(X, rows.ravel()))
    return picked.astype(float, copy=False).reshape(*rows.shape, X.shape[1])


def padded(X: Features, width: int) -> Features:
    """An array or CSR matrix, with columns of zeros added to make it this wide."""
    if X.shape[1] == width:
        return X
    if is_sparse(X):
        return type(X)((X.data, X.indices, X.indptr), shape=(X.shape[0], width))
    return np.pad(X, [(0, 0), (0, width - X.shape[1])])


def blocks(count: int, cells_each: int, at_least: int = 1) -> Iterator[slice]:
    """Runs of items that together hold about ``_CELLS_PER_BLOCK`` numbers."""
    step = max(at_least, _CELLS_PER_BLOCK // max(cells_each, 1))
    return (slice(start, start + step) for start in range(0, count, step))


def entries_of_rows(starts: Array, counts: Array) -> Array:
    """The positions in a CSR matrix's data of rows with these ``starts`` and ``counts``."""
    shifts: Array = np.repeat(starts - np.cumsum(counts) + counts, counts)
    return shifts + np.arange(len(shifts))


def fullest_columns(X: Features, most: int) -> Array:
    """The ``most`` columns of a CSR matrix with the most entries, or all of a dense one."""
    if not is_sparse(X):
        return np.arange(X.shape[1])
    return np.argsort(-np.bincount(X.indices, minlength=X.shape[1]), kind="stable")[:most]


@frozen(eq=False)
class TaskStack:
    """Tasks of similar size, padded to one shape so that one array operation serves them all.

    Arrays are indexed ``[task, row]``. Padding repeats a task's last row, with no weight.
    """

    rows: Array
    weight: Array
    """Mass, rescaled to mean 1 in each task, so that its unit does not change the penalty."""
    targets: Array
    """Indexed ``[task, row, output]``."""
    outputs: Array
    """The number of each function to be fitted, indexed ``[task, output]``."""

    @property
    def share(self) -> Array:
        """Each row's part of its task's weight."""
        return np.asarray(self.weight / self.weight.sum(axis=1, keepdims=True))

    def mean(self, values: Array) -> Array:
        """Each task's weighted mean of ``values[task, row, :]``, indexed ``[task, 1, :]``."""
        return np.asarray(self.share[:, None] @ values)

    def centred_targets(self) -> tuple[Array, Array]:
        """The targets less their means, and the means. Both are exact for a constant target."""
        first = self.targets[:, :1].astype(float)
        centred = self.targets - first
        offset = self.mean(centred)
        centred -= offset
        return centred, (first + offset)[:, 0]


def stacks(
    problem: core.Problem, X: Features, targets: Array, per_task: int, gram_size: int = 0
) -> Iterator[TaskStack]:
    """Every task that has rows, largest first. ``targets`` has a column for each output.

    ``gram_size`` limits the side of a task's Gram matrix, where that may outweigh its rows.
    The cuts depend only on the problem, which is why results do not depend on ``n_jobs``.
    """
    gram_size = gram_size or (X.shape[1] if is_mostly_zeros(X) else 0)
    sizes = np.bincount(problem.task)
    starts = np.cumsum(sizes) - sizes
    order = core.order_of(problem.task)
    pending = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    while len(pending):
        longest = sizes[pending[0]]
        features = cells_per_row(X) + min(longest, gram_size)
        tasks = pending[: max(1, _CELLS_PER_STACK // (longest * (features + targets.shape[1])))]
        tasks = tasks[sizes[tasks] >= 0.75 * longest - 16]
        pending = pending[len(tasks) :]
        size, place = sizes[tasks, None], np.arange(longest)
        members = order.take(starts[tasks, None] + np.minimum(place, size - 1))
        mass = problem.mass.take(members) * (place < size)
        weight = mass / mass.sum(axis=1, keepdims=True) * size
        outputs = tasks[:, None] * per_task + np.arange(targets.shape[1])
        yield TaskStack(problem.rows.take(members), weight, targets[members], outputs)


def require_finite(values: Array) -> Array:
    """Refuse NaN or infinity in a result made from ``X``. That is quicker than checking ``X``."""
    if not np.isfinite(values).all():
        raise InputError(f"X holds NaN, infinity or numbers too large to square; {ADVICE}")
    return values


def solve_penalised(
    gram: Array, penalty: Array | float, right: Array, prefer_scipy: bool = False
) -> Array:
    """``(gram + penalty·I)⁻¹·right`` for each task. It overwrites ``gram``.

    ``prefer_scipy`` is for callers that import SciPy anyway, or spend most of their time here.
    """
    diagonal = require_finite(np.einsum("tii->ti", gram))
    # With very large collinear features, the penalty alone would be lost to rounding.
    diagonal += penalty + _ROUNDING * gram.shape[1] ** 0.5 * abs(diagonal)
    if gram.shape[1] >= (_WORTH_CHOLESKY if prefer_scipy else _WORTH_IMPORTING_SCIPY):
        from scipy.linalg import cho_factor, cho_solve

        # Rounding can leave a matrix not quite positive definite, and LU then solves it.
        with one_blas_thread(), suppress(np.linalg.LinAlgError):
            factors = (cho_factor(matrix, check_finite=False) for matrix in gram)
            return np.stack([*map(partial(cho_solve, check_finite=False), factors, right)])
    return np.linalg.solve(gram, right)


def column_dots(a: Array, b: Array) -> Array:
    """The ``dot`` for arrays that hold a system in each ``[task, :, output]``."""
    return np.asarray(np.einsum("tio,tio->to", a, b)[:, None])


def conjugate_gradients(
    times: Callable[[Array], Array],
    right: Array,
    precondition: Callable[[Array], Array],
    dot: Callable[[Array, Array], Array] = column_dots,
    tolerance: float = 1e-10,
    steps: int = 5000,
    start: Array | None = None,
) -> tuple[Array, bool]:
    """Shrink every residual of ``times(x) = right`` by ``tolerance``, and say if it came near.

    ``dot`` sums over the axes that one system spans. Along the others, systems are independent.
    """
    solution, residual = np.zeros_like(right), right.copy()
    direction = precondition(residual)
    size = dot(residual, direction)
    goal = size * tolerance**2
    if start is not None:
        solution = start * (size > 0)
        residual -= times(solution)
        direction = precondition(residual)
        size = dot(residual, direction)
    for _ in range(steps):
        unsolved = size > goal
        if not unsolved.any():
            break
        image = times(direction)
        step = divide(size * unsolved, dot(direction, image))
        solution += step * direction
        residual -= step * image
        preconditioned = precondition(residual)
        size, previous = dot(residual, preconditioned), size
        direction = preconditioned + divide(size * unsolved, previous) * direction
    return solution, bool((size <= goal * 1e4).all())


def sigmoid(margins: Array) -> Array:
    odds_against: Array = -margins
    with np.errstate(over="ignore"):
        np.exp(odds_against, out=odds_against)
    odds_against += 1
    return np.asarray(np.reciprocal(odds_against, out=odds_against))


def softmax(scores: Array) -> Array:
    """Probabilities along the last axis. It overwrites ``scores``."""
    scores -= scores.max(axis=-1, keepdims=True)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=-1, keepdims=True)
    return scores

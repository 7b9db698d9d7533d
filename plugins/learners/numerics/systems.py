"""Solves many positive definite systems at once."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from reductions.core import Array, InputError, divide
from reductions.plugins.learners.numerics.matrices import ADVICE

_ROUNDING = 2e-15
_WORTH_CHOLESKY = 128
"""Smaller systems go faster through NumPy's batched LU than one by one."""


def require_finite(values: Array) -> Array:
    """Checking a figure made from ``X`` costs far less than checking ``X`` at every call."""
    if not np.isfinite(values).all():
        raise InputError(f"X holds NaN, infinity or numbers too large to square; {ADVICE}")
    return values


def solve_penalised(gram: Array, penalty: Array | float, right: Array) -> Array:
    """``(gram + penalty·I)⁻¹·right`` for each task. It overwrites ``gram``."""
    diagonal = require_finite(np.einsum("tii->ti", gram))
    # Beside huge collinear features the penalty alone would be rounded away.
    diagonal += penalty + _ROUNDING * gram.shape[1] ** 0.5 * abs(diagonal)
    if gram.shape[1] >= _WORTH_CHOLESKY:
        from scipy.linalg import cho_factor, cho_solve

        with suppress(np.linalg.LinAlgError):  # Rounding can leave it not quite positive.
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
    """Solve ``times(x) = right``, and say whether every residual shrank by ``tolerance``.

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
    return solution, bool((size <= goal).all())

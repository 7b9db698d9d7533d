"""Weighted ridge regression with an intercept, for a stack of tasks."""

from typing import Any, cast

import numpy as np

from reductions.core import Array, Features
from reductions.plugins.learners.linear.factored import Factored, is_wide
from reductions.plugins.learners.linear.hyperplanes import Fit
from reductions.plugins.learners.linear.lazy_rows import BlockDiagonal
from reductions.plugins.learners.numerics import systems
from reductions.plugins.learners.numerics.matrices import blocks, dense_rows, is_mostly_zeros
from reductions.plugins.learners.numerics.stacks import TaskStack

_WORTH_FACTORING = 500
"""A sparse system of this size is factored for one target; more targets justify a larger one."""
_LARGEST_FACTORED = 5000
_WIDEST_DUAL_RANGE = 1e10
"""The dual adds up squares of features, and past this ratio the small ones are rounded away."""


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
        return factors.turned_back(Fit(stack.outputs, weights, intercepts, converged=converged))
    if is_mostly_zeros(X):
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
        weights = systems.solve_penalised(gram, alpha, moments)
    return Fit(stack.outputs, weights, mean_y - (mean_x @ weights)[:, 0], features, converged)


def centred_moments(X: Features, stack: TaskStack, root: Array, y: Array) -> tuple[Array, ...]:
    """Centred ``XᵀX`` and ``Xᵀy``, and the mean row. By blocks, so a long task is never copied."""
    # Measuring from near the mean keeps large offsets from costing digits.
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
    """By the smaller system: the primal, with an unknown for each feature, or the dual."""
    if Z.shape[1] >= Z.shape[2]:
        sums = Z.mT @ root
        gram = Z.mT @ Z - sums * (sums.mT / (root.mT @ root))
        return systems.solve_penalised(gram, alpha, Z.mT @ y), True
    gram = Z @ Z.mT
    if np.einsum("tii->t", gram).max() > _WIDEST_DUAL_RANGE * alpha:
        squares = (Z**2).mT @ np.ones_like(root)
        if squares.max() > _WIDEST_DUAL_RANGE * (alpha + squares[squares > 0].min()):
            return _iterated(Z, root, y, alpha)
    gram = _centred(_centred(gram, root).mT, root)
    return Z.mT @ _centred(systems.solve_penalised(gram, alpha, y), root), True


def _iterated(
    Z: Any, root: Array, y: Array, alpha: float, tolerance: float = 1e-10
) -> tuple[Array, bool]:
    spread = (Z**2).mT @ np.ones_like(root) - (Z.mT @ root) ** 2 / (root.mT @ root)
    diagonal = systems.require_finite(spread).clip(min=0) + alpha

    def product(w: Array) -> Any:
        return Z.mT @ _centred(Z @ w, root) + alpha * w

    solved = [
        systems.conjugate_gradients(
            product, Z.mT @ y[:, :, block], lambda r: r / diagonal, tolerance=tolerance
        )
        for block in blocks(y.shape[2], max(Z.shape), at_least=16)
    ]
    return np.concatenate([weights for weights, _ in solved], axis=2), all(ok for _, ok in solved)


def _centred(values: Array, root: Array) -> Array:
    return np.asarray(values - root * (root.mT @ values / (root.mT @ root)))

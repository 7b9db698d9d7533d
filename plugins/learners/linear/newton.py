"""Logistic regression for a stack of tasks, by Newton's method with conjugate gradients.

Margins are indexed ``[task, row, output]``.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from attrs import evolve

from reductions.core import Array, Features, Interactions, Problem, divide
from reductions.plugins.learners import numerics
from reductions.plugins.learners.linear.hyperplanes import Fit
from reductions.plugins.learners.linear.lazy_rows import BlockDiagonal, Factored, Streamed, is_wide
from reductions.plugins.learners.numerics import TaskStack, column_dots, require_finite, softmax

_CELLS_WORTH_COPYING = 1 << 23
_STEPS = 100
_SETTLED = 1e-6
"""The fit ends with a Newton decrement under this, where a typical row's loss is about 1."""
_LEAST_ROW_LOSS = 1e-7
"""A row's loss counts as at least this in the tolerance. Anything smaller is rounding."""


class Bernoulli:
    """Each output is a two-class problem of its own. Its targets are true or false."""

    def __init__(self, stack: TaskStack, C: float) -> None:
        self.y = stack.targets
        self.learned = self.y.any(axis=1, keepdims=True) & ~self.y.all(axis=1, keepdims=True)
        self.weight = stack.weight[:, :, None] * self.learned
        self.penalty: Array | float = 1 / C
        self.share = stack.mean(self.y).clip(1e-300)
        self.log_odds = np.log(self.share) - np.log(stack.mean(~self.y).clip(1e-300))

    def best_constant(self) -> Array:
        return np.asarray(np.where(self.learned, self.log_odds, np.sign(self.log_odds)))

    dot = staticmethod(column_dots)
    """The inner product within each independent problem."""

    def balanced(self, coefficients: Array) -> Array:
        """The coefficients without any part that changes no probability."""
        return coefficients

    def fitted(self, margins: Array) -> tuple[Array, Array]:
        """The probabilities, and their weighted errors, which are minus the loss's gradient."""
        chances = self._chances(margins)
        errors = self.y - chances
        errors *= self.weight
        return chances, errors

    def hessian(self, chances: Array) -> tuple[Array, Callable[[Array], Array]]:
        """Its diagonal, and a function that multiplies a change of margins by it, in place."""
        curvature = 1 - chances
        curvature *= chances
        curvature *= self.weight
        return curvature, lambda change: np.multiply(change, curvature, out=change)

    def _chances(self, margins: Array) -> Array:
        return numerics.sigmoid(margins)


class Softmax(Bernoulli):
    """A task's outputs are the classes of one problem, and compete for probability."""

    def __init__(self, stack: TaskStack, C: float) -> None:
        super().__init__(stack, C)
        seen = self.y.any(axis=1, keepdims=True)
        self._barred = np.where(seen, 0, -np.inf)
        # Two classes have two opposite margins, which together must pay the penalty of one.
        self.penalty = np.where(seen.sum(axis=2, keepdims=True) == 2, 2 / C, 1 / C)

    def best_constant(self) -> Array:
        return np.where(self.learned, np.log(self.share), 0)

    @staticmethod
    def dot(a: Array, b: Array) -> Array:
        return np.asarray(column_dots(a, b).sum(axis=2, keepdims=True))

    def balanced(self, coefficients: Array) -> Array:
        common = coefficients @ divide(self.learned, self.learned.sum(axis=2, keepdims=True)).mT
        return np.asarray((coefficients - common) * self.learned)

    def hessian(self, chances: Array) -> tuple[Array, Callable[[Array], Array]]:
        weighted = self.weight * chances

        def hessian_product(change: Array) -> Array:
            change -= np.vecdot(chances, change)[:, :, None]
            change *= weighted
            return change

        return super().hessian(chances)[0], hessian_product

    def _chances(self, margins: Array) -> Array:
        return softmax(margins + self._barred)


def fit_logistic(X: Features, stack: TaskStack, C: float, is_multiclass: bool) -> Fit:
    """Minimise ``Σ weight·log-loss + ‖w‖²/2C``, with a free intercept."""
    loss = (Softmax if is_multiclass else Bernoulli)(stack, C)
    return fit_linear(X, stack, partial(_minimise, loss=loss))


def fit_linear(X: Features, stack: TaskStack, minimise: Callable[[Any, Array], Fit]) -> Fit:
    """Run ``minimise(rows, outputs)`` on the form of the rows that suits ``X``."""
    if numerics.is_mostly_zeros(X):
        rows, features = BlockDiagonal.of(X, stack.rows)
        return evolve(minimise(rows, stack.outputs), features=features)
    is_long = stack.rows.shape[1] * X.shape[1] > _CELLS_WORTH_COPYING
    if is_wide(X) or (is_long and isinstance(X, Interactions)):
        factors = Factored.of(X, stack.rows)
        return factors.unrotated(minimise(factors, stack.outputs))
    Z, mean, axes = _rotated(X, stack)
    fit = minimise(Z, stack.outputs)
    weights = axes @ fit.weights
    return evolve(fit, weights=weights, intercepts=fit.intercepts - (mean @ weights)[:, 0])


def _rotated(X: Features, stack: TaskStack) -> tuple[Any, Array, Array]:
    """The centred rows in the basis of their principal axes, their mean, and the axes.

    The penalty is the same in any orthonormal basis, and in this one the Hessian is nearly
    diagonal, however the features are scaled or correlated.
    """
    _, height, width = shape = *stack.rows.shape, X.shape[1]
    rows = Streamed(lambda block: numerics.dense_rows(X, stack.rows[:, block]), shape)
    mean = require_finite(rows.mT @ stack.share[:, :, None]).mT
    centred = rows.map(lambda block: block - mean)
    if height < width:
        axes = np.linalg.svd(centred.read(slice(None)), full_matrices=False).Vh.mT
    else:
        axes = np.linalg.eigh(require_finite(centred.mT @ centred)).eigenvectors
    if height >= width and height * width > _CELLS_WORTH_COPYING:
        return centred.map(lambda block: block @ axes), mean, axes
    return centred @ axes, mean, axes


class LinearModel:
    """Margins from coefficients indexed ``[task, feature, output]``; the last is the intercept."""

    def __init__(self, Z: Any, loss: Bernoulli) -> None:
        self.Z, self.squares, self.loss = Z, Z**2, loss
        self.penalty = loss.penalty * (np.arange(Z.shape[2] + 1) < Z.shape[2])[:, None]
        self._ones = np.ones((1, Z.shape[1]))

    def margins(self, coefficients: Array) -> Array:
        margins = self.Z @ coefficients[:, :-1]
        margins += coefficients[:, -1:]
        return np.asarray(margins)

    def sums(self, Z: Any, values: Array) -> Array:
        """For each coefficient, the sum over rows of its feature times ``values``."""
        return np.concatenate([Z.mT @ values, self._ones @ values], axis=1)

    def newton_step(self, chances: Array, negative_gradient: Array) -> Array:
        curvature, hessian_product = self.loss.hessian(chances)

        def times(step: Array) -> Any:
            return self.sums(self.Z, hessian_product(self.margins(step))) + self.penalty * step

        # The preconditioner is the Hessian's diagonal, as it would be with centred features.
        squares, sums = self.sums(self.squares, curvature), self.sums(self.Z, curvature)
        mean = divide(sums[:, :-1], sums[:, -1:])
        diagonal = require_finite(squares) * (1 + 1e-14) + self.penalty
        diagonal[:, :-1] -= mean * sums[:, :-1]
        inverse = self.loss.learned / diagonal.clip(min=1e-12)

        def precondition(residual: Array) -> Array:
            step = self.loss.balanced(residual).copy()
            step[:, :-1] -= mean * step[:, -1:]
            step *= inverse
            step[:, -1:] -= column_dots(mean, step[:, :-1])
            return self.loss.balanced(step)

        solve = numerics.conjugate_gradients
        return solve(times, negative_gradient, precondition, self.loss.dot, 0.1, 200)[0]


def _minimise(Z: Any, outputs: Array, loss: Bernoulli) -> Fit:
    model = LinearModel(Z, loss)
    coefficients = np.zeros((Z.shape[0], Z.shape[2] + 1, outputs.shape[1]))
    coefficients[:, -1:] = loss.best_constant()
    margins = model.margins(coefficients)
    chances, errors = loss.fitted(margins)
    unsettled: Any = True
    for _ in range(_STEPS):
        negative_gradient = model.sums(Z, errors) - model.penalty * coefficients
        step = model.newton_step(chances, negative_gradient * unsettled)
        decrement, change = loss.dot(step, negative_gradient), model.margins(step)
        # Classes that separate leave so little loss that a decrement must be judged against it.
        tolerance = _SETTLED * loss.dot(loss.y, errors).clip(_LEAST_ROW_LOSS * Z.shape[1], 1)
        unsettled, length = decrement > tolerance, np.ones_like(decrement)
        for _ in range(30):
            # The loss is convex along the step, so its slope at the end shows any overshoot.
            moved, moved_margins = coefficients + length * step, margins + length * change
            chances, errors = loss.fitted(moved_margins)
            slope = loss.dot(step, model.penalty * moved) - loss.dot(change, errors)
            # Even the last step can overshoot, where rounding has left no curvature.
            overshot = slope > np.where(unsettled, 0.25 * decrement, tolerance)
            if not overshot.any():
                break
            length *= np.where(overshot, divide(decrement, decrement + slope).clip(0.25, 0.75), 1)
        coefficients, margins = moved, moved_margins
        if not unsettled.any():
            break
    return Fit(outputs, coefficients[:, :-1], coefficients[:, -1], converged=not unsettled.any())


def narrow_stacks(problem: Problem, X: Features, y: Array, per_task: int) -> list[TaskStack]:
    """Unlike the classes of a softmax, the tasks that share a row can be fitted apart."""
    return [
        evolve(stack, targets=stack.targets[:, :, block], outputs=stack.outputs[:, block])
        for stack in numerics.stacks(problem, X, y, per_task)
        for block in numerics.blocks(y.shape[1], stack.rows.size, at_least=max(16, per_task))
    ]

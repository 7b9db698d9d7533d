"""Linear support vector machines for a stack of tasks, by the augmented Lagrangian method.

The hinge has no curvature for Newton's method to use. So each step minimises a hinge whose corner
is rounded, and a multiplier for each row moves the rounding until the minimum is the hinge's own.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from attrs import field, frozen

from reductions import core
from reductions.core import Array, Features, Predictor, Regression, divide
from reductions.plugins.learners.linear.hyperplanes import Fit, assemble
from reductions.plugins.learners.linear.newton import (
    Bernoulli,
    LinearModel,
    fit_linear,
    narrow_stacks,
)
from reductions.plugins.learners.margins import MarginOracle, positive
from reductions.plugins.learners.numerics import TaskStack, require_finite
from reductions.plugins.learners.workers import run_threaded

_STEPS = 500
_GAP = 1e-4
"""The fit ends with a duality gap under this share of the objective."""
_LEAST_ROW_LOSS = 1e-5
_SHARPEST = 300.0
_GROWTH = 3.0
_LEAST_CURVATURE = 1e-10
"""Keeps a step finite when no row is at the corner."""


def fit_hinge(X: Features, stack: TaskStack, C: float) -> Fit:
    """Minimise ``Σ weight·hinge + ‖w‖²/2C``, with a free intercept."""
    return fit_linear(X, stack, partial(_minimise, loss=RoundedHinge(stack, C)))


class RoundedHinge(Bernoulli):
    """A loss whose slope, a row's *pull*, is ``multiplier + sharpness·(1 − margin)`` in [0, 1]."""

    def __init__(self, stack: TaskStack, C: float) -> None:
        super().__init__(stack, C)
        self.signs = np.where(self.y, 1.0, -1.0)
        self.multipliers = np.zeros(self.y.shape)
        self.sharpness = np.full(self.learned.shape, 0.5)

    def best_constant(self) -> Array:
        return np.where(self.learned, 0, self.signs[:, :1])

    def fitted(self, margins: Array) -> tuple[Array, Array]:
        """The pulls, and minus the loss's gradient."""
        pulls = (self.multipliers + self.sharpness * (1 - self.signs * margins)).clip(0, 1)
        return pulls, pulls * self.signs * self.weight

    def hessian(self, chances: Array) -> tuple[Array, Callable[[Array], Array]]:
        at_corner = (chances > 0) & (chances < 1)
        curvature = (at_corner + _LEAST_CURVATURE) * self.sharpness * self.weight
        return curvature, lambda change: np.multiply(change, curvature, out=change)

    def total_and_gap(self, margins: Array, pulls: Array) -> tuple[Array, Array]:
        """The true hinge loss, and the duality gap if the rounded one is at its minimum."""
        shortfall = 1 - self.signs * margins
        total = self.dot(self.weight, shortfall.clip(min=0))
        return total, total - self.dot(self.weight, pulls * shortfall)

    def tighten(self, margins: Array, decrement: Array, where: Array) -> None:
        """Move the multipliers where that gains more than another step of Newton's would."""
        pulls = self.fitted(margins)[0]
        gain = self.dot(self.weight, (pulls - self.multipliers) ** 2) / self.sharpness
        where = where & (decrement < 0.3 * gain)
        self.multipliers = np.where(where, pulls, self.multipliers)
        self.sharpness = (self.sharpness * np.where(where, _GROWTH, 1)).clip(max=_SHARPEST)


def _minimise(Z: Any, outputs: Array, loss: RoundedHinge) -> Fit:
    model = LinearModel(Z, loss)
    # Rows of large norm need a smoother hinge at first, or Newton's method stalls.
    squares = model.sums(model.squares, loss.weight)[:, :-1].sum(axis=1, keepdims=True)
    loss.sharpness = 1 / (2 + require_finite(squares) / (3 * Z.shape[1] * loss.penalty))
    coefficients = np.zeros((Z.shape[0], Z.shape[2] + 1, outputs.shape[1]))
    coefficients[:, -1:] = loss.best_constant()
    margins, unsettled = model.margins(coefficients), loss.learned.copy()
    for _ in range(_STEPS):
        pulls, errors = loss.fitted(margins)
        shrinkage = model.penalty * coefficients
        negative_gradient = (model.sums(Z, errors) - shrinkage) * unsettled
        step = model.newton_step(pulls, negative_gradient)
        decrement, change = loss.dot(step, negative_gradient), model.margins(step)
        total, gap = loss.total_and_gap(margins, pulls)
        objective = total + loss.dot(coefficients, shrinkage) / 2
        excess = (gap + decrement) / objective.clip(min=_LEAST_ROW_LOSS * Z.shape[1])
        unsettled &= excess > _GAP
        if not unsettled.any():
            break
        penalty_slope = loss.dot(step, shrinkage), loss.dot(step, model.penalty * step)
        length = _step_length(loss, margins, change, penalty_slope, decrement) * unsettled
        coefficients += length * step
        margins += length * change
        loss.tighten(margins, decrement, unsettled)
    is_near = not (unsettled & (excess > 100 * _GAP)).any()
    return Fit(outputs, coefficients[:, :-1], coefficients[:, -1], converged=is_near)


def _step_length(
    loss: RoundedHinge,
    margins: Array,
    change: Array,
    penalty: tuple[Array, Array],
    decrement: Array,
) -> Array:
    """A length up to 1 at which the objective still falls, but at most half as steeply.

    The penalty's slope at length ``t`` is ``penalty[0] + t·penalty[1]``.
    """
    low, high, length = np.zeros_like(decrement), np.ones_like(decrement), np.ones_like(decrement)
    fall, rise, searching = decrement, np.zeros_like(decrement), decrement > 0
    for _ in range(40):
        errors = loss.fitted(margins + length * change)[1]
        slope = penalty[0] + length * penalty[1] - loss.dot(change, errors)
        overshot = slope > 1e-3 * decrement
        searching &= overshot | ((slope < -0.5 * decrement) & (length < 1))
        if not searching.any():
            break
        low, fall = np.where(overshot, low, length), np.where(overshot, fall, -slope)
        high, rise = np.where(overshot, length, high), np.where(overshot, slope, rise)
        secant = low + (high - low) * divide(fall, fall + rise).clip(0.1, 0.9)
        length = np.where(searching, secant, length)
    return np.where(searching, low, length)


@frozen
class SVM(MarginOracle):
    """A linear support vector machine. It learns classes only, and more than two one against all.

    Each task of two classes gets the model of scikit-learn's ``SVC(C, kernel="linear")``.

    Args:
        C: The inverse of the penalty: a smaller value regularises more. The intercept is free.

    Example:
        >>> import reductions as rd
        >>> model = rd.ReductionClassifier("AllPairs ∘ HingeLoss", SVM(C=10))
        >>> model.fit([[0], [1], [2]], ["a", "b", "c"]).predict([[1]]).tolist()
        ['b']
    """

    C: float = field(default=1.0, validator=positive)
    minimises = "hinge"
    needs_interactions = True

    def _fit(self, problem: Any, X: Features, y: Array, per_task: int, seed: int) -> Predictor:
        if isinstance(problem, Regression):
            raise core.ChainError(
                'the chain ends in a regression problem, which SVM cannot learn; use "ridge"'
            )
        jobs = narrow_stacks(problem, X, y > 0, per_task)
        return assemble(run_threaded(partial(fit_hinge, C=self.C), X, jobs), problem, per_task)

"""Linear learners that fit all the tasks of a call together."""

from functools import partial
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from reductions import core
from reductions.core import (
    Array,
    Features,
    IncrementalOracle,
    Predictor,
    Problem,
    Regression,
    Statistics,
    statistics_of,
)
from reductions.plugins.learners.linear.hinge import fit_hinge
from reductions.plugins.learners.linear.hyperplanes import (
    Fit,
    Hyperplanes,
    assemble,
    warn_unconverged,
)
from reductions.plugins.learners.linear.least_squares import fit_ridge
from reductions.plugins.learners.linear.newton import fit_logistic
from reductions.plugins.learners.linear.online import OnlineLogistic
from reductions.plugins.learners.linear.quadratics import two_values
from reductions.plugins.learners.linear.resuming import LeastSquares, solved
from reductions.plugins.learners.linear.sufficient_statistics import fit_grouped
from reductions.plugins.learners.margins import MarginOracle, SigmoidReadout, positive
from reductions.plugins.learners.numerics.matrices import blocks, dense_rows
from reductions.plugins.learners.numerics.stacks import TaskStack, stacks
from reductions.plugins.learners.running.workers import run_threaded
from reductions.plugins.learners.summaries import Lesson, Summary


@frozen
class Ridge(LeastSquares):
    """Ridge regression, which learns classes as targets of ±1.

    Each task gets the model of scikit-learn's ``Ridge(alpha)`` or ``RidgeClassifier(alpha)``.

    Args:
        alpha: The penalty on the squared length of the weights. The intercept is free.

    Example:
        >>> import reductions as rd
        >>> model = rd.ReductionClassifier("OneAgainstAll", Ridge(alpha=0.1))
        >>> model.fit([[0], [1], [3], [4]], ["a", "a", "b", "b"]).predict([[5]]).tolist()
        ['b']
    """

    alpha: float = field(default=1.0, validator=positive)

    def _fit(self, problem: Any, X: Features, y: Array, per_task: int, seed: int) -> Predictor:
        fits = fit_grouped(problem, X, y, per_task, self.alpha)
        jobs = [] if fits else [*stacks(problem, X, y, per_task)]
        fits += run_threaded(partial(fit_ridge, alpha=self.alpha), X, jobs)
        return _hyperplanes(fits, problem, per_task)

    def _margins(self, total: Summary, changed: Array | None = None) -> Hyperplanes:
        return solved(total.sums, total.sums.penalties(self.alpha), total.margins, changed)


@frozen
class Logistic(OnlineLogistic):
    """Logistic regression, which also estimates the mean of a target with two values.

    Each task gets the model of scikit-learn's ``LogisticRegression(C)``, run to convergence.

    Args:
        C: The inverse of the penalty: a smaller value regularises more. The intercept is free.

    Example:
        >>> import reductions as rd
        >>> model = rd.ReductionClassifier("AllPairs", Logistic(C=10))
        >>> model.fit([[0], [1], [2]], ["a", "b", "c"]).predict([[1]]).tolist()
        ['b']
    """

    C: float = field(default=1.0, validator=positive)

    def _fit(self, problem: Any, X: Features, y: Array, per_task: int, seed: int) -> Predictor:
        if not isinstance(problem, Regression):
            return self._log_odds(problem, X, y > 0, per_task)
        low, high, is_high = two_values(problem, y)
        return SigmoidReadout(self._log_odds(problem, X, is_high, 1), low, high)

    def _log_odds(self, problem: Problem, X: Features, y: Array, per_task: int) -> Hyperplanes:
        jobs = _narrow_stacks(problem, X, y, per_task)
        fit = partial(fit_logistic, C=self.C, softmax=per_task > 1)
        return _hyperplanes(run_threaded(fit, X, jobs), problem, per_task)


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
        jobs = _narrow_stacks(problem, X, y > 0, per_task)
        return _hyperplanes(run_threaded(partial(fit_hinge, C=self.C), X, jobs), problem, per_task)


@frozen
class Linear(MarginOracle, IncrementalOracle):
    """Logistic regression for classes, and ridge regression for numbers. It is the default.

    Args:
        C: As in `Logistic`.
        alpha: As in `Ridge`.
    """

    C: float = field(default=1.0, validator=positive)
    alpha: float = field(default=1.0, validator=positive)
    minimises = "logistic"
    needs_interactions = True

    def _fit(self, problem: Any, X: Features, y: Array, per_task: int, seed: int) -> Predictor:
        return self._for(problem)._fit(problem, X, y, per_task, seed)

    def train_resumable(self, problem: Problem, seed: int) -> Predictor:
        return self._for(problem).train_resumable(problem, seed)

    def update(self, fitted: Predictor | None, problem: Problem, seed: int) -> Predictor:
        return self._for(problem).update(fitted, problem, seed)

    def statistics(self, problem: Problem, current: Predictor | None) -> Statistics:
        return self._for(problem).statistics(problem, current)

    def finish(self, total: Statistics) -> Predictor:
        return self._for(total).finish(total)

    def has_converged(self, total: Statistics, previous: Statistics | None) -> bool:
        return self._for(total).has_converged(total, previous)

    def with_tasks(self, fitted: Predictor, source: Array) -> Predictor:
        return self._for(statistics_of(fitted)).with_tasks(fitted, source)

    def _for(self, given: Any) -> Ridge | Logistic:
        """The learner for a problem, or for statistics."""
        given = given.supervision().problem if hasattr(given, "supervision") else given
        is_numeric = (
            not given.form.k if isinstance(given, Summary) else isinstance(given, Regression)
        )
        return Ridge(self.alpha) if is_numeric else Logistic(self.C)


@frozen
class PlainRidge(LeastSquares):
    """Ridge regression as the PECOC note writes it: ``w = (mean(x·xᵀ) + penalty·I)⁻¹ mean(x·y)``.

    It has no intercept, fits even a constant target, and learns only regression problems.

    Args:
        penalty: The penalty, which is set against the mean loss and not the total.
    """

    penalty: float = field(default=0.01, validator=positive)

    def _fit(self, problem: Any, X: Features, y: Array, per_task: int, seed: int) -> Predictor:
        self._require_numbers(problem)
        width = X.shape[1]
        core.checks.size(width**2, f"plain ridge's Gram matrix of {width:,} features")
        weights = np.zeros((len(problem.tasks), width))
        for task, members in core.groups(problem.task):
            gram, moments = self.penalty * np.eye(width), np.zeros((width, problem.width))
            share = problem.mass[members] / problem.mass[members].sum()
            for block in blocks(len(members), width, at_least=1024):
                Z = dense_rows(X, problem.rows[members[block]])
                mean_of = Z.T * share[block]
                gram += mean_of @ Z
                moments += mean_of @ y[members[block]]
            weights[task : task + problem.width] = np.linalg.solve(gram, moments).T
        return Hyperplanes(weights, np.zeros(len(weights)))

    def _lesson(self, problem: Any) -> Lesson:
        lesson = super()._lesson(problem)
        self._require_numbers(lesson.table)
        return lesson

    def _margins(self, total: Summary, changed: Array | None = None) -> Hyperplanes:
        penalty = np.full(len(total.sums.sizes), self.penalty)
        return solved(total.sums, penalty, total.margins, changed, intercept=False)

    @staticmethod
    def _require_numbers(problem: Problem) -> None:
        if not isinstance(problem, Regression):
            raise core.ChainError(f"plain ridge learns regression problems, not {problem.kind}")


def _narrow_stacks(problem: Problem, X: Features, y: Array, per_task: int) -> list[TaskStack]:
    """Unlike the classes of a softmax, the tasks that share a row can be fitted apart."""
    return [
        evolve(stack, targets=stack.targets[:, :, block], outputs=stack.outputs[:, block])
        for stack in stacks(problem, X, y, per_task)
        for block in blocks(y.shape[1], stack.rows.size, at_least=max(16, per_task))
    ]


def _hyperplanes(fits: list[Fit], problem: Problem, per_task: int) -> Hyperplanes:
    if stalled := next((fit for fit in fits if not fit.converged), None):
        name = problem.tasks.name(stalled.outputs[0, 0] // per_task)
        warn_unconverged(f"task {name!r}, or of one batched with it,")
    return assemble(fits, len(problem.tasks) * per_task, np.shape(problem.X)[1])

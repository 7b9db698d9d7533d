"""Learners of real-valued functions, and the read-outs that turn those into answers."""

from abc import abstractmethod
from typing import Any, ClassVar, cast

import numpy as np
from attrs import frozen

from reductions import core
from reductions.core import Array, Features, Predictor, Problem, Query, Regression, checks
from reductions.plugins.learners.numerics.matrices import as_matrix
from reductions.plugins.learners.supervision import SupervisedOracle

positive = checks.argument("a positive number", lambda x: checks.is_finite(x) and x > 0)


def supervised(problem: Problem, learner: object) -> Any:
    """The problem with weights folded into mass and massless rows dropped."""
    if isinstance(problem, core.Weighted):
        problem = problem.flat().folded()
    if not isinstance(problem, core.Labelled | Regression):
        raise core.ChainError(
            f"the chain ends in a {problem.kind} problem, which {learner} cannot learn; "
            f"`reductions chains {problem.kind} binary` or `… regression` lists ways to go on"
        )
    return problem if problem.mass.all() else problem.take(problem.mass > 0)


class MarginOracle(SupervisedOracle):
    """Fits a function to each task of numbers or of two classes, and else one to each class."""

    shares_rows = True
    needs_numbers = takes_sparse = True
    minimises: ClassVar[str | None] = None
    """The surrogate loss that it fits two classes by, if that is one that a kind can ask for."""

    def train_scores(self, problem: Problem, loss: str, seed: int) -> Predictor:
        if loss != self.minimises:
            return super().train_scores(problem, loss, seed)
        return cast(ThresholdReadout, self.train_supervised(problem, seed)).margins

    def train_supervised(self, problem: Problem, seed: int) -> Predictor:
        table, y, seen = encoded(supervised(problem, type(self).__name__))
        per_task = 1 if seen.shape[1] in (0, 2) else table.k
        return read_out(self._fit(table, as_matrix(problem.X), y, per_task, seed), seen)

    @abstractmethod
    def _fit(self, problem: Any, X: Features, y: Array, per_task: int, seed: int) -> Predictor:
        """``per_task`` functions for each task. ``y`` has a column for each that a row trains.

        For classes its entries are ±1.
        """


def encoded(table: Any) -> tuple[Any, Array, Array]:
    """The table, its targets for `MarginOracle._fit`, and flags indexed ``[task, class]``.

    With more than two classes, the flags say which had rows.
    """
    is_numeric = isinstance(table, Regression)
    seen = np.zeros((len(table.tasks), 0 if is_numeric else table.k), dtype=bool)
    if is_numeric:
        return table, table.target.astype(float, copy=False).reshape(-1, table.width), seen
    if table.k == 2:
        return table, 2 * (table.label == 1).view(np.int8).reshape(-1, table.width) - 1, seen
    table = table.flat()
    seen[table.task, table.label] = True
    return table, 2 * (table.label[:, None] == np.arange(table.k)).view(np.int8) - 1, seen


def read_out(margins: Predictor, seen: Array) -> Predictor:
    """The answers that the functions give, to a problem with the flags ``seen``."""
    if seen.shape[1] == 2:
        return ThresholdReadout(margins)
    return ArgmaxReadout(margins, seen) if seen.shape[1] else margins


@frozen(eq=False)
class ThresholdReadout(Predictor):
    """Class 1 where a task's margin is positive, and class 0 otherwise."""

    margins: Predictor

    def predict(self, query: Query) -> Array:
        return (self.margins.predict(query) > 0).astype(np.intp)

    def predict_grid(self, query: Query, offsets: Array) -> Array:
        return (self.margins.predict_grid(query, offsets) > 0).astype(np.intp)

    def scores(self, query: Query) -> Array:
        return np.outer(self.margins.predict(query), [-1.0, 1.0])


@frozen(eq=False)
class ArgmaxReadout(Predictor):
    """The first class with the highest margin. Each task has ``k`` consecutive margins."""

    margins: Predictor
    seen: Array
    """Whether a class had rows, indexed ``[task, class]``."""

    def predict(self, query: Query) -> Array:
        parts = map(query.take, core.block_slices(len(query), self.seen.shape[1]))
        return np.concatenate([self.scores(part).argmax(axis=1) for part in parts])

    def scores(self, query: Query) -> Array:
        k = self.seen.shape[1]
        firsts = Query(query.X, query.rows, core.subtask(query.task, 0, k))
        margins = self.margins.predict_grid(firsts, np.arange(k))
        # A class that had no rows ranks last, with a finite score.
        return np.where(self.seen[query.task], margins, margins.min(axis=1, keepdims=True) - 1)


@frozen(eq=False)
class SigmoidReadout(Predictor):
    """The mean of a target that is either ``low`` or ``high``, from the log-odds of ``high``."""

    margins: Predictor
    low: Array
    high: Array

    def predict(self, query: Query) -> Array:
        return self._mean(self.margins.predict(query), query.task)

    def predict_grid(self, query: Query, offsets: Array) -> Array:
        return self._mean(self.margins.predict_grid(query, offsets), query.task[:, None] + offsets)

    def _mean(self, margins: Array, task: Array) -> Array:
        return np.asarray(self.low[task] + (self.high - self.low)[task] * sigmoid(margins))


def sigmoid(margins: Array) -> Array:
    odds_against: Array = -margins
    with np.errstate(over="ignore"):
        np.exp(odds_against, out=odds_against)
    odds_against += 1
    return np.asarray(np.reciprocal(odds_against, out=odds_against))

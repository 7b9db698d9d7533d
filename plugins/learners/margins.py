"""The base of the linear and kernel learners, which fit real-valued functions (margins).

Readouts turn margins into answers. A `Summary` of the rows lets training continue later.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self, cast

import numpy as np
from attrs import evolve, field, frozen

from reductions import core
from reductions.core import (
    Array,
    Features,
    Predictor,
    Problem,
    Query,
    Regression,
    Resumable,
    is_sparse,
)
from reductions.plugins.learners.numerics import as_matrix, padded, sigmoid
from reductions.plugins.learners.supervision import as_asked, refusal, supervision_of

positive = core.checks.argument("a positive number", lambda x: core.checks.is_finite(x) and x > 0)
MOST_KEPT = 1 << 21
"""The most numbers that ``fit`` keeps, for each call of a learner, in case of later updates."""
_ROWS_WORTH_PACKING = 100
"""Packing the statistics would take most of the time of an update with fewer rows."""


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


def regression_table(problem: Problem, learner: str) -> tuple[Any, Array, Array]:
    """The rows that have mass, their weights with mean 1 in each task, and each task's mean."""
    if not isinstance(problem, Regression):
        raise core.ChainError(f"{learner} learns regression problems, not {problem.kind} ones")
    table, tasks = supervised(problem.flat(), learner), len(problem.tasks)
    usual = core.divide(
        np.bincount(table.task, table.mass, tasks), np.bincount(table.task, None, tasks)
    )
    return table, table.mass / usual[table.task], table.best(table.task, tasks)


def row_counts(problem: Problem) -> Array:
    """How much of a row each row counts as against a penalty: 1, unless it has faded."""
    shares = problem.units.rows
    is_known = shares is not None and len(shares) == problem.X.shape[0]
    return np.asarray(shares)[problem.rows] if is_known else np.ones(len(problem))


def penalty_matrix(problem: Problem) -> Any:
    """``P`` if an update's penalty is ``wᵀPw`` and not ``wᵀw``: a sparse matrix, or a diagonal."""
    problem = supervision_of(problem).problem  # It may have features of its own.
    [(_, spread), *_] = problem.units.columns or [(None, np.zeros(0))]
    if spread.shape[0] != problem.X.shape[1]:
        return None
    if is_sparse(spread):
        return spread.dot(spread.T).tocsr()
    return None if (spread == 1).all() else spread**2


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


class FunctionStatistics(ABC):
    """A learner's summary of the training rows of each function that it fits."""

    @abstractmethod
    def __add__(self, other: Any) -> FunctionStatistics:
        """The statistics of both sets of rows, which must have the same functions and features."""

    @abstractmethod
    def faded(self, keep: float) -> Self:
        """As `Statistics.faded`."""

    @abstractmethod
    def widened(self, width: int) -> Any:
        """The same, with features of 0 added to make this many."""

    def packed(self) -> Any:
        """The same, in the form that takes least room."""
        return self

    def blurred_along(self, margins: Any) -> Any:
        """The same, rounded where they would give a row away. ``margins`` are their solution."""
        return self

    @abstractmethod
    def rearranged(self, source: Array, rows_of: Array, sign: Array) -> FunctionStatistics:
        """Renumber the functions: ``f`` gets the rows of ``rows_of[f]``, or none if that is −1.

        Its targets are ``sign[f]`` times those of ``source[f]``. If that is −1, it stands for a
        class that the rows lack.
        """


@frozen(eq=False)
class OutputLayout:
    """How many functions a problem needs, and how their values become its answers."""

    seen: Array
    """Whether a class had rows, indexed ``[task, class]``. Numbers have no classes."""
    width: int
    loss: str | None = None
    readout: Callable[[Predictor], Predictor] | None = field(
        default=None, metadata={"refitted": True}
    )
    per_class: bool = False

    @property
    def k(self) -> int:
        return int(self.seen.shape[1])

    @property
    def per_task(self) -> int:
        return 1 if self.k in (0, 2) else self.k

    @property
    def functions(self) -> int:
        return len(self.seen) * self.per_task

    def predictor(self, margins: Predictor) -> Predictor:
        """The predictor that turns the fitted functions, ``margins``, into answers."""
        if self.k == 2 and not self.loss:
            margins = ThresholdReadout(margins)
        elif self.k not in (0, 2):
            margins = ArgmaxReadout(margins, self.seen)
        return as_asked(self, margins, self.seen)


@frozen(eq=False)
class TrainingRows:
    """Some rows, as `MarginOracle._fit` takes them."""

    table: Any
    X: Features
    y: Array
    layout: OutputLayout

    @property
    def parts(self) -> tuple[Any, Features, Array, int]:
        return self.table, self.X, self.y, self.layout.per_task


@frozen(eq=False)
class Summary(core.Statistics):
    """A learner's `FunctionStatistics`, ``sums``, and the layout, ``form``, of its answers."""

    sums: Any
    form: OutputLayout
    margins: Any = None
    """The functions that were last solved for, if they still have the right shape."""
    is_solved: bool = False
    """Whether ``margins`` were solved from the current ``sums``."""

    @property
    def is_exact(self) -> bool:
        """Whether an update gives what one fit would, in any order of the rows."""
        return bool(getattr(self.sums, "is_exact", True))

    def __add__(self, other: Self) -> Self:
        a, b = self.extended_to(other.form), other.extended_to(self.form)
        form = evolve(b.form, seen=a.form.seen | b.form.seen)
        return type(self)(a.sums + b.sums, form, a.margins)

    def blurred(self) -> Self:
        """What a default model's file holds: sums from which no row can be worked out."""
        return evolve(self, sums=self.sums.blurred_along(self.margins))

    def faded(self, keep: float) -> Self:
        if keep == 1:
            return self
        return type(self)(self.sums.faded(keep), self.form, self.margins)

    def with_tasks(self, source: Array) -> Self:
        source, per_task = np.asarray(source), self.form.per_task
        is_old = source[:, None] >= 0
        functions = np.where(is_old, source[:, None] * per_task + np.arange(per_task), -1).ravel()
        sums = self.sums.rearranged(functions, functions, np.ones(len(functions)))
        return type(self)(sums, evolve(self.form, seen=self.form.seen[source] & is_old))

    def extended_to(self, other: OutputLayout) -> Self:
        """The same, with any features and classes that only the ``other`` has."""
        form, sums = self.form, self.sums
        if len(other.seen) != len(form.seen) or bool(other.k) != bool(form.k):
            raise core.ChainError(
                f"the statistics are of another problem, with {len(form.seen)} subproblems where "
                f"the new rows have {len(other.seen)}, or with another kind of target"
            )
        if other.width > form.width:
            form, sums = evolve(form, width=other.width), sums.widened(other.width)
        if other.k > form.k:
            form = evolve(form, seen=np.pad(form.seen, [(0, 0), (0, other.k - form.k)]))
            sums = sums.rearranged(*_with_classes(self.form, other.k))
        return self if form is self.form else type(self)(sums, form)


def _with_classes(form: OutputLayout, k: int) -> tuple[Array, Array, Array]:
    """How to rearrange the functions for ``k`` classes, of which the new ones come last."""
    first = np.arange(len(form.seen))[:, None] * form.per_task
    place, sign = np.arange(k), np.ones(k)
    if form.k == 2:  # The one function is class 1's, and class 0 has its opposite.
        place, sign[0] = 0 * place, -1
    source = np.where(np.arange(k) < form.k, first + place, -1)
    if k == 2:
        source, sign = source[:, 1:], sign[1:]
    rows_of = np.broadcast_to(first, source.shape)
    return source.ravel(), np.where(source < 0, rows_of, source).ravel(), np.tile(sign, len(first))


class MarginOracle(core.Oracle):
    """Fits one function to a task of numbers or of two classes, and otherwise one to each class."""

    shares_rows = True
    needs_numbers = needs_scaling = takes_sparse = True
    minimises: ClassVar[str | None] = None
    """The surrogate loss that it fits classes by, if that is one that a kind can ask for."""

    def train(self, problem: Problem, seed: int) -> Predictor:
        training = self._training_rows(problem)
        return training.layout.predictor(self._fit(*training.parts, seed))

    @abstractmethod
    def _fit(self, problem: Any, X: Features, y: Array, per_task: int, seed: int) -> Predictor:
        """``per_task`` functions for each task. ``y`` has a column for each that a row trains.

        For classes its entries are ±1.
        """

    def _training_rows(self, problem: Problem) -> TrainingRows:
        asked = supervision_of(problem)
        if asked.loss not in (None, self.minimises):
            raise refusal(type(self).__name__, str(asked.loss))
        table, y, seen = _encoded(supervised(asked.problem, type(self).__name__))
        X = as_matrix(table.X)
        layout = OutputLayout(seen, X.shape[1], asked.loss, asked.readout, asked.per_class)
        return TrainingRows(table, X, y, layout)


class SummarisingOracle(MarginOracle, core.IncrementalOracle):
    """A `MarginOracle` that can continue training from a `Summary` of its earlier rows."""

    def _widened(self, training: TrainingRows, layout: OutputLayout) -> TrainingRows:
        """The same rows, with any features and classes that only ``layout`` has."""
        if (training.layout.width, training.layout.k) == (layout.width, layout.k):
            return training
        table, X = training.table, padded(training.X, layout.width)
        if layout.k > table.k:
            table = table.flat()
            table = table.recast(core.Multiclass, k=layout.k, label=table.label)
        table, y, seen = _encoded(evolve(table, X=X))
        return TrainingRows(table, X, y, evolve(training.layout, seen=seen, width=layout.width))

    def finish(self, total: core.Statistics) -> Predictor:
        total = cast(Summary, total)
        return total.form.predictor(self._margins(total))

    def with_tasks(self, fitted: Predictor, source: Array) -> Predictor:
        total = cast(Summary, core.statistics_of(fitted)).with_tasks(source)
        return self._resumable(total, self._margins(total))

    @abstractmethod
    def _margins(
        self, total: Summary, changed: Array | None = None, shape: Any = None
    ) -> Predictor:
        """Solve ``total`` for its functions, with a `penalty_matrix` of that ``shape``.

        Given ``changed``, the others may keep their values.
        """

    def _predictor(self, total: Summary, margins: Predictor) -> Predictor:
        return total.form.predictor(margins)

    def _resumable(self, total: Summary, margins: Predictor, new_rows: int = 0) -> Resumable:
        sums = total.sums.packed() if new_rows >= _ROWS_WORTH_PACKING else total.sums
        solved = Summary(sums, total.form, margins, is_solved=True)
        return Resumable(self._predictor(total, margins), solved)


def _encoded(table: Any) -> tuple[Any, Array, Array]:
    """The table, its targets for `MarginOracle._fit`, and `OutputLayout.seen`."""
    is_numeric = isinstance(table, Regression)
    seen = np.zeros((len(table.tasks), 0 if is_numeric else table.k), dtype=bool)
    if is_numeric:
        return table, table.target.astype(float, copy=False).reshape(-1, table.width), seen
    if table.k != 2:
        table = table.flat()
        seen[table.task, table.label] = True
        return table, 2 * (table.label[:, None] == np.arange(table.k)).view(np.int8) - 1, seen
    ones = (table.label == 1).view(np.int8).reshape(-1, table.width)
    if table.width == 1:
        seen[table.task, ones[:, 0]] = True
    else:
        for first, members in core.groups(table.task):
            own, tasks = core.take_rows(ones, members), slice(first, first + table.width)
            seen[tasks, 0], seen[tasks, 1] = own.min(axis=0) == 0, own.max(axis=0) == 1
    return table, 2 * ones - 1, seen

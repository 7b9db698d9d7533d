"""What the built-in learners keep of their rows, so as to learn online and from partitions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self, cast

import numpy as np
from attrs import evolve, field, frozen

from reductions import core
from reductions.core import Array, ChainError, Features, Predictor, Regression, Resumable
from reductions.plugins.learners.margins import MarginOracle, encoded, read_out, supervised
from reductions.plugins.learners.numerics.matrices import as_matrix, padded
from reductions.plugins.learners.supervision import CERTAIN, refusal, supervision_of, with_constants

MOST_KEPT = 1 << 21
"""How many numbers a model may keep for the sake of updates that nobody has asked for yet."""


class Sums(ABC):
    """What a learner keeps of the rows of each function that it fits."""

    @abstractmethod
    def __add__(self, other: Any) -> Sums:
        """Those of both, which have the same functions and features."""

    @abstractmethod
    def faded(self, keep: float) -> Self:
        """As `Statistics.faded`."""

    @abstractmethod
    def widened(self, width: int) -> Self:
        """The same, with features of 0 added to make this many."""

    @abstractmethod
    def rearranged(self, source: Array, rows_of: Array, sign: Array) -> Self:
        """Those in which function ``f`` has the rows of ``rows_of[f]``, or none if that is −1.

        Its targets are ``sign[f]`` times those of ``source[f]``. If that is −1, it stands for a
        class that the rows lack.
        """


@frozen(eq=False)
class Form:
    """What a problem asks of a learner's functions."""

    seen: Array
    """Whether a class had rows, indexed ``[task, class]``. Numbers have no classes."""
    width: int
    loss: str | None = None
    readout: Callable[[Predictor], Predictor] | None = field(
        default=None, metadata={"refitted": True}
    )

    @property
    def k(self) -> int:
        return int(self.seen.shape[1])

    @property
    def per_task(self) -> int:
        return 1 if self.k in (0, 2) else self.k

    @property
    def functions(self) -> int:
        return len(self.seen) * self.per_task

    def answering(self, margins: Predictor) -> Predictor:
        if self.loss:
            predictor = with_constants(margins, self.seen, CERTAIN[self.loss])
        else:
            predictor = read_out(margins, self.seen)
        return self.readout(predictor) if self.readout else predictor


@frozen(eq=False)
class Lesson:
    """Some rows, as `MarginOracle._fit` takes them."""

    table: Any
    X: Features
    y: Array
    form: Form

    @property
    def parts(self) -> tuple[Any, Features, Array, int]:
        return self.table, self.X, self.y, self.form.per_task


@frozen(eq=False)
class Summary(core.Statistics):
    """A learner's sums, with all else that it takes to make a predictor of them."""

    sums: Any
    form: Form
    margins: Any = None
    """The functions that were last solved for, if they still have the right shape."""
    is_solved: bool = False
    """Whether they are the solution of these very sums."""

    def __add__(self, other: Self) -> Self:
        a, b = self.fitting(other.form), other.fitting(self.form)
        form = evolve(b.form, seen=a.form.seen | b.form.seen)
        return type(self)(a.sums + b.sums, form, a.margins)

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

    def fitting(self, other: Form) -> Self:
        """The same, with any features and classes that only the ``other`` has."""
        form, sums = self.form, self.sums
        if len(other.seen) != len(form.seen) or bool(other.k) != bool(form.k):
            raise ChainError(
                f"the statistics are of another problem, with {len(form.seen)} subproblems where "
                f"the new rows have {len(other.seen)}, or with another kind of target"
            )
        if other.width > form.width:
            form, sums = evolve(form, width=other.width), sums.widened(other.width)
        if other.k > form.k:
            form = evolve(form, seen=np.pad(form.seen, [(0, 0), (0, other.k - form.k)]))
            sums = sums.rearranged(*_with_classes(self.form, other.k))
        return self if form is self.form else type(self)(sums, form)


def _with_classes(form: Form, k: int) -> tuple[Array, Array, Array]:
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


class SummarisingOracle(MarginOracle, core.IncrementalOracle):
    """A `MarginOracle` that can go on from a summary of its rows."""

    def _lesson(self, problem: Any) -> Lesson:
        asked = supervision_of(problem)
        problem, loss, readout = asked.problem, asked.loss, asked.readout
        if loss not in (None, self.minimises):
            raise refusal(type(self).__name__, str(loss))
        X = as_matrix(problem.X)
        table, y, seen = encoded(supervised(problem, type(self).__name__))
        if not isinstance(table, Regression) and table.k == 2:
            seen = _both_seen(table, y)
        return Lesson(table, X, y, Form(seen, X.shape[1], loss, readout))

    def _lesson_in(self, lesson: Lesson, form: Form) -> Lesson:
        """The same rows, with any features and classes that only ``form`` has."""
        if (lesson.form.width, lesson.form.k) == (form.width, form.k):
            return lesson
        table, X = lesson.table, padded(lesson.X, form.width)
        if form.k > table.k:
            table = table.flat()
            table = table.recast(core.Multiclass, k=form.k, label=table.label)
        wider = self._lesson(evolve(table, X=X))
        return evolve(wider, form=evolve(wider.form, loss=form.loss, readout=lesson.form.readout))

    def finish(self, total: core.Statistics) -> Predictor:
        total = cast(Summary, total)
        return total.form.answering(self._margins(total))

    def with_tasks(self, fitted: Predictor, source: Array) -> Predictor:
        total = cast(Summary, core.statistics_of(fitted)).with_tasks(source)
        return self._resumable(total, self._margins(total))

    @abstractmethod
    def _margins(self, total: Summary, changed: Array | None = None) -> Predictor:
        """The functions that fit ``total``. If it has earlier ones, only the ``changed`` differ."""

    def _answering(self, total: Summary, margins: Predictor) -> Predictor:
        return total.form.answering(margins)

    def _resumable(self, total: Summary, margins: Predictor) -> Resumable:
        solved = evolve(total, margins=margins, is_solved=True)
        return Resumable(self._answering(total, margins), solved)


def _both_seen(table: Any, signs: Array) -> Array:
    seen = np.zeros((len(table.tasks), 2), dtype=bool)
    if signs.shape[1] == 1:
        seen[table.task, (signs[:, 0] > 0).view(np.int8)] = True
        return seen
    for first, members in core.groups(table.task):
        own, tasks = core.take_rows(signs, members), slice(first, first + table.width)
        seen[tasks, 0], seen[tasks, 1] = own.min(axis=0) < 0, own.max(axis=0) > 0
    return seen

"""What solves a problem, and what it gives back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, Self, cast

import numpy as np
from attrs import evolve, frozen

from reductions.core.arrays import Array, Features
from reductions.core.errors import ChainError

if TYPE_CHECKING:
    from reductions.core.problem import Problem


@frozen(eq=False)
class Query:
    """Questions for a predictor: the ``i``-th is about row ``rows[i]`` of ``X`` in ``task[i]``.

    Args:
        X: The features.
        rows: A position in ``X`` for each question.
        task: A task id for each question.
        allowed: Which of the ``k`` choices each question may be answered by. By default, all.
    """

    X: Features
    rows: Array
    task: Array
    allowed: Array | None = None

    @classmethod
    def of(cls, X: Features) -> Query:
        """A query about every row of ``X``, for a problem with a single task."""
        return cls(X, np.arange(X.shape[0]), np.zeros(X.shape[0], dtype=np.intp))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, index: Array | slice) -> Query:
        """The questions that ``index`` (positions, a mask or a slice) selects."""
        allowed = None if self.allowed is None else self.allowed[index]
        return Query(self.X, self.rows[index], self.task[index], allowed)


class Predictor(ABC):
    """What an oracle returns: a trained model for all the tasks of a problem.

    A subclass must write ``predict``. The other methods are optional.
    """

    @abstractmethod
    def predict(self, query: Query) -> Array:
        """One answer for each question of ``query``: a choice, a number or a vector."""

    def predict_grid(self, query: Query, offsets: Array) -> Array:
        """Answers in several tasks for each question.

        Override this where asking many tasks about one row is cheaper than asking each.

        Args:
            query: The rows, each with a first task.
            offsets: What to add to that task.

        Returns:
            An array whose entry ``[i, j]`` is the answer in task ``query.task[i] + offsets[j]``.
        """
        tasks = (query.task[:, None] + offsets).ravel()
        answers = self.predict(Query(query.X, np.repeat(query.rows, len(offsets)), tasks))
        return answers.reshape(len(query), len(offsets), *answers.shape[1:])

    def scores(self, query: Query) -> Array:
        """A row of ``k`` scores for each question of ``query``. The first highest is predicted.

        Raises:
            ChainError: If this predictor has no scores.
        """
        raise ChainError(f"{type(self).__name__} gives answers, but no scores to rank by")

    def probabilities(self, query: Query) -> Array:
        """A distribution over the ``k`` classes for each question of ``query``.

        Raises:
            ChainError: If this predictor does not estimate probabilities.
        """
        raise ChainError(f"{type(self).__name__} does not estimate probabilities")

    def top(self, query: Query, n: int) -> Array:
        """A row of the ``n`` best choices for each question of ``query``, best first."""
        return best_first(self.scores(query), n)


def best_first(scores: Array, n: int) -> Array:
    return np.argsort(-scores, axis=1, kind="stable")[:, :n]


def among_allowed(predictor: Predictor, query: Query, answers: Array) -> Array:
    """The answers, with the best ranked that is allowed in place of any that is not."""
    if query.allowed is None or (is_allowed := query.allowed[np.arange(len(query)), answers]).all():
        return answers
    answers, scores = answers.copy(), predictor.scores(query.take(~is_allowed))
    answers[~is_allowed] = np.where(query.allowed[~is_allowed], scores, -np.inf).argmax(axis=1)
    return answers


class Statistics(ABC):
    """All that a learner needs of some rows. Those of different rows add up, in any order."""

    @abstractmethod
    def __add__(self, other: Self) -> Self:
        """Those of both sets of rows. Features that only one has are 0 in the other's rows."""

    @abstractmethod
    def faded(self, keep: float) -> Self:
        """Those of the same rows, if each counted only ``keep`` times as much."""

    @abstractmethod
    def with_tasks(self, source: Array) -> Self:
        """Those in which task ``t`` has the rows of task ``source[t]``, or none if that is −1."""


@frozen(eq=False)
class Resumable(Predictor):
    """A predictor, together with the statistics from which its training can go on.

    Args:
        predictor: What answers.
        statistics: Of all the rows so far.
    """

    predictor: Predictor
    statistics: Statistics

    def predict(self, query: Query) -> Array:
        return self.predictor.predict(query)

    def predict_grid(self, query: Query, offsets: Array) -> Array:
        return self.predictor.predict_grid(query, offsets)

    def scores(self, query: Query) -> Array:
        return self.predictor.scores(query)

    def probabilities(self, query: Query) -> Array:
        return self.predictor.probabilities(query)


class Oracle(ABC):
    """A learning algorithm: it takes a problem and returns a predictor.

    It gets all the subproblems of a call in one table, and may fit them in turn, in parallel or
    together. ``rd.as_oracle`` makes one from a learner's name or a scikit-learn estimator.

    Only `train` is needed. One that also writes `statistics` and `finish` can learn online and
    from partitions. One that can only go on from a model overrides `update` instead.
    """

    shares_rows: ClassVar[bool] = False
    """Whether it takes tables in which one row stands for several tasks (``Problem.width``)."""

    respects_allowed: ClassVar[bool] = False
    """Whether it heeds a problem's ``allowed``. If not, such a problem is refused."""

    @property
    def needs_numbers(self) -> bool:
        """Whether estimators should first turn a frame's text and gaps into finite numbers."""
        return False

    @property
    def needs_scaling(self) -> bool:
        """Whether estimators should also put those numbers on one scale."""
        return False

    @property
    def takes_sparse(self) -> bool:
        """Whether those numbers may be a sparse matrix, which has room for every word and id."""
        return False

    @property
    def needs_interactions(self) -> bool:
        """Whether it is linear, and so needs context × action features to tell rows apart."""
        return False

    @abstractmethod
    def train(self, problem: Problem, seed: int) -> Predictor:
        """Fit every task of a problem.

        Args:
            problem: The training rows.
            seed: The source of all randomness: the same seed must give the same predictor.

        Returns:
            A predictor for every task, those without rows included.
        """

    @property
    def has_statistics(self) -> bool:
        """Whether it can learn from partitions: whether `statistics` and `finish` work."""
        return type(self).statistics is not Oracle.statistics

    @property
    def can_update(self) -> bool:
        """Whether it can learn online: whether `update` works."""
        return self.has_statistics or type(self).update is not Oracle.update

    def statistics(self, problem: Problem, current: Predictor | None) -> Statistics:
        """Sum up some of the rows.

        Args:
            problem: The rows, possibly none. Mass is in the same unit in every call.
            current: What `finish` made of the pass before, for a learner that iterates.
        """
        raise NotImplementedError

    def finish(self, total: Statistics) -> Predictor:
        """The predictor for every task, from the ``total`` of all the rows' statistics."""
        raise NotImplementedError

    def has_converged(self, total: Statistics, previous: Statistics | None) -> bool:
        """Whether the pass that gave ``total``, after the ``previous`` one, can be the last."""
        return True

    def train_resumable(self, problem: Problem, seed: int) -> Predictor:
        """As `train` with ``problem`` and ``seed``, keeping what `update` needs if it is cheap."""
        return self.train(problem, seed)

    def update(self, fitted: Predictor | None, problem: Problem, seed: int) -> Predictor:
        """Learn from more rows.

        Args:
            fitted: What this oracle made of the earlier rows, if any. It must be left as it is.
            problem: The new rows, possibly none, with mass in the same unit as before. Features
                that the earlier rows lacked come last in ``X``.
            seed: The source of all randomness.

        Returns:
            A predictor that has learned from all the rows.
        """
        total = self.statistics(problem, None)
        if fitted is not None:
            total = statistics_of(fitted) + total
        return Resumable(self.finish(total), total)

    def faded(self, fitted: Predictor, keep: float) -> Predictor:
        """``fitted``, ready for an `update` in which its rows count ``keep`` times as much."""
        return evolve(cast(Resumable, fitted), statistics=statistics_of(fitted).faded(keep))

    def with_tasks(self, fitted: Predictor, source: Array) -> Predictor:
        """``fitted``, ready for an `update` in which task ``t`` is its task ``source[t]``.

        A task whose source is −1 is new.
        """
        total = statistics_of(fitted).with_tasks(source)
        return Resumable(self.finish(total), total)


def statistics_of(fitted: Predictor) -> Statistics:
    """Those that a predictor was ``fitted`` on. It is a `ChainError` if it did not keep them."""
    if not isinstance(fitted, Resumable):
        raise ChainError(
            "the model keeps no statistics to go on from: they were too large for fit to keep, or "
            "an earlier release saved it; train a new one with partial_fit from the first rows on"
        )
    return fitted.statistics


class Wrapping(Oracle):
    """The base of an oracle that stands in front of an ``inner`` one, and needs what that does."""

    inner: Oracle

    @property
    def needs_numbers(self) -> bool:
        return self.inner.needs_numbers

    @property
    def needs_scaling(self) -> bool:
        return self.inner.needs_scaling

    @property
    def takes_sparse(self) -> bool:
        return self.inner.takes_sparse

    @property
    def needs_interactions(self) -> bool:
        return self.inner.needs_interactions

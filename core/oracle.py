"""What solves a problem, and what it gives back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from attrs import frozen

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


class Oracle(ABC):
    """A learning algorithm: it takes a problem and returns a predictor.

    It gets all the subproblems of a call in one table, and may fit them in turn, in parallel or
    together. ``rd.as_oracle`` makes one from a learner's name or a scikit-learn estimator.

    Only `train` is needed. To learn online and from partitions too, see `IncrementalOracle`.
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

"""How a kind that learners do not know tells them to serve it."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import frozen

from reductions import core
from reductions.core import Array, ChainError, Predictor, Problem, Query

CERTAIN = {"logistic": 40.0, "hinge": 1.0}
"""Each loss's best score where every label is 1. Log-odds of 40 stand for infinite ones."""


@frozen(eq=False)
class Supervision:
    """What a kind's method ``supervision()`` returns, so that ordinary learners can serve it.

    Args:
        problem: A binary, multiclass or regression problem, weighted or not, with the same tasks.
        loss: By default the learner gives its usual answers. For two classes, ``"logistic"`` asks
            instead for log-odds and ``"hinge"`` for a margin. Learners that fit neither refuse.
        readout: Wraps the learner's predictor, if its answers are not yet the kind's own.

    Example:
        >>> from reductions.core import Regression
        >>> from reductions.plugins.learners import as_oracle
        >>> class Counts(Regression):
        ...     kind = "counts"
        ...     def supervision(self):
        ...         return Supervision(self.recast(Regression, target=self.target.clip(min=0)))
        >>> problem = Counts.from_sample(np.zeros((2, 1)), target=np.array([-1.0, 4.0]))
        >>> as_oracle("ridge").train(problem, seed=0).predict(problem.query).tolist()
        [2.0, 2.0]
    """

    problem: Problem
    loss: str | None = None
    readout: Callable[[Predictor], Predictor] | None = None

    def __attrs_post_init__(self) -> None:
        two_classes = isinstance(self.problem, core.Labelled) and self.problem.k == 2
        if self.loss is not None and not (self.loss in CERTAIN and two_classes):
            raise ChainError(
                f"learners give scores for two classes and a loss among {list(CERTAIN)}, "
                f"not for a {self.problem.kind} problem and {self.loss!r}"
            )


def supervision_of(problem: Any) -> Supervision:
    """What a problem asks of a learner. One of the usual kinds asks for its own answers."""
    return problem.supervision() if hasattr(problem, "supervision") else Supervision(problem)


class SupervisedOracle(core.Oracle):
    """An oracle for classes or numbers that also serves any kind with a ``supervision()``.

    A subclass writes `train_supervised`, and `train_scores` if it minimises a surrogate loss.
    """

    def train(self, problem: Problem, seed: int) -> Predictor:
        if not hasattr(problem, "supervision"):
            return self.train_supervised(problem, seed)
        asked: Supervision = problem.supervision()
        table = asked.problem if self.shares_rows else asked.problem.flat()
        if asked.loss is None:
            predictor = self.train_supervised(table, seed)
        else:
            scores = self.train_scores(table, asked.loss, seed)
            predictor = with_constants(scores, classes_seen(table.flat()), CERTAIN[asked.loss])
        return asked.readout(predictor) if asked.readout else predictor

    @abstractmethod
    def train_supervised(self, problem: Problem, seed: int) -> Predictor:
        """As ``train``, given a ``problem`` of classes or numbers and a ``seed``."""

    def train_scores(self, problem: Problem, loss: str, seed: int) -> Predictor:
        """A predictor of real scores, which are positive for class 1. By default it refuses.

        Args:
            problem: A problem with two classes.
            loss: ``"logistic"`` or ``"hinge"``, the loss that the scores are to minimise.
            seed: For anything random.
        """
        raise refusal(type(self).__name__, loss)


def refusal(learner: str, loss: str) -> ChainError:
    """The error of a learner that gives no score for this loss."""
    others = {
        "logistic": '"logistic", or a classifier with predict_proba',
        "hinge": '"svm", SVC, or a classifier with loss="hinge"',
    }
    return ChainError(
        f"the chain ends in the {loss} loss, which {learner} does not minimise; use {others[loss]}"
    )


@frozen(eq=False)
class FixedScores(Predictor):
    """Scores, with a constant in their place for the tasks that lack one of the two classes."""

    scores_of: Predictor
    is_fixed: Array
    constants: Array

    def predict(self, query: Query) -> Array:
        return self._fixed(self.scores_of.predict(query), query.task)

    def predict_grid(self, query: Query, offsets: Array) -> Array:
        scores = self.scores_of.predict_grid(query, offsets)
        return self._fixed(scores, query.task[:, None] + offsets)

    def _fixed(self, scores: Array, task: Array) -> Array:
        return np.where(self.is_fixed[task], self.constants[task], scores)


def classes_seen(problem: Any) -> Array:
    """Whether each of two classes has any mass, indexed ``[task, class]``."""
    cell, tasks = 2 * problem.task + (problem.label == 1), len(problem.tasks)
    return core.sum_by(cell, problem.mass * problem.importance(), 2 * tasks).reshape(tasks, 2) > 0


def with_constants(scores: Predictor, seen: Array, certain: float) -> Predictor:
    """Learners stop at any score of the right sign where a task has one class, or none."""
    if seen.all():
        return scores
    return FixedScores(scores, ~(seen[:, 0] & seen[:, 1]), seen @ np.array([-certain, certain]))

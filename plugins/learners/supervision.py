"""How a kind that learners do not know tells them to serve it."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, cast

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
            instead for log-odds and ``"hinge"`` for a margin. For more, ``"logistic"`` asks for a
            score for each class. Learners that do not minimise the loss refuse.
        readout: Wraps the learner's predictor, if its answers are not yet the kind's own.
        per_class: Whether ``"logistic"`` gives a score for each class even if there are only two.
            The softmax of a row's scores estimates the class probabilities.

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
    per_class: bool = False

    def __attrs_post_init__(self) -> None:
        k = self.problem.k if isinstance(self.problem, core.Labelled) else 0
        if not (
            self.loss is None or (self.loss == "logistic" and k) or (self.loss, k) == ("hinge", 2)
        ):
            raise ChainError(
                'learners give scores for classes and the loss "logistic", or for two classes and '
                f'"hinge", not for a {self.problem.kind} problem and {self.loss!r}'
            )
        if self.per_class and self.loss != "logistic":
            raise ChainError(f'per_class needs loss="logistic", not {self.loss!r}')


def supervision_of(problem: Any) -> Supervision:
    """What a problem asks of a learner. One of the usual kinds asks for its own answers."""
    return problem.supervision() if hasattr(problem, "supervision") else Supervision(problem)


class SupervisedOracle(core.Oracle):
    """An oracle for classes or numbers that also serves any kind with a ``supervision()``.

    A subclass writes `train_supervised`, and `train_scores` and `train_softmax` if it minimises a
    surrogate loss.
    """

    def train(self, problem: Problem, seed: int) -> Predictor:
        if not hasattr(problem, "supervision"):
            return self.train_supervised(problem, seed)
        asked: Supervision = problem.supervision()
        table = asked.problem if self.shares_rows else asked.problem.flat()
        if asked.loss is None:
            return as_asked(asked, self.train_supervised(table, seed))
        if table.k == 2:
            fitted = self.train_scores(table, asked.loss, seed)
        else:
            fitted = self.train_softmax(table, seed)
        return as_asked(asked, fitted, _classes_seen(table.flat()))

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

    def train_softmax(self, problem: Problem, seed: int) -> Predictor:
        """A predictor whose ``scores`` have the class probabilities as their softmax.

        By default it refuses.

        Args:
            problem: A problem with more than two classes.
            seed: For anything random.
        """
        raise refusal(type(self).__name__, "logistic")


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


@frozen(eq=False)
class ClassScores(Predictor):
    """Answers a score for each class, from −40 to 0, whose softmax is the class probabilities."""

    fitted: Predictor
    """For two classes it predicts log-odds. For more, it has ``scores``."""
    seen: Array
    """Whether a class had rows, indexed ``[task, class]``."""

    def predict(self, query: Query) -> Array:
        seen = self.seen[query.task]
        if seen.shape[1] == 2:
            scores = np.outer(self.fitted.predict(query), [0.0, 1.0])
        else:
            scores = self.fitted.scores(query)
        scores = np.where(seen, scores, -np.inf)
        scores[~seen.any(axis=1)] = 0
        return np.asarray((scores - scores.max(axis=1, keepdims=True)).clip(-CERTAIN["logistic"]))


def _classes_seen(problem: Any) -> Array:
    """Whether each class has any mass, indexed ``[task, class]``."""
    tasks, k = len(problem.tasks), problem.k
    cell = k * problem.task + problem.label.astype(np.intp)
    return core.sum_by(cell, problem.mass * problem.importance(), k * tasks).reshape(tasks, k) > 0


def as_asked(asked: Any, fitted: Predictor, seen: Any = None) -> Predictor:
    """A learner's predictor, converted to answer as a kind has asked.

    Args:
        asked: A `Supervision`, or anything with its ``loss``, ``per_class`` and ``readout``.
        fitted: The predictor. Given a loss, it is one of scores.
        seen: Given a loss, whether each class had rows, indexed ``[task, class]``.
    """
    if asked.loss and (asked.per_class or seen.shape[1] != 2):
        fitted = ClassScores(fitted, seen)
    elif asked.loss and not seen.all():
        # Where a task has one class, learners stop at any score of the right sign.
        constants = seen @ np.array([-1.0, 1.0]) * CERTAIN[asked.loss]
        fitted = FixedScores(fitted, ~seen.all(axis=1), constants)
    return cast(Predictor, asked.readout(fitted)) if asked.readout else fitted

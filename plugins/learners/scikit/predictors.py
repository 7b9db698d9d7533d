"""Predicts with one fitted scikit-learn estimator for each task."""

from typing import Any, Self

import numpy as np
from attrs import frozen

from reductions.core import Array, ChainError, Features, Predictor, Query, gather
from reductions.plugins.learners.grouped import GroupedPredictor
from reductions.plugins.learners.supervision import CERTAIN

_LEAST_PROBABILITY = 2.0**-53
"""Nearer to 1 than this, a probability rounds to 1. A probability of 0 is raised to it."""


@frozen(eq=False)
class TaskModel:
    """A fitted estimator, and how to read its output as answers."""

    estimator: Any
    tasks: Array
    """The task that each of its outputs answers, ascending."""
    values: Array | None
    """For a classifier that estimates a mean, the number that each class stands for."""
    thresholded: bool
    """Whether it is a regressor that answers a binary task."""
    labels: Array | None = None
    """The label that each of its classes stands for, if they were renumbered for it."""

    def answer(self, X: Features) -> Array:
        """Answers indexed ``[row, output]``."""
        if self.values is not None:
            return np.reshape(self.estimator.predict_proba(X) @ self.values, (-1, 1))
        output = np.reshape(self.estimator.predict(X), (-1, len(self.tasks)))
        return output > 0.5 if self.thresholded else self.labelled(output)

    def scores(self, X: Features, k: int) -> Array:
        if self.thresholded:
            margin = np.ravel(self.estimator.predict(X)) - 0.5
        elif hasattr(self.estimator, "decision_function"):
            margin = self.estimator.decision_function(X)
        elif hasattr(self.estimator, "predict_proba"):
            margin = np.reshape(self.estimator.predict_proba(X), (X.shape[0], -1))
        else:
            raise ChainError(f"{type(self.estimator).__name__} gives no scores to rank by")
        known = np.column_stack([-margin, margin]) if margin.ndim == 1 else margin
        # A class that had no rows ranks last, with a finite score.
        scores = np.repeat(known.min(axis=1, keepdims=True) - 1.0, k, axis=1)
        classes = np.ravel([0, 1] if self.thresholded else self.estimator.classes_)
        scores[:, self.labelled(classes)] = known
        return scores

    def labelled(self, classes: Array) -> Array:
        return classes if self.labels is None else self.labels[classes.astype(np.intp)]


@frozen(eq=False)
class PerTask(GroupedPredictor):
    """Answers each task with its own estimator, or with a constant."""

    models: tuple[TaskModel, ...]
    model_of: Array
    constants: Array
    k: int

    @classmethod
    def of(cls, models: list[TaskModel], constants: Array, k: int) -> Self:
        model_of = np.zeros(len(constants), dtype=np.intp)
        for place, model in enumerate(models, start=1):
            model_of[model.tasks] = place
        return cls(tuple(models), model_of, constants, k)

    def _answers(self, model: int, X: Features, tasks: Array) -> Array:
        answers = self.models[model].answer(X.copy())  # Some estimators write to what they get.
        return answers[:, self.models[model].tasks.searchsorted(tasks)]

    def scores(self, query: Query) -> Array:
        scores = (self.constants[query.task, None] == np.arange(self.k)).astype(float)
        for model, asked in self._by_model(query.task):
            scores[asked] = self.models[model].scores(gather(query.X, query.rows[asked]), self.k)
        return np.asarray(scores)


def gives_scores(estimator: Any, loss: str) -> bool:
    """Whether its output estimates the loss's best score.

    Not any ``decision_function`` does: that of ridge or of the squared hinge tends to ``2p − 1``,
    which is neither the log-odds nor their sign.
    """
    from sklearn.pipeline import Pipeline
    from sklearn.svm import SVC, NuSVC

    if loss == "logistic":
        return hasattr(estimator, "predict_proba")
    if isinstance(estimator, Pipeline):
        return gives_scores(estimator[-1], loss)
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):  # A parameter search.
        return gives_scores(estimator.estimator, loss)
    is_hinge = isinstance(estimator, SVC | NuSVC) or getattr(estimator, "loss", None) == "hinge"
    return is_hinge and hasattr(estimator, "decision_function")


@frozen(eq=False)
class ClassifierScores(GroupedPredictor):
    """Each task's log-odds for the logistic loss, or its ``decision_function`` for the hinge."""

    models: tuple[TaskModel, ...]
    model_of: Array
    constants: Array
    loss: str

    def _answers(self, model: int, X: Features, tasks: Array) -> Array:
        estimator = self.models[model].estimator
        if self.loss == "hinge":
            scores = estimator.decision_function(X)
        else:
            chances = np.asarray(estimator.predict_proba(X), dtype=float).reshape(-1, 2)
            scores = np.diff(np.log(chances.clip(min=_LEAST_PROBABILITY)))
        return np.reshape(scores, (-1, 1))


@frozen(eq=False)
class LogProbabilities(PerTask):
    """Scores each of more than two classes by the logarithm of its ``predict_proba``."""

    def scores(self, query: Query) -> Array:
        chances = (self.constants[query.task, None] == np.arange(self.k)).astype(float)
        for number, asked in self._by_model(query.task):
            model, X = self.models[number], gather(query.X, query.rows[asked])
            chances[asked] = 0
            classes = model.labelled(np.ravel(model.estimator.classes_))
            chances[asked[:, None], classes] = model.estimator.predict_proba(X)
        return np.asarray(np.log(chances.clip(min=1e-300)))


def surrogate_scores(fits: PerTask, loss: str) -> Predictor:
    """The same classifiers, as a predictor of the scores that ``loss`` asks for."""
    if fits.k != 2:
        return LogProbabilities(fits.models, fits.model_of, fits.constants, fits.k)
    constants = (2 * fits.constants - 1) * CERTAIN[loss]
    return ClassifierScores(fits.models, fits.model_of, constants, loss)

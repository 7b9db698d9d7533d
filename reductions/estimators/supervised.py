"""The estimators for classes, costs, label sets and numbers."""

from __future__ import annotations

from copy import copy
from functools import partial
from typing import Any, cast

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import column_or_1d

from reductions.core import Array, ChainError, Reduction, divide
from reductions.data.dask_partitions import as_partitions, is_dask
from reductions.estimators.base import Chooser, ReductionEstimator, fitted
from reductions.model.model import Model, mean_over

_ROUNDING = 1e-14


class ReductionClassifier(ClassifierMixin, Chooser):  # type: ignore[misc]
    """A scikit-learn classifier that trains a chain of reductions.

    ``y`` holds a class of any type for each row. ``predict_proba`` exists where the chain estimates
    probabilities, as ``OneHot ∘ OutputCode`` and ``ProbabilityTree`` do.

    Args:
        chain: Reductions, or their text, that take multiclass, weighted multiclass, ordinal
            or cost-sensitive problems. By default, ``AllPairs``, or for very many classes
            ``LabelTree``.
        estimator: The base learner: a registered name, a scikit-learn estimator or an oracle. By
            default, ``"linear"``.
        n_jobs: The number of processes or threads to fit with. It never changes the model.
        random_state: An integer or a ``RandomState`` that makes the fit repeatable.

    Attributes:
        classes_: The sorted classes.
        chain_: The chain, as reductions.
        predictor_: The trained inverse reduction.

    Examples:
        >>> model = ReductionClassifier("FilterTree @ Costing", "logistic")
        >>> model.fit(np.eye(3), ["ant", "bee", "cat"]).predict([[0, 1, 0]]).tolist()
        ['bee']
    """

    _kinds = "multiclass", "weighted-multiclass", "ordinal"

    def _outcomes(self, y: Any) -> Any:
        is_column = not is_dask(y) and getattr(y, "shape", ())[1:] == (1,)
        return column_or_1d(y, warn=True) if is_column else y

    def decision_function(self, X: Any) -> Array:
        """A score for each row of ``X`` and each of ``classes_``: votes, ranks or estimates.

        For two classes it is one number a row: the second's score minus the first's.
        """
        scores = super().decision_function(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def _estimates_probabilities(self) -> bool:
        try:
            links = getattr(self, "chain_", None) or self._chain()
        except ChainError:
            return False
        decoding = [link for link in links.links if not link.keeps_answers]
        return bool(decoding) and type(decoding[0]).probabilities is not Reduction.probabilities

    @available_if(_estimates_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """A distribution over ``classes_`` for each row of ``X``."""
        return cast(Array, self._model.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of the predictions.

        Args:
            X: Features, with the columns that ``fit`` had.
            y: The true classes.
            sample_weight: How much each row counts. By default all count alike.
        """
        return float(mean_over(as_partitions(X, y, sample_weight), partial(_right, self._model)))


def _right(model: Model, X: Any, y: Any, weight: Array) -> Any:
    """The share of the rows whose first measure shows no mistake."""
    return np.average(next(iter(model.measures(X, y).values()))[:, 0] == 0, weights=weight)


class CostSensitiveClassifier(Chooser):
    """A scikit-learn estimator that picks the choice of least expected cost.

    ``y`` has a column of costs for each choice. A prediction is a column's number or, for a data
    frame, its name.

    Args:
        chain: Reductions, or their text, that take cost-sensitive problems. By default,
            ``CostGapAllPairs ∘ Costing``. ``"DesignedCode"`` designs one for the ``cost_table``.
        estimator: The base learner: a registered name, a scikit-learn estimator or an oracle. By
            default, ``"linear"``.
        cost_table: If given, ``y`` holds classes instead, and ``cost_table[true, predicted]`` is
            the cost. A frame's index names the classes and its columns the choices. An array's rows
            follow the sorted classes, as do its columns if it is square; if not, they are numbered.
        n_jobs: The number of processes or threads to fit with. It never changes the model.
        random_state: An integer or a ``RandomState`` that makes the fit repeatable.

    Attributes:
        classes_: The choices.
        chain_: The chain, as reductions.
        predictor_: The trained inverse reduction.

    Examples:
        >>> import pandas as pd
        >>> parcels = pd.DataFrame({"kg": [1, 2, 3, 20, 25, 30] * 5})
        >>> costs = pd.DataFrame({"post": 2 * parcels["kg"], "van": 20})
        >>> model = CostSensitiveClassifier().fit(parcels, costs)
        >>> model.predict(pd.DataFrame({"kg": [2, 28]})).tolist()
        ['post', 'van']
    """

    _kinds, _settings = ("cost-sensitive", "loss-table"), ("cost_table",)

    def __init__(
        self,
        chain: Any = None,
        estimator: Any = None,
        *,
        cost_table: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(chain, estimator, n_jobs=n_jobs, random_state=random_state)
        self.cost_table = cost_table

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the mean cost of the predictions, so that higher is better.

        Args:
            X: Features, with the columns that ``fit`` had.
            y: Costs or, with ``cost_table``, classes.
            sample_weight: How much each row counts. By default all count alike.
        """
        return self._model.score(X, y, sample_weight)


class MultilabelClassifier(ClassifierMixin, ReductionEstimator):  # type: ignore[misc]
    """A scikit-learn classifier that predicts any number of labels for a row.

    ``y`` has a column of 0 and 1 for each label. It is an array, a data frame, or a sparse matrix,
    which stays sparse.

    Args:
        chain: Reductions, or their text. By default, ``OutputCode``, or for an F-measure
            ``ExpectedF``. For very many labels, it is ``LabelTree``.
        estimator: The base learner: a registered name, a scikit-learn estimator or an oracle. By
            default, ``"linear"``.
        loss: What ``predict`` aims at: ``"hamming"``, the fewest wrong labels, or a row's greatest
            F-measure, as ``"f1"`` or with any other ``β``, such as ``"f2"`` or ``"f0.5"``.
        n_jobs: The number of processes or threads to fit with. It never changes the model.
        random_state: An integer or a ``RandomState`` that makes the fit repeatable.

    Attributes:
        classes_: The labels: the numbers of the columns of ``y`` or, for a frame, their names.
        chain_: The chain, as reductions.
        predictor_: The trained inverse reduction.

    Examples:
        >>> X, y = [[-1], [1]] * 10, [[1, 1, 0], [0, 1, 1]] * 10
        >>> MultilabelClassifier().fit(X, y).predict([[1]]).tolist()
        [[0, 1, 1]]
    """

    _kinds, _settings = ("label-set", "f-beta"), ("loss",)

    classes_ = fitted("The labels.", lambda model: model.outcomes_.classes)

    def __init__(
        self,
        chain: Any = None,
        estimator: Any = None,
        *,
        loss: str = "hamming",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(chain, estimator, n_jobs=n_jobs, random_state=random_state)
        self.loss = loss

    def decision_function(self, X: Any) -> Array:
        """An estimate of each label's probability for each row of ``X``. It may leave [0, 1]."""
        return cast(Array, self._model.decision_function(X))

    def predict_proba(self, X: Any) -> Array:
        """Each label's probability for each row of ``X``: ``decision_function``, within [0, 1]."""
        return cast(Array, self._model.predict_proba(X))

    def predict(self, X: Any) -> Any:
        """For each row of ``X``, 1 for the labels of least estimated loss, and 0 elsewhere.

        Under the Hamming loss, those are the labels whose estimate is above ½. The result is sparse
        if the training labels were.
        """
        return self._model.predict(X)

    def predict_top(self, X: Any, n: int) -> Array:
        """The ``n`` likeliest of ``classes_`` for each row of ``X``, best first."""
        return self._model.predict_top(X, n)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose labels are all right or, under that loss, the mean F-measure.

        Args:
            X: Features, with the columns that ``fit`` had.
            y: The true labels. A frame's columns are matched by name.
            sample_weight: How much each row counts. By default all count alike.
        """
        if "hamming" not in self._model.outcomes_.losses:
            return 1 + self._model.score(X, y, sample_weight)
        return float(mean_over(as_partitions(X, y, sample_weight), partial(_right, self._model)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags


class ReductionRegressor(RegressorMixin, ReductionEstimator):  # type: ignore[misc]
    """A scikit-learn regressor that trains a chain of reductions.

    ``y`` holds a number or a vector for each row. ``score`` is R².

    Args:
        chain: Reductions, or their text. By default, ``OutputCode``. ``Probing ∘ Costing`` gets a
            mean from a classifier, and ``Quanting(q=0.9) ∘ Costing`` a quantile.
        estimator: The base learner: a registered name, a scikit-learn estimator or an oracle. By
            default, ``"linear"``.
        n_jobs: The number of processes or threads to fit with. It never changes the model.
        random_state: An integer or a ``RandomState`` that makes the fit repeatable.

    Attributes:
        chain_: The chain, as reductions.
        predictor_: The trained inverse reduction.

    Examples:
        The 0.9-quantile of the numbers from 0 to 100:

        >>> model = ReductionRegressor("Quanting(q=0.9, thresholds=100) @ Costing", "table")
        >>> model.fit(np.zeros((101, 1)), np.arange(101)).predict([[0]]).round().tolist()
        [90.0]
    """

    _kinds = "vector-regression", "regression", "quantile"

    def predict(self, X: Any) -> Array:
        """A number or a vector for each row of ``X``, shaped as the rows of ``y`` were."""
        return cast(Array, self._model.predict(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², as scikit-learn has it: for a vector, the mean over its coordinates.

        Args:
            X: Features, with the columns that ``fit`` had.
            y: The true targets.
            sample_weight: How much each row counts. By default all count alike.
        """
        rows, model = as_partitions(X, y, sample_weight), copy(self._model)
        mean = mean_over(rows, partial(_mean_target, model))
        error, variance = mean_over(rows, partial(_squared_errors, model, mean))
        # A constant target scores 1 or 0. Rounding leaves its mean a little off.
        is_constant = variance <= (_ROUNDING * mean) ** 2
        return float(np.mean(np.where(is_constant, error == 0, 1 - divide(error, variance))))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _vectors(model: Any, y: Any) -> Any:
    return model.outcomes_.vectors(model.outcomes_.read(y))


def _mean_target(model: Model, X: Any, y: Any, weight: Array) -> Any:
    return np.average(_vectors(model, y), axis=0, weights=weight)


def _squared_errors(model: Model, mean: Array, X: Any, y: Any, weight: Array) -> Any:
    """The mean ones of the predictions, and of always answering ``mean``."""
    true = _vectors(model, y)
    errors = np.stack([true - model.predict(X).reshape(true.shape), true - mean])
    return np.average(errors**2, axis=1, weights=weight)

"""Regression by any chain."""

from copy import copy
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from reductions.core import (
    Array,
    InputError,
    Problem,
    Quantile,
    Regression,
    VectorRegression,
    dense,
    divide,
    is_frame,
)
from reductions.core.checks import numbers
from reductions.data.dask_partitions import as_partitions, is_dask
from reductions.estimators.base import ReductionEstimator
from reductions.estimators.partitions import by_partition, mean_over

_ROUNDING = 1e-14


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

    _default_chain = "OutputCode"
    _fitted = (*ReductionEstimator._fitted, "target_shape_")
    _sometimes_fitted = (*ReductionEstimator._sometimes_fitted, "target_names_")
    _kinds = (VectorRegression, Regression, Quantile)

    def _learn_targets(self, y: Any) -> None:
        self.target_shape_ = _numbers(y).shape[1:]
        if is_frame(y) and len({n for n in y.columns if isinstance(n, str)}) == y.shape[1] > 1:
            self.target_names_ = tuple(y.columns)

    def _checked(self, y: Any) -> Any:
        """A frame that has training's columns may have them in any order."""
        names = [*getattr(self, "target_names_", ())]
        return y[names] if names and is_frame(y) and {*y.columns} == {*names} else y

    def _targets(self, y: Any, kind: type[Problem]) -> dict[str, Any]:
        values = _numbers(y)
        columns = values.reshape(len(values), -1)
        if columns.shape[1] != (known := int(np.prod(self.target_shape_))):
            raise InputError(f"y has {columns.shape[1]} targets a row, but training had {known}")
        if kind is VectorRegression:
            return {"vector": columns, "k": columns.shape[1]}
        if columns.shape[1] != 1:
            raise InputError(
                f"{self.chain_} takes one target a row, but y has {columns.shape[1]}; "
                "put OutputCode first"
            )
        return {"target": columns[:, 0]}

    @by_partition(lambda self: np.zeros((0, *self.target_shape_)))
    def predict(self, X: Any) -> Array:
        """A number or a vector for each row of ``X``, shaped as the rows of ``y`` were."""
        query = self._query(X)
        return np.reshape(self.predictor_.predict(query), (len(query), *self.target_shape_))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², as scikit-learn has it: for a vector, the mean over its coordinates.

        Args:
            X: Features, with the columns that ``fit`` had.
            y: The true targets.
            sample_weight: How much each row counts. By default all count alike.
        """
        if not is_dask(X):
            return float(super().score(X, self._checked(y), sample_weight))
        check_is_fitted(self)
        data, model = as_partitions(X, y, sample_weight), copy(self)
        mean = mean_over(data, model._mean_target)
        error, variance = mean_over(data, partial(model._squared_errors, mean))
        # A constant target scores 1 or 0. Rounding leaves its mean a little off.
        is_constant = variance <= (_ROUNDING * mean) ** 2
        return float(np.mean(np.where(is_constant, error == 0, 1 - divide(error, variance))))

    def _mean_target(self, X: Any, y: Any, weight: Array) -> Any:
        return np.average(self._vectors(y), axis=0, weights=weight)

    def _vectors(self, y: Any) -> Any:
        return self._targets(self._checked(y), VectorRegression)["vector"]

    def _squared_errors(self, mean: Array, X: Any, y: Any, weight: Array) -> Any:
        """The mean ones of the predictions, and of always answering ``mean``."""
        true = self._vectors(y)
        errors = np.stack([true - self.predict(X).reshape(true.shape), true - mean])
        return np.average(errors**2, axis=1, weights=weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _numbers(y: Any) -> Array:
    values = numbers(dense(y), "y", "it must be finite, not NaN or infinity")
    if values.ndim > 2 or not values.size:
        raise InputError(
            f"y needs a number or a vector for each row, but its shape is {values.shape}"
        )
    return values

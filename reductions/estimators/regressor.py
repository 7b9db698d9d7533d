"""Regression by any chain."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from reductions.core import (
    Array,
    InputError,
    Problem,
    Quantile,
    Regression,
    VectorRegression,
    dense,
)
from reductions.core.checks import numbers
from reductions.estimators.base import ReductionEstimator
from reductions.estimators.partitions import by_partition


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
    _kinds = (VectorRegression, Regression, Quantile)

    def _learn_targets(self, y: Any) -> None:
        self.target_shape_ = _numbers(y).shape[1:]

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

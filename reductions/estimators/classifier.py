"""Multiclass classification by any chain."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from reductions.core import (
    Array,
    ChainError,
    Features,
    Multiclass,
    Problem,
    Reduction,
    WeightedMulticlass,
)
from reductions.data.labels import (
    as_labels,
    distinct,
    positions,
    require_choice,
    respelled,
    with_more,
)
from reductions.estimators.base import as_weights
from reductions.estimators.chooser import Chooser
from reductions.estimators.partitions import averaged, by_partition, one_for_each_class


class ReductionClassifier(ClassifierMixin, Chooser):  # type: ignore[misc]
    """A scikit-learn classifier that trains a chain of reductions.

    ``y`` holds a class of any type for each row. ``predict_proba`` exists where the chain estimates
    probabilities, as ``OneHot ∘ OutputCode`` and ``ProbabilityTree`` do.

    Args:
        chain: Reductions, or their text, that take multiclass, weighted multiclass or
            cost-sensitive problems. By default, ``AllPairs``.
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

    _default_chain = "AllPairs"
    _usual_chains = ("AllPairs", "FilterTree @ Costing", "OneHot @ OutputCode")
    _kinds = (Multiclass, WeightedMulticlass)

    def _checked(self, y: Any) -> Array:
        return _labels(y, warn=True)

    def _learn_targets(self, y: Array) -> None:
        if y.dtype.kind in "fc":
            check_classification_targets(y)
        self.classes_ = distinct(y)
        require_choice(self.classes_, "class")

    def _meet(self, X: Features, y: Any, sample_weight: Any, classes: Any) -> tuple[Any, Any]:
        if (y := self._checked(y)).dtype.kind in "fc":
            check_classification_targets(y)
        self._adapt(X, y)
        self.classes_ = with_more(getattr(self, "classes_", None), classes, y)
        return y, sample_weight

    def _targets(self, y: Array, kind: type[Problem]) -> dict[str, Any]:
        return {"label": positions(y, self.classes_, "y"), **self._choices()}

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
    @by_partition(one_for_each_class)
    def predict_proba(self, X: Any) -> Array:
        """A distribution over ``classes_`` for each row of ``X``."""
        query = self._query(X)
        return np.asarray(self.predictor_.probabilities(query))

    @averaged
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of the predictions.

        Args:
            X: Features, with the columns that ``fit`` had.
            y: The true classes.
            sample_weight: How much each row counts. By default all count alike.
        """
        true = respelled(_labels(y), self.classes_).astype(object)
        right = np.asarray(self.predict(X), dtype=object) == true
        return float(np.average(right, weights=as_weights(sample_weight, len(right))))


def _labels(y: Any, warn: bool = False) -> Array:
    is_column = not isinstance(y, list | tuple) or (len(y) and isinstance(y[0], list))
    if is_column and np.asarray(y).shape[1:] == (1,):
        y = column_or_1d(y, warn=warn)
    return as_labels(y, "y")

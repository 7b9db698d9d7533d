"""Multilabel classification by any chain."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin

from reductions.core import (
    Array,
    Features,
    InputError,
    Problem,
    RowError,
    VectorRegression,
    block_slices,
    is_frame,
    is_sparse,
)
from reductions.core.checks import numbers, require
from reductions.core.oracle import best_first
from reductions.data.labels import as_labels, column_labels, in_column_order, positions, with_more
from reductions.data.targets import LabelSets
from reductions.estimators.base import ReductionEstimator, as_weights
from reductions.estimators.chooser import check_top
from reductions.estimators.partitions import averaged, by_partition, one_for_each_class

_ZERO_OR_ONE = "it must be 0 or 1; MultiLabelBinarizer turns label sets into that form"


class MultilabelClassifier(ClassifierMixin, ReductionEstimator):  # type: ignore[misc]
    """A scikit-learn classifier that predicts any number of labels for a row.

    ``y`` has a column of 0 and 1 for each label. It is an array, a data frame, or a sparse matrix,
    which stays sparse. ``score`` is the share of rows whose labels are all right.

    Args:
        chain: Reductions, or their text, that take vector regression. By default, ``OutputCode``.
        estimator: The base learner: a registered name, a scikit-learn estimator or an oracle. By
            default, ``"linear"``.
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

    _default_chain = "OutputCode"
    _usual_chains = ("OutputCode", "CompressedSensing")
    _fitted = (*ReductionEstimator._fitted, "classes_", "sparse_output_")
    _kinds = (VectorRegression,)

    def _checked(self, y: Any) -> LabelSets:
        if isinstance(y, LabelSets):
            return y
        if hasattr(self, "classes_"):
            return LabelSets(
                tuple(self.classes_), _indicators(in_column_order(y, self.classes_, "y"))
            )
        return _label_sets(y)

    def _learn_targets(self, y: LabelSets) -> None:
        self.classes_ = as_labels(y.names, "a label")
        self.sparse_output_ = is_sparse(y.indicator)

    def _meet(self, X: Features, y: Any, sample_weight: Any, classes: Any) -> tuple[Any, Any]:
        """``classes`` are the names of labels, and a batch need not have a column for each."""
        if not hasattr(self, "classes_"):
            y = super()._meet(X, y, sample_weight, None)[0]
        elif not isinstance(y, LabelSets):
            is_wider = np.ndim(y) == 2 and np.shape(y)[1] > len(self.classes_)
            y = _label_sets(y) if is_wider else self._checked(y)
        own = as_labels(y.names, "a label")
        self.classes_ = with_more(self.classes_, classes, own, ordered=False)
        moves = sparse.identity(len(self.classes_), format="csr")[
            positions(own, self.classes_, "y")
        ]
        return LabelSets(tuple(self.classes_), y.indicator @ moves), sample_weight

    def _targets(self, y: LabelSets, kind: type[Problem]) -> dict[str, Any]:
        if y.names != tuple(self.classes_):
            raise InputError(f"y has the labels {list(y.names)}, not {self.classes_.tolist()}")
        return {"vector": y.indicator.astype(float, copy=False), "k": len(self.classes_)}

    def _estimates(self, X: Any) -> Iterator[Array]:
        query = self._query(X)
        for block in block_slices(len(query), len(self.classes_)):
            yield self.predictor_.predict(query.take(block))

    @by_partition(one_for_each_class)
    def decision_function(self, X: Any) -> Array:
        """An estimate of each label's probability for each row of ``X``. It may leave [0, 1]."""
        return np.concatenate(list(self._estimates(X)))

    def predict_proba(self, X: Any) -> Array:
        """Each label's probability for each row of ``X``: ``decision_function``, within [0, 1]."""
        return self.decision_function(X).clip(0, 1)

    @by_partition(lambda self: one_for_each_class(self).astype(int))
    def predict(self, X: Any) -> Any:
        """For each row of ``X``, 1 where a label's estimate is above ½ and 0 elsewhere.

        The result is sparse if the training labels were.
        """
        blocks = ((estimates > 0.5).astype(int) for estimates in self._estimates(X))
        if getattr(self, "sparse_output_", False):
            return sparse.vstack([sparse.csr_matrix(block) for block in blocks], format="csr")
        return np.concatenate(list(blocks))

    def predict_top(self, X: Any, n: int) -> Array:
        """The ``n`` likeliest of ``classes_`` for each row of ``X``, best first."""
        tops = []
        for estimates in self._estimates(X):
            check_top(n, len(self.classes_))
            tops.append(self.classes_[best_first(estimates, n)])
        return np.concatenate(tops)

    @averaged
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose labels are all right.

        Args:
            X: Features, with the columns that ``fit`` had.
            y: The true labels. A frame's columns are matched by name.
            sample_weight: How much each row counts. By default all count alike.
        """
        predicted: Any = sparse.csr_matrix(self.predict(X))
        true = sparse.csr_matrix(self._targets(self._checked(y), VectorRegression)["vector"])
        if (rows := predicted.shape[0]) != true.shape[0]:
            raise InputError(f"X has {rows} rows, but y has {true.shape[0]}")
        is_right = np.diff((predicted != true).indptr) == 0
        return float(np.average(is_right, weights=as_weights(sample_weight, rows)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags


def _label_sets(y: Any) -> LabelSets:
    indicator = _indicators(y)
    return LabelSets(tuple(column_labels(y if is_frame(y) else indicator)), indicator)


def _indicators(y: Any) -> Any:
    if is_sparse(y):
        matrix = y.tocsr().astype(float)
        cells = matrix.tocoo()
        for bad in np.flatnonzero(~np.isin(cells.data, [0, 1]))[:1]:
            cause = f"y is {cells.data[bad]}, but {_ZERO_OR_ONE}"
            raise RowError(cause, int(cells.row[bad]), int(cells.col[bad]))
        return matrix
    table = numbers(y, "y", _ZERO_OR_ONE)
    if table.ndim != 2:
        raise InputError("y needs a column for each label; for one class a row, use a classifier")
    require(np.isin(table, [0, 1]), table, "y", _ZERO_OR_ONE)
    return table

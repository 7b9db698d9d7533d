"""How an estimator remembers its columns, and reads later rows by them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from reductions.core import Features, InputError, Oracle, is_frame, is_sparse
from reductions.data import Candidates
from reductions.data.encoder import Encoder
from reductions.data.features import as_features, as_row, contexts_of, values_of
from reductions.data.frames import Kept, restored


class ReadsColumns:
    """The part of every estimator that turns the caller's ``X`` into what its learner takes."""

    encoder_: Encoder | None
    n_features_in_: int

    def _learn_columns(self, X: Features) -> None:
        validate_data(self, contexts_of(X), skip_check_array=True)
        if isinstance(X, Candidates):
            self.action_columns_ = _columns_of(X.actions)

    def _learn_features(self, X: Features, oracle: Oracle) -> Features:
        """Remember the columns and how to encode them, and return them encoded."""
        self.encoder_ = None
        self._learn_columns(X)
        if oracle.needs_numbers:
            scaled, takes_sparse = oracle.needs_scaling, oracle.takes_sparse
            self.encoder_, X = Encoder.fit(X, scaled=scaled, takes_sparse=takes_sparse)
        elif is_frame(X):
            self.columns_ = tuple(Kept.of(column) for _, column in X.items())
        return X

    def _features(self, X: Any) -> Features:
        if hasattr(self, "action_columns_") or isinstance(X, Candidates):
            return self._candidates(X)
        if isinstance(X, Mapping) and not is_sparse(X):  # SciPy's DOK matrices are dicts.
            names = getattr(self, "feature_names_in_", None)
            values = values_of(X, None if names is None else names.tolist())
            row = self.encoder_.transform_row(values) if self.encoder_ else None
            if row is not None:
                return row
            X = as_row(values, names)
        X = as_features(X)
        plain = type(X) is np.ndarray and not hasattr(self, "feature_names_in_")
        if not (plain and X.shape[1:] == (getattr(self, "n_features_in_", None),)):
            # This check would be a quarter of the time that predicting one row takes.
            validate_data(self, X, reset=False, skip_check_array=True)
        if self.encoder_ is not None:
            return self.encoder_.transform(X)
        return restored(X, getattr(self, "columns_", ())) if is_frame(X) else X

    def _candidates(self, X: Any) -> Features:
        if not hasattr(self, "action_columns_"):
            raise InputError("X is a Candidates, but the model was fitted on fixed actions")
        if not isinstance(X, Candidates):
            raise InputError("the model was fitted on candidates, so X must be an rd.Candidates")
        X = self._in_order(as_features(X))
        validate_data(self, X.contexts, reset=False, skip_check_array=True)
        return self.encoder_.transform(X) if self.encoder_ else X

    def _in_order(self, X: Candidates) -> Candidates:
        given, known = _columns_of(X.actions), self.action_columns_
        if given == known:
            return X
        if not (isinstance(given, tuple) and isinstance(known, tuple) and {*known} <= {*given}):
            raise InputError(f"the actions' columns are {given}, but in training they were {known}")
        return X.with_tables([X.contexts, X.actions[[*known]]])

    def _more_features(self, X: Features) -> Features:
        encoded = self._features(X)
        if self.encoder_ is None:
            return encoded
        X = self._in_order(X) if isinstance(X, Candidates) else X
        known, self.encoder_ = self.encoder_, self.encoder_.grown(X)
        return encoded if self.encoder_ is known else self._features(X)

    def _widen(self, n_features: int) -> None:
        """Expect arrays or sparse matrices with more columns, the new ones last."""
        self.n_features_in_ = max(n_features, self.n_features_in_)


def _columns_of(table: Features) -> tuple[str, ...] | int:
    """Their names if they have any, or else how many there are."""
    names = tuple(getattr(table, "columns", [0]))
    return names if all(isinstance(name, str) for name in names) else int(table.shape[1])

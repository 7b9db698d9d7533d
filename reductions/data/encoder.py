"""Turns a data frame's text, dates and gaps into numbers.

It is plain data rather than a scikit-learn pipeline, so that a saved model outlives an upgrade.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from operator import is_
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen
from scipy import sparse as sp

from reductions.core import (
    Array,
    Features,
    InputError,
    Oracle,
    Predictor,
    Problem,
    Query,
    RowError,
    is_frame,
)
from reductions.data import later_features as later
from reductions.data.candidates import Candidates
from reductions.data.column_encoders import (
    FEW_VALUES,
    Categorical,
    Census,
    ColumnEncoder,
    Meaning,
    Terms,
    encoders_for,
)
from reductions.data.features import as_features, as_numbers
from reductions.data.frames import type_of
from reductions.data.joining import beside
from reductions.data.scaling import Scaler

_ROWS_IN_CACHE = 2048


@frozen
class Encoder:
    """The one step between the caller's features and a learner that needs finite numbers.

    Attributes:
        columns: How to encode each column, if training had a frame.
        scaler: What puts the features on one scale. It leaves out those that ``sparse`` adds.
        sparse: Whether the result is a sparse matrix, with all categories and words at its end.
        actions: For `Candidates`, the encoder of their actions. This one is then the contexts'.
        added: Encoders for the categories, gaps and parts of dates that later rows brought, each
            with its column. Their features come last of all.
    """

    columns: tuple[ColumnEncoder, ...] | None = None
    scaler: Scaler | None = None
    sparse: bool = False
    actions: Encoder | None = None
    added: tuple[tuple[int, Any], ...] = ()

    @classmethod
    def fit(
        cls,
        X: Features,
        *,
        scaled: bool = False,
        takes_sparse: bool = True,
        is_catalogue: bool = False,
    ) -> tuple[Encoder, Features]:
        """The encoder for the features ``X``, and those features encoded.

        Args:
            X: A pandas frame, an array, a sparse matrix, or `Candidates`.
            scaled: Whether to put the features on one scale.
            takes_sparse: Whether many-valued categories and free text may make the result sparse.
            is_catalogue: Whether it is a table of actions, so that even an id is worth learning.
        """
        if isinstance(X, Candidates):
            fit = partial(cls.fit, scaled=scaled, takes_sparse=takes_sparse)
            with _about_actions(X):
                of_actions, actions = fit(X.actions, is_catalogue=True)
            encoder, contexts = fit(X.contexts)
            return evolve(encoder, actions=of_actions), X.with_tables([contexts, actions])
        encoder = cls()
        if is_frame(X):
            counted = (Census.of(each, type_of(each)) for _, each in X.items())
            encoder = cls.of([evolve(c, is_catalogue=is_catalogue) for c in counted], takes_sparse)
        numbers, terms = encoder._parts(X)
        encoder = evolve(encoder, scaler=Scaler.of(numbers) if scaled else None)
        return encoder, encoder._joined(numbers, terms)

    @classmethod
    def of(cls, counted: Sequence[Census], takes_sparse: bool) -> Encoder:
        """The encoder for a frame, without a scaler.

        Args:
            counted: The census of each column.
            takes_sparse: As in `fit`.
        """
        columns = encoders_for(counted, takes_sparse)
        wide = (isinstance(each, Terms) and each.width > FEW_VALUES + 1 for each in columns)
        return cls(columns, sparse=takes_sparse and any(wide))

    def transform(self, X: Features) -> Features:
        """The features ``X`` as numbers. Its columns must be in the order of training."""
        if self.actions is not None and isinstance(X, Candidates):
            with _about_actions(X):
                actions = self.actions.transform(X.actions)
            return X.with_tables([self.transform(X.contexts), actions])
        encoded = self._joined(*self._parts(X))
        if not self.added:
            return encoded
        frame, (merged, order) = pd.DataFrame(X), self._merged
        added = sp.hstack([later.extra(each, frame.iloc[:, j]) for j, each in merged], format="csr")
        added = added[:, order]
        is_wide = self.sparse or added.shape[1] > FEW_VALUES
        return as_features(beside({"old": encoded, "new": added if is_wide else added.toarray()}))

    def grown(self, X: Features, is_catalogue: bool = False) -> Encoder:
        """The encoder that also has features for what is new in ``X``, or else this one.

        Args:
            X: Further rows.
            is_catalogue: As in `fit`.
        """
        if self.actions is not None and isinstance(X, Candidates):
            contexts, actions = self.grown(X.contexts), self.actions.grown(X.actions, True)
            return contexts if actions is self.actions else evolve(contexts, actions=actions)
        if self.columns is None:
            return self
        added, series = list(self.added), [column for _, column in pd.DataFrame(X).items()]
        columns = tuple(map(later.typed, self.columns, series))
        for j, first in enumerate(columns):
            known: list[Any] = [first, *(each for i, each in self._merged[0] if i == j)]
            if first.type == "text":
                new = later.new_categories(known, series[j], is_catalogue)
            else:
                new = later.lacking(known, series[j])
            if new is None:
                continue
            i, last = added[-1] if added else (None, None)
            if i == j and isinstance(last, Categorical) and not last.flags_gaps:
                new = evolve(new, categories=added.pop()[1].categories + new.categories)
            added.append((j, new))
        is_same = tuple(added) == self.added and all(map(is_, columns, self.columns))
        return self if is_same else evolve(self, columns=columns, added=tuple(added))

    def transform_row(self, values: Sequence[Any]) -> Features | None:
        """Like `transform` for one row's ``values``, but quick. ``None`` if they are not plain."""
        if self.added:
            return None
        numbers: list[float] = []
        for place, encode_one in self._dense_steps:
            part = encode_one(values[place])
            if part is None:
                return None
            numbers += part
        X = np.array([numbers], dtype=float)
        X = self.scaler.transform(X) if self.scaler else X
        if not self.sparse:
            return X
        entries, width = dict(enumerate(X[0].tolist())), len(numbers)
        for each, value in zip(self.columns or (), values, strict=True):
            if isinstance(each, Terms):
                entries |= {width + place: x for place, x in each.entries(value).items()}
                width += each.width
        places, starts = np.array([*entries], np.int32), np.array([0, len(entries)], np.int32)
        return sp.csr_matrix((np.array([*entries.values()]), places, starts), shape=(1, width))

    def meanings(self, width: int) -> list[Meaning]:
        """One for each feature that `transform` makes of ``width`` columns, before scaling.

        >>> encoder, _ = Encoder.fit(pd.DataFrame({"age": [30, None], "city": "Rome"}))
        >>> [meaning.name(["age", "city"]) for meaning in encoder.meanings(2)]
        ['age', 'age is missing', "city is 'Rome'"]
        """
        if self.columns is None:
            return [Meaning(column) for column in range(width)]
        in_order = sorted(enumerate(self.columns), key=lambda pair: self._is_last(pair[1]))
        first = [meaning for column, each in in_order for meaning in each.meanings(column)]
        return first + [m for j, e in self.added for m in e.meanings(j)[not isinstance(e, Terms) :]]

    def _with_later_categories(self) -> list[ColumnEncoder]:
        """``columns``, where those of text also have the categories that were ``added``."""
        columns = list(self.columns or ())
        for place, added in self._merged[0]:
            if isinstance(added, Categorical):
                first = columns[place]
                # A column that was blank at first has only the later ones.
                columns[place] = (
                    evolve(first, categories=first.categories + added.categories)
                    if isinstance(first, Categorical)
                    else added
                )
        return columns

    @cached_property
    def _merged(self) -> tuple[list[tuple[int, Any]], Array]:
        return later.merged(self.added)

    @cached_property
    def _dense_steps(self) -> list[tuple[int, Any]]:
        columns = enumerate(self.columns or ())
        return [(place, each.encode_one) for place, each in columns if not self._is_last(each)]

    def _is_last(self, encoding: ColumnEncoder) -> bool:
        return self.sparse and isinstance(encoding, Terms)

    def _parts(self, X: Features) -> tuple[Features, list[Any]]:
        if self.columns is None:
            return as_numbers(X), []
        numbers: list[Array] = []
        terms = []
        for each, (_, column) in zip(self.columns, pd.DataFrame(X).items(), strict=True):
            if isinstance(each, Terms) and self.sparse:
                terms.append(each.matrix(column))
            else:
                numbers += each.encode(column)
        if not numbers:  # Learners want at least one feature.
            return np.zeros((len(X), 0 if terms else 1)), terms
        table = np.empty((len(X), len(numbers)))
        for start in range(0, len(X), _ROWS_IN_CACHE):  # Three times as fast as np.stack.
            rows = slice(start, start + _ROWS_IN_CACHE)
            table[rows] = np.array([column[rows] for column in numbers], dtype=float).T
        return table, terms

    def _joined(self, numbers: Features, terms: list[Any]) -> Features:
        X = self.scaler.transform(numbers) if self.scaler else numbers
        return as_features(sp.hstack([sp.csr_matrix(X), *terms], format="csr")) if terms else X


@frozen
class Encoded(Oracle):
    """Gives a learner the numbers that it needs, whatever the features of the problem are.

    It is for a reduction's own learner, beside a base learner that takes a frame as it is.

    Args:
        learner: The oracle to train on the encoded features.
    """

    learner: Oracle

    def train(self, problem: Problem, seed: int) -> Predictor:
        """Train on ``problem`` with that ``seed``. The predictor encodes its questions too."""
        if not self.learner.needs_numbers or not is_frame(X := _table(problem.X)):
            return self.learner.train(problem, seed)
        scaled, takes_sparse = self.learner.needs_scaling, self.learner.takes_sparse
        encoder, X = Encoder.fit(X, scaled=scaled, takes_sparse=takes_sparse)
        return EncodedPredictor(encoder, self.learner.train(evolve(problem, X=X), seed))


@frozen(eq=False)
class EncodedPredictor(Predictor):
    encoder: Encoder
    predictor: Predictor

    def predict(self, query: Query) -> Array:
        return self.predictor.predict(self._encoded(query))

    def scores(self, query: Query) -> Array:
        return self.predictor.scores(self._encoded(query))

    def _encoded(self, query: Query) -> Query:
        return evolve(query, X=self.encoder.transform(query.X))


def standardised(X: Any) -> Features:
    """Any table of features as numbers on one scale. Raw documents count as no features."""
    X = as_features(X)
    return np.zeros((len(X), 1)) if X.ndim == 1 else Encoder.fit(_table(X), scaled=True)[1]


def _table(X: Features) -> Features:
    """An array with text or gaps as a frame, whose columns can be encoded."""
    if isinstance(X, Candidates):
        return X.with_tables([_table(X.contexts), _table(X.actions)])
    if isinstance(X, np.ndarray) and (X.dtype.kind not in "biuf" or np.isnan(X.sum())):
        return pd.DataFrame(X)
    return X


@contextmanager
def _about_actions(X: Candidates) -> Iterator[None]:
    """A row of the table of actions must not be taken for one of the log."""
    try:
        yield
    except RowError as error:
        column = "" if error.column is None else f", column {error.column!r}"
        action = X.labels[[error.row]].tolist()[0]
        raise InputError(f"action {action!r}{column}: {error.cause}") from error

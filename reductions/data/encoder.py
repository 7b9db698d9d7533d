"""Everything that a model knows of its features: their names, their types and their encoding.

It is plain data rather than a scikit-learn pipeline, so that a saved model outlives an upgrade.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import count, zip_longest
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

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
    is_sparse,
    tables_of,
    with_tables,
)
from reductions.data import column_encoders, frames, tabular
from reductions.data.column_encoders import FEW_VALUES, Census, ColumnEncoder, Meaning, Terms
from reductions.data.features import as_features, as_numbers, as_row, column_names, values_of
from reductions.data.messages import ColumnNames, listed
from reductions.data.partitions import Batch, Partitions
from reductions.data.scaling import Scaler, Spread
from reductions.data.schema import Request, Schema
from reductions.data.summaries import First, Seen, Sums, taken
from reductions.data.table import Table, TypedTable

_ROWS_IN_CACHE = 2048


@frozen(eq=False)
class Encoder:
    """The one step between the caller's features and a learner.

    It starts with only what the learner needs. `learned` gives the encoder that has also met some
    rows. New features always come last, so that what was learned of the others stays true.

    Attributes:
        needs_numbers: Whether the learner needs finite numbers. Otherwise it gets ``X`` as given.
        needs_scaling: Whether it needs them on one scale.
        takes_sparse: Whether many-valued categories and free text may make the result sparse.
        is_open: Whether later rows may follow, so that dates need all their parts from the start.
        rows: How many it has met.
        width: How many columns they had.
        schema: The names and types of a table's columns, or the vocabulary of a sparse file.
        is_named: Whether later tables are matched to it by name, and not by position.
        columns: How to encode each column of a table.
        places: For each of those, where its features stand in the result.
        origin: What is taken off some features, so that a column that came late is 0 for a gap.
        sparse: Whether the result is a sparse matrix.
        scaler: What puts the dense features on one scale. Flags, words and sparse rows stay.
        measured: Their spread in all the rows so far.
        kept: What each column was in training, for a learner that is given the frame.
        catalogues: The encoders of the other tables, where the features are several.
    """

    needs_numbers: bool = True
    needs_scaling: bool = False
    takes_sparse: bool = True
    is_open: bool = False
    rows: int = 0
    width: int | None = None
    schema: Schema | None = None
    is_named: bool = False
    columns: tuple[ColumnEncoder, ...] | None = None
    places: tuple[Array, ...] = ()
    origin: Mapping[int, float] = field(factory=dict)
    sparse: bool = False
    scaler: Scaler | None = None
    measured: Spread | None = None
    kept: tuple[frames.Kept, ...] = ()
    catalogues: tuple[Encoder, ...] = ()

    @classmethod
    def for_learner(cls, learner: Oracle, is_open: bool = False) -> Encoder:
        """One that has met no rows, for that ``learner``. See the class for ``is_open``."""
        return cls(learner.needs_numbers, learner.needs_scaling, learner.takes_sparse, is_open)

    def fit(self, X: Features, is_catalogue: bool = False) -> tuple[Encoder, Features]:
        """The encoder that has also met ``X``, and ``X`` encoded.

        If ``X`` ``is_catalogue``, its rows are actions, so that even an id is worth learning.
        """
        encoder, rows = self.learned(Partitions([Batch(X)]), self.survey(X), is_catalogue)
        return encoder, encoder.transform(rows.pieces[0].X)

    # Learning.

    def survey(self, X: Features) -> Sums:
        """What `learned` needs of the batch ``X`` in a first pass. These add up."""
        self._require_tables(X)
        X, *catalogues = tables_of(X)
        found = Sums(rows=X.shape[0], catalogues=First(catalogues))
        found["columns"] = Seen((tuple(X.columns) if is_frame(X) else X.shape[1:],))
        if not is_frame(X) or (self.rows and self.columns is None):
            return found
        if not self.needs_numbers:
            first = tabular.to_pandas(X) if isinstance(X, TypedTable) else X
            return found + Sums(
                kept=First(tuple(frames.Kept.of(each) for _, each in first.items()))
            )
        if isinstance(X, TypedTable):
            return found + Sums(typed_by=First(X.schema), census=_census(X))
        X, names = self._ordered(X, with_others=True)
        found["cells"] = tabular.survey(Table.of_frame(X, names), Request())
        if all(frames.is_numeric(column) for _, column in X.items()):  # This saves a pass.
            found["census"] = _census(frames.typed(X, Schema(names)))
        return found

    def learned(
        self, rows: Partitions, found: Sums, is_catalogue: bool = False
    ) -> tuple[Encoder, Partitions]:
        """The encoder that has also met these ``rows``, and the rows with their columns typed.

        Args:
            rows: The features.
            found: The total of their `survey`.
            is_catalogue: As in `fit`.
        """
        encoder = self._with_schema(found, rows.schema)
        catalogues = []
        for known, table in zip_longest(self.catalogues, found["catalogues"].value):
            known = known or evolve(self, schema=None)
            schema = rows.schema and rows.schema.actions
            one = Partitions([Batch(table)], schema=schema)
            with _in_catalogue(table):
                catalogues.append(known.learned(one, known.survey(table), is_catalogue=True)[0])
        if self.needs_numbers and ("cells" in found or "typed_by" in found):
            rows = rows.map(encoder._typed_batch)
            census, types = found.get("census", {}), encoder._types
            if not all(_is_whole(census.get(name), types[name], found) for name in types):
                census = rows.total(lambda batch: _census(tables_of(batch.X)[0]))
            encoder = encoder._with_columns(census, is_catalogue)
        encoder = evolve(encoder, rows=self.rows + found["rows"], catalogues=tuple(catalogues))
        if not is_catalogue and (self.measured or (self.needs_scaling and not self.rows)):
            spreads = rows.total(encoder._spreads)
            first, *others = (e._scaled(spreads[t]) for t, e in enumerate([encoder, *catalogues]))
            encoder = evolve(first, catalogues=tuple(others))
        return encoder, rows

    def _scaled(self, more: Spread) -> Encoder:
        measured = self.measured + more if self.measured else more
        return evolve(self, measured=measured, scaler=measured.keeping(self.scaler, self.measured))

    def units(self, X: Features) -> tuple[tuple[Array, Array], ...]:
        """For each table of the encoded ``X``, its centres and spreads in all the rows so far."""
        tables = zip([self, *self.catalogues], tables_of(X), strict=True)
        return tuple(
            e.measured.under(e.scaler, t.shape[1]) for e, t in tables if e.measured and e.scaler
        )

    def _with_schema(self, found: Sums, of_files: Schema | None) -> Encoder:
        """With the names and types of the columns. Files have been read by theirs already."""
        (columns, *others), schema = found["columns"].values, of_files or self.schema
        if others:
            raise InputError(
                f"the partitions differ in their columns: {[*columns]} and {[*others[0]]}"
            )
        is_table = bool(found.keys() & {"cells", "kept", "typed_by"})
        is_named = is_table and all(isinstance(name, str) for name in columns)
        encoder = self if self.rows else evolve(self, is_named=is_named)
        if "cells" in found:
            names = next(iter(found["cells"].values()))["samples"]
            asked = Request(schema=schema, grows=True) if schema else Request(features=names)
            schema = tabular.schema_for(found["cells"], asked)
        elif "typed_by" in found:
            schema = of_files or found["typed_by"].value
        elif "kept" in found:
            encoder = evolve(encoder, kept=found["kept"].value)
            types = {name: each.type for name, each in zip(columns, encoder.kept, strict=True)}
            schema = schema or (Schema(()).with_types(types) if is_named else None)
        if schema and (of_files or is_table):
            return evolve(encoder, schema=schema, width=len(schema.features))
        width = len(columns) if is_table else columns[0] if columns else None
        return encoder if self.rows else evolve(encoder, width=width)

    def _with_columns(self, census: Mapping[str, Census], is_catalogue: bool) -> Encoder:
        stated = self.schema.categories if self.schema else ()
        counted = [
            evolve(census[n], is_category=n in stated, is_catalogue=is_catalogue, earlier=self.rows)
            for n in self._types
        ]
        known = [*(self.columns or ()), *[None] * (len(counted) - len(self.columns or ()))]
        return self.laid_out(column_encoders.grown(known, counted, self.takes_sparse, self.is_open))

    def laid_out(self, columns: Sequence[ColumnEncoder]) -> Encoder:
        """The encoder with these ``columns``. Their features that are new come last."""
        is_wide = any(isinstance(each, Terms) and each.width > FEW_VALUES + 1 for each in columns)
        sparse = self.sparse or (is_wide and self.takes_sparse)
        known, places = dict(enumerate(self.columns or ())), dict(enumerate(self.places))
        origin, free = dict(self.origin), count(self._size)
        for j in sorted(
            range(len(columns)), key=lambda j: sparse and isinstance(columns[j], Terms)
        ):
            if (after := columns[j]) is (before := known.get(j)):
                continue
            had = dict(zip(_keys(before), places[j].tolist(), strict=True)) if before else {}
            own = [had[key] if key in had else next(free) for key in _keys(after)]
            if self.rows and (before is None or getattr(before, "is_blank", False)):
                # The earlier rows were gaps, so a gap must keep the features that it had.
                was = {places[j][at]: x for at, x in _gap(before).items()}
                origin |= {own[at]: x - was.get(own[at], 0) for at, x in _gap(after).items()}
            places[j] = np.array(own, dtype=np.intp)
        ordered = tuple(places[j] for j in range(len(columns)))
        origin = {place: amount for place, amount in origin.items() if amount}
        return evolve(self, columns=tuple(columns), places=ordered, origin=origin, sparse=sparse)

    def _typed_batch(self, batch: Batch) -> Batch:
        X, *others = tables_of(batch.X)
        return evolve(batch, X=with_tables(batch.X, [self._typed(X), *others]))

    def _spreads(self, batch: Batch) -> Sums:
        X = batch.X if (weights := batch.weights).all() else taken(batch.X, weights.nonzero()[0])
        uses = X.uses() if self.catalogues else [np.ones(X.shape[0])]
        first, *others = (Batch(t, weight=n) for t, n in zip(tables_of(X), uses, strict=True))
        spreads = [self.spread(first)]
        for encoder, table in zip(self.catalogues, others, strict=True):
            with _in_catalogue(table.X):
                spreads.append(encoder.spread(table))
        return Sums(enumerate(spreads))

    def spread(self, batch: Batch) -> Spread:
        """What a scaler needs of the features of a ``batch`` that have a unit of their own."""
        X = tables_of(batch.X)[0]
        found: dict[int, Array] = {}
        if self.columns is None:
            X = as_numbers(evolve(self, scaler=None)._table(X))
            # A sparse matrix has one unit. A model that began with one scales no later array.
            if not (is_sparse(X) or (self.measured and not len(self.measured.places))):
                return Spread.of(X, np.arange(X.shape[1]), batch.weights)
        columns = self._typed(X).values.values() if self.columns else ()
        for each, places, values in zip(self.columns or (), self.places, columns, strict=True):
            if not isinstance(each, Terms):
                parts = zip(places.tolist(), each.meanings(0), each.encode(values), strict=True)
                found |= {at: x - self.origin.get(at, 0) for at, m, x in parts if not m.flag}
        table = np.array([found[at] for at in sorted(found)]).reshape(len(found), len(batch)).T
        return Spread.of(table, np.array(sorted(found), np.intp), batch.weights)

    # Reading.

    def transform(self, X: Any) -> Features:
        """The features ``X``, or one row as a dict, as the learner takes them."""
        if isinstance(X, Mapping) and not is_sparse(X):  # SciPy's DOK matrices are dicts.
            values = values_of(X, self.names)
            if (row := self._row(values)) is not None:
                return row
            X = as_row(values, self.names)
        self._require_tables(X := as_features(X))
        if not self.catalogues:
            return self._table(X)
        first, *others = tables_of(X)
        tables = [self._table(first)]
        for encoder, table in zip(self.catalogues, others, strict=True):
            with _in_catalogue(table):
                tables.append(encoder._table(table))
        return with_tables(X, tables)

    @property
    def names(self) -> tuple[str, ...] | None:
        """Those of the columns, if training had any."""
        return self.schema.features if self.schema and self.is_named else None

    def meanings(self, width: int) -> list[Meaning]:
        """One for each feature that `transform` makes of ``width`` columns, before scaling.

        >>> import pandas as pd
        >>> encoder, _ = Encoder().fit(pd.DataFrame({"age": [30, None], "city": "Rome"}))
        >>> [meaning.name(["age", "city"]) for meaning in encoder.meanings(2)]
        ['age', 'age is missing', "city is 'Rome'"]
        """
        if self.columns is None:
            return [Meaning(column) for column in range(width)]
        found = {
            place: meaning
            for j, (each, places) in enumerate(zip(self.columns, self.places, strict=True))
            for place, meaning in zip(places.tolist(), each.meanings(j), strict=True)
        }
        return [found.get(place, Meaning(0, part="nothing from")) for place in range(self._size)]

    def identifying(self, X: Features) -> Features:
        """``X`` with training's columns in their order, if it has them by name."""
        table, *others = tables_of(X)
        names = [name for name in self.names or () if name in getattr(table, "columns", ())]
        if names and isinstance(table, TypedTable):
            table = evolve(table, values={name: table.values[name] for name in names})
        elif names:
            table = table[names]
        return with_tables(X, [table, *others])

    def _require_tables(self, X: Features) -> None:
        if self.rows and (given := len(tables_of(X))) != 1 + len(self.catalogues):
            raise InputError(
                "X is a Candidates, but the model was fitted on fixed actions"
                if given > 1
                else "the model was fitted on candidates, so X must be an rd.Candidates"
            )

    def _table(self, X: Features) -> Features:
        if self.columns is not None:
            return self._encoded(self._typed(X))
        if isinstance(X, TypedTable):
            X = tabular.to_pandas(X)
        X = self._ordered(X)[0]
        if not self.needs_numbers:
            return frames.restored(X, self.kept) if is_frame(X) else X
        return self.scaler.transform(as_numbers(X)) if self.scaler else as_numbers(X)

    def _ordered(self, X: Any, with_others: bool = False) -> tuple[Any, Sequence[str]]:
        """A table with training's columns in their order, and their names in the schema."""
        given: list[Any] = [*X.columns] if is_frame(X) else [0]
        has_names = all(isinstance(name, str) for name in given)
        if has_names and len({*given}) < len(given):
            twice = {name for name in given if given.count(name) > 1}
            raise InputError(f"X has the column {listed(twice)} more than once")
        if has_names and self.names and tuple(given) != self.names:
            own = [*map(ColumnNames(given, "X").find, self.names)]
            others = [name for name in given if name not in own] * with_others
            return X[own + others], [*self.names, *others]
        if X.ndim == 2 and self.width not in (None, X.shape[1]):
            raise InputError(
                f"X has {X.shape[1]} features, but Model is expecting {self.width} features "
                "as input"
            )
        if self.schema:
            return X, self.schema.features
        return X, column_names(X.shape[1], given if has_names else None) if is_frame(X) else ()

    def _typed(self, X: Features) -> TypedTable:
        assert self.schema is not None
        if isinstance(X, TypedTable):
            if not self.is_named or tuple(X.values) == self.schema.features:
                return X
            find = ColumnNames(X.values, "X").find
            values = {name: X.values[find(name)] for name in self.schema.features}
            return TypedTable(values, len(X), self.schema)
        if not is_frame(X := self._ordered(X)[0]):
            import pandas as pd

            if X.ndim == 1:
                raise InputError(
                    "X holds raw documents or dicts; pass a data frame, as in training"
                )
            X = pd.DataFrame(X.toarray() if is_sparse(X) else X)
        return frames.typed(X, self.schema)

    def _dense(self, X: TypedTable) -> tuple[Array, list[int]]:
        """The features that are not kept sparse, and their places."""
        found: dict[int, Any] = dict.fromkeys(() if self.sparse else range(max(self._size, 1)))
        for each, own, values in zip(
            self.columns or (), self.places, X.values.values(), strict=True
        ):
            if not (self.sparse and isinstance(each, Terms)):
                found.update(zip(own.tolist(), each.encode(values), strict=True))
        places, zeros = sorted({*found, *self.origin}), np.zeros(len(X))
        columns = [zeros if found.get(place) is None else found[place] for place in places]
        table = np.empty((len(X), len(places)))
        for start in range(0, len(X) * bool(places), _ROWS_IN_CACHE):  # Faster than np.stack.
            rows = slice(start, start + _ROWS_IN_CACHE)
            table[rows] = np.array([column[rows] for column in columns], dtype=float).T
        if self.origin:
            table -= [self.origin.get(place, 0) for place in places]
        return table, places

    def _encoded(self, X: TypedTable) -> Features:
        table, places = self._dense(X)
        table = self.scaler.transform(table, np.array(places, int)) if self.scaler else table
        if not self.sparse:
            return table
        from scipy import sparse

        blocks, order = [sparse.csr_matrix(table)], [np.array(places, np.int32)]
        for each, own, values in zip(
            self.columns or (), self.places, X.values.values(), strict=True
        ):
            if isinstance(each, Terms):
                blocks.append(each.matrix(values))
                order.append(own.astype(np.int32))
        joined = sparse.hstack(blocks, format="csr")
        parts = joined.data, np.concatenate(order)[joined.indices], joined.indptr
        matrix = sparse.csr_matrix(parts, shape=(len(X), self._size))
        matrix.sum_duplicates()
        return as_features(matrix)

    def _row(self, values: Sequence[Any]) -> Features | None:
        """One row, quickly. ``None`` if its values are not plain."""
        if self.columns is None or self.catalogues or self.origin:
            return None
        entries = {}
        for each, places, value in zip(self.columns, self._listed_places, values, strict=True):
            if (found := each.entries(value)) is None:
                return None
            for at, amount in found.items():
                entries[places[at]] = amount
        for place, centre, spread in self._scales:
            entries[place] = (entries.get(place, 0.0) - centre) / spread
        if not self.sparse:
            row = [entries.get(place, 0.0) for place in range(self._size)]
            return np.array([row], float) if row else None
        from scipy import sparse

        entries = dict(sorted(entries.items()))
        layout = np.array([*entries], np.int32), np.array([0, len(entries)], np.int32)
        return sparse.csr_matrix((np.array([*entries.values()], float), *layout), (1, self._size))

    @property
    def _types(self) -> dict[str, str]:
        return self.schema.types if self.schema else {}

    @cached_property
    def _size(self) -> int:
        return 1 + max((int(places.max(initial=-1)) for places in self.places), default=-1)

    @cached_property
    def _scales(self) -> list[tuple[int, float, float]]:
        parts = (
            (self.scaler.centre.tolist(), self.scaler.spread.tolist()) if self.scaler else ((), ())
        )
        return [each for each in zip(count(), *parts) if each[1:] != (0, 1)]

    @cached_property
    def _listed_places(self) -> list[list[int]]:
        return [places.tolist() for places in self.places]


def _keys(encoder: ColumnEncoder) -> list[tuple[str | None, str]]:
    return [(meaning.flag, meaning.part) for meaning in encoder.meanings(0)]


def _gap(encoder: ColumnEncoder | None) -> Mapping[int, float]:
    return (encoder.entries(None) if encoder else None) or {}


def _census(X: TypedTable) -> Sums:
    types: Any = X.schema.types
    return Sums({name: Census.of(name, values, types[name]) for name, values in X.values.items()})


def _is_whole(census: Census | None, kind: str, found: Sums) -> bool:
    return census is not None and (census.type, census.rows) == (kind, found["rows"])


@contextmanager
def _in_catalogue(table: Features) -> Iterator[None]:
    """A row of the table of actions must not be taken for one of the log."""
    try:
        yield
    except RowError as error:
        column = "" if error.column is None else f", column {error.column!r}"
        label = table.index[[error.row]].tolist()[0] if hasattr(table, "iloc") else error.row
        raise InputError(f"action {label!r}{column}: {error.cause}") from error
    except InputError as error:
        raise InputError(f"in the table of actions, {error}") from error


@frozen
class Encoded(Oracle):
    """Gives a learner the numbers that it needs, whatever the features of the problem are.

    It is for a reduction's own learner, beside a base learner that takes a frame as it is.

    Args:
        learner: The oracle to train on the encoded features.
        scales: Whether an array of numbers is standardised too, if the learner needs that.
    """

    learner: Oracle
    scales: bool = True

    def train(self, problem: Problem, seed: int) -> Predictor:
        """Train on ``problem`` with that ``seed``. The predictor encodes its questions too."""
        X = _with_frames(problem.X) if self.learner.needs_numbers else None
        scales = self.scales and self.learner.needs_scaling
        if not (is_frame(X) or (scales and isinstance(X, np.ndarray))):
            return self.learner.train(problem, seed)
        encoder, X = Encoder.for_learner(self.learner).fit(X)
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
    """Any features ``X`` as numbers on one scale."""
    return Encoder(needs_scaling=True).fit(encodable(as_features(X)))[1]


def encodable(X: Features) -> Features:
    """Any features ``X`` in a form that an `Encoder` takes. Raw documents count as none."""
    return np.zeros((len(X), 1)) if X.ndim == 1 else _with_frames(X)


def _with_frames(X: Features) -> Features:
    """With a frame, whose columns can be encoded, for any array that has text or gaps."""

    def table(X: Features) -> Features:
        if isinstance(X, np.ndarray) and (X.dtype.kind not in "biuf" or np.isnan(X.sum())):
            import pandas as pd

            return pd.DataFrame(X)
        return X

    return with_tables(X, [*map(table, tables_of(X))])

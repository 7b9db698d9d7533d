"""Puts rows that come one at a time on one scale, with no sample to learn the columns from."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from attrs import evolve, field, frozen
from scipy import sparse

from reductions.core import Array, InputError, divide, is_frame, is_sparse
from reductions.data.features import as_pandas
from reductions.data.labels import spelling
from reductions.data.schema import Schema

LARGEST = 1e100
"""Beyond this, a number's square would come near to overflowing."""
_MOST_LATER, _SHARED = 512, 256
"""How many features may join those of the first row, and how many columns the rest then share."""
_PLACES = 4096
_UNIT = 2.0
"""Values are measured in this many deviations. Beyond that, they grow only as their logarithm."""

Name = tuple[Any, ...]
"""A number's is ``(key,)``, a category's ``(key, text)``, and a gap's ``(key, None)``."""


class Rows(NamedTuple):
    """Checked copies of the caller's rows.

    Attributes:
        values: A table if they are all numbers known by position, or else a dict for each row.
        width: How many values each row has, or ``None`` if they have names.
    """

    values: Any
    width: int | None

    @classmethod
    def of(cls, X: Any) -> Rows:
        """From a table, a list of dicts, or a single row."""
        if isinstance(X, Rows):
            return X
        if type(X) is not np.ndarray:
            if is_sparse(X):
                lists = X.reshape(-1, X.shape[-1]).tolil()
                return cls._named([*map(zip, lists.rows, lists.data)])
            if isinstance(X, pd.Series) and X.index.equals(pd.RangeIndex(len(X))):
                X = X.to_numpy()
            elif X is None or isinstance(X, Mapping | pd.Series):
                return cls._named([() if X is None else X.items()])
            elif is_frame(X := as_pandas(X)):
                return cls._of_frame(X)
            elif isinstance(X, list) and X and all(isinstance(row, Mapping) for row in X):
                return cls._named([row.items() for row in X])
            else:
                X = np.array(X, dtype=object)  # NumPy would turn numbers among text into text.
                if set(map(type, X.flat)) <= {int, float, bool, np.float64}:
                    with suppress(OverflowError):
                        X = X.astype(float)
        table = X[np.newaxis] if X.ndim == 1 else X
        if table.ndim != 2:
            raise InputError(f"x must be an array, a list, a dict or a data frame, not {X!r:.60}")
        if table.dtype.kind in "biuf":
            table = table.astype(float)
            if np.vdot(table, table) < LARGEST**2:
                return cls(table, table.shape[1])
        return cls._named([*map(enumerate, table)], table.shape[1])

    @classmethod
    def _of_frame(cls, X: pd.DataFrame) -> Rows:
        if not X.columns.is_unique:
            raise InputError(f"the column {X.columns[X.columns.duplicated()][0]!r} is there twice")
        names, table = X.columns.tolist(), X.to_numpy(object, copy=True)
        for place, dtype in enumerate(X.dtypes):
            if isinstance(dtype, pd.CategoricalDtype):  # Its values may look like numbers.
                table[:, place] = [v if pd.isna(v) else spelling(v) for v in table[:, place]]
        width = len(names) if names == [*range(len(names))] else None
        return cls._named([zip(names, row, strict=True) for row in table.tolist()], width)

    @classmethod
    def _named(cls, rows: Sequence[Any], width: int | None = None) -> Rows:
        return cls([dict(f for pair in row for f in _features(*pair)) for row in rows], width)

    def dicts(self) -> list[dict[Name, float]]:
        if isinstance(self.values, list):
            return self.values
        names = [(place,) for place in range(self.values.shape[1])]
        return [dict(zip(names, row, strict=True)) for row in self.values.tolist()]

    def identifying(self) -> Any:
        """A matrix in which equal rows are equal, whichever others came with them."""
        if not isinstance(self.values, list):
            return self.values
        names = [name for row in self.values for name in row]
        columns = [
            n[0] if type(n[0]) is int and len(n) == 1 else zlib.crc32(repr(n).encode())
            for n in names
        ]
        values = np.array([value for row in self.values for value in row.values()])
        layout = np.array(columns, int) % _PLACES, np.cumsum([0, *map(len, self.values)])
        return sparse.csr_matrix((values, *layout), (len(self.values), _PLACES))

    @classmethod
    def joined(cls, parts: Sequence[Rows]) -> Rows:
        if any(isinstance(part.values, list) for part in parts):
            return cls([row for part in parts for row in part.dicts()], parts[0].width)
        return cls(np.concatenate([part.values for part in parts]), parts[0].width)

    @property
    def shape(self) -> tuple[int]:
        return (len(self.values),)

    @property
    def size(self) -> int:
        """How many numbers it holds."""
        values = self.values
        return sum(map(len, values)) if isinstance(values, list) else int(values.size)


def _features(key: Any, value: Any) -> list[tuple[Name, float]]:
    if isinstance(value, str):
        return [((key, str(value).strip()), 1.0)] if value.strip() else []
    if value is None or value is pd.NA or value is pd.NaT:
        return []
    if isinstance(value, date | np.datetime64):
        if pd.isna(moment := pd.Timestamp(value)):
            return []
        parts = f"weekday {moment.weekday()}", f"hour {moment.hour}"
        return [((key,), moment.timestamp()), *(((key, part), 1.0) for part in parts)]
    if isinstance(value, timedelta | np.timedelta64):
        value = pd.Timedelta(value).total_seconds()
    if not isinstance(value, float | Real | np.bool_ | Decimal):
        raise InputError(f"the feature {key!r} is {value!r:.60}, but it must be a number or text")
    if value == value and not abs(value) < LARGEST:  # type: ignore[operator]
        raise InputError(f"the feature {key!r} is {value}, but it must be below {LARGEST} in size")
    return [((key,), float(value))] if value == value else []


@frozen(eq=False)
class Scale:
    """Each column's median and spread, in tables where NaN is an absent value."""

    centre: Array = field(factory=lambda: np.zeros(0))
    gain: Array = field(factory=lambda: np.zeros(0))
    """It is 0 until a column varies. So far that column was all 0s, and any gain keeps it so."""

    def grown(self, table: Array, is_flag: Array) -> Scale:
        """With the columns that are new, or vary for the first time, measured on ``table``."""
        known = len(self.centre)
        counts, each = (~np.isnan(table)).sum(axis=0), np.arange(table.shape[1])
        centre = np.where(is_flag | (counts == 0), 0, np.sort(table, axis=0)[counts // 2, each])
        centre[:known] = self.centre
        distance = np.sort(abs(table - centre), axis=0)
        spread = np.sqrt(divide(np.nansum(distance**2, axis=0), counts))
        # One wild value must not make all the others look alike.
        usual = 2 * distance[counts * 9 // 10, each]
        spread = np.where(usual > 0, np.minimum(spread, usual), spread)
        gain = np.where(is_flag, 1, divide(1, spread)) / _UNIT
        gain[:known] = np.where(self.gain == 0, gain[:known], self.gain)
        return Scale(centre, gain)


@frozen(eq=False)
class Columns:
    """A column for each feature met so far. It only ever grows at the end, as updates require."""

    width: int | None
    """As in `Rows`."""
    usual: frozenset[Name]
    """The numbers of the first row. A flag is set where one is absent, or another is there."""
    places: dict[Name, int]
    scale: Scale = field(factory=Scale)

    @classmethod
    def starting(cls, rows: Rows) -> Columns:
        """Columns that `grown` has yet to measure."""
        [first] = Rows(rows.values[:1], rows.width).dicts()
        numbers = [name for name in first if len(name) == 1]
        every = numbers if rows.width is None else [(place,) for place in range(rows.width)]
        return cls(rows.width, frozenset(every), {name: i for i, name in enumerate(every)})

    @property
    def schema(self) -> Schema | None:
        """The named columns that it has met, by which a file can be read."""
        types: dict[str, str] = {}
        for key, *value in (name for name in self.places if isinstance(name[0], str)):
            if not value:
                types.setdefault(key, "number")
            elif value[0] is not None:
                types[key] = "date" if (key,) in self.places else "text"
        return Schema(()).with_types(types) if types else None

    def check(self, rows: Rows, what: str) -> None:
        if rows.width != self.width:
            given, known = (
                "named features" if n is None else f"{n} unnamed feature(s)"
                for n in (rows.width, self.width)
            )
            raise InputError(f"{what} has {given}, but the bandit has learned from {known}")

    def grown(self, rows: Rows) -> Columns:
        new = self
        if isinstance(rows.values, list):
            new = evolve(self, places=dict(self.places))
            for row in rows.values:
                for name in self._flagged(row):
                    new.places.setdefault(new._own_or_shared(name), len(new.places))
        if np.count_nonzero(self.scale.gain) == len(new.places):
            return self
        is_flag = np.array([len(name) == 2 for name in new.places], dtype=bool)
        return evolve(new, scale=self.scale.grown(new._raw(rows), is_flag))

    def table(self, rows: Rows) -> Array:
        """The rows as finite numbers. A feature without a column counts for nothing."""
        if not self.places:  # Learners want at least one feature.
            return np.zeros((len(rows.values), 1))
        scaled = ((raw := self._raw(rows)) - self.scale.centre) * self.scale.gain
        if raw is not rows.values:
            scaled[np.isnan(scaled)] = 0
        return np.arcsinh(scaled)  # type: ignore[no-any-return]

    def _raw(self, rows: Rows) -> Array:
        if not isinstance(rows.values, list) and len(self.places) == self.width:
            return rows.values  # type: ignore[no-any-return]
        table = np.full((len(rows.values), len(self.places)), np.nan)
        if not isinstance(rows.values, list):
            table[:, : self.width] = rows.values
            return table
        for line, row in zip(table, rows.values, strict=True):
            for name, value in self._flagged(row).items():
                if (place := self.places.get(self._own_or_shared(name))) is not None:
                    line[place] = value
        return table

    def _flagged(self, row: dict[Name, float]) -> dict[Name, float]:
        odd = self.usual.symmetric_difference(name for name in row if len(name) == 1)
        return row | {(key, None): 1.0 for (key,) in sorted(odd, key=str)}

    def _own_or_shared(self, name: Name) -> Name:
        if name in self.places or len(self.places) < len(self.usual) + _MOST_LATER:
            return name
        return (("shared", zlib.crc32(ascii(name).encode()) % _SHARED), *[None] * (len(name) - 1))

"""Reads the features of a bandit's rounds, in any of the forms that a caller may give."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache
from math import isnan
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from reductions.core import Array, InputError, is_frame, is_sparse
from reductions.data.features import as_pandas
from reductions.data.labels import spelling

LARGEST = 1e100
"""Beyond this, a number's square would come near to overflowing."""
_HASHED_PLACES = 4096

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
        if type(X) is np.ndarray:
            return cls._of_array(X)
        if is_sparse(X):
            lists = X.reshape(-1, X.shape[-1]).tolil()
            return cls._named([*map(zip, lists.rows, lists.data)])
        if isinstance(X, pd.Series) and X.index.equals(pd.RangeIndex(len(X))):
            return cls._of_array(X.to_numpy())
        if X is None or isinstance(X, Mapping | pd.Series):
            return cls._named([() if X is None else X.items()])
        if is_frame(X := as_pandas(X)):
            return cls._of_frame(X)
        if isinstance(X, list) and X and all(isinstance(row, Mapping) for row in X):
            return cls._named([row.items() for row in X])
        cells = np.array(X, dtype=object)  # NumPy would turn numbers among text into text.
        if set(map(type, cells.flat)) <= {int, float, bool, np.float64}:
            with suppress(OverflowError):
                cells = cells.astype(float)
        return cls._of_array(cells)

    @classmethod
    def _of_array(cls, X: Array) -> Rows:
        if not 0 < X.ndim < 3:
            raise InputError(f"x must be an array, a list, a dict or a data frame, not {X!r:.60}")
        if X.dtype.kind in "biuf":
            table = np.array(X, float, ndmin=2)
            if are_ordinary(table):
                return cls(table, X.shape[-1])
        return cls._named([*map(enumerate, np.atleast_2d(X))], X.shape[-1])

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
        columns = [_hashed_place(name) for row in self.values for name in row]
        values = np.array([value for row in self.values for value in row.values()])
        starts = np.cumsum([0, *map(len, self.values)])
        shape = len(self.values), _HASHED_PLACES
        return sparse.csr_matrix((values, np.array(columns, int), starts), shape)

    @classmethod
    def joined(cls, parts: Sequence[Rows]) -> Rows:
        values = [part.values for part in parts]
        if list in map(type, values):
            return cls([row for part in parts for row in part.dicts()], parts[0].width)
        return cls(np.concatenate(values), parts[0].width)

    def taken(self, rows: Any) -> Rows:
        if isinstance(self.values, list):
            return Rows([self.values[row] for row in rows], self.width)
        return Rows(self.values[rows], self.width)

    @property
    def size(self) -> int:
        """How many numbers it holds."""
        values = self.values
        return sum(map(len, values)) if isinstance(values, list) else int(values.size)


def as_table(X: Any) -> Any:
    """Among many rounds, a list of ``None`` is of rounds without a context, and not one of gaps."""
    if isinstance(X, list) and all(row is None for row in X):
        return [{}] * len(X) if X else pd.DataFrame()
    return X


def are_ordinary(numbers: Array) -> bool:
    """Whether none of these floats is a gap, or too large."""
    return float(np.vdot(numbers, numbers)) < LARGEST * LARGEST


def _features(key: Any, value: Any) -> list[tuple[Name, float]]:
    """The names and numbers that one of the caller's values stands for."""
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
    try:
        number = float(value)
    except OverflowError:
        number = np.inf
    if abs(number) >= LARGEST:
        raise InputError(f"the feature {key!r} is {number}, but it must be below {LARGEST} in size")
    return [] if isnan(number) else [((key,), number)]


@lru_cache(maxsize=_HASHED_PLACES)
def _hashed_place(name: Name) -> int:
    """A number that is known by its position keeps that, as it would in a table."""
    is_position = len(name) == 1 and isinstance(name[0], int)
    return (
        name[0] if is_position else zlib.crc32(str([*map(str, name)]).encode())
    ) % _HASHED_PLACES

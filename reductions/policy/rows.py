"""Puts rows that come one at a time on one scale, with no sample to learn the columns from."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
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
from reductions.data.pseudonyms import pseudonym
from reductions.data.schema import Schema

LARGEST = 1e100
"""Beyond this, a number's square would come near to overflowing."""
_MOST_LATER, _SHARED = 512, 256
"""How many features may join those of the first row, and how many columns the rest then share."""
_PLACES = 4096
_UNIT = 2.0
"""Values are measured in this many deviations. Beyond that, they grow only as their logarithm."""
_ENOUGH, _FEW = 32, 5
"""So many values settle a scale. What fewer than a few rows have could identify one."""
_BITS, _STEPS = 6, 64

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
        if not 0 < X.ndim < 3:
            raise InputError(f"x must be an array, a list, a dict or a data frame, not {X!r:.60}")
        if X.dtype.kind in "biuf":
            table = np.array(X, float, ndmin=2)
            if float(np.vdot(table, table)) < LARGEST * LARGEST:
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

    def taken(self, rows: Any) -> Rows:
        values = self.values
        return Rows(
            [values[i] for i in rows] if isinstance(values, list) else values[rows], self.width
        )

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
    if (number := as_float(value)) == number and not abs(number) < LARGEST:
        raise InputError(f"the feature {key!r} is {number}, but it must be below {LARGEST} in size")
    return [((key,), number)] if number == number else []


def as_float(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return np.inf if value > 0 else -np.inf


@frozen(eq=False)
class Scale:
    """Each column's median and spread, in tables where NaN is an absent value."""

    centre: Array = field(factory=lambda: np.zeros(0))
    gain: Array = field(factory=lambda: np.zeros(0))
    """It is 0 until a column varies. So far that column was all 0s, and any gain keeps it so."""
    counts: Array = field()
    """Of each column's values, and of those since it first varied."""
    blur: Array | None = None
    """How far `blurred` may have moved the centre of a column that has not varied."""

    @counts.default
    def _enough(self) -> Array:
        return np.full((2, len(self.gain)), _ENOUGH)

    def grown(self, table: Array, is_flag: Array) -> Scale:
        """With the columns that are new, or vary for the first time, measured on ``table``.

        Once it is `blurred`, no rows are kept to measure again, so figures move until they settle.
        """
        counts, each = (~np.isnan(table)).sum(axis=0), np.arange(width := table.shape[1])
        known, gain, (seen, varied) = (
            _padded(a, width) for a in (self.centre, self.gain, self.counts)
        )
        centre = np.where(is_flag | (counts == 0), 0, np.sort(table, axis=0)[counts // 2, each])
        blur = None if self.blur is None else _padded(self.blur, width)
        is_new = each >= len(self.centre)
        if blur is not None:
            is_new, blur = (
                (seen == 0) | (abs(centre - known) < blur * (counts > 0)),
                blur * (counts == 0),
            )
        distance = np.sort(abs(table - (centre := np.where(is_new, centre, known))), axis=0)
        spread = np.sqrt(divide(np.nansum(distance**2, axis=0), counts))
        # One wild value must not make all the others look alike.
        usual = 2 * distance[counts * 9 // 10, each]
        spread = np.where(usual > 0, np.minimum(spread, usual), spread)
        if blur is not None:
            share, before = (
                divide(counts * (varied < _ENOUGH), varied + counts),
                divide(1 / _UNIT, gain),
            )
            merged = np.sqrt((1 - share) * before**2 + share * spread.clip(max=4 * before) ** 2)
            spread, gain = np.where(gain > 0, merged, spread), 0 * gain
            pull = np.nansum((table - centre).clip(-spread, spread), axis=0)
            centre += divide(pull * (~is_flag & (seen < _ENOUGH)), seen + counts)
        gain = np.where(gain > 0, gain, np.where(is_flag, 1, divide(1, spread)) / _UNIT)
        return Scale(centre, gain, np.array([seen + counts, varied + counts * (gain > 0)]), blur)

    def blurred(self, is_flag: Array) -> Scale:
        """With no figure that is one row's value, or from which that could be worked out."""
        seen, has_varied = self.counts[0].astype(int), self.gain > 0
        is_telling = ~is_flag & ((seen < _FEW) | (has_varied & (self.blur is None)))
        rough = np.exp2(np.rint(_STEPS * np.log2(self.gain + ~has_varied)) / _STEPS)
        # One value shows no spread. It keeps a few bits, and more as further rows agree with it.
        bits = np.frexp(self.centre)[1] - _BITS * seen.clip(1, _FEW)
        step = np.where(has_varied, 1 / (_STEPS * rough), np.ldexp(1.0, bits))
        centre = np.where(is_telling, (self.centre // step + 0.5) * step, self.centre)
        gain = np.where(is_telling & has_varied, rough, self.gain)
        return Scale(centre, gain, self.counts, step * (is_telling & ~has_varied))


def _padded(values: Array, width: int) -> Array:
    more = np.zeros((*values.shape[:-1], width - values.shape[-1]))
    return np.concatenate([values, more], axis=-1)


def _digested(name: Name) -> Name:
    return tuple(pseudonym(part) if isinstance(part, str) else part for part in name)


@frozen(eq=False)
class Columns:
    """A column for each feature met so far. It only ever grows at the end, as updates require."""

    width: int | None
    """As in `Rows`."""
    usual: frozenset[Name]
    """The numbers of the first row. A flag is set where one is absent, or another is there."""
    places: dict[Name, int]
    scale: Scale = field(factory=Scale)
    types: dict[str, str] | None = None
    """Once the names are digests: the types of the keys that a file may name."""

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
        types = _types(self.places) if self.types is None else self.types
        return Schema(()).with_types(types) if types else None

    def disguised(self, rounds: int) -> Columns:
        """As a file holds them: with digests for names, and in plain only the common keys."""
        places = {_digested(name): place for name, place in self.places.items()}
        scale, seen = self.scale.blurred(_flags(places)), Counter[Any]()
        for (key, *text), count in zip(places, scale.counts[0].tolist(), strict=True):
            seen[key] += count * (text != [None])
        types = _types(self.places) if self.types is None else self.types
        fewest = min(max(rounds, 2), _FEW)
        types = {key: kind for key, kind in types.items() if seen[pseudonym(key)] >= fewest}
        return Columns(self.width, frozenset(map(_digested, self.usual)), places, scale, types)

    def grown(self, rows: Rows) -> Columns:
        new = self
        if isinstance(rows.values, list):
            new = evolve(self, places=dict(self.places))
            for row in rows.values:
                for name in self._flagged(row):
                    new.places.setdefault(new._own_or_shared(name), len(new.places))
            if self.types is not None:
                met = _types(dict.fromkeys(name for row in rows.values for name in row))
                new = evolve(new, types=met | self.types)
        if np.count_nonzero(self.scale.counts[1] >= _ENOUGH) == len(new.places):
            return new
        return evolve(new, scale=self.scale.grown(new._raw(rows), _flags(new.places)))

    def table(self, rows: Rows) -> Array:
        """The rows as finite numbers. A feature without a column counts for nothing."""
        if not self.places:  # Learners want at least one feature.
            return np.zeros((len(rows.values), 1))
        is_plain = len(self.places) == self.width and type(rows.values) is np.ndarray
        scaled = (rows.values if is_plain else self._raw(rows)) - self.scale.centre
        scaled *= self.scale.gain
        if not is_plain:
            scaled[np.isnan(scaled)] = 0
        return np.arcsinh(scaled)  # type: ignore[no-any-return]

    def _raw(self, rows: Rows) -> Array:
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
        numbers = {self._stored(name): name for name in row if len(name) == 1}
        odd = [numbers.get(name, name) for name in self.usual.symmetric_difference(numbers)]
        return row | {(key, None): 1.0 for (key,) in sorted(odd, key=str)}

    def _stored(self, name: Name) -> Name:
        return name if self.types is None else _digested(name)

    def _own_or_shared(self, name: Name) -> Name:
        own = self._stored(name)
        if own in self.places or len(self.places) < len(self.usual) + _MOST_LATER:
            return own
        return (("shared", zlib.crc32(ascii(name).encode()) % _SHARED), *[None] * (len(name) - 1))


def _flags(names: Collection[Name]) -> Array:
    return np.array([len(name) == 2 for name in names], dtype=bool)


def _types(names: Collection[Name]) -> dict[str, str]:
    types: dict[str, str] = {}
    for key, *value in (name for name in names if isinstance(name[0], str)):
        if not value:
            types.setdefault(key, "number")
        elif value[0] is not None:
            types[key] = "date" if (key,) in names else "text"
    return types

"""How each type of column becomes numbers: a whole column at once, or a single value quickly."""

from __future__ import annotations

import math
import re
import unicodedata
import warnings
from array import array
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from attrs import evolve, field, frozen
from scipy import sparse

from reductions.core import Array, InputError, ReductionsWarning
from reductions.data import frames
from reductions.data.column_types import ColumnType
from reductions.data.labels import by_likeness, likeness, spelling
from reductions.data.messages import listed
from reductions.data.summaries import Span
from reductions.data.times import to_date

__all__ = [
    "FEW_VALUES",
    "Categorical",
    "Census",
    "ColumnEncoder",
    "Dates",
    "Meaning",
    "Numeric",
    "Terms",
    "Words",
    "encoders_for",
]

FEW_VALUES = 256
"""Up to this many categories, a column's flags are dense."""
_MOST_SINGLES = 10_000
_MOST_COUNTED = 2**19
# A learner that needs an array gets about this many cells for all many-valued columns together.
_DENSE_CELLS = 2**25
_MOST_DENSE_TERMS = 2048
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_EPOCH, _DAY = datetime(1970, 1, 1), timedelta(days=1)
_NUMBERS = float, int, np.floating, np.bool_, np.int64, np.int32
_WORD = re.compile(r"\w+")


class Meaning(NamedTuple):
    """What one encoded feature says about a column of the caller's."""

    column: int
    flag: str | None = None
    """If the feature is 0 or 1, what the column is where it is 1: ``'Oslo'``, or ``missing``."""
    unit: str = ""
    """``"date"`` for days since 1970, or ``"days"`` for a duration."""
    fill: float | None = None
    """The number that a gap becomes, if training had gaps."""
    part: str = ""
    """What it takes from the column, if not all: ``weekday of``, or ``weight of 'tea' in``."""

    def subject(self, columns: Sequence[str]) -> str:
        """What the feature is about, given the names of all ``columns``."""
        return f"{self.part} {columns[self.column]}" if self.part else columns[self.column]

    def name(self, columns: Sequence[str]) -> str:
        """The feature's name, given those of all ``columns``."""
        return self.subject(columns) + (f" is {self.flag}" if self.flag else "")


@frozen
class Numeric:
    """A number, or a duration in days. A gap becomes the mean, and is flagged if training had any.

    Without a ``type``, it takes whatever comes, and dates as days since 1970. If the column
    ``is_blank``, it has had no number yet, so it may turn out to hold text. That counts as 0.
    """

    mean: float
    flags_gaps: bool
    type: ColumnType | None = None
    is_blank: bool = False

    @classmethod
    def of(cls, column: Census) -> Numeric:
        return cls(column.mean, column.has_gaps, column.type, not column.filled)

    def meanings(self, column: int) -> list[Meaning]:
        unit, fill = "days" * (self.type == "duration"), self.mean if self.flags_gaps else None
        return [Meaning(column, None, unit, fill), *[Meaning(column, "missing")] * self.flags_gaps]

    def encode(self, column: pd.Series[Any]) -> list[Array]:
        values = self._values(column)
        gap = np.isnan(values)
        return [np.where(gap, self.mean, values), *[gap] * self.flags_gaps]

    def encode_one(self, value: Any) -> Iterable[Any] | None:
        if self.type == "text":
            return None
        if self.type == "duration":
            if not isinstance(value, timedelta):
                return None
            value = value / _DAY
        if value is None or (isinstance(value, float) and value != value):
            return (self.mean, 1.0) if self.flags_gaps else (self.mean,)
        if isinstance(value, _NUMBERS) and -math.inf < value < math.inf:
            return (value, 0.0) if self.flags_gaps else (value,)
        return None

    def _values(self, column: pd.Series[Any]) -> Array:
        if self.is_blank and (self.type == "text" or frames.type_of(column) != self.type):
            return np.array([np.nan if _is_gap(value, True) else 0 for value in column], float)
        kind = self.type or {"M": "date", "m": "duration"}.get(column.dtype.kind, "number")
        return frames.numbers(column) if kind == "number" else frames.days(column, kind)


@frozen
class Dates:
    """A trend, and the parts of the calendar that training went through more than once, in UTC."""

    type: ClassVar[ColumnType] = "date"

    mean: float
    flags_gaps: bool
    has_hours: bool
    has_weekdays: bool
    has_months: bool
    day_first: bool | None

    @classmethod
    def of(cls, column: Census) -> Dates:
        span = column.days.width
        has_hours = span > 1 and column.times_of_day.width > 1e-6
        return cls(column.mean, column.has_gaps, has_hours, span >= 7, span > 366, column.day_first)

    def meanings(self, column: int) -> list[Meaning]:
        mean, zero = (self.mean, 0.0) if self.flags_gaps else (None, None)
        hours = ["hour of", "sine of the hour of", "cosine of the hour of"] * self.has_hours
        return [
            Meaning(column, None, "date", mean),
            *(Meaning(column, fill=zero, part=part) for part in hours),
            *(Meaning(column, day, part="weekday of") for day in _WEEKDAYS * self.has_weekdays),
            *(Meaning(column, str(m + 1), part="month of") for m in range(12 * self.has_months)),
            *[Meaning(column, "missing")] * self.flags_gaps,
        ]

    def encode(self, column: pd.Series[Any]) -> list[Array]:
        days = frames.days(column, "date", self.day_first)
        gap = np.isnan(days)
        days = np.where(gap, self.mean, days)
        month = np.floor(days).astype(np.int64).astype("M8[D]").astype("M8[M]").astype(np.int64)
        parts = [part * ~gap for part in self._parts(days, month % 12, np)]
        return [days, *parts, *[gap] * self.flags_gaps]

    def encode_one(self, value: Any) -> Iterable[Any] | None:
        if isinstance(value, str) and value[4:5] == "-":
            value = to_date(value, None)
        if not isinstance(value, date) or value is pd.NaT:
            return None
        if not isinstance(value, datetime):
            value = datetime(value.year, value.month, value.day)
        elif value.tzinfo:
            value = value.astimezone(UTC).replace(tzinfo=None)
        days = (value - _EPOCH) / _DAY
        return [days, *self._parts(days, value.month - 1, math), *[0.0] * self.flags_gaps]

    def _parts(self, days: Any, month: Any, maths: Any) -> list[Any]:
        parts = []
        if self.has_hours:
            angle = days % 1 * math.tau
            parts += [days % 1 * 24, maths.sin(angle), maths.cos(angle)]
        if self.has_weekdays:
            weekday = (days // 1 + 3) % 7  # 1970 began on a Thursday.
            parts += [weekday == each for each in range(7)]
        return parts + [month == each for each in range(12 * self.has_months)]


class Terms:
    """An encoding in which a value sets only a few of many features."""

    __slots__ = ()

    @property
    def width(self) -> int:
        raise NotImplementedError

    def entries(self, value: Any) -> Mapping[int, float]:
        """The features that are not zero, by position. ``None`` is a gap."""
        raise NotImplementedError

    def matrix(self, column: pd.Series[Any]) -> Any:
        codes, values = pd.factorize(column)
        places, weights, starts = array("i"), array("d"), array("i", [0])
        for found in map(self.entries, [*values.tolist(), None]):
            places.extend(found)
            weights.extend(found.values())
            starts.append(len(places))
        parts: Any = tuple(map(np.asarray, (weights, places, starts)))
        return sparse.csr_matrix(parts, shape=(len(values) + 1, self.width))[codes]

    def encode(self, column: pd.Series[Any]) -> list[Array]:
        matrix = self.matrix(column)
        flags = matrix.astype(bool) if (matrix.data == 1).all() else matrix
        return list(flags.T.toarray(order="C"))

    def encode_one(self, value: Any) -> Iterable[Any] | None:
        row = [0.0] * self.width
        for place, weight in self.entries(value).items():
            row[place] = weight
        return row


@frozen
class Categorical(Terms):
    """One flag for each known category, and one for a gap. A new category sets none.

    If ``tolerant``, blank text is a gap, and a new spelling of a category still counts as it.
    """

    type: ClassVar[ColumnType] = "text"

    categories: tuple[str, ...]
    flags_gaps: bool
    tolerant: bool = False

    @classmethod
    def of(cls, column: Census, most: int | None) -> Categorical:
        counts = column.counts
        if column.is_catalogue and most is None and FEW_VALUES < len(counts) <= _MOST_COUNTED:
            return cls(tuple(sorted(counts)), column.has_gaps, tolerant=True)
        if len(counts) <= FEW_VALUES and not column.is_category:
            alike = Counter(map(likeness, counts))
            if twins := sorted(name for name in counts if alike[likeness(name)] > 1):
                _warn(column, f"has {listed(twins)}, which are spelled nearly alike but differ")
        elif len(counts) > FEW_VALUES and 2 * _singles(counts) > column.rows:
            many = f"{len(counts):,} distinct values, and those that occur once get no feature"
            _warn(column, f"has {many}; leave it out if it is an id")
        return cls(_kept(column, most, column.rows // 2), column.has_gaps, tolerant=True)

    @property
    def width(self) -> int:
        return len(self.categories) + self.flags_gaps

    def meanings(self, column: int) -> list[Meaning]:
        flags = [*map(repr, self.categories), *["missing"] * self.flags_gaps]
        return [Meaning(column, flag) for flag in flags]

    def entries(self, value: Any) -> Mapping[int, float]:
        place = self._places.get(value) if type(value) is str else None
        if place is None and not _is_gap(value, self.tolerant):
            place = self._places.get(spelling(value))
            if place is None and self.tolerant:
                place = self._alike.get(likeness(value))
        elif place is None and self.flags_gaps:
            place = len(self.categories)
        return {} if place is None else {place: 1.0}

    @cached_property
    def _places(self) -> dict[str, int]:
        return {category: place for place, category in enumerate(self.categories)}

    @cached_property
    def _alike(self) -> dict[str, int]:
        return by_likeness(self.categories)


@frozen(eq=False)
class Words(Terms):
    """TF-IDF: each word's count times its rarity in training, scaled so that a row has length 1."""

    type: ClassVar[ColumnType] = "free text"

    words: tuple[str, ...]
    rarity: Array

    @classmethod
    def of(cls, column: Census, most: int | None) -> Words:
        words = _kept(column, most, _MOST_SINGLES)
        rows = np.array([column.counts[word] for word in words])
        return cls(words, 1 + np.log((1 + column.rows) / (1 + rows)))

    @property
    def width(self) -> int:
        return len(self.words)

    def meanings(self, column: int) -> list[Meaning]:
        return [Meaning(column, part=f"weight of {word!r} in") for word in self.words]

    def entries(self, value: Any) -> Mapping[int, float]:
        found: dict[int, float] = {}
        for word in () if _is_gap(value, True) else _words(spelling(value)):
            if known := self._places.get(word):
                found[known[0]] = found.get(known[0], 0) + known[1]
        length = math.hypot(*found.values())
        return {place: found[place] / length for place in sorted(found)}

    @cached_property
    def _places(self) -> dict[str, tuple[int, float]]:
        return dict(zip(self.words, enumerate(self.rarity.tolist()), strict=True))


ColumnEncoder = Numeric | Dates | Categorical | Words


@frozen(eq=False)
class Census:
    """All that a column's encoder is made from. Those of the parts of a column add up."""

    name: Any
    type: ColumnType
    rows: int
    filled: int
    total: float = 0.0
    days: Span = field(factory=Span)
    times_of_day: Span = field(factory=Span)
    day_first: bool | None = None
    counts: Counter[str] = field(factory=Counter)
    """How many rows have each category or word."""
    distinct: int = 0
    """At least how many different cells of text there are."""
    is_category: bool = False
    is_cut: bool = False
    """Whether there were too many categories or words to go on counting the rarest."""
    is_catalogue: bool = False
    """Whether the rows are actions. A log takes each many times, so no value is really rare."""

    @classmethod
    def of(cls, column: pd.Series[Any], kind: ColumnType, day_first: bool | None = None) -> Census:
        made = partial(cls, column.name, kind, len(column))
        if "text" in kind:
            cells = counts = _counts(column)
            if kind == "free text":
                counts = Counter()
                for text, n in cells.items():
                    counts.update(set(_words(text)) if n == 1 else dict.fromkeys(_words(text), n))
            is_category = column.dtype == "category"
            return made(cells.total(), counts=counts, distinct=len(cells), is_category=is_category)
        if kind != "date":
            known = _known(Numeric(0, False, kind)._values(column))
            return made(len(known), float(known.sum()))
        known = _known(frames.days(column, kind, day_first))
        if day_first is None:
            day_first = frames.as_columns(column).shown_day_first([str(column.name)])
        return made(len(known), float(known.sum()), Span.of(known), Span.of(known % 1), day_first)

    def __add__(self, other: Census) -> Census:
        added = "rows", "filled", "total", "days", "times_of_day", "counts"
        sums = {name: getattr(self, name) + getattr(other, name) for name in added}
        distinct = max(self.distinct, other.distinct, len(sums["counts"]) * (self.type == "text"))
        if is_cut := len(sums["counts"]) > _MOST_COUNTED:
            sums["counts"] = Counter(dict(sums["counts"].most_common(_MOST_COUNTED // 2)))
        return evolve(self, **sums, distinct=distinct, is_cut=is_cut or self.is_cut or other.is_cut)

    @property
    def mean(self) -> float:
        return self.total / self.filled if self.filled else 0.0

    @property
    def has_gaps(self) -> bool:
        return self.filled < self.rows


def encoders_for(columns: Sequence[Census], takes_sparse: bool) -> tuple[ColumnEncoder, ...]:
    """One for each column of a frame, given whether the learner ``takes_sparse`` features."""
    most = None
    if not takes_sparse:
        wide = sum(column.distinct > FEW_VALUES for column in columns)
        room = max(_DENSE_CELLS // columns[0].rows, FEW_VALUES)
        most = min(room, _MOST_DENSE_TERMS) // (wide or 1) or 1

    def encoder(column: Census) -> ColumnEncoder:
        if "text" in column.type:
            return (Categorical if column.type == "text" else Words).of(column, most)
        return (Dates if column.type == "date" else Numeric).of(column)

    return tuple(map(encoder, columns))


def _known(values: Array) -> Array:
    return values[~np.isnan(values)]


def _is_gap(value: Any, blank_too: bool) -> bool:
    if isinstance(value, str):
        return blank_too and not value.strip()
    if not isinstance(value, Hashable):
        raise InputError(f"a dict is one row, so it cannot hold a {type(value).__name__}")
    return value is None or value is pd.NA or value != value


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def _counts(column: pd.Series[Any]) -> Counter[str]:
    codes, values = pd.factorize(column)
    counts: Counter[str] = Counter()
    for value, count in zip(values.tolist(), np.bincount(codes + 1)[1:].tolist(), strict=True):
        if not _is_gap(value, True):
            counts[unicodedata.normalize("NFC", spelling(value).strip())] += count
    return counts


def _singles(counts: Counter[str]) -> int:
    return sum(count == 1 for count in counts.values())


def _kept(column: Census, most: int | None, most_singles: int) -> tuple[str, ...]:
    """The values that get a feature. Those seen once get none if there are very many of them."""
    kept = sorted(counts := column.counts)
    if column.is_cut:
        many = f"over {_MOST_COUNTED:,} distinct values or words"
        _warn(column, f"has {many}, so rare ones may be lost; leave it out if it is an id")
    if len(kept) > FEW_VALUES and _singles(counts) > min(most_singles, _MOST_SINGLES):
        kept = [value for value in kept if counts[value] > 1]
    if most and len(kept) > most and len(counts) > FEW_VALUES:
        _warn(
            column,
            f"has {len(counts):,} distinct values or words, of which only the {most:,} commonest "
            "are told apart, because this learner takes no sparse features",
        )
        kept = sorted(sorted(kept, key=counts.__getitem__, reverse=True)[:most])
    return tuple(kept)


def _warn(column: Census, doubt: str) -> None:
    warnings.warn(f"column {column.name!r} {doubt}", ReductionsWarning, stacklevel=3)

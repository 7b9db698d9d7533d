"""How each type of column becomes numbers: a whole column at once, or a single value quickly."""

from __future__ import annotations

import math
import re
import unicodedata
import warnings
from array import array
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from itertools import cycle
from typing import Any, ClassVar, NamedTuple

import numpy as np
from attrs import evolve, field, frozen

from reductions.core import Array, InputError, ReductionsWarning
from reductions.core.checks import FEW_ROWS
from reductions.data.column_types import ColumnType, is_free_text
from reductions.data.labels import by_likeness, is_missing, likeness, spelling
from reductions.data.messages import listed
from reductions.data.pseudonyms import common_in, disguised, is_pseudonym, pseudonym
from reductions.data.summaries import Span
from reductions.data.table import Text
from reductions.data.times import to_date

FEW_VALUES = 256
"""Up to this many categories, a column's flags are dense."""
_MOST_SINGLES = 10_000
_MOST_COUNTED = 2**19
# A learner that needs an array gets about this many cells for all many-valued columns together.
_DENSE_CELLS = 2**25
_MOST_DENSE_TERMS = 2048
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_EPOCH, _DAY = datetime(1970, 1, 1), timedelta(days=1)
_NUMBERS: Any = float, int, np.floating, np.bool_, np.int64, np.int32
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

    If the column ``is_blank``, it has had no value yet, and all that it holds counts as a gap.
    """

    mean: float = 0.0
    flags_gaps: bool = False
    type: ColumnType | None = None
    is_blank: bool = False

    def grown(self, column: Census) -> Numeric:
        return evolve(self, flags_gaps=True) if column.has_gaps and not self.flags_gaps else self

    def meanings(self, column: int) -> list[Meaning]:
        unit, fill = "days" * (self.type == "duration"), self.mean if self.flags_gaps else None
        return [Meaning(column, None, unit, fill), *[Meaning(column, "missing")] * self.flags_gaps]

    def encode(self, column: Any) -> list[Array]:
        rows = len(column.codes if isinstance(column, Text) else column)
        values = np.full(rows, np.nan) if self.is_blank else _numbers(column)
        if not (gap := np.isnan(values)).any() and not self.flags_gaps:
            return [values]
        return [np.where(gap, self.mean, values), *[gap] * self.flags_gaps]

    def entries(self, value: Any) -> Mapping[int, float] | None:
        """The features of one value, by position. ``None`` if it needs to be read as a column."""
        if self.is_blank or value is None or (isinstance(value, float) and value != value):
            return {0: self.mean, 1: 1.0} if self.flags_gaps else {0: self.mean}
        if self.type == "duration":
            return {0: value / _DAY} if isinstance(value, timedelta) else None
        return {0: value} if isinstance(value, _NUMBERS) and abs(value) < math.inf else None


@frozen
class Dates:
    """A trend, and the parts of the calendar that training went through more than once, in UTC."""

    type: ClassVar[ColumnType] = "date"

    mean: float
    flags_gaps: bool
    has_hours: bool
    has_weekdays: bool
    has_months: bool
    day_first: bool | None = None
    """Model format 2 kept here what a schema keeps."""

    @classmethod
    def of(cls, column: Census, is_open: bool) -> Dates:
        """If later rows may follow, it ``is_open``, and has every part from the start."""
        span = np.inf if is_open else column.days.width
        has_hours = is_open or (span > 1 and column.times_of_day.width > 1e-6)
        return cls(column.mean, column.has_gaps, has_hours, span >= 7, span > 366)

    def grown(self, column: Census) -> Dates:
        grown = Dates(
            self.mean,
            self.flags_gaps or column.has_gaps,
            self.has_hours or column.times_of_day.high > 1e-6,
            True,
            self.has_months or bool(column.filled and abs(column.mean - self.mean) > 366),
        )
        return self if grown == evolve(self, day_first=None) else grown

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

    def encode(self, column: Array) -> list[Array]:
        gap = np.isnan(days := _numbers(column))
        days = np.where(gap, self.mean, days)
        month = np.floor(days).astype(np.int64).astype("M8[D]").astype("M8[M]").astype(np.int64)
        parts = [part * ~gap for part in self._parts(days, month % 12, np)]
        return [days, *parts, *[gap] * self.flags_gaps]

    def entries(self, value: Any) -> Mapping[int, float] | None:
        if value is None:
            return dict(enumerate(float(part[0]) for part in self.encode(np.full(1, np.nan))))
        if isinstance(value, str) and value[4:5] == "-":
            value = to_date(value, None)
        if not isinstance(value, date) or value != value:
            return None
        if not isinstance(value, datetime):
            value = datetime(value.year, value.month, value.day)
        elif value.tzinfo:
            value = value.astimezone(UTC).replace(tzinfo=None)
        days = (value - _EPOCH) / _DAY
        return dict(enumerate([days, *self._parts(days, value.month - 1, math)]))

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

    def matrix(self, column: Text) -> Any:
        from scipy import sparse

        shape = len(column.values), self.width
        return sparse.csr_matrix(self._by_value(column), shape=shape)[column.codes]

    def encode(self, column: Text) -> list[Array]:
        weights, places, starts = self._by_value(column)
        table = np.zeros((self.width, len(column.values)), bool if (weights == 1).all() else float)
        table[places, np.repeat(np.arange(len(column.values)), np.diff(starts))] = weights
        return list(table[:, column.codes])

    def _by_value(self, column: Text) -> Any:
        """The `entries` of the distinct values, as the parts of a CSR matrix."""
        places, weights, starts = array("i"), array("d"), array("i", [0])
        for found in map(self.entries, column.values):
            places.extend(found)
            weights.extend(found.values())
            starts.append(len(places))
        return tuple(map(np.asarray, (weights, places, starts)))


@frozen
class Categorical(Terms):
    """One flag for each known category, and one for a gap. A new category sets none.

    If ``tolerant``, blank text is a gap, and a new spelling of a category still counts as it.
    A model file names only the ``common`` ones, and knows the other spellings of the rest by the
    digests in ``forms``.
    """

    type: ClassVar[ColumnType] = "text"

    categories: tuple[str, ...] = ()
    flags_gaps: bool = False
    tolerant: bool = True
    common: tuple[str, ...] | None = None
    forms: Mapping[str, int] = field(factory=dict, hash=False)

    def grown(self, column: Census, most: int | None = None) -> Categorical | Words:
        """With the column's new categories, or at ``most`` that many of them."""
        counts = Counter({c: n for c, n in column.counts.items() if not self._has(c)})
        every = [*self.categories, *counts]
        if self.categories and counts and column.may_be_free_text(self.categories, [*counts]):
            return Words().grown(column.by_words())
        if len(every) <= FEW_VALUES and not (column.is_category or column.is_catalogue):
            counts = self._spelled_once(counts)
        usual = len(every) if column.is_catalogue else sum(n >= FEW_ROWS for n in counts.values())
        if most and usual > max(most, FEW_VALUES):
            raise InputError(
                f"column {column.name!r} has {len(every):,} values, but a learner that takes no "
                f'sparse features can tell only {most:,} apart; leave it out, or use "ridge"'
            )
        if column.is_catalogue and len(counts) <= _MOST_COUNTED:
            kept = tuple(sorted(counts))
        else:
            kept = _kept(evolve(column, counts=counts), most, column.rows // 2)
        if len(kept) < len(counts) and 2 * _singles(counts) > column.rows:
            many = f"{len(counts):,} distinct values, and those that occur once get no feature"
            _warn(column, f"has {many}; leave it out if it is an id")
        flags_gaps = self.flags_gaps or column.has_gaps
        if not kept and flags_gaps == self.flags_gaps:
            return self
        categories, common = self.categories + kept, column.common(self.common, self.categories)
        return evolve(self, categories=categories, flags_gaps=flags_gaps, common=common)

    def _spelled_once(self, counts: Counter[str]) -> Counter[str]:
        """``OSLO`` is ``Oslo``, by its commonest spelling. Letters and codes stay as they are."""
        merged, names = Counter[str](), dict[str, str]()
        for name in sorted(counts, key=lambda name: (-counts[name], name)):
            if len(name) == 1 or name.isdecimal():
                merged[name] = counts[name]
            elif not self.entries(name):
                merged[names.setdefault(likeness(name), name)] += counts[name]
        return merged

    def _has(self, category: str) -> bool:
        """A library that reads ``00501`` as a number gives ``501``."""
        is_known = category in self._places or pseudonym(category) in self._places
        return is_known or (category.isdecimal() and bool(self.entries(category)))

    def without_rows(self) -> Categorical:
        hidden = disguised(self.categories, self.common)
        alike = {pseudonym(form): place for form, place in self._alike.items()}
        digests = {form: at for form, at in alike.items() if is_pseudonym(hidden[at])}
        return evolve(self, categories=hidden, forms=digests)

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
                text, form = _tidied(value), likeness(value)
                place = self._places.get(text, self._places.get(pseudonym(text)))
                if place is None:
                    place = self._alike.get(form, self._alike.get(pseudonym(form)))
        elif place is None and self.flags_gaps:
            place = len(self.categories)
        return {} if place is None else {place: 1.0}

    @cached_property
    def _places(self) -> dict[str, int]:
        return {category: place for place, category in enumerate(self.categories)}

    @cached_property
    def _alike(self) -> dict[str, int]:
        found = by_likeness(self.categories).items()
        return {form: place for form, place in found if not is_pseudonym(form)} | dict(self.forms)


@frozen(eq=False)
class Words(Terms):
    """TF-IDF: each word's count times its rarity in training, scaled so that a row has length 1."""

    type: ClassVar[ColumnType] = "free text"

    words: tuple[str, ...] = ()
    rarity: Array = field(factory=lambda: np.zeros(0))
    common: tuple[str, ...] | None = None

    def grown(self, column: Census, most: int | None = None) -> Words:
        """With the column's new words, or at ``most`` that many. The others keep their rarity."""
        counts = Counter({word: n for word, n in column.counts.items() if not self._known(word)})
        if not (new := _kept(evolve(column, counts=counts), most, _MOST_SINGLES)):
            return self
        rows = np.array([counts[word] for word in new])
        rarity = 1 + np.log((1 + column.earlier + column.rows) / (1 + rows))
        common = column.common(self.common, self.words)
        return Words(self.words + new, np.append(self.rarity, rarity), common)

    def without_rows(self) -> Words:
        return evolve(self, words=disguised(self.words, self.common))

    def _known(self, word: str) -> tuple[int, float] | None:
        return self._places.get(word) or self._places.get(pseudonym(word))

    @property
    def width(self) -> int:
        return len(self.words)

    def meanings(self, column: int) -> list[Meaning]:
        return [Meaning(column, part=f"weight of {word!r} in") for word in self.words]

    def entries(self, value: Any) -> Mapping[int, float]:
        found: dict[int, float] = {}
        for word in () if _is_gap(value, True) else _words(spelling(value)):
            if known := self._known(word):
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
    counts: Counter[str] = field(factory=Counter)
    """How many rows have each category or word."""
    distinct: int = 0
    """At least how many different cells of text there are."""
    is_cut: bool = False
    """Whether there were too many categories or words to go on counting the rarest."""
    is_category: bool = False
    """Whether the caller stated that it is one."""
    is_catalogue: bool = False
    """Whether the rows are actions. A log takes each many times, so no value is really rare."""
    earlier: int = 0
    """How many rows the encoder met before these."""

    @classmethod
    def of(cls, name: str, values: Any, kind: ColumnType) -> Census:
        """Of a column of a `TypedTable`."""
        if isinstance(values, Text):
            counts: Counter[str] = Counter()
            for value, count in zip(
                values.values, np.bincount(values.codes).tolist(), strict=False
            ):
                if count and not _is_gap(value, True):
                    counts[_tidied(value)] += count
            cells = cls(name, "text", len(values.codes), counts.total(), counts=counts)
            cells = evolve(cells, distinct=len(counts))
            return cells.by_words() if kind == "free text" else cells
        known = _numbers(values)
        known = known[~gap] if (gap := np.isnan(known)).any() else known
        counted = cls(name, kind, len(values), len(known), float(known.sum()))
        if kind != "date":
            return counted
        return evolve(counted, days=Span.of(known), times_of_day=Span.of(known % 1))

    def by_words(self) -> Census:
        """That of the same cells as free text."""
        counts: Counter[str] = Counter()
        for text, n in self.counts.items():
            counts.update(set(_words(text)) if n == 1 else dict.fromkeys(_words(text), n))
        return evolve(self, type="free text", counts=counts)

    def may_be_free_text(self, known: Sequence[str], new: Sequence[str]) -> bool:
        """A digest counts as text like that of the new categories."""
        like = cycle(new)
        every = [*(next(like) if is_pseudonym(each) else each for each in known), *new]
        return not self.is_category and is_free_text(every, self.earlier + self.rows)

    def common(self, before: Sequence[str] | None, known: Sequence[str]) -> tuple[str, ...]:
        """The values that a model file may name: those it did ``before``, and these common ones."""
        found = self.counts if self.is_catalogue else common_in(self.counts, self.rows)
        return tuple(sorted({*(known if before is None else before), *found}))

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


def grown(
    known: Sequence[ColumnEncoder | None],
    columns: Sequence[Census],
    takes_sparse: bool,
    is_open: bool,
) -> list[ColumnEncoder]:
    """An encoder for each column: the ``known`` one with what these rows add, or else a new one."""
    most = None
    if not takes_sparse:
        wide = sum(column.distinct > FEW_VALUES for column in columns)
        room = max(_DENSE_CELLS // columns[0].rows, FEW_VALUES)
        most = min(room, _MOST_DENSE_TERMS) // (wide or 1) or 1

    def encoder(before: ColumnEncoder | None, column: Census) -> ColumnEncoder:
        if before and not getattr(before, "is_blank", False):
            return before.grown(column)
        if not column.filled and column.type == "number":
            return before or Numeric(is_blank=True)
        if column.earlier:  # All the earlier rows were gaps.
            column = evolve(column, rows=column.rows + column.earlier, earlier=0)
        if "text" in column.type:
            return (Categorical() if column.type == "text" else Words()).grown(column, most)
        if column.type == "date":
            return Dates.of(column, is_open)
        return Numeric(column.mean, column.has_gaps, column.type)

    return [*map(encoder, known, columns)]


def _numbers(values: Any) -> Array:
    """Durations in days, and dates in days since 1970."""
    if isinstance(values, Text):
        raise InputError(
            f"a column of numbers holds the text {listed([*filter(None, values.values)], 1)}"
        )
    if values.dtype.kind not in "mM":
        return np.asarray(values)
    since = values - np.datetime64(0, "us") if values.dtype.kind == "M" else values
    return np.asarray(since / np.timedelta64(1, "D"))


def _tidied(value: Any) -> str:
    return unicodedata.normalize("NFC", spelling(value).strip())


def _is_gap(value: Any, blank_too: bool) -> bool:
    if isinstance(value, str):
        return blank_too and not value.strip()
    if not isinstance(value, Hashable):
        raise InputError(f"a dict is one row, so it cannot hold a {type(value).__name__}")
    return is_missing(value)


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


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

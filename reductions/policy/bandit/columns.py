"""Puts rows that come one at a time on one scale, with no sample to learn the columns from."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from attrs import evolve, field, frozen
from scipy import sparse

from reductions.core import Array, Features, Oracle, dense, divide
from reductions.data.pseudonyms import pseudonym
from reductions.data.schema import Schema
from reductions.policy.bandit.rows import Name, Rows

_MOST_LATER, _SHARED = 512, 256
"""How many features may join those of the first row, and how many columns the rest then share."""
_UNIT = 2.0
"""Values are measured in this many deviations. Beyond that, they grow only as their logarithm."""
_ENOUGH = 32
"""So many values settle a column's scale."""
_FEW = 5
"""What fewer rows than this have could identify one."""
_STEPS = 64
"""What could give a row away is rounded to so many steps to the unit."""
_BITS_A_ROW = 6
"""A column that has not varied has no unit. Its value keeps so many bits for each of its rows."""
_WIDE = 64
_FAR = 3.0
"""About 20 deviations from the median, on the logarithmic scale."""


@frozen(eq=False)
class Scale:
    """Each column's median and spread, in tables where NaN is an absent value.

    Attributes:
        gain: One over the unit. It is 0 until a column varies: so far that column was all 0s, and
            any gain keeps it so.
        seen: How many values each column has had.
        varied: How many since it first varied.
        blur: Once it is `disguised`, how far that may have moved the centre of a column that has
            not varied.
    """

    centre: Array = field(factory=lambda: np.zeros(0))
    gain: Array = field(factory=lambda: np.zeros(0))
    seen: Array = field(factory=lambda: np.zeros(0))
    varied: Array = field(factory=lambda: np.zeros(0))
    blur: Array | None = None

    def __call__(self, values: Array) -> Array:
        scaled: Array = values - self.centre
        scaled *= self.gain
        return np.arcsinh(scaled, scaled)

    def is_settled(self, width: int) -> bool:
        """Whether further rows would change none of so many columns."""
        return bool(np.count_nonzero(self.varied >= _ENOUGH) == width)

    def grown(self, table: Array, is_flag: Array) -> Scale:
        """With the columns that are new, or vary for the first time, measured on ``table``."""
        old, counts = self._widened(len(is_flag)), (~np.isnan(table)).sum(axis=0)
        median = np.where(is_flag | (counts == 0), 0, _ranked(table, counts // 2))
        is_new = old.seen == 0
        if old.blur is not None:  # A value that is the same as before must not seem to vary.
            is_new |= (counts > 0) & (abs(median - old.centre) < old.blur)
        centre = np.where(is_new, median, old.centre)
        spread = _spread(abs(table - centre), counts)
        gain, blur = old.gain, None
        if old.blur is not None:
            # No rows are kept to measure again, so the figures move until they have settled.
            spread = old._pooled(spread, counts)
            pull = np.nansum((table - centre).clip(-spread, spread), axis=0)
            centre += divide(pull * (~is_flag & (old.seen < _ENOUGH)), old.seen + counts)
            gain, blur = 0 * gain, old.blur * (counts == 0)
        gain = np.where(gain > 0, gain, np.where(is_flag, 1, divide(1, spread)) / _UNIT)
        return Scale(centre, gain, old.seen + counts, old.varied + counts * (gain > 0), blur)

    def _pooled(self, spread: Array, counts: Array) -> Array:
        """Its own spread, moved towards that of so many new values unless it has settled."""
        own = divide(1 / _UNIT, self.gain)
        share = divide(counts * (self.varied < _ENOUGH), self.varied + counts)
        pooled = np.sqrt((1 - share) * own**2 + share * spread.clip(max=4 * own) ** 2)
        return np.where(self.gain > 0, pooled, spread)

    def _widened(self, width: int) -> Scale:
        if width == len(self.centre):
            return self
        more = np.zeros(width - len(self.centre))
        centre, gain, seen, varied = (
            np.concatenate([each, more])
            for each in (self.centre, self.gain, self.seen, self.varied)
        )
        blur = None if self.blur is None else np.concatenate([self.blur, more])
        return Scale(centre, gain, seen, varied, blur)

    def disguised(self, is_flag: Array) -> Scale:
        """With no figure that is one row's value, or from which that could be worked out."""
        has_varied = self.gain > 0
        is_a_median = has_varied & (self.blur is None)
        is_telling = ~is_flag & ((self.seen < _FEW) | is_a_median)
        rough_gain = np.exp2(np.rint(_STEPS * np.log2(self.gain + ~has_varied)) / _STEPS)
        bits = _BITS_A_ROW * self.seen.astype(int).clip(1, _FEW)
        last_bit = np.ldexp(1.0, np.frexp(self.centre)[1] - bits)
        step = np.where(has_varied, 1 / (_STEPS * rough_gain), last_bit)
        return evolve(
            self,
            centre=np.where(is_telling, (self.centre // step + 0.5) * step, self.centre),
            gain=np.where(is_telling & has_varied, rough_gain, self.gain),
            blur=step * (is_telling & ~has_varied),
        )


def _ranked(table: Array, ranks: Array) -> Array:
    """The value of that rank in each column, from the least on. Gaps come last."""
    return np.sort(table, axis=0)[ranks, np.arange(len(ranks))]


def _spread(distances: Array, counts: Array) -> Array:
    """Their root mean square by column, unless wild values would make all others look alike."""
    plain = np.sqrt(divide(np.square(np.fmax(distances, 0)).sum(axis=0), counts))
    usual = 2 * _ranked(distances, counts * 9 // 10)
    return np.where(usual > 0, np.minimum(plain, usual), plain)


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
        types = self._known_types()
        return Schema(()).with_types(types) if types else None

    def _known_types(self) -> dict[str, str]:
        return _types(self.places) if self.types is None else self.types

    def disguised(self, rounds: int) -> Columns:
        """As a file holds them: with digests for names, and in plain only the common keys."""
        places = {_digested(name): place for name, place in self.places.items()}
        rows_with = Counter[Any]()
        for (key, *text), count in zip(places, self.scale.seen.tolist(), strict=True):
            if text != [None]:
                rows_with[key] += count
        fewest = min(max(rounds, 2), _FEW)
        types = {k: t for k, t in self._known_types().items() if rows_with[pseudonym(k)] >= fewest}
        usual = frozenset(map(_digested, self.usual))
        return Columns(self.width, usual, places, self.scale.disguised(_flags(places)), types)

    def grown(self, rows: Rows) -> Columns:
        """With a place and a scale for any feature that these ``rows`` are the first to have."""
        new = self._with_places_for(rows.values) if isinstance(rows.values, list) else self
        if self.scale.is_settled(len(new.places)):
            return new
        scale = self.scale.grown(new._raw(rows), _flags(new.places))
        return Columns(new.width, new.usual, new.places, scale, new.types)

    def _with_places_for(self, rows: list[dict[Name, float]]) -> Columns:
        types = self.types
        if types is not None:
            types = _types(dict.fromkeys(name for row in rows for name in row)) | types
        new = evolve(self, places=dict(self.places), types=types)
        for row in rows:
            for name in self._flagged(row):
                new.places.setdefault(new._own_or_shared(name), len(new.places))
        return new

    def table(self, rows: Rows) -> Array:
        """The rows as finite numbers. A feature without a column counts for nothing."""
        if not self.places:  # Learners want at least one feature.
            return np.zeros((len(rows.values), 1))
        if self.are_plain and type(rows.values) is np.ndarray:
            return self.scale(rows.values)
        scaled = self.scale(self._raw(rows))
        scaled[np.isnan(scaled)] = 0
        return scaled

    @property
    def are_plain(self) -> bool:
        """Whether they are just the numbers of an array's rows, with no flag for a gap."""
        return len(self.places) == self.width

    def _raw(self, rows: Rows) -> Array:
        """The rows as they were given, with NaN for an absent value."""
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
        """The row with a flag for each usual number that it lacks, and for each other one."""
        numbers = {self._stored(name): name for name in row if len(name) == 1}
        odd = [numbers.get(name, name) for name in self.usual.symmetric_difference(numbers)]
        return row | {(key, None): 1.0 for (key,) in sorted(odd, key=str)}

    def _stored(self, name: Name) -> Name:
        return name if self.types is None else _digested(name)

    def _own_or_shared(self, name: Name) -> Name:
        own = self._stored(name)
        if own in self.places or len(self.places) < len(self.usual) + _MOST_LATER:
            return own
        key = "shared", zlib.crc32(ascii(name).encode()) % _SHARED
        return (key,) if len(name) == 1 else (key, None)


def _flags(names: Collection[Name]) -> Array:
    return np.array([len(name) == 2 for name in names], dtype=bool)


def _types(names: Collection[Name]) -> dict[str, str]:
    """The type of each key that is text. A date has both a number and categories."""
    types: dict[str, str] = {}
    for key, *value in (name for name in names if isinstance(name[0], str)):
        if not value:
            types.setdefault(key, "number")
        elif value[0] is not None:
            types[key] = "date" if (key,) in names else "text"
    return types


def encoded(
    columns: Sequence[Columns], tables: Sequence[Rows], learner: Oracle, rounded: bool = False
) -> list[Features]:
    """The tables as numbers. Ids are made sparse for a learner that will multiply them out."""
    numbers = [*map(Columns.table, columns, tables)]
    if rounded:
        numbers = [np.rint(X * _STEPS) / _STEPS for X in numbers]
    if len(numbers) == 1 or not (learner.needs_interactions and learner.takes_sparse):
        return numbers
    return [
        sparse.csr_matrix(X) if X.shape[1] > _WIDE and 4 * np.count_nonzero(X) < X.size else X
        for X in numbers
    ]


def weights(X: Features) -> Array:
    """For learning encoded rows. One with a wild value would pull a slope as hard as thousands."""
    if abs(X).max() <= _FAR:
        return np.ones(X.shape[0])
    farthest = dense(abs(X).max(axis=1)).ravel()
    limit = max(_FAR, 2 * np.median(farthest))  # A trend takes all the rows far out.
    return np.asarray((limit / farthest.clip(limit)) ** 4)


def _digested(name: Name) -> Name:
    return tuple(pseudonym(part) if isinstance(part, str) else part for part in name)

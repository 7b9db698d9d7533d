"""Decides what a column holds, by one rule for files, data frames and their partitions."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate, filterfalse, islice
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from attrs import frozen

from reductions.core import InputError
from reductions.data.cells import (
    Cells,
    as_text,
    from_numpy,
    is_gap,
    is_text,
    to_numpy,
    without_gaps,
)
from reductions.data.messages import quoted
from reductions.data.numerals import amount, looks_numeric
from reductions.data.times import day_orders_in, looks_like_date, looks_like_duration

ColumnType: TypeAlias = Literal["number", "text", "free text", "date", "duration"]
"""``"text"`` is a category: its cells count as wholes. Those of free text count word by word."""

_WORDS_IN_FREE_TEXT = 2.5
_BARE = re.compile(r"-?\d+([.,]\d+)?([eE][-+]?\d+)?")
_WHOLE = re.compile(r"[-+]?\d+")
_SAMPLE_CELLS, _FEW = 1000, 250
_STORED: dict[ColumnType, tuple[str, ...]] = {
    "number": ("integer", "floating", "decimal", "boolean", "null"),
    "date": ("timestamp", "date"),
    "duration": ("duration", "time"),
    "text": ("dictionary", "binary", "large_binary"),
}
_EXAMPLES = {"number": "0", "date": "2000-01-01", "duration": "0:00:00", "text": "a"}
"""What stands for cells that are stored in a type, beside other parts of the column in text."""


@frozen(eq=False)
class CellSample:
    """What some cells show of their column's type. Those of the parts of a column add up.

    Attributes:
        cells: About a thousand that are not blank, from all over the column.
        size: About how many they stand for.
        stored: The types that the parts store: a `ColumnType`, ``"string"`` where a format that
            could have stored numbers has strings, or ``"spelled"``, as in CSV.
        has_codes: Whether any cell is a whole number with a leading zero, such as ``00501``.
        day_orders: For the dates that show it, whether the day is first.
    """

    cells: Sequence[str] = ()
    size: int = 0
    stored: frozenset[str] = frozenset()
    has_codes: bool = False
    day_orders: frozenset[bool] = frozenset()

    @classmethod
    def of(cls, cells: Cells, name: str, stored_as_text: bool) -> CellSample:
        if stored := stored_type(cells, name):
            is_float = pa.types.is_floating(cells.type)
            size = len(cells) - int(
                np.isnan(to_numpy(cells)).sum() if is_float else cells.null_count
            )
            return cls([_EXAMPLES[stored]], size, frozenset([stored])) if size else cls()
        drawn = as_text(_spaced(cells)).to_pylist()
        sample, size = [*filter(None, drawn)], len(cells)
        if len(drawn) < size and len([*islice(filterfalse(is_gap, sample), _FEW)]) < _FEW:
            values = pc.drop_null(without_gaps(cells))  # Even a few values show the type.
            drawn, size = _spaced(values).to_pylist(), len(values)
            sample = drawn or sample
        if not sample:
            return cls()
        has_codes = any(map(str.isdecimal, sample[:50])) and bool(
            pc.any(pc.match_substring_regex(cells, r"^\s*0\d+\s*$")).as_py()
        )
        size = max(size * len(sample) // max(len(drawn), 1), len(sample))
        how = frozenset(["string" if stored_as_text else "spelled"])
        return cls(sample, size, how, has_codes, frozenset(day_orders_in(cells)))

    def __add__(self, other: CellSample) -> CellSample:
        size = self.size + other.size
        cells = [cell for part in (self, other) for cell in part._share_of(size)]
        return CellSample(
            cells,
            size,
            self.stored | other.stored,
            self.has_codes or other.has_codes,
            self.day_orders | other.day_orders,
        )

    def _share_of(self, size: int) -> list[str]:
        count = -(-self.size * min(size, _SAMPLE_CELLS) // max(size, 1))
        return [self.cells[n * len(self.cells) // count] for n in range(count)]

    @cached_property
    def _counts(self) -> Counter[str]:
        counts = Counter(self.cells)
        return (
            counts
            if self._are_bare
            else Counter({c: n for c, n in counts.items() if not is_gap(c)})
        )

    @cached_property
    def _are_bare(self) -> bool:
        return all(map(_BARE.fullmatch, self.cells))

    @cached_property
    def type(self) -> ColumnType | None:
        """``None`` if the column has no values yet.

        Text is of a type if half of its cells are, so that any other cell is a mistake and not a
        category. Whole numbers are codes if one has a leading zero, or if they are stored as text.
        """
        counts = self._counts
        if "text" in self.stored or not counts:
            return "text" if counts else None
        if self._is_plain:
            is_number = True
        elif _half(counts, looks_like_date):
            return "date"
        elif _half(counts, looks_like_duration) and (
            self.unit != "days" or "string" not in self.stored
        ):
            return "duration"
        else:
            unit = self.unit
            is_number = _half(counts, lambda cell: looks_numeric(cell, unit))
        if is_number and not self._are_codes(counts):
            return "number"
        return "free text" if is_free_text([*counts], len(self.cells)) else "text"

    def _are_codes(self, counts: Counter[str]) -> bool:
        if not (self.has_codes or "string" in self.stored):
            return False
        unit = self.unit
        words = {cell for cell in counts if not looks_numeric(cell, unit)}
        are_whole = all(map(_WHOLE.fullmatch, counts.keys() - words))
        if self.has_codes and are_whole:
            return True
        # One cell such as "?" is why a library stores a column of numbers as text.
        is_spoilt = counts.total() < len(self.cells) or bool(words) or "number" in self.stored
        is_truth = {cell.lower() for cell in counts} <= {"true", "false"}
        has_many_words = 5 * len(words) >= len(counts)
        return "string" in self.stored and (
            has_many_words or ((are_whole or is_truth) and not is_spoilt)
        )

    @property
    def unit(self) -> str:
        """The unit that a column of numbers agrees on, such as ``$`` or ``kg``, or else nothing."""
        units: Counter[str] = Counter()
        for cell, count in () if self._is_plain else self._counts.items():
            units[amount(cell)[1]] += count * (cell != "0")
        unit = max(units := +units, key=units.__getitem__, default="")
        # Any word may be a unit, but only if all cells have it: "12 Elm" is no amount.
        return unit if len(units) == 1 or looks_numeric(f"1 {unit}") else ""

    @property
    def _is_plain(self) -> bool:
        """Whether most cells are bare numbers. A zero is often written without the others' unit."""
        if self._are_bare:
            return True
        counts = self._counts
        bare = sum(count for cell, count in counts.items() if _BARE.fullmatch(cell))
        return bare == counts.total() or 2 * (bare - counts["0"]) > counts.total() - counts["0"]


def is_free_text(distinct: Sequence[str], rows: int) -> bool:
    """Whether these ``distinct`` cells of so many ``rows`` have several words and seldom repeat."""
    words = sum(len(cell.split()) for cell in distinct)
    is_varied = len(distinct) > max(min(rows / 2, 256), 20)
    return is_varied and words > _WORDS_IN_FREE_TEXT * len(distinct)


def stored_type(cells: Cells, name: str) -> ColumnType | None:
    """The type that the cells are stored in, unless they are strings."""
    if is_text(cells):
        return None
    for found, tests in _STORED.items():
        if any(getattr(pa.types, f"is_{test}")(cells.type) for test in tests):
            return found
    raise InputError(
        f"column {quoted(name)} has the type {quoted(str(cells.type))}, which is not a number, "
        "text, a date or a duration. Leave it out, or convert it."
    )


def _half(counts: Counter[str], test: Callable[[str], bool]) -> bool:
    margin = counts.total() / 2
    for cell, count in counts.items():
        margin -= count * (not test(cell))
        if margin < 0:
            return False
    return True


def _spaced(cells: Cells) -> Cells:
    """Evenly spaced cells. They are taken chunk by chunk, or Arrow would copy all into one."""
    if len(cells) <= _SAMPLE_CELLS:
        return cells
    step, starts = len(cells) // _SAMPLE_CELLS + 1, accumulate(map(len, cells.chunks), initial=0)
    pieces = zip(cells.chunks, starts, strict=False)
    taken = [
        chunk.take(from_numpy(np.arange(-at % step, len(chunk), step))) for chunk, at in pieces
    ]
    return pa.chunked_array(taken, cells.type)

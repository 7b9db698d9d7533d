"""Decides what a column holds, by one rule for files and frames."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from itertools import accumulate
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reductions.core import InputError
from reductions.data.cells import Cells, as_text, is_gap, is_text, without_gaps
from reductions.data.messages import quoted
from reductions.data.numerals import amount, looks_numeric
from reductions.data.times import looks_like_date, looks_like_duration

__all__ = ["ColumnType", "column_type", "stored_type", "unit_of"]

ColumnType: TypeAlias = Literal["number", "text", "free text", "date", "duration"]
"""``"text"`` is a category: its cells count as wholes. Those of free text count word by word."""

WORDS_IN_FREE_TEXT = 2.5
"""It has more than this in a cell, on average."""
_BARE = r"^-?\d+([.,]\d+)?([eE][-+]?\d+)?$"
_SAMPLE_CELLS = 1000
_STORED: dict[ColumnType, tuple[str, ...]] = {
    "number": ("integer", "floating", "decimal", "boolean", "null"),
    "date": ("timestamp", "date"),
    "duration": ("duration", "time"),
    "text": ("dictionary", "binary", "large_binary"),
}


def column_type(cells: Cells, name: str, *, stored_as_text: bool) -> ColumnType:
    """The type of a column.

    Text is of a type if half of its cells are, so that any other cell is a mistake and not a
    category. A frame or Parquet file could have stored numbers, so its text is never taken for any.
    """
    if stored := stored_type(cells, name):
        return stored
    if not stored_as_text and _is_plain(cells):
        return "number"
    counts = _sample(cells)
    if all(map(is_gap, counts)):
        return "text" if stored_as_text else "number"
    unit = _unit(counts)
    if _half(counts, looks_like_date):
        return "date"
    if _half(counts, looks_like_duration) and (unit != "days" or not stored_as_text):
        return "duration"
    if not stored_as_text and _half(counts, lambda cell: looks_numeric(cell, unit)):
        return "number"
    return _text_type(cells)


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


def _text_type(cells: Cells) -> ColumnType:
    """Free text is of several words, and seldom repeats."""
    counts = _sample(cells)
    varied = len(counts) > max(min(counts.total() / 2, 256), 50)
    words = sum(len(cell.split()) for cell in counts)
    return "free text" if varied and words > WORDS_IN_FREE_TEXT * len(counts) else "text"


def unit_of(cells: Cells) -> str:
    """The unit that a column of numbers agrees on, such as ``$`` or ``kg``, or else nothing."""
    return _unit(_sample(cells)) if is_text(cells) and not _is_plain(cells) else ""


def _is_plain(cells: Cells) -> bool:
    """A quick test for the commonest column, in which most cells are bare numbers."""
    is_number = pc.match_substring_regex(few := _spaced(cells), _BARE)
    numbers, zeros = (pc.sum(each).as_py() or 0 for each in (is_number, pc.equal(few, "0")))
    # A zero is often written without the unit that the other cells have.
    return 2 * (numbers - zeros) > len(few) - zeros or zeros == len(few) > 0


def _unit(counts: Counter[str]) -> str:
    units: Counter[str] = Counter()
    for cell, count in counts.items():
        if not is_gap(cell) and cell != "0":
            units[amount(cell)[1]] += count
    unit = max(units, key=units.__getitem__, default="")
    # Any word may be a unit, but only if all cells have it: "12 Elm" is no amount.
    return unit if len(units) == 1 or looks_numeric(f"1 {unit}") else ""


def _half(counts: Counter[str], test: Callable[[str], bool]) -> bool:
    filled = [(cell, count) for cell, count in counts.items() if not is_gap(cell)]
    margin = sum(count for _, count in filled) / 2
    for cell, count in filled:
        margin -= count * (not test(cell))
        if margin < 0:
            return False
    return True


def _sample(cells: Cells) -> Counter[str]:
    """Filled cells from all over the column, with how often each occurs among them."""
    counts = Counter(as_text(_spaced(cells)).to_pylist())
    if sum(count for cell, count in counts.items() if not is_gap(cell)) < _SAMPLE_CELLS / 4:
        counts = Counter(_spaced(pc.drop_null(without_gaps(cells))).to_pylist())
    del counts[""]
    return counts


def _spaced(cells: Cells) -> Cells:
    """Evenly spaced cells. They are taken chunk by chunk, or Arrow would copy all into one."""
    if len(cells) < _SAMPLE_CELLS:
        return cells
    step, starts = len(cells) // _SAMPLE_CELLS + 1, accumulate(map(len, cells.chunks), initial=0)
    pieces = zip(cells.chunks, starts, strict=False)
    return pa.chunked_array(
        [c.take(np.arange(-at % step, len(c), step)) for c, at in pieces], cells.type
    )

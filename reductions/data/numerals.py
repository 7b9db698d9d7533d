"""Numbers as people write them: decimal points or commas, grouped digits, units."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from reductions.data.cells import (
    Cells,
    as_cells,
    from_numpy,
    is_text,
    mapped,
    to_numpy,
    without_gaps,
)

Mark: TypeAlias = Literal[".", ","]

PLAIN = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
"""A regular expression for a number as programs write it."""

_TRUTH = {"true": 1.0, "false": 0.0}
_SPACERS = " '’\u00a0\u202f"
_CURRENCY = r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|(?:USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|Rs\.?)(?=\s|$)"
_KNOWN_UNIT = re.compile(rf"{_CURRENCY}|%|°[CF]?|[mk]?g|lbs?|oz|[mck]?m|mi|ft|ml|[kMGT]B|ms|min")
_AMOUNT = re.compile(
    rf"(\()?([-+−]?)(?:({_CURRENCY})\s?)?([-+−]?[.,]?\d(?:[\d.,{_SPACERS}]*\d)?[.,]?"
    rf"(?:[eE][-+]?\d+)?)(?:\s?({_KNOWN_UNIT.pattern})|\s([^\W\d]{{1,12}}(?:/\w{{1,3}})?))?(?(1)\))"
)
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－＋％", "0123456789.,-+%")
_SAMPLE_CELLS = 1000


def _grammar(decimal: str, grouping: str) -> re.Pattern[str]:
    thousands = rf"[1-9]\d{{0,2}}(?:[{grouping}{_SPACERS}]\d{{3}})+"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" * (grouping == ",")
    number = rf"(?:{thousands}{lakhs}|\d++)(?:[{decimal}]\d*+)?|[{decimal}]\d++"
    return re.compile(rf"[-+−]?(?:{number})(?:[eE][-+]?\d++)?")


_GRAMMAR: dict[Mark, re.Pattern[str]] = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_TO_PLAIN = {
    ".": str.maketrans("−", "-", "," + _SPACERS),
    ",": str.maketrans("−,", "-.", "." + _SPACERS),
}


def amount(cell: str) -> tuple[str, str]:
    """The numeral and the unit, if any: ``($5)`` gives ``-5`` and ``$``."""
    found = _AMOUNT.fullmatch(cell := cell.translate(_FULL_WIDTH)) if len(cell) < 100 else None
    if not found:
        return cell, ""
    bracket, sign, currency, numeral, unit, word = found.groups("")
    return "-" * len(bracket) + sign + numeral, currency + unit + word


def looks_numeric(cell: str, unit: str = "") -> bool:
    """Whether the cell was meant as a number: bare, in a well-known unit, or in this one."""
    numeral, its_unit = amount(cell)
    if its_unit not in ("", unit) and not _KNOWN_UNIT.fullmatch(its_unit):
        return False
    numeral = numeral.strip("$€£¥%()- ")
    return cell.lower() in _TRUTH or any(g.fullmatch(numeral) for g in _GRAMMAR.values())


def to_numbers(column: Any, mark: Mark, unit: str = "") -> NDArray[np.float64]:
    """The cells' values: NaN for a gap, and infinite for anything but a finite number.

    A cell may leave out the unit, unless that is ``%``: a bare 5 could be 5% or 500%.
    """
    cells = as_cells(column)
    if pa.types.is_decimal(cells.type):  # Arrow's own cast is not always the nearest float.
        cells = cells.cast(pa.string()).cast(pa.float64())
    if pa.types.is_primitive(cells.type) and not pa.types.is_temporal(cells.type):
        return to_numpy(cells.cast(pa.float64(), safe=False))
    # Arrow reads a column of plain numbers many times faster than Python does.
    for text in () if unit else _tidier(cells):
        if mark == ",":
            text = pa.chunked_array(map(_with_points, text.chunks), text.type)
        with suppress(pa.ArrowInvalid):
            text[:100].cast(pa.float64())  # To fail on a whole column is slow.
            values = to_numpy(text.cast(pa.float64()))
            if np.isfinite(values).sum() == len(text) - text.null_count:
                return values
    return mapped(without_gaps(cells), lambda cell: _number(cell, mark, unit), np.float64)


def marks_in(cells: Cells) -> Iterator[tuple[int, str, list[Mark]]]:
    """Some cells with a point or comma: the row, the numeral, and the marks it can be read with."""
    letters = (bytes(chunk.buffers()[2] or b"") for chunk in cells.chunks) if is_text(cells) else ()
    if any(b"." in text or b"," in text for text in letters):
        rows = np.flatnonzero(to_numpy(pc.match_substring_regex(cells, "[.,]")))
        rows = rows[:_SAMPLE_CELLS]
        for row, cell in zip(rows.tolist(), cells.take(from_numpy(rows)).to_pylist(), strict=True):
            numeral = amount(cell.strip())[0]
            if "." in numeral or "," in numeral:
                yield row, numeral, [m for m, g in _GRAMMAR.items() if g.fullmatch(numeral)]


def _with_points(text: Any) -> Any:
    """Commas become points, and points something that is no number."""
    *layout, letters = text.buffers()
    swapped = pa.py_buffer(bytes(letters or b"").translate(bytes.maketrans(b",.", b".?")))
    return pa.Array.from_buffers(text.type, len(text), [*layout, swapped], offset=text.offset)


def _tidier(cells: Cells) -> Iterator[Cells]:
    if is_text(cells):
        yield cells
    yield without_gaps(cells)


def _number(cell: str | None, mark: Mark, unit: str) -> float:
    if cell is None:
        return math.nan
    numeral, its_unit = amount(cell)
    if its_unit not in ("", unit) or not _GRAMMAR[mark].fullmatch(numeral):
        return _TRUTH.get(cell.lower(), math.inf)
    value = float(numeral.translate(_TO_PLAIN[mark]))
    if unit == "%" and value:
        return value / 100 if its_unit else math.inf
    return value

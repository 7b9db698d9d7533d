"""Excel and OpenDocument workbooks, through the optional python-calamine."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial
from itertools import islice, product
from typing import Any, TypeAlias
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

import numpy as np

from reductions.core import InputError, Source, TableBlock
from reductions.data import find_header, listed, quoted, strings
from reductions.plugins.formats.common import column_names

_Merge: TypeAlias = tuple[tuple[int, int], tuple[int, int]]
"""The first and last corners of some merged cells, as rows and columns that count from 0."""

_SAMPLE_ROWS = 50
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read(source: Source) -> Iterator[TableBlock]:
    sheet, merges = _sheet(source)
    rows = {n: row for n, row in enumerate(sheet, 1) if any(map(_spelled, row))}
    sample = {number: [*map(_spelled, row)] for number, row in islice(rows.items(), _SAMPLE_ROWS)}
    first = find_header(sample, source)
    if (top := next((number for number in rows if number >= first), None)) is None:
        return
    # Later merges go first, because pandas makes those of an .ods file overlap.
    for (upper, left), (lower, right) in sorted(merges, reverse=True):
        for row, column in product(sheet[upper : lower + 1], range(left, right + 1)):
            if row[column : column + 1] == [""]:
                row[column] = sheet[upper][left]
    header, top = _header(rows, top, merges)
    if not (lines := [number for number in rows if number > top]):
        return
    names = column_names(header, f"{source.name}, row {top}")
    cells = dict(zip(names, zip(*(rows[number] for number in lines), strict=True), strict=True))
    # A sheet often holds numbers as text, so only a leading zero shows that they are codes.
    codes = [name for name in names if any(re.fullmatch(r"0\d+", str(c)) for c in cells[name])]
    yield TableBlock(np.array(lines), {n: _column(cells[n]) for n in names}, text=codes)


def _header(rows: dict[int, list[Any]], top: int, merges: list[_Merge]) -> tuple[list[str], int]:
    """The names of the columns, and the last row of the header that was found at ``top``.

    Merged cells above the names are groups. A name that repeats gets its groups, as in ``a.x``.
    Below the names, pandas adds a row for those of its index, which is left of the groups.
    """
    wide = sorted((upper + 1, left) for (upper, left), (_, right) in merges if right > left)
    groups = {number: left for number, left in reversed(wide) if number in rows}

    def names_the_index(number: int) -> bool:
        left = groups.get(number - 2)
        return bool(left) and number in rows and not any(map(_spelled, rows[number][left:]))

    top -= names_the_index(top)
    while top in groups and {*map(type, rows.get(top + 1, []))} == {str}:
        top += 1
    names, level = [*map(_spelled, rows.get(top, []))], top - 1
    while level in groups:
        counts, pairs = Counter(names), zip(map(_spelled, rows[level]), names, strict=True)
        names = [f"{a}.{b}" if a and b and counts[b] > 1 else b for a, b in pairs]
        level -= 1
    if names and names_the_index(top + 1):
        return [_spelled(a) or b for a, b in zip(rows[top + 1], names, strict=True)], top + 1
    return names, top


def _sheet(source: Source) -> tuple[list[list[Any]], list[_Merge]]:
    """The rows and merges of the stated sheet, or of the only visible one that holds a table."""
    try:
        import python_calamine as calamine
    except ImportError as error:
        advice = "pip install 'learning-reductions[excel]'"
        raise InputError(f"{source.name} is an Excel workbook: {advice}.") from error
    try:
        book = calamine.CalamineWorkbook.from_filelike(file := io.BytesIO(source.stream.read()))
        is_ods = is_zipfile(file) and "content.xml" in ZipFile(file).namelist()
        load = partial(book.get_sheet_by_name, load_merged_cells=not is_ods)
        visible = calamine.SheetVisibleEnum.Visible
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
        filled = {name: sheet for name in names if (sheet := load(name)).height}
        filled = filled if source.sheet else _without_notes(filled, source.expected)
        if source.sheet in book.sheet_names:
            filled = {source.sheet: load(source.sheet)}
        elif source.sheet is not None or len(filled) > 1:
            advice = "State one of them (sheet=, --sheet)."
            raise InputError(f"{source.name} has the sheets {listed(filled)}. {advice}")
        for name, sheet in filled.items():
            merges = [*_ods_merges(file, name)] if is_ods else sheet.merged_cell_ranges
            return sheet.to_python(skip_empty_area=False), merges or []
        return [], []
    except calamine.CalamineError as error:
        cause = quoted(str(error), 200)
        raise InputError(f"{source.name} cannot be read as an Excel workbook: {cause}.") from error


def _without_notes(sheets: dict[str, Any], expected: Sequence[str]) -> dict[str, Any]:
    """Beside a sheet with the expected names, a narrower one that has none of them is a note."""
    names = {name.casefold() for name in expected}

    def is_table(sheet: Any) -> bool:
        rows = sheet.to_python(nrows=_SAMPLE_ROWS)
        return any(_spelled(cell).casefold() in names for row in rows for cell in row)

    width = min((sheet.width for sheet in sheets.values() if is_table(sheet)), default=0)
    return {name: each for name, each in sheets.items() if each.width >= width}


def _ods_merges(file: io.BytesIO, sheet: str) -> Iterator[_Merge]:
    """The merged cells of an OpenDocument sheet, which calamine does not report."""

    def count(element: ElementTree.Element, what: str) -> int:
        return max(int(element.get(f"{_ODS}number-{what}", 1)), 1)

    tables = ElementTree.fromstring(ZipFile(file).read("content.xml")).iter(f"{_ODS}table")
    table, y = next(each for each in tables if each.get(f"{_ODS}name") == sheet), 0
    for row in table.iter(f"{_ODS}table-row"):
        x = 0
        for cell in row:
            last = y + count(cell, "rows-spanned") - 1, x + count(cell, "columns-spanned") - 1
            if last != (y, x):
                yield (y, x), last
            x += count(cell, "columns-repeated")
        y += count(row, "rows-repeated")


def _column(cells: Sequence[Any]) -> Any:
    """A column of fractions stays numbers, so that no decimal mark applies. Others become text."""
    filled = [cell for cell in cells if cell != ""]
    if all(type(cell) in (int, float) for cell in filled) and any(cell % 1 for cell in filled):
        return np.array([np.nan if cell == "" else cell for cell in cells], np.float64)
    return strings([*map(_spelled, cells)])


def _spelled(cell: Any) -> str:
    if isinstance(cell, timedelta):
        return f"{'-' * (cell.days < 0)}PT{abs(cell).total_seconds():f}S"
    return str(cell).strip() if not isinstance(cell, float) else repr(cell).removesuffix(".0")

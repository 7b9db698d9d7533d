"""CSV and TSV.

Arrow cuts the cells. It is given only whole, well-quoted rows, because it cannot tell the line of a
row, and lets a stray quote swallow the rows that follow. Every cell stays text: whether ``1.10``
is a number, and with which decimal mark, depends on the whole file.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from reductions.core import Array, InputError, Source, TableBlock
from reductions.data import (
    find_header,
    in_threads,
    limits,
    line_arrays,
    line_error,
    quoted,
    strings,
    to_numpy,
)
from reductions.plugins.formats.common import bytes_of, column_names

_SAMPLE_LINES = 50
_BLOCK_BYTES = 2**21
# In order of preference: cells often hold commas, and seldom tabs or semicolons.
_DELIMITERS = "\t;,|"


def read(source: Source) -> Iterator[TableBlock]:
    blocks, start, sample = line_arrays(source, _BLOCK_BYTES), [], list[str]()
    while len(sample) < _SAMPLE_LINES and (block := next(blocks, None)):
        start.append(block)
        sample += block[1][: _SAMPLE_LINES - len(sample)].to_pylist()
    if not sample:
        return
    delimiter = _delimiter(sample, source)
    first_rows = _sample_rows(sample, delimiter)
    row_names = _has_row_names(first_rows, sample, delimiter) and source.header_line in (None, 1)
    header_line = 1 if row_names else find_header(first_rows, source)
    batches = _rows(chain(start, blocks), header_line, delimiter, source.name)
    if (first := next(batches, None)) is None:
        return
    lines, rows = first
    if not (header := _sample_rows([text := rows[0].as_py()], delimiter).get(1)):
        raise line_error(source.name, lines[0], f"{quoted(text[:-1])} is not a header.")
    names = column_names([""] * row_names + header, f"{source.name}, line {lines[0]}")

    def parsed(batch: tuple[Array, Any]) -> TableBlock:
        table = _cells(*batch, names, delimiter, source.name)
        columns, point = dict(zip(names, table.columns, strict=True)), delimiter != ";"
        return TableBlock(batch[0], columns, usually_point=point, delimiter=delimiter)

    yield from in_threads(parsed, chain([(lines[1:], rows[1:])] if len(rows) > 1 else [], batches))


def _delimiter(sample: Sequence[str], source: Source) -> str:
    """The stated delimiter, or the one that cuts the most lines into equally many cells.

    ``csv.Sniffer`` gives up on a title, an empty row or a single column, and it and CleverCSV go
    wrong where cells hold other delimiters. Neither can use the names that the caller expects.
    """
    if source.delimiter is not None:
        delimiter = "\t" if source.delimiter in ("tab", r"\t") else source.delimiter
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise InputError(f"A delimiter is one character, which {quoted(delimiter)} cannot be.")
        return delimiter
    # Excel may write sep=; on the first line. R puts spaces between quoted names.
    if shown := re.fullmatch(r'"?sep=([^"\n])"?\W*|"[^"]*"(?:( )"[^"]*")+\n', sample[0]):
        return shown[1] or shown[2]
    expected = {name.strip().casefold() for name in source.expected}

    def merit(delimiter: str) -> tuple[int, int, bool]:
        rows = _sample_rows(sample, delimiter).values()
        named = max((len(expected.intersection(map(str.casefold, r))) for r in rows), default=0)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return named, max(widths.values(), default=0), not widths and delimiter == ","

    return max(_DELIMITERS, key=merit)


def _sample_rows(sample: Sequence[str], delimiter: str) -> dict[int, list[str]]:
    """The rows that hold anything, by their first line."""
    reader = csv.reader(sample, delimiter=delimiter, skipinitialspace=True)
    rows, line = {}, 1
    with suppress(csv.Error):  # `_rows` reports a bad row later, with its line.
        for row in reader:
            cells = [cell.strip() for cell in row[: limits.COLUMNS + 1]]
            if any(cells) and not (line == 1 and cells[0].startswith("sep=")):
                rows[line] = cells
            line = reader.line_num + 1
    return rows


def _has_row_names(rows: dict[int, list[str]], sample: Sequence[str], delimiter: str) -> bool:
    """Whether each row opens with a name that the header leaves out, as R's ``write.table`` does.

    Two other things make the first line one cell shorter than the rest: a title above a header,
    where the second line has no numbers, and decimal commas in a file that commas separate.
    """
    body = {line: row for line, row in rows.items() if line > 1}
    if not body or {len(row) - 1 for row in body.values()} != {len(rows.get(1, ()))}:
        return False
    first, names = next(iter(body.values())), {row[0] for row in body.values()}
    distinct = len(names) == len(body) and any(row[-1] for row in body.values())
    quoted_names = all(sample[line - 1].startswith('"') for line in rows)
    points = any(re.fullmatch(r"-?\d+\.\d\d?(\d\d+)?", c) for row in body.values() for c in row)
    unmistakable = quoted_names or (len(body) > 1 and (delimiter != "," or points))
    return distinct and unmistakable and any(re.fullmatch(r"-?[\d.,]+", cell) for cell in first)


def _rows(
    blocks: Iterable[tuple[int, Any]], first: int, delimiter: str, file: str
) -> Iterator[tuple[Array, Any]]:
    """For each block from line ``first`` on, where its filled rows start, and those rows."""
    d, pad = re.escape(delimiter).replace("\\\t", "\t"), "" if delimiter == " " else " *"
    inside = '(?:[^"]|"")*'
    # A tidy cell has no space before an opening quote, which Arrow would take for text.
    tidy = rf'(?:"{inside}"{pad}|{pad}[^" {d}][^{d}]*|{pad})'
    cell = rf' *+(?:"{inside}+"{pad}|(?!")[^{d}]*+)'
    # A line either ends its row, or ends within a quoted cell. If not, it has a stray quote.
    closed, still_open = (
        re.compile(rf"(?:{cell}{d})*+{last}") for last in (cell, rf' *"{inside}+')
    )
    padding = re.compile(rf" *+({cell}(?:{d}|\Z))")
    empty = re.compile(rf'(?:\s|{d}|\xa0|"\s*"(?!"))*+', re.ASCII)
    held, size, start = list[str](), 0, first  # The lines so far of a row with an open quote.
    for top, block in blocks:
        lines, top = block[max(first - top, 0) :], max(first, top)
        # Most lines are whole rows, which Arrow can take as they are. Python reads the others.
        plain = to_numpy(pc.match_substring_regex(lines, rf'[^ \t\n\v\f\xa0"{d}]'))
        plain &= delimiter != " "
        if b'"' in bytes_of(lines):
            plain &= to_numpy(pc.match_substring_regex(lines, rf"^{tidy}(?:{d}{tidy})*\n$"))
        if len(lines) and plain.all() and not held:
            yield top + np.arange(len(lines)), lines
            continue
        rows = {}
        for number, line in enumerate(lines.to_pylist(), top):
            if plain[number - top] and not held:
                rows[number] = line
                continue
            start, size = (start, size) if held else (number, -1)
            size += len(line.encode())
            judged = '"' * bool(held) + line[:-1]  # Reopen the quote that is held open.
            held.append(line[:-1])
            if closed.fullmatch(judged):
                row, held = padding.sub(r"\1", "\n".join(held)), []
                if not empty.fullmatch(row):
                    rows[start] = row + "\n"
            elif size > limits.LINE_BYTES or not still_open.fullmatch(judged):
                raise _stray_quote(file, start, held)
        if rows:
            yield np.fromiter(rows, np.int64), strings([*rows.values()])
    if held:
        raise _stray_quote(file, start, held)


def _stray_quote(file: str, line: int, row: list[str]) -> InputError:
    problem = f"a quote in {quoted(row[0])} is not closed at the end of its cell."
    return line_error(file, line, problem)


def _cells(lines: Array, rows: Any, names: list[str], delimiter: str, file: str) -> Any:
    """An Arrow table of text. A row may have more cells than the header, if those are empty."""
    ragged: list[tuple[int, int]] = []
    text, between = bytes_of(rows), delimiter
    if not delimiter.isascii():  # Arrow's delimiter is one byte, so a control character stands in.
        between = "\x1f"
        outside_quotes = rb'("(?:[^"]|"")*+")|' + delimiter.encode()
        text = re.sub(outside_quotes, lambda found: found[1] or b"\x1f", text)

    def note(row: Any) -> str:
        ragged.append((row.number - 1, row.actual_columns))
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(text),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text)),
        pyarrow.csv.ParseOptions(
            delimiter=between,
            quote_char=b'"' in text and '"',
            newlines_in_values=True,
            invalid_row_handler=note,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    if not ragged:
        return table
    rows = rows.to_pylist()
    for row, width in ragged:
        kept, *extra = rows[row].rsplit(delimiter, max(width - len(names), 0))
        if width < len(names) or any(cell.strip() not in ("", '""') for cell in extra):
            problem = f"the header has {len(names)} cells, but this row has {width}"
            raise line_error(file, lines[row], f"{problem}: {quoted(rows[row].strip())}.")
        rows[row] = kept + "\n"
    return _cells(lines, strings(rows), names, delimiter, file)

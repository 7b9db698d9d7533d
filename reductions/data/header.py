"""Finds the header among the first rows of a table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from reductions.core import InputError, Source
from reductions.data.messages import line_error, listed
from reductions.data.names import folded
from reductions.data.numerals import looks_numeric

__all__ = ["find_header"]


def find_header(rows: Mapping[int, Sequence[str]], source: Source) -> int:
    """The line of the header, which may have titles and notes above it.

    Args:
        rows: The cells of the first rows that hold anything, by line.
        source: The file, with the stated line or the expected names.

    Returns:
        The line with most of the expected names, or else the first as wide as the data.
    """
    if source.header_line is not None and source.header_line < 1:
        raise InputError(f"Lines count from 1, so the header cannot be line {source.header_line}.")
    if source.header_line or not rows:
        return source.header_line or 1
    expected = set(map(folded, source.expected))
    reach = {line: max(i for i, cell in enumerate(row, 1) if cell) for line, row in rows.items()}
    usual = max(Counter(reach.values()).items(), key=lambda pair: pair[::-1])[0]

    def merit(line: int) -> tuple[int, bool]:
        full = reach[line] >= usual and 2 * sum(map(bool, rows[line])) >= usual
        return len(expected and expected.intersection(map(folded, rows[line]))), full

    line = max(rows, key=merit)
    names = [cell for cell in rows[line] if cell]
    if not merit(line)[0] and (all if line == min(rows) else any)(map(looks_numeric, names)):
        problem = (
            f"{listed(names, 4)} looks like data, and no line above it names that many columns. "
            "Add a header, or state the header line."
        )
        raise line_error(source.name, line, problem)
    return line

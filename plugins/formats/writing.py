"""Writes CSV that a spreadsheet can open without running any of it."""

import re
from collections.abc import Iterable
from typing import TextIO

from reductions.data import FORMULA, PLAIN

__all__ = ["write_csv"]

_NUMBER = re.compile(PLAIN)
# Semicolons and tabs too, because some spreadsheets would start a new cell there.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def write_csv(stream: TextIO, rows: Iterable[Iterable[object]]) -> None:
    """Write ``rows`` to a text ``stream``. A header is a row like any other.

    Text that a spreadsheet would take for a formula gets a leading ``'``, which a label loses
    when read. Numbers, and text that spells one, stay as they are. ``None`` and NaN are empty.
    """
    for row in rows:
        stream.write((",".join(map(_cell, row)) or '""') + "\n")


def _cell(value: object) -> str:
    text = "" if value is None or value != value else str(value)
    if FORMULA.match(text) and not _NUMBER.fullmatch(text) and not isinstance(value, float):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

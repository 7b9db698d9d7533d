"""Plain-text tables for reports."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

_DATA = re.compile(r"\b(\w+)=(\((?:[^()]|\([^()]*\))*\)|'[^']*')")
_LONGEST_SHOWN = 30


def printable(text: object) -> str:
    """Text in which control characters are spelt out, so that it cannot drive a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def abridged(text: object) -> str:
    """Text that names links, without their long arguments, such as a table of losses."""
    return _DATA.sub(lambda m: m[0] if len(m[2]) <= _LONGEST_SHOWN else f"{m[1]}=...", str(text))


def cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, list | tuple | np.ndarray):
        return f"({', '.join(map(cell, value))})"
    if isinstance(value, float | np.floating):
        return f"{round(float(value), 12) + 0.0:.4g}"  # Hides rounding noise, and -0.
    return printable(value)


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]], indent: str = "") -> str:
    lines = [[cell(value) for value in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["─" * width for width in widths])
    return "\n".join(indent + "  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

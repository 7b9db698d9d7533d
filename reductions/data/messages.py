"""Says where a fault is, and shows the user's text in a form that cannot drive a terminal."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import islice

import attrs
import numpy as np
from numpy.typing import NDArray

from reductions.core import InputError

__all__ = ["Origin", "line_error", "listed", "quoted"]


def quoted(text: str | bytes, width: int = 60) -> str:
    """The ``repr`` of a user's ``text``, without its middle if it is longer than ``width``."""
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    if len(text) > width:
        text = f"{text[: width // 2]}...{text[-width // 2 :]}"
    return repr(str(text))


def listed(names: Collection[str], most: int = 8) -> str:
    """At ``most`` that many of the ``names``, quoted."""
    shown = ", ".join(quoted(name) for name in islice(names, most))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def line_error(file: str, line: int, problem: str) -> InputError:
    """The error to raise for a ``problem`` on a ``line`` of a ``file``."""
    return InputError(f"{file}, line {line}: {problem}")


@attrs.frozen(eq=False)
class Origin:
    """Where some rows came from.

    Attributes:
        file: What to call the file, or the files together.
        lines: The line of each row.
        unit: What ``lines`` counts.
        parts: The origins that were joined to make this one.
    """

    file: str
    lines: NDArray[np.int64]
    unit: str = "line"
    parts: Sequence[Origin] = ()

    @classmethod
    def joined(cls, parts: Sequence[Origin]) -> Origin:
        """The origin of the rows of all ``parts``, in order."""
        first, *others = dict.fromkeys(part.file for part in parts)
        file = f"{first} (and {len(others):,} more)" if others else first
        lines = np.concatenate([part.lines for part in parts])
        return cls(file, lines, parts[0].unit, parts if others else ())

    def take(self, rows: NDArray[np.intp]) -> Origin:
        """The origin of only those ``rows``, which are in order."""
        starts = np.cumsum([0, *(len(part.lines) for part in self.parts)])
        pieces = np.split(rows, np.searchsorted(rows, starts[1:]))
        parts = [p.take(r - s) for p, r, s in zip(self.parts, pieces, starts, strict=False)]
        return attrs.evolve(self, lines=self.lines[rows], parts=parts)

    def where(self, row: int) -> str:
        """The place of a ``row``, such as ``log.csv, line 7``."""
        for part in self.parts:
            if row % len(self.lines) < len(part.lines):
                return part.where(row % len(self.lines))
            row -= len(part.lines)
        return f"{self.file}, {self.unit} {self.lines[row]}"

    def error(
        self, row: int, problem: str, column: str | None = None, cell: str = ""
    ) -> InputError:
        """The error to raise for a ``problem`` in a ``row``, or in its ``cell`` of a ``column``."""
        subject = "" if column is None else f"{quoted(cell)} in column {quoted(column)} "
        return InputError(f"{self.where(row)}: {subject}{problem}")

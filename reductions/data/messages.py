"""Names things in messages: where a row is, which column was meant, and text that stays text."""

from __future__ import annotations

import math
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import get_close_matches
from itertools import islice

import attrs
import numpy as np
from numpy.typing import NDArray

from reductions.core import InputError, ReductionsWarning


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


def folded(name: str) -> str:
    """A form that is the same for names which differ only in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def unnamed(position: int) -> str:
    """The name that pandas too gives to a column without one."""
    return f"Unnamed: {position}"


def is_unnamed(name: str) -> bool:
    return re.fullmatch(r"Unnamed: \d+", name) is not None


def numbers_first(names: Iterable[str]) -> tuple[str, ...]:
    """Whole numbers in rising order, then the other names as they came."""
    return tuple(
        sorted(names, key=lambda name: (0, len(name), name) if name.isdecimal() else (1, 0, ""))
    )


class ColumnNames:
    """The names of a file's columns."""

    def __init__(self, names: Collection[str], file: str) -> None:
        self._names, self._file = names, file
        self._alike: defaultdict[str, list[str]] = defaultdict(list)
        for name in names:
            self._alike[folded(name)].append(name)

    def __contains__(self, wanted: str) -> bool:
        return folded(wanted) in self._alike

    def within(self, wanted: Iterable[str]) -> Iterator[str]:
        """The columns that are named, or nested in one that is, as ``user.age`` is in ``user``."""
        for name in wanted:
            yield from (name not in self and self.inside(name)) or [self.find(name)]

    def inside(self, name: str) -> list[str]:
        """The columns that are nested in this one."""
        start = f"{folded(name)}."
        return [each for each in self._names if folded(each).startswith(start)]

    def find(self, wanted: str) -> str:
        """The file's own spelling of a name. An exact match comes before a tolerant one."""
        alike = self._alike.get(folded(wanted), [])
        if wanted in alike:
            return wanted
        if len(alike) == 1:
            return alike[0]
        if alike:
            raise InputError(f"{self._file}: {quoted(wanted)} could mean any of {listed(alike)}.")
        close = get_close_matches(folded(wanted), self._alike, n=1)
        hint = f" Did you mean {quoted(self._alike[close[0]][0])}?" if close else ""
        raise InputError(
            f"{self._file} has no column {quoted(wanted)}.{hint} "
            f"Its columns are {listed(self._names)}."
        )


def warn(messages: Iterable[str]) -> None:
    """Give each of the ``messages`` as a `ReductionsWarning`."""
    for message in messages:
        warnings.warn(message, ReductionsWarning, stacklevel=4)


def amounts(items: Sequence[str], flag: str) -> dict[str, float | str]:
    """A number or a column for each action, from a ``flag``'s ``items`` such as ``mail=0.4``."""
    found: dict[str, float | str] = {}
    for item in items:
        name, _, number = (part.strip() for part in item.rpartition("="))
        if name in found:
            raise InputError(f"{flag} names {quoted(name)} twice.")
        try:
            found[name] = amount = float(number)
        except ValueError:
            found[name], amount = number, 0.0
        if not (name and number and math.isfinite(amount)):
            raise InputError(
                f"{flag} takes items such as mail=0.4 or mail=COL, not {quoted(item)}."
            )
    return found

"""Finds columns by name, whatever their letter case and spacing, and puts names in order."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches

from reductions.core import InputError
from reductions.data.messages import listed, quoted

__all__ = ["ColumnNames", "folded", "is_unnamed", "numbers_first", "unnamed"]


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

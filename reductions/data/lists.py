"""Which actions a row of a table allows: in a list, however it is spelled, or in flags."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np
import pandas as pd

from reductions.core import Array, InputError, RowError
from reductions.data import limits
from reductions.data.labels import respelled
from reductions.data.messages import listed, quoted
from reductions.data.names import folded

__all__ = ["Lists", "as_flags", "as_mask", "flag_columns", "split"]

Lists = Sequence[Sequence[str] | None]
"""For each row, its actions, or ``None`` if it has them all."""

_BRACKETS = re.compile(r"(?s)(?:array\(|c(?=\())?[\[({](.*?)[\])}]\)?")
_NUMPY = re.compile(r"np\.\w+\(([^()]*)\)")
_ITEMS = {
    mark: re.compile(rf"""\s*+(?:"([^"]*)"|'([^']*)'|([^{mark}]+))""")
    for mark in (",", ";", "|", r"\n", r"\s")
}
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_FLAGS = dict.fromkeys(("1", "1.0", "true", "t", "yes", "y"), True)
_FLAGS |= dict.fromkeys(("0", "0.0", "false", "f", "no", "n"), False)


def split(cell: str, known: Collection[str], *, by_blanks: bool) -> list[str]:
    """The names in ``a,b``, ``a; b``, ``a|b``, ``a b``, ``["a", "b"]``, ``{a,b}`` and the like."""
    if cell in known:
        return [cell]
    if inside := _BRACKETS.fullmatch(cell):
        cell = _NUMPY.sub(r"\1", inside[1])
    bare = _QUOTED.sub("", cell)
    last = r"\s" if by_blanks or (bare != cell and not bare.strip()) else r"\n"
    mark = next((mark for mark in ",;|" if mark in bare), last)
    names = ("".join(groups).strip() for groups in _ITEMS[mark].findall(cell))
    return [*dict.fromkeys(filter(None, names))]


def as_mask(lists: Lists, known: Sequence[str], where: str) -> pd.DataFrame:
    """True and False, with a column for each of ``known``, and then for each other name."""
    sizes = np.array([len(each or ()) for each in lists])
    own = np.array(known, dtype=object)
    flat: Array = np.array([*chain.from_iterable(filter(None, lists))], dtype=object)
    codes, names = pd.factorize(np.append(own, respelled(flat, own)))
    limits.check(len(lists) * len(names), limits.CELLS, "cells of allowed actions", where)
    mask = np.zeros((len(lists), len(names)), dtype=bool)
    mask[np.repeat(np.arange(len(lists)), sizes), codes[len(own) :]] = True
    mask[[each is None for each in lists]] = True
    return pd.DataFrame(mask, columns=pd.Index(names, dtype=object))


def flag_columns(items: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    """Each action's column, from items such as ``mail``, ``can_mail`` and ``mail=opted in``."""
    found: dict[str, str] = {}
    for item in items:
        action, stated, column = (part.strip() for part in item.rpartition("="))
        if not stated:
            words = _words(column)
            inside = [name for name in known if _words(name) in words]
            action = column if column in known else max(inside, key=len, default="")
            if not action or (
                column not in known and any(_words(n) not in _words(action) for n in inside)
            ):
                raise InputError(
                    f"The column {quoted(column)} is named after no single one of the actions "
                    f"{listed(known)}. Give it as --allowed ACTION=COL."
                )
        if found.setdefault(action, column) != column:
            raise InputError(f"--allowed gives {quoted(action)} two columns.")
    return found


def as_flags(cells: Array, column: str) -> Array:
    codes, spellings = pd.factorize(cells)
    flags = [_FLAGS.get(each.lower()) for each in spellings]
    if None in flags:
        row = int((codes == flags.index(None)).argmax())
        raise RowError(
            f"{quoted(cells[row])} is not 1 or 0, true or false, yes or no.", row, column
        )
    return np.array(flags, dtype=bool)[codes]


def _words(name: str) -> str:
    words = re.sub(r"[\W_]+", " ", folded(name)).strip()
    return f" {words or name} "

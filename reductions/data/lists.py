"""Lists of actions in the cells of a table, as people and programs spell them."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np
import pandas as pd

from reductions.core import Array
from reductions.data import limits
from reductions.data.labels import respelled

__all__ = ["Lists", "as_mask", "split"]

Lists = Sequence[Sequence[str] | None]
"""For each row, its actions, or ``None`` if it has them all."""

_BRACKETS = re.compile(r"(?s)(?:array\(|c(?=\())?[\[({](.*?)[\])}]\)?")
_NUMPY = re.compile(r"np\.\w+\(([^()]*)\)")
_ITEMS = {
    mark: re.compile(rf"""\s*+(?:"([^"]*)"|'([^']*)'|([^{mark}]+))""")
    for mark in (",", ";", "|", r"\n", r"\s")
}
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")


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
    listed: Array = np.array([*chain.from_iterable(filter(None, lists))], dtype=object)
    codes, names = pd.factorize(np.append(own, respelled(listed, own)))
    limits.check(len(lists) * len(names), limits.CELLS, "cells of allowed actions", where)
    mask = np.zeros((len(lists), len(names)), dtype=bool)
    mask[np.repeat(np.arange(len(lists)), sizes), codes[len(own) :]] = True
    mask[[each is None for each in lists]] = True
    return pd.DataFrame(mask, columns=pd.Index(names, dtype=object))

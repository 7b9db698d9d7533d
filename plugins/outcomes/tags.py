"""A table's column that lists each row's tags, and how to tell one from a column of classes."""

from __future__ import annotations

import re
from collections import defaultdict
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from reductions.core import Array, InputError
from reductions.data import masks
from reductions.data.labels import Matrix, distinct, places_of, with_more
from reductions.data.messages import quoted

if TYPE_CHECKING:
    from reductions.data.dataset import Dataset

_QUOTED_LIST = re.compile(r"""[\[({]\s*["'].*["']\s*,?\s*[\])}]""")
_INTERVAL = re.compile(r"\([^,]*,[^,]*\]|\[[^,]*,[^,]*\)")
_CELLS_TO_JUDGE = 5000


def label_sets(data: Dataset, column: str, known: Array) -> Matrix:
    """A sparse column of 0 and 1 for each ``known`` label, and then for each new tag."""
    from scipy import sparse

    lists = data.lists(column, [*map(str, known)], are_tags=True)
    tags = np.array([*chain.from_iterable(lists)], dtype=object)
    if not len(labels := with_more(known, distinct(tags), ordered=False)):
        raise InputError(f"{data.origin.file}: column {quoted(column)} has no tags.")
    cells = np.repeat(np.arange(len(lists)), [*map(len, lists)]), places_of(tags, labels)
    counts = sparse.csr_matrix((np.ones(len(tags)), cells), shape=(len(lists), len(labels)))
    return Matrix(labels, counts.sign())


def require_no_lists(data: Dataset, column: str) -> None:
    """Refuse a ``column`` of classes whose cells are lists."""
    cells = [] if (is_stored := data.holds_lists(column)) else [*dict.fromkeys(data.text(column))]
    if is_stored or _are_lists(cells[:_CELLS_TO_JUDGE]):
        whole = "" if is_stored else " If each cell really is one class, add --whole-labels."
        raise InputError(
            f"{data.origin.file}: column {quoted(column)} holds lists of tags. To learn them as "
            f"label sets, give it as --tags instead of --label.{whole}"
        )


def _are_lists(cells: list[str]) -> bool:
    """A tag may stand anywhere in a list, but a part of a name like "Salem, OR" keeps its place."""
    cells = [cell for cell in cells if not _INTERVAL.fullmatch(cell)]
    by_blanks = not any(map(masks.SEPARATOR.search, cells))
    lists = [masks.split(cell, (), by_blanks=by_blanks) for cell in cells]
    several = [each for each in lists if len(each) > 1]
    if not several or any(map(_QUOTED_LIST.fullmatch, cells)):
        return bool(several)
    # Outside prose, only a path such as "Home|Lamps" is a name. Its parts keep their parents.
    is_prose = by_blanks or any(", " in cell for cell in cells)
    places = defaultdict(list)
    for each in several if by_blanks else lists:
        for place, tag in enumerate(each):
            places[tag].append(place if is_prose or not place else each[place - 1])
    moves = [len({*found}) > 1 for found in places.values() if len(found) > 1]
    if by_blanks:  # Names of several words are common, so this takes more evidence.
        return 2 * sum(moves) > len(moves) and len(places) < 2 * len(several)
    return any(moves) and 4 * sum(moves) >= len(moves)

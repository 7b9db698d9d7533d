"""A table's column that lists each row's tags, and how to tell one from a column of classes."""

from __future__ import annotations

import re
from collections import Counter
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
    by_blanks = not any(map(masks.SEPARATOR.search, cells))
    lists = [each for cell in cells if (each := masks.split(cell, (), by_blanks=by_blanks))]
    several = [each for each in lists if len(each) > 1]
    if not several or any(map(_QUOTED_LIST.fullmatch, cells)):
        return bool(several)
    alone, uses = {each[0] for each in lists if len(each) == 1}, Counter(chain(*lists))
    # The ends of intervals, as in "(0, 10]" and "(10, 20]", also change places, but only once.
    free = {each[0] for each in lists if uses[each[0]] > 2} | alone
    if by_blanks:  # Names of several words are common, so this takes more evidence.
        moved = {each[0] for each in several} & {tag for each in several for tag in each[1:]}
        free = alone if moved and len(uses) < len(lists) else set()
    return 2 * sum(not free.isdisjoint(each[1:]) for each in several) >= len(several)

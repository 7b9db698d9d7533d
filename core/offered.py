"""Reads which actions each row was offered, however the caller wrote that."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from reductions.core.arrays import Array, is_sparse
from reductions.core.errors import InputError, RowError

_PADDING = -1


def with_flags_read(lists: Any) -> list[Any] | None:
    """The names that are true in each dict or series of flags. ``None`` if the lists have none."""
    if not any(hasattr(kind, "items") for kind in set(map(type, lists))):
        return None
    flags = {row: each for row, each in enumerate(lists) if _has_keyed_flags(each)}
    if all(hasattr(f, "index") and [*f.index] == [*range(len(f))] for f in flags.values()):
        return None  # These series go by position.
    read = list(lists)
    for row, each in flags.items():
        if any(_is_gap(flag) or flag not in (0, 1) for _, flag in each.items()):
            raise RowError(f"{dict(each)!r} must give True or False for each name", row)
        read[row] = [name for name, flag in each.items() if flag]
    return read


def _has_keyed_flags(row: Any) -> bool:
    return isinstance(row, Mapping) or (hasattr(row, "items") and row.dtype.kind == "b")


def flattened(offered: Any, index: Any, count: int) -> tuple[Array, Array]:
    """The lists' sizes, and their actions as row numbers."""
    if is_sparse(offered):
        row, items = offered.tocsr().nonzero()
        return np.bincount(row, minlength=offered.shape[0]), items
    if len(getattr(offered, "shape", ())) == 2:
        table = np.asarray(offered)
        sizes, flat = np.full(len(table), table.shape[1]), table.ravel()
        if table.shape[1] == count and _holds_flags(flat, count):
            flat = flat.astype(bool)
    else:
        offered = with_flags_read(offered := list(offered)) or offered
        for row, each in enumerate(offered):
            if isinstance(each, str) or not hasattr(each, "__len__"):
                raise RowError(f"offered is {each!r}, but it must be a list of actions", row)
        sizes = np.fromiter(map(len, offered), np.intp)
        entries = [*chain.from_iterable(offered)]
        is_plain = index is None or all(type(each) in (bool, np.bool_) for each in entries)
        flat = np.array(entries) if is_plain else np.fromiter(entries, object, len(entries))
    ends = np.cumsum(sizes)
    if flat.dtype == bool:
        if (sizes != count).any():
            raise InputError(f"offered is a table of True and False, so it needs {count} columns")
        names = [*getattr(offered, "columns", ())]
        is_named = names and (index is not None or {*names} == {*range(count)})
        order = flattened([names], index, count)[1] if is_named else np.arange(count)
        row, column = flat.reshape(-1, count).nonzero()
        return np.bincount(row, minlength=len(sizes)), order[column]
    if flat.dtype == object and index is None:
        flat = np.array([_PADDING if each is None else each for each in flat])
    items = flat if index is None else index.get_indexer(flat)
    if items.dtype.kind not in "iuf":
        raise InputError("offered must hold row numbers, since actions is no pandas frame")
    known = (items >= 0) & (items < count)
    if items.dtype.kind == "f":
        known &= items == np.floor(items)
    if known.all():
        return sizes, items
    others = np.flatnonzero(~known)
    row = np.searchsorted(ends, others, side="right")
    for bad in np.flatnonzero(~_is_padding(flat[others]))[:1]:
        value = flat[others[[bad]]].tolist()[0]
        raise RowError(f"{value!r} is offered, but the table of actions lacks it", int(row[bad]))
    return sizes - np.bincount(row, minlength=len(sizes)), items[known]


def _holds_flags(entries: Array, count: int) -> bool:
    """Three or more of 0 and 1 would repeat an action, so they are no list."""
    if entries.dtype == object:
        return all(type(each) is bool for each in entries)
    return count > 2 and entries.dtype.kind in "iuf" and bool(np.isin(entries, [0, 1]).all())


def _is_padding(entries: Array) -> Array:
    if entries.dtype != object:
        return np.asarray((entries == _PADDING) | (entries != entries))
    return np.array([_is_gap(each) or each == _PADDING for each in entries], dtype=bool)


def _is_gap(value: Any) -> bool:
    """``None``, NaN or pandas' ``NA``, which answers a comparison with itself."""
    is_itself = value == value
    return value is None or not (isinstance(is_itself, bool | np.bool_) and is_itself)

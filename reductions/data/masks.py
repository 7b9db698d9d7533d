"""Which choices each row allows, however the caller wrote it."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from reductions.core import Array, InputError, RowError, dense, is_frame, is_sparse
from reductions.core.checks import require
from reductions.data.candidates import with_flags_read
from reductions.data.features import as_pandas
from reductions.data.labels import has_unnamed_columns, in_column_order, positions


def as_column(allowed: Any) -> Array:
    """``allowed`` as a log holds it: flags by position, or else a tuple of labels for each row."""
    allowed = dense(allowed) if is_sparse(allowed) else as_pandas(allowed)
    if is_frame(allowed):
        flags = _flags(np.asarray(allowed), allowed.columns)
        if has_unnamed_columns(allowed):
            return flags
        patterns, rows = np.unique(flags, axis=0, return_inverse=True)
        return _tuples(allowed.columns[each].tolist() for each in patterns)[rows.ravel()]
    if isinstance(allowed, str | Mapping) or not hasattr(allowed, "__len__"):
        raise InputError(f"allowed needs an entry for each row, not {allowed!r}")
    if getattr(allowed, "ndim", 1) == 1 and (named := with_flags_read(allowed)):
        return _tuples(named)
    with suppress(ValueError):  # Lists that differ in length are no table.
        table = np.asarray(allowed.tolist() if isinstance(allowed, pd.Series) else allowed)
        if table.ndim == 2 and table.dtype.kind in "biufO" and np.isin(table, [0, 1]).all():
            return table if table.dtype == bool else table.astype(np.int8)
    for row, each in enumerate(allowed):
        if isinstance(each, str) or not np.iterable(each):
            raise RowError(
                f"allowed is {each!r}, but it must be a list of choices or of flags", row
            )
    return _tuples(each.tolist() if isinstance(each, np.ndarray) else each for each in allowed)


def as_logged(allowed: Any, action: Array) -> Array:
    """`as_column`, except that the logged actions may show rows of 0 and 1 to be lists of them."""
    column = as_column(allowed)
    if column.dtype == np.int8 and _could_be_lists(column) and len(column) == len(action):
        is_held = (
            (column == action[:, None]).any(axis=1).all() if action.dtype.kind in "iu" else False
        )
        if is_held and (column.shape[1] == 1 or not column[np.arange(len(action)), action].all()):
            return _tuples(column.tolist())
    return column


def _could_be_lists(table: Array) -> bool:
    return table.shape[1] == 1 or (table.shape[1] == 2 and bool((table.sum(axis=1) == 1).all()))


def named_in(column: Array) -> Array:
    """The labels that a column of tuples holds."""
    return np.fromiter(dict.fromkeys(chain(*pd.unique(column))), dtype=object)


def as_mask(allowed: Any, rows: int, classes: Array) -> Array:
    """A flag for each row and each of ``classes``. Every row must allow something."""
    if is_frame(table := as_pandas(allowed)):
        ordered = in_column_order(table, classes, "allowed")
        mask = _flags(np.asarray(ordered), ordered.columns)
    else:
        is_flat = isinstance(table, list | tuple | set | Mapping) and all(map(np.isscalar, table))
        mask = _by_position(as_column([table] if rows == 1 and is_flat else table), classes)
    if len(mask) != rows:
        raise InputError(f"X has {rows} rows, but allowed has {len(mask)}")
    if not (any_allowed := mask.any(axis=1)).all():
        raise RowError("0 choices are allowed, but 1 must be made", int(any_allowed.argmin()))
    return mask


def _by_position(column: Array, classes: Array) -> Array:
    if column.ndim == 2:
        # Rows such as [0, 1] are flags if they are as long as they should be, and else choices.
        if column.shape[1] == len(classes) or column.dtype == bool or not _could_be_lists(column):
            return np.asarray(in_column_order(column, classes, "allowed"), dtype=bool)
        column = _tuples(column.tolist())
    codes, lists = pd.factorize(column)
    owner = np.repeat(np.arange(len(lists)), [len(each) for each in lists])
    labels = np.fromiter(chain(*lists), dtype=object, count=len(owner))
    patterns = np.zeros((len(lists), len(classes)), dtype=bool)
    try:
        patterns[owner, positions(labels, classes, "an allowed choice")] = True
    except RowError as error:
        raise RowError(error.cause, int((codes == owner[error.row]).argmax())) from None
    for bad in np.flatnonzero(patterns.sum(axis=1) < np.bincount(owner, minlength=len(lists)))[:1]:
        cause = (
            f"allowed is {list(lists[bad])}, which is neither True and False nor distinct choices"
        )
        raise RowError(cause, int((codes == bad).argmax()))
    return np.asarray(patterns[codes])


def _flags(table: Array, columns: Any) -> Array:
    table = np.where(pd.isna(table), np.nan, table) if table.dtype == object else table
    require(np.isin(table, [0, 1]), table, "allowed", "it must be True or False", columns)
    return table.astype(bool)


def _tuples(lists: Any) -> Array:
    shared: dict[tuple[Any, ...], tuple[Any, ...]] = {}  # Most rows repeat a few lists.
    return np.fromiter((shared.setdefault(t, t) for t in map(tuple, lists)), dtype=object)

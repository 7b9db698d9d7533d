"""Which choices each row allows, however the caller wrote it."""

import ast
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from reductions.core import Array, InputError, RowError, dense, is_frame, is_sparse
from reductions.core.checks import require
from reductions.data import limits
from reductions.data.candidates import with_flags_read
from reductions.data.features import as_pandas
from reductions.data.labels import (
    Matrix,
    column_labels,
    factorized,
    has_unnamed_columns,
    in_column_order,
    is_missing,
    places_of,
    positions,
    with_more,
)
from reductions.data.messages import folded, listed, quoted

Lists = Sequence[Sequence[str] | None]
"""For each row, its actions, or ``None`` if it has them all."""

ALL = "all"
SEPARATOR = re.compile(r"[,;|]|><")
_BRACKETS = re.compile(r"(?s)(?:array\(|c(?=\())?[\[({](.*?)[\])}]\)?")
_ANGLED = re.compile(r"(?:<[^<>]+>)+")
_NUMPY = re.compile(r"np\.\w+\(([^()]*)\)")
_ITEMS = {
    mark: re.compile(rf"""\s*+(?:"([^"]*)"|'([^']*)'|([^{mark}]+))""")
    for mark in (",", ";", "|", r"\n", r"\s")
}
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_FLAGS = dict.fromkeys(("1", "1.0", "true", "t", "yes", "y"), True)
_FLAGS |= dict.fromkeys(("0", "0.0", "false", "f", "no", "n"), False)


def is_all(allowed: Any) -> bool:
    """Whether the caller says that every row allows every choice."""
    return isinstance(allowed, str) and allowed == ALL


def as_column(allowed: Any) -> Array:
    """``allowed`` as a log holds it: flags by position, or else a tuple of labels for each row."""
    allowed = dense(allowed) if is_sparse(allowed) else as_pandas(allowed)
    if is_frame(allowed):
        flags = _flags(np.asarray(allowed), column_labels(allowed).tolist())
        if has_unnamed_columns(allowed):
            return flags
        names, bits = column_labels(allowed), np.ascontiguousarray(np.packbits(flags, axis=1))
        keys = bits.view(f"V{bits.shape[1]}").ravel()
        _, first, rows = np.unique(keys, return_index=True, return_inverse=True)
        return _tuples(names[each].tolist() for each in flags[first])[rows]
    if isinstance(allowed, str | Mapping) or not hasattr(allowed, "__len__"):
        raise InputError(f"allowed needs an entry for each row, not {allowed!r}")
    if len(allowed) and isinstance(next(iter(allowed)), str):  # Dask turns lists into text.
        codes, cells = factorized(np.asarray(allowed, dtype=object))
        lists = [*map(_unspelled, cells)]
        allowed = [lists[code] for code in codes.tolist()]
    if getattr(allowed, "ndim", 1) == 1 and (named := with_flags_read(allowed)):
        return _tuples(named)
    with suppress(ValueError):  # Lists that differ in length are no table.
        table = np.asarray(allowed.tolist() if hasattr(allowed, "iloc") else allowed)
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
    return np.fromiter(dict.fromkeys(chain(*dict.fromkeys(column.tolist()))), dtype=object)


def as_mask(allowed: Any, rows: int, classes: Array) -> Array:
    """A flag for each row and each of ``classes``. Every row must allow something."""
    if is_all(allowed):
        return np.ones((rows, len(classes)), dtype=bool)
    if is_frame(table := as_pandas(allowed)):
        ordered = in_column_order(table, classes, "allowed")
        mask = _flags(np.asarray(ordered), column_labels(ordered).tolist())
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
    codes, lists = factorized(column)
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
    if table.dtype == object:
        table = np.where(np.vectorize(is_missing)(table), np.nan, table)
    require(np.isin(table, [0, 1]), table, "allowed", "it must be True or False", columns)
    return table.astype(bool)


def _tuples(lists: Any) -> Array:
    shared: dict[tuple[Any, ...], tuple[Any, ...]] = {}  # Most rows repeat a few lists.
    return np.fromiter((shared.setdefault(t, t) for t in map(tuple, lists)), dtype=object)


def split(cell: str, known: Collection[str], *, by_blanks: bool) -> list[str]:
    """The names in ``a,b``, ``a; b``, ``a|b``, ``a b``, ``["a", "b"]``, ``<a><b>`` and the like."""
    if cell in known:
        return [cell]
    if _ANGLED.fullmatch(cell):
        return [*dict.fromkeys(cell[1:-1].split("><"))]
    return [*dict.fromkeys(_items(cell, by_blanks))]


def spelled_list(cell: Any) -> list[str] | None:
    """The items, with any repeats, if the ``cell`` is text that lists them in brackets."""
    return _items(cell, True) if isinstance(cell, str) and _BRACKETS.fullmatch(cell) else None


def _items(cell: str, by_blanks: bool) -> list[str]:
    if inside := _BRACKETS.fullmatch(cell):
        cell = _NUMPY.sub(r"\1", inside[1])
    bare = _QUOTED.sub("", cell)
    last = r"\s" if by_blanks or (bare != cell and not bare.strip()) else r"\n"
    mark = next((mark for mark in ",;|" if mark in bare), last)
    return [*filter(None, ("".join(groups).strip() for groups in _ITEMS[mark].findall(cell)))]


def _unspelled(cell: Any) -> Any:
    """The list that Python or NumPy printed as this text. Anything else stays as it is."""
    if not (isinstance(cell, str) and _BRACKETS.fullmatch(cell)):
        return cell
    with suppress(ValueError, SyntaxError, MemoryError, RecursionError):
        if "," in _QUOTED.sub("", cell):
            return ast.literal_eval(_NUMPY.sub(r"\1", cell))
    names = split(cell, (), by_blanks=True)
    return [name == "True" for name in names] if {*names} <= {"True", "False"} else names


def of_lists(lists: Lists, known: Sequence[str], where: str) -> Matrix:
    """True and False, with a column for each of ``known``, and then for each other name."""
    flat = np.array([*chain.from_iterable(filter(None, lists))], dtype=object)
    names = with_more(np.array(known, dtype=object), factorized(flat)[1], ordered=False)
    limits.check(len(lists) * len(names), limits.CELLS, "cells of allowed actions", where)
    mask, sizes = (
        np.zeros((len(lists), len(names)), dtype=bool),
        [len(each or ()) for each in lists],
    )
    mask[np.repeat(np.arange(len(lists)), sizes), places_of(flat, names)] = True
    mask[[each is None for each in lists]] = True
    return Matrix(names, mask)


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
    codes, spellings = factorized(cells)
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

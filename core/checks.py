"""Checks of data and arguments whose errors say where the fault is."""

import os
from collections.abc import Callable
from contextvars import ContextVar
from numbers import Integral, Real
from typing import Any

import numpy as np

from reductions.core.arrays import Array
from reductions.core.errors import InputError, RowError

__all__ = [
    "FEW_ROWS",
    "argument",
    "as_tuples",
    "count",
    "flag",
    "is_count",
    "is_finite",
    "is_share",
    "numbers",
    "require",
    "several",
    "size",
]

FEW_ROWS = 5
"""A mean of fewer rows than this is too like each of them to be saved."""
_LIMIT = "REDUCTIONS_MAX_ENTRIES"

Validator = Callable[[Any, Any, Any], None]


size_limit: ContextVar[int] = ContextVar("size_limit", default=500_000_000)


def size(entries: float, what: str) -> None:
    """Refuse, before it is built, a table that is too large.

    The limit is 500 million entries, or the environment variable ``REDUCTIONS_MAX_ENTRIES``.

    Args:
        entries: How many it would have.
        what: What the table is, for the message.

    Raises:
        InputError: If it is over the limit. A table of up to a million entries always passes.
    """
    if entries > 1e6 and entries > (limit := float(os.getenv(_LIMIT, size_limit.get()))):
        raise InputError(
            f"{what} would take {entries:,.0f} entries, over the limit of {limit:,.0f} ({_LIMIT}); "
            "use fewer classes, rows or subproblems"
        )


def require(good: Array, values: Array, name: str, rule: str, columns: Any = None) -> None:
    """Check every entry of an array, and report the first that fails.

    Args:
        good: Whether each entry is acceptable, in the shape of ``values``.
        values: The entries, in one or two dimensions.
        name: What to call an entry in the message.
        rule: Completes the sentence "NAME is VALUE, but ...".
        columns: Names for the columns of a two-dimensional array. By default, their numbers.

    Raises:
        RowError: With the row and column of the first bad entry.
    """
    if not good.all():
        row, *column = (int(i) for i in np.unravel_index(np.argmin(good), good.shape))
        value = np.asarray(values[(row, *column)]).tolist()
        named = column[:1] if columns is None else [list(columns)[column[0]]]
        raise RowError(f"{name} is {value!r:.80}, but {rule}", row, *named)


def numbers(values: Any, name: str, rule: str = "it must be a finite number") -> Array:
    """Convert to an array of finite floats, with at least one dimension.

    Args:
        values: Anything that NumPy reads as an array.
        name: What to call the values in a message.
        rule: Completes the message "NAME is VALUE, but ...".

    Raises:
        InputError: If an entry is no finite real number, or the rows differ in length.
    """
    columns = getattr(values, "columns", None)
    try:
        given = np.asarray(values)
    except ValueError as error:
        raise InputError(f"the rows of {name} differ in length") from error
    if given.dtype.kind == "c":
        raise InputError(f"Complex data not supported in {name}")
    try:
        floats = np.atleast_1d(given.astype(float, copy=False))
    except (TypeError, ValueError, OverflowError):
        given = np.atleast_1d(given)
        require(np.vectorize(_is_number)(given), given, name, rule, columns)
        raise
    require(np.isfinite(floats), floats, name, rule, columns)
    return floats


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError, OverflowError):
        return False
    return True


def argument(rule: str, accepts: Callable[[Any], bool]) -> Validator:
    """An attrs validator whose error names the class, the argument and the rule.

    Args:
        rule: Completes the message "ARGUMENT must be ...".
        accepts: Says whether a value is allowed.

    Returns:
        A function to pass as ``attrs.field(validator=...)``. It raises ``InputError``.
    """

    def validate(instance: Any, attribute: Any, value: Any) -> None:
        if not accepts(value):
            owner = type(instance).__name__
            raise InputError(f"{owner}: {attribute.name} must be {rule}, not {value!r}")

    return validate


def is_finite(value: Any) -> bool:
    """Whether ``value`` is a finite real number. ``True`` and ``False`` do not count."""
    return isinstance(value, Real) and not isinstance(value, bool) and abs(float(value)) < np.inf


def is_count(value: Any) -> bool:
    """Whether ``value`` is an integer of at least 1."""
    return is_finite(value) and isinstance(value, Integral) and int(value) >= 1


def is_share(value: Any) -> bool:
    """Whether ``value`` is a number from 0 to 1."""
    return is_finite(value) and bool(0 <= value <= 1)


several = argument("2 or more", lambda value: is_count(value) and value > 1)
"""An attrs validator that accepts an integer of at least 2."""
count = argument("a whole number of at least 1", is_count)
"""An attrs validator that accepts an integer of at least 1."""
flag = argument("True or False", lambda value: isinstance(value, bool | np.bool_))
"""An attrs validator that accepts ``True`` or ``False``."""


def as_tuples(value: Any) -> Any:
    """``value`` with its lists and arrays turned into nested tuples.

    Use it as an attrs converter, so that a reduction with such an argument hashes and compares.
    """
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return tuple(map(as_tuples, value)) if isinstance(value, list | tuple) else value

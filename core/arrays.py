"""Array helpers that work on any table of features without importing its library."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from reductions.core.errors import InputError

Array: TypeAlias = NDArray[Any]
"""A NumPy array of any type."""
Features: TypeAlias = Any
"""An array, a sparse matrix, a data frame or a `Composite`. Only base learners look inside."""


class Composite(ABC):
    """Features made of several tables, such as contexts and the actions that they are offered."""

    @property
    @abstractmethod
    def tables(self) -> tuple[Features, ...]:
        """The first has a row for each example. The others are catalogues that those refer to."""

    @abstractmethod
    def with_tables(self, tables: Sequence[Features]) -> Self:
        """The same references, with other columns in the ``tables``."""

    @property
    @abstractmethod
    def longest(self) -> int:
        """The most choices that any row has."""

    @abstractmethod
    def uses(self) -> tuple[Array, ...]:
        """For each of the ``tables``, how many of the examples refer to each of its rows."""

    @abstractmethod
    def trimmed(self) -> Self:
        """The same examples, with only the rows of the catalogues that they refer to."""

    @abstractmethod
    def references(self) -> list[list[tuple[int, int]]]:
        """For each example, the table and the row of everything that it refers to, in order."""


def tables_of(X: Features) -> tuple[Features, ...]:
    """The tables that ``X`` is made of. The first has a row for each example."""
    return X.tables if isinstance(X, Composite) else (X,)


def with_tables(X: Features, tables: Sequence[Features]) -> Features:
    """``X`` with ``tables`` in place of its `tables_of`."""
    return X.with_tables(tables) if isinstance(X, Composite) else tables[0]


def choices_in(X: Features, k: int) -> int:
    """How many choices the rows of ``X`` have at most, in a problem of size ``k``."""
    return X.longest if isinstance(X, Composite) else k


def is_frame(X: Features) -> bool:
    """Whether ``X`` is a data frame."""
    return hasattr(X, "columns")


def is_sparse(X: Features) -> bool:
    """Whether ``X`` is a SciPy sparse matrix or array."""
    return hasattr(X, "tocsr")


def take_rows(X: Features, rows: Array) -> Features:
    """Select rows of a table, keeping its type and column names.

    Args:
        X: An array, a sparse matrix or a data frame.
        rows: Row positions, which may repeat.

    Returns:
        Those rows. If they are all the rows in order, this is ``X`` itself, so do not write to it.
    """
    is_built = not hasattr(X, "factors")  # Interactions are built by taking rows.
    if len(rows) == X.shape[0] and is_built and np.array_equal(rows, np.arange(len(rows))):
        return X
    return gather(X, rows)


def gather(X: Features, rows: Array) -> Features:
    """A copy of the rows of ``X`` at the positions ``rows``; compare ``take_rows``."""
    if type(X) is np.ndarray and X.flags.c_contiguous and rows.dtype != bool:
        return X.take(rows, axis=0)  # Twice as fast as indexing, but it would copy other layouts.
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def dense(values: Any) -> Array:
    """``values`` as an array, even if they are a sparse matrix or a frame."""
    return np.asarray(values.toarray() if is_sparse(values) else values)


def sum_by(group: Array, values: Array, count: int) -> Array:
    """Add up values by group.

    Args:
        group: Each row's group, from 0 to ``count − 1``.
        values: A number or a vector for each row.
        count: The number of groups.

    Returns:
        One sum for each group, which is 0 for a group without rows.

    Examples:
        >>> sum_by(np.array([0, 2, 0]), np.array([1.0, 2.0, 3.0]), 3).tolist()
        [4.0, 0.0, 2.0]
    """
    if values.ndim == 1:
        return np.bincount(group, values, count).astype(float, copy=False)
    width = values.shape[1]
    cells = (group[:, None] * width + np.arange(width)).ravel()
    return sum_by(cells, values.ravel(), count * width).reshape(count, width)


def order_of(ids: Array) -> Array:
    """The positions that sort ``ids``, which are non-negative integers, keeping ties in order.

    It takes linear time if they are below 65,536, because NumPy then uses a radix sort.
    """
    return np.argsort(ids.astype(np.min_scalar_type(ids.max(initial=0))), kind="stable")


def groups(group: Array) -> Iterator[tuple[int, Array]]:
    """Each id that occurs in ``group``, with the positions where it does, both ascending."""
    if len(group):
        order = order_of(group)
        ids = group.take(order)
        starts = [0, *((ids[1:] != ids[:-1]).nonzero()[0] + 1).tolist()]
        for start, stop in pairwise([*starts, len(ids)]):
            yield int(ids[start]), order[start:stop]


def divide(numerator: Any, denominator: Any) -> Array:
    """``numerator / denominator`` entry by entry, with 0 where the denominator is 0."""
    return np.asarray(numerator / np.where(denominator == 0, np.inf, denominator))


def derive_seed(seed: int, *path: int) -> int:
    """An independent seed for one call or task, the same whichever worker asks.

    Args:
        seed: The seed that the caller was given.
        *path: Non-negative integers that identify the use, such as a call's and a task's number.

    Returns:
        An integer below ``2**32``.
    """
    return int(np.random.SeedSequence(seed, spawn_key=path).generate_state(1)[0])


def random_seed(random_state: Any) -> int:
    """A seed from ``random_state``: an integer, a ``RandomState``, or ``None`` for NumPy's own."""
    if isinstance(random_state, int | np.integer) and 0 <= random_state < 2**32:
        random_state = np.random.RandomState(random_state)
    source = np.random if random_state is None else random_state
    if not hasattr(source, "randint"):
        wanted = "an integer from 0 to 2³²−1 or a RandomState"
        raise InputError(f"random_state is {wanted}, not {random_state!r}")
    return int(source.randint(2**31 - 1))

"""Small things that stand for many rows, and that add up with ``+``."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import attrs
import numpy as np

from reductions.core import Array, gather, is_frame, is_sparse


class Sums(dict[Any, Any]):
    """Several figures that add up, each under its name. One that is absent adds nothing."""

    def __add__(self, other: Sums) -> Sums:
        return Sums({name: _plus(self.get(name), other.get(name)) for name in self | other})


def _plus(one: Any, other: Any) -> Any:
    return other if one is None else one if other is None else one + other


def total_of(values: Iterable[Any]) -> Any:
    """The sum of those that are not ``None``, or else ``None``."""
    return reduce(_plus, values, None)


@attrs.frozen(eq=False)
class First:
    """The ``value`` that the first rows gave."""

    value: Any

    def __add__(self, other: First) -> First:
        return self


@attrs.frozen
class Span:
    """The least and the greatest of some numbers: ``low`` and ``high``."""

    low: float = np.inf
    high: float = -np.inf

    @classmethod
    def of(cls, values: Any) -> Span:
        """That of the ``values``, of which there may be none."""
        return cls(float(np.min(values)), float(np.max(values))) if np.size(values) else cls()

    def __add__(self, other: Span) -> Span:
        return Span(min(self.low, other.low), max(self.high, other.high))

    @property
    def width(self) -> float:
        """The distance between the two, or 0 if there were no numbers."""
        return max(self.high - self.low, 0.0)


@attrs.frozen(eq=False)
class Seen:
    """The ``values`` that occur, in the order in which they first do."""

    values: tuple[Any, ...]

    def __add__(self, other: Seen) -> Seen:
        return Seen(tuple(dict.fromkeys(self.values + other.values)))


@attrs.frozen(eq=False)
class Drawn:
    """The ``size`` rows of some ``tables`` whose ``keys`` are least. Random keys make a sample."""

    size: int
    keys: Array
    tables: tuple[Any, ...]

    @classmethod
    def of(cls, size: int, keys: Array, *tables: Any) -> Drawn:
        rows = np.sort(np.argpartition(keys, size)[:size] if len(keys) > size else range(len(keys)))
        return cls(size, keys[rows.astype(np.intp)], tuple(taken(t, rows) for t in tables))

    def __add__(self, other: Drawn) -> Drawn:
        tables = map(stacked, zip(self.tables, other.tables, strict=True))
        return Drawn.of(self.size, np.concatenate([self.keys, other.keys]), *tables)


@attrs.frozen(eq=False)
class RepresentativeRows:
    """The few rows of some ``tables`` that ``pick`` chooses, such as the first with each label."""

    pick: Callable[..., Array]
    tables: tuple[Any, ...]

    @classmethod
    def of(cls, pick: Callable[..., Array], *tables: Any) -> RepresentativeRows:
        rows = np.unique(np.append(0, pick(*tables)))
        return cls(pick, tuple(taken(table, rows) for table in tables))

    def __add__(self, other: RepresentativeRows) -> RepresentativeRows:
        return self.of(self.pick, *map(stacked, zip(self.tables, other.tables, strict=True)))


def random_keys(rows: int, *seeds: int) -> Array:
    return np.random.default_rng(seeds).random(rows)


def taken(table: Any, rows: Array) -> Any:
    """A copy of some rows of features or outcomes. What is the same for all rows stays as it is."""
    if isinstance(table, Mapping) and not is_sparse(table):
        return {name: taken(column, rows) for name, column in table.items()}
    return gather(table, rows.astype(np.intp)) if getattr(table, "ndim", 0) else table


def stacked(tables: Sequence[Any]) -> Any:
    """The rows of several tables of one sort, which have the same columns, as one table."""
    first = tables[0]
    if len(tables) == 1 or first is None:
        return first
    if hasattr(type(first), "stacked"):
        return type(first).stacked(tables)
    if is_frame(first) or hasattr(first, "iloc"):
        import pandas as pd

        return pd.concat([each for each in tables if len(each)] or [first])
    if any(map(is_sparse, tables)):
        from scipy import sparse

        return sparse.vstack([*map(sparse.csr_matrix, tables)], format="csr")
    if names := first.dtype.names:
        return packed({name: stacked([each[name] for each in tables]) for name in names})
    if len({each.dtype.kind in "SU" for each in tables}) > 1:  # NumPy would make text of numbers.
        tables = [each.astype(object) for each in tables]
    return np.concatenate(tables)


def packed(columns: Mapping[str, Array]) -> Array:
    """A structured array with these ``columns`` as its fields."""
    rows = len(next(iter(columns.values())))
    table = np.empty(rows, [(name, each.dtype, each.shape[1:]) for name, each in columns.items()])
    for name, column in columns.items():
        table[name] = column
    return table

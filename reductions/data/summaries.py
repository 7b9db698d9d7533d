"""Small things that stand for many rows, and that add up with ``+``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from reductions.core import Array, is_sparse, take_rows
from reductions.data.targets import LabelSets


@attrs.frozen
class Span:
    """The least and the greatest of some numbers."""

    low: float = np.inf
    high: float = -np.inf

    @classmethod
    def of(cls, values: Any) -> Span:
        return cls(float(np.min(values)), float(np.max(values))) if np.size(values) else cls()

    def __add__(self, other: Span) -> Span:
        return Span(min(self.low, other.low), max(self.high, other.high))

    @property
    def width(self) -> float:
        return max(self.high - self.low, 0.0)


@attrs.frozen(eq=False)
class Seen:
    """The values that occur, in the order in which they first do."""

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


def random_keys(rows: int, *seeds: int) -> Array:
    return np.random.default_rng(seeds).random(rows)


def taken(table: Any, rows: Array) -> Any:
    """A copy of some rows of features or outcomes, which does not keep the others alive."""
    if table is None:
        return None
    rows = rows.astype(np.intp)
    return table.take(rows) if isinstance(table, LabelSets) else take_rows(table, rows).copy()


def stacked(tables: Sequence[Any]) -> Any:
    """Features or outcomes of one sort, one below the other."""
    first = tables[0]
    if len(tables) == 1 or first is None:
        return first
    if isinstance(first, LabelSets):
        return attrs.evolve(first, indicator=stacked([each.indicator for each in tables]))
    if hasattr(first, "iloc"):
        return pd.concat([each for each in tables if len(each)] or [first])
    if any(map(is_sparse, tables)):
        return sparse.vstack(tables, format="csr")
    if len({each.dtype.kind in "SU" for each in tables}) > 1:  # NumPy would make text of numbers.
        tables = [each.astype(object) for each in tables]
    return np.concatenate(tables)

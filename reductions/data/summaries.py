"""Small things that stand for many rows, and that add up with ``+``."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from reductions.core import Array, gather
from reductions.data import joining, limits
from reductions.data.cells import concatenated
from reductions.data.logs import has_masks, is_continuous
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


@attrs.frozen(eq=False)
class Witnesses:
    """The few rows of some ``tables`` that ``pick`` chooses, such as the first with each label."""

    pick: Callable[..., Array]
    tables: tuple[Any, ...]

    @classmethod
    def of(cls, pick: Callable[..., Array], *tables: Any) -> Witnesses:
        rows = np.unique(np.append(0, pick(*tables)))
        return cls(pick, tuple(taken(table, rows) for table in tables))

    def __add__(self, other: Witnesses) -> Witnesses:
        return Witnesses.of(self.pick, *map(stacked, zip(self.tables, other.tables, strict=True)))


def firsts(labels: Array) -> Array:
    """The row in which each label first occurs."""
    rows = np.unique(pd.factorize(labels)[0], return_index=True)[1]
    limits.check(len(rows), limits.ACTIONS, "actions or classes", "y")
    return rows


def ends(values: Array) -> Array:
    """The rows of the least and the greatest value."""
    return np.array([values.argmin(), values.argmax()])


def telling_rows(log: Array) -> Array:
    """Rows of a checked log that have every action, logged or allowed, and every extreme."""
    fields = set(log.dtype.names or ())
    numbers = fields & {"reward", "propensity", "density", "low", "high"}
    rows = [(ends if is_continuous(log) else firsts)(log["action"])]
    rows += [ends(log[name]) for name in numbers if log[name].dtype.kind == "f"]
    if has_masks(log) and log["allowed"].ndim == 1:
        named = {label: row for row in firsts(log["allowed"]) for label in log["allowed"][row]}
        rows.append(np.fromiter(named.values(), np.intp))
    return np.concatenate(rows)


def random_keys(rows: int, *seeds: int) -> Array:
    return np.random.default_rng(seeds).random(rows)


def taken(table: Any, rows: Array) -> Any:
    """A copy of some rows of features or outcomes, which does not keep the others alive."""
    if table is None:
        return None
    rows = rows.astype(np.intp)
    return (
        table.take(rows) if isinstance(table, LabelSets | pa.ChunkedArray) else gather(table, rows)
    )


def stacked(tables: Sequence[Any]) -> Any:
    """Features or outcomes of one sort, one below the other."""
    first = tables[0]
    if len(tables) == 1 or first is None:
        return first
    if isinstance(first, LabelSets):
        return attrs.evolve(first, indicator=stacked([each.indicator for each in tables]))
    if isinstance(first, pa.ChunkedArray):
        return concatenated(tables)
    if hasattr(first, "iloc"):  # The index is kept, to tell the rows by.
        return pd.concat([each for each in tables if len(each)] or [first])
    if len({each.dtype.kind in "SU" for each in tables}) > 1:  # NumPy would make text of numbers.
        tables = [each.astype(object) for each in tables]
    return joining.stacked(tables)

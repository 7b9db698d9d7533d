"""Learns from partitions the encoder that the whole table would give, and draws samples of them."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen
from sklearn.utils import check_random_state

from reductions.core import Array, Features, InputError, is_frame, is_sparse
from reductions.core.checks import is_count
from reductions.data import frames
from reductions.data.cells import is_text, without_gaps
from reductions.data.column_encoders import Census
from reductions.data.dask_partitions import as_partitions, is_partitioned
from reductions.data.encoder import Encoder
from reductions.data.features import contexts_of
from reductions.data.partitions import Part, Partitions, Sums
from reductions.data.scaling import Scaler
from reductions.data.summaries import Drawn, Seen, random_keys
from reductions.data.times import day_orders_in

_CELLS_FOR_A_TYPE = 2000


def sample_rows(X: Any, y: Any, n: int, *, random_state: Any = 0) -> tuple[Any, Any]:
    """Draw rows of Dask frames or arrays at random, for a learner that needs its rows in memory.

    Args:
        X: The features, as a Dask frame or array.
        y: The outcomes, partitioned in any way or in memory.
        n: How many rows to draw, without replacement. If there are no more, all are taken.
        random_state: The same seed draws the same rows from the same partitions.

    Returns:
        ``X`` and ``y`` in memory, with the rows in their order.
    """
    if not is_count(n):
        raise InputError(f"n must be a whole number of rows, at least 1, not {n!r}")
    if not is_partitioned(X):
        raise InputError(f"X must be a Dask frame or array, not a {type(X).__name__}")
    seed = int(check_random_state(random_state).randint(2**31 - 1))
    drawn = as_partitions(X, y).total(
        lambda part: Drawn.of(n, random_keys(part.X.shape[0], seed, part.number), part.X, part.y)
    )
    if drawn is None:
        raise InputError("X has no rows")
    return drawn.tables[0], drawn.tables[1]


def survey(part: Part) -> Sums:
    """What `encoder_for` needs from a first pass. That is all, if every column holds numbers."""
    if not is_frame(X := contexts_of(part.X)):
        return Sums(columns=Seen((X.shape[1:],)))
    keys = random_keys(len(X), part.number)
    found = Sums(columns=Seen((tuple(X.columns),)), few=Drawn.of(_CELLS_FOR_A_TYPE, keys, X))
    for place, (_, column) in enumerate(X.items()):
        if column.dtype.kind in "biuf":
            found[place] = Sums(census=Census.of(column, "number"))
            continue
        cells = frames.as_columns(column)[str(column.name)]
        filled = np.asarray((without_gaps(cells) if is_text(cells) else cells).is_valid())
        found[place] = Sums(
            cells=Drawn.of(_CELLS_FOR_A_TYPE, keys[filled], column[filled]),
            day_orders=Seen(tuple(day_orders_in(cells))),
            categories=int(column.dtype == "category"),
        )
    return found


def encoder_for(data: Partitions, surveyed: Sums, *, scaled: bool, takes_sparse: bool) -> Encoder:
    """As `Encoder.fit` on all the ``data``, given the total of their `survey`."""
    first, *others = surveyed["columns"].values
    if others:
        raise InputError(f"the partitions differ in their columns: {[*first]} and {[*others[0]]}")
    encoder = Encoder()
    if "few" in surveyed:
        counted = {place: surveyed[place].get("census") for place in range(len(first))}
        few = surveyed["few"].tables[0]
        kinds = {
            place: _reading(surveyed[place], few.iloc[:, place])
            for place in counted
            if "cells" in surveyed[place]
        }
        counted |= data.total(partial(_censuses, kinds)) if kinds else {}
        encoder = Encoder.of(list(counted.values()), takes_sparse)
    if not scaled:
        return encoder
    spread = data.total(lambda part: _Spread.of(encoder._parts(contexts_of(part.X))[0]))
    return evolve(encoder, scaler=spread.scaler())


def _reading(found: Sums, few: pd.Series[Any]) -> tuple[Any, bool | None]:
    """The type of a column that is not all stored as numbers, and the order of its dates."""
    cells = found["cells"].tables[0]
    if not len(cells) or ("census" in found and found["census"].filled):
        cells = few  # Those of the parts that hold only numbers count too.
    orders = found["day_orders"].values
    kind = "text" if found["categories"] else frames.type_of(cells)
    return kind, orders[0] if len(orders) == 1 else None


def _censuses(kinds: dict[int, Any], part: Part) -> Sums:
    X = contexts_of(part.X)
    return Sums({at: Census.of(X.iloc[:, at], *kind) for at, kind in kinds.items()})


@frozen(eq=False)
class _Spread:
    """For each feature, what `Scaler.of` looks at."""

    rows: int
    mean: Array
    squares: Array
    low: Array
    high: Array
    is_flag: Array
    is_sparse: bool

    @classmethod
    def of(cls, X: Features) -> _Spread:
        rows, sparse = X.shape[0], is_sparse(X)
        X = abs(X).max(axis=0).toarray().reshape(1, -1) if sparse else X
        squares, is_flag = rows * X.var(axis=0, dtype=float), ((X == 0) | (X == 1)).all(axis=0)
        return cls(rows, X.mean(axis=0, dtype=float), squares, X.min(0), X.max(0), is_flag, sparse)

    def __add__(self, other: _Spread) -> _Spread:
        rows, gap = self.rows + other.rows, other.mean - self.mean
        return _Spread(
            rows,
            self.mean + gap * other.rows / rows,
            self.squares + other.squares + gap**2 * self.rows * other.rows / rows,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.is_flag & other.is_flag,
            self.is_sparse,
        )

    def scaler(self) -> Scaler:
        if self.is_sparse:
            return Scaler(np.zeros(len(self.high)), np.where(self.high > 0, self.high, 1.0))
        # Two rows with the same spread, unless the scale does not depend on it.
        deviation = np.sqrt(self.squares / self.rows)
        ends = np.where(self.is_flag, [self.low, self.high], [-deviation, deviation])
        return evolve(Scaler.of(ends * (self.high > self.low)), centre=self.mean)

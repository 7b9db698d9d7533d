"""Recognises a model's training rows in any order, from a few hashes that the model keeps."""

from typing import Any

import numpy as np
import pandas as pd

from reductions.core import Array, Features, is_frame, is_sparse, take_rows
from reductions.data.features import contexts_of
from reductions.data.logs import is_feedback

_PROBES = 256
_MOST_COLUMNS = 64
_STANDARD_ERRORS = 4
_SAME_OUTCOMES = 0.9
"""Below this share, familiar features mean the same users logged again, which flatters nothing."""


def fingerprint(X: Features, y: Any) -> Array:
    """The hashes of some evenly spaced rows: of their features, and of the whole rows."""
    rows = np.unique(np.linspace(0, X.shape[0] - 1, _PROBES).astype(np.intp))
    return hashes_of(take_rows(contexts_of(X), rows), y[rows] if is_feedback(y) else None)


def overlaps(probes: Array, X: Features, y: Any) -> bool:
    """Whether more of a fingerprint's rows are among these than could be by chance.

    Rows with few distinct values recur in any sample. A training row is then as likely to be among
    new rows as one of those is to be among the others, which gives the rate to beat.
    """
    hashes = hashes_of(contexts_of(X), y if is_feedback(y) else None)
    counts = (np.unique(each, return_counts=True)[1] for each in hashes)
    repeats = np.array([each[each > 1].sum() for each in counts])
    return is_beyond_chance(np.array([*map(np.isin, probes, hashes)]), repeats, hashes.shape[1])


def is_beyond_chance(is_met: Array, repeats: Array, rows: int) -> bool:
    """Given which probes were met, and how many of so many ``rows`` have a twin, by either hash."""
    # Both rates are estimates. One more repeat than was seen keeps a rate of 0 from being certain.
    rate = (repeats[1] + 1) / (rows + 2)
    error = np.sqrt(rate * (1 - rate) * (1 / is_met.shape[1] + 2 / rows))
    by_features, by_rows = is_met.mean(axis=1) - repeats / rows
    return bool(by_rows > max(_STANDARD_ERRORS * error, _SAME_OUTCOMES * by_features))


def hashes_of(X: Features, log: Array | None) -> Array:
    features = _of_sparse(X) if is_sparse(X) else _of_columns(_columns(X))
    outcomes = features if log is None else _of_columns([log["action"], log["reward"]])
    return np.stack([features, pd.util.hash_array(features) + outcomes])


def _columns(X: Features) -> list[Any]:
    if X.ndim == 1:
        return [X]
    places = range(0, X.shape[1], 1 + (X.shape[1] - 1) // _MOST_COLUMNS)
    return [X.iloc[:, j] if is_frame(X) else X[:, j] for j in places]


def _of_columns(columns: list[Any]) -> Array:
    total = np.zeros(len(columns[0]), dtype=np.uint64)
    for column in map(np.asarray, columns):
        if column.dtype.kind in "mM":  # Libraries differ in their unit of time.
            column = column.astype(f"{column.dtype.kind}8[s]")
        is_number = column.dtype.kind in "biuf"
        values = _rounded(column) if is_number else np.frompyfunc(str, 1, 1)(column)
        total = pd.util.hash_array(total) + pd.util.hash_array(values)
    return total


def _of_sparse(X: Features) -> Array:
    cells = _of_columns([X.indices, X.data]) * (X.data != 0)
    totals = np.append(np.uint64(0), cells.cumsum())
    return np.asarray(totals[X.indptr[1:]] - totals[X.indptr[:-1]])


def _rounded(numbers: Array) -> Array:
    """In single precision, so that a row is the same row after a trip through a text file."""
    with np.errstate(over="ignore"):
        single = numbers.astype(np.float32) + np.float32(0)
    return single if np.isfinite(single).all() else np.nan_to_num(single)

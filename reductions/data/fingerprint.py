"""Recognises a model's training rows in any order, from a few hashes that the model keeps."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import Array, Features, is_sparse, tables_of
from reductions.data.summaries import Drawn, random_keys
from reductions.data.table import Text, TypedTable

_PROBES = 256
_MOST_COLUMNS = 64
_ROWS_IN_A_DIGEST = 500
_STANDARD_ERRORS = 4
_SAME_OUTCOMES = 0.9
"""Below this share, familiar features mean the same users logged again, which flatters nothing."""


@frozen(eq=False)
class Fingerprint:
    """What a model keeps of its training rows.

    Attributes:
        probes: The hashes of some rows: of their features, and of the whole rows.
        digest: A number by which to recognise a whole log, even one with very few values.
        by_pandas: Whether text is hashed as pandas does it, as in model formats 1 and 2.
    """

    probes: Array | None = None
    digest: int | None = None
    by_pandas: bool = False

    def drawn(self, X: Features, outcomes: Sequence[Array], number: int) -> Drawn:
        """The probes that the batch with this number offers. These add up."""
        rows = Drawn.of(_PROBES, random_keys(X.shape[0], number), tables_of(X)[0], *outcomes)
        return evolve(rows, tables=(self.hashes(rows.tables[0], rows.tables[1:]).T,))

    def with_probes(self, drawn: Drawn) -> Fingerprint:
        """Half of the probes are always those of the latest rows."""
        new, old = drawn.tables[0].T, self.probes
        return evolve(self, probes=new if old is None else np.hstack([old[:, ::2], new[:, ::2]]))

    def hashes(self, X: Features, outcomes: Sequence[Array]) -> Array:
        X = tables_of(X)[0]
        features = self._of_sparse(X) if is_sparse(X) else self._of_columns(_columns(X))
        whole = self._of_columns(outcomes) if outcomes else features
        return np.stack([features, mixed(features) + whole])

    def _of_columns(self, columns: Sequence[Any]) -> Array:
        total = np.zeros(len(columns[0]), dtype=np.uint64)
        for column in map(np.asarray, columns):
            if column.dtype.kind in "mM":  # Libraries differ in their unit of time.
                column = column.astype(f"{column.dtype.kind}8[s]")
            is_number = column.dtype.kind in "biuf"
            total = mixed(total) + (mixed(_rounded(column)) if is_number else self._of_text(column))
        return total

    def _of_text(self, column: Array) -> Array:
        text: Any = np.frompyfunc(str, 1, 1)(column)
        if self.by_pandas:
            import pandas as pd

            return np.asarray(pd.util.hash_array(text))
        sums = (zlib.crc32(each.encode(errors="replace")) for each in text)
        return mixed(np.fromiter(sums, np.uint64, len(text)))

    def _of_sparse(self, X: Features) -> Array:
        cells = self._of_columns([X.indices, X.data]) * (X.data != 0)
        totals = np.append(np.uint64(0), cells.cumsum())
        return np.asarray(totals[X.indptr[1:]] - totals[X.indptr[:-1]])


def digest_of(outcomes: Sequence[Array]) -> int | None:
    if not outcomes:
        return None
    step = 1 + len(outcomes[0]) // _ROWS_IN_A_DIGEST
    sample = [*zip(*(column[::step].tolist() for column in outcomes), strict=True)]
    return zlib.crc32(repr((len(outcomes[0]), sample)).encode())


def is_beyond_chance(is_met: Array, repeats: Array, rows: int) -> bool:
    """Whether more probes were met than could be by chance, by the hash of features or of rows.

    Rows with few distinct values recur in any sample. A training row is then as likely to be among
    new rows as one of those is to have a twin, as ``repeats`` of so many ``rows`` do.
    """
    # Both rates are estimates. One more repeat than was seen keeps a rate of 0 from being certain.
    rate = (repeats[1] + 1) / (rows + 2)
    error = np.sqrt(rate * (1 - rate) * (1 / is_met.shape[1] + 2 / rows))
    by_features, by_rows = is_met.mean(axis=1) - repeats / rows
    return bool(by_rows > max(_STANDARD_ERRORS * error, _SAME_OUTCOMES * by_features))


def _columns(X: Features) -> list[Any]:
    if X.ndim == 1:
        return [X]
    places = range(0, X.shape[1], 1 + (X.shape[1] - 1) // _MOST_COLUMNS)
    if isinstance(X, TypedTable):
        columns = [*X.values.values()][:: places.step]
        return [each.to_numpy() if isinstance(each, Text) else each for each in columns]
    return [X.iloc[:, j] if hasattr(X, "iloc") else X[:, j] for j in places]


def mixed(values: Array) -> Array:
    """The bits of each number, spread over 64 by the last step of SplitMix64."""
    bits = values.view(f"u{values.itemsize}").astype(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits


def _rounded(numbers: Array) -> Array:
    """In single precision, so that a row is the same row after a trip through a text file."""
    with np.errstate(over="ignore"):
        single = numbers.astype(np.float32) + np.float32(0)
    return single if np.isfinite(single).all() else np.nan_to_num(single)

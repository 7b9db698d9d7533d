"""Recognises many of a model's training rows together, in any order, but no single one of them.

Each row sets one bit of a table that has about eight bits for each row, so at least one in thirteen
of all the rows that training never met finds its bit set too. That hides which rows were there.
A sample in which far more bits than that are set holds training rows.
"""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from reductions.core import Array, Features, block_slices, is_sparse, tables_of
from reductions.data.candidates import Candidates
from reductions.data.labels import factorized, identity, is_missing
from reductions.data.table import Text, TypedTable

_BITS_A_ROW, _MOST_BITS = 6, 2**17
"""Past that size, the table covers only the rows whose hashes are least."""
_MOST_KEYS = _MOST_BITS // 4
_MOST_COLUMNS = 64
_ROWS_IN_A_CHECKSUM, _MOST_CHECKSUMS = 50, 400
_FEW_CASES = 32
_EVIDENCE = 14
"""Minus the logarithm of the chance that new rows are taken for training's."""
_LOW_HALF = 2**32 - 1


@frozen(eq=False)
class Hashed:
    """Some rows, by a sample of their distinct hashes. These add up.

    Attributes:
        rows: How many there are.
        checksum: The sum of all their hashes.
        keys: The least hashes: 32 bits of the features, 12 of any action, and 20 of the whole row.
        counts: How many rows have each.
        rewards: The hash of the last of its outcomes.
    """

    rows: int
    checksum: int
    keys: Array
    counts: Array
    rewards: Array

    @classmethod
    def of(cls, features: Array, whole: Array, actions: Any = 0, rewards: Any = 0) -> Hashed:
        """From the hashes of each row's features, of all of it, and of its outcomes."""
        keys = features >> 32 << 32 | np.uint64(actions) >> 52 << 20 | whole >> 44
        rewards = np.broadcast_to(np.uint64(rewards), len(keys))
        return cls(len(keys), int(mixed(keys).sum()), *_least(keys, np.ones(len(keys)), rewards))

    def __add__(self, other: Hashed) -> Hashed:
        both = (
            np.append(getattr(self, name), getattr(other, name))
            for name in ("keys", "counts", "rewards")
        )
        checksum = (self.checksum + other.checksum) % 2**64
        return Hashed(self.rows + other.rows, checksum, *_least(*both))


def _least(keys: Array, counts: Array, rewards: Array) -> tuple[Array, Array, Array]:
    if len(keys) > 2 * _MOST_KEYS:  # Sorting alone is quick, and shows which are not needed.
        ordered = np.sort(keys)
        kept = keys <= ordered[np.append(True, ordered[1:] > ordered[:-1])][:_MOST_KEYS][-1]
        keys, counts, rewards = keys[kept], counts[kept], rewards[kept]
    keys, first, place = np.unique(keys, return_index=True, return_inverse=True)
    return keys[:_MOST_KEYS], np.bincount(place, counts)[:_MOST_KEYS], rewards[first[:_MOST_KEYS]]


@frozen(eq=False)
class Fingerprint:
    """What a model keeps of its training rows.

    Attributes:
        bits: Two packed tables, which the rows' features and the whole rows have set.
        level: The features' table is the start of one with ``2**level`` bits.
        rows: How many there were.
        repeats: About how many of them were the same as an earlier one.
        checksum: The low half of the sum of their hashes.
        checksums: The high half of that of each large batch. No difference gives a row's hash.
        is_old: Whether rows are hashed as in model formats 1 and 2.
    """

    bits: Array = field(factory=lambda: np.zeros((2, 1), np.uint8))
    level: int = 3
    rows: int = 0
    repeats: float = 0.0
    checksum: int = 0
    checksums: tuple[int, ...] = ()
    is_old: bool = False

    def hashed(self, X: Features, outcomes: Sequence[Array], counts: Any = slice(None)) -> Hashed:
        """The rows of ``X`` with these columns of ``outcomes``: all, or those that ``counts``."""
        own = [mixed(_bits(column) + np.uint64(n)) for n, column in enumerate(outcomes)]
        if self.is_old:
            features, whole = _old_hashes(tables_of(X)[0], outcomes)
            return Hashed.of(features[counts], whole[counts], 0, [whole, *own][-1][counts])
        if isinstance(X, Candidates):  # Their labels may be only places in one file.
            rows = np.arange(len(X))
            first = 0 if X.offers_all else _of_rows(X.actions)[X.item(rows, 0 * rows)]
            features, own = mixed(_of_rows(X.contexts) + first), own[-1:]
        else:
            features = _of_rows(X)
        whole, padded = mixed(sum(own, features)), [features, features, *own]
        return Hashed.of(*(each[counts] for each in (features, whole, *padded[-2:])))

    def after(self, new: Hashed) -> Fingerprint:
        """The fingerprint that has these rows too."""
        tables = np.unpackbits(self.bits, axis=1)
        sampled, places = self._places(new.keys, self.level)
        unmet = np.sum(tables[1, places[1]] == 0) / max(1 - tables[1].mean(), 0.01)
        rows = new.counts[sampled].sum()
        repeats = self.repeats + new.rows * (1 - unmet / rows if rows else self._share_repeated)
        level = max(self.level, int(_BITS_A_ROW * (self.rows + new.rows - repeats)).bit_length())
        for _ in range(self.level, level):  # A row's next bit is one of two, so both are set.
            tables = np.stack([tables[0].repeat(2), np.tile(tables[1], 2)])[:, :_MOST_BITS]
        tables[[[0], [1]], self._places(new.keys, level)[1]] = 1
        checksums = self.checksums + (new.checksum >> 32,) * (new.rows >= _ROWS_IN_A_CHECKSUM)
        return evolve(
            self,
            bits=np.packbits(tables, axis=1),
            level=level,
            rows=self.rows + new.rows,
            repeats=float(repeats),
            checksum=(self.checksum + new.checksum) & _LOW_HALF,
            checksums=checksums[-_MOST_CHECKSUMS:],
        )

    def recognises(self, new: Hashed) -> bool:
        """Whether more of these rows were in training than chance explains."""
        if not (self.rows and new.rows):
            return False
        if len(np.unique(new.keys >> 20)) == len(new.keys) <= min(_FEW_CASES, new.rows / 5):
            return False  # A few cases that always turn out alike have no luck to flatter.
        if new.checksum & _LOW_HALF == self.checksum or new.checksum >> 32 in self.checksums:
            # With very few distinct rows, another sample may have just as many of each.
            return bool(np.log(2 * np.pi * np.sort(new.counts)[:-1]).sum() / 2 > _EVIDENCE)
        tables, (sampled, places) = (
            np.unpackbits(self.bits, axis=1),
            self._places(new.keys, self.level),
        )
        hits, filled = np.take_along_axis(tables, places, 1), tables.mean(axis=1)
        counts, rewards = new.counts[sampled], new.rewards[sampled]
        if not (is_single := counts == 1).any() or _are_logged_again(hits, filled, rewards):
            return False
        chance = filled[1] + (1 - filled[1]) * self._recurring(counts, new.rows, filled[1])
        return _evidence(hits[1, is_single].mean(), chance) * int(is_single.sum()) > _EVIDENCE

    @property
    def _share_repeated(self) -> float:
        return max(self.repeats, 0) / max(self.rows, 1)

    def _recurring(self, counts: Array, rows: int, filled: float) -> float:
        """At most how often a new row that occurs once equals a training row by chance.

        By Good and Turing, that follows from the twins in training, and from those in the new rows.
        """
        share, twins = self._share_repeated, np.sum(counts == 2)
        in_training = share + 3 * np.sqrt((share + filled) / min(self.rows, _MOST_KEYS / 4))
        among_new = (twins + 3 * np.sqrt(twins) + 3) / np.sum(counts == 1) * self.rows / rows
        return float(2 * min(in_training, among_new))

    @staticmethod
    def _places(keys: Array, level: int) -> tuple[Array, Array]:
        """Which keys the tables cover, and the bits of those."""
        size, places = min(2**level, _MOST_BITS), keys >> np.uint64(64 - min(level, 32))
        sampled = places < size
        return sampled, np.array([places[sampled], mixed(keys[sampled]) % size], np.intp)


def _are_logged_again(hits: Array, filled: Array, rewards: Array) -> bool:
    """Whether the same users are back with other outcomes. Only unusual ones can show that."""
    values, counts = np.unique(rewards, return_counts=True)
    hits, empty = hits[:, rewards != values[counts.argmax()]], np.maximum(1 - filled, 0.01)
    features, rows = (hits.sum(axis=1) - filled * hits.shape[1]) / empty
    noise = np.sum((hits.shape[1] - np.array([features, rows])) * filled / empty)
    return bool(features - rows > 3 * np.sqrt(max(noise, 0)))


def _evidence(seen: float, chance: float) -> float:
    """For each trial, against a rate of at most ``chance``: the exponent of Chernoff's bound."""
    if seen <= chance:
        return 0.0
    below = (1 - seen) * np.log((1 - seen) / (1 - chance)) if seen < 1 else 0.0
    return float(seen * np.log(seen / chance) + below)


def _of_rows(X: Features) -> Array:
    """Zeros and gaps add nothing, so sparse and dense agree, and a later column changes no hash."""
    factors = mixed(np.arange(1, 1 + np.prod(X.shape[1:], dtype=int))) | np.uint64(1)
    if is_sparse(X):
        return mixed(type(X)((_bits(X.data), X.indices, X.indptr), X.shape) @ factors)
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf":
        blocks = block_slices(len(X), 16 * X.shape[1] + 1)
        return mixed(np.concatenate([_bits(X[rows]) @ factors for rows in blocks]))
    terms = (_bits(column) * factor for column, factor in zip(_columns(X), factors, strict=True))
    return mixed(sum(terms, np.zeros(X.shape[0], np.uint64)))


def _columns(X: Features) -> list[Any]:
    if isinstance(X, TypedTable):
        return [*X.values.values()]
    return (
        [X] if X.ndim == 1 else [*X.T] if isinstance(X, np.ndarray) else [c for _, c in X.items()]
    )


def _bits(values: Any) -> Array:
    """A number for each value, which is the same after a trip through a text file."""
    if isinstance(values, Text):
        return np.asarray(_bits(np.array(values.values, object))[values.codes])
    if (values := np.asarray(values)).dtype.kind in "mM":  # Libraries differ in their unit of time.
        values = values.astype(f"{values.dtype.kind}8[s]").view(np.int64)
    if values.dtype.kind in "biuf":
        return _rounded(values).view(np.uint32).astype(np.uint64)
    try:
        codes, distinct = factorized(values)
    except TypeError:  # Lists, which some learners take.
        codes, distinct = factorized(np.array([*map(str, values)]))
    known = [each.strip() if isinstance(each, str) else each for each in distinct.tolist()]
    known = [0 if is_missing(each) or each == "" else identity(each) for each in known]
    is_number = np.array(
        [isinstance(each, int | float) and abs(each) < 1e38 for each in known], bool
    )
    bits = np.array([zlib.crc32(str(each).encode(errors="replace")) for each in known], np.uint64)
    bits[is_number] = _bits(np.fromiter(compress(known, is_number), float))
    return np.asarray(bits[codes])


def _old_hashes(X: Features, outcomes: Sequence[Array]) -> tuple[Array, Array]:
    import pandas as pd

    def of(columns: Sequence[Any]) -> Array:
        total = np.zeros(1, np.uint64)
        for column in (c.to_numpy() if isinstance(c, Text) else np.asarray(c) for c in columns):
            if column.dtype.kind in "biuf":
                total = mixed(total) + mixed(_rounded(column))
            else:
                is_time = column.dtype.kind in "mM"
                column = column.astype(f"{column.dtype.kind}8[s]") if is_time else column
                total = mixed(total) + pd.util.hash_array(np.array([*map(str, column)], object))
        return total

    if is_sparse(X):
        totals = np.append(np.uint64(0), (of([X.indices, X.data]) * (X.data != 0)).cumsum())
        features = totals[X.indptr[1:]] - totals[X.indptr[:-1]]
    else:
        features = of((columns := _columns(X))[:: 1 + (len(columns) - 1) // _MOST_COLUMNS])
    return features, mixed(features) + (of(outcomes) if len(outcomes) > 1 else features)


def mixed(values: Array) -> Array:
    """The bits of each number, spread over 64 by the last step of SplitMix64."""
    bits = values.view(f"u{values.itemsize}").astype(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits


def _rounded(numbers: Array) -> Array:
    """In single precision, with 0 for a gap."""
    with np.errstate(over="ignore"):
        single = numbers.astype(np.float32) + np.float32(0)
    return single if np.isfinite(single).all() else np.nan_to_num(single)

"""Features for problems in which each row has its own list of actions, and those have features."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from reductions.core.arrays import Array, Features, gather, is_frame, is_sparse
from reductions.core.errors import InputError, RowError
from reductions.core.offered import flattened

_CANDIDATES_PER_BLOCK = 1 << 20


class Candidates:
    """Contexts, a table of actions, and the actions that each row was offered. Pass it as ``X``.

    It slices by rows as an array does, so splits and cross-validation work. The table is shared
    by the slices, and memory follows the candidates that are offered.

    Args:
        contexts: An array, a sparse matrix or a data frame, with a row for each decision.
        actions: The same, with a row of features for each action. An action is known by its row
            number or, in a pandas frame, by its index label.
        offered: A list of actions for each row, or ``None`` if every row has them all. Lists may
            be padded with −1 or gaps, or be a table of flags with a column for each action.

    Attributes:
        labels: What each row of ``actions`` is known by.
        sizes: How many candidates each row has. A candidate's place in its list is its *slot*.

    Examples:
        >>> X = Candidates([[0.5], [1.5]], actions=np.eye(3), offered=[[2, 0], [1, 2, 0]])
        >>> X
        <Candidates: 2 rows, 2 to 3 each of 3 actions>
        >>> X[1:].offered
        [[1, 2, 0]]
    """

    ndim = 2

    def __init__(self, contexts: Any, actions: Any, offered: Any = None) -> None:
        self.contexts, self.actions = _table(contexts, "contexts"), _table(actions, "actions")
        count, index = self.actions.shape[0], getattr(self.actions, "index", None)
        index = index if hasattr(index, "get_indexer") else None
        if not count:
            raise InputError("the table of actions has no rows")
        if index is not None and not index.is_unique:
            twice = index[index.duplicated()].tolist()[0]
            raise InputError(f"the table of actions has the index label {twice!r} twice")
        self.labels: Array = np.arange(count) if index is None else index.to_numpy()
        self._starts: Any = None
        self._items: Any = None
        if offered is not None:
            self._offer(*flattened(offered, index, count))

    @classmethod
    def from_flat(cls, contexts: Any, actions: Any, sizes: Array, items: Array) -> Candidates:
        """Build it from all the lists end to end, which is quickest.

        Args:
            contexts: As for the class.
            actions: As for the class.
            sizes: How many candidates each row has.
            items: Every candidate, as a row number of ``actions``.
        """
        built = cls(contexts, actions)
        built._offer(np.asarray(sizes), np.asarray(items))
        return built

    def _offer(self, sizes: Array, items: Array) -> None:
        count = len(self.labels)
        if len(sizes) != len(self):
            raise InputError(f"contexts has {len(self)} rows, but offered has {len(sizes)}")
        if not sizes.all():
            raise RowError("no action is offered", int(sizes.argmin()))
        self._starts = np.append(0, np.cumsum(sizes))
        if len(items) != self._starts[-1] or (
            len(items) and not 0 <= items.min() <= items.max() < count
        ):
            raise InputError(f"items must be {sizes.sum()} row numbers from 0 to {count - 1}")
        self._items = items.astype(np.int32, copy=False)
        for rows in self.blocks():
            row, _, item = self.listed(rows)
            keys = np.sort(row * count + item)
            for key in keys[1:][keys[1:] == keys[:-1]][:1]:
                twice = self.labels[[key % count]].tolist()[0]
                raise RowError(f"the action {twice!r} is offered twice", int(rows[key // count]))

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the contexts."""
        return tuple(self.contexts.shape)

    def __len__(self) -> int:
        return self.shape[0]

    @cached_property
    def sizes(self) -> Array:
        """How many candidates each row has."""
        if self._starts is None:
            return np.broadcast_to(len(self.labels), len(self))
        return np.asarray(np.diff(self._starts))

    @cached_property
    def longest(self) -> int:
        """The most candidates that any row has."""
        return int(self.sizes.max(initial=1))

    @property
    def offered(self) -> list[list[Any]]:
        """Each row's candidates, by their labels."""
        labels = self.labels[self.listed(np.arange(len(self)))[2]].tolist()
        return [labels[a:b] for a, b in pairwise([0, *np.cumsum(self.sizes)])]

    def item(self, rows: Array, slots: Array) -> Array:
        """The row of ``actions`` that each of ``rows`` has in its one of ``slots``."""
        return np.asarray(
            slots if self._starts is None else self._items[self._starts[rows] + slots]
        )

    def listed(self, rows: Array) -> tuple[Array, Array, Array]:
        """Every candidate of ``rows``: its row's place among them, its slot, and its `item`."""
        sizes = self.sizes[rows]
        place = np.repeat(np.arange(len(rows)), sizes)
        slot = np.arange(len(place)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        return place, slot, self.item(rows[place], slot)

    def highest(self, rows: Array, scores: Array) -> Array:
        """The best slot of each of ``rows``, given ``scores`` for all that are `listed`.

        A tie goes to the first in the table. A list's order could give away the logged action.
        """
        sizes = self.sizes[rows]
        starts = np.cumsum(sizes) - sizes
        best = np.flatnonzero(~(scores < np.maximum.reduceat(scores, starts).repeat(sizes)))
        if len(best) > len(rows):
            place = starts.searchsorted(best, "right") - 1
            items = self.item(rows[place], best - starts[place])
            best = best[items == np.minimum.reduceat(items, best.searchsorted(starts))[place]]
        return np.asarray(best - starts)

    def ranked(self, rows: Array, scores: Array) -> Array:
        """The slots of ``rows``, best first and with ties as in `highest`.

        Args:
            rows: Row numbers.
            scores: A line for each, with a column for each slot.
        """
        items = np.full(scores.shape, len(self.labels))
        place, slot, item = self.listed(rows)
        items[place, slot] = item
        return np.lexsort((items, -scores))

    def slots(self, items: Array) -> Array:
        """Where each row's list has its one of ``items``, or −1 if it does not."""
        if self._starts is None:
            return items
        found = np.full(len(self), -1)
        for rows in self.blocks():
            place, slot, item = self.listed(rows)
            match = item == items[rows][place]
            found[rows[place[match]]] = slot[match]
        return found

    def blocks(self, work: Array | None = None) -> Iterator[Array]:
        """Consecutive positions, in runs of about a million units of ``work``.

        Args:
            work: An amount for each position. By default, each row's number of candidates.
        """
        done = np.cumsum(self.sizes if work is None else work) // _CANDIDATES_PER_BLOCK
        return iter(np.split(np.arange(len(done)), np.flatnonzero(np.diff(done)) + 1))

    def with_features(self, contexts: Features, actions: Features) -> Candidates:
        """The same lists and labels, with other columns in ``contexts`` and ``actions``."""
        other = copy(self)
        other.contexts, other.actions = contexts, actions
        return other

    def trimmed(self) -> Candidates:
        """The same rows, with a table of only the actions that they are offered."""
        if self._items is None or not len(self):
            return self
        if len(self._items) < len(self.labels):
            used = np.unique(self._items)
        else:  # Sorting many would be slow.
            is_used = np.zeros(len(self.labels), dtype=bool)
            is_used[self._items] = True
            used = np.flatnonzero(is_used)
        if len(used) == len(self.labels):
            return self
        number = np.empty(len(self.labels), dtype=np.int32)
        number[used] = np.arange(len(used))
        other = self.with_features(self.contexts, gather(self.actions, used))
        other.labels, other._items = self.labels[used], number[self._items]
        return other

    def __getitem__(self, key: Any) -> Candidates:
        if isinstance(key, tuple):  # As scikit-learn indexes.
            key, *others = key
            if any(repr(each) not in (repr(...), repr(slice(None))) for each in others):
                raise InputError("Candidates are sliced by rows alone; use .contexts for columns")
        rows = np.atleast_1d(np.arange(*key.indices(len(self))) if isinstance(key, slice) else key)
        rows = (
            np.arange(len(self))[rows] if rows.dtype == bool else rows.astype(np.intp, copy=False)
        )
        other = self.with_features(gather(self.contexts, rows), self.actions)
        for cached in ("sizes", "longest"):
            vars(other).pop(cached, None)
        if self._starts is not None:
            rows = rows % max(len(self), 1)
            sizes = self.sizes[rows]
            other._starts = np.append(0, np.cumsum(sizes))
            other._items = np.concatenate([self.listed(rows[b])[2] for b in self.blocks(sizes)])
        return other

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        raise InputError(
            "Candidates are no single table; transform their contexts and actions before joining "
            "them, and give them to a PolicyLearner"
        )

    def __repr__(self) -> str:
        sizes = " to ".join(map(str, sorted({self.sizes.min(initial=self.longest), self.longest})))
        return f"<Candidates: {len(self):,} rows, {sizes} each of {len(self.labels):,} actions>"


def _table(given: Any, name: str) -> Features:
    table = given.tocsr() if is_sparse(given) else given if is_frame(given) else np.asarray(given)
    if len(table.shape) != 2:
        raise InputError(f"{name} must be 2-D, with a row for each, but its shape is {table.shape}")
    return table

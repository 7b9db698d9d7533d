"""Features for problems in which each row has its own list of actions, and those have features."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np

from reductions.core.arrays import Array, Composite, Features, gather, is_frame, is_sparse
from reductions.core.errors import InputError, RowError
from reductions.data.features import as_pandas, beside
from reductions.data.labels import factorized, is_missing, places_of

_CANDIDATES_PER_BLOCK = 1 << 20


class Candidates(Composite):
    """Contexts, a table of actions, and the actions that each row was offered. Pass it as ``X``.

    It slices by rows as an array does, so splits and cross-validation work. The table is shared
    by the slices, and memory follows the candidates that are offered.

    Args:
        contexts: An array, a sparse matrix or a data frame, with a row for each decision.
        actions: The same, with a row of features for each action. An action is known by its row
            number or, in a pandas frame, by its index label.
        offered: A list of actions for each row, or ``None`` if every row has them all. Lists may
            be padded with −1 or gaps, or be a table of flags with a column for each action.
        offer_features: Features of a candidate that depend on the row, such as a user's affinity:
            a table with a row for each candidate of each list, end to end, or an array indexed
            ``[row, candidate, feature]``. ``actions`` then gets a row for each offer, with these
            as further columns. If there are no others, give such an array as ``actions``.

    Attributes:
        labels: What each row of ``actions`` is known by. Offers of one action share a label.
        sizes: How many candidates each row has. A candidate's place in its list is its *slot*.

    Examples:
        >>> X = Candidates([[0.5], [1.5]], actions=np.eye(3), offered=[[2, 0], [1, 2, 0]])
        >>> X
        <Candidates: 2 rows, 2 to 3 each of 3 actions>
        >>> X[1:].offered
        [[1, 2, 0]]
    """

    ndim = 2

    def __init__(
        self, contexts: Any, actions: Any, offered: Any = None, *, offer_features: Any = None
    ) -> None:
        if getattr(actions, "ndim", 2) == 3 and offered is offer_features is None:
            actions, offer_features = np.zeros((actions.shape[1], 0)), actions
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
        if offer_features is not None:
            self._describe_offers(offer_features)

    def _describe_offers(self, features: Any) -> None:
        row, slot, item = self.listed(np.arange(len(self)))
        if getattr(features, "ndim", 2) == 3:
            if features.shape[0] != len(self) or features.shape[1] < self.longest:
                wanted = f"{len(self):,} rows of {self.longest:,} candidates"
                raise InputError(f"offer_features has shape {features.shape}, for {wanted}")
            features = np.asarray(features)[row, slot]
        if (features := _table(as_pandas(features), "offer_features")).shape[0] != len(row):
            counts = f"{features.shape[0]:,} rows, but there are {len(row):,} offers"
            raise InputError(f"offer_features has {counts}")
        self.describe_offers(beside({"action": gather(self.actions, item), "offer": features}))

    def describe_offers(self, table: Features) -> None:
        """Replace ``actions`` by a ``table`` with a row for each offer, as they are `listed`."""
        row, _, item = self.listed(np.arange(len(self)))
        order, sizes = np.lexsort((item, row)), self.sizes  # Ties still go by the table's order.
        self.actions, self.labels = gather(table, order), self.labels[item[order]]
        self._offer(sizes, order.argsort())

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
    def offers_all(self) -> bool:
        """Whether it was made without lists, so that every row has every action."""
        return self._starts is None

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

    @property
    def distinct_labels(self) -> Array:
        """The ``labels``, each once."""
        return self.labels[np.sort(np.unique(factorized(self.labels)[0], return_index=True)[1])]

    def places(self, labels: Array) -> Array:
        """Where each row's list has its one of ``labels``, or −1 if it does not."""
        if self._starts is None:
            return places_of(labels, self.labels)
        codes, names = factorized(self.labels)
        return self.slots(places_of(labels, names), codes)

    def slots(self, items: Array, codes: Array | None = None) -> Array:
        """The same for ``items``: rows of ``actions``, or else the ``codes`` that those have."""
        if self._starts is None:
            return items
        found = np.full(len(self), -1)
        for rows in self.blocks():
            place, slot, item = self.listed(rows)
            match = (item if codes is None else codes[item]) == items[rows][place]
            found[rows[place[match]]] = slot[match]
        return found

    def blocks(self, work: Array | None = None) -> Iterator[Array]:
        """Consecutive positions, in runs of about a million units of ``work``.

        Args:
            work: An amount for each position. By default, each row's number of candidates.
        """
        done = np.cumsum(self.sizes if work is None else work) // _CANDIDATES_PER_BLOCK
        return iter(np.split(np.arange(len(done)), np.flatnonzero(np.diff(done)) + 1))

    @property
    def tables(self) -> tuple[Features, ...]:
        return self.contexts, self.actions

    def uses(self) -> tuple[Array, ...]:
        count = len(self.labels)
        offers = (
            np.full(count, len(self)) if self.offers_all else np.bincount(self._items, None, count)
        )
        return np.ones(len(self)), offers

    def references(self) -> list[list[tuple[int, int]]]:
        items = [(1, item) for item in self.listed(np.arange(len(self)))[2].tolist()]
        return [items[a:b] for a, b in pairwise([0, *np.cumsum(self.sizes)])]

    def with_tables(self, tables: Sequence[Features]) -> Candidates:
        other = copy(self)
        other.contexts, other.actions = tables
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
        other = self.with_tables([self.contexts, gather(self.actions, used)])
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
        other = self.with_tables([gather(self.contexts, rows), self.actions])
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


_PADDING = -1


def with_flags_read(lists: Any) -> list[Any] | None:
    """The names that are true in each dict or series of flags. ``None`` if the lists have none."""
    if not any(hasattr(kind, "items") for kind in set(map(type, lists))):
        return None
    flags = {row: each for row, each in enumerate(lists) if _has_keyed_flags(each)}
    if all(hasattr(f, "index") and [*f.index] == [*range(len(f))] for f in flags.values()):
        return None  # These series go by position.
    read = list(lists)
    for row, each in flags.items():
        if any(is_missing(flag) or flag not in (0, 1) for _, flag in each.items()):
            raise RowError(f"{dict(each)!r} must give True or False for each name", row)
        read[row] = [name for name, flag in each.items() if flag]
    return read


def _has_keyed_flags(row: Any) -> bool:
    return isinstance(row, Mapping) or (hasattr(row, "items") and row.dtype.kind == "b")


def flattened(offered: Any, index: Any, count: int) -> tuple[Array, Array]:
    """The lists' sizes, and their actions as row numbers."""
    if is_sparse(offered):
        row, items = offered.tocsr().nonzero()
        return np.bincount(row, minlength=offered.shape[0]), items
    if len(getattr(offered, "shape", ())) == 2:
        table = np.asarray(offered)
        sizes, flat = np.full(len(table), table.shape[1]), table.ravel()
        if table.shape[1] == count and _holds_flags(flat, count):
            flat = flat.astype(bool)
    else:
        offered = with_flags_read(offered := list(offered)) or offered
        for row, each in enumerate(offered):
            if isinstance(each, str) or not hasattr(each, "__len__"):
                raise RowError(f"offered is {each!r}, but it must be a list of actions", row)
        sizes = np.fromiter(map(len, offered), np.intp)
        entries = [*chain.from_iterable(offered)]
        is_plain = index is None or all(type(each) in (bool, np.bool_) for each in entries)
        flat = np.array(entries) if is_plain else np.fromiter(entries, object, len(entries))
    ends = np.cumsum(sizes)
    if flat.dtype == bool:
        if (sizes != count).any():
            raise InputError(f"offered is a table of True and False, so it needs {count} columns")
        names = [*getattr(offered, "columns", ())]
        is_named = names and (index is not None or {*names} == {*range(count)})
        order = flattened([names], index, count)[1] if is_named else np.arange(count)
        row, column = flat.reshape(-1, count).nonzero()
        return np.bincount(row, minlength=len(sizes)), order[column]
    if flat.dtype == object and index is None:
        flat = np.array([_PADDING if each is None else each for each in flat])
    items = flat if index is None else index.get_indexer(flat)
    if items.dtype.kind not in "iuf":
        raise InputError("offered must hold row numbers, since actions is no pandas frame")
    known = (items >= 0) & (items < count)
    if items.dtype.kind == "f":
        known &= items == np.floor(items)
    if known.all():
        return sizes, items
    others = np.flatnonzero(~known)
    row = np.searchsorted(ends, others, side="right")
    for bad in np.flatnonzero(~_is_padding(flat[others]))[:1]:
        value = flat[others[[bad]]].tolist()[0]
        raise RowError(f"{value!r} is offered, but the table of actions lacks it", int(row[bad]))
    return sizes - np.bincount(row, minlength=len(sizes)), items[known]


def _holds_flags(entries: Array, count: int) -> bool:
    """Three or more of 0 and 1 would repeat an action, so they are no list."""
    if entries.dtype == object:
        return all(type(each) is bool for each in entries)
    return count > 2 and entries.dtype.kind in "iuf" and bool(np.isin(entries, [0, 1]).all())


def _is_padding(entries: Array) -> Array:
    if entries.dtype != object:
        return np.asarray((entries == _PADDING) | (entries != entries))
    return np.array([is_missing(each) or each == _PADDING for each in entries], dtype=bool)

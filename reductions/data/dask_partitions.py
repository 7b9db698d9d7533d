"""A caller's tables as `Partitions`. Dask is imported only once one of its collections is met."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from itertools import pairwise
from typing import Any

import attrs
import numpy as np

from reductions.core import InputError, is_sparse, random_seed
from reductions.core.checks import is_count
from reductions.data.features import as_features, as_pandas
from reductions.data.outcomes import Targets
from reductions.data.partitions import BATCH_CELLS, BATCH_ROWS, Batch, NeedsAllRows, Partitions
from reductions.data.summaries import Drawn, random_keys, stacked


def is_dask(table: Any) -> bool:
    return hasattr(type(table), "__dask_graph__") and hasattr(type(table), "to_delayed")


def as_partitions(X: Any, y: Any, sample_weight: Any = None, **others: Any) -> Partitions:
    """Tables with the same rows in the same order, cut where the first is cut.

    The others may be partitioned in another way, or be in memory. Where the features are in
    memory, so are the outcomes.
    """
    if isinstance(X, Partitions):
        return X
    if isinstance(y, Targets):
        y, sample_weight = y.y, y.weight if sample_weight is None else sample_weight
    is_mapping = isinstance(y, Mapping) and not is_sparse(y)
    columns = {f"y[{name!r}]": each for name, each in y.items()} if is_mapping else {"y": y}
    if not any(map(is_dask, columns.values() if X is None else [X])):
        _require_one_order({"X": X, **columns, "sample_weight": sample_weight}, "")
        return Partitions([Batch(X, _computed(y), sample_weight, others=others)])
    given = {"X": X, **columns, "sample_weight": sample_weight, **others}
    tables = {name: each for name, each in given.items() if not _is_shared(each)}
    shared = {name: each for name, each in given.items() if _is_shared(each)}
    read = partial(_batches_of, shared=shared, keys=[*y] if is_mapping else None)
    return Partitions(_aligned(tables), read, on_dask=True)


def in_memory(X: Any, y: Any, sample_weight: Any, what: str) -> Batch:
    """The rows as one batch. If they are in partitions, the error says ``what`` needs them all."""
    if not (batch := as_partitions(X, y, sample_weight).whole):
        raise NeedsAllRows(what)
    return batch


def _computed(y: Any) -> Any:
    if isinstance(y, Mapping) and not is_sparse(y):
        return {name: _computed(each) for name, each in y.items()}
    return y.compute() if is_dask(y) else as_pandas(y)


def _is_shared(given: Any) -> bool:
    """Whether it is one value for all the rows."""
    return given is None or np.isscalar(given)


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
    if not is_dask(X):
        raise InputError(f"X must be a Dask frame or array, not a {type(X).__name__}")
    seed = random_seed(random_state)
    drawn = as_partitions(X, y).total(
        lambda batch: Drawn.of(n, random_keys(len(batch), seed, batch.number), batch.X, batch.y)
    )
    if drawn is None:
        raise InputError("X has no rows")
    return drawn.tables[0], drawn.tables[1]


def lazily(method: Callable[..., Any], X: Any, like: Any, **others: Any) -> Any:
    """A Dask array of ``method(X, **others)``, whose rows are ``like`` those of that result."""
    import dask.array as da
    from dask.delayed import delayed

    pieces = _aligned({"X": X, **others})
    if any("shuffle" in str(key) for key in pieces[0][1]["X"].__dask_graph__()):
        raise InputError(
            "X comes from a shuffle, which orders its rows anew each time, so the answers would "
            "not line up with them; give X.persist(), or use X.map_partitions(model.predict)"
        )
    shared = delayed(_Answering(method, like[:0]), traverse=False)
    known = X.chunks[0] if hasattr(X, "chunks") else [np.nan] * len(pieces)
    answers = (delayed(_Answering.of)(shared, piece) for piece in pieces)
    blocks = [
        da.from_delayed(answer, (rows, *like.shape[1:]), meta=like[:0])  # type: ignore[no-untyped-call]
        for answer, rows in zip(answers, known, strict=True)
    ]
    return da.concatenate(blocks, allow_unknown_chunksizes=True)  # type: ignore[no-untyped-call]


@attrs.frozen(eq=False)
class _Answering:
    method: Callable[..., Any]
    empty: Any

    def of(self, piece: Any) -> Any:
        answers = [
            batch.put_to(lambda batch: self.method(batch.X, **batch.others))
            for batch in _batches_of(piece, {}, None)
        ]
        return stacked(answers or [self.empty])


def _aligned(tables: Mapping[str, Any]) -> list[Any]:
    from dask.base import compute
    from dask.delayed import delayed

    blocks = {name: _blocks(table) for name, table in tables.items() if is_dask(table)}
    if len(blocks) == len(tables) and _are_cut_alike(blocks.values()):
        return _pieces(blocks)  # Counting would take a pass, and each part is checked anyway.
    [counted] = compute(  # type: ignore[no-untyped-call]
        {name: _lengths(tables[name], each) for name, each in blocks.items()}, optimize_graph=False
    )
    first = next(iter(blocks))
    cuts = np.cumsum([0, *counted[first]])
    if not cuts[-1]:
        raise InputError(f"{first} has no rows")
    for name, table in tables.items():
        table = table if name in blocks else _sliceable(table)
        own = np.cumsum([0, *counted.get(name, table.shape[:1] if name not in blocks else ())])
        if own[-1] != cuts[-1]:
            raise InputError(f"{first} has {cuts[-1]} rows, but {name} has {own[-1]}")
        spans = list(pairwise(cuts))
        if name not in blocks:
            blocks[name] = [delayed(_Held(_rows(table, *s)), traverse=False).table for s in spans]
        elif not np.array_equal(own, cuts):
            blocks[name] = [_recut(blocks[name], own, *span) for span in spans]
    return _pieces(blocks)


def _are_cut_alike(tables: Collection[list[Any]]) -> bool:
    """Whether they have as many partitions, and come from one source."""
    sources = set.intersection(*(set(blocks[0].__dask_graph__()) for blocks in tables))
    return bool(sources) and len(set(map(len, tables))) == 1


@attrs.frozen(eq=False)
class _Held:
    """Keeps Dask from looking inside a table."""

    table: Any


def _pieces(blocks: Mapping[str, list[Any]]) -> list[Any]:
    rows = zip(*blocks.values(), strict=True)
    return [[number, dict(zip(blocks, each, strict=True))] for number, each in enumerate(rows)]


def _blocks(table: Any) -> list[Any]:
    """One delayed table for each partition.

    Optimised apart, ``df[features]`` and ``df[label]`` would each read and shuffle ``df`` anew,
    and might not get its rows in the same order.
    """
    if hasattr(table, "chunks"):
        table = table.rechunk(dict.fromkeys(range(1, table.ndim), -1))
    blocks = table.to_delayed(optimize_graph=False)
    return list(blocks.ravel() if isinstance(blocks, np.ndarray) else blocks)


def _lengths(table: Any, blocks: list[Any]) -> list[Any]:
    stated = getattr(table, "chunks", [[np.nan]])[0]
    return [block.shape[0] for block in blocks] if np.isnan(stated).any() else list(stated)


def _recut(blocks: list[Any], cuts: Any, start: int, stop: int) -> Any:
    from dask.delayed import delayed

    inside = np.flatnonzero((cuts[:-1] < stop) & (cuts[1:] > start)).tolist() or [0]
    slices = [delayed(_rows)(blocks[n], max(start - cuts[n], 0), stop - cuts[n]) for n in inside]
    return delayed(stacked)(slices) if start < stop else delayed(_rows)(blocks[0], 0, 0)


def _sliceable(table: Any) -> Any:
    if is_sparse(table):
        return table.tocsr()
    if hasattr(table := as_pandas(table), "ndim"):
        return table
    try:
        array = np.asarray(table)
    except ValueError:  # Lists that differ in length.
        return np.fromiter(table, object)
    return np.asarray(table, dtype=object) if array.dtype.kind == "U" else array


def _rows(table: Any, start: int, stop: int) -> Any:
    table = _sliceable(table)
    return getattr(table, "iloc", table)[start:stop]


def _batches_of(piece: Any, shared: Mapping[str, Any], keys: list[Any] | None) -> Iterator[Batch]:
    """``keys`` are those of ``y``, if it was a mapping."""
    number, tables = piece
    (first, leader), *others = tables.items()
    rows = leader.shape[0]
    for name, table in others:
        if table.shape[0] != rows:
            raise InputError(
                f"partition {number}: {first} has {rows} rows, but {name} has {table.shape[0]}; "
                "filter and repartition them together"
            )
    _require_one_order(tables, f"partition {number}: ")
    cells = leader.nnz if is_sparse(leader) else np.prod(leader.shape)
    step = rows // (1 + max(cells // BATCH_CELLS, rows // BATCH_ROWS)) + 1
    for start in range(0, rows, step):
        cut = {name: _rows(table, start, start + step) for name, table in tables.items()}
        X = np.zeros((min(step, rows - start), 1)) if first != "X" else as_features(cut.pop("X"))
        cut |= {name: each for name, each in shared.items() if each is not None}
        y = {key: cut.pop(f"y[{key!r}]", None) for key in keys} if keys else cut.pop("y", None)
        yield Batch(X, y, cut.pop("sample_weight", None), partial(_where, number, start), cut)


def _require_one_order(tables: Mapping[str, Any], where: str) -> None:
    (first, leader), *others = tables.items()
    for name, table in others:
        if _is_reordered(leader, table):
            raise InputError(
                f"{where}the index shows that {first} and {name} have the same rows in different "
                "orders; take both from one frame"
            )


def _is_reordered(one: Any, other: Any) -> bool:
    are_indexed = all(hasattr(each, "iat") for each in (one, other))
    if not are_indexed or len(one) != len(other) or one.index.equals(other.index):
        return False
    # Rows that are only numbered, as those of a new series are, say nothing of their order.
    is_numbered = any(hasattr(index, "step") for index in (one.index, other.index))
    return not is_numbered and one.index.is_unique and bool(one.index.isin(other.index).all())


def _where(number: int, start: int, row: int) -> str:
    return f"partition {number}, row {start + row}"

"""Decides the vocabulary of a sparse file, and lays examples out by a vocabulary."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import get_args

import attrs
import numpy as np
import scipy.sparse
from scipy.sparse import csr_matrix

from reductions.core import Candidates, Examples, InputError
from reductions.data import limits
from reductions.data.dataset import Dataset, Features
from reductions.data.events import EventLabels
from reductions.data.messages import Origin, listed, quoted
from reductions.data.names import numbers_first
from reductions.data.schema import Schema
from reductions.data.targets import LabelKind
from reductions.data.vw_labels import LabelColumn

__all__ = ["apply_vocabulary", "learn_vocabulary"]

# Above this share of filled cells, an array is about as small as a sparse matrix, and faster.
_DENSE_SHARE = 0.5
# A column of zeros for a log without contexts, since learners want at least one column.
_NO_FEATURES = "(none)"


def learn_vocabulary(
    blocks: Sequence[Examples],
    origins: Sequence[Origin],
    *,
    features: Sequence[str] | None,
    ignore: Sequence[str],
    kind: LabelKind | None,
) -> Dataset:
    """Give a column to each chosen feature that occurs in whole files."""
    origin, column = Origin.joined(origins), _label_column(blocks, origins)
    shared, own = _counts(blocks, origin.file), _counts(_tables(blocks), origin.file)
    every = shared + own
    chosen = every.keys() if features is None else _matching(features, every, origin.file)
    chosen = chosen - _matching(ignore, every, origin.file)
    if not chosen and (every or (column.is_empty and not kind)):
        raise InputError(f"{origin.file} has no features.")
    schema = _schema(blocks, shared, chosen)
    if kind not in (None, *get_args(LabelKind)):
        raise InputError(
            f"Labels are one of {listed(get_args(LabelKind))}, not {quoted(str(kind))}."
        )
    if isinstance(column, EventLabels):
        kind = None
        schema = attrs.evolve(schema, actions=_schema(_tables(blocks), own, chosen))
    schema = attrs.evolve(schema, labels=kind or (None if column.is_empty else column.kind()))
    data = Dataset(_layout(schema)(blocks), schema, origin, column)
    if schema.labels is None:
        return data
    data = data.labelled()
    return attrs.evolve(data, schema=attrs.evolve(schema, label_names=data.labels.names))


def apply_vocabulary(
    chunks: Iterable[tuple[Sequence[Examples], Sequence[Origin]]], schema: Schema
) -> Iterator[Dataset]:
    """Lay each chunk out as the schema says, counting the features that it lacks."""
    laid_out = _layout(schema)
    known = set(schema.features), set(schema.actions.features if schema.actions else ())
    for blocks, origins in chunks:
        origin, column = Origin.joined(origins), _label_column(blocks, origins)
        if isinstance(column, EventLabels) != bool(schema.actions):
            verb = "lacks" if schema.actions else "has"
            raise InputError(f"{origin.file} {verb} candidates, unlike the file of training.")
        unseen: Counter[str] = Counter()
        for some, names in zip((blocks, _tables(blocks)), known, strict=True):
            unseen.update({k: n for k, n in _counts(some, origin.file).items() if k not in names})
        yield Dataset(laid_out(blocks), schema, origin, column, unseen=dict(unseen))


def _tables(blocks: Sequence[Examples]) -> list[Examples]:
    """The candidates' own features."""
    return [block.offers.actions for block in blocks if block.offers]


def _counts(blocks: Sequence[Examples], file: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for block in blocks:
        counts.update(_occurrences(block))
        limits.check(len(counts), limits.FEATURES, "distinct features", file)
    return counts


def _schema(blocks: Sequence[Examples], counts: Counter[str], chosen: Collection[str]) -> Schema:
    names = numbers_first(name for name in counts if name in chosen) or (_NO_FEATURES,)
    cells = sum(len(block.lines) for block in blocks) * len(names)
    dense = sum(counts[name] for name in names) > _DENSE_SHARE * cells
    return Schema(names, layout="dense" if dense else "sparse")


def _layout(schema: Schema) -> Callable[[Sequence[Examples]], Features]:
    """What makes ``X`` of some blocks."""
    positions = {name: position for position, name in enumerate(schema.features)}
    of_actions = _layout(schema.actions) if schema.actions else None

    def laid_out(blocks: Sequence[Examples]) -> Features:
        X = _features(blocks, positions, schema)
        if of_actions is None:
            return X
        offers = [block.offers for block in blocks if block.offers]
        sizes, items = (np.concatenate([getattr(o, n) for o in offers]) for n in ("sizes", "items"))
        return Candidates.from_flat(X, of_actions(_tables(blocks)), sizes, items)

    return laid_out


def _label_column(
    blocks: Sequence[Examples], origins: Sequence[Origin]
) -> LabelColumn | EventLabels:
    labels = [label for block in blocks for label in block.labels]
    tags, weights = [tag for block in blocks for tag in block.tags], None
    if any(block.weights is not None for block in blocks):
        each = [np.ones(len(b.lines)) if b.weights is None else b.weights for b in blocks]
        weights = np.concatenate(each)
    column = LabelColumn(labels, tags, Origin.joined(origins), weights)
    files = {bool(block.offers): at.file for block, at in zip(blocks, origins, strict=True)}
    if len(files) > 1:
        raise InputError(f"{files[True]} has candidates, but {files[False]} has none.")
    offers = [block.offers for block in blocks if block.offers]
    return EventLabels(column, offers, [at.file for at in origins]) if offers else column


def _occurrences(block: Examples) -> Counter[str]:
    counts: Counter[str] = Counter()
    per_column = np.bincount(block.values.indices, minlength=len(block.names))
    for name, count in zip(block.names, per_column.tolist(), strict=True):
        counts[name] += count
    return +counts


def _matching(wanted: Sequence[str], names: Collection[str], file: str) -> set[str]:
    """The features that are named, or whose namespace is."""
    if not wanted:
        return set()
    asked = set(wanted)
    found = {name for name in names if name in asked or name.partition("|")[0] in asked}
    if unknown := sorted(asked - found - {name.partition("|")[0] for name in found}):
        raise InputError(f"{file} has no feature or namespace {listed(unknown)}.")
    return found


def _features(blocks: Sequence[Examples], positions: Mapping[str, int], schema: Schema) -> Features:
    parts = (_laid_out(block, positions) for block in blocks)
    if schema.layout == "sparse":
        matrix = csr_matrix(scipy.sparse.vstack(list(parts), format="csr"))
        matrix.sum_duplicates()
        return matrix
    array = np.empty((sum(len(block.lines) for block in blocks), len(positions)))
    start = 0
    for part in parts:
        part.toarray(out=array[start : start + part.shape[0]])
        start += part.shape[0]
    return array


def _laid_out(block: Examples, positions: Mapping[str, int]) -> csr_matrix[np.float64]:
    target = np.array([positions.get(name, -1) for name in block.names], dtype=np.int32)
    known = target >= 0
    values = block.values if known.all() else block.values[:, np.flatnonzero(known)]
    layout = values.data, target[known][values.indices], values.indptr
    return csr_matrix(layout, shape=(len(block.lines), len(positions)))

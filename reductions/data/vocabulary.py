"""Decides the vocabulary of a sparse file, and lays examples out by a vocabulary."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import get_args

import attrs
import numpy as np
import scipy.sparse
from scipy.sparse import csr_matrix

from reductions.core import Examples, InputError
from reductions.data import limits
from reductions.data.candidates import Candidates
from reductions.data.dataset import Dataset, Features
from reductions.data.events import EventLabels
from reductions.data.messages import Origin, listed, quoted
from reductions.data.names import numbers_first
from reductions.data.partitions import Sums
from reductions.data.schema import Schema
from reductions.data.targets import LabelKind
from reductions.data.vw_labels import LabelColumn

__all__ = [
    "apply_vocabulary",
    "kind_of",
    "label_column",
    "learn_vocabulary",
    "occurrences",
    "schema_for",
    "widened",
]

# Above this share of filled cells, an array is about as small as a sparse matrix, and faster.
_DENSE_SHARE = 0.5
_MOST_DENSE_FEATURES = 256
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
    origin, column = Origin.joined(origins), label_column(blocks, origins)
    kind = kind_of(column, kind)
    schema = schema_for(occurrences(blocks, origin.file), origin.file, features, ignore, kind)
    data = Dataset(_layout(schema)(blocks), schema, origin, column)
    if schema.labels is None:
        return data
    data = data.labelled()
    return attrs.evolve(data, schema=attrs.evolve(schema, label_names=data.labels.names))


def kind_of(column: LabelColumn | EventLabels, stated: LabelKind | None) -> LabelKind | None:
    if stated not in (None, *get_args(LabelKind)):
        raise InputError(
            f"Labels are one of {listed(get_args(LabelKind))}, not {quoted(str(stated))}."
        )
    stated = None if isinstance(column, EventLabels) else stated
    return stated or (None if column.is_empty else column.kind())


def occurrences(blocks: Sequence[Examples], file: str) -> Sums:
    """The ``rows`` and the features' ``counts``, and the same for any candidates' ``actions``."""
    actions = occurrences(tables, file) if (tables := _tables(blocks)) else None
    rows = sum(len(block.lines) for block in blocks)
    return Sums(rows=rows, counts=_counts(blocks, file), actions=actions)


def schema_for(
    found: Sums,
    file: str,
    features: Sequence[str] | None,
    ignore: Sequence[str],
    kind: LabelKind | None,
) -> Schema:
    """For files with these `occurrences`. It lacks the names of the labels."""
    every = found["counts"] + (found["actions"]["counts"] if found["actions"] else Counter())
    limits.check(len(every), limits.FEATURES, "distinct features", file)
    chosen = every.keys() if features is None else _matching(features, every, file)
    chosen = chosen - _matching(ignore, every, file)
    if not chosen and (every or not kind):
        raise InputError(f"{file} has no features.")
    actions = _schema(found["actions"], chosen) if found["actions"] else None
    return attrs.evolve(_schema(found, chosen), actions=actions, labels=kind)


def widened(
    schema: Schema, found: Sums, features: Collection[str] | None, ignore: Collection[str]
) -> Schema:
    """With the new features of these `occurrences` at the end, if training would have used them."""

    def is_in(name: str, names: Collection[str]) -> bool:
        return name in names or name.partition("|")[0] in names

    unseen = found["counts"].keys() - set(schema.features)
    new = [n for n in unseen if (features is None or is_in(n, features)) and not is_in(n, ignore)]
    names = schema.features + numbers_first(sorted(new))
    is_sparse = len(new) > 0 and len(names) > _MOST_DENSE_FEATURES
    return attrs.evolve(schema, features=names, layout="sparse" if is_sparse else schema.layout)


def apply_vocabulary(
    chunks: Iterable[tuple[Sequence[Examples], Sequence[Origin]]], schema: Schema
) -> Iterator[Dataset]:
    """Lay each chunk out as the schema says, counting the features that it lacks."""
    laid_out = _layout(schema)
    known = set(schema.features), set(schema.actions.features if schema.actions else ())
    for blocks, origins in chunks:
        origin, column = Origin.joined(origins), label_column(blocks, origins)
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


def _schema(found: Sums, chosen: Collection[str]) -> Schema:
    counts = found["counts"]
    names = numbers_first(name for name in counts if name in chosen) or (_NO_FEATURES,)
    cells = found["rows"] * len(names)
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


def label_column(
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

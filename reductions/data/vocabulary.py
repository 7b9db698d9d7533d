"""Rows of sparse files: the vocabulary that they show, and their layout by a vocabulary."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import get_args

import attrs
import numpy as np
import scipy.sparse
from scipy.sparse import csr_matrix

from reductions.core import Examples, Features, InputError
from reductions.data import limits
from reductions.data.candidates import Candidates
from reductions.data.dataset import Dataset
from reductions.data.events import Catalogue, EventLabels
from reductions.data.labels import distinct
from reductions.data.messages import Origin, listed, numbers_first, quoted
from reductions.data.pseudonyms import common_in, pseudonym
from reductions.data.schema import LabelKind, Request, Schema
from reductions.data.summaries import First, Seen, Sums
from reductions.data.vw_labels import LabelColumn

# Above this share of filled cells, an array is about as small as a sparse matrix, and faster.
_DENSE_SHARE = 0.5
_MOST_DENSE_FEATURES = 256
# A column of zeros for a log without contexts, since learners want at least one column.
_NO_FEATURES = "(none)"


class SparseRows:
    """Some blocks of examples, which are read together."""

    def __init__(self, blocks: Iterable[tuple[Examples, Origin]]) -> None:
        catalogue = Catalogue()
        self._blocks, self._origins = zip(
            *((catalogue.added(b), at) for b, at in blocks), strict=True
        )
        self.origin = Origin.joined(self._origins)

    def survey(self, asked: Request) -> Sums:
        """The features and labels that occur. Those of different rows add up."""
        layout = "has candidates" if _tables(self._blocks) else "is sparse"
        found = Sums(layouts=Sums({layout: First(self.origin.file)}))
        if asked.schema and not (asked.grows or asked.choices):
            return found
        if asked.labels not in (None, *get_args(LabelKind)):
            known = listed(get_args(LabelKind))
            raise InputError(f"Labels are one of {known}, not {quoted(str(asked.labels))}.")
        found += Sums(features=self._occurrences)
        column, stated = self._labels, asked.schema.labels if asked.schema else asked.labels
        if isinstance(column, EventLabels) or (column.is_empty and not stated):
            return found + Sums(kinds=None if column.is_empty else Seen((column.kind(),)))
        kind = stated or column.kind()
        return found + Sums(kinds=Seen((kind,)), names=Seen(column.names(kind)))

    @staticmethod
    def schema_for(found: Sums, asked: Request, *, has_all_rows: bool = True) -> Schema:
        """The schema that was asked for, or a new one, with what the surveyed rows add to it."""
        file, known = next(iter(found["layouts"].values())).value, asked.schema
        if known and ("has candidates" in found["layouts"]) != bool(known.actions):
            verb = "lacks" if known.actions else "has"
            raise InputError(f"{file} {verb} candidates, unlike the file of training.")
        kinds = found["kinds"].values if found.get("kinds") else [None]
        schema = known or Schema((), labels="label_sets" if "label_sets" in kinds else kinds[0])
        if found.get("names"):
            names = distinct(np.array([*schema.label_names, *found["names"].values], dtype=object))
            limits.check(len(names), limits.ACTIONS, "actions or classes", file)
            schema = attrs.evolve(schema, label_names=numbers_first(names))
        if known and not asked.grows:
            return schema
        own, of_actions = found["features"], found["features"]["actions"]
        every = own["counts"] + (of_actions["counts"] if of_actions else Counter())
        limits.check(len(every), limits.FEATURES, "distinct features", file)
        where = None if known else file  # Later files need not have all that training named.
        chosen = every.keys() if asked.features is None else _matching(asked.features, every, where)
        chosen = chosen - _matching(asked.ignore, every, where)
        if not (known or chosen) and (every or not schema.labels):
            raise InputError(f"{file} has no features.")
        actions = _widened(schema.actions or Schema(()), of_actions, chosen) if of_actions else None
        return attrs.evolve(_widened(schema, own, chosen), actions=actions)

    def read(self, schema: Schema, outcomes: Sequence[str], shown: dict[str, object]) -> Dataset:
        """The rows as the schema lays them out, with a count of the features that it lacks."""
        unseen, own = Counter[str](), self._occurrences
        for found, its in ((own, schema), (own["actions"], schema.actions)):
            if its:
                known = _Places(its)
                unseen.update({name: n for name, n in found["counts"].items() if known[name] < 0})
        X = _layout(schema)(self._blocks)
        return Dataset(X, schema, self.origin, self._labels, unseen=dict(unseen))

    @cached_property
    def _labels(self) -> LabelColumn | EventLabels:
        return _label_column(self._blocks, self._origins)

    @cached_property
    def _occurrences(self) -> Sums:
        """The ``rows`` and the features' ``counts``, and the same for any ``actions``."""

        def counted(blocks: Sequence[Examples]) -> Sums:
            rows = sum(len(block.lines) for block in blocks)
            return Sums(rows=rows, counts=_counts(blocks, self.origin.file))

        tables = _tables(self._blocks)
        return counted(self._blocks) + Sums(actions=counted(tables) if tables else None)


def _widened(schema: Schema, found: Sums, chosen: Collection[str]) -> Schema:
    """With the chosen features that it lacks at the end."""
    counts, known = found["counts"], _Places(schema)
    new = numbers_first(name for name in counts if name in chosen and known[name] < 0)
    names = schema.features + new or (_NO_FEATURES,)
    if known:
        is_dense = schema.layout == "dense" and not (new and len(names) > _MOST_DENSE_FEATURES)
    else:
        is_dense = sum(counts[name] for name in names) > _DENSE_SHARE * found["rows"] * len(names)
    layout, shown = "dense" if is_dense else "sparse", common_in(counts, found["rows"])
    shown |= {*(schema.features if schema.common is None else schema.common), _NO_FEATURES}
    common = [name for name in names if name in shown or name.isdecimal()]
    return attrs.evolve(schema, features=names, layout=layout, common=common)


class _Places(dict[str, int]):
    """Each feature's column by its name or its digest, or −1."""

    def __init__(self, schema: Schema) -> None:
        super().__init__((name, place) for place, name in enumerate(schema.features))

    def __missing__(self, name: str) -> int:
        return self.get(pseudonym(name), -1) if self else -1


def _tables(blocks: Sequence[Examples]) -> list[Examples]:
    """The candidates' own features."""
    return [block.offers.actions for block in blocks if block.offers]


def _counts(blocks: Sequence[Examples], file: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for block in blocks:
        counts.update(_occurrences(block))
        limits.check(len(counts), limits.FEATURES, "distinct features", file)
    return counts


def _layout(schema: Schema) -> Callable[[Sequence[Examples]], Features]:
    """What makes ``X`` of some blocks."""
    positions = _Places(schema)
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
    of_events = next((each.reader for each in offers if each.reader), EventLabels)
    return of_events(column, offers, [at.file for at in origins]) if offers else column


def _occurrences(block: Examples) -> Counter[str]:
    counts: Counter[str] = Counter()
    per_column = np.bincount(block.values.indices, minlength=len(block.names))
    for name, count in zip(block.names, per_column.tolist(), strict=True):
        counts[name] += count
    return +counts


def _matching(wanted: Sequence[str], names: Collection[str], file: str | None) -> set[str]:
    """The features that are named, or whose namespace is. With a ``file``, each must be there."""
    if not wanted:
        return set()
    asked = set(wanted)
    found = {name for name in names if name in asked or name.partition("|")[0] in asked}
    if file and (unknown := sorted(asked - found - {name.partition("|")[0] for name in found})):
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
    target = np.array([positions[name] for name in block.names], dtype=np.int32)
    known = target >= 0
    values = block.values if known.all() else block.values[:, np.flatnonzero(known)]
    layout = values.data, target[known][values.indices], values.indptr
    return csr_matrix(layout, shape=(len(block.lines), len(positions)))

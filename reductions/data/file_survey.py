"""Finds in one pass, and in bounded memory, the schema and the labels of whole files."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import NamedTuple

import attrs
import numpy as np
import pyarrow.compute as pc

from reductions.core import Array, Examples, Features, InputError, is_sparse
from reductions.data import limits, tables, vocabulary
from reductions.data.candidates import Candidates
from reductions.data.cells import Cells, as_text, blank, is_text, without_gaps
from reductions.data.columns import Columns
from reductions.data.encoder import Encoder
from reductions.data.events import Catalogue
from reductions.data.features import as_features
from reductions.data.file_partitions import Files
from reductions.data.messages import Origin
from reductions.data.names import numbers_first
from reductions.data.partitions import First, Part, Partitions, Sums
from reductions.data.reading import Block, FileOptions, Request, as_columns, completed, whole
from reductions.data.schema import Schema
from reductions.data.summaries import Drawn, Seen, random_keys
from reductions.data.targets import LabelKind

_CELLS_FOR_A_TYPE = 1000
_FEW_FEATURES = 2000
_PAIRS_TO_TRY = 10**7
_PAIRS_FOR_A_VALUE = 3


class Survey(NamedTuple):
    schema: Schema
    rows: int
    names: tuple[str, ...]
    """The actions, classes or labels."""
    has_lists: bool
    """Whether some lines of VW text list the actions that they allow."""


class Glimpse(NamedTuple):
    """What the start of the files shows."""

    kind: LabelKind | None
    """That of the labels in the first chunk that has any. A table has none."""
    is_too_wide: bool
    """Whether the products of the features would outgrow the rows."""


def surveyed(
    files: Files, chunks: Partitions, asked: Request, column: str | None, kind: LabelKind | None
) -> Survey:
    """What the files' ``chunks`` show. ``column`` has a table's actions or classes, if any."""
    found = chunks.total(partial(_survey, asked, files.options, column, kind))
    if not found:
        raise InputError(f"{files.pieces[0].path} has no rows of data.")
    layouts = {name: first.value for name, first in found["layouts"].items()}
    if len(layouts) > 1:
        raise InputError(", but ".join(f"{file} {it}" for it, file in layouts.items()) + ".")
    [file], names = layouts.values(), found["names"].values
    limits.check(len(names), limits.ACTIONS, "actions or classes", file)
    if "tables" in found:
        samples = [_drawn_table(each) for each in found["tables"].values()]
        samples = completed(samples, [key[0] for key in found["tables"]], asked)
        schema = tables.schema_for(samples, **asked.choices)
        return Survey(schema, found["rows"], tuple(sorted(names)), False)
    kind, names = "label_sets" if found["sets"] else kind, numbers_first(sorted(names))
    schema = asked.schema or attrs.evolve(
        vocabulary.schema_for(found["features"], file, asked.features, asked.ignore, kind),
        label_names=names,
    )
    return Survey(schema, found["rows"], names, bool(found["lists"]))


def glimpse(asked: Request, files: Files) -> Glimpse:
    """Reads here, whoever runs the passes."""
    parts = chain.from_iterable(map(files.chunks(asked).parts_of, files.pieces))
    kind, is_too_wide = None, False
    for number, part in enumerate(parts):
        is_too_wide = is_too_wide or (number == 0 and _has_wide_table(part.y, asked, files))
        if not isinstance(part.y[0][0], Examples):
            break
        if kind := vocabulary.kind_of(vocabulary.label_column(*examples_in(part.y)), asked.labels):
            break
    return Glimpse(kind, is_too_wide)


def _has_wide_table(chunk: list[Block], asked: Request, files: Files) -> bool:
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        X = Encoder.fit(as_features(whole([chunk], asked, files.options).X))[1]
        tables = [X.contexts, X.actions] if isinstance(X, Candidates) else [X]
        return any(_is_too_wide(table, files.size) for table in tables)
    return False  # A pass will say what is wrong.


def _is_too_wide(X: Features, size: int) -> bool:
    if X.shape[1] <= _FEW_FEATURES or not is_sparse(X):
        return bool(X.shape[1] > _FEW_FEATURES and 8 * X.shape[1] ** 2 > size)
    X = X[: 1 + np.searchsorted(np.cumsum(np.diff(X.indptr) ** 2.0), _PAIRS_TO_TRY)]
    return bool((X.T @ X).nnz > _PAIRS_FOR_A_VALUE * X.nnz)


def examples_in(chunk: Sequence[Block]) -> tuple[list[Examples], list[Origin]]:
    catalogue = Catalogue()
    return [catalogue.added(block) for block, _ in chunk], [origin for _, origin in chunk]


def _survey(
    asked: Request, options: FileOptions, column: str | None, kind: LabelKind | None, part: Part
) -> Sums:
    (block, origin), rows = part.y[0], part.X.shape[0]
    if isinstance(block, Examples):
        layout = "has candidates" if block.offers else "is sparse"
        return _of_examples(asked, kind, part.y) + Sums(layouts=Sums({layout: First(origin.file)}))
    table, keys = as_columns(part.y, options), random_keys(rows, part.number)
    names = table.text(column) if column and column in table.names else np.zeros(0)
    # Files that are laid out alike are pooled.
    form = block.complete, table.delimiter, tuple(table.cells) if block.complete else ()
    pooled = Sums(
        like=First(attrs.evolve(table, cells={}, origin=origin.take(np.arange(1)))),
        text=Seen(tuple(table.stored_as_text)),
        cells=Sums(
            {n: _drawn(table[n] if asked.uses(n) else blank(rows), keys) for n in table.cells}
        ),
    )
    return Sums(
        rows=rows,
        names=Seen(tuple(filter(None, dict.fromkeys(names.tolist())))),
        layouts=Sums({"is a table": First(origin.file)}),
        tables=Sums({form: pooled}),
    )


def _drawn(cells: Cells, keys: Array) -> Drawn:
    """Filled cells, so that even a column with few of them shows its type."""
    drawn = Drawn.of(_CELLS_FOR_A_TYPE, keys, cells)
    if not _emptiness(drawn.tables[0]).any():
        return drawn
    return Drawn.of(_CELLS_FOR_A_TYPE, keys + _emptiness(cells), cells)


def _emptiness(cells: Cells) -> Array:
    """0 for a value, 1 for a mark such as ``NA``, and 2 for a blank."""
    if not is_text(cells):
        return np.where(cells.is_null(nan_is_null=True), 2, 0)
    is_blank = np.asarray(pc.equal(as_text(cells), ""))
    return np.where(is_blank, 2, np.asarray(without_gaps(cells).is_null()))


def _drawn_table(pooled: Sums) -> Columns:
    """Its columns have nothing to do with each other, and differ in length."""
    cells = {name: drawn.tables[0] for name, drawn in pooled["cells"].items()}
    like: Columns = pooled["like"].value
    return attrs.evolve(like, cells=cells, stored_as_text=frozenset(pooled["text"].values))


def _of_examples(asked: Request, kind: LabelKind | None, chunk: Sequence[Block]) -> Sums:
    blocks, origins = examples_in(chunk)
    has_sets = kind == "classes" and not (asked.labels or asked.schema)
    has_sets = has_sets and any("," in label for block in blocks for label in block.labels)
    known = asked.schema.label_names if asked.schema else ()
    column = vocabulary.label_column(blocks, origins)
    # An allowed action may be taken only in another chunk. A later pass knows, and checks that.
    texts = {label for block in blocks for label in block.labels if kind == "feedback"}
    listed = {word for text in texts for word in text.split() if ":" not in word}
    rows, labels = column.labelled("label_sets" if has_sets else kind, [*known, *listed])
    unproved = {name for name in listed if not name.isdecimal()}
    unproved -= set(getattr(labels, "action", ())) if unproved else set()
    return Sums(
        rows=len(rows),
        names=Seen(tuple(n for n in (labels.names if labels else ()) if n not in unproved)),
        sets=has_sets,
        lists=getattr(labels, "allowed", None) is not None,
        features=vocabulary.occurrences(blocks, origins[0].file),
    )

"""Finds in one pass, and in bounded memory, the schema and the labels of whole files."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import attrs
import numpy as np
import pyarrow.compute as pc

from reductions.core import Array, Examples, InputError
from reductions.data import limits, tables, vocabulary
from reductions.data.cells import Cells, as_text, blank, is_text, without_gaps
from reductions.data.columns import Columns
from reductions.data.events import Catalogue
from reductions.data.file_partitions import Files
from reductions.data.messages import Origin
from reductions.data.names import numbers_first
from reductions.data.partitions import First, Part, Sums
from reductions.data.reading import Block, FileOptions, Request, as_columns, completed
from reductions.data.schema import Schema
from reductions.data.summaries import Drawn, Seen, random_keys
from reductions.data.targets import LabelKind

_CELLS_FOR_A_TYPE = 1000


class Survey(NamedTuple):
    schema: Schema
    rows: int
    names: tuple[str, ...]
    """The actions, classes or labels."""
    has_lists: bool
    """Whether some lines of VW text list the actions that they allow."""


def surveyed(files: Files, asked: Request, column: str | None) -> Survey:
    """``column`` is the one of a table that holds its actions or classes, if any does."""
    kind = asked.schema.labels if asked.schema else first_kind(files, asked)
    found = files.chunks(asked).total(partial(_survey, asked, files.options, column, kind))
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


def first_kind(files: Files, asked: Request) -> LabelKind | None:
    """The kind of label in the first chunk that has any. A table has none."""
    chunks = attrs.evolve(files, on_dask=False).chunks(asked)
    for part in (part for piece in files.pieces for part in chunks.parts_of(piece)):
        if not isinstance(part.y[0][0], Examples):
            break
        if kind := vocabulary.kind_of(vocabulary.label_column(*examples_in(part.y)), asked.labels):
            return kind
    return None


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
    layout = block.complete, table.delimiter, tuple(table.cells) if block.complete else ()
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
        tables=Sums({layout: pooled}),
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
        return 2 * np.asarray(cells.is_null(nan_is_null=True))
    is_blank = np.asarray(pc.equal(as_text(cells), ""))
    return np.asarray(without_gaps(cells).is_null()).astype(int) + is_blank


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
    rows, labels = column.labelled("label_sets" if has_sets else kind, known)
    return Sums(
        rows=len(rows),
        names=Seen(labels.names if labels else ()),
        sets=has_sets,
        lists=getattr(labels, "allowed", None) is not None,
        features=vocabulary.occurrences(blocks, origins[0].file),
    )

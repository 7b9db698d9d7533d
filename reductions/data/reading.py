"""Reads files for training, or by a saved schema for prediction and evaluation."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, Unpack

import attrs
import pyarrow as pa

from reductions.core import InputError, Source, TableBlock
from reductions.data import limits, tabular
from reductions.data.cells import Cells, as_cells, blank, concatenated, spread, strings
from reductions.data.dataset import Dataset
from reductions.data.messages import Origin, listed, numbers_first, quoted
from reductions.data.numerals import Mark
from reductions.data.opening import choose_format, file_name, files, opened
from reductions.data.schema import LabelKind, Request, Schema
from reductions.data.summaries import First, Seen, Sums, total_of
from reductions.data.table import Table, TypedTable
from reductions.registry import installed

if TYPE_CHECKING:
    from reductions.data.vocabulary import SparseRows

Paths: TypeAlias = "str | os.PathLike[str] | Iterable[str | os.PathLike[str]]"
Block: TypeAlias = tuple[Any, Origin]
"""A `TableBlock` or `Examples`, and where its rows are."""

_DAY_FIRST = {None: None, "dmy": True, "mdy": False}


class FileOptions(TypedDict, total=False):
    """How a file was saved. What is absent or ``None`` is worked out from the file.

    Attributes:
        format: A registered name, such as ``"csv"``, ``"jsonl"`` or ``"vw"``.
        encoding: A text encoding that Python knows. UTF-8, UTF-16 and UTF-32 need no stating.
        delimiter: The character between the cells of a CSV file, or ``"tab"``.
        decimal: The decimal mark of a table, ``"."`` or ``","``.
        date_order: How to read a date such as 01/02/2024: ``"dmy"`` or ``"mdy"``.
        header_line: The line of a CSV file's header, or the row of a sheet's, counting from 1.
        sheet: The name of the sheet to read in a workbook.
    """

    format: str | None
    encoding: str | None
    delimiter: str | None
    decimal: Mark | None
    date_order: Literal["dmy", "mdy"] | None
    header_line: int | None
    sheet: str | None


def read(
    path: Paths,
    *,
    outcomes: Iterable[str] = (),
    features: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    text: Iterable[str] = (),
    labels: LabelKind | None = None,
    schema: Schema | None = None,
    **options: Unpack[FileOptions],
) -> Dataset:
    """Read all the rows of one or more files.

    Args:
        path: A file, a folder of them, ``"-"`` for standard input, or a list of these.
        outcomes: Columns of a table that must be there and are not features.
        features: The columns, sparse features or VW namespaces to use. By default, all others.
        ignore: Those to leave out.
        text: Columns that are text even though they look like numbers or dates.
        labels: The kind of label in a VW or svmlight file, where the file does not show it.
        schema: The schema of a training file, which takes the place of the four choices above.
        options: See `FileOptions`.

    Returns:
        The features, the outcomes, and the schema by which to read later files. Without a
        ``schema``, a file of events with any labels gives its `Dataset.labelled` rows.

    Raises:
        InputError: A file cannot be read, or could be read in more than one way.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "log.csv").write_text("day,spent,offer\\n2024-06-19,$5,a\\n")
    ...     read(folder, outcomes=["offer"]).schema.types
    {'day': 'date', 'spent': 'number'}
    """
    asked = Request(outcomes, features, ignore, text, labels, schema)
    if schema and (features is not None or asked.ignore or asked.text or labels):
        raise InputError("A schema already fixes the features, their types and the labels.")
    return whole(blocks_by_file(path, asked, options), asked, options)


def read_chunks(
    path: Paths, schema: Schema, *, outcomes: Iterable[str] = (), **options: Unpack[FileOptions]
) -> Iterator[Dataset]:
    """Read files by a saved schema, a few megabytes at a time.

    Args:
        path: As for `read`. Columns may come in any order, with others among them.
        schema: The schema of a training file.
        outcomes: Further columns that must be there, such as an identifier.
        options: See `FileOptions`.

    Returns:
        The chunks in order. A bad row raises `InputError` when reading reaches it.
    """
    asked, found = Request(outcomes, schema=schema), Sums()
    for blocks in blocks_by_file(path, asked, options):
        shown: dict[str, Any] = {}
        for block in blocks:
            found += (own := (chunk := chunk_of([[block]], options)).survey(asked))
            asked = attrs.evolve(asked, schema=schema_for(own, asked, has_all_rows=False))
            yield chunk.read(asked.schema or schema, asked.outcomes, shown)
    schema_for(found, asked)  # Only now is it known whether a key never came.


def whole(by_file: Iterable[Iterable[Block]], asked: Request, options: FileOptions) -> Dataset:
    """The rows of all these blocks, by the schema that they show or add to."""
    chunk = chunk_of(by_file, options)
    data = chunk.read(schema := schema_for(chunk.survey(asked), asked), asked.outcomes, {})
    return data.labelled() if schema.labels and not asked.schema else data


def chunk_of(by_file: Iterable[Iterable[Block]], options: FileOptions) -> TableRows | SparseRows:
    """Blocks that are read together. Both sorts are surveyed, and then read by a schema."""
    files = map(iter, by_file)
    start = next(first := next(files))
    if isinstance(start[0], TableBlock):
        return TableRows(
            [_table([*each], options) for each in chain([chain([start], first)], files)]
        )
    from reductions.data.vocabulary import SparseRows  # It needs SciPy.

    return SparseRows(chain([start], first, chain.from_iterable(files)))


def schema_for(found: Sums, asked: Request, *, has_all_rows: bool = True) -> Schema:
    """From the total of some chunks' surveys. See `tabular.schema_for`."""
    layouts = {layout: first.value for layout, first in found["layouts"].items()}
    if len(layouts) > 1:
        raise InputError(", but ".join(f"{file} {it}" for it, file in layouts.items()) + ".")
    if "tables" not in found:
        from reductions.data.vocabulary import SparseRows

        return SparseRows.schema_for(found, asked)
    schema = tabular.schema_for(found["tables"], asked, has_all_rows=has_all_rows)
    names = numbers_first(sorted({*schema.label_names, *found["names"].values}))
    limits.check(len(names), limits.ACTIONS, "actions or classes", layouts["is a table"])
    return attrs.evolve(schema, label_names=names)


@attrs.frozen(eq=False)
class TableRows:
    """Some rows of each of several files that are tables."""

    tables: Sequence[Table]

    @property
    def origin(self) -> Origin:
        return Origin.joined([table.origin for table in self.tables])

    def survey(self, asked: Request) -> Sums:
        named = (t for t in self.tables if asked.choices and asked.choices in t.names)
        names = {name for table in named for name in table.text(str(asked.choices)).tolist()}
        return Sums(
            layouts=Sums({"is a table": First(self.tables[0].origin.file)}),
            tables=total_of(tabular.survey(table, asked) for table in self.tables),
            names=Seen(tuple(sorted(names - {""}))),
        )

    def read(self, schema: Schema, outcomes: Sequence[str], shown: dict[str, Any]) -> Dataset:
        """``shown`` has the notation that the file's earlier chunks had, and gets this one's."""
        anywhere = [*schema.features, *outcomes, *(name for t in self.tables for name in t.cells)]
        tables = [attrs.evolve(table, **shown).padded(anywhere) for table in self.tables]
        tabular.require_columns(tables, schema, outcomes)
        tables = [tabular.settled(table, schema) for table in tables]
        shown |= {"decimal": tables[-1].decimal, "day_first": tables[-1].day_first}
        X = TypedTable.stacked([tabular.read_features(table, schema) for table in tables])
        return Dataset(X, schema, self.origin, tables)


def blocks_by_file(path: Paths, asked: Request, options: FileOptions) -> Iterator[Iterator[Block]]:
    """The blocks of each file that has rows. They are all tables, or all sparse."""
    check_options(options)
    paths = [os.fspath(each) for each in ([path] if isinstance(path, str | os.PathLike) else path)]
    layouts: dict[bool, str] = {}
    for file, keys in files(paths, installed().formats):
        blocks = blocks_of(file, keys, asked, options)
        for block, origin in islice(blocks, 1):
            asked.check(isinstance(block, TableBlock), origin.file)
            layouts[isinstance(block, TableBlock)] = origin.file
            if len(layouts) > 1:
                raise InputError(f"{layouts[True]} is a table, but {layouts[False]} is sparse.")
            yield chain([(block, origin)], blocks)
    if not layouts:
        where = " and ".join(map(file_name, paths[:3])) or "An empty list of files"
        raise InputError(f"{where} has no rows of data.")


def check_options(options: FileOptions) -> None:
    if unknown := options.keys() - FileOptions.__annotations__.keys():
        raise TypeError(f"Unknown options for reading a file: {listed(unknown)}.")
    if (decimal := options.get("decimal")) not in (None, ".", ","):
        raise InputError(f"The decimal mark is '.' or ',', not {quoted(str(decimal))}.")
    if (order := options.get("date_order")) not in _DAY_FIRST:
        raise InputError(f"The order of dates is 'dmy' or 'mdy', not {quoted(str(order))}.")


def blocks_of(
    path: str,
    keys: dict[str, str],
    asked: Request,
    options: FileOptions,
    share: tuple[int, int] = (0, 1),
) -> Iterator[Block]:
    """The blocks of a file that have rows, with the ``keys`` of its folders as columns."""
    formats, stated, name = installed().formats, options.get("format"), file_name(path)
    with opened(path) as (head, stream):
        file_format = formats[stated] if stated else choose_format(formats, path, head)
        told: Any = {k: options.get(k) for k in ("encoding", "delimiter", "header_line", "sheet")}
        if asked.schema and asked.schema.layout != "table":
            told["candidates"] = asked.schema.actions is not None
        source = Source(name, stream, expected=asked.named, share=share, **told)
        for block in file_format.read(source):
            if isinstance(block, TableBlock):
                block = _flat(block, keys, asked.uses, name)
            if len(block.lines):
                yield block, Origin(name, block.lines, file_format.unit)


def _flat(
    block: TableBlock, keys: dict[str, str], is_used: Callable[[str], bool], file: str
) -> TableBlock:
    """The block in Arrow arrays, with the nested columns that are used spread out."""
    columns: dict[str, Cells] = {}
    complete, text = block.complete, set(block.text)
    for name, column in block.columns.items():
        cells = as_cells(column)
        nested = pa.types.is_nested(cells.type) and is_used(name)
        complete &= not nested
        for inner, values in spread(name, cells) if nested else [(name, cells)]:
            if columns.setdefault(inner, values) is not values:
                raise InputError(f"{file} has the column {quoted(inner)} more than once.")
            limits.check(len(columns), limits.COLUMNS, "columns", file)
            text.update([inner] * (name in text))
    for key, value in keys.items():
        columns.setdefault(key, as_cells(pa.repeat(strings([value])[0], len(block.lines))))
    return attrs.evolve(block, columns=columns, complete=complete, text=text)


def _table(blocks: Sequence[Block], options: FileOptions) -> Table:
    """The rows of some blocks of one file, blank where a block lacks a column."""
    pieces, origins = zip(*blocks, strict=True)
    first, origin = pieces[0], Origin.joined(origins)
    names = dict.fromkeys(name for piece in pieces for name in piece.columns)
    if not first.complete:
        limits.check_table(len(origin.lines), len(names), origin.file)
    cells = {
        name: concatenated([p.columns.get(name) or blank(len(p.lines)) for p in pieces])
        for name in names
    }
    text = frozenset(name for piece in pieces for name in piece.text)
    stated = options.get("decimal"), _DAY_FIRST[options.get("date_order")]
    return Table(cells, origin, text, first.delimiter, first.usually_point, *stated, first.complete)

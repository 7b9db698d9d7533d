"""Reads files for training, or by a saved schema for prediction and evaluation."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

import attrs
import pyarrow as pa

from reductions.core import Examples, InputError, Source, TableBlock
from reductions.data import limits, tables, vocabulary
from reductions.data.cells import Cells, as_cells, blank, concatenated, spread
from reductions.data.columns import Columns
from reductions.data.dataset import Dataset
from reductions.data.events import Catalogue
from reductions.data.messages import Origin, listed, quoted
from reductions.data.names import ColumnNames, folded
from reductions.data.numerals import Mark
from reductions.data.opening import choose_format, file_name, files, opened
from reductions.data.schema import Schema
from reductions.data.targets import LabelKind
from reductions.registry import installed

Paths: TypeAlias = "str | os.PathLike[str] | Iterable[str | os.PathLike[str]]"
Block: TypeAlias = tuple[Any, Origin]
"""A `TableBlock` or `Examples`, and where its rows are."""

_DAY_FIRST = {None: None, "dmy": True, "mdy": False}


class FileOptions(TypedDict, total=False):
    """How a file was saved. What is absent or ``None`` is worked out from the file.

    Attributes:
        format: A registered name, such as ``"csv"``, ``"jsonl"`` or ``"vw"``.
        encoding: A text encoding that Python knows. A byte-order mark overrides it.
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
    asked = Request.of(outcomes, features, ignore, text, labels, schema)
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
    asked, seen = Request.of(outcomes, schema=schema), dict[str, None]()
    for blocks in blocks_by_file(path, asked, options):
        reader = ChunkReader(schema, asked.outcomes, options)
        for block, origin in blocks:
            yield reader.read([(block, origin)])
            seen |= dict.fromkeys(getattr(block, "columns", ()))
        schema = reader.schema
    if schema.layout == "table":
        names = ColumnNames(seen, origin.file)
        list(chain(map(names.find, schema.features), names.within(asked.outcomes)))


def whole(by_file: Iterable[Iterable[Block]], asked: Request, options: FileOptions) -> Dataset:
    """The rows of all these blocks, by the schema that was asked for or else the one they show."""
    catalogue, schema = Catalogue(), asked.schema
    held: list[list[Block]] = [
        [(catalogue.added(b) if isinstance(b, Examples) else b, at) for b, at in blocks]
        for blocks in by_file
    ]
    blocks, origins = zip(*chain.from_iterable(held), strict=True)
    if isinstance(blocks[0], Examples):
        if schema:
            return next(vocabulary.apply_vocabulary([(blocks, origins)], schema))
        return vocabulary.learn_vocabulary(
            blocks, origins, features=asked.features, ignore=asked.ignore, kind=asked.labels
        )
    parts = [as_columns(blocks, options) for blocks in held]
    parts = completed(parts, [blocks[0][0].complete for blocks in held], asked)
    if schema:
        schema = tables.typed(parts, schema)
        return tables.apply_schema([tables.settled(part, schema) for part in parts], schema)
    return tables.learn_schema(parts, **asked.choices)


def completed(
    parts: Sequence[Columns], are_complete: Sequence[bool], asked: Request
) -> list[Columns]:
    """Files that all have the outcomes. A key of JSON Lines need not be in every file."""
    anywhere = dict.fromkeys(name for part in parts for name in part.cells)
    parts = [
        part if is_complete else _padded(part, anywhere)
        for part, is_complete in zip(parts, are_complete, strict=True)
    ]
    for part in parts:
        list(part.names.within(asked.outcomes))
    return parts


@attrs.define
class ChunkReader:
    """Reads consecutive chunks of one file by a schema."""

    schema: Schema
    outcomes: tuple[str, ...]
    options: FileOptions
    advice: str = ""
    shown: dict[str, Any] = attrs.field(factory=dict)
    """What a chunk settles holds for the rest of its file."""

    def read(self, chunk: Sequence[Block]) -> Dataset:
        if self.schema.layout != "table":
            return whole([chunk], Request.of(schema=self.schema), self.options)
        rows = attrs.evolve(as_columns(chunk, self.options), **self.shown)
        if not chunk[0][0].complete:
            rows = _padded(rows, (*self.schema.features, *self.outcomes))
        list(rows.names.within(self.outcomes))
        self.schema = tables.typed([rows], self.schema)
        rows = tables.settled(rows, self.schema)
        self.shown = {"decimal": rows.decimal, "day_first": rows.day_first}
        return tables.apply_schema([rows], self.schema, self.advice)


@attrs.frozen
class Request:
    """What the caller wants of the files."""

    outcomes: tuple[str, ...]
    features: tuple[str, ...] | None
    ignore: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    schema: Schema | None = None
    labels: LabelKind | None = None

    @classmethod
    def of(
        cls,
        outcomes: Iterable[str] = (),
        features: Iterable[str] | None = None,
        ignore: Iterable[str] = (),
        text: Iterable[str] = (),
        labels: LabelKind | None = None,
        schema: Schema | None = None,
    ) -> Request:
        """From the arguments of `read`."""
        ignore, text = _names(ignore), _names(text)
        if schema and (features is not None or ignore or text or labels):
            raise InputError("A schema already fixes the features, their types and the labels.")
        chosen = schema.features if schema else None if features is None else _names(features)
        return cls(_names(outcomes), chosen, ignore, text, schema, labels)

    @property
    def choices(self) -> dict[str, Any]:
        """What `tables.learn_schema` takes."""
        return {name: getattr(self, name) for name in ("outcomes", "features", "ignore", "text")}

    @property
    def named(self) -> tuple[str, ...]:
        return *self.outcomes, *(self.features or ()), *self.ignore, *self.text

    def uses(self, column: str) -> bool:
        """Whether anything is wanted of a column, which may be nested."""
        if self.features is None:
            return folded(column) not in map(folded, self.ignore)
        start = f"{folded(column)}."
        return any(f"{folded(name)}.".startswith(start) for name in self.outcomes + self.features)

    def check(self, is_table: bool, file: str) -> None:
        """Refuse what was asked of a table if the file is sparse, and the other way round."""
        if self.schema and is_table and self.schema.layout != "table":
            raise InputError(f"{file} is a table, but training used a VW or svmlight file.")
        if self.schema and not is_table and self.schema.layout == "table":
            raise InputError(f"{file} has sparse features, but training used a table.")
        if is_table and self.labels:
            raise InputError(f"{file} is a table: name its outcome columns, not a kind of label.")
        if not is_table and (columns := self.outcomes + self.text):
            raise InputError(f"{file} carries its own labels, and has no column {listed(columns)}.")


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
        columns.setdefault(key, as_cells(pa.repeat(value, len(block.lines))))
    return attrs.evolve(block, columns=columns, complete=complete, text=text)


def as_columns(blocks: Sequence[Block], options: FileOptions) -> Columns:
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
    return Columns(cells, origin, text, first.delimiter, first.usually_point, *stated)


def _padded(rows: Columns, wanted: Iterable[str]) -> Columns:
    absent = {name: blank(len(rows.origin.lines)) for name in wanted if name not in rows.names}
    return attrs.evolve(rows, cells={**rows.cells, **absent})


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)

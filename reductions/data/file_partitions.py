"""Files as `Partitions`: each is read in chunks, by whoever runs the pass."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import attrs
import numpy as np

from reductions.core import Examples, InputError, ReductionsWarning, Source, TableBlock
from reductions.data.dataset import Dataset, has_separators
from reductions.data.opening import choose_format, file_name, files, opened
from reductions.data.partitions import BATCH_CELLS, BATCH_ROWS, Batch, Partitions, Spool
from reductions.data.reading import (
    Block,
    FileOptions,
    blocks_of,
    check_options,
    chunk_of,
    schema_for,
)
from reductions.data.schema import Request, Schema
from reductions.data.summaries import Sums
from reductions.registry import installed

Prepare = Callable[[Schema, Callable[[Schema], Dataset]], Batch | None]
"""Makes a batch, unless it would have no rows, given a schema and what reads its chunk by any."""

_PACKED_TEXT = 4
"""About how many times as long a text file is once it is decompressed."""


@attrs.frozen(eq=False)
class Piece:
    """A file, or a run of its rows."""

    path: str
    keys: dict[str, str]
    share: tuple[int, int] = (0, 1)
    size: int = 0
    """About how many bytes its rows take in memory."""
    is_parsed: bool = True
    stamp: tuple[int, int] | None = None
    """The file's size and time when it was listed. A pipe has none."""


@attrs.frozen(eq=False)
class Files:
    """Files that are read in passes.

    Attributes:
        pieces: Them, or the runs of rows that their format cuts them into.
        options: How they were saved.
        on_dask: As in `Partitions`. Each worker must then find the files at the same paths.
        watch: As in `Partitions`.
    """

    pieces: Sequence[Piece]
    options: FileOptions
    on_dask: bool = False
    watch: Callable[[int], object] = lambda _: None

    @classmethod
    def at(cls, paths: Sequence[str], options: FileOptions) -> Files:
        check_options(options)
        found = files(paths, installed().formats)
        return cls([piece for each in found for piece in _pieces(*each, options)], options)

    @property
    def size(self) -> int:
        return sum(piece.size for piece in self.pieces)

    @property
    def has_pipes(self) -> bool:
        """Whether any can be read only once, so that its rows must be kept for later passes."""
        return any(piece.stamp is None for piece in self.pieces)

    def start(self, asked: Request, prepare: Prepare) -> Batch | None:
        """The first batch, or ``None`` if it cannot be read by itself. A pass will say why."""
        with suppress(InputError), warnings.catch_warnings(action="ignore"):
            for piece in () if self.has_pipes else self.pieces:
                for chunk in _chunks(piece, asked, self.options):
                    return held([chunk], asked, self.options, prepare).whole
        return None

    def rows(self, asked: Request, prepare: Prepare) -> Partitions:
        """The rows, by the schema that a first pass over all of them shows."""
        read, spool = partial(_raw_batches, asked, self.options), None if self.on_dask else Spool()
        chunks = Partitions(self.pieces, read, self.on_dask, self.watch, spool)
        if not (found := chunks.total(lambda batch: _survey(batch.y, asked))):
            raise InputError(f"{file_name(self.pieces[0].path)} has no rows of data.")
        asked, schema = _settled(found, asked)
        rows = attrs.evolve(chunks, schema=schema)
        return rows.then(partial(_prepared, asked, partial(prepare, schema)))


def held(
    by_file: Iterable[Iterable[Block]], asked: Request, options: FileOptions, prepare: Prepare
) -> Partitions:
    """As `Files.rows`, but these blocks become one batch in memory."""
    chunk = chunk_of(by_file, options)
    asked, schema = _settled(_survey(chunk, asked), asked)
    if (batch := prepare(schema, partial(_read, chunk, asked, {}))) is None:
        raise InputError("No event has a label.")
    return Partitions([batch], schema=schema)


def _survey(chunk: Any, asked: Request) -> Sums:
    is_separated = asked.tags and has_separators(getattr(chunk, "tables", ()), asked.tags)
    return Sums(chunk.survey(asked), separated=int(bool(is_separated)))


def _settled(found: Sums, asked: Request) -> tuple[Request, Schema]:
    """The request and the schema, given the total of every chunk's `_survey`."""
    tables = found.get("tables", {}).values()
    schema = schema_for(found, asked := asked.among(n for each in tables for n in each["samples"]))
    return asked, attrs.evolve(schema, has_separators=True) if found["separated"] else schema


def _read(chunk: Any, asked: Request, shown: dict[Schema, Any], schema: Schema) -> Any:
    if not schema.typed:
        schema = schema_for(chunk.survey(own := Request(schema=schema)), own)
    return chunk.read(schema, asked.outcomes, shown.setdefault(schema, {}))


def _pieces(path: str, keys: dict[str, str], options: FileOptions) -> list[Piece]:
    formats, stated, shares = installed().formats, options.get("format"), None
    if (stamp := _stamp(path)) is None:
        return [Piece(path, keys)]
    with opened(path) as (head, stream):
        if is_plain := stream.seekable():
            file_format = formats[stated] if stated else choose_format(formats, path, head)
            shares = file_format.shares(Source(file_name(path), stream))
    sizes = shares or [stamp[0] * (1 if is_plain else _PACKED_TEXT)]
    return [Piece(path, keys, (n, len(sizes)), s, not shares, stamp) for n, s in enumerate(sizes)]


def _stamp(path: str) -> tuple[int, int] | None:
    status = os.stat(path) if path != "-" and os.path.isfile(path) else None
    return status and (status.st_size, status.st_mtime_ns)


def _chunks(piece: Piece, asked: Request, options: FileOptions) -> Iterator[list[Block]]:
    """Consecutive blocks, as many as make a batch."""
    chunk: list[Block] = []
    filled = 0.0
    for block, origin in blocks_of(piece.path, piece.keys, asked, options, piece.share):
        asked.check(isinstance(block, TableBlock), origin.file)
        chunk.append((block, origin))
        filled += max(_cells(block) / BATCH_CELLS, len(block.lines) / BATCH_ROWS)
        if filled > 0.9:
            yield chunk
            chunk, filled = [], 0.0
    if _stamp(piece.path) != piece.stamp:
        raise InputError(f"{file_name(piece.path)} changed while it was being read.")
    if chunk:
        yield chunk


def _cells(block: TableBlock | Examples) -> int:
    if isinstance(block, TableBlock):
        return len(block.lines) * len(block.columns)
    offers = block.offers
    return int(block.values.nnz) + (_cells(offers.actions) + len(offers.items) if offers else 0)


def _raw_batches(asked: Request, options: FileOptions, piece: Piece) -> Iterator[Batch]:
    """Those whose ``y`` is a chunk, as the file's format gave it."""
    for blocks in _chunks(piece, asked, options):
        chunk = chunk_of([blocks], options)
        yield Batch(np.zeros((len(chunk.origin.lines), 0)), chunk, where=chunk.origin.where)


def _prepared(asked: Request, prepare: Any, raw: Iterable[Batch]) -> Iterator[Batch]:
    chunks, shown, notes = (batch.y for batch in raw), dict[Schema, Any](), list[str]()
    while True:
        # They would recur in every chunk and pass, and a worker's would not reach the caller.
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ReductionsWarning)
            if (chunk := next(chunks, None)) is None:
                return
            batch = prepare(partial(_read, chunk, asked, shown))
        rows = f"{chunk.origin.where(0)} to {chunk.origin.lines[-1]}"
        notes += [f"{rows}: {each.message}" for each in caught]
        if batch is not None:
            yield attrs.evolve(batch, notes=notes)
            notes = []

"""Files as `Partitions`: each is read in chunks, by whoever runs the pass."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import attrs
import numpy as np

from reductions.core import Examples, ReductionsWarning, Source, TableBlock
from reductions.data.dataset import Dataset
from reductions.data.messages import Origin
from reductions.data.opening import choose_format, file_name, files, opened
from reductions.data.partitions import PART_CELLS, PART_ROWS, Part, Partitions
from reductions.data.reading import (
    Block,
    ChunkReader,
    FileOptions,
    Request,
    blocks_of,
    check_options,
)
from reductions.data.schema import Schema
from reductions.data.spool import Spool
from reductions.registry import installed

Prepare = Callable[[Callable[[Schema], Dataset]], Part | None]
"""Makes a part, unless it would have no rows, given what reads its chunk by any schema."""

_PACKED_TEXT = 4
"""About how many times as long a text file is once it is decompressed."""


@attrs.frozen(eq=False)
class Piece:
    """A file, or a run of its rows."""

    path: str
    keys: dict[str, str]
    share: tuple[int, int]
    size: int
    """About how many bytes its rows take in memory."""
    is_parsed: bool


@attrs.frozen(eq=False)
class Files:
    """Files that can be read again and again.

    Attributes:
        pieces: Them, or the runs of rows that their format cuts them into.
        options: How they were saved.
        on_dask: As in `Partitions`. Each worker must then find the files at the same paths.
        watch: As in `Partitions`.
        folder: For a `Spool`, if the passes run in this process.
    """

    pieces: Sequence[Piece]
    options: FileOptions
    on_dask: bool = False
    watch: Callable[[int], object] = lambda _: None
    folder: Path | None = None

    @classmethod
    def at(cls, paths: Sequence[str], options: FileOptions) -> Files | None:
        """``None`` if any is a pipe, which can be read only once, or is not there."""
        check_options(options)
        found = list(files(paths, installed().formats))
        if not all(path != "-" and os.path.isfile(path) for path, _ in found):
            return None
        return cls([piece for each in found for piece in _pieces(*each, options)], options)

    @property
    def size(self) -> int:
        return sum(piece.size for piece in self.pieces)

    def chunks(self, asked: Request) -> Partitions:
        """Parts whose ``y`` is the blocks of a chunk, as the file's format gives them."""
        read = partial(_raw_parts, asked, self.options)
        spool = Spool(self.folder) if self.folder else None
        return Partitions(self.pieces, read, self.on_dask, self.watch, spool)

    def parts(
        self, chunks: Partitions, outcomes: tuple[str, ...], prepare: Prepare, advice: str = ""
    ) -> Partitions:
        """The parts that ``prepare`` makes of these files' ``chunks``."""
        return chunks.then(partial(_parts, outcomes, self.options, prepare, advice))


def _pieces(path: str, keys: dict[str, str], options: FileOptions) -> list[Piece]:
    formats, stated, shares = installed().formats, options.get("format"), None
    with opened(path) as (head, stream):
        if is_plain := stream.seekable():
            file_format = formats[stated] if stated else choose_format(formats, path, head)
            shares = file_format.shares(Source(file_name(path), stream))
    sizes = shares or [os.path.getsize(path) * (1 if is_plain else _PACKED_TEXT)]
    return [Piece(path, keys, (n, len(sizes)), size, not shares) for n, size in enumerate(sizes)]


def in_chunks(blocks: Iterable[Block]) -> Iterator[list[Block]]:
    """Consecutive blocks, as many as make a part."""
    chunk: list[Block] = []
    filled = 0.0
    for block, origin in blocks:
        chunk.append((block, origin))
        filled += max(_cells(block) / PART_CELLS, len(block.lines) / PART_ROWS)
        if filled > 0.9:
            yield chunk
            chunk, filled = [], 0.0
    if chunk:
        yield chunk


def _cells(block: TableBlock | Examples) -> int:
    if isinstance(block, TableBlock):
        return len(block.lines) * len(block.columns)
    offers = block.offers
    return int(block.values.nnz) + (_cells(offers.actions) + len(offers.items) if offers else 0)


def _raw_parts(asked: Request, options: FileOptions, piece: Piece) -> Iterator[Part]:
    for chunk in in_chunks(blocks_of(piece.path, piece.keys, asked, options, piece.share)):
        asked.check(isinstance(chunk[0][0], TableBlock), chunk[0][1].file)
        origin = Origin.joined([origin for _, origin in chunk])
        yield Part(np.zeros((len(origin.lines), 0)), chunk, origin.where)


def _parts(
    outcomes: tuple[str, ...],
    options: FileOptions,
    prepare: Prepare,
    advice: str,
    raw: Iterable[Part],
) -> Iterator[Part]:
    chunks, readers = (part.y for part in raw), dict[Schema, ChunkReader]()

    def read(chunk: list[Block], schema: Schema) -> Dataset:
        reader = ChunkReader(schema, outcomes, options, advice)
        return readers.setdefault(schema, reader).read(chunk)

    notes: list[str] = []
    while True:
        # They would recur in every chunk and pass, and a worker's would not reach the caller.
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ReductionsWarning)
            if (chunk := next(chunks, None)) is None:
                return
            part = prepare(partial(read, chunk))
        rows = f"{chunk[0][1].where(0)} to {chunk[-1][1].lines[-1]}"
        notes += [f"{rows}: {each.message}" for each in caught]
        if part is not None:
            yield attrs.evolve(part, notes=notes)
            notes = []

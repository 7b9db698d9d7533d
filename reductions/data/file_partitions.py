"""Files as `Partitions`: each is read in chunks, by whoever runs the pass."""

from __future__ import annotations

import os
import pickle
import shutil
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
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
from reductions.registry import installed

Prepare = Callable[[Callable[[Schema], Dataset]], Part | None]
"""Makes a part, unless it would have no rows, given what reads its chunk by any schema."""

_SPARE_BYTES = 2**31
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
    """

    pieces: Sequence[Piece]
    options: FileOptions
    on_dask: bool = False
    watch: Callable[[int], object] = lambda _: None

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
        return self._partitions(partial(_raw_parts, asked, self.options))

    def parts(
        self, asked: Request, prepare: Prepare, advice: str = "", cache: Path | None = None
    ) -> Partitions:
        """The parts that ``prepare`` makes. Given a folder as ``cache``, text is parsed once."""
        read = partial(_parts, asked, self.options, prepare, advice)
        return self._partitions(read if cache is None else _Cached(read, cache))

    def _partitions(self, parts_of: Callable[[Piece], Iterable[Part]]) -> Partitions:
        return Partitions(self.pieces, parts_of, self.on_dask, self.watch)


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


def _chunks(asked: Request, options: FileOptions, piece: Piece) -> Iterator[list[Block]]:
    for chunk in in_chunks(blocks_of(piece.path, piece.keys, asked, options, piece.share)):
        asked.check(isinstance(chunk[0][0], TableBlock), chunk[0][1].file)
        yield chunk


def _raw_parts(asked: Request, options: FileOptions, piece: Piece) -> Iterator[Part]:
    for chunk in _chunks(asked, options, piece):
        origin = Origin.joined([origin for _, origin in chunk])
        yield Part(np.zeros((len(origin.lines), 0)), chunk, origin.where)


def _parts(
    asked: Request, options: FileOptions, prepare: Prepare, advice: str, piece: Piece
) -> Iterator[Part]:
    chunks, readers = _chunks(asked, options, piece), dict[Schema, ChunkReader]()

    def read(chunk: list[Block], schema: Schema) -> Dataset:
        reader = ChunkReader(schema, asked.outcomes, options, advice)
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


@attrs.frozen(eq=False)
class _Cached:
    """Keeps the parts of text files in a folder, if it has room, for the passes after the first."""

    read: Callable[[Piece], Iterable[Part]]
    folder: Path
    kept: dict[str, list[Path]] = attrs.field(factory=dict)

    def __call__(self, piece: Piece) -> Iterator[Part]:
        if piece.path in self.kept:
            yield from (pickle.loads(path.read_bytes()) for path in self.kept[piece.path])
            return
        paths: list[Path] | None = [] if piece.is_parsed else None
        for part in self.read(piece):
            if paths is not None:
                paths = self._with(part, paths)
            yield part
        if paths is not None:
            self.kept[piece.path] = paths

    def _with(self, part: Part, paths: list[Path]) -> list[Path] | None:
        paths = [*paths, self.folder / f"{len(self.kept)}-{len(paths)}"]
        with suppress(OSError):
            if shutil.disk_usage(self.folder).free > _SPARE_BYTES:
                paths[-1].write_bytes(pickle.dumps(part, pickle.HIGHEST_PROTOCOL))
                return paths
        for path in paths:
            path.unlink(missing_ok=True)
        return None

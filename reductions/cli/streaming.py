"""Decides whether a command holds its files in memory, and shows how far its passes are."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import attrs

from reductions.cli.conventions import BadInput
from reductions.cli.running import progress

if TYPE_CHECKING:
    from reductions.data import Dataset
    from reductions.data.file_partitions import Files

_LARGE = 2**27
"""From this many bytes on, files are streamed. Holding them would take about five times that."""


@attrs.frozen
class Holding:
    """The options of the same names."""

    stream: bool | None
    sample: int | None
    seed: int

    def __attrs_post_init__(self) -> None:
        if self.stream and self.sample:
            raise BadInput("A --sample is held in memory, so it does not go with --stream.")

    def streamed(
        self, paths: Any, reading: dict[str, Any], obstacle: Callable[[Files], str | None]
    ) -> Files | None:
        """The files, if they are to be streamed. ``obstacle`` names what needs all the rows."""
        from reductions.data.file_partitions import Files

        if self.sample or self.stream is False:
            return None
        files = Files.at(paths, layout_in(reading))
        if files is None and self.stream:
            raise BadInput("--stream needs files that exist and can be read again, unlike a pipe.")
        if files is None or not (self.stream or files.size >= _LARGE):
            return None
        if (what := obstacle(files)) is None:
            return files
        cause = f"{what} needs all its rows in memory at once"
        advice = "--sample N draws N rows at random, seeded by --seed"
        if self.stream:
            raise BadInput(f"The files cannot be streamed: {cause}. {advice}.")
        size = f"{files.size / 1e6:,.0f} MB"
        _warn(f"{cause}, so all {size} are read. {advice}; --in-memory silences this.")
        return None

    def read(self, paths: Any, **reading: Any) -> tuple[Dataset, int | None]:
        """The rows, or the sample of them and how many there were."""
        from reductions.data.file_sample import sampled
        from reductions.data.reading import Request, blocks_by_file, whole

        layout = layout_in(reading)
        asked = Request.of(**{name: each for name, each in reading.items() if name not in layout})
        by_file: Any = blocks_by_file(paths, asked, layout)
        by_file, rows = sampled(by_file, self.sample, self.seed) if self.sample else (by_file, None)
        return whole(by_file, asked, layout), rows


IN_MEMORY = Holding(False, None, 0)


def layout_in(reading: dict[str, Any]) -> Any:
    from reductions.data import FileOptions

    return {name: each for name, each in reading.items() if name in FileOptions.__annotations__}


@contextmanager
def in_passes(files: Files, client: Any, activity: str) -> Iterator[Files]:
    """The files on the cluster if there is one, or else with a folder for what is parsed here."""
    passes = 0

    def watch(rows: int) -> None:
        nonlocal passes
        passes += not rows
        show(f"{activity}: pass {passes}" + f", {rows:,} rows" * bool(rows))

    files = attrs.evolve(_on(client, files) if client else files, watch=watch)
    with progress(activity) as show, TemporaryDirectory(prefix="reductions-") as folder:
        yield files if files.on_dask else attrs.evolve(files, folder=Path(folder))


def _on(client: Any, files: Files) -> Files:
    pieces = [attrs.evolve(piece, path=os.path.abspath(piece.path)) for piece in files.pieces]
    paths = sorted({piece.path for piece in pieces})
    if any(seen != _sizes(paths) for seen in client.run(_sizes, paths).values()):
        _warn(
            "the cluster's workers do not have these files at these paths, so they are read here."
        )
        return files
    return attrs.evolve(files, pieces=pieces, on_dask=True)


def _warn(message: str) -> None:
    from reductions.core import ReductionsWarning

    warnings.warn(message, ReductionsWarning, stacklevel=2)


def _sizes(paths: list[str]) -> list[int | None]:
    return [os.path.getsize(path) if os.path.isfile(path) else None for path in paths]

"""Keeps parsed text on disk, so that many passes over a file parse it once."""

import pickle
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import attrs

Read = Callable[[Any], Iterable[Any]]
"""Gives the parts of a piece."""

_SPARE_BYTES = 2**31


@attrs.frozen(eq=False)
class Spool:
    """The parts of the pieces that have to be parsed, in a private ``folder`` while it has room."""

    folder: Path
    _files: dict[Any, list[Path]] = attrs.field(factory=dict, init=False)

    def kept(self, read: Read, piece: Any) -> Iterator[Any]:
        """The parts of a piece, which are read only the first time."""
        if piece in self._files:
            yield from map(_loaded, self._files[piece])
            return
        paths: list[Path] | None = [] if piece.is_parsed else None
        for part in read(piece):
            paths = None if paths is None else self._with(part, paths)
            yield part
        if paths is not None:
            self._files[piece] = paths

    def emptied(self, read: Read, piece: Any) -> Iterator[Any]:
        """The same for the last time, so that each frees its room."""
        if piece not in self._files:
            yield from read(piece)
        for path in self._files.pop(piece, ()):
            part = _loaded(path)
            path.unlink()
            yield part

    def _with(self, part: Any, paths: list[Path]) -> list[Path] | None:
        paths = [*paths, self.folder / uuid4().hex]
        with suppress(OSError):
            if shutil.disk_usage(self.folder).free > _SPARE_BYTES:
                with paths[-1].open("wb") as file:
                    pickle.dump(part, file, pickle.HIGHEST_PROTOCOL)
                return paths
        for path in paths:
            path.unlink(missing_ok=True)
        return None


def _loaded(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)

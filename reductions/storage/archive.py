"""The zip around a model: written whole or not at all, and checked when read."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, ZipInfo

from reductions._files import replacing
from reductions.core import InputError

__all__ = ["MANIFEST", "blamed_on", "check_destination", "checksum", "opened", "write"]

MANIFEST = "manifest.json"


def checksum(members: Mapping[str, bytes]) -> str:
    digest = hashlib.sha256()
    for name in sorted(members.keys() - {MANIFEST}):
        digest.update(f"{name} {len(members[name])}\n".encode())
        digest.update(members[name])
    return f"sha256:{digest.hexdigest()}"


@contextmanager
def blamed_on(verb: str, path: Any, otherwise: str) -> Iterator[None]:
    """One plain error, whichever of zipfile, json, NumPy and skops met the fault."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"cannot {verb}: expected the path of a file, not {type(path).__name__}")
    try:
        yield
    except Exception as error:
        cause = f"{otherwise} ({type(error).__name__}: {error})"
        if isinstance(error, InputError):
            cause = str(error).removesuffix(".")
        elif isinstance(error, OSError) and error.strerror:
            cause = error.strerror
        raise InputError(f"cannot {verb} {os.fspath(path)}: {cause}") from error


def check_destination(path: str | os.PathLike[str]) -> None:
    """Check before a long fit that ``save`` will be able to write to ``path``.

    Raises:
        InputError: If it will not.
    """
    with blamed_on("save", path, "it is not a path"):
        _require_room(Path(path))


def _require_room(path: Path) -> None:
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {str(path.parent)!r}")
    if path.exists() and not path.is_file():
        raise InputError("it is not an ordinary file")


def write(path: Path, members: Mapping[str, bytes]) -> None:
    _require_room(path)
    with replacing(path) as file, ZipFile(file, "w") as archive:
        for name, data in members.items():
            archive.writestr(ZipInfo(name), data)  # Undated: equal models, equal files.


def opened(path: Path) -> ZipFile:
    try:
        archive = ZipFile(path)
    except BadZipFile:
        with path.open("rb") as file:
            began_well = file.read(2) == b"PK"
        raise InputError(
            "it is cut short or damaged" if began_well else "it is not a model file"
        ) from None
    if MANIFEST not in archive.namelist():
        archive.close()
        raise InputError("it is a zip archive, but not a model file")
    return archive

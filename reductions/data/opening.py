"""Lists the files to read, opens each, and works out its format."""

from __future__ import annotations

import io
import os
import re
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote

from xopen import xopen

from reductions.core import FileFormat, InputError, ReductionsWarning
from reductions.data.messages import listed, quoted

__all__ = ["choose_format", "file_name", "files", "opened"]

_HEAD_BYTES = 2**16
_FOREIGN = {
    rb"PK\x03\x04(?!(?s:.*)(xl/|\[Content_Types))": "a zip archive or a damaged Excel workbook",
    rb"(?i)(\s*+%.*+)*+\s*+@relation\s": "ARFF",
}


def files(
    paths: Sequence[str], formats: Mapping[str, FileFormat]
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each file, with the columns that folders such as ``year=2024`` add to its rows."""
    suffixes = {suffix for each in formats.values() for suffix in each.suffixes}
    for path in paths:
        if path == "-" or not os.path.isdir(path):
            yield path, {}
            continue
        inside = (file.relative_to(path) for file in Path(path).rglob("*") if file.is_file())
        # Writers leave marks such as _SUCCESS and .crc files beside the parts.
        found = [file for file in inside if not any(map(_is_hidden, file.parts))]
        parts = [file for file in found if _suffix(str(file)) in suffixes] or found
        if not parts:
            raise InputError(f"Cannot read {file_name(path)}: the folder has no files of data.")
        if others := sorted(map(str, set(found) - set(parts))):
            message = f"{file_name(path)}: files of no known format are left out: {listed(others)}."
            warnings.warn(message, ReductionsWarning, stacklevel=2)
        for part in sorted(parts, key=_numbers_in_order):
            keys = [name.split("=", 1) for name in part.parent.parts if "=" in name]
            values = {k: unquote(v).replace("__HIVE_DEFAULT_PARTITION__", "") for k, v in keys}
            yield os.path.join(path, part), values


def file_name(path: str) -> str:
    """What to call the file in a message."""
    if path == "-":
        return "standard input"
    return path if path.isprintable() and 0 < len(path) <= 200 else quoted(path, 200)


@contextmanager
def opened(path: str) -> Iterator[tuple[bytes, BinaryIO]]:
    """The first bytes of the content, and a stream of all of it."""
    try:
        with ExitStack() as stack:
            file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            packed = _Pipe(file)
            if path == "-":
                stack.callback(packed.detach)  # or it would close standard input
            content: Any = xopen(packed, "rb", threads=0)
            stream = packed if content is packed else _Unpacked(content)
            head = stream.peek()
            for start, kind in _FOREIGN.items():
                if re.match(start, head):
                    raise InputError(f"{file_name(path)} is {kind}. Save it as CSV or Parquet.")
            if content is packed and file.seekable():
                file.seek(-len(head), io.SEEK_CUR)
                stream = file
            yield head, stream
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"Cannot read {file_name(path)}: {cause}.") from error


def choose_format(formats: Mapping[str, FileFormat], path: str, head: bytes) -> FileFormat:
    """The format that claims the suffix. The first bytes decide if several do, or none."""
    # Signatures are ASCII, which this leaves the same in UTF-8, UTF-16 and UTF-32.
    start = head.replace(b"\0", b"").decode(errors="ignore").removeprefix("\ufeff")
    named = [each for each in formats.values() if _suffix(path) in each.suffixes]
    shown = (f for f in named or formats.values() if f.signature and re.match(f.signature, start))
    return next(shown, named[0] if named else formats["csv"])


def _suffix(path: str) -> str:
    return Path(re.sub(r"\.(gz|bz2|xz|zst)$", "", path.lower())).suffix


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_", "~$")) and "=" not in name


def _numbers_in_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix())


class _Pipe(io.BufferedReader):
    """A stream whose start can be looked at. Without a name, only its content tells its packing."""

    name = ""

    def __init__(self, stream: Any) -> None:
        super().__init__(stream, _HEAD_BYTES)

    def seekable(self) -> bool:
        return False


class _Unpacked(_Pipe):
    """Gives one error for damage, for which each decompressor has classes of its own."""

    def peek(self, size: int = 0) -> bytes:
        with self._damage_named():
            return super().peek(size)

    def read(self, size: int | None = -1) -> bytes:
        with self._damage_named():
            return super().read(size)

    @contextmanager
    def _damage_named(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise OSError("the bzip2, xz, zstd or gzip data is cut short or damaged") from error

"""Lists the files to read, opens each, and works out its format."""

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

_HEAD_BYTES = 2**16
# Compression, and the number or date that log rotation adds: log.csv.2.gz, log.csv-20240619.
_AFTER_SUFFIX = re.compile(r"([-._]\d+|\.(gz|bz2|xz|zst))+$")
_NOT_DATA = re.compile(
    r"(?i)(readme|license|licence)(\.\w+)?|thumbs\.db|desktop\.ini"
    r"|.*\.(md|rst|pdf|docx|png|jpe?g|svg|py|ipynb|sh|crc|md5|sha256|model)"
)
_ZIP = "a zip archive or a damaged Excel workbook"
_FOREIGN = {
    rb"PK\x03\x04(?!(?s:.*)(xl/|\[Content_T|content\.xml|\.spreadsheet))": _ZIP,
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
        found = [file.relative_to(path) for file in _walk(Path(path), {})]
        known = {file for file in found if _suffix(file.name) in suffixes}
        others = {file for file in found if _NOT_DATA.fullmatch(file.name)} - known
        if not (parts := set(found) - others):
            raise InputError(f"Cannot read {file_name(path)}: the folder has no files of data.")
        if known and (unknown := sorted(map(str, parts - known))):
            raise InputError(
                f"{file_name(path)} has files of no known format: {listed(unknown)}. "
                "Give them a suffix such as .csv, move them out, or list the files to read."
            )
        if others:
            message = f"files that hold no data are left out: {listed(sorted(map(str, others)))}."
            warnings.warn(f"{file_name(path)}: {message}", ReductionsWarning, stacklevel=2)
        for part in sorted(parts, key=_numbers_in_order):
            keys = [name.split("=", 1) for name in part.parent.parts if "=" in name]
            values = {k: unquote(v).replace("__HIVE_DEFAULT_PARTITION__", "") for k, v in keys}
            yield os.path.join(path, part), values


def _walk(path: Path, seen: dict[str, Path]) -> Iterator[Path]:
    """The files at or below a path, through links. ``seen`` has the real paths met so far."""
    try:
        if (first := seen.setdefault(os.path.realpath(path, strict=True), path)) != path:
            both = f"{file_name(str(first))} and {file_name(str(path))}"
            raise InputError(f"{both} are linked, so their rows would be read twice. Remove one.")
        if not path.is_dir():
            yield path
            return
        for child in sorted(path.iterdir()):
            # Writers leave marks such as _SUCCESS and .crc files beside the parts.
            if "=" in child.name or not child.name.startswith((".", "_", "~$")):
                yield from _walk(child, seen)
    except OSError as error:
        is_broken = os.path.islink(path) and not os.path.exists(path)
        cause = "the link leads nowhere" if is_broken else error.strerror
        raise InputError(f"Cannot read {file_name(str(path))}: {cause}.") from error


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
                stack.callback(packed.detach)  # Otherwise it would close standard input.
            content: Any = xopen(packed, "rb", threads=0)
            stream = packed if content is packed else _Pipe(_Unpacked(content))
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
    # If none matches, take the format that lists the suffix earliest: .jsonl is JSON Lines.
    usual = min(named, key=lambda each: each.suffixes.index(_suffix(path)), default=formats["csv"])
    return next(shown, usual)


def _suffix(path: str) -> str:
    return Path(_AFTER_SUFFIX.sub("", path.lower())).suffix


def _numbers_in_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix())


class _Pipe(io.BufferedReader):
    """A stream that can be peeked at. It has no name, so xopen goes by content, not by suffix."""

    name = ""

    def __init__(self, stream: Any) -> None:
        super().__init__(stream, _HEAD_BYTES)

    def seekable(self) -> bool:
        return False


class _Unpacked(io.RawIOBase):
    """Decompressed bytes. Each decompressor's own errors become one `OSError`."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream: Any = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> Any:
        try:
            return self._stream.readinto(buffer)
        except Exception as error:
            raise OSError("the bzip2, xz, zstd or gzip data is cut short or damaged") from error

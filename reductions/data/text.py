"""Turns text, with any line ends, into blocks of whole UTF-8 lines."""

from __future__ import annotations

import codecs
import io
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reductions.core import InputError, ReductionsWarning, Source
from reductions.data import limits
from reductions.data.messages import Origin, line_error, quoted

__all__ = ["filled_blocks", "in_threads", "line_blocks"]

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_THREADS = 2
_BLOCK_BYTES = 2**20
_MARKS = codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE
_ACCEPTED = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def line_blocks(source: Source) -> Iterator[tuple[int, list[bytes]]]:
    """Read a text file about a megabyte at a time.

    Args:
        source: The file. Its encoding is the one stated, or else found from the content.

    Returns:
        For each block, the number of its first line, and its lines as UTF-8 without their ends.
    """
    return ((number, text.split(b"\n")[:-1]) for number, text in _whole_lines(source))


def filled_blocks(source: Source) -> Iterator[tuple[Any, Origin]]:
    """Like `line_blocks`, but without blank lines, and with no Python object for each line.

    Args:
        source: The file.

    Returns:
        For each block, an Arrow array of its lines with their ends, and where those are.
    """
    for number, text in _whole_lines(source):
        ends = np.flatnonzero(np.frombuffer(text, dtype=np.uint8) == ord("\n")) + 1
        offsets = pa.py_buffer(np.append(0, ends).astype(np.int32))
        lines = pa.StringArray.from_buffers(len(ends), offsets, pa.py_buffer(text))
        if (rows := np.flatnonzero(pc.invert(pc.ascii_is_space(lines)))).size:
            yield lines.take(rows), Origin(source.name, number + rows)


def _whole_lines(source: Source) -> Iterator[tuple[int, bytes]]:
    number, unfinished = 1, b""
    try:
        for piece in _as_utf8(source):
            if b"\0" in piece:
                line = number + piece.count(b"\n", 0, piece.index(b"\0"))
                problem = "a NUL character. The file is damaged, or is not text in this encoding."
                raise line_error(source.name, line, problem)
            # Only the first line can be longer than a piece, which is shorter than the limit.
            where = f"{source.name}, line {number}"
            first, last = piece.find(b"\n"), piece.rfind(b"\n") + 1
            length = len(unfinished) + (first if last else len(piece))
            limits.check(length, limits.LINE_BYTES, "bytes in a line", where)
            if last:
                yield number, unfinished + memoryview(piece)[:last]
                newlines = np.count_nonzero(np.frombuffer(piece, dtype=np.uint8) == ord("\n"))
                number, unfinished = number + int(newlines), b""
            unfinished += piece[last:]
    except UnicodeDecodeError as error:
        problem = (
            f"the bytes {error.object[error.start : error.end]!r} are not text in the encoding "
            "tried. State the file's encoding, such as cp1252, cp1251 or shift_jis."
        )
        line = number + error.object.count(b"\n", 0, error.start)
        raise line_error(source.name, line, problem) from None
    except UnicodeError:
        raise InputError(f"{source.name} is not text in the stated encoding.") from None
    if unfinished:
        yield number, unfinished + b"\n"


def in_threads(work: Callable[[_Job], _Result], jobs: Iterable[_Job]) -> Iterator[_Result]:
    """Like `map`, but a few ``jobs`` ahead of the caller. It helps if ``work`` releases the GIL."""
    pending: deque[Future[_Result]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > _THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _as_utf8(source: Source) -> Iterator[bytes]:
    piece, line_ends = source.stream.read(_BLOCK_BYTES), io.IncrementalNewlineDecoder(None, True)
    encoding = None if piece.startswith(_MARKS) else source.encoding
    # ASCII reads the same in every accepted encoding, so the choice can wait.
    while piece and not encoding and piece.isascii() and b"\0" not in piece:
        yield line_ends.decode(piece.decode()).encode()
        piece = source.stream.read(_BLOCK_BYTES)
    piece += source.stream.read(4)  # enough to finish a character
    decoder = _decoder(encoding or _encoding_of(piece, source.name))
    while piece:
        yield line_ends.decode(decoder.decode(piece)).encode()
        piece = source.stream.read(_BLOCK_BYTES)
    yield line_ends.decode(decoder.decode(b"", final=True), final=True).encode()


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "\n".encode(encoding)  # also refuses the codecs that are not for text
    except (LookupError, ValueError):
        raise InputError(f"There is no text encoding called {quoted(encoding)}.") from None
    return codecs.getincrementaldecoder(encoding)()


def _encoding_of(piece: bytes, file: str) -> str:
    # charset-normalizer would take UTF-8 that is cut within a character for Windows-1252.
    with suppress(UnicodeDecodeError):
        if "\0" not in _decoder("utf-8").decode(piece):
            return "utf-8-sig"
    from charset_normalizer import from_bytes  # Slow to import.

    best = from_bytes(piece, cp_isolation=_ACCEPTED, preemptive_behaviour=False).best()
    if best and best.encoding == "cp1252":
        message = f"{file} is not UTF-8, so it is read as Windows-1252. State the encoding if not."
        warnings.warn(message, ReductionsWarning, stacklevel=2)
    return best.encoding if best else "utf-8"  # whose error names the first bad line

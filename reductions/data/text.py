"""Reads a text file, with any line ends, as blocks of whole lines in UTF-8."""

from __future__ import annotations

import io
import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from reductions.core import InputError, Source
from reductions.data import limits
from reductions.data.messages import line_error, quoted

__all__ = ["in_threads", "line_arrays", "line_blocks"]

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_THREADS = 2
_BLOCK_BYTES = 2**20
_ADVICE = "State the file's encoding with encoding= or --encoding, such as cp1252 or shift_jis."


def line_blocks(source: Source) -> Iterator[tuple[int, list[bytes]]]:
    """Read a text file about a megabyte at a time.

    Args:
        source: The file. Unless it states an encoding, it must be in UTF-8, UTF-16 or UTF-32.

    Returns:
        For each block, the number of its first line, and its lines as UTF-8 without their ends.
    """
    for number, lines in line_arrays(source):
        yield number, lines.buffers()[2].to_pybytes().split(b"\n")[:-1]


def line_arrays(source: Source) -> Iterator[tuple[int, Any]]:
    """Like `line_blocks`, but faster: the lines are an Arrow array, and each ends in a newline."""
    number = 1
    for text in _decoded(source):
        try:
            block = text.encode()
        except UnicodeEncodeError as error:  # `_decoded` left an escape in place of a bad byte.
            line = number + text.count("\n", 0, error.start)
            problem = f"this is not text in {source.encoding or 'Unicode'}. {_ADVICE}"
            raise line_error(source.name, line, problem) from None
        if b"\0" in block:
            line = number + block.count(b"\n", 0, block.index(b"\0"))
            problem = f"a NUL character. The file is damaged, or in another encoding. {_ADVICE}"
            raise line_error(source.name, line, problem)
        ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
        lengths = np.diff(ends, prepend=0) - 1
        where = f"{source.name}, line {number + lengths.argmax()}"
        limits.check(lengths.max(), limits.LINE_BYTES, "bytes in a line", where)
        offsets = pa.py_buffer(np.append(0, ends).astype(np.int32))
        yield number, pa.StringArray.from_buffers(len(ends), offsets, pa.py_buffer(block))
        number += len(ends)


def _decoded(source: Source) -> Iterator[str]:
    """The text, in pieces that end in a newline."""
    stream = io.BufferedReader(source.stream)  # type: ignore[type-var]
    try:
        encoding = source.encoding or json.detect_encoding(stream.peek())
        file = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        text = file.read(_BLOCK_BYTES).removeprefix("\ufeff")
        while text := text + file.readline(limits.LINE_BYTES + 1):
            yield text if text.endswith("\n") else text + "\n"
            text = file.read(_BLOCK_BYTES)
    except LookupError:
        raise InputError(f"There is no text encoding called {quoted(encoding)}.") from None
    except UnicodeError:
        raise InputError(f"{source.name} is not text in {encoding}. {_ADVICE}") from None
    finally:
        if not stream.closed:
            stream.detach()  # Otherwise it would close the caller's stream.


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

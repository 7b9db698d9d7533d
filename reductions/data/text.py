"""Cuts a text file up for a format: into blocks of lines, a header, and ``name:value`` tokens."""

import io
import json
import math
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import attrs
import numpy as np
import pyarrow as pa

from reductions.core import Array, InputError, Source
from reductions.data import limits
from reductions.data.cells import from_numpy, to_numpy
from reductions.data.messages import Origin, folded, line_error, listed, quoted
from reductions.data.numerals import PLAIN, looks_numeric

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_THREADS = 2
_BLOCK_BYTES = 2**20
_REUSED_BYTES = 30 * 2**20
_TOKEN = re.compile(rf"[^:]*(?::({PLAIN}))?".encode())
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


def line_arrays(source: Source, size: int | None = None) -> Iterator[tuple[int, Any]]:
    """As `line_blocks` of the ``source``, but in Arrow arrays of ``size`` bytes, with line ends."""
    number = 1
    for text in _decoded(source, size or _BLOCK_BYTES):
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


def _decoded(source: Source, size: int) -> Iterator[str]:
    """The text, in pieces that end in a newline."""
    stream = io.BufferedReader(source.stream)  # type: ignore[type-var]
    try:
        encoding = source.encoding or json.detect_encoding(stream.peek())
        file = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        text = file.read(size).removeprefix("\ufeff")
        while text := text + file.readline(limits.LINE_BYTES + 1):
            yield text if text.endswith("\n") else text + "\n"
            text = file.read(size)
    except LookupError:
        raise InputError(f"There is no text encoding called {quoted(encoding)}.") from None
    except UnicodeError:
        raise InputError(f"{source.name} is not text in {encoding}. {_ADVICE}") from None
    finally:
        if not stream.closed:
            stream.detach()  # Otherwise it would close the caller's stream.


def in_threads(work: Callable[[_Job], _Result], jobs: Iterable[_Job]) -> Iterator[_Result]:
    """Like `map`, but a few ``jobs`` ahead of the caller. It helps if ``work`` releases the GIL."""
    # Once glibc has freed a block this large, it reuses smaller ones instead of returning them to
    # the system after each job. That saves a third of the time.
    np.empty(_REUSED_BYTES, np.uint8)
    pending: deque[Future[_Result]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > _THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def find_header(rows: Mapping[int, Sequence[str]], source: Source) -> int:
    """The line of the header, which may have titles and notes above it.

    Args:
        rows: The cells of the first rows that hold anything, by line.
        source: The file, with the stated line or the expected names.

    Returns:
        The line with most of the expected names, or else the first as wide as the data.
    """
    if source.header_line is not None and source.header_line < 1:
        raise InputError(f"Lines count from 1, so the header cannot be line {source.header_line}.")
    if source.header_line or not rows:
        return source.header_line or 1
    expected = set(map(folded, source.expected))
    reach = {line: max(i for i, cell in enumerate(row, 1) if cell) for line, row in rows.items()}
    usual = max(Counter(reach.values()).items(), key=lambda pair: pair[::-1])[0]

    def merit(line: int) -> tuple[int, bool]:
        full = reach[line] >= usual and 2 * sum(map(bool, rows[line])) >= usual
        return len(expected and expected.intersection(map(folded, rows[line]))), full

    line = max(rows, key=merit)
    names = [cell for cell in rows[line] if cell]
    if not merit(line)[0] and (all if line == min(rows) else any)(map(looks_numeric, names)):
        problem = (
            f"{listed(names, 4)} looks like data, and no line above it names that many columns. "
            "Add a header, or state the header line (header_line=, --header-line)."
        )
        raise line_error(source.name, line, problem)
    return line


@attrs.frozen(eq=False)
class Tokens:
    """The tokens of some lines, end to end.

    Token ``i`` is ``names[codes[i]]`` with ``values[i]``, which is NaN if none is written.
    Row ``r`` has the tokens from ``starts[r]`` up to ``starts[r + 1]``.
    """

    names: list[str]
    codes: Array
    values: Array
    starts: Array

    def row_of(self, token: int) -> int:
        """The row that holds the ``token`` at this position."""
        return int(np.searchsorted(self.starts, token, side="right")) - 1

    def matrix(self) -> Any:
        """The values as a CSR matrix, with a column for each name."""
        from scipy.sparse import csr_matrix  # Slow to import, and tables do not need it.

        shape = len(self.starts) - 1, len(self.names)
        return csr_matrix((self.values, self.codes, self.starts), shape=shape)


def tokenize(rows: Sequence[bytes] | bytes, origin: Origin) -> Tokens:
    """The tokens of ``rows``, or of a text of ended lines. An error gives their ``origin``."""
    text = (rows if isinstance(rows, bytes) else b"\n".join([*rows, b""])).replace(b"\t", b" ")
    letters = np.frombuffer(text, dtype=np.uint8)
    ends = np.flatnonzero((letters == ord(" ")) | (letters == ord(":")) | (letters == ord("\n")))
    # Arrow reads the text in place: string 2i is the piece that ends at ends[i], and string
    # 2i + 1 is the space, colon or newline after it.
    offsets = np.zeros(2 * len(ends) + 1, dtype=np.int32)
    offsets[1::2] = ends
    np.add(offsets[1::2], 1, out=offsets[2::2])
    pieces = pa.StringArray.from_buffers(2 * len(ends), pa.py_buffer(offsets), pa.py_buffer(text))
    separators = letters.take(ends)
    has_value = separators == ord(":")
    is_value = np.roll(has_value, 1)
    named = np.flatnonzero((has_value | (offsets[1::2] > offsets[:-1:2])) & ~is_value)
    valued = has_value.take(named)
    try:
        written = to_numpy(pieces.take(from_numpy(2 * named[valued] + 2)).cast(pa.float64()))
    except pa.ArrowInvalid:
        raise _first_fault(text, origin) from None
    if (has_value & is_value).any() or not np.isfinite(written).all():
        raise _first_fault(text, origin)
    values = np.full(len(named), np.nan)
    values[valued] = written
    names = pieces.take(from_numpy(2 * named)).dictionary_encode()
    starts = np.append(0, np.searchsorted(named, np.flatnonzero(separators == ord("\n")), "right"))
    return Tokens(names.dictionary.to_pylist(), to_numpy(names.indices).copy(), values, starts)


def _first_fault(lines: bytes, origin: Origin) -> InputError:
    for row, text in enumerate(lines.split(b"\n")):
        for token in filter(None, re.split(rb"[ \t]", text)):
            match = _TOKEN.fullmatch(token)
            if not match or not math.isfinite(float(match[1] or 1)):
                problem = "a feature is name:value, with a finite number and a decimal point"
                return origin.error(row, f"cannot read {quoted(token)}: {problem}.")
    return origin.error(0, "cannot read the features on this line or one soon after it.")

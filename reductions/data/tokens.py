"""Cuts the ``name:value`` tokens of many lines at once, for VW text and svmlight."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from reductions.core import Examples, InputError, Source
from reductions.data.messages import Origin, quoted
from reductions.data.numerals import PLAIN
from reductions.data.text import in_threads, line_blocks

__all__ = ["Tokens", "canonical", "parsed_blocks", "tokenize"]

_TOKEN = re.compile(rf"[^:]*(?::({PLAIN}))?".encode())


@attrs.frozen(eq=False)
class Tokens:
    """The tokens of some lines, end to end.

    Token ``i`` is ``names[codes[i]]`` with ``values[i]``, which is NaN if none is written.
    Row ``r`` has the tokens from ``starts[r]`` up to ``starts[r + 1]``.
    """

    names: list[str]
    codes: NDArray[np.integer]
    values: NDArray[np.float64]
    starts: NDArray[np.intp]

    def row_of(self, token: int) -> int:
        """The row that holds the ``token`` at this position."""
        return int(np.searchsorted(self.starts, token, side="right")) - 1

    def without(self, tokens: NDArray[np.intp]) -> Tokens:
        """Leave out the ``tokens`` at these rising positions, and number the names as they come."""
        keep = np.ones(len(self.codes), dtype=bool)
        keep[tokens] = False
        codes, used = pd.factorize(self.codes[keep])
        starts = self.starts - np.searchsorted(tokens, self.starts)
        return Tokens([self.names[code] for code in used], codes, self.values[keep], starts)

    def matrix(self) -> csr_matrix[np.float64]:
        """The values, with a column for each name."""
        shape = len(self.starts) - 1, len(self.names)
        return csr_matrix((self.values, self.codes, self.starts), shape=shape)


def tokenize(rows: Sequence[bytes] | bytes, origin: Origin) -> Tokens:
    """The tokens of ``rows``, or of a text of ended lines. An error gives their ``origin``."""
    text = (rows if isinstance(rows, bytes) else b"\n".join([*rows, b""])).replace(b"\t", b" ")
    letters = np.frombuffer(text, dtype=np.uint8)
    ends = np.flatnonzero((letters == ord(" ")) | (letters == ord(":")) | (letters == ord("\n")))
    # A view of the text in which the piece that ends at ``ends[i]`` is string ``2i``.
    offsets = np.zeros(2 * len(ends) + 1, dtype=np.int32)
    offsets[1::2], offsets[2::2] = ends, ends + 1
    pieces = pa.StringArray.from_buffers(2 * len(ends), pa.py_buffer(offsets), pa.py_buffer(text))
    closers = letters[ends]
    has_value = closers == ord(":")
    is_value = np.roll(has_value, 1)
    named = np.flatnonzero((has_value | (offsets[1::2] > offsets[:-1:2])) & ~is_value)
    try:
        written = np.asarray(pieces.take(2 * np.flatnonzero(is_value)).cast(pa.float64()))
    except pa.ArrowInvalid:
        raise _first_fault(text, origin) from None
    if (has_value & is_value).any() or not np.isfinite(written).all():
        raise _first_fault(text, origin)
    values = np.full(len(named), np.nan)
    values[has_value[named]] = written
    names = pieces.take(2 * named).dictionary_encode()
    starts = np.append(0, np.searchsorted(named, np.flatnonzero(closers == ord("\n")), "right"))
    return Tokens(names.dictionary.to_pylist(), np.asarray(names.indices), values, starts)


def canonical(name: str) -> str:
    """A ``name`` that is a number is an index, so ``05`` is ``5``."""
    return (name.lstrip("0") or "0") if name.isdecimal() and name.isascii() else name


def parsed_blocks(
    source: Source, parse: Callable[[list[bytes], Origin], Examples], comment: bytes | None = None
) -> Iterator[Examples]:
    """Parse a text file of examples, a few blocks at once.

    Args:
        source: The file.
        parse: Takes a block's lines that hold anything, and their origin.
        comment: The mark after which the rest of a line is dropped.

    Returns:
        What ``parse`` gives for each block, in order.
    """

    def filled() -> Iterator[tuple[list[bytes], Origin]]:
        for first, lines in line_blocks(source):
            if comment:
                lines = [line.partition(comment)[0] for line in lines]
            if rows := [i for i, line in enumerate(lines) if line and not line.isspace()]:
                yield [lines[i] for i in rows], Origin(source.name, first + np.array(rows))

    return in_threads(lambda block: parse(*block), filled())


def _first_fault(lines: bytes, origin: Origin) -> InputError:
    for row, text in enumerate(lines.split(b"\n")):
        for token in filter(None, re.split(rb"[ \t]", text)):
            match = _TOKEN.fullmatch(token)
            if not match or not math.isfinite(float(match[1] or 1)):
                problem = "a feature is name:value, with a finite number and a decimal point"
                return origin.error(row, f"cannot read {quoted(token)}: {problem}.")
    return origin.error(0, "cannot read the features on this line or one soon after it.")

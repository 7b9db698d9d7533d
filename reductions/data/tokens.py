"""Cuts the ``name:value`` tokens of many lines at once, for VW text and svmlight."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import attrs
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from reductions.core import InputError
from reductions.data.cells import from_numpy, to_numpy
from reductions.data.messages import Origin, quoted
from reductions.data.numerals import PLAIN

__all__ = ["Tokens", "tokenize"]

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

    def matrix(self) -> csr_matrix[np.float64]:
        """The values, with a column for each name."""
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

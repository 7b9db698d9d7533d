"""What several formats need: lines as Arrow arrays, names, and errors for bad JSON."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from reductions.core import InputError, Source
from reductions.data import Origin, from_numpy, limits, line_arrays, listed, quoted, to_numpy


def filled_blocks(source: Source) -> Iterator[tuple[Any, Origin]]:
    """Arrow arrays of the lines that are not blank, and where those are."""
    for first, lines in line_arrays(source):
        if (rows := np.flatnonzero(~to_numpy(pc.ascii_is_space(lines)))).size:
            filled = lines if len(rows) == len(lines) else lines.take(from_numpy(rows))
            yield filled, Origin(source.name, first + rows)


def bytes_of(lines: Any) -> bytes:
    """The strings of an Arrow array, end to end."""
    _, offsets, text = lines.buffers()
    start, stop = np.frombuffer(offsets, np.int32)[[lines.offset, lines.offset + len(lines)]]
    return bytes(memoryview(text)[start:stop])


def column_names(header: Sequence[str], where: str) -> list[str]:
    """The cells of a ``header`` as distinct names. If they are not, the error says ``where``."""
    limits.check(len(header), limits.COLUMNS, "columns", where)
    names = [cell.strip() or f"Unnamed: {position}" for position, cell in enumerate(header)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{where}: the header has {listed(repeated)} more than once.")
    return names


def canonical(name: str) -> str:
    """A feature's ``name``. One that is a number is an index, so ``05`` is ``5``."""
    return (name.lstrip("0") or "0") if name.isdecimal() and name.isascii() else name


def json_problem(error: ValueError | RecursionError) -> str:
    """What to tell the user about a line of JSON that raised this ``error``."""
    if isinstance(error, json.JSONDecodeError):
        token = error.doc[error.pos :][:30] or error.doc[-30:]
        if token.startswith(("#", "//", "/*")):
            return f"{quoted(token)} is a comment, which JSON does not allow. Remove it."
        return f"bad JSON at {quoted(token)} ({error.msg}). Each line must be one whole object."
    if isinstance(error, UnicodeEncodeError):
        return "a \\u escape is only half of a character."
    return "the JSON is nested too deeply." if isinstance(error, RecursionError) else f"{error}."

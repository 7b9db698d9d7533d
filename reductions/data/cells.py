"""Columns of cells, which are Arrow arrays whatever they came from.

Arrow's own conversions from Python and to NumPy import pandas, which takes longer than most
predictions do. `strings`, `from_numpy` and `to_numpy` share buffers instead.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reductions.core import Array

Cells: TypeAlias = Any
"""A ``pyarrow.ChunkedArray``, or a single array."""

_GAPS = ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "\\n"]


def strings(values: Sequence[str]) -> Cells:
    """The ``values`` as an Arrow array of text."""
    encoded = [value.encode("utf-8", "replace") for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))
    return pa.StringArray.from_buffers(len(encoded), *buffers)


def from_numpy(values: Array, is_null: Array | None = None) -> Cells:
    """An Arrow array of ``values``, which are numbers or flags, with gaps where ``is_null``."""

    def bits(flags: Array) -> Any:
        return pa.py_buffer(np.packbits(flags, bitorder="little"))

    data = bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    validity = None if is_null is None else bits(~is_null)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def to_numpy(cells: Cells, gap: Any = None) -> Array:
    """Arrow's numbers, flags or times as an array, which may share the memory of the ``cells``.

    A null becomes ``gap``. By default that is NaN, NaT or False.
    """
    types, kind = pa.types, cells.type
    if types.is_timestamp(kind) or types.is_duration(kind):
        dtype, usual = f"{'M' if types.is_timestamp(kind) else 'm'}8[{kind.unit}]", "NaT"
    else:
        letter = "f" if types.is_floating(kind) else "i" if types.is_signed_integer(kind) else "u"
        dtype, usual = "?" if types.is_boolean(kind) else f"{letter}{kind.bit_width // 8}", "NaN"
    pieces = []
    for chunk in filter(len, getattr(cells, "chunks", [cells])):
        (validity, data), rows = chunk.buffers(), slice(chunk.offset, chunk.offset + len(chunk))
        values = (_bits(data) if dtype == "?" else np.frombuffer(data, dtype, rows.stop))[rows]
        if chunk.null_count:
            default = False if dtype == "?" else np.array(usual, dtype if usual == "NaT" else float)
            values = np.where(_bits(validity)[rows], values, default if gap is None else gap)
        pieces.append(values)
    return pieces[0] if len(pieces) == 1 else np.concatenate([np.zeros(0, dtype), *pieces])


def _bits(buffer: Any) -> Array:
    return np.unpackbits(np.frombuffer(buffer, np.uint8), bitorder="little").view(bool)


def as_cells(column: Any) -> Cells:
    """A NumPy or Arrow array as a chunked Arrow array."""
    if isinstance(column, np.ndarray):
        if column.dtype.kind in "OSTU":
            column = strings([*map(str, column.tolist())])
        else:
            column = from_numpy(column) if column.dtype.kind in "biuf" else pa.array(column)
    if column.type == pa.string_view():  # Few of Arrow's functions take these.
        column = pa.array(column.to_pylist(), pa.string())
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def blank(rows: int) -> Cells:
    return as_cells(pa.nulls(rows))


def is_text(cells: Cells) -> bool:
    return cells.type in (pa.string(), pa.large_string())


def as_text(cells: Cells) -> Cells:
    """The cells as spelled, without spaces around them, and empty where they are missing."""
    if pa.types.is_floating(cells.type):  # Arrow would spell the label 1.0 as 1.
        values = to_numpy(cells)
        return as_cells(np.where(np.isnan(values), "", values.astype(str)))
    if (getattr(cells.type, "tz", None) or "").startswith(("+", "-")):
        cells = cells.cast(pa.timestamp(cells.type.unit, "UTC"))  # Arrow 16 knows no zone "+02:00".
    return pc.utf8_trim_whitespace(cells.cast(pa.string())).fill_null(strings([""])[0])


def is_gap(cell: str) -> bool:
    """Whether the cell, among numbers or dates, stands for a missing one."""
    return cell.lower() in _GAPS


def without_gaps(cells: Cells) -> Cells:
    """The cells as text, with a null for each that `is_gap`."""
    text = as_text(cells)
    return pc.if_else(
        pc.is_in(pc.ascii_lower(text), strings(_GAPS)), pa.nulls(1, text.type)[0], text
    )


def coded(cells: Cells) -> tuple[Array, list[Any]]:
    """Each cell's place among the distinct values, and those. A null is the value ``None``."""
    if pa.types.is_null(cells.type):
        return np.zeros(len(cells), np.int32), [None]
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    distinct = cells.unique()
    return to_numpy(pc.index_in(cells, distinct)), distinct.to_pylist()


def mapped(cells: Cells, read: Callable[[Any], Any], dtype: Any) -> Array:
    """What ``read`` makes of each cell. It is called once for each distinct one."""
    codes, distinct = coded(cells)
    return np.asarray(np.array([*map(read, distinct)], dtype=dtype)[codes])


def concatenated(pieces: Sequence[Cells]) -> Cells:
    """One column from its pieces. If their types differ, it is of floats or else of text."""
    types = {piece.type for piece in pieces} - {pa.null()} or {pa.null()}
    if len(types) > 1 and not all(pa.types.is_integer(t) or pa.types.is_floating(t) for t in types):
        pieces, types = [as_text(piece) for piece in pieces], {pa.string()}
    common = types.pop() if len(types) == 1 else pa.float64()
    chunks = [chunk for piece in pieces for chunk in piece.cast(common, safe=False).chunks]
    return pa.chunked_array(chunks, common)


def spread(name: str, cells: Cells) -> Iterator[tuple[str, Cells]]:
    """A column for each field of a struct or place in a list, such as ``scores.0``."""
    if pa.types.is_struct(cells.type):
        for field, inner in zip(cells.type, cells.flatten(), strict=True):
            yield from spread(f"{name}.{field.name}", inner)
    elif hasattr(cells.type, "value_field") and not pa.types.is_map(cells.type):
        lengths = to_numpy(pc.list_value_length(cells), gap=0)
        items, starts = pc.list_flatten(cells), np.cumsum(lengths) - lengths
        for place in range(lengths.max(initial=0)):
            rows = from_numpy(starts + place, lengths <= place)
            yield from spread(f"{name}.{place}", items.take(rows))
    else:
        yield name, cells

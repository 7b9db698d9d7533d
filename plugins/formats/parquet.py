"""Parquet, whose columns keep their types."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow.parquet

from reductions.core import Array, InputError, Source, TableBlock
from reductions.data import quoted
from reductions.plugins.formats.common import column_names

_BLOCK_CELLS = 2**20
_BUFFER_BYTES = 2**16
_SHARE_BYTES = 2**27


def read(source: Source) -> Iterator[TableBlock]:
    # The index of a Parquet file is at its end, so a pipe has to be read whole.
    stream = source.stream if source.stream.seekable() else io.BytesIO(source.stream.read())
    try:
        # With pre_buffer, Arrow would keep every row group in memory.
        file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, buffer_size=_BUFFER_BYTES)
        sizes, (share, count) = _sizes(file), source.share
        groups = np.array_split(np.arange(len(sizes)), count)[share]
        first = 1 + int(sizes[: groups[0], 0].sum()) if len(groups) else 1
        header = ["" if n.startswith("__index_level_") else n for n in file.schema_arrow.names]
        names = column_names(header, source.name)
        for batch in file.iter_batches(_BLOCK_CELLS // (len(names) + 1) + 1, groups.tolist()):
            columns = dict(zip(names, map(_without_float16, batch.columns), strict=True))
            yield TableBlock(first + np.arange(len(batch)), columns, text=names)
            first += len(batch)
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        cause = quoted(str(error), 200)
        raise InputError(f"{source.name} cannot be read as Parquet: {cause}.") from error


def shares(source: Source) -> list[int] | None:
    """The bytes in each run of row groups that a worker can read alone."""
    try:
        sizes = _sizes(pyarrow.parquet.ParquetFile(source.stream))
    except (pyarrow.ArrowException, OSError, UnicodeError):
        return None  # Reading will say what is wrong.
    count = max(min(len(sizes), int(sizes[:, 1].sum()) // _SHARE_BYTES), 1)
    return [int(run.sum()) for run in np.array_split(sizes[:, 1], count)]


def _without_float16(column: Any) -> Any:
    """Older versions of Arrow can do little with float16, so it becomes float32."""

    def widened(kind: Any) -> Any:
        if pyarrow.types.is_struct(kind):
            return pyarrow.struct([field.with_type(widened(field.type)) for field in kind])
        if hasattr(kind, "value_field"):
            return pyarrow.large_list(widened(kind.value_type))
        return pyarrow.float32() if kind == pyarrow.float16() else kind

    return column.cast(widened(column.type)) if "halffloat" in str(column.type) else column


def _sizes(file: pyarrow.parquet.ParquetFile) -> Array:
    """Each row group's rows, and its bytes once it is unpacked."""
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    sizes = [(g.num_rows, max(g.total_byte_size, 8 * g.num_rows * g.num_columns)) for g in groups]
    return np.array(sizes, dtype=np.int64).reshape(-1, 2)

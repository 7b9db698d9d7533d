"""What a plugin implements to add a file format, and the blocks of rows that it returns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO

import attrs

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from scipy.sparse import csr_matrix

__all__ = ["Examples", "FileFormat", "Offers", "Source", "TableBlock"]


@attrs.frozen
class Source:
    """An open file, with what the caller said about it. ``None`` leaves a choice to the format.

    Args:
        name: What to call the file in a message.
        stream: Its bytes, already decompressed. It may not be seekable.
        encoding: The name of its text encoding.
        delimiter: The character between cells.
        header_line: The line that holds the column names, counting from 1.
        expected: Names of columns that the caller will ask for, which help to find the header.
        sheet: The sheet to read, in a workbook.
        candidates: Whether rows are to be events that offer candidates, as in training.
        share: ``(i, n)`` asks for only the ``i``-th of ``n`` runs of its rows, as `shares` offered.
    """

    name: str
    stream: BinaryIO
    encoding: str | None = None
    delimiter: str | None = None
    header_line: int | None = None
    expected: tuple[str, ...] = ()
    sheet: str | None = None
    candidates: bool | None = None
    share: tuple[int, int] = (0, 1)


@attrs.frozen(eq=False)
class TableBlock:
    """Consecutive rows of named columns, not yet typed.

    Args:
        lines: Where each row starts in the file, counting from 1.
        columns: Arrow arrays of any type. Or NumPy arrays: of text, empty where a cell is
            missing, or of numbers, with NaN.
        complete: False if other blocks of the file may bring other columns.
        usually_point: Whether to take the point in ``1.234`` for a decimal mark when nothing else
            in the file decides it.
        text: The columns whose strings the file marks as text, so that ``00501`` is no number.
        delimiter: The character between cells, if there is one.
    """

    lines: NDArray[np.int64]
    columns: Mapping[str, Any]
    complete: bool = True
    usually_point: bool = True
    text: Collection[str] = ()
    delimiter: str | None = None


@attrs.frozen(eq=False)
class Examples:
    """Consecutive rows of sparse features, each with a label.

    Args:
        lines: Where each row is in the file, counting from 1.
        names: The feature in each column of ``values``. Every block has its own.
        values: One row an example. Repeated entries add up.
        labels: Each row's label in Vowpal Wabbit's syntax, or empty. An event has one only if its
            ``offers`` have a ``reader``, in whose syntax it is.
        tags: Each row's identifier, or empty.
        offers: The candidates, if the rows are events. Then ``values`` is what those share.
        weights: How much each row counts. One that counts 0 is only to be predicted.
    """

    lines: NDArray[np.int64]
    names: Sequence[str]
    values: csr_matrix[np.float64]
    labels: Sequence[str]
    tags: Sequence[str]
    offers: Offers | None = None
    weights: NDArray[np.float64] | None = None


@attrs.frozen(eq=False)
class Offers:
    """The candidates of consecutive events.

    Args:
        actions: A row for each distinct candidate, with its features and its tag.
        keys: For each of those, bytes that are equal only for the same candidate, in any block.
        sizes: How many candidates each event has.
        items: Those of all events end to end, as rows of ``actions``. They may repeat.
        labelled: The places in ``items`` that have a label, in rising order.
        labels: Those labels: ``action:cost:probability`` or ``action:cost``.
        lines: Where each label is in the file.
        reader: A subclass of ``EventLabels``, if the events have labels of their own.
    """

    actions: Examples
    keys: Sequence[bytes]
    sizes: NDArray[np.intp]
    items: NDArray[np.integer[Any]]
    labelled: NDArray[np.intp]
    labels: Sequence[str]
    lines: NDArray[np.int64]
    reader: type[Any] | None = None


class FileFormat(ABC):
    """Cuts a file into blocks of rows. Types, labels and schemas are the library's work.

    Attributes:
        suffixes: File name endings in lower case, such as ``".csv"``.
        signature: A regular expression that matches the start of a file in this format. It is
            tried when the name of a file says nothing.
        unit: What ``lines`` counts, for messages.
    """

    suffixes: tuple[str, ...] = ()
    signature: str | None = None
    unit: str = "line"

    def shares(self, source: Source) -> Sequence[int] | None:
        """Cut a large file into runs of rows that workers can read apart from each other.

        Args:
            source: The open file, whose stream is seekable.

        Returns:
            About how many bytes each run takes in memory. Or ``None``, as by default, for a
            format that must be parsed from its start.
        """
        return None

    @abstractmethod
    def read(self, source: Source) -> Iterator[TableBlock] | Iterator[Examples]:
        """Read a file.

        Args:
            source: The open file and the caller's options.

        Yields:
            The rows in order, in blocks of a few megabytes.

        Raises:
            InputError: For a row that cannot be read. Name its line.
        """

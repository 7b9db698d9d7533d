"""Tables that need no pandas: cells as they came, and typed columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import attrs
import numpy as np
import pyarrow as pa

from reductions.core import Array, InputError, RowError
from reductions.data.cells import (
    Cells,
    as_cells,
    as_text,
    blank,
    coded,
    from_numpy,
    is_text,
    mapped,
    strings,
    to_numpy,
    without_gaps,
)
from reductions.data.column_types import stored_type
from reductions.data.labels import spelling
from reductions.data.messages import ColumnNames, Origin, quoted
from reductions.data.numerals import Mark, looks_numeric, marks_in, to_numbers
from reductions.data.schema import Schema
from reductions.data.times import (
    day_orders_in,
    has_unclear_century,
    to_date,
    to_dates,
    to_durations,
)

_PLAIN: Any = int, float, np.integer, np.floating, np.bool_


@attrs.frozen(eq=False)
class Table:
    """The cells of some rows of one file or data frame, and how it writes numbers and dates.

    Without ``decimal`` or ``day_first``, each column has to show its own. A table that is not
    ``complete``, as in JSON Lines, leaves out the columns that are blank in these rows.
    """

    cells: Mapping[str, Cells]
    origin: Origin
    stored_as_text: frozenset[str] = frozenset()
    delimiter: str | None = None
    usually_point: bool = True
    decimal: Mark | None = None
    day_first: bool | None = None
    complete: bool = True

    @classmethod
    def of_frame(cls, frame: Any, names: Sequence[str]) -> Table:
        """The columns of a pandas frame, under these names. A complaint is a `RowError`."""
        columns = zip(names, (column for _, column in frame.items()), strict=True)
        cells = {name: _cells(column) for name, column in columns}
        return cls(cells, _FrameRows("X", np.arange(len(frame))), frozenset(cells))

    @property
    def is_frame(self) -> bool:
        return isinstance(self.origin, _FrameRows)

    @cached_property
    def names(self) -> ColumnNames:
        return ColumnNames(self.cells, self.origin.file)

    def padded(self, wanted: Iterable[str]) -> Table:
        """With a blank column for each wanted one that an incomplete table leaves out."""
        absent = [] if self.complete else [name for name in wanted if name not in self.names]
        padding = dict.fromkeys(absent, blank(len(self.origin.lines)))
        return attrs.evolve(self, cells={**self.cells, **padding}) if absent else self

    def __getitem__(self, column: str) -> Cells:
        cells = self.cells[column if column in self.cells else self.names.find(column)]
        try:
            if stored_type(cells, column) == "text":
                as_text(cells.unique())
        except InputError as error:
            raise InputError(f"{self.origin.file}: {error}") from None
        except pa.ArrowException:
            raise InputError(f"{self.origin.file}: column {quoted(column)} is binary.") from None
        return cells

    def categories(self, column: str) -> Text:
        cells = self[column]
        is_plain = is_text(cells) or stored_type(cells, column) == "number"
        codes, values = coded(cells if is_plain else as_text(cells))
        return Text(codes, [None if v is None or v != v else spelling(v) for v in values])

    def text(self, column: str) -> Array:
        return mapped(as_text(self[column]), str, object)

    def numbers(self, column: str, *, allow_missing: bool, unit: str, advice: str = "") -> Array:
        cells, mark = self[column], self.decimal or self.decimal_mark([column]) or "."
        values = to_numbers(cells, mark, unit)
        if (bad := np.isinf(values) if allow_missing else ~np.isfinite(values)).any():
            row, cell = self._first(bad, column)
            form = (
                f"with the decimal mark {mark!r} and {f'the unit {unit!r}' if unit else 'no unit'}"
            )
            form = f" {form}" if looks_numeric(cell) else ""
            raise self.origin.error(row, f"is not a finite number{form}.{advice}", column, cell)
        return values

    def times(self, column: str, kind: str, advice: str = "") -> Array:
        """Dates or durations, with NaT for a missing one."""
        cells = self[column]
        if kind == "duration":
            values = to_durations(cells)
        else:
            stated = self.day_first
            values = to_dates(cells, self.shown_day_first([column]) if stated is None else stated)
        bad = np.isnat(values)
        if bad.sum() > cells.null_count:
            bad &= to_numpy(without_gaps(cells).is_valid())
            if bad.any():
                row, cell = self._first(bad, column)
                problem = f"is not a {kind}.{advice}"
                if kind == "date" and any(to_date(cell, order) for order in (True, False)):
                    problem = "could have the day or the month first. State the order of dates, "
                    problem += "'dmy' or 'mdy' (date_order=, --date-order), or write 2024-01-31."
                elif kind == "date" and has_unclear_century(cell):
                    problem = "could be in the last century or this one. Write years in full."
                raise self.origin.error(row, problem, column, cell)
        return values

    def shown_day_first(self, columns: Iterable[str]) -> bool | None:
        """Whether these columns of dates put the day first, if they agree and show it."""
        orders = {order for column in columns for order in day_orders_in(self[column])}
        return orders.pop() if len(orders) == 1 else None

    def shown_mark(self, columns: Iterable[str]) -> tuple[Mark | None, dict[str, tuple[int, str]]]:
        """The decimal mark that these columns prove, and the first cell in doubt for each mark.

        ``0,5`` and ``1,234.5`` can be read in only one way. ``1,234`` and ``1.234`` are in doubt.
        """
        votes: Counter[Mark] = Counter()
        doubts: dict[str, tuple[int, str]] = {}
        for rows, column in product((slice(2000), slice(None)), columns):  # The top often tells.
            for row, numeral, marks in marks_in(self[column][rows]):
                if len(marks) == 1:
                    votes[marks[0]] += 1
                elif marks:
                    doubts.setdefault("." if "." in numeral else ",", (row, column))
            if votes.total() >= 1000:
                break
        return max(votes, key=votes.__getitem__, default=None), doubts

    def decimal_mark(self, columns: Iterable[str], expected: Mark | None = None) -> Mark | None:
        """The mark that these columns prove, or else the expected one, if no doubt remains."""
        shown, doubts = self.shown_mark(columns)
        mark = shown or expected
        if self.usually_point and "." in doubts:
            if mark != ",":
                return "."
            row, column = doubts["."]
        elif doubts and mark is None:
            row, column = next(iter(doubts.values()))
        else:
            return mark
        problem = "could have decimals or thousands. State the decimal mark (decimal=, --decimal)."
        raise self.origin.error(row, problem, column, self[column][row].as_py().strip())

    def _first(self, bad: Array, column: str) -> tuple[int, str]:
        row = int(bad.argmax())
        return row, as_text(self[column][row : row + 1])[0].as_py()


class _FrameRows(Origin):
    def error(self, row: int, problem: str, column: str | None = None, cell: str = "") -> RowError:
        return RowError(f"{quoted(cell)} {problem}", row, column)


def _cells(column: Any) -> Cells:
    """A pandas series in Arrow. A category, and what Arrow has no type for, is spelled out."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        values = column.to_numpy()
        return as_cells(values.astype(float, copy=False) if values.dtype.kind == "f" else values)
    is_category = column.dtype.name == "category"
    with suppress(pa.ArrowException, OverflowError):
        cells = blank(0) if is_category else as_cells(pa.array(column, from_pandas=True))
        is_foreign = isinstance(cells.type, pa.BaseExtensionType) or cells.type == pa.binary()
        if not (is_category or is_foreign or cells.type.num_fields):
            return cells
    try:
        codes, values = column.factorize()
    except TypeError as error:
        raise InputError(
            f"column {column.name!r} holds lists or dicts ({error}); leave it out"
        ) from None
    if not is_category and all(isinstance(v, _PLAIN) and abs(v) < 2**53 for v in values):
        return as_cells(np.append(np.asarray(values, float), np.nan)[codes])  # True beside 1.
    cells = as_cells(strings([*map(spelling, values)]).take(from_numpy(codes, codes < 0)))
    return cells.dictionary_encode() if is_category else cells


class Text(NamedTuple):
    """A column of text: row ``i`` holds ``values[codes[i]]``, which is ``None`` for a gap."""

    codes: Array
    values: list[str | None]

    @classmethod
    def joined(cls, parts: Sequence[Text]) -> Text:
        starts = np.cumsum([0, *(len(part.values) for part in parts)])
        codes = [part.codes + start for part, start in zip(parts, starts, strict=False)]
        return cls(np.concatenate(codes), [value for part in parts for value in part.values])

    def take(self, rows: Any) -> Text:
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Text(codes, [self.values[code] for code in used.tolist()])

    def to_numpy(self) -> Array:
        """The cells without spaces around them, and NaN for a gap or a blank."""
        values = [(value or "").strip() or np.nan for value in self.values]
        return np.asarray(np.array(values, dtype=object)[self.codes])


@attrs.frozen(eq=False)
class TypedTable:
    """Features as a schema has read them: floats, ``datetime64``, ``timedelta64`` or `Text`."""

    values: Mapping[str, Any]
    rows: int
    schema: Schema

    ndim = 2

    @property
    def columns(self) -> list[str]:
        return [*self.values]

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, len(self.values)

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, rows: Any) -> TypedTable:
        rows = np.arange(self.rows)[rows]
        values = {name: each.take(rows) for name, each in self.values.items()}
        return TypedTable(values, len(rows), self.schema)

    @classmethod
    def stacked(cls, tables: Sequence[TypedTable]) -> TypedTable:
        def joined(parts: list[Any]) -> Any:
            join: Any = Text.joined if isinstance(parts[0], Text) else np.concatenate
            return join(parts) if len(parts) > 1 else parts[0]

        values = {name: joined([each.values[name] for each in tables]) for name in tables[0].values}
        return cls(values, sum(map(len, tables)), tables[0].schema)

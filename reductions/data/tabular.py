"""Types the columns of a table: surveys its cells, grows a schema from them, and reads by it.

Files and data frames take the same three steps, whether they are whole, in parts or an update.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, get_args

import attrs
import numpy as np
from pyarrow.types import is_floating, is_integer

from reductions.core import InputError, ReductionsWarning
from reductions.data.cells import as_cells, as_text, from_numpy, is_text, strings
from reductions.data.column_types import CellSample
from reductions.data.messages import ColumnNames, Origin, folded, is_unnamed, listed, quoted
from reductions.data.numerals import Mark, to_numbers
from reductions.data.schema import Request, Schema
from reductions.data.summaries import First, Sums
from reductions.data.table import Table, Text, TypedTable
from reductions.data.text import in_threads

_TOTALS = {"total", "totals", "grand total", "sum"}
_ROWS_WORTH_THREADS = 10_000


def survey(table: Table, asked: Request) -> Sums:
    """A `CellSample` of each column that is asked for. Tables that are laid out alike add up."""
    samples = Sums.fromkeys(table.cells, CellSample())
    for name in filter(asked.uses, table.cells):
        samples[name] = CellSample.of(table[name], name, name in table.stored_as_text)
    layout = table.complete, table.delimiter, tuple(table.cells) if table.complete else ()
    outline = attrs.evolve(table, cells={}, origin=table.origin.take(np.arange(1)))
    return Sums({layout: Sums(outline=First(outline), samples=Sums(samples))})


class _Surveyed:
    """The total of some tables' `survey`, with a table of the sampled cells for each layout."""

    def __init__(self, found: Sums) -> None:
        self._samples = [each["samples"] for each in found.values()]
        anywhere = dict.fromkeys(name for samples in self._samples for name in samples)
        self.tables: list[Table] = []
        for each, samples in zip(found.values(), self._samples, strict=True):
            cells = {name: as_cells(strings(sample.cells)) for name, sample in samples.items()}
            self.tables.append(attrs.evolve(each["outline"].value, cells=cells).padded(anywhere))
        self.file = Origin.joined([table.origin for table in self.tables]).file
        self.columns = dict.fromkeys(self.tables[0].cells)  # As the first to have each spells it.
        for table in self.tables[1:]:
            known = ColumnNames(self.columns, self.file)
            self.columns |= dict.fromkeys(name for name in table.cells if name not in known)

    def sample(self, name: str, like: Table | None = None) -> CellSample:
        """From every table that has the column, or from those with the delimiter of one."""
        own = [
            samples.get(table.names.find(name), CellSample())
            for table, samples in zip(self.tables, self._samples, strict=True)
            if name in table.names and (like is None or table.delimiter == like.delimiter)
        ]
        return sum(own[1:], own[0]) if own else CellSample()


def require_columns(tables: Iterable[Table], schema: Schema, outcomes: Sequence[str]) -> None:
    for table in tables:
        list(table.names.within(outcomes))
        taken: dict[str, str] = {}
        for name in schema.features:
            # Tolerant matching must not let one column stand in for two, such as a and A.
            if (other := taken.setdefault(table.names.find(name), name)) != name:
                both = listed([other, name])
                raise InputError(f"{table.origin.file} has one column for the features {both}.")


def schema_for(found: Sums, asked: Request, *, has_all_rows: bool = True) -> Schema:
    """The schema that was asked for, or a new one, with what the surveyed rows add to it.

    Unless the survey ``has_all_rows``, a key of JSON Lines that it lacks may yet come.
    """
    surveyed, known = _Surveyed(found), asked.schema
    require_columns(surveyed.tables if has_all_rows else (), Schema(()), asked.outcomes)
    schema = known or Schema((), delimiter=surveyed.tables[0].delimiter)
    if asked.takes_others or not known:
        schema = _with_new_columns(schema, surveyed, asked)
    types = {}
    stated = {*map(ColumnNames(surveyed.columns, surveyed.file).find, asked.text)}
    for name in schema.blank if schema.typed else schema.features:
        kind = (sample := surveyed.sample(name)).type
        # A model that takes a frame as it is was given dates in text as text.
        is_spelled = not schema.typed and kind != "number" and sample.stored & {"spelled", "string"}
        if kind != "free text" and (name in stated or (kind and is_spelled)):
            types[name] = "text"
        elif kind and (name in schema.features or asked.grows or not known):
            types[name] = kind if schema.typed or kind != "free text" else "text"
    stated |= {name for name in types if "text" in surveyed.sample(name).stored}
    categories = [*schema.categories, *(n for n in types if n in stated and types[n] == "text")]
    schema = attrs.evolve(schema.with_types(types), typed=True, categories=categories)
    if not schema.features:
        raise InputError(f"{surveyed.file} has no features among {listed(surveyed.columns)}.")
    require_columns(surveyed.tables if has_all_rows else (), schema, ())
    return _with_notation(schema, surveyed, asked, new=types.keys() if known else schema.features)


def _with_new_columns(schema: Schema, surveyed: _Surveyed, asked: Request) -> Schema:
    """With the columns that are to be features, as blank ones."""
    names = ColumnNames(surveyed.columns, surveyed.file)
    inner = (column for name in asked.outcomes for column in names.inside(name))
    places = [column for column in inner if column.split(".")[-1].isdecimal()]
    outcomes = {*names.within(asked.outcomes), *places}
    # A later file need not have the columns that training ignored.
    present = [n for n in asked.ignore if n in names or names.inside(n) or not asked.schema]
    ignored = {*names.within(present)}
    if asked.features is not None:
        chosen = [n for n in dict.fromkeys(names.within(asked.features)) if n not in ignored]
        if leaked := [name for name in chosen if name in outcomes]:
            raise InputError(f"{listed(leaked)} cannot be both an outcome and a feature.")
        return attrs.evolve(schema, features=chosen, blank=chosen)
    known = ColumnNames([*schema.features, *schema.blank], surveyed.file)
    new = [n for n in surveyed.columns if not (n in outcomes or n in ignored or n in known)]
    filled = [name for name in new if surveyed.sample(name).type]
    if unnamed := [*filter(is_unnamed, filled)]:
        message = f"{surveyed.file}: columns with no name are left out: {listed(unnamed)}."
        warnings.warn(message, ReductionsWarning, stacklevel=2)
    headers = [table for table in surveyed.tables if table.complete and not table.is_frame]
    late = [n for n in filled if not is_unnamed(n) and any(n in t.names for t in headers)]
    if late and asked.schema:
        raise InputError(
            f"{surveyed.file} has the columns {listed(late)}, which the earlier files lacked. "
            "Leave them out with --ignore, or train anew."
        )
    return attrs.evolve(schema, blank=[*schema.blank, *(n for n in new if not is_unnamed(n))])


def _with_notation(schema: Schema, surveyed: _Surveyed, asked: Request, new: Any) -> Schema:
    """With any units, decimal mark and order of dates that it lacks and the rows show."""
    units, outcome_units, first = dict(schema.units), dict(schema.outcome_units), surveyed.tables[0]
    for name in _numeric(schema):
        unit = units.get(name) or surveyed.sample(name).unit
        if unit and (unit != "%" or name in new or name in units):  # That would change the scale.
            units[name] = unit
    for name in asked.outcomes:
        if (sample := surveyed.sample(name)).unit and sample.type == "number":
            outcome_units.setdefault(name, sample.unit)
    schema = attrs.evolve(schema, units=units, outcome_units=outcome_units)
    if first.delimiter != schema.delimiter:
        return schema
    # What one file shows also holds for those like it that show nothing.
    numeric = [name for name in _numeric(schema) if name in new]
    alike = [
        table.padded(numeric) for table in surveyed.tables if table.delimiter == first.delimiter
    ]
    marks = (table.decimal or table.shown_mark(numeric)[0] for table in alike)
    orders = {order for name in schema.dates for order in surveyed.sample(name, first).day_orders}
    shown = first.day_first if first.day_first is not None or len(orders) != 1 else orders.pop()
    return attrs.evolve(
        schema,
        decimal=schema.decimal or next(filter(None, marks), None),
        day_first=shown if schema.day_first is None else schema.day_first,
    )


def settled(rows: Table, schema: Schema) -> Table:
    """The rows with their decimal mark and order of dates: as stated, shown, or saved.

    A file with another delimiter may be from another locale, so what was saved does not bind it.
    """
    alike = rows.delimiter == schema.delimiter or (
        schema.delimiter is None and (rows.usually_point or schema.decimal == ",")
    )
    decimal = rows.decimal
    if decimal is None:
        usual = "." if rows.usually_point else ","
        expected = schema.decimal if alike or schema.decimal == usual else None
        if rows.delimiter and rows.usually_point and schema.decimal == "," and not alike:
            rows = attrs.evolve(rows, usually_point=False)  # 1.234 could be either locale's.
        decimal = rows.decimal_mark(_numeric(schema), expected)
    day_first = rows.shown_day_first(schema.dates) if rows.day_first is None else rows.day_first
    if day_first is None and alike:
        day_first = schema.day_first
    return attrs.evolve(rows, decimal=decimal, day_first=day_first)


def read_features(table: Table, schema: Schema) -> TypedTable:
    """The schema's features, from a table that is `settled`."""
    units, types, rows = dict(schema.units), schema.types, len(table.origin.lines)

    def feature(name: str) -> Any:
        kind = types[name]
        advice = f" The column holds {kind}s. Correct it, or state that the column is text "
        advice += "(--text, text=, or pandas' type category)."
        if name in schema.blank:
            return np.full(rows, np.nan)
        if kind in ("text", "free text"):
            return table.categories(name)
        if kind != "number":
            return table.times(name, kind, advice)
        return table.numbers(name, allow_missing=True, unit=units.get(name, ""), advice=advice)

    if not table.is_frame:
        _refuse_total_row(table)
    columns = (in_threads if rows > _ROWS_WORTH_THREADS else map)(feature, types)
    return TypedTable(dict(zip(types, columns, strict=True)), rows, schema)


def to_pandas(table: TypedTable) -> Any:
    """The features as a data frame, which would be typed as they are."""
    import pandas as pd

    schema = table.schema

    def series(name: str, values: Any) -> Any:
        if not isinstance(values, Text):
            return values
        cells = as_cells(strings([each or "" for each in values.values]))
        cells = cells.take(from_numpy(values.codes[:: 1 + len(table) // 1000]))
        is_other = name in schema.categories or (
            name in schema.text and CellSample.of(cells, name, True).type != "text"
        )
        return pd.Series(values.to_numpy(), dtype="category" if is_other else object)

    return pd.DataFrame({name: series(name, values) for name, values in table.values.items()})


def _numeric(schema: Schema) -> list[str]:
    return [n for n, kind in schema.types.items() if kind == "number" and n not in schema.blank]


def _refuse_total_row(file: Table) -> None:
    """Refuse a last row that calls itself a total, and in some column is one."""
    last = (as_text(cells[-1:])[0].as_py() for cells in file.cells.values() if is_text(cells))
    title = next(filter(None, last), "")
    if folded(title).rstrip(":") not in _TOTALS:
        return
    flat = (
        c for c in file.cells.values() if is_text(c) or is_integer(c.type) or is_floating(c.type)
    )
    for cells, mark in product(flat, get_args(Mark)):
        values = to_numbers(cells, mark, CellSample.of(cells, "", False).unit)
        if not np.isinf(values).any() and np.isclose(np.nansum(values[:-1]), values[-1]):
            raise file.origin.error(-1, f"the last row, {quoted(title)}, is a summary. Remove it.")

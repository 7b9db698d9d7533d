"""Decides the schema of a table, and applies a schema to one."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, get_args

import attrs
import numpy as np
import pandas as pd
from pyarrow.types import is_primitive

from reductions.core import Array, InputError, ReductionsWarning
from reductions.data.cells import Cells, as_text, concatenated, is_text
from reductions.data.column_types import column_type, stored_type, unit_of
from reductions.data.columns import Columns
from reductions.data.dataset import Dataset
from reductions.data.messages import Origin, listed, quoted
from reductions.data.names import ColumnNames, folded, is_unnamed
from reductions.data.numerals import Mark, to_numbers
from reductions.data.schema import Schema
from reductions.data.text import in_threads

__all__ = ["ADVICE", "apply_schema", "learn_schema", "schema_for", "settled", "typed"]

ADVICE = " Correct it, or state that the column is text."
_TOTALS = {"total", "totals", "grand total", "sum"}


def learn_schema(files: Sequence[Columns], **choices: Any) -> Dataset:
    """Whole files, by the `schema_for` them."""
    schema = schema_for(files, **choices)
    files = [settled(file, schema) for file in files]
    schema = attrs.evolve(schema, decimal=files[0].decimal, day_first=files[0].day_first)
    return apply_schema(files, schema, ADVICE)


def schema_for(
    files: Sequence[Columns],
    *,
    outcomes: Sequence[str],
    features: Sequence[str] | None,
    ignore: Sequence[str],
    text: Sequence[str],
) -> Schema:
    """Choose and type the features of files, or of cells that were drawn from all over them."""
    origin = Origin.joined([file.origin for file in files])
    chosen = _chosen(files, origin.file, outcomes, features, ignore)
    stated = set(map(ColumnNames(files[0].cells, origin.file).find, text))
    types: dict[str, str] = {}
    units = {}
    for name in chosen:
        types[name], cells = _type(files, name)
        if name in stated and "text" not in types[name]:
            types[name] = "text"
        if types[name] == "number" and (unit := unit_of(cells)):
            units[name] = unit
    schema = Schema.of_types(types, units=units, delimiter=files[0].delimiter)
    # What one file shows also holds for those like it that show nothing.
    alike = [file for file in files if file.delimiter == schema.delimiter]
    marks = (file.decimal or file.shown_mark(_numeric(schema))[0] for file in alike)
    orders = (file.shown_day_first(schema.dates) for file in alike)
    return attrs.evolve(
        schema,
        decimal=next(filter(None, marks), None),
        day_first=next((order for order in orders if order is not None), None),
    )


def typed(parts: Sequence[Columns], schema: Schema) -> Schema:
    """The schema, with the types that these rows show if it has none. Dates in text stay text."""
    if schema.typed:
        return schema
    types = {}
    for name in schema.features:
        kind, cells = _type(parts, name)
        types[name] = "text" if is_text(cells) and kind != "number" else kind
    return Schema.of_types(types)


def _type(parts: Sequence[Columns], name: str) -> tuple[str, Cells]:
    cells = concatenated([part[name] for part in parts])
    typed_parts = (part for part in parts if part.names.find(name) in part.stored_as_text)
    as_stored = any(stored_type(part[name], name) != "number" for part in typed_parts)
    return column_type(cells, name, stored_as_text=as_stored), cells


def settled(rows: Columns, schema: Schema) -> Columns:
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


def apply_schema(parts: Sequence[Columns], schema: Schema, advice: str = "") -> Dataset:
    """The schema's features from the rows of all parts, which are `settled`."""
    units, types = dict(schema.units), schema.types
    for part in parts:
        _refuse_shared_columns(schema.features, part)
        _refuse_total_row(part)

    def feature(name: str) -> Any:
        kind = types[name]
        why = advice or f" The column held {kind}s in training."
        if kind in ("text", "free text"):
            return _text_feature(parts, name, kind)
        if kind != "number":
            return np.concatenate([part.times(name, kind, why) for part in parts])
        unit = units.get(name) or ("" if advice else _new_unit(parts[0][name]))
        values = [part.numbers(name, allow_missing=True, unit=unit, advice=why) for part in parts]
        return np.concatenate(values)

    features = dict(zip(types, in_threads(feature, types), strict=True))
    origin = Origin.joined([part.origin for part in parts])
    return Dataset(pd.DataFrame(features), schema, origin, parts)


def _new_unit(cells: Cells) -> str:
    """A unit that training did not spell out. Not ``%``, which would change the scale."""
    return unit_of(cells).replace("%", "")


def _text_feature(parts: Sequence[Columns], name: str, kind: str) -> Any:
    text: Array = np.concatenate([part.text(name) for part in parts])
    text[text == ""] = np.nan
    # As strings, these would be typed anew by whoever is given the frame.
    cells = parts[0][name] if is_text(parts[0][name]) else as_text(parts[0][name])
    is_other = kind == "text" and column_type(cells, name, stored_as_text=True) != kind
    return pd.Series(text, dtype="category" if is_other else object)


def _numeric(schema: Schema) -> list[str]:
    return [name for name, kind in schema.types.items() if kind == "number"]


def _chosen(
    files: Sequence[Columns],
    where: str,
    outcomes: Sequence[str],
    features: Sequence[str] | None,
    ignore: Sequence[str],
) -> list[str]:
    """The features. Names are spelled as in the first file that has them."""
    spellings = dict.fromkeys(files[0].cells)
    for file in files[1:]:
        known = ColumnNames(spellings, where)
        spellings |= dict.fromkeys(name for name in file.cells if name not in known)
    names = ColumnNames(spellings, where)
    places = [n for name in outcomes for n in names.inside(name) if n.split(".")[-1].isdecimal()]
    outcomes, ignore = [*names.within(outcomes), *places], [*names.within(ignore)]
    if features is not None:
        chosen = [name for name in dict.fromkeys(names.within(features)) if name not in ignore]
        if leaked := [name for name in chosen if name in outcomes]:
            raise InputError(f"{listed(leaked)} cannot be both an outcome and a feature.")
    else:
        excluded = {*outcomes, *ignore}
        others = [name for name in spellings if name not in excluded]
        filled = {n for n in others if _has_content(f[n] for f in files if n in f.names)}
        # A column that has neither is only a delimiter at the end of each line.
        if unusable := [name for name in others if is_unnamed(name) == (name in filled)]:
            message = (
                f"{where}: columns with no name or no values are left out: {listed(unusable)}."
            )
            warnings.warn(message, ReductionsWarning, stacklevel=2)
        chosen = [name for name in others if name in filled and not is_unnamed(name)]
    if not chosen:
        raise InputError(f"{where} has no features among {listed(spellings)}.")
    return chosen


def _has_content(pieces: Iterable[Cells]) -> bool:
    def filled(cells: Cells) -> bool:
        if is_text(cells):
            return bool((cells[0].as_py() or "").strip()) or any(
                as_text(cells).unique()[:2].to_pylist()
            )
        return not np.all(cells.is_null(nan_is_null=True))

    return any(map(filled, pieces))


def _refuse_total_row(file: Columns) -> None:
    """Refuse a last row that calls itself a total, and in some column is one."""
    last = (as_text(cells[-1:])[0].as_py() for cells in file.cells.values() if is_text(cells))
    title = next(filter(None, last), "")
    if folded(title).rstrip(":") not in _TOTALS:
        return
    flat = (cells for cells in file.cells.values() if is_text(cells) or is_primitive(cells.type))
    for cells, mark in product(flat, get_args(Mark)):
        values = to_numbers(cells, mark, unit_of(cells))
        if not np.isinf(values).any() and np.isclose(np.nansum(values[:-1]), values[-1]):
            raise file.origin.error(-1, f"the last row, {quoted(title)}, is a summary. Remove it.")


def _refuse_shared_columns(features: Sequence[str], rows: Columns) -> None:
    """Tolerant matching must not let one column stand in for two, such as ``a`` and ``A``."""
    taken: dict[str, str] = {}
    for name in features:
        if (other := taken.setdefault(rows.names.find(name), name)) != name:
            both = listed([other, name])
            raise InputError(f"{rows.origin.file} has one column for the features {both}.")

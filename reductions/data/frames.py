"""Data frames: typed by the rules for files, or kept as they are for a learner that takes them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from reductions.core import Array, InputError
from reductions.data import tabular
from reductions.data.column_types import ColumnType, stored_type
from reductions.data.labels import places_of
from reductions.data.schema import Request, Schema
from reductions.data.table import Table, TypedTable


def is_numeric(column: Any) -> bool:
    """Whether a series holds NumPy's numbers, none infinite, so that it needs no reading."""
    if not isinstance(column.dtype, np.dtype) or column.dtype.kind not in "biuf":
        return False
    return column.dtype.kind != "f" or not np.isinf(column.to_numpy()).any()


def typed(frame: Any, schema: Schema) -> TypedTable:
    """A frame whose columns are the schema's features, in order, as the schema reads it."""
    values, others, types = {}, {}, schema.types
    for place, (name, (_, column)) in enumerate(zip(types, frame.items(), strict=True)):
        if types[name] == "number" and is_numeric(column):
            values[name] = column.to_numpy(dtype=float)
        else:
            others[name] = place
    if others:
        table = Table.of_frame(frame.iloc[:, [*others.values()]], [*others])
        part = attrs.evolve(schema, features=others, blank=[n for n in schema.blank if n in others])
        part = attrs.evolve(part, dates=[n for n in part.dates if n in others])
        # Only these can show a type or a unit that the schema lacks.
        unsure = Request(features=[name for name in others if types[name] == "number"])
        if unsure.features:
            part = tabular.schema_for(tabular.survey(table, unsure), Request(schema=part))
        values |= tabular.read_features(tabular.settled(table, part), part).values
    return TypedTable({name: values[name] for name in types}, len(frame), schema)


@attrs.frozen(eq=False)
class Kept:
    """What a column was in training, for a learner that is given the frame as it is.

    Attributes:
        type: By how the column was stored: to such a learner, a date in a string is text.
        categories: Those of a categorical column.
        zone: The time zone of a column of dates.
    """

    type: ColumnType
    categories: Array | None = None
    zone: Any = None

    @classmethod
    def of(cls, column: Any) -> Kept:
        if column.dtype.name == "category":
            return cls("text", column.cat.categories.to_numpy())
        found: ColumnType | None = "number" if column.dtype.kind in "biuf" else None
        few = column.dropna()[:1000].to_frame()
        with suppress(InputError):  # The learner may know a type that we do not.
            found = found or stored_type(Table.of_frame(few, [""]).cells[""], "")
        return cls(found or "text", zone=getattr(column.dtype, "tz", None))

    def restored(self, column: Any) -> Any:
        """A column from a file or a dict, with the categories or the zone that training had."""
        if self.categories is not None and column.dtype.name != "category":
            import pandas as pd

            known: Any = pd.Index(self.categories)
            codes = places_of(column.to_numpy(object), self.categories)
            return pd.Series(pd.Categorical.from_codes(codes, known), column.index)
        if self.zone and column.dtype.kind == "M" and not getattr(column.dtype, "tz", None):
            column = column.dt.tz_localize("UTC").dt.tz_convert(self.zone)
        return column


def restored(X: Any, columns: Sequence[Kept]) -> Any:
    """The frame, or a copy in which each column is `Kept.restored`."""
    for place, kept in enumerate(columns):
        if kept.categories is not None or kept.zone:
            column = X.iloc[:, place]
            if (changed := kept.restored(column)) is not column:
                X = X.copy(deep=False)
                X.isetitem(place, changed.array)
    return X

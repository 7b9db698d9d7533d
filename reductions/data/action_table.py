"""A table of actions with features, which is joined to the rows of a log by an identifier."""

from __future__ import annotations

import base64
import io
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import attrs
import numpy as np

from reductions.core import Array, InputError, RowError
from reductions.data import frames, tabular
from reductions.data.candidates import Candidates
from reductions.data.dataset import Dataset
from reductions.data.labels import factorized, places_of
from reductions.data.messages import folded, quoted
from reductions.data.reading import blocks_by_file, whole
from reductions.data.schema import Request, Schema
from reductions.data.table import TypedTable

# A delimiter, a header's line or a sheet is particular to one file.
_SHARED_OPTIONS = "encoding", "decimal", "date_order"
_ANY_ID = "{}"
"""A feature with this in its name is read from the rows, which have a column for each action."""


@attrs.frozen(eq=False)
class ActionTable:
    features: TypedTable
    ids: Array
    """What each row is called, as that is spelled."""

    @classmethod
    def read(cls, path: str, key: str, layout: Mapping[str, Any], asked: Request) -> ActionTable:
        """The table whose column ``key`` names its rows."""
        options: Any = {name: layout.get(name) for name in _SHARED_OPTIONS}
        named = asked.schema.features if asked.schema else asked.features or ()
        if offers := [name for name in named if _ANY_ID in name]:
            own: Any = [name for name in named if name not in offers] or [key]
            schema = asked.schema and attrs.evolve(asked.schema, features=own)
            table = cls.read(path, key, layout, attrs.evolve(asked, features=own, schema=schema))
            blanks = dict.fromkeys(offers, np.full(len(table.ids), np.nan))
            schema = table.features.schema.with_types(dict.fromkeys(offers, "number"))
            return cls(
                TypedTable({**table.features.values, **blanks}, len(table.ids), schema), table.ids
            )
        if folded(key) in map(folded, asked.features or ()):  # A category, even if it is digits.
            asked = attrs.evolve(asked, text=[*asked.text, key])
        else:
            asked = attrs.evolve(asked, outcomes=[key])
        try:
            data = whole(blocks_by_file(path, asked, options), asked, options)
        except InputError as error:
            if f"has no column {quoted(key)}" not in str(error):
                raise
            raise InputError(f"{error} Name the actions' column with --action-id.") from error
        codes = factorized(ids := data.text(key))[0]
        is_repeat = codes <= np.maximum.accumulate(np.append(-1, codes[:-1]))
        for row in np.flatnonzero(is_repeat | (ids == ""))[:1]:
            problem = f"has {quoted(ids[row])} twice" if ids[row] else "is empty"
            raise InputError(f"{data.where(row)}: column {quoted(key)} {problem}.")
        return cls(data.features, ids)

    @property
    def columns(self) -> list[str]:
        """Those of the rows that hold features of the actions."""
        return [column for each in self._by_row.values() for column in each]

    @property
    def _by_row(self) -> dict[str, list[str]]:
        names = (name for name in self.features.columns if _ANY_ID in name)
        return {name: [name.replace(_ANY_ID, each) for each in self.ids] for name in names}

    def joined(self, data: Dataset, allowed: Sequence[str]) -> Dataset:
        """The rows with candidates: those that the column ``allowed`` lists, or else all."""
        if data.schema.layout != "table":
            raise InputError("--actions goes with a table. A VW file describes its own candidates.")
        if len(allowed) > 1:
            raise InputError("With --actions, --allowed is one column that lists the candidates.")
        with data.located():
            X = (
                self._listed(data, allowed[0])
                if allowed
                else Candidates(data.features, self.features)
            )
        X.labels, schema = self.ids, attrs.evolve(data.schema, actions=self.features.schema)
        if by_row := self._by_row:
            row, _, item = X.listed(np.arange(len(X)))
            read, table = partial(data.numbers, allow_missing=True), self.features[item]
            own = {name: np.array([*map(read, each)])[item, row] for name, each in by_row.items()}
            X.describe_offers(attrs.evolve(table, values={**table.values, **own}))
        return attrs.evolve(data, features=X, schema=schema)

    def _listed(self, data: Dataset, column: str) -> Candidates:
        lists = data.lists(column, self.ids.tolist())
        names, sizes = np.fromiter(chain.from_iterable(lists), object), np.array([*map(len, lists)])
        items = places_of(names, self.ids)
        for bad in np.flatnonzero(items < 0)[:1]:
            cause = f"{quoted(names[bad])} is offered, but the table of actions lacks it."
            raise RowError(cause, int(sizes.cumsum().searchsorted(bad, "right")))
        return Candidates.from_flat(data.features, self.features, sizes, items)

    def to_text(self) -> str:
        """The table as Parquet in Base64, for the notes of a model file."""
        frame = tabular.to_pandas(self.features).set_axis(self.ids)
        return base64.b64encode(frame.to_parquet()).decode()

    @classmethod
    def from_text(cls, text: str, schema: Schema) -> ActionTable:
        import pandas as pd

        try:
            frame = pd.read_parquet(io.BytesIO(base64.b64decode(text)))
            return cls(frames.typed(frame, schema), frame.index.to_numpy(object))
        except (ValueError, TypeError, OSError) as error:
            raise InputError("The saved table of actions is damaged. Give --actions.") from error

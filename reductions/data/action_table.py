"""A table of actions with features, which is joined to the rows of a log by an identifier."""

from __future__ import annotations

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from reductions.core import Candidates, InputError
from reductions.data.dataset import Dataset
from reductions.data.labels import respelled
from reductions.data.messages import quoted
from reductions.data.outcomes import rows_of
from reductions.data.reading import read
from reductions.data.schema import Schema

__all__ = ["ActionTable"]

# A delimiter, a header's line or a sheet is particular to one file.
_SHARED_OPTIONS = "encoding", "decimal", "date_order"


@attrs.frozen(eq=False)
class ActionTable:
    frame: pd.DataFrame
    """The features, indexed by the identifiers as they are spelled."""
    schema: Schema

    @classmethod
    def read(cls, path: str, key: str, layout: Mapping[str, Any], **choices: Any) -> ActionTable:
        """The table whose column ``key`` names its rows. ``choices`` go to `read`."""
        options = {name: layout.get(name) for name in _SHARED_OPTIONS}
        try:
            data = read(path, outcomes=[key], **choices, **options)
        except InputError as error:
            if f"has no column {quoted(key)}" not in str(error):
                raise
            raise InputError(f"{error} Name the actions' column with --action-id.") from error
        ids = pd.Index(data.text(key), dtype=object)
        for row in np.flatnonzero(ids.duplicated() | (ids == ""))[:1]:
            problem = f"has {quoted(ids[row])} twice" if ids[row] else "is empty"
            raise InputError(f"{data.where(row)}: column {quoted(key)} {problem}.")
        return cls(pd.DataFrame(data.X).set_axis(ids), data.schema)

    def joined(self, data: Dataset, allowed: Sequence[str]) -> Dataset:
        """The rows with candidates: those that the column ``allowed`` lists, or else all."""
        if data.schema.layout != "table":
            raise InputError("--actions goes with a table. A VW file describes its own candidates.")
        if len(allowed) > 1:
            raise InputError("With --actions, --allowed is one column that lists the candidates.")
        ids, offered = self.frame.index.to_numpy(), None
        if allowed:
            lists = data.lists(allowed[0], ids.tolist())
            flat = np.array([name for each in lists for name in each], dtype=object)
            offered = np.split(respelled(flat, ids), np.cumsum([*map(len, lists)])[:-1])
        with rows_of(data):
            X = Candidates(data.X, self.frame, offered)
        return attrs.evolve(data, X=X, schema=attrs.evolve(data.schema, actions=self.schema))

    def to_text(self) -> str:
        """The frame as Parquet in Base64, for the notes of a model file."""
        return base64.b64encode(self.frame.to_parquet()).decode()

    @classmethod
    def from_text(cls, text: str, schema: Schema) -> ActionTable:
        try:
            return cls(pd.read_parquet(io.BytesIO(base64.b64decode(text))), schema)
        except (ValueError, TypeError, OSError) as error:
            raise InputError("The saved table of actions is damaged. Give --actions.") from error

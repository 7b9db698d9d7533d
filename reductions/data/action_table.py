"""A table of actions with features, which is joined to the rows of a log by an identifier."""

from __future__ import annotations

import base64
import io
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, cast

import attrs
import numpy as np
import pandas as pd

from reductions.core import InputError, RowError
from reductions.data.candidates import Candidates
from reductions.data.dataset import Dataset
from reductions.data.labels import respelled
from reductions.data.messages import quoted
from reductions.data.names import folded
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
        options: Any = {name: layout.get(name) for name in _SHARED_OPTIONS}
        is_feature = folded(key) in map(folded, choices.get("features") or ())
        if is_feature:  # A category, even if it is made of digits.
            choices["text"] = [*choices.get("text", ()), key]
        try:
            data = read(path, outcomes=[] if is_feature else [key], **choices, **options)
        except InputError as error:
            if f"has no column {quoted(key)}" not in str(error):
                raise
            raise InputError(f"{error} Name the actions' column with --action-id.") from error
        ids = pd.Index(data.text(key), dtype=object)
        for row in np.flatnonzero(ids.duplicated() | (ids == ""))[:1]:
            problem = f"has {quoted(ids[row])} twice" if ids[row] else "is empty"
            raise InputError(f"{data.where(row)}: column {quoted(key)} {problem}.")
        return cls(cast(pd.DataFrame, data.X).set_axis(ids), data.schema)

    def joined(self, data: Dataset, allowed: Sequence[str]) -> Dataset:
        """The rows with candidates: those that the column ``allowed`` lists, or else all."""
        if data.schema.layout != "table":
            raise InputError("--actions goes with a table. A VW file describes its own candidates.")
        if len(allowed) > 1:
            raise InputError("With --actions, --allowed is one column that lists the candidates.")
        with rows_of(data):
            X = self._listed(data, allowed[0]) if allowed else Candidates(data.X, self.frame)
        return attrs.evolve(data, X=X, schema=attrs.evolve(data.schema, actions=self.schema))

    def _listed(self, data: Dataset, column: str) -> Candidates:
        ids = self.frame.index.to_numpy()
        lists = data.lists(column, ids.tolist())
        codes, names = pd.factorize(np.fromiter(chain.from_iterable(lists), dtype=object))
        rows = self.frame.index.get_indexer(pd.Index(respelled(names, ids), dtype=object))
        for name in names[rows < 0][:1]:
            row = next(row for row, each in enumerate(lists) if name in each)
            raise RowError(f"{quoted(name)} is offered, but the table of actions lacks it.", row)
        return Candidates.from_flat(data.X, self.frame, np.array([*map(len, lists)]), rows[codes])

    def to_text(self) -> str:
        """The frame as Parquet in Base64, for the notes of a model file."""
        return base64.b64encode(self.frame.to_parquet()).decode()

    @classmethod
    def from_text(cls, text: str, schema: Schema) -> ActionTable:
        try:
            return cls(pd.read_parquet(io.BytesIO(base64.b64decode(text))), schema)
        except (ValueError, TypeError, OSError) as error:
            raise InputError("The saved table of actions is damaged. Give --actions.") from error

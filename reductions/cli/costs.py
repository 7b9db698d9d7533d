"""What ``--action-costs`` says: numbers, columns of the rows, or a column of the actions' table."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any

import attrs
import numpy as np

from reductions.cli.conventions import BadInput
from reductions.cli.saved import Saved
from reductions.core import RowError
from reductions.data import Dataset
from reductions.data.action_table import ActionTable
from reductions.data.menus import as_costs
from reductions.data.messages import amounts, quoted
from reductions.data.schema import Request, Schema
from reductions.data.summaries import taken


@attrs.frozen(eq=False)
class Costs:
    """A number or a column's name for each action or, for a continuous one, under ``None``."""

    items: Mapping[Any, float | str]

    @classmethod
    def of(cls, items: Sequence[str], saved: Saved, given: Mapping[str, Any]) -> Costs:
        """From the option's ``items``, and the other options that were ``given``."""
        bare, named = [item for item in items if "=" not in item], [i for i in items if "=" in i]
        if len(bare) == 1 and saved.reader.table:
            return cls(_in_table(bare[0], saved, given) | amounts(named, "--action-costs"))
        if len(items) == len(bare) == 1 and not len(saved.model.outcomes_.classes):
            return cls({None: amounts([f"unit={bare[0]}"], "--action-costs")["unit"]})
        return cls(amounts(items, "--action-costs"))

    @property
    def columns(self) -> list[str]:
        """Those that the rows must have."""
        return [cost for cost in self.items.values() if isinstance(cost, str)]

    def on(self, data: Dataset) -> Any:
        """The costs of these rows, as `allocate` takes them. A barred action's may be blank."""
        read = {column: data.numbers(column, allow_missing=True) for column in self.columns}
        costs = {name: read[c] if isinstance(c, str) else c for name, c in self.items.items()}
        return costs[None] if None in costs else as_costs(costs or None)

    def named(self, X: Any, tags: Any) -> Any:
        """``X``, in which any candidates of a VW file go by their ``tags``, as their costs do."""
        if tags is None:
            return X
        names, (row, _, item) = tags[X.labels], X.listed(np.arange(len(X)))
        for untagged in row[names[item] == ""][:1] if self.items else ():
            raise RowError("a candidate has no tag, by which to give its cost.", int(untagged))
        named = copy(X)
        named.labels = np.where(names == "", [f"untagged {n}" for n in X.labels], names)
        return named

    def logged(self, saved: Saved, schema: Schema, read: Callable[[Schema], Dataset]) -> Any:
        """As `Saved.batch`, with the ``costs`` among its others."""
        data = read(schema).labelled()
        if (batch := saved.batch(schema, lambda _: data)) is None:
            return None
        costs = self.on(data)
        if (rows := saved.model.outcomes_.file_rows(data, saved.reader.options)) is not None:
            costs = taken(costs, rows)
        if data.action_tags is not None:
            X = batch.put_to(lambda batch: self.named(batch.X, data.action_tags))
            names = dict(zip(batch.X.labels.tolist(), X.labels.tolist(), strict=True))
            action = np.frompyfunc(names.get, 1, 1)(batch.y["action"])
            batch = attrs.evolve(batch, X=X, y=batch.y | {"action": action})
        return attrs.evolve(batch, others={"costs": costs})


def _in_table(column: str, saved: Saved, given: Mapping[str, Any]) -> dict[Any, Any]:
    table, options = saved.reader.table, saved.reader.options
    if given.get("actions"):
        key = options.get("action_id") or options["action"]
        table = ActionTable.read(given["actions"], key, given, Request(features=[column]))
    assert table is not None
    if not isinstance(values := table.features.values.get(column), np.ndarray):
        raise BadInput(
            f"The table of actions has no column of numbers {quoted(column)}. If that was no "
            "feature in training, give the table again as --actions."
        )
    return dict(zip(table.ids.tolist(), values.tolist(), strict=True))

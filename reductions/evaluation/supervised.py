"""How well a model does on rows that show the loss of every answer."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import attrs
import numpy as np

from reductions._text import table
from reductions.core import Array, InputError
from reductions.data.labels import Occurring, places_of
from reductions.data.messages import listed, warn
from reductions.data.partitions import Batch, Partitions
from reductions.data.summaries import Span, Sums
from reductions.evaluation.decisions import hashed_for, require_held_out
from reductions.evaluation.intervals import Estimate, Moments
from reductions.model.nested import transformed, unwrap


@attrs.frozen(repr=False)
class Scores:
    """What `evaluate` gives for any outcomes but a log.

    Attributes:
        rows: How many rows were measured.
        measures: By name: ``error`` and ``accuracy``; ``cost`` and ``excess_cost``; or
            ``wrong_labels``, ``f1`` and ``precision_at_1``, 3 and 5. For other kinds, ``loss``.
        warnings: Those that were raised, about classes or labels that the model lacks.
    """

    rows: int
    measures: dict[str, Estimate]
    warnings: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain data, ready for JSON."""
        measures = {name: each.to_dict() for name, each in self.measures.items()}
        return {"rows": self.rows, **measures, "warnings": [*self.warnings]}

    def __str__(self) -> str:
        rows = [[name.replace("_", " "), *each.cells()] for name, each in self.measures.items()]
        return table([f"on {self.rows:,} rows", "mean", "95% interval"], rows)

    __repr__ = __str__


@attrs.frozen(repr=False)
class Ranking:
    """What `compare` gives for any outcomes but a log.

    Attributes:
        rows: How many rows were cross-validated.
        entries: Each candidate's measures, as in `Scores`, best candidate first.
        bounds: The regret bound of each candidate that is a chain, as text.
    """

    rows: int
    entries: dict[str, dict[str, Estimate]]
    bounds: dict[str, str] = attrs.field(factory=dict)

    @property
    def winner(self) -> str:
        """The name of the best candidate."""
        return next(iter(self.entries))

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain data, ready for JSON."""
        entries = [
            {"name": name} | {measure: each.to_dict() for measure, each in measures.items()}
            for name, measures in self.entries.items()
        ]
        return {"winner": self.winner, "rows": self.rows, "entries": entries, "bounds": self.bounds}

    def __str__(self) -> str:
        main, *others = self.entries[self.winner]
        header = [name.replace("_", " ") for name in ("candidate", main, "95% interval", *others)]
        rows = [
            [name, *measures[main].cells(), *(measures[other].value for other in others)]
            for name, measures in self.entries.items()
        ]
        if self.bounds:
            header.append("bound")
            for row, name in zip(rows, self.entries, strict=True):
                row.append(self.bounds.get(name, ""))
        return f"Candidates, cross-validated on {self.rows:,} rows\n\n{table(header, rows)}"

    __repr__ = __str__


def measure(model: Any, rows: Partitions) -> Scores:
    """The measures of a fitted model's kind, in one pass."""
    outcomes = unwrap(model)[1].outcomes_
    rows = rows.map(lambda batch: attrs.evolve(batch, y=outcomes.read(batch.y)))
    found = rows.total(partial(_measured, model))
    if not (found and found["rows"]):
        raise InputError("every sample weight is zero" if found else "there are no rows")
    require_held_out(model, found["hashed"], "model")
    notes, named = [], found["named"].labels
    if len(new := named[places_of(named, outcomes.classes) < 0]):
        notes.append(
            f"the model never predicts these {outcomes.noun}: {listed([*map(str, new)])}, so they "
            f"count as missed. It spells its own {listed([*map(str, outcomes.classes)])}"
        )
    warn(notes)
    return Scores(found["rows"], estimates(found["measures"]), tuple(notes))


def _measured(model: Any, batch: Batch) -> Sums:
    steps, final = unwrap(model)
    by_row = final.measures(transformed(steps, batch.X), batch.y)
    weight = attrs.evolve(batch, X=next(iter(by_row.values()))).weights
    return Sums(
        rows=int(np.count_nonzero(weight)),
        measures=summed(by_row, weight),
        hashed=hashed_for(model, batch),
        named=Occurring(final.outcomes_.named_in(batch.y)),
    )


def summed(by_row: Mapping[str, Array], weight: Array) -> Sums:
    """What `estimates` needs of some rows' `Outcomes.measures`. These add up."""
    counts, found = weight > 0, Sums()
    for name, measured in by_row.items() if counts.any() else ():
        values, low, high = measured[counts].T
        moments = Moments.of(values, weight[counts])
        found[name] = Sums(moments=moments, span=Span(low.min(), high.max()))
    return found


def estimates(found: Sums) -> dict[str, Estimate]:
    return {n: each["moments"].estimate(*attrs.astuple(each["span"])) for n, each in found.items()}

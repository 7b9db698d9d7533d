"""Rows that have been read: their features, their outcomes, and where each came from."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Sequence
from functools import cache, cached_property, partial
from typing import Any, TypeAlias

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from reductions.core import Array, InputError, ReductionsWarning, take_rows
from reductions.data import limits
from reductions.data.candidates import Candidates
from reductions.data.cells import concatenated, is_gap
from reductions.data.column_types import column_type, unit_of
from reductions.data.columns import Columns
from reductions.data.events import EventLabels
from reductions.data.lists import Lists, as_mask, split
from reductions.data.messages import Origin, quoted
from reductions.data.numerals import looks_numeric
from reductions.data.partitions import Sums, Unit
from reductions.data.schema import Schema
from reductions.data.targets import Labels
from reductions.data.vw_labels import LabelColumn

__all__ = ["Dataset", "Features"]

Features: TypeAlias = "pd.DataFrame | csr_matrix[np.float64] | NDArray[np.float64] | Candidates"


@attrs.frozen(eq=False, repr=False)
class Dataset:
    """Some files, or a chunk of one.

    A table's outcomes are columns: see `classes`, `numbers` and `text`. VW and svmlight files
    carry their own: see `labels` and `tags`.

    Attributes:
        X: The features, in the order of ``schema.features``; `Candidates` if rows offer those.
        schema: How they were read. Save it with the model.
        unseen: How often each sparse feature that the schema lacks occurred, and was left out.

    Only `read` and `read_chunks` make one: ``origin``, ``outcomes`` and ``rows`` are private.
    """

    X: Features
    schema: Schema
    _origin: Origin
    _outcomes: Sequence[Columns] | LabelColumn | EventLabels
    _labels: Labels | None = None
    unseen: dict[str, int] = attrs.field(factory=dict)
    _rows: Array | None = None
    _units: Sums = attrs.field(factory=Sums, init=False)
    """Those that `numbers` has met, so that the chunks of a file can be held to the same."""

    def __len__(self) -> int:
        return len(self.lines)

    def __repr__(self) -> str:
        size = f"{len(self):,} rows, {len(self.schema.features):,} features"
        return f"<Dataset from {self._origin.file}: {size}>"

    @property
    def lines(self) -> NDArray[np.int64]:
        """The line of the file on which each row starts, counting from 1."""
        return self._origin.lines

    def where(self, row: int) -> str:
        """The place of a ``row``, counted from 0, for a message, such as ``log.csv, line 7``."""
        return self._origin.where(row)

    def text(self, column: str) -> NDArray[np.object_]:
        """A ``column`` as it is spelled, with empty cells empty. Suits identifiers."""
        return np.concatenate([part.text(column) for part in self._parts(column)])

    def classes(self, column: str) -> NDArray[np.object_]:
        """A ``column`` of actions or classes as they are spelled. An empty cell is an error."""
        text = self.text(column)
        names, where = set(text), f"{self._origin.file}, column {quoted(column)}"
        if "" in names:
            raise self._origin.error(
                int((text == "").argmax()), f"column {quoted(column)} is empty."
            )
        limits.check(len(names), limits.ACTIONS, "actions or classes", where)
        gaps = sorted(filter(is_gap, names))
        if 0 < len(gaps) < len(names) and all(map(looks_numeric, names.difference(gaps))):
            row = int((text == gaps[0]).argmax())
            warnings.warn(
                f"{self.where(row)}: {quoted(gaps[0])} in column {quoted(column)} counts as an "
                "action or class beside the numbers. If it means missing, remove those rows.",
                ReductionsWarning,
                stacklevel=2,
            )
        return text

    def numbers(self, column: str, *, allow_missing: bool = False) -> NDArray[np.float64]:
        """A ``column`` of finite numbers. A gap is an error, or NaN with ``allow_missing``."""
        parts = self._parts(column)
        unit = unit_of(concatenated([part[column] for part in parts]))
        values = np.concatenate(
            [part.numbers(column, allow_missing=allow_missing, unit=unit) for part in parts]
        )
        for row in np.flatnonzero(abs(values) > 0)[:1]:  # A zero needs no unit.
            self._units[column] = Unit(unit, column, self.where(row))
        return values

    def times(self, column: str) -> NDArray[Any]:
        """A ``column`` of dates, durations or numbers, whichever it holds, with gaps left in."""
        parts = self._parts(column)
        kind = column_type(parts[0][column], column, stored_as_text=False)
        if kind not in ("date", "duration"):
            return self.numbers(column, allow_missing=True)
        return np.concatenate([part.times(column, kind) for part in parts])

    def lists(self, column: str, known: Collection[str] = ()) -> list[list[str]]:
        """A ``column`` of lists, stored as such or spelled out. ``known`` names stay whole."""
        known = set(known)
        by_blanks = not any(" " in name for name in known)
        names_in = cache(partial(split, known=known, by_blanks=by_blanks))
        found: list[list[str]] = []
        for part in self._parts(column):
            stored = [part.text(name) for name in part.names.inside(column)]
            is_spelled = column in part.names or not stored
            spelled = part.text(column) if is_spelled else [""] * len(part.origin.lines)
            for cell, *items in zip(spelled, *stored, strict=True):
                found.append(names_in(cell) if cell else [*dict.fromkeys(filter(None, items))])
        if [] in found:
            raise self._origin.error(found.index([]), f"column {quoted(column)} lists nothing.")
        return found

    @cached_property
    def labels(self) -> Labels:
        """The labels of a VW or svmlight file. A row without one is an error; see `labelled`."""
        if self._labels:
            return self._labels
        rows, labels = self._label_column().labelled(self.schema.labels, self.schema.label_names)
        counts = np.bincount(rows, minlength=len(self))
        if labels is None or (counts != 1).any():
            problem = "the event has no label, or several. Take the labels of labelled()."
            raise self._origin.error(int((counts != 1).argmax()), problem)
        return labels

    def labelled(self) -> Dataset:
        """The rows to learn from or to evaluate on, which may be none.

        Events that are skipped or have no label are left out, with a warning. An event with a cost
        for every candidate becomes a row for each. A table is returned as it is.
        """
        if self._rows is not None or self.schema.layout == "table":
            return self
        rows, labels = self._label_column().labelled(self.schema.labels, self.schema.label_names)
        if (left := np.flatnonzero(np.bincount(rows, minlength=len(self)) == 0)).size:
            warnings.warn(
                f"{len(left):,} of {len(self):,} events are skipped or have no label, and are left "
                f"out. The first is at {self.where(left[0])}.",
                ReductionsWarning,
                stacklevel=2,
            )
        X, origin = take_rows(self.X, rows), self._origin.take(rows)
        return attrs.evolve(self, X=X, origin=origin, labels=labels, rows=rows)

    @property
    def tags(self) -> NDArray[np.object_]:
        """Each row's VW tag or svmlight ``qid``, empty if it has none."""
        tags = np.array(self._label_column().tags, dtype=object)
        return tags if self._rows is None else tags[self._rows]

    @property
    def action_tags(self) -> NDArray[np.object_] | None:
        """Where a VW file has candidates, the tag of each row of ``X.actions``, or empty text."""
        return self._outcomes.action_tags if isinstance(self._outcomes, EventLabels) else None

    @property
    def allowed(self) -> pd.DataFrame | None:
        """If lines of VW text list actions, which ones each row allows: a column for each."""
        if not isinstance(self._outcomes, LabelColumn):
            return None
        known = self.schema.label_names
        lists: Lists | None = self._outcomes.allowed(self.schema.labels, known)
        mask = None if lists is None else as_mask(lists, known, self._origin.file)
        return mask if mask is None or self._rows is None else mask.iloc[self._rows]

    def _parts(self, wanted: str) -> Sequence[Columns]:
        if isinstance(self._outcomes, Sequence):
            return self._outcomes
        raise InputError(f"{self._origin.file} is not a table, so has no column {quoted(wanted)}.")

    def _label_column(self) -> LabelColumn | EventLabels:
        if not isinstance(self._outcomes, Sequence):
            return self._outcomes
        raise InputError(f"{self._origin.file} is a table: name the columns with its outcomes.")

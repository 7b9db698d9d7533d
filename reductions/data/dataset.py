"""Rows that have been read: their features, their outcomes, and where each came from."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from numpy.typing import NDArray

from reductions.core import Array, Features, InputError, RowError, tables_of, take_rows, with_tables
from reductions.data import limits, masks, tabular
from reductions.data.column_types import CellSample
from reductions.data.labels import Matrix, places_of, unescaped
from reductions.data.messages import ColumnNames, Origin, quoted, warn
from reductions.data.outcomes import Targets
from reductions.data.schema import Schema
from reductions.data.summaries import total_of
from reductions.data.table import Table, TypedTable

if TYPE_CHECKING:
    from reductions.data.events import EventLabels
    from reductions.data.vw_labels import LabelColumn


@attrs.frozen(eq=False, repr=False)
class Dataset:
    """Some files, or a chunk of one.

    A table's outcomes are columns: see `classes`, `numbers` and `text`. VW and svmlight files
    carry their own: see `labels` and `tags`.

    Attributes:
        features: As `X`, but a table's are not yet a data frame.
        schema: How they were read. Save it with the model.
        origin: Where each row stands in its file.
        unseen: How often each sparse feature that the schema lacks occurred, and was left out.

    Only `read` and `read_chunks` make one: ``outcomes`` and ``rows`` are private.
    """

    features: Features
    schema: Schema
    origin: Origin
    _outcomes: Sequence[Table] | LabelColumn | EventLabels
    _labels: Targets | None = None
    unseen: dict[str, int] = attrs.field(factory=dict)
    _rows: Array | None = None

    @cached_property
    def X(self) -> Features:
        """The features, in the order of ``schema.features``; `Candidates` if rows offer those."""
        tables = tables_of(self.features)
        frames = [tabular.to_pandas(t) if isinstance(t, TypedTable) else t for t in tables]
        return with_tables(self.features, frames)

    def __len__(self) -> int:
        return len(self.lines)

    def __repr__(self) -> str:
        size = f"{len(self):,} rows, {len(self.schema.features):,} features"
        return f"<Dataset from {self.origin.file}: {size}>"

    @property
    def lines(self) -> NDArray[np.int64]:
        """The line of the file on which each row starts, counting from 1."""
        return self.origin.lines

    def where(self, row: int) -> str:
        """The place of a ``row``, counted from 0, for a message, such as ``log.csv, line 7``."""
        return self.origin.where(row)

    @contextmanager
    def located(self, rows: Array | None = None) -> Iterator[None]:
        """Turns a `RowError` about these ``rows``, by default all, into one that names the line."""
        try:
            yield
        except RowError as error:
            column = f", column {quoted(error.column)}" if isinstance(error.column, str) else ""
            row = error.row if rows is None else rows[error.row]
            raise InputError(f"{self.where(row)}{column}: {error.cause}") from error

    def text(self, column: str) -> NDArray[np.object_]:
        """A ``column`` as it is spelled, with empty cells empty. Suits identifiers."""
        return np.concatenate([part.text(column) for part in self._parts(column)])

    def classes(self, column: str) -> NDArray[np.object_]:
        """A ``column`` of actions or classes as they are spelled. An empty cell is an error."""
        text = self.text(column)
        names, where = set(text), f"{self.origin.file}, column {quoted(column)}"
        if "" in names:
            raise self.origin.error(
                int((text == "").argmax()), f"column {quoted(column)} is empty."
            )
        limits.check(len(names), limits.ACTIONS, "actions or classes", where)
        for name in names:
            if (plain := unescaped(name)) != name:
                text[text == name] = plain
        return text

    def numbers(self, column: str, *, allow_missing: bool = False) -> NDArray[np.float64]:
        """A ``column`` of finite numbers. A gap is an error, or NaN with ``allow_missing``."""
        unit = dict(self.schema.outcome_units).get(column) or self._sample(column).unit
        parts = self._parts(column)
        return np.concatenate(
            [p.numbers(column, allow_missing=allow_missing, unit=unit) for p in parts]
        )

    def matrix(self, columns: Sequence[str], *, allow_missing: bool = False) -> Any:
        """Several ``columns``, or one of lists, as `numbers` reads them with ``allow_missing``."""
        inner = self.entries(columns[0]) if len(columns) == 1 else ()
        values = np.column_stack(
            [self.numbers(n, allow_missing=allow_missing) for n in inner or columns]
        )
        names = [name[len(columns[0]) + 1 :] for name in inner] or columns
        is_numbered = inner and names == [*map(str, range(len(names)))]
        return values if is_numbered else Matrix(np.array(names, dtype=object), values)

    def has_outcome(self, column: str) -> bool:
        """Whether the table has such a ``column``, and it is no feature."""
        is_there = any(column in p.names or p.names.inside(column) for p in self._parts(column))
        features = ColumnNames(self.schema.features, self.origin.file)
        return is_there and not (column in features or features.inside(column))

    def entries(self, column: str) -> list[str]:
        """The columns that are nested in this ``column``."""
        return self._parts(column)[0].names.inside(column)

    def _sample(self, column: str) -> Any:
        return total_of(CellSample.of(part[column], column, False) for part in self._parts(column))

    def times(self, column: str) -> NDArray[Any]:
        """A ``column`` of dates, durations or numbers, whichever it holds, with gaps left in."""
        parts = self._parts(column)
        kind = self._sample(column).type
        if kind not in ("date", "duration"):
            return self.numbers(column, allow_missing=True)
        return np.concatenate([part.times(column, kind) for part in parts])

    def holds_lists(self, column: str) -> bool:
        """Whether a ``column`` is stored as lists, as JSON and Parquet can."""
        return any(f"{column}.0" in part.names for part in self._parts(column))

    def lists(
        self, column: str, known: Collection[str] = (), *, are_tags: bool = False
    ) -> list[list[str]]:
        """A ``column`` of lists, stored as such or spelled out. ``known`` names stay whole.

        If they ``are_tags``, a list may be empty, and blanks separate only where nothing else does.
        """
        known = set(known)
        by_blanks = not any(" " in name for name in known)
        if are_tags and by_blanks:
            by_blanks = not (
                self.schema.has_separators or has_separators(self._parts(column), column)
            )
        names_in = cache(partial(masks.split, known=known, by_blanks=by_blanks))
        found: list[list[str]] = []
        for part in self._parts(column):
            stored = [part.text(name) for name in part.names.inside(column)]
            is_spelled = column in part.names or not stored
            spelled = part.text(column) if is_spelled else [""] * len(part.origin.lines)
            for cell, *items in zip(spelled, *stored, strict=True):
                found.append(names_in(cell) if cell else [*dict.fromkeys(filter(None, items))])
        if [] in found and not are_tags:
            raise self.origin.error(found.index([]), f"column {quoted(column)} lists nothing.")
        return found

    @cached_property
    def labels(self) -> Targets:
        """The labels of a VW or svmlight file. A row without one is an error; see `labelled`."""
        if self._labels:
            return self._labels
        rows, labels = self._label_column().labelled(self.schema.labels, self.schema.label_names)
        counts = np.bincount(rows, minlength=len(self))
        if labels is None or (counts != 1).any():
            problem = "the event has no label, or several. Take the labels of labelled()."
            raise self.origin.error(int((counts != 1).argmax()), problem)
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
            count = f"{len(left):,} of {len(self):,} events are skipped or have no label"
            warn([f"{count}, and are left out. The first is at {self.where(left[0])}."])
        X, origin = take_rows(self.features, rows), self.origin.take(rows)
        return attrs.evolve(self, features=X, origin=origin, labels=labels, rows=rows)

    @property
    def tags(self) -> NDArray[np.object_]:
        """Each row's VW tag or svmlight ``qid``, empty if it has none."""
        tags = np.array(self._label_column().tags, dtype=object)
        return tags if self._rows is None else tags[self._rows]

    @property
    def action_tags(self) -> NDArray[np.object_] | None:
        """Where a VW file has candidates, the tag of each row of ``X.actions``, or empty text."""
        return getattr(self._outcomes, "action_tags", None)

    @property
    def allowed(self) -> Any:
        """If lines of VW text list actions, a data frame of which ones each row allows.

        For events with slots, it is an array of flags indexed ``[row, slot, candidate]``.
        """
        if (masks := getattr(self._outcomes, "slot_masks", None)) is not None:
            return masks if self._rows is None else masks[self._rows]
        import pandas as pd

        mask = self.mask((), self.schema.label_names)
        return None if mask is None else pd.DataFrame(mask.values, columns=mask.columns.tolist())

    def mask(self, columns: Sequence[str], known: Sequence[str]) -> Matrix | None:
        """What each row allows, if that is said: a column for each ``known`` action, and others.

        Args:
            columns: One of lists, or several of flags, as the shell's ``--allowed`` names them.
            known: The actions.
        """
        if not columns:
            read = getattr(self._outcomes, "allowed", None)
            if read is None or (lists := read(self.schema.labels, known)) is None:
                return None
            mask = masks.of_lists(lists, known, self.origin.file)
            return mask if self._rows is None else mask[self._rows]
        if len(columns) == 1 and "=" not in columns[0]:
            mask = masks.of_lists(self.lists(columns[0], known), known, "--allowed")
            if not mask.values[:, : len(known)].any() and len(mask.columns) <= len(known) + 2:
                raise InputError(
                    f"The column {quoted(columns[0])} lists none of the actions. If it is a flag "
                    f"for one of them, give it as --allowed ACTION={columns[0]}."
                )
            return mask
        named = masks.flag_columns(columns, known)
        mask = masks.of_lists([None] * len(self), [*dict.fromkeys([*known, *named])], "--allowed")
        with self.located():
            for place, column in zip(
                places_of(np.array([*named], object), mask.columns), named.values(), strict=True
            ):
                mask.values[:, place] = masks.as_flags(self.text(column), column)
        return mask

    def _parts(self, wanted: str) -> Sequence[Table]:
        if isinstance(self._outcomes, Sequence):
            return self._outcomes
        raise InputError(f"{self.origin.file} is not a table, so has no column {quoted(wanted)}.")

    def _label_column(self) -> LabelColumn | EventLabels:
        if not isinstance(self._outcomes, Sequence):
            return self._outcomes
        raise InputError(f"{self.origin.file} is a table: name the columns with its outcomes.")


def has_separators(tables: Sequence[Table], column: str) -> bool:
    """Whether any list in this ``column`` has more than blanks between its names."""
    cells = (cell for table in tables if column in table.names for cell in table.text(column))
    return any(map(masks.SEPARATOR.search, cells))

"""A saved model, with what it takes to put a later file to it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import attrs
import numpy as np

from reductions.cli.conventions import BadInput
from reductions.cli.rows import Reader, outcome_options
from reductions.core import Features, InputError, RowError, tables_of
from reductions.data import Dataset, Encoder, Outcomes, Schema, listed
from reductions.data.action_table import ActionTable
from reductions.data.column_encoders import FEW_VALUES, Categorical
from reductions.data.labels import Matrix
from reductions.data.masks import ALL
from reductions.data.messages import warn
from reductions.data.partitions import Batch
from reductions.data.pseudonyms import pseudonym
from reductions.data.schema import Request
from reductions.data.table import Text, TypedTable
from reductions.model.kinds import registered_outcomes
from reductions.model.model import Model
from reductions.model.nested import unwrap
from reductions.storage.files import loaded, read_manifest


@attrs.frozen(eq=False)
class Saved:
    """A model file, and the options of a command that uses it.

    Attributes:
        whole: What the file holds: ``model``, or an estimator, a pipeline or a search around it.
        model: The model.
        schema: How later files are read.
        notes: Those of the manifest. Training keeps its options there.
        reader: What makes batches for it.
        allows_all: Whether the command says ``--allowed all``.
    """

    whole: Any
    model: Model
    schema: Schema
    notes: dict[str, Any]
    reader: Reader
    allows_all: bool = False

    @classmethod
    def load(
        cls,
        path: str,
        trusted: Iterable[str],
        given: Mapping[str, Any],
        without: Sequence[str] = ("time",),
    ) -> Saved:
        """Options that are not ``given`` are those of training, unless it goes ``without`` them.

        Few commands need the time, so by default a later file need not have that column.
        """
        manifest, whole = read_manifest(path), loaded(path, trusted, builds_estimators=False)
        steps, model = unwrap(whole)
        if not isinstance(model, Model):
            raise BadInput(f"{path} holds a {type(model).__name__}, not a model of this library.")
        schema, notes = manifest.schema or _schema(steps, model, path), manifest.notes
        kept = {n: v for n, v in notes.get("outcomes", {}).items() if n not in without}
        options = outcome_options(given, kept)
        table = _table(schema, notes, options, given)
        if table and given.get("actions") and model.encoder_.catalogues:
            warn(about_unseen(_unseen(table.features, model.encoder_.catalogues[0])))
        reader = Reader(partial(_own_first, model.outcomes_), options, table, steps)
        return cls(whole, model, schema, notes, reader, given.get("allowed") == (ALL,))

    def batch(self, schema: Schema, read: Callable[[Schema], Dataset]) -> Batch | None:
        """As `Reader.batch`, for rows to judge the model on."""
        warn(about_unseen(self.unseen_in(data := read(schema).labelled())))
        return self.own_batch(schema, lambda _: data)

    def own_batch(self, schema: Schema, read: Callable[[Schema], Dataset]) -> Batch | None:
        """As `Reader.batch`, for outcomes of the model's own kind."""
        own, found = self.model.outcomes_, self.reader.outcomes(schema)
        if found is not own and own.estimator:
            raise BadInput(f"The model is for {own.about}, not for {found.about}.")
        with self.refusals():
            return self.reader.batch(schema, read)

    @property
    def allowed_columns(self) -> list[str]:
        """Those that say what a row allows."""
        return self.model.outcomes_.allowed_columns(self.reader.options)

    @contextmanager
    def allowed_hint(self) -> Iterator[None]:
        """Says what to do about a file that lacks one of those."""
        try:
            yield
        except InputError as error:
            if any(f"no column {name!r}" in str(error) for name in self.allowed_columns):
                hint = "It says what a row allows. Name another, or give --allowed all."
                raise BadInput(f"{error} {hint}") from error
            raise

    def allowed_in(self, data: Dataset) -> tuple[Any, list[str]]:
        """The mask for ``predict``, if one is needed, and the allowed actions that it lacks."""
        outcomes = self.model.outcomes_
        if (mask := outcomes.allowed_in(data, self.reader.options)) is None:
            # A line of VW text that lists no actions allows them all.
            return ALL if self.allows_all or self.schema.layout != "table" else None, []
        if not isinstance(mask, Matrix):
            return mask, []
        k = len(outcomes.maskable)
        return mask.values[:, :k], mask.columns[k:].tolist()

    def unseen_in(self, data: Dataset) -> Counter[str]:
        """How often each sparse feature or text value occurs that the model can make nothing of."""
        own = Counter[str]() if self.reader.steps else _unseen(data.features, self.model.encoder_)
        return Counter(data.unseen) + own

    @contextmanager
    def refusals(self, is_located: bool = False) -> Iterator[None]:
        """Turns a scikit-learn estimator's refusal, which names no row, into a message."""
        try:
            yield
        except ValueError as error:
            is_foreign = self.reader.steps or not self.model.encoder_.needs_numbers
            if isinstance(error, InputError) or not is_foreign:
                raise
            cause = str(error).partition("\n")[0]
            if is_located:
                raise RowError(f"here or on a later line: {cause}", 0) from error
            raise InputError(f"The model refuses the rows: {cause}") from error


def _own_first(own: Outcomes) -> list[Outcomes]:
    return [own, *registered_outcomes()]


def about_unseen(counts: Mapping[str, int]) -> Iterator[str]:
    if total := sum(counts.values()):
        yield (
            f"features that training never met, such as {listed([*counts][:3])}, were left out. "
            f"Occurrences: {total:,}."
        )


def _unseen(X: Features, encoder: Encoder) -> Counter[str]:
    """It also warns of values that count only as another spelling of a known one."""
    counts, respelled, table = Counter[str](), dict[str, str](), tables_of(X)[0]
    columns = table.values if isinstance(table, TypedTable) else {}
    for name, known in zip(encoder.names or (), encoder.columns or (), strict=False):
        # In a column of very many values, new ones are to be expected.
        is_few = isinstance(known, Categorical) and 0 < len(known.categories) < FEW_VALUES
        if (
            is_few
            and isinstance(known, Categorical)
            and isinstance(text := columns.get(name), Text)
        ):
            for value, count in zip(text.values, np.bincount(text.codes), strict=False):
                if not (value and count) or {value, pseudonym(value)} & {*known.categories}:
                    continue
                if not (places := known.entries(value)):
                    counts[f"{name}={value}"] = int(count)
                elif min(places) < len(known.categories):
                    respelled[f"{name}={value}"] = known.categories[min(places)]
    if respelled:
        warn([f"{listed(respelled, 3)} count as training's {listed(respelled.values(), 3)}."])
    return counts


def _schema(steps: list[Any], model: Model, path: str) -> Schema:
    """That of the data frame on which a model was fitted in Python."""
    if steps and hasattr(steps[0], "feature_names_in_"):
        return Schema(steps[0].feature_names_in_, typed=False)
    encoders = [model.encoder_, *model.encoder_.catalogues]
    own, *others = schemas = [each.schema if each.names else None for each in encoders]
    if steps or own is None or None in schemas:
        raise BadInput(
            f"{path} does not name its features, so no file can be matched to it. "
            "Fit it on a data frame, or save it with schema=."
        )
    return attrs.evolve(own, actions=others[0] if others else None)


def _table(
    schema: Schema, notes: Any, options: Any, given: Mapping[str, Any]
) -> ActionTable | None:
    """The table of actions that is given, or else that of training."""
    path = given.get("actions")
    if schema.actions is None or schema.layout != "table":
        if path is not None:
            raise BadInput("--actions needs a model that was trained with a table of actions.")
        return None
    if path is None:
        if "actions" not in notes:
            raise BadInput("The model chooses among candidates. Give their table as --actions.")
        return ActionTable.from_text(notes["actions"], schema.actions)
    if not (key := options.get("action_id") or options.get("action")):
        raise BadInput("Name the column that identifies the actions with --action-id.")
    return ActionTable.read(path, key, given, Request(schema=schema.actions))

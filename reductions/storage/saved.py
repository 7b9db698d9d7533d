"""A saved model, with what it takes to put a later file to it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import attrs

from reductions.core import Array, Features, InputError, RowError, take_rows
from reductions.data.action_table import ActionTable
from reductions.data.column_encoders import FEW_VALUES, Categorical
from reductions.data.dataset import Dataset
from reductions.data.encoder import Encoder
from reductions.data.features import contexts_of
from reductions.data.messages import listed
from reductions.data.outcomes import Outcomes, rows_of
from reductions.data.schema import Schema
from reductions.data.targets import Costs, Feedback, LabelSets, Targets
from reductions.estimators.nested import transformed, unwrap
from reductions.evaluation.warnings import about_new_names, about_unseen, warn
from reductions.policy.comparison import ESTIMATORS
from reductions.storage.files import load, read_manifest

__all__ = ["SavedModel"]


@attrs.frozen(eq=False)
class SavedModel:
    model: Any
    preparation: list[Any]
    """The steps of a pipeline that come before ``model``, if there are any."""
    schema: Schema
    outcomes: dict[str, Any]
    table: ActionTable | None = None
    """The actions that the rows of a table choose among, if those have features."""
    notes: dict[str, Any] = attrs.field(factory=dict)
    whole: Any = None
    """What the file holds: ``model``, or a pipeline or a search around it."""

    @classmethod
    def load(cls, path: str, trusted: Iterable[str]) -> SavedModel:
        manifest, whole = read_manifest(path), load(path, trusted=trusted)
        preparation, model = unwrap(whole)
        schema = manifest.schema or _schema([*preparation, model][0], path)
        text = manifest.notes.get("actions")
        table = ActionTable.from_text(text, schema.actions) if text and schema.actions else None
        outcomes = manifest.notes.get("outcomes", {})
        return cls(model, preparation, schema, outcomes, table, manifest.notes, whole)

    @property
    def names(self) -> list[str]:
        """The choices, as a file would spell them."""
        labels = self.table.frame.index if self.table else getattr(self.model, "classes_", ())
        return [str(label) for label in labels]

    def offering(self, path: str | None, key: str | None, layout: Mapping[str, Any]) -> SavedModel:
        """The model with the table of actions at ``path``, if any, in place of training's."""
        takes_table = self.schema.actions is not None and self.schema.layout == "table"
        if path is None:
            if takes_table and self.table is None:
                raise InputError(
                    "The model chooses among candidates. Give their table as --actions."
                )
            return self
        if not takes_table:
            raise InputError("--actions needs a model that was trained with a table of actions.")
        if not (key := key or self.outcomes.get("action_id") or self.outcomes.get("action")):
            raise InputError("Name the column that identifies the actions with --action-id.")
        table = ActionTable.read(path, key, layout, schema=self.schema.actions)
        warn(about_unseen(self._unseen(table.frame, table.schema, _action_encodings(self.model))))
        return attrs.evolve(self, table=table)

    def outcomes_with(self, options: dict[str, Any], forgetting: Sequence[str] = ()) -> Outcomes:
        """Those taken from a command's ``options``, or else training's but for those to forget."""
        # Only the choice of a policy goes by time, so a later file need not have that column.
        kept = {name: v for name, v in self.outcomes.items() if name not in ("time", *forgetting)}
        return Outcomes.taken_from(options, kept)

    def joined(self, data: Dataset, outcomes: Outcomes) -> Dataset:
        """The rows, with candidates from the table of actions if there is one."""
        return self.table.joined(data, outcomes.allowed) if self.table else data

    def allowed(self, data: Dataset, outcomes: Outcomes) -> tuple[Array | None, list[str]]:
        """The mask for ``predict``, if one is needed, and the allowed actions that it lacks."""
        if (mask := outcomes.mask(data, names := self.names)) is None:
            return None, []
        return mask[names].to_numpy(), [*mask.columns.difference(names)]

    @contextmanager
    def asked_about(self, data: Dataset, rows: Array | None = None) -> Iterator[Features]:
        """The features for the model. Its refusal of them becomes a message about the file."""
        X = data.X if rows is None else take_rows(data.X, rows)
        with rows_of(data, rows):
            try:
                yield transformed(self.preparation, X)
            except InputError:
                raise
            except ValueError as error:  # That of a scikit-learn estimator, which names no row.
                cause = str(error).partition("\n")[0]
                raise RowError(f"here or on a later line: {cause}", 0) from error

    def targets(self, data: Dataset, outcomes: Outcomes) -> Targets:
        """The file's outcomes, in the model's own labels."""
        labels = getattr(self.model, "classes_", ())
        names, is_table = [str(label) for label in labels], data.schema.layout == "table"
        found = outcomes.targets(data, names)
        if not isinstance(self.model, ESTIMATORS[type(found)]):
            raise InputError(f"A {type(self.model).__name__} cannot be evaluated on {found.about}.")
        if isinstance(found, Feedback):
            if (found.density is None) == hasattr(self.model, "action_range_"):
                had = "densities" if found.density is None else "propensities"
                raise InputError(
                    f"The model was trained on a log with {had}, which this one lacks."
                )
            if found.density is not None or self.schema.actions:
                return found
        if is_table and isinstance(found, Costs | LabelSets) and set(names) != set(found.names):
            raise InputError(f"The model needs the outcome columns {listed(names)}, spelled so.")
        found = found.spelled_as(labels)
        own = found if is_table else data.labels.spelled_as(labels)
        warn(about_new_names(attrs.evolve(own, names=tuple(map(str, own.names))), names))
        return found

    def unseen_in(self, data: Dataset) -> dict[str, int]:
        """How often each sparse feature or text value occurs that the model can make nothing of.

        It warns of values that count only as another spelling of a known one.
        """
        return data.unseen | self._unseen(contexts_of(data.X), self.schema, _encodings(self.model))

    def _unseen(self, X: Any, schema: Schema, encodings: dict[str, Any]) -> dict[str, int]:
        counts, respelled = dict[str, int](), dict[str, str]()
        for name, known in encodings.items():
            # In a column of very many values, new ones are to be expected.
            is_few = isinstance(known, Categorical) and 0 < len(known.categories) < FEW_VALUES
            if is_few and name in schema.text and not self.preparation:
                found = X[name].value_counts()
                new = found[found > 0].drop([*known.categories], errors="ignore")
                for value, count in new.items():
                    if not (places := known.entries(value)):
                        counts[f"{name}={value}"] = int(count)
                    else:
                        respelled.setdefault(f"{name}={value}", known.categories[min(places)])
        if respelled:
            warn([f"{listed(respelled, 3)} count as training's {listed(respelled.values(), 3)}."])
        return counts


def _schema(model: Any, path: str) -> Schema:
    """That of the data frame on which a model was fitted in Python."""
    of_actions = getattr(model, "action_columns_", ())
    if not hasattr(model, "feature_names_in_") or isinstance(of_actions, int):
        raise InputError(
            f"{path} does not name its features, so no file can be matched to it. "
            "Fit it on a data frame, or save it with schema=."
        )
    actions = _typed(of_actions, _action_encodings(model)) if of_actions else None
    return attrs.evolve(_typed(model.feature_names_in_, _encodings(model)), actions=actions)


def _typed(names: Iterable[str], encodings: dict[str, Any]) -> Schema:
    if not encodings:  # Such as a scikit-learn transformer.
        return Schema(names, typed=False)
    orders = {getattr(each, "day_first", None) for each in encodings.values()} - {None}
    types = {name: each.type or "number" for name, each in encodings.items()}
    return Schema.of_types(types, day_first=orders.pop() if len(orders) == 1 else None)


def _encodings(model: Any) -> dict[str, Any]:
    """What the model knows of each column."""
    columns = _columns_of(getattr(model, "encoder_", None)) or getattr(model, "columns_", [])
    return dict(zip(getattr(model, "feature_names_in_", ()), columns, strict=False))


def _action_encodings(model: Any) -> dict[str, Any]:
    columns = _columns_of(getattr(getattr(model, "encoder_", None), "actions", None))
    return dict(zip(model.action_columns_, columns, strict=False)) if columns else {}


def _columns_of(encoder: Any) -> list[Any]:
    return encoder._with_later_categories() if isinstance(encoder, Encoder) else []

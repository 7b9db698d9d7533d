"""The three ways in which ``train`` meets its rows: all at once, in passes, or as an update."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs

from reductions.cli.conventions import BadInput
from reductions.cli.running import importing, progress
from reductions.cli.streaming import IN_MEMORY, Holding, in_passes, layout_in

if TYPE_CHECKING:
    from reductions.data import Dataset, Schema, Targets
    from reductions.data.action_table import ActionTable
    from reductions.data.file_partitions import Files
    from reductions.data.file_survey import Glimpse
    from reductions.data.outcomes import Outcomes

Make = Callable[[type["Targets"]], Any]
"""Gives the unfitted estimator for a sort of outcomes."""


class Trained(NamedTuple):
    """A model, and what it learned from."""

    model: Any
    schema: Schema
    notes: dict[str, Any]
    sort: type[Targets]
    names: tuple[Any, ...]
    rows: int
    choices: str | None = None
    """What to say of actions that have no names."""
    sampled_from: int | None = None


def trained(
    file: Any, reading: dict[str, Any], make: Make, holding: Holding, client: Any
) -> Trained:
    from reductions.data.outcomes import rows_of

    outcomes, table = _meaning(reading)
    start = cache(partial(_start, reading, outcomes))
    obstacle = partial(_obstacle, start, outcomes, make, bool(holding.stream))
    if files := holding.streamed(file, reading, obstacle):
        return _streamed(files, start(files), reading, outcomes, table, make, client)
    data, targets, total = _read(file, reading, outcomes, table, holding)
    model = make(type(targets))
    with rows_of(data), progress(f"Training on {len(data):,} rows"):
        model.fit(data.X, targets)
    notes, sort = _notes(reading, outcomes, table), type(targets)
    choices = _unnamed(data.X, targets)
    return Trained(model, data.schema, notes, sort, targets.names, len(data), choices, total)


def updated(file: Any, reading: dict[str, Any], path: str, half_life: Any, trust: Any) -> Trained:
    from reductions.storage.saved import SavedModel
    from reductions.storage.updating import Update

    saved = SavedModel.load(path, trust).offering(reading["actions"], reading["action_id"], reading)
    outcomes = saved.outcomes_with(reading)
    update = Update(saved, outcomes, half_life)
    with progress("Updating") as show:
        update.learn(file, layout_in(reading), lambda rows: show(f"Updating: {rows:,} rows"))
    assert update.sort is not None
    saved, notes = update.saved, saved.notes | _notes({}, outcomes, saved.table)
    names = () if saved.schema.actions else tuple(saved.names)
    return Trained(
        saved.whole, saved.schema, notes, update.sort, names, update.rows, _range(saved.model)
    )


def read_training(file: Any, reading: dict[str, Any]) -> tuple[Dataset, Targets]:
    outcomes, table = _meaning(reading)
    data, targets, _ = _read(file, reading, outcomes, table, IN_MEMORY)
    return data, targets


def _meaning(reading: dict[str, Any]) -> tuple[Outcomes, ActionTable | None]:
    """Takes out of ``reading`` all that `read` does not know."""
    from reductions.data.action_table import ActionTable
    from reductions.data.outcomes import Outcomes

    outcomes = Outcomes.taken_from(reading)
    reading["features"] = reading["features"] or None
    path, text = reading.pop("actions"), reading.pop("action_text")
    features, key = reading.pop("action_features") or None, outcomes.action_id or outcomes.action
    if path is None and (features or text or outcomes.action_id):
        raise BadInput("--action-id, --action-features and --action-text go with --actions.")
    if path is None:
        return outcomes, None
    if outcomes.action is None or outcomes.density is not None:
        raise BadInput("--actions goes with a table's --action and --propensity.")
    return outcomes, ActionTable.read(path, str(key), reading, features=features, text=text)


def _read(
    file: Any,
    reading: dict[str, Any],
    outcomes: Outcomes,
    table: ActionTable | None,
    holding: Holding,
) -> tuple[Dataset, Targets, int | None]:
    with progress("Reading"), importing("reductions.policy"):
        data, total = holding.read(file, outcomes=outcomes.columns, **reading)
        data = table.joined(data, outcomes.allowed) if table else data
    from reductions.evaluation.warnings import about_names, warn

    targets = outcomes.targets(data)
    warn(() if data.schema.actions else about_names(targets, len(data)))
    return data, targets, total


def _request(reading: dict[str, Any], outcomes: Outcomes) -> Any:
    from reductions.data.reading import Request

    chosen = {name: reading[name] for name in ("features", "ignore", "text", "labels")}
    return Request.of(outcomes.columns, **chosen)


def _start(reading: dict[str, Any], outcomes: Outcomes, files: Files) -> Glimpse:
    from reductions.data.file_survey import glimpse

    return glimpse(_request(reading, outcomes), files)


def _sort(start: Glimpse, outcomes: Outcomes) -> type[Targets]:
    from reductions.data import Classes, Costs, Feedback, LabelSets

    named: dict[type[Targets], Any] = {
        Feedback: outcomes.action,
        Costs: outcomes.costs,
        LabelSets: outcomes.indicators,
    }
    return next((s for s, given in named.items() if given or s.kind == start.kind), Classes)


def _obstacle(
    start: Callable[[Files], Glimpse], outcomes: Outcomes, make: Make, is_forced: bool, files: Files
) -> str | None:
    from reductions.estimators.partitions import obstacle_to

    if outcomes.propensity == "estimate":
        return "estimating propensities"
    obstacle = obstacle_to(make(_sort(start(files), outcomes)))
    if not (obstacle or is_forced) and start(files).is_too_wide:
        return "without --stream, data with so many features that their statistics outgrow it"
    return obstacle


def _streamed(
    files: Files,
    start: Glimpse,
    reading: dict[str, Any],
    outcomes: Outcomes,
    table: ActionTable | None,
    make: Make,
    client: Any,
) -> Trained:
    from reductions.data import LabelSets, tables
    from reductions.data.file_survey import surveyed
    from reductions.data.file_targets import training_part
    from reductions.evaluation.warnings import about_names, warn

    asked, sort = _request(reading, outcomes), _sort(start, outcomes)
    column = None if table or outcomes.density else outcomes.action or outcomes.label
    with in_passes(files, client, "Training") as files:
        survey = surveyed(files, chunks := files.chunks(asked), asked, column, start.kind)
        if not survey.rows:
            raise BadInput("No event has a label.")
        model = make(sort := LabelSets if survey.schema.labels == LabelSets.kind else sort)
        names = outcomes.costs or outcomes.indicators or survey.names
        named = sort(names, *(None for f in attrs.fields(sort)[1:] if f.default is attrs.NOTHING))
        warn(about_names(named, survey.rows))
        prepare = partial(training_part, survey, outcomes, table)
        model.fit(files.parts(chunks, asked.outcomes, prepare, tables.ADVICE), survey)
    schema = attrs.evolve(survey.schema, actions=table.schema) if table else survey.schema
    notes = _notes(reading, outcomes, table)
    return Trained(model, schema, notes, sort, names, survey.rows, _range(model))


def _notes(
    reading: dict[str, Any], outcomes: Outcomes, table: ActionTable | None
) -> dict[str, Any]:
    """What `SavedModel` needs to know of training, besides the schema."""
    chosen = {name: [*reading[name]] for name in ("features", "ignore") if reading.get(name)}
    return {"outcomes": outcomes.given(), **chosen} | (
        {"actions": table.to_text()} if table else {}
    )


def _unnamed(X: Any, targets: Targets) -> str | None:
    from reductions.data import Candidates

    if isinstance(X, Candidates):
        sizes = " to ".join(map(str, sorted({X.sizes.min(), X.longest})))
        return f"{sizes} a row, of {len(X.labels):,} actions"
    if targets.names:
        return None
    return f"numbers from {targets.y['action'].min():g} to {targets.y['action'].max():g}"


def _range(model: Any) -> str | None:
    limits = getattr(model, "action_range_", None)
    return None if limits is None else f"numbers from {limits[0]:g} to {limits[1]:g}"

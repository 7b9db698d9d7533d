"""``reductions evaluate``."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from reductions.cli import options
from reductions.cli.conventions import BadInput, json_option, report
from reductions.cli.running import progress

if TYPE_CHECKING:
    from reductions.data import Dataset, Targets
    from reductions.data.outcomes import Outcomes
    from reductions.storage.saved import SavedModel


@click.command()
@click.argument("model")
@options.files
@click.option(
    "--method",
    type=click.Choice(["dr", "ips", "snips", "dm"]),
    help="How to estimate a policy's value from a log.  [default: dr]",
)
@click.option(
    "--baseline",
    metavar="ACTION|COL|MODEL",
    help="Also give the lift over one action, over a column of actions, or over a saved model.",
)
@options.bandwidth
@options.outcomes
@options.file_layout
@options.seed
@options.trust
@json_option
def evaluate(
    model: str,
    file: tuple[str, ...],
    method: str | None,
    baseline: str | None,
    bandwidth: float | None,
    seed: int,
    trust: tuple[str, ...],
    as_json: bool,
    **reading: Any,
) -> None:
    """Judge a model on rows that it was not trained on.

    The outcome options are those of training, unless they are given again.

    \b
    reductions evaluate policy.model next-week.csv
    reductions evaluate policy.model next-week.csv --reward spend --propensity 0.25 --json
    reductions evaluate policy.model next-week.csv --baseline current.model
    """
    from attrs import evolve

    import reductions as rd
    from reductions.storage.saved import SavedModel

    table = reading.pop("actions"), reading["action_id"], reading
    saved = SavedModel.load(model, trust).offering(*table)
    actions = _actions(saved, baseline)
    is_model = baseline is not None and baseline not in actions and os.path.isfile(baseline)
    column = [] if baseline is None or baseline in actions or is_model else [baseline]
    if is_model and "-" in file:
        raise BadInput("A model as --baseline reads FILE again, so it cannot be standard input.")
    try:
        data, outcomes, targets = read_held_out(saved, file, reading, column)
        in_column = data.numbers if hasattr(saved.model, "action_range_") else data.text
        other: Any = in_column(column[0]) if column else None
    except rd.InputError as error:
        if column and repr(baseline) in str(error):
            raise BadInput(
                f"--baseline is none of the model's actions, and no file. {error}"
            ) from error
        raise
    for flag, given in (("--method", method), ("--baseline", baseline), ("--bandwidth", bandwidth)):
        if given is not None and targets.kind != "feedback":
            raise BadInput(f"{flag} is for logged feedback, not for {targets.about}.")
    notes: tuple[str, ...] = ()
    if is_model:
        rival = SavedModel.load(str(baseline), trust)
        rival = rival.offering(*table) if rival.schema.actions else rival
        other, notes = _decisions(rival, file, reading, outcomes, targets)
    # A file spells its actions as text, which the model may not.
    chosen = actions.get(baseline or "") if other is None else other
    if other is not None and targets.names:
        chosen = [actions.get(str(action), str(action) or None) for action in other]
    with saved.asked_about(data) as X, progress(f"Evaluating on {len(data):,} rows"):
        result = rd.evaluate(
            saved.model,
            X,
            targets,
            method or "dr",
            baseline=chosen,
            bandwidth=bandwidth,
            random_state=seed,
        )
    report(evolve(result, warnings=(*result.warnings, *notes)), as_json)


def _actions(saved: SavedModel, baseline: str | None) -> dict[str, Any]:
    """The model's actions by their spelling. Of real numbers, only the baseline is of interest."""
    if hasattr(saved.model, "action_range_"):
        with suppress(ValueError):
            return {str(baseline): float(baseline or "")}
    if saved.schema.actions:  # The candidates in a VW file have no names that all events share.
        return {name: name for name in saved.names if saved.table}
    return dict(zip(saved.names, getattr(saved.model, "classes_", ()), strict=True))


def read_held_out(
    saved: SavedModel,
    file: Any,
    reading: dict[str, Any],
    columns: Sequence[str] = (),
    forgetting: Sequence[str] = (),
) -> tuple[Dataset, Outcomes, Targets]:
    """The rows and their outcomes, by training's outcome options but for those to forget."""
    from reductions.data import read
    from reductions.data.outcomes import Outcomes
    from reductions.evaluation.warnings import about_unseen, warn

    # Only the choice of a policy goes by time, so a later file need not have that column.
    kept = {name: v for name, v in saved.outcomes.items() if name not in ("time", *forgetting)}
    outcomes = Outcomes.taken_from(reading, kept)
    with progress("Reading"):
        wanted = [*dict.fromkeys([*outcomes.columns, *columns])]
        data = read(file, schema=saved.schema, outcomes=wanted, **reading).labelled()
        data = saved.joined(data, outcomes)
    warn(about_unseen(saved.unseen_in(data)))
    return data, outcomes, saved.targets(data, outcomes)


def _decisions(
    saved: SavedModel, file: Any, layout: dict[str, Any], outcomes: Outcomes, targets: Targets
) -> tuple[Any, tuple[str, ...]]:
    """Another model's actions, from its own reading of the file, and any warnings."""
    from reductions.data import read
    from reductions.evaluation.warnings import about_training_rows

    data = read(file, schema=saved.schema, outcomes=outcomes.columns, **layout).labelled()
    data = saved.joined(data, outcomes)
    mask, _ = saved.allowed(data, outcomes)
    with saved.asked_about(data) as X:
        notes = tuple(about_training_rows(saved.model, X, targets.y, "baseline"))
        return saved.model.predict(X, **{} if mask is None else {"allowed": mask}), notes

"""``reductions evaluate``."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import attrs
import click

from reductions.cli import options
from reductions.cli.conventions import BadInput, json_option, report
from reductions.cli.running import cluster, progress
from reductions.cli.streaming import Holding, in_passes

if TYPE_CHECKING:
    from reductions.data import Dataset, Schema, Targets
    from reductions.data.file_partitions import Files
    from reductions.data.file_survey import Survey
    from reductions.data.outcomes import Outcomes
    from reductions.data.partitions import Part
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
@options.holding
@options.scheduler
@options.trust
@json_option
def evaluate(
    model: str,
    file: tuple[str, ...],
    method: str | None,
    baseline: str | None,
    bandwidth: float | None,
    seed: int,
    stream: bool | None,
    sample: int | None,
    scheduler: str | None,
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
    import reductions as rd
    from reductions.storage.saved import SavedModel

    table = reading.pop("actions"), reading["action_id"], reading
    saved = SavedModel.load(model, trust).offering(*table)
    actions = _actions(saved, baseline)
    is_model = baseline is not None and baseline not in actions and os.path.isfile(baseline)
    column = [] if baseline is None or baseline in actions or is_model else [baseline]
    if is_model and "-" in file:
        raise BadInput("A model as --baseline reads FILE again, so it cannot be standard input.")
    rival = SavedModel.load(str(baseline), trust) if is_model else None
    rival = rival.offering(*table) if rival and rival.schema.actions else rival
    flags = {"--method": method, "--baseline": baseline, "--bandwidth": bandwidth}
    judge = _Judge(saved, saved.outcomes_with(reading), flags, actions, column, rival)
    run = partial(rd.evaluate, method=method or "dr", bandwidth=bandwidth, random_state=seed)
    holding = Holding(stream, sample, seed)
    try:
        if files := holding.streamed(file, reading, judge.obstacle):
            with cluster(scheduler) as client:
                result = judge.in_passes(run, files, client)
        else:
            result = judge.at_once(run, partial(holding.read, file, **reading))
    except rd.InputError as error:
        if column and f"no column {baseline!r}" in str(error):
            raise BadInput(
                f"--baseline is none of the model's actions, and no file. {error}"
            ) from error
        raise
    report(result, as_json)


@attrs.frozen(eq=False)
class _Judge:
    """A model, and what it is to be measured by and against."""

    saved: SavedModel
    outcomes: Outcomes
    flags: dict[str, Any]
    """Those that are only for logs."""
    actions: dict[str, Any]
    column: list[str]
    """The baseline's, if it is one."""
    rival: SavedModel | None

    @property
    def columns(self) -> list[str]:
        return [*dict.fromkeys([*self.outcomes.columns, *self.column])]

    def obstacle(self, _: Files) -> str | None:
        if self.saved.schema.actions:
            return "evaluating a choice among candidates"
        if self.outcomes.group:
            return "a log with --group"
        return "estimating propensities" if self.outcomes.propensity == "estimate" else None

    def at_once(self, run: Callable[..., Any], read: Callable[..., Any]) -> Any:
        def read_as(schema: Schema) -> Any:
            with progress("Reading"):
                return read(schema=schema, outcomes=self.columns)[0]

        data = _labelled(self.saved, read_as(self.saved.schema), self.outcomes)
        targets = self._targets(data)
        baseline, notes = self._baseline(data, targets, read_as)
        with self.saved.asked_about(data) as X, progress(f"Evaluating on {len(data):,} rows"):
            result = run(self.saved.model, X, targets, baseline=baseline)
        return attrs.evolve(result, warnings=(*result.warnings, *notes))

    def in_passes(self, run: Callable[..., Any], files: Files, client: Any) -> Any:
        from reductions.data.file_survey import surveyed
        from reductions.data.reading import Request

        schema = self.saved.schema
        asked = Request.of(self.columns, schema=schema)
        if self.rival:
            asked = attrs.evolve(asked, features=schema.features + self.rival.schema.features)
        with in_passes(files, client, "Evaluating") as files:
            chunks = files.chunks(asked)
            is_log = schema.labels == "feedback"
            survey = surveyed(files, chunks, asked, None, schema.labels) if is_log else None
            parts = files.parts(chunks, asked.outcomes, partial(self._part, survey))
            return run(self.saved.model, parts, None, baseline=self.flags["--baseline"])

    def _part(self, survey: Survey | None, read_as: Callable[[Schema], Dataset]) -> Part | None:
        from reductions.data.file_targets import as_part, with_mask
        from reductions.evaluation.warnings import warn

        if not len(data := _labelled(self.saved, read_as(self.saved.schema), self.outcomes)):
            return None
        targets = self._targets(data)
        baseline, notes = self._baseline(data, targets, read_as)
        warn(notes)
        with self.saved.asked_about(data) as X:
            return as_part(
                data, X, with_mask(targets, survey) if survey else targets, baseline=baseline
            )

    def _targets(self, data: Dataset) -> Targets:
        targets = self.saved.targets(data, self.outcomes)
        for flag, given in self.flags.items():
            if given is not None and targets.kind != "feedback":
                raise BadInput(f"{flag} is for logged feedback, not for {targets.about}.")
        return targets

    def _baseline(
        self, data: Dataset, targets: Targets, read_as: Callable[[Schema], Dataset]
    ) -> tuple[Any, tuple[str, ...]]:
        """One action or each row's, and any warnings. Another model reads the rows its own way."""
        from reductions.evaluation.warnings import about_training_rows

        notes: tuple[str, ...] = ()
        if rival := self.rival:
            data = rival.joined(read_as(rival.schema).labelled(), self.outcomes)
            mask, _ = rival.allowed(data, self.outcomes)
            with rival.asked_about(data) as X:
                notes = tuple(about_training_rows(rival.model, X, targets.y, "baseline"))
                other = rival.model.predict(X, **{} if mask is None else {"allowed": mask})
        elif self.column:
            is_number = hasattr(self.saved.model, "action_range_")
            other = (data.numbers if is_number else data.text)(self.column[0])
        else:
            return self.actions.get(self.flags["--baseline"] or ""), notes
        if targets.names:  # A file spells its actions as text, which the model may not.
            other = [self.actions.get(str(action), str(action) or None) for action in other]
        return other, notes


def _actions(saved: SavedModel, baseline: str | None) -> dict[str, Any]:
    """The model's actions by their spelling. Of real numbers, only the baseline is of interest."""
    if hasattr(saved.model, "action_range_"):
        with suppress(ValueError):
            return {str(baseline): float(baseline or "")}
    if saved.schema.actions:  # The candidates in a VW file have no names that all events share.
        return {name: name for name in saved.names if saved.table}
    return dict(zip(saved.names, getattr(saved.model, "classes_", ()), strict=True))


def read_held_out(
    saved: SavedModel, file: Any, reading: dict[str, Any], forgetting: Sequence[str] = ()
) -> tuple[Dataset, Targets]:
    """The rows and their outcomes, by training's outcome options but for those to forget."""
    from reductions.data import read

    outcomes = saved.outcomes_with(reading, forgetting)
    with progress("Reading"):
        data = read(file, schema=saved.schema, outcomes=outcomes.columns, **reading)
    data = _labelled(saved, data, outcomes)
    return data, saved.targets(data, outcomes)


def _labelled(saved: SavedModel, data: Dataset, outcomes: Outcomes) -> Dataset:
    from reductions.evaluation.warnings import about_unseen, warn

    data = saved.joined(data.labelled(), outcomes)
    warn(about_unseen(saved.unseen_in(data)))
    return data

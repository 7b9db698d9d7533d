"""``reductions evaluate``."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import attrs
import click

from reductions.cli import options
from reductions.cli.conventions import BadInput, json_option, report
from reductions.cli.running import cluster

if TYPE_CHECKING:
    from reductions.cli.saved import Saved
    from reductions.data import Dataset, Schema
    from reductions.data.partitions import Batch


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
    help="Also give the lift over one action or slate, a column of actions, or a saved model.",
)
@click.option(
    "--periods",
    metavar="N|day|week|month|year",
    help="Also give the figures for each period of --time, or for N runs of rows.",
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
    periods: str | None,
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
    reductions evaluate policy.model next-year.csv --time day --periods month
    """
    import reductions as rd
    from reductions.cli.rows import Holding, layout_in
    from reductions.cli.saved import Saved
    from reductions.storage import read_manifest

    saved = Saved.load(model, trust, reading, without=() if periods else ["time"])
    judge, other = _Judge(saved), None
    for flag, given in {
        "--method": method,
        "--baseline": baseline,
        "--periods": periods,
        "--bandwidth": bandwidth,
    }.items():
        if given is not None:
            saved.model.outcomes_.require_log(flag)
    if baseline is not None and (other := judge.action_named(baseline)) is None:
        if os.path.isfile(baseline):
            actions = reading["actions"] if read_manifest(baseline).notes.get("actions") else None
            rival = Saved.load(
                baseline, trust, {**reading, "actions": actions, **saved.reader.options}
            )
            judge, other = _Judge(saved, rival=rival), rival.model
        else:
            judge, other = _Judge(saved, column=baseline), baseline
    asked = saved.reader.request(
        [judge.column] if judge.column else (judge.rival or saved).reader.offer_columns,
        schema=saved.schema,
        features=judge.rival and saved.schema.features + judge.rival.schema.features,
    )
    how: dict[str, Any] = {"method": method or "dr", "bandwidth": bandwidth, "random_state": seed}
    how["periods"] = int(periods) if periods and periods.isdecimal() else periods
    try:
        with (
            cluster(scheduler) as client,
            Holding(stream, sample, seed, client).rows(
                file, layout_in(reading), asked, judge.batch, "Evaluating", judge.obstacle
            ) as rows,
            saved.refusals(),
        ):
            result = rd.evaluate(saved.model, rows, None, baseline=other, **how)
    except rd.InputError as error:
        if judge.column and f"no column {baseline!r}" in str(error):
            raise BadInput(
                f"--baseline is none of the model's actions, and no file. {error}"
            ) from error
        raise
    report(result, as_json)


@attrs.frozen(eq=False)
class _Judge:
    """A model, and any other model or column of actions that it is measured against."""

    saved: Saved
    rival: Saved | None = None
    column: str | None = None

    @property
    def outcomes(self) -> Any:
        return self.saved.model.outcomes_

    def action_named(self, text: str) -> Any:
        if table := self.saved.reader.table:
            return attrs.evolve(self.outcomes, classes=table.ids).action_named(text)
        # The candidates in a VW file have no names that all events share.
        return None if self.saved.schema.actions else self.outcomes.action_named(text)

    def obstacle(self, start: Batch, size: int) -> Any:
        return self.outcomes.obstacle(self.outcomes.read(start.y))

    def batch(self, schema: Schema, read: Callable[[Schema], Dataset]) -> Batch | None:
        """The rows, with the baseline's action for each unless that is always the same."""
        from reductions.data.summaries import taken
        from reductions.evaluation.decisions import hashed_for

        data = read(schema).labelled()
        if (batch := self.saved.batch(schema, lambda _: data)) is None:
            return None
        if self.column:
            return attrs.evolve(
                batch, others={"baseline": self.outcomes.actions_in(data, self.column)}
            )
        if (rival := self.rival) is None:
            return batch
        data = rival.reader.joined(read(rival.schema).labelled())  # It reads the rows its own way.
        with data.located(), rival.refusals(is_located=True):
            X, log = rival.reader.features(data), self.outcomes.read(batch.y)
            mask = rival.allowed_in(data)[0]
            if (rows := self.outcomes.file_rows(data, self.saved.reader.options)) is not None:
                X, mask = taken(X, rows), taken(mask, rows)
            hashed = hashed_for(rival.model, attrs.evolve(batch, X=X, y=log))
            chosen = rival.model.predict(X, allowed="all" if mask is None else mask)
        return attrs.evolve(batch, others={"baseline": chosen, "hashed": {"baseline": hashed}})

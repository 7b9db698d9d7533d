"""``reductions describe``."""

import warnings
from typing import Any

import click
from attrs import evolve

from reductions.cli import options
from reductions.cli.conventions import BadInput, json_option, report


@click.command()
@click.argument("model")
@click.argument("file")
@options.budget
@options.epsilon
@click.option(
    "--depth", type=int, default=2, help="The most conditions in one of the closest rules."
)
@options.outcomes
@options.file_layout
@options.seed
@options.trust
@json_option
def describe(
    model: str,
    file: str,
    action_costs: tuple[str, ...],
    budget: float | None,
    epsilon: float | None,
    depth: int,
    seed: int,
    trust: tuple[str, ...],
    as_json: bool,
    **reading: Any,
) -> None:
    """Show what a policy does on the rows of FILE, and why.

    It prints each action's share of the rows, the columns that drive the choice and, for a model
    trained with --learner rules, the rules. With a budget, it describes the actions which that
    buys, and gives the rules that come closest to them. FILE needs no rewards, but if it is a log
    that training did not have, it gives each rule's effect.

    \b
    reductions describe policy.model customers.csv
    reductions describe policy.model next-week.csv --action-costs mail=1,none=0 --budget 0.3
    """
    import reductions as rd
    from reductions._text import printable
    from reductions.cli.costs import Costs
    from reductions.cli.rows import Holding, layout_in
    from reductions.cli.saved import Saved
    from reductions.data.partitions import Batch
    from reductions.data.schema import Request

    if bool(action_costs) != (budget is not None):
        raise BadInput("--budget and --action-costs go together.")
    if epsilon and budget is None:
        raise BadInput("--epsilon is for the campaign of a --budget.")
    saved = Saved.load(model, trust, reading, ["time", "charge"] if action_costs else ["time"])
    costs, schema = Costs.of(action_costs, saved, reading), saved.schema
    names = [*schema.features, *(schema.actions.features if schema.actions else ())]
    how: dict[str, Any] = {"budget": budget, "epsilon": epsilon or 0.0, "depth": depth}
    how |= {"names": names, "random_state": seed}
    obstacles: list[Exception] = []

    def prepare(own: Any, read: Any) -> Batch:
        data, y = saved.reader.joined(rows := read(own)), None
        try:
            with warnings.catch_warnings(action="ignore"):
                log = saved.model.outcomes_.is_log and costs.logged(saved, own, lambda _: rows)
            y = log.y if log and len(log) == len(data) else None
        except rd.InputError as error:
            obstacles.append(error)
        with data.located():
            X = costs.named(data.X, data.action_tags)
        others = {"allowed": saved.allowed_in(data)[0], "costs": costs.on(data)}
        return Batch(X, y, where=data.where, others=others)

    def described(rows: Batch) -> Any:
        return rd.describe(saved.whole, rows.X, rows.y, **rows.others, **how)

    # The columns of a log are read if the file has them.
    logged = saved.reader.request(schema=schema)
    needed = [*dict.fromkeys(saved.allowed_columns + saved.reader.offer_columns + costs.columns)]
    asked = Request(needed, schema=schema, watched=(*logged.outcomes, *logged.watched))
    with (
        saved.allowed_hint(),
        Holding().rows([file], layout_in(reading), asked, prepare, "Describing") as rows,
        saved.refusals(),
    ):
        try:
            found = rows.total(described)
        except rd.InputError as error:  # If the log is not the cause, it is raised again.
            obstacles.append(error)
            found = rows.total(lambda batch: described(evolve(batch, y=None)))
    report(found, as_json)
    if obstacles and found.rules and not (as_json or any(rule.effect for rule in found.rules)):
        click.echo(f"\nEffects need a log that training did not have: {printable(obstacles[0])}")

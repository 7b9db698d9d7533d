"""``reductions gain``."""

from typing import Any

import click

from reductions.cli import options
from reductions.cli.conventions import BadInput, json_option, report


@click.command()
@click.argument("model")
@options.files
@options.budget
@click.option("--plot", metavar="FILE", help="Draw the curve, and its intervals.")
@options.outcomes
@options.file_layout
@options.seed
@options.trust
@json_option
def gain(
    model: str,
    file: tuple[str, ...],
    action_costs: tuple[str, ...],
    budget: float | None,
    plot: str | None,
    seed: int,
    trust: tuple[str, ...],
    as_json: bool,
    **reading: Any,
) -> None:
    """Show what a policy earns at each level of spending, beside random targeting.

    FILE is a log that the policy was not trained on. The outcome options are those of training,
    unless they are given again, but training's --charge is not taken off the rewards.

    \b
    reductions gain policy.model next-week.csv --action-costs mail=1,none=0 --plot gains.png
    reductions gain policy.model next-week.csv --action-costs mail=1,none=0 --budget 0.3
    """
    import reductions as rd
    from reductions.cli.rows import Holding, layout_in
    from reductions.cli.saved import Saved
    from reductions.data.messages import amounts

    if not action_costs:
        raise BadInput("Say what each action costs, as in --action-costs mail=1,none=0.")
    costs = amounts(action_costs, "--action-costs")
    saved = Saved.load(model, trust, reading, without=["charge"])
    saved.model.outcomes_.require_choices("a gain curve")
    asked = saved.reader.request(schema=saved.schema)
    with (
        Holding().rows(file, layout_in(reading), asked, saved.batch, "Evaluating") as rows,
        saved.refusals(),
    ):
        curve = rows.total(
            lambda log: rd.gain_curve(
                saved.model,
                log.X,
                log.y,
                costs,
                budget=budget,
                sample_weight=log.weight,
                random_state=seed,
            )
        )
    report(curve, as_json)
    if plot:
        curve.plot(plot)

"""``reductions gain``."""

from functools import partial
from typing import Any

import click

from reductions.cli import options
from reductions.cli.conventions import BadInput, json_option, report


@click.command()
@click.argument("model")
@options.files
@options.budget
@options.epsilon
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
    epsilon: float | None,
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
    reductions gain policy.model next-week.csv --action-costs mail=postage,none=0 --budget 0.3
    """
    import reductions as rd
    from reductions.cli.costs import Costs
    from reductions.cli.rows import Holding, layout_in
    from reductions.cli.saved import Saved

    if not action_costs:
        raise BadInput("Say what each action costs, as in --action-costs mail=1,none=0.")
    saved = Saved.load(model, trust, reading, without=["time", "charge"])
    saved.model.outcomes_.require_log("a gain curve")
    costs = Costs.of(action_costs, saved, reading)
    asked = saved.reader.request(costs.columns, schema=saved.schema)
    is_open = saved.allows_all or saved.schema.layout != "table"
    how: dict[str, Any] = {"budget": budget, "epsilon": epsilon or 0.0, "random_state": seed}
    how["allowed"] = "all" if is_open else None

    def curve_of(log: Any) -> Any:
        return rd.gain_curve(
            saved.model, log.X, log.y, log.others["costs"], sample_weight=log.weight, **how
        )

    prepare = partial(costs.logged, saved)
    with (
        saved.allowed_hint(),
        Holding().rows(file, layout_in(reading), asked, prepare, "Evaluating") as rows,
        saved.refusals(),
    ):
        curve = rows.total(curve_of)
    report(curve, as_json)
    if plot:
        curve.plot(plot)

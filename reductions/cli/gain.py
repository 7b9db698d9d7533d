"""``reductions gain``."""

from typing import Any

import click

from reductions.cli import options
from reductions.cli.conventions import BadInput, json_option, report
from reductions.cli.evaluate import read_held_out
from reductions.cli.running import progress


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
    from reductions.data.outcomes import amounts
    from reductions.storage.saved import SavedModel

    if not action_costs:
        raise BadInput("Say what each action costs, as in --action-costs mail=1,none=0.")
    costs, saved = amounts(action_costs, "--action-costs"), SavedModel.load(model, trust)
    if reading.pop("actions") or saved.schema.actions or hasattr(saved.model, "action_range_"):
        raise BadInput("A gain curve takes a policy over fixed actions, not candidates or numbers.")
    data, targets = read_held_out(saved, file, reading, forgetting=["charge"])
    if targets.kind != "feedback":
        raise BadInput(f"A gain curve is for logged feedback, not for {targets.about}.")
    with saved.asked_about(data) as X, progress(f"Evaluating on {len(data):,} rows"):
        curve = rd.gain_curve(saved.model, X, targets, costs, budget=budget, random_state=seed)
    report(curve, as_json)
    if plot:
        curve.plot(plot)

"""``reductions describe``."""

from contextlib import suppress
from typing import Any

import click

from reductions.cli import options
from reductions.cli.conventions import BadInput, json_option, print_json
from reductions.cli.running import progress


@click.command()
@click.argument("model")
@click.argument("file")
@options.budget
@options.allowed
@click.option("--depth", type=int, default=2, help="With --budget: the most conditions in a rule.")
@options.file_layout
@options.seed
@options.trust
@json_option
def describe(
    model: str,
    file: str,
    action_costs: tuple[str, ...],
    budget: float | None,
    allowed: tuple[str, ...],
    depth: int,
    seed: int,
    trust: tuple[str, ...],
    as_json: bool,
    **layout: Any,
) -> None:
    """Show what a policy does on the rows of FILE, and why.

    It prints each action's share of the rows, the columns that drive the choice and, for a model
    trained with --learner rules, the rules. With a budget, it describes the actions which that
    buys, and gives the rules that come closest to them. FILE needs no rewards.

    \b
    reductions describe policy.model customers.csv
    reductions describe policy.model customers.csv --action-costs mail=1,none=0 --budget 0.3
    """
    import reductions as rd
    from reductions.cli.saved import Saved
    from reductions.data.messages import amounts
    from reductions.model.nested import transformed
    from reductions.policy.rules import closest_rules, rules_of

    saved = Saved.load(model, trust, {"allowed": allowed})
    saved.model.outcomes_.require_choices("describe")
    if bool(action_costs) != (budget is not None):
        raise BadInput("--budget and --action-costs go together.")
    costs, names = amounts(action_costs, "--action-costs"), saved.schema.features

    def act(X: Any, allowed: Any = None) -> Any:
        X = transformed([*saved.reader.steps], X)
        if budget is None:
            return saved.model.predict(X, allowed=allowed)
        return rd.allocate(saved.model, X, costs, budget, allowed=allowed)

    agreement = None
    offers = [item.rpartition("=")[2].strip() for item in saved.reader.options.get("allowed", ())]
    with progress("Describing"):
        data = rd.read(file, schema=saved.schema, outcomes=offers, **layout)
        mask = saved.allowed_in(data)[0]
        if mask is None and (allowed or saved.schema.layout != "table"):
            mask = "all"  # A line of VW text that lists no actions allows them all.
        with data.located(), saved.refusals(is_located=True):
            parts: list[Any] = [
                rd.describe(act, data.X, allowed=mask, names=names, random_state=seed)
            ]
            if budget is not None:
                rules, agreement = closest_rules(act(data.X, mask), data.X, depth, names=names)
                parts.append(rules)
    if budget is None and not saved.reader.steps:
        with suppress(rd.ChainError):  # It has none.
            parts.append(rules_of(saved.model, names))
    if as_json:
        found = {name: value for part in parts for name, value in part.to_dict().items()}
        print_json(found | ({} if agreement is None else {"agreement": agreement}))
        return
    if agreement is not None:
        parts.append(f"These rules give the budget's own action to {agreement:.1%} of the rows.")
    click.echo("\n\n".join(map(str, parts)))

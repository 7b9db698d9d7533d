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
    from reductions.data.outcomes import amounts
    from reductions.estimators.chooser import Chooser
    from reductions.estimators.nested import transformed
    from reductions.evaluation.warnings import warn
    from reductions.policy import closest_rules
    from reductions.storage.saved import SavedModel

    saved = SavedModel.load(model, trust)
    if not isinstance(saved.model, Chooser):
        raise BadInput(f"A {type(saved.model).__name__} does not make one choice for each row.")
    if saved.schema.actions or hasattr(saved.model, "action_range_"):
        raise BadInput("describe takes a policy over fixed actions, not candidates or numbers.")
    if bool(action_costs) != (budget is not None):
        raise BadInput("--budget and --action-costs go together.")
    costs, names = amounts(action_costs, "--action-costs"), saved.schema.features

    def act(X: Any) -> Any:
        X = transformed(saved.preparation, X)
        return (
            saved.model.predict(X) if budget is None else rd.allocate(saved.model, X, costs, budget)
        )

    agreement = None
    with progress("Describing"):
        data = rd.read(file, schema=saved.schema, **layout)
        if saved.outcomes.get("allowed") or data.allowed is not None:
            warn(["this describes the choice among all actions, whichever a row allows."])
        with saved.asked_about(data):
            parts: list[Any] = [rd.describe(act, data.X, names=names, random_state=seed)]
            if budget is not None:
                rules, agreement = closest_rules(act(data.X), data.X, depth, names=names)
                parts.append(rules)
    if budget is None and isinstance(saved.model, rd.PolicyLearner) and not saved.preparation:
        with suppress(rd.ChainError):  # It has none.
            parts.append(saved.model.rules(names))
    if as_json:
        found = {name: value for part in parts for name, value in part.to_dict().items()}
        print_json(found | ({} if agreement is None else {"agreement": agreement}))
        return
    if agreement is not None:
        parts.append(f"These rules give the budget's own action to {agreement:.1%} of the rows.")
    click.echo("\n\n".join(map(str, parts)))

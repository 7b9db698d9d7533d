"""``reductions train``."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import click

from reductions.cli import options
from reductions.cli.conventions import BadInput, json_option, print_json
from reductions.cli.running import cluster, importing, progress

if TYPE_CHECKING:
    from reductions.data import Dataset, Schema, Targets
    from reductions.data.outcomes import Outcomes

_MOST_SPARSE_NAMES = 10


@click.command()
@options.files
@click.option("-o", "--output", metavar="MODEL", required=True, help="Where to save the model.")
@options.outcomes
@click.option("--chain", help="The reductions, such as 'OffsetTree @ Costing'.")
@click.option("--learner", metavar="NAME", help="The base learner; see `reductions list`.")
@click.option("--depth", type=int, help="With --learner rules: the most conditions in a rule [2].")
@options.features
@options.file_layout
@options.seed
@options.workers
@json_option
def train(
    file: tuple[str, ...],
    output: str,
    chain: str | None,
    learner: str | None,
    depth: int | None,
    seed: int,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Train a model on files, on folders of them, or on standard input if FILE is -.

    Name a table's outcome columns; VW and svmlight files carry their own. For logged feedback
    with neither --chain nor --learner, both are chosen by cross-validation.

    \b
    reductions train log.csv --action offer --reward bought --propensity 1/3 -o policy.model
    reductions train log.vw --chain "OffsetTree @ Costing" --learner ridge -o policy.model
    reductions train log.csv --action offer --reward bought --propensity 1/3 --learner rules -o m
    reductions train log.csv --action item --reward click --propensity p --actions items.csv -o m
    reductions train log.csv --action price --reward profit --density 1/20 -o prices.model
    reductions train routes.csv --costs air,rail,road --ignore id -o routes.model
    reductions train glass.csv --label type --learner forest -o glass.model
    """
    import reductions as rd
    from reductions import storage
    from reductions._text import printable
    from reductions.data.outcomes import rows_of

    check_names([chain], [learner])
    if depth is not None and learner != "rules":
        raise BadInput("--depth goes with --learner rules.")
    estimator = learner if depth is None else rd.Rules(depth)
    storage.check_destination(output)
    inputs = filter(None, (*file, reading["actions"]))
    if os.path.exists(output) and any(_is_in(output, each) for each in inputs):
        raise BadInput("The output would replace the data file. Choose another name.")
    with cluster(scheduler):
        data, outcomes, targets = read_training(file, reading)
        from reductions.policy.comparison import ESTIMATORS

        model = ESTIMATORS[type(targets)](chain, estimator, n_jobs=jobs, random_state=seed)
        with rows_of(data), progress(f"Training on {len(data):,} rows"):
            model.fit(data.X, targets)
    from reductions.storage.saved import notes_for

    storage.save(model, output, schema=data.schema, notes=notes_for(data, outcomes))

    board = getattr(model, "leaderboard_", None)
    rules = None
    if (
        learner == "rules"
        and isinstance(model, rd.PolicyLearner)
        and not (data.schema.actions or hasattr(model, "action_range_"))
        and all(link.keeps_answers for link in model.chain_.links)
    ):
        rules = model.rules(data.schema.features)
    learner = learner or ("chosen automatically" if board else "default")
    result = {"chain": str(model.chain_), "learner": learner, "model": output}
    if as_json:
        read: dict[str, Any] = {
            "rows": len(data),
            "kind": targets.kind,
            "outcomes": outcomes.given(),
        }
        read |= {"names": list(targets.names), "features": data.schema.types}
        read |= {"action_features": data.schema.actions.types} if data.schema.actions else {}
        read |= rules.to_dict() if rules else {}
        print_json(read | result | ({"leaderboard": board.to_dict()} if board else {}))
        return
    facts = _facts(data, outcomes, targets) | result
    for name, fact in facts.items():
        click.echo(f"{name:<{max(16, *map(len, facts))}} {printable(fact)}")
    if board or rules:
        click.echo(f"\n{board or rules}")


def check_names(chains: Any, learners: Any) -> None:
    """A slip of the pen should not wait for a large file to be read."""
    import reductions as rd

    for check, names in ((rd.chain, chains), (rd.as_oracle, learners)):
        for name in names:
            if name is not None:
                check(name)


def read_training(file: Any, reading: dict[str, Any]) -> tuple[Dataset, Outcomes, Targets]:
    from reductions.data import read
    from reductions.data.action_table import ActionTable
    from reductions.data.outcomes import Outcomes

    outcomes = Outcomes.taken_from(reading)
    reading["features"] = reading["features"] or None
    path, text = reading.pop("actions"), reading.pop("action_text")
    features, key = reading.pop("action_features") or None, outcomes.action_id or outcomes.action
    if path is None and (features or text or outcomes.action_id):
        raise BadInput("--action-id, --action-features and --action-text go with --actions.")
    if path is not None and (outcomes.action is None or outcomes.density is not None):
        raise BadInput("--actions goes with a table's --action and --propensity.")
    with progress("Reading"), importing("reductions.policy"):
        table = path and ActionTable.read(path, str(key), reading, features=features, text=text)
        data = read(file, outcomes=outcomes.columns, **reading)
        data = table.joined(data, outcomes.allowed) if table else data
    from reductions.evaluation.warnings import about_names, warn

    targets = outcomes.targets(data)
    warn(() if data.schema.actions else about_names(targets, len(data)))
    return data, outcomes, targets


def _is_in(output: str, source: str) -> bool:
    """Whether the output is one of the files that reading the source reads."""
    from reductions.data.opening import files
    from reductions.registry import installed

    found = files([source], installed().formats)
    return any(os.path.exists(path) and os.path.samefile(path, output) for path, _ in found)


def _facts(data: Dataset, outcomes: Outcomes, targets: Targets) -> dict[str, str]:
    """What was read, for a person to check."""
    from reductions.core import Candidates

    facts, schema = {"rows": f"{len(data):,}"}, data.schema
    for role, value in outcomes.given().items():
        facts[role.replace("_", " ")] = (
            ", ".join(map(str, value)) if type(value) is tuple else value
        )
    if isinstance(data.X, Candidates):
        sizes = " to ".join(map(str, sorted({data.X.sizes.min(), data.X.longest})))
        facts["candidates"] = f"{sizes} a row, of {len(data.X.labels):,} actions"
    elif targets.names:
        facts[targets.noun] = _counted(targets.names, _MOST_SPARSE_NAMES)
    else:
        facts[targets.noun] = (
            f"numbers from {targets.y['action'].min():g} to {targets.y['action'].max():g}"
        )
    facts |= _feature_facts(schema, "features")
    return facts | (_feature_facts(schema.actions, "action features") if schema.actions else {})


def _feature_facts(schema: Schema, noun: str) -> dict[str, str]:
    # All of a table's columns are shown, so that an outcome among them is noticed.
    most = len(schema.features) if schema.layout == "table" else _MOST_SPARSE_NAMES
    facts, units = {}, {name: f" ({unit})" for name, unit in schema.units}
    for kind in ("number", "text", "free text", "date", "duration"):
        if features := tuple(
            n + units.get(n, "") for n, its in schema.types.items() if its == kind
        ):
            facts[f"{kind} {noun}"] = _counted(features, most)
    return facts


def _counted(names: tuple[str, ...], most: int) -> str:
    return f"{len(names):,}: {', '.join(names[:most])}{', ...' if len(names) > most else ''}"

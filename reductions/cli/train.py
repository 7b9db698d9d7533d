"""``reductions train``."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import click

from reductions.cli import options
from reductions.cli.conventions import BadInput, json_option, print_json
from reductions.cli.running import cluster
from reductions.cli.streaming import Holding
from reductions.cli.training import Trained, trained, updated

if TYPE_CHECKING:
    from reductions.data import Schema, Targets

_MOST_SPARSE_NAMES = 10
_NOT_FOR_UPDATES = (
    "chain learner depth features ignore text labels action_features action_text sample scheduler"
)


@click.command()
@options.files
@click.option("-o", "--output", metavar="MODEL", help="Where to save the model.")
@click.option("--update", metavar="MODEL", help="Go on from this model; without -o, replace it.")
@click.option(
    "--half-life",
    type=click.FloatRange(min=0, min_open=True),
    metavar="ROWS",
    help="With --update: a row's weight halves with every so many rows after it.",
)
@options.outcomes
@click.option("--chain", help="The reductions, such as 'OffsetTree @ Costing'.")
@click.option("--learner", metavar="NAME", help="The base learner; see `reductions list`.")
@click.option("--depth", type=int, help="With --learner rules: the most conditions in a rule [2].")
@options.features
@options.file_layout
@options.seed
@options.holding
@options.workers
@options.trust
@json_option
def train(
    file: tuple[str, ...],
    output: str | None,
    update: str | None,
    half_life: float | None,
    chain: str | None,
    learner: str | None,
    depth: int | None,
    seed: int,
    stream: bool | None,
    sample: int | None,
    jobs: int | None,
    scheduler: str | None,
    trust: tuple[str, ...],
    as_json: bool,
    **reading: Any,
) -> None:
    """Train a model on files, on folders of them, or on standard input if FILE is -.

    Name a table's outcome columns; VW and svmlight files carry their own. For logged feedback
    with neither --chain nor --learner, both are chosen by cross-validation. Large files are read
    chunk by chunk if the learner allows it, as ridge does.

    \b
    reductions train log.csv --action offer --reward bought --propensity 1/3 -o policy.model
    reductions train log.vw --chain "OffsetTree @ Costing" --learner ridge -o policy.model
    reductions train log.csv --action offer --reward bought --propensity 1/3 --learner rules -o m
    reductions train log.csv --action item --reward click --propensity p --actions items.csv -o m
    reductions train log.csv --action price --reward profit --density 1/20 -o prices.model
    reductions train routes.csv --costs air,rail,road --ignore id -o routes.model
    reductions train glass.csv --label type --learner forest -o glass.model
    reductions train today.csv --update policy.model --half-life 1000000
    """
    import reductions as rd
    from reductions import storage
    from reductions._text import printable

    check_names([chain], [learner])
    if depth is not None and learner != "rules":
        raise BadInput("--depth goes with --learner rules.")
    _check_update(click.get_current_context().params)
    storage.check_destination(output := str(update) if output is None else output)
    inputs = filter(None, (*file, reading["actions"]))
    if os.path.exists(output) and any(_is_in(output, each) for each in inputs):
        raise BadInput("The output would replace the data file. Choose another name.")

    def make(sort: type[Targets]) -> Any:
        from reductions.policy.comparison import ESTIMATORS

        estimator = learner if depth is None else rd.Rules(depth)
        return ESTIMATORS[sort](chain, estimator, n_jobs=jobs, random_state=seed)

    if update is None:
        with cluster(scheduler) as client:
            done = trained(file, reading, make, Holding(stream, sample, seed), client)
    else:
        done = updated(file, reading, update, half_life, trust)
    storage.save(done.model, output, schema=done.schema, notes=done.notes)

    from reductions.estimators.nested import unwrap

    model, schema = unwrap(done.model)[1], done.schema
    board = getattr(model, "leaderboard_", None)
    rules = None
    if (
        learner == "rules"
        and isinstance(model, rd.PolicyLearner)
        and not (schema.actions or hasattr(model, "action_range_"))
        and all(link.keeps_answers for link in model.chain_.links)
    ):
        rules = model.rules(schema.features)
    learner = learner or str(model.estimator or ("chosen automatically" if board else "default"))
    result = {"chain": str(model.chain_), "learner": learner, "model": output}
    if as_json:
        read: dict[str, Any] = {"rows": done.rows, "kind": done.sort.kind}
        read |= {"sampled_from": done.sampled_from} if sample else {}
        read |= {"outcomes": done.notes["outcomes"], "names": [*done.names]}
        read |= {"features": schema.types}
        read |= {"action_features": schema.actions.types} if schema.actions else {}
        read |= rules.to_dict() if rules else {}
        print_json(read | result | ({"leaderboard": board.to_dict()} if board else {}))
        return
    facts = _facts(done) | result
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


def _check_update(given: dict[str, Any]) -> None:
    if given["update"] is not None:
        for name in filter(given.get, _NOT_FOR_UPDATES.split()):
            raise BadInput(
                f"--{name.replace('_', '-')} does not go with --update, which teaches every row, "
                "here, to the model's own chain, learner and features."
            )
    elif given["output"] is None:
        raise click.UsageError("Missing option '-o' / '--output'.")
    elif given["half_life"] is not None:
        raise BadInput("--half-life goes with --update.")


def _is_in(output: str, source: str) -> bool:
    """Whether the output is one of the files that reading the source reads."""
    from reductions.data.opening import files
    from reductions.registry import installed

    found = files([source], installed().formats)
    return any(os.path.exists(path) and os.path.samefile(path, output) for path, _ in found)


def _facts(done: Trained) -> dict[str, str]:
    """What was read, for a person to check."""
    drawn = f", drawn at random from {done.sampled_from:,}" if done.sampled_from else ""
    facts, schema = {"rows": f"{done.rows:,}{drawn}"}, done.schema
    for role, value in done.notes["outcomes"].items():
        facts[role.replace("_", " ")] = (
            ", ".join(map(str, value)) if isinstance(value, tuple | list) else value
        )
    if done.choices or done.names:
        noun = "candidates" if schema.actions else done.sort.noun
        facts[noun] = done.choices or _counted(done.names, _MOST_SPARSE_NAMES)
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

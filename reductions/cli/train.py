"""``reductions train``."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from reductions.cli import options
from reductions.cli.conventions import BadInput, json_option, print_json
from reductions.cli.running import cluster

if TYPE_CHECKING:
    from reductions.cli.rows import Reader
    from reductions.data import Schema

_MOST_SPARSE_NAMES = 10
_NOT_FOR_UPDATES = (
    "chain source settings loss learner depth features text labels action_features action_text "
    "sample scheduler"
)


class _Trained(NamedTuple):
    stored: Any
    """The model, or what its file holds it in."""
    schema: Schema
    notes: dict[str, Any]
    rows: int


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
@click.option("--chain", help="The reductions, such as 'OffsetTree @ Costing' or 'mine.py:Link'.")
@options.source
@options.settings
@options.loss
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
    source: str | None,
    settings: dict[str, Any],
    loss: str | None,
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
    reductions train dogs.csv --chain mine.py:Abstain --outcome label=breed --set d=0.2 -o m
    reductions train today.csv --update policy.model --half-life 1000000
    """
    from reductions import storage
    from reductions.cli.rows import Holding
    from reductions.model.model import Model
    from reductions.plugins.learners import Rules

    [links] = checked_chains([chain], [learner])
    if depth is not None and learner != "rules":
        raise BadInput("--depth goes with --learner rules.")
    _check_update(click.get_current_context().params)
    storage.check_destination(output := str(update) if output is None else output)
    inputs = filter(None, (*file, reading["actions"]))
    if os.path.exists(output) and any(_is_in(output, each) for each in inputs):
        raise BadInput("The output would replace the data file. Choose another name.")
    with cluster(scheduler) as client, nullcontext() if update is None else _lock(output):
        holding = Holding(stream, sample, seed, client)
        if update is None:
            estimator = learner if depth is None else Rules(depth)
            how: dict[str, Any] = {"source": source, "n_jobs": jobs, "random_state": seed}
            settings = {"loss": loss} | settings
            done = _trained(Model(links, estimator, **how, **settings), file, reading, holding)
        else:
            done = _updated(update, trust, half_life, file, reading, holding)
        storage.save(done.stored, output, schema=done.schema, notes=done.notes)
    _report(done, learner, output, next(iter(holding.totals), None), as_json)


@contextmanager
def _lock(path: str) -> Iterator[None]:
    """Updates of one model wait for each other, so that each goes on from the last."""
    from filelock import FileLock

    folder, name = os.path.split(os.path.realpath(path))
    with FileLock(lock := os.path.join(folder, f".{name[:200]}.lock")):
        try:
            yield
        finally:
            with suppress(OSError):  # Whoever is waiting makes it anew.
                os.remove(lock)


def checked_chains(chains: Any, learners: Any) -> list[Any]:
    """The chains, as text unless they name files. A slip of the pen must not wait for the data."""
    from reductions.plugins.learners import as_oracle
    from reductions.registry.parsing import chain_with_files

    parsed = [None if text is None else chain_with_files(text) for text in chains]
    for name in learners:
        if name is not None:
            as_oracle(name)
    return [
        own if re.search(r"\.py:|\.chain", text or "") else text
        for text, own in zip(chains, parsed, strict=True)
    ]


def _trained(model: Any, file: Any, reading: dict[str, Any], holding: Any) -> _Trained:
    import attrs

    from reductions.cli.rows import Reader, layout_in, too_wide
    from reductions.plugins.learners import Rules
    from reductions.registry import chain
    from reductions.storage.graph import StoredEstimator

    def obstacle(start: Any, size: int) -> Any:
        if (found := model.obstacle(start.X, start.y)) or holding.stream:
            return found
        outcomes = model.outcomes_for(start.X, start.y).previewed(start.X, start.y)
        return too_wide(start, size, len(outcomes.classes))

    links = None if model.chain is None else chain(model.chain)
    reader, asked = Reader.for_training(reading, links, model.source)
    with holding.rows(file, layout_in(reading), asked, reader.batch, "Training", obstacle) as rows:
        schema = reader.schema(rows)
        learns_rules = model.estimator == "rules" or isinstance(model.estimator, Rules)
        if learns_rules and schema.actions and not reader.table:
            raise BadInput(
                "Rules name their actions, but a VW file's candidates are known by their features. "
                "Train another learner, and see `reductions describe` for the closest rules."
            )
        model.fit(attrs.evolve(rows, schema=schema), None)
    stored, outcomes = model, model.outcomes_
    if outcomes.estimator:
        names = "chain", "estimator", "n_jobs", "random_state"
        fields = {name: getattr(model, name) for name in names} | {"model_": model}
        fields |= {"loss": outcomes.settings["loss"]} if "loss" in outcomes.settings else {}
        stored = StoredEstimator(outcomes.estimator, fields)
    return _Trained(stored, schema, _notes(reading, reader), outcomes.rows)


def _updated(
    path: str, trust: Any, half_life: float | None, file: Any, reading: Any, holding: Any
) -> _Trained:
    import attrs

    from reductions.cli.rows import layout_in
    from reductions.cli.saved import Saved
    from reductions.data.messages import ColumnNames, listed
    from reductions.storage import read_manifest

    saved = Saved.load(path, trust, reading)
    model, schema, reader, notes = saved.model, saved.schema, saved.reader, saved.notes
    if read_manifest(path).estimator == "Bandit":
        raise BadInput("A Bandit cannot be updated from a file, since it learns as it plays.")
    model.require_updatable(model.outcomes_)
    # What was an outcome in training never becomes a feature.
    earlier = attrs.evolve(reader, options=notes.get("outcomes", {}))
    ignore = [*dict.fromkeys([*notes.get("ignore", ()), *reading["ignore"]])]
    is_table = schema.layout == "table"
    # A log checks for itself that no feature repeats its outcome.
    own = () if model.outcomes_.is_log else model.outcomes_.file_columns(reader.options)
    features = ColumnNames(schema.features if is_table else (), path)
    if used := [name for name in (*reading["ignore"], *own) if name in features]:
        raise BadInput(f"The model has {listed(used)} as a feature. To go without it, train anew.")
    former = [name for name in earlier.columns if name not in reader.columns] if is_table else []
    asked = reader.request(
        schema=schema,
        features=notes.get(
            "features", schema.features if is_table and not earlier.options else None
        ),
        ignore=[*ignore, *former],
        grows=not reader.steps and not (is_table and model.encoder_.columns is None),
    )
    if "-" in file and holding.stream is None:  # It may be of any length.
        holding = attrs.evolve(holding, stream=True)
    before = model.outcomes_.rows
    with holding.rows(file, layout_in(reading), asked, saved.own_batch, "Updating") as rows:
        rows = attrs.evolve(rows, schema=None if reader.steps else (schema := reader.schema(rows)))
        with saved.refusals():
            model.partial_fit(rows, None, half_life=half_life)
    notes = notes | _notes({"ignore": ignore}, reader)
    return _Trained(saved.whole, schema, notes, model.outcomes_.rows - before)


def _notes(reading: dict[str, Any], reader: Reader) -> dict[str, Any]:
    """What later commands need to know of training, besides the schema."""
    chosen = {name: [*reading[name]] for name in ("features", "ignore") if reading.get(name)}
    table = {"actions": reader.table.to_text()} if reader.table else {}
    return {"outcomes": dict(reader.options), **chosen, **table}


def _check_update(given: dict[str, Any]) -> None:
    if given["update"] is not None:
        for name in filter(given.get, _NOT_FOR_UPDATES.split()):
            flag = "--set" if name == "settings" else f"--{name.replace('_', '-')}"
            raise BadInput(
                f"{flag} does not go with --update, which teaches every row, "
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


def _report(done: _Trained, learner: Any, output: str, total: int | None, as_json: bool) -> None:
    """Print what was read, for a person to check, and what was learned."""
    from reductions._text import abridged, printable
    from reductions.core import ChainError
    from reductions.model.nested import unwrap

    model, schema, options = unwrap(done.stored)[1], done.schema, done.notes["outcomes"]
    outcomes, board, rules = model.outcomes_, model.leaderboard_, None
    if learner == "rules" and outcomes.is_log:
        from reductions.policy.rules import rules_of

        with suppress(ChainError):  # The chain has several trees.
            rules = rules_of(model, schema.features)
    learner = learner or str(model.estimator or ("chosen automatically" if board else "default"))
    result = {"chain": str(model.chain_), "learner": learner, "model": output}
    if as_json:
        read: dict[str, Any] = {
            "rows": done.rows,
            "kind": outcomes.label_kind or outcomes.kind.kind,
        }
        read |= {"sampled_from": total} if total else {}
        read |= {"outcomes": options, "names": [*map(str, outcomes.classes)]}
        read |= {"features": schema.types}
        read |= {"action_features": schema.actions.types} if schema.actions else {}
        read |= rules.to_dict() if rules else {}
        print_json(read | result | ({"leaderboard": board.to_dict()} if board else {}))
        return
    facts = {"rows": f"{done.rows:,}" + (f", drawn at random from {total:,}" if total else "")}
    for role, value in options.items():
        is_several = isinstance(value, tuple | list)
        facts[role.replace("_", " ")] = ", ".join(map(str, value)) if is_several else value
    facts |= outcomes.describe() | _feature_facts(schema, "features")
    facts |= (_feature_facts(schema.actions, "action features") if schema.actions else {}) | result
    facts["chain"] = abridged(model.chain_)
    for name, fact in facts.items():
        click.echo(f"{name:<{max(16, *map(len, facts))}} {printable(fact)}")
    if board or rules:
        click.echo(f"\n{board or rules}")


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

"""``reductions predict``, which works a chunk at a time, so that a file's size need not matter."""

from __future__ import annotations

import json
import secrets
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from reductions.cli import options
from reductions.cli.conventions import BadInput, json_option
from reductions.cli.running import progress

if TYPE_CHECKING:
    from reductions.cli.answers import Question
    from reductions.data.outcomes import Outcomes
    from reductions.storage.saved import SavedModel

_Columns = dict[str, list[Any]]
# A short row of text may be encoded as hundreds of numbers, so a chunk can still be too much.
_BATCH_ROWS = 20_000
_BATCH_SCORES = 2_000_000


@click.command()
@click.argument("model")
@options.files
@click.option("--id", "id_", metavar="COL", help="Copy this column, or 'tag' for VW's tags.")
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="Give the N best, best first.")
@click.option(
    "--epsilon",
    type=click.FloatRange(0, 1),
    metavar="SHARE",
    help="Explore: act at random on this share of rows, and add each action's propensity.",
)
@click.option(
    "--explorer",
    metavar="NAME",
    help="Explore by the scores instead, as inverse-gap or softmax does.",
)
@click.option("--scores", is_flag=True, help="Add a column with each action's or class's score.")
@options.bandwidth
@options.offers
@options.budget
@options.file_layout
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    metavar="N",
    help="Repeat the exploring draws. Leave it out in service, so that each call draws afresh.",
)
@options.trust
@json_option
def predict(
    model: str,
    file: tuple[str, ...],
    id_: str | None,
    top: int | None,
    epsilon: float | None,
    explorer: str | None,
    scores: bool,
    bandwidth: float | None,
    allowed: tuple[str, ...],
    actions: str | None,
    action_id: str | None,
    action_costs: tuple[str, ...],
    budget: float | None,
    seed: int | None,
    trust: tuple[str, ...],
    as_json: bool,
    **layout: Any,
) -> None:
    """Print a prediction for each row of FILE, as CSV.

    \b
    reductions predict policy.model new.csv --id customer > offers.csv
    reductions predict policy.model new.csv --epsilon 0.1
    reductions predict policy.model new.csv --action-costs mail=1,none=0 --budget 0.3 --scores
    reductions predict items.model new.csv --actions new-items.csv --allowed in_stock --top 3
    reductions predict tags.model articles.svm --top 5 --json
    """
    from reductions.cli.answers import Question
    from reductions.core import InputError
    from reductions.data.outcomes import Outcomes
    from reductions.estimators.chooser import Chooser
    from reductions.storage.saved import SavedModel

    saved = SavedModel.load(model, trust).offering(actions, action_id, layout)
    offers = Outcomes.taken_from(
        {"allowed": allowed}, {"allowed": saved.outcomes.get("allowed", ())}
    )
    estimator, is_continuous = saved.model, hasattr(saved.model, "action_range_")
    if is_continuous and (top or scores or allowed or action_costs):
        raise BadInput("A continuous action has no --top, --scores, --allowed or --budget.")
    if bandwidth is not None and not (is_continuous and epsilon is not None):
        raise BadInput("--bandwidth is for exploring a continuous action with --epsilon.")
    if saved.schema.actions and action_costs:
        raise BadInput("A budget needs fixed actions, but this policy chooses among candidates.")
    if allowed and not (saved.schema.layout == "table" and isinstance(estimator, Chooser)):
        raise BadInput("--allowed needs a table, and a model that makes one choice for each row.")
    if explorer is not None and epsilon is not None:
        raise BadInput("Give --epsilon or --explorer, not both.")
    exploring = "--epsilon" if epsilon is not None else explorer is not None and "--explorer"
    if top and exploring:
        raise BadInput(f"Give --top or {exploring}, not both.")
    if exploring and not hasattr(estimator, "decide"):
        raise BadInput(f"{exploring} needs a policy that was trained on logged feedback.")
    if top and not hasattr(estimator, "predict_top"):
        raise BadInput(f"--top needs choices to rank, which a {type(estimator).__name__} lacks.")
    if top and not saved.schema.actions and top > len(estimator.classes_):
        raise BadInput(f"--top is {top}, but there are {len(estimator.classes_)} to rank.")
    if bool(action_costs) != (budget is not None):
        raise BadInput("--budget and --action-costs go together.")
    if budget is not None and (top or exploring):
        raise BadInput(f"--budget goes with neither --top nor {exploring or '--epsilon'}.")
    if (scores or action_costs) and not hasattr(estimator, "decision_function"):
        raise BadInput(f"A {type(estimator).__name__} gives no scores.")

    given = {"epsilon": epsilon, "explorer": explorer, "bandwidth": bandwidth}
    how = {name: value for name, value in given.items() if value is not None}
    question = Question(estimator, top, how, scores or bool(action_costs))
    seed = secrets.randbits(64) if seed is None else seed
    chunks = _answers(saved, file, layout, id_, offers, question, seed)
    if budget is not None:
        chunks = _within_budget(chunks, estimator, action_costs, budget, scores)
    try:
        (_print_json if as_json else _print_csv)(chunks)
    except InputError as error:
        if not allowed and any(f"no column {name!r}" in str(error) for name in offers.columns):
            hint = "Training had it as --allowed. Name another, or give --allowed all."
            raise BadInput(f"{error} {hint}") from error
        raise


def _within_budget(
    chunks: Iterable[_Columns], model: Any, items: tuple[str, ...], budget: float, scores: bool
) -> Iterator[_Columns]:
    """All rows compete for one budget, so none can be printed until the last has been read."""
    import numpy as np

    from reductions.cli.answers import score_names
    from reductions.data.outcomes import amounts
    from reductions.evaluation.warnings import warn
    from reductions.policy.budgets import about_scores, allocate, as_costs

    costs = as_costs(amounts(items, "--action-costs"), model.classes_, 0)
    warn(about_scores(model))
    names, held = score_names(model.classes_), list(chunks)
    table = np.hstack([np.array([each[name] for name in names], float) for each in held]).T
    allowed = ~np.isnan(table) if np.isnan(table).any() else None  # What is barred has no score.
    chosen = allocate(np.nan_to_num(table), None, costs, budget, allowed=allowed)
    actions = iter(model.classes_[chosen].tolist())
    for columns in held:
        columns["prediction"] = list(islice(actions, len(columns["prediction"])))
        yield {name: column for name, column in columns.items() if scores or name not in names}


def _answers(
    saved: SavedModel,
    file: Any,
    layout: dict[str, Any],
    id_: str | None,
    offers: Outcomes,
    question: Question,
    seed: int,
) -> Iterator[_Columns]:
    import numpy as np

    from reductions.core import derive_seed
    from reductions.data import listed, read_chunks
    from reductions.evaluation.warnings import about_unseen, warn

    is_tag = id_ == "tag" and saved.schema.layout != "table"
    wanted = offers.columns + ([] if id_ is None or is_tag else [id_])
    unseen, done, strangers = Counter[str](), 0, set[str]()
    with progress("Predicting", shown=not sys.stdout.isatty()) as show:
        for chunk in read_chunks(file, saved.schema, outcomes=wanted, **layout):
            data = saved.joined(chunk, offers)
            mask, others = saved.allowed(data, offers)
            ids = data.tags if is_tag else data.text(id_) if id_ is not None else None
            batch = min(_BATCH_ROWS, 1 + _BATCH_SCORES // getattr(data.X, "longest", 1))
            for rows in np.split(np.arange(len(data)), range(batch, len(data), batch)):
                with saved.asked_about(data, rows) as X:
                    allowed = None if mask is None else mask[rows]
                    in_lists = bool(saved.schema.actions and (offers.allowed or not saved.table))
                    columns = question.columns(
                        X, allowed, data.action_tags, in_lists, derive_seed(seed, done)
                    )
                if ids is not None:
                    columns["id" if id_ in columns else str(id_)] = ids[rows].tolist()
                yield columns
                done += len(rows)
                show(f"Predicted {done:,} rows")
            strangers.update(others)
            # Only a few names are shown, so the others share one count.
            for name, count in saved.unseen_in(data).items():
                unseen[name if len(unseen) < 3 or name in unseen else next(iter(unseen))] += count
    warn(about_unseen(unseen))
    if strangers:
        warn([f"{listed(sorted(strangers))} are allowed, but the model has no such actions."])


def _print_csv(chunks: Iterable[_Columns]) -> None:
    from reductions._text import printable
    from reductions.plugins.formats.writing import write_csv

    on_terminal = sys.stdout.isatty()

    def item(answer: Any) -> str:
        return ":".join(map(str, answer)) if isinstance(answer, tuple) else str(answer)

    def cell(answer: Any) -> Any:
        text = ",".join(map(item, answer)) if isinstance(answer, list) else answer
        return printable(text) if on_terminal and isinstance(text, str) else text

    for number, columns in enumerate(chunks):
        if number == 0:
            write_csv(sys.stdout, [map(cell, columns)])
        write_csv(sys.stdout, zip(*(map(cell, c) for c in columns.values()), strict=True))
        sys.stdout.flush()


def _print_json(chunks: Iterable[_Columns]) -> None:
    """One array with an object on each line. After an error it is left open, so cannot parse."""
    before = "[\n"
    for columns in chunks:
        for row in zip(*columns.values(), strict=True):
            sys.stdout.write(before + json.dumps(dict(zip(columns, row, strict=True)), default=str))
            before = ",\n"
    sys.stdout.write("\n]\n")

"""``reductions predict``, which works a chunk at a time, so that a file's size need not matter."""

from __future__ import annotations

import json
import secrets
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise, zip_longest
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from attrs import evolve

from reductions.cli import options
from reductions.cli.conventions import BadInput, json_option
from reductions.cli.running import progress

if TYPE_CHECKING:
    from reductions.cli.saved import Saved

_Columns = dict[str, list[Any]]
# A short row of text may be encoded as hundreds of numbers, so a chunk can still be too much.
_BATCH_ROWS = 20_000
_BATCH_SCORES = 2_000_000


@click.command()
@click.argument("model")
@options.files
@click.option("--id", "id_", metavar="COL", help="Copy this column, or 'tag' for VW's tags.")
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="Give the N best, best first.")
@options.epsilon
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
    action_costs: tuple[str, ...],
    budget: float | None,
    seed: int | None,
    trust: tuple[str, ...],
    as_json: bool,
    **reading: Any,
) -> None:
    """Print a prediction for each row of FILE, as CSV. Exploring adds each one's propensity.

    \b
    reductions predict policy.model new.csv --id customer > offers.csv
    reductions predict policy.model new.csv --epsilon 0.1
    reductions predict m new.csv --action-costs mail=postage,none=0 --budget 0.3 --epsilon 0.1
    reductions predict items.model new.csv --actions new-items.csv --allowed in_stock --top 3
    reductions predict tags.model articles.svm --top 5 --json
    """
    from reductions.cli.rows import layout_in
    from reductions.cli.saved import Saved

    saved = Saved.load(model, trust, reading)
    outcomes = saved.model.outcomes_
    if reading["allowed"] and not (saved.allows_all or saved.reader.table):
        _ = outcomes.maskable  # It refuses if there is nothing to mask.
    if reading["action_range"] and len(outcomes.classes):
        raise BadInput(f"--action-range is for a continuous action, not for {outcomes.about}.")
    if bandwidth is not None and epsilon is None:
        raise BadInput("--bandwidth is for exploring a continuous action with --epsilon.")
    if explorer is not None and epsilon is not None:
        raise BadInput("Give --epsilon or --explorer, not both.")
    exploring = "--epsilon" if epsilon is not None else explorer is not None and "--explorer"
    if top and exploring:
        raise BadInput(f"Give --top or {exploring}, not both.")
    if bool(action_costs) != (budget is not None):
        raise BadInput("--budget and --action-costs go together.")
    costs = None
    if budget is not None:
        from reductions.cli.costs import Costs
        from reductions.policy.budgets import require_estimates

        if top:
            raise BadInput("Give --top or --budget, not both.")
        require_estimates(saved.model)
        costs = Costs.of(action_costs, saved, reading)

    how = {"epsilon": epsilon or 0.0, "explorer": explorer, "bandwidth": bandwidth}
    question = _Question(saved.model, top, how if exploring else {}, scores, costs)
    seed = secrets.randbits(64) if seed is None else seed
    chunks = _answers(saved, file, layout_in(reading), id_, question, seed)
    if budget is not None:
        chunks = _within_budget(chunks, question, budget, seed)
    with saved.allowed_hint():
        (_print_json if as_json else _print_csv)(chunks)


class _Question(NamedTuple):
    """A model, and the options that say what it is asked."""

    model: Any
    top: int | None
    exploring: dict[str, Any]
    """The arguments for ``decide``. Without any, the model's best is given."""
    scores: bool
    costs: Any
    """Under a budget, its `Costs`."""

    def columns(self, X: Any, allowed: Any, costs: Any, tags: Any, seed: int) -> _Columns:
        """The answers. ``tags`` are those of the candidates, if they are from a VW file."""
        import numpy as np

        outcomes, predictor, others = self.model.outcomes_, self.model.predictor_, _Columns()
        query = outcomes.query(self.model.encoder_.transform(X), allowed)
        if costs is not None:  # The rows' menu stands in until the budget is spent.
            named = evolve(query, X=self.costs.named(query.X, tags))
            ranked = [outcomes.menu(predictor, named, costs)]
        elif self.top:
            rows = outcomes.top(predictor, query, self.top).tolist()
            ranked = [column for _, *column in zip_longest(range(self.top), *rows)]
            if tags is not None:
                ranked = [outcomes.printed(X, np.array(each, object), tags)[0] for each in ranked]
        elif self.exploring:
            drawn = outcomes.explore(
                predictor, query, random_state=seed, tags=tags, **self.exploring
            )
            ranked = outcomes.printed(X, drawn.pop("prediction"), tags)
            for name, chances in drawn.items():
                others |= _numbered(name, chances.reshape(len(query), -1).T.tolist())
        else:
            ranked = outcomes.printed(X, outcomes.predict(predictor, query), tags)
        if self.scores:
            others |= outcomes.printed_scores(X, outcomes.scores(predictor, query), tags)
        return _numbered("prediction", ranked) | others


def _numbered(name: str, columns: list[Any]) -> _Columns:
    return {f"{name}_{i + 1}" if i else name: column for i, column in enumerate(columns)}


def _within_budget(
    chunks: Iterable[Any], question: _Question, budget: float, seed: int
) -> Iterator[_Columns]:
    """All rows compete for one budget, so none can be printed until the last has been read."""
    from reductions.data.menus import Menu
    from reductions.policy.campaigns import Campaign

    held, outcomes, how = list(chunks), question.model.outcomes_, question.exploring
    menus = [columns.pop("prediction") for columns in held]
    campaign = Campaign(
        Menu.stacked(menus), how.get("epsilon", 0), how.get("explorer"), outcomes.rows
    )
    actions, propensities = campaign.plan(budget).drawn(seed)
    ends = accumulate(map(len, menus), initial=0)
    for (start, end), columns in zip(pairwise(ends), held, strict=True):
        chosen = _numbered("prediction", outcomes.printed(None, actions[start:end], None))
        chances = {"propensity": propensities[start:end].tolist()} if how else {}
        if clash := columns.keys() & (chosen | chances):
            columns["id"] = columns.pop(*clash)
        yield chosen | chances | columns


def _answers(
    saved: Saved,
    file: Any,
    layout: dict[str, Any],
    id_: str | None,
    question: _Question,
    seed: int,
) -> Iterator[_Columns]:
    import numpy as np

    from reductions.cli.saved import about_unseen
    from reductions.core import derive_seed, take_rows
    from reductions.core.arrays import choices_in
    from reductions.data import listed, read_chunks
    from reductions.data.features import as_features
    from reductions.data.messages import warn
    from reductions.data.summaries import taken

    costs, is_tag = question.costs, id_ == "tag" and saved.schema.layout != "table"
    wanted = saved.allowed_columns + saved.reader.offer_columns + (costs.columns if costs else [])
    wanted = [*dict.fromkeys(wanted + ([] if id_ is None or is_tag else [id_]))]
    unseen, done, strangers = Counter[str](), 0, set[str]()
    with progress("Predicting", shown=not sys.stdout.isatty()) as show:
        for chunk in read_chunks(file, saved.schema, outcomes=wanted, **layout):
            mask, others = saved.allowed_in(data := saved.reader.joined(chunk))
            ids = data.tags if is_tag else data.text(id_) if id_ is not None else None
            with data.located(), saved.refusals(is_located=True):
                features, prices = saved.reader.features(data), costs and costs.on(data)
            batch = min(_BATCH_ROWS, 1 + _BATCH_SCORES // choices_in(features, 1))
            for rows in np.split(np.arange(len(data)), range(batch, len(data), batch)):
                with data.located(rows), saved.refusals(is_located=True):
                    X, own_seed = as_features(take_rows(features, rows)), derive_seed(seed, done)
                    allowed, own_costs = taken(mask, rows), taken(prices, rows)
                    columns = question.columns(X, allowed, own_costs, data.action_tags, own_seed)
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

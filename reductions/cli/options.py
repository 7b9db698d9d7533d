"""The options that commands share."""

import csv
import json
import math
from collections.abc import Callable
from typing import Any

import click

_Decorator = Callable[[Any], Any]


def _together(*options: _Decorator) -> _Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _split(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    """Names are a line of CSV, so quotes keep a comma within one."""
    try:
        rows = list(csv.reader(given, skipinitialspace=True))
    except csv.Error:
        raise click.BadParameter("give names with commas between them.") from None
    if not all(any(row) for row in rows):
        raise click.BadParameter("give at least one name.")
    return tuple(name for row in rows for name in row if name)


def _columns(flag: str, text: str, metavar: str = "COL,...") -> _Decorator:
    return click.option(flag, metavar=metavar, multiple=True, callback=_split, help=text)


def _column(flag: str, text: str) -> _Decorator:
    return click.option(flag, metavar="COL", help=text)


def _range(_: click.Context, __: click.Parameter, given: str | None) -> tuple[Any, ...]:
    """Each end is a number, a column, or ``None`` if it is left out."""
    if given is None:
        return ()
    text = given.strip("[]()")
    ends = [*map(_end, text.split("," if "," in text else ":"))]
    if len(ends) != 2 or ends == [None, None]:
        raise click.BadParameter("give two numbers or columns, such as 0,2.5 or floor,30.")
    numbers = [end for end in ends if isinstance(end, float)]
    if not all(map(math.isfinite, numbers)) or (len(numbers) == 2 and numbers[0] >= numbers[1]):
        raise click.BadParameter("give two finite numbers, the lower first.")
    return tuple(ends)


def _end(text: str) -> float | str | None:
    try:
        return float(text)
    except ValueError:
        return text.strip() or None


allowed = _columns(
    "--allowed",
    "The actions that a row can take: a column that lists them, a column of flags for each "
    "(named after it, or as ACTION=COL), or 'all'.",
)
offers = _together(
    allowed,
    click.option(
        "--action-range",
        metavar="LOW,HIGH",
        callback=_range,
        help="The least and the greatest continuous action: each a number, a column or blank.",
    ),
    click.option(
        "--actions",
        metavar="FILE",
        help="A table with a row of features for each action. A model keeps that of training.",
    ),
    _column("--action-id", "The column that names them in that table.  [default: as --action]"),
)

outcomes = _together(
    _column("--action", "Logged feedback: the action that was taken."),
    _column("--reward", "Its reward, where higher is better."),
    _column("--cost", "Its cost instead, where lower is better."),
    click.option(
        "--propensity",
        metavar="COL|NUMBER",
        help="The probability that it had: a column, a number such as 1/3, or 'estimate'.",
    ),
    click.option(
        "--density",
        metavar="COL|NUMBER",
        help="In its place, if the action is a real number: the probability density that it had.",
    ),
    _columns("--slate", "Slates: each slot's action. --reward and --propensity list columns too."),
    _column("--slot", "Slates with a row for each slot: the slot in which --action was shown."),
    click.option("--first-slot", type=int, metavar="N", help="The first slot.  [default: 1]"),
    _column("--slate-id", "What the rows of one slate share. Without it, each stands alone."),
    click.option(
        "--marginal",
        metavar="COL|NUMBER",
        help="The probability of that action in that slot, whatever the other slots hold.",
    ),
    offers,
    _column("--group", "Its user, whose rows stay together in splits and count as one draw."),
    _column("--time", "Its date or number in time. Policies are then chosen on later rows."),
    _columns("--charge", "Take these amounts off the actions' rewards.", "ACTION=NUMBER|COL,..."),
    _columns("--costs", "Costs: a column for each choice."),
    _column("--label", "Classes: the true class."),
    click.option(
        "--whole-labels",
        is_flag=True,
        default=None,
        help="With --label: a cell is one class, even if it looks like a list.",
    ),
    _column("--tags", "Multilabel data: a column that lists each row's labels."),
    _columns("--indicators", "Multilabel data: a column of 0 and 1 for each label."),
    _columns("--target", "Regression: a column for each number to predict."),
    _columns("--outcome", "Any other kind: the columns for each of its fields.", "FIELD=COL,..."),
    _column("--weight", "How much each row counts. Not for logged feedback."),
    click.option(
        "--unknown-cost",
        type=float,
        metavar="NUMBER",
        help="The cost of a choice for which a row gives none. Without it, that is an error.",
    ),
)


def _settings(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, is_given, text in (item.partition("=") for item in given):
        if not (name and is_given and text):
            raise click.BadParameter("give a name and a value, such as k=5.")
        if name in ("self", "chain", "estimator", "source", "n_jobs", "random_state"):
            raise click.BadParameter(
                f"{name} is no parameter of a kind; see --help for its option."
            )
        try:
            found[name] = json.loads(text)
        except ValueError:
            found[name] = [*_split(_, __, (text,))] if "," in text else text
    return found


settings = click.option(
    "--set",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_settings,
    help="What the data do not show: k=5, classes=low,mid,high, or a parameter of the kind.",
)

loss = click.option(
    "--loss",
    metavar="NAME",
    help="For label sets: hamming, f1, or another F such as f2. For ordered classes: absolute.",
)

budget = _together(
    _columns(
        "--action-costs",
        "What each action takes from a budget: a number, or a column with each row's. One name "
        "alone is a column of the table of --actions, or the cost of a continuous action's unit.",
        "ACTION=NUMBER|COL,...",
    ),
    click.option("--budget", type=float, metavar="NUMBER", help="The mean cost a row to keep to."),
)

epsilon = click.option(
    "--epsilon",
    type=click.FloatRange(0, 1),
    metavar="SHARE",
    help="Explore: act at random on this share of rows. A budget pays for that too.",
)

features = _together(
    _columns("--features", "The columns or VW namespaces to use.  [default: all but outcomes]"),
    _columns("--ignore", "Those to leave out, such as identifiers and other outcomes."),
    _columns("--text", "Columns that are text even though they look like numbers or dates."),
    _columns(
        "--action-features",
        "As --features, for the table of --actions. One such as 'affinity_{}' depends on the row: "
        "FILE has a column of it for each action, whose id stands in the braces.",
    ),
    _columns("--action-text", "As --text, for the table of --actions."),
    click.option(
        "--labels",
        type=click.Choice(["feedback", "costs", "classes", "label_sets"]),
        help="The kind of label in a VW or svmlight file that does not show it.",
    ),
)

files: _Decorator = click.argument("file", nargs=-1, required=True)

file_layout = _together(
    click.option(
        "--format",
        metavar="NAME",
        help="csv, tsv, parquet, jsonl, xlsx, svmlight, vw, ldf or dsjson.",
    ),
    click.option("--encoding", metavar="NAME", help="The text encoding, such as cp1251."),
    click.option("--delimiter", metavar="CHAR", help="What separates CSV cells, or 'tab'."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option(
        "--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read the date 01/02/2024."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook that has several."),
    click.option(
        "--header-line", type=click.IntRange(min=1), metavar="N", help="The line of the header."
    ),
)

seed = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    metavar="N",
    help="The same seed gives the same output.  [default: 0]",
)

bandwidth = click.option(
    "--bandwidth",
    type=click.FloatRange(0, min_open=True),
    metavar="NUMBER",
    help="Spread a continuous action over this distance on each side.  [default: the model's]",
)

trust = click.option(
    "--trust",
    metavar="NAME",
    multiple=True,
    help="Let the model file use this class, function or Python file.",
)

scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Use this Dask cluster, such as tcp://127.0.0.1:8786."
)

workers = _together(
    click.option(
        "--jobs", type=click.IntRange(min=1), metavar="N", help="How many fits to run at once."
    ),
    scheduler,
)

holding = _together(
    click.option(
        "--stream/--in-memory",
        default=None,
        help="Read the files chunk by chunk, or hold them.  [default: stream from 134 MB on]",
    ),
    click.option(
        "--sample",
        type=click.IntRange(min=1),
        metavar="N",
        help="Use only N rows, drawn at random by --seed.",
    ),
)

k = click.option("-k", type=int, help="The number of classes, actions or labels.  [default: 4]")
source = click.option(
    "--source", metavar="KIND", help="The problem kind, if the chain takes several."
)
OUTPUT = click.Path(dir_okay=False, writable=True)

"""``reductions design``."""

import os
import re
from typing import Any

import click

from reductions.cli import options
from reductions.cli.conventions import BadInput, json_option, report

_FOR_CLASSES = re.compile(
    r"Unnamed: \d+|(true.?|actual.?)?(class|label)|truth|actual", re.IGNORECASE
)
_NUMBER = re.compile(r"[-+.,\d]+([eE][-+]?\d+)?")


@click.command()
@click.argument("source")
@click.argument("target", default="regression")
@options.k
@click.option("--label", metavar="COL", help="The column of true classes, where that is not clear.")
@click.option("--budget", type=int, metavar="STATES", help="For tournaments.  [default: 100000]")
@click.option("-o", "--output", type=options.OUTPUT, help="Write the chain, for --chain to read.")
@click.option("--save", type=options.OUTPUT, help="Write the certificate.")
@options.file_layout
@json_option
def design(
    source: str,
    target: str,
    k: int | None,
    label: str | None,
    budget: int | None,
    output: str | None,
    save: str | None,
    as_json: bool,
    **layout: Any,
) -> None:
    """Find the best certified chain from SOURCE to TARGET, which is regression by default.

    SOURCE is a problem kind, or a file with a table of losses. One column names the true
    classes, and each other column is an answer.

    \b
    reductions design losses.csv -o losses.chain
    reductions train visits.csv --label diagnosis --chain losses.chain -o triage.model
    reductions design multiclass binary -k 9
    """
    import reductions as rd

    is_file = source == "-" or "." in source or os.path.isfile(source)
    written = [os.path.realpath(path) for path in (output, save) if path]
    if len({*written, os.path.realpath(source)}) <= len(written):
        raise BadInput("The table, the chain and the certificate each need a file of their own.")
    if output and not output.endswith(".chain"):
        raise BadInput("The name of the output must end in .chain, by which --chain knows it.")
    stated: Any = {} if budget is None else {"budget": budget}
    found = rd.design(_table(source, label, layout) if is_file else source, target, k, **stated)
    report(found, as_json)
    for path, result in (output, found), (save, found.proof):
        if path:
            result.save(path)
            click.echo(f"Saved {path!r}.", err=True)


def _table(path: str, label: str | None, layout: Any) -> Any:
    import pandas as pd

    from reductions.core import InputError
    from reductions.data.reading import TableRows, blocks_by_file, chunk_of
    from reductions.data.schema import Request

    try:
        rows = chunk_of(blocks_by_file(path, Request(), layout), layout)
    except InputError as error:  # Numbered answers make a header that looks like data.
        if path == "-" or "--header-line" not in str(error):
            raise
        layout = layout | {"header_line": 1}
        rows = chunk_of(blocks_by_file(path, Request(), layout), layout)
    if not isinstance(rows, TableRows) or len(rows.tables) > 1:
        raise BadInput("The losses must be one table, such as a CSV file.")
    table = rows.tables[0]
    cells = {name: table.text(name) for name in table.cells}
    label = label or next((name for name in cells if _names_classes(name, cells)), None)
    if label not in cells or not all(cells[label]):
        raise BadInput(
            "A header must name the answers, and a column the true class of each row. "
            f"If one of {[*cells][:8]} does, give it with --label."
        )
    answers = [name for name in cells if name != label]
    if stray := next(filter(_FOR_CLASSES.fullmatch, answers), None):
        raise BadInput(f"The classes are in {label!r}, and {stray!r} is no answer. Remove one.")
    losses = {name: table.numbers(name, allow_missing=False, unit="") for name in answers}
    return pd.DataFrame(losses, cells[label])


def _names_classes(name: str, cells: dict[str, Any]) -> bool:
    """Whether a column cannot be an answer's losses, and its header cannot be a row of losses."""
    others = [each for each in cells if each != name]
    if _FOR_CLASSES.fullmatch(name):
        return True
    if all(map(_NUMBER.fullmatch, cells[name])):
        is_first = name == next(iter(cells)) and not _NUMBER.fullmatch(name)
        return is_first and set(cells[name]) <= set(others)
    return set(cells[name]) <= set(others) or not all(map(_NUMBER.fullmatch, others))

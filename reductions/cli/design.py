"""``reductions design``."""

import os
import re
from typing import Any

import click

from reductions.cli import options
from reductions.cli.conventions import BadInput, json_option, report


@click.command()
@click.argument("source")
@click.argument("target", default="regression")
@options.k
@click.option("--budget", type=int, metavar="STATES", help="For tournaments.  [default: 100000]")
@click.option("-o", "--output", type=options.OUTPUT, help="Write the chain, for --chain to read.")
@click.option("--save", type=options.OUTPUT, help="Write the certificate.")
@options.file_layout
@json_option
def design(
    source: str,
    target: str,
    k: int | None,
    budget: int | None,
    output: str | None,
    save: str | None,
    as_json: bool,
    **layout: Any,
) -> None:
    """Find the best certified chain from SOURCE to TARGET, which is regression by default.

    SOURCE is a problem kind, or a file with a table of losses. Its first column names the true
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
    found = rd.design(_table(source, layout) if is_file else source, target, k, **stated)
    report(found, as_json)
    for path, result in (output, found), (save, found.proof):
        if path:
            result.save(path)
            click.echo(f"Saved {path!r}.", err=True)


def _table(path: str, layout: Any) -> Any:
    import pandas as pd

    from reductions.data.reading import TableRows, blocks_by_file, chunk_of
    from reductions.data.schema import Request

    rows = chunk_of(blocks_by_file(path, Request(), layout), layout)
    if not isinstance(rows, TableRows) or len(rows.tables) > 1:
        raise BadInput("The losses must be one table, such as a CSV file.")
    first, *answers = (table := rows.tables[0]).cells
    classes = table.text(first)
    if not all(classes) or any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", name) for name in classes):
        raise BadInput("The first column must name the true class of each row.")
    losses = {name: table.numbers(name, allow_missing=False, unit="") for name in answers}
    return pd.DataFrame(losses, classes)

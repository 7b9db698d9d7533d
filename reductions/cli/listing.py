"""``reductions list``."""

from inspect import getdoc
from typing import Any

import click

from reductions.cli.conventions import json_option, print_json


@click.command("list")
@json_option
def listing(as_json: bool) -> None:
    """List the installed reductions, codes, explorers, learners and formats."""
    from reductions._text import printable, table
    from reductions.core.reduction import kind_names
    from reductions.registry import installed

    registry = installed()
    found: dict[str, Any] = {
        sort: [
            {
                "name": name,
                **(
                    {"from": kind_names(entry.kinds), "to": kind_names(entry.kinds.values())}
                    if sort == "reductions"
                    else {}
                ),
                "package": catalogue.package(name),
                "about": (getdoc(entry) or "").partition("\n")[0].replace("``", ""),
            }
            for name, entry in catalogue.items()
        ]
        for sort, catalogue in registry.catalogues.items()
    }
    if as_json:
        print_json({**found, "problems": registry.problems})
        return
    for sort, entries in found.items():
        shown = ["from", "to", "package"] if sort == "reductions" else ["package", "about"]
        rows = [[entry["name"], *(entry[column] for column in shown)] for entry in entries]
        click.echo(table([sort, *shown], rows) + "\n")
    for problem in registry.problems:
        click.echo(f"Not available: {printable(problem)}")

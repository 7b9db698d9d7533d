"""``reductions chains``."""

import click

from reductions.cli import options
from reductions.cli.conventions import json_option, print_json


@click.command()
@click.argument("source")
@click.argument("target")
@options.k
@click.option("--max-links", type=int, help="Leave out longer chains.")
@json_option
def chains(source: str, target: str, k: int | None, max_links: int | None, as_json: bool) -> None:
    """List every chain between two problem kinds, best guarantee first.

    \b
    reductions chains partial-label binary -k 10
    reductions chains multiclass regression
    """
    from reductions._text import table
    from reductions.registry import find_chains

    found = find_chains(source, target, k, max_links=max_links)
    if as_json:
        print_json([each.to_dict() for each in found])
    elif not found:
        click.echo("No chain of the installed reductions leads there.")
    else:
        header = ["chain", "bound", f"at k = {found[0].k}", "consistent", "subproblems", "answers"]
        rows = []
        for each in found:
            bound, at_k = each.bound, each.bound.spell(numeric=True, keep_measured=True)
            rows.append(
                [each.chain, bound, at_k, bound.consistency, each.subproblems, each.answers]
            )
        click.echo(table(header, rows))

"""``reductions explain``."""

import os
from typing import Any

import click

from reductions.cli import options
from reductions.cli.conventions import json_option, report


@click.command()
@click.argument("chain")
@options.k
@options.source
@click.option("--latex", is_flag=True, help="Print only the bound, as LaTeX.")
@options.trust
@json_option
def explain(
    chain: str,
    k: int | None,
    source: str | None,
    latex: bool,
    trust: tuple[str, ...],
    as_json: bool,
) -> None:
    """Show the bound that a chain's links compose to. CHAIN may be a model file.

    \b
    reductions explain "OffsetTree @ Costing" -k 10
    reductions explain "OutputCode(code='hadamard')"
    reductions explain offers.model
    """
    import reductions as rd

    subject: Any = chain
    if chain.endswith(".chain"):
        from reductions.registry.parsing import chain_with_files

        subject = chain_with_files(chain)
    elif os.path.isfile(chain):
        from reductions.model.nested import unwrap
        from reductions.storage.files import loaded

        subject = unwrap(loaded(chain, trust, builds_estimators=False))[1]
    found = rd.explain(subject, k, source=source)
    if latex:
        click.echo(found.bound.latex())
    else:
        report(found, as_json)

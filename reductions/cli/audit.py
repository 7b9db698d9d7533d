"""``reductions audit``."""

from typing import Any

import click

from reductions.cli import options
from reductions.cli.conventions import BROKEN_BOUND, json_option, report


@click.command()
@click.argument("chain", required=False)
@click.option("-k", type=int, help="The number of classes, actions or labels.  [default: many]")
@options.source
@click.option("--seed", default=0, show_default=True, help="The same seed repeats the same search.")
@click.option("--effort", default=1.0, show_default=True, help="How long to search, as a multiple.")
@click.option("--plot", type=options.OUTPUT, help="Draw the oracles tried, under the bound.")
@click.option("--save", type=options.OUTPUT, help="Write the witness as JSON.")
@click.option(
    "--replay",
    type=click.Path(exists=True, dir_okay=False),
    help="Run a saved witness, through CHAIN if one is given, instead of searching.",
)
@json_option
def audit(
    chain: str | None,
    plot: str | None,
    save: str | None,
    replay: str | None,
    as_json: bool,
    **search: Any,
) -> None:
    """Try to break a chain's bound. The exit status is 1 if it breaks.

    \b
    reductions audit "OffsetTree @ Costing" -k 5 --plot audit.png
    reductions audit PlainTree --save witness.json
    reductions audit "my_idea.py:MyIdea @ Costing"
    reductions audit --replay witness.json
    """
    from reductions.check.audit import Report, Witness, audit

    if replay:
        result = Report.of_witness(Witness.load(replay, chain))
    elif chain:
        result = audit(chain, **search)
    else:
        raise click.UsageError("Give a CHAIN to audit, or a witness to --replay.")
    report(result, as_json)
    if save and result.witness:
        result.witness.save(save)
    elif save:
        click.echo("Nothing was saved: this audit has no witness.", err=True)
    if plot:
        result.plot(plot)
    if result.holds is False:
        raise SystemExit(BROKEN_BOUND)

"""``reductions prove``."""

import re
from pathlib import Path
from typing import Any

import click

from reductions.cli import options
from reductions.cli.conventions import BROKEN_BOUND, json_option, print_json, report
from reductions.cli.running import progress


def _sizes(_: click.Context, __: click.Parameter, text: str | None) -> list[Any]:
    if text is None or text == "all":
        return [text]
    parts = [
        re.fullmatch(r"\s*(\d{1,4})\s*(?:(?:[-–]|\.\.)\s*(\d{1,4})\s*)?", p)
        for p in text.split(",")
    ]
    runs = [range(int(part[1]), int(part[2] or part[1]) + 1) if part else () for part in parts]
    if not all(runs):
        raise click.BadParameter(
            "give a size such as 5, a range such as 2-8, a list such as 2,4,8, or all."
        )
    return [*sorted({k for run in runs for k in run})]


@click.command()
@click.argument("chain", required=False)
@click.option(
    "-k",
    "sizes",
    metavar="SIZES",
    callback=_sizes,
    help="A size, a range such as 2-8, or all.  [default: 4]",
)
@options.source
@click.option(
    "--save",
    type=options.OUTPUT,
    help="Write the certificate. Over a range, -kN is added to its name.",
)
@click.option(
    "--verify",
    type=click.Path(exists=True, dir_okay=False),
    help="Check a saved certificate, against CHAIN if one is given.",
)
@click.option("--latex", is_flag=True, help="Print the theorem and its argument, as LaTeX.")
@json_option
def prove(
    chain: str | None,
    sizes: list[Any],
    source: str | None,
    save: str | None,
    verify: str | None,
    latex: bool,
    as_json: bool,
) -> None:
    """Derive and certify a chain's bound. The exit status is 1 if a bound is refuted.

    \b
    reductions prove "OffsetTree @ Costing" -k all --latex
    reductions prove "Tournament @ Costing" -k 2-5
    reductions prove "my_idea.py:MyIdea @ Costing" -k 4 --save proof.json
    reductions prove --verify proof.json
    """
    import reductions as rd

    if verify and (sizes != [None] or source or save):
        raise click.UsageError("A certificate fixes -k and --source, and needs no --save.")
    if not (verify or chain):
        raise click.UsageError("Give a CHAIN to prove, or a certificate to --verify.")
    proofs = [rd.verify(verify, chain)] if verify else []
    with progress("Proving") as show:
        for k in () if verify else sizes:
            show(f"Proving at k = {k or 4}")
            proofs.append(rd.prove(str(chain), k, source))
    if latex and all(
        proof.proved or (proof.proved is None and proof.certificate) for proof in proofs
    ):
        click.echo("\n".join(proof.latex() for proof in proofs), nl=False)
    elif len(proofs) == 1:
        report(proofs[0], as_json)
    else:
        _report_range(proofs, as_json)
    for proof in proofs if save else ():
        path = Path(str(save))
        if proof.certificate:
            path = path.with_stem(f"{path.stem}-k{proof.k}") if len(proofs) > 1 else path
            proof.save(path)
            click.echo(f"Saved {str(path)!r}.", err=True)
        else:
            click.echo(f"Nothing was saved for k = {proof.k}: there is no certificate.", err=True)
    if latex and not all(proof.certificate for proof in proofs):
        raise click.ClickException("There is no theorem to write as LaTeX.")
    if any(proof.verdict == "refuted" or (verify and not proof.proved) for proof in proofs):
        raise SystemExit(BROKEN_BOUND)


def _report_range(proofs: list[Any], as_json: bool) -> None:
    from reductions._text import printable, table
    from reductions.check.proof import conjecture

    guess = conjecture({proof.k: proof.constant for proof in proofs if not proof.floor})
    if as_json:
        print_json({"proofs": [proof.to_dict() for proof in proofs], "conjecture": guess})
        return
    rows = [
        [
            p.k,
            p.declared.spell(numeric=True),
            p.certificate and p.bound,
            p.verdict + ", better than declared" * p.improves + f": {p.reason}" * bool(p.reason),
        ]
        for p in proofs
    ]
    click.echo(
        f"{printable(proofs[0].chain)}\n\n{table(['k', 'declared', 'certified', 'verdict'], rows)}"
    )
    last = next((proof for proof in reversed(proofs) if proof.certificate), None)
    if last and guess:
        form = str(last.bound).split()[0] + (" ≤ √(c·r)" if last.has_root else " ≤ c·r")
        form += "" if last.bound.type == "regret" else ", where r is the oracle's error,"
        click.echo(f"\nConjecture, not proved for any other k: {form} with c = {guess}")
    if last:
        click.echo(f"\nHypotheses, as at k = {last.k}:")
        for number, text in enumerate(last.hypotheses, start=1):
            click.echo(click.wrap_text(printable(text), 96, f"  {number}. ", "     "))

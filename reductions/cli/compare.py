"""``reductions compare``."""

from itertools import product
from typing import Any

import click

from reductions.cli import options
from reductions.cli.conventions import BadInput, json_option, report
from reductions.cli.running import cluster
from reductions.cli.train import checked_chains


@click.command()
@options.files
@options.outcomes
@click.option("--chain", "chains", multiple=True, help="A chain to try. Repeat it for more.")
@click.option("--learner", "learners", metavar="NAME", multiple=True, help="A learner, likewise.")
@options.source
@options.settings
@options.loss
@click.option("--plot", metavar="FILE", help="Draw the values of policies, and their intervals.")
@options.features
@options.file_layout
@options.seed
@options.workers
@json_option
def compare(
    file: tuple[str, ...],
    chains: tuple[str, ...],
    learners: tuple[str, ...],
    source: str | None,
    settings: dict[str, Any],
    loss: str | None,
    plot: str | None,
    seed: int,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Rank chains and learners on FILE by cross-validation.

    Every chain is tried with every learner. Without --chain, the usual ones for the data are.

    \b
    reductions compare log.csv --action offer --reward bought --propensity 1/3 --plot values.png
    reductions compare glass.csv --label type --learner linear --learner forest
    """
    import reductions as rd
    from reductions.cli.rows import Holding, Reader, layout_in

    links = checked_chains(chains, learners)
    reader, asked = Reader.for_training(reading, rd.chain(links[0]) if links else None, source)
    how = {"source": source, "random_state": seed, "loss": loss, **settings}
    with (
        cluster(scheduler),
        Holding().rows(file, layout_in(reading), asked, reader.batch, "Comparing") as rows,
    ):
        batch = rows.pieces[0]
        outcomes = rd.Model(next(iter(links), None), **how).outcomes_for(batch.X, batch.y)
        if plot and not outcomes.is_log:
            raise BadInput("--plot is for logged feedback.")
        usual = links or batch.put_to(lambda rows: outcomes.previewed(rows.X, rows.y)).chains
        named = {
            text if ".chain" in text else str(rd.chain(chain)): chain
            for text, chain in zip(chains or usual, usual, strict=True)
        }
        candidates = {
            name + (f", {learner}" if learner else ""): rd.Model(named[name], learner, **how)
            for name, learner in product(named, learners or [None])
        }
        is_open = outcomes.automatic() and not (chains or learners)
        result = rd.compare(
            None if is_open else candidates, rows, None, n_jobs=jobs, random_state=seed
        )
    report(result, as_json)
    if plot:
        result.plot(plot)

"""``reductions compare``."""

from itertools import product
from typing import Any

import click

from reductions.cli import options
from reductions.cli.conventions import BadInput, json_option, report
from reductions.cli.running import cluster
from reductions.cli.train import check_names
from reductions.cli.training import read_training


@click.command()
@options.files
@options.outcomes
@click.option("--chain", "chains", multiple=True, help="A chain to try. Repeat it for more.")
@click.option("--learner", "learners", metavar="NAME", multiple=True, help="A learner, likewise.")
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
    from reductions.data.outcomes import rows_of
    from reductions.policy.comparison import ESTIMATORS
    from reductions.policy.learner import usual_chains

    check_names(chains, learners)
    with cluster(scheduler):
        data, targets = read_training(file, reading)
        if plot and targets.kind != "feedback":
            raise BadInput("--plot is for logged feedback.")
        estimator, candidates = ESTIMATORS[type(targets)], {}
        is_log = targets.kind == "feedback"
        usual = usual_chains(data.X, targets.y) if is_log else estimator._usual_chains
        for chain, learner in product(chains or usual, learners or [None]):
            name = str(rd.chain(chain)) + (f", {learner}" if learner else "")
            candidates[name] = estimator(chain, learner, random_state=seed)
        with rows_of(data):
            named = candidates if chains or learners else None
            result = rd.compare(named, data.X, targets, n_jobs=jobs, random_state=seed)
    report(result, as_json)
    if plot:
        result.plot(plot)

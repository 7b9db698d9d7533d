"""Accuracy of learners that see the rows in batches, as points above or below one fit."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
from protocol import NINE, parser, splits

import reductions as rd
from reductions.core import Multiclass, Oracle, Predictor, Query, Reduction
from reductions.core.replay import updated

ORDERS = "shuffled", "sorted"


def accuracies(
    chain: Reduction | None, learner: Oracle, split: tuple, batches: int
) -> Iterator[float]:
    """That of one fit, and then that of updates in each order."""
    k, X, y, _, X_test, y_test = split

    def accuracy(fitted: Predictor) -> float:
        return 100 * float(np.mean(fitted.predict(Query.of(X_test)) == y_test))

    problem = Multiclass.from_sample(X, k=k, label=y)
    step = partial(updated, chain, learner) if chain else learner.update
    yield accuracy((chain(learner) if chain else learner).train(problem, 0))
    for order in np.arange(len(y)), np.argsort(y, kind="stable"):
        fitted = None
        for seed, rows in enumerate(
            np.split(order, [1, 2, *np.linspace(3, len(y), batches)[1:-1].astype(int)])
        ):
            fitted = step(fitted, problem.take(rows), seed)
        yield accuracy(fitted)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--learner", default="logistic")
    arguments.add_argument("--chains", nargs="+", default=["AllPairs", "OneAgainstAll", ""])
    arguments.add_argument("--sets", nargs="+", default=NINE)
    arguments.add_argument("--batches", type=int, default=50)
    arguments.add_argument("--seeds", type=int, default=1)
    given = arguments.parse_args()
    for name in given.chains:
        chain, table = rd.chain(name) if name else None, []
        print(f"{name or 'no reduction':14}{'fit':>9}", *(f"{order:>9}" for order in ORDERS))
        for data in given.sets:
            some = islice(splits(given.data, data), given.seeds)
            runs = [
                [*accuracies(chain, rd.as_oracle(given.learner), s, given.batches)] for s in some
            ]
            fit, *online = np.mean(runs, axis=0)
            table.append([fit, *(each - fit for each in online)])
            print(f"{data:13}", *(f"{figure:9.1f}" for figure in table[-1]), flush=True)
        print(f"{'mean':13}", *(f"{figure:9.1f}" for figure in np.mean(table, axis=0)))

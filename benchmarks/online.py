"""Accuracy of learners that see the rows in batches, as points above or below one fit."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from protocol import NINE, Split, parser, splits

import reductions as rd

ORDERS = "shuffled", "sorted"
CHAINS = "AllPairs", "OneAgainstAll", "OneHot @ OutputCode", "FilterTree @ Costing"


def accuracies(chain: str, learner: str, split: Split, batches: int) -> Iterator[float]:
    """That of one fit, and then that of updates in each order."""
    _, X, y, _, X_test, y_test = split
    yield 100 * rd.ReductionClassifier(chain, learner).fit(X, y).score(X_test, y_test)
    for order in np.arange(len(y)), np.argsort(y, kind="stable"):
        model = rd.ReductionClassifier(chain, learner, random_state=0)
        for rows in np.split(order, [1, 2, *np.linspace(3, len(y), batches)[1:-1].astype(int)]):
            model.partial_fit(X[rows], y[rows])
        yield 100 * model.score(X_test, y_test)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--learner", default="logistic")
    arguments.add_argument("--chains", nargs="+", default=CHAINS)
    arguments.add_argument("--sets", nargs="+", default=NINE)
    arguments.add_argument("--batches", type=int, default=20)
    arguments.add_argument("--seeds", type=int, default=1)
    given = arguments.parse_args()
    for chain in given.chains:
        table = []
        print(f"{chain:22}{'fit':>9}", *(f"{order:>9}" for order in ORDERS))
        for data in given.sets:
            some = islice(splits(given.data, data), given.seeds)
            runs = [[*accuracies(chain, given.learner, s, given.batches)] for s in some]
            fit, *online = np.mean(runs, axis=0)
            table.append([fit, *(each - fit for each in online)])
            print(f"{data:21}", *(f"{figure:9.1f}" for figure in table[-1]), flush=True)
        print(f"{'mean':21}", *(f"{figure:9.1f}" for figure in np.mean(table, axis=0)))

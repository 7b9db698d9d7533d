"""Designed codes and tournaments: their constants and times, and how well they learn."""

from fractions import Fraction
from time import process_time

import numpy as np
from protocol import parser, splits

import reductions as rd
from reductions.plugins.design.tournament_search import Search

SETS = "satimage", "yeast", "optdigits", "pendigits"


def tables() -> dict[str, np.ndarray]:
    found = {f"0/1, {k} classes": 1 - np.eye(k) for k in (3, 4, 6, 8, 30)}
    steps, rng = abs(np.arange(8)[:, None] - np.arange(8)) / 7, np.random.default_rng(0)
    sets = np.arange(1, 32) >> np.arange(5)[:, None] & 1
    return found | {
        "0/1 or abstain at 0.3, 8": np.c_[1 - np.eye(8), np.full(8, 0.3)],
        "Absolute, 8": steps,
        "Squared, 8": steps**2,
        "A set of 5 classes, at 0.2 a member": 1 - sets + sets.sum(axis=0) / 5,
        "Random, 30": rng.random((30, 30)),
        "Random of rank 2, 30": rng.random((30, 2)) @ rng.random((2, 30)) / 2,
    }


def codes() -> None:
    print("| Loss | `CostRegression` | Designed | Lower bound | Regressions | Seconds |")
    for name, table in tables().items():
        start, found = process_time(), rd.design(table, "regression")
        figures = 2 * table.shape[1], f"{float(found.constant):.4g}", f"{float(found.lower):.4g}"
        row(name, *figures, found.subproblems, f"{process_time() - start:.0f}")


def best_known(k: int) -> rd.Chain:
    chains = [rd.Tournament(2**i) @ rd.Costing() for i in range(5)]
    return min(chains, key=lambda chain: constant(chain, k))


def constant(chain, k: int) -> Fraction:
    return Fraction(rd.explain(chain, k, source="multiclass").bound(1.0)).limit_denominator(100)


def tournaments(sizes: list[int]) -> None:
    print("| k | Filter Tree | Best `Tournament` | Designed | Classifiers | Seconds |")
    for k in sizes:
        start, found = process_time(), rd.design("multiclass", "binary", k)
        seconds = f"{process_time() - start:.0f}"
        known = (constant(chain, k) for chain in ("FilterTree @ Costing", best_known(k)))
        row(k, *known, found.constant, found.subproblems, seconds)


def knockout_by_pairs(k: int) -> rd.Chain:
    """The Filter Tree's constant, but a classifier for each pair that can meet."""
    search, depth = Search(1, True, 3, allowance=10_000), (k - 1).bit_length()
    assert search.wins(bytes([16 * depth + 1] * 2**depth))
    return search.link(k, 2**depth, depth) @ rd.Costing()


def learning(data, names: list[str]) -> None:
    """Test error with logistic regression, averaged over the protocol's five splits."""
    print("| Data | k | Filter Tree | `Tournament` | Knockout by pairs | Designed | All-Pairs |")
    for name in names:
        every = [*splits(data, name)]
        k, cells = every[0].k, []
        designed = rd.design("multiclass", "binary", k).chain
        for chain in (
            "FilterTree @ Costing",
            best_known(k),
            knockout_by_pairs(k),
            designed,
            "AllPairs",
        ):
            model = rd.ReductionClassifier(chain, "logistic")
            right = [model.fit(s.X_train, s.y_train).score(s.X_test, s.y_test) for s in every]
            cells.append(f"{100 * (1 - np.mean(right)):.1f} ({constant(chain, k)})")
        row(name, k, *cells)


def code_learning(data, names: list[str]) -> None:
    """The test loss, 0/1 or 0.3 for abstaining, averaged over the same splits."""
    print("| Data | Learner | `CostRegression` | Designed |")
    for name in names:
        every = [*splits(data, name)]
        table = np.c_[1 - np.eye(k := every[0].k), np.full(k, 0.3)]
        chains = "CostRegression", rd.design(table, "regression").chain
        for learner in "ridge", "logistic", "boosting":
            cells = []
            for chain in chains:
                model = rd.CostSensitiveClassifier(chain, learner, cost_table=table, random_state=0)
                answers = [model.fit(s.X_train, s.y_train).predict(s.X_test) for s in every]
                losses = [table[s.y_test, a].mean() for s, a in zip(every, answers, strict=True)]
                cells.append(f"{np.mean(losses):.3f}")
            row(name, learner, *cells)


def row(*cells) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("part", choices=["codes", "tournaments", "learning", "code-learning"])
    arguments.add_argument("only", nargs="*", help="the sizes, or the data sets")
    given = arguments.parse_args()
    if given.part == "codes":
        codes()
    elif given.part == "tournaments":
        tournaments([*map(int, given.only or range(3, 33))])
    elif given.part == "learning":
        learning(given.data, given.only or SETS)
    else:
        code_learning(given.data, given.only or SETS[:2])


if __name__ == "__main__":
    main()

"""Prove the papers' theorems for every k and at k = 1,000, and test the operators' constants."""

import sys
from time import process_time

import numpy as np

import reductions as rd

# The theorem, its chain, its formula, and the constant that the formula gives at k = 1,000.
THEOREMS = [
    ("Appendix 2.2", "OffsetTree ∘ Costing", "reg ≤ (k−1)·r", 999),
    ("Appendix 3.1", "PartialRegression", "reg ≤ √(2k·r)", 2000),
    ("Appendix 3.2", "ImportanceWeighting ∘ Costing ∘ AllPairs", "reg ≤ k(k−1)·r", 999_000),
    ("Identity code", "OutputCode", "reg ≤ d·r ≤ d·B²·r̄", 1000),
    ("Hadamard code", "OutputCode(code='hadamard')", "reg ≤ r ≤ B²·r̄", 1),
    ("Round robin", "RoundRobin(BinaryOffset) ∘ Costing", "reg ≤ k(k−1)·r/2", 499_500),
]
OPERATORS = [
    ("Knockout(BinaryOffset)", "partial-label"),
    ("RoundRobin(BinaryOffset)", "partial-label"),
    ("FilterTree", "cost-sensitive"),
    ("FilterTree", "multiclass"),
    ("FilterTree(tree='ladder')", "multiclass"),
    ("CostGapAllPairs", "cost-sensitive"),
    ("AllPairs", "multiclass"),
]
MOST_SECONDS = 30


def timed(function, *arguments):
    start = process_time()
    return function(*arguments), process_time() - start


def theorems():
    cases = [("Appendix 2.1", "BinaryOffset ∘ Costing", "reg ≤ r", None), *THEOREMS]
    for name, chain, formula, constant in cases:
        every, seconds = timed(rd.prove, chain, "all")
        yield every.proved and str(every.bound) == formula and seconds < MOST_SECONDS
        line = f"{name}: {every.verdict}, {every.bound}, in {seconds:.1f} s"
        if constant:
            large, seconds = timed(rd.prove, chain, 1000)
            yield large.proved and large.constant == constant and seconds < MOST_SECONDS
            line += f"; at k = 1,000 {large.constant} (lower {large.lower}), in {seconds:.1f} s"
        print(line, flush=True)


def operators():
    """At these sizes every oracle is tried, so the operator's theorem cannot give less."""
    for chain, source in OPERATORS:
        pairs = []
        for k in (3, 4):
            formula = rd.explain(chain, k, source=source).bound
            pairs.append((float(formula(1.0)), float(rd.prove(chain, k, source).constant)))
        yield rd.prove(chain, "all", source).proved and all(a >= b for a, b in pairs)
        print(f"{chain} on {source}, (theorem, whole chain) at k = 3 and 4: {pairs}", flush=True)


def filter_tree(n=100_000, k=1024):
    """A class climbs only its own path, as in a plain tree."""
    rng = np.random.default_rng(0)
    y = rng.integers(k, size=n)
    X = rng.normal(size=(k, 20))[y] + rng.normal(size=(n, 20))
    for chain in ("FilterTree ∘ Costing", "PlainTree"):
        seconds = min(timed(rd.Model(chain, "ridge").fit, X, y)[1] for _ in range(3))
        print(f"{chain} fits {n:,} rows of {k:,} classes in {seconds:.2f} s")


def main():
    right = [*theorems(), *operators()]
    filter_tree()
    print(f"\n{sum(map(bool, right))} of {len(right)} are as the theorems say")
    sys.exit(not all(right))


if __name__ == "__main__":
    main()

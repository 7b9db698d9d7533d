"""Try to prove every chain of up to four links, attack each proved constant, and list them all."""

import sys
from collections import Counter
from itertools import product

import numpy as np

import reductions as rd
from reductions.check.audit.arena import Subject
from reductions.check.audit.search import Search
from reductions.check.proof.hypotheses import between_corners
from reductions.check.proof.recording import Recorder
from reductions.core import Distribution
from reductions.registry import installed

K = 4


def worst_ratio(proof, kind):
    """The audit's largest regret ÷ proved bound, on mixtures of outcomes within the hypotheses."""
    rng, worst = np.random.default_rng(1), 0.0
    outcomes = between_corners(Recorder(Subject(proof.chain, kind), proof.k), rng)
    for _ in range(8):
        picks = rng.integers(len(next(iter(outcomes.values()))), size=rng.integers(1, 5))
        columns = {name: column[picks] for name, column in outcomes.items()}
        mass = rng.dirichlet(np.full(len(picks), 0.5))
        given = Distribution(rng.choice([*"aab"], len(picks)), mass, k=proof.k, **columns)
        for points in Search(Subject(proof.chain, kind, 0), proof.k, 0.01, given).run().points:
            beyond_rounding = (points.source - 1e-9).clip(min=0)
            worst = max(worst, (beyond_rounding / proof.bound(points.oracle).clip(1e-300)).max())
    return worst


def main():
    kinds, counts, worst = installed().kinds, Counter(), 0.0
    for source, target in product(kinds, kinds):
        for found in rd.find_chains(source, target, K, max_links=4):
            proof = rd.prove(found.chain, K, source)
            verdict, result = "better" if proof.improves else proof.verdict, proof.reason
            counts[verdict] += 1
            if proof.proved:
                worst = max(worst, worst_ratio(proof, kinds[source]))
                result = f"{proof.bound}; declared {proof.declared.spell(numeric=True)}"
            print(f"{verdict:<13} {source}: {found.chain}  {result}", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))
    print(f"The audit's largest regret ÷ proved bound was {worst:.6f}.")
    sys.exit(worst > 1 + 1e-6 or bool(counts["refuted"]))


if __name__ == "__main__":
    main()

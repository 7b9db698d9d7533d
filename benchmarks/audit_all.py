"""Audit every reduction as a user would, or every chain at one size, and time each audit."""

import argparse
import sys
from collections import Counter
from itertools import product
from time import process_time

import numpy as np

import reductions as rd
from reductions.registry import installed
from reductions.registry.search import default_reductions

PAPERS = ["OffsetTree ∘ Costing", "ImportanceWeighting ∘ Costing ∘ AllPairs"]
LONG = ["DoublyRobust ∘ SECOC ∘ Costing ∘ LogisticLoss", "OneHot ∘ OutputCode ∘ Probing ∘ Costing"]


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("-k", type=int, help="audit every chain of up to four links at this k")
    arguments.add_argument("--effort", type=float, default=1.0)
    arguments.add_argument("--seed", type=int, default=0)
    options = arguments.parse_args()
    subjects = [(chain, None) for chain in [*default_reductions(), *PAPERS, *LONG]]
    if options.k:
        pairs = product(installed().kinds, repeat=2)
        subjects = [
            (f.chain, s) for s, t in pairs for f in rd.find_chains(s, t, options.k, max_links=4)
        ]
    verdicts, seconds = Counter(), []
    for chain, source in subjects:
        start = process_time()
        report = rd.audit(chain, options.k, options.seed, source=source, effort=options.effort)
        seconds.append(process_time() - start)
        surprise = report.bound.consistency == "yes" and not report.consistent
        verdict = "inconsistent, against its bound" if surprise else report.verdict
        verdicts[verdict] += 1
        print(f"{seconds[-1]:5.1f} s  {verdict:<21} {chain}", flush=True)
    print(f"\n{len(seconds)} audits: {dict(verdicts)}")
    print(f"seconds an audit: median {np.median(seconds):.1f}, longest {max(seconds):.1f}")
    sys.exit(bool(verdicts["broken"] or verdicts["inconsistent, against its bound"]))


if __name__ == "__main__":
    main()

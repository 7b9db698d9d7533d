"""Try to prove every chain of up to four links, attack each proved constant, and list the results.

With --write, the list goes into docs/proved.md, and the improved constants into docs/map.md.
"""

import argparse
import re
import sys
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path

import numpy as np

import reductions as rd
from reductions.check.audit.arena import Subject
from reductions.check.audit.search import Search
from reductions.check.proof.hypotheses import between_corners
from reductions.check.proof.recording import Recorder
from reductions.core import Distribution
from reductions.registry import installed

DOCS = Path(__file__).parents[1] / "docs"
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


def put(page, name, text):
    before = (DOCS / page).read_text(encoding="utf-8")
    pattern = f"(<!-- {name} -->\n).*?(<!-- end of {name} -->)"
    after = re.sub(pattern, lambda m: f"{m[1]}{text}\n{m[2]}", before, flags=re.DOTALL)
    (DOCS / page).write_text(after, encoding="utf-8")


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--write", action="store_true")
    write = arguments.parse_args().write
    kinds, rows, worst = installed().kinds, defaultdict(list), 0.0
    for source, target in product(kinds, kinds):
        for found in rd.find_chains(source, target, K, max_links=4):
            proof = rd.prove(found.chain, K, source)
            named = [f"`{found.chain}`", source]
            verdict = "better" if proof.improves else proof.verdict
            if proof.proved:
                worst = max(worst, worst_ratio(proof, kinds[source]))
                rows[verdict].append([*named, proof.declared.spell(numeric=True), proof.bound])
            else:
                rows[verdict].append([*named, proof.reason])
            print(f"{verdict:<13} {source}: {found.chain}  {proof.reason}", flush=True)
    counts = Counter({verdict: len(each) for verdict, each in rows.items()})
    summary = table(["Outcome", "Chains"], counts.most_common())
    summary += f"\n\nThe audit's largest regret ÷ proved bound was {worst:.6f}."
    print(summary)
    if write:
        proved, why = ["Chain", "From", "Declared", "Proved"], ["Chain", "From", "Reason"]
        put("proved.md", "summary", summary)
        put("map.md", "better", table(proved, rows["better"]))
        put("proved.md", "proved", table(proved, rows["proved"]))
        put("proved.md", "inconsistent", table(why[:2], [row[:2] for row in rows["inconsistent"]]))
        put("proved.md", "out of reach", table(why, rows["out of reach"]))
    sys.exit(worst > 1 + 1e-6 or bool(counts["refuted"]))


if __name__ == "__main__":
    main()

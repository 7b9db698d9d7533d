"""Try to prove every chain of up to four links that declares a bound, and list them all.

Each proof audits the bound that it certifies, and withdraws one that breaks.
"""

import argparse
import sys
from collections import Counter
from itertools import product
from time import process_time

import reductions as rd
from reductions.registry import installed

K = 4


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("text", nargs="?", default="", help="only the chains that hold this")
    text, counts, broken = arguments.parse_args().text, Counter(), 0
    for source, target in product(installed().kinds, repeat=2):
        for found in rd.find_chains(source, target, K, max_links=4):
            if found.bound.type == "none" or text not in str(found.chain):
                continue
            start, proof = process_time(), rd.prove(found.chain, K, source)
            verdict = "larger" if proof.certificate and not proof.proved else proof.verdict
            counts[verdict] += 1
            broken += verdict == "refuted" or "broke the certified" in proof.reason
            result = f"{proof.bound}; declared {proof.declared.spell(numeric=True)}"
            result = result if proof.certificate else proof.reason
            seconds = process_time() - start
            print(f"{seconds:5.1f} s  {verdict:<12} {source}: {found.chain}  {result}", flush=True)
    certified, total = counts["proved"] + counts["larger"], counts.total()
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))
    print(f"{certified} of {total} are certified ({certified / total:.1%}); {broken} broke.")
    sys.exit(bool(broken))


if __name__ == "__main__":
    main()

"""Does the default audit, or else the plugin kit, catch each planted fault on each seed?"""

import argparse
import sys
from pathlib import Path
from time import process_time

import reductions as rd
from reductions.testing import checks_for

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))


def broken_law(chain):
    """The first law that a link fails, leaving out the kit's own short audit."""
    for name, check in checks_for(chain).items():
        try:
            if "obeys_its_bound" not in name:
                check()
        except AssertionError:
            return name.rpartition("-")[2]
    return None


def main():
    from blind_faults import BLIND
    from faults import FAULTS
    from subtle_faults import FOR_THE_AUDIT, FOR_THE_KIT

    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--seeds", type=int, default=3)
    arguments.add_argument("names", nargs="*", help="only the faults whose names hold one of these")
    arguments.add_argument("--prove", action="store_true", help="also try to prove the faults")
    options = arguments.parse_args()
    known = {name: entry[0] for name, entry in (FAULTS | FOR_THE_AUDIT | FOR_THE_KIT).items()}
    faults = {f"blind: {name}": chain for name, chain in BLIND.items()} | known
    missed, sized = [], []
    for name, chain in faults.items():
        if options.names and not any(part in name for part in options.names):
            continue
        start, sizes = process_time(), []
        # The laws use no seed of the caller's, so one that fails settles the matter.
        law = broken_law(chain) if name not in FAULTS | FOR_THE_AUDIT else None
        for seed in () if law else range(options.seeds):
            report = rd.audit(chain, seed=seed)
            sizes.append(report.k if report.holds is False else None)
        if name.startswith("blind: ") and any(sizes):
            k = min(filter(None, sizes))
            sized.append((chain, k if k > 1 else None))
        missed += [name] * (None in sizes)
        print(
            f"{process_time() - start:5.1f} s  {name}: {law or f'audit, at k = {sizes}'}",
            flush=True,
        )
    # A fault must not be proved at the size at which it is known to show.
    sized += [entry[:2] for entry in (FAULTS | FOR_THE_AUDIT).values() if entry[1]]
    sized += [(link, 3) for name, (link, _) in FOR_THE_KIT.items() if name != "a convex bound"]
    # Nor may one be proved for every k, wherever it shows.
    sized += [(chain, "all") for name, chain in faults.items() if name != "a convex bound"]
    proved = [f"{c} at {k}" for c, k in sized * options.prove if rd.prove(c, k).proved]
    if options.prove:
        print(f"\nproved, of {len(sized)}: {proved or 'none'}")
    print(f"\nmissed on some seed: {missed or 'none'}")
    sys.exit(bool(missed or proved))


if __name__ == "__main__":
    main()

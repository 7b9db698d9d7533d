"""Times the library beside its peers, and prints a Markdown table; see docs/performance.md.

python benchmarks/speed.py DATA [--only SECTION ...]
"""

import argparse
import sys
from pathlib import Path

from speed_classes import classes, overhead
from speed_cluster import cluster
from speed_effects import actions, effects
from speed_files import candidates, files, tables
from speed_policy import policy, scaling
from speed_tools import HEADER

SECTIONS = {
    run.__name__: run
    for run in (
        policy,
        effects,
        actions,
        files,
        candidates,
        tables,
        classes,
        overhead,
        scaling,
        cluster,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, nargs="?", help="the data folder, which holds letter")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--runs", type=int, default=3, help="how many runs each median is of")
    parser.add_argument("--vw-limit", type=float, default=600, help="seconds before VW is stopped")
    options = parser.parse_args()
    print(HEADER)
    for name in options.only:
        if name == "overhead" and options.data is None:
            print("Skipping overhead, which needs the data folder.", file=sys.stderr)
            continue
        for row in SECTIONS[name](options):
            print(row, flush=True)


if __name__ == "__main__":
    main()

"""How long short commands take as whole processes, against importing the libraries they need."""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 11
BASELINE = ["-c", "import numpy, pyarrow.csv, attrs, click, pluggy"]
MOST_TIMES_THE_BASELINE = {"explain": 2, "chains": 2, "predict": 3}
MOST_SECONDS_FOR_HELP = 0.5
COMMANDS = [
    ["--help"],
    ["train", "--help"],
    ["explain", "OffsetTree @ Costing", "-k", "10"],
    ["chains", "partial-label", "binary", "-k", "10"],
    ["chains", "multiclass", "regression", "-k", "10"],
    ["predict", "policy.model", "log.csv"],
]


def seconds(arguments: list[str], folder: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, cwd=folder)
    return time.perf_counter() - start


def train_default_policy(folder: str) -> None:
    """Write a log of 200 rows, and the policy that ``reductions train`` learns from it."""
    rng, lines = random.Random(0), ["x,z,action,reward"]
    for _ in range(200):
        x, z, action = rng.random(), rng.random(), rng.choice("ab")
        lines.append(f"{x:.3f},{z:.3f},{action},{int((x > 0.5) == (action == 'a'))}")
    Path(folder, "log.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    train = "train log.csv --action action --reward reward --propensity 0.5 -o policy.model"
    seconds(["-m", "reductions", *train.split()], folder)


def main() -> None:
    processes = [BASELINE, *(["-m", "reductions", *command] for command in COMMANDS)]
    with tempfile.TemporaryDirectory() as folder:
        train_default_policy(folder)
        # In turns, so that a change in the machine's load affects all alike.
        runs = [[seconds(each, folder) for each in processes] for _ in range(RUNS)]
    baseline, *medians = map(statistics.median, zip(*runs, strict=True))
    print(f"{BASELINE[1]:<50} {baseline:.3f} s")
    too_slow = []
    for command, median in zip(COMMANDS, medians, strict=True):
        name = " ".join(["reductions", *command])
        print(f"{name:<50} {median:.3f} s  {median / baseline:.2f} ×")
        times = None if "--help" in command else MOST_TIMES_THE_BASELINE[command[0]]
        if median > (times * baseline if times else MOST_SECONDS_FOR_HELP):
            too_slow.append(name)
    if too_slow:
        sys.exit(f"Over the limit: {'; '.join(too_slow)}")


if __name__ == "__main__":
    main()

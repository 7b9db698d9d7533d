"""Time and memory of training from Parquet that is larger than memory. See docs/partitions.md.

    python benchmarks/partitions.py FOLDER [--rows 20000000]

It writes the log into a temporary folder inside FOLDER, at 5.5 GB for twenty million rows.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import reductions as rd

ACTIONS, WIDTH, FILE_ROWS = 8, 32, 200_000
CHAIN, FEATURES = "OffsetTree @ Costing", [f"x{j}" for j in range(WIDTH)]
SLOPES = np.random.default_rng(0).normal(size=(WIDTH, ACTIONS)) / WIDTH**0.5


def world(rows, seed):
    """Features, and each action's chance of a reward."""
    X = np.random.default_rng([1, seed]).normal(size=(rows, WIDTH))
    return pd.DataFrame(X, columns=FEATURES), 1 / (1 + np.exp(-2 * X @ SLOPES))


def write(folder, rows):
    paths = [folder / f"part-{n}.parquet" for n in range(rows // FILE_ROWS)]
    for seed, path in enumerate(paths, 1):
        (X, chance), rng = world(FILE_ROWS, seed), np.random.default_rng([2, seed])
        action = rng.integers(ACTIONS, size=FILE_ROWS)
        reward = rng.random(FILE_ROWS) < chance[np.arange(FILE_ROWS), action]
        log = X.assign(action=action, reward=1.0 * reward, propensity=1 / ACTIONS)
        log.to_parquet(path, use_dictionary=False)
    return paths


def regret(policy):
    X, chance = world(20_000, 0)
    return np.mean(chance.max(axis=1) - chance[np.arange(len(X)), policy.predict(X).astype(int)])


def peak():
    """This process's largest resident size so far, in MB. Unlike rusage, it starts anew at exec."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def on_workers(paths):
    """Seconds, CPU seconds, the larger worker's peak, and the model."""
    import dask.dataframe as dd
    from distributed import Client

    local = {"host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=2, threads_per_worker=1, memory_limit="1GB", **local) as client:
        client.run(lambda: rd.PolicyLearner and None)  # Importing would flatter the ratio.
        workers, used = client.nthreads(), client.run(time.process_time)
        log, start = dd.read_parquet([*map(str, paths)]), time.perf_counter()
        policy = rd.PolicyLearner(CHAIN, "ridge", random_state=0)
        policy.fit(log[FEATURES], log[["action", "reward", "propensity"]])
        seconds = time.perf_counter() - start
        assert client.nthreads() == workers, "a worker ran out of memory, and was restarted"
        cpu = sum(client.run(time.process_time).values()) - sum(used.values())
        return seconds, cpu, max(client.run(peak).values()), policy


def in_the_shell(paths):
    """The same for a whole process, from start-up to a saved model."""
    model = paths[0].with_name("policy.model")
    command = [sys.executable, "-m", "reductions", "train", *paths, "-o", model, "--chain", CHAIN]
    command += "--learner ridge --action action --reward reward --propensity propensity".split()  # noqa: SIM905
    start, process = time.perf_counter(), subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    assert not status, "training failed"
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, rd.load(model)


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("folder", type=Path)
    arguments.add_argument("--rows", type=int, default=20_000_000, help="at least 2,000,000")
    given = arguments.parse_args()
    print("| Where | Rows | Time | CPU time | Peak memory | Regret |\n|---|---|---|---|---|---|")
    with TemporaryDirectory(dir=given.folder) as folder:
        paths = write(Path(folder), given.rows)
        for name, train in (("The shell", in_the_shell), ("Two workers", on_workers)):
            figures = []
            for some in (paths[: len(paths) // 10], paths):
                seconds, cpu, memory, policy = train(some)
                figures.append(np.array([seconds, cpu, memory]))
                cells = f"{seconds:.1f} s | {cpu:.1f} s | {memory:.0f} MB | {regret(policy):.4f}"
                print(f"| {name} | {len(some) * FILE_ROWS:,} | {cells} |", flush=True)
            ratios = " | ".join(f"{ratio:.2f}×" for ratio in figures[1] / figures[0])
            print(f"| | 10× | {ratios} | |", flush=True)


if __name__ == "__main__":
    main()

"""Reading files and frames: VW text to a saved model, CSV, one row, and many ids."""

import os
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat

import numpy as np
import pandas as pd
from click.testing import CliRunner
from speed_tools import FEATURES, OFFSET_TREE, Log, Row, duration, timed
from worlds import CandidateWorld, Rows

import reductions as rd
from reductions.cli import main

CHAINS = OFFSET_TREE, "PartialRegression"
VW_MODE = "--cb_force_legacy", "--cb_type", "dm"
VW_ADF_MODE = "--cb_adf -q xz -q zz -l 0.07"
TEST_ROWS = 5_000


def files(options: Namespace) -> Iterator[Row]:
    for n, k, target, runs in [(200_000, 64, 1.5, options.runs), (1_000_000, 1024, 3, 1)]:
        with TemporaryDirectory() as folder:
            yield from _compare(Log(n, k), Path(folder), target, runs, options)


def candidates(options: Namespace) -> Iterator[Row]:
    for n in (30_000, 150_000):
        with TemporaryDirectory() as folder:
            yield from _compare_events(n, Path(folder), options.runs)


def tables(options: Namespace) -> Iterator[Row]:
    log = Log(200_000, 8)
    frame = pd.DataFrame(log.X.round(4)).add_prefix("x")
    outcomes = {"action": log.action, "reward": log.reward, "propensity": log.propensity}
    with TemporaryDirectory() as folder:
        frame.assign(**outcomes).to_csv(path := Path(folder, "log.csv"), index=False)
        calls = partial(rd.read, path, outcomes=outcomes), partial(pd.read_csv, path)
        ours, peer = (each.seconds for each in timed(options.runs, *calls))
    yield Row(
        "`rd.read`, CSV of 200,000 × 35",
        duration(ours),
        f"pandas {duration(peer)}",
        ours / peer,
        at_most=1.5,
    )

    y = rd.feedback(**outcomes)
    named, plain = (rd.PolicyLearner(estimator="ridge").fit(X, y) for X in (frame, log.X))
    row = frame.iloc[0].to_dict()
    calls = (
        partial(plain.predict, log.X[:1]),
        partial(named.predict, row),
        partial(named.decide, row),
    )
    array, *dicts = (min(repeat(call, number=100, repeat=30)) / 100 for call in calls)
    for method, ours in zip(("predict", "decide"), dicts, strict=True):
        other = f"`predict` on a NumPy row {duration(array)}"
        yield Row(
            f"`{method}` on a dict of 32 numbers, ridge",
            duration(ours),
            other,
            ours / array,
            at_most=3,
        )


def _compare(
    log: Log, folder: Path, target: float, vw_runs: int, options: Namespace
) -> Iterator[Row]:
    train, test = folder / "train.vw", folder / "test.vw"
    labels = (f"{a + 1}:{-r:g}:{1 / log.k} " for a, r in zip(log.action, log.reward, strict=True))
    _write(train, labels, log.X)
    _write(test, [""] * TEST_ROWS, log.X_test[:TEST_ROWS])

    model, answers = folder / "model", folder / "answers"
    vw = partial(_run, "vowpalwabbit", "--quiet", limit=options.vw_limit)
    try:
        [peer] = timed(vw_runs, lambda: vw("--cb", log.k, *VW_MODE, "-d", train, "-f", model))
    except subprocess.TimeoutExpired:
        seconds, their_regret = options.vw_limit, None
        other = f"VW stopped at {duration(seconds)}, so the ratio is a lower bound"
    else:
        vw("--cb_force_legacy", "-i", model, "-t", "-d", test, "-p", answers)
        seconds, their_regret = peer.seconds, log.regret(np.loadtxt(answers, dtype=int) - 1)
        other = f"VW {duration(seconds)}, regret {their_regret:.3f}"

    for chain in CHAINS:
        command = "train", train, "--chain", chain, "--learner", "ridge", "-o", model
        [ours] = timed(options.runs, partial(_run, "reductions", *command))
        lines = _run("reductions", "predict", model, test).splitlines()[1:]
        regret = log.regret(np.array([int(line.partition(",")[0]) for line in lines]) - 1)
        measure = f"File to model, n = {len(log.X):,}, k = {log.k:,}, {chain}"
        cell = f"{duration(ours.seconds)}, regret {regret:.3f}"
        yield Row(measure, cell, other, seconds / ours.seconds, at_least=target)
        if their_regret is not None:
            cells = f"{regret:.3f}", f"VW {their_regret:.3f}"
            yield Row("The same: regret", *cells, regret / their_regret, at_most=1)


def _compare_events(n: int, folder: Path, runs: int) -> Iterator[Row]:
    from vowpalwabbit import Workspace

    world = CandidateWorld(0)
    log, test = world.log(n), world.test("new")
    train, new, model, theirs, answers = (folder / name for name in "abcde")
    _write_events(
        train, world.items, log.rows, zip(log.slot, -log.reward, log.propensity, strict=True)
    )
    _write_events(new, world.items, test, [(None, 0, 0)] * len(test.X))
    command = ["train", str(train), "--learner", "ridge", "-o", str(model)]
    vw_command = [*VW_ADF_MODE.split(), "--quiet", "-d", str(train), "-f", str(theirs)]
    whole = timed(
        runs, partial(_run, "reductions", *command), partial(_run, "vowpalwabbit", *vw_command)
    )
    slots = np.array(_run("reductions", "predict", model, new).split()[1:], dtype=int)
    _run("vowpalwabbit", "--quiet", "-i", theirs, "-t", "-d", new, "-p", answers)
    their_slots = np.array([int(line.split(":")[0]) for line in answers.read_text().split()])
    ours = partial(CliRunner().invoke, main, command, catch_exceptions=False)
    ours()  # It imports what it needs.
    warm = timed(runs, ours, lambda: Workspace(arg_list=vw_command).finish())
    measures = f"`--cb_adf` file to model, {n:,} events, ridge", "The same, after imports"
    for measure, (one, other) in zip(measures, (whole, warm), strict=True):
        yield Row(
            measure,
            f"{duration(one.seconds)}, regret {world.regret(test, slots):.3f}",
            f"VW {duration(other.seconds)}, regret {world.regret(test, their_slots):.3f}",
            other.seconds / one.seconds,
            at_least=1,
        )


def _write(path: Path, labels: Iterable[str], X: np.ndarray) -> None:
    line = "%s| " + " ".join(f"{column}:%.4f" for column in range(FEATURES)) + "\n"
    with path.open("w") as file:
        file.writelines(line % (label, *x.tolist()) for label, x in zip(labels, X, strict=True))


def _write_events(path: Path, items: np.ndarray, rows: Rows, labels: Iterable[tuple]) -> None:
    def section(space: str, values: np.ndarray) -> str:
        return f"|{space} " + " ".join(f"f{j}:{value:.4f}" for j, value in enumerate(values)) + "\n"

    sections = [section("z", item) for item in items]
    with path.open("w") as file:
        for x, offered, (slot, cost, p) in zip(rows.X, rows.candidates, labels, strict=True):
            lines = [sections[item] for item in offered if item >= 0]
            if slot is not None:
                lines[slot] = f"0:{cost:g}:{p:.6f} {lines[slot]}"
            file.writelines(["shared ", section("x", x), *lines, "\n"])


def _run(module: str, *arguments: object, limit: float | None = None) -> str:
    command = [sys.executable, "-m", module, *map(str, arguments)]
    # An installed program has its bytecode; an editable one must be allowed to write it.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    done = subprocess.run(command, check=True, capture_output=True, timeout=limit, env=env)
    return done.stdout.decode()

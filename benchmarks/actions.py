"""Regret, coverage and scaling for candidates and continuous actions; see docs/candidates.md.

python benchmarks/actions.py [regret] [coverage] [scale]
"""

import resource
import subprocess
import sys
import time
import warnings

import numpy as np
from worlds import SEEDS_A, SEEDS_C, CandidateWorld, DoseWorld

import reductions as rd

LOGS = 300
FOR_CANDIDATES = [(None, None), (None, "ridge"), ("CandidatePairs @ Costing", "logistic")]
FOR_DOSES = [
    (None, None),
    (None, "ridge"),
    (None, "kernel"),
    ("Smoothing @ PartialRegression", "kernel"),
    ("SmoothedOffsetTree @ Costing", "kernel"),
]


def as_candidates(world, rows):
    return rd.Candidates(rows.X, world.items, rows.candidates)


def candidate_log(world, n=30_000):
    log = world.log(n)
    shown = log.rows.candidates[np.arange(n), log.slot]
    return log.rows, as_candidates(world, log.rows), rd.feedback(shown, log.reward, log.propensity)


def slots(policy, world, rows):
    chosen = policy.predict(as_candidates(world, rows))
    return (rows.candidates == chosen[:, None]).argmax(axis=1)


def dose_log(world, n=20_000):
    log = world.log(n)
    return log.X, rd.feedback(log.action, log.reward, density=log.density, action_range=(0, 1))


def fitted(chain, learner, X, y):
    start = time.process_time()
    policy = rd.PolicyLearner(chain, learner, random_state=0).fit(X, y)
    return policy, time.process_time() - start


def regret():
    for chain, learner in FOR_CANDIDATES:
        runs = []
        for world in map(CandidateWorld, SEEDS_A):
            policy, seconds = fitted(chain, learner, *candidate_log(world)[1:])
            tests = world.test("known"), world.test("new")
            runs.append([*(world.regret(t, slots(policy, world, t)) for t in tests), seconds])
        known, new, seconds = np.mean(runs, axis=0)
        figures = f"known {known:.4f}, new {new:.4f}, {seconds:.1f} s of CPU"
        print(f"CandidateWorld, {chain}, {learner}: {figures}")
    for chain, learner in FOR_DOSES:
        runs = []
        for world in map(DoseWorld, SEEDS_C):
            policy, seconds = fitted(chain, learner, *dose_log(world))
            runs.append([world.regret(world.test(), policy.predict(world.test())), seconds])
        lost, seconds = np.mean(runs, axis=0)
        print(f"DoseWorld, {chain}, {learner}: {lost:.4f}, {seconds:.1f} s of CPU")


def coverage():
    """One fixed policy in each world, valued on fresh logs, against its value on many contexts."""
    items, doses = CandidateWorld(0), DoseWorld(0)
    recommender = fitted(None, "ridge", *candidate_log(items)[1:])[0]
    prescriber = fitted(None, "ridge", *dose_log(doses))[0]
    rows, X = items.test("known", 200_000), doses.test(200_000)
    chosen = np.arange(200_000), slots(recommender, items, rows)
    best = doses.mean_reward(X, doses.optimum(X)).mean()
    smoothed = best - doses.regret(X, prescriber.predict(X), prescriber.bandwidth_)
    cases = [
        (items, recommender, items.mean_reward(rows)[chosen].mean(), candidate_log),
        (doses, prescriber, smoothed, dose_log),
    ]
    for world, policy, truth, logged in cases:
        for n in (300, 3000):
            intervals = {"dr": [], "ips": [], "snips": []}
            for world.seed in range(1, 1 + LOGS):  # The world stays. Only its log is drawn anew.
                X, y = logged(world, n)[-2:]
                for method, found in intervals.items():
                    found.append(rd.evaluate(policy, X, y, method).interval)
            for method, found in intervals.items():
                low, high = np.transpose(found)
                held, width = np.mean((low <= truth) & (truth <= high)), np.mean(high - low)
                print(f"{type(world).__name__}, {n} rows, {method}: {held:.1%}, width {width:.3f}")


def scale():
    for catalogue in (100_000, 1_000_000):
        subprocess.run([sys.executable, __file__, "one", str(catalogue)], check=True)


def one(catalogue, rows=1_000_000, offered=20):
    """In a process of its own, so that the peak is this run's, data included."""
    rng = np.random.default_rng(0)
    contexts, items = rng.normal(size=(rows, 10)), rng.normal(size=(catalogue, 8))
    steps = rng.integers(1, catalogue // offered, (rows, offered))
    lists = (rng.integers(catalogue, size=(rows, 1)) + steps.cumsum(axis=1)) % catalogue
    shown = lists[np.arange(rows), rng.integers(offered, size=rows)]
    reward = (contexts[:, :8] * items[shown]).sum(axis=1) + rng.normal(size=rows)
    policy, start = rd.PolicyLearner(estimator="ridge"), time.process_time()
    X = rd.Candidates(contexts, items, lists)
    policy.fit(X, rd.feedback(shown, reward, 1 / offered))
    middle = time.process_time()
    policy.predict(X)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(
        f"catalogue {catalogue:,}: building and fitting {middle - start:.1f} s of CPU, "
        f"predicting {time.process_time() - middle:.1f} s, peak {peak:,.0f} MB"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", rd.ReductionsWarning)
    sys.stdout.reconfigure(line_buffering=True)
    if sys.argv[1:2] == ["one"]:
        one(int(sys.argv[2]))
    else:
        for name in sys.argv[1:] or ["regret", "coverage", "scale"]:
            {"regret": regret, "coverage": coverage, "scale": scale}[name]()

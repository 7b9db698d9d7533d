"""Learning and evaluation on `SlateWorld`, whose true values are known.

python benchmarks/slates.py [learning] [evaluation] [--draws 200]
"""

import argparse
import time

import numpy as np
from slate_world import SEEDS, SLATES, SLOTS, SlateWorld

import reductions as rd


def learning():
    print("Regret, and CPU seconds to fit")
    for name, estimator in (("default", None), ("ridge", "ridge")):
        for field in ("clicks", "reward"):
            found = []
            for world in map(SlateWorld, SEEDS):
                log, test, start = world.log(), world.test(), time.process_time()
                y = rd.feedback(log.slate, getattr(log, field), log.propensity)
                policy = rd.PolicyLearner(estimator=estimator, random_state=0)
                policy.fit(rd.Candidates(*log.rows), y)
                seconds = time.process_time() - start
                found.append([world.regret(test, policy.predict(rd.Candidates(*test))), seconds])
            print("  {:8} {:7} {:.4f} {:5.1f}".format(name, field, *np.mean(found, axis=0)))


class UniformWorld(SlateWorld):
    def logging_weights(self, rows):
        return np.full(rows.Z.shape[:2], 1 / rows.Z.shape[1])


def evaluation(draws):
    print("Error, bias, coverage and width of the estimate")
    cases = {
        "by slot, marginals": (SlateWorld(0), "clicks", True),
        "by slot": (SlateWorld(0), "clicks", False),
        "by slot, cascade": (SlateWorld(0, cascade=True), "clicks", False),
        "one reward": (SlateWorld(0), "reward", False),
        "one reward, uniform": (UniformWorld(0), "reward", False),
    }
    for name, (world, field, has_marginals) in cases.items():
        rows = world.log(2000).rows
        X, target, found = rd.Candidates(*rows), world.target(rows), []
        is_there = SLATES[:, :, None] == np.arange(rows.Z.shape[1])
        marginals = np.tensordot(world.logging_policy(rows), is_there, 1)
        for log in (world.log(2000, draw) for draw in range(draws)):
            own = marginals[np.arange(2000)[:, None], np.arange(SLOTS), log.slate]
            y = rd.feedback(
                log.slate,
                getattr(log, field),
                log.propensity,
                marginal=own if has_marginals else None,
            )
            result = rd.evaluate(target, X, y)
            found.append([result.value, *result.interval])
        error, low, high = np.transpose(found) - world.value(rows, target)
        coverage, width = np.mean((low <= 0) & (high >= 0)), np.mean(high - low)
        rms = np.sqrt(np.mean(error**2))
        print(f"  {name:20} {rms:.4f} {error.mean():+.4f} {coverage:6.1%} {width:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["learning", "evaluation"])
    parser.add_argument("--draws", type=int, default=200)
    arguments = parser.parse_args()
    if "learning" in arguments.parts:
        learning()
    if "evaluation" in arguments.parts:
        evaluation(arguments.draws)

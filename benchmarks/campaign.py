"""How often intervals hold the truth, in campaigns that are run from the shell alone.

Each campaign has masks, costs by row, a budget and exploration. Its policy is trained on the last
campaign's log, and judged on its own.
"""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import reductions as rd
from reductions._text import table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from campaign_world import ACTIONS, Customers
from shell import answer, printed, run

LOGGED = "--action prediction --reward stayed --propensity propensity --allowed can"
TRAIN = f"train last.csv {LOGGED} --features interest,age"
COSTS = "--action-costs call=minutes,mail=postage,none=0"
BUDGET, LARGER, EPSILON = 0.4, 0.6, 0.2
EVERYONE = Customers.draw(50_000, seed=10**6)


def value(actions: np.ndarray) -> float:
    return float(EVERYONE.of(EVERYONE.chances, actions).mean())


def effect(rule: dict) -> float:
    pair = ACTIONS.searchsorted([rule["action"], rule["alternative"]])
    meets = rule["condition"] == "always" or EVERYONE.X.eval(rule["condition"].replace("≤", "<="))
    chances = EVERYONE.chances[np.asarray(meets & EVERYONE.allowed[:, pair].all(axis=1))]
    return float(np.mean(chances[:, pair[0]] - chances[:, pair[1]]))


def figures(rows: int, seed: int) -> Iterator[tuple[str, dict, float]]:
    """Runs one campaign. Each estimate comes with its name and the truth."""
    run(f"{TRAIN} --learner ridge -o policy.model")
    trained = answer(f"{TRAIN} --learner rules -o rules.model")["rules"]
    (customers := Customers.draw(rows, seed)).as_file().to_csv("customers.csv", index=False)
    how = f"{COSTS} --budget {BUDGET} --epsilon {EPSILON} --seed {seed}"
    sent = printed(f"predict policy.model customers.csv {how}")
    assert customers.of(customers.allowed, sent["prediction"]).all()
    assert customers.of(customers.cost_table, sent["prediction"]).mean() <= BUDGET
    log = customers.outcome(sent["prediction"], sent["propensity"], seed)
    customers.as_file(log).to_csv("last.csv", index=False)

    policy, masks = rd.load("policy.model"), {"allowed": EVERYONE.allowed}
    unlimited, found = (
        value(policy.predict(EVERYONE.X, **masks)),
        answer("evaluate policy.model last.csv"),
    )
    campaign = rd.allocate(
        policy, EVERYONE.X, EVERYONE.costs, BUDGET, epsilon=EPSILON, random_state=0, **masks
    )
    yield "the policy's value without a budget", found, unlimited
    yield "its lift over the campaign", found["lift"], unlimited - value(campaign[0])
    point = answer(f"gain policy.model last.csv {COSTS} --budget {LARGER}")["at_budget"]
    larger = rd.allocate(policy, EVERYONE.X, EVERYONE.costs, LARGER, **masks)
    yield "the value of a larger budget", point["value"], value(larger)
    later = answer("describe rules.model last.csv")["rules"]
    for name, rules in {"in training": trained, "on the next log": later}.items():
        for rule in (each for each in rules if each["effect"]):
            yield f"a rule's effect {name}", rule["effect"], effect(rule)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=300)
    parser.add_argument("--rows", type=int, default=3000)
    options, results = parser.parse_args(), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        first = Customers.draw(options.rows, seed=0)
        first.as_file(first.trial(seed=0)).to_csv("last.csv", index=False)
        for seed in range(1, options.campaigns + 1):
            for name, estimate, truth in figures(options.rows, seed):
                low, high = estimate["interval"]
                results[name].append((low <= truth <= high, high - low))
    means = {name: (len(each), *np.mean(each, axis=0)) for name, each in results.items()}
    lines = [[name, count, f"{held:.1%}", width] for name, (count, held, width) in means.items()]
    print(table(["figure", "intervals", "held the truth", "mean width"], lines))


if __name__ == "__main__":
    main()

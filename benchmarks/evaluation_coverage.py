"""How often the default intervals hold the truth, on simulated logs where that is known."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

import reductions as rd
from reductions._text import table
from reductions.data.dask_partitions import as_partitions
from reductions.evaluation.off_policy import Options

K, FEATURES = 5, 5
WORLD = np.random.default_rng(0)
REWARD, LOGGING, ERROR = WORLD.normal(size=(3, FEATURES, K)) / np.sqrt(FEATURES)


class World(NamedTuple):
    """For each row: the chance of a reward and of being logged, by action, and two policies."""

    chance: np.ndarray
    logging: np.ndarray
    policy: np.ndarray
    baseline: np.ndarray
    weight: np.ndarray | None = None


class Setting(NamedTuple):
    rows: int
    world: Callable[[np.ndarray], World]
    sigma: float = 0.0
    """Of the log-normal amount, of mean 1, that a reward is worth."""
    visits: int = 1
    """The rows of each user, who has the same features and action in all of them."""
    is_estimated: bool = False
    is_mixed: bool = False
    """Whether each of a user's rows draws its own action."""


def ordinary(X: np.ndarray, rate: float = 1.0, skew: float = 0.0) -> World:
    """Rewards are not linear in the features, so the default reward model is wrong."""
    chance = rate * expit(1.5 * X @ REWARD + np.sin(2 * X))
    policy, baseline = ((X @ (REWARD + error * ERROR)).argmax(axis=1) for error in (0.5, 1.5))
    return World(chance, softmax(skew * X @ LOGGING, axis=1), policy, baseline)


def rarely_logged(X: np.ndarray, k: int) -> World:
    """In 3% of rows the policy's action has chance 0.001 and pays 0.9. All else pays 0.1."""
    rare, first = X[:, :1] > 1.881, np.arange(k) == 0
    logging = np.where(rare, np.where(first, 0.001, 0.999 / (k - 1)), 1 / k)
    return World(
        np.where(rare & first, 0.9, 0.1), logging, np.zeros(len(X), int), np.ones(len(X), int)
    )


def nearly_greedy(X: np.ndarray) -> World:
    """The log explores on 5% of rows. The policy departs from it on another 5%, and gains there."""
    greedy = (X @ LOGGING).argmax(axis=1)
    policy = np.where(X[:, 0] > 1.645, (greedy + 1) % K, greedy)
    is_new = np.eye(K)[policy] > np.eye(K)[greedy]
    return World(np.where(is_new, 0.8, 0.3), 0.05 / K + 0.95 * np.eye(K)[greedy], policy, greedy)


def heavy_rows(X: np.ndarray) -> World:
    return ordinary(X, rate=0.1)._replace(weight=np.where(X[:, 0] > 2.326, 200.0, 1.0))


def no_effect(X: np.ndarray) -> World:
    """Users differ greatly, in a way that the reward model misses, and actions not at all."""
    chance = np.repeat(expit(2 * X[:, :1] * X[:, 1:2]), 2, axis=1)
    return World(chance, np.full_like(chance, 0.5), np.ones(len(X), int), np.zeros(len(X), int))


SETTINGS = {
    "ordinary": Setting(2_000, ordinary),
    "100 rows": Setting(100, ordinary),
    "0.5% clicks": Setting(5_000, partial(ordinary, rate=0.01)),
    "skewed propensities": Setting(2_000, partial(ordinary, skew=3)),
    "heavy-tailed revenue": Setting(5_000, partial(ordinary, rate=0.1), sigma=1.5),
    "all three at once": Setting(5_000, partial(ordinary, rate=0.01, skew=3), sigma=1.5),
    "rarely logged, 2 actions": Setting(4_000, partial(rarely_logged, k=2)),
    "rarely logged, 5 actions": Setting(4_000, partial(rarely_logged, k=5)),
    "nearly greedy log": Setting(2_000, nearly_greedy),
    "1% of rows weigh 200": Setting(2_000, heavy_rows),
    "200 users, no effect": Setting(6_000, no_effect, visits=30),
    "20 users, drawn at each visit": Setting(1_000, ordinary, visits=50, is_mixed=True),
    "estimated propensities": Setting(2_000, partial(ordinary, skew=1), is_estimated=True),
}


def truths(setting: Setting) -> np.ndarray:
    """The policy's value, and its lifts over the logging policy and over the baseline."""
    world = setting.world(np.random.default_rng(1).normal(size=(2_000_000, FEATURES)))
    own, baseline = (world.chance[np.arange(len(p)), p] for p in (world.policy, world.baseline))
    figures = [own, own - (world.chance * world.logging).sum(axis=1), own - baseline]
    return np.average(figures, axis=1, weights=world.weight)


def intervals(setting: Setting, rng: np.random.Generator) -> list[tuple[float, float]]:
    """For one log: the three default intervals, and the normal one for the value."""
    row = np.arange(setting.rows)
    user = row // setting.visits
    X = rng.normal(size=(user[-1] + 1, FEATURES))[user]
    world = setting.world(X)
    draws = rng.random((setting.rows, 1))[row if setting.is_mixed else user]
    action = (world.logging.cumsum(axis=1) > draws).argmax(axis=1)
    amount = rng.lognormal(-(setting.sigma**2) / 2, setting.sigma, setting.rows)
    reward = amount * (rng.random(setting.rows) < world.chance[row, action])
    p = world.logging[row, action]
    logged = "estimate" if setting.is_estimated else p
    y = rd.feedback(action, reward, logged, group=user if setting.visits > 1 else None)
    weight = world.weight
    found = rd.evaluate(world.policy, X, y, baseline=world.baseline, sample_weight=weight)
    # The normal interval has the same reward model, and the true propensities.
    options = Options(actions=np.arange(world.chance.shape[1]))
    estimator = options.posed(
        as_partitions(X, rd.feedback(action, reward, p), weight), {}
    ).estimator()
    logged, chosen = estimator.log.total(
        lambda part: [estimator.predicted(part, row, each) for each in (action, world.policy)]
    )
    surprise = (world.policy == action) / p * (reward - logged)
    share = 1 if weight is None else weight / weight.mean()
    half = 1.96 * np.std(share * (chosen + surprise - found.value)) / np.sqrt(len(y))
    normal = (found.value - half, found.value + half)
    return [found.interval, found.lift.interval, found.lift_over_baseline.interval, normal]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--only", nargs="+", choices=SETTINGS, default=SETTINGS, metavar="SETTING")
    options = parser.parse_args()
    lines = []
    for name, setting in ((name, SETTINGS[name]) for name in options.only):
        truth, rng = truths(setting)[[0, 1, 2, 0]], np.random.default_rng(options.seed)
        found = np.array([intervals(setting, rng) for _ in range(options.logs)])
        low, high = found[..., 0], found[..., 1]
        shares = [f"{share:.1%}" for share in ((low <= truth) & (truth <= high)).mean(axis=0)]
        width, *_, normal_width = (high - low).mean(axis=0)
        lines.append([name, setting.rows, *shares, width, f"{width / normal_width:.2f}"])
    header = ["setting", "rows", "value", "lift", "over baseline", "by normal", "width", "÷ normal"]
    print(table(header, lines))


if __name__ == "__main__":
    main()

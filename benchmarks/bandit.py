"""rd.Bandit and VW's SquareCB: a pass over each of the nine sets, and worlds that change."""

import numpy as np
from protocol import parser
from vowpalwabbit import Workspace
from worlds import SEEDS_B, SETS, drift_regret, online_stream, play

import reductions as rd


class VW:
    """A round's features are put into text once, for both calls."""

    def __init__(self, k):
        self.model = Workspace(f"--cb_explore {k} --squarecb --gamma_scale 100 -l 2 --quiet")

    def probabilities(self, x):
        self.line = "| " + " ".join(f"f{j}:{value:.6g}" for j, value in enumerate(x.tolist()))
        return self.model.predict(self.line)

    def learn(self, x, action, reward, propensity):
        self.model.learn(f"{action + 1}:{0.5 - reward}:{propensity} {self.line}")


class Disguised:
    """A bandit that is shown other features and paid other rewards than the protocol's."""

    def __init__(self, k, seed, show=lambda x: x, pay=lambda reward: reward):
        self.bandit, self.show, self.pay = rd.Bandit(range(k), random_state=seed), show, pay

    def probabilities(self, x):
        return self.bandit.probabilities(self.show(x))

    def learn(self, x, action, reward, propensity):
        self.bandit.learn(self.show(x), action, self.pay(reward), propensity)


def other_scales(data):
    """Progressive error on satimage. Rare rewards get five passes, and the last is measured."""
    stream, rng = online_stream(data / "uci", "satimage", 0), np.random.default_rng(0)
    units = 10.0 ** rng.integers(-3, 6, stream.X.shape[1])
    for name, passes, disguise in [
        ("as in the protocol", 1, {}),
        ("features in mixed units, plus 1e6", 1, {"show": lambda x: x * units + 1e6}),
        ("rewards of −800 and −500", 1, {"pay": lambda reward: 300 * reward - 800}),
        ("1% of right actions are paid", 5, {"pay": lambda reward: reward * (rng.random() < 0.01)}),
    ]:
        learner = Disguised(stream.k, 0, **disguise)
        errors = [
            play(learner, stream._replace(u=rng.random(len(stream.u)))).error for _ in range(passes)
        ]
        print(f"{name}: {errors[-1]:.3f}")


def changing_rates(seed, change, rounds=16_000):
    """Contexts and click rates, as in `drift_regret`, but with another sort of ``change``."""
    rng = np.random.default_rng([seed, 6])
    X, time = rng.normal(size=(rounds, 5)), np.linspace(0, 1, rounds)[:, None]
    bias = -4 if change == "rare clicks" else -0.5
    old, new = (1 / (1 + np.exp(-bias - X @ rng.normal(0, 0.6, (5, 4)))) for _ in range(2))
    if change == "seasons":
        return X, old * (0.65 + 0.35 * np.sin(2 * np.pi * 6 * time))
    share = {"none": 0, "slow": time, "rare clicks": time > 0.5}[change]
    return X, old + share * (new - old)


def late_regret(learner, X, rates, seed):
    """In the last quarter of the rounds, as a share of random play's."""
    rng, earned = np.random.default_rng([seed, 7]), []
    for x, rate in zip(X, rates, strict=True):
        played = np.array(learner.probabilities(x))
        played /= played.sum()
        action = min(int(played.cumsum().searchsorted(rng.random())), 3)
        learner.learn(x, action, float(rng.random() < rate[action]), played[action])
        earned.append(played @ rate)
    late = slice(-len(X) // 4, None)
    best = rates[late].max(axis=1).sum()
    return (best - sum(earned[late])) / (best - rates[late].mean(axis=1).sum())


def drift(seeds):
    print("| world | regret | VW's |\n" + "|---" * 3 + "|")
    makers = (lambda seed: rd.Bandit(range(4), random_state=seed)), (lambda seed: VW(4))
    sudden = np.mean([[drift_regret(make(s), s) for make in makers] for s in seeds], axis=0)
    for name, figures in zip(("before a sudden change", "after it"), sudden.T, strict=True):
        print("| {} | {:.3f} | {:.3f} |".format(name, *figures), flush=True)
    for change in "none", "slow", "rare clicks", "seasons":
        found = [[late_regret(m(s), *changing_rates(s, change), s) for m in makers] for s in seeds]
        print("| change: {} | {:.3f} | {:.3f} |".format(change, *np.mean(found, 0)), flush=True)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, nargs="+", default=SEEDS_B)
    given = arguments.parse_args()
    print("| set | rounds | error | VW's | µs a round | VW's |\n" + "|---" * 6 + "|")
    table, rounds = [], []
    for name in SETS:
        passes = []
        for seed in given.seeds:
            stream = online_stream(given.data / "uci", name, seed)
            learners = rd.Bandit(range(stream.k), random_state=seed), VW(stream.k)
            passes.append([play(learner, stream)[:2] for learner in learners])
        table.append(np.mean(passes, axis=0).T.ravel())
        rounds.append(len(stream.y))
        show(name, f"{rounds[-1]:,}", table[-1])
    show("mean of the sets", "", np.mean(table, axis=0))
    show("mean of all rounds", f"{sum(rounds):,}", np.average(table, axis=0, weights=rounds))
    other_scales(given.data)
    drift(given.seeds)


def show(name, rounds, figures):
    print(
        "| {} | {} | {:.3f} | {:.3f} | {:.0f} | {:.0f} |".format(name, rounds, *figures), flush=True
    )


if __name__ == "__main__":
    main()

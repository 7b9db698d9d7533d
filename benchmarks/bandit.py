"""One online pass over each of the nine sets, with bandit feedback: rd.Bandit and VW's SquareCB."""

import numpy as np
from protocol import parser
from vowpalwabbit import Workspace
from worlds import SEEDS_B, SETS, online_stream, play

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


def show(name, rounds, figures):
    print(
        "| {} | {} | {:.3f} | {:.3f} | {:.0f} | {:.0f} |".format(name, rounds, *figures), flush=True
    )


if __name__ == "__main__":
    main()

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


def show(name, rounds, figures):
    print(
        "| {} | {} | {:.3f} | {:.3f} | {:.0f} | {:.0f} |".format(name, rounds, *figures), flush=True
    )


if __name__ == "__main__":
    main()

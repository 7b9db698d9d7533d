"""Inverse gap weighting as a reduction."""

import numpy as np
from attrs import frozen

from reductions.core import Answers, Array, Bound, M, R, Reduction, k_minus_one, symbol
from reductions.plugins.explorers.kinds import Exploration, PlayedRegression
from reductions.plugins.explorers.rules import InverseGapWeighting


@frozen
class SquareCB(Reduction[Exploration, PlayedRegression]):
    """Explores by regression: one round of `InverseGapWeighting`, in the form that is audited.

    For any rewards, ``reg ≤ 2(k−1)/γ + γ·r/4``, where ``r`` is the regressor's squared regret on
    the actions played. The rule is Foster and Rakhlin's; the constants are derived here.

    Args:
        gamma: The round's ``γ``.
        floor: As for the explorer. It costs up to ``k·floor`` of the widest gap between rewards.

    Examples:
        >>> import reductions as rd
        >>> print(rd.explain("SquareCB").bound)
        reg ≤ γ·r/4 + 2(k−1)/γ
    """

    gamma: float = 100.0
    floor: float | None = 0.0

    def __attrs_post_init__(self) -> None:
        self.explorer()  # It checks the arguments.

    def explorer(self) -> InverseGapWeighting:
        """The explorer whose code it runs."""
        return InverseGapWeighting(self.gamma, floor=self.floor)

    def encode(self, problem: Exploration, seed: int) -> PlayedRegression:
        return problem.recast(PlayedRegression, vector=problem.rewards, explorer=self.explorer())

    def decode(self, answers: Answers) -> Array:
        return self.explorer().probabilities(answers.at(0), 0)

    def bound(self, problem: Exploration) -> Bound:
        gamma = symbol("γ", self.gamma, "how greedy the round is")
        regret = 2 * k_minus_one(problem.k) * M / gamma + gamma * R / 4
        if share := float(self.explorer().uniform_share(problem.k)):
            gap = np.ptp(problem.rewards, axis=1).max(initial=0)
            regret += M * symbol("u", share * gap, "the most that the floor's uniform play loses")
        return Bound(regret=regret, source="inverse gap weighting, for one round; derived here")

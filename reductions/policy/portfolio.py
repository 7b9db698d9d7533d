"""The candidates that the automatic policy tries."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    Oracle,
    PartialLabel,
    Predictor,
    Problem,
    Query,
    Reduction,
    derive_seed,
)
from reductions.plugins.learners import as_oracle
from reductions.plugins.partial_label import Centering
from reductions.policy.blending import REGRESSION, EffectBlend, Effects, tempered
from reductions.policy.leaderboard import Leaderboard
from reductions.policy.selection import Selection
from reductions.policy.shared_model import SharedModel, choose_shared
from reductions.registry import installed

_BLEND = "blend"


@frozen
class Candidate(Oracle):
    """A regression on centred rewards, whose scores are therefore estimated rewards."""

    centering: Centering
    learner: Oracle

    @property
    def chain(self) -> Reduction[PartialLabel, Any]:
        return self.centering @ REGRESSION

    def train(self, problem: Problem, seed: int) -> Predictor:
        assert isinstance(problem, PartialLabel)
        return self.chain(self.learner).train(tempered(problem), seed)


@frozen
class Portfolio(Oracle):
    """The automatic choice: tries the candidates on a log, and trains the winner on all of it."""

    needs_numbers = needs_scaling = takes_sparse = True

    def train(self, problem: Problem, seed: int) -> Predictor:
        winner, leaderboard = choose(Selection.on(problem, seed))
        return Chosen(winner.chain, winner.train(problem, seed), leaderboard)


@frozen(eq=False)
class Chosen(Predictor):
    chain: Reduction[PartialLabel, Any]
    winner: Predictor
    leaderboard: Leaderboard

    def predict(self, query: Query) -> Array:
        return self.winner.predict(query)


def choose(selection: Selection) -> tuple[Candidate | SharedModel, Leaderboard]:
    """The blend of the members, unless another candidate is clearly better."""
    log, seed = selection.choosing, selection.seed
    if type(log) is not PartialLabel:
        return choose_shared(selection)
    members = {name: as_oracle(make()) for name, make in installed().portfolio.items()}
    # One baseline serves every candidate on these rows.
    centering = Centering().settle(log, derive_seed(seed, 3))
    centred = centering.encode(log, seed)
    effects = Effects.of(members, tempered(centred), seed)

    def regression(weights: Mapping[str, float]) -> Candidate:
        blend = EffectBlend(tuple(members[name] for name in weights), tuple(weights.values()))
        return Candidate(centering, blend)

    scores = {_BLEND: effects.blended, "constant action": effects.means}
    candidates = {_BLEND: regression(effects.weights), "constant action": regression({})}
    for name, predicted in effects.members.items():
        scores[f"regression, {name}"] = predicted
        candidates[f"regression, {name}"] = regression({name: 1.0})
    barred = 0 if log.allowed is None else np.where(log.allowed, 0, np.inf)
    actions = {name: (each - barred).argmax(axis=1) for name, each in scores.items()}
    rewards = scores[_BLEND] + (log.reward - centred.reward)[:, None]
    board = selection.leaderboard(candidates, actions, rewards, _BLEND)
    winner = evolve(candidates[board.winner], centering=Centering())
    return winner, evolve(board, blend=tuple(effects.weights.items()))

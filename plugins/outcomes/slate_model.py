"""The automatic policy for slates: ridge, and then boosted trees on what it leaves."""

from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    Oracle,
    Predictor,
    Problem,
    Query,
    block_slices,
    derive_seed,
    divide,
)
from reductions.data import Candidates
from reductions.data.outcomes import Chosen
from reductions.evaluation.leaderboard import Leaderboard
from reductions.evaluation.selection import Selection
from reductions.plugins.learners import BaselineBoosting, Ridge, SharedBoosting, cross_fit, units
from reductions.plugins.slates import SlotRegression, SlotRewards, best_slates
from reductions.plugins.slates.additive import in_slates
from reductions.plugins.slates.assignment import EMPTY
from reductions.registry import chain

_PENALTIES, _CLEARLY_WORSE = (1e6, 3e4, 1e3, 30.0, 1.0), 1.002
_CELLS_A_ROW = 1000
_HELD_OUT, _FEWEST_UNITS = 0.2, 50


@frozen(eq=False)
class SumOfScores(Predictor):
    """The best slate by a weighted sum of some predictors' scores."""

    parts: tuple[tuple[float, Predictor], ...]

    @property
    def k(self) -> int:
        return int(self.parts[0][1].k)  # type: ignore[attr-defined]

    def scores(self, query: Query) -> Array:
        return np.asarray(sum(weight * part.scores(query) for weight, part in self.parts))

    def predict(self, query: Query) -> Array:
        blocks = map(query.take, block_slices(len(query), _CELLS_A_ROW))
        return np.concatenate([best_slates(self.scores(block), block) for block in blocks])


@frozen
class BoostedRidge(Oracle):
    """A fifth of the log chooses ridge's penalty, and how far to trust the trees."""

    link: str

    needs_numbers = needs_scaling = takes_sparse = True

    def train(self, problem: Problem, seed: int) -> Predictor:
        link, unit = chain(self.link), units(problem)
        penalty, trust = _PENALTIES[-1], 0.0
        if unit.max() >= _FEWEST_UNITS:
            order = np.random.default_rng(derive_seed(seed, 5)).permutation(unit.max() + 1)
            is_held = order[unit] < _HELD_OUT * len(order)
            penalty, trust = self._tuned(problem.take(~is_held), problem.take(is_held), seed)
        ridge = link(Ridge(penalty)).train(problem, seed)
        trees = ((trust, _trees(problem, ridge, seed)),) if trust else ()
        return Chosen(link, SumOfScores(((1.0, ridge), *trees)) if trees else ridge, None)

    def choose(self, selection: Selection) -> tuple[Oracle, Leaderboard]:
        """For `compare`: itself against plain ridge."""
        candidates = {"automatic": self, f"{self.link}, ridge": chain(self.link)(Ridge())}
        log = selection.choosing
        fits = cross_fit([*candidates.values()], log, selection.seed)
        slates = {name: fit.predict(log.query) for name, fit in zip(candidates, fits, strict=True)}
        board = selection.leaderboard(candidates, slates, "automatic")
        return candidates[board.winner], board

    def _tuned(self, rows: Any, held: Any, seed: int) -> tuple[float, float]:
        tried: list[tuple[float, float, Predictor]] = []
        for penalty in _PENALTIES:
            fit = chain(self.link)(Ridge(penalty)).train(rows, seed)
            error = (held.mass @ (held.earned - expected(held, fit)) ** 2).sum()
            tried.append((error, penalty, fit))
            if error > _CLEARLY_WORSE * min(tried)[0]:
                break  # Lighter penalties would be worse still, and slower.
        _, penalty, fit = min(tried)
        left = held.earned - expected(held, fit)
        correction = expected(held, _trees(rows, fit, seed))
        trust = divide((held.mass @ (correction * left)).sum(), (held.mass @ correction**2).sum())
        return penalty, float(np.clip(trust, 0, 1))


def _trees(log: Any, ridge: Predictor, seed: int) -> Predictor:
    """Boosted trees for what ridge leaves of the rewards."""
    left = log.earned - expected(log, ridge)
    learner = BaselineBoosting() if isinstance(log.X, Candidates) else SharedBoosting()

    def fitted(action: Array) -> Predictor:
        credited = log.recast(SlotRewards, action=action, reward=left * (action != EMPTY))
        return SlotRegression()(learner).train(credited, seed)

    if left.shape == log.action.shape:
        return fitted(log.action)
    # Every slot is credited with a slate's one reward. Trees that met it several times would learn
    # it by heart, so each fit takes one slot of each row.
    turn = (np.arange(len(log))[:, None] + np.arange(log.slots)) % log.slots
    fits = (fitted(np.where(turn == each, log.action, EMPTY)) for each in range(log.slots))
    return SumOfScores(tuple((1 / log.slots, fit) for fit in fits))


def expected(log: Any, predictor: Predictor) -> Array:
    """What the predictor makes of each of the log's rewards."""
    scores = predictor.scores(evolve(log.query, allowed=None))
    return np.asarray(log.parts(in_slates(scores, log.action)))

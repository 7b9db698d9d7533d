"""The automatic policy for fixed actions: a blend of regressions, by how they predict effects."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    ChainError,
    LearnerError,
    Oracle,
    PartialLabel,
    Predictor,
    Problem,
    Query,
    Reduction,
    Regression,
    derive_seed,
    divide,
    sum_by,
)
from reductions.data.messages import warn
from reductions.data.outcomes import Chosen
from reductions.evaluation.leaderboard import Leaderboard
from reductions.evaluation.reward_model import PRIOR_ROWS, near_equal_shares, products_of
from reductions.evaluation.selection import Selection
from reductions.evaluation.spaces import LoggedOutcomes
from reductions.plugins.learners import as_oracle, cross_fit
from reductions.plugins.partial_label import Centering, PartialRegression
from reductions.registry import installed

REGRESSION = PartialRegression(weighted=True)
"""Weighting by 1/propensity makes the actions' rows alike, so the baseline's errors cancel."""

_DEFENSIVE_SHARE = 0.25
_PRIOR_SPREAD = 0.15
"""How far a weight is expected to be from an equal share, before any reward is seen."""
_LEAST_SIGNAL = 0.05
"""The least variance between actions that is assumed, as a share of their means' noise."""


def tempered(log: PartialLabel) -> PartialLabel:
    """The log with each propensity mixed with its action's share of the rows.

    No row then weighs over four times what it would if the logging had ignored the context. That
    trades a little bias for a bounded variance, so it serves learning but never evaluation.
    """
    usual = _shares(log)[log.action]
    return evolve(log, propensity=log.propensity + _DEFENSIVE_SHARE * (usual - log.propensity))


@frozen
class Blend(Oracle):
    """Each task's mean target, plus a weighted sum of the members' corrections to it."""

    members: tuple[Oracle, ...] = ()
    weights: tuple[float, ...] = ()

    @property
    def needs_interactions(self) -> bool:
        return any(member.needs_interactions for member in self.members)

    def train(self, problem: Problem, seed: int) -> Predictor:
        assert isinstance(problem, Regression)
        target, mean = problem.target, np.average(problem.target, weights=problem.mass)
        rows = np.bincount(problem.task, minlength=len(problem.tasks))
        trust = rows / (rows + PRIOR_ROWS)
        centred = evolve(problem, target=(target - mean) * trust[problem.task])
        parts = tuple(
            (weight, member.train(centred, derive_seed(seed, place)))
            for place, (weight, member) in enumerate(zip(self.weights, self.members, strict=True))
            if weight
        )
        # Every member has learned the means too, and only its departure from them is wanted.
        means = centred.best(centred.task, len(rows))
        intercepts = mean + (_reliability(centred, means, rows) - sum(self.weights)) * means
        # An action that was never tried must not look better than those that were.
        lowest = target.min() - 1e-9 * (abs(target).max() or 1)
        return Blended(np.where(rows > 0, intercepts, lowest), parts)


@frozen(eq=False)
class Blended(Predictor):
    intercepts: Array
    parts: tuple[tuple[float, Predictor], ...] = ()

    def predict(self, query: Query) -> Array:
        learned = sum(weight * part.predict(query) for weight, part in self.parts)
        return np.asarray(self.intercepts[query.task] + learned)

    def predict_grid(self, query: Query, offsets: Array) -> Array:
        learned = sum(weight * part.predict_grid(query, offsets) for weight, part in self.parts)
        return np.asarray(self.intercepts[query.task[:, None] + offsets] + learned)


def _reliability(table: Regression, means: Array, rows: Array) -> Array:
    """The share of each task's mean that is signal rather than noise, by empirical Bayes."""
    share = divide(table.mass, sum_by(table.task, table.mass, len(rows))[table.task])
    variance = np.average((table.target - means[table.task]) ** 2, weights=table.mass)
    squared_shares = sum_by(table.task, share**2, len(rows))
    noise, precision = variance * squared_shares, divide(1, squared_shares)
    spread = precision @ means**2 / precision.sum()
    usual_noise = variance * (np.count_nonzero(rows) - 1) / precision.sum()
    signal = max(spread - usual_noise, _LEAST_SIGNAL * usual_noise)
    return divide(signal, signal + noise)


@frozen(eq=False)
class Effects:
    """What the members predict out of fold, indexed ``[row, action]``, and their best blend."""

    means: Array
    members: dict[str, Array]
    weights: dict[str, float]

    @classmethod
    def of(cls, members: Mapping[str, Oracle], log: PartialLabel, seed: int) -> Effects:
        """Cross-fit the members on a centred log. One that cannot learn it is left out."""
        blends = [Blend(), *(Blend((each,), (1.0,)) for each in members.values())]
        oracles = [_Attempt(REGRESSION(blend)) for blend in blends]
        means, *fitted = cross_fit(oracles, log, seed, doing="Modelling rewards")
        predictions = {}
        for name, models in zip(members, fitted, strict=True):
            if failures := [model for model in models.models if isinstance(model, _Failure)]:
                warn([f"the portfolio goes without its member {name!r}: {failures[0].cause}"])
            else:
                predictions[name] = models.scores(log.query)
        constant = means.scores(log.query)
        weights = _weights([each - constant for each in predictions.values()], constant, log)
        return cls(constant, predictions, dict(zip(predictions, weights.tolist(), strict=True)))

    @property
    def blended(self) -> Array:
        corrections = (w * (self.members[name] - self.means) for name, w in self.weights.items())
        return sum(corrections, self.means)


def _weights(corrections: list[Array], means: Array, log: PartialLabel) -> Array:
    """Non-negative least squares on the R-loss (Nie and Wager, 2021), pulled towards equal shares.

    A correction counts only by how it sets the logged action apart from the others. So a member
    earns nothing for predicting what all actions share, however much of the reward that is.
    """
    if not corrections:
        return np.zeros(0)
    logged, shares = (np.arange(len(log)), log.action), _shares(log)
    contrasts = np.column_stack([each[logged] - each @ shares for each in corrections])
    target = log.reward - means[logged]
    weight = log.mass * shares[log.action] / log.propensity
    # Scaled to the effective number of rows, so that a few heavy ones cannot outvote the prior.
    rows = weight.sum() ** 2 / (weight @ weight)
    return near_equal_shares(products_of(contrasts, target, weight), rows, _PRIOR_SPREAD)


def _shares(log: PartialLabel) -> Array:
    return np.asarray(sum_by(log.action, log.mass, log.k) / log.mass.sum())


@frozen
class _Attempt(Oracle):
    """Returns a learner's failure instead of raising it, so that it costs only that member."""

    oracle: Oracle

    def train(self, problem: Problem, seed: int) -> Predictor:
        try:
            return self.oracle.train(problem, seed)
        except (ChainError, LearnerError) as error:
            return _Failure(str(error))


@frozen
class _Failure(Predictor):
    cause: str

    def predict(self, query: Query) -> Any:
        raise LearnerError(self.cause)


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

    outcomes: LoggedOutcomes

    needs_numbers = needs_scaling = takes_sparse = True

    def train(self, problem: Problem, seed: int) -> Predictor:
        winner, leaderboard = self.choose(Selection.on(self.outcomes, problem, seed))
        return Chosen(winner.chain, winner.train(problem, seed), leaderboard)

    def choose(self, selection: Selection) -> tuple[Any, Leaderboard]:
        """The winner, which is an oracle with a ``chain``, and the comparison."""
        return _choose(selection)


def _choose(selection: Selection) -> tuple[Candidate, Leaderboard]:
    """The blend of the members, unless another candidate is clearly better."""
    log, seed = selection.choosing, selection.seed
    members = {name: as_oracle(make()) for name, make in installed().portfolio.items()}
    # One baseline serves every candidate on these rows.
    centering = Centering().settle(log, derive_seed(seed, 3))
    centred = centering.encode(log, seed)
    effects = Effects.of(members, tempered(centred), seed)

    def regression(weights: Mapping[str, float]) -> Candidate:
        blend = Blend(tuple(members[name] for name in weights), tuple(weights.values()))
        return Candidate(centering, blend)

    scores = {_BLEND: effects.blended, "constant action": effects.means}
    candidates = {_BLEND: regression(effects.weights), "constant action": regression({})}
    for name, predicted in effects.members.items():
        scores[f"regression, {name}"] = predicted
        candidates[f"regression, {name}"] = regression({name: 1.0})
    barred = 0 if log.allowed is None else np.where(log.allowed, 0, np.inf)
    actions = {name: (each - barred).argmax(axis=1) for name, each in scores.items()}
    rewards = scores[_BLEND] + (log.reward - centred.reward)[:, None]
    board = selection.leaderboard(candidates, actions, _BLEND, rewards)
    winner = evolve(candidates[board.winner], centering=Centering())
    return winner, evolve(board, blend=tuple(effects.weights.items()))

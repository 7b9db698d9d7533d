"""The automatic policy where actions have features: a blend of models of context and action."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    Chain,
    Features,
    Interactions,
    Oracle,
    Predictor,
    Problem,
    Query,
    Reduction,
    block_slices,
    derive_seed,
)
from reductions.core.replay import with_leaves
from reductions.evaluation.leaderboard import Leaderboard
from reductions.evaluation.reward_model import products_of, stacking_weights
from reductions.evaluation.selection import Selection
from reductions.plugins.candidates import CandidateRegression
from reductions.plugins.continuous import Binning
from reductions.plugins.learners import BaselineBoosting, Network, OutOfFold, Ridge, cross_fit
from reductions.plugins.outcomes.portfolio import Blend, Blended, Portfolio
from reductions.plugins.partial_label import Centering

_BLEND = "blend"


@frozen
class SharedModel(Oracle):
    """A regression on context and action, of centred rewards."""

    binning: tuple[Binning, ...]
    """For a continuous action, the link that makes candidates of it."""
    centering: Centering
    learner: Blend

    @property
    def chain(self) -> Reduction[Any, Any]:
        return Chain([*self.binning, self.centering, CandidateRegression()])

    def train(self, problem: Problem, seed: int) -> Predictor:
        return self.chain(self.learner).train(problem, seed)


class SharedPortfolio(Portfolio):
    """The automatic choice where actions have features."""

    def choose(self, selection: Selection) -> tuple[SharedModel, Leaderboard]:
        return _choose(selection)


def _choose(selection: Selection) -> tuple[SharedModel, Leaderboard]:
    """The blend of ridge, a network and boosting, unless one of them alone is clearly better."""
    log, seed = selection.choosing, selection.seed
    binning = cast(Any, selection.outcomes).as_candidates(log, seed)
    among = binning[0].encode(log, seed) if binning else log
    centering = Centering().settle(among, derive_seed(seed, 3))
    among = centering.encode(among, seed)
    width = among.X.contexts.shape[1] + among.X.actions.shape[1]
    members = {
        "ridge": Ridge(10),
        "network": MainEffects(Network(), width),
        "boosting": MainEffects(BaselineBoosting(), width),
    }

    def model(weights: Mapping[str, float]) -> SharedModel:
        shares = tuple(weights.get(name, 0.0) for name in members)
        return SharedModel(binning, centering, Blend(tuple(members.values()), shares))

    # Every candidate is a weighting of the same fits, which score each row's actions once.
    quick = members | {"network": MainEffects(Network(networks=1), width)}
    everything = CandidateRegression()(Blend((*quick.values(),), (1.0,) * len(quick)))
    [fits] = cross_fit([everything], among, seed, doing="Modelling rewards")
    alone = [_member(fits, place) for place in range(len(members))]

    def estimates(rows: Array, slots: Array) -> Array:
        return np.column_stack([_estimates(m, among.query.take(rows), slots) for m in alone])

    logged = estimates(np.arange(len(log)), among.action)
    weights = stacking_weights(products_of(logged, among.reward, log.mass), len(log))
    blend = dict(zip(members, weights.tolist(), strict=True))
    options = {_BLEND: blend} | {f"regression, {name}": {name: 1.0} for name in members}
    candidates = {name: model(weights) for name, weights in options.items()}
    judged = selection.judged
    place, slot, _ = among.X.listed(among.rows[judged])
    scores, actions = estimates(judged[place], slot), {}
    for name, each in candidates.items():
        slots = np.zeros(len(log), dtype=np.intp)
        slots[judged] = among.X.highest(among.rows[judged], scores @ each.learner.weights)
        actions[name] = binning[0].centres[among.X.item(among.rows, slots)] if binning else slots
    board = selection.leaderboard(candidates, actions, _BLEND)
    winner = evolve(candidates[board.winner], centering=Centering())
    return winner, evolve(board, blend=tuple(blend.items()))


def _estimates(model: OutOfFold, query: Query, slots: Array) -> Array:
    def estimates(fit: Any, part: Query) -> Array:
        answers = fit.answers(Query(part.X, part.rows, 0 * part.task))
        return np.asarray(fit.reduction.estimates(answers, part.task))

    asked = Query(query.X, query.rows, slots)  # As tasks, they follow their rows to each fold.
    blocks = block_slices(len(asked), 16)  # Features are copied for each question.
    return np.concatenate([model.ask(asked.take(block), estimates) for block in blocks])


def _member(fits: OutOfFold, place: int) -> OutOfFold:
    def alone(blend: Any) -> Predictor:
        return Blended(blend.intercepts, blend.parts[place : place + 1])

    return evolve(fits, models=tuple(with_leaves(fit, alone) for fit in fits.models))


@frozen
class MainEffects(Oracle):
    """Gives a learner that finds interactions by itself only the first ``width`` features."""

    learner: Oracle
    width: int

    def train(self, problem: Problem, seed: int) -> Predictor:
        table = evolve(problem, X=_main_effects(problem.X, self.width))
        return OnMainEffects(self.learner.train(table, seed), self.width)


@frozen(eq=False)
class OnMainEffects(Predictor):
    predictor: Predictor
    width: int

    def predict(self, query: Query) -> Array:
        return self.predictor.predict(evolve(query, X=_main_effects(query.X, self.width)))


def _main_effects(X: Features, width: int) -> Features:
    return np.hstack(X.factors()) if isinstance(X, Interactions) else X[:, :width]

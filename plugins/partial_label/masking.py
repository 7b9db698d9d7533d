"""Availability, for links and learners that know nothing of it."""

from typing import Any, ClassVar, Self

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Answers,
    Array,
    Bound,
    ChainError,
    CostSensitive,
    Features,
    PartialLabel,
    Query,
    R,
    Reduction,
    settled,
    symbol,
    take_rows,
)


@frozen
class Masking(Reduction[Any, Any]):
    """Turns a problem in which rows allow only some choices into one in which they allow all.

    The mask joins the features, and a choice that a row does not allow is made as bad as its worst.
    So regret is no greater, and any chain can follow. Estimators put it before the first link that
    does not heed ``allowed``. On a problem without a mask it does nothing.

    Examples:
        >>> import reductions as rd
        >>> allowed = [["a", "b"], ["b"], ["b"]] * 20
        >>> y = rd.feedback(["a", "b", "b"] * 20, [1, 0, 1] * 20, [0.5, 1, 1] * 20, allowed=allowed)
        >>> print(rd.PolicyLearner("OffsetTree @ Costing").fit(np.zeros((60, 1)), y).chain_)
        Masking ∘ OffsetTree ∘ Costing
    """

    kinds: ClassVar[dict[Any, Any]] = {PartialLabel: PartialLabel, CostSensitive: CostSensitive}

    masked: bool = settled(False)
    lowest: float = settled(0.0)
    """The reward of an action that is not allowed."""

    respects_allowed = True

    def settle(self, problem: Any, seed: int) -> Self:
        rewards = np.unique(problem.reward) if isinstance(problem, PartialLabel) else np.zeros(1)
        # If all the rewards are equal, a lower one may yet come, so take at most 0.
        lowest = rewards[0] if len(rewards) > 1 else rewards.min(initial=0)
        return evolve(self, masked=problem.allowed is not None, lowest=float(lowest))

    def summarise(self, problem: Any) -> Any:
        return problem.extremes(problem.reward) if isinstance(problem, PartialLabel) else None

    def resettle(self, problem: Any, seed: int) -> Self:
        if problem.allowed is not None and not self.masked:
            raise ChainError(f"{self} met no allowed= in the first rows, so it can take none now")
        rewards = problem.reward if isinstance(problem, PartialLabel) else np.zeros(0)
        return evolve(self, lowest=float(rewards.min(initial=self.lowest)))

    def encode(self, problem: Any, seed: int) -> Any:
        if not self.masked:
            return problem
        X, rows = _with_mask(problem.query, problem.k)
        allowed, units = problem.allowed, problem.units.rebuilt(np.unique(problem.rows), problem.k)
        problem = evolve(problem, X=X, rows=rows, allowed=None, units=units)
        if allowed is None:
            return problem
        if isinstance(problem, CostSensitive):
            dearest = problem.costs.max(axis=1, where=allowed, initial=-np.inf, keepdims=True)
            return evolve(problem, costs=np.where(allowed, problem.costs, dearest))
        # Add a row for each barred action, with propensity 1 and the lowest reward.
        row, barred = np.nonzero(~allowed)
        return evolve(
            problem.take(np.append(np.arange(len(problem)), row)),
            action=np.append(problem.action, barred),
            reward=np.append(problem.reward, np.full(len(row), self.lowest)),
            propensity=np.append(problem.propensity, np.ones(len(row))),
        )

    def _query(self, answers: Answers) -> Query:
        query = answers.query
        return Query(*_with_mask(query, answers.k), query.task) if self.masked else query

    def decode(self, answers: Answers) -> Array:
        return answers.solutions[0].predictor.predict(self._query(answers))

    def scores(self, answers: Answers) -> Array:
        return answers.solutions[0].predictor.scores(self._query(answers))

    def bound(self, problem: Any) -> Bound:
        if problem.allowed is None or isinstance(problem, CostSensitive):
            return Bound(regret=R, source=_SOURCE)
        copies = 1 + problem.k - int(problem.options.min(initial=problem.k))
        meaning = "one more than the most actions that a row bars"
        return Bound(regret=R, mass=symbol("b", copies, meaning), source=_SOURCE)


_SOURCE = "a barred choice is no better than any that replaces it; derived here"


def _with_mask(query: Query, k: int) -> tuple[Features, Array]:
    """A column for each choice before the features, and each question's row among them."""
    from reductions.data import beside

    allowed = np.ones((len(query), k), dtype=bool) if query.allowed is None else query.allowed
    # A row has one mask, so questions about it keep sharing one row of features. Folds need that.
    rows, first, place = np.unique(query.rows, return_index=True, return_inverse=True)
    flags = allowed[first].astype(np.float32)
    return beside({"allows": flags, "context": take_rows(query.X, rows)}), place

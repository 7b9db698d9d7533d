"""A continuous action as a choice among cells, whose feature is their position."""

from typing import Any, ClassVar

import numpy as np
from attrs import evolve, field, frozen

from reductions.core import (
    Answers,
    Array,
    Bound,
    Features,
    InverseReduction,
    Oracle,
    Query,
    R,
    checks,
    settled,
)
from reductions.data import Candidates
from reductions.plugins.continuous.kind import ContinuousAction
from reductions.plugins.continuous.smoothing import (
    Windowing,
    among_windows,
    nearest_to_ends,
    window_names,
)
from reductions.plugins.partial_label import CandidateLabel
from reductions.plugins.real_values import Grid

_BUMPS = 8


@frozen
class Binning(Windowing[CandidateLabel]):
    """Cuts a continuous action's range into equal cells, and makes them candidates.

    ``Binning ∘ CandidateRegression`` is regression on the context and the action. A cell's feature
    is its standardised position. A linear learner also gets eight bumps along the range.

    Regret against the best cell is unchanged. The answer is the middle of a cell.

    Args:
        cells: How many there are.

    Examples:
        >>> import reductions as rd
        >>> dose = np.linspace(0, 8, 400)
        >>> y = rd.feedback(dose, reward=-abs(dose - 3), density=1 / 8)
        >>> policy = rd.PolicyLearner(Binning(cells=4) @ rd.CandidateRegression(), "ridge")
        >>> policy.fit(np.zeros((400, 1)), y).predict([[0]]).tolist()
        [3.0]
    """

    kinds: ClassVar[dict[Any, Any]] = {ContinuousAction: CandidateLabel}

    cells: int = field(default=32, validator=checks.several)
    bumps: bool | None = settled()

    def _bandwidth(self, extent: float) -> float:
        return extent / (2 * self.cells)

    def _centres(self, problem: ContinuousAction) -> Array:
        return Grid(problem.low, problem.high, self.cells).midpoints

    def train(self, problem: ContinuousAction, oracle: Oracle, seed: int) -> InverseReduction:
        if self.bumps is None:
            return evolve(self, bumps=oracle.needs_interactions).train(problem, oracle, seed)
        return super().train(problem, oracle, seed)

    def encode(self, problem: ContinuousAction, seed: int) -> CandidateLabel:
        problem = self.accept(problem)
        centres, width = self._centres(problem), 2 * problem.bandwidth
        log: ContinuousAction | Any
        X = self._candidates(problem.X)
        if problem.spread:
            log = among_windows(problem, centres)
        else:  # Each row is in just one.
            cell = ((problem.action - problem.low) // width).astype(np.intp).clip(0, self.cells - 1)
            log = evolve(problem, action=cell, propensity=width * problem.propensity)
        if problem.limits is not None:
            log, X = _among_own_cells(log, X, centres)
        own = {n: getattr(log, n) for n in ("action", "reward", "propensity", "group", "time")}
        names = window_names(centres) if problem.limits is None else ()
        return log.recast(CandidateLabel, X=X, k=self.cells, names=names, **own)

    def _candidates(self, X: Features) -> Candidates:
        place = (np.arange(self.cells)[:, None] + 0.5) / self.cells
        gap = (place - np.linspace(0, 1, _BUMPS if self.bumps else 0)) * (_BUMPS - 1)
        return Candidates(X, np.hstack([(place - 0.5) * 12**0.5, np.exp(-(gap**2) / 2)]))

    def _chosen(self, answers: Answers) -> Array:
        every, tried = self._candidates(answers.query.X), np.flatnonzero(self._tried)
        query = evolve(answers.query, X=Candidates(every.contexts, every.actions[tried]))
        return np.asarray(tried[evolve(answers, query=query).at(0)])

    def _scores(self, answers: Answers) -> Array:
        query = Query(self._candidates(answers.query.X), answers.query.rows, answers.query.task)
        return answers.solutions[0].predictor.scores(query)

    def bound(self, problem: ContinuousAction) -> Bound:
        return Bound(
            regret=R,
            conditions="regret is against the best cell, and the density is positive on every cell",
            source="a row's weight is unbiased for its cell's mean reward",
        )


def _among_own_cells(log: Any, X: Candidates, centres: Array) -> tuple[Any, Candidates]:
    """A row is offered only the cells that its range meets, and the outer two end where it does."""
    (first, last), half = nearest_to_ends(centres, log.limits), log.bandwidth
    cell = log.action.clip(first, last)
    start, end = (np.clip(centres[cell] + side, *log.limits.T) for side in (-half, half))
    firsts, sizes = np.zeros(len(X), np.intp), np.ones(len(X), np.intp)
    firsts[log.rows], sizes[log.rows] = first, last - first + 1
    items = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes - firsts, sizes)
    log = evolve(log, action=cell - first, propensity=log.propensity * (end - start) / (2 * half))
    return log, Candidates.from_flat(X.contexts, X.actions, sizes, items)

"""Regression on the context and a continuous action."""

from typing import Any, ClassVar, Self, cast

import numpy as np
from attrs import evolve, field, frozen

from reductions.core import (
    Answers,
    Array,
    Bound,
    Candidates,
    Decoded,
    Features,
    Hypothesis,
    Oracle,
    Problem,
    Regression,
    checks,
    settled,
)
from reductions.plugins.candidates import CandidateLabel, CandidateRegression
from reductions.plugins.continuous.kind import ContinuousAction
from reductions.plugins.continuous.smoothing import (
    Windowing,
    among_windows,
    midpoints,
    several,
    window_names,
)
from reductions.plugins.partial_label import UNCONFOUNDED

_BUMPS = 8


@frozen
class ActionRegression(Windowing[Regression]):
    """Estimates the reward of a context and a continuous action with one regressor.

    The range is cut into equal cells, which are then the candidates of a `CandidateRegression`. It
    has that bound, against the best cell. A cell's feature is its standardised position. A linear
    learner also gets eight bumps along the range, and their products with the context.

    Args:
        cells: How many there are. The answer is the middle of one.
        weighted: Weight each row by ``1/density``, which makes the bound ``√(2·cells·r)`` under
            any logging.

    Examples:
        >>> import reductions as rd
        >>> dose = np.linspace(0, 8, 400)
        >>> y = rd.feedback(dose, reward=-abs(dose - 3), density=1 / 8)
        >>> policy = rd.PolicyLearner(ActionRegression(cells=4), "ridge").fit(np.zeros((400, 1)), y)
        >>> policy.predict([[0]]).tolist()
        [3.0]
    """

    kinds: ClassVar[dict[Any, Any]] = {ContinuousAction: Regression}

    cells: int = field(default=32, validator=several)
    weighted: bool = field(default=False, validator=checks.flag)
    regression: Any = settled()
    bumps: bool = settled(False)

    def _bandwidth(self, extent: float) -> float:
        return extent / (2 * self.cells)

    def _centres(self, problem: ContinuousAction) -> Array:
        return midpoints(problem, self.cells)

    def accept(self, problem: Problem) -> ContinuousAction:
        log = super().accept(problem)
        return evolve(log, centres=tuple(self._centres(log)))

    def among_cells(self, problem: ContinuousAction) -> CandidateLabel:
        """``problem`` as a log whose candidates are the cells."""
        log: Any = (problem := self.accept(problem))
        if problem.spread:
            log = among_windows(problem, self._centres(problem))
        else:  # Each row is in just one.
            width = 2 * problem.bandwidth
            cell = ((log.action - log.low) // width).astype(np.intp).clip(0, self.cells - 1)
            log = evolve(log, action=cell, propensity=width * log.propensity)
        own = {
            name: getattr(log, name) for name in ("action", "reward", "propensity", "group", "time")
        }
        names, X = window_names(self._centres(problem)), self._candidates(log.X)
        return cast(
            CandidateLabel, log.recast(CandidateLabel, X=X, k=self.cells, names=names, **own)
        )

    def _candidates(self, X: Features) -> Candidates:
        place = (np.arange(self.cells)[:, None] + 0.5) / self.cells
        gap = (place - np.linspace(0, 1, _BUMPS * self.bumps)) * (_BUMPS - 1)
        return Candidates(X, np.hstack([(place - 0.5) * 12**0.5, np.exp(-(gap**2) / 2)]))

    def train(self, problem: ContinuousAction, oracle: Oracle, seed: int) -> Decoded:
        link = self if self.regression else evolve(self, bumps=oracle.needs_interactions)
        regression = self.regression or CandidateRegression(self.weighted)
        inner = regression.train(link.among_cells(problem), oracle, seed)
        return Decoded(evolve(link, regression=inner.reduction), problem.k, inner.solutions)

    def resettle(self, problem: ContinuousAction, seed: int) -> Self:
        return evolve(self, regression=self.regression.resettle(self.among_cells(problem), seed))

    def decode(self, answers: Answers) -> Array:
        query = evolve(answers.query, X=self._candidates(answers.query.X))
        return np.asarray(self.centres[self.regression.decode(evolve(answers, query=query))])

    def bound(self, problem: ContinuousAction) -> Bound:
        bound = CandidateRegression(self.weighted).bound(self.among_cells(problem))
        even = Hypothesis(
            "the density is even within a cell; weighted=True does without this",
            lambda log: UNCONFOUNDED.test(self.among_cells(log)),
        )
        conditions = ("regret is against the best cell", *bound.conditions)
        return evolve(bound, conditions=conditions, assumes=() if self.weighted else even)

"""One regression over contexts and candidates."""

from typing import Any, ClassVar

import numpy as np
from attrs import field, frozen

from reductions.core import Answers, Array, Bound, M, R, Regression, checks, sqrt, symbol
from reductions.plugins.candidates.scoring import LIST_INDEPENDENT, CandidateScoring, largest_mean
from reductions.plugins.partial_label import UNCONFOUNDED, CandidateLabel


@frozen
class CandidateRegression(CandidateScoring[Regression]):
    """Estimates the reward of a context and an action with one regressor, and takes the highest.

    An action that training never met is scored by its features, though the bound says nothing of
    it. ``reg ≤ √(2·E[1/p_min]·r)``, where ``p_min`` is a row's least logging probability. The
    argument is that of ``PartialRegression``, made for each row's own candidates.

    Args:
        weighted: Weight each row by ``1/propensity``. The constant is then ``2·E[K]``, for ``K``
            candidates a row, under any logging.
        interactions: Whether the learner also gets every product of a context's feature with an
            action's. By default linear learners do, since they could not personalise without.

    Examples:
        The reward is the product of the two features, and the action of size 3 is new:

        >>> import reductions as rd
        >>> X = rd.Candidates([[-1], [-1], [1], [1]], actions=[[-1], [1]])
        >>> y = rd.feedback([0, 1, 0, 1], [1, -1, -1, 1], propensity=0.5)
        >>> policy = rd.PolicyLearner(CandidateRegression(), "ridge").fit(X, y)
        >>> policy.predict(rd.Candidates([[-1], [1]], actions=[[-1], [1], [3]])).tolist()
        [0, 2]
    """

    kinds: ClassVar[dict[Any, Any]] = {CandidateLabel: Regression}

    weighted: bool = field(default=False, validator=checks.flag)

    def encode(self, problem: CandidateLabel, seed: int) -> Regression:
        X, rows = problem.X, problem.rows
        return problem.recast(
            Regression,
            X=self._layout(X).features(X, rows, X.item(rows, problem.action)),
            rows=np.arange(len(problem)),
            units=self._layout(X).units(problem.units.rebuilt(rows)),
            mass=problem.mass / problem.propensity if self.weighted else problem.mass,
            target=problem.reward,
        )

    def estimates(self, answers: Answers, actions: Array) -> Array:
        """The estimated reward of each row of ``answers``, if it took its slot in ``actions``."""
        X, rows = answers.query.X, answers.query.rows
        return answers.about(self._layout(X).features(X, rows, X.item(rows, actions))).at(0)

    def _listed_scores(self, answers: Answers) -> Array:
        place, slot, _ = answers.query.X.listed(answers.query.rows)
        return self.estimates(answers.take(place), slot)

    def bound(self, problem: CandidateLabel) -> Bound:
        source = "the Offset Tree appendix, Theorem 3.1, for each row's candidates; derived here"
        if self.weighted:
            size = largest_mean(problem, problem.options)
            return Bound(
                regret=sqrt(2 * M * R),
                mass=symbol("E[K]", size, "the mean number of candidates"),
                conditions="every candidate has a positive logging probability",
                source=source,
                assumes=LIST_INDEPENDENT,
            )
        cell, cells = problem.cells()
        least = np.ones(cells)
        np.minimum.at(least, cell, problem.propensity)
        rarity = largest_mean(problem, 1 / least[cell])
        meaning = "the mean inverse of a row's least logging probability"
        return Bound(
            regret=sqrt(2 * symbol("E[1/p_min]", rarity, meaning) * M * R),
            source=source,
            assumes=(LIST_INDEPENDENT, UNCONFOUNDED),
        )

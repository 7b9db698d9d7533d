"""A few candidates that recur, as fixed actions."""

from typing import Any, ClassVar, Self

import numpy as np
from attrs import evolve, frozen

from reductions import core
from reductions.core import Answers, Array, Bound, PartialLabel, Query, R, Reduction, settled
from reductions.data import Candidates
from reductions.data.labels import factorized, places_of
from reductions.plugins.partial_label import CandidateLabel

_MOST_ACTIONS = 100


@frozen
class ByName(Reduction[CandidateLabel, PartialLabel]):
    """Knows candidates by their labels alone, so that rules can name them.

    Each row's list becomes a mask. An action that training never met ranks last.
    """

    kinds: ClassVar[dict[Any, Any]] = {CandidateLabel: PartialLabel}

    labels: Any = settled()
    features: Any = settled()
    """If the labels are only row numbers, a sum of each row's features, by which to check them."""

    def settle(self, problem: CandidateLabel, seed: int) -> Self:
        if len(labels := problem.X.distinct_labels) > _MOST_ACTIONS:
            raise core.ChainError(
                f"rules name their actions, so they take at most {_MOST_ACTIONS} different "
                f"candidates, not {len(labels):,}; train another learner, and see rd.describe "
                "(reductions describe) for the rules that come closest to it"
            )
        is_numbered = labels.dtype.kind in "iu" and len(labels) == len(problem.X.labels)
        return evolve(self, labels=labels, features=_sums(problem.X) if is_numbered else None)

    def _actions(self, X: Candidates) -> Array:
        """The number of each row of the table of actions, or −1."""
        action = places_of(X.labels, self.labels)
        if self.features is not None and len(factorized(X.labels)[1]) == len(action):
            is_other = ~np.isclose(_sums(X), self.features[action]) & (action >= 0)
            for label in X.labels[is_other][:1].tolist():
                raise core.InputError(
                    f"these rules know their actions by number, but action {label} has other "
                    "features than in training; train and predict with a table that names them"
                )
        return action

    def inner_query(self, query: Query) -> Query:
        """The same questions, about the contexts and the actions that each was offered."""
        place, _, item = query.X.listed(query.rows)
        allowed = np.zeros((len(query), len(self.labels) + 1), dtype=bool)
        allowed[place, self._actions(query.X)[item]] = True
        allowed = allowed[:, :-1] | ~allowed[:, :-1].any(axis=1, keepdims=True)
        return Query(query.X.contexts, query.rows, query.task, allowed)

    def encode(self, problem: CandidateLabel, seed: int) -> PartialLabel:
        X, names = problem.X, [*map(str, self.labels)]
        return problem.recast(
            PartialLabel,
            X=X.contexts,
            k=len(names),
            names=core.Names(len(names), names.__getitem__),
            action=self._actions(X)[X.item(problem.rows, problem.action)],
            allowed=None if X.offers_all else self.inner_query(problem.query).allowed,
            **{name: getattr(problem, name) for name in ("reward", "propensity", "group", "time")},
        )

    def scores(self, answers: Answers) -> Array:
        query, table = answers.query, np.full((len(answers), answers.k), -np.inf)
        known = answers.solutions[0].predictor.scores(self.inner_query(query))
        lowest = known.min(axis=1, where=known > -np.inf, initial=np.inf, keepdims=True)
        known = np.hstack([known, lowest - 1e-6 * (1 + abs(lowest))])
        place, slot, item = query.X.listed(query.rows)
        table[place, slot] = known[place, self._actions(query.X)[item]]
        return table

    def decode(self, answers: Answers) -> Array:
        return np.asarray(answers.query.X.ranked(answers.query.rows, self.scores(answers))[:, 0])

    def bound(self, problem: CandidateLabel) -> Bound:
        return Bound(
            regret=R,
            conditions="a reward follows the context and the action's label",
            source="the two problems have the same losses",
        )


def _sums(X: Candidates) -> Array:
    return np.asarray(X.actions @ np.sqrt(np.arange(2.0, 2 + X.actions.shape[1])))

"""Regression on one reward for the whole slate, by a model that is a sum over the slots."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
from attrs import field, frozen

from reductions import core
from reductions.core import Answers, Array, Bound, M, Query, R, Regression, checks, sqrt, symbol
from reductions.data import Candidates
from reductions.plugins.slates.assignment import EMPTY
from reductions.plugins.slates.kinds import ADDITIVE, UNCONFOUNDED, SlateReward, distinct_rows
from reductions.plugins.slates.scoring import SlateScoring, every_pair, pairs, units_in_slots


@frozen(eq=False, kw_only=True, repr=False)
class SumRegression(core.Pointwise):
    """Answer a table of slots × actions, and pay the squared error of its sum over a row's slate.

    Args:
        action: The slate, indexed ``[row, slot]``.
        target: What the sum is to be.
        layout: How a learner is given the features of a context and a slate.
    """

    kind = "sum-regression"
    action: Array
    target: Array
    layout: Any = field(default=None, metadata=core.SETTING)

    def loss(self, answers: Array) -> Array:
        return np.asarray((in_slates(answers, self.action).sum(axis=1) - self.target) ** 2)

    def excess(self, answers: Array, best: Array) -> Array:
        return np.asarray(in_slates(answers - best, self.action).sum(axis=1) ** 2)

    def best(self, cell: Array, cells: int) -> Array:
        slots = self.action.shape[1]
        row, slot = (self.action != EMPTY).nonzero()
        place = (cell[row] * slots + slot) * self.k + self.action[row, slot]
        moments = core.sum_by(place, (self.mass * self.target)[row], cells * slots * self.k)
        inverse = _pseudoinverse(_second_moments(self, cell, cells))
        return np.asarray(inverse @ moments.reshape(cells, -1, 1)).reshape(cells, slots, self.k)

    @classmethod
    def possible_answers(cls, k: int) -> None:
        """They are real numbers, whatever ``k`` is."""

    @classmethod
    def draw(cls, context: Array, k: int, rng: np.random.Generator) -> Mapping[str, Array]:
        slates = rng.random((len(context), k)).argsort(axis=1)[:, :2]
        return {"action": slates, "target": rng.random(len(context))}

    @classmethod
    def size_of(cls, distribution: core.Distribution) -> int:
        return distribution.k or int(distribution.columns["action"].max()) + 1

    def supervision(self) -> object:
        """A learner regresses on the sum of the slots' features."""
        from reductions.plugins.learners import Supervision

        X, slots = _as_candidates(self.X, self.k), self.action.shape[1]
        row, slot = (self.action != EMPTY).nonzero()
        item = X.item(self.rows[row], self.action[row, slot])
        table, places = pairs(X, item, slot, slots, crossed=True)
        each = np.arange(len(self))
        summed = Candidates(X.contexts, _summed(table.actions, row, places, max(len(self), 1)))
        features = self.layout.features(summed, self.rows, each)
        units = self.layout.units(units_in_slots(self.units.rebuilt(self.rows), 1, slots, True))
        problem = self.recast(Regression, X=features, rows=each, units=units, target=self.target)
        return Supervision(problem, readout=partial(EachPair, self.layout, slots, self.k))


def in_slates(tables: Array, slates: Array) -> Array:
    """What each row's table of slots × actions has for its slate, with 0 for an empty slot."""
    return np.where(slates == EMPTY, 0, np.take_along_axis(tables, slates[..., None], 2)[..., 0])


def _second_moments(problem: Any, cell: Array, cells: int) -> Array:
    """Each cell's sum of ``mass · 1_s 1_sᵀ``, where ``1_s`` flags the pairs of slot and action."""
    action, width = problem.action, problem.action.shape[1] * problem.k
    checks.size(float(cells) * width**2, "the moments of every slot and action")
    pair, mass = np.arange(0, width, problem.k) + action.clip(0), (action != EMPTY) * 1.0
    place = (cell[:, None, None] * width + pair[:, :, None]) * width + pair[:, None]
    mass = problem.mass[:, None, None] * mass[:, :, None] * mass[:, None]
    return core.sum_by(place.ravel(), mass.ravel(), cells * width**2).reshape(cells, width, width)


def _pseudoinverse(moments: Array) -> Array:
    return np.asarray(np.linalg.pinv(moments, 1e-12, hermitian=True))


def _as_candidates(X: core.Features, k: int) -> Candidates:
    """A fixed action's only feature is that it is itself."""
    if isinstance(X, Candidates):
        return X
    if k <= 16:
        return Candidates(X, np.eye(k))
    from scipy import sparse

    return Candidates(X, sparse.identity(k, format="csr"))


def _summed(table: core.Features, into: Array, rows: Array, count: int) -> core.Features:
    """So many sums. Each of ``rows`` of the table is added to its one of ``into``."""
    if not core.is_sparse(table):
        return core.sum_by(into, table[rows], count)
    from scipy import sparse

    return sparse.csr_matrix((np.ones(len(rows)), (into, rows)), (count, table.shape[0])) @ table


@frozen(eq=False)
class EachPair(core.Predictor):
    """Splits a regressor's estimate of a slate among the slots, by asking about each alone."""

    layout: Any
    slots: int
    k: int
    regressor: core.Predictor

    def predict(self, query: Query) -> Array:
        X, is_linear = query.X, getattr(self.regressor, "is_affine", False)
        if not (is_linear and isinstance(X, np.ndarray) and not query.task.any()):
            return self._tables(query)
        # For fixed actions it is affine in the context, so a few contexts give it for all.
        probes = np.eye(X.shape[1] + 1, X.shape[1], -1)
        if len(probes) >= len(query):
            return self._tables(query)
        at = self._tables(Query.of(probes))
        return np.asarray(at[0] + np.tensordot(X[query.rows], at[1:] - at[0], 1))

    def _tables(self, query: Query) -> Array:
        X, each = _as_candidates(query.X, self.k), np.arange(len(query))
        place, slot, action, item = every_pair(X, query.rows, self.slots)
        table, places = pairs(X, item, slot, self.slots, crossed=True)
        nothing = Candidates(X.contexts, 0 * table.actions[:1])
        # What the context alone adds is counted in every slot, but must count once.
        spare = self._asked(nothing, query, 0 * each) * (1 - 1 / self.slots)
        answers = np.zeros((len(query), self.slots, X.longest))
        answers[place, slot, action] = self._asked(table, query.take(place), places) - spare[place]
        return answers

    def _asked(self, X: Candidates, query: Query, item: Array) -> Array:
        features = self.layout.features(X, query.rows, item)
        return self.regressor.predict(Query(features, np.arange(len(query)), query.task))


@frozen
class AdditiveRegression(SlateScoring[SlateReward, SumRegression]):
    """Regresses a slate's reward on the sum of its slots' features, and takes the best assignment.

    A linear learner then fits a sum over the slots. Any other is asked about each slot alone.

    ``reg ≤ √(D·r)``, where ``D`` is the largest ``(1_s − 1_t)ᵀΓ⁺(1_s − 1_t)`` of two slates,
    ``1_s`` flags the pairs of slot and action in ``s``, and ``Γ`` is the mean of ``1_s 1_sᵀ`` under
    logging. For ``L`` slots drawn uniformly from ``k > L`` actions, ``D`` is
    ``2(k−1)(L + min(L, k−L)/(k−L))``. It is derived here by Cauchy–Schwarz, and is tight.

    Examples:
        >>> import reductions as rd
        >>> y = rd.feedback([["hat", "map"], ["map", "hat"]], [10, 14], [[0.5, 1]] * 2)
        >>> rd.Model(AdditiveRegression(), "ridge").fit([[0], [0]], y).predict([[0]]).tolist()
        [['map', 'hat']]
    """

    kinds: ClassVar[dict[Any, Any]] = {SlateReward: SumRegression}

    def encode(self, problem: SlateReward, seed: int) -> SumRegression:
        return problem.recast(
            SumRegression, action=problem.action, target=problem.reward, layout=self.layout
        )

    def _tables(self, problem: SlateReward, crossed: bool) -> Candidates:
        X, none = _as_candidates(problem.X, problem.k), problem.rows[:0]
        return pairs(X, none, none, problem.slots, crossed=True)[0]

    def _estimates(self, answers: Answers) -> Array:
        return answers.at(0)[:, :, : answers.k]

    def bound(self, problem: SlateReward) -> Bound:
        meaning = "how far two slates can differ for a unit of squared error under logging"
        return Bound(
            regret=sqrt(symbol("D", _widest_gap(problem), meaning, measured=True) * M * R),
            conditions=(ADDITIVE, "every slate has a positive logging probability"),
            source="Cauchy–Schwarz in the logging policy's second moments; derived here",
            assumes=UNCONFOUNDED,
        )


def _widest_gap(problem: SlateReward) -> float:
    """``D``, over the slates that are logged in any one cell."""
    occupied, cell = np.unique(problem.cells()[0], return_inverse=True)
    moments = _second_moments(problem, cell, len(occupied))
    moments /= core.sum_by(cell, problem.mass, len(occupied)).clip(1e-300)[:, None, None]
    # The audit's copies of a problem have the same moments, and so the same gaps.
    unlike = np.unique(moments.reshape(len(occupied), -1 if len(problem) else 0), True, axis=0)[1]
    first, widest = distinct_rows(cell, problem.action)[0], 0.0
    for each in unlike:
        slates = problem.action[first[cell[first] == each]]
        checks.size(40.0 * len(slates) ** 2, f"the gaps between {len(slates):,} slates")
        flags = (slates[:, :, None] == np.arange(problem.k)).reshape(len(slates), -1)
        products = flags @ _pseudoinverse(moments[each]) @ flags.T
        own = products.diagonal()
        widest = max(widest, (own[:, None] + own - 2 * products).max())
    return widest

"""Regression on the reward of each slot."""

from typing import Any, ClassVar

import numpy as np
from attrs import frozen

from reductions import core
from reductions.core import Answers, Array, Bound, M, R, Regression, sqrt, symbol
from reductions.data import Candidates
from reductions.plugins.slates.assignment import EMPTY
from reductions.plugins.slates.kinds import ADDITIVE, UNCONFOUNDED, SlotRewards
from reductions.plugins.slates.scoring import (
    SlateScoring,
    every_pair,
    in_slots,
    pairs,
    units_in_slots,
)


@frozen
class SlotRegression(SlateScoring[SlotRewards, Regression]):
    """Estimates the reward of each action in each slot, and takes the best assignment.

    Each fixed action has a regressor, and candidates share one. The slot is a feature.

    With ``L`` slots and least marginal propensity ``p_min``, ``reg ≤ L·√(2r/p_min)``: a slate that
    is worse than the best one is taken only if some of their ``2L`` estimates are wrong. It is
    derived here, and is tight under uniform logging.

    Examples:
        Both items do best in the first slot, but the hat loses less by coming second:

        >>> import reductions as rd
        >>> y = rd.feedback([["hat", "map"], ["map", "hat"]], [[9, 1], [8, 6]], [[0.5, 1]] * 2)
        >>> rd.Model(SlotRegression(), "table").fit([[0], [0]], y).predict([[0]]).tolist()
        [['map', 'hat']]
    """

    kinds: ClassVar[dict[Any, Any]] = {SlotRewards: Regression}

    def encode(self, problem: SlotRewards, seed: int) -> Regression:
        row, slot = (problem.action != EMPTY).nonzero()
        X, rows, action = problem.X, problem.rows[row], problem.action[row, slot]
        is_fixed = not isinstance(X, Candidates)
        units = problem.units.rebuilt(rows)
        units = units_in_slots(units, 0 if is_fixed else 1, self.slots, self.layout.crossed)
        shown = problem.recast(
            Regression,
            X=self._features(X, rows, slot, None if is_fixed else X.item(rows, action)),
            rows=np.arange(len(row)),
            units=units if is_fixed else self.layout.units(units),
            task=problem.task[row],
            mass=problem.mass[row],
            target=problem.reward[row, slot],
        )
        if not is_fixed:
            return shown
        names = core.Names(problem.k, problem.name)
        return shown.branch(Regression, names, into=action, target=shown.target)

    def _features(self, X: Any, rows: Array, slot: Array, item: Array | None) -> core.Features:
        if item is None:
            return in_slots(core.gather(X, rows), slot, self.slots, self.layout.crossed)
        table, places = pairs(X, item, slot, self.slots, self.layout.crossed)
        return self.layout.features(table, rows, places)

    def _tables(self, problem: SlotRewards, crossed: bool) -> Candidates:
        if not isinstance(problem.X, Candidates):
            return Candidates(problem.X, np.zeros((1, 0)))
        return pairs(problem.X, problem.rows[:0], problem.rows[:0], problem.slots, crossed)[0]

    def _estimates(self, answers: Answers) -> Array:
        X, rows, shape = answers.query.X, answers.query.rows, (len(answers), self.slots, answers.k)
        if not isinstance(X, Candidates):
            place, slot = np.indices(shape[:2]).reshape(2, -1)
            features = self._features(X, rows[place], slot, None)
            return answers.take(place).about(features).all().reshape(shape)
        place, slot, action, item = every_pair(X, rows, self.slots)
        features, estimates = self._features(X, rows[place], slot, item), np.zeros(shape)
        estimates[place, slot, action] = answers.take(place).about(features).at(0)
        return estimates

    def bound(self, problem: SlotRewards) -> Bound:
        # A slot's chance with those before it is at most its marginal, so it may stand in.
        meaning = "the least marginal propensity"
        least = symbol("p_min", problem.chance.min(initial=1), meaning, measured=True)
        slots = symbol("L", problem.slots, "the number of slots", measured=True)
        return Bound(
            regret=sqrt(2 * slots / least * M * R),
            mass=slots,
            conditions=ADDITIVE,
            source="the argument for PartialRegression, in every slot at once; derived here",
            assumes=UNCONFOUNDED,
        )

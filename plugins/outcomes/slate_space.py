"""How a log of slates is evaluated: as one of single decisions, with a row for each filled slot.

A slot's row has its share of the slate's mass, and its reward is scaled up to match. So the mean is
that of the slates, and each estimator is a choice of importance weights for those rows.
"""

from __future__ import annotations

from functools import cached_property, partial
from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    Names,
    Oracle,
    PartialLabel,
    Regression,
    as_incremental,
    block_slices,
    divide,
    groups,
)
from reductions.core.replay import train_in_passes
from reductions.data import Candidates
from reductions.data.fingerprint import mixed
from reductions.data.summaries import First, stacked
from reductions.evaluation.decisions import Decisions
from reductions.evaluation.log import Log, Part
from reductions.evaluation.spaces import Space
from reductions.plugins.slates import AdditiveRegression, SlotRegression, SlotRewards, best_slates
from reductions.plugins.slates.assignment import EMPTY
from reductions.plugins.slates.kinds import open_to
from reductions.plugins.slates.weights import Weights, weights_for


@frozen(eq=False)
class _Credited(Decisions):
    """Two policies differ in a slot if they do in any that its reward is credited to."""

    slates: Any = None
    """For each row, the policy's actions in those slots."""

    def beyond(self, other: Any) -> Decisions:
        differs = (self.slates != other.slates).any(axis=1)
        return evolve(self, shares=1.0 * differs, of_logged=self.of_logged * differs)


@frozen(eq=False, slots=False)
class SlateSpace(Space):
    """An action of its ``log`` is a pair: ``slot · k + action``."""

    has_same_actions = False

    slates: Any
    weights: Weights

    @classmethod
    def of(cls, slates: Any) -> SlateSpace:
        row, slot = (slates.action != EMPTY).nonzero()
        weights, k = weights_for(slates), slates.k
        own = slates.take(row)
        log = own.recast(
            PartialLabel,
            action=slot * k + slates.action[row, slot],
            reward=scaled_rewards(slates.action, slates.reward)[row, slot],
            propensity=weights.chance[row, slot],
            mass=own.mass / np.bincount(row)[row],
            group=own.group,
            k=slates.slots * k,
            names=Names(slates.slots * k, lambda n: f"{slates.name(n % k)} in slot {n // k + 1}"),
        )
        return (OfferedSlates if isinstance(slates.X, Candidates) else cls)(log, slates, weights)

    @cached_property
    def _filled(self) -> tuple[Array, ...]:
        return np.nonzero(self.slates.action != EMPTY)

    @property
    def owner(self) -> Array:
        return self._filled[0]

    @property
    def decided_mass(self) -> Array:
        return np.asarray((self.slates if self.weights.credited.all() else self.log).mass)

    @property
    def assumption(self) -> str:
        return self.weights.assumption

    def options(self, taken: Array) -> Array:
        return np.asarray(self.weights.options[self._filled])

    def regression(self, log: Any, is_crossed: bool) -> Regression:
        slot, action = np.divmod(log.action[:, None], self.slates.k)
        is_own = slot == np.arange(self.slates.slots)
        shown = {"action": np.where(is_own, action, EMPTY), "reward": log.reward[:, None] * is_own}
        alone = log.recast(SlotRewards, k=self.slates.k, names=(), **shown)
        return SlotRegression().laid_out(alone, is_crossed).encode(alone, 0)

    def decisions(self, answers: Array) -> Decisions:
        (row, slot), weight = self._filled, self.weights.of(answers)[self._filled]
        is_credited = self.weights.credited[slot] & (self.slates.action != EMPTY)[row]
        return _Credited(
            np.arange(len(row)),
            slot * self.slates.k + answers[row, slot],
            np.ones(len(row)),
            weight * self.log.propensity,
            np.where(is_credited, answers[row], EMPTY),
        )

    def constant(self, value: Array, is_common: Array, keys: Array) -> tuple[Decisions, str, int]:
        """The weights are exact, and one drawn slate a row stands for all their predictions."""
        log, drawn = self.slates, []
        seeds = mixed(keys[np.flatnonzero(np.diff(self.owner, prepend=-1))])
        pairs = np.arange(log.slots * log.k, dtype=np.uint64).reshape(log.slots, log.k)
        for rows in block_slices(len(log), pairs.size):
            is_open = open_to(log.query.take(rows), log.slots, log.k)
            scores = mixed(seeds[rows, None, None] + pairs) / 2.0**64
            is_open = is_open & (log.action[rows] != EMPTY)[..., None]
            drawn.append(best_slates(np.where(is_open, scores, -np.inf)))
        found = self.decisions(np.concatenate(drawn))
        if (weights := self.weights.of_uniform) is not None:
            found = evolve(found, of_logged=weights[self._filled] * self.log.propensity)
        return found, "a random slate", 1


class OfferedSlates(SlateSpace):
    @staticmethod
    def covered(is_logged: Array) -> Array:
        return np.ones(len(is_logged), dtype=bool)


def scaled_rewards(action: Array, reward: Array) -> Array:
    """By row and slot, such that a row's mean, with or without its empty slots, is its total."""
    if reward.ndim == 1:
        return np.broadcast_to(reward[:, None], action.shape)
    filled, total = action != EMPTY, reward.sum(axis=1, keepdims=True)
    return np.asarray(np.where(filled, reward * filled.sum(axis=1, keepdims=True), total))


def additive_rewards(log: Log, learner: Oracle, seed: int) -> Any:
    """Cross-fitted predictions for one reward a slate. Each slot's is its share, scaled up."""

    def training(fold: int, part: Any) -> Any:
        own = divide(part.pooled(part.fold), part.pooled(np.ones(len(part.fold))))
        return part.space.slates.take(own < fold if log.is_in_order and fold else own != fold)

    def fitted(fold: int) -> Any:
        link, rows = AdditiveRegression(), partial(training, fold)
        first = log.total(lambda part: First(rows(part))).value
        if log.batches.whole:
            return link(learner).train(first, seed)

        def total(function: Any) -> Any:
            return log.total(lambda part: function(rows(part), 0))

        empty = first.take(np.arange(0))
        return train_in_passes(link, as_incremental(learner), empty, total, seed, stacked)

    models = [*map(fitted, log.folds)]

    def predicted(part: Part, rows: Array, actions: Array) -> Array:
        space: Any = part.space
        found, slates = np.zeros(len(rows)), space.slates
        for fold, own in groups(part.fold[rows]):
            for block in block_slices(len(own), slates.slots * slates.k):
                at = own[block]
                owners, place = np.unique(space.owner[rows[at]], return_inverse=True)
                scores = models[fold].scores(slates.query.take(owners))
                found[at] = scores[place, *np.divmod(actions[at], slates.k)]
        return np.asarray(found * np.bincount(space.owner)[space.owner[rows]])

    return predicted

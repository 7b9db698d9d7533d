"""The doubly robust estimator of a policy's value, of which the other methods are special cases."""

from __future__ import annotations

from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from attrs import Factory, field, frozen

from reductions.core import Array, PartialLabel, divide, sum_by
from reductions.evaluation.decisions import Decisions
from reductions.evaluation.estimator import (
    Estimator,
    Evidence,
    Weights,
    distances,
    effective_size,
    usual_rewards,
)
from reductions.evaluation.intervals import RowScores, Sample
from reductions.evaluation.predicted_rewards import GivenRewards, Rewards
from reductions.evaluation.spaces import Space
from reductions.evaluation.support import Logging
from reductions.plugins.learners import units

CELLS_FOR_MEANS = 2_000_000
"""Predictions from which each action's mean is taken, only to pick the best constant action."""


def _as_rewards(predicted: Any) -> Rewards | None:
    return GivenRewards(predicted) if isinstance(predicted, np.ndarray) else predicted


@frozen(eq=False, slots=False)
class DoublyRobustEstimator(Estimator[Decisions]):
    """Scores any policy on a log, given predicted rewards that did not see the row's own.

    A row needs only the predictions for its logged action and for those that the policy takes.
    Predicting 0 gives inverse propensity scoring, and predicting the policy's own weighted mean
    reward gives the self-normalised estimator.
    """

    log: PartialLabel
    predicted: Rewards | None = field(converter=_as_rewards)
    """Or a table indexed ``[row, action]``, or ``None`` to self-normalise."""
    reward_range: tuple[float, float]
    clip: float = np.inf
    possible: tuple[float, float] = (-np.inf, np.inf)
    """What a value is known to lie within. The rewards that happened to be logged prove nothing."""
    space: Space = field(default=Factory(lambda self: Space(self.log), takes_self=True))
    _known: WeakKeyDictionary[Decisions, Array] = field(factory=WeakKeyDictionary, init=False)

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(self.log.mass, None if self.log.group is None else units(self.log))

    @property
    def groups(self) -> int | None:
        return None if self.log.group is None else self.sample.size

    @cached_property
    def logging(self) -> Logging:
        return Logging.of(self.log, self.sample, self.space.taken)

    def scores(self, policy: Decisions, beside: Decisions | None = None) -> RowScores:
        """Doubts are only of where the policy differs from ``beside``."""
        predicted, correction = self._terms(policy)
        values = self.sample.pooled(policy.by_row(policy.shares * predicted) + correction)
        part = policy if beside is None else policy.beyond(beside)
        support, mean = self.logging.support(part, self.clip), self.sample.mean
        usual = divide(mean(part.by_row(part.shares * predicted)), mean(part.by_row(part.shares)))
        low, high = self.reward_range
        reach = np.array([max(usual - low, 0), max(high - usual, 0)])
        least, most = values.mean() + support.heaviest * reach * [-1, 1]
        # A prediction that no reward could correct may be wrong by as much as the range allows.
        down, up = (
            self.sample.pooled(part.by_row(support.unsupported * room.clip(min=0))) + anywhere
            for room, anywhere in zip(
                (predicted - low, high - predicted), support.unplaced * reach, strict=True
            )
        )
        return RowScores(values, (least, most), (down, up))

    def logging_scores(self) -> RowScores:
        return self.sample.scores(self.log.reward, *self.reward_range)

    def difference(self, policy: Decisions, other: Decisions | None) -> RowScores | None:
        if other is None:
            is_same = np.allclose(self.logging.weights(policy), 1)
            return None if is_same else self.scores(policy) - self.logging_scores()
        if np.allclose(policy.by_row(policy.beyond(other).shares), 0):
            return None
        return self.scores(policy, other) - self.scores(other, policy)

    def apart(self, policy: Decisions, other: Decisions) -> RowScores:
        return self.sample.scores(policy.by_row(policy.beyond(other).shares), 0, 1)

    def constant(self) -> tuple[Decisions, str, int]:
        return self.space.constant(self.action_values)

    def has_matches(self, policy: Decisions) -> bool:
        return bool(self.logging.weights(policy).any())

    def unlogged(self, policy: Decisions) -> list[str]:
        actions = np.unique(policy.actions[self.logging.unlogged(policy) > 0])
        return [self.log.name(int(action)) for action in actions]

    def evidence(self, policy: Decisions) -> Evidence:
        log, logging, sample = self.log, self.logging, self.sample
        weight, support = logging.weights(policy), logging.support(policy, self.clip)
        unlogged = sample.mean(policy.by_row(logging.unlogged(policy)))
        distance, mass = distances(log, usual_rewards(log)), log.mass / log.mass.mean()
        return Evidence(
            rows=len(log),
            matched=int(np.count_nonzero(weight)),
            effective_size=effective_size(sample.totals(weight.clip(max=self.clip))),
            clip=self.clip,
            clipped=int(np.count_nonzero(weight > self.clip)),
            weights=Weights.of(weight),
            counted=Weights.of(mass * weight),
            possible=Weights.of(mass / log.propensity),
            has_sample_weight=bool(np.ptp(mass)),
            allowed_for=support.weight,
            shortfall=logging.shortfall(policy, weight),
            unlogged_actions=self.unlogged(policy),
            unlogged=unlogged,
            rare=sample.mean(policy.by_row(support.unsupported)) - unlogged,
            unplaced=support.unplaced if logging.missing else 0.0,
            unusual=int(np.count_nonzero(distance[weight > 0])),
            telling=effective_size(sample.totals(weight.clip(max=self.clip) * distance)),
            estimated=log.estimated,
            groups=self.groups,
            effective_groups=effective_size(sample.totals(1.0)),
            is_normalised=self.predicted is None,
            bandwidth=self.space.bandwidth,
        )

    def modelled_value(self, policy: Decisions) -> float:
        return self.sample.mean(policy.by_row(policy.shares * self._terms(policy)[0]))

    def action_values(self) -> Array:
        """The estimated value of taking each action where it is allowed, or −∞ if none took it."""
        log, mass = self.log, self.log.mass / self.log.mass.sum()
        weight = mass * (1 / log.propensity).clip(max=self.clip)
        total = sum_by(log.action, weight, log.k)
        if self.predicted is None:
            value = divide(sum_by(log.action, weight * log.reward, log.k), total)
        else:
            rows = np.arange(len(log))
            if (enough := CELLS_FOR_MEANS // log.k + 1) < len(log):  # Drawn evenly by mass.
                rows = np.searchsorted(mass.cumsum(), (np.arange(enough) + 0.5) / enough)
            share = mass if len(rows) == len(log) else None
            modelled = np.average(self.predicted.table(rows), axis=0, weights=share)
            offered = 1.0 if log.allowed is None else mass @ log.allowed
            value = modelled + divide(sum_by(log.action, weight * self._surprise, log.k), offered)
        return np.where(total > 0, value, -np.inf)

    @cached_property
    def _surprise(self) -> Array:
        assert self.predicted is not None
        return self.log.reward - self.predicted.at(np.arange(len(self.log)), self.log.action)

    def _terms(self, policy: Decisions) -> tuple[Array, Array]:
        """The prediction for each entry of the policy, and each row's correction."""
        weight, reward = self.logging.weights(policy).clip(max=self.clip), self.log.reward
        if self.predicted is None:
            weight = divide(weight, self.sample.mean(weight))
            own = np.clip(self.sample.mean(weight * reward), *self.reward_range)
            return np.full(len(policy.rows), own), weight * (reward - own)
        if policy not in self._known:
            self._known[policy] = self.predicted.at(policy.rows, policy.actions)
        return self._known[policy], weight * self._surprise


def range_of(reward: Array) -> tuple[float, float]:
    """The range of the logged rewards. If they are all equal, it is widened to hold 0 and 1."""
    low, high = float(reward.min()), float(reward.max())
    return (low, high) if low < high else (min(low, 0.0), max(high, 1.0))

"""What an `Evaluation` is made from, whether the log is in memory or in partitions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from reductions.core import Array, PartialLabel, divide, sum_by
from reductions.evaluation.intervals import TAIL, Estimate, RowScores

Policy = TypeVar("Policy")


class Estimator(ABC, Generic[Policy]):
    """Values policies on one log."""

    reward_range: tuple[float, float]
    possible: tuple[float, float]

    @abstractmethod
    def scores(self, policy: Policy) -> RowScores:
        """For the policy's value."""

    @abstractmethod
    def logging_scores(self) -> RowScores:
        """For that of the policy that made the log."""

    @abstractmethod
    def difference(self, policy: Policy, other: Policy | None) -> RowScores | None:
        """For the `lift`, or ``None`` if the two are the same policy."""

    @abstractmethod
    def apart(self, policy: Policy, other: Policy) -> RowScores:
        """For the share of the decisions in which they differ."""

    @abstractmethod
    def modelled_value(self, policy: Policy) -> float:
        """The direct method: the mean of the predictions, uncorrected."""

    @abstractmethod
    def constant(self) -> tuple[Policy, str, int]:
        """As `Space.constant`."""

    @abstractmethod
    def has_matches(self, policy: Policy) -> bool:
        """Whether it might have taken any row's logged action."""

    @abstractmethod
    def unlogged(self, policy: Policy) -> list[str]:
        """Its actions that the log never took."""

    @abstractmethod
    def evidence(self, policy: Policy) -> Evidence:
        """What its estimate rests on."""

    def value(self, policy: Policy, below: float = TAIL) -> Estimate:
        scores = self.scores(policy)
        value = np.clip(scores.mean, *self.possible)
        return Estimate(value, scores.interval(below=below)).within(*self.reward_range)

    def lift(
        self, policy: Policy, other: Policy | None, below: float = TAIL, above: float = TAIL
    ) -> Estimate:
        """The paired difference from another policy or, for ``None``, from the logging policy."""
        if (difference := self.difference(policy, other)) is None:
            return Estimate(0.0, (0.0, 0.0))
        most = np.ptp(self.reward_range)
        if other is not None:
            most *= min(self.apart(policy, other).interval(above=min(below, above))[1], 1)
        return Estimate(difference.mean, difference.interval(below, above)).within(-most, most)


class Weights(NamedTuple):
    largest: float
    usual: float
    """The median of those above 0."""
    total: float

    @classmethod
    def of(cls, weight: Array) -> Weights:
        usual = float(np.median(weight[weight > 0])) if weight.any() else 0.0
        return cls(float(weight.max()), usual, float(weight.sum()))


class Evidence(NamedTuple):
    """How much a log says of a policy. Shares are of its decisions."""

    rows: int
    matched: int
    effective_size: float
    clip: float
    clipped: int
    weights: Weights
    counted: Weights
    """The same times the sample weights."""
    possible: Weights
    """Those that any policy could have had."""
    has_sample_weight: bool
    allowed_for: float
    """The largest weight that the interval allows for."""
    shortfall: RowScores
    unlogged_actions: list[str]
    unlogged: float
    """The share of actions that the log never took."""
    rare: float
    """That of others that the interval gives up on."""
    unplaced: float
    """That which the propensities show to lack support, on rows that cannot be told."""
    unusual: int
    """The matched rows whose reward is not the usual one for their action."""
    telling: float
    """The effective number of those."""
    is_normalised: bool
    bandwidth: float | None
    estimated: bool = False
    groups: int | None = None
    effective_groups: float = 0.0


def effective_size(weight: Array) -> float:
    """How many equally weighted rows would be as informative."""
    return float(divide(weight.sum() ** 2, (weight**2).sum()))


def usual_rewards(log: PartialLabel) -> Array:
    """Each action's lower weighted median."""
    order, total = np.lexsort((log.reward, log.action)), sum_by(log.action, log.mass, log.k)
    middle = np.searchsorted(log.mass[order].cumsum(), total.cumsum() - total / 2)
    return np.asarray(log.reward[order][middle.clip(max=len(log) - 1)])


def distances(log: PartialLabel, usual: Array) -> Array:
    """Rewards count by their distance from the usual one, so a small charge hides no rare sale."""
    distance = abs(log.reward - usual[log.action])
    return np.where(distance > 1e-9 * distance.max(), distance, 0)

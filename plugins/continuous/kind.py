"""Logged decisions whose action is a number."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from attrs import field, frozen

from reductions.core import SETTING, Array, Distribution, PartialLabel, Pointwise, Query, sum_by

_POINTS = 129
"""How many evenly spaced window edges are tried to find a sample's best answer."""


@frozen(eq=False)
class LimitedQuery(Query):
    """Questions whose answers must lie within ``limits``: a least and a greatest for each."""

    limits: Array = field(kw_only=True)

    def take(self, index: Array | slice) -> Query:
        return LimitedQuery(self.X, self.rows[index], self.task[index], limits=self.limits[index])


def limits_of(query: Query) -> Array | None:
    return query.limits if isinstance(query, LimitedQuery) else None


def within_limits(answers: Array, query: Query) -> Array:
    """The nearest that each row allows to its ``answers``, of which it has one or several."""
    limits = limits_of(query)
    return answers if limits is None else np.asarray(answers.T.clip(*limits.T).T)


@frozen(eq=False, kw_only=True, repr=False)
class ContinuousAction(Pointwise):
    """Logged decisions among the numbers from ``low`` to ``high``.

    No log shows the reward of one exact number. So an answer is valued as a uniform draw from its
    *window*: the numbers in the range that are within ``bandwidth`` of it. If the reward's slope is
    at most ``L``, that is within ``L·bandwidth/2`` of its own reward.

    Its distributions cut [0, 1] into ``k`` equal cells, with the columns of a ``PartialLabel``.
    Rewards and densities are constant on a cell, which makes every regret exact.

    Args:
        action: The number taken in each row.
        reward: The reward that followed.
        propensity: The logging policy's density at that number.
        low: The least action.
        high: The greatest.
        bandwidth: Half the width of a window. A reduction sets its own.
        centres: The answers that regret is measured against. By default, all in the range.
        spread: A row stands for actions spread evenly up to this far from its own.
        limits: The least and the greatest action of each row, if rows have ranges of their own.
            An answer outside them counts as the nearer one, and windows end there.
        group: As in ``PartialLabel``.
        time: Likewise.
    """

    kind = "continuous-action"

    action: Array
    reward: Array
    propensity: Array
    low: float = 0.0
    high: float = 1.0
    bandwidth: float = 0.1
    centres: tuple[float, ...] = field(default=(), metadata=SETTING)
    spread: float = 0.0
    limits: Array | None = None
    group: Array | None = None
    time: Array | None = None

    centred: ClassVar[bool] = False
    wide_columns = ("rewards", "logging")
    corners_assume = "Rewards and densities are constant on each of k equal cells of the range."

    @property
    def query(self) -> Query:
        if self.limits is None:
            return super().query
        return LimitedQuery(self.X, self.rows, self.task, limits=self.limits)

    def window(self, answers: Array) -> tuple[Array, Array]:
        """Where the window of each of ``answers`` starts and ends, shaped as in `within`."""
        low, high = (self.low, self.high) if self.limits is None else self.limits.T
        centre = np.clip(answers.T, low, high)
        start, end = centre - self.bandwidth, centre + self.bandwidth
        return start.clip(min=low).T, end.clip(max=high).T

    def within(self, answers: Array) -> Array:
        """The share of each row that is in a window.

        Args:
            answers: One for each row or, in two dimensions, several.
        """
        start, end = self.window(answers)
        action = self.action.reshape(-1, *[1] * (answers.ndim - 1))
        if not self.spread:
            slack = 1e-12 * max(abs(self.low), abs(self.high))  # Windows that touch leave no gap.
            return np.asarray((start - slack <= action) & (action <= end + slack), dtype=float)
        shared = np.minimum(end, action + self.spread) - np.maximum(start, action - self.spread)
        return np.asarray(np.where(shared > 1e-12 * self.spread, shared, 0) / (2 * self.spread))

    def weights(self, answers: Array) -> Array:
        """The importance weight of each row for playing ``answers``, shaped as in `within`."""
        start, end = self.window(answers)
        return np.asarray((self.within(answers).T / self.propensity).T / (end - start))

    def loss(self, answers: Array) -> Array:
        return np.asarray(-self.reward * self.weights(answers))

    def least_loss(self) -> Array:
        extent = self.high - self.low if self.limits is None else np.ptp(self.limits, axis=1)
        narrowest = np.minimum(self.bandwidth, extent)
        return np.asarray((-self.reward / self.propensity / narrowest).clip(max=0))

    @property
    def contenders(self) -> Array:
        """Answers of which one is best, whatever the rewards."""
        if self.centres:
            return np.array(self.centres)
        # A window's mean is monotone until one of its ends meets the edge of a cell.
        edges = np.linspace(self.low, self.high, self.k + 1 if self.spread else _POINTS)
        ends = np.concatenate([edges - self.bandwidth, edges + self.bandwidth])
        return np.unique(ends.clip(self.low, self.high))

    def best(self, cell: Array, cells: int) -> Array:
        answers = self.contenders
        gains = (self.mass * self.reward)[:, None] * self.weights(answers[None])
        return np.asarray(answers[sum_by(cell, gains, cells).argmax(axis=1)])

    @classmethod
    def draw(cls, context: Array, k: int, rng: np.random.Generator) -> Mapping[str, Any]:
        return PartialLabel.draw(context, k, rng)

    @classmethod
    def corners(cls, k: int) -> Mapping[str, Array]:
        return PartialLabel.corners(k)

    @classmethod
    def typical(cls, k: int) -> Distribution:
        return PartialLabel.typical(k)

    @classmethod
    def from_distribution(cls, distribution: Distribution) -> Self:
        distribution.pick(cls.kind, ["rewards"], may=["logging"])
        log = PartialLabel.from_distribution(distribution)
        return log.recast(
            cls,
            action=(log.action + 0.5) / log.k,
            reward=log.reward,
            propensity=log.propensity * log.k,
            spread=0.5 / log.k,
        )

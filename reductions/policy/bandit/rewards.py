"""Puts a bandit's rewards on a scale from about 0 to 1, which one wild reward cannot move."""

from __future__ import annotations

from functools import cached_property

from attrs import frozen

from reductions.core import Array

_BELIEVED = 3
"""Rewards are believed, however far out they are, once there have been so many."""
_WILD = 8
"""Until then they are wild, if they lie outside the rest by so many times the rest's range."""


@frozen(eq=False)
class RewardScale:
    """The chain's rewards are the caller's less ``least``, over ``span``.

    Attributes:
        span: It is 0 until two rewards differ.
        extremes: The few least and greatest of the caller's rewards, in order.
        sums: The number of the chain's rewards, their sum, and that of their squares.
    """

    least: float = 0.0
    span: float = 0.0
    extremes: tuple[float, ...] = ()
    sums: tuple[float, float, float] = (0.0, 0.0, 0.0)

    @cached_property
    def spread(self) -> float:
        """Twice the standard deviation of the chain's rewards, which for a fair coin is 1."""
        count, total, squares = self.sums
        variance = squares / count - (total / count) ** 2 if count else 0
        return float(2 * variance**0.5) if variance > 1e-15 else 1.0

    def is_far_from(self, rewards: Array) -> bool:
        """Whether any of these is more than a span outside the scale."""
        return bool(abs(rewards - self.least - self.span / 2).max() > 1.5 * self.span)

    def covering(self, rewards: Array, may_move: bool) -> RewardScale:
        """The scale that has met these ``rewards`` too.

        What was learned is in its unit, so it stays unless it ``may_move``, has no unit yet, or
        turns out to have been set by a wild reward.
        """
        ordered = sorted([*self.extremes, *rewards.tolist()])
        extremes = (*ordered[:_BELIEVED], *ordered[_BELIEVED:][-_BELIEVED:])
        least, span = self.least, self.span
        low, high = _believed_range(extremes, 0 if may_move else span)
        if may_move or 0 < 4 * (high - low) < span:
            least, span = low, high - low
        return RewardScale(least, span or max(high - least, least - low), extremes, self.sums)

    def scaled(self, rewards: Array) -> Array:
        """The caller's ``rewards`` as the chain's. A wild one counts as the nearest that is not."""
        low, high = _believed_range(self.extremes, self.span)
        scaled: Array = (rewards.clip(low, high) - self.least) / (self.span or 1)
        return scaled

    def counting(self, scaled: Array, keep: float) -> RewardScale:
        """With these ``scaled`` rewards in its sums, and the earlier ones weighted by ``keep``."""
        count, total, squares = (keep * each for each in self.sums)
        sums = count + len(scaled), total + float(scaled.sum()), squares + float(scaled @ scaled)
        return RewardScale(self.least, self.span, self.extremes, sums)


def _believed_range(extremes: tuple[float, ...], span: float) -> tuple[float, float]:
    """The least and the greatest reward that is not wild.

    If nearly all rewards are the same, as with rare clicks, the ``span`` stands in for their range.
    """
    if len(extremes) == 2 * _BELIEVED:
        low, high = extremes[_BELIEVED - 1], extremes[-_BELIEVED]
        if reach := _WILD * (high - low or span):
            extremes = tuple(each for each in extremes if low - reach <= each <= high + reach)
    return extremes[0], extremes[-1]

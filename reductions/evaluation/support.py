"""How much of a policy a log could show, and how large a weight may be waiting in the rest.

Weights that the log happened not to draw leave no trace among the matched rows. The propensities
still tell of them, in three ways, none of which looks at a reward:

- A row that took another action with propensity ``p`` leaves ``1 − p`` for all the others.
- If the log covers the policy, the importance weights average 1.
- If the log covers every action, the inverse propensities average the number that a row allows.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from attrs import frozen

from reductions.core import Array, divide, sum_by
from reductions.data.summaries import Span, Sums
from reductions.evaluation.decisions import Decisions
from reductions.evaluation.intervals import TAIL, Moments
from reductions.evaluation.log import Part

_CLEARLY = 1e-3
"""The chance of a false alarm, in each test of the propensities."""
_STEPS, _LEVELS = 32, 40 * 32
"""Weights are pooled in levels, with so many steps to a doubling."""


class Support(NamedTuple):
    """What a log can say of some decisions. Those that it does not support may earn anything."""

    limit: float = 0.0
    """The largest importance weight that the interval allows for."""
    heaviest: float = 0.0
    """The same for a whole draw, with its sample weight and all the rows of its group."""
    has_matches: bool = False
    scale: float = 0.0
    """How much of a decision is unsupported, if it is suspected of a weight above the limit."""
    unplaced: float = 0.0
    """A further share of decisions that is, on rows that cannot be told from the others."""
    lacking: float = 0.0
    """The share of the decisions that the propensities show to be unsupported."""


@frozen(eq=False)
class Logging:
    """What is known of the policy that made a log."""

    taken: Array
    """Whether the log can say anything of each action."""
    draws: int
    max_decision_weight: float
    """The most mass that one random choice of an action decided: a row's, or a whole group's."""
    has_mixed_groups: bool | np.bool_
    least_propensity: float
    rounding: float
    clip: float

    def missed(self, part: Part) -> Sums:
        """Figures whose mean is above 0 if the log gave some actions next to no chance."""
        k, p = part.space.options(self.taken), part.log.propensity
        # Where one action had most of the chance, 1 − p already says what the others lacked.
        missed = np.where(p > 0.5, 0, k - 1 / np.maximum(p - self.rounding, p / 2))
        return Sums(missed=part.summed(missed), span=Span(missed.min(), k.max() - 1))

    def shortfall(self, gap: Moments, weights: Sums, tail: float = TAIL) -> tuple[float, float]:
        """An interval for the ``gap``: how much less than the decisions the weights come to."""
        largest = self.max_decision_weight * (weights["span"].high or 1 / self.least_propensity)
        reach = max(largest, weights["moments"].largest), self.max_decision_weight
        return gap.interval(np.array(reach), tail)

    def support(self, found: Sums, missed: Sums) -> Support:
        """From the totals of `Weighing.sums` and of `missed`.

        It can allow for a heavier draw than any seen, or give up on the rows that could hold one.
        Either is safe, so the line between them is drawn where the interval widens least.
        """
        if not found["shares"].largest:
            return Support()
        gap, weights, seen = found["gap"], found["weights"], found["weights"]["span"].high
        least, most = np.clip(self.shortfall(gap, weights), 0, 1)
        first, share = int(_level(seen)), found["levels"][: 1 if seen else 2].sum(0) / self.draws
        limits = np.append(max(seen, 1), 2 ** (np.arange(first + 1, _LEVELS) / _STEPS))
        above = np.append(share[:first:-1].cumsum()[::-1], 0)
        # Both are in units of the rewards' range. The bootstrap gives a draw an exponential weight.
        for_weight = -np.log(TAIL) * limits * self.max_decision_weight / self.draws
        best = np.where(limits <= self.clip, for_weight + above.clip(max=most), np.inf).argmin()

        reach = missed["missed"].reach(missed["span"].low, missed["span"].high)
        is_missing = missed["missed"].quantile(_CLEARLY, -reach[0]) > 0
        missing = missed["missed"].interval(reach)[1] * is_missing
        is_clear = self.shortfall(gap, weights, _CLEARLY)[0] > 0
        unplaced = max((most if is_clear else max(least, min(missing, most))) - above[best], 0)
        return Support(
            limit=float(limits[best]),
            heaviest=max(self.max_decision_weight * limits[best], weights["moments"].largest),
            has_matches=bool(seen),
            scale=float(divide(most, above[best]).clip(max=1)),
            unplaced=unplaced,
            lacking=min(most, above[best]) + unplaced * (is_clear or is_missing),
        )


@frozen(eq=False)
class Weighing:
    """The importance weights of some decisions on one part, and those that they may have had."""

    part: Part
    decisions: Decisions
    weight: Array
    """Each row's, clipped."""
    unlogged: Array
    """For each entry, its probability if the log never took its action."""
    suspected: Array
    """The level of its weight, had the actions that its row did not take shared ``1 − p``."""
    is_vague: Array
    """Whether its row took an unlikely action. That says less of the others than matches do."""

    @classmethod
    def of(cls, part: Part, decisions: Decisions, logging: Logging) -> Weighing:
        log, rows, is_taken = part.log, decisions.rows, logging.taken[decisions.actions]
        p, k = log.propensity[rows], part.space.options(logging.taken)[rows]
        chance = np.maximum(1 - p, 1e-100) / np.maximum(k - 1, 1)
        passed_over = is_taken & (decisions.actions != log.action[rows])
        weight = (decisions.of_logged / log.propensity).clip(max=logging.clip)
        suspected = _level(passed_over * decisions.shares / chance)
        return cls(part, decisions, weight, decisions.shares * ~is_taken, suspected, p * k < 1)

    def sums(self) -> Sums:
        part, decisions = self.part, self.decisions
        mass = part.log.mass[decisions.rows] * decisions.shares
        levels = sum_by(self.suspected + _LEVELS * self.is_vague, mass, 2 * _LEVELS)
        return Sums(
            shares=part.summed(decisions.by_row(decisions.shares)),
            gap=part.summed(decisions.by_row(decisions.shares - self.unlogged) - self.weight),
            weights=Sums(moments=part.summed(self.weight), span=Span.of(self.weight)),
            levels=levels.reshape(2, _LEVELS),
        )

    def unsupported(self, support: Support) -> Array:
        """For each entry, the probability that may earn any reward."""
        is_beyond = (self.suspected > _level(support.limit)) & ~(
            self.is_vague & support.has_matches
        )
        return np.asarray(is_beyond * self.decisions.shares * support.scale + self.unlogged)


def _level(weight: Array | float) -> Array:
    levels = np.rint(np.log2(np.maximum(weight, 1)) * _STEPS)
    return np.asarray(np.minimum(levels, _LEVELS - 1), dtype=np.intp)

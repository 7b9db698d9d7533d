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

from reductions.core import Array, PartialLabel, divide, sum_by
from reductions.evaluation.decisions import Decisions, rounding_of
from reductions.evaluation.intervals import TAIL, RowScores, Sample

CLEARLY = 1e-3
"""The chance of a false alarm, in each test of the propensities."""


@frozen(eq=False)
class Support:
    """What a log can say about a policy, or about the part in which it differs from another."""

    weight: float
    """The largest importance weight that the interval allows for."""
    heaviest: float
    """The same for a whole draw, with its sample weight and all the rows of its group."""
    unsupported: Array
    """For each entry of the policy, the probability that may earn any reward."""
    unplaced: float
    """A further share of decisions that may, on rows that cannot be told from the others."""


class WeightLimit(NamedTuple):
    """Weights above ``limit`` count as unsupported."""

    limit: float = 0.0
    scale: float = 0.0
    """How much of an entry is given up, if it is suspected of a weight above the limit."""
    rare: float = 0.0
    """The share of the decisions that this comes to."""
    unplaced: float = 0.0


def missed_options(options: Array, p: Array) -> Array:
    """Figures whose mean is above 0 if the log gave some actions next to no chance."""
    # Where one action had most of the chance, 1 − p already says what the others lacked.
    return np.where(p > 0.5, 0, options - 1 / np.maximum(p - rounding_of(p), p / 2))


def clearly_missing(missed: RowScores) -> float:
    low, high = missed.interval(below=CLEARLY)
    return high if low > 0 else 0.0


@frozen(eq=False)
class Logging:
    """What the propensities show of the policy that made a log."""

    log: PartialLabel
    sample: Sample
    taken: Array
    """Whether each action was ever logged."""
    options: Array
    """How many of those each row could have taken."""
    max_decision_weight: float
    """The most mass that one random choice of an action decided: a row's, or a whole group's."""
    missing: float
    """The most actions a row, on average, that were clearly too rare to show up; else 0."""

    @classmethod
    def of(cls, log: PartialLabel, sample: Sample, taken: Array) -> Logging:
        some_action = np.zeros(sample.size, dtype=log.action.dtype)
        some_action[sample.draw] = log.action
        uniform = sum_by(sample.draw, log.action != some_action[sample.draw], sample.size) == 0
        max_decision_weight = max(sample.mass.max(), sample.totals(1.0)[uniform].max(initial=0))
        k = (
            np.minimum(log.options, taken.sum())
            if log.allowed is None
            else log.allowed[:, taken].sum(1)
        )
        missed = missed_options(k, log.propensity)
        missing = clearly_missing(sample.scores(missed, missed.min(), k.max() - 1))
        return cls(log, sample, taken, k, max_decision_weight, missing)

    def weights(self, policy: Decisions) -> Array:
        """The importance weights, before clipping."""
        return np.asarray(policy.chance_of(self.log.action) / self.log.propensity)

    def unlogged(self, policy: Decisions) -> Array:
        """For each entry, its probability if the log never took its action."""
        return np.asarray(policy.shares * ~self.taken[policy.actions])

    def shortfall(self, policy: Decisions, weight: Array) -> RowScores:
        """Scores whose mean is 0 if the log covers the policy wherever it takes a logged action."""
        gap = policy.by_row(policy.shares - self.unlogged(policy)) - weight
        heaviest = self._heaviest(weight, weight.max() or 1 / self.log.propensity.min())
        mean = self.sample.mean(gap)
        return RowScores(
            self.sample.pooled(gap), (mean - heaviest, mean + self.max_decision_weight)
        )

    def support(self, policy: Decisions, clip: float) -> Support:
        """Allow for a heavier draw than any seen, or give up on the rows that could hold one.

        Either is safe, so the line between them is drawn where the interval widens least.
        """
        if not policy.shares.any():
            return Support(0.0, 0.0, policy.shares, 0.0)
        weight = self.weights(policy).clip(max=clip)
        suspected = self.suspected_weights(policy, matches=bool(weight.any()))
        share = self.sample.mass[policy.rows] * policy.shares / self.sample.size
        line = self.line(self.shortfall(policy, weight), suspected, share, weight.max(), clip)
        unsupported = self.unsupported(policy, suspected, line)
        return Support(line.limit, self._heaviest(weight, line.limit), unsupported, line.unplaced)

    def line(
        self, shortfall: RowScores, suspected: Array, share: Array, seen: float, clip: float
    ) -> WeightLimit:
        """From each ``suspected`` weight's ``share`` of the decisions, and the largest ``seen``."""
        least, most = np.clip(shortfall.interval(), 0, 1)
        limit = self._limit(suspected, share, max(seen, 1.0), clip, most)
        total, is_clear = share[suspected > limit].sum(), shortfall.interval(below=CLEARLY)[0] > 0
        unseen = most if is_clear else max(least, min(self.missing, most))
        scale = float(divide(most, total).clip(max=1))
        return WeightLimit(limit, scale, scale * total, max(unseen - total, 0))

    def unsupported(self, policy: Decisions, suspected: Array, line: WeightLimit) -> Array:
        return np.asarray(
            (suspected > line.limit) * policy.shares * line.scale + self.unlogged(policy)
        )

    def suspected_weights(self, policy: Decisions, matches: bool) -> Array:
        """The weight that each entry would have had, if the actions not taken shared ``1 − p``."""
        p, k = self.log.propensity[policy.rows], self.options[policy.rows]
        # A row that took an unlikely action says little of the others; the matches say more.
        telling = (p * k >= 1) | (not matches)
        passed_over = self.taken[policy.actions] & (policy.actions != self.log.action[policy.rows])
        chance = np.maximum(1 - p, 1e-100) / np.maximum(k - 1, 1)
        return np.where(telling & passed_over, policy.shares / chance, 0)

    def _limit(
        self, suspected: Array, share: Array, seen: float, clip: float, most: float
    ) -> float:
        """The weight to allow for. Entries suspected of more are unsupported, up to ``most``."""
        heavier = suspected > seen
        limits, level = np.unique(np.append(seen, suspected[heavier]), return_inverse=True)
        within = sum_by(level[1:], share[heavier], len(limits)).cumsum()
        # Both are in units of the rewards' range. The bootstrap gives a draw an exponential weight.
        for_weight = -np.log(TAIL) * limits * self.max_decision_weight / self.sample.size
        for_rows = np.minimum(within[-1] - within, most)
        return float(limits[np.where(limits <= clip, for_weight + for_rows, np.inf).argmin()])

    def _heaviest(self, weight: Array, limit: float) -> float:
        return float(max(self.max_decision_weight * limit, self.sample.totals(weight).max()))

"""One classifier over contexts and pairs of candidates."""

from typing import Any, ClassVar

import numpy as np
from attrs import field, frozen

from reductions.core import Answers, Array, Bound, R, WeightedBinary, checks, sum_by, symbol
from reductions.plugins.candidates.scoring import LIST_INDEPENDENT, CandidateScoring, largest_mean
from reductions.plugins.partial_label import CandidateLabel, offsets


@frozen
class CandidatePairs(offsets.HasOffset, CandidateScoring[WeightedBinary]):
    """Learns which of two candidates is better with one classifier, and takes the most wins.

    The logged candidate meets each of the others, as in ``BinaryOffset``. Every match is played in
    both orders, so the order of a list only breaks ties. A row of ``K`` candidates makes
    ``2(K−1)`` rows to train on and ``K(K−1)`` questions to predict, so it suits short lists.

    For rewards in [0, 1] and offset ½, ``reg ≤ E[K(K−1)]·r``, by the argument for
    ``CostGapAllPairs``; it is derived here.

    Args:
        offset: The reward that votes for neither: a number, or ``"mean"`` for the mean reward.
        interactions: As in `CandidateRegression`. The products are then with the difference of the
            two actions' features.

    Examples:
        >>> import reductions as rd
        >>> X = rd.Candidates([[-1], [-1], [1], [1]], actions=[[-1], [1]])
        >>> y = rd.feedback([0, 1, 0, 1], [1, 0, 0, 1], propensity=0.5)
        >>> rd.PolicyLearner(CandidatePairs() @ rd.Costing(), "logistic").fit(X, y).predict(X)
        array([0, 0, 1, 1])
    """

    kinds: ClassVar[dict[Any, Any]] = {CandidateLabel: WeightedBinary}

    offset: float | str = field(default="mean", validator=offsets.valid_offset)

    def encode(self, problem: CandidateLabel, seed: int) -> WeightedBinary:
        X, layout = problem.X, self._layout(problem.X)
        checks.size(2.0 * problem.options.sum() * layout.cells(X), f"{self}, on lists this long,")
        row, slot, other = X.listed(problem.rows)
        gain = self.gain(problem)[row]
        playing = (slot != problem.action[row]) & (problem.exact | (gain != 0))
        row, other, gain = row[playing], other[playing], gain[playing]
        logged = X.item(problem.rows, problem.action)[row]
        matches = problem.take(np.tile(row, 2))
        return matches.recast(
            WeightedBinary,
            X=layout.features(X, matches.rows, np.append(logged, other), np.append(other, logged)),
            rows=np.arange(len(matches)),
            units=layout.units(matches.units.rebuilt(matches.rows), is_paired=True),
            label=np.append(gain < 0, gain > 0).astype(np.int8),
            weight=np.tile(abs(gain), 2),
        )

    def _questions(self, sizes: Array) -> Array:
        checks.size(float(sizes.max(initial=0)) ** 2 * 32, f"{self}, on lists this long,")
        return sizes**2

    def _listed_scores(self, answers: Answers) -> Array:
        X, rows = answers.query.X, answers.query.rows
        place, slot, item = X.listed(rows)
        first, rival_slot, _ = X.listed(rows[place])
        second = first - slot[first] + rival_slot
        first, second = first[first != second], second[first != second]
        if not len(first):
            return np.zeros(len(place))
        features = self._layout(X).features(X, rows[place[first]], item[first], item[second])
        lost = answers.take(place[first]).about(features).at(0)
        return sum_by(first, 1 - lost, len(place)) + sum_by(second, lost, len(place))

    def bound(self, problem: CandidateLabel) -> Bound:
        pairs = largest_mean(problem, problem.options * (problem.options - 1.0))
        meaning = "the mean number of ordered pairs of candidates"
        return Bound(
            regret=R,
            mass=symbol("E[K(K−1)]", pairs, meaning) * self._node_weight(problem),
            conditions=offsets.CONDITIONS,
            source="the All-Pairs argument with offset rewards; derived here",
            assumes=LIST_INDEPENDENT,
        )

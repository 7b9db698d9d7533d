"""The round robin: a match for each pair of choices, decoded by counting wins."""

from typing import Any

import numpy as np
from attrs import field, frozen

from reductions import core
from reductions.core import Answers, Array, Bound, Names, Problem, checks
from reductions.plugins.operators import matches
from reductions.plugins.operators.matches import Operator, S, T


@frozen
class RoundRobin(Operator[S, T]):
    """Decides among ``k`` choices by a game between every two, given a reduction for two.

    The choice with the most wins is predicted. The regret is at most the sum of the games' regrets.
    An outcome is in ``k(k−1)/2`` games, or ``k−1`` if it is a class. ``AllPairs`` and
    ``CostGapAllPairs`` are round robins.

    Args:
        match: A reduction for two classes, costs or logged actions that calls its oracle once. In
            a log, the two propensities may sum to less than 1. By default, ``BinaryOffset``.

    Examples:
        >>> import reductions as rd
        >>> print(rd.explain(RoundRobin(rd.BinaryOffset()) @ rd.Costing()).bound)
        reg ≤ k(k−1)·r/2
    """

    match: Any = field(default="BinaryOffset", converter=matches.as_match)

    def encode(self, problem: S, seed: int) -> Any:
        return self.play(all_pairs(problem), seed)

    def scores(self, answers: Answers) -> Array:
        return count_wins(self._winners(answers, [answers.k * (answers.k - 1) // 2]))

    def games(self, problem: S) -> core.Term:
        """The most games that an outcome of ``problem`` is in."""
        rivals = core.k_minus_one(problem.k)
        return rivals if matches.singles_out_one(problem) else core.k_of(problem.k) * rivals / 2

    def bound(self, problem: S) -> Bound:
        source = "the All-Pairs argument of the Offset Tree appendix, Theorem 3.2"
        return self._bound_of(self.games(problem), problem, source)


def all_pairs(problem: Any) -> Any:
    """The problem with two choices that has a task for each pair of those of ``problem``."""
    k, names, what = problem.k, pair_names(problem), f"all pairs of {problem.k:,} choices"
    if (column := matches.OWN_CHOICE.get(type(problem))) is None:
        checks.size(len(problem) * len(names), what)
        low, high = (problem.costs.take(side, axis=1) for side in np.triu_indices(k, 1))
        return matches.cost_pairs(problem, names, low, high)[0]
    checks.size(len(problem) * (k - 1), what)
    own, slot = np.arange(k)[:, None], np.arange(k - 1)
    rival = slot + (slot >= own)
    pair = pair_index(np.minimum(own, rival), np.maximum(own, rival), k)
    side, choice = (own > rival).astype(np.int8), getattr(problem, column)
    rows = np.repeat(np.arange(len(problem)), k - 1)
    return matches.pairs_of(problem, rows, names, pair[choice].ravel(), side[choice].ravel())


def pair_index(low: Array | int, high: Array, k: int) -> Array:
    """The place of the pair ``low < high`` in the order ``0|1, 0|2, …, 1|2, …``."""
    return np.asarray(low * (2 * k - low - 3) // 2 + high - 1)


def pair_names(problem: Problem) -> Names:
    """A name for each pair of the choices of ``problem``, in the order ``0|1, 0|2, …, 1|2, …``."""
    k = problem.k
    starts = pair_index(np.arange(k - 1), np.arange(1, k), k)

    def spell(pair: int) -> str:
        low = int(np.searchsorted(starts, pair, side="right")) - 1
        return f"{problem.name(low)}|{problem.name(low + 1 + pair - int(starts[low]))}"

    return Names(k * (k - 1) // 2, spell)


def count_wins(answers: Answers) -> Array:
    """Count each class's wins in a round robin. Memory stays at ``k`` numbers a row.

    Args:
        answers: Has a branch for each pair, in the order of ``pair_names``. An answer of 1 is a win
            for the higher class.

    Returns:
        The counts, indexed ``[row, class]``.
    """
    k = answers.k
    wins = np.zeros((len(answers), k))
    for low in range(k - 1):
        high_won = answers.of(pair_index(low, np.arange(low + 1, k), k))
        wins[:, low + 1 :] += high_won
        wins[:, low] += k - 1 - low - high_won.sum(axis=1)
    return wins

"""All-Pairs: one subproblem for each pair of classes, decoded by counting wins."""

import numpy as np
from attrs import frozen

from reductions.core import (
    Answers,
    Array,
    Binary,
    Bound,
    Multiclass,
    Names,
    Problem,
    R,
    Reduction,
    checks,
    k_minus_one,
)


@frozen
class AllPairs(Reduction[Multiclass, Binary]):
    """Solves multiclass classification with a binary classifier for each pair of classes.

    Each is trained on the rows of its two classes, and the class with the most wins is predicted.

    ``reg ≤ (k−1)·r``, as used in Beygelzimer and Langford, *The Offset Tree for Learning with
    Partial Labels*, appendix, Theorem 3.2.

    Examples:
        >>> import reductions as rd
        >>> model = rd.ReductionClassifier(AllPairs(), "logistic").fit(np.eye(3), ["a", "b", "c"])
        >>> model.decision_function([[0, 1, 0]])[0, 1].item()  # "b" wins both of its matches.
        2.0
    """

    def encode(self, problem: Multiclass, seed: int) -> Binary:
        names = pair_names(problem)
        checks.size(len(problem) * (problem.k - 1), f"AllPairs on {problem.k:,} classes")
        own, slot = np.arange(problem.k)[:, None], np.arange(problem.k - 1)
        rival = slot + (slot >= own)
        pair = pair_index(np.minimum(own, rival), np.maximum(own, rival), problem.k)
        side = (own > rival).astype(np.int8)
        label = problem.label
        return problem.branch(Binary, names, into=pair[label], label=side[label])

    def scores(self, answers: Answers) -> Array:
        return count_wins(answers)

    def bound(self, problem: Multiclass) -> Bound:
        source = "All-Pairs, as used in the Offset Tree appendix, Theorem 3.2"
        return Bound(regret=R, mass=k_minus_one(problem.k), source=source)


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

"""Ordered classes under the absolute loss, and their reduction to binary classification."""

import numpy as np
from attrs import frozen

from reductions import core
from reductions.core import Answers, Array, Binary, Bound, R


@frozen(eq=False, kw_only=True, repr=False)
class Ordinal(core.Labelled):
    """Classes in order. An answer loses its number of steps from the ``label``.

    The best answer is the median.
    """

    kind = "ordinal"

    def loss(self, answers: Array) -> Array:
        return np.asarray(abs(answers - self.label.astype(float)))

    def best(self, cell: Array, cells: int) -> Array:
        masses = core.sum_by(cell * self.k + self.label, self.mass, cells * self.k)
        below = masses.reshape(cells, self.k).cumsum(axis=1)
        return np.asarray((2 * below < below[:, -1:]).sum(axis=1))


@frozen
class OrdinalThresholds(core.Reduction[Ordinal, Binary]):
    """Asks of each class but the last whether the label is above it, and counts the "yes".

    ``reg ≤ (k−1)·r``, whether or not the answers are monotone.

    Examples:
        >>> import reductions as rd
        >>> model = rd.Model(OrdinalThresholds(), "table", classes=["low", "mid", "high"])
        >>> model.fit([[0]] * 5, ["low", "low", "mid", "high", "high"]).predict([[0]]).tolist()
        ['mid']
    """

    def encode(self, problem: Ordinal, seed: int) -> Binary:
        core.checks.size(len(problem) * problem.k, f"{self} on {problem.k:,} classes")
        names = core.Names(problem.k - 1, lambda i: f"up to|above {problem.name(i)}")
        above = problem.label[:, None] > np.arange(problem.k - 1)
        return problem.branch(Binary, names, label=above.astype(np.int8))

    def scores(self, answers: Answers) -> Array:
        """Minus each class's number of steps from the count of the ``answers``."""
        return np.asarray(-abs(np.arange(answers.k) - answers.all().sum(axis=1, keepdims=True)))

    def bound(self, problem: Ordinal) -> Bound:
        source = "the loss counts the missed thresholds, and sorting the answers misses no more"
        return Bound(regret=R, mass=core.k_minus_one(problem.k), source=source)

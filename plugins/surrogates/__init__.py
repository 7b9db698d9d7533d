"""Binary classification by the sign of a score that minimises a convex loss."""

from collections.abc import Mapping
from math import log
from typing import Self, TypeVar, cast

import numpy as np
from attrs import evolve, frozen

from reductions import core
from reductions.core import Answers, Array, Binary, Bound, E, M, R, Reduction, sqrt, symbol
from reductions.plugins.learners import Supervision
from reductions.registry import hookimpl

__all__ = ["HingeLoss", "LogisticLoss"]

CERTAIN = 40.0
"""Stands for infinite log-odds. It loses 4·10⁻¹⁸, which is below the rounding of a probability."""


@frozen(eq=False, kw_only=True, repr=False)
class Scored(core.Pointwise):
    """A kind whose loss falls with the margin: the score, with its sign turned for label 0."""

    label: Array
    k: int = 2

    def margins(self, scores: Array) -> Array:
        """Each row's margin, given ``scores`` with one for each row."""
        return np.where(self.label == 1, 1.0, -1.0) * scores

    def masses(self, cell: Array, cells: int) -> Array:
        """Each label's mass in each of ``cells``, given each row's ``cell``: ``[label, cell]``."""
        return core.sum_by((self.label == 1) * cells + cell, self.mass, 2 * cells).reshape(2, cells)

    def supervision(self) -> Supervision:
        """Learners are to fit the labels, and answer with a score for this kind's loss."""
        return Supervision(self.recast(Binary, label=self.label), loss=self.kind)

    @classmethod
    def draw(cls, context: Array, k: int, rng: np.random.Generator) -> Mapping[str, Array]:
        return Binary.draw(context, 2, rng)

    @classmethod
    def typical(cls, k: int) -> core.Distribution:
        return Binary.typical(2)

    @classmethod
    def from_distribution(cls, distribution: core.Distribution) -> Self:
        problem = super().from_distribution(distribution)
        return evolve(problem, label=Binary.from_distribution(distribution).label)


@frozen(eq=False, kw_only=True, repr=False)
class LogisticScore(Scored):
    """The loss ``ln(1 + exp(−margin))``, which the log-odds of label 1 minimise.

    Where a context has one label only, its best score is infinite, and ±40 stands for it.

    Args:
        label: Each row's class, 0 or 1.

    Example:
        >>> problem = LogisticScore.from_sample(np.zeros((3, 1)), label=np.array([1, 1, 0]))
        >>> np.exp(problem.best(problem.task, 1)).round(9).tolist()
        [2.0]
    """

    kind = "logistic"

    def loss(self, answers: Array) -> Array:
        return np.asarray(np.logaddexp(0, -self.margins(answers)))

    def best(self, cell: Array, cells: int) -> Array:
        against, favour = self.masses(cell, cells)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return np.asarray(np.nan_to_num(np.log(favour / against)).clip(-CERTAIN, CERTAIN))

    def excess(self, answers: Array, best: Array) -> Array:
        # A difference of losses would lose small regrets to rounding, and roots magnify them.
        # So near the best score, use the divergence between the two scores' probabilities.
        gap = np.where(best > 0, best - answers, answers - best)
        d, rarer = gap.clip(-1, 1), 1 / (1 + np.exp(abs(best)))
        divergence = np.log1p(rarer * np.expm1(d)) - rarer * d
        series = rarer * (1 - rarer) * d**2 / 2 * (1 + (1 - 2 * rarer) * d / 3)
        near = np.where(abs(gap) < 1e-5, series, divergence)
        return np.where(abs(gap) < 1, near, super().excess(answers, best))


@frozen(eq=False, kw_only=True, repr=False)
class HingeScore(Scored):
    """The loss ``max(0, 1 − margin)``, which +1 or −1, for the likelier label, minimises.

    Scores are not clipped: one beyond ±1 pays in full on the rows that it gets wrong.

    Args:
        label: Each row's class, 0 or 1.

    Example:
        >>> problem = HingeScore.from_sample(np.zeros((2, 1)), label=np.array([1, 0]))
        >>> problem.loss(np.array([3.0, 3.0])).tolist()
        [0.0, 4.0]
    """

    kind = "hinge"

    def loss(self, answers: Array) -> Array:
        return np.asarray(np.maximum(0, 1 - self.margins(answers)))

    def best(self, cell: Array, cells: int) -> Array:
        against, favour = self.masses(cell, cells)
        return np.asarray(np.sign(favour - against), dtype=float)


S = TypeVar("S", bound=Binary)
T = TypeVar("T", bound=Scored)
_SOURCE = "after Bartlett, Jordan and McAuliffe (2006); constant derived here"


@frozen
class Surrogate(Reduction[S, T]):
    """Keeps the labels, and answers 1 where the score is positive."""

    def encode(self, problem: S, seed: int) -> T:
        return cast(T, problem.recast(self.kinds[Binary], label=problem.label))

    def train(self, problem: S, oracle: core.Oracle, seed: int) -> core.Decoded:
        return BySign(self, problem.k, super().train(problem, oracle, seed).solutions)

    def sign(self, scores: Array) -> Array:
        """The class that each of the ``scores`` stands for."""
        return (scores > 0).astype(np.intp)

    def decode(self, answers: Answers) -> Array:
        return self.sign(answers.at(0))

    def scores(self, answers: Answers) -> Array:
        return np.outer(answers.at(0), [-1.0, 1.0])


@frozen(eq=False)
class BySign(core.Decoded):
    """Passes a grid of questions on whole, so that a linear learner answers with one product."""

    def predict_grid(self, query: core.Query, offsets: Array) -> Array:
        link = cast(Surrogate[Binary, Scored], self.reduction)
        return link.sign(self.solutions[0].predictor.predict_grid(query, offsets))


@frozen
class LogisticLoss(Surrogate[Binary, LogisticScore]):
    """Classifies by the sign of the log-odds, with ``reg ≤ √(2·r)`` in the logistic regret.

    End a binary chain with it to state the bound in the loss that logistic regression minimises.
    The bound is approached as a context's labels near an even split and its score nears 0. The
    learners ``"logistic"``, ``"linear"`` and ``"table"`` serve it, and so does any scikit-learn
    classifier with ``predict_proba``. It takes no arguments.

    Example:
        >>> import reductions as rd
        >>> print(rd.explain("AllPairs ∘ LogisticLoss").bound)
        reg ≤ √(2(k−1)²·r)
        >>> model = rd.ReductionClassifier("AllPairs ∘ LogisticLoss", "logistic")
        >>> model.fit([[0], [4], [8]], ["a", "b", "c"]).predict([[4]]).tolist()
        ['b']
    """

    def probabilities(self, answers: Answers) -> Array:
        return np.asarray(np.exp(-np.logaddexp(0, -self.scores(answers))))

    def bound(self, problem: Binary) -> Bound:
        # A wrong sign has regret KL(p‖½) or more, which is at least (2p − 1)²/2 by Pinsker.
        at_zero = symbol("ln2", log(2), "the logistic loss of a score of 0")
        return Bound(regret=sqrt(2 * M * R), error=E / at_zero, source=_SOURCE)


@frozen
class HingeLoss(Surrogate[Binary, HingeScore]):
    """Classifies by the sign of a margin, with ``reg ≤ r`` in the hinge regret.

    End a binary chain with it to state the bound in the loss that a support vector machine
    minimises. A score of 0 attains the bound. The learners ``"svm"`` and ``"table"`` serve it, and
    so do scikit-learn's ``SVC``, ``NuSVC`` and classifiers with ``loss="hinge"``. It takes no
    arguments.

    Example:
        >>> import reductions as rd
        >>> print(rd.explain("AllPairs ∘ HingeLoss").bound)
        reg ≤ (k−1)·r
        >>> model = rd.ReductionClassifier("AllPairs ∘ HingeLoss", "svm")
        >>> model.fit([[0], [4], [8]], ["a", "b", "c"]).predict([[4]]).tolist()
        ['b']
    """

    def bound(self, problem: Binary) -> Bound:
        # A wrong sign loses 1 or more, and the best score loses 1 − |2p − 1|.
        return Bound(regret=R, error=E, source=_SOURCE)


@hookimpl
def register_reductions() -> list[type]:
    return [HingeLoss, LogisticLoss]

"""Each class against the rest: by yes-or-no answers, or by regression on one-hot vectors."""

import numpy as np
from attrs import frozen

from reductions.core import (
    Answers,
    Array,
    Binary,
    Bound,
    E,
    M,
    Multiclass,
    Names,
    R,
    Reduction,
    VectorRegression,
    checks,
    k_of,
    sqrt,
)


@frozen
class OneAgainstAll(Reduction[Multiclass, Binary]):
    """Solves multiclass classification with a binary classifier for each class against the rest.

    The first class whose classifier says "yes" is predicted. A wrong prediction needs a wrong
    answer from some classifier, so ``error ≤ k·err``.

    It is inconsistent: where no class has probability ½, the best answers are all "no". ``OneHot ∘
    OutputCode`` is the consistent version, by regression.
    """

    def encode(self, problem: Multiclass, seed: int) -> Binary:
        checks.size(len(problem) * problem.k, f"OneAgainstAll on {problem.k:,} classes")
        names = Names(problem.k, lambda i: f"rest|{problem.name(i)}")
        is_class = problem.label[:, None] == np.arange(problem.k)
        return problem.branch(Binary, names, label=is_class.astype(np.int8))

    def scores(self, answers: Answers) -> Array:
        return answers.all().astype(float)

    def bound(self, problem: Multiclass) -> Bound:
        return Bound(
            error=E,
            mass=k_of(problem.k),
            conditions="ties go to the lowest class; k−1 would need them broken at random",
            source="by counting: a wrong prediction needs a wrong answer",
        )


@frozen
class OneHot(Reduction[Multiclass, VectorRegression]):
    """Solves multiclass classification by regression on one-hot vectors.

    The largest entry of the estimated vector is predicted, and its projection onto the simplex
    gives probabilities. ``reg ≤ √(2·r)``, because two classes change places only if the errors in
    their estimates add up to the gap between their probabilities.

    ``OneHot ∘ OutputCode(code='hadamard')`` is PECOC, the probabilistic error-correcting code.
    """

    def encode(self, problem: Multiclass, seed: int) -> VectorRegression:
        checks.size(len(problem) * problem.k, f"OneHot on {problem.k:,} classes")
        one_hot = problem.label[:, None] == np.arange(problem.k)
        return problem.recast(VectorRegression, vector=one_hot.astype(float))

    def scores(self, answers: Answers) -> Array:
        return answers.at(0)

    def probabilities(self, answers: Answers) -> Array:
        return onto_simplex(self.scores(answers))

    def bound(self, problem: Multiclass) -> Bound:
        source = "to swap two classes, their estimates must at least meet halfway"
        return Bound(regret=sqrt(2 * M * R), source=source)


def onto_simplex(vectors: Array) -> Array:
    """The nearest distribution to each row. It keeps the order, and never adds squared regret."""
    descending = -np.sort(-vectors, axis=1)
    shifts = (descending.cumsum(axis=1) - 1) / np.arange(1, vectors.shape[1] + 1)
    return np.asarray((vectors - shifts.max(axis=1, keepdims=True)).clip(0, 1))

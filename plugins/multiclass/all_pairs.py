"""All-Pairs: one subproblem for each pair of classes, decoded by counting wins."""

from typing import Any

from attrs import field, frozen

from reductions.core import Binary, Bound, Multiclass, R, Reduction, k_minus_one
from reductions.plugins.operators import RoundRobin


@frozen
class TwoClasses(Reduction[Multiclass, Binary]):
    """The match of All-Pairs: a problem with two classes is a binary one."""

    keeps_answers = True
    only_k = 2

    def encode(self, problem: Multiclass, seed: int) -> Binary:
        return problem.recast(Binary, label=problem.label)

    def bound(self, problem: Multiclass) -> Bound:
        return Bound(regret=R)


@frozen
class AllPairs(RoundRobin[Multiclass, Binary]):
    """Solves multiclass classification with a binary classifier for each pair of classes.

    Each is trained on the rows of its two classes, and the class with the most wins is predicted.

    ``reg ≤ (k−1)·r``, as used in Beygelzimer and Langford, *The Offset Tree for Learning with
    Partial Labels*, appendix, Theorem 3.2.

    Examples:
        >>> import numpy as np
        >>> import reductions as rd
        >>> model = rd.ReductionClassifier(AllPairs(), "logistic").fit(np.eye(3), ["a", "b", "c"])
        >>> model.decision_function([[0, 1, 0]])[0, 1].item()  # "b" wins both of its matches.
        2.0
    """

    match: Any = field(default=TwoClasses(), init=False, repr=False)

    def bound(self, problem: Multiclass) -> Bound:
        source = "All-Pairs, as used in the Offset Tree appendix, Theorem 3.2"
        return Bound(regret=R, mass=k_minus_one(problem.k), source=source)

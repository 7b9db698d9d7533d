"""Regression on each choice's cost."""

from attrs import frozen

from reductions.core import (
    Answers,
    Array,
    Bound,
    CostSensitive,
    M,
    Names,
    R,
    Reduction,
    Regression,
    k_of,
    sqrt,
)


@frozen
class CostRegression(Reduction[CostSensitive, Regression]):
    """Solves cost-sensitive classification by estimating each choice's cost and taking the least.

    For any real costs, ``reg ≤ √(2k·r)``, by the argument of Beygelzimer and Langford, *The Offset
    Tree for Learning with Partial Labels*, appendix, Theorem 3.1.
    """

    respects_allowed = True

    def encode(self, problem: CostSensitive, seed: int) -> Regression:
        names = Names(problem.k, problem.name)
        return problem.branch(Regression, names, where=problem.allowed, target=problem.costs)

    def scores(self, answers: Answers) -> Array:
        return -answers.all()

    def bound(self, problem: CostSensitive) -> Bound:
        source = "the argument of the Offset Tree appendix, Theorem 3.1, with every cost known"
        return Bound(regret=sqrt(2 * M * R), mass=k_of(problem.k), source=source)

"""Kinds that are answered by real numbers."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from attrs import evolve, frozen

from reductions.core.arrays import Array, dense, divide, groups, sum_by
from reductions.core.checks import require
from reductions.core.distribution import Distribution, unit_corners, unit_values
from reductions.core.oracle import Predictor
from reductions.core.pointwise import ROUNDING, Pointwise
from reductions.core.problem import Kind, Problem, Tally


@frozen(eq=False, kw_only=True, repr=False)
class Scalar(Pointwise):
    """The base of the kinds with one real target a row.

    Args:
        target: Each row's number.
    """

    target: Array
    k: int = 1

    @classmethod
    def draw(cls, context: Array, k: int, rng: np.random.Generator) -> Mapping[str, Array]:
        return {"target": unit_values(rng, len(context), 2)[:, 0]}

    @classmethod
    def corners(cls, k: int) -> Mapping[str, Array]:
        return {"target": np.arange(2.0)}

    @classmethod
    def typical(cls, k: int) -> Distribution:
        return Distribution("aa", target=[0, 1])


@frozen(eq=False, kw_only=True, repr=False)
class Regression(Scalar):
    """Predict each row's ``target`` under squared loss. The best answer is the mean."""

    kind = "regression"
    wide_columns = ("target",)

    def loss(self, answers: Array) -> Array:
        return np.asarray((answers - self.target) ** 2)

    def excess(self, answers: Array, best: Array) -> Array:
        # A difference of losses would lose small regrets to rounding, and roots magnify them.
        return np.asarray((answers - best) ** 2)

    def _rounding(self, answers: Array, best: Array) -> Array:
        return np.asarray(ROUNDING * abs(answers - best) * (abs(answers) + abs(self.target)))

    def best(self, cell: Array, cells: int) -> Array:
        return divide(sum_by(cell, self.mass * self.target, cells), sum_by(cell, self.mass, cells))

    def tally(self, predictor: Predictor) -> Tally:
        low, high = np.full(len(self.tasks), np.inf), np.full(len(self.tasks), -np.inf)
        np.minimum.at(low, self.task, self.target)
        np.maximum.at(high, self.task, self.target)
        return evolve(super().tally(predictor), span=(high - low).clip(min=0))


@frozen(eq=False, kw_only=True, repr=False)
class Quantile(Scalar):
    """Predict each row's ``target`` under pinball loss. The best answer is the ``q``-quantile.

    Args:
        q: The quantile's level, between 0 and 1.
    """

    kind = "quantile"
    wide_columns = ("target",)
    q: float = 0.5

    def loss(self, answers: Array) -> Array:
        gap = self.target - answers
        return np.asarray(np.maximum(self.q * gap, (self.q - 1) * gap))

    def best(self, cell: Array, cells: int) -> Array:
        best = np.zeros(cells)
        ascending = np.argsort(self.target)
        for index, members in groups(cell[ascending]):
            rows = ascending[members]
            below = np.cumsum(self.mass[rows])
            best[index] = self.target[rows[np.searchsorted(below, self.q * below[-1])]]
        return best


@frozen(eq=False, kw_only=True, repr=False)
class VectorRegression(Pointwise):
    """Predict ``k`` numbers under squared distance. Multilabel data are vectors of 0 and 1.

    Args:
        vector: The targets, an array or a sparse matrix with ``k`` columns.
    """

    kind = "vector-regression"
    wide_columns: ClassVar[tuple[str, ...]] = ("vector",)
    vector: Any

    def loss(self, answers: Array) -> Array:
        return np.asarray(((answers - dense(self.vector)) ** 2).sum(axis=1))

    def excess(self, answers: Array, best: Array) -> Array:
        return np.asarray(((answers - best) ** 2).sum(axis=1))

    def _rounding(self, answers: Array, best: Array) -> Array:
        # A code mixes the coordinates, so each is rounded as coarsely as the largest.
        largest = (abs(answers) + abs(dense(self.vector))).max(axis=1)
        return np.asarray(ROUNDING * abs(answers - best).sum(axis=1) * largest)

    def best(self, cell: Array, cells: int) -> Array:
        totals = sum_by(cell, self.mass[:, None] * dense(self.vector), cells)
        return divide(totals, sum_by(cell, self.mass, cells)[:, None])

    @classmethod
    def draw(cls, context: Array, k: int, rng: np.random.Generator) -> Mapping[str, Array]:
        vector = unit_values(rng, len(context), k)
        return {"vector": 2 * vector - 1 if rng.random() < 0.2 else vector}

    @classmethod
    def corners(cls, k: int) -> Mapping[str, Array]:
        return {"vector": unit_corners(k)}

    @classmethod
    def typical(cls, k: int) -> Distribution:
        return Distribution("a" * (k + 1), vector=np.eye(k + 1, k))


@frozen(eq=False, kw_only=True, repr=False)
class ClassProbability(VectorRegression):
    """Vector regression on one-hot vectors, whose best answer is the classes' probabilities."""

    kind = "class-probability"
    wide_columns = ()
    views = (VectorRegression,)

    def viewed_as(self, kind: Kind) -> Problem:
        return self.recast(kind, vector=self.vector)

    @classmethod
    def from_distribution(cls, distribution: Distribution) -> Self:
        problem = super().from_distribution(distribution)
        vector = distribution.columns["vector"]
        one_hot = np.arange(problem.k) == vector.argmax(axis=1, keepdims=True)
        require(vector == one_hot, vector, "vector", "each must be a single 1 among 0s")
        return problem

    @classmethod
    def draw(cls, context: Array, k: int, rng: np.random.Generator) -> Mapping[str, Array]:
        return {"vector": np.eye(k)[rng.integers(k, size=len(context))]}

    @classmethod
    def corners(cls, k: int) -> Mapping[str, Array]:
        return {"vector": np.eye(k)}

    @classmethod
    def typical(cls, k: int) -> Distribution:
        return Distribution("a" * k, vector=np.eye(k))

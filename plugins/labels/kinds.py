"""The kinds in which a row has any number of labels."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
from attrs import frozen

from reductions.core import (
    Array,
    Distribution,
    InputError,
    Pointwise,
    Problem,
    VectorRegression,
    checks,
    dense,
    is_sparse,
    sum_by,
)


def _drawn_sets(count: int, k: int, rng: np.random.Generator) -> Array:
    return np.asarray(rng.random((count, k)) < rng.choice([1 / k, 0.5, 0.8]), dtype=int)


def _require_indicators(vector: Any) -> None:
    values = vector.data if is_sparse(vector) else vector
    if vector.ndim != 2 or not ((values == 0) | (values == 1)).all():
        raise InputError("vector needs a column for each label, with nothing but 0 and 1")


@frozen(eq=False, kw_only=True, repr=False)
class LabelSet(VectorRegression):
    """Vector regression on 0 and 1, whose best answer is each label's probability."""

    kind = "label-set"
    views = (VectorRegression,)
    wide_columns = ()

    def viewed_as(self, kind: type[Problem]) -> Problem:
        return self.recast(kind, vector=self.vector)

    @classmethod
    def draw(cls, context: Array, k: int, rng: np.random.Generator) -> Mapping[str, Array]:
        return {"vector": _drawn_sets(len(context), k, rng)}

    @classmethod
    def typical(cls, k: int) -> Distribution:
        return Distribution("aaa", vector=np.arange(k) < np.array([[0], [1], [k]]))


@frozen(eq=False, kw_only=True, repr=False)
class TopLabels(Pointwise):
    """Name ``n`` different labels. The loss is 1 minus the precision, the share that the row has.

    Args:
        vector: An array or a sparse matrix, with a column of 0 and 1 for each label.
        n: How many labels an answer has.
    """

    kind = "top-labels"
    vector: Any
    n: int = 1

    def __attrs_post_init__(self) -> None:
        _require_indicators(self.vector)
        if not checks.is_count(self.n) or self.n > self.k:
            raise InputError(f"n must be a whole number from 1 to {self.k}, not {self.n!r}")

    def loss(self, answers: Array) -> Array:
        named = np.sort(answers, axis=1)
        hits = dense(self.vector[np.arange(len(self))[:, None], named])
        is_first = np.diff(named, axis=1, prepend=-1) > 0  # A repeated label counts once.
        return np.asarray(1 - (hits * is_first).sum(axis=1) / self.n)

    @property
    def contenders(self) -> Array:
        """Every answer, for a proof."""
        return np.array([*combinations(range(self.k), self.n)])

    @classmethod
    def possible_answers(cls, k: int) -> None:
        """They depend on ``n`` as well as on ``k``."""

    def least_loss(self) -> Array:
        return np.asarray(1 - np.ravel(self.vector.sum(axis=1)).clip(max=self.n) / self.n)

    def best(self, cell: Array, cells: int) -> Array:
        totals = sum_by(cell, self.mass[:, None] * dense(self.vector), cells)
        return np.argsort(-totals, axis=1, kind="stable")[:, : self.n]

    @classmethod
    def draw(cls, context: Array, k: int, rng: np.random.Generator) -> Mapping[str, Array]:
        n = 1 if rng.random() < 0.5 else rng.integers(1, k + 1)
        return {"vector": _drawn_sets(len(context), k, rng), "n": np.full(len(context), n)}

    @classmethod
    def typical(cls, k: int) -> Distribution:
        return LabelSet.typical(k)

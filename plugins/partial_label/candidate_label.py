"""Logged decisions among candidates."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from attrs import evolve, frozen

from reductions.core import Array, Distribution, PartialLabel, sum_by
from reductions.data import Candidates


@frozen(eq=False, kw_only=True, repr=False)
class CandidateLabel(PartialLabel):
    """Logged decisions whose ``X`` is a `Candidates`.

    An ``action``, and an answer, is a slot in the row's own list, and ``k`` is the longest list.
    Slots mean nothing from one row to the next, so chains for fixed actions do not take this kind.

    Its distributions have the columns of a ``PartialLabel``: ``allowed`` says which of ``k``
    actions a context is offered, and each action's features are one-hot.
    """

    kind = "candidate-label"
    corners_assume = "Every context offers all k candidates."

    @property
    def options(self) -> Array:
        return np.asarray(self.X.sizes[self.rows])

    def loss(self, answers: Array) -> Array:
        # The audit's oracles may name any of the k slots. One past a row's list counts as its last.
        return super().loss(np.minimum(answers, self.options - 1))

    def best(self, cell: Array, cells: int) -> Array:
        gain = self.mass * self.reward / self.propensity
        gains = sum_by(cell * self.k + self.action, gain, cells * self.k).reshape(cells, self.k)
        slots = np.ones(cells, dtype=np.intp)
        np.maximum.at(slots, cell, self.options)
        return np.asarray(np.where(np.arange(self.k) < slots[:, None], gains, -np.inf).argmax(1))

    @classmethod
    def draw(cls, context: Array, k: int, rng: np.random.Generator) -> Mapping[str, Array]:
        allowed = rng.random((context.max() + 1, k)) < rng.choice([0.5, 1])
        allowed[np.arange(len(allowed)), rng.integers(k, size=len(allowed))] = True
        return {**super().draw(context, k, rng), "allowed": 1.0 * allowed[context]}

    @classmethod
    def typical(cls, k: int) -> Distribution:
        usual = super().typical(k)
        return usual.replace(allowed=np.ones((len(usual), k)))

    @classmethod
    def from_distribution(cls, distribution: Distribution) -> Self:
        log = super().from_distribution(distribution)
        offered = np.ones((len(log.X), log.k), dtype=bool)
        offered[log.rows] = True if log.allowed is None else log.allowed
        slot = offered.cumsum(axis=1)[log.rows, log.action] - 1
        return evolve(log, X=Candidates(log.X, np.eye(log.k), offered), action=slot, allowed=None)

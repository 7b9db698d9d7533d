"""What a bandit has learned, as a value: learning makes a new one and leaves the old as it was."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, field, frozen
from scipy import sparse

from reductions.core import (
    Array,
    Features,
    Oracle,
    PartialLabel,
    Predictor,
    Problem,
    Reduction,
    as_incremental,
)
from reductions.core.replay import updated
from reductions.data import Candidates
from reductions.data.fingerprint import Fingerprint
from reductions.data.schema import Schema
from reductions.model.growth import require_steady_columns
from reductions.plugins.partial_label import CandidateLabel
from reductions.policy.rows import Columns, Rows

_WIDE = 64
_ROUNDS_KEPT, _NUMBERS_KEPT = 512, 1 << 18


class Round(NamedTuple):
    tables: tuple[Rows, ...]
    """The context, and then any candidates in the order of their slots."""
    action: int
    reward: float
    propensity: float
    allowed: Array | None


class Method(NamedTuple):
    """How a bandit learns."""

    chain: Reduction[Any, Any]
    learner: Oracle
    k: int
    """How many fixed actions there are, if any."""
    seed: int


@frozen(eq=False)
class Experience:
    """A trained chain, and the scales of the features and rewards that it was given.

    A few rows are a poor guide to those scales, and to what links settle. So the first rounds are
    kept, and learned afresh whenever they, or the range of their rewards, have grown severalfold.
    """

    columns: tuple[Columns, ...]
    predictor: Predictor | None = None
    rounds: int = 0
    least: float = 0.0
    span: float = 0.0
    """The chain's rewards are the caller's less ``least``, over this. It is 0 until two differ."""
    sums: tuple[float, float] = (0.0, 0.0)
    """Of the chain's rewards, and of their squares."""
    kept: tuple[Round, ...] = ()
    afresh_at: int | None = 1
    fingerprint: Fingerprint = field(factory=Fingerprint)

    @classmethod
    def starting(cls, first: Round) -> Experience:
        return cls(tuple(map(Columns.starting, first.tables)))

    @cached_property
    def spread(self) -> float:
        """Twice the standard deviation of the chain's rewards, which for a fair coin is 1."""
        mean, square = (total / self.rounds for total in self.sums)
        return float(2 * max(square - mean**2, 0) ** 0.5 or 1)

    @property
    def schema(self) -> Schema | None:
        contexts, *actions = (each.schema for each in self.columns)
        return contexts and evolve(contexts, actions=actions[0] if actions else None)

    def check(self, tables: Sequence[Rows]) -> None:
        for columns, rows, what in zip(self.columns, tables, ("x", "a candidate"), strict=False):
            columns.check(rows, what)

    def after(self, rounds: Sequence[Round], method: Method) -> Experience:
        if self.afresh_at is None:
            return self._updated(rounds, method)
        kept = (*self.kept, *rounds)
        is_wider = any(abs(r.reward - self.least - self.span / 2) > 1.5 * self.span for r in rounds)
        first_mask = _has_masks(rounds) and not _has_masks(self.kept)
        if len(kept) < self.afresh_at and not (is_wider or first_mask):
            return evolve(self._updated(rounds, method), kept=kept)
        fresh = evolve(self.starting(kept[0]), least=min(each.reward for each in kept))
        fresh = fresh._updated(kept, method)
        numbers = sum(rows.size for each in kept for rows in each.tables)
        if len(kept) >= _ROUNDS_KEPT or numbers >= _NUMBERS_KEPT:
            return evolve(fresh, afresh_at=None)
        return evolve(fresh, kept=kept, afresh_at=4 * len(kept))

    def _updated(self, rounds: Sequence[Round], method: Method) -> Experience:
        chain, learner, k, seed = method
        tables = [*map(Rows.joined, zip(*(each.tables for each in rounds), strict=True))]
        columns = tuple(map(Columns.grown, self.columns, tables))
        reward = np.array([each.reward for each in rounds]) - self.least
        span = self.span or float(abs(reward).max())
        reward /= span or 1
        problem = _problem(encoded(columns, tables, learner), rounds, reward, k)
        if (
            self.rounds
            and len(columns) == 1
            and len(columns[0].places) > len(self.columns[0].places)
        ):
            require_steady_columns(chain, problem, False)
        return evolve(
            self,
            columns=columns,
            predictor=updated(
                chain, as_incremental(learner), self.predictor, problem, seed + self.rounds
            ),
            rounds=self.rounds + len(rounds),
            span=span,
            sums=(self.sums[0] + float(reward.sum()), self.sums[1] + float(reward @ reward)),
        )


def encoded(columns: Sequence[Columns], tables: Sequence[Rows], learner: Oracle) -> list[Features]:
    """The tables as numbers. Ids are made sparse for a learner that will multiply them out."""
    numbers = [*map(Columns.table, columns, tables)]
    if len(numbers) == 1 or not (learner.needs_interactions and learner.takes_sparse):
        return numbers
    return [
        sparse.csr_matrix(X) if X.shape[1] > _WIDE and 4 * np.count_nonzero(X) < X.size else X
        for X in numbers
    ]


def _has_masks(rounds: Sequence[Round]) -> bool:
    return any(each.allowed is not None for each in rounds)


def _problem(tables: list[Features], rounds: Sequence[Round], reward: Array, k: int) -> Problem:
    X: Features = tables[0]
    kind, n, allowed = PartialLabel, len(rounds), None
    if len(tables) > 1:
        sizes = np.array([len(each.tables[1].values) for each in rounds])
        X = Candidates.from_flat(X, tables[1], sizes, np.arange(sizes.sum()))
        kind, k = CandidateLabel, X.longest
    elif _has_masks(rounds):
        allowed = np.array([np.ones(k, bool) if r.allowed is None else r.allowed for r in rounds])
    return kind(
        X=X,
        rows=np.arange(n),
        task=np.zeros(n, dtype=np.intp),
        mass=np.ones(n),
        k=k,
        action=np.array([each.action for each in rounds]),
        reward=reward,
        propensity=np.array([each.propensity for each in rounds]),
        allowed=allowed,
    )

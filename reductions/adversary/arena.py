"""Runs a chain against many oracles at once.

An oracle is written as its *mistakes*: how far each cell's answer is from the best one. That covers
adaptive reductions, whose best answers depend on earlier calls, and still means something after the
distribution is changed.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, cast

import numpy as np
from attrs import evolve, frozen

from reductions.adversary.ledger import Ledger
from reductions.core import (
    Array,
    Distribution,
    Names,
    Oracle,
    Pointwise,
    Problem,
    Reduction,
    sum_by,
)
from reductions.core.finite import BestOracle, Lookup, context_names
from reductions.core.pointwise import answers_of
from reductions.core.trace import Trace

Cell = tuple[int, int, str, int]
"""The call, task, context and coordinate of one answer."""

ROWS_PER_BATCH = 40_000
_ROWS_PER_CALL = 2_000
"""A call's fixed overhead, in the rows that could be processed in that time."""


@frozen
class Subject:
    """What is being audited."""

    chain: Reduction[Any, Any]
    kind: type[Problem]
    seed: int

    def ledger(self, problem: Problem, oracle: Oracle) -> Ledger:
        return Ledger.of(Trace.of_training(self.chain, problem, oracle, self.seed))


class Mistaken(Oracle):
    """The best answers plus mistakes, a row of them for each copy of the problem."""

    def __init__(self, mistakes: Array) -> None:
        self._left = mistakes

    def train(self, problem: Problem, seed: int) -> Lookup:
        best = BestOracle().train(problem, seed)
        known = answers_of(type(problem), problem.k)
        table = best.table if known is None else _places(best.table, known := _with(known, best))
        answers = table.reshape(len(self._left), table.size // len(self._left))
        used, self._left = np.hsplit(self._left, [answers.shape[1]])
        answers[:, : used.shape[1]] += used.astype(answers.dtype)
        table = answers.reshape(table.shape)
        return Lookup(best.contexts, table if known is None else known[table % len(known)])


def _with(known: Array, best: Lookup) -> Array:
    """The known answers, sorted, and any best answer that a kind failed to state."""
    given = best.table.reshape(-1, *known.shape[1:])
    if known.ndim == 1:
        return known if np.isin(given, known).all() else np.union1d(known, given)
    return np.unique(np.concatenate([known, given]), axis=0)


def _places(table: Array, known: Array) -> Array:
    """Each cell's answer as a place among the known ones."""
    if known.ndim == 1:
        return np.searchsorted(known, table)
    both = np.concatenate([known, table.reshape(-1, *known.shape[1:])])
    return (
        np.unique(both, axis=0, return_inverse=True)[1]
        .ravel()[len(known) :]
        .reshape(table.shape[:2])
    )


class Arena:
    """One distribution, on which each oracle gets a copy of the problem as a task of its own."""

    def __init__(
        self, subject: Subject, distribution: Distribution, rows: int = ROWS_PER_BATCH
    ) -> None:
        self.subject, self.distribution = subject, distribution
        self.problem = subject.kind.from_distribution(distribution)
        self.flawless = subject.ledger(self.problem, BestOracle())
        self._calls = self.flawless.trace.stages[-1]
        last = self._calls[0].problem if self._calls else None
        known = None if last is None else answers_of(type(last), last.k)
        self.choices = None if known is None else len(known)
        """The number of answers that a cell can have, or ``None`` for real numbers."""
        tables = [cast(Lookup, call.predictor).table for call in self._calls]
        self._tables = tables if known is None else [np.zeros(t.shape[:2]) for t in tables]
        self.size = sum(table.size for table in self._tables)
        self.capacity = int(np.clip(rows // (rows_in(self.flawless) + self.size), 5, 1024))

    @cached_property
    def has_mass(self) -> Array:
        """For each cell, whether a mistake in it would cost the oracle anything."""
        flags = []
        for call, table in zip(self._calls, self._tables, strict=True):
            problem = cast(Pointwise, call.problem)
            cell, cells = problem.cells()
            mass = sum_by(cell, problem.mass * problem.importance(), cells)
            flags.append(np.repeat(mass > 0, table.size // max(cells, 1)))
        return np.concatenate(flags)

    @cached_property
    def cells(self) -> list[Cell]:
        return [
            (number, task, context, coordinate)
            for number, (call, table) in enumerate(zip(self._calls, self._tables, strict=True))
            for contexts in [context_names(call.problem, self.distribution)]
            for task in range(len(table))
            for context in contexts
            for coordinate in range(table[0, 0].size)
        ]

    @cached_property
    def scale(self) -> float:
        """How large a real-valued mistake has to be to matter."""
        return max(float(np.ptp(table)) if table.size else 0.0 for table in self._tables) or 1.0

    def vector(self, mistakes: Mapping[Cell, float]) -> Array:
        return np.array([mistakes.get(cell, 0.0) for cell in self.cells])

    def named(self, mistakes: Array) -> dict[Cell, float]:
        return {self.cells[i]: float(mistakes[i]) for i in np.flatnonzero(mistakes)}

    def run(self, mistakes: Array) -> Ledger:
        copies, problem = len(mistakes), self.problem
        if copies > 1:
            problem = evolve(
                problem.take(np.tile(np.arange(len(problem)), copies)),
                task=np.repeat(np.arange(copies), len(problem)),
                tasks=problem.tasks.split(Names(copies)),
            )
        return self.subject.ledger(problem, Mistaken(mistakes))


def rows_in(ledger: Ledger) -> int:
    calls = [call.problem for stage in ledger.stages for call in stage.calls]
    return sum(len(problem) * (1 + problem.k // 4) for problem in calls)


def work_in(ledger: Ledger) -> int:
    """What a run cost. Counting rows rather than seconds keeps a seeded audit repeatable."""
    return rows_in(ledger) + _ROWS_PER_CALL * sum(len(stage.calls) for stage in ledger.stages)

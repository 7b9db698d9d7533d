"""Runs a chain against many oracles at once.

An oracle is written as its *mistakes*: how far each cell's answer is from the best one. That covers
adaptive reductions, whose best answers depend on earlier calls, and still means something after the
distribution is changed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, cast

import numpy as np
from attrs import evolve, fields_dict, frozen

from reductions.check.audit.ledger import Ledger
from reductions.core import (
    Array,
    Bound,
    Distribution,
    InputError,
    Names,
    Oracle,
    Pointwise,
    Problem,
    sum_by,
)
from reductions.core.finite import BestOracle, Lookup, context_names
from reductions.core.incremental import Link
from reductions.core.pointwise import answers_of
from reductions.core.trace import Trace
from reductions.registry.explanation import source_kind
from reductions.registry.parsing import chain_with_files

Cell = tuple[int, int, str, int]
"""The call, task, context and coordinate of one answer."""
Objective = Callable[[Array], Array]
"""Scores a batch of oracles. Higher is worse for the bound."""

_ROWS_PER_BATCH = 40_000
_MOST_ENUMERATED, _BATCHES_ENUMERATED = 4096, 12
_PATIENCE = 6


@frozen
class Subject:
    """What is being audited: a chain, the kind of problem that it is given, and its seed."""

    chain: Link
    kind: type[Problem]
    seed: int = 0
    claimed: Bound | None = None
    """A bound that a proof has certified, to attack beside the declared one."""

    @classmethod
    def of(cls, chain: Any, source: str | type[Problem] | None, seed: int = 0) -> Subject:
        """From what a user gives: the ``chain`` may be text, and the ``source`` a name or none."""
        chain = chain_with_files(chain)
        return cls(chain, source_kind(chain, source), int(seed))

    def trace(self, given: Problem | Distribution, oracle: Oracle | None = None) -> Trace:
        """Train the chain on what is ``given``, by default with the oracle that has no regret."""
        problem = given if isinstance(given, Problem) else self.kind.from_distribution(given)
        return Trace.of_training(self.chain, problem, oracle or BestOracle(), self.seed)

    def ledger(self, given: Problem | Distribution, oracle: Oracle | None = None) -> Ledger:
        """The figures of that `trace`."""
        return Ledger.of(self.trace(given, oracle), self.claimed)

    def takes_masks(self, k: int) -> bool:
        """Whether the kind has a column ``allowed``, and the chain claims to heed it."""
        given = self.kind.typical(k)
        if "allowed" in given.columns or "allowed" not in fields_dict(self.kind):
            return False
        try:
            masked = self.kind.from_distribution(given.replace(allowed=np.ones((len(given), k))))
        except InputError:  # Its masks have another shape.
            return False
        try:
            self.trace(masked)
        except InputError:
            if all(link.respects_allowed for link in self.chain.links):
                raise
            return False
        return True


def in_tasks(problem: Problem, task: Array, count: int) -> Any:
    """A ``problem`` of one task split into ``count``, given each row's ``task``."""
    return evolve(problem, task=task, tasks=problem.tasks.split(Names(count)))


def repeated(problem: Problem, count: int) -> Any:
    """A ``problem`` of one task, ``count`` times over, with each copy as a task."""
    copy, row = np.indices((count, len(problem))).reshape(2, -1)
    return in_tasks(problem.take(row), copy, count)


def all_digits(base: int, places: int) -> Array:
    """Every row of ``places`` digits. Row ``i`` spells ``i``, lowest digit first."""
    return np.arange(base**places)[:, None] // base ** np.arange(places) % base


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
        table = table if known is None else known[table % len(known)]
        if (allowed := getattr(problem, "allowed", None)) is not None:
            cell = problem.task, best.contexts.of_row[problem.rows]
            barred = ~allowed[np.arange(len(problem)), table[cell]]
            table[cell] = np.where(barred, best.table[cell], table[cell])
        return evolve(best, table=table)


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
    places = np.unique(both, axis=0, return_inverse=True)[1].ravel()
    return places[len(known) :].reshape(table.shape[:2])


class Arena:
    """One distribution, on which each oracle gets a copy of the problem as a task of its own."""

    def __init__(self, subject: Subject, distribution: Distribution, batch: float = 1.0) -> None:
        self.subject, self.distribution = subject, distribution
        self.problem = subject.kind.from_distribution(distribution)
        self.flawless = subject.ledger(self.problem)
        self._calls = self.flawless.trace.stages[-1]
        last = self._calls[0].problem if self._calls else None
        known = None if last is None else answers_of(type(last), last.k)
        self.choices = None if known is None else len(known)
        """The number of answers that a cell can have, or ``None`` for real numbers."""
        tables = [cast(Lookup, call.predictor).table for call in self._calls]
        self._tables = tables if known is None else [np.zeros(t.shape[:2]) for t in tables]
        self.size = sum(table.size for table in self._tables)
        rows = int(batch * _ROWS_PER_BATCH)
        self.capacity = int(np.clip(rows // (self.flawless.rows + self.size), 5, 1024))
        """How many oracles to run at once."""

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
        cells: list[Cell] = []
        for number, (call, table) in enumerate(zip(self._calls, self._tables, strict=True)):
            contexts = context_names(call.problem, self.distribution)
            cells += product([number], range(len(table)), contexts, range(prod(table.shape[2:])))
        return cells

    @cached_property
    def scale(self) -> float:
        """How large a real-valued mistake has to be to matter."""
        return max(float(np.ptp(table)) if table.size else 0.0 for table in self._tables) or 1.0

    def vector(self, mistakes: Mapping[Cell, float]) -> Array:
        return np.array([mistakes.get(cell, 0.0) for cell in self.cells])

    def named(self, mistakes: Array) -> dict[Cell, float]:
        return {self.cells[i]: float(mistakes[i]) for i in np.flatnonzero(mistakes)}

    def can_enumerate(self) -> bool:
        most = min(_MOST_ENUMERATED, _BATCHES_ENUMERATED * self.capacity)
        return self.size == 0 or (self.choices is not None and self.choices**self.size <= most)

    def every_oracle(self) -> Iterator[Array]:
        """All the oracles there are, in batches."""
        digits = all_digits(self.choices or 1, self.size)
        return iter(np.array_split(digits, -(-len(digits) // self.capacity)))

    def scattered(self, count: int, rng: np.random.Generator) -> Array:
        """Oracles with anything from one mistake to nothing but mistakes."""
        shape = (count, self.size)
        wrong = rng.random(shape) < float(self.size) ** -rng.random((count, 1))
        # Each has a mistake in a cell with mass. Mistakes in the other cells cost it nothing.
        costly = np.flatnonzero(self.has_mass | ~self.has_mass.any())
        wrong &= ~self.has_mass | (rng.random((count, 1)) < 0.7)
        wrong[np.arange(count), rng.choice(costly, size=count)] = True
        if self.choices:
            return np.asarray(wrong * rng.integers(1, self.choices, size=shape))
        # Two estimates swap most cheaply when both are wrong by the same amount, so favour that.
        direction = rng.normal(size=shape)
        direction = np.where(rng.random((count, 1)) < 0.7, np.sign(direction), direction)
        return np.asarray(wrong * direction * self.scale * 10 ** rng.uniform(-2, 0.3, (count, 1)))

    def run(self, mistakes: Array) -> Ledger:
        problem = repeated(self.problem, len(mistakes)) if len(mistakes) > 1 else self.problem
        return self.subject.ledger(problem, Mistaken(mistakes))


def climb(arena: Arena, start: Array, score: Objective, rng: np.random.Generator) -> None:
    """Change a few discrete answers at a time, moving on across plateaus, until nothing helps."""
    assert arena.choices
    current, best, stalled = start, -np.inf, 0
    count = min(arena.capacity, 128)
    while stalled < _PATIENCE:
        changes = arena.scattered(count, rng) * (rng.random((count, 1)) < 0.6)
        undone = (arena.scattered(count, rng) > 0) & (rng.random((count, 1)) < 0.7)
        trials = (np.where(undone, 0, current) + changes) % arena.choices
        scores = score(trials)
        stalled = 0 if scores.max() > best + 1e-9 else stalled + 1
        if scores.max() >= best:
            current, best = trials[scores.argmax()], scores.max()


def polish(arena: Arena, start: Array, score: Objective, rng: np.random.Generator) -> None:
    """Drop real mistakes, level them and shrink them, until they only just fool the decoder."""
    current, best, stalled, shape = start, -np.inf, 0, (min(arena.capacity, 64), arena.size)
    while stalled < _PATIENCE // 2 and current.any():
        each = rng.random((4, shape[0], 1))
        largest = np.sign(current) * abs(current).max()
        trials = np.where(each[0] < 0.3, largest, current) * (rng.random(shape) >= each[1] ** 2)
        trials *= 1 - (each[2] < 0.7) * 10 ** (-2.5 * each[3] ** 2)
        scores = score(trials)
        stalled = 0 if scores.max() > best * 1.002 else stalled + 1
        if scores.max() > best:
            current, best = trials[scores.argmax()], scores.max()


def evolve_reals(arena: Arena, start: Array, score: Objective, rng: np.random.Generator) -> None:
    """Optimise real answers by differential evolution, since decoders make the ratio jump."""
    from scipy.optimize import differential_evolution

    count = min(arena.capacity, 64)
    size = float(np.abs(start).max()) or arena.scale
    jitter = rng.normal(size=(count, arena.size)) * size * 10 ** rng.uniform(-2, 0, (count, 1))
    population = start * rng.uniform(0.7, 1.1, (count, 1)) + jitter
    population[0] = start
    reach = 2 * max(size, arena.scale)
    optimise: Callable[..., object] = differential_evolution  # Its stubs lack `vectorized`.
    optimise(
        lambda columns: -score(columns.T),
        [(-reach, reach)] * arena.size,
        init=population,
        maxiter=80,
        tol=2e-4,
        mutation=(0.3, 0.9),
        recombination=0.9,
        polish=False,
        vectorized=True,
        updating="deferred",
        rng=rng,
    )

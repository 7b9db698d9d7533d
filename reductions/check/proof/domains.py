"""The outcomes that a link is certified on: all of a kind's corners, or all that a link emits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from math import prod
from typing import Any

import numpy as np
from attrs import evolve, fields, frozen

from reductions.check.audit.arena import in_tasks
from reductions.core import Array, Composite, Distribution, InputError, Problem, dense, gather
from reductions.core.pointwise import Contexts
from reductions.core.problem import Kind
from reductions.core.tasks import Tasks

Columns = Mapping[str, Any]
"""A distribution's columns, with an entry for each outcome."""

MOST_CORNERS = 2**16
_PROBES = 60
_STEPS, _STEPS_OF_A_MATCH = 20, 1000
"""Every value is tried at so many even steps of its range."""
_TINY = 1e-8
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_VALUES = "reward", "costs", "target"
_SHARED = {each.name for each in fields(Problem)}


class OutOfReach(Exception):
    """The method does not apply. The message says why."""


@frozen(eq=False)
class Outcomes:
    """A table with one context and a task for each outcome, and the mass that each counts as."""

    table: Any
    mass: Array

    @classmethod
    def of(cls, table: Any) -> Outcomes:
        return cls(table, table.per_task(table.importance()))

    def __len__(self) -> int:
        return len(self.mass)

    def pooled(self, odds: Array | float = 1.0) -> Any:
        """The problem with one task, in which the outcomes occur with these ``odds``."""
        mass = self.table.mass * np.broadcast_to(odds, len(self))[self.table.task]
        table = evolve(self.table, task=0 * self.table.task, tasks=Tasks(), mass=mass / mass.sum())
        return table.take(mass > 0)

    def take(self, kept: Array) -> Outcomes:
        """Only the ``kept`` outcomes, which are distinct."""
        place = np.full(len(self), -1)
        place[kept] = np.arange(len(kept))
        table = self.table.take(place[self.table.task] >= 0)
        return Outcomes(_as_outcomes(table, place[table.task], len(kept)), self.mass[kept])

    def distinct(self) -> Outcomes:
        """Without repeats, and without the outcomes that have no rows."""
        rows = np.column_stack([self.table.mass, self.mass[self.table.task], _values(self.table)])
        keys = np.full(len(rows), 1, dtype=np.uint64)
        for bits in np.ascontiguousarray(rows.T + 0.0).view(np.uint64):  # Hashes each row.
            keys = (keys ^ bits ^ bits >> 32) * _MIXER
            keys = (keys ^ keys >> 29) * _MIXER
            keys ^= keys >> 32
        sums = np.zeros(len(self), dtype=np.uint64)
        np.add.at(sums, self.table.task, keys)
        first = np.unique(sums, return_index=True)[1]
        return self.take(np.sort(first[sums[first] != 0]))

    def some(self, count: int) -> Outcomes:
        return self.take(np.random.default_rng(0).permutation(len(self))[:count])


@frozen(eq=False)
class Domain:
    """Every context is taken to be a mixture of the ``corners``, which a proof checks one by one.

    ``between`` is a sample of other outcomes, on which that is attacked. ``columns`` are those of
    the corners, if they are a kind's own. ``seed`` is the one that the link gets in its chain.
    """

    corners: Outcomes
    between: Outcomes
    columns: Columns | None = None
    seed: int = 0

    @classmethod
    def of_kind(cls, kind: Kind, k: int, logging: Array | None = None) -> Domain:
        corners = corners_of(kind, k)
        both = [corners, _between(kind, k, corners)]
        if logging is not None:
            both = [{**c, "logging": np.tile(logging, (count_of(c), 1))} for c in both]
        if logging is not None and logging.min() < _TINY:  # It stands for any propensities.
            rng, shape = np.random.default_rng(0), both[1]["logging"].shape
            odds = 10.0 ** -(rng.random(shape) * rng.choice([0.3, 1, 2, 4, 8], (shape[0], 1)))
            both[1] = {**both[1], "logging": odds / odds.sum(axis=1, keepdims=True)}
        return cls(_outcomes(kind, k, both[0]), _outcomes(kind, k, both[1]), both[0])

    @classmethod
    def emitted(cls, corners: Sequence[Any], between: Sequence[Any]) -> Domain:
        """The cells of the problems that a link made of its own domain.

        If their rows are a kind's few corners, such as labels, it is that kind's whole domain.
        """
        found = cls(_cells(corners), _cells(between).some(4 * _PROBES))
        table = found.corners.table
        with suppress(OutOfReach, InputError):
            whole = cls.of_kind(type(table), table.k) if table.k < 3 or _is_flat(table) else None
            if whole and len(whole.corners.table) == len(whole.corners) and whole._holds(found):
                return evolve(whole, between=_with_any_weights(whole.between))
        return found

    def _holds(self, other: Domain) -> bool:
        """Whether the other's rows are among these, but for importance weights."""
        known, probes = self.corners.table, _values(other.between.table, but="weight")
        own, theirs = (_values(each.corners.table, but="weight") for each in (self, other))
        if (
            settings_of(known) != settings_of(other.corners.table)
            or own.shape[1] != theirs.shape[1]
        ):
            return False
        own, theirs = np.unique(own, axis=0), np.unique(theirs, axis=0)
        is_subset = len(np.unique(np.vstack([own, theirs]), axis=0)) == len(own)
        is_inside = ((own.min(axis=0) <= probes) & (probes <= own.max(axis=0))).all()
        return bool(is_subset and is_inside and len(own) <= max(len(theirs), known.k))

    def narrowed(self, ends: Sequence[float]) -> Domain:
        """With its rewards, costs or targets moved from their whole range to between ``ends``."""
        whole = range_of(self.corners.table)
        corners, between = (
            evolve(each, table=with_range(each.table, ends, whole))
            for each in (self.corners, self.between)
        )
        return Domain(corners, between)

    def ranges(self) -> dict[str, tuple[float, float]]:
        """The least and the greatest entry of each of the kind's own columns."""
        both = _own_columns(self.corners.table), _own_columns(self.between.table)
        values = {name: np.append(both[0][name], both[1][name]) for name in both[0]}
        return {name: (float(each.min()), float(each.max())) for name, each in values.items()}


def count_of(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def range_of(problem: Problem) -> tuple[float, float]:
    """The least and the greatest reward, cost or target, or 0 and 1 if it has none."""
    values = next((problem.columns[name] for name in _VALUES if name in problem.columns), ())
    return (np.min(values), np.max(values)) if len(values) else (0, 1)


def with_range(problem: Any, ends: Any, whole: Any = None) -> Any:
    """With those values moved from the ``whole`` range, by default their own, to other ``ends``."""
    columns = {name: problem.columns[name] for name in _VALUES if name in problem.columns}
    whole = whole or range_of(problem)
    return evolve(problem, **{name: np.interp(c, whole, ends) for name, c in columns.items()})


def settings_of(problem: Problem) -> dict[str, Any]:
    """The fields of a kind that are no columns, such as a price."""
    names = (each.name for each in fields(type(problem)) if each.name not in _SHARED)
    return {name: getattr(problem, name) for name in names if name not in problem.columns}


def loggings(kind: Kind, k: int) -> list[Array]:
    """For a log, unequal propensities: two moderate choices of them, and then an extreme one."""
    if "logging" not in kind.draw(np.arange(1), k, np.random.default_rng(0)):
        return []
    action = np.arange(k)
    odds = [1 + 8.0 * (action == 0), 1 + 2.0 * action, 2.0 ** (-30 * (action % 2))]
    return [each / each.sum() for each in odds]


def corners_of(kind: Kind, k: int) -> Columns:
    """Those that a kind states, or else every row of whole numbers in the ranges that it draws."""
    # A kind with over four vectors as corners at k = 3 is taken to have 2^k of them.
    at_three = map(np.asarray, (kind.corners(3) or {}).values())
    if 2**k > MOST_CORNERS and any(column.ndim > 1 and len(column) > 4 for column in at_three):
        raise OutOfReach(f"there are 2^{k} corners, over the limit of {MOST_CORNERS:,}")
    if (stated := kind.corners(k)) is not None:
        n = max(len(column) for column in stated.values() if np.ndim(column))
        return {name: np.asarray(c) if np.ndim(c) else np.full(n, c) for name, c in stated.items()}
    columns = _drawn(kind, k, 64)
    values = [
        range(int(np.floor(1.0 * c.min())), int(np.ceil(1.0 * c.max())) + 1)
        for c in columns.values()
        for _ in range(c[0].size)
    ]
    if prod(map(len, values)) > MOST_CORNERS // 16:
        raise OutOfReach(f"the kind {kind.kind} has too many outcomes; let it state its corners()")
    ends = np.cumsum([c[0].size for c in columns.values()])[:-1]
    parts = np.hsplit(np.array([*product(*values)]), ends)
    grid = {
        n: p.reshape(-1, *c.shape[1:]) for (n, c), p in zip(columns.items(), parts, strict=True)
    }
    return _accepted(kind, k, grid)


def _accepted(kind: Kind, k: int, columns: Columns) -> Columns:
    """Without the outcomes that the kind refuses."""

    def accepts(rows: Any) -> bool:
        some: Any = {name: column[rows] for name, column in columns.items()}
        with suppress(InputError):
            return (
                kind.from_distribution(Distribution("a" * count_of(some), k=k, **some)) is not None
            )
        return False

    kept = slice(None) if accepts(slice(None)) else [accepts([i]) for i in range(count_of(columns))]
    return {name: column[kept] for name, column in columns.items()}


def _drawn(kind: Kind, k: int, draws: int) -> dict[str, Array]:
    """Outcomes from the kind's own ``draw``. Parameters and optional columns are left out."""
    rng = np.random.default_rng(0)
    parts = [kind.draw(np.arange(3 * k) % 3, k, rng) for _ in range(draws)]
    parameters = settings_of(kind.from_distribution(kind.typical(k)))
    always = (name for name in parts[0] if all(np.ndim(part.get(name, 0)) for part in parts))
    names = [name for name in always if name not in parameters or parameters[name] is None]
    return {name: np.concatenate([part[name] for part in parts]) for name in names}


def _between(kind: Kind, k: int, corners: Columns) -> Columns:
    """Some corners, some drawn outcomes and, where values are real, near ties and round numbers."""
    rng, draws = np.random.default_rng(0), _drawn(kind, k, 24)

    def some(outcomes: Columns, count: int = _PROBES) -> dict[str, Any]:
        picks = rng.integers(min(map(len, outcomes.values())), size=count)
        return {name: outcomes[name][picks] for name in corners}

    parts, start, toward = (
        [some(corners, 20), some({**corners, **draws})],
        some(corners),
        some(corners),
    )
    steps = _STEPS_OF_A_MATCH if k == 2 else _STEPS
    swept = some(corners, steps + 1)
    for name in (n for n in corners if n in draws and (draws[n] * 1.0 % 1).any()):
        shape = (_PROBES, *[1] * (corners[name].ndim - 1))
        low, high = corners[name].min() * (name != "weight"), corners[name].max()
        level = low + (high - low) * rng.choice([0, 0.25, 0.5, 0.5, 0.9, 1], shape)
        base = np.where(rng.random(shape) < 0.6, level, start[name])
        start[name] = base + (toward[name] - base) * 10.0 ** -rng.integers(1, 12, shape)
        parts[1][name] = parts[1][name].clip(low, high)
        grid = np.arange(steps + 1).reshape(-1, *shape[1:]) + np.zeros(swept[name].shape)
        swept[name] = low + (high - low) * rng.permuted(grid, axis=0) / steps
    parts += [start, swept]
    joined = {name: np.concatenate([part[name] for part in parts]) for name in corners}
    return _accepted(kind, k, joined)


def _outcomes(kind: Kind, k: int, columns: Columns) -> Outcomes:
    n = count_of(columns)
    given = Distribution(range(n), k=k, features=dict.fromkeys(range(n), 0), **columns)
    table = kind.from_distribution(given)
    return Outcomes.of(_as_outcomes(evolve(table, mass=table.mass * n), table.rows, n))


def _with_any_weights(outcomes: Outcomes) -> Outcomes:
    """An earlier link may emit weights of any size. Each row's mass makes up for its weight."""
    table = outcomes.table
    if "weight" not in table.columns:
        return outcomes
    scale = 2.0 ** np.random.default_rng(0).integers(-20, 40, len(table))
    return Outcomes.of(evolve(table, weight=table.weight * scale, mass=table.mass / scale))


def _as_outcomes(table: Any, outcome: Array, count: int) -> Any:
    X = gather(table.X, np.zeros(1, dtype=np.intp))
    return in_tasks(evolve(table, X=X, rows=0 * outcome, tasks=Tasks()), outcome, count)


def _cells(problems: Sequence[Any]) -> Outcomes:
    if len({(type(each), each.k) for each in problems}) > 1:
        raise OutOfReach("a link makes problems of several kinds or sizes")
    parts = []
    for problem in problems:
        contexts = Contexts(problem.X)
        if isinstance(problem.X, Composite) and len(contexts) > 1:
            raise OutOfReach("a link makes contexts that have different candidates")
        cells, cell = np.unique(problem.cells()[0], return_inverse=True)
        parts.append(Outcomes.of(_as_outcomes(problem, cell, len(cells))).distinct())
    return joined(parts).distinct()


def joined(parts: Sequence[Outcomes]) -> Outcomes:
    starts, tables = np.cumsum([0, *map(len, parts)]), [part.table for part in parts]
    columns = {n: np.concatenate([dense(t.columns[n]) for t in tables]) for n in tables[0].columns}
    outcome = np.concatenate([t.task + start for t, start in zip(tables, starts, strict=False)])
    table = _as_outcomes(evolve(tables[0], **columns), outcome, int(starts[-1]))
    return Outcomes(table, np.concatenate([part.mass for part in parts]))


def _own_columns(table: Problem) -> dict[str, Array]:
    return {name: 1.0 * dense(c) for name, c in table.columns.items() if name not in _SHARED}


def _is_flat(table: Problem) -> bool:
    """Whether its rows have only whole numbers, one to a column, and perhaps a weight."""
    columns = (c for name, c in _own_columns(table).items() if name != "weight")
    return all(c.ndim == 1 and not (c % 1).any() for c in columns)


def _values(table: Problem, but: str = "") -> Array:
    return np.column_stack([c for name, c in _own_columns(table).items() if name != but])

"""What kernel ridge keeps of its rows: the rows while they are few, and then weighted centres."""

from __future__ import annotations

from typing import Self

import numpy as np
from attrs import evolve, frozen

from reductions.core import Array, Features, derive_seed, divide, gather, groups, is_sparse
from reductions.plugins.learners.kernel.gaussian import Gaussian, Spread, nearest
from reductions.plugins.learners.numerics.matrices import padded
from reductions.plugins.learners.numerics.stacks import TaskStack
from reductions.plugins.learners.summaries import Lesson, Sums

_ENTRIES_A_CENTRE = 512
"""Means of sparse rows fill in, so on average they keep only this many of their largest entries."""
_FEWEST_ROWS = 1e-100


@frozen(eq=False)
class Cloud:
    """The weighted points of some functions that share their rows."""

    functions: Array
    points: Array
    """Positions in `Centres.X`."""
    share: Array
    """Each point's part of the mass."""
    y: Array
    """Indexed ``[point, function]``."""
    rows: float
    mass: float
    coefficients: Array | None = None
    """The solution for these very points, if it is known."""

    def only(self, functions: Array) -> Self:
        if len(functions) == len(self.functions):
            return self
        y = self.y[:, self.functions.searchsorted(functions)]
        return evolve(self, functions=functions, y=y, coefficients=None)

    def __add__(self, other: Self) -> Self:
        mass = self.mass + other.mass
        part = other.mass / mass if mass else 1.0
        share = np.append(self.share * (1 - part), other.share * part)
        points, y = np.append(self.points, other.points), np.vstack([self.y, other.y])
        return type(self)(self.functions, points, share, y, self.rows + other.rows, mass)

    @property
    def stack(self) -> TaskStack:
        weight = self.share * max(self.rows, _FEWEST_ROWS)
        return TaskStack(self.points[None], weight[None], self.y[None], self.functions[None])


@frozen(eq=False)
class Centres(Sums):
    """A cloud of over twice ``landmarks`` points is merged into that many."""

    X: Features
    clouds: tuple[Cloud, ...]
    spread: Spread
    """Of the rows themselves, which vary more than their centres do."""
    scaling: str
    landmarks: int

    @classmethod
    def of(cls, lesson: Lesson, scaling: str, landmarks: int) -> Centres:
        table, X, y, per_task = lesson.parts
        clouds = []
        for task, members in groups(table.task):
            mass, functions = table.mass[members], task * per_task + np.arange(y.shape[1])
            total, points = float(mass.sum()), table.rows[members]
            clouds.append(Cloud(functions, points, mass / total, y[members], len(mass), total))
        spread = Spread.of(X, np.flatnonzero(np.bincount(table.rows)))
        return cls(X, tuple(clouds), spread, scaling, landmarks)._bounded()

    def __add__(self, other: Self) -> Centres:
        moved = [evolve(c, points=c.points + self.X.shape[0]) for c in other.clouds]
        sides = [self.clouds, moved]
        count = max((int(c.functions[-1]) + 1 for side in sides for c in side), default=0)
        owner = np.zeros((2, count), dtype=np.intp)
        for owners, side in zip(owner, sides, strict=True):
            for number, cloud in enumerate(side, start=1):
                owners[cloud.functions] = number
        clouds = []
        for pair, functions in groups(owner[0] * (len(moved) + 1) + owner[1]):
            numbers = zip(sides, divmod(pair, len(moved) + 1), strict=True)
            if parts := [side[number - 1].only(functions) for side, number in numbers if number]:
                clouds.append(sum(parts[1:], parts[0]))
        X, spread = _stacked([self.X, other.X]), self.spread + other.spread
        joined = evolve(self, X=X, clouds=tuple(clouds), spread=spread)
        return joined._bounded() if any(map(self._is_large, clouds)) else joined

    def faded(self, keep: float) -> Self:
        clouds = (
            evolve(c, rows=c.rows * keep, mass=c.mass * keep, coefficients=None)
            for c in self.clouds
        )
        return evolve(self, clouds=tuple(clouds), spread=self.spread.faded(keep))

    def widened(self, width: int) -> Self:
        return evolve(self, X=padded(self.X, width), spread=self.spread.widened(width))

    def rearranged(self, source: Array, rows_of: Array, sign: Array) -> Self:
        clouds = []
        for cloud in self.clouds:
            functions = np.flatnonzero(np.isin(rows_of, cloud.functions))
            own = source[functions]
            y = np.where(
                own < 0, -1, sign[functions] * cloud.y[:, cloud.functions.searchsorted(own)]
            )
            clouds += [evolve(cloud, functions=functions, y=y, coefficients=None)] * bool(len(own))
        return evolve(self, clouds=tuple(clouds))

    def _is_large(self, cloud: Cloud) -> bool:
        return len(cloud.points) > 2 * self.landmarks

    def _bounded(self) -> Self:
        """With every large cloud merged, and a table of only the points in use."""
        small = [cloud for cloud in self.clouds if not self._is_large(cloud)]
        used = np.unique(np.concatenate([np.arange(0), *(cloud.points for cloud in small)]))
        clouds = [evolve(cloud, points=used.searchsorted(cloud.points)) for cloud in small]
        tables, kernel = [gather(self.X, used)], self.spread.kernel(self.scaling, None)
        for cloud in filter(self._is_large, self.clouds):
            merged, centres = _merged(cloud, self.X, kernel, self.landmarks)
            clouds.append(evolve(merged, points=merged.points + sum(t.shape[0] for t in tables)))
            tables.append(centres)
        return evolve(self, X=_stacked(tables), clouds=tuple(clouds))


def _merged(cloud: Cloud, X: Features, kernel: Gaussian, count: int) -> tuple[Cloud, Features]:
    """Draw points by mass, and replace each by the mean of those that are nearest to it."""
    from scipy import sparse

    rng = np.random.default_rng(derive_seed(int(cloud.rows), int(cloud.functions[0])))
    drawn = np.argsort(-cloud.share / rng.exponential(size=len(cloud.share)))[:count]
    cell = nearest(kernel, X, cloud.points, cloud.points[drawn])
    share = np.bincount(cell, cloud.share)
    filled, weight = np.flatnonzero(share), divide(cloud.share, share[cell])
    means = sparse.csr_array((weight, (cell, np.arange(len(cell)))))[filled]
    first = cloud.y[:1].astype(float)  # Measuring from it keeps a constant target exact.
    y, centres = first + means @ (cloud.y - first), means @ gather(X, cloud.points)
    if is_sparse(centres):
        centres = centres.tocsr()
        if (surplus := centres.nnz - _ENTRIES_A_CENTRE * count) > 0:
            centres.data[np.argpartition(abs(centres.data), surplus)[:surplus]] = 0
            centres.eliminate_zeros()
    merged = Cloud(cloud.functions, np.arange(len(y)), share[filled], y, cloud.rows, cloud.mass)
    return merged, centres


def _stacked(tables: list[Features]) -> Features:
    tables = [table for table in tables if table.shape[0]] or tables[:1]
    if not any(map(is_sparse, tables)):
        return np.concatenate(tables)
    from scipy import sparse

    return sparse.vstack([sparse.csr_array(table) for table in tables], "csr")

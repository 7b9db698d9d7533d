"""All that least squares needs of its rows: their means and covariances, which merge exactly."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen

from reductions.core import Array, Features, checks, divide, groups
from reductions.plugins.learners.numerics.matrices import blocks, padded
from reductions.plugins.learners.numerics.systems import solve_penalised
from reductions.plugins.learners.summaries import MOST_KEPT, Sums

_CANCELLED = 1e-14
_FEWEST_ROWS = 1e-100


@frozen(eq=False)
class Moments(Sums):
    """Moments of the features for each group of rows, and of the target for each function.

    All are averages, so neither the unit of mass nor fading can cost them digits.
    """

    group: Array
    """For each function, the group that holds its rows, or −1 if it has none."""
    sizes: Array
    """Each group's number of rows, its mass, and the weight that the averages are over."""
    mean_x: Features
    products: Features
    """Each group's second moments of the features, in a form that the subclass chooses."""
    mean_y: Array
    cross: Features
    """For each function, the covariance of its target with each feature."""

    def __add__(self, other: Moments) -> Moments:
        if not len(other.sizes) or not len(self.sizes):
            return self if len(self.sizes) else other
        a, b = self.beside(other)
        # Functions go on sharing a group only if they share one on both sides.
        base = len(b.sizes) + 1
        pairs, group = _renumbered((a.group + 1) * base + b.group)
        in_a, in_b = np.divmod(pairs + 1, base)
        in_a, in_b = in_a - 1, in_b - 1
        added = picked(b.sizes, in_b)
        sizes = picked(a.sizes, in_a) + added
        share = divide(added[:, 2], sizes[:, 2])
        mean_x = picked(a.mean_x, in_a)
        step_x, step_y = picked(b.mean_x, in_b) - mean_x, b.mean_y - a.mean_y
        own, every = picked(share, group), np.arange(len(group))
        mean_y = a.mean_y + own * step_y
        mean_y[abs(mean_y) < _CANCELLED * abs(a.mean_y)] = 0  # A tie stays a tie.
        cross = picked(a.cross, every, 1 - own) + picked(b.cross, every, own)
        cross = cross + picked(step_x, group, own * (1 - own) * step_y)
        return evolve(
            a,
            group=group,
            sizes=sizes,
            mean_x=mean_x + picked(step_x, np.arange(len(share)), share),
            products=a._merged_products(in_a, b, in_b, share, step_x),
            mean_y=mean_y,
            cross=cross,
        )

    def faded(self, keep: float) -> Self:
        return evolve(self, sizes=self.sizes * keep)

    def rearranged(self, source: Array, rows_of: Array, sign: Array) -> Self:
        used, group = _renumbered(np.where(rows_of < 0, -1, self.group[rows_of]))
        return evolve(
            self,
            group=group,
            sizes=self.sizes[used],
            mean_x=picked(self.mean_x, used),
            products=picked(self.products, used),
            mean_y=np.where(source < 0, -1.0 * (group >= 0), sign * self.mean_y[source]),
            cross=picked(self.cross, source, sign),
        )

    @property
    def is_small(self) -> bool:
        return bool(self.products.size + self.cross.size <= MOST_KEPT)

    def penalties(self, alpha: float) -> Array:
        """For each group, what ``alpha`` comes to beside averages, if mass has a mean of 1."""
        rows, mass, weight = self.sizes.T
        return np.asarray(alpha / divide(weight, divide(mass, rows)).clip(min=_FEWEST_ROWS))

    @abstractmethod
    def beside(self, other: Moments) -> tuple[Moments, Moments]:
        """Both, in one form."""

    @abstractmethod
    def _merged_products(self, own: Array, other: Any, its: Array, share: Array, step: Any) -> Any:
        """Those of the groups ``own`` and the other's ``its``, whose means are ``step`` apart."""

    @abstractmethod
    def solve(
        self, functions: Array, penalty: Array, start: Any = None, intercept: bool = True
    ) -> tuple[Features, Array]:
        """The ridge weights and intercepts of some ``functions`` that have rows.

        ``penalty`` has a number for each group, and ``start`` may have a guess at the weights.
        """


@frozen(eq=False)
class DenseMoments(Moments):
    """``products`` holds a covariance matrix for each group."""

    def widened(self, width: int) -> Self:
        require_room(len(self.sizes), width)
        more = (0, width - self.cross.shape[1])
        mean_x, cross = padded(self.mean_x, width), padded(self.cross, width)
        products = np.pad(self.products, [(0, 0), more, more])
        return evolve(self, mean_x=mean_x, products=products, cross=cross)

    def beside(self, other: Moments) -> tuple[Moments, Moments]:
        return (self, other) if isinstance(other, DenseMoments) else other.beside(self)[::-1]

    def _merged_products(self, own: Array, other: Any, its: Array, share: Array, step: Any) -> Any:
        require_room(len(own), step.shape[1])
        products, changed = picked(self.products, own), np.flatnonzero(share)
        for block in blocks(len(changed), step.shape[1] ** 2):
            some = changed[block]
            part, apart = share[some, None, None], step[some, None]
            merged = (part * apart.mT) * apart
            merged += products[some]
            merged *= 1 - part
            merged += part * other.products[its[some]]
            products[some] = merged
        return products

    def solve(
        self, functions: Array, penalty: Array, start: Any = None, intercept: bool = True
    ) -> tuple[Features, Array]:
        group, width = self.group[functions], self.cross.shape[1]
        weights, order = np.zeros((len(functions), width)), np.argsort(group, kind="stable")
        for count, places in groups(np.bincount(group)[group[order]]):
            together = order[places].reshape(-1, count)  # A line of functions for each group.
            for block in blocks(len(together), width * (width + count)):
                own, some = functions[together[block]], group[together[block, 0]]
                gram, right = self.products[some], self.cross[own].mT
                if not intercept:
                    mean = self.mean_x[some, :, None]
                    gram, right = gram + mean * mean.mT, right + mean * self.mean_y[own][:, None]
                weights[together[block]] = solve_penalised(gram, penalty[some, None], right).mT
        intercepts = self.mean_y[functions] - np.vecdot(self.mean_x[group], weights)
        return weights, intercepts * intercept


def require_room(count: int, width: int) -> None:
    what = f"the statistics of {width:,} features in {count:,} subproblems"
    checks.size(count * width**2, what)


def picked(table: Features, rows: Array, factor: Array | None = None) -> Features:
    """A copy of some rows of a dense or CSR table, each times a ``factor``. Row −1 is zeros."""
    if isinstance(table, np.ndarray):
        if not len(table):
            return np.zeros((len(rows), *table.shape[1:]))
        result = table.take(rows, axis=0)
        result[rows < 0] = 0
        return result if factor is None else np.multiply(result, factor[:, None], out=result)
    counts = picked(np.diff(table.indptr), rows).astype(np.int64)
    ends = np.cumsum(counts)
    entries = np.arange(counts.sum()) + np.repeat(table.indptr[rows] - ends + counts, counts)
    values = table.data[entries] * (1.0 if factor is None else np.repeat(factor, counts))
    parts = values, table.indices[entries], np.append(0, ends)
    return type(table)(parts, shape=(len(rows), table.shape[1]))


def _renumbered(ids: Array) -> tuple[Array, Array]:
    """The distinct ``ids`` other than −1, and each one's place among them."""
    used = np.unique(ids[ids >= 0])
    return used, np.where(ids < 0, -1, used.searchsorted(ids))

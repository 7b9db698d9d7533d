"""Kernel ridge regression with the Gaussian (RBF) kernel."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from itertools import chain
from typing import Any, Self, cast

import numpy as np
from attrs import evolve, field, frozen, validators

from reductions import core
from reductions.core import Array, Features, Predictor, Problem, checks, dense, divide, is_sparse
from reductions.plugins.learners import numerics
from reductions.plugins.learners.grouped import GroupedPredictor
from reductions.plugins.learners.margins import (
    MOST_KEPT,
    FunctionStatistics,
    SummarisingOracle,
    Summary,
    TrainingRows,
    positive,
    row_counts,
)
from reductions.plugins.learners.numerics import TaskStack, as_matrix, blocks, cells_per_row, padded
from reductions.plugins.learners.workers import one_blas_thread, run_threaded

SCALINGS = ("auto", "columns", "rows", "none")
_SPARSE_SHARE = 0.1
Expansion = tuple[Array, Array, Array, Array]
"""What is fitted to one set of rows: its tasks, its centres as rows of ``X``, the coefficients
indexed ``[centre, task]``, and the tasks' means."""
_ENTRIES_A_CENTRE = 512
"""Means of sparse rows fill in, so on average they keep only this many of their largest entries."""
_FEWEST_ROWS = 1e-100
_DRIFT = 0.02
"""By how much the scaling may move before tasks without new rows are solved again."""
_WORK_WORTH_SAVING = 1e9
_scaling = checks.argument(f"one of {SCALINGS}", lambda name: name in SCALINGS)


@frozen(eq=False)
class Gaussian:
    """Maps rows to points between which the kernel is ``exp(−‖a − b‖²)``."""

    unit_rows: bool
    origin: Array | None
    """Where points are measured from, to save digits; ``None`` if they are to stay sparse."""
    scale: Array

    def embed(self, X: Features, rows: Array) -> Features:
        if self.origin is None:
            from scipy import sparse

            points: Features = sparse.csr_array(X[rows], dtype=float)
        else:
            points = numerics.dense_rows(X, rows)
        if self.unit_rows:
            points = points * divide(1, np.sqrt(_squared_lengths(points)))[:, None]
        if self.origin is None:
            return (points * self.scale).tocsr()
        return (points - self.origin) * self.scale

    def _mean(self, X: Features, parts: list[Array], power: int) -> Array:
        sums = ((self.embed(X, part) ** power).sum(axis=0) for part in parts)
        return numerics.require_finite(
            sum(sums, np.zeros(X.shape[1])) / max(sum(map(len, parts)), 1)
        )


@frozen(eq=False)
class FeatureSpread:
    """Moments that set the scaling and bandwidth: ``[0]`` of the rows, ``[1]`` of unit rows."""

    rows: float
    filled: float
    """How many entries of a row are not 0, on average."""
    mean: Array
    variance: Array

    @classmethod
    def of(cls, X: Features, rows: Array) -> Self:
        parts = [rows[block] for block in blocks(len(rows), cells_per_row(X))]
        filled = float(sum((X[part] != 0).sum() for part in parts)) / max(len(rows), 1)
        stay_sparse = filled < _SPARSE_SHARE * X.shape[1]
        mean, variance = np.zeros((2, 2, X.shape[1]))
        for unit in 0, 1:
            kernel = Gaussian(bool(unit), None if stay_sparse else np.zeros(1), np.ones(X.shape[1]))
            mean[unit] = kernel._mean(X, parts, power=1)
            kernel = kernel if stay_sparse else evolve(kernel, origin=mean[unit])
            variance[unit] = kernel._mean(X, parts, power=2) - stay_sparse * mean[unit] ** 2
        variance[variance < 1e-12 * stay_sparse * mean**2] = 0  # What is left is rounding.
        return cls(len(rows), filled, mean, variance)

    def __add__(self, other: Self) -> Self:
        rows, step = self.rows + other.rows, other.mean - self.mean
        part = other.rows / rows if rows else 0.0
        variance = (1 - part) * (self.variance + part * step**2) + part * other.variance
        filled = self.filled + part * (other.filled - self.filled)
        return type(self)(rows, filled, self.mean + part * step, variance)

    def faded(self, keep: float) -> Self:
        return evolve(self, rows=self.rows * keep)

    def widened(self, width: int) -> Self:
        return evolve(self, mean=padded(self.mean, width), variance=padded(self.variance, width))

    def kernel(self, scaling: str, gamma: float | None) -> Gaussian:
        stay_sparse = self.rows > 0 and self.filled < _SPARSE_SHARE * self.mean.shape[1]
        if scaling == "auto":
            scaling = "rows" if stay_sparse else "columns"
        mean, variance = self.mean[int(scaling == "rows")], self.variance[int(scaling == "rows")]
        variance = variance * (variance >= 1e-24 * mean**2)  # Or else it is a constant column.
        stretch = divide(1, variance) if scaling == "columns" else np.ones(len(mean))
        gamma = float(divide(1, stretch @ variance)) if gamma is None else gamma
        return Gaussian(scaling == "rows", None if stay_sparse else mean, np.sqrt(gamma * stretch))


def nearest(kernel: Gaussian, X: Features, rows: Array, centres: Array) -> Array:
    """For each of ``rows``, the place among ``centres`` of the one that is most like it."""
    points = kernel.embed(X, centres)
    parts = (kernel.embed(X, rows[block]) for block in blocks(len(rows), len(centres), 512))
    return np.concatenate([_log_similarity(part, points).argmax(axis=1) for part in parts])


def similarity(a: Features, b: Features) -> Array:
    """``exp(−‖a[i] − b[j]‖²)``, indexed ``[i, j]``."""
    exponent = _log_similarity(a, b)
    return np.asarray(np.exp(exponent, out=exponent))


def _log_similarity(a: Features, b: Features) -> Array:
    if is_sparse(a) and a.shape[1] <= 100 * cells_per_row(a):
        # Nearly every pair of such rows overlaps, so a sparse result would only be slower.
        exponent = np.empty((a.shape[0], b.shape[0]))
        for block in blocks(b.shape[0], a.shape[1]):
            exponent[:, block] = a @ b[block].T.toarray(order="C")
    else:
        exponent = dense(a @ b.T)
    exponent *= 2
    exponent -= _squared_lengths(a)[:, None]
    exponent -= _squared_lengths(b)
    return exponent


def _squared_lengths(points: Features) -> Array:
    return np.asarray((points * points).sum(axis=1))


@frozen(eq=False)
class KernelPredictor(GroupedPredictor):
    """Answers a task's mean plus a weighted sum of the kernel at the centres of its expansion."""

    kernel: Gaussian
    points: tuple[Array, ...]
    """Every centre, once: as one dense array, or as the three arrays of a CSR matrix."""
    centres: Array
    """The expansions' centres, end to end, as places in ``points``."""
    coefficients: Array
    """Indexed like ``centres``, then by a task's number modulo the width."""
    ends: Array
    """Expansion ``e``, counted from 0, has the centres from ``ends[e]`` to ``ends[e + 1]``."""
    model_of: Array
    constants: Array
    """Each task's mean."""

    @classmethod
    def of(cls, kernel: Gaussian, X: Features, fits: Sequence[Expansion], count: int) -> Self:
        model_of, means = np.zeros(count, dtype=np.intp), np.zeros(count)
        for number, (tasks, centres, _, mean) in enumerate(fits, start=1):
            model_of[tasks], means[tasks] = number if len(centres) else 0, mean
        every = [np.arange(0), *(fit[1] for fit in fits)]
        rows, centres = np.unique(np.concatenate(every), return_inverse=True)
        points, ends = kernel.embed(X, rows), np.cumsum([*map(len, every)])
        parts = (points.data, points.indices, points.indptr) if is_sparse(points) else (points,)
        width = max((tasks[-1] - tasks[0] + 1 for tasks, *_ in fits), default=1)
        coefficients = np.zeros((len(centres), width))
        for (tasks, _, own, _), start in zip(fits, ends, strict=False):
            coefficients[start : start + len(own), tasks % width] = own
        return cls(kernel, parts, centres, coefficients, ends, model_of, means)

    def _answers(self, model: int, X: Features, tasks: Array) -> Array:
        X, span, kernel = as_matrix(X), slice(*self.ends[model : model + 2]), self.kernel
        coefficients = self.coefficients[span, tasks % self.coefficients.shape[1]]
        if len(self.points) == 1:
            centres: Features = self.points[0][self.centres[span]]
        else:
            from scipy import sparse

            shape = len(self.points[2]) - 1, len(kernel.scale)
            centres = sparse.csr_array(cast(Any, self.points), shape)[self.centres[span]]
        rows = np.arange(X.shape[0])
        parts = (kernel.embed(X, rows[b]) for b in blocks(len(rows), len(coefficients), 512))
        # A process that only predicts has no threads of its own, and need not load threadpoolctl.
        with one_blas_thread() if "threadpoolctl" in sys.modules else nullcontext():
            sums = [similarity(centres, part).T @ coefficients for part in parts]
        return np.asarray(self.constants[tasks] + np.concatenate(sums))


@frozen(eq=False)
class WeightedPoints:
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
    """The fitted coefficient of each point, unless the points have changed since the fit."""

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
class Centres(FunctionStatistics):
    """The rows so far. A set of over twice ``landmarks`` points is merged into that many."""

    X: Features
    clouds: tuple[WeightedPoints, ...]
    spread: FeatureSpread
    """The spread of the original rows, which is larger than that of their centres."""
    scaling: str
    landmarks: int

    @classmethod
    def of(cls, training: TrainingRows, scaling: str, landmarks: int) -> Centres:
        table, X, y, per_task = training.parts
        clouds, counts = [], row_counts(table)
        for task, members in core.groups(table.task):
            mass, functions = table.mass[members], task * per_task + np.arange(y.shape[1])
            total, rows = float(mass.sum()), float(counts[members].sum())
            points = table.rows[members]
            clouds.append(WeightedPoints(functions, points, mass / total, y[members], rows, total))
        spread = FeatureSpread.of(X, np.flatnonzero(np.bincount(table.rows)))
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
        for pair, functions in core.groups(owner[0] * (len(moved) + 1) + owner[1]):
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

    def _is_large(self, cloud: WeightedPoints) -> bool:
        return len(cloud.points) > 2 * self.landmarks

    def _bounded(self) -> Self:
        """With every large cloud merged, and a table of only the points in use."""
        small = [cloud for cloud in self.clouds if not self._is_large(cloud)]
        used = np.unique(np.concatenate([np.arange(0), *(cloud.points for cloud in small)]))
        clouds = [evolve(cloud, points=used.searchsorted(cloud.points)) for cloud in small]
        tables, kernel = [core.gather(self.X, used)], self.spread.kernel(self.scaling, None)
        for cloud in filter(self._is_large, self.clouds):
            merged, centres = _merged(cloud, self.X, kernel, self.landmarks)
            clouds.append(evolve(merged, points=merged.points + sum(t.shape[0] for t in tables)))
            tables.append(centres)
        return evolve(self, X=_stacked(tables), clouds=tuple(clouds))


def _merged(
    cloud: WeightedPoints, X: Features, kernel: Gaussian, count: int
) -> tuple[WeightedPoints, Features]:
    """Draw points by mass, and replace each by the mean of those that are nearest to it."""
    from scipy import sparse

    rng = np.random.default_rng(core.derive_seed(int(cloud.rows), int(cloud.functions[0])))
    drawn = np.argsort(-cloud.share / rng.exponential(size=len(cloud.share)))[:count]
    cell = nearest(kernel, X, cloud.points, cloud.points[drawn])
    share = np.bincount(cell, cloud.share)
    filled, weight = np.flatnonzero(share), divide(cloud.share, share[cell])
    means = sparse.csr_array((weight, (cell, np.arange(len(cell)))))[filled]
    first = cloud.y[:1].astype(float)  # Measuring from it keeps a constant target exact.
    y, centres = first + means @ (cloud.y - first), means @ core.gather(X, cloud.points)
    if is_sparse(centres):
        centres = centres.tocsr()
        if (surplus := centres.nnz - _ENTRIES_A_CENTRE * count) > 0:
            centres.data[np.argpartition(abs(centres.data), surplus)[:surplus]] = 0
            centres.eliminate_zeros()
    merged = WeightedPoints(
        cloud.functions, np.arange(len(y)), share[filled], y, cloud.rows, cloud.mass
    )
    return merged, centres


def _stacked(tables: list[Features]) -> Features:
    tables = [table for table in tables if table.shape[0]] or tables[:1]
    if not any(map(is_sparse, tables)):
        return np.concatenate(tables)
    from scipy import sparse

    return sparse.vstack([sparse.csr_array(table) for table in tables], "csr")


@frozen
class Kernel(SummarisingOracle):
    """Kernel ridge regression with the kernel ``exp(−gamma·‖x − z‖²)``.

    It learns classes as targets of ±1, and shrinks each task towards its mean target.

    Args:
        alpha: The penalty.
        gamma: The kernel's inverse width. By default, one over the total variance after scaling.
        scaling: ``"columns"`` (unit variance), ``"rows"`` (unit length), ``"none"``, or ``"auto"``
            for rows where nearly all of ``X`` is zero and columns otherwise.
        landmarks: A task of over twice this many rows is fitted on this many random centres
            (Nyström's method). In updates and partitions, its rows are merged into this many.

    Example:
        >>> import reductions as rd
        >>> model = rd.ReductionClassifier("AllPairs", Kernel(alpha=0.01))
        >>> model.fit([[0], [1], [2]], ["out", "in", "out"]).predict([[1]]).tolist()
        ['in']
    """

    keeps_rows = True

    alpha: float = field(default=0.3, validator=positive)
    gamma: float | None = field(default=None, validator=validators.optional(positive))
    scaling: str = field(default="auto", validator=_scaling)
    landmarks: int = field(default=2500, validator=checks.count)

    @property
    def needs_scaling(self) -> bool:  # type: ignore[override]
        return self.scaling == "auto"

    def _fit(self, problem: Any, X: Features, y: Array, per_task: int, seed: int) -> Predictor:
        kernel = FeatureSpread.of(X, np.flatnonzero(np.bincount(problem.rows))).kernel(
            self.scaling, self.gamma
        )
        jobs = list(numerics.stacks(problem, X, y, per_task, self.landmarks))
        fits = run_threaded(partial(self._solve, kernel, seed), X, jobs)
        return KernelPredictor.of(kernel, X, [*chain(*fits)], len(problem.tasks) * per_task)

    def statistics(self, problem: Problem, current: Predictor | None) -> Summary:
        training = self._training_rows(problem)
        return Summary(Centres.of(training, self.scaling, self.landmarks), training.layout)

    def train_resumable(self, problem: Problem, seed: int) -> Predictor:
        training = self._training_rows(problem)
        table, X, y, _ = training.parts
        margins = self._fit(*training.parts, seed)
        points = np.bincount(table.task).clip(max=2 * self.landmarks).sum()
        if min(points, X.shape[0]) * cells_per_row(X) + points * (2 + y.shape[1]) > MOST_KEPT:
            return training.layout.predictor(margins)
        total = Summary(Centres.of(training, self.scaling, self.landmarks), training.layout)
        return self._resumable(total, margins)

    def update(self, fitted: Predictor | None, problem: Problem, seed: int) -> Predictor:
        total = self.statistics(problem, None)
        if fitted is not None:
            total = cast(Summary, core.statistics_of(fitted)) + total
        margins, sums = self._solved(total)
        return self._resumable(evolve(total, sums=sums), margins)

    def _margins(
        self, total: Summary, changed: Array | None = None, shape: Any = None
    ) -> Predictor:
        return self._solved(total)[0]

    def _solved(self, total: Summary) -> tuple[Predictor, Centres]:
        """The fitted functions, and the statistics with their ``coefficients`` filled in."""
        sums: Centres = total.sums
        kernel = sums.spread.kernel(self.scaling, self.gamma)
        saved = sum(len(c.points) ** 3 for c in sums.clouds if c.coefficients is not None)
        is_known = (
            saved > _WORK_WORTH_SAVING and total.margins and _is_near(total.margins.kernel, kernel)
        )
        kernel = total.margins.kernel if is_known else kernel
        jobs = [c if is_known else evolve(c, coefficients=None) for c in sums.clouds]
        fits = run_threaded(partial(self._expansion, kernel), sums.X, jobs)
        clouds = (evolve(c, coefficients=fit[2]) for c, fit in zip(jobs, fits, strict=True))
        margins = KernelPredictor.of(kernel, sums.X, fits, total.form.functions)
        return margins, evolve(sums, clouds=tuple(clouds))

    def _expansion(self, kernel: Gaussian, X: Features, cloud: WeightedPoints) -> Expansion:
        stack = cloud.stack
        if cloud.coefficients is None or len(cloud.coefficients) != len(cloud.points):
            return self._solve(kernel, 0, X, stack)[0]
        return cloud.functions, cloud.points, cloud.coefficients, stack.centred_targets()[1][0]

    def _solve(self, kernel: Gaussian, seed: int, X: Features, stack: TaskStack) -> list[Expansion]:
        expansions, embed = [], partial(kernel.embed, X)
        tasks = zip(stack.rows, stack.weight, *stack.centred_targets(), stack.outputs, strict=True)
        for rows, weight, y, mean, outputs in tasks:
            real = (weight > 0) & y.any()  # A constant task needs no centres.
            rows, root, y = rows[real], np.sqrt(weight[real, None]), y[real]
            if len(rows) <= 2 * self.landmarks:  # The exact solve is no slower at this size.
                centres, coefficients = rows, self._exact(embed(rows), root, y)
            else:
                rng = np.random.default_rng(core.derive_seed(seed, int(outputs[0])))
                centres = np.unique(rng.choice(rows, self.landmarks, replace=False))
                coefficients = self._nystrom(embed, rows, centres, root, y)
            expansions.append((outputs, centres, coefficients, mean))
        return expansions

    def _exact(self, points: Features, root: Array, y: Array) -> Array:
        gram = similarity(points, points)
        gram *= root
        gram *= root.T
        solution = numerics.solve_penalised(
            gram[None], self.alpha, (root * y)[None], prefer_scipy=True
        )
        return np.asarray(root * solution[0])

    def _nystrom(self, embed: Any, rows: Array, centres: Array, root: Array, y: Array) -> Array:
        """The same loss and penalty, over only the functions that ``centres`` span."""
        points = embed(centres)
        gram = self.alpha * similarity(points, points)
        moments = np.zeros((len(centres), y.shape[1]))
        for block in blocks(len(rows), len(centres), at_least=2048):
            Z = similarity(embed(rows[block]), points)
            Z *= root[block]
            gram += Z.T @ Z
            moments += Z.T @ (root[block] * y[block])
        jitter = 1e-12 * len(rows)  # Centres that nearly coincide make the system singular.
        return np.asarray(
            numerics.solve_penalised(gram[None], jitter, moments[None], prefer_scipy=True)[0]
        )


def _is_near(a: Gaussian, b: Gaussian) -> bool:
    return a.unit_rows == b.unit_rows and np.allclose(a.scale, b.scale, rtol=_DRIFT, atol=0)

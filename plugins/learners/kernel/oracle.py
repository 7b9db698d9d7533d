"""Kernel ridge regression with the Gaussian (RBF) kernel."""

from functools import partial
from itertools import chain
from typing import Any, cast

import numpy as np
from attrs import evolve, field, frozen, validators

from reductions.core import (
    Array,
    Features,
    Predictor,
    Problem,
    checks,
    derive_seed,
    statistics_of,
)
from reductions.plugins.learners.kernel.centres import Centres, Cloud
from reductions.plugins.learners.kernel.gaussian import SCALINGS, Gaussian, Spread, similarity
from reductions.plugins.learners.kernel.predictor import Expansion, KernelPredictor
from reductions.plugins.learners.margins import positive
from reductions.plugins.learners.numerics.matrices import blocks, cells_per_row
from reductions.plugins.learners.numerics.stacks import TaskStack, stacks
from reductions.plugins.learners.numerics.systems import solve_penalised
from reductions.plugins.learners.running.workers import run_threaded
from reductions.plugins.learners.summaries import MOST_KEPT, SummarisingOracle, Summary

_DRIFT = 0.02
"""By how much the scaling may move before tasks without new rows are solved again."""
_WORK_WORTH_SAVING = 1e9
_scaling = checks.argument(f"one of {SCALINGS}", lambda name: name in SCALINGS)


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

    alpha: float = field(default=0.3, validator=positive)
    gamma: float | None = field(default=None, validator=validators.optional(positive))
    scaling: str = field(default="auto", validator=_scaling)
    landmarks: int = field(default=2500, validator=checks.count)

    def _fit(self, problem: Any, X: Features, y: Array, per_task: int, seed: int) -> Predictor:
        kernel = Spread.of(X, np.flatnonzero(np.bincount(problem.rows))).kernel(
            self.scaling, self.gamma
        )
        jobs = list(stacks(problem, X, y, per_task, self.landmarks))
        fits = run_threaded(partial(self._solve, kernel, seed), X, jobs)
        return KernelPredictor.of(kernel, X, [*chain(*fits)], len(problem.tasks) * per_task)

    def statistics(self, problem: Problem, current: Predictor | None) -> Summary:
        lesson = self._lesson(problem)
        return Summary(Centres.of(lesson, self.scaling, self.landmarks), lesson.form)

    def train_resumable(self, problem: Problem, seed: int) -> Predictor:
        lesson = self._lesson(problem)
        table, X, y, _ = lesson.parts
        margins = self._fit(*lesson.parts, seed)
        points = np.bincount(table.task).clip(max=2 * self.landmarks).sum()
        if min(points, X.shape[0]) * cells_per_row(X) + points * (2 + y.shape[1]) > MOST_KEPT:
            return lesson.form.answering(margins)
        total = Summary(Centres.of(lesson, self.scaling, self.landmarks), lesson.form)
        return self._resumable(total, margins)

    def update(self, fitted: Predictor | None, problem: Problem, seed: int) -> Predictor:
        total = self.statistics(problem, None)
        if fitted is not None:
            total = cast(Summary, statistics_of(fitted)) + total
        margins, sums = self._solved(total)
        return self._resumable(evolve(total, sums=sums), margins)

    def _margins(self, total: Summary, changed: Array | None = None) -> Predictor:
        return self._solved(total)[0]

    def _solved(self, total: Summary) -> tuple[Predictor, Centres]:
        """The functions, and the sums with their solutions noted."""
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

    def _expansion(self, kernel: Gaussian, X: Features, cloud: Cloud) -> Expansion:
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
            if len(rows) <= 2 * self.landmarks:  # Up to here, exact is no slower.
                centres, coefficients = rows, self._exact(embed(rows), root, y)
            else:
                rng = np.random.default_rng(derive_seed(seed, int(outputs[0])))
                centres = np.unique(rng.choice(rows, self.landmarks, replace=False))
                coefficients = self._nystrom(embed, rows, centres, root, y)
            expansions.append((outputs, centres, coefficients, mean))
        return expansions

    def _exact(self, points: Features, root: Array, y: Array) -> Array:
        gram = similarity(points, points)
        gram *= root
        gram *= root.T
        return np.asarray(root * solve_penalised(gram[None], self.alpha, (root * y)[None])[0])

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
        return np.asarray(solve_penalised(gram[None], jitter, moments[None])[0])


def _is_near(a: Gaussian, b: Gaussian) -> bool:
    return a.unit_rows == b.unit_rows and np.allclose(a.scale, b.scale, rtol=_DRIFT, atol=0)

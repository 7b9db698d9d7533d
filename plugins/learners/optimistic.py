"""An online regressor for bandits, whose estimates are optimistic where it has seen few rows."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from math import log, sqrt
from typing import Any, cast

import numpy as np
from attrs import evolve, field, frozen

from reductions import core
from reductions.core import Array, Features, Predictor, Problem, Query, checks
from reductions.plugins.learners.margins import row_counts
from reductions.plugins.learners.supervision import refusal
from reductions.plugins.learners.workers import one_blas_thread

_PRIORS = np.array([[1, 2, 2], [10, 0.02, 0.01]])
"""For a weakly and a strongly penalised ridge regression, the prior variance of the intercept,
the slopes and the Fourier features ("waves"), as multiples of the noise's variance."""
_LENGTH, _LENGTHS_SPREAD = 0.7, 0.3
"""The waves' length scales are log-normal, as multiples of the radius of the first rows."""
_SPARE_SLOPES, _MOST_SLOPES = 8, 384
_CHUNK, _MOST_RECENT, _BLOCK = 32, 64, 4096
_IDENTITY = np.eye(_CHUNK)
_ROWS_FOR_A_RADIUS = 24
_WILD = 9
"""A row is wild if its squared distance is so many times that which nine in ten stay within."""
_PRIOR_ROWS = 10
"""The blend starts at the weakly penalised regression, with the weight of this many rows."""


@frozen(eq=False)
class RandomBasis:
    """A constant, the features, and random Fourier features of them (Rahimi and Recht).

    Its size is fixed: features beyond its number of ``slopes`` share them.
    """

    projection: Array
    offset: Array
    radius: float
    slopes: int
    seed: int
    rows: int = _ROWS_FOR_A_RADIUS
    """If the first rows were all alike, how many the radius has since been measured on."""

    @classmethod
    def of(cls, X: Array, waves: int, seed: int) -> RandomBasis:
        centre = X.mean(axis=0) if len(X) else X.sum(axis=0)
        radius, slopes = _radius(X), min(X.shape[1] + _SPARE_SLOPES, _MOST_SLOPES)
        rows = _ROWS_FOR_A_RADIUS if radius else 0
        phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, waves)
        offset = np.concatenate([[1], np.zeros(slopes), phases])
        basis = cls(np.zeros((0, len(offset))), offset, radius or 1.0, slopes, seed)
        basis = basis.widened(X.shape[1])
        return evolve(basis, offset=offset - centre @ basis.projection, rows=rows)

    def measured(self, X: Array) -> RandomBasis:
        """With a radius that also rests on these centred rows."""
        if not (X - X[:1] if len(X) > 1 else X).any():
            return self
        rows = self.rows + len(X)
        radius = sqrt((self.rows * self.radius**2 + np.vdot(X, X)) / rows)
        projection = self.projection * (self.radius / radius)
        return evolve(self, projection=projection, radius=radius, rows=rows)

    def widened(self, width: int) -> RandomBasis:
        """The same functions, of more features that were 0 so far."""
        if width <= len(self.projection):
            return self
        rng, waves = np.random.default_rng([self.seed, 1]), len(self.offset) - 1 - self.slopes
        lengths = _LENGTH * rng.lognormal(sigma=_LENGTHS_SPREAD, size=waves)
        own = np.arange(width)[:, None] % self.slopes == np.arange(self.slopes)
        parts = np.zeros((width, 1)), own, rng.normal(size=(width, waves)) / lengths
        return evolve(self, projection=np.hstack(parts) / self.radius)

    @property
    def variances(self) -> Array:
        """The weights' priors, indexed ``[regression, function]``."""
        waves = len(self.offset) - 1 - self.slopes
        return np.repeat(_PRIORS * [1, 1, 2 / waves], [1, self.slopes, waves], axis=1)

    def __call__(self, X: Array) -> Array:
        values: Array = X.dot(self.projection)
        values += self.offset
        waves = values[..., 1 + self.slopes :]
        np.cos(waves, out=waves, dtype=np.float32)  # Several times as fast, and exact enough.
        return values


def _radius(X: Array) -> float:
    """The rows' root mean square distance from their mean. A wild one counts only so far."""
    if not len(X):
        return 0.0
    offsets = X - X[0]  # Measuring from a row keeps a constant exact.
    squares = np.square(offsets - offsets.mean(axis=0)).sum(axis=1)
    usual = np.sort(squares)[len(X) * 9 // 10]
    return sqrt(np.minimum(squares, _WILD * usual).mean())


@frozen(eq=False)
class Posterior:
    """Recursive least squares for one task, in both regressions at once.

    The weights' covariance is ``older − recentᵀ·recent``, so most updates write no square matrix.
    """

    weights: Array
    """Indexed ``[regression, output, function]``. Output 1 is how much of the prior is left."""
    older: Array
    """Only its diagonal, while it is the prior's."""
    recent: Array
    mass: float = 0.0

    @classmethod
    def prior(cls, variances: Array) -> Posterior:
        weights = np.zeros((len(variances), 2, variances.shape[1]))
        weights[:, 1, 0] = 1
        return cls(weights, variances, weights[:, :0])

    def after(self, values: Array, targets: Array, mass: float) -> tuple[Posterior, Array]:
        """The posterior after some rows, and each output's error on each row before learning it.

        The basis's ``values`` and both outputs' ``targets`` are scaled by ``√mass``.
        """
        spread = values * self.older[:, None] if self.older.ndim == 2 else values @ self.older
        if self.recent.size:
            spread -= (values @ self.recent.mT) @ self.recent
        factor = np.linalg.cholesky(spread @ values.T + _IDENTITY[: len(values), : len(values)])
        whitener = np.linalg.inv(factor)
        gains, errors = whitener @ spread, (targets - self.weights @ values.T) @ whitener.mT
        recent = np.concatenate([self.recent, gains], axis=1)
        new = Posterior(self.weights + errors @ gains, self.older, recent, self.mass + mass)
        # The first folding makes every later update multiply by a square matrix, so it waits.
        if recent.shape[1] > _MOST_RECENT * (2 if self.older.ndim == 2 else 1):
            new = new.folded()
        return new, errors * factor.diagonal(0, 1, 2)[:, None]

    def folded(self) -> Posterior:
        if not self.recent.size:
            return self
        return evolve(self, older=self.covariance(), recent=self.recent[:, :0].copy())

    def covariance(self) -> Array:
        covariance = self.recent.mT @ self.recent
        for each, older in zip(covariance, self.older, strict=True):
            np.subtract(np.diag(older) if older.ndim == 1 else older, each, out=each)
        return np.asarray(covariance)

    def faded(self, prior: Posterior, keep: float) -> Posterior:
        """Its precision is the prior's, plus ``keep`` times what the rows added to that."""
        covariance = self.covariance()
        change = np.eye(covariance.shape[1]) * keep + (1 - keep) * covariance / prior.older[:, None]
        moved = keep * np.linalg.solve(change, (self.weights - prior.weights).mT).mT
        older = np.linalg.solve(change, covariance)
        older = (older + older.mT) / 2  # Each further fading would multiply any rounding error.
        return Posterior(prior.weights + moved, older, prior.recent, keep * self.mass)


@frozen(eq=False)
class OptimisticPredictor(Predictor):
    """What `Optimistic` has learned. Each task's answer is its row of ``weights`` on the basis."""

    basis: RandomBasis
    unit: float
    """The mass of one row."""
    posteriors: tuple[Posterior, ...]
    errors: Array
    """The sums of products of the regressions' errors, each taken before learning its row."""
    total: float
    """The sum of the targets."""
    weights: Array
    extremes: tuple[float, ...] | None = None
    """The least and the greatest target so far. Without them, the targets' range counts as 1."""

    def predict(self, query: Query) -> Array:
        blocks = core.block_slices(len(query), self.weights.shape[1])
        parts = (query.take(block) for block in blocks)
        return np.concatenate([np.vecdot(self._at(q), self.weights[q.task]) for q in parts])

    def predict_grid(self, query: Query, offsets: Array) -> Array:
        if np.count_nonzero(query.task) or len(query) > _BLOCK:
            return super().predict_grid(query, offsets)
        return self.in_every_task(_dense(query.X, query.rows)).take(offsets, axis=1)

    def in_every_task(self, X: Array) -> Array:
        return self.basis(X).dot(self.weights.T)  # type: ignore[no-any-return]

    def plain(self) -> OptimisticPredictor:
        """Its estimates without optimism. They cannot be updated."""
        return evolve(Optimistic(0)._blended(self), posteriors=())

    def without_rows(self) -> OptimisticPredictor:
        """Each of a posterior's ``recent`` lines stands for one row, so they are summed."""
        return evolve(self, posteriors=tuple(each.folded() for each in self.posteriors))

    def _at(self, query: Query) -> Array:
        return self.basis(_dense(query.X, query.rows))


def _dense(X: Features, rows: Array) -> Array:
    return core.dense(core.gather(X, rows))


def _learned(fitted: Any) -> OptimisticPredictor:
    """Behind a kind's readout, what was learned is kept in place of statistics."""
    is_wrapped = isinstance(fitted, core.Resumable)
    return cast(OptimisticPredictor, fitted.statistics if is_wrapped else fitted)


@frozen
class Optimistic(core.IncrementalOracle):
    """Online ridge on random Fourier features, which overrates what it has seen little of.

    It is the learner of a `Bandit`. It runs two penalties side by side, and blends them by their
    errors on rows not yet learned, so it follows clean targets closely and smooths noisy ones. A
    task holds about ``2·waves²`` numbers.

    Args:
        optimism: The share of the targets' range that is added to the estimate for a row like
            none of its task's. It also scales a confidence bound on the task's mean. With 0,
            estimates are plain.
        waves: The number of random features.
    """

    optimism: float = field(
        default=0.4,
        validator=checks.argument("a number from 0", lambda x: checks.is_finite(x) and x >= 0),
    )
    waves: int = field(default=128, validator=checks.count)

    needs_numbers = needs_scaling = True

    def train(self, problem: Problem, seed: int) -> Predictor:
        return self.update(None, problem, seed)

    @one_blas_thread()
    def update(self, fitted: Predictor | None, problem: Problem, seed: int) -> Predictor:
        if hasattr(problem, "supervision"):
            asked = problem.supervision()
            if asked.loss:
                raise refusal(type(self).__name__, asked.loss)
            learned = self.update(fitted, asked.problem.flat(), seed)
            return (
                core.Resumable(asked.readout(learned), cast(Any, learned))
                if asked.readout
                else learned
            )
        if not isinstance(problem, core.Regression):
            raise core.ChainError(f'"optimistic" learns regression problems, not {problem.kind}')
        order = core.order_of(problem.task)
        order = order[problem.mass[order] > 0]
        old = None if fitted is None else _learned(fitted)
        if old is None or not old.unit:
            old = self._untrained(problem.take(order), seed)
        basis, mass = old.basis.widened(problem.X.shape[1]), problem.mass / (old.unit or 1)
        if fitted is not None and basis.rows < _ROWS_FOR_A_RADIUS:
            basis = basis.measured(_dense(problem.X, problem.rows[:_BLOCK]))
        posteriors, errors = [*old.posteriors], old.errors
        total = old.total + float(mass @ problem.target)
        mean = total / (sum(each.mass for each in posteriors) + mass.sum() or 1)
        for start in range(0, len(order), _BLOCK):
            at = order[start : start + _BLOCK]
            root, masses, row_errors = np.sqrt(mass[at]), mass[at].tolist(), []
            values = basis(_dense(problem.X, problem.rows[at])) * root[:, None]
            targets = np.array([root * problem.target[at], 0 * root])
            for task, rows in _runs(problem.task[at].tolist()):
                new = posteriors[task].after(values[rows], targets[:, rows], sum(masses[rows]))
                posteriors[task] = new[0]
                row_errors.append(new[1])
            residuals = np.array([1, mean]) @ np.concatenate(row_errors, axis=2)
            errors = errors + residuals @ residuals.T
        extremes = old.extremes
        if extremes is not None and len(met := np.append(extremes, problem.target[order])):
            extremes = float(met.min()), float(met.max())
        now = evolve(old, basis=basis, posteriors=tuple(posteriors), errors=errors, total=total)
        return self._blended(evolve(now, extremes=extremes))

    def faded(self, fitted: Predictor, keep: float) -> Predictor:
        old = _learned(fitted)
        prior = Posterior.prior(old.basis.variances)
        posteriors = tuple(p.faded(prior, keep) if p.mass else p for p in old.posteriors)
        errors, total = keep * old.errors, keep * old.total
        return self._blended(evolve(old, posteriors=posteriors, errors=errors, total=total))

    def with_tasks(self, fitted: Predictor, source: Array) -> Predictor:
        old = _learned(fitted)
        known = [*old.posteriors, Posterior.prior(old.basis.variances)]
        return self._blended(evolve(old, posteriors=tuple(known[t] for t in source)))

    def _untrained(self, problem: Problem, seed: int) -> OptimisticPredictor:
        X = _dense(problem.X, problem.rows[:: 1 + len(problem) // 4096])
        basis, tasks = RandomBasis.of(X.astype(float), self.waves, seed), len(problem.tasks)
        prior = Posterior.prior(basis.variances)
        checks.size(tasks * prior.older.size * prior.older.shape[1], f"{self} on {tasks:,} tasks")
        unit = core.divide(problem.mass.sum(), row_counts(problem).sum())
        errors, weights = np.zeros((len(_PRIORS),) * 2), np.zeros(0)
        return OptimisticPredictor(basis, float(unit), (prior,) * tasks, errors, 0.0, weights, ())

    def _blended(self, learned: OptimisticPredictor) -> OptimisticPredictor:
        """With the weights that its posteriors give."""
        masses = [each.mass for each in learned.posteriors]
        rows = max(sum(masses), 1)
        low, high = learned.extremes or (0, 0)
        span = high - low or 1
        # The weakly penalised regression's share in the blend of least squared error.
        (weak, both), (_, strong) = learned.errors.tolist()
        prior = _PRIOR_ROWS * strong / rows + 1e-12 * span**2
        share = min(max((strong - both + prior) / (weak + strong - 2 * both + prior), 0), 1)
        # Far from a task's rows, the estimate falls back on the mean of all the tasks.
        mean = learned.total / rows
        shares = [share, share * mean + self.optimism * span, 1 - share, (1 - share) * mean]
        own = np.array([each.weights for each in learned.posteriors])
        weights = shares @ own.reshape(len(masses), 4, -1)
        bonus = 2 * self.optimism * sqrt(min(weak, strong) / rows * log(rows))
        weights[:, 0] += [bonus / sqrt(mass + 1) for mass in masses]
        return evolve(learned, weights=weights)


def _runs(tasks: list[int]) -> Iterator[tuple[int, slice]]:
    """Each of the sorted ``tasks`` with its rows, a few at a time."""
    start = 0
    while start < len(tasks):
        stop = min(bisect_right(tasks, tasks[start]), start + _CHUNK)
        yield tasks[start], slice(start, stop)
        start = stop

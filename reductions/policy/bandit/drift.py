"""Notices that the world has changed, and lets a learner's old rows fade.

In a steady world, how a regression's estimates have lately moved says nothing of its errors on new
rows. If those errors ask for more of the same move, the old rows are holding it back.

A level that all actions share, and that goes up and down, changes no choice. It is taken off first.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    ChainError,
    IncrementalOracle,
    Pointwise,
    Predictor,
    Problem,
    Query,
    Regression,
    tables_of,
    with_tables,
)

_STANDARD_ERRORS = 2.5
_SHIFT_COUNTS, _SHIFT_IS_KEPT = 2, 3
"""In standard errors: a shift of the level that is taken off, and one that is remembered."""
_SLOPE_LOST = 0.75
"""How much of the targets' slope on the estimates a shift may take away."""
_LEAST_KEPT = 1e-6
_ROUNDS_BETWEEN_TESTS = 64
_WINDOW = 0.5
"""The move is measured over at most this share of the rounds that the estimates rest on."""


class Estimates(NamedTuple):
    """A learner's answers at one time, and how many features each of its tables then had."""

    predictor: Predictor
    widths: tuple[int, ...]

    @classmethod
    def of(cls, fitted: Any, problem: Problem) -> Estimates:
        """Without any optimism, and without what only an update needs."""
        plain = fitted.plain() if hasattr(fitted, "plain") else getattr(fitted, "predictor", fitted)
        return cls(plain, tuple(table.shape[1] for table in tables_of(problem.X)))

    def on(self, problem: Problem) -> Array:
        tables = zip(tables_of(problem.X), self.widths, strict=True)
        known = [table if table.shape[1] == width else table[:, :width] for table, width in tables]
        query = Query(with_tables(problem.X, known), problem.rows, problem.task)
        return self.predictor.predict(query)


@frozen(eq=False)
class Trend:
    """The evidence that one call of the learner lags behind its rows.

    Attributes:
        earlier: The estimates that the move is measured from.
        latest: Those that it is measured to.
        rounds: How many came between the two.
        untested: How many came since the last test.
        sums: Of error × move, of its square, and of the move's square, since the first was last
            found below 0.
        kept: The weight that the old rows kept in the latest update.
        shifts: The greatest fall and the greatest rise that the tasks have had together.
    """

    earlier: Estimates | None = None
    latest: Estimates | None = None
    rounds: int = 0
    untested: int = 0
    sums: tuple[float, ...] = (0.0, 0.0, 0.0)
    kept: float = 1.0
    shifts: tuple[float, float] = (0.0, 0.0)

    def levelled(self, problem: Problem, noise: float) -> tuple[Problem, Trend]:
        """The ``problem`` less a shift that its tasks share, if such shifts have gone both ways.

        A fall alone is no cycle: when the best actions change, all that were played fall together.
        """
        if type(problem) is not Regression or problem.width > 1:
            return problem, self
        if self.latest is None or not problem.mass.any():
            return problem, self
        estimates, mass = self.latest.on(problem), problem.mass
        errors, apart = problem.target - estimates, estimates - mass @ estimates / mass.sum()
        shift, error = float(mass @ errors / mass.sum()), float(noise / mass.sum()) ** 0.5
        others = mass * (problem.task != np.bincount(problem.task, mass).argmax())
        if np.sign(shift) * (others @ errors) <= (noise * others.sum()) ** 0.5:
            return problem, self  # Only the task with most rows shows it.
        if mass @ (apart * (errors + _SLOPE_LOST * apart)) < 0:
            return problem, self  # The estimates no longer tell the good rows from the bad.
        fall, rise = self.shifts
        if abs(shift) > _SHIFT_IS_KEPT * error:
            fall, rise = max(fall, -shift - error), max(rise, shift - error)
        if _SHIFT_COUNTS * error < abs(shift) < 2 * min(fall, rise):
            problem = evolve(problem, target=problem.target - shift)
        return problem, evolve(self, shifts=(fall, rise))

    def tested(self, problem: Problem, rounds: int, noise: float) -> Trend:
        """The trend on a ``problem`` that is not yet learned, which so many ``rounds`` made.

        ``noise`` is the least variance to assume of an error, since a rare reward may not show.
        """
        sums, untested, kept = self._sums_with(problem), self.untested + rounds, 1.0
        if untested >= _ROUNDS_BETWEEN_TESTS:
            gain, squares, moved = sums
            error = max(squares, noise * moved) ** 0.5
            if moved > 0 and gain > _STANDARD_ERRORS * error:
                # The errors ask for gain/moved further such moves. Weak evidence fades less. The
                # fading is steep, since stale rows also mislead where the bandit no longer plays.
                kept = max((1 + gain / moved) ** -4, 3 ** (1.5 - gain / error), _LEAST_KEPT)
            untested, sums = 0, sums if gain > 0 else (0.0, 0.0, 0.0)
        return evolve(self, rounds=self.rounds + rounds, untested=untested, sums=sums, kept=kept)

    def _sums_with(self, problem: Any) -> tuple[float, ...]:
        if self.earlier is None or self.latest is None or self.earlier is self.latest:
            return self.sums
        if not len(problem := problem.flat()):
            return self.sums
        then, now = self.earlier.on(problem), self.latest.on(problem)
        # A squared loss is a parabola along the move, so three points give its slope and its bend.
        behind, here, ahead = (problem.loss(each) for each in (then, now, 2 * now - then))
        gain = problem.mass * (behind - ahead) / 4
        moved = problem.mass @ ((behind + ahead) / 2 - here)
        return tuple(np.add(self.sums, [gain.sum(), gain @ gain, moved]).tolist())

    def faded(self, learner: IncrementalOracle, fitted: Predictor) -> tuple[Predictor, Trend]:
        """``fitted`` with its old rows weighted as the test found, and the trend that says so."""
        try:
            return (learner.faded(fitted, self.kept) if self.kept < 1 else fitted), self
        except ChainError:  # The learner cannot fade.
            return fitted, evolve(self, kept=1.0)

    def following(self, fitted: Predictor, problem: Problem, age: int) -> Trend:
        """The trend once the ``problem`` is ``fitted`` too, on top of ``age`` earlier rounds."""
        if not isinstance(problem, Pointwise) or problem.possible_answers(problem.k) is not None:
            return self  # Answers that are choices do not move by degrees.
        latest = Estimates.of(fitted, problem)
        if self.latest is None or self.kept < 1 or self.rounds > _WINDOW * age:
            return Trend(self.latest or latest, latest, kept=self.kept, shifts=self.shifts)
        return evolve(self, latest=latest)

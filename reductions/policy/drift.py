"""Notices that the world has changed, and lets a regression's old rows fade."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import ChainError, IncrementalOracle, Predictor, Problem, Query, Regression

_STANDARD_ERRORS, _FEWEST_ROWS, _WINDOW = 2.5, 64, 0.5


@frozen(eq=False)
class Trend:
    """Whether a regression lags behind its rows.

    In a steady world, how its estimates have lately moved says nothing of its errors on new rows.
    If those errors ask for more of the same move, the old rows are holding it back.
    """

    estimates: tuple[tuple[Predictor, int], ...] = ()
    """An earlier one and the latest, each with its number of features."""
    rounds: int = 0
    """Since the earlier one."""
    rows: int = 0
    """Since the last test."""
    sums: Any = 0.0
    """Of error × move, its square, and the move's square, since the first was last below 0."""

    def after(
        self, learner: IncrementalOracle, fitted: Any, problem: Problem, seed: int, *state: Any
    ) -> tuple[Predictor, Trend, float]:
        """``fitted`` and the trend after the ``problem``, and the weight that old rows kept."""
        if not (isinstance(problem, Regression) and len(flat := problem.flat())):
            return learner.update(fitted, problem, seed), self, 1.0
        (rounds, age, variance), keep, width = state, 1.0, flat.X.shape[1]
        new = evolve(self, rounds=self.rounds + rounds)
        if self.estimates:
            then, now = (
                each.predict(Query(flat.X if n == width else flat.X[:, :n], flat.rows, flat.task))
                for each, n in self.estimates
            )
            gain = flat.mass * (move := now - then) * (flat.target - now)
            sums = self.sums + np.array([gain.sum(), gain @ gain, flat.mass @ move**2])
            new = evolve(new, sums=sums, rows=self.rows + rounds)
        if new.rows >= _FEWEST_ROWS:
            total, squares, moved = new.sums
            if total > _STANDARD_ERRORS * (error := max(squares, variance * moved) ** 0.5) > 0:
                with suppress(ChainError):  # The learner cannot fade.
                    share = max((1 + total / moved) ** -2, 2 ** (1 - total / error))
                    fitted, keep = learner.faded(fitted, share), share
            new = evolve(new, rows=0, sums=new.sums * (total > 0))
        fitted = learner.update(fitted, problem, seed)
        latest = _estimates(fitted), width
        if keep < 1 or new.rounds > _WINDOW * age or not self.estimates:
            earlier = self.estimates[1] if self.estimates else latest
            return fitted, Trend((earlier, latest), rounds), keep
        return fitted, evolve(new, estimates=(self.estimates[0], latest)), keep


def _estimates(fitted: Any) -> Any:
    """Without any optimism, and without what only an update needs."""
    return fitted.plain() if hasattr(fitted, "plain") else getattr(fitted, "predictor", fitted)

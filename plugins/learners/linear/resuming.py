"""How least squares goes on from the moments of its earlier rows."""

from typing import cast

import numpy as np

from reductions.core import Array, Predictor, Problem, statistics_of
from reductions.plugins.learners.linear.hyperplanes import Hyperplanes, replaced
from reductions.plugins.learners.linear.measuring import is_worth_measuring, measure
from reductions.plugins.learners.linear.moments import Moments, picked
from reductions.plugins.learners.numerics.matrices import is_mostly_zeros
from reductions.plugins.learners.running.blas import one_blas_thread
from reductions.plugins.learners.summaries import SummarisingOracle, Summary


class LeastSquares(SummarisingOracle):
    """A linear learner whose loss on any rows is a quadratic, which their moments describe."""

    needs_interactions = True

    def statistics(self, problem: Problem, current: Predictor | None) -> Summary:
        lesson = self._lesson(problem)
        return Summary(measure(*lesson.parts), lesson.form)

    def train_resumable(self, problem: Problem, seed: int) -> Predictor:
        lesson = self._lesson(problem)
        table, X, y, _ = lesson.parts
        sums = measure(*lesson.parts) if is_worth_measuring(table, X, y) else None
        if sums is None or not sums.is_small:
            return lesson.form.answering(self._fit(*lesson.parts, seed))
        total = Summary(sums, lesson.form)
        # With fewer rows than features, or sparse ones, the rows give the quicker solve.
        if is_mostly_zeros(X) or len(table) < len(total.sums.sizes) * X.shape[1]:
            return self._resumable(total, self._fit(*lesson.parts, seed))
        return self._resumable(total, self._margins(total))

    def update(self, fitted: Predictor | None, problem: Problem, seed: int) -> Predictor:
        new = self.statistics(problem, None)
        if fitted is None:
            return self._resumable(new, self._margins(new))
        old = cast(Summary, statistics_of(fitted))
        total = old + new
        is_current = old.is_solved and total.margins is not None
        changed = new.fitting(total.form).sums.group >= 0 if is_current else None
        return self._resumable(total, self._margins(total, changed))


def solved(
    moments: Moments,
    penalty: Array,
    old: Hyperplanes | None,
    changed: Array | None = None,
    intercept: bool = True,
) -> Hyperplanes:
    """The ridge solution, of which only the ``changed`` functions differ from the ``old`` one."""
    functions = np.flatnonzero(moments.group >= 0 if changed is None else changed)
    weights, intercepts = picked(moments.cross, functions[:0]), np.zeros(0)
    if len(functions):
        start = None if old is None else picked(old.table, functions)
        with one_blas_thread():
            weights, intercepts = moments.solve(functions, penalty, start, intercept)
    kept = None if changed is None else old
    return replaced(kept, len(moments.group), functions, weights, intercepts)

"""What a model keeps between batches, and how a batch updates its chain."""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    ChainError,
    IncrementalOracle,
    InputError,
    Labelled,
    Oracle,
    Predictor,
    Problem,
    Query,
    as_incremental,
    derive_seed,
)
from reductions.core.checks import is_finite
from reductions.core.incremental import Link
from reductions.core.replay import joined, leaves, updated, with_leaves
from reductions.data.outcomes import Outcomes
from reductions.data.summaries import stacked
from reductions.model.growth import History, grown, require_steady_columns

_ROWS_TO_CHECK, _SHARE_TO_CHECK = 10, 0.01
"""Rows are checked for being sorted once there are this many, and this share of all."""
_SURPRISING = 8


@frozen(eq=False)
class Progress:
    """How far a model has come."""

    seed: int
    """That of the first rows, by which the links were settled."""
    unit: float
    """Their total weight. All mass is a multiple of it, so a row counts the same in any batch."""
    rows: int = 0
    width: int = 0
    history: History | None = None
    setup: str = ""
    """The chain and the sort of learner, which must stay the same."""
    recent: Array | None = None
    """How many rows of each class have come since they were last checked for being sorted."""


@frozen
class Untrained(Predictor):
    """Scores ``k`` choices alike. It stands in until there is something to learn from."""

    k: int = 1

    def predict(self, query: Query) -> Array:
        return np.zeros(len(query), dtype=np.intp)

    def scores(self, query: Query) -> Array:
        return np.full((len(query), self.k), 1 / self.k)

    def probabilities(self, query: Query) -> Array:
        return self.scores(query)


def name_of(learner: Any) -> str:
    return repr(learner) if isinstance(learner, str) else type(learner).__name__


def updatable(learner: Oracle, given: Any) -> IncrementalOracle:
    """The learner, if it can be updated. ``given`` is how the caller named it."""
    if not (incremental := as_incremental(learner)).can_update:
        raise ChainError(
            f"the learner {name_of(given)} needs all its rows at once, so it cannot be updated; "
            "use "
            '"ridge", "logistic", "kernel", or a scikit-learn estimator with partial_fit'
        )
    return incremental


@frozen(eq=False)
class Updater:
    """Teaches a trained chain one batch after another."""

    outcomes: Outcomes
    chain: Link
    learner: IncrementalOracle
    half_life: float | None

    def __attrs_post_init__(self) -> None:
        if self.half_life is not None and not (is_finite(self.half_life) and self.half_life > 0):
            raise InputError(f"half_life is a number of rows above 0, not {self.half_life!r}")

    def after(
        self, fitted: Predictor | None, progress: Progress, batch: Problem, places: Array | None
    ) -> tuple[Predictor, Progress]:
        """``places`` says where each of the earlier classes now stands, if there are more."""
        (problem, keep), learner = self._faded(batch), self.learner
        fitted = None if isinstance(fitted, Untrained) else fitted
        if fitted is not None and keep < 1:
            fitted = with_leaves(fitted, lambda leaf: learner.faded(leaf, keep))
        seed = derive_seed(progress.seed, 4, progress.rows) if progress.rows else progress.seed
        past = progress.history and progress.history.faded(keep)
        past = past.renumbered(places) if past and places is not None else past
        history = None
        if past or not progress.rows:
            history = History.of(self.outcomes, problem, seed, learner)
        history = past + history if past and history else history
        if fitted is not None and (places is not None or problem.X.shape[-1] != progress.width):
            require_steady_columns(self.chain, problem, places is not None)
        if self.outcomes.is_single:
            if history is None:
                raise InputError("these rows have only one class or action; name all in classes=")
            fitted = Untrained()
        elif places is not None:
            fitted = grown(
                self.outcomes, self.chain, learner, fitted, places, past, problem, progress.seed
            )
        else:
            fitted = updated(self.chain, learner, fitted, problem, seed)
        recent = None
        if past and isinstance(problem, Labelled) and problem.units.columns:
            recent = np.bincount(problem.label, minlength=problem.k)
            if progress.recent is not None:
                recent[slice(None) if places is None else places] += progress.recent
            if recent.sum() >= max(_ROWS_TO_CHECK, progress.rows * _SHARE_TO_CHECK):
                fitted, recent = self._unsorted(fitted, past, recent, problem, progress.seed), None
        rows, width = progress.rows + len(batch), problem.X.shape[-1]
        return fitted, evolve(progress, rows=rows, width=width, history=history, recent=recent)

    def _unsorted(
        self, fitted: Predictor, past: History, recent: Array, problem: Problem, seed: int
    ) -> Predictor:
        """Fitted anew, on stand-ins for the ``past``, if the ``recent`` classes are far from usual.

        A linear chain whose updates are not exact relies on later rows being like earlier ones.
        """
        found = [getattr(leaf, "statistics", None) for leaf, _ in leaves(fitted)]
        is_exact = len(found) == 1 and getattr(found[0], "is_exact", True)
        is_linear = self.learner.needs_interactions and self.learner.has_statistics
        usual = past.counts(problem.k)[recent > 0] + 0.5
        own, rows = recent[recent > 0], past.totals[:, 0].sum() + 0.5
        surprise = own @ np.log(own / own.sum() * rows / usual)  # Half of the G statistic.
        is_far = len(own) == 1 or surprise > own.sum() / 2
        if is_exact or not (is_linear and is_far and surprise > _SURPRISING + problem.k / 2):
            return fitted
        earlier = past.stand_ins(self.outcomes, problem, np.random.default_rng(seed))
        return updated(self.chain, self.learner, None, joined(earlier, problem, stacked), seed)

    def _faded(self, problem: Problem) -> tuple[Problem, float]:
        """The rows that count, and the share of their mass that the earlier ones keep."""
        keep = 1.0
        if self.half_life is not None:
            shares = np.exp2((-np.arange(len(problem) + 1) / self.half_life).clip(min=-200))
            problem, keep = evolve(problem, mass=problem.mass * shares[-2::-1]), float(shares[-1])
            if problem.units.columns:  # A model of format 1 or 2 goes on as it did.
                problem = evolve(problem, units=evolve(problem.units, rows=shares[-2::-1]))
        return counted(problem), keep


def counted(problem: Problem) -> Problem:
    return problem if problem.mass.all() else problem.take(problem.mass > 0)

"""What an estimator keeps between batches, and how a batch updates its chain."""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    BestOracle,
    ChainError,
    Choice,
    InputError,
    Oracle,
    Predictor,
    Problem,
    Query,
    Weighted,
    as_incremental,
    derive_seed,
)
from reductions.core.checks import is_finite, numbers
from reductions.core.incremental import opened
from reductions.core.replay import Link, updated, with_leaves
from reductions.core.trace import Trace
from reductions.data import Candidates
from reductions.estimators.growth import History, grown


@frozen(eq=False)
class Progress:
    """How far an estimator has come."""

    seed: int
    """That of the first rows, by which the links were settled."""
    unit: float
    """Their total weight. All mass is a multiple of it, so a row counts the same in any batch."""
    rows: int
    width: int
    history: History | None = None
    setup: str = ""
    """The chain and the sort of learner, which must stay the same."""

    @classmethod
    def first(
        cls,
        setup: str,
        problem: Problem,
        sample_weight: Any,
        seed: int,
        rows: int = 0,
        history: History | None = None,
    ) -> Progress:
        unit = total_weight(problem, sample_weight)
        return cls(seed, unit, rows, problem.X.shape[-1], history, setup)


def total_weight(problem: Problem, sample_weight: Any) -> float:
    """What a problem's mass of 1 stands for. A weighted kind holds the weights apart."""
    if sample_weight is None or isinstance(problem, Weighted):
        return float(problem.X.shape[0])
    return float(np.sum(numbers(sample_weight, "sample_weight")))


@frozen
class OnlyChoice(Predictor):
    """Stands in until a second class or action has been seen."""

    def predict(self, query: Query) -> Array:
        return np.zeros(len(query), dtype=np.intp)

    def scores(self, query: Query) -> Array:
        return np.ones((len(query), 1))

    def probabilities(self, query: Query) -> Array:
        return self.scores(query)


def require_updates(learner: Oracle, given: Any) -> None:
    if not as_incremental(learner).can_update:
        name = repr(given) if isinstance(given, str) else type(given).__name__
        raise ChainError(
            f"the learner {name} needs all its rows at once, so it cannot be updated; use "
            '"ridge", "logistic", "kernel", or a scikit-learn estimator with partial_fit'
        )


@frozen(eq=False)
class Batch:
    """New rows for a chain."""

    problem: Problem
    weight: float
    """What the problem's mass of 1 stands for."""
    places: Array | None
    """Where each of the earlier choices now stands, if there are more."""
    is_single: bool
    """Whether there is still only one choice."""

    def update(
        self,
        chain: Link,
        learner: Oracle,
        fitted: Predictor | None,
        progress: Progress,
        half_life: Any,
    ) -> tuple[Predictor, Progress]:
        problem, keep = self._weighed(progress.unit, half_life)
        fitted = None if isinstance(fitted, OnlyChoice) else fitted
        if fitted is not None and keep < 1:
            fitted = with_leaves(fitted, lambda leaf: learner.faded(leaf, keep))
        seed = derive_seed(progress.seed, 4, progress.rows) if progress.rows else progress.seed
        past = progress.history and progress.history.faded(keep)
        past = past.renumbered(self.places) if past and self.places is not None else past
        history = History.of(problem, seed) if past or not progress.rows else None
        history = past + history if past and history else history
        has_changed = self.places is not None or problem.X.shape[-1] != progress.width
        if (
            fitted is not None
            and has_changed
            and isinstance(problem, Choice)
            and not isinstance(problem.X, Candidates)
        ):
            require_steady_columns(chain, problem, self.places is not None)
        if self.is_single:
            if history is None:
                raise InputError("these rows have only one class or action; name all in classes=")
            fitted = OnlyChoice()
        elif self.places is not None:
            fitted = grown(chain, learner, fitted, self.places, past, problem, progress.seed)
        else:
            fitted = updated(chain, learner, fitted, problem, seed)
        rows, width = progress.rows + len(self.problem), problem.X.shape[-1]
        return fitted, evolve(progress, rows=rows, width=width, history=history)

    def _weighed(self, unit: float, half_life: Any) -> tuple[Problem, float]:
        """The problem in the common unit of mass, and the share that earlier rows keep."""
        problem, keep = evolve(self.problem, mass=self.problem.mass * (self.weight / unit)), 1.0
        if half_life is not None:
            if not (is_finite(half_life) and half_life > 0):
                raise InputError(f"half_life is a number of rows above 0, not {half_life!r}")
            shares = np.exp2((-np.arange(len(problem) + 1) / half_life).clip(min=-200))
            problem, keep = evolve(problem, mass=problem.mass * shares[-2::-1]), float(shares[-1])
        return problem if problem.mass.all() else problem.take(problem.mass > 0), keep


def require_steady_columns(chain: Link, problem: Problem, has_grown: bool) -> None:
    """Columns that a link adds to the features must not move, under what was learned of them."""
    first = problem.take(np.arange(min(len(problem), 1)))
    trial = evolve(first, X=np.array([[np.pi]]), rows=0 * first.rows, exact=True)
    trace = Trace.of_training(opened(chain), trial, BestOracle(), 0)
    for link, calls in zip(chain.links, trace.stages[1:], strict=True):
        for X in (call.problem.X for call in calls):
            if X.shape[1] > 1 and (has_grown or (X[:, -1] != np.pi).any()):
                raise ChainError(
                    f"{link} builds features of its own, so it cannot take new "
                    f"{'choices' if has_grown else 'features'} later; have them in the first batch"
                )

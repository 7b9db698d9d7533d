"""What every base learner must do, for binary problems, regression, or the kinds of a plugin."""

import pickle
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from operator import add
from typing import Any, cast

import numpy as np
from attrs import evolve

from reductions import core
from reductions.check.audit.arena import in_tasks
from reductions.core import Array, ChainError, IncrementalOracle, Predictor, Query, as_incremental
from reductions.plugins.learners import as_oracle
from reductions.registry import installed
from reductions.testing.support import expect, expect_close, noiseless

_ROWS = 120
_CONTEXT = np.arange(_ROWS) % 2
_X = np.eye(2)[_CONTEXT]
_OPPOSITE = [[0, 1], [1, 0]]
_EPOCHS = 200
"""A learner that takes one small step for each batch may see it this many times."""
_PASSES = 50
_NEAR = 0.35
"""How close to 0 or 1 an estimate must come. Regularisation may hold it back."""


def _problems(y: Array, task: Any = 0, tasks: int = 1, mass: Any = 1.0) -> Iterator[Any]:
    """These 0/1 targets, as each of the usual kinds."""
    for kind, column in ((core.Binary, {"label": y}), (core.Regression, {"target": 1.0 * y})):
        problem: Any = kind.from_sample(_X, **column)
        yield evolve(in_tasks(problem, problem.task + task, tasks), mass=problem.mass * mass)


def _trained(learner: object, *targets: Any, **options: Any) -> Iterator[Predictor]:
    """The learner trained on `_problems`, once for each kind that it does not refuse."""
    for problem in _problems(*targets, **options):
        with suppress(ChainError):
            yield as_oracle(learner).train(problem, 7)


def _served(oracle: IncrementalOracle) -> Iterator[Any]:
    """Two tasks with opposite targets and a third without rows, in each kind that it learns."""
    task = np.arange(_ROWS) // 2 % 2
    for problem in _problems(_CONTEXT ^ task, task, 3):
        try:
            oracle.train(problem, 7)
        except ChainError:
            continue
        yield problem


def _taught(oracle: IncrementalOracle, fitted: Any, problem: Any, answers: Any, law: str) -> Any:
    """Updated until it gives these ``answers`` in the first two tasks."""
    for seed in range(_EPOCHS):
        fitted = oracle.update(fitted, problem, seed)
        if np.allclose(_answers(fitted, 2), answers, atol=_NEAR):
            break
    expect_close(_answers(fitted, 2), answers, law, _NEAR)
    return fitted


def _answers(predictor: Predictor, tasks: int = 1) -> Array:
    """Indexed ``[context, task]``."""
    context, task = np.indices((2, tasks)).reshape(2, -1)
    return predictor.predict(Query(np.eye(2), context, task)).reshape(2, tasks)


def serves_some_kind(learner: object) -> None:
    """One that takes neither of the usual kinds must beat a constant on some installed kind."""
    if any(True for _ in _trained(learner, _CONTEXT)):
        return
    served = []
    for kind in (kind for kind in installed().kinds.values() if issubclass(kind, core.Pointwise)):
        exact = noiseless(kind, kind.fixed_k() or 3, 12, np.random.default_rng(0))
        # Two tasks, in which the contexts are the same but their targets are not.
        sample = exact.take(np.tile(np.arange(len(exact)), 20))
        task = np.arange(len(sample)) // len(exact) % 2
        sample = evolve(in_tasks(sample, task, 2), rows=(sample.rows + task) % 12, exact=False)
        with suppress(ChainError):
            error = sample.tally(as_oracle(learner).train(sample, 7)).error
            blind = evolve(sample, X=0 * sample.X)
            constant = blind.tally(core.BestOracle().train(blind, 7)).error
            expect((error < constant).all(), f"it does no better than a constant on {kind.kind}")
            served.append(kind)
    expect(served, "the learner refuses every installed kind of problem")


def learns_each_task_apart(learner: object) -> None:
    task = np.arange(_ROWS) // 2 % 2
    for predictor in _trained(learner, _CONTEXT ^ task, task, 2):
        answers = _answers(predictor, 2)
        expect_close(answers, [[0, 1], [1, 0]], "two tasks with opposite targets", _NEAR)
        grid = predictor.predict_grid(Query.of(np.eye(2)), np.arange(2))
        expect_close(grid, answers, "predict_grid must agree with predict")


def follows_mass_but_not_its_scale(learner: object) -> None:
    heavy = np.arange(_ROWS) % 6 < 2  # A third of the rows, with nearly all the mass.
    y, mass = np.where(heavy, _CONTEXT, 1 - _CONTEXT), np.where(heavy, 50.0, 1.0)
    scaled = _trained(learner, y, mass=mass * 2.0**-20)
    for predictor, again in zip(_trained(learner, y, mass=mass), scaled, strict=True):
        expect_close(_answers(predictor), [[0], [1]], "mass must outweigh counts", _NEAR)
        expect_close(_answers(again), _answers(predictor), "the scale of mass must not matter")


def is_deterministic_and_pickles(learner: object) -> None:
    rng = np.random.default_rng(0)
    y, mass = rng.integers(2, size=_ROWS), rng.random(_ROWS)
    second = _trained(learner, y, mass=mass)
    for predictor, again in zip(_trained(learner, y, mass=mass), second, strict=True):
        expect_close(_answers(again), _answers(predictor), "one seed gave two models", 0)
        restored = pickle.loads(pickle.dumps(predictor))
        expect_close(_answers(restored), _answers(predictor), "pickling changed the model", 0)


def survives_degenerate_tasks(learner: object) -> None:
    """Task 0 has no rows, task 1 only 1s, task 2 a single row, and task 3 no mass."""
    task = np.array([2, 3, 3] + [1] * (_ROWS - 3))
    y = (np.arange(_ROWS) != 1).astype(int)
    for predictor in _trained(learner, y, task, 4, mass=task != 3):
        answers = _answers(predictor, 4)
        expect(np.isfinite(answers).all(), "a task without rows or mass still needs an answer")
        expect_close(answers[:, 1], [1, 1], "a task whose targets are all 1", _NEAR)
        expect_close(answers[0, 2], 1, "a task with one row", _NEAR)


def updates_on_a_copy(learner: object) -> None:
    """From nothing and after ``train_resumable``, through no rows, one row, and the rest."""
    oracle = as_incremental(as_oracle(learner))
    for problem in _served(oracle) if oracle.can_update else ():
        none, one = problem.take(np.arange(0)), problem.take(np.arange(1))
        for start in oracle.update(None, none, 0), oracle.train_resumable(one, 0):
            fitted = start
            for batch in one, problem, none:
                before, restored = _answers(fitted, 3), pickle.loads(pickle.dumps(fitted))
                answers = _answers(later := oracle.update(fitted, batch, 1), 3)
                expect_close(_answers(fitted, 3), before, "an update changed the earlier model", 0)
                for same in fitted, restored:
                    again = _answers(oracle.update(same, batch, 1), 3)
                    expect_close(again, answers, "a model, or its pickle, updated in two ways")
                fitted = later
            expect_close(answers, before, "a batch without rows changed the answers", 1e-3)
            _taught(oracle, fitted, problem, _OPPOSITE, "updates must learn each task")


def resumable_training_is_training(learner: object) -> None:
    oracle = as_incremental(as_oracle(learner))
    for problem in _served(oracle):
        plain, kept = oracle.train(problem, 7), oracle.train_resumable(problem, 7)
        expect_close(_answers(kept, 3), _answers(plain, 3), "train_resumable must agree with train")


def tasks_move_and_rows_fade(learner: object) -> None:
    """Either may instead be refused, by a `ChainError`."""
    oracle = as_incremental(as_oracle(learner))
    for problem in _served(oracle) if oracle.can_update else ():
        fitted = _taught(oracle, None, problem, _OPPOSITE, "updates must learn each task")
        before, none = _answers(fitted, 3), problem.take(np.arange(0))
        with suppress(ChainError):
            moved = oracle.update(oracle.with_tasks(fitted, np.array([-1, 1, 0])), none, 0)
            expect_close(_answers(moved, 3), before[:, ::-1], "with_tasks must move tasks", 1e-3)
        with suppress(ChainError):
            # Unless the old rows fade, these are too light ever to outweigh them.
            light = evolve(problem, task=1 - problem.task, mass=problem.mass / (2 * _EPOCHS))
            faded = oracle.faded(fitted, 1e-9)
            _taught(oracle, faded, light, _OPPOSITE[::-1], "faded rows must give way to new ones")
        expect_close(_answers(fitted, 3), before, "with_tasks or faded changed the model", 0)


def statistics_add_in_any_order(learner: object) -> None:
    oracle = as_incremental(as_oracle(learner))
    for problem in _served(oracle) if oracle.has_statistics else ():
        parts = [problem.take(rows) for rows in np.split(np.argsort(_CONTEXT), [0, 1, 50])]
        forward, backward = (_answers(_passed(oracle, each), 3) for each in (parts, parts[::-1]))
        expect_close(backward, forward, "the order of the partitions must not matter", 1e-6)
        expect_close(forward[:, :2], _OPPOSITE, "partitions must teach each task", _NEAR)


def _passed(oracle: IncrementalOracle, parts: list[Any]) -> Predictor:
    current = previous = None
    for _ in range(_PASSES):
        sent = (pickle.loads(pickle.dumps(oracle.statistics(part, current))) for part in parts)
        current = oracle.finish(total := reduce(add, sent))
        if is_done := oracle.has_converged(total, previous):
            break
        previous = total
    expect(is_done, f"it has not converged after {_PASSES} passes")
    return cast(Predictor, current)

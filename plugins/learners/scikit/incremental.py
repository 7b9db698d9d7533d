"""Updates copies of a scikit-learn estimator that has ``partial_fit``."""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from inspect import signature
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    ChainError,
    Features,
    LearnerError,
    Statistics,
    derive_seed,
    divide,
    gather,
    groups,
)
from reductions.plugins.learners.running.workers import run
from reductions.plugins.learners.scikit.per_task import PerTask, TaskModel

_REMEDY = 'train a new model, or use a built-in learner such as "linear"'


@frozen(eq=False)
class Trained(Statistics):
    """Each task's estimator so far. A task with one target has one too, though it is not asked."""

    learner: str
    width: int
    models: tuple[TaskModel, ...]
    sizes: Array
    """Each task's number of rows, its mass, and the mass of its heaviest row."""
    first: Array
    """Each task's first target."""
    varies: Array
    """Whether it has had any other."""

    @classmethod
    def untrained(cls, learner: str, problem: Any) -> Self:
        tasks = len(problem.tasks)
        first = np.zeros(tasks, dtype=float if hasattr(problem, "target") else np.intp)
        varies = np.zeros(tasks, dtype=bool)
        return cls(learner, problem.X.shape[1], (), np.zeros((tasks, 3)), first, varies)

    def __add__(self, other: Self) -> Self:
        raise ChainError(f"{self.learner} cannot merge what it learned from different rows")

    def faded(self, keep: float) -> Self:
        if keep != 1:
            raise ChainError(
                f"{self.learner} cannot make its earlier rows fade; leave out half_life, or use a "
                'built-in learner such as "linear"'
            )
        return self

    def with_tasks(self, source: Array) -> Self:
        models, is_old = [], source >= 0
        for model in self.models:
            tasks = np.flatnonzero(np.isin(source, model.tasks))
            if len(model.tasks) == 1:
                models += [evolve(model, tasks=task) for task in tasks[:, None]]
            elif np.array_equal(source[tasks], model.tasks):
                models.append(evolve(model, tasks=tasks))
            else:
                raise self.inseparable()
        sizes, first = self.sizes[source] * is_old[:, None], self.first[source] * is_old
        varies = self.varies[source] & is_old
        return evolve(self, models=tuple(models), sizes=sizes, first=first, varies=varies)

    def inseparable(self) -> ChainError:
        return ChainError(
            f"fit gave several subproblems one {self.learner}, and they no longer share their "
            "rows; train a new model with partial_fit from the first rows on"
        )

    def counting(self, problem: Any) -> Self:
        """With the rows of ``problem`` counted, but not yet learned."""
        if problem.X.shape[1] != self.width:
            raise ChainError(
                f"{self.learner} was trained on {self.width} features, and cannot take the "
                f"{problem.X.shape[1]} that new columns or categories make; {_REMEDY}"
            )
        sizes, first, varies = self.sizes.copy(), self.first.copy(), self.varies.copy()
        for task, members in groups(problem.task):
            y, mass = _targets(problem).reshape(-1, problem.width)[members], problem.mass[members]
            own = slice(task, task + problem.width)
            first[own] = np.where(sizes[own, 0] > 0, first[own], y[0])
            varies[own] |= (y != first[own]).any(axis=0)
            sizes[own, :2] += len(y), mass.sum()
            sizes[own, 2] = sizes[own, 2].clip(min=mass.max())
        return evolve(self, sizes=sizes, first=first, varies=varies)

    def predictor(self, k: int) -> PerTask:
        asked = [model for model in self.models if self.varies[model.tasks].any()]
        return PerTask.of(asked, self.first, k)

    @property
    def seen(self) -> Array:
        """Whether each of two classes had rows, indexed ``[task, class]``."""
        is_first = (self.first[:, None] == np.arange(2)) & (self.sizes[:, :1] > 0)
        return np.asarray(is_first | self.varies[:, None])


@frozen(eq=False)
class _Step:
    """One call of ``partial_fit``."""

    name: str
    model: TaskModel
    rows: Array
    y: Array
    options: dict[str, Any]


def learned(trained: Trained, fitter: Any, problem: Any, seed: int) -> Trained:
    """After one step on a flat ``problem``, whose rows ``trained`` has counted."""
    from sklearn.utils import parallel

    steps = [*_steps(trained, fitter, problem, seed)]
    new = run(partial(_stepped, trained.learner), problem.X, steps, parallel)
    models = {int(model.tasks[0]): model for model in (*trained.models, *new)}
    return evolve(trained, models=tuple(models.values()))


def only(problem: Any, wanted: Array) -> Any:
    """The flat table of just the ``wanted`` tasks."""
    row, column = np.nonzero(wanted.reshape(-1, problem.width)[problem.task // problem.width])
    columns = {k: v[row, column] if v.ndim == 2 else v[row] for k, v in problem.columns.items()}
    return evolve(problem, width=1, **{**columns, "task": problem.task[row] + column})


def _steps(trained: Trained, fitter: Any, problem: Any, seed: int) -> Iterator[_Step]:
    from sklearn.base import is_classifier

    estimator, members_of = fitter.template.unfitted, dict(groups(problem.task))
    takes_weights = "sample_weight" in signature(estimator.partial_fit).parameters
    model_of = {int(task): model for model in trained.models for task in model.tasks}
    classifies = is_classifier(estimator)
    for task, members in members_of.items():
        model, options = model_of.get(task), dict[str, Any]()
        if model is None:
            values = np.full(2, trained.first[task]) if fitter.numeric and classifies else None
            thresholded = not (fitter.numeric or classifies)
            unfitted = fitter.template.copy(derive_seed(seed, task))
            model = TaskModel(unfitted, np.array([task]), values, thresholded)
            if classifies:
                options["classes"] = np.arange(2 if fitter.numeric else problem.k)
        together = [members_of.get(int(each), members[:0]) for each in model.tasks]
        if not all(np.array_equal(problem.rows[each], problem.rows[members]) for each in together):
            raise trained.inseparable()
        if task != model.tasks[0]:
            continue
        # The scale of weights acts as a step size, so it must not depend on the batch.
        (count, total, heaviest), mass = trained.sizes[task], problem.mass[members]
        weight, kept = divide(mass * count, total), np.ones(len(mass), dtype=bool)
        if takes_weights and not np.allclose(weight, 1, rtol=1e-9):
            options["sample_weight"] = weight
        elif not takes_weights:
            draw = np.random.default_rng(derive_seed(seed, task, 1)).random(len(mass))
            kept = draw < mass / heaviest
        y = _targets(problem)[np.column_stack(together)[kept]]
        y = y if len(together) > 1 or fitter.needs_matrix else y[:, 0]
        if classifies:
            model, y = _coded(trained.learner, model, y, options.get("classes"))
        if len(y):
            yield _Step(problem.tasks.name(task), model, problem.rows[members[kept]], y, options)


def _coded(learner: str, model: TaskModel, y: Array, classes: Any) -> tuple[TaskModel, Array]:
    """The targets as the classifier's own classes."""
    if model.values is not None:
        first, second = model.values
        second = np.append(y[y != first], first)[0] if second == first else second
        has_means = first == second or hasattr(model.estimator, "predict_proba")
        if not (np.isin(y, [first, second]).all() and has_means):
            raise LearnerError(
                f"a classifier such as {learner} can estimate a mean only of two target values, "
                "and only if it has predict_proba; use a regressor"
            )
        return evolve(model, values=np.array([first, second])), (y != first).astype(np.intp)
    classes = model.estimator.classes_ if classes is None else classes
    known = classes if model.labels is None else model.labels
    if not np.isin(y, known).all():
        raise ChainError(
            f"{learner} cannot add a class to a subproblem that it has begun to learn; give all "
            "the classes to a first partial_fit, or use a chain such as AllPairs"
        )
    return model, y if model.labels is None else model.labels.searchsorted(y)


def _stepped(learner: str, X: Features, step: _Step) -> TaskModel:
    estimator = deepcopy(step.model.estimator)
    try:
        estimator.partial_fit(gather(X, step.rows), step.y, **step.options)
    except (TypeError, ValueError) as error:
        raise LearnerError(f"{learner} failed to update task {step.name!r}: {error}") from error
    return evolve(step.model, estimator=estimator)


def _targets(problem: Any) -> Array:
    return np.asarray(problem.target if hasattr(problem, "target") else problem.label)

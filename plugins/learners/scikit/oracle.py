"""Any scikit-learn classifier or regressor as an oracle, updated by its ``partial_fit``."""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from functools import cached_property, partial
from inspect import signature
from typing import Any, Self, cast

import numpy as np
from attrs import evolve, frozen

from reductions import core
from reductions.core import Array, ChainError, LearnerError, Predictor, Problem, Resumable, groups
from reductions.plugins.learners.scikit.predictors import (
    PerTask,
    TaskModel,
    gives_scores,
    surrogate_scores,
)
from reductions.plugins.learners.supervision import (
    SupervisedOracle,
    Supervision,
    as_asked,
    refusal,
    supervision_of,
)
from reductions.plugins.learners.trees.arrays import as_arrays, is_tree_model
from reductions.plugins.learners.workers import run

_REMEDY = 'train a new model, or use a built-in learner such as "linear"'
_MIXING_STEPS = {"PolynomialFeatures", "Nystroem", "RBFSampler", "PolynomialCountSketch"}
"""The steps of a pipeline after which a linear model can find interactions."""


@frozen
class ScikitLearn(SupervisedOracle, core.IncrementalOracle):
    """Fits a seeded clone of a scikit-learn estimator to each task, through joblib.

    Weights go to the estimator if they can reach every model in it. Otherwise each row is kept
    with probability proportional to its weight. An estimator with ``partial_fit`` can be updated.

    Args:
        estimator: A classifier or a regressor. A regressor can also serve a binary task, and a
            classifier with ``predict_proba`` a regression task whose target has two values.
        regressor: If given, it fits the regression tasks in place of ``estimator``.
        numbers_only: Whether a frame's text and gaps should first be encoded as numbers.
            Otherwise the estimator gets its rows of ``X`` as they were given.

    Example:
        >>> import reductions as rd
        >>> from sklearn.svm import SVC, SVR
        >>> model = rd.ReductionClassifier("AllPairs", ScikitLearn(SVC(), SVR()))
        >>> model.fit([[0], [1], [2]], ["a", "b", "c"]).predict([[2]]).tolist()
        ['c']
    """

    estimator: Any
    regressor: Any = None
    numbers_only: bool = False
    shares_rows = True

    @property
    def needs_numbers(self) -> bool:
        return self.numbers_only

    @property
    def takes_sparse(self) -> bool:
        from sklearn.utils import get_tags

        return all(
            hasattr(e, "__sklearn_tags__") and get_tags(e).input_tags.sparse for e in self._given
        )

    @property
    def needs_interactions(self) -> bool:
        return all(map(_is_linear, self._given))

    @property
    def can_update(self) -> bool:
        return all(hasattr(each, "partial_fit") for each in self._given)

    @property
    def _given(self) -> list[Any]:
        return [each for each in (self.estimator, self.regressor) if each is not None]

    def train_resumable(self, problem: Problem, seed: int) -> Predictor:
        if not self.can_update:
            return self.train(problem, seed)
        asked, fitter, table, untrained = self._prepared(problem)
        fits = fitter.train(asked.problem, seed)
        trained = evolve(untrained.counting(table), models=fits.models)
        predictor = self._predictor(asked, fits, trained)
        # A task with one target value needs no model yet, but its updates will need these rows.
        try:
            trained = _partial_fit(trained, fitter, _only_tasks(table, fits.model_of == 0), seed)
        except LearnerError:
            return predictor
        return Resumable(predictor, trained)

    def update(self, fitted: Predictor | None, problem: Problem, seed: int) -> Predictor:
        if not self.can_update:
            name = type(self.estimator).__name__
            raise ChainError(f'{name} has no partial_fit; use one that has, or "linear"')
        asked, fitter, table, trained = self._prepared(problem)
        trained = trained if fitted is None else cast(PartialFits, core.statistics_of(fitted))
        trained = _partial_fit(trained.counting(table), fitter, table.flat(), seed)
        return Resumable(self._predictor(asked, trained.predictor(table.k), trained), trained)

    def with_tasks(self, fitted: Predictor, source: Array) -> Predictor:
        trained = cast(PartialFits, core.statistics_of(fitted)).with_tasks(source)
        return Resumable(trained.predictor(getattr(cast(Any, fitted).predictor, "k", 2)), trained)

    def _prepared(self, problem: Any) -> tuple[Supervision, Any, Any, PartialFits]:
        """The problem's `Supervision`, its fitter, its training table, and an untrained state."""
        asked = supervision_of(problem)
        fitter = self._fitters[isinstance(asked.problem, core.Regression)]
        self._require_scores(asked.loss)
        table, name = fitter.table(asked.problem), type(fitter.template.unfitted).__name__
        return asked, fitter, table, PartialFits.untrained(name, table)

    @staticmethod
    def _predictor(asked: Supervision, fits: PerTask, trained: PartialFits) -> Predictor:
        if asked.loss is None:
            return as_asked(asked, fits)
        return as_asked(asked, surrogate_scores(fits, asked.loss), trained.seen(fits.k))

    def _require_scores(self, loss: str | None) -> None:
        if loss and not gives_scores(self.estimator, loss):
            raise refusal(type(self.estimator).__name__, loss)

    def train_scores(self, problem: Problem, loss: str, seed: int) -> Predictor:
        self._require_scores(loss)
        return surrogate_scores(cast(PerTask, self.train_supervised(problem, seed)), loss)

    def train_softmax(self, problem: Problem, seed: int) -> Predictor:
        return self.train_scores(problem, "logistic", seed)

    def train_supervised(self, problem: Problem, seed: int) -> Predictor:
        fitter = self._fitters[isinstance(problem, core.Regression)]
        return cast(Predictor, fitter.train(problem, seed))

    @staticmethod
    def _kept(fitted: Any) -> Any:
        """What the model holds of a fitted estimator."""
        return fitted

    @cached_property
    def _fitters(self) -> tuple[Any, Any]:
        """Made once, since a tree calls for every level and inspecting an estimator is slow."""
        from reductions.plugins.learners.scikit.fitting import Fitter  # Imports scikit-learn.

        regressor = self.estimator if self.regressor is None else self.regressor
        return Fitter(self.estimator, False, self._kept), Fitter(regressor, True, self._kept)


def _is_linear(estimator: Any) -> bool:
    """Whether it is a linear model, or a pipeline, search or other wrapper around one."""
    families = {(cls.__module__, cls.__name__) for cls in type(estimator).__mro__}
    names = {name for module, name in families if module.startswith("sklearn.")}
    if "Pipeline" in names:
        mixes = any(type(step).__name__ in _MIXING_STEPS for _, step in estimator.steps)
        return not mixes and _is_linear(estimator.steps[-1][1])
    if "TransformedTargetRegressor" in names:
        return estimator.regressor is None or _is_linear(estimator.regressor)
    if names and getattr(estimator, "estimator", None) is not None:
        return _is_linear(estimator.estimator)
    if names & {"SVC", "SVR", "NuSVC", "NuSVR", "KernelRidge"}:
        return bool(estimator.kernel == "linear")
    linear = "sklearn.linear_model", "sklearn.cross_decomposition"
    return any(module.startswith(linear) for module, _ in families)


@frozen
class Trees(ScikitLearn):
    """Fits scikit-learn's trees to each task, and keeps them as plain arrays.

    It predicts as `ScikitLearn` does, but its models are several times smaller and do not depend
    on the version of scikit-learn.

    Args:
        estimator: A classifier or regressor of the ``DecisionTree``, ``ExtraTree``,
            ``RandomForest``, ``ExtraTrees`` or ``HistGradientBoosting`` family, with any settings.
            Any other estimator, and boosting on categories of text, is kept as it is.
        regressor: Another such estimator, to fit regression tasks in place of ``estimator``.
        numbers_only: Whether a frame's text and gaps should first be encoded as numbers.

    Example:
        >>> import reductions as rd
        >>> from sklearn.ensemble import ExtraTreesClassifier
        >>> model = rd.ReductionClassifier("AllPairs", Trees(ExtraTreesClassifier(10)))
        >>> model.fit([[0], [1], [2]], ["a", "b", "c"]).predict([[2]]).tolist()
        ['c']
    """

    @property
    def needs_scaling(self) -> bool:
        return self.numbers_only  # In single precision, a far origin would merge distinct values.

    @staticmethod
    def _kept(fitted: Any) -> Any:
        return (is_tree_model(fitted) and as_arrays(fitted)) or fitted


@frozen(eq=False)
class PartialFits(core.Statistics):
    """Each task's estimator so far. A task with one target value has one, for later rows."""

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

    def seen(self, k: int) -> Array:
        """Whether a class may have had rows, indexed ``[task, class]``. It is exact for two."""
        is_first = (self.first[:, None] == np.arange(k)) & (self.sizes[:, :1] > 0)
        return np.asarray(is_first | self.varies[:, None])


@frozen(eq=False)
class _Step:
    """One call of ``partial_fit``."""

    name: str
    model: TaskModel
    rows: Array
    y: Array
    options: dict[str, Any]


def _partial_fit(trained: PartialFits, fitter: Any, problem: Any, seed: int) -> PartialFits:
    """Call ``partial_fit`` for each task of a flat ``problem``, which ``trained`` has counted."""
    from sklearn.utils import parallel

    steps = [*_steps(trained, fitter, problem, seed)]
    new = run(partial(_stepped, trained.learner), problem.X, steps, parallel)
    models = {int(model.tasks[0]): model for model in (*trained.models, *new)}
    return evolve(trained, models=tuple(models.values()))


def _only_tasks(problem: Any, wanted: Array) -> Any:
    """The flat table of just the ``wanted`` tasks."""
    row, column = np.nonzero(wanted.reshape(-1, problem.width)[problem.task // problem.width])
    columns = {k: v[row, column] if v.ndim == 2 else v[row] for k, v in problem.columns.items()}
    return evolve(problem, width=1, **{**columns, "task": problem.task[row] + column})


def _steps(trained: PartialFits, fitter: Any, problem: Any, seed: int) -> Iterator[_Step]:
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
            unfitted = fitter.template.copy(core.derive_seed(seed, task))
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
        weight, kept = core.divide(mass * count, total), np.ones(len(mass), dtype=bool)
        if takes_weights and not np.allclose(weight, 1, rtol=1e-9):
            options["sample_weight"] = weight
        elif not takes_weights:
            draw = np.random.default_rng(core.derive_seed(seed, task, 1)).random(len(mass))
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


def _stepped(learner: str, X: core.Features, step: _Step) -> TaskModel:
    estimator = deepcopy(step.model.estimator)
    try:
        estimator.partial_fit(core.gather(X, step.rows), step.y, **step.options)
    except (TypeError, ValueError) as error:
        raise LearnerError(f"{learner} failed to update task {step.name!r}: {error}") from error
    return evolve(step.model, estimator=estimator)


def _targets(problem: Any) -> Array:
    return np.asarray(problem.target if hasattr(problem, "target") else problem.label)

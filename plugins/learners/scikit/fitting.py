"""Fits a scikit-learn estimator to every task of a problem."""

import warnings
from collections.abc import Callable, Iterator
from copy import copy
from typing import Any

import numpy as np
from attrs import frozen
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags, parallel

from reductions import core
from reductions.core import Array, Features, LearnerError, derive_seed, gather, groups
from reductions.plugins.learners.margins import supervised
from reductions.plugins.learners.running.workers import run
from reductions.plugins.learners.scikit import weights
from reductions.plugins.learners.scikit.per_task import PerTask, TaskModel
from reductions.plugins.learners.scikit.template import Template, parts

_FEW_ROWS = 50
_MANY_FITS = 64


@frozen(eq=False)
class _Job:
    """One fit: for a single task or, with a matrix of targets, for several that share rows."""

    name: str
    seed: int
    tasks: Array
    rows: Array
    y: Array
    weight: Array | None


class Fitter:
    """Fits copies of one estimator to classes or, if ``numeric``, to numbers.

    ``keep`` turns a fitted copy into what the model holds.
    """

    checks_once = checked = False
    """Checking the parameters is a tenth of a small fit, and those that passed once will again."""

    def __init__(self, estimator: Any, numeric: bool, keep: Callable[[Any], Any]) -> None:
        self.template, self.numeric, self.keep = Template.of(estimator), numeric, keep
        self.is_multi_output, self.needs_matrix = _outputs(estimator)
        # A weighted task gets a copy of ``routed``, if its weights need metadata routing.
        self.keyword, self.routed = weights.weight_keyword(estimator), None
        if not self.keyword and weights.request_weights(asking := Template.of(estimator)):
            self.keyword, self.routed = weights.WEIGHT, asking

    def table(self, problem: Any) -> Any:
        """The problem as `supervised` gives it, if the estimator can learn it."""
        estimator = self.template.unfitted
        problem = supervised(problem, type(estimator).__name__)
        if not (self.numeric or problem.k == 2 or is_classifier(estimator)):
            raise core.ChainError(
                f"the chain ends in {problem.k} classes, which the regressor "
                f"{type(estimator).__name__} cannot learn; use a classifier, or add AllPairs"
            )
        return problem

    def train(self, problem: Any, seed: int) -> PerTask:
        problem = self.table(problem)
        constants = np.zeros(len(problem.tasks), dtype=float if self.numeric else np.intp)
        jobs = list(self._jobs(problem, constants, seed))
        fitter = copy(self)
        fitter.checks_once = self.template.is_plain and len(jobs) >= _MANY_FITS
        return PerTask.of(run(fitter._fit, problem.X, jobs, parallel), constants, problem.k)

    def _jobs(self, problem: Any, constants: Array, seed: int) -> Iterator[_Job]:
        """The fits that are needed. A task whose targets are all equal goes into ``constants``."""
        targets = problem.target.astype(float, copy=False) if self.numeric else problem.label
        together, kept = self.numeric and self.is_multi_output, 0
        for first, members in groups(problem.task):
            mass = problem.mass[members]
            # The scale of weights acts as regularisation, so it must not depend on units of cost.
            heaviest = mass.max()
            weight = mass / mass.mean() if heaviest - mass.min() > 1e-12 * heaviest else None
            if weight is not None and self.keyword is None:
                draw = np.random.default_rng(derive_seed(seed, first, 1)).random(len(members))
                members, weight = members[draw < mass / heaviest], None
            y, kept = gather(targets.reshape(-1, problem.width), members), kept + len(members)
            constants[first : first + problem.width] = y[0]
            varying = np.flatnonzero((y != y[0]).any(axis=0))
            for columns in [varying] if together and len(varying) > 1 else varying[:, None]:
                tasks, own = first + columns, y[:, columns if len(columns) > 1 else columns[0]]
                name, own_seed = problem.tasks.name(tasks[0]), derive_seed(seed, int(tasks[0]))
                yield _Job(name, own_seed, tasks, problem.rows[members], own, weight)
        estimator, most_lost = self.template.unfitted, kept < len(problem) / 10
        if kept < len(problem) and (most_lost or weights.seems_to_take_weights(estimator)):
            message = (
                f"weights cannot reach every model in {type(estimator).__name__}, so rows were "
                f"sampled by weight{', which left under a tenth of them' * most_lost}; "
                "a learner that takes sample_weight would use them all"
            )
            warnings.warn(message, core.ReductionsWarning, 2)

    def _fit(self, X: Features, job: _Job) -> TaskModel:
        if isinstance(X, core.Interactions):
            what = f"the context × action features for {type(self.template.unfitted).__name__}"
            core.checks.size(len(job.rows) * X.shape[1], f'{what} ("ridge" never builds them)')
        try:
            # Always a copy, as some estimators write to what they are given.
            return self._model(gather(X, job.rows), job)
        except Exception as error:
            counts = "" if self.numeric else f", {np.bincount(job.y).tolist()} by label"
            learner = type(self.template.unfitted).__name__
            where = f"{learner} failed on task {job.name!r} ({len(job.y)} rows{counts})"
            is_sparse = "dense data is required" in str(error)  # A TypeError like any other.
            if is_sparse or isinstance(error, ValueError):
                cause = "it takes no sparse features" if is_sparse else error
                raise LearnerError(f"{where}: {cause}") from error
            error.add_note(where)
            raise

    def _model(self, X: Features, job: _Job) -> TaskModel:
        estimator, y, values, labels = self.template.unfitted, job.y, None, None
        classifies = is_classifier(estimator)
        if self.numeric and classifies:
            values, y = np.unique(y, return_inverse=True)
            if len(values) > 2 or not hasattr(estimator, "predict_proba"):
                raise ValueError(
                    f"it has {len(values)} target values, and a classifier can estimate a mean "
                    "only of two, and only if it has predict_proba; use a regressor"
                )
        try:
            fitted = self._fitted(X, y, job)
        except ValueError:
            # XGBoost takes only labels without gaps. Others keep theirs, which settings may name.
            if self.numeric or np.bincount(y).all() or any(map(_names_labels, parts(estimator))):
                raise
            labels, y = np.unique(y, return_inverse=True)
            fitted = self._fitted(X, y, job)
        model = TaskModel(fitted, job.tasks, values, not (self.numeric or classifies), labels)
        if len(y) < _FEW_ROWS:  # Nearest neighbours fits too few rows, and fails only when asked.
            model.answer(gather(X, np.arange(1)))
        self.checked = self.checks_once
        return model

    def _fitted(self, X: Features, y: Array, job: _Job) -> Any:
        routed = None if job.weight is None else self.routed
        estimator = (routed or self.template).copy(job.seed)
        weight = {} if job.weight is None else {str(self.keyword): job.weight}
        skip = self.checked or None  # None leaves the caller's own setting.
        with config_context(enable_metadata_routing=bool(routed), skip_parameter_validation=skip):
            estimator.fit(X, y.reshape(len(y), -1) if self.needs_matrix else y, **weight)
        return self.keep(estimator)


def _outputs(estimator: Any) -> tuple[bool, bool]:
    """Whether it regresses on a matrix of targets, and whether it takes nothing but a matrix."""
    if isinstance(estimator, Pipeline):
        many, only = _outputs(estimator[-1])
        # A step that looks at the target, such as a feature selector, takes one at a time.
        steps = [step for _, step in estimator.steps[:-1] if hasattr(step, "__sklearn_tags__")]
        return many and not any(get_tags(step).target_tags.required for step in steps), only
    tags = get_tags(estimator).target_tags
    return tags.multi_output and not is_classifier(estimator), not tags.single_output


def _names_labels(estimator: Any) -> bool:
    settings = (getattr(estimator, name, None) for name in ("class_weight", "constant"))
    return any(isinstance(setting, dict | int) for setting in settings)

"""Fits a scikit-learn estimator to every task of a problem, with the rows' weights."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from inspect import getfullargspec, unwrap
from typing import Any

import numpy as np
import sklearn
from attrs import frozen
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE, RFECV
from sklearn.frozen import FrozenEstimator as Frozen
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags, parallel
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing
from sklearn.utils.validation import has_fit_parameter

from reductions import core
from reductions.core import Array, Features, LearnerError, derive_seed, gather, groups
from reductions.plugins.learners.margins import supervised
from reductions.plugins.learners.scikit.predictors import PerTask, TaskModel
from reductions.plugins.learners.scikit.template import Template, children, parts
from reductions.plugins.learners.workers import run

WEIGHT = "sample_weight"
_BAGGING_RESAMPLES = sklearn.__version__.split(".")[:2] not in (["1", "6"], ["1", "7"])
_BY_COLUMN = {"ColumnTransformer", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder"}
_FEW_ROWS = 50
_MANY_FITS = 64


def weight_keyword(estimator: Any) -> str | None:
    """The argument of ``fit`` that takes weights to all of its models without metadata routing.

    A signature does not tell: a meta-estimator may pass on weights that it does not name, or name
    weights that its members cannot take.
    """
    cls, members = type(estimator), _members(estimator)
    inner, named = [*map(weight_keyword, members)], has_fit_parameter(estimator, WEIGHT)
    if isinstance(estimator, Pipeline):
        return inner[0] and f"{estimator.steps[-1][0]}__{inner[0]}"
    is_search = hasattr(estimator, "refit") and not hasattr(estimator, "thresholds")
    if (is_search and members and not named) or cls in (RFE, TransformedTargetRegressor):
        # These pass on any argument. A search's own estimator comes before those of its grid.
        return [*inner, WEIGHT][0] if all(inner) else None
    if _is_a(cls, "Voting", "Stacking"):
        return WEIGHT if set(inner) == {WEIGHT} else None
    # The rest of scikit-learn's go by their members' signatures, unless they resample by weight.
    resamples = _is_a(cls, "AdaBoost") or (_is_a(cls, "Bagging") and _BAGGING_RESAMPLES)
    if cls.__module__.startswith("sklearn.") and not resamples:
        named = named and all(inner) and all(has_fit_parameter(m, WEIGHT) for m in members)
    return WEIGHT if named else None


def request_weights(template: Template) -> bool:
    """Have its models and scorers ask for weights, and say if metadata routing then serves all."""
    estimator, models = template.unfitted, _models(template.unfitted)
    unroutable = suppress(AttributeError, NotImplementedError, TypeError, ValueError)
    with sklearn.config_context(enable_metadata_routing=True), unroutable:
        for part in (part for part in parts(estimator) if part not in template.shared):
            for method in ("fit", "score"):
                with suppress(AttributeError, TypeError):  # That method takes no weights.
                    getattr(part, f"set_{method}_request")(sample_weight=part in models)
            # These two have a default scorer that asks for nothing.
            if isinstance(part, RFECV | LogisticRegressionCV) and part.scoring in (None, "warn"):
                part.scoring = "accuracy" if sklearn.base.is_classifier(part) else "r2"
            if getattr(part, "scoring", None) and hasattr(part, "cv"):
                part.scoring = _weighted(part.scoring)
        process_routing(estimator, "fit", sample_weight=1)
        return all(get_routing_for_object(model).consumes("fit", [WEIGHT]) for model in models)
    return False


def seems_to_take_weights(estimator: Any) -> bool:
    """Whether a user could expect it to: some model in it takes them, or takes any argument."""
    models = [model for model in _models(estimator) if hasattr(model, "fit")]
    is_open = (getfullargspec(unwrap(model.fit)).varkw for model in models if not _members(model))
    return any(has_fit_parameter(model, WEIGHT) for model in models) or any(is_open)


def _weighted(scoring: Any) -> Any:
    if isinstance(scoring, dict | list | tuple | set):
        return {s: _weighted(scoring[s] if isinstance(scoring, dict) else s) for s in scoring}
    scorer = get_scorer(scoring)
    with suppress(AttributeError):  # A plain function takes no weights.
        scorer.set_score_request(sample_weight=True)
    return scorer


def _is_a(cls: type, *families: str) -> bool:
    ours = (base for base in cls.__mro__ if base.__module__.startswith("sklearn.ensemble"))
    return any(base.__name__.startswith(families) for base in ours)


def _members(estimator: Any) -> list[Any]:
    """The estimators that it fits to predict with, and not those that prepare its features."""
    if isinstance(estimator, Pipeline):
        return [estimator.steps[-1][1]]
    return [c for c in children(estimator) if hasattr(c, "predict") and type(c) is not Frozen]


def _models(estimator: Any) -> list[Any]:
    return [estimator, *(model for member in _members(estimator) for model in _models(member))]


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
    """Checking parameters takes a tenth of a small fit, so many like fits check them only once."""

    def __init__(self, estimator: Any, numeric: bool, keep: Callable[[Any], Any]) -> None:
        self.template, self.numeric, self.keep = Template.of(estimator), numeric, keep
        self.is_multi_output, self.needs_matrix = _outputs(estimator)
        # A weighted task gets a copy of ``routed``, if its weights need metadata routing.
        self.keyword, self.routed = weight_keyword(estimator), None
        if not self.keyword and request_weights(asking := Template.of(estimator)):
            self.keyword, self.routed = WEIGHT, asking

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
        if kept < len(problem) and (most_lost or seems_to_take_weights(estimator)):
            message = (
                f"weights cannot reach every model in {type(estimator).__name__}, so rows were "
                f"sampled by weight{', which left under a tenth of them' * most_lost}; "
                "a learner that takes sample_weight would use them all"
            )
            warnings.warn(message, core.ReductionsWarning, 2)

    def _fit(self, X: Features, job: _Job) -> TaskModel:
        if isinstance(X, core.Interactions):
            for name in _BY_COLUMN & {type(p).__name__ for p in parts(self.template.unfitted)}:
                raise LearnerError(
                    f"{name} would be given the products of context and action features, and not "
                    "the columns themselves; encode contexts and actions before making Candidates "
                    'of them, add PolynomialFeatures after it, or use "ridge"'
                )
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

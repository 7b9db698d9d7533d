"""`fit` and `predict` on data in partitions: the estimator's own steps, run on each part."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from attrs import evolve
from sklearn.utils.validation import check_is_fitted

from reductions.core import Array, InputError, Problem, Weighted, derive_seed, is_frame
from reductions.core.checks import numbers, require
from reductions.core.replay import Replay, train_in_passes
from reductions.data import Candidates, joining
from reductions.data.dask_partitions import as_partitions, is_dask, lazily
from reductions.data.encoder import Encoder
from reductions.data.features import as_features, contexts_of
from reductions.data.fingerprint import fingerprint
from reductions.data.frames import Kept
from reductions.data.labels import as_labels
from reductions.data.logs import is_feedback, lacks_propensities
from reductions.data.partitions import First, Part, Partitions, Sums
from reductions.data.summaries import (
    Drawn,
    Span,
    Witnesses,
    firsts,
    random_keys,
    stacked,
    taken,
    telling_rows,
)
from reductions.data.survey import encoder_for, survey
from reductions.estimators.growth import History
from reductions.estimators.online import Progress

if TYPE_CHECKING:
    from reductions.estimators.base import ReductionEstimator

Method = TypeVar("Method", bound=Callable[..., Any])

_SAMPLE_ROWS = 1000


class NeedsAllRows(InputError):
    """Something cannot work on partitions. Its argument says what."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} needs all its rows in memory at once, so it cannot work on "
            "partitions; draw a sample with X, y = rd.sample_rows(X, y, 100_000, random_state=0), "
            "or call .compute() on both if they fit"
        )


def obstacle_to(model: ReductionEstimator) -> str | None:
    """What keeps a model from learning from partitions, if anything does."""
    probe = copy(model)
    probe.chain_ = probe._chain()
    if not isinstance(probe._oracle(), Replay):
        return 'the automatic choice of a learner (unlike "ridge")'
    given = "linear" if model.estimator is None else model.estimator
    name = repr(given) if isinstance(given, str) else type(given).__name__
    return None if model._learner().has_statistics else f'the learner {name} (unlike "ridge")'


def fit_in_passes(model: ReductionEstimator, X: Any, y: Any, sample_weight: Any, seed: int) -> None:
    """Do to an unfitted ``model`` what its ``fit`` would, given all the rows."""
    if obstacle := obstacle_to(model):
        raise NeedsAllRows(obstacle)
    data, learner = as_partitions(X, y, sample_weight), model._learner()
    found = data.total(partial(_first_pass, copy(model)))
    if not (found and found["mass"]):
        raise InputError("every sample weight is zero" if found else "X has no rows")
    first, (contexts, drawn) = found["first"].value, found["sample"].tables
    outline = model._checked(stacked([*found["witnesses"].tables, drawn]))
    model.chain_ = model._chain()
    model._learn_targets(outline)
    model._adapt(first.X, outline, found["rows"])
    _learn_features(model, data, found)
    model.fingerprint_ = fingerprint(contexts, model._checked(drawn))
    if "longest" not in found:
        model._doubt(model._problem(model._features(contexts), model._checked(drawn), None))

    unit = found["rows" if issubclass(model._kind(), Weighted) else "mass"]
    pose = partial(_problem, copy(model), unit, found.get("longest"))
    empty, histories = pose(first).take(np.arange(0)), list[History | None]()
    posed = data.then(partial(map, partial(_posed, pose)))

    def total(function: Callable[[Problem, int], Any]) -> Any:
        # What new classes need of the past is summed along with the first pass.
        sums = posed.total(partial(_pass, function, None if histories else seed))
        histories.append(sums.get("history"))
        return sums["asked"]

    model._keep(train_in_passes(model.chain_, learner, empty, total, seed, joining.stacked))
    rows, width = found["counted"], empty.X.shape[-1]
    model.progress_ = Progress(seed, float(unit), rows, width, histories[0], model._setup())


def by_partition(like: Callable[[Any], Array]) -> Callable[[Method], Method]:
    """Makes a method lazy on a Dask collection. Its rows are ``like`` those of an array."""

    def decorate(method: Any) -> Any:
        @wraps(method)
        def answer(self: Any, X: Any, **others: Any) -> Any:
            if not is_dask(X):
                return method(self, X, **others)
            check_is_fitted(self)
            others = {name: each for name, each in others.items() if each is not None}
            return lazily(partial(method, copy(self)), X, like(self), **others)

        return answer

    return decorate


def averaged(score: Method) -> Method:
    """Lets a ``score`` that is a mean over rows take a Dask collection, in one pass."""

    @wraps(score)
    def whole(self: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
        if not is_dask(X):
            return score(self, X, y, sample_weight)
        check_is_fitted(self)
        data = as_partitions(X, y, sample_weight)
        return float(mean_over(data, copy(self).score))

    return cast(Method, whole)


def mean_over(data: Partitions, mean_of: Callable[[Any, Any, Array], Any]) -> Any:
    """The weighted mean over all rows, given what takes it of some ``X``, ``y`` and weights."""
    sums = data.total(partial(_weighted_sum, mean_of))
    if not sums:
        raise InputError("X has no rows" if sums is None else "every sample weight is zero")
    return sums["sum"] / sums["mass"]


def _weighted_sum(mean_of: Callable[[Any, Any, Array], Any], part: Part) -> Sums:
    mass = (weight := weights_of(part)).sum()
    return Sums(sum=mass * mean_of(part.X, part.y, weight), mass=mass) if mass else Sums()


def one_for_each_class(model: Any) -> Array:
    return np.zeros((0, len(model.classes_)))


def weights_of(part: Part) -> Array:
    """Unlike those of the whole data, they may all be zero."""
    if part.weight is None:
        return np.ones(part.X.shape[0])
    weight = numbers(part.weight, "sample_weight")
    if weight.ndim != 1:
        raise InputError("sample_weight needs one number for each row")
    require(weight >= 0, weight, "sample_weight", "it cannot be negative")
    return weight


def _first_pass(model: ReductionEstimator, part: Part) -> Sums:
    weight, X, first = weights_of(part), part.X, np.arange(1)
    keys, needs_numbers = random_keys(len(weight), part.number), model._learner().needs_numbers
    found = Sums(
        rows=len(weight),
        counted=int(np.count_nonzero(weight)),
        mass=weight.sum(),
        first=First(Part(as_features(taken(X, first)), taken(part.y, first), str)),
        witnesses=Witnesses.of(partial(_telling, model), part.y),
        sample=Drawn.of(_SAMPLE_ROWS, keys, contexts_of(X), part.y),
        features=survey(part) if needs_numbers else None,
    )
    if isinstance(X, Candidates):
        found["longest"], table = Span.of(X.longest), X.trimmed().actions
        found["actions"] = Witnesses.of(_each_once, table) if is_frame(table) else None
    return found


def _each_once(actions: Any) -> Array:
    return np.flatnonzero(~actions.index.duplicated())


def _learn_features(model: ReductionEstimator, data: Partitions, found: Sums) -> None:
    learner, X = model._learner(), found["first"].value.X
    model._learn_columns(X)
    model.encoder_ = None
    if learner.needs_numbers:
        how = {"scaled": learner.needs_scaling, "takes_sparse": learner.takes_sparse}
        model.encoder_ = encoder_for(data, found["features"], **how)
        if isinstance(X, Candidates):
            table = found["actions"].tables[0] if found["actions"] else X.actions
            of_actions = Encoder.fit(table, is_catalogue=True, **how)[0]
            model.encoder_ = evolve(model.encoder_, actions=of_actions)
    elif is_frame(X):
        model.columns_ = tuple(Kept.of(column) for _, column in found["sample"].tables[0].items())


def _telling(model: ReductionEstimator, y: Any) -> Array:
    """Rows from which the model learns as much about its targets as from all."""
    if is_feedback(y := model._checked(y)):
        if lacks_propensities(y):
            raise NeedsAllRows("estimating propensities")
        return telling_rows(y)
    has_labels = "classes_" in model._fitted and getattr(y, "ndim", 2) == 1
    return firsts(as_labels(y, "y")) if has_labels else np.arange(1)


def _problem(model: ReductionEstimator, unit: float, slots: Span | None, part: Part) -> Problem:
    """The rows of the whole problem that come from this part."""
    weight = weights_of(part)
    problem = model._problem(model._features(part.X), model._checked(part.y), None)
    problem = problem if slots is None else evolve(problem, k=int(slots.high))
    if isinstance(problem, Weighted):
        return evolve(problem, mass=np.full(len(weight), 1 / unit), weight=weight)
    problem = evolve(problem, mass=weight / unit)
    return problem if weight.all() else problem.take(weight > 0)


def _posed(pose: Callable[[Part], Problem], part: Part) -> Part:
    """The part, with its problem as ``y``. The first pass has given its notes."""
    problem = part.put_to(pose)
    return evolve(part, X=problem.X, y=problem, notes=())


def _pass(function: Callable[[Problem, int], Any], history_seed: int | None, part: Part) -> Sums:
    problem = part.y
    found = Sums(asked=function(problem, part.number))
    if history_seed is not None and weights_of(part).any():
        found["history"] = History.of(problem, derive_seed(history_seed, part.number))
    return found

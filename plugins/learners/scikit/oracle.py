"""Any scikit-learn classifier or regressor as an oracle."""

from functools import cached_property
from typing import Any, cast

from attrs import evolve, frozen

from reductions.core import (
    Array,
    ChainError,
    IncrementalOracle,
    LearnerError,
    Predictor,
    Problem,
    Regression,
    Resumable,
    statistics_of,
)
from reductions.plugins.learners.scikit.incremental import Trained, learned, only
from reductions.plugins.learners.scikit.scores import ClassifierScores, gives_scores
from reductions.plugins.learners.supervision import (
    CERTAIN,
    SupervisedOracle,
    Supervision,
    refusal,
    supervision_of,
    with_constants,
)


@frozen
class ScikitLearn(SupervisedOracle, IncrementalOracle):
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
        predictor = self._answering(asked, fits, trained)
        # Rows of one target need no model yet, but a later one must have learned from them.
        try:
            trained = learned(trained, fitter, only(table, fits.model_of == 0), seed)
        except LearnerError:
            return predictor
        return Resumable(predictor, trained)

    def update(self, fitted: Predictor | None, problem: Problem, seed: int) -> Predictor:
        if not self.can_update:
            name = type(self.estimator).__name__
            raise ChainError(f'{name} has no partial_fit; use one that has, or "linear"')
        asked, fitter, table, trained = self._prepared(problem)
        trained = trained if fitted is None else cast(Trained, statistics_of(fitted))
        trained = learned(trained.counting(table), fitter, table.flat(), seed)
        return Resumable(self._answering(asked, trained.predictor(table.k), trained), trained)

    def with_tasks(self, fitted: Predictor, source: Array) -> Predictor:
        trained = cast(Trained, statistics_of(fitted)).with_tasks(source)
        return Resumable(trained.predictor(getattr(cast(Any, fitted).predictor, "k", 2)), trained)

    def _prepared(self, problem: Any) -> tuple[Supervision, Any, Any, Trained]:
        """What the problem asks, the fitter for it, its table, and a start from nothing."""
        asked = supervision_of(problem)
        fitter = self._fitters[isinstance(asked.problem, Regression)]
        self._require_scores(asked.loss)
        table, name = fitter.table(asked.problem), type(fitter.template.unfitted).__name__
        return asked, fitter, table, Trained.untrained(name, table)

    @staticmethod
    def _answering(asked: Supervision, fits: Any, trained: Trained) -> Predictor:
        if asked.loss:
            fits = with_constants(_scores(fits, asked.loss), trained.seen, CERTAIN[asked.loss])
        return cast(Predictor, asked.readout(fits) if asked.readout else fits)

    def _require_scores(self, loss: str | None) -> None:
        if loss and not gives_scores(self.estimator, loss):
            raise refusal(type(self.estimator).__name__, loss)

    def train_scores(self, problem: Problem, loss: str, seed: int) -> Predictor:
        self._require_scores(loss)
        return _scores(self.train_supervised(problem, seed), loss)

    def train_supervised(self, problem: Problem, seed: int) -> Predictor:
        fitter = self._fitters[isinstance(problem, Regression)]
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


def _scores(fits: Any, loss: str) -> Predictor:
    constants = (2 * fits.constants - 1) * CERTAIN[loss]
    return ClassifierScores(fits.models, fits.model_of, constants, loss)


def _is_linear(estimator: Any) -> bool:
    """Whether it is a linear model, or a pipeline, search or other wrapper around one."""
    families = {(cls.__module__, cls.__name__) for cls in type(estimator).__mro__}
    names = {name for module, name in families if module.startswith("sklearn.")}
    if "Pipeline" in names:
        return _is_linear(estimator.steps[-1][1])
    if "TransformedTargetRegressor" in names:
        return estimator.regressor is None or _is_linear(estimator.regressor)
    if names and getattr(estimator, "estimator", None) is not None:
        return _is_linear(estimator.estimator)
    if names & {"SVC", "SVR", "NuSVC", "NuSVR", "KernelRidge"}:
        return bool(estimator.kernel == "linear")
    linear = "sklearn.linear_model", "sklearn.cross_decomposition"
    return any(module.startswith(linear) for module, _ in families)

"""Any scikit-learn classifier or regressor as an oracle."""

from functools import cached_property
from typing import Any, cast

from attrs import frozen

from reductions.core import Predictor, Problem, Regression
from reductions.plugins.learners.scikit.scores import ClassifierScores, gives_scores
from reductions.plugins.learners.supervision import CERTAIN, SupervisedOracle, refusal


@frozen
class ScikitLearn(SupervisedOracle):
    """Fits a seeded clone of a scikit-learn estimator to each task, through joblib.

    Weights go to the estimator if they can reach every model in it. Otherwise each row is kept
    with probability proportional to its weight.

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

        given = [each for each in (self.estimator, self.regressor) if each is not None]
        return all(hasattr(e, "__sklearn_tags__") and get_tags(e).input_tags.sparse for e in given)

    @property
    def needs_interactions(self) -> bool:
        return all(_is_linear(e) for e in (self.estimator, self.regressor) if e is not None)

    def train_scores(self, problem: Problem, loss: str, seed: int) -> Predictor:
        if not gives_scores(self.estimator, loss):
            raise refusal(type(self.estimator).__name__, loss)
        fits: Any = self.train_supervised(problem, seed)
        constants = (2 * fits.constants - 1) * CERTAIN[loss]
        return ClassifierScores(fits.models, fits.model_of, constants, loss)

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


def _is_linear(estimator: Any) -> bool:
    """Whether it is a linear model, or a pipeline or search that ends in one."""
    families = {(cls.__module__, cls.__name__) for cls in type(estimator).__mro__}
    names = {name for module, name in families if module.startswith("sklearn.")}
    if "Pipeline" in names:
        return _is_linear(estimator.steps[-1][1])
    if "BaseSearchCV" in names:
        return _is_linear(estimator.estimator)
    if names & {"SVC", "SVR", "NuSVC", "NuSVR"}:
        return bool(estimator.kernel == "linear")
    return any(module.startswith("sklearn.linear_model") for module, _ in families)

"""The built-in learners' names. A learner's module is imported only when the learner is made."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from reductions.core import InputError, Oracle
from reductions.registry import hookimpl, installed


@hookimpl
def register_learners() -> dict[str, Callable[[], object]]:
    return {
        "boosting": boosting,
        "extra-trees": extra_trees,
        "forest": forest,
        "kernel": _factory("Kernel", "Kernel ridge regression with the Gaussian (RBF) kernel."),
        "linear": _factory("Linear", "Logistic regression for classes, and ridge for numbers."),
        "logistic": _factory("Logistic", "Logistic regression."),
        "optimistic": _factory("Optimistic", "Online ridge on random features, for a bandit."),
        "plain-ridge": _factory("PlainRidge", "Ridge with a mean loss and no intercept."),
        "ridge": _factory("Ridge", "Ridge regression, which learns classes as targets of ±1."),
        "rules": _factory("Rules", "A shallow tree whose leaves make the choice of least cost."),
        "svm": _factory("SVM", "A linear support vector machine."),
        "table": _factory("Table", "Remembers the best answer for each distinct row of features."),
    }


@hookimpl
def register_portfolio() -> dict[str, Callable[[], object]]:
    deeper = {"rounds": 60, "depth": 3, "noise": 2.0}
    return {
        "ridge": _factory("Ridge", "Ridge regression for each action.", alpha=10),
        "kernel": _factory("Prototypes", "Kernel regression on means of several rows."),
        "shared boosting": _factory("SharedBoosting", "Boosted trees that all actions share."),
        "deeper boosting": _factory("SharedBoosting", "The same, for strong effects.", **deeper),
        "gain forest": _factory("GainForest", "Random trees that learn where each action gains."),
    }


def _learner(class_name: str, *arguments: Any, **settings: Any) -> Oracle:
    """An instance of one of the package's lazily imported classes."""
    learner: Oracle = getattr(import_module(__package__), class_name)(*arguments, **settings)
    return learner


def _factory(class_name: str, description: str, **settings: object) -> Callable[[], object]:
    def make() -> object:
        return _learner(class_name, **settings)

    make.__doc__ = description  # `reductions list` prints it.
    return make


def forest() -> Oracle:
    """Random forests."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    regressor = RandomForestRegressor(max_features=0.33)
    return _learner("Trees", RandomForestClassifier(), regressor, numbers_only=True)


def extra_trees() -> Oracle:
    """Extremely randomised trees."""
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    regressor = ExtraTreesRegressor(max_features=0.33)
    return _learner("Trees", ExtraTreesClassifier(), regressor, numbers_only=True)


def boosting() -> Oracle:
    """Histogram gradient boosting, for dense features."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    # The defaults cannot split a node of under 40 rows, and fail on a lone minority row.
    settings = {"min_samples_leaf": 5, "early_stopping": False}
    return _learner(
        "Trees",
        HistGradientBoostingClassifier(**settings),
        HistGradientBoostingRegressor(**settings),
        numbers_only=True,
    )


def as_oracle(learner: object) -> Oracle:
    """The oracle that fits subproblems with a learner, however that is given.

    Args:
        learner: A registered name such as ``"ridge"``, an instance of a scikit-learn classifier or
            regressor, or an oracle, which is returned as it is.

    Returns:
        An oracle, to which a chain can be applied.

    Raises:
        InputError: It is none of these.

    Example:
        >>> as_oracle("ridge")
        Ridge(alpha=1.0)
    """
    if isinstance(learner, str):
        learner = installed().learners[learner]()
    if isinstance(learner, Oracle):
        return learner
    # A meta-estimator may hide ``predict`` until it is fitted, but its class has it.
    has = (hasattr(learner, name) or hasattr(type(learner), name) for name in ("fit", "predict"))
    if isinstance(learner, type) or not all(has):
        raise InputError(
            "a learner is a registered name, an Oracle or an instance of a scikit-learn "
            f"classifier or regressor, not {learner!r}"
        )
    return _learner("ScikitLearn", learner)

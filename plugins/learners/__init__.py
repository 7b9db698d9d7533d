"""Base learners: the oracles at the end of a chain."""

from collections.abc import Callable

from reductions.core import InputError, Oracle
from reductions.plugins.learners.cross_fitting import (
    OutOfFold,
    count_units,
    cross_fit,
    fold_statistics,
    periods,
    units,
)
from reductions.plugins.learners.kernel.oracle import Kernel
from reductions.plugins.learners.linear.oracles import SVM, Linear, Logistic, PlainRidge, Ridge
from reductions.plugins.learners.network import Network
from reductions.plugins.learners.optimistic import Optimistic
from reductions.plugins.learners.running.cluster import arrived, with_broadcast
from reductions.plugins.learners.scikit.oracle import ScikitLearn
from reductions.plugins.learners.scikit.template import Template
from reductions.plugins.learners.supervision import SupervisedOracle, Supervision
from reductions.plugins.learners.table import Table
from reductions.plugins.learners.trees.baseline import BaselineBoosting
from reductions.plugins.learners.trees.oracle import Trees, boosting, extra_trees, forest
from reductions.plugins.learners.trees.rules import Rules, RuleTrees
from reductions.plugins.learners.trees.shared import GainForest, SharedBoosting
from reductions.registry import hookimpl, installed

__all__ = [
    "SVM",
    "BaselineBoosting",
    "GainForest",
    "Kernel",
    "Linear",
    "Logistic",
    "Network",
    "Optimistic",
    "OutOfFold",
    "PlainRidge",
    "Ridge",
    "RuleTrees",
    "Rules",
    "ScikitLearn",
    "SharedBoosting",
    "SupervisedOracle",
    "Supervision",
    "Table",
    "Template",
    "Trees",
    "arrived",
    "as_oracle",
    "count_units",
    "cross_fit",
    "fold_statistics",
    "periods",
    "units",
    "with_broadcast",
]


@hookimpl
def register_learners() -> dict[str, Callable[[], object]]:
    return {
        "boosting": boosting,
        "extra-trees": extra_trees,
        "forest": forest,
        "kernel": Kernel,
        "linear": Linear,
        "logistic": Logistic,
        "optimistic": Optimistic,
        "plain-ridge": PlainRidge,
        "ridge": Ridge,
        "rules": Rules,
        "svm": SVM,
        "table": Table,
    }


@hookimpl
def register_portfolio() -> dict[str, Callable[[], object]]:
    return {
        "ridge": _ridge,
        "kernel": _kernel,
        "shared boosting": SharedBoosting,
        "gain forest": GainForest,
    }


def _ridge() -> Ridge:
    """Ridge regression for each action."""
    return Ridge(alpha=10)


def _kernel() -> Kernel:
    """Kernel ridge regression for each action."""
    return Kernel(alpha=0.2, scaling="none", landmarks=500)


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
    if isinstance(learner, type) or not (hasattr(learner, "fit") and hasattr(learner, "predict")):
        raise InputError(
            "a learner is a registered name, an Oracle or an instance of a scikit-learn "
            f"classifier or regressor, not {learner!r}"
        )
    return ScikitLearn(learner)

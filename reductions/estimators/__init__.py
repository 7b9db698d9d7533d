"""scikit-learn estimators: thin faces of a `Model`, one for each sort of outcome."""

from reductions.estimators.policy import PolicyLearner
from reductions.estimators.supervised import (
    CostSensitiveClassifier,
    MultilabelClassifier,
    ReductionClassifier,
    ReductionRegressor,
)

__all__ = [
    "CostSensitiveClassifier",
    "MultilabelClassifier",
    "PolicyLearner",
    "ReductionClassifier",
    "ReductionRegressor",
]

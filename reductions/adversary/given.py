"""The caller's own oracle on the caller's own distribution."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from attrs import frozen

from reductions.adversary.arena import Subject
from reductions.adversary.ledger import Ledger
from reductions.core import (
    Array,
    Choice,
    Distribution,
    InputError,
    Oracle,
    Predictor,
    Problem,
    Query,
)
from reductions.core.finite import FixedOracle
from reductions.core.trace import Trace
from reductions.plugins.learners import as_oracle


def given_ledger(subject: Subject, given: Distribution, oracle: Any) -> tuple[Distribution, Ledger]:
    """The exact figures, and the distribution with its features as the oracle saw them."""
    if hasattr(oracle, "chain_"):
        seen = np.asarray(oracle._features(_named_like(oracle, given.features)), dtype=float)
        given = given.replace(features=dict(zip(given.contexts, seen, strict=True)))
        problem = subject.kind.from_distribution(given)
        if problem.k != oracle.predictor_.k:
            raise InputError(
                f"the model has k = {oracle.predictor_.k}, the distribution {problem.k}"
            )
        return given, Ledger.of(Trace.of_replay(oracle.predictor_, problem))
    if isinstance(oracle, Mapping | list | tuple):
        oracle = FixedOracle(oracle, given)
    elif hasattr(oracle, "n_features_in_"):
        oracle = _Trained(oracle)
    return given, subject.ledger(subject.kind.from_distribution(given), as_oracle(oracle))


def _named_like(estimator: Any, X: Array) -> Any:
    if not hasattr(estimator, "feature_names_in_") or X.shape[1] != estimator.n_features_in_:
        return X
    import pandas as pd

    return pd.DataFrame(X, columns=estimator.feature_names_in_)


@frozen
class _Trained(Oracle):
    """A fitted scikit-learn estimator, which answers every task as it stands."""

    estimator: Any

    def train(self, problem: Problem, seed: int) -> Predictor:
        answers = np.asarray(self.estimator.predict(_named_like(self.estimator, problem.X)))
        if isinstance(problem, Choice):
            if not np.isin(answers, np.arange(problem.k)).all():
                raise InputError(f"the trained learner must answer from 0 to {problem.k - 1}")
            answers = answers.astype(np.intp)
        return _ByRow(self.estimator, answers.dtype)


@frozen
class _ByRow(Predictor):
    estimator: Any
    dtype: Any

    def predict(self, query: Query) -> Array:
        answers = self.estimator.predict(_named_like(self.estimator, query.X))
        return np.asarray(answers[query.rows], dtype=self.dtype)

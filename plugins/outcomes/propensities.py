"""Estimates the propensities of a log that did not record them."""

import numpy as np
from attrs import evolve, frozen
from sklearn.base import BaseEstimator, clone

from reductions.core import (
    Array,
    Oracle,
    PartialLabel,
    Predictor,
    Problem,
    Query,
)
from reductions.core.inverse import block_slices
from reductions.plugins.learners import count_units, cross_fit

_MIXING_STEPS = 100


def estimated_propensities(log: PartialLabel, seed: int) -> Array:
    """Each logged action's probability, by the likeliest mixture of cross-fitted classifiers."""
    from sklearn.dummy import DummyClassifier
    from sklearn.ensemble import RandomForestClassifier  # Slow to import.
    from sklearn.linear_model import LogisticRegression

    action = log.action
    if count_units(log) < 2:
        return np.asarray(np.bincount(action)[action] / len(log))
    classifiers = [
        DummyClassifier(),
        LogisticRegression(max_iter=1000),
        RandomForestClassifier(
            50, min_samples_leaf=10, max_leaf_nodes=256, n_jobs=1, random_state=seed
        ),
    ]
    oracles = [_Classifier(classifier, classifiers[0]) for classifier in classifiers]
    fitted = cross_fit(oracles, log, seed, doing="Estimating propensities")
    logged = evolve(log.query, task=action)
    likelihood = np.stack([each.predict(logged) for each in fitted], axis=1)
    likelihood = likelihood.clip(min=1 / len(action))  # It did happen, once in this many rows.
    shares = np.full(len(classifiers), 1 / len(classifiers))
    for _ in range(_MIXING_STEPS):  # Expectation-maximisation.
        shares *= (likelihood / (likelihood @ shares)[:, None]).mean(axis=0)
    return np.asarray(likelihood @ shares).clip(max=1)


@frozen
class _Classifier(Oracle):
    estimator: BaseEstimator
    for_one_class: BaseEstimator

    def train(self, problem: Problem, seed: int) -> Predictor:
        assert isinstance(problem, PartialLabel)
        model = clone(self.estimator if np.ptp(problem.action) else self.for_one_class)
        return _Probabilities(model.fit(problem.X[problem.rows], problem.action), problem.k)


@frozen
class _Probabilities(Predictor):
    """Answers with the probability of the action that a question has as its task."""

    model: BaseEstimator
    k: int

    def predict(self, query: Query) -> Array:
        return np.concatenate([self._of(query.take(at)) for at in block_slices(len(query), self.k)])

    def _of(self, query: Query) -> Array:
        table = np.zeros((len(query), self.k))
        table[:, self.model.classes_] = self.model.predict_proba(query.X[query.rows])
        return table[np.arange(len(query)), query.task]

"""Refuses propensities that cannot be right, and estimates those that a log did not record."""

from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    InputError,
    Oracle,
    PartialLabel,
    Predictor,
    Problem,
    Query,
)
from reductions.core.inverse import block_slices
from reductions.data.summaries import Span
from reductions.evaluation.decisions import rounding_of
from reductions.plugins.learners import count_units, cross_fit

_MIXING_STEPS = 100
DUE_ROWS = 20
"""What was due this many times is not absent by chance."""
_STANDARD_ERRORS = 5
_WAY_OUT = "give the chance that each logged action really had, as propensity= (--propensity)"


def require_room(propensities: Span, options: float, rows: int) -> None:
    """Refuse one propensity for all rows, if that is too high for so many ``options`` a row."""
    if propensities.low != propensities.high or (p := propensities.low) == 1:
        return
    least = p - rounding_of(np.array([p]))
    # What the likely actions leave over may go to rare ones, but then those would show in the end.
    rest = 1 - np.floor(1 / least) * p
    if least * options > 1.02 and rows * (rest if rest > 1e-6 else 1) > DUE_ROWS:
        raise InputError(
            f"every propensity is {p:g}, but with {options:g} actions to choose from that should "
            f"be 1/{options:g}; {_WAY_OUT}, or say which each row could have taken, with allowed="
            " (--allowed)"
        )


def require_listed(propensity: Array, sizes: Array) -> None:
    """Refuse rows that were all drawn evenly from shorter lists than theirs, of these ``sizes``."""
    drawn_from = np.rint(1 / propensity)
    is_even = abs(propensity - 1 / drawn_from) <= rounding_of(propensity)
    if (
        len(sizes) > DUE_ROWS
        and (is_even & (propensity * sizes > 1.1)).all()
        and drawn_from.max() > 1
    ):
        raise InputError(
            f"the propensities suit lists of about {drawn_from.mean():.3g} candidates, but the "
            f"rows have {sizes.mean():.3g}; {_WAY_OUT}, or say what each was offered, with "
            "offered= (--allowed)"
        )


def require_chance(taken: Array, propensities: Span) -> None:
    """Refuse a log whose propensities are all 1, though it has often ``taken`` each action."""
    k = len(taken)
    if propensities.low == 1 and np.count_nonzero(taken) > 1 and taken[taken > 0].min() >= DUE_ROWS:
        raise InputError(
            f"every propensity is 1, so no row could have taken another action; with {k} equally "
            f'likely ones that should be 1/{k}, or else {_WAY_OUT}, or "estimate"'
        )


def require_explored(totals: Array) -> None:
    """Refuse a whole log whose propensities do not fit the actions that it took.

    ``totals`` has for each action the rows that took it, and their sums of 1/p and of 1/p².
    """
    (rows, inverse, squares), k = totals.sum(axis=0), len(totals)
    if totals[totals[:, 0] > 0, 0].min() < DUE_ROWS:  # There may be more that it has yet to take.
        return
    # The inverse propensities average the number of actions that a row could take.
    if inverse - _STANDARD_ERRORS * np.sqrt(squares) > 1.25 * k * rows:
        raise InputError(
            f"the propensities suit about {inverse / rows:.3g} actions, but the log has {k}, so "
            f"if those were equally likely it should be 1/{k}; {_WAY_OUT}"
        )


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
    estimator: Any
    for_one_class: Any

    def train(self, problem: Problem, seed: int) -> Predictor:
        assert isinstance(problem, PartialLabel)
        from sklearn.base import clone

        model = clone(self.estimator if np.ptp(problem.action) else self.for_one_class)
        return _Probabilities(model.fit(problem.X[problem.rows], problem.action), problem.k)


@frozen
class _Probabilities(Predictor):
    """Answers with the probability of the action that a question has as its task."""

    model: Any
    k: int

    def predict(self, query: Query) -> Array:
        return np.concatenate([self._of(query.take(at)) for at in block_slices(len(query), self.k)])

    def _of(self, query: Query) -> Array:
        table = np.zeros((len(query), self.k))
        table[:, self.model.classes_] = self.model.predict_proba(query.X[query.rows])
        return table[np.arange(len(query)), query.task]

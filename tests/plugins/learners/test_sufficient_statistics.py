"""Summing rows by group changes nothing but the time that ridge takes."""

from itertools import combinations

import numpy as np
import pytest
from attrs import evolve
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model

import reductions as rd
from reductions.core import Binary, InputError, Multiclass, Regression, dense
from reductions.plugins.learners import Ridge
from reductions.plugins.learners.linear import least_squares

K, N = 6, 600
FORMS = {
    "plain": lambda X: X,
    "unscaled": lambda X: X * [1e-2, 1, 30, 1e3] + [0, 500, 0, 1e6],
    "collinear": lambda X: X[:, [0, 0, 1, 2]],
    "float32": lambda X: X.astype(np.float32),
    "sparse but full": sparse.csr_array,
}


@pytest.fixture
def classes(rng, pose):
    """Unequal classes and masses. One class has a single row."""
    label = np.append(rng.choice(K - 1, N - 1, p=[0.5, 0.2, 0.2, 0.05, 0.05]), K - 1)
    X = rng.normal(size=(N, 4)) + rng.normal(size=(K, 4))[label]
    return pose(Multiclass, X, mass=rng.uniform(0.1, 1, N), label=label, k=K)


def is_grouped(problem, targets):
    return bool(least_squares.fit_grouped(problem, problem.X, targets[:, None], 1, 1.0))


@pytest.mark.parametrize("form", FORMS)
def test_each_pair_gets_scikit_learns_model(classes, ask, form):
    X, y = FORMS[form](classes.X), classes.label
    pairs = rd.AllPairs().encode(evolve(classes, X=X), 0)
    assert is_grouped(pairs, pairs.label)
    ours, plain = Ridge(3).train(pairs, 0), dense(X).astype(float)
    for task, pair in enumerate(combinations(range(K), 2)):
        own = np.isin(y, pair)
        weight = classes.mass[own] / classes.mass[own].mean()
        theirs = linear_model.RidgeClassifier(3).fit(plain[own], y[own], sample_weight=weight)
        assert_allclose(ours.scores(ask(X, task))[:, 1], theirs.decision_function(plain), atol=1e-6)


def test_tasks_may_have_different_numbers_of_groups_and_real_targets(classes, rng, ask):
    joins, values = rng.random((K, 9)) < 0.7, rng.normal(size=(K, 9))
    joins[0], X, y = True, classes.X, classes.label
    problem = classes.branch(Regression, "abcdefghi", where=joins[y], target=values[y])
    assert is_grouped(problem, problem.target)
    ours = Ridge(3).train(problem, 0)
    for task in range(9):
        own = joins[y, task]
        weight = classes.mass[own] / classes.mass[own].mean()
        theirs = linear_model.Ridge(3).fit(X[own], values[y[own], task], sample_weight=weight)
        assert_allclose(ours.predict(ask(X, task)), theirs.predict(X), atol=1e-6)


def test_rows_whose_copies_differ_in_mass_are_not_grouped(classes, rng):
    pairs = rd.AllPairs().encode(classes, 0)
    assert not is_grouped(evolve(pairs, mass=rng.random(len(pairs))), pairs.label)


@pytest.mark.parametrize("differ_in", ["tasks", "targets", "length"])
def test_unequal_rows_with_equal_fingerprints_are_not_grouped(classes, monkeypatch, differ_in):
    odd, joins, label = classes.label == 0, np.ones((N, 6), dtype=bool), np.zeros(N, dtype=int)
    if differ_in == "targets":
        label[odd] = 1
    else:
        joins[:, 0], joins[:, 1] = odd, ~odd | (differ_in == "length")
    problem = classes.branch(Binary, "abcdef", where=joins, label=label)
    assert is_grouped(problem, problem.label)
    monkeypatch.setattr(
        least_squares, "_fingerprints", lambda task, targets, starts: np.zeros(len(starts))
    )
    assert not is_grouped(problem, problem.label)


def test_a_gap_in_the_features_is_refused(classes):
    classes.X[7, 2] = np.nan
    with pytest.raises(InputError, match="NaN"):
        Ridge().train(rd.AllPairs().encode(classes, 0), 0)

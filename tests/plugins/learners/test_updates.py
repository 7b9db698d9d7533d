"""Learning in batches and from partitions, against one fit and against scikit-learn."""

from functools import reduce
from operator import add

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model

from reductions.core import Binary, InputError, Multiclass, Names, Query, Regression, Resumable
from reductions.plugins.learners import PlainRidge, Ridge


def split(problem, *cuts):
    return [problem.take(rows) for rows in np.split(np.arange(len(problem)), cuts)]


def updated(learner, batches, fitted=None):
    for seed, batch in enumerate(batches):
        fitted = learner.update(fitted, batch, seed)
    return fitted


def summed(learner, parts):
    return learner.finish(reduce(add, (learner.statistics(part, None) for part in parts)))


def test_ridge_in_batches_is_scikit_learns_on_all_rows(X, signal, rng, pose, ask):
    n = len(signal)
    task, mass = rng.integers(2, size=n), rng.exponential(size=n) * 1e3
    problem = pose(Regression, X, task, 3, mass, target=signal)
    parts, full = split(problem, 0, 1, 1, 9, n // 2), X.toarray() if sparse.issparse(X) else X
    resumed = updated(Ridge(2), parts[4:], Ridge(2).train_resumable(split(problem, 9)[0], 0))
    own, full = task == 1, full.astype(float)
    peer = linear_model.Ridge(2).fit(full[own], signal[own], mass[own] / mass[own].mean())
    for fitted in updated(Ridge(2), parts), summed(Ridge(2), parts[::-1]), resumed:
        np.testing.assert_allclose(fitted.predict(ask(X, 1)), peer.predict(full), atol=1e-5)
        assert not fitted.predict(ask(X, 2)).any()


def test_plain_ridge_in_batches_solves_its_equation(X, signal, pose, ask):
    full = (X.toarray() if sparse.issparse(X) else X).astype(float)
    gram = full.T @ full / len(full) + 0.01 * np.eye(X.shape[1])
    expected = full @ np.linalg.solve(gram, full.T @ signal / len(full))
    fitted = updated(PlainRidge(), split(pose(Regression, X, target=signal), 1, 30))
    np.testing.assert_allclose(fitted.predict(ask(X)), expected, atol=1e-5)


@pytest.mark.parametrize("first", [2, 3, 4])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_classes_and_features_may_come_later(rng, pose, ask, first, form):
    X = rng.normal(size=(200, 300)) * (rng.random((200, 300)) < 0.03)
    label = rng.integers(4, size=200)
    X[:80, 280:], label[:80] = 0, label[:80] % first
    early = pose(Multiclass, form(X[:80, :280]), k=first, label=label[:80])
    late = pose(Multiclass, sparse.csr_array(X[80:]), k=4, label=label[80:])
    expected = linear_model.RidgeClassifier().fit(X, label).decision_function(X)
    for batches in [early, late], [late, early]:
        np.testing.assert_allclose(updated(Ridge(), batches).scores(ask(X)), expected, atol=1e-8)


@pytest.mark.parametrize("width", [3, 500])
def test_large_offsets_cost_no_digits(rng, pose, ask, width):
    X = rng.integers(1, 9, size=(300, width)) * (rng.random((300, width)) < 2 / width) / 8
    X[:, 0] = rng.integers(64, size=300) / 8
    y = X[:, 0] + rng.normal(size=300)
    far = sparse.csr_array(X + 1e9 * (np.arange(width) == 0))
    fitted = updated(Ridge(), split(pose(Regression, far, target=y), 1, 2, 100))
    expected = linear_model.Ridge().fit(X, y).predict(X)
    np.testing.assert_allclose(fitted.predict(ask(far)), expected, atol=1e-5)


def test_shared_rows_share_a_gram_matrix_until_they_part(rng, pose):
    X, Y = rng.normal(size=(90, 4)), rng.normal(size=(90, 3))
    shared = pose(Regression, X, target=Y[:, 0]).branch(Regression, Names(3), target=Y)
    first, second, third = split(shared, 30, 60)
    fitted = updated(Ridge(), [first, second])
    assert fitted.statistics.sums.products.shape == (1, 4, 4)
    third = third.flat()
    answers = Ridge().update(fitted, third.take(third.task > 0), 0)
    for task, n in enumerate([60, 90, 90]):
        expected = linear_model.Ridge().fit(X[:n], Y[:n, task]).predict(X)
        np.testing.assert_allclose(
            answers.predict_grid(Query.of(X), np.arange(3))[:, task], expected
        )


def test_constants_and_ties_stay_exact(rng, pose, ask):
    X = rng.normal(size=(30, 3))
    constant = pose(Regression, X, mass=rng.random(30), target=np.full(30, 0.1))
    assert (updated(Ridge(), split(constant, 1, 7)).predict(ask(X)) == 0.1).all()
    for _ in range(5):
        tie = pose(Binary, np.ones((14, 1)), label=rng.permutation(14) % 2)
        assert not updated(Ridge(), split(tie, *range(14))).scores(tie.query).any()


def test_faded_rows_count_for_less(rng, pose, ask):
    X, y = rng.normal(size=(60, 3)), rng.normal(size=60)
    task = np.where(np.arange(60) < 20, 1, 0)
    old, new = split(pose(Regression, X, task, 2, target=y), 40)
    fitted = Ridge().update(Ridge().faded(updated(Ridge(), [old]), 0.25), new, 0)
    weight = np.where(np.arange(60) < 40, 0.25, 1)
    for own in 0, 1:
        peer = linear_model.Ridge().fit(X[task == own], y[task == own], weight[task == own])
        np.testing.assert_allclose(fitted.predict(ask(X, own)), peer.predict(X))


def test_statistics_that_are_too_large_are_not_kept_or_made(rng, pose):
    problem = pose(Regression, rng.normal(size=(3, 30_000)), target=[0.0, 1, 2])
    assert not isinstance(Ridge().train_resumable(problem, 0), Resumable)
    with pytest.raises(InputError, match="statistics of 30,000 features"):
        Ridge().statistics(problem, None)

"""Learning in batches and from partitions, against one fit and against scikit-learn."""

from functools import reduce
from operator import add

import numpy as np
import pytest
from attrs import evolve
from scipy import sparse
from scipy.special import softmax
from sklearn import linear_model, naive_bayes

from reductions.core import (
    Binary,
    ChainError,
    InputError,
    LearnerError,
    Multiclass,
    Names,
    Query,
    Regression,
    Resumable,
    as_incremental,
    dense,
)
from reductions.plugins.learners import Kernel, Logistic, PlainRidge, Ridge, as_oracle
from reductions.plugins.learners.linear import moments
from reductions.testing import learner_laws


def split(problem, *cuts):
    return [problem.take(rows) for rows in np.split(np.arange(len(problem)), cuts)]


def updated(learner, batches, fitted=None):
    for seed, batch in enumerate(batches):
        fitted = learner.update(fitted, batch, seed)
    return fitted


def summed(learner, parts):
    return learner.finish(reduce(add, (learner.statistics(part, None) for part in parts)))


@pytest.mark.slow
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


def test_plain_ridge_takes_sparse_rows_with_a_large_offset(rng, pose, ask):
    X, y = np.eye(20, 400) + 1000 * (np.arange(400) == 399), rng.normal(size=20)
    fitted = summed(PlainRidge(), split(pose(Regression, sparse.csr_array(X), target=y), 5))
    expected = X @ X.T @ np.linalg.solve(X @ X.T + 20 * 0.01 * np.eye(20), y)
    np.testing.assert_allclose(fitted.predict(ask(X)), expected, atol=1e-5)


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


def passed(learner, parts):
    """The model from passes over the parts, and how many it took."""
    current = previous = None
    for count in range(1, 200):
        total = reduce(add, (learner.statistics(part, current) for part in parts))
        current = learner.finish(total)
        if learner.has_converged(total, previous):
            return current, count
        previous = total
    raise AssertionError("it never converged")


def classes(rng, X, k):
    """Labels drawn from a softmax of the standardised features."""
    full = dense(X).astype(float)
    margins = (
        (full - full.mean(axis=0)) / (full.std(axis=0) + 1e-9) @ rng.normal(size=(X.shape[1], k))
    )
    return (1.5 * margins / margins.std() + rng.gumbel(size=margins.shape)).argmax(axis=1)


def logistic_peer(X, label, weight=None):
    peer = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-9)
    return peer.fit(dense(X).astype(float), label, weight)


def chances(fitted, query):
    scores = fitted.scores(query)
    return softmax(scores / (2 if scores.shape[1] == 2 else 1), axis=1)


@pytest.mark.slow
@pytest.mark.parametrize("k", [2, 3])
def test_logistic_passes_reach_the_batch_model(X, rng, pose, ask, k):
    label, mass = classes(rng, X, k), rng.exponential(size=X.shape[0])
    problem = pose(Multiclass, X, mass=mass * 50, k=k, label=label).take(np.argsort(label))
    fitted, count = passed(Logistic(), split(problem, 0, 1, 20, 50))
    expected = logistic_peer(X, label, mass / mass.mean()).predict_proba(dense(X))
    has_hessian = k == 2 or X.shape[1] < 600
    np.testing.assert_allclose(
        chances(fitted, ask(X)), expected, atol=1e-3 if has_hessian else 0.02
    )
    assert count <= (10 if X.shape[0] >= 400 and has_hessian else 30)


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize(
    "form", [np.asarray, pytest.param(sparse.csr_array, marks=pytest.mark.slow)]
)
def test_logistic_updates_stay_near_the_batch_model(rng, pose, ask, k, form):
    X = rng.normal(size=(3000, 6)) * [1, 1, 1, 1, 10, 100] + [0, 0, 5, 5, 0, 1000]
    label = classes(rng, X, k)
    X = form(np.pad(X, [(0, 0), (0, 0 if form is np.asarray else 300)]))
    problem = pose(Multiclass, X, k=k, label=label)
    expected = logistic_peer(X[:, :6], label).predict_proba(dense(X[:, :6]))
    parts = split(problem, 1, 2, 5, 30, 100, 300, 1500)
    resumed = Logistic().train_resumable(split(problem, 1500)[0], 0)
    for fitted in updated(Logistic(), parts), updated(Logistic(), parts[-1:], resumed):
        assert abs(chances(fitted, ask(X)) - expected).mean() < 0.01


def test_logistic_remembers_a_class_that_came_first(rng, pose):
    label = np.repeat([0, 1], 600)
    X = rng.normal(size=(1200, 4)) + label[:, None]  # The best accuracy is Φ(1), or 0.841.
    problem = pose(Binary, X, label=label)
    fitted = updated(Logistic(), split(problem, *range(0, 1200, 60)))
    assert (fitted.predict(problem.query) == label).mean() > 0.81


@pytest.mark.parametrize("first", [3.0, 7.0])
def test_logistic_learns_the_mean_of_two_values_in_either_order(pose, ask, first):
    X, target = np.zeros((400, 1)), np.where(np.arange(400) % 4 == 3, 10 - first, first)
    parts = split(pose(Regression, X, target=target), 2, 100)
    assert updated(Logistic(), parts[:1]).predict(ask(X[:1])) == first
    for fitted in updated(Logistic(), parts), passed(Logistic(), parts)[0]:
        assert fitted.predict(ask(X[:1])) == pytest.approx(target.mean(), abs=0.03)
        with pytest.raises(LearnerError, match="third target value"):
            Logistic().update(fitted, pose(Regression, X[:1], target=[5.0]), 0)


@pytest.mark.slow
def test_a_small_kernel_model_is_that_of_one_fit(X, signal, rng, pose, ask):
    n = min(len(signal), 200)
    X, task = X[:n], rng.integers(2, size=n)
    problem = pose(Regression, X, task, 2, rng.exponential(size=n), target=signal[:n])
    expected, parts = Kernel().train(problem, 0).predict(problem.query), split(problem, 0, 1, 3, 30)
    resumed = updated(Kernel(), parts[3:], Kernel().train_resumable(split(problem, 3)[0], 0))
    for fitted in updated(Kernel(), parts), summed(Kernel(), parts[::-1]), resumed:
        np.testing.assert_allclose(fitted.predict(problem.query), expected, atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_large_kernel_model_keeps_few_centres_but_learns_from_every_row(rng, pose, ask, form):
    X = rng.uniform(-3, 3, size=(20_000, 1))
    problem = pose(Regression, form(X), target=np.sin(X[:, 0]) + rng.normal(size=len(X)))
    fitted = updated(Kernel(landmarks=30), split(problem, 1, *range(50, len(X), 2000)))
    assert fitted.statistics.sums.X.shape[0] <= 60
    # Sixty rows alone would leave a squared error of about 0.07.
    assert np.mean((fitted.predict(ask(X)) - np.sin(X[:, 0])) ** 2) < 0.002


@pytest.mark.parametrize("start", ["update", "train_resumable"])
def test_naive_bayes_in_batches_is_naive_bayes_on_all_rows(rng, pose, ask, start):
    X, label = rng.poisson(2, size=(90, 5)), np.repeat([1, 0, 2], 30)
    mass = np.tile([1.0, 3.0], 45)
    learner = as_oracle(naive_bayes.MultinomialNB())
    first, *rest = split(pose(Multiclass, X, mass=7 * mass, k=3, label=label), 10, 40)
    fitted = (
        learner.update(None, first, 0) if start == "update" else learner.train_resumable(first, 0)
    )
    assert (fitted.predict(ask(X)) == 1).all()
    expected = naive_bayes.MultinomialNB().fit(X, label, mass / 2).predict_proba(X)
    np.testing.assert_allclose(updated(learner, rest, fitted).scores(ask(X)), expected)


def test_a_label_that_fit_never_saw_on_shared_rows_may_come_later(rng, pose):
    X, Y = rng.poisson(2, size=(60, 4)), rng.integers(2, size=(60, 3))
    Y[:30, 1] = 0
    old, new = split(pose(Binary, X, label=Y[:, 0]).branch(Binary, Names(3), label=Y), 30)
    learner = as_oracle(naive_bayes.MultinomialNB())
    fitted = learner.update(learner.train_resumable(old, 0), new, 0)
    expected = [naive_bayes.MultinomialNB().fit(X, y).predict(X) for y in Y.T]
    np.testing.assert_array_equal(fitted.predict_grid(Query.of(X), np.arange(3)).T, expected)


def test_what_scikit_learn_cannot_do_is_refused_by_name(rng, pose):
    X, learner = rng.normal(size=(20, 2)), as_oracle(linear_model.SGDClassifier())
    problem = pose(Multiclass, X, k=3, label=np.arange(20) % 2)
    fitted = learner.train_resumable(problem, 0)
    with pytest.raises(ChainError, match="SGDClassifier cannot add a class"):
        learner.update(fitted, evolve(problem, label=np.arange(20) % 3), 0)
    with pytest.raises(ChainError, match="SGDClassifier was trained on 2 features"):
        learner.update(fitted, evolve(problem, X=np.hstack([X, X])), 0)
    with pytest.raises(ChainError, match="SGDClassifier cannot make its earlier rows fade"):
        learner.faded(fitted, 0.5)
    others = ["svm", "forest", "rules", linear_model.Ridge()]
    assert not any(as_incremental(as_oracle(each)).can_update for each in others)


def test_kernel_tasks_without_new_rows_keep_their_solution(rng, pose, ask):
    X, task = rng.normal(size=(1101, 3)), np.arange(1101) // 1050
    problem = pose(Regression, X, task, 2, target=np.sin(X[:, 0]))
    old, new = split(problem, 1100)
    before = Kernel().update(None, old, 0)
    after = Kernel().update(before, new, 0)
    np.testing.assert_array_equal(after.predict(ask(X[:9])), before.predict(ask(X[:9])))
    expected = Kernel().train(problem, 0).predict(ask(X[:9], 1))
    np.testing.assert_allclose(after.predict(ask(X[:9], 1)), expected, atol=0.01)


@pytest.mark.parametrize(
    "learner", [linear_model.SGDRegressor(), naive_bayes.BernoulliNB()], ids=str
)
@pytest.mark.slow
def test_incremental_estimators_obey_the_laws_of_updates(learner):
    learner_laws.updates_on_a_copy(learner)
    learner_laws.tasks_move_and_rows_fade(learner)


def test_the_laws_catch_an_update_that_changes_the_earlier_model():
    class Overwriting(Ridge):
        def update(self, fitted, problem, seed):
            if fitted is not None:
                fitted.statistics.margins.intercepts[:] += 1
            return super().update(fitted, problem, seed)

    with pytest.raises(AssertionError, match="changed the earlier model"):
        learner_laws.updates_on_a_copy(Overwriting())


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize("batch", [5, 500])
def test_a_dense_category_of_many_values_keeps_small_statistics(rng, pose, ask, batch, offset):
    n = 4000 + batch
    X = np.column_stack([rng.normal(offset, size=n), np.eye(220)[rng.integers(220, size=n)]])
    problem = pose(Regression, X, rng.integers(50, size=n), 50, target=rng.normal(size=n))
    fitted = Ridge().train_resumable(problem.take(np.arange(4000)), 0)
    assert fitted.statistics.sums.products.size < 50 * 3 * 221
    moved = Ridge().with_tasks(Ridge().faded(fitted, 1.0), np.arange(50)[::-1])
    np.testing.assert_allclose(moved.predict(ask(X, 49)), fitted.predict(ask(X, 0)), atol=1e-7)
    fitted = Ridge().update(fitted, problem.take(np.arange(4000, n)), 0)
    expected = Ridge().train(problem, 0).predict(problem.query)
    np.testing.assert_allclose(fitted.predict(problem.query), expected, atol=1e-7)
    assert batch < 100 or fitted.statistics.sums.products.size < 50 * 3 * 221


@pytest.mark.parametrize("learner", [Ridge(), Logistic()], ids=str)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_packed_statistics_update_as_the_whole_ones_do(rng, pose, learner, form):
    X = np.column_stack([rng.normal(size=900), np.eye(150)[rng.integers(150, size=900)]])
    task, label = rng.integers(15, size=900), rng.integers(2, size=900)
    old = pose(Binary, X[:600, :-1], task[:600], 15, label=label[:600])
    new = pose(Binary, form(X[600:]), task[600:], 15, label=label[600:])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(moments, "_SMALLEST_PACKED", np.inf)
        expected = learner.update(learner.train_resumable(old, 0), new, 0).scores(new.query)
    fitted = learner.train_resumable(old, 0)
    sums = fitted.statistics.sums
    assert isinstance(getattr(sums, "moments", sums), moments.PackedMoments)
    np.testing.assert_allclose(
        learner.update(fitted, new, 0).scores(new.query), expected, atol=1e-8
    )

"""The batched linear learners give each task the model that scikit-learn would."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import softmax
from sklearn import linear_model

from reductions.core import (
    Binary,
    InputError,
    LearnerError,
    Multiclass,
    Regression,
    dense,
)
from reductions.plugins.learners import Linear, Logistic, PlainRidge, Ridge
from reductions.plugins.learners.linear import newton


@pytest.fixture
def compare(X, rng, pose, ask):
    """Trains three unequal tasks, and yields each one's query and scikit-learn's model of it."""

    def run(oracle, reference, kind, y, **columns):
        n, plain = X.shape[0], dense(X).astype(float)
        task, mass = rng.choice(3, n, p=[0.55, 0.25, 0.2]), rng.uniform(0.1, 1, n) * 1e-4
        columns["target" if kind is Regression else "label"] = y
        predictor = oracle.train(pose(kind, X, task, 3, mass, **columns), 0)
        for t in range(3):
            own = task == t
            reference.fit(plain[own], y[own], sample_weight=mass[own] / mass[own].mean())
            yield predictor, ask(X, t), reference, plain

    return run


def converged_logistic(C):
    return linear_model.LogisticRegression(C=C, solver="newton-cg", tol=1e-11, max_iter=500)


def test_ridge_regression(compare, signal):
    reference = linear_model.Ridge(0.7)
    for ours, query, theirs, X in compare(Ridge(0.7), reference, Regression, signal):
        assert_allclose(ours.predict(query), theirs.predict(X), rtol=0, atol=1e-6)


@pytest.mark.parametrize(("kind", "cuts"), [(Binary, [0]), (Multiclass, [-0.4, 0.4])])
def test_ridge_classification(compare, signal, kind, cuts):
    y, reference = np.digitize(signal, cuts), linear_model.RidgeClassifier(3)
    for ours, query, theirs, X in compare(Ridge(3), reference, kind, y, k=len(cuts) + 1):
        scores = ours.scores(query)[:, 1] if kind is Binary else ours.scores(query)
        assert_allclose(scores, theirs.decision_function(X), rtol=0, atol=1e-6)
        assert (ours.predict(query) == theirs.predict(X)).all()


@pytest.mark.filterwarnings("ignore:.*[Ll]ine [Ss]earch")
@pytest.mark.parametrize(("kind", "cuts"), [(Binary, [0]), (Multiclass, [-0.4, 0.4])])
@pytest.mark.slow
def test_logistic_probabilities(compare, signal, kind, cuts):
    y, reference = np.digitize(signal, cuts), converged_logistic(2)
    for ours, query, theirs, X in compare(Logistic(2), reference, kind, y, k=len(cuts) + 1):
        chances = softmax(ours.scores(query) / (2 if kind is Binary else 1), axis=1)
        assert_allclose(chances, theirs.predict_proba(X), rtol=0, atol=1e-3)


def test_two_of_many_classes_are_penalised_as_a_binary_problem(rng, pose, ask):
    X = rng.normal(size=(30, 3))
    y = np.where(X[:, 0] > 0, 3, 1)
    scores = Logistic().train(pose(Multiclass, X, label=y, k=5), 0).scores(ask(X))
    expected = converged_logistic(1).fit(X, y).decision_function(X)
    assert_allclose(scores[:, 3] - scores[:, 1], expected, atol=1e-3)


def test_logistic_estimates_the_mean_of_two_values(rng, pose, ask):
    X = rng.normal(size=(80, 3))
    high = X[:, 0] + rng.normal(size=80) > 0
    predictor = Logistic().train(pose(Regression, X, target=np.where(high, 5.0, -2.0)), 0)
    expected = converged_logistic(1).fit(X, high).predict_proba(X) @ [-2, 5]
    assert_allclose(predictor.predict(ask(X)), expected, atol=1e-3)


def test_logistic_refuses_a_third_value(pose):
    problem = pose(Regression, np.eye(5), [0, 0, 1, 1, 1], 2, target=[0, 1, 0, 1, 0.5])
    with pytest.raises(LearnerError, match="'node 1' has 3 target values"):
        Logistic().train(problem, 0)


def test_logistic_converges_on_separable_classes_with_extreme_weights(rng, pose, ask):
    X, mass = rng.normal(size=(200, 3)) * 100, 10 ** rng.uniform(-6, 0, 200)
    y = (X[:, 0] > 0).astype(int)
    predictor = Logistic(100).train(pose(Binary, X, mass=mass, label=y), 0)
    errors = mass / mass.mean() * (y - softmax(predictor.scores(ask(X)) / 2, axis=1)[:, 1])
    assert_allclose(100 * errors @ X, predictor.margins.weights[0], atol=1e-2)  # Zero gradient.


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("step", [1.7e9, 1.7e18])
@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("n", [30, 200, 2000])
def test_logistic_separates_classes_on_a_huge_feature(n, k, step, pose, ask):
    y = np.arange(n) * k // n
    for X in y[:, None] * step, np.arange(n)[:, None] * step:
        predictor = Logistic().train(pose(Multiclass, X, label=y, k=k), 0)
        assert (predictor.predict(ask(X)) == y).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("step", [1.7e9, 1.7e18])
def test_ridge_on_wide_data_keeps_small_features_beside_a_huge_one(form, step, rng, pose, ask):
    small, y = rng.normal(size=(30, 200)) * (rng.random((30, 200)) < 0.1), rng.normal(size=30)
    time = rng.permutation(30)[:, None]
    # The penalty on so large a feature's weight is nil, as it nearly is at a scale of 1,000.
    mild, X = np.hstack([small, time * 1e3]), form(np.hstack([small, time * step]))
    expected = linear_model.Ridge(solver="svd").fit(mild, y).predict(mild)
    assert_allclose(
        Ridge().train(pose(Regression, X, target=y), 0).predict(ask(X)), expected, atol=1e-5
    )


def test_a_fit_that_stops_early_is_refused(rng, pose, monkeypatch):
    monkeypatch.setattr(newton, "_STEPS", 1)
    X = rng.normal(size=(50, 2))
    with pytest.raises(LearnerError, match=r"'node 0'.*did not converge"):
        Logistic().train(pose(Binary, X, label=(X[:, 0] > 0) * 1), 0)


def test_linear_is_logistic_for_classes_and_ridge_for_numbers(rng, pose, ask):
    X, y = rng.normal(size=(40, 2)), rng.integers(2, size=40)
    classes, numbers, linear = pose(Binary, X, label=y), pose(Regression, X, target=y), Linear(2, 3)
    assert_allclose(*(o.train(classes, 0).scores(ask(X)) for o in (linear, Logistic(2))))
    assert_allclose(*(o.train(numbers, 0).predict(ask(X)) for o in (linear, Ridge(3))))


@pytest.mark.parametrize("oracle", [Ridge(), Logistic()], ids=repr)
def test_huge_duplicated_features(oracle, rng, pose, ask):
    x = rng.normal(size=(300, 1))
    y = 1.0 * (x[:, 0] + rng.normal(size=300) > 0)
    X = np.hstack([x, x, x]) * 1e10 + 1e12
    plain = Ridge(1e-9) if oracle == Ridge() else Logistic(1e9)
    expected = plain.train(pose(Regression, x, target=y), 0).predict(ask(x))
    answers = oracle.train(pose(Regression, X, target=y), 0).predict(ask(X))
    assert_allclose(answers, expected, atol=1e-3)


@pytest.mark.parametrize("oracle", [Ridge(), Logistic()], ids=repr)
@pytest.mark.slow
def test_a_long_memory_map_is_streamed(oracle, rng, pose, ask, tmp_path, monkeypatch):
    monkeypatch.setattr(newton, "_CELLS_WORTH_COPYING", 1000)
    plain = rng.normal(size=(40_000, 64)) + np.linspace(0, 3, 40_000)[:, None]
    y = (plain[:, 0] - plain[:, 1] + 3 * rng.normal(size=len(plain)) > 0) * 1
    np.save(tmp_path / "X.npy", plain)
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    reference = linear_model.RidgeClassifier() if oracle == Ridge() else converged_logistic(1)
    expected = reference.fit(plain, y).decision_function(plain)
    tracemalloc.start()
    scores = oracle.train(pose(Binary, X, label=y), 0).scores(ask(X))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * X.nbytes
    assert_allclose(scores[:, 1], expected, atol=1e-4)


@pytest.mark.parametrize("oracle", [Ridge(), Logistic()], ids=repr)
def test_very_wide_data_keeps_only_the_weights_in_use(oracle, rng, pose, ask):
    narrow = sparse.random_array((300, 80), density=0.05, rng=rng).tocsr()
    wide = sparse.csr_array((narrow.data, narrow.indices * 10**4, narrow.indptr), (300, 10**6))
    task, y = rng.integers(50, size=300), rng.integers(2, size=300)
    small, large = (oracle.train(pose(Binary, X, task, 51, label=y), 0) for X in (narrow, wide))
    assert large.margins.weights.size <= narrow.nnz
    for t in (0, 49, 50):
        assert_allclose(large.scores(ask(wide, t)), small.scores(ask(narrow, t)), atol=1e-9)
    some = np.array([50, 3, 0, 17])
    expected = small.margins.predict_grid(ask(narrow), some)
    assert_allclose(large.margins.predict_grid(ask(wide), some), expected, atol=1e-9)


def test_plain_ridge_has_no_intercept_and_averages(pose, ask):
    X = np.array([[1.0], [2.0]])
    predictor = PlainRidge(0.5).train(pose(Regression, X, tasks=2, mass=[3, 1], target=[1, 1]), 0)
    w = (0.75 * 1 + 0.25 * 2) / (0.75 * 1 + 0.25 * 4 + 0.5)
    assert_allclose(predictor.predict(ask(X)), [w, 2 * w])
    assert not predictor.predict(ask(X, 1)).any()


@pytest.mark.parametrize("oracle", [Ridge, Logistic, Linear, PlainRidge])
@pytest.mark.parametrize("value", [0, -1, np.nan, "1"])
def test_regularisation_must_be_positive(oracle, value):
    with pytest.raises(InputError, match="must be a positive number"):
        oracle(value)

"""The default learner of a label tree, against independent calculations."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import normalize

import reductions as rd
from reductions.core import Regression
from reductions.plugins.learners import SparseRidge
from reductions.plugins.learners.linear import sparse_ridge


def test_sparse_ridge_minimises_its_loss(rng, monkeypatch):
    monkeypatch.setattr(sparse_ridge, "_TOLERANCE", 1e-4)
    X = sparse.random_array((60, 50), density=0.1, format="csr", rng=rng)
    y, weight = 1.0 * (X @ rng.normal(size=50) > 0.3), rng.random(60)
    problem = Regression.from_sample(1e6 * X, target=5 + 2 * y, mass=weight)
    found = SparseRidge(alpha=0.1, prune=0).train(problem, 0).predict(problem.query)
    Z = np.column_stack([normalize(X).toarray(), np.ones(60)])

    def loss(w):
        is_beyond = np.where(y == 1, Z @ w > 1, Z @ w < 0)
        pull = weight / weight.mean() * np.where(is_beyond, 0.01, 1) * (Z @ w - y)
        return pull @ (Z @ w - y) + 0.1 * w[:-1] @ w[:-1], 2 * Z.T @ pull + np.append(w[:-1] / 5, 0)

    best = minimize(loss, np.zeros(51), jac=True).x
    np.testing.assert_allclose(found, 5 + 2 * Z @ best, atol=0.01)


def test_a_strong_prior_gives_the_cosine_to_each_centroid(rng):
    X, y = sparse.random_array((40, 90), density=0.1, format="csr", rng=rng), np.arange(40) % 8
    model = rd.ReductionClassifier("LabelTree", SparseRidge(prune=0, prior=1e9)).fit(X, y)
    cosines = normalize(X) @ normalize((np.eye(8)[y].T @ normalize(X)) ** 0.8).T
    np.testing.assert_allclose(model.decision_function(X), cosines, atol=1e-5)


def test_dense_classes_get_linear_discriminant_analysis(rng):
    y = rng.choice(4, 4000, p=[0.1, 0.2, 0.3, 0.4])
    X = (rng.normal(size=(4, 3))[y] + rng.normal(size=(4000, 3))) @ rng.normal(size=(3, 3)) + 50
    expected = LinearDiscriminantAnalysis().fit(X, y).predict_proba(X)
    X = np.column_stack([X, np.full(4000, 0.1)])
    found = rd.ReductionClassifier("LabelTree").fit(X, y).predict_proba(X)
    assert abs(found - expected).mean() < 0.01


def test_dense_classes_update_as_one_fit_learns(rng):
    y = np.arange(900) % 300
    X = rng.normal(size=(300, 5))[y] + 0.2 * rng.normal(size=(900, 5))
    first = rd.ReductionClassifier(random_state=0).fit(X[:600], y[:600])
    tree = first.predictor_.reduction
    first.partial_fit(X[600:], y[600:])
    problem = rd.core.Multiclass.from_sample(X, k=300, label=y)
    expected = tree.train(problem, tree.default_learner, 0).scores(problem.query)
    np.testing.assert_allclose(first.decision_function(X), expected, atol=1e-7)


@pytest.mark.filterwarnings("ignore:300 rows have 300")
@pytest.mark.parametrize("width", [2, 300])
def test_one_row_of_each_class_is_enough_and_a_far_row_still_has_a_nearest(width, rng):
    X = rng.normal(size=(300, width))
    model = rd.ReductionClassifier("LabelTree(leaf=50, smoothing=0.5)").fit(X, np.arange(300))
    assert model.score(X, np.arange(300)) > 0.95
    assert model.decision_function(100 * X).max(axis=1).min() > 0

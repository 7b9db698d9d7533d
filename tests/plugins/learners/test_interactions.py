"""Linear learners on context × action features that are never built whole."""

import numpy as np
import pytest
from attrs import evolve
from scipy import sparse
from sklearn import linear_model, pipeline, preprocessing, svm, tree

from reductions.core import Binary, Interactions, Regression, as_incremental
from reductions.plugins.learners import Ridge, as_oracle


def interactions(rng, width, depth, rows=150):
    contexts, actions = rng.normal(1, size=(40, width)), rng.normal(size=(9, depth))
    picks = [rng.integers(count, size=rows) for count in (40, 9, 9)]
    return Interactions(contexts / width, actions, *picks)


@pytest.mark.parametrize("shape", [(3, 2), (0, 4), pytest.param((44, 36), marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ["ridge", "logistic", "svm", linear_model.Ridge()], ids=str)
def test_factors_give_the_model_of_the_built_table(rng, pose, ask, name, shape, monkeypatch):
    X, label = interactions(rng, *shape), rng.integers(2, size=150)
    problem = pose(Binary, X, rng.integers(2, size=150), 2, rng.random(150), label=label)
    expected = as_oracle(name).train(evolve(problem, X=X[:]), 0).scores(ask(X[:], 1))
    monkeypatch.delattr(Interactions, "__array__")
    scores = as_incremental(as_oracle(name)).train_resumable(problem, 0).scores(ask(X, 1))
    np.testing.assert_allclose(scores, expected, atol=0.1 if name == "svm" else 2e-3)


def test_a_wider_sparse_matrix_may_follow_them(rng, pose, ask):
    X, y = interactions(rng, 3, 2), rng.normal(size=150)
    wider = np.column_stack([X[:], rng.normal(size=150)])
    fitted = Ridge().update(None, pose(Regression, X, target=-y), 0)
    fitted = Ridge().update(fitted, pose(Regression, sparse.csr_array(wider), target=y), 0)
    both = np.vstack([np.pad(X[:], [(0, 0), (0, 1)]), wider])
    peer = linear_model.Ridge().fit(both, np.append(-y, y))
    np.testing.assert_allclose(fitted.predict(ask(wider)), peer.predict(wider), atol=1e-9)


def test_only_linear_learners_ask_for_them():
    scaled = pipeline.make_pipeline(preprocessing.StandardScaler(), svm.LinearSVR())
    linear = ["ridge", "plain-ridge", "logistic", "svm", "linear", scaled, svm.LinearSVC()]
    assert all(as_oracle(each).needs_interactions for each in linear)
    others = ["kernel", "forest", "table", svm.SVC(), tree.DecisionTreeRegressor()]
    assert not any(as_oracle(each).needs_interactions for each in others)

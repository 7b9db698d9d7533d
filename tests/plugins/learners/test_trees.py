"""Trees kept as arrays answer as scikit-learn's own do, and damaged ones are refused."""

import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier

import reductions as rd
from reductions.core import Binary, InputError, Multiclass, Regression
from reductions.plugins.learners import ScikitLearn, Trees
from reductions.plugins.learners.trees import arrays
from reductions.plugins.learners.trees.arrays import as_arrays

FORESTS = [
    tree.DecisionTreeClassifier(),
    tree.ExtraTreeRegressor(),
    ensemble.RandomForestClassifier(4, class_weight="balanced"),
    ensemble.RandomForestRegressor(3, min_samples_leaf=3),
    ensemble.ExtraTreesClassifier(4, max_leaf_nodes=9),
    ensemble.ExtraTreesRegressor(3, ccp_alpha=0.01),
]
BOOSTING = [
    ensemble.HistGradientBoostingClassifier(max_iter=4),
    ensemble.HistGradientBoostingClassifier(max_iter=4, categorical_features=[3, 1]),
    ensemble.HistGradientBoostingRegressor(max_iter=4, categorical_features=[3]),
    ensemble.HistGradientBoostingRegressor(max_iter=4, loss="poisson"),
    ensemble.HistGradientBoostingRegressor(max_iter=4, loss="quantile", quantile=0.3),
]


def assert_same(model, X):
    kept = as_arrays(model)
    assert_array_equal(kept.predict(X), model.predict(X))
    if is_classifier(model):
        assert_allclose(kept.predict_proba(X), model.predict_proba(X), rtol=1e-12)
    if hasattr(model, "decision_function"):
        assert_array_equal(kept.decision_function(X), model.decision_function(X))


@pytest.mark.parametrize(
    ("classes", "gaps"), [(2, "none"), (4, "later"), (2, "always"), (4, "always")]
)
@pytest.mark.parametrize("model", FORESTS + BOOSTING, ids=lambda m: type(m).__name__)
def test_arrays_answer_as_the_model_does(model, classes, gaps, rng, monkeypatch):
    monkeypatch.setattr(arrays, "_ROWS_AT_ONCE", 128)
    monkeypatch.setattr(arrays, "_WALKS_AT_ONCE", 300)
    X, new = rng.normal(size=(2, 300, 4))
    X[:, 1::2], new[:, 1::2] = 3 * rng.integers(5, size=(300, 2)), rng.integers(-1, 14, (300, 2))
    y = 2 * ((X[:, 0] > 0) + X[:, 3].astype(int) + (rng.random(300) < 0.2)) % (2 * classes)
    if gaps != "none":
        new[rng.random(new.shape) < 0.2] = np.nan
    if gaps == "always":
        X[(rng.random(X.shape) < 0.4) & (y == 2)[:, None]] = np.nan
    assert_same(clone(model).set_params(random_state=0).fit(X, y), new)


@pytest.mark.parametrize("model", [*FORESTS[:2], BOOSTING[3]], ids=lambda m: type(m).__name__)
def test_rows_beside_a_threshold_go_the_same_way(model, rng):
    X = 1000 + np.arange(200)[:, None] * 2.0**-14  # Consecutive float32 numbers.
    model = clone(model).set_params(random_state=0).fit(X, rng.integers(2, size=200))
    for shift in (0, 2.0**-15, 2.0**-15 + 1e-12, -1e-12):
        assert_same(model, X + shift)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, pd.DataFrame, np.asarray])
def test_other_tables_and_several_outputs(form, rng):
    X, new = rng.integers(1, 9, (2, 80, 300)) * (rng.random((2, 80, 300)) < 0.05)
    model = ensemble.RandomForestRegressor(3, random_state=0).fit(form(X), rng.normal(size=(80, 3)))
    assert_same(model, form(new))


def test_trees_without_a_split(rng):
    for model in FORESTS[0], BOOSTING[0]:
        assert_same(clone(model).fit(np.ones((6, 2)), [0, 1, 1] * 2), rng.normal(size=(3, 2)))


@pytest.mark.parametrize("model", [FORESTS[2], BOOSTING[0]], ids=["forest", "boosting"])
def test_the_oracle_answers_as_scikit_learns_does(model, rng, pose, ask):
    X, new = rng.normal(size=(2, 200, 3))
    sign, mass = (X[:, 0] > 0).astype(int), rng.random(200)
    for problem in (
        pose(Binary, X, mass=mass, label=sign),
        pose(Multiclass, X, label=sign * 2 + (X[:, 1] > 0) * sign, k=5),
        pose(Regression, X, target=3.0 * sign - 1),
    ):
        ours, theirs = (oracle(model).train(problem, 0) for oracle in (Trees, ScikitLearn))
        assert isinstance(ours.models[0].estimator, arrays.TreeEnsemble)
        assert_allclose(ours.predict(ask(new)), theirs.predict(ask(new)), rtol=1e-12)
        if not isinstance(problem, Regression):
            assert_array_equal(ours.scores(ask(new)), theirs.scores(ask(new)))


def test_a_search_still_reaches_the_estimator_of_a_named_learner():
    model = rd.ReductionClassifier("AllPairs", "forest")
    model.set_params(estimator__estimator=tree.DecisionTreeClassifier(max_depth=1))
    assert model.fit([[0], [1], [2]], [0, 1, 0]).score([[0], [1], [2]], [0, 1, 0]) == 2 / 3
    model.set_params(estimator__estimator=ensemble.AdaBoostClassifier())
    assert model.fit([[0], [1], [2]], [0, 1, 0]).score([[0], [1], [2]], [0, 1, 0]) == 1


@pytest.mark.parametrize("values", [["red", "blue", "green"], [30, 10, 20]])
def test_the_categories_of_a_frame(values):
    X, y = pd.DataFrame({"colour": pd.Categorical(values * 30)}), [0, 0, 1] * 30
    model = rd.ReductionClassifier(
        "AllPairs", Trees(ensemble.HistGradientBoostingClassifier(max_iter=9))
    )
    assert model.fit(X, y).score(X, y) == 1


@pytest.fixture
def stump():
    return as_arrays(tree.DecisionTreeClassifier().fit([[0, 0], [0, 1]], [0, 1]))


@pytest.mark.parametrize("X", [[[0, np.inf]], [[1e39, 0]], [[0]], [["a", "b"]]])
def test_rows_that_a_forest_cannot_read(stump, X):
    with pytest.raises(InputError, match="X h"):
        stump.predict(np.array(X))


@pytest.mark.parametrize(
    "damage",
    [
        {"features": np.array([2, -1, -1])},
        {"features": np.array([-2, -1, -1])},
        {"features": np.array([-1, 1, -1])},  # Node 1 is its own child.
        {"features": np.array([1, 1, -1])},
        {"features": np.array([1.0, -1, -1])},
        {"features": None},
        {"count": 3},
        {"thresholds": np.zeros(0)},
        {"values": np.zeros((1, 2))},
        {"categories": {1: np.arange(3.0)}},
    ],
    ids=str,
)
def test_damaged_trees_are_refused(stump, damage):
    with pytest.raises(InputError, match="trees are damaged"):
        evolve(stump, trees=evolve(stump.trees, **damage)).predict(np.eye(2))

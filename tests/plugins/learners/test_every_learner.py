"""What all learners promise, whichever way they fit."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from threadpoolctl import threadpool_info, threadpool_limits

import reductions as rd
from reductions.core import (
    Binary,
    ChainError,
    CostSensitive,
    InputError,
    Multiclass,
    Query,
    Regression,
    WeightedBinary,
    WeightedMulticlass,
)
from reductions.plugins.learners import ScikitLearn, as_oracle, numerics, register_learners

BATCHED = ["ridge", "logistic", "linear", "kernel"]
SCIKIT = ScikitLearn(linear_model.LogisticRegression(), linear_model.Ridge())
batched = pytest.mark.parametrize("oracle", [as_oracle(name) for name in BATCHED], ids=BATCHED)
every = pytest.mark.parametrize(
    "oracle", [*map(as_oracle, [*BATCHED, "table"]), SCIKIT], ids=[*BATCHED, "table", "scikit"]
)


@every
@pytest.mark.parametrize(("kind", "k"), [(Binary, 2), (Multiclass, 4)])
def test_one_class_is_a_constant_and_no_mass_answers_zero(oracle, kind, k, rng, pose, ask):
    task, mass = [0, 0, 1, 1, 1, 2, 2], [1, 2, 1, 3, 0, 0, 0]
    label = [0, 0, k - 1, k - 1, 0, 1, 1]
    predictor = oracle.train(
        pose(kind, rng.normal(size=(7, 2)), task, 4, mass, label=label, k=k), 0
    )
    answers = predictor.predict_grid(ask(1e6 * rng.normal(size=(5, 2))), np.arange(4))
    assert_array_equal(answers, [[0, k - 1, 0, 0]] * 5)


@every
def test_a_constant_target_is_answered(oracle, rng, pose, ask):
    problem = pose(
        Regression,
        rng.normal(size=(6, 2)),
        [0, 0, 0, 2, 2, 2],
        3,
        rng.random(6),
        target=[0.1] * 3 + [1] * 3,
    )
    answers = oracle.train(problem, 0).predict_grid(ask(rng.normal(size=(2, 2))), np.arange(3))
    assert_allclose(answers, [[0.1, 0, 1]] * 2, rtol=1e-15)


@every
@pytest.mark.parametrize("tasks", [0, 2])
@pytest.mark.parametrize(
    ("kind", "columns"),
    [
        (Regression, {"target": [1.0]}),
        (Binary, {"label": [1]}),
        (Multiclass, {"label": [1], "k": 3}),
    ],
)
def test_no_rows_or_no_tasks(oracle, tasks, kind, columns, pose, ask):
    X = np.ones((1, 2))
    empty = pose(kind, X, tasks=tasks, **columns).take(np.arange(0))
    predictor = oracle.train(empty, 0)
    assert predictor.predict(empty.query).shape == (0,)
    assert predictor.predict_grid(ask(X), np.arange(tasks)).tolist() == [[0] * tasks]


@every
@pytest.mark.parametrize("chain", ["FilterTree ∘ Costing", "WeightedAllPairs ∘ Costing"])
@pytest.mark.parametrize(("costs", "best"), [([1, 1, 0.1], 2), ([2, 2, 2], 0)])
def test_constant_features_and_costs(oracle, chain, costs, best):
    X = np.ones((12, 2))
    model = rd.CostSensitiveClassifier(chain, oracle).fit(X, np.tile(costs, (12, 1)))
    assert (model.predict(X) == best).all()


@every
def test_the_units_of_cost_do_not_matter(oracle, rng):
    X = rng.normal(size=(150, 3))
    costs = np.exp(X + rng.normal(size=X.shape))
    model = rd.CostSensitiveClassifier("FilterTree ∘ Costing", oracle, random_state=0)
    assert_array_equal(model.fit(X, costs).predict(X), model.fit(X, costs * 1e-6).predict(X))


@every
@pytest.mark.parametrize(("kind", "k"), [(WeightedBinary, 2), (WeightedMulticlass, 3)])
def test_weight_outvotes_numbers(oracle, kind, k, pose, ask):
    X = np.ones((5, 1))
    problem = pose(kind, X, label=[0, 0, 0, 1, k - 1], weight=[1.0, 1, 1, 1, 9], k=k)
    assert (oracle.train(problem, 0).predict(ask(X)) == k - 1).all()


@batched
def test_a_kind_that_needs_more_reduction_is_refused(oracle, pose):
    with pytest.raises(ChainError, match="reductions chains"):
        oracle.train(pose(CostSensitive, np.eye(2), costs=np.eye(2), k=2), 0)


@batched
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("kind", "k"), [(Regression, 1), (Binary, 2), (Multiclass, 3)])
def test_shared_rows_give_the_models_of_separate_ones(oracle, layout, kind, k, rng, pose):
    X = layout(rng.normal(size=(90, 40)) * (rng.random((90, 40)) < 0.15))
    y = rng.integers(max(k, 2), size=(90, 3))
    y[:, 1] = 1
    columns = {"target": 1.0 * y} if kind is Regression else {"label": y, "k": k}
    shared = pose(kind, X, 3 * rng.integers(2, size=90), 6, rng.random(90), width=3, **columns)
    together, apart = oracle.train(shared, 0), oracle.train(shared.flat(), 0)
    expected = apart.predict(shared.flat().query)
    assert_allclose(together.predict(shared.flat().query), expected, atol=1e-4)
    assert_allclose(together.predict_grid(shared.query, np.arange(3)).ravel(), expected, atol=1e-4)


@batched
@pytest.mark.parametrize("rows", [1, 7, 3000])
def test_a_grid_agrees_with_single_questions(oracle, rows, rng, pose):
    X, y = rng.normal(size=(120, 4)), rng.integers(2, size=120)
    predictor = oracle.train(pose(Regression, X, np.arange(120) % 6, 6, target=y), 0)
    asked, first, offsets = rng.integers(120, size=rows), 3 * rng.integers(2, size=rows), [2, 0]
    expected = np.column_stack([predictor.predict(Query(X, asked, first + j)) for j in offsets])
    assert_allclose(predictor.predict_grid(Query(X, asked, first), np.array(offsets)), expected)


@pytest.mark.parametrize("oracle", [*map(as_oracle, BATCHED), SCIKIT], ids=[*BATCHED, "scikit"])
def test_a_class_without_rows_ranks_last(oracle, rng, pose, ask):
    X, far = rng.normal(size=(60, 2)), 50 * rng.normal(size=(20, 2))
    label = np.array([1, 2, 4])[np.digitize(X[:, 0], [-0.5, 0.5])]
    predictor = oracle.train(pose(Multiclass, X, label=label, k=5), 0)
    scores = predictor.scores(ask(far))
    assert np.isfinite(scores).all()
    assert (scores[:, [0, 3]].max(axis=1) < scores[:, [1, 2, 4]].min(axis=1)).all()
    assert_array_equal(scores.argmax(axis=1), predictor.predict(ask(far)))


@batched
def test_results_do_not_depend_on_the_number_of_jobs(oracle, rng, pose, monkeypatch):
    monkeypatch.setattr(numerics, "_CELLS_PER_STACK", 1000)
    X, y = rng.normal(size=(1500, 6)), rng.integers(2, size=1500)
    problem = pose(Binary, X, rng.integers(20, size=1500), 20, rng.random(1500), label=y)
    scores = []
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        for n_jobs in (1, 3, None):
            with parallel_config(n_jobs=n_jobs):
                scores.append(oracle.train(problem, 0).scores(problem.query))
        assert threadpool_info() == before
    assert_array_equal(scores[0], scores[1])
    assert_array_equal(scores[0], scores[2])


@batched
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("bad", [np.nan, np.inf, "red"])
@pytest.mark.parametrize("columns", [1, 9])
def test_features_must_be_finite_numbers(oracle, bad, columns, pose):
    X = pd.DataFrame({column: [1.0, 2.0, bad] for column in range(columns)})
    with pytest.raises(InputError, match="only finite numbers"):
        oracle.train(pose(Binary, X, label=[0, 1, 0]), 0)


@pytest.mark.parametrize("name", BATCHED)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_models_are_saved_and_frames_are_encoded(name, layout, rng, tmp_path):
    X, y = layout(rng.random((60, 50)) * (rng.random((60, 50)) < 0.05)), rng.integers(3, size=60)
    model = rd.ReductionClassifier("AllPairs", name).fit(X, y)
    rd.save(model, tmp_path / "model")
    assert_array_equal(rd.load(tmp_path / "model").predict(X), model.predict(X))
    frame = pd.DataFrame({"colour": np.array(["red", "green", "blue"])[y], "gap": np.nan})
    assert_array_equal(model.fit(frame, y).predict(frame), y)


def test_a_search_can_set_a_named_learners_fields():
    model = rd.ReductionClassifier(estimator="kernel").set_params(estimator__gamma=2)
    assert model.estimator.gamma == 2


def test_every_registered_learner_is_described():
    assert all(factory.__doc__.partition("\n")[0] for factory in register_learners().values())


def test_importing_the_learners_is_light():
    heavy = "{'dask', 'joblib', 'scipy', 'sklearn'}"
    code = f"import sys, reductions.plugins.learners; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

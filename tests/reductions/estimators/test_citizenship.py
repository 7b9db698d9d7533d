"""The estimators among scikit-learn's own tools."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import reductions as rd

X, LABELS = load_iris(return_X_y=True)
ACTIONS = np.random.default_rng(0).integers(3, size=150)
CASES = [
    (rd.ReductionClassifier("Costing(rejection=True, voters=3) ∘ AllPairs"), LABELS),
    (rd.CostSensitiveClassifier("FilterTree ∘ Costing"), 1 - np.eye(3)[LABELS]),
    (rd.MultilabelClassifier("OutputCode ∘ Probing(thresholds=3) ∘ Costing"), np.eye(3)[LABELS]),
    (rd.ReductionRegressor("Quanting(thresholds=4) ∘ Costing"), X[:, 0]),
    (rd.PolicyLearner("OffsetTree ∘ Costing"), rd.feedback(ACTIONS, ACTIONS == LABELS, 1 / 3)),
]
each_estimator = pytest.mark.parametrize(("model", "y"), CASES, ids=lambda v: type(v).__name__)

_RESCALED = (
    "weights are rescaled to mean 1, so repeating rows weakens the penalty and weights do not"
)


@parametrize_with_checks(
    [
        rd.ReductionClassifier(),
        rd.ReductionClassifier("OneHot ∘ OutputCode(code='hadamard')"),
        rd.ReductionRegressor(),
    ],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": _RESCALED,
        "check_sample_weight_equivalence_on_sparse_data": _RESCALED,
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


@each_estimator
@pytest.mark.slow
def test_the_seed_fixes_the_model_for_any_number_of_jobs(model, y):
    X_new = np.random.default_rng(0).uniform(0, 8, (300, 4))

    def predictions(seed, n_jobs):
        settings = {"estimator": ExtraTreesClassifier(2), "random_state": seed, "n_jobs": n_jobs}
        fitted = clone(model).set_params(**settings).fit(X, y)
        return pickle.loads(pickle.dumps(fitted)).predict(X_new)

    np.testing.assert_array_equal(predictions(0, 1), predictions(0, 2))
    assert (predictions(0, 1) != predictions(1, 1)).any()


@each_estimator
@pytest.mark.slow
def test_a_search_through_a_pipeline_prefers_the_learner_that_can_learn(model, y):
    pipeline = make_pipeline(
        StandardScaler(), clone(model).set_params(estimator=LogisticRegression())
    )
    name = f"{pipeline.steps[-1][0]}__estimator__C"
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(pipeline, {name: [1e-9, 10]}, cv=folds, error_score="raise").fit(X, y)
    assert search.best_params_ == {name: 10}


def test_a_search_over_chains_and_their_arguments():
    grid = [
        {"chain": ["AllPairs", rd.FilterTree() @ rd.Costing()]},
        {"chain": ["ProbabilityTree ∘ Probing ∘ Costing"], "chain__Probing__thresholds": [1, 3]},
        {"chain": ["OneHot ∘ OutputCode"], "estimator": ["plain-ridge"], "estimator__penalty": [1]},
    ]
    search = GridSearchCV(rd.ReductionClassifier(), grid, cv=2, error_score="raise").fit(X, LABELS)
    assert len(search.cv_results_["params"]) == 5
    assert search.best_score_ > 0.9


def test_parameters_inside_a_chain():
    model = rd.PolicyLearner("OffsetTree ∘ Costing").set_params(chain__OffsetTree__offset="mean")
    assert str(model.chain) == "OffsetTree(offset='mean') ∘ Costing"
    with pytest.raises(rd.InputError, match="did you mean 'offset'"):
        model.set_params(chain__OffsetTree__ofset=0)
    with pytest.raises(rd.InputError, match="did you mean 'Costing'"):
        model.set_params(chain__costing__voters=3)

"""The shell's measures and comparisons, from Python."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import reductions as rd

X = np.tile(np.eye(2), (10, 1))
SIDE = np.arange(20) % 2


def test_classes_through_a_pipeline_with_weights():
    model = make_pipeline(StandardScaler(), rd.ReductionClassifier()).fit(X, SIDE)
    scores = rd.evaluate(model, X[:3], [0.0, 1.0, 7.0], sample_weight=[1, 1, 2])
    assert scores.measures["error"].value == 0.5
    with pytest.raises(rd.InputError, match="X has 20 rows, but y has 3"):
        rd.evaluate(model, X, [0, 1, 0])


def test_costs_and_label_sets_are_matched_by_name():
    table = pd.DataFrame({"a": SIDE, "b": 1 - SIDE})
    later = pd.DataFrame({"b": [5, 9], "a": [7, 1]})
    costs = rd.evaluate(rd.CostSensitiveClassifier().fit(X, table), X[:2], later).measures
    assert (costs["cost"].value, costs["excess_cost"].value) == (8, 5)
    sets = rd.evaluate(rd.MultilabelClassifier().fit(X, table), X[:2], later > 6).measures
    assert (sets["wrong_labels"].value, sets["f1"].value) == (2, 0)


def test_comparisons():
    never = DummyClassifier(strategy="constant", constant=0)
    ranking = rd.compare([never, "AllPairs"], X, list(SIDE), random_state=0)
    assert [each["error"].value for each in ranking.entries.values()] == [0, 0.5]
    assert ranking.winner == "AllPairs"
    assert "cost" in rd.compare(["CostRegression"], X, X).entries["CostRegression"]
    assert "f1" in rd.compare(["OutputCode"], X, X).entries["OutputCode"]


def test_a_base_learner_among_the_candidates_for_a_log_is_taken_as_one():
    action = np.arange(200) // 2 % 2
    y = rd.feedback(action, action == np.arange(200) % 2, 0.5)
    board = rd.compare({"r": Ridge()}, np.tile(X, (10, 1)), y, random_state=0)
    assert board.held_out.value == pytest.approx(1, abs=0.1)


def test_a_comparison_shows_the_bound_of_each_chain():
    ranking = rd.compare([DummyClassifier(), "AllPairs"], X, list(SIDE), random_state=0)
    assert ranking.bounds == {"AllPairs": "reg ≤ (k−1)·r"}
    log = rd.feedback(np.arange(60) % 2, np.arange(60) % 3 > 0, 0.5)
    board = rd.compare([rd.Model("OffsetTree ∘ Costing", "ridge")], np.zeros((60, 1)), log)
    assert "reg ≤ (k−1)·r" in str(board)


def test_a_fitted_model_is_explained_at_its_own_size():
    model = rd.ReductionClassifier("AllPairs", "table")
    with pytest.raises(rd.InputError, match="fit it"):
        rd.explain(model)
    found = rd.explain(make_pipeline(model).fit(np.eye(5), range(5)))
    assert (found.k, found.subproblems, found.bound(1)) == (5, 10, 4)

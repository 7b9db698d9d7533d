"""Labels, costs and features as people have them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import reductions as rd

X = np.eye(3)[np.arange(30) % 3]
CLASS = np.arange(30) % 3
COST_CHAINS = [
    str(each.chain)
    for goal in ("binary", "regression")
    for each in rd.find_chains("cost-sensitive", goal, max_links=2)
]
CLASS_CHAINS = [
    str(each.chain)
    for goal in ("binary", "regression")
    for each in rd.find_chains("multiclass", goal, max_links=2)
]


@pytest.mark.parametrize(
    "names",
    [
        [1, 2, 3],
        [70, 10, 30],
        ["b", "a", "c"],
        [1, "one", 2.5],
        [(0, 1), (1, 0), (0, 0)],
        [b"x", b"y", b"z"],
    ],
    ids=str,
)
def test_answers_come_in_the_callers_labels(names):
    labels = [names[i] for i in CLASS]
    classifier = rd.ReductionClassifier().fit(X, labels)
    policy = rd.PolicyLearner("PartialRegression").fit(
        np.vstack([X, np.roll(X, 1, axis=1)]), rd.feedback(labels * 2, [1] * 30 + [0] * 30, 1 / 3)
    )
    for model in (classifier, policy):
        assert list(map(repr, model.predict(np.eye(3)).tolist())) == list(map(repr, names))
    assert classifier.score(X, labels) == 1


@pytest.mark.parametrize("chain", COST_CHAINS)
@pytest.mark.parametrize(
    ("costs", "expected"),
    [
        ([[0, 5], [1, 0]], 0),  # Two classes.
        ([[1, 1, 0.1]] * 2, 2),  # One is always cheapest, and the others are dominated.
        ([[1e-6, 1e-6, 1e-7]] * 2, 2),
        ([[3, 3, 3]] * 2, 0),  # Ties go to the first.
        ([[-5, -9, 40], [-5, -2, 40]], 1),
    ],
)
def test_constant_features_get_the_least_expected_cost(chain, costs, expected):
    model = rd.CostSensitiveClassifier(chain).fit(np.ones((2, 1)), costs)
    assert model.predict([[1]]).tolist() == [expected]


@pytest.mark.parametrize("chain", COST_CHAINS)
def test_the_units_of_cost_do_not_matter(chain):
    rng = np.random.default_rng(0)
    features, costs = rng.normal(size=(80, 3)), rng.random((80, 4))
    small, large = (
        rd.CostSensitiveClassifier(chain).fit(features, costs * unit).predict(features)
        for unit in (1e-6, 1)
    )
    np.testing.assert_array_equal(small, large)


def test_costs_in_a_frame_are_named_and_matched_by_name():
    costs = pd.DataFrame(1 - X, columns=["ship", "hold", "scrap"])
    model = rd.CostSensitiveClassifier().fit(X, costs)
    assert model.predict(np.eye(3)).tolist() == ["ship", "hold", "scrap"]
    assert model.score(X, costs[["scrap", "ship", "hold"]] + 2) == pytest.approx(-2)


def test_a_class_by_class_table():
    table = pd.DataFrame([[0, 1, 0.4], [10, 0, 0.4]], ["fine", "fraud"], ["pass", "block", "ask"])
    features, y = [[0]] * 20 + [[1]] * 2, ["fine"] * 21 + ["fraud"]
    model = rd.CostSensitiveClassifier(estimator="table", cost_table=table).fit(features, y)
    assert model.predict([[0], [1]]).tolist() == ["pass", "ask"]
    model = rd.CostSensitiveClassifier(estimator="table", cost_table=[[0, 1], [10, 0]])
    assert model.fit(features, y).predict([[0], [1]]).tolist() == ["fine", "fraud"]


@pytest.mark.parametrize("chain", ["AllPairs", "Costing ∘ AllPairs", "FilterTree ∘ Costing"])
def test_sample_weights_count(chain):
    model = rd.ReductionClassifier(chain).fit(
        np.ones((4, 1)), list("aabc"), sample_weight=[1, 1, 0, 3]
    )
    assert model.predict([[1]]).tolist() == ["c"]


@pytest.mark.parametrize("chain", [*CLASS_CHAINS, "Costing"])
def test_scores_rankings_and_masks_agree_with_predict(chain):
    rng = np.random.default_rng(0)
    features, labels = rng.normal(size=(60, 2)), np.array(list("abcde"))[rng.integers(5, size=60)]
    model = rd.ReductionClassifier(chain, random_state=0).fit(features, labels)
    predicted, scores = model.predict(features), model.decision_function(features)
    top = model.predict_top(features, 2)
    assert np.isfinite(scores).all()
    assert (model.classes_[scores.argmax(axis=1)] == predicted).all()
    assert (top[:, 0] == predicted).all()
    assert [model.predict(row[None])[0] for row in features[:5]] == predicted[:5].tolist()
    assert (model.predict(features, allowed=np.ones((60, 5))) == predicted).all()
    assert (
        model.predict(features, allowed=model.classes_ != predicted[:, None]) == top[:, 1]
    ).all()
    assert set(model.predict(features, allowed=[[0, 0, 0, 1, 0]] * 60)) == {"d"}
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(features)
        assert probabilities.min() >= 0
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    estimates = chain.startswith(("LabelTree", "OneHot", "ProbabilityTree"))
    assert hasattr(model, "predict_proba") == estimates


def test_multilabel_data_stay_sparse_and_constant_labels_stay_constant():
    Y = sparse.csr_matrix(np.column_stack([X, np.zeros(30), np.ones(30)]))
    model = rd.MultilabelClassifier(estimator=LogisticRegression()).fit(sparse.csr_matrix(X), Y)
    predicted = model.predict(sparse.csr_matrix(X))
    assert sparse.issparse(predicted)
    assert (predicted != Y).nnz == 0
    assert model.decision_function(X)[:, 3:].tolist() == [[0, 1]] * 30
    assert model.predict_top(np.eye(3), 2).tolist() == [[4, 0], [4, 1], [4, 2]]


FRAME = pd.DataFrame(
    {
        "colour": ["red", None, "blue"] * 10,
        "size": [1.0, 2.0, np.nan] * 10,
        "seen": pd.to_datetime(["2020-01-01", "2020-01-02", None] * 10),
    }
)


def test_a_learner_gets_the_frame_or_the_documents_as_they_are():
    learner = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["colour"])), LogisticRegression()
    )
    model = rd.ReductionClassifier("FilterTree ∘ Costing", learner).fit(FRAME, CLASS)
    assert model.score(FRAME, CLASS) == 1
    documents = ["red wine", "green tea", "blue cheese"] * 10
    model = rd.ReductionClassifier(estimator=make_pipeline(CountVectorizer(), LogisticRegression()))
    assert model.fit(documents, CLASS).predict(["more tea"]).tolist() == [1]


def test_the_built_in_learners_take_text_dates_and_gaps():
    model = rd.ReductionClassifier().fit(FRAME, CLASS)
    assert model.score(FRAME, CLASS) == 1
    assert model.predict(FRAME.iloc[[2]].assign(colour="never seen")).tolist() == [2]
    with pytest.raises(rd.RowError, match="row 0, column 'size': 'large' is not a"):
        model.predict(FRAME.assign(size="large"))
    assert model.score(FRAME[["size", "colour", "seen"]], CLASS) == 1


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (rd.CostSensitiveClassifier(), [[0, 1, 1], [0, np.nan, 1]], "row 1, column 1: .* nan"),
        (rd.CostSensitiveClassifier(), [[0, np.inf], [0, 1]], "row 0, column 1: .* to forbid"),
        (rd.CostSensitiveClassifier(), [[0, 1], ["oops", 1]], "row 1, column 0: .*'oops'"),
        (rd.CostSensitiveClassifier(), pd.DataFrame({"a": 0, "b": [1, None]}), "1, column 'b'"),
        (rd.CostSensitiveClassifier(), [[0, 1], [1]], "same number of columns"),
        (rd.CostSensitiveClassifier(), [0, 1], "set cost_table"),
        (rd.CostSensitiveClassifier(cost_table=np.eye(3)), [0, 1], "y has 2 classes"),
        (rd.ReductionClassifier(), ["a", None], "row 1: y is missing"),
        (rd.ReductionClassifier(), [0, 1, 1], "X has 2 rows, but y has 3"),
        (rd.ReductionClassifier("OffsetTree"), [0, 1], "takes partial-label .* holds classes"),
        (rd.ReductionClassifier("OneHot"), [0, 1], "ends in a vector-regression problem"),
        (rd.ReductionClassifier(estimator="logstic"), [0, 1], "did you mean 'logistic'"),
        (rd.ReductionClassifier(estimator=LogisticRegression), [0, 1], "an instance"),
        (rd.MultilabelClassifier(), [[0, 2], [1, 0]], "row 0, column 1: y is 2"),
        (rd.ReductionRegressor("Probing ∘ Costing"), np.eye(2), "put OutputCode first"),
    ],
)
def test_bad_input_names_its_cause(model, y, message):
    with pytest.raises(rd.InputError, match=message):
        model.fit(np.eye(2), y)


def test_a_row_that_allows_nothing():
    with pytest.raises(rd.RowError, match="row 1: 0 choices are allowed"):
        rd.ReductionClassifier().fit(X, CLASS).predict(X[:2], allowed=[[1, 0, 0], [0, 0, 0]])


def test_a_stray_word_among_numbers_is_a_gap_or_an_error():
    model = rd.ReductionClassifier().fit(pd.DataFrame({"age": [*range(29), "n/a"]}), CLASS)
    assert model.encoder_.schema.types == {"age": "number"}
    frame = pd.DataFrame({"age": [*range(29), "old"]})
    with pytest.raises(rd.RowError, match="row 29, column 'age': 'old'"):
        rd.ReductionClassifier().fit(frame, CLASS)


def test_a_chain_that_lacks_its_first_link():
    with pytest.raises(rd.ChainError, match="put OneHot first"):
        rd.ReductionClassifier("OutputCode").fit(X, CLASS)


def test_a_column_of_true_beside_1_holds_numbers():
    y = np.arange(40) % 2
    frame = pd.DataFrame({"flag": pd.Series([*map(bool, y[:20]), *y[20:].tolist()], dtype=object)})
    assert rd.ReductionClassifier().fit(frame, y).score(pd.DataFrame({"flag": y}), y) == 1


def test_lists_of_labels_are_refused_with_the_way_out():
    with pytest.raises(rd.InputError, match=r"row 0.*\['a', 'b'\].*MultiLabelBinarizer"):
        rd.MultilabelClassifier().fit(X[:2], pd.Series([["a", "b"], ["c"]]))


def test_targets_that_share_some_names_are_not_matched_by_position():
    Y = pd.DataFrame(X[:, :2] / 2, columns=["a", "b"])
    with pytest.raises(rd.InputError, match=r"\['b', 'c'\], not \['a', 'b'\]"):
        rd.ReductionRegressor().fit(X, Y).partial_fit(X, Y.set_axis(["b", "c"], axis=1))


def test_ordered_classes_keep_their_spelling_across_a_gap():
    y = np.array(["1", "2", "10"])[CLASS]
    assert rd.Model(loss="absolute").fit(X, y).predict(X).tolist() == y.tolist()


def test_a_seed_out_of_range_is_refused_by_name():
    with pytest.raises(rd.InputError, match="random_state"):
        rd.Bandit([1, 2], random_state=-1)


def test_candidates_problems_need_candidates():
    with pytest.raises(rd.InputError, match=r"rd\.Candidates"):
        rd.Model(source="candidate-label").fit(X, rd.feedback(CLASS, CLASS, 1 / 3))

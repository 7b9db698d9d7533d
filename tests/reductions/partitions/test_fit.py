"""Partitions give the model of the whole data."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask import delayed
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import accuracy_score, r2_score
from sklearn.tree import DecisionTreeRegressor

import reductions as rd
from reductions.data.dask_partitions import as_partitions
from reductions.data.encoder import Encoder

TREE = "OffsetTree @ Costing"


def policy(chain=TREE):
    return rd.PolicyLearner(chain, "ridge", random_state=0)


def answers(model, X):
    has_scores = hasattr(model, "decision_function") and not hasattr(model, "action_range_")
    return (model.decision_function if has_scores else model.predict)(X)


def assert_same(model, X, y, parts_X, parts_y, weights=(None, None)):
    whole = clone(model).fit(X, y, weights[0])
    parted = clone(model).fit(parts_X, parts_y, weights[1])
    assert_array_equal(getattr(parted, "classes_", 0), getattr(whole, "classes_", 0))
    assert_allclose(answers(parted, X), answers(whole, X), atol=1e-7)
    return parted


def test_the_offset_tree_on_a_log_sorted_by_action_with_empty_partitions(cut, logged):
    X, y = logged()
    assert_same(policy(), X, y, cut(X, 0, 50, 50, 51, 400), cut(y, 0, 50, 50, 51, 400))


@pytest.mark.slow
def test_outcomes_and_weights_may_be_cut_elsewhere_or_be_in_memory(cut, logged):
    X, y = logged()
    weight = np.random.default_rng(0).random(len(X)) * (np.arange(len(X)) // 100 != 2)
    model, parts = policy("PartialRegression"), cut(X, 200, 300, 300)
    assert_same(model, X, y, parts, cut(y, 10, 590), (weight, da.from_array(weight, 170)))
    packed = rd.feedback(y["action"], y["reward"], y["propensity"])
    assert_same(model, X, y, parts, packed, (weight, weight.tolist()))


@pytest.mark.slow
def test_arrays_with_unknown_chunks_and_sparse_ones(cut, logged):
    X, y = logged()
    model, labels = rd.ReductionClassifier("OneAgainstAll", "ridge"), y["action"].tolist()
    assert_same(model, X.to_numpy(), labels, cut(X, 100).to_dask_array(), labels)
    array = da.from_array(X.to_numpy(), (250, 3))
    assert_same(model, X.to_numpy(), labels, array, labels)
    matrix = sparse.csr_matrix(X.to_numpy())
    assert_same(
        model, matrix, labels, array.rechunk((250, 4)).map_blocks(sparse.csr_matrix), labels
    )


@pytest.mark.slow
def test_masks_and_densities(cut, logged):
    X, y = logged()
    lists = y.assign(
        allowed=[[a, "offer 9"] if a < "offer 2" else [a, "offer 0"] for a in y.action]
    )
    with pytest.warns(rd.ReductionsWarning, match="never took .'offer 9'"):
        assert_same(policy("PartialRegression"), X, lists, cut(X, 100), cut(lists, 100))
    dose = np.sort(np.random.default_rng(0).uniform(0, 4, len(X)))
    doses = pd.DataFrame({"action": dose, "reward": -abs(dose - 2 - X["w"]), "density": 0.25})
    parted = assert_same(policy(None), X, doses, cut(X, 100), cut(doses, 100))
    assert parted.action_range_ == (dose[0], dose[-1])


@pytest.mark.parametrize("scaled", [False, True])
def test_the_encoder_is_that_of_the_whole_though_no_part_shows_the_types(scaled):
    parts = [
        {"code": [1, 2], "age": [None, None], "day": ["01/02/2024", "03/02/2024"], "at": np.nan},
        {"code": ["2", "x"], "age": [30.0, 50.0], "day": ["25/12/2025", None], "at": ["a", "b"]},
        {"code": [np.nan, 7.0], "age": [1, 3], "day": [np.nan, np.nan], "at": ["b", None]},
    ]
    frames = [pd.DataFrame(part) for part in parts]
    X = dd.from_delayed([*map(delayed, frames)], meta=frames[1], verify_meta=False)
    data = as_partitions(X, None)
    blank = Encoder(needs_scaling=scaled)
    found, _ = blank.learned(data, data.total(lambda batch: blank.survey(batch.X)))
    code, age, day, at = found.columns
    assert (code.categories, code.flags_gaps, at.categories) == (
        ("1", "2", "7", "x"),
        True,
        ("a", "b"),
    )
    assert (age.mean, age.flags_gaps, found.schema.day_first, day.has_months) == (
        21,
        True,
        True,
        True,
    )
    whole = pd.concat(frames)
    assert_allclose(found.transform(whole), blank.fit(whole)[1], atol=1e-9)


@pytest.mark.slow
def test_words_and_many_categories_are_counted_over_all_parts(cut):
    rng, words = np.random.default_rng(0), np.array([f"w{n}" for n in range(300)])
    X = pd.DataFrame({"note": [" ".join(rng.choice(words, 4)) for _ in range(900)]})
    X["shop"] = [f"s{n % 450}" for n in range(900)]  # Each is seen once in a part.
    y = X["note"].str.contains("w1").astype(float)
    model = rd.ReductionRegressor(estimator="ridge")
    whole, parted = clone(model).fit(X, y), model.fit(cut(X, 450), y)
    assert len(parted.encoder_.columns[1].categories) == 450
    assert_allclose(parted.encoder_.transform(X).toarray(), whole.encoder_.transform(X).toarray())
    assert_allclose(parted.predict(X), whole.predict(X), atol=1e-3)


def test_the_model_saves_and_goes_on_learning(cut, logged, tmp_path):
    X, y = logged()
    model = policy("PartialRegression").fit(cut(X[::2], 100), y[::2])
    rd.save(model, tmp_path / "m")
    model = rd.load(tmp_path / "m").partial_fit(X[1::2], y[1::2])
    assert_allclose(answers(model, X), answers(policy("PartialRegression").fit(X, y), X), atol=1e-8)


def test_predictions_are_lazy(cut, logged):
    X, y = logged()
    model, read = policy().fit(X, y), []
    parts = cut(X, 100, 100).map_partitions(lambda part: read.append(1) or part, meta=X[:0])
    predicted, scores = model.predict(parts), model.decision_function(parts)
    assert not read
    assert_array_equal(predicted.compute(), model.predict(X))
    assert_array_equal(scores.compute(), model.decision_function(X))
    allowed = np.tile([True, False, True, False], (len(X), 1))
    masked = model.predict(parts, allowed=allowed).compute()
    assert_array_equal(masked, model.predict(X, allowed=allowed))


def test_scores_are_those_of_all_the_rows(cut, logged):
    X, y = logged()
    weight, parts = np.arange(600) // 100 % 3, cut(X, 100, 100, 450)  # The first part has none.
    noisy = X + np.random.default_rng(1).normal(size=X.shape)

    def mean_cost(costs, chosen, sample_weight):
        return -np.average([costs.at[each] for each in enumerate(chosen)], weights=sample_weight)

    for face, target, measure in [
        (rd.ReductionClassifier, y["action"], accuracy_score),
        (rd.MultilabelClassifier, 1 * (noisy > 0), accuracy_score),
        (rd.CostSensitiveClassifier, abs(noisy), mean_cost),
        (rd.ReductionRegressor, 1e6 + noisy["x"], r2_score),
        (rd.ReductionRegressor, noisy.assign(z=2.0), r2_score),
    ]:
        model = face(estimator="ridge").fit(X, target)
        expected = measure(target, model.predict(X), sample_weight=weight)
        assert model.score(X, target, weight) == pytest.approx(expected)
        assert model.score(parts, cut(target, 300), weight) == pytest.approx(expected)
        with pytest.raises(rd.InputError, match="every sample weight is zero"):
            model.score(parts, target, 0 * weight)


def test_label_sets_are_scored_by_their_names(logged):
    X = logged()[0]
    model = rd.MultilabelClassifier(estimator="ridge").fit(X, y := 1 * (X > 0))
    assert model.score(X, y[[*"zyxw"]]) == accuracy_score(y, model.predict(X))


@pytest.mark.slow
def test_surrogate_losses(cut, logged):
    X, y = logged()
    model = rd.ReductionClassifier("AllPairs @ LogisticLoss", "logistic")
    whole, parted = clone(model).fit(X, y["action"]), model.fit(cut(X, 100, 400), y["action"])
    assert (parted.predict(X) == whole.predict(X)).mean() > 0.99
    with pytest.raises(rd.InputError, match=r"'svm'.*needs all its rows"):
        rd.ReductionClassifier("AllPairs @ HingeLoss", "svm").fit(cut(X, 100), y["action"])
    with pytest.raises(rd.ChainError, match="hinge"):
        rd.ReductionClassifier("AllPairs @ HingeLoss", "ridge").fit(cut(X, 100), y["action"])


def test_mistakes_are_named(cut, logged):
    X, y = logged()
    parts, bad = cut(X, 100, 300), y.copy()
    bad.loc[107, "propensity"] = 0
    with pytest.raises(rd.InputError, match="partition 1, row 7: the propensity is 0"):
        policy().fit(parts, bad)
    with pytest.raises(
        rd.InputError, match=r"partition 2, row 5, column 'x': 'inf' is not a finite"
    ):
        policy().fit(cut(X.assign(x=np.where(X.index == 305, np.inf, 0)), 100, 300), y)
    with pytest.raises(rd.InputError, match="X has 600 rows, but y has 599"):
        policy().fit(parts, cut(y[1:], 5))
    with pytest.raises(rd.InputError, match="same rows in different orders"):
        policy().fit(
            cut(X.set_axis([f"r{n}" for n in X.index])),
            cut(y.set_axis([f"r{n}" for n in X.index])[::-1]),
        )
    with pytest.raises(rd.InputError, match="X has no rows"):
        policy().fit(cut(X[:0]), y[:0])


@pytest.mark.parametrize(
    ("estimator", "propensity", "named"),
    [
        (None, 0.25, "automatic choice"),
        (DecisionTreeRegressor(), 0.25, "DecisionTreeRegressor"),
        ("forest", 0.25, "'forest'"),
        ("ridge", "estimate", "estimating propensities"),
    ],
)
def test_what_needs_all_rows_says_so(cut, logged, estimator, propensity, named):
    X, y = logged()
    with pytest.raises(rd.InputError, match=rf"{named}.*rd\.sample_rows"):
        rd.PolicyLearner(estimator=estimator).fit(cut(X, 100), y.assign(propensity=propensity))


def test_a_sample_is_seeded_even_and_keeps_rows_together(cut, logged):
    X, y = logged(3000)
    parts = cut(X, 100, 2500), cut(y, 1500)
    drawn, outcomes = rd.sample_rows(*parts, 600, random_state=1)
    assert drawn.index.is_unique
    assert drawn.equals(X.loc[drawn.index])
    assert outcomes.equals(y.loc[drawn.index])
    assert_allclose(np.histogram(drawn.index, [0, 100, 2500, 3000])[0], [20, 480, 100], atol=25)
    assert drawn.equals(rd.sample_rows(*parts, 600, random_state=1)[0])
    assert not drawn.equals(rd.sample_rows(*parts, 600, random_state=2)[0])

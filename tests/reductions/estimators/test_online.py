"""partial_fit, against one fit on all the rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge, SGDClassifier
from sklearn.preprocessing import scale

import reductions as rd
from reductions.plugins.learners import Ridge as OurRidge

rng = np.random.default_rng(0)
N = 240
X = rng.normal([0, 50, 0], size=(N, 3))
CLASS = np.array(list("dbca"))[((X - [0, 50, 0]) @ rng.normal(size=(3, 4))).argmax(axis=1)]
ACTION = rng.choice(list("abcd"), N)
LOG = rd.feedback(ACTION, ACTION == CLASS, 0.25)
COSTS = rng.random((N, 3)) + X[:, [0, 2, 0]] * [1, 1, -1]
LABELS = (X[:, [0, 2, 0, 2]] > [0, 0, 1, 1.5]).astype(int)
CUTS = [1, 2, 3, 40, 41, 170]

CLASSIFIERS = ["AllPairs", "OneAgainstAll", "ECOC", "PlainTree", "ProbabilityTree"]
CLASSIFIERS += ["OneHot @ OutputCode", "OneHot @ OutputCode(code='hadamard')", "CostRegression"]
POLICIES = ["PartialRegression", "PartialRegression(weighted=True)"]
POLICIES += ["InversePropensity @ CostRegression", "ImportanceWeighting @ Costing @ AllPairs"]
CASES = [
    *((rd.ReductionClassifier, chain, CLASS) for chain in CLASSIFIERS),
    *((rd.PolicyLearner, chain, LOG) for chain in POLICIES),
    (rd.CostSensitiveClassifier, "CostGapAllPairs @ Costing", COSTS),
    (rd.MultilabelClassifier, "OutputCode", LABELS),
]
cases = pytest.mark.parametrize(("face", "chain", "y"), CASES, ids=[each[1] for each in CASES])


def in_batches(model, X, y, cuts=CUTS, weight=None, **options):
    for rows in np.split(np.arange(len(y)), cuts):
        part = X.iloc[rows] if hasattr(X, "iloc") else X[rows]
        model.partial_fit(part, y[rows], None if weight is None else weight[rows], **options)
    return model


def same(one, other, X=X):
    assert one.classes_.tolist() == other.classes_.tolist()
    np.testing.assert_allclose(one.decision_function(X), other.decision_function(X), atol=1e-6)


@cases
def test_any_split_gives_one_fit_though_choices_come_late(face, chain, y):
    weight = np.random.default_rng(1).integers(1, 9, N)
    whole = face(chain, "ridge").fit(X, y, weight)
    same(in_batches(face(chain, "ridge"), X, y, weight=weight), whole)


@pytest.mark.parametrize(("face", "chain", "y"), CASES[:-2], ids=[c[1] for c in CASES[:-2]])
def test_rows_sorted_by_choice_give_one_fit(face, chain, y):
    order = np.argsort(CLASS if y is CLASS else ACTION)[::-1]
    online = in_batches(face(chain, "ridge"), X[order], y[order], [30, 90, 150, 200])
    same(online, face(chain, "ridge").fit(X, y))


@pytest.mark.parametrize("chain", ["AllPairs", "OneHot @ OutputCode"])
def test_a_saved_fit_goes_on_and_learns_a_new_class(chain, tmp_path):
    old = CLASS != "b"
    rd.save(rd.ReductionClassifier(chain, "ridge").fit(X[old], CLASS[old]), tmp_path / "m")
    updated = rd.load(tmp_path / "m").partial_fit(X[~old], CLASS[~old])
    same(updated, rd.ReductionClassifier(chain, "ridge").fit(X, CLASS))


def test_new_categories_get_features():
    city = np.array(["Oslo"] * 60 + ["Rome", "Oslo"] * 60 + ["Bern", None, "Rome"] * 20)
    frame = pd.DataFrame({"city": city, "x": X[:, 0]})
    online = in_batches(rd.PolicyLearner(estimator="ridge"), frame, LOG)
    same(online, rd.PolicyLearner(estimator="ridge").fit(frame, LOG), frame)


@pytest.mark.parametrize("learner", ["ridge", "kernel"])
def test_candidates_update_and_take_new_categories(learner):
    items = pd.DataFrame({"colour": ["red", "red", "blue", "teal"], "size": [1, 2, 3, 1]})
    users = pd.DataFrame({"city": ["Oslo"] * 100 + ["Rome", "Oslo"] * 70, "x": X[:, 0]})
    offered = [[0, 1]] * 50 + [[0, 1, 2]] * 100 + [[3, 2, 1]] * 90
    rows = rd.Candidates(users, items, offered)
    y = rd.feedback([each[i % len(each)] for i, each in enumerate(offered)], X[:, 2], 1 / 3)
    online = in_batches(rd.PolicyLearner(estimator=learner), rows, y)
    whole = rd.PolicyLearner(estimator=learner).fit(rows, y).decision_function(rows)
    np.testing.assert_allclose(online.decision_function(rows), whole, atol=1e-6)


def test_a_new_action_among_many_sparse_features_leaves_the_others_alone():
    wide = sparse.random(N, 3000, density=0.003, random_state=0, format="csr")
    order = np.argsort(ACTION == "b", kind="stable")
    online = in_batches(rd.PolicyLearner(estimator="ridge"), wide[order], LOG[order], [90, 200])
    same(online, rd.PolicyLearner(estimator="ridge").fit(wide, LOG), wide)


def test_new_subproblems_without_a_history_are_refused():
    wide = sparse.random(N, 3000, density=0.003, random_state=0, format="csr")
    model = rd.ReductionClassifier("AllPairs", "ridge").partial_fit(wide[:4], list("abab"))
    with pytest.raises(rd.ChainError, match="need the earlier rows"):
        model.partial_fit(wide[4:6], list("ca"))


def test_old_rows_fade_by_their_age():
    y = X[:, 0] * np.where(np.arange(N) < 150, 1, -1)
    model = rd.ReductionRegressor(estimator=OurRidge(alpha=1e-9))
    expected = Ridge(alpha=1e-9).fit(X, y, 0.5 ** (np.arange(N)[::-1] / 20)).predict(X)
    np.testing.assert_allclose(
        in_batches(model, X, y, half_life=20).predict(X), expected, atol=1e-6
    )


def test_a_failed_update_changes_nothing():
    model = rd.ReductionRegressor("Probing @ Costing", "ridge").fit(X, X[:, 0])
    before = pickle.dumps(model)
    with pytest.raises(rd.RowError, match=r"row 1: the target is 99.*limits"):
        model.partial_fit(X[:2], [0, 99])
    assert pickle.dumps(model) == before
    fresh = rd.ReductionClassifier()
    with pytest.raises(rd.InputError, match="X has 3 rows, but y has 2"):
        fresh.partial_fit(X[:3], ["a", "b"])
    assert vars(fresh) == vars(rd.ReductionClassifier())


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (rd.ReductionClassifier(estimator="forest"), CLASS, "'forest' needs all its rows"),
        (rd.ReductionRegressor(estimator=Ridge()), X[:, 0], "Ridge needs all its rows"),
        (rd.PolicyLearner(), LOG, "the automatic choice needs all its rows"),
    ],
)
def test_learners_that_cannot_update_are_refused_by_name(model, y, cause):
    with pytest.raises(rd.ChainError, match=cause):
        model.partial_fit(X, y)


def test_a_link_with_features_of_its_own_refuses_a_new_action():
    model = rd.PolicyLearner("PartialRegression(single=True)", "ridge")
    model.partial_fit(X[ACTION != "a"], LOG[ACTION != "a"])
    with pytest.raises(rd.ChainError, match="builds features of its own"):
        model.partial_fit(X, LOG)


def test_a_label_that_fit_took_for_constant_is_not_lost():
    never = LABELS[:, 3] == 0
    usual = rd.MultilabelClassifier(estimator="ridge").fit(X[never], LABELS[never])
    expected = Ridge().fit(scale(X), LABELS).predict(scale(X))
    usual.partial_fit(X[~never], LABELS[~never])
    np.testing.assert_allclose(usual.decision_function(X), expected, atol=1e-9)
    model = rd.MultilabelClassifier("OutputCode", "ridge").fit(X[never], LABELS[never])
    with pytest.raises(rd.RowError, match=r"column 3.*fix_constant=False"):
        model.partial_fit(X, LABELS)


@pytest.mark.parametrize("learner", ["linear", "kernel", SGDClassifier(random_state=0)], ids=str)
def test_other_learners_learn_classes_that_come_late(learner):
    centred, order = X - [0, 50, 0], np.argsort(CLASS == "b", kind="stable")
    model = in_batches(
        rd.ReductionClassifier(estimator=learner), centred[order], CLASS[order], [100]
    )
    for _ in range(3):
        model.partial_fit(centred, CLASS)
    assert model.score(centred, CLASS) > 0.85
    assert "b" in model.predict(centred)


@pytest.mark.slow
@pytest.mark.parametrize(
    "chain",
    [
        "OffsetTree(offset='mean') @ Costing",
        "DoublyRobust @ FilterTree @ Costing",
        "Centering @ OffsetTree @ Costing",
    ],
)
def test_trees_come_within_a_tenth_of_the_batch_regret(chain):
    regrets = np.zeros(2)
    for seed in range(3):
        rng = np.random.default_rng(seed)
        rows, action = rng.normal(size=(6000, 5)), rng.integers(8, size=6000)
        mean = 1 / (1 + np.exp(-rows @ rng.normal(size=(5, 8))))
        y = rd.feedback(action, rng.random(6000) < mean[np.arange(6000), action], 1 / 8)
        whole = rd.PolicyLearner(chain, "ridge", random_state=0).fit(rows, y)
        online = rd.PolicyLearner(chain, "ridge", random_state=0)
        in_batches(online, rows, y, np.arange(500, 6000, 500))
        earned = [mean[np.arange(6000), each.predict(rows)].mean() for each in (whole, online)]
        regrets += mean.max(axis=1).mean() - np.array(earned)
    assert regrets[1] < 1.1 * regrets[0]


@pytest.mark.parametrize("change", [{"chain": "OneAgainstAll"}, {"estimator": "logistic"}])
def test_another_chain_or_learner_cannot_go_on_from_this_one(change):
    model = rd.ReductionClassifier("AllPairs", "ridge").fit(X, CLASS).set_params(**change)
    with pytest.raises(rd.ChainError, match="learned as AllPairs with Ridge"):
        model.partial_fit(X, CLASS)


def test_links_that_fit_models_take_a_new_action():
    policy = rd.PolicyLearner(
        "Centering(model='ridge') @ DoublyRobust @ FilterTree @ Costing", "ridge"
    )
    policy.partial_fit(X[ACTION != "a"], LOG[ACTION != "a"])
    policy.partial_fit(X, rd.feedback(ACTION, 9.0 * (ACTION == "a"), 0.25))
    assert (policy.predict(X) == "a").mean() > 0.9


def test_daily_batches_learn_weekdays_and_gaps_that_come_late():
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(N) // 8, "D")
    frame = pd.DataFrame(
        {"day": day, "v": np.where((X[:, 0] > 0) & (np.arange(N) > 20), np.nan, 1)}
    )
    y = rd.feedback(ACTION, (ACTION == "a") * (day.day_of_week > 4) + frame["v"].isna(), 0.25)
    online = in_batches(rd.PolicyLearner(estimator="ridge"), frame, y, np.arange(8, N, 8))
    same(online, rd.PolicyLearner(estimator="ridge").fit(frame, y), frame)


def test_an_action_ranks_last_until_it_is_tried():
    policy, rows = rd.PolicyLearner(estimator="ridge"), np.zeros((4, 1))
    policy.partial_fit(
        rows, rd.feedback([0, 1] * 2, cost=[10, 9] * 2, propensity=0.5), classes=[0, 1, 2]
    )
    assert policy.predict_top(rows[:1], 3).tolist() == [[1, 0, 2]]
    assert policy.predict(rows[:2], allowed=[[0, 2], [2]]).tolist() == [0, 2]
    assert policy.partial_fit(rows[:1], rd.feedback([2], [-1], 0.5)).predict(rows[:1]) == 2


@pytest.mark.parametrize("blank", [None, np.nan])
def test_a_blank_column_may_turn_out_to_be_text(blank):
    city = np.where(np.arange(N) % 7 == 0, None, np.where(X[:, 2] > 0, "Oslo", "Rome"))
    city[:40] = None
    frame, y = pd.DataFrame({"x": X[:, 0], "city": city}), X[:, 0] + 2 * (city == "Oslo")
    model = rd.ReductionRegressor(estimator="ridge").fit(frame[:40].assign(city=blank), y[:40])
    in_batches(model, frame[40:], y[40:])
    flags = np.column_stack([scale(X[:, 0]), city == "Oslo", city == "Rome", pd.isna(city)])
    expected = Ridge().fit(flags, y).predict(flags)
    np.testing.assert_allclose(model.predict(frame), expected, atol=1e-9)
    assert model.predict(frame.iloc[-1].to_dict()) == pytest.approx(expected[-1])


def test_categories_may_keep_coming_in_several_columns():
    row = np.arange(N)
    frame = pd.DataFrame({"user": row // 9, "item": row // 20}).map("#{}".format)
    frame.loc[100::13, "user"] = None
    flags = pd.get_dummies(frame, dummy_na=True)
    model = in_batches(rd.ReductionRegressor(estimator="ridge"), frame, X[:, 0], row[15::15])
    expected = Ridge().fit(flags, X[:, 0]).predict(flags)
    np.testing.assert_allclose(model.predict(frame), expected, atol=1e-9)


@pytest.mark.parametrize("first", [10, 40])
def test_free_text_is_learned_however_small_the_first_batch(first):
    late = np.arange(600) % 2
    frame = pd.DataFrame({"note": [f"call {i} was {('early', 'late')[i % 2]}" for i in range(600)]})
    model = in_batches(rd.ReductionClassifier(), frame[:400], late[:400], [first, 200])
    assert model.score(frame[400:], late[400:]) == 1


def test_a_regressors_targets_are_matched_by_name():
    y = pd.DataFrame({"up": X[:, 0], "down": -X[:, 0]})
    model = rd.ReductionRegressor(estimator="ridge").fit(X[:99], y[:99])
    model.partial_fit(X[99:], y[["down", "up"]][99:])
    expected = Ridge().fit(scale(X), y).predict(scale(X))
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-9)
    assert model.score(X, y[["down", "up"]]) > 0.99


def test_an_action_that_was_named_before_it_could_be_taken_is_refused():
    early = ACTION != "a"
    model = rd.PolicyLearner("DoublyRobust @ CostRegression", "ridge")
    model.partial_fit(X[early], LOG[early], classes=[*"abcd"])
    with pytest.raises(rd.InputError, match="'a' had been named, but none of the earlier rows"):
        model.partial_fit(X, LOG)


@pytest.mark.parametrize("most", [5000, 200])
def test_a_kernel_learns_rings_that_come_one_after_another(most, monkeypatch, tmp_path):
    monkeypatch.setattr("reductions.model.growth._MOST_SAMPLED", most)
    X = np.random.default_rng(0).uniform(-1, 1, size=(900, 2))
    y = np.digitize(-np.hypot(*X.T), [-0.9, -0.6])
    whole, model = (rd.ReductionClassifier("AllPairs", "kernel") for _ in range(2))
    for ring in (2, 0, 1):
        rows = np.flatnonzero(y[:450] == ring)
        rd.save(model.partial_fit(X[rows], y[rows]), tmp_path / "m")
        model = rd.load(tmp_path / "m")
    best = whole.fit(X[:450], y[:450]).score(X[450:], y[450:])
    assert model.score(X[450:], y[450:]) == pytest.approx(best, abs=0.02)

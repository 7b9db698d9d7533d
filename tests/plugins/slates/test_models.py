"""Slates through every door of a model."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import reductions as rd

NAMES = np.array([*"abcde"])
PROPENSITY = [1 / 5, 1 / 4, 1 / 3]
both_rewards = pytest.mark.parametrize("is_one", [False, True], ids=["by-slot", "one"])


def gains(X):
    """By row, slot and action. It is linear in the features."""
    weights = np.random.default_rng(1).normal(size=(3, 3, 5))
    return np.einsum("nd,dja->nja", np.column_stack([np.ones(len(X)), X[:, :2]]), weights)


def log(n=600, is_one=False, seed=0, k=5):
    rng = np.random.default_rng(seed)
    X, slate = rng.normal(size=(n, 2)), rng.random((n, k)).argsort(axis=1)[:, :3]
    reward = np.take_along_axis(gains(X), slate[..., None], 2)[..., 0]
    y = {"action": NAMES[-k:][slate], "reward": reward.sum(axis=1) if is_one else reward}
    return X, y | {"propensity": np.tile(1 / (k - np.arange(3)), (n, 1))}


def regret(X, slates):
    from scipy.optimize import linear_sum_assignment

    pairs = zip(gains(X), NAMES.searchsorted(slates), strict=True)
    return np.mean([g[linear_sum_assignment(-g)].sum() - g[range(3), s].sum() for g, s in pairs])


@both_rewards
@pytest.mark.parametrize("form", ["array", "frame", "sparse", "candidates"])
def test_it_learns_and_is_saved(is_one, form, tmp_path):
    X, y = log(2000, is_one)
    given = {
        "array": X,
        "frame": pd.DataFrame(X, columns=["u", "v"]).assign(city="Rome"),
        "sparse": sparse.csr_matrix(X),
        "candidates": rd.Candidates(X, pd.DataFrame({"name": NAMES}, NAMES)),
    }[form]
    policy = rd.PolicyLearner(estimator="ridge").fit(given, rd.feedback(**y))
    slates = policy.predict(given[:100])
    assert regret(X[:100], slates) < 0.15  # A random slate's is 4.
    rd.save(policy, tmp_path / "model")
    assert (rd.load(tmp_path / "model").predict(given[:100]) == slates).all()


@pytest.mark.slow
@both_rewards
@pytest.mark.parametrize("estimator", [None, "boosting"])
@pytest.mark.parametrize("has_candidates", [False, True])
def test_other_learners(is_one, estimator, has_candidates, tmp_path):
    X, y = log(1500, is_one)
    given = rd.Candidates(X, pd.DataFrame({"name": NAMES}, NAMES)) if has_candidates else X
    model = rd.Model(estimator=estimator, random_state=0).fit(given, y)
    rd.save(model, tmp_path / "model")
    lost = regret(X[:100], rd.load(tmp_path / "model").predict(given[:100]))
    assert lost < (0.15 if estimator is None else 0.5 * regret(X[:100], y["action"][:100]))


@both_rewards
def test_updates_and_partitions_learn_what_one_fit_does(is_one):
    da = pytest.importorskip("dask.array")
    X, y = log(300, is_one)
    whole = rd.Model(estimator="ridge").fit(X, y)
    online = rd.Model(estimator="ridge")
    for rows in np.split(np.arange(300), [40, 41]):
        online.partial_fit(X[rows], {name: each[rows] for name, each in y.items()})
    lazy = da.from_array(X, chunks=(100, 2))
    in_parts = rd.Model(estimator="ridge").fit(
        lazy, {n: da.from_array(c, 70) for n, c in y.items()}
    )
    for scores in (online.decision_function(X), in_parts.decision_function(lazy).compute()):
        np.testing.assert_allclose(scores, whole.decision_function(X), atol=1e-6)
    assert (in_parts.predict(lazy).compute() == whole.predict(X)).all()


@both_rewards
@pytest.mark.parametrize("interactions", [True, False])
@pytest.mark.parametrize("has_candidates", [False, True])
def test_updates_take_the_units_of_all_rows_so_far(is_one, interactions, has_candidates):
    X, y = log(90, is_one)
    X = X * np.linspace(1, 30, 90)[:, None] + 100
    if has_candidates:
        actions = np.random.default_rng(2).normal(size=(90, 5, 2)) * np.arange(90)[:, None, None]
        X, y = rd.Candidates(X, actions + 7), y | {"action": NAMES.searchsorted(y["action"])}
    link = (rd.AdditiveRegression if is_one else rd.SlotRegression)(interactions=interactions)
    whole, online = rd.Model(link, "ridge").fit(X, y), rd.Model(link, "ridge")
    for rows in slice(20), slice(20, 90):
        online.partial_fit(X[rows], {name: each[rows] for name, each in y.items()})
    np.testing.assert_allclose(online.decision_function(X), whole.decision_function(X), atol=1e-6)


@both_rewards
def test_an_update_may_bring_an_action_and_a_column(is_one):
    (X, y), (later, z) = log(200, is_one, k=4), log(200, is_one, seed=1)
    wider = pd.DataFrame(later, columns=["u", "v"]).assign(w=later[:, 0] > 0)
    first = pd.DataFrame(X, columns=["u", "v"])
    grown = rd.Model(estimator="ridge").partial_fit(first, y).partial_fit(wider, z)
    told = rd.Model(estimator="ridge", actions=grown.outcomes_.classes)
    told.partial_fit(first, y).partial_fit(wider, z)
    assert sorted(grown.outcomes_.classes) == [*NAMES]
    np.testing.assert_allclose(
        grown.decision_function(wider), told.decision_function(wider), atol=1e-6
    )


@both_rewards
def test_explain_gives_no_number_for_other_slates_than_the_models(is_one):
    found = rd.explain(rd.Model(estimator="ridge").fit(*log(60, is_one)))
    assert found.k == 5
    assert ("D" if is_one else "L") in found.to_dict()["bound_at_k"]


def test_a_row_is_scored_alike_alone_and_among_many():
    X, y = log(60, is_one=True)
    model = rd.Model(estimator="ridge").fit(X, y)
    assert model.decision_function(X)[:2] == pytest.approx(model.decision_function(X[:2]))


def test_an_action_that_was_never_shown_is_taken_last():
    X, y = log(100, k=4)
    policy = rd.PolicyLearner(estimator="ridge", actions=NAMES)
    with pytest.warns(rd.ReductionsWarning, match=r"never showed \['a'\]"):
        policy.fit(X, y | {"reward": y["reward"] - 100})
    assert "a" not in policy.predict(X)
    assert "a" in policy.predict(X[:1], allowed=[["a", "b", "c"]])


def test_masks_hold_in_learning_predicting_and_deciding():
    X, y = log(100)
    allowed = [[*row, "e"] if "e" not in row else [*row] for row in y["action"].tolist()]
    policy = rd.PolicyLearner(estimator="ridge").fit(X, y | {"allowed": allowed})
    with pytest.raises(rd.InputError, match="say what these allow"):
        policy.predict(X)
    for slates in (policy.predict(X, allowed=allowed), policy.decide(X, 1, allowed=allowed)[0]):
        assert all(
            {*s} <= {*own} and len({*s}) == 3 for s, own in zip(slates, allowed, strict=True)
        )
    by_slot = np.array([[[1, 0, 0, 0, 0], [0, 0, 0, 0, 0], [1, 0, 0, 1, 0]]])
    assert policy.predict(X[:1], allowed=by_slot).tolist() == [["a", None, "d"]]
    with pytest.raises(rd.RowError, match=r"row 1.*3 slots cannot be filled"):
        policy.predict(X[:2], allowed=[["a", "b", "c"], ["a", "b"]])
    with pytest.raises(rd.RowError, match=r"row 0.*allowed bars it"):
        policy.fit(X, y | {"allowed": [[*{*NAMES} - {y["action"][0, 2]}]] * 100})


@pytest.mark.parametrize("explorer", [None, "inverse-gap"])
def test_what_decide_gives_is_a_log(explorer):
    X, y = log(100)
    policy = rd.PolicyLearner(estimator="ridge").fit(X, y)
    slate, propensity, marginal = policy.decide(X, 0.5, explorer=explorer, random_state=0)
    if explorer is None:
        assert marginal == pytest.approx(0.1 + 0.5 * (slate == policy.predict(X)))
    assert propensity[:, 0] == pytest.approx(marginal[:, 0])
    policy.partial_fit(X, rd.feedback(slate, np.ones((100, 3)), propensity, marginal=marginal))
    assert policy.model_.outcomes_.rows == 200


def test_candidates_may_have_features_that_follow_the_row():
    rng = np.random.default_rng(0)
    affinity, items = rng.random((300, 4)), pd.DataFrame({"price": [1, 2, 3, 4, 5]}, NAMES)
    offered = NAMES[rng.random((300, 5)).argsort(axis=1)[:, :4]]
    X = rd.Candidates(np.ones((300, 1)), items, offered, offer_features=affinity[..., None])
    assert X[5:7].offered == offered[5:7].tolist()
    best = np.take_along_axis(offered, np.argsort(-affinity), 1)
    slates = rd.feedback(
        offered[:, :2], affinity[:, :2] * [2, 1], np.tile([1 / 4, 1 / 3], (300, 1))
    )
    single = rd.feedback(offered[:, 0], affinity[:, 0], 1 / 4)
    for y, wanted in ((slates, best[:, :2]), (single, best[:, 0])):
        policy = rd.PolicyLearner(estimator="ridge").fit(X, y)
        assert (policy.predict(X) == wanted).mean() > 0.9
        assert sorted(policy.classes_) == [*NAMES]
    with pytest.raises(rd.InputError, match="has 300 rows, but there are 1,200 offers"):
        rd.Candidates(np.ones((300, 1)), items, offered, offer_features=affinity)


def test_rows_may_lack_slots():
    y = rd.feedback([[3, 1], [1], [3.0, None]], [[1, 5], [4], [1, None]], [[0.5, 1], [0.5], [0.5]])
    assert y["action"].tolist() == [[3, 1], [1, None], [3, None]]
    assert y["reward"].tolist() == [[1, 5], [4, 0], [1, 0]]
    assert rd.Model(estimator="table").fit([[0]] * 3, y).predict([[0]]).tolist() == [[3, 1]]


HALVES = [[0.5, 0.5]] * 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"action": [[0, 1], [2, 2]]}, "row 1.*the action 2 twice"),
        ({"action": [[0, 1], [None, None]]}, "row 1.*the slate is empty"),
        ({"action": [[0, 1], [None, 2]]}, "row 1.*give marginal="),
        ({"action": [[0, 1], [0, 3]], "X": [[0, 1], [0, 2]]}, "row 1.*not among the row's cand"),
        ({"X": [[0, 1], [2]]}, "row 1.*the slate has 2 actions, but its list only 1"),
        ({"action": [0, 1]}, "a column for each slot"),
        ({"reward": [[1, 0], [np.nan, 0]]}, "row 1.*the reward"),
        ({"reward": [[1, 0, 0]] * 2}, r"shape \(2, 2\), but the reward has \(2, 3\)"),
        ({"reward": [1, 0, 0]}, r"2 actions, but reward has shape \(3,\)"),
        ({"propensity": [0.5, 0.5]}, r"the propensity has \(2,\)"),
        ({"propensity": [[0.5, 0.5], [0.5, 0]]}, "row 1.*above 0"),
        ({"propensity": "estimate"}, "cannot be estimated"),
        ({"marginal": 1.5}, "the marginal is 1.5"),
        ({"propensity": None, "marginal": 0.5, "reward": [1, 0]}, "give the propensity"),
    ],
)
def test_a_bad_log_is_refused(changes, message):
    y = {"action": [[0, 1], [2, 0]], "reward": [[1, 0], [0, 0]], "propensity": HALVES} | changes
    X = rd.Candidates([[0], [1]], np.eye(4), y.pop("X")) if "X" in y else [[0], [1]]
    with pytest.raises(rd.InputError, match=message):
        rd.PolicyLearner(estimator="ridge").fit(X, rd.feedback(**y))


def test_what_has_no_meaning_is_refused_by_name():
    X, y = log(60)
    policy, single = rd.PolicyLearner(estimator="ridge").fit(X, y), rd.feedback(["a"], [1], 0.5)
    for refused in (
        lambda: rd.PolicyLearner(estimator="rules").fit(X, y),
        lambda: rd.PolicyLearner("OffsetTree @ Costing").fit(X, y),
        lambda: rd.PolicyLearner("AdditiveRegression").fit(X, y),
        lambda: policy.predict_top(X, 2),
        lambda: policy.partial_fit(X[:1], single),
        lambda: policy.partial_fit(X, y | {"reward": np.ones(60)}),
    ):
        with pytest.raises(rd.InputError, match="slates"):
            refused()

import json

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import reductions as rd

TWO_ROWS = rd.feedback([0, 1], [1, 0], [0.25, 0.5])
METHODS = ["ips", "snips", "dm", "dr"]


def warns(result, text):
    return any(text in warning for warning in result.warnings)


@pytest.mark.parametrize("other", ["rest", "fit"])
def test_a_table_with_an_action_called_steps_is_no_pipeline(other):
    y = rd.feedback(["steps", other] * 50, [1, 0] * 50, 0.5)
    table = pd.DataFrame({"steps": [0.75] * 100, other: 0.25})
    assert rd.evaluate(table, None, y, "ips").value == pytest.approx(0.75)
    assert set(rd.allocate(table, None, {"steps": 0, other: 0}, budget=0)) == {"steps"}


@pytest.mark.parametrize(("method", "value"), [("ips", 2), ("snips", 2 / 3), ("dr", 2), ("dm", 0)])
def test_two_matched_rows(method, value):
    assert rd.evaluate([0, 1], None, TWO_ROWS, method, reward_model=0).value == pytest.approx(value)


def test_a_table_of_predicted_rewards():
    guess = [[0.5, 0.1], [0.3, 0.2]]
    # Row 0 matches: 0.5 + 4·(1 − 0.5). Row 1 does not: 0.3.
    assert rd.evaluate(0, None, TWO_ROWS, reward_model=guess).value == pytest.approx(1.4)
    assert rd.evaluate(0, None, TWO_ROWS, "dm", reward_model=guess).value == pytest.approx(0.4)


@pytest.mark.parametrize("method", METHODS)
def test_with_no_match_anything_is_possible(method):
    action = np.arange(400) % 2
    result = rd.evaluate(1 - action, None, rd.feedback(action, np.arange(400) < 9, 0.5), method)
    assert result.interval == pytest.approx((0, 1), abs=0.02)
    assert warns(result, "matches no logged action")
    assert warns(result, "undefined") == np.isnan(result.value) == (method == "snips")
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["matched"] == 0


@pytest.mark.parametrize("method", METHODS)
def test_no_rewards_at_all_is_not_certainty(method):
    result = rd.evaluate(0, None, rd.feedback(np.arange(300) % 3, np.zeros(300), 1 / 3), method)
    # None in 100 matches leaves a rate of up to 1 − 0.025^(1/100).
    assert result.interval == pytest.approx((0, 0.0362), abs=0.002)
    assert warns(result, "too few matched rewards")


def test_one_tiny_propensity_is_reported_and_clipping_is_counted():
    y = rd.feedback(np.zeros(101), np.ones(101), [1e-6] + [0.5] * 100)
    result, clipped = (rd.evaluate(0, None, y, "ips", clip=clip) for clip in (None, 10))
    assert result.largest_weight == clipped.largest_weight == pytest.approx(1e6)
    assert result.effective_sample_size == pytest.approx((1e6 + 200) ** 2 / (1e12 + 400))
    assert (result.clipped, clipped.clipped) == (0, 1)
    assert clipped.value == pytest.approx(210 / 101)
    assert warns(result, "extreme weights")
    assert warns(clipped, "1 of the weights were clipped")


def test_an_action_never_logged_is_unsupported_and_may_earn_anything():
    y = rd.feedback(["a", "b"] * 500, np.arange(1000) % 8 < 4, 0.5)
    result = rd.evaluate(np.where(np.arange(1000) < 400, "c", "a"), None, y)
    assert result.unsupported == ("c",)
    assert warns(result, "unsupported: 40.0%")
    assert 0.2 < result.interval[0] < 0.6 * 0.5
    assert 0.6 * 0.5 + 0.4 < result.interval[1] < 0.8


def test_probabilities_by_position_by_name_and_by_declaration():
    y = rd.feedback(["b", "a"], [1, 2], [0.25, 0.5])
    named = pd.DataFrame({"b": [0.8, 0.4], "c": 0, "a": [0.2, 0.6]})
    for policy, actions in [
        ([[0.2, 0.8], [0.6, 0.4]], None),
        (named, None),
        (named.to_numpy(), ["b", "c", "a"]),
    ]:
        result = rd.evaluate(policy, None, y, "ips", actions=actions)
        assert result.value == pytest.approx((0.8 * 4 + 0.6 * 2 * 2) / 2)


def test_the_lift_is_paired(new_shop):
    result = rd.evaluate(np.full((1500, 3), 1 / 3), None, new_shop.y, "ips")
    assert result.lift.value == pytest.approx(0)
    assert np.ptp(result.lift.interval) < np.ptp(result.interval) / 10


@pytest.mark.parametrize("method", METHODS)
def test_a_good_policy_beats_both_baselines(plain, new_shop, method):
    result = rd.evaluate(plain, new_shop.X, new_shop.y, method)
    assert result.interval[0] < new_shop.value(plain.predict(new_shop.X)) < result.interval[1]
    assert result.logging.value == pytest.approx(new_shop.y["reward"].mean())
    assert result.constant_action in "ab"
    assert result.constant.interval[0] < 0.5 < result.constant.interval[1]
    assert "better than the logging policy, and better than always" in str(result)
    assert len(result.warnings) == (method == "dm")


def test_a_reward_model_that_memorises_does_no_harm():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(900, 3)), rd.feedback(np.arange(900) % 3, rng.normal(size=900), 1 / 3)
    tree, none = (rd.evaluate(0, X, y, reward_model=m) for m in (DecisionTreeRegressor(), 0))
    assert np.ptp(tree.interval) == pytest.approx(np.ptp(none.interval), rel=0.1)


@pytest.mark.parametrize("method", ["ips", "snips"])
def test_a_sample_weight_of_two_counts_a_row_twice(method):
    weighted = rd.evaluate([0, 1], None, TWO_ROWS, method, sample_weight=[2, 1])
    assert weighted.value == pytest.approx({"ips": 8 / 3, "snips": 8 / 10}[method])


def test_sparse_features_gaps_and_documents(shop, new_shop):
    numbers = shop.X[["spent", "age"]].to_numpy()
    for X in [numbers, sparse.csr_matrix(numbers[:, :1]), shop.X.to_numpy()]:
        assert rd.evaluate(shop.best, X, shop.y).value == pytest.approx(0.9, abs=0.07)
    words, new_words = ([f"wants{best}" for best in each.best] for each in (shop, new_shop))
    policy = make_pipeline(CountVectorizer(), rd.PolicyLearner(estimator="ridge"))
    result = rd.evaluate(policy.fit(words, shop.y), new_words, new_shop.y)
    assert result.value == pytest.approx(0.9, abs=0.07)


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        ([0], {}, "2 rows, but the policy decides 1"),
        ([0, None], {}, "row 1: the policy's action is missing"),
        ([[0.5, 0.5], [0.5, 0.6]], {}, "row 1: the sum"),
        ([[1.5, -0.5], [0.5, 0.5]], {}, "row 0, column 1"),
        (np.full((2, 4), 0.25), {}, "needs 2 columns"),
        (None, {}, "a policy is"),
        (rd.PolicyLearner(), {}, "X is needed"),
        (0, {"method": "magic"}, "method must be"),
        (0, {"clip": 0}, "clip is"),
        (0, {"reward_range": (0, 0.5)}, "row 0: the reward"),
        (0, {"reward_range": (1, 0)}, "the lower first"),
        (0, {"reward_model": [[0, 0]]}, "reward_model has 1"),
    ],
)
def test_bad_input(policy, options, message):
    with pytest.raises(rd.InputError, match=message):
        rd.evaluate(policy, None, TWO_ROWS, **options)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("scoring", [None, rd.policy_scorer("ips")])
def test_a_search_scores_each_fold_by_its_own_feedback(shop, routing, scoring):
    X, y = shop.X[["spent"]], shop.y
    pipeline = make_pipeline(StandardScaler(), rd.PolicyLearner(estimator="ridge"))
    expected = []
    for train, test in KFold(2).split(X):
        chosen = sklearn.clone(pipeline).fit(X.iloc[train], y[train]).predict(X.iloc[test])
        expected.append(np.mean(3 * y["reward"][test] * (chosen == y["action"][test])))
    grid = {"policylearner__chain": ["PartialRegression"]}
    with sklearn.config_context(enable_metadata_routing=routing):
        search = GridSearchCV(pipeline, grid, scoring=scoring, cv=2, error_score="raise").fit(X, y)
        bare = cross_validate(pipeline[-1], X, y, scoring=scoring, cv=2, error_score="raise")
    assert search.best_score_ == pytest.approx(np.mean(expected))
    assert bare["test_score"] == pytest.approx(expected, abs=0.03)


def test_the_pessimistic_score_is_the_low_end(plain, new_shop):
    low = rd.evaluate(plain, new_shop.X, new_shop.y).interval[0]
    assert rd.policy_scorer(pessimistic=True)(plain, new_shop.X, new_shop.y) == low

"""Logs in which a row could not take every action."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

import reductions as rd

ACTIONS = np.array(["best", "fair", "poor"])
MEAN = np.array([0.8, 0.5, 0.2])


def simulated(n, seed=0, offered=(0.2, 1, 1)):
    rng = np.random.default_rng(seed)
    X, mask = rng.normal(size=(n, 2)), rng.random((n, 3)) < offered
    mask[~mask.any(axis=1), 2] = True
    action = (rng.random((n, 3)) * mask).argmax(axis=1)
    return X, mask, (ACTIONS[action], rng.random(n) < MEAN[action], 1 / mask.sum(axis=1))


X, MASK, LOG = simulated(4000)
LISTS = [ACTIONS[row].tolist() for row in MASK]
BEST = ACTIONS[MASK.argmax(axis=1)]


@pytest.mark.parametrize(
    "chain",
    [
        None,
        "PartialRegression(weighted=True)",
        "InversePropensity @ CostRegression",
        "InversePropensity @ FilterTree @ Costing",
        "DoublyRobust @ CostGapAllPairs @ Costing",
        "ImportanceWeighting @ Costing",
        "ImportanceWeighting @ Costing @ AllPairs",
        "OffsetTree @ Costing",
        "Centering(model='ridge') @ OffsetTree(tree=((0, 2), 1)) @ Costing",
    ],
)
@pytest.mark.slow
def test_a_rarely_offered_best_action_is_chosen_where_it_is_offered(chain):
    policy = rd.PolicyLearner(chain, random_state=0).fit(X, rd.feedback(*LOG, allowed=MASK))
    assert (policy.predict(X, allowed=MASK) == BEST).mean() > 0.97


@pytest.mark.parametrize(
    "allowed",
    [
        LISTS,
        pd.Series(map(set, LISTS)),
        MASK.astype(int).tolist(),
        pd.DataFrame(MASK, columns=ACTIONS).iloc[:, ::-1],
    ],
    ids=["lists", "sets", "numbers", "frame"],
)
def test_every_spelling_of_a_mask_is_the_same(allowed):
    fits = [
        rd.PolicyLearner("InversePropensity @ CostRegression").fit(X, rd.feedback(*LOG, allowed=a))
        for a in (MASK, allowed)
    ]
    np.testing.assert_array_equal(*(fit.decision_function(X) for fit in fits))
    assert (fits[0].predict(X, allowed=allowed) == fits[0].predict(X, allowed=MASK)).all()


def test_masks_survive_splits_and_files(tmp_path):
    y, policy = rd.feedback(*LOG, allowed=LISTS), rd.PolicyLearner("OffsetTree @ Costing", "ridge")
    assert cross_val_score(policy, X, y, cv=2).mean() == pytest.approx(
        0.2 * 0.8 + 0.8 * 0.5, abs=0.05
    )
    rd.save(policy.fit(X, y), tmp_path / "m")
    assert (rd.load(tmp_path / "m").predict(X, allowed=LISTS) == BEST).all()


def test_evaluate_compares_with_a_baseline_that_every_row_can_follow():
    policy = rd.PolicyLearner(estimator="ridge").fit(X, rd.feedback(*LOG, allowed=MASK))
    rows, mask, log = simulated(8000, seed=1)
    result = rd.evaluate(policy, rows, rd.feedback(*log, allowed=mask))
    assert (
        result.interval[0] < 0.2 * 0.8 + 0.8 * 0.5 < result.interval[1] < result.interval[0] + 0.07
    )
    assert (result.constant_action, result.warnings) == ("fair", ())
    rows, mask, log = simulated(8000, seed=2, offered=(0.5, 0.5, 0.5))
    result = rd.evaluate(policy, rows, rd.feedback(*log, allowed=mask))
    assert result.constant_action == "best, else fair, else poor"
    assert result.constant.interval[0] < 0.4 + 0.125 + 0.05 < result.constant.interval[1]


def test_a_log_that_forgot_its_masks_is_refused_where_that_misleads():
    with pytest.raises(rd.InputError, match=r"only about (19|2\d)% .* 'best'.*give allowed="):
        rd.PolicyLearner("InversePropensity @ CostRegression").fit(X, rd.feedback(*LOG))


def test_a_row_with_few_choices_gets_a_shorter_list():
    policy = rd.PolicyLearner(estimator="ridge").fit(X, rd.feedback(*LOG, allowed=MASK))
    top = policy.predict_top(X[:2], 3, allowed=[["poor", "fair"], ACTIONS])
    assert top.tolist() == [["fair", "poor"], ["best", "fair", "poor"]]


def test_contradictions_name_their_row():
    y = rd.feedback(["a", "b"], [1, 0], 0.5, allowed=[["a", "b"], ["a"]])
    with pytest.raises(rd.RowError, match="row 1: the action is 'b', but allowed says"):
        rd.PolicyLearner(estimator="ridge").fit(X[:2], y)
    with pytest.raises(rd.RowError, match=f"row {MASK[:, 0].argmin()}: the policy takes 'best'"):
        rd.evaluate("best", X, rd.feedback(*LOG, allowed=MASK))


MASKED = rd.Distribution(
    "abc",
    rewards=[[1, 0, 0.5], [1, 0.25, 0.5], [-1, -2, 0]],
    allowed=[[1, 1, 1], [0, 1, 1], [1, 1, 0]],
)


@pytest.mark.parametrize(
    "chain",
    [
        "PartialRegression",
        "InversePropensity @ CostRegression",
        "Masking @ OffsetTree @ Costing",
        "InversePropensity @ Masking @ FilterTree @ Costing",
    ],
)
def test_bounds_hold_among_the_allowed_actions(chain):
    assert rd.audit(chain, distribution=MASKED, effort=0.05).holds


def test_a_link_that_ignores_masks_refuses_by_name():
    with pytest.raises(rd.ChainError, match="OffsetTree does not heed allowed=; put Masking"):
        rd.audit("OffsetTree @ Costing", distribution=MASKED)


def test_the_logged_actions_tell_lists_of_0_and_1_from_flags():
    y = rd.feedback([0, 1] * 5, [1, 0] * 5, 0.5, allowed=[[0, 1]] * 10)
    assert rd.evaluate(0, None, y, "ips").value == 1


@pytest.mark.parametrize("flags", [dict, pd.Series])
@pytest.mark.parametrize(("worse", "better"), [("a", "b"), (0, 1)])
def test_named_flags_are_read_by_their_names(flags, worse, better):
    y = rd.feedback([worse, better] * 5, [0, 1] * 5, 0.5)
    policy = rd.PolicyLearner(estimator="ridge").fit(np.zeros((10, 1)), y)
    allowed = [flags({better: False, worse: True}), flags({worse: True, better: True})]
    assert policy.predict([[0], [0]], allowed=allowed).tolist() == [worse, better]
    table = pd.DataFrame({better: [False], worse: [True]})
    assert rd.feedback([worse], [1], 1, allowed=table)["allowed"].tolist() == [(worse,)]


def test_compare_reads_flags_in_the_order_of_the_stated_actions():
    allowed = np.array([[True, False], [True, True], [True, True]] * 40)
    y = rd.feedback([*"bab"] * 40, [1, 0, 1] * 40, [1, 0.5, 0.5] * 40, allowed=allowed)
    policy = rd.PolicyLearner(estimator="ridge", actions=["b", "a"])
    board = rd.compare([policy], np.zeros((120, 1)), y, random_state=0)
    assert board.held_out.value == pytest.approx(1, abs=0.05)

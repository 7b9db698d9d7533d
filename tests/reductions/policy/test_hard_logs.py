"""Logs on which a naive interval fails. benchmarks/evaluation_coverage.py measures the rates."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge

import reductions as rd
from reductions.core import Oracle
from reductions.plugins.outcomes.portfolio import Blend


def holds(estimate, truth):
    return estimate.interval[0] <= truth <= estimate.interval[1]


def warns(result, text):
    return any(text in warning for warning in result.warnings)


@pytest.mark.parametrize("k", [2, 5])
@pytest.mark.parametrize("method", ["dr", "ips", "snips"])
def test_rows_where_the_policys_action_was_too_rare_to_appear(k, method):
    rng, rare = np.random.default_rng(0), np.arange(4000) < 200
    action = np.where(rare, rng.integers(1, k, 4000), np.arange(4000) % k)
    y = rd.feedback(action, rng.random(4000) < 0.1, np.where(rare, 0.999 / (k - 1), 1 / k))
    result = rd.evaluate(0, None, y, method, baseline=1)
    # Those 5% of rows may earn anything. One imagined row of weight 1,000 would add 0.8.
    assert 0.95 * 0.1 + 0.05 < result.interval[1] < 0.25
    assert holds(result.lift, 0.045)
    assert holds(result.lift_over_baseline, 0.045)
    assert warns(result, "little support") or warns(result, "weights average")


def test_a_lift_where_a_nearly_greedy_log_never_tried_the_change():
    rng, changed = np.random.default_rng(0), np.arange(2000) < 100
    action = np.where(~changed & (rng.random(2000) < 0.05), rng.integers(5, size=2000), 0)
    y = rd.feedback(action, rng.random(2000) < 0.3, np.where(action == 0, 0.96, 0.01))
    result = rd.evaluate(changed * 1, None, y, baseline=0)
    for lift in (result.lift, result.lift_over_baseline):
        assert holds(lift, 0.05 * 0.7)
        assert holds(lift, 0.05 * -0.3)
        assert np.ptp(lift.interval) < 0.1


@pytest.mark.parametrize("propensity", [1 / 6, 0.167, 0.17])
def test_uniform_logs_are_not_suspected_even_if_rounded(propensity):
    y = rd.feedback(np.arange(6000) % 6, np.arange(6000) < 600, propensity)
    result = rd.evaluate(0, None, y, "snips")
    exact = stats.binomtest(100, 1000).proportion_ci()
    assert result.interval == pytest.approx((exact.low, exact.high), abs=0.002)
    assert not result.warnings


def test_heavy_rows_without_a_click_leave_the_interval_wide():
    weight = np.where(np.arange(2000) < 20, 200, 1)
    y = rd.feedback(np.arange(2000) % 2, np.arange(2000) >= 1900, 0.5)
    result = rd.evaluate(0, None, y, sample_weight=weight)
    # Two thirds of the weight rests on ten matched rows, which cannot rule out a rate of 25%.
    assert result.interval[1] > 2 / 3 * 0.25
    assert result.logging.interval[1] > 2 / 3 * 0.15
    assert result.effective_sample_size == pytest.approx(2990**2 / (10 * 200**2 + 990))
    assert warns(result, "extreme weights")


@pytest.mark.parametrize("method", ["dr", "ips", "snips"])
def test_rows_of_weight_zero_are_as_good_as_absent(new_shop, method):
    y, kept = new_shop.y.copy(), np.arange(1500) >= 500
    y["reward"][:9], y["propensity"][:9] = 1e6, 1e-6
    policy, predicted = (
        np.where(kept, new_shop.best, "z"),
        np.random.default_rng(0).random((1500, 4)),
    )
    options = {"actions": [*"abcz"], "baseline": "a"}
    weighted = rd.evaluate(
        policy, None, y, method, reward_model=predicted, sample_weight=7 * kept, **options
    )
    absent = rd.evaluate(
        policy[kept], None, y[kept], method, reward_model=predicted[kept], **options
    )
    assert str(weighted) == str(absent)


def test_repeating_each_users_row_adds_no_evidence():
    rng, user = np.random.default_rng(0), np.arange(200).repeat(30)
    action, reward = rng.integers(2, size=200), rng.random(200) < 0.4
    once = rd.evaluate(1, None, rd.feedback(action, reward, 0.5), baseline=0, reward_model=0.4)
    y = rd.feedback(action[user], reward[user], 0.5, group=[f"u{u}" for u in user])
    repeated = rd.evaluate(1, None, y, baseline=0, reward_model=0.4)
    for name in ("policy", "logging", "constant", "lift", "lift_over_baseline"):
        assert getattr(repeated, name).interval == pytest.approx(getattr(once, name).interval)
    assert repeated.effective_sample_size == pytest.approx(action.sum())
    assert "6,000 rows in 200 groups" in str(repeated)
    assert rd.evaluate(1, None, pd.DataFrame(y), baseline=0, reward_model=0.4) == repeated


class Spy(Oracle):
    """Records the rows that each fit saw, and those that it was then asked about."""

    def __init__(self):
        self.pairs = []

    def train(self, problem, seed):
        spy, seen, model = self, problem.rows, Blend().train(problem, seed)

        class Watched(rd.Predictor):
            def predict(self, query):
                spy.pairs.append((seen, query.rows))
                return model.predict(query)

        return Watched()


class Candidate(BaseEstimator):
    pairs = []  # noqa: RUF012  Shared by the clones.

    def fit(self, X, y):
        self.seen_ = X[:, 0].astype(int)
        assert {"group", "time"} & set(y.dtype.names)
        return self

    def predict(self, X):
        self.pairs.append((self.seen_, X[:, 0].astype(int)))
        return np.zeros(len(X), int)


ROW = np.arange(240)
X, USER = ROW[:, None] * 1.0, np.random.default_rng(0).integers(40, size=240)


def test_no_split_parts_a_group():
    y, spy = rd.feedback(ROW % 2, ROW % 3, 0.5, group=USER), Spy()
    Candidate.pairs.clear()
    rd.evaluate(0, X, y, reward_model=spy)
    for chain in (
        rd.DoublyRobust(spy) @ rd.CostRegression(),
        rd.Centering(spy) @ rd.PartialRegression(),
    ):
        rd.PolicyLearner(chain, "ridge").fit(X, y)
    rd.compare([Candidate()], X, y)
    assert len(spy.pairs) >= 9
    assert len(Candidate.pairs) == 4
    assert not any({*USER[seen]} & {*USER[asked]} for seen, asked in spy.pairs + Candidate.pairs)


def test_estimated_propensities_cannot_recognise_a_user():
    rng, user = np.random.default_rng(0), np.arange(60).repeat(15)
    action, features = rng.integers(2, size=60)[user], rng.normal(size=(60, 4))[user]
    y = rd.feedback(action, action, "estimate", group=user)
    # A forest that had met the user would be sure of the action, and the weights near 1.
    assert rd.evaluate(1, features, y, "ips").value == pytest.approx(1, abs=0.2)


def test_a_single_group_is_no_evidence_and_no_basis_for_a_choice():
    y = rd.feedback(ROW % 2, ROW % 2, 0.5, group=0 * ROW)
    result = rd.evaluate(1, X, y, baseline=0)
    assert not result.lift_over_baseline.significant
    assert warns(result, "effectively 1 groups")
    with pytest.raises(rd.InputError, match="at least 4 groups"):
        rd.PolicyLearner().fit(X, y)


@pytest.mark.parametrize("spelling", [np.asarray, str, pd.Timestamp])
def test_candidates_are_scored_on_their_future(spelling):
    day = np.random.default_rng(0).permutation(240) // 10
    time = day if spelling is np.asarray else [spelling(f"2024-06-{d + 1:02}") for d in day]
    Candidate.pairs.clear()
    board = rd.compare([Candidate()], X, rd.feedback(ROW % 2, ROW % 3, 0.5, time=time))
    _unscored, *scored, held_out = Candidate.pairs
    assert all(day[seen].max() < day[asked].min() for seen, asked in (*scored, held_out))
    assert board.rows == sum(len(asked) for _, asked in scored)
    assert set(day[held_out[1]]) == set(range(18, 24))


def test_the_automatic_choice_is_checked_on_the_latest_rows():
    y = rd.feedback(ROW % 2, ROW >= 180, 0.5, time=ROW, group=ROW // 4)
    held_out = rd.PolicyLearner(random_state=0).fit(X, y).leaderboard_.held_out
    assert (held_out.logging.value, held_out.groups) == (pytest.approx(1), 15)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"group": ["a", None]}, "row 1: the group is missing"),
        ({"group": [1]}, "group has shape"),
        ({"time": ["2024-01-01", "soon"]}, "row 1: the time is 'soon'"),
    ],
)
def test_bad_optional_columns(columns, message):
    with pytest.raises(rd.InputError, match=message):
        rd.feedback([0, 1], [0, 1], 0.5, **columns)


def test_no_table_of_rows_by_actions_is_built():
    cells = []

    class Counting(Oracle):
        def train(self, problem, seed):
            class Zero(rd.Predictor):
                def predict(self, query):
                    cells.append(len(query))
                    return np.zeros(len(query))

            return Zero()

    rng = np.random.default_rng(0)
    y = rd.feedback(rng.integers(2000, size=10_000), rng.random(10_000), 1 / 2000)
    rd.evaluate(0, None, y, reward_model=Counting())
    assert sum(cells) < 10_000 * 2000 / 5


@pytest.mark.parametrize("charge", [0.1, 30])
def test_a_charge_for_an_action_does_not_hide_that_sales_are_rare(charge):
    row = np.arange(3000)
    mailed, policy = row % 2, row // 2 % 2
    y = rd.feedback(mailed, 100 * (row < 34) - charge * mailed, 0.5)
    assert warns(rd.evaluate(policy, None, y), "1,500 rows that match the policy, 17 had")


@pytest.mark.parametrize("method", ["dr", "ips", "snips", "dm"])
def test_a_policy_against_itself(new_shop, method):
    result = rd.evaluate(
        "a", new_shop.X, new_shop.y, method, baseline=np.tile([1, 0, 0], (1500, 1))
    )
    assert (result.lift_over_baseline.value, result.lift_over_baseline.interval) == (0, (0, 0))
    assert "the same as the baseline" in result.verdict
    best = rd.evaluate(result.constant_action, new_shop.X, new_shop.y, method)
    assert best.lift_over_constant.interval == (0, 0)
    assert "the same as always taking" in best.verdict


def test_the_lift_over_a_baseline_counts_only_rows_where_they_differ(shop, new_shop):
    changed = np.where(np.arange(1500) < 150, "c", new_shop.best)
    result = rd.evaluate(new_shop.best, None, new_shop.y, "ips", baseline=changed)
    gaps = (
        3
        * new_shop.y["reward"]
        * np.subtract(*(new_shop.y["action"] == [new_shop.best, changed]) * 1)
    )
    assert result.lift_over_baseline.value == pytest.approx(gaps.mean())
    assert result.lift_over_baseline.interval == pytest.approx(
        stats.norm.interval(0.95, gaps.mean(), stats.sem(gaps)), abs=0.005
    )
    assert warns(rd.evaluate("a", None, shop.y, baseline="A"), "never took the baseline's 'A'")


@pytest.mark.parametrize("method", ["dr", "ips", "dm"])
def test_nothing_leaves_a_declared_range(new_shop, method):
    result = rd.evaluate("new", new_shop.X, new_shop.y, method, reward_range=(0, 1))
    assert result.interval == pytest.approx((0, 1))
    lucky = rd.evaluate(0, None, rd.feedback([0, 1], [1, 0], 0.01), method, reward_range=(0, 1))
    assert 0 <= lucky.interval[0] <= lucky.value <= lucky.interval[1] <= 1


@pytest.mark.parametrize("third", [0.333333, 0.33, np.float32(1 / 3)])
def test_rounded_probabilities(third):
    y = rd.feedback([0, 1, 2], [3, 0, 0], 1 / 3)
    assert rd.evaluate(np.full((3, 3), third), None, y, "ips").value == pytest.approx(1)


def test_a_learner_is_a_candidate_for_any_outcome():
    for y in (rd.feedback(ROW % 2, ROW % 3, 0.5), ROW % 3, np.column_stack([ROW % 3, ROW % 5]) / 7):
        assert rd.compare({"r": Ridge(), "named": "ridge"}, X, y).winner in ("r", "named")

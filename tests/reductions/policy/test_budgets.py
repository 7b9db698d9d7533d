import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from sklearn.pipeline import make_pipeline

import reductions as rd
from reductions.policy import gains

REWARDS = pd.DataFrame({"mail": [0.3, 0.9, 0.5, 0.1], "none": [0.2, 0.8, 0.1, 0.2]})
COSTS = {"mail": 1, "none": 0}


@pytest.mark.parametrize("seed", range(40))
def test_allocation_is_the_linear_programmes_to_within_one_row(seed):
    rng = np.random.default_rng(seed)
    n, k = rng.integers(1, 25), rng.integers(2, 7)
    # Small whole numbers bring ties, free actions and points in a line.
    drawn = rng.integers(-1, 4, (2, n, k)) if seed % 2 else rng.random((2, n, k))
    scores, given = drawn[0], drawn[1] if seed % 3 else drawn[1, 0]
    costs, allowed = np.broadcast_to(given, (n, k)), rng.random((n, k)) < 0.8
    allowed[:, 0] = True
    budget = np.where(allowed, costs, np.inf).min(axis=1).mean() + rng.random() * costs.std()

    def optimum(total):
        one_each, bounds = np.kron(np.eye(n), np.ones(k)), [(0, a) for a in allowed.ravel() * 1]
        return -linprog(-scores.ravel(), [costs.ravel()], [total], one_each, np.ones(n), bounds).fun

    taken = np.arange(n), rd.allocate(scores, None, given, budget, allowed=allowed)
    assert allowed[taken].all()
    assert costs[taken].mean() <= budget + 1e-9
    assert -1e-9 <= optimum(n * budget) - scores[taken].sum() <= np.ptp(scores, axis=1).max()
    assert scores[taken].sum() == pytest.approx(optimum(costs[taken].sum() + 1e-9), abs=1e-6)


def test_money_that_buys_nothing_is_not_spent():
    assert rd.allocate(REWARDS, None, COSTS, 100).tolist() == ["mail", "mail", "mail", "none"]
    assert set(rd.allocate(REWARDS, None, COSTS, 0)) == {"none"}


def test_a_budget_is_met_exactly_and_ties_ignore_the_order_of_rows():
    baseline = np.repeat([0.0, 1.0], 500)[:, None]  # Under it, a gain of 0.1 rounds differently.
    mailed = rd.allocate(baseline + np.array([0, 0.1]), None, [0, 0.4], 0.12)
    assert mailed.sum() == 300
    assert 110 < mailed[:500].sum() < 190


def test_a_fitted_policy_spends_where_it_gains(plain, new_shop):
    costs = {"a": 1, "b": 5, "c": 0}
    action = rd.allocate(make_pipeline(plain), new_shop.X, costs, 0.2)
    assert (action == "a").sum() == 300
    assert set(new_shop.best[action == "a"]) == {"a"}


def test_scores_that_are_only_ranks_are_refused(shop):
    tree = rd.PolicyLearner("OffsetTree @ Costing", "ridge").fit(shop.X, shop.y)
    with pytest.raises(rd.ChainError, match="ends in a regression"):
        rd.allocate(tree, shop.X, [1, 1, 0], 0.3)


@pytest.mark.parametrize(
    ("policy", "costs", "budget", "message"),
    [
        (REWARDS, {"mail": 1}, 1, "every action.*'none'"),
        (REWARDS, {"Mail": 1, "none": 0}, 1, "no action 'Mail'"),
        (REWARDS, {"mail": np.nan, "none": 0}, 1, "'mail' must be a finite"),
        (REWARDS, [1, 0, 0], 1, "shape"),
        (REWARDS, {"mail": 2, "none": 1}, 0.5, "cheapest actions average 1"),
        (REWARDS, COSTS, "0.3", "a mean cost"),
        (["mail", "none"], COSTS, 1, "a score for every action"),
        (REWARDS.where(REWARDS < 0.9), COSTS, 1, "row 1, column 'mail'"),
    ],
)
def test_bad_input(policy, costs, budget, message):
    with pytest.raises(rd.InputError, match=message):
        rd.allocate(policy, None, costs, budget)


@pytest.fixture(scope="module")
def trial():
    """Mail adds x to the chance of a sale, so the best share s gains s − s²/2, and any s/2."""
    rng = np.random.default_rng(0)
    x, mailed = rng.random(8000), rng.integers(2, size=8000)
    return np.column_stack([0 * x, x]), rd.feedback(mailed, rng.random(8000) < x * mailed, 0.5)


@pytest.mark.parametrize("drawn", [False, True])
def test_the_curve_follows_the_mathematics(trial, drawn, monkeypatch):
    if drawn:  # As with very many actions.
        monkeypatch.setattr(gains, "_MOST_MIXED", 0)
    scores, y = trial
    curve = rd.gain_curve(scores, scores, y, [0, 2], budget=0.6, steps=4)
    assert [p.spending for p in curve.points] == pytest.approx([0, 0.6, 1, 1.5, 2], abs=1e-3)
    for point in curve.points:
        s = point.spending / 2
        figures = [point.value.value, point.random.value, point.gain.value]
        assert figures == pytest.approx([s - s * s / 2, s / 2, (s - s * s) / 2], abs=0.02)
    assert curve.points[0].gain.is_zero
    assert curve.at_budget.gain.significant
    assert curve.at_budget.shares == pytest.approx({"0": 0.7, "1": 0.3})
    assert curve.at_budget.rate == pytest.approx(0.7 / 2, abs=0.01)


def test_a_point_is_the_evaluation_of_its_allocation(trial):
    scores, y = trial
    point = rd.gain_curve(scores, scores, y, [0, 1], budget=0.3, steps=1).at_budget
    action = rd.allocate(scores, None, [0, 1], 0.3)
    result = rd.evaluate(action, scores, y, baseline=np.tile([0.7, 0.3], (8000, 1)))
    assert point.value.interval == pytest.approx(result.interval)
    assert point.gain.interval == pytest.approx(result.lift_over_baseline.interval)


def test_a_log_may_spell_the_policys_numbers_as_text(trial):
    scores, y = trial
    spelt = rd.feedback(y["action"].astype(str), y["reward"], 0.5)
    one, other = (rd.gain_curve(scores, None, log, [0, 1], steps=1) for log in (y, spelt))
    assert one == other


def test_spending_follows_sample_weights(trial):
    scores, y = trial
    weight = np.where(scores[:, 1] > 0.5, 3, 0)
    curve = rd.gain_curve(scores, None, y, [0, 1], budget=0.5, steps=1, sample_weight=weight)
    assert curve.at_budget.rate == pytest.approx(0.75, abs=0.02)


@pytest.mark.slow
def test_text_json_and_picture(plain, new_shop, tmp_path):
    curve = rd.gain_curve(
        plain, new_shop.X, new_shop.y, {"a": 1, "b": 1, "c": 0}, budget=0.25, steps=2
    )
    assert "With 0.25 a row to spend" in str(curve)
    assert json.loads(json.dumps(curve.to_dict(), allow_nan=False))["at_budget"]["budget"] == 0.25
    pytest.importorskip("matplotlib")
    line = curve.plot(tmp_path / "gains.png").axes[0].lines[0]
    assert line.get_ydata().tolist() == [point.value.value for point in curve.points]
    assert (tmp_path / "gains.png").read_bytes().startswith(b"\x89PNG")


def test_a_dask_frame_gets_the_same_actions(plain, new_shop):
    parts = pytest.importorskip("dask.dataframe").from_pandas(new_shop.X, npartitions=3)
    expected = rd.allocate(plain, new_shop.X, [1, 5, 0], 0.2)
    assert (rd.allocate(plain, parts, [1, 5, 0], 0.2) == expected).all()
    with pytest.raises(rd.InputError, match="a gain curve needs all its rows"):
        rd.gain_curve(plain, parts, new_shop.y, [1, 5, 0])


def test_a_curve_under_masks(trial):
    """Half the rows can be mailed, so mailing a share s of all gains s − s², and at random s/2."""
    scores, y = trial
    can = np.arange(8000) % 2 == 0
    mailed, allowed = y["action"] * can, np.column_stack([can | True, can])
    y = rd.feedback(mailed, y["reward"] * can, np.where(can, 0.5, 1), allowed=allowed)
    curve = rd.gain_curve(scores, scores, y, [0, 1], budget=0.25, steps=1)
    assert curve.points[-1].spending == pytest.approx(0.5)
    figures = curve.at_budget.value.value, curve.at_budget.random.value
    assert figures == pytest.approx((0.1875, 0.125), abs=0.015)


def test_a_curve_with_costs_by_row(trial):
    """Mail costs x², so 1/24 buys the rows up to ½ and gains 1/8. At random it gains 1/16."""
    scores, y = trial
    point = rd.gain_curve(scores, scores, y, scores**2, budget=1 / 24, steps=1).at_budget
    assert point.shares["1"] == pytest.approx(0.5, abs=0.02)
    assert (point.value.value, point.random.value) == pytest.approx((1 / 8, 1 / 16), abs=0.012)

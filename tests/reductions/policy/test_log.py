import numpy as np
import pandas as pd
import pytest

import reductions as rd
from reductions.core import Oracle
from reductions.plugins.learners import Ridge


@pytest.mark.parametrize("bad", [0, -0.2, np.nan, 1.5, None, "oops", "estimate"])
def test_a_bad_propensity_is_named_by_row(bad):
    with pytest.raises(rd.RowError, match="row 1: the propensity"):
        rd.feedback([0, 1, 0], [1, 0, 1], [0.5, bad, 0.5])


def test_rounding_excess_is_accepted():
    assert rd.feedback([0], [1], [1 + 1e-9])["propensity"][0] == 1


def test_absent_propensities_are_an_error_that_names_the_way_out():
    with pytest.raises(rd.InputError, match="'estimate'"):
        rd.feedback([0, 1], [1, 0])
    with pytest.raises(rd.InputError, match="logged feedback"):
        rd.evaluate(0, None, pd.DataFrame({"action": [0], "reward": [1]}))


def test_an_unknown_reward_or_cost_never_becomes_zero():
    with pytest.raises(rd.RowError, match="row 1: the reward"):
        rd.feedback([0, 1, 2], [0, np.nan, 1], 0.5)
    with pytest.raises(rd.RowError, match="row 1: the cost"):
        rd.feedback([0, 1, 2], cost=[0, np.nan, 1], propensity=0.5)
    with pytest.raises(rd.RowError, match="row 0, column 1"):
        rd.CostSensitiveClassifier().fit([[0.0], [1.0]], [[0, np.nan, 1], [0, 1, 1]])


class OnlyPositiveMass(Oracle):
    def train(self, problem, seed):
        assert (problem.mass * problem.importance() >= 0).all()
        return Ridge().train(problem, seed)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"estimator": OnlyPositiveMass()},
        {"chain": "OffsetTree(offset='mean') @ Costing", "estimator": OnlyPositiveMass()},
    ],
)
def test_rewards_of_any_sign_and_the_same_as_costs_agree(settings):
    action, X = np.arange(30) % 3, np.zeros((30, 1))
    reward = np.array([-2, 0.3, 40])[action]
    for y in [
        rd.feedback(action, reward, 1 / 3),
        rd.feedback(action, cost=-reward, propensity=1 / 3),
    ]:
        assert set(rd.PolicyLearner(**settings, random_state=0).fit(X, y).predict(X)) == {2}


def test_estimated_propensities_undo_confounding():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=2000)
    action = (rng.random(2000) < np.where(x, 0.9, 0.1)).astype(int)
    # The reward is x whatever is done, so every policy earns ½; rows of action 1 average 0.9.
    result = rd.evaluate(1, x[:, None], rd.feedback(action, x, "estimate"), "snips")
    assert result.value == pytest.approx(0.5, abs=0.06)
    assert result.propensities_estimated
    assert any("estimated" in warning for warning in result.warnings)


@pytest.mark.slow
def test_a_request_for_estimates_survives_slicing_and_reaches_the_leaderboard(shop):
    y = rd.feedback(shop.y["action"], shop.y["reward"], "estimate")
    policy = rd.PolicyLearner(random_state=0).fit(shop.X[:300], y[:300])
    assert policy.leaderboard_.held_out.propensities_estimated
    assert shop.value(policy.predict(shop.X)) > 0.8

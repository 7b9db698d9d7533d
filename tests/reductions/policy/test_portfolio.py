import sys

import numpy as np
import pytest
from attrs import frozen
from sklearn.linear_model import LinearRegression

import reductions as rd
from reductions.core import PartialLabel
from reductions.plugins.outcomes import portfolio
from reductions.plugins.outcomes.portfolio import _weights, tempered
from reductions.registry import Registry


@frozen
class Broken(rd.Oracle):
    def train(self, problem, seed):
        raise rd.LearnerError("it takes no such features")


@rd.hookimpl
def register_portfolio():
    return {"lines": LinearRegression, "broken": Broken}


def test_a_plugins_member_is_blended_and_a_broken_one_left_out(monkeypatch):
    registry = Registry()
    registry.load("mine", "mine", lambda: sys.modules[__name__])
    monkeypatch.setattr(portfolio, "installed", lambda: registry)
    rng = np.random.default_rng(0)
    X, action = rng.normal(size=(300, 2)), rng.integers(2, size=300)
    y = rd.feedback(action, 50 * X[:, 0] + action * X[:, 1], 0.5)
    with pytest.warns(rd.ReductionsWarning, match="without its member 'broken': it takes no"):
        policy = rd.PolicyLearner(random_state=0).fit(X, y)
    assert dict(policy.leaderboard_.blend) == {"lines": pytest.approx(1, abs=0.3)}
    assert np.mean(policy.predict(X) == (X[:, 1] > 0)) > 0.9
    assert "need not sum to 1" in " ".join(str(policy.leaderboard_).split())


def confounded(rows):
    """Action 1 goes mostly to rows whose baseline is high. The effect is on another column."""
    rng = np.random.default_rng(0)
    X = rng.choice([-1.0, 1.0], size=(rows, 2))
    chance = np.where(X[:, 0] > 0, 0.9, 0.1)
    action = (rng.random(rows) < chance) * 1
    reward = X[:, 0] + (action - 0.5) * X[:, 1]
    propensity = np.where(action, chance, 1 - chance)
    return PartialLabel.from_sample(X, k=2, action=action, reward=reward, propensity=propensity)


def test_only_differences_between_actions_earn_weight():
    log = confounded(40_000)
    baseline, effect = np.outer(log.X[:, 0], [1, 1]), np.outer(log.X[:, 1], [-0.5, 0.5])
    false_effect = np.outer(np.ones(len(log)), [-1, 1])  # What the actions' raw means suggest.
    weights = _weights([baseline + false_effect, 2 * effect], np.zeros((len(log), 2)), log)
    assert weights == pytest.approx([0, 0.5], abs=0.03)


def test_tempering_bounds_the_weights_and_leaves_a_plain_trial_alone():
    action = np.array([0, 0, 0, 1])
    log = PartialLabel.from_sample(
        np.eye(4),
        k=2,
        action=action,
        reward=np.ones(4),
        propensity=np.array([0.75, 0.75, 1e-12, 0.25]),
    )
    assert tempered(log).propensity == pytest.approx([0.75, 0.75, 0.75 / 4, 0.25])

import warnings

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import reductions as rd

RNG = np.random.default_rng(0)
X, ACTION, REWARD = RNG.normal(size=(900, 2)), RNG.integers(3, size=900), RNG.integers(2, size=900)


def test_a_log_without_rewards_is_pointed_out():
    with pytest.warns(rd.ReductionsWarning, match="every reward is 0"):
        rd.PolicyLearner(estimator="ridge").fit(X, rd.feedback(ACTION, 0 * REWARD, 1 / 3))


def test_a_rounded_propensity_is_fine():
    with warnings.catch_warnings(action="error"):
        rd.PolicyLearner(estimator="ridge").fit(X, rd.feedback(ACTION, REWARD, 0.33))


def test_a_search_is_seen_through():
    y = rd.feedback(ACTION, REWARD, 1 / 3)
    search = GridSearchCV(make_pipeline(rd.PolicyLearner(estimator="ridge")), {}, cv=2).fit(X, y)
    bare = search.best_estimator_[-1]
    with pytest.raises(rd.InputError, match="fitted on these very rows"):
        rd.evaluate(search, X, y)
    assert str(rd.diagnose(search, X, y)) == str(rd.diagnose(bare, X, y))

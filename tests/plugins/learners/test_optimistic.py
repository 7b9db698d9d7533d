import numpy as np
import pytest
from attrs import evolve

from reductions.core import Query, Regression
from reductions.plugins.learners import Optimistic

rng = np.random.default_rng(0)
X, MASS = rng.normal(size=(300, 2)), rng.uniform(0.5, 2, 300)
PROBLEM = Regression.from_sample(X, mass=MASS, target=np.sin(2 * X[:, 0]) / 2 + 0.5)


@pytest.mark.parametrize("keep", [1, 0.3])
def test_updates_give_the_ridge_solution_of_all_the_rows(keep):
    oracle, early = Optimistic(waves=20), np.arange(300) < 130
    fitted = oracle.faded(oracle.update(None, PROBLEM.take(early), 0), keep)
    for rows in np.split(np.flatnonzero(~early), [1, 3, 120]):
        fitted = oracle.update(fitted, PROBLEM.take(rows), 1)
    values = fitted.basis(X)
    weighted = values.T * MASS / MASS[early].mean() * np.where(early, keep, 1)
    for found, prior in zip(fitted.posteriors[0].weights, fitted.basis.variances, strict=True):
        expected = np.linalg.solve(
            weighted @ values + np.diag(1 / prior), weighted @ PROBLEM.target
        )
        np.testing.assert_allclose(found[0], expected, atol=1e-8)


def test_with_enough_waves_it_follows_a_clean_curve_and_smooths_noise():
    oracle, query = Optimistic(optimism=0, waves=192), Query.of(X)
    assert np.std(oracle.train(PROBLEM, 0).predict(query) - PROBLEM.target) < 0.08
    coins = evolve(PROBLEM, target=1.0 * rng.integers(2, size=300))
    assert np.std(oracle.train(coins, 0).predict(query)) < 0.07


def test_it_hopes_for_more_where_it_has_seen_less():
    fitted = Optimistic().train(evolve(PROBLEM, target=np.zeros(300)), 0)
    near, far = fitted.predict(Query.of(np.array([[0, 0], [9.0, 9]])))
    assert abs(near) < 0.02 < 0.1 < far


@pytest.mark.parametrize(("unit", "origin"), [(1e-7, 0), (1000, -40), (1, 1e4)])
def test_its_estimates_follow_the_targets_unit_and_origin(unit, origin):
    def estimates(target):
        oracle, problem, early = Optimistic(), evolve(PROBLEM, target=target), np.arange(300) < 99
        fitted = oracle.update(oracle.train(problem.take(early), 0), problem.take(~early), 1)
        return fitted.predict(Query.of(3 * X))

    found = estimates(unit * PROBLEM.target + origin)
    np.testing.assert_allclose((found - origin) / unit, estimates(PROBLEM.target), atol=1e-5)

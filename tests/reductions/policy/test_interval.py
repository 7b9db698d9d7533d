import numpy as np
import pytest
from scipy import stats

import reductions as rd
from reductions.evaluation.intervals import Moments


@pytest.mark.parametrize("clicks", [0, 1, 5, 400])
def test_for_clicks_it_is_clopper_pearson(clicks):
    exact = stats.binomtest(clicks, 1000).proportion_ci()
    interval = Moments.of((np.arange(1000) < clicks) * 1.0, np.ones(1000)).estimate(0, 1).interval
    assert interval == pytest.approx((exact.low, exact.high), rel=0.005, abs=1e-5)


def test_for_many_light_tailed_terms_it_is_the_normal_interval():
    values = np.random.default_rng(0).normal(size=20_000)
    normal = stats.norm.interval(0.95, values.mean(), stats.sem(values))
    assert Moments.of(values, np.ones(20_000)).estimate(-4, 4).interval == pytest.approx(
        normal, abs=3e-4
    )


def test_three_moments_match_a_drawn_bootstrap():
    rng = np.random.default_rng(0)
    values = rng.lognormal(0, 1.5, 60)
    drawn = rng.dirichlet(np.ones(61), 40_000) @ np.append(values, 80)
    assert Moments.of(values, np.ones(60)).quantile(0.975, 80 - values.mean()) == pytest.approx(
        np.quantile(drawn, 0.975), rel=0.02
    )


@pytest.mark.slow
def test_it_covers_rare_clicks_where_the_normal_interval_does_not():
    rng, covered, by_normal = np.random.default_rng(0), [], []
    for _ in range(100):
        action, reward = rng.integers(4, size=1000), rng.random(1000) < 0.005
        low, high = rd.evaluate(0, None, rd.feedback(action, reward, 0.25), "ips").interval
        terms = 4.0 * reward * (action == 0)
        covered.append(low <= 0.005 <= high)
        by_normal.append(abs(terms.mean() - 0.005) <= 1.96 * stats.sem(terms))
    assert np.mean(covered) >= 0.95
    assert np.mean(by_normal) < 0.85

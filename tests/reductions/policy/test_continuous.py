"""Actions that are real numbers."""

import numpy as np
import pytest
from attrs import evolve, frozen
from sklearn.model_selection import cross_val_score

import reductions as rd
from reductions.core import BestOracle, Query, R
from reductions.plugins.continuous import ContinuousAction


def simulated(n, seed=0):
    """Prices from 10 to 30, mostly low. The best is 15 or 25, by the sign of x."""
    rng = np.random.default_rng(seed)
    X = rng.choice([-1.0, 1.0], (n, 1))
    price = np.where(rng.random(n) < 0.5, rng.uniform(10, 20, n), rng.uniform(10, 30, n))
    reward = rng.random(n) < 1 - abs(price - 20 - 5 * X[:, 0]) / 15
    return X, rd.feedback(price, reward, density=np.where(price < 20, 0.075, 0.025))


X, Y = simulated(6000)


@pytest.mark.parametrize(
    ("chain", "learner"),
    [
        (None, "ridge"),
        ("Binning @ CandidateRegression(weighted=True)", "kernel"),
        ("Smoothing @ PartialRegression", "ridge"),
        ("Smoothing(bandwidth=3) @ OffsetTree @ Costing", "logistic"),
        ("Smoothing @ DoublyRobust @ CostRegression", "ridge"),
        ("SmoothedOffsetTree @ Costing", "table"),
        pytest.param(None, None, marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_it_finds_the_best_price(chain, learner, tmp_path):
    rd.save(
        rd.PolicyLearner(chain, learner, random_state=0).fit(X[:4000], Y[:4000]), tmp_path / "m"
    )
    np.testing.assert_allclose(rd.load(tmp_path / "m").predict([[-1], [1]]), [15, 25], atol=2)


@pytest.mark.parametrize("bandwidth", [0.013, 1, 7])
def test_inverse_propensity_is_the_kernel_estimate(bandwidth):
    answer = np.where(X[:, 0] > 0, 29.5, 14.21)
    y = rd.feedback(Y["action"], Y["reward"], density=Y["density"], action_range=(10, 30))
    width = np.minimum(answer + bandwidth, 30) - np.maximum(answer - bandwidth, 10)
    weight = (abs(y["action"] - answer) <= bandwidth) / (width * y["density"])
    result = rd.evaluate(answer, None, y, "ips", bandwidth=bandwidth)
    assert result.value == pytest.approx((weight * y["reward"]).mean())
    assert f"bandwidth of {bandwidth}" in " ".join(str(result).split())


def test_intervals_hold_the_smoothed_value():
    # Within 2 of the best price, the mean distance from it is 1. A price of 20 is 5 away.
    result = rd.evaluate(20 + 5 * X[:, 0], X, Y, bandwidth=2, baseline=20.0)
    assert result.interval[0] < 1 - 1 / 15 < result.interval[1] < result.interval[0] + 0.06
    low, high = result.lift_over_baseline.interval
    assert 0 < low < 4 / 15 < high
    assert result.warnings == ()


def test_a_price_that_the_log_never_tried_is_unsupported():
    result = rd.evaluate(45.0, X, Y)
    assert result.interval == (0, 1)
    assert "unsupported" in result.warnings[0]


def test_decide_gives_true_densities_and_its_log_can_be_used():
    policy = rd.PolicyLearner("Smoothing @ PartialRegression", actions=(10, 30)).fit(X, Y)
    assert (policy.action_range_, policy.bandwidth_) == ((10, 30), 2)
    action, density = policy.decide(np.ones((100_000, 1)), 0.3, bandwidth=6, random_state=0)
    for start, end in [(10, 14), (18, 23), (27, 30)]:
        inside = (start <= action) & (action <= end)
        assert (inside / density).mean() == pytest.approx(end - start, rel=0.04)
    assert cross_val_score(policy, X, Y, cv=2).min() > 0.8


def test_real_values_with_a_propensity_are_refused():
    y = rd.feedback(Y["action"][:2000].round(3), Y["reward"][:2000], propensity=0.05)
    for call in (rd.PolicyLearner().fit, lambda X, y: rd.evaluate(15.0, X, y)):
        with pytest.raises(rd.InputError, match="look like real numbers; give density="):
            call(X[:2000], y)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"density": [1, 0]}, "row 1: the density is 0.0, but it must be above 0"),
        ({"density": 1, "propensity": 1}, "a density, and no propensity"),
        ({"density": 1, "action_range": (0, 1)}, "row 1: the action is 2.0, but the actions run"),
        ({"density": 1, "action_range": (3, 0)}, "two numbers, the lower first"),
        ({"density": "estimate"}, "cannot be estimated"),
    ],
)
def test_bad_logs(options, cause):
    with pytest.raises(rd.InputError, match=cause):
        rd.feedback([1, 2], [0, 1], **options)


def test_chains_for_other_actions_are_refused_by_name():
    with pytest.raises(rd.ChainError, match=r"a continuous action.*put Smoothing first"):
        rd.PolicyLearner("OffsetTree @ Costing").fit(X, Y)
    with pytest.raises(rd.InputError, match="leaves gaps between its windows"):
        rd.PolicyLearner("Smoothing(bandwidth=0.1) @ PartialRegression").fit(X, Y)


def test_later_rows_outside_an_observed_range_are_refused():
    inner = abs(Y["action"] - 20) < 9
    policy = rd.PolicyLearner(estimator="ridge").partial_fit(X[inner], Y[inner])
    with pytest.raises(rd.RowError, match=r"the actions run from.*action_range="):
        policy.partial_fit(X, Y)


def test_the_grid_loses_what_the_theorem_says():
    # Only [0, ¼] pays. The best window is [0, ¼] itself, and the grid's first is [0, ⅜].
    chain = rd.Smoothing(windows=4, bandwidth=0.25)
    problem = chain.accept(
        ContinuousAction.from_distribution(rd.Distribution("a", rewards=[[1, 0, 0, 0]]))
    )
    fitted = chain(BestOracle()).train(problem, 0)
    assert fitted.predict(Query.of(problem.X)).tolist() == [1 / 8]
    assert problem.tally(fitted).regret == pytest.approx([1 - 2 / 3])
    assert chain.bound(problem)(0) == 1 / (2 * 4 * 0.25)


@frozen
class ForgetsTheGrid(rd.Smoothing):
    def bound(self, problem):
        return rd.Bound(regret=R)


@frozen
class IgnoresTheDensity(rd.SmoothedOffsetTree):
    def train(self, problem, oracle, seed):
        return super().train(evolve(problem, propensity=problem.propensity**0), oracle, seed)


@frozen
class AnswersTheCellsEdge(rd.Binning):
    def decode(self, answers):
        return super().decode(answers) + self.reach


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chain", "k", "verdict"),
    [
        (rd.Smoothing() @ rd.OffsetTree() @ rd.Costing(), 5, "survived"),
        (rd.SmoothedOffsetTree(windows=2, bandwidth=0.25) @ rd.Costing(), 2, "survived, tight"),
        (rd.Binning(cells=2) @ rd.CandidateRegression(weighted=True), 2, "survived, tight"),
        (rd.Smoothing(windows=32, bandwidth=0.25), 4, "survived, tight"),
        (ForgetsTheGrid(), 4, "broken"),
        (IgnoresTheDensity(), 4, "broken"),
        (AnswersTheCellsEdge(cells=4), 3, "broken"),
    ],
    ids=str,
)
def test_the_audit(chain, k, verdict):
    assert rd.audit(chain, k=k, effort=0.3).verdict.lower().startswith(verdict)


@pytest.mark.parametrize(
    "chain", [None, "Smoothing(64) @ PartialRegression", "SmoothedOffsetTree(offset=0) @ Costing"]
)
def test_answers_stay_where_the_log_has_been(chain):
    y = rd.feedback(Y["action"], Y["reward"] - 5, density=Y["density"], action_range=(0, 120))
    with pytest.warns(rd.ReductionsWarning, match="nine in ten actions are from 10"):
        policy = rd.PolicyLearner(chain, "ridge").fit(X, y)
    assert (abs(policy.predict([[-1], [1]]) - 20) <= 10).all()


@pytest.mark.parametrize(
    "chain",
    ["Smoothing @ PartialRegression", "Binning @ CandidateRegression", "SmoothedOffsetTree"],
)
@pytest.mark.parametrize("cuts", [[], [200]])
def test_answers_stay_out_of_a_gap_in_the_log(chain, cuts):
    """Every reward is below the 0 that a learner gives to a window without rows."""
    dose = np.append(np.linspace(0, 20, 200), np.linspace(80, 100, 200))
    y = rd.feedback(dose, -1 - abs(dose - 50), density=1 / 40, action_range=(0, 100))
    policy = rd.PolicyLearner(chain, "ridge")
    for rows in np.split(np.arange(400), cuts):
        policy.partial_fit(np.zeros((len(rows), 1)), y[rows])
    assert abs(policy.predict([[0]])[0] - 50) >= 30 - 100 / 32  # At most half a step inside.


def test_scores_share_one_bandwidth():
    policy = rd.PolicyLearner("Smoothing(bandwidth=4) @ PartialRegression", "ridge")
    chosen = policy.set_params(actions=(10, 30)).fit(X, Y).predict(X)
    expected = np.mean(Y["reward"] * (abs(Y["action"] - chosen) <= 1) / (2 * Y["density"]))
    assert policy.score(X, Y) == pytest.approx(expected)


def with_floors(n, seed=0):
    """A price of 12 pays 1, and one of 26 pays 0.7. A row's floor is no feature."""
    rng = np.random.default_rng(seed)
    floor = np.where(rng.random(n) < 0.4, 10, rng.uniform(10, 28, n))
    price = rng.uniform(floor, 30)
    reward = two_peaks(price) + rng.normal(0, 0.1, n)
    y = rd.feedback(price, reward, density=1 / (30 - floor), action_range=(floor, 30))
    return rng.normal(size=(n, 1)), y


def two_peaks(price):
    return np.maximum(1 - abs(price - 12) / 5, 0.7 * (1 - abs(price - 26) / 5)).clip(0)


@pytest.mark.parametrize(
    ("chain", "learner"),
    [
        (None, "ridge"),
        ("Smoothing(20, bandwidth=1) @ PartialRegression", "ridge"),
        ("Smoothing(20, bandwidth=1) @ OffsetTree(offset='mean') @ Costing", "logistic"),
        pytest.param(None, None, marks=pytest.mark.slow),
    ],
)
def test_each_row_gets_the_best_price_above_its_floor(chain, learner, tmp_path):
    X, y = with_floors(3000)
    rd.save(rd.PolicyLearner(chain, learner, random_state=0).fit(X, y), tmp_path / "m")
    policy, floors = rd.load(tmp_path / "m"), np.array([10, 17, 21, 29.9, 35])
    prices = policy.predict(np.zeros((5, 1)), allowed=(floors, None))
    np.testing.assert_allclose(prices, [12, 26, 26, 29.9, 35], atol=1.6)
    assert (prices >= floors).all()
    assert policy.predict([[0]], allowed="all") == pytest.approx(12, abs=1.6)
    with pytest.raises(rd.InputError, match=r"allowed=\(low, high\)"):
        policy.predict([[0]])


def test_exploring_and_evaluating_keep_to_each_rows_range():
    (X, y), floors = with_floors(2000), np.tile([10, 25.5], 20_000)
    policy = rd.PolicyLearner(estimator="ridge").fit(X, y)
    how = {"allowed": (floors, 30), "bandwidth": 1.5, "random_state": 0}
    price, density = policy.decide(np.zeros((40_000, 1)), 0.3, **how)
    assert (price >= floors).all()
    assert (1 / density).reshape(-1, 2).mean(axis=0) == pytest.approx([20, 4.5], rel=0.04)

    X, y = with_floors(4000, seed=1)
    chosen = policy.predict(X, allowed=(y["low"], 30))
    start, end = np.maximum(chosen - 1, y["low"]), np.minimum(chosen + 1, 30)
    weight = ((start <= y["action"]) & (y["action"] <= end)) / (end - start) / y["density"]
    by_weights = rd.evaluate(policy, X, y, "ips", bandwidth=1)
    assert by_weights.value == pytest.approx(np.mean(weight * y["reward"]))
    truth, result = (
        two_peaks(np.linspace(start, end)).mean(),
        rd.evaluate(policy, X, y, bandwidth=1),
    )
    assert truth - 0.06 < result.interval[0] < truth < result.interval[1] < truth + 0.06
    assert result.warnings == ()
    with pytest.raises(rd.RowError, match=r"baseline's action is 12\.0, but the actions run from"):
        rd.evaluate(policy, X, y, baseline=12.0)


def test_a_budget_buys_doses_where_they_pay_most():
    """A dose d earns w·√d, so a mean of 2 goes as w²: 0.8 where w is 1, and 3.2 where it is 2."""
    rng = np.random.default_rng(0)
    worth, dose = rng.integers(1, 3, (4000, 1)), rng.uniform(0, 6, 4000)
    y = rd.feedback(dose, worth[:, 0] * dose**0.5, density=1 / 6, action_range=(0, 6))
    policy = rd.PolicyLearner(estimator="ridge").fit(worth[:2000], y[:2000])
    doses = rd.allocate(policy, [[1], [2]] * 100, costs=0.5, budget=1)
    assert doses.reshape(-1, 2).mean(axis=0) == pytest.approx([0.8, 3.2], abs=0.3)
    assert 1.99 < doses.mean() <= 2
    point = rd.gain_curve(policy, worth[2000:], y[2000:], 0.5, budget=1, steps=1).at_budget
    expected = (0.8**0.5 + 2 * 3.2**0.5) / 2, 1.5 * (0.8**0.5 + 3.2**0.5) / 2
    assert (point.value.value, point.random.value) == pytest.approx(expected, abs=0.08)


def test_one_density_that_is_too_low_for_the_range_is_refused():
    y = rd.feedback(Y["action"], Y["reward"], density=1 / 30)
    for call in (rd.PolicyLearner(estimator="ridge").fit, lambda X, y: rd.evaluate(15.0, X, y)):
        with pytest.raises(rd.InputError, match=r"too low for a range of 20.*--density"):
            call(X, y)

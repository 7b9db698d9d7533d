"""Evaluating partitions agrees with evaluating the same rows in memory."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import reductions as rd

ENDS = 0, 150, 151, 900


def assert_alike(parted, whole, tolerance=1e-7):
    assert type(parted) is type(whole)
    parted, whole = (
        pd.json_normalize(each.to_dict()).iloc[0].to_dict() for each in (parted, whole)
    )
    assert parted.keys() == whole.keys()
    for name, expected in whole.items():
        if isinstance(expected, float) or name.endswith("interval"):
            assert_allclose(parted[name], expected, atol=tolerance, err_msg=name)
        else:
            assert parted[name] == expected, name


@pytest.fixture(scope="module")
def policy(logged):
    return rd.PolicyLearner("PartialRegression", "ridge").fit(*logged(seed=1))


@pytest.mark.parametrize("method", ["ips", "snips", "dr"])
@pytest.mark.slow
def test_a_fitted_policy_and_a_baseline(cut, logged, policy, method):
    X, y = logged(1500)
    parted = rd.evaluate(policy, cut(X, *ENDS), cut(y, 700), method, baseline="offer 1")
    assert_alike(parted, rd.evaluate(policy, X, y, method, baseline="offer 1"))
    weight = (policy.predict(X) == y["action"]) / y["propensity"]
    total = len(y) if method == "ips" else weight.sum()
    assert parted.value == pytest.approx(
        (weight * y["reward"]).sum() / total, abs=0.03 if method == "dr" else 1e-9
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "method"),
    [
        *(("weights", "dr"), ("clip", "snips"), ("table", "ips"), ("unlogged", "dr")),
        *(("never", "snips"), ("wrong", "ips"), ("masks", "dr"), ("offset", "dm")),
        *(("doses", "dr"), ("groups", "dr"), ("times", "dr"), ("predicted", "dr")),
    ],
)
def test_hard_logs(cut, logged, policy, method, case):
    (X, y), rng, options = logged(1500), np.random.default_rng(0), {}
    if case == "weights":
        options["sample_weight"] = rng.exponential(size=1500) * (np.arange(1500) > 200)
    elif case == "clip":
        options |= {"clip": 4, "reward_range": (0, 2)}
    elif case == "table":
        policy, options["baseline"] = rng.dirichlet(np.ones(4), 1500), policy
    elif case == "unlogged":
        policy = np.where(np.arange(1500) > 1400, "other", policy.predict(X))
    elif case == "never":
        policy = np.where(y["action"] == "offer 0", "offer 1", "offer 0")
    elif case == "wrong":
        y["propensity"] = rng.choice([0.001, 0.5, 0.99], 1500, p=[0.002, 0.5, 0.498])
    elif case == "masks":
        others = rng.choice(y["action"].unique(), 1500)
        y["allowed"] = [sorted({a, b}) for a, b in zip(y["action"], others, strict=True)]
        y["propensity"] = 1 / y["allowed"].map(len)
    elif case == "groups":
        y["group"], options["baseline"] = rng.integers(90, size=1500), "offer 2"
    elif case == "times":
        y["time"] = rng.exponential(size=1500)
    elif case == "predicted":
        options["reward_model"] = rng.random((1500, 4))
    elif case == "offset":
        y["reward"] += 1e6
    else:
        dose = np.sort(rng.uniform(0, 4, 1500))
        y = pd.DataFrame({"action": dose, "reward": -abs(dose - 2 - X["w"]), "density": 0.25})
        policy = (2 + X["w"]).clip(-0.5, 4.5).to_numpy()
    parted = rd.evaluate(policy, cut(X, *ENDS), y, method, **options)
    assert_alike(parted, rd.evaluate(policy, X, y, method, **options))


@pytest.mark.slow
def test_the_reward_model_narrows_the_interval_as_in_memory(cut, logged, policy):
    X, y = logged(6000)
    y["reward"] = X["w"] * 3 + y["reward"]
    parted = rd.evaluate(policy, cut(X, 1000, 4000), y)
    whole, plain = rd.evaluate(policy, X, y), rd.evaluate(policy, X, y, "ips")
    assert np.ptp(parted.interval) < 0.6 * np.ptp(plain.interval)
    assert_alike(parted, whole)


@pytest.mark.slow
def test_the_reward_model_never_sees_the_row_that_it_predicts(cut):
    """With a feature for each row, a model that saw them would credit the lucky actions."""
    rng = np.random.default_rng(0)
    X, reward = pd.DataFrame(rng.normal(size=(300, 150))), rng.normal(size=300)
    y = pd.DataFrame({"action": rng.integers(2, size=300), "reward": reward, "propensity": 0.5})
    lucky = np.where(reward > 0, y["action"], 1 - y["action"])
    assert rd.evaluate(lucky, cut(X, 100), y, "dm").value < reward.mean() + 0.1


@pytest.mark.slow
def test_classes_costs_and_labels(cut, logged):
    (X, y), weight = logged(1000), np.random.default_rng(0).random(1000) * (np.arange(1000) > 150)
    for model, outcomes in [
        (rd.ReductionClassifier, y["action"]),
        (rd.CostSensitiveClassifier, (X > 0.2) * 2.0),
        (rd.MultilabelClassifier, (X > 0.2) * 1),
    ]:
        model = model(estimator="ridge").fit(X[::2] + 0.01, outcomes[::2])
        parted = rd.evaluate(model, cut(X, *ENDS), cut(outcomes, 500), sample_weight=weight)
        assert_alike(parted, rd.evaluate(model, X, outcomes, sample_weight=weight))


def test_what_cannot_be_done_is_refused_by_name(cut, logged, policy):
    X, y = logged()
    parts = cut(X, 100)
    # One row alone is wrong, since partitions run in any order and the first error is raised.
    stray = y.assign(reward=np.where(np.arange(600) == 150, 2.0, np.arange(600) % 2))
    for outcomes, options, named in [
        (y.assign(propensity="estimate"), {}, "estimating propensities"),
        (y, {"reward_model": "forest"}, "reward model 'forest'"),
        (stray, {"reward_range": (0, 1)}, "partition 1, row 50: the reward is 2"),
    ]:
        with pytest.raises(rd.InputError, match=named):
            rd.evaluate(policy, parts, outcomes, **options)

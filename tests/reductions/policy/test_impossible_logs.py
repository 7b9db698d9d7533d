"""Logs that cannot be right are refused, and no figure is impossible or depends on a unit."""

import numpy as np
import pandas as pd
import pytest
from shell import answer, printed, run

import reductions as rd

RNG = np.random.default_rng(0)
X, ACTION, REWARD = RNG.normal(size=(800, 2)), np.arange(800) % 4, RNG.random(800) < 0.8


def ridge():
    return rd.PolicyLearner(estimator="ridge")


@pytest.mark.parametrize("propensity", [0.5, 1 / 3, 0.1])
def test_a_propensity_that_does_not_fit_four_actions(propensity):
    y = rd.feedback(ACTION, REWARD, propensity)
    with pytest.raises(rd.InputError, match=r"be 1/4.*propensity="):
        ridge().fit(X, y)
    for method in ("dr", "ips"):
        with pytest.raises(rd.InputError, match=r"propensity= \(--propensity"):
            rd.evaluate(0, X, y, method)


def test_a_log_without_any_chance_teaches_nothing():
    with pytest.raises(rd.InputError, match="every propensity is 1"):
        ridge().fit(X, rd.feedback(ACTION, REWARD, 1))


def test_a_fourth_action_under_a_third():
    policy = ridge().fit(X, rd.feedback(np.arange(800) % 3, REWARD, 1 / 3))
    with pytest.raises(rd.InputError, match="be 1/4"):
        policy.partial_fit(X[:8], rd.feedback(ACTION[:8], REWARD[:8], 1 / 3))


def test_too_high_for_the_masks_or_the_candidates():
    with pytest.raises(rd.InputError, match="be 1/4"):
        ridge().fit(X, rd.feedback(ACTION, REWARD, 0.5, allowed=np.ones((800, 4), bool)))
    with pytest.raises(rd.InputError, match=r"lists of about 2.5 .* have 4;.*offered="):
        rd.evaluate(
            0, rd.Candidates(X, np.eye(4)), rd.feedback(ACTION, REWARD, 1 / (2 + ACTION % 2))
        )


def test_what_only_looks_impossible_is_taken():
    pairs = [[a, (a + 1) % 4] for a in ACTION]
    assert len(ridge().fit(X, rd.feedback(ACTION, REWARD, 0.5, allowed=pairs)).classes_) == 4
    # With ε = 0.02, a hundred rows in a row are greedy one time in five.
    greedy = rd.feedback(ACTION[:100], REWARD[:100], 0.985)
    assert rd.evaluate(ACTION[:100], None, greedy).value == pytest.approx(0.8, abs=0.1)
    # Most of 2,000 actions never show in 800 rows.
    few = rd.feedback(RNG.integers(2000, size=800), REWARD, 1 / 2000)
    assert rd.evaluate(0, None, few).logging.value == pytest.approx(REWARD.mean())


def test_a_greedy_log_that_claims_to_be_uniform():
    policy = ridge().fit(X, rd.feedback(ACTION, ((X[:, 0] > 0) == ACTION % 2), 0.25))
    action, propensity = policy.decide(new := RNG.normal(size=(800, 2)), 0.2, random_state=0)
    with pytest.raises(rd.InputError, match=r"weights average 3\.\d+, and not 1"):
        rd.evaluate(policy, new, rd.feedback(action, REWARD, 0.25))
    result = rd.evaluate(policy, new, rd.feedback(action, REWARD, propensity))
    assert result.value == pytest.approx(0.8, abs=0.05)


def test_a_saved_number_never_overrides_the_column_that_predict_wrote(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = pd.DataFrame({"x": X[:, 0], "action": ACTION, "reward": 1 * REWARD})
    log.to_csv("log.csv", index=False)
    (new := pd.DataFrame({"x": X[:, 1]})).to_csv("new.csv", index=False)
    train = "--action action --reward reward --propensity 1/4 --learner ridge"
    run(f"train log.csv {train} -o m")
    drawn = printed("predict m new.csv --epsilon 0.9 --seed 0")
    new = new.assign(action=drawn["prediction"], propensity=drawn["propensity"], reward=1 * REWARD)
    new.to_csv("next.csv", index=False)
    for command in [
        "evaluate m next.csv",
        "evaluate m next.csv --stream",
        f"train next.csv {train} -o n",
    ]:
        assert "Give --propensity propensity" in run(command, 2).stderr
    run("train next.csv --update m -o n", 2)
    assert answer("evaluate m next.csv --propensity propensity")["value"] == pytest.approx(
        0.8, abs=0.08
    )
    new.assign(action=ACTION, propensity=0.25).to_csv("same.csv", index=False)
    assert answer("evaluate m same.csv")["rows"] == 800


@pytest.mark.parametrize("seed", range(3))
def test_a_random_candidate_on_a_uniform_log_earns_what_the_log_did(seed):
    rng = np.random.default_rng(seed)
    y = rd.feedback(rng.integers(40, size=800), rng.random(800) < 0.01, 1 / 40)
    result = rd.evaluate(seed, rd.Candidates(X, rng.normal(size=(40, 3))), y)
    assert result.constant == result.logging
    assert result.logging.value == pytest.approx(y["reward"].mean())
    assert 0 <= result.interval[0] <= result.value <= result.interval[1] <= 1


def test_no_default_figure_leaves_the_range_of_the_rewards():
    for seed in range(15):
        rng = np.random.default_rng(seed)
        y = rd.feedback(rng.integers(20, size=200), rng.random(200) < [0.03, 0.97][seed % 2], 0.05)
        result = rd.evaluate(0, X[:200], y)
        for each in (result.policy, result.constant):
            assert 0 <= each.interval[0] <= each.value <= each.interval[1] <= 1


ITEMS = pd.DataFrame({"price": RNG.uniform(1, 50, 4), "brand": [*"abab"]})


@pytest.mark.parametrize(
    "leak",
    [
        {"price": ITEMS["price"].to_numpy()[ACTION]},
        {"paid": -np.log(100 * ITEMS["price"].to_numpy()[ACTION])},
        {"maker": ITEMS["brand"].to_numpy()[ACTION]},
    ],
)
def test_a_context_column_that_repeats_the_taken_actions(leak):
    contexts, y = pd.DataFrame({"x": X[:, 0], **leak}), rd.feedback(ACTION, REWARD, 0.25)
    leaky = rd.Candidates(contexts, ITEMS)
    for call in ridge().fit, lambda X, y: rd.evaluate(0, X, y):
        with pytest.raises(
            rd.InputError, match=f"column '{next(iter(leak))}' repeats the taken action"
        ):
            call(leaky, y)


def test_a_column_that_the_lists_or_the_logging_went_by_is_no_leak():
    contexts = pd.DataFrame({"brand": ITEMS["brand"].to_numpy()[ACTION]})
    same_brand = rd.Candidates(contexts, ITEMS, [[a % 2, a % 2 + 2] for a in ACTION])
    assert rd.evaluate(ACTION % 2, same_brand, rd.feedback(ACTION, REWARD, 0.5)).rows == 800
    y = rd.feedback(ACTION, REWARD, np.where(ACTION < 2, 0.51, 0.49))
    assert rd.evaluate(ACTION % 2, rd.Candidates(contexts, ITEMS), y).rows == 800


@pytest.mark.parametrize("method", ["dr", "snips", "dm", "ips"])
@pytest.mark.parametrize("kind", ["fixed", "candidates", "doses"])
def test_the_rewards_unit_and_origin_do_not_matter(kind, method):
    rng = np.random.default_rng(1)
    chances = np.array([0.1, 0.2, 0.3, 0.4])
    action = rng.choice(4, 800, p=chances) if kind != "doses" else rng.uniform(0, 3, 800)
    reward = rng.random(800) < 0.2 + 0.1 * action * (X[:, 0] > 0)
    how = {"density": 1 / 3} if kind == "doses" else {"propensity": chances[action]}
    features = rd.Candidates(X, np.eye(4)) if kind == "candidates" else X

    def figures(unit, origin):
        y = rd.feedback(action, origin + unit * reward, group=np.arange(800) // 2, **how)
        found = rd.evaluate(2 * (X[:, 0] > 0), features, y, method, baseline=1)
        levels = [found.policy, found.constant, found.baseline, found.logging]
        lifts = [found.lift, found.lift_over_baseline, found.lift_over_constant]
        cells = [
            (np.array([e.value, *e.interval]) - origin * (e in levels)) / unit
            for e in levels + lifts
        ]
        return np.array(cells), found.warnings

    expected, warnings = figures(1, 0)
    # The mean of w·reward moves with the origin by its definition.
    for unit, origin in [(1e-6, 0), (1e9, 0), *[(0.5, -1e4), (1, 100)] * (method != "ips")]:
        assert figures(unit, origin) == (pytest.approx(expected, abs=1e-6), warnings)


@pytest.mark.parametrize(
    ("leak", "cause"),
    [
        ({"price": ITEMS["price"].to_numpy()[ACTION]}, "follows from the taken action"),
        ({"maker": ITEMS["brand"].to_numpy()[ACTION]}, "follows from the taken action"),
        ({"cents": 100 * REWARD - 5}, "repeats the reward"),
    ],
)
def test_a_column_that_repeats_the_outcome_of_fixed_actions(leak, cause):
    leaky, y = pd.DataFrame({"x": X[:, 0], **leak}), rd.feedback(ACTION, REWARD, 0.25)
    for call in ridge().fit, lambda X, y: rd.evaluate(0, X, y):
        with pytest.raises(rd.InputError, match=f"column '{next(iter(leak))}' {cause}"):
            call(leaky, y)


def test_a_column_that_sets_the_actions_on_offer_or_most_of_the_reward_is_no_leak():
    contexts = pd.DataFrame({"x": X[:, 0], "half": ACTION // 2})
    y = rd.feedback(
        ACTION,
        1e4 * X[:, 0] + ACTION % 2,
        0.5,
        allowed=np.arange(4) // 2 == contexts[["half"]].to_numpy(),
    )
    assert len(ridge().fit(contexts, y).classes_) == 4


def test_an_update_refuses_propensities_of_1_as_a_fit_does():
    action = np.arange(60) % 2
    with pytest.raises(rd.InputError, match="every propensity is 1"):
        rd.PolicyLearner(estimator="ridge").partial_fit(np.eye(60), rd.feedback(action, action, 1))

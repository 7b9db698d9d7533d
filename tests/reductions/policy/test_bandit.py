import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import SGDRegressor

import reductions as rd

ACTIONS = ["a", "b", "c"]


def contexts(n, seed=0):
    return np.random.default_rng(seed).normal(size=(n, 3))


def run(bandit, X, shape=lambda x: x, pay=float):
    """The best action is the context's largest coordinate. Gives the log, and who was right."""
    log = []
    for x in X:
        action, propensity = bandit.decide(shape(x))
        is_right = action == ACTIONS[x.argmax()]
        bandit.learn(shape(x), action, pay(is_right), propensity)
        log.append((action, propensity, is_right))
    return log


def late_accuracy(log):
    return np.mean([is_right for *_, is_right in log[len(log) // 2 :]])


def test_it_starts_uniform_and_reports_the_chance_of_what_it_drew():
    bandit = rd.Bandit(ACTIONS, explorer=rd.Softmax(0.5, floor=0.1), random_state=0)
    np.testing.assert_allclose(bandit.probabilities([1, 2, 3]), 1 / 3)
    run(bandit, contexts(60))
    chances = dict(zip(ACTIONS, bandit.probabilities([2, 0, 0]), strict=True))
    draws = [bandit.decide([2, 0, 0]) for _ in range(1000)]
    assert set(draws) == set(chances.items())
    for action, chance in chances.items():
        assert chance >= 0.1 - 1e-12
        assert draws.count((action, chance)) / 1000 == pytest.approx(chance, abs=0.05)


def test_the_scales_of_features_and_rewards_do_not_matter():
    plain = run(rd.Bandit(ACTIONS, random_state=0), contexts(300))
    scaled = run(
        rd.Bandit(ACTIONS, random_state=0),
        contexts(300),
        lambda x: x * [1e-6, 1, 1e5] + [0, 1e6, -2e9],
        lambda is_right: 300.0 * is_right - 1000,
    )
    assert late_accuracy(plain) > 0.8
    assert [action for action, *_ in scaled] == [action for action, *_ in plain]


@pytest.mark.parametrize(
    "shape",
    [
        list,
        tuple,
        pd.Series,
        lambda x: x[None],
        lambda x: dict(zip("uvw", x, strict=True)),
        lambda x: pd.DataFrame([x], columns=[*"uvw"]),
        lambda x: sparse.csr_matrix(x),
    ],
)
def test_every_form_of_a_row_gives_the_same_decisions(shape):
    logs = [run(rd.Bandit(ACTIONS, random_state=0), contexts(30), s) for s in (np.array, shape)]
    np.testing.assert_allclose(*([chance for _, chance, _ in log] for log in logs))


def test_keys_are_matched_by_name_and_gaps_and_dates_are_taken():
    bandit = rd.Bandit(ACTIONS, random_state=0)
    for i in range(210):
        day = datetime(2024, 1, 1) + timedelta(i)
        x = {"day": day, "age": None if i % 3 else 30 + i % 11, "city": "Oslo"}
        action, chance = bandit.decide(x)
        best = "a" if i % 3 == 0 else "b"
        bandit.learn(dict(reversed(x.items())), action, action == best, chance)
    later = pd.DataFrame({"city": "Rome", "age": [33, np.nan], "day": day})
    assert bandit.predict(later).tolist() == ["a", "b"]


@pytest.mark.slow
@pytest.mark.parametrize("change", ["category", "key", "constant"])
def test_what_appears_after_the_scales_are_fixed_is_still_learned(change):
    bandit, odd = rd.Bandit(ACTIONS, random_state=0), {"category": "new", "key": 1e6, "constant": 9}
    usual = {"category": "old", "constant": 7}
    for i in range(1400):  # Until now, no reward differs from any other, either.
        bandit.learn(usual, ACTIONS[i % 3], -5, 1 / 3)
    rows = [usual, usual | {change: odd[change]}]
    for i in range(600):
        action = ACTIONS[i % 3]
        bandit.learn(rows[i % 2], action, -5 + 1e-3 * (action == "bc"[i % 2]), 1 / 3)
    assert bandit.predict(rows).tolist() == ["b", "c"]


@pytest.mark.slow
def test_endless_categories_share_a_bounded_number_of_columns():
    bandit = rd.Bandit(ACTIONS, random_state=0)
    for i in range(1500):
        x = {"user": f"u{i}", "side": "lr"[i % 2]}
        bandit.learn(x, ACTIONS[i % 3], i % 3 == i % 2, 1 / 3)
    assert len(bandit._learned[0].columns[0].places) <= 512 + 256
    assert bandit.predict([{"user": "?", "side": s} for s in "lr"]).tolist() == ["a", "b"]


def test_one_wild_value_does_not_hide_its_feature():
    X = contexts(300)
    X[5] *= 1e9
    assert late_accuracy(run(rd.Bandit(ACTIONS, random_state=0), X)) > 0.8


def test_rewards_may_come_late_and_out_of_order():
    bandit, rng = rd.Bandit(ACTIONS, random_state=0), np.random.default_rng(0)
    for day in np.split(contexts(400), 4):
        decided = [(x, *bandit.decide(x)) for x in day]
        for x, action, chance in (decided[i] for i in rng.permutation(100)):
            bandit.learn(x, action, action == ACTIONS[x.argmax()], chance)
    X = contexts(500, seed=1)
    assert np.mean(bandit.predict(X) == np.array(ACTIONS)[X.argmax(axis=1)]) > 0.8


@pytest.mark.slow
def test_it_learns_from_one_reward_in_a_hundred():
    bandit, rng, X = rd.Bandit([0, 1, 2], random_state=0), np.random.default_rng(0), contexts(15000)
    for x in X:
        action, chance = bandit.decide(x)
        bandit.learn(x, action, rng.random() < (0.015 if action == x.argmax() else 0.003), chance)
    assert np.mean(bandit.predict(X) == X.argmax(axis=1)) > 0.65


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chain", "estimator"),
    [
        (None, "ridge"),
        (None, "logistic"),
        (None, "kernel"),
        (None, SGDRegressor(eta0=0.3, random_state=0)),
        ("OffsetTree @ Costing", None),
        ("InversePropensity @ CostRegression", "ridge"),
        ("Centering @ PartialRegression", None),
        ("DoublyRobust @ CostRegression", "ridge"),
    ],
    ids=str,
)
def test_other_chains_and_learners_learn(chain, estimator):
    explorer = rd.EpsilonGreedy(0.3)
    bandit = rd.Bandit(ACTIONS, chain=chain, estimator=estimator, explorer=explorer, random_state=0)
    assert late_accuracy(run(bandit, contexts(400), pay=lambda r: 500 + 200 * r)) > 0.55


@pytest.mark.parametrize(
    "chain", [None, pytest.param("OffsetTree @ Costing", marks=pytest.mark.slow)]
)
def test_an_action_that_is_not_allowed_is_never_taken(chain):
    bandit = rd.Bandit(ACTIONS, chain=chain, random_state=0)
    run(bandit, contexts(6))
    for x in contexts(20):
        action, chance = bandit.decide(x, allowed=["c", "a"])
        bandit.learn(x, action, 1.0 * (action == "c"), chance, allowed=[True, False, True])
    for allowed in ({"a", "c"}, np.array([1, 0, 1]), {"c": True, "b": False, "a": True}):
        played = bandit.probabilities(x, allowed=allowed)
        assert (played[1], played.sum()) == (0, pytest.approx(1))
    assert bandit.predict(contexts(2), allowed=[["b"], ["a"]]).tolist() == ["b", "a"]


def test_allowed_numbers_are_actions_and_not_flags():
    assert rd.Bandit([0, 1]).probabilities(None, allowed=[0, 1]).tolist() == [0.5, 0.5]


def offer(rng, prefix):
    """A reader and a few items that no other round has. Readers like their own topic."""
    count, topics = rng.integers(2, 6), ["art", "law", "sport"]
    items = pd.DataFrame({"topic": rng.choice(topics, count), "words": rng.normal(900, 99, count)})
    items.index = [f"{prefix}-{i}" for i in range(count)]
    x = rd.Candidates(pd.DataFrame({"likes": [rng.choice(topics)]}), items, [items.index[::-1]])
    return x, items.topic == x.contexts.likes[0]


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [None, "optimistic"])
def test_candidates_come_and_go(estimator):
    bandit, rng = rd.Bandit(estimator=estimator, random_state=0), np.random.default_rng(0)
    missed = []
    for i in range(300):
        x, liked = offer(rng, i)
        played = dict(zip(x.offered[0], bandit.probabilities(x), strict=True))
        action, chance = bandit.decide(x)
        assert chance == played[action]
        missed.append(liked.any() and not liked[bandit.predict(x)[0]])
        bandit.learn(x, action, liked[action], chance)
    assert np.mean(missed[200:]) < 0.1


@pytest.mark.slow
def test_ids_of_users_and_items_are_not_multiplied_out():
    bandit, rng = rd.Bandit(random_state=0), np.random.default_rng(0)
    items = pd.DataFrame({"id": [f"i{i}" for i in range(400)], "kind": ["odd", "even"] * 200})
    for i in range(300):
        user = pd.DataFrame({"id": [f"u{i}"], "likes": [items.kind[i % 2]]})
        x = rd.Candidates(user, items, [rng.choice(400, 8, replace=False)])
        bandit.learn(x, item := x.offered[0][0], item % 2 == i % 2, 1 / 8)
    users = pd.DataFrame({"id": "new", "likes": ["odd", "even"]})
    assert (bandit.predict(rd.Candidates(users, items)) % 2).tolist() == [0, 1]


@pytest.mark.parametrize("rounds", [0, 47])
def test_a_copy_resumes_exactly(rounds, tmp_path):
    def shape(x):
        return {"u": x[0], "v": x[1], "w": x[2] if x[2] > -1 else None, "t": f"t{round(x[0])}"}

    bandit = rd.Bandit(ACTIONS, explorer="softmax", random_state=0)
    run(bandit, contexts(rounds), shape)
    assert bool(bandit._learned[1]) == bool(rounds), "some rounds should be waiting"
    rd.save(bandit, tmp_path / "bandit.model")
    copies = rd.load(tmp_path / "bandit.model"), pickle.loads(pickle.dumps(bandit))
    copies += (copy.deepcopy(bandit),)
    expected = run(bandit, contexts(70, seed=1), shape)
    assert [run(each, contexts(70, seed=1), shape) for each in copies] == [expected] * 3


def test_a_run_among_candidates_resumes_exactly(tmp_path):
    def play(bandit, seed, rounds):
        rng, log = np.random.default_rng(seed), []
        for i in range(rounds):
            x, liked = offer(rng, i)
            log.append(bandit.decide(x))
            bandit.learn(x, log[-1][0], liked[log[-1][0]], log[-1][1])
        return log

    play(bandit := rd.Bandit(random_state=0), 0, 15)
    rd.save(bandit, tmp_path / "bandit.model")
    assert play(rd.load(tmp_path / "bandit.model"), 1, 8) == play(bandit, 1, 8)


def test_threads_lose_no_round():
    bandit, interval = rd.Bandit(ACTIONS, random_state=0), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            logs = list(pool.map(lambda seed: run(bandit, contexts(100, seed)), range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert bandit.rounds == 400
    assert np.mean([late_accuracy(log) for log in logs]) > 0.7


def test_the_caller_may_reuse_its_array():
    buffer = np.zeros(3)

    def reused(x):
        buffer[:] = x
        return buffer

    logs = [run(rd.Bandit(ACTIONS, random_state=0), contexts(30), s) for s in (np.array, reused)]
    assert logs[0] == logs[1]


GOOD = {"x": [1, 2, 3], "action": "a", "reward": 1, "propensity": 0.5}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"x": [1, 2]}, "x has 2 unnamed feature.*learned from 3"),
        ({"x": {"u": 1}}, "x has named features"),
        ({"x": [1, np.inf, 3]}, "the feature 1 is inf"),
        ({"x": np.array([1, 2, 1e200])}, "the feature 2 is 1e"),
        ({"x": [1, [2], 3]}, r"the feature 1 is \[2\]"),
        ({"x": np.ones((2, 3))}, "one row, but x has 2"),
        ({"x": "text"}, "x must be an array"),
        ({"x": rd.Candidates([[1]], np.eye(2))}, "without actions="),
        ({"action": "z"}, "the action is 'z', which is not among"),
        ({"reward": np.nan}, "the reward is nan"),
        ({"reward": "1"}, "the reward is '1'"),
        ({"propensity": 0}, "the propensity is 0"),
        ({"allowed": ["b"]}, "allowed says that the row could not take it"),
        ({"allowed": []}, "no action is allowed"),
    ],
)
def test_a_rejected_round_changes_nothing(fault, cause):
    bandit = rd.Bandit(ACTIONS, random_state=0)
    run(bandit, contexts(7))
    before = pickle.dumps(bandit)
    with pytest.raises(rd.InputError, match=cause):
        bandit.learn(**GOOD | fault)
    assert pickle.dumps(bandit) == before


def test_a_round_that_the_chain_refuses_changes_nothing():
    bandit = rd.Bandit(ACTIONS, chain="PartialRegression(single=True)", random_state=0)
    bandit.learn({"city": "Oslo"}, "a", 1, 0.5)
    with pytest.raises(rd.ChainError, match="cannot take new features"):
        bandit.learn({"city": "Rome"}, "a", 1, 0.5)
    bandit.learn({"city": "Oslo"}, "a", 1, 0.5)
    assert bandit.rounds == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"actions": 3}, "actions must be a list"),
        ({"actions": ["a", "a"]}, "repeat"),
        ({"actions": ACTIONS, "estimator": "forest"}, "'forest' needs all its rows"),
        ({"actions": ACTIONS, "chain": "AllPairs"}, "takes multiclass"),
        ({"chain": "OffsetTree @ Costing"}, "without actions= makes candidate-label"),
    ],
)
def test_bad_arguments_are_refused(arguments, cause):
    with pytest.raises(rd.InputError, match=cause):
        rd.Bandit(**arguments)


@pytest.mark.filterwarnings("ignore::reductions.ReductionsWarning")
def test_its_own_log_can_be_evaluated():
    bandit, X = rd.Bandit(ACTIONS, explorer=rd.Softmax(floor=0.1), random_state=0), contexts(600)
    earlier = copy.deepcopy(bandit)
    run(earlier, contexts(40, seed=1))
    action, chance, reward = zip(*run(bandit, X), strict=True)
    truth = np.mean(earlier.predict(X) == np.array(ACTIONS)[X.argmax(axis=1)])
    y = rd.feedback(action, reward, chance)
    assert rd.evaluate(earlier, X, y, "ips").value == pytest.approx(truth, abs=0.06)
    assert rd.evaluate("a", X, y, "ips").value == pytest.approx(1 / 3, abs=0.06)

"""A bandit over time: drift, wild rewards, new actions, logs, other kinds of action, and files."""

import copy
import json
import zipfile
from io import BytesIO

import numpy as np
import pandas as pd
import pytest

import reductions as rd

ACTIONS = np.array(["a", "b", "c"])


def contexts(n, seed=0):
    return np.random.default_rng(seed).normal(size=(n, 3))


def share_right(bandit, turn=0, shape=lambda X: X):
    X = contexts(500, seed=99)
    return np.mean(bandit.predict(shape(X)) == ACTIONS[(X.argmax(axis=1) + turn) % 3])


def days(bandit, count, turn=0, pay=lambda right: 1.0 * right, size=50, seed=0):
    """The best action is the context's largest coordinate, or the one so many turns later."""
    for X in np.split(contexts(count * size, [seed, turn]), count):
        action, chance = bandit.decide_many(X)
        reward = pay(action == ACTIONS[(X.argmax(axis=1) + turn) % 3])
        bandit.learn_many(X, rd.feedback(action, reward, chance))
    return bandit


def noisy(seed=0):
    rng = np.random.default_rng(seed)
    return lambda right: 1.0 * (rng.random(len(right)) < 0.2 + 0.4 * right)


@pytest.mark.parametrize(
    "estimator", [None, "ridge", pytest.param("logistic", marks=pytest.mark.slow)]
)
def test_it_follows_a_sudden_change(estimator):
    bandit = days(rd.Bandit(ACTIONS, estimator=estimator, random_state=0), 8, 0, noisy(), 250)
    assert share_right(bandit) > 0.75
    assert share_right(days(bandit, 12, 1, noisy(1), 100), turn=1) > 0.7


@pytest.mark.slow
def test_it_follows_a_gradual_change():
    bandit, rng = rd.Bandit(ACTIONS, random_state=0), np.random.default_rng(1)
    for day, X in enumerate(np.split(contexts(8000), 80)):
        action, chance = bandit.decide_many(X)
        old, new = (action == ACTIONS[(X.argmax(axis=1) + turn) % 3] for turn in (0, 1))
        rate = 0.1 + 0.7 * (old + (1.0 * new - old) * day / 80 * 0.8)
        bandit.learn_many(X, rd.feedback(action, rng.random(100) < rate, chance))
    assert share_right(bandit, turn=1) > 0.7


@pytest.mark.slow
def test_fading_again_and_again_keeps_it_sound():
    bandit, pay = rd.Bandit(ACTIONS, random_state=0), noisy()
    for turn in range(24):
        days(bandit, 8, turn, pay, size=60)
    assert share_right(bandit, turn) > 0.5


@pytest.mark.slow
def test_rates_that_rise_and_fall_together_stop_passing_for_drift(tmp_path):
    bandit, pay, ages = rd.Bandit(ACTIONS, random_state=0), noisy(), []
    for week in range(8):
        days(bandit, 2, 0, lambda right, low=week % 2: pay(right) - 0.3 * low, 400, seed=week)
        rd.save(bandit, tmp_path / "bandit")
        ages.append((bandit := rd.load(tmp_path / "bandit"))._learned[0].age)
    assert np.diff(ages[3:]).tolist() == [800] * 4
    assert share_right(bandit) > 0.8
    assert share_right(days(bandit, 30, 1, pay, 100), turn=1) > 0.7


@pytest.mark.parametrize("keys", [["reward"], ["action", "reward"]])
def test_a_sorted_log_does_not_pass_for_drift(keys):
    X, action = contexts(1500), np.random.default_rng(0).choice(ACTIONS, 1500)
    log = pd.DataFrame({"action": action, "reward": noisy(1)(action == ACTIONS[X.argmax(axis=1)])})
    log, bandit = log.sort_values(keys), rd.Bandit(ACTIONS, random_state=0)
    bandit.learn_many(X[log.index], log.assign(propensity=1 / 3))
    assert share_right(bandit) > 0.8


def test_a_steady_world_with_rare_rewards_fades_nothing():
    X, rng = contexts(6000), np.random.default_rng(0)
    y = rd.feedback(rng.choice(ACTIONS, 6000), rng.random(6000) < 0.01, 1 / 3)
    (bandit := rd.Bandit(ACTIONS, random_state=0)).learn_many(X, y)
    assert bandit._learned[0].age == 6000


@pytest.mark.parametrize(("wild", "before"), [(1e9, 0), (-1e9, 0), (1e6, 1), (-1e12, 8)])
def test_one_wild_reward_does_not_spoil_it(wild, before):
    bandit = rd.Bandit(ACTIONS, random_state=0)
    if before:
        days(bandit, before)
    bandit.learn([0, 2, 0], "b" if wild < 0 else "a", wild, 0.5)
    assert share_right(days(bandit, 10, seed=1)) > 0.85


def test_a_wild_reward_among_rare_ones_counts_as_the_largest_so_far():
    def trained(large):
        reward = np.zeros(400)
        reward[[30, 301]] = 1, large
        bandit = rd.Bandit(["a", "b"], explorer="softmax", random_state=0)
        bandit.learn_many([None] * 400, rd.feedback(["a", "b"] * 200, reward, 0.5))
        return bandit.probabilities(None).tolist()

    assert trained(1e9) == trained(1) != trained(5)


def test_a_large_reward_that_recurs_is_believed():
    action, reward = np.tile(["steady", "jackpot"], 1000), np.tile([1.0, 0, 0.9, 0], 500)
    reward[401::200] = 1000
    (bandit := rd.Bandit(["steady", "jackpot"])).learn_many(
        np.zeros((2000, 1)), rd.feedback(action, reward, 0.5)
    )
    assert bandit.predict([[0]]).tolist() == ["jackpot"]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"estimator": "ridge"},
        pytest.param({"chain": "OffsetTree @ Costing"}, marks=pytest.mark.slow),
        pytest.param({"chain": "DoublyRobust @ CostRegression"}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_a_new_action_is_learned_and_the_old_ones_are_kept(settings):
    explorer = rd.EpsilonGreedy(0.3) if "chain" in settings else None
    bandit = days(rd.Bandit(["a", "b"], explorer=explorer, random_state=0, **settings), 6)
    bandit.add_actions(["c"])
    assert bandit.actions == ("a", "b", "c")
    assert bandit.predict([[2, -2, 0], [-2, 2, 0]], allowed=[["a", "b"]] * 2).tolist() == ["a", "b"]
    assert share_right(days(bandit, 10, size=100, seed=1)) > 0.8


def test_actions_change_only_by_adding_new_ones():
    bandit = rd.Bandit(["a", "b"])
    with pytest.raises(rd.InputError, match="use add_actions"):
        bandit.actions = ["a", "c"]
    for given, cause in ((["b"], "repeat"), ("gift", "must be a list")):
        with pytest.raises(rd.InputError, match=cause):
            bandit.add_actions(given)
    bandit.add_actions([3])
    assert bandit.actions == ("a", "b", 3)
    np.testing.assert_allclose(bandit.probabilities(None), 1 / 3)
    with pytest.raises(rd.InputError, match="list of actions"):
        rd.Bandit((10, 90)).add_actions([95])


def test_one_that_has_always_had_masks_needs_them(tmp_path):
    bandit = rd.Bandit(ACTIONS, random_state=0)
    bandit.learn([1], "a", 1, 0.5, allowed=["a", "b"])
    rd.save(bandit, tmp_path / "m")
    for ask in bandit.decide, bandit.decide_many, bandit.predict, rd.load(tmp_path / "m").decide:
        with pytest.raises(rd.InputError, match='allowed="all"'):
            ask([[1]])
    assert bandit.probabilities([1], allowed="all").all()
    for _ in range(6):
        bandit.learn([1], "c", 0, 0.5)
    assert bandit.probabilities([1]).all()


def test_a_day_may_have_no_contexts_or_no_rounds():
    bandit = rd.Bandit(ACTIONS)
    for X in [], [None] * 5, []:
        action, chance = bandit.decide_many(X)
        assert len(action) == len(chance) == len(X)
        bandit.learn_many(X, rd.feedback(action, action.astype(str) == "a", chance))
    assert bandit.rounds == 5


def test_many_draws_are_those_of_one_after_another():
    one = days(rd.Bandit(ACTIONS, explorer="softmax", random_state=0), 1)
    many, X = copy.deepcopy(one), contexts(40, seed=1)
    allowed = [["a", "c"], ["c", "b", "a"]] * 20
    decisions = [one.decide(x, allowed=own) for x, own in zip(X, allowed, strict=True)]
    action, chance = zip(*decisions, strict=True)
    drawn = many.decide_many(X, allowed=allowed)
    assert drawn[0].tolist() == [*action]
    np.testing.assert_allclose(drawn[1], chance)


def test_a_log_is_learned_as_its_rounds_are_in_the_order_of_their_times():
    X, rng = contexts(89), np.random.default_rng(0)
    action, reward, time = rng.choice(ACTIONS, 89), rng.normal(size=89), rng.permutation(89)
    one, many = rd.Bandit(ACTIONS, random_state=0), rd.Bandit(ACTIONS, random_state=0)
    for row in time.argsort():
        one.learn(X[row], action[row], reward[row], 1 / 3)
    one.learn_many(X[:0], rd.feedback(action[:0], reward[:0], 1 / 3))  # No round waits now.
    many.learn_many(X, rd.feedback(action, reward, 1 / 3, time=time))
    assert one.probabilities(X[0]).tolist() == many.probabilities(X[0]).tolist()


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (rd.feedback(["a", "z"], [0, 1], 0.5), "'z'"),
        (rd.feedback(["a"], [0], 0.5), "X has 2 rows, but y has 1"),
        (rd.feedback(["a", "b"], [0, 1e200], 0.5), "reward"),
        (rd.feedback(["a", "b"], [0, 1], "estimate"), "cannot estimate"),
        (rd.feedback([0.1, 0.2], [0, 1], density=1), "continuous|propensities"),
        ([0, 1], "feedback"),
    ],
)
def test_a_log_that_is_refused_changes_nothing(y, cause):
    bandit = rd.Bandit(ACTIONS)
    with pytest.raises(rd.InputError, match=cause):
        bandit.learn_many(contexts(2), y)
    assert bandit.rounds == 0


def test_it_starts_from_a_log_of_candidates():
    rng, items = np.random.default_rng(0), pd.DataFrame({"size": [-1, 0, 1]}, index=[*"smL"])
    x, offered = rng.normal(size=(200, 1)), [rng.permutation([*"smL"])[:2] for _ in range(200)]
    action = [each[0] for each in offered]
    y = rd.feedback(action, x[:, 0] * items["size"][action], 0.5)
    (bandit := rd.Bandit(random_state=0)).learn_many(rd.Candidates(x, items, offered), y)
    assert bandit.predict(rd.Candidates([[-1], [1]], items)).tolist() == ["s", "L"]
    assert bandit.decide_many(rd.Candidates([[-1], [1]], items, [["m"], ["s"]]))[0].tolist() == [
        *"ms"
    ]


def test_a_pair_of_numbers_is_a_range(tmp_path):
    bandit, rng = rd.Bandit((10, 90), random_state=0), np.random.default_rng(0)
    assert bandit.decide([0])[1] == pytest.approx(1 / 80)
    for x in rng.choice([-1, 1], 300):
        price, density = bandit.decide([x])
        bandit.learn([x], price, -abs(price - 50 - 20 * x), density)
    rd.save(bandit, tmp_path / "m")
    bandit = rd.load(tmp_path / "m")
    np.testing.assert_allclose(bandit.predict([[-1], [1]]), [30, 70], atol=6)
    price, density = bandit.decide_many(np.ones((20_000, 1)))
    assert 10 <= price.min() < price.max() <= 90
    for low in range(10, 90, 20):  # Inverse densities measure any interval's length.
        assert np.mean((low <= price) * (price < low + 20) / density) == pytest.approx(20, rel=0.1)
    with pytest.raises(rd.InputError, match="from 10 to 90"):
        bandit.learn([1], 95, 0, 0.1)


@pytest.mark.parametrize(
    "chain", [None, pytest.param("Smoothing @ OffsetTree @ Costing", marks=pytest.mark.slow)]
)
def test_a_round_may_have_a_range_of_its_own(chain):
    bandit = rd.Bandit((10, 90), chain=chain, random_state=0)
    for floor in np.linspace(10, 70, 12):
        price, density = bandit.decide(None, allowed=(floor, None))
        assert price >= floor
        assert density == pytest.approx(1 / (90 - floor))
        bandit.learn(None, price, -price, density, allowed=(floor, None))
    with pytest.raises(rd.InputError, match="ranges of their own"):
        bandit.decide(None)
    assert (bandit.predict([{}, {}], allowed=([40, 80], 90)) >= [40, 80]).all()
    bandit.learn_many([None] * 2, rd.feedback([20, 30], [-20, -30], density=1 / 80))
    assert 10 <= bandit.decide(None)[0] <= 90


def test_a_log_may_state_the_whole_range():
    bandit = rd.Bandit((10, 90))
    bandit.learn_many(
        [[0], [1]], rd.feedback([20, 30], [0, 1], density=1 / 80, action_range=(10, 90))
    )
    assert 10 <= bandit.predict([[0]])[0] <= 90


@pytest.mark.slow
def test_a_price_follows_a_change():
    bandit, rng = rd.Bandit((10, 90), random_state=0), np.random.default_rng(0)
    for best in [30] * 30 + [70] * 10:
        price, density = bandit.decide_many([None] * 100)
        reward = rng.normal(-abs(price - best), 5)
        bandit.learn_many([None] * 100, rd.feedback(price, reward, density=density))
    assert bandit.predict([{}])[0] == pytest.approx(70, abs=6)


def test_two_consecutive_integers_are_ambiguous():
    with pytest.raises(rd.InputError, match=r"\[0, 1\].*\(0.0, 1.0\)"):
        rd.Bandit((0, 1))
    assert rd.Bandit([10, 90]).actions == (10, 90)
    assert rd.Bandit((False, True)).actions == (False, True)
    assert 0 < rd.Bandit((0.0, 1.0)).decide(None)[0] < 1


def visitor(rng, number):
    income, mail = round(rng.normal(50_000, 15_000), 2), f"user{number}@example.com"
    return {"income": income, "mail": mail, f"saw user{number}@example.com": 1, "app": "yes"}


def contents(path):
    """All the text of a model file, and all its numbers."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    arrays = [np.load(BytesIO(data)) for name, data in members.items() if name.endswith(".npy")]
    numbers = [each.ravel() for each in arrays if each.dtype.kind == "f"]
    texts = [data.decode() for name, data in members.items() if name.endswith(".json")]
    for text in texts:
        json.loads(text, parse_float=lambda each: numbers.append([float(each)]))
    return " ".join(texts + [str(a) for a in arrays if a.dtype.kind == "U"]), np.hstack(numbers)


@pytest.mark.parametrize("rounds", [1, 2, 3, 47, pytest.param(300, marks=pytest.mark.slow)])
def test_its_file_holds_no_round(rounds, tmp_path):
    bandit, rng = rd.Bandit(["a", "b"], random_state=0), np.random.default_rng(0)
    visitors = [visitor(rng, number) for number in range(rounds + 1)]
    for saved in (visitors[:-1], visitors[-1:]):
        for x in saved:
            bandit.learn(x, "ab"[rng.integers(2)], rng.integers(2), 0.5)
        rd.save(bandit, tmp_path / "m")
        text, numbers = contents(tmp_path / "m")
        assert "example.com" not in text
        assert "bandit/Rows" not in text
        assert min(abs(numbers - x["income"]).min() for x in visitors) > 0.005
    assert rd.load(tmp_path / "m").rounds == rounds + 1


def test_text_that_a_file_disguises_is_still_known(tmp_path):
    bandit = rd.Bandit(["a", "b"], random_state=0)
    for city, action in [(c, a) for c in ("Oslo", "Rome") for a in "ab"] * 10:
        bandit.learn({"city": city}, action, (city == "Oslo") == (action == "a"), 0.5)
    rd.save(bandit, tmp_path / "m")
    loaded = rd.load(tmp_path / "m")
    assert loaded.predict([{"city": "Oslo"}, {"city": "Rome"}]).tolist() == ["a", "b"]
    assert loaded.model_.encoder_.schema.types == {"city": "text"}


@pytest.mark.slow
def test_it_learns_when_it_is_loaded_and_saved_for_each_round(tmp_path):
    def shape(x):
        return x * [1e-6, 1, 1e5] + [0, 1.7e9, -2e9]

    rd.save(rd.Bandit(ACTIONS, random_state=0), path := tmp_path / "m")
    log = []
    for x in contexts(150):
        action, chance = (bandit := rd.load(path)).decide(shape(x))
        log.append((action, 300 * (action == ACTIONS[x.argmax()]) - 1000, chance))
        bandit.learn(shape(x), *log[-1])
        rd.save(bandit, path)
    assert bandit.rounds == 150
    assert share_right(rd.load(path), shape=shape) > 0.8
    with pytest.raises(rd.InputError, match="these very rows"):
        rd.evaluate(
            rd.load(path), shape(contexts(150))[20:], rd.feedback(*zip(*log[20:], strict=True))
        )


def test_only_a_seeded_bandit_repeats_its_draws(tmp_path):
    def draws(random_state):
        rd.save(rd.Bandit(range(1000), estimator="ridge", random_state=random_state), path)
        return {rd.load(path).decide(None)[0] for _ in range(5)}

    path = tmp_path / "m"
    assert len(draws(0)) == 1 < len(draws(None))


@pytest.mark.filterwarnings("error")
def test_single_precision_gives_no_warning(tmp_path):
    bandit = rd.Bandit(ACTIONS)
    for x in contexts(5).astype(np.float32):
        bandit.learn({"u": x[0], "v": np.float16(x[1])}, "a", x[2], np.float32(0.5))
    rd.save(bandit, tmp_path / "m")
    with pytest.raises(rd.InputError, match=r"the reward is 1000.*finite"):
        bandit.learn({"u": 1}, "a", 10**400, 0.5)


def test_the_quick_scores_are_the_chains():
    bandit, x = days(rd.Bandit(ACTIONS, explorer=rd.Softmax(1, floor=0)), 1), contexts(1)
    odds = np.exp(bandit.model_.decision_function(x)[0] / bandit._learned[0].rewards.spread)
    np.testing.assert_allclose(bandit.probabilities(x), odds / odds.sum())

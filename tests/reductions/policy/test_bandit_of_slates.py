"""A bandit whose rounds show slates, of fixed actions or of candidates."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import reductions as rd

TASTES = np.array([[1.0, 0], [-1, 0], [0, 1], [0, -1]])
"""Each of four items pays by how well it suits the reader."""
SEEN = np.array([1.0, 0.5])
"""The second slot gets half the attention."""

every_sort = pytest.mark.parametrize(
    ("has_candidates", "is_whole"), [(False, False), (False, True), (True, False), (True, True)]
)


def bandit_for(has_candidates, **arguments):
    return rd.Bandit(None if has_candidates else range(4), slots=2, random_state=0, **arguments)


def shown(readers, has_candidates):
    return rd.Candidates(readers, TASTES) if has_candidates else readers


def earned(readers, slates, is_whole=False):
    by_slot = np.take_along_axis(readers @ TASTES.T, np.asarray(slates), 1) * SEEN
    return by_slot.sum(axis=1) if is_whole else by_slot


def serve(bandit, days, has_candidates, is_whole, sign=1, size=50):
    rng = np.random.default_rng([days, sign + 1])
    for readers in rng.normal(size=(days, size, 2)):
        X = shown(readers, has_candidates)
        slates, propensity, marginal = bandit.decide_many(X)
        reward = sign * earned(readers, slates, is_whole)
        reward += rng.normal(0, 0.3, reward.shape)
        bandit.learn_many(X, rd.feedback(slates, 100 * reward - 500, propensity, marginal=marginal))
    return bandit


def share_of_the_best(bandit, has_candidates, sign=1):
    """A random slate earns 0."""
    readers = np.random.default_rng(9).normal(size=(300, 2))
    best = -np.sort(-readers @ TASTES.T)[:, :2] @ SEEN
    slates = bandit.predict(shown(readers, has_candidates))
    return sign * earned(readers, slates).sum() / best.sum()


@every_sort
def test_it_learns_the_best_slates(has_candidates, is_whole):
    bandit = serve(bandit_for(has_candidates), 4, has_candidates, is_whole)
    assert str(bandit.chain) == ("AdditiveRegression" if is_whole else "SlotRegression")
    assert share_of_the_best(bandit, has_candidates) > 0.9


@pytest.mark.slow
@every_sort
def test_it_follows_a_change(has_candidates, is_whole):
    """Without fading, the later rounds would not yet outweigh the earlier."""
    bandit = serve(bandit_for(has_candidates), 15, has_candidates, is_whole, size=200)
    serve(bandit, 8, has_candidates, is_whole, sign=-1, size=100)
    assert share_of_the_best(bandit, has_candidates, sign=-1) > 0.9


@every_sort
def test_its_chances_are_the_frequencies_of_its_draws(has_candidates, is_whole):
    explorer = rd.Softmax(0.3, floor=0.05)
    bandit = serve(bandit_for(has_candidates, explorer=explorer), 1, has_candidates, is_whole)
    X = shown(np.tile([1.0, 0.5], (n := 4000, 1)), has_candidates)
    slates, propensity, marginal = bandit.decide_many(X)
    counts = Counter(map(tuple, slates))
    chance = dict(zip(map(tuple, slates), propensity.prod(axis=1), strict=True))
    assert len(chance) == 4 * 3
    assert sum(chance.values()) == pytest.approx(1, abs=1e-12)
    assert max(chance.values()) > 3 * min(chance.values())
    for slate, stated in chance.items():
        assert counts[slate] / n == pytest.approx(stated, abs=4 * (stated / n) ** 0.5)
    for slot in range(2):
        in_slot = np.bincount([slate[slot] for slate in chance], [*chance.values()])
        np.testing.assert_allclose(marginal[:, slot], in_slot[slates[:, slot]])


@pytest.mark.parametrize("is_whole", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_round_by_round_with_items_that_come_and_go(is_whole, tmp_path):
    bandit, rng = rd.Bandit(slots=2, random_state=0), np.random.default_rng(0)
    for i in range(41):
        items = pd.DataFrame({"quality": rng.normal(size=rng.integers(2, 6))})
        items.index = [f"{i}-{place}" for place in items.index]
        x = rd.Candidates(np.ones((1, 1)), items)
        slate, propensity, _ = bandit.decide(x)
        reward = items.quality[slate].to_numpy() * SEEN
        bandit.learn(x, slate, reward.sum() if is_whole else reward, propensity)
    rd.save(bandit, tmp_path / "m")
    x = rd.Candidates([[1]], pd.DataFrame({"quality": [0, 2, -1, 1]}, index=[*"wxyz"]))
    assert bandit.predict(x).tolist() == [["x", "z"]]
    assert rd.load(tmp_path / "m").decide(x) == bandit.decide(x)


@pytest.mark.parametrize("is_whole", [False, True])
def test_a_new_action_finds_its_slots(is_whole):
    bandit = serve(rd.Bandit(range(3), slots=2, random_state=0), 2, False, is_whole)
    bandit.add_actions([3])
    assert {*bandit.predict([[2, 2]], allowed=[[0, 1, 2]])[0]} == {0, 2}
    assert share_of_the_best(serve(bandit, 4, False, is_whole), False) > 0.9


def test_masks_hold_in_every_slot():
    bandit = rd.Bandit([*"abcd"], slots=2, random_state=0)
    by_slot = np.array([[1, 1, 0, 0], [0, 0, 0, 0]], dtype=bool)
    for _ in range(4):
        slate, propensity, marginal = bandit.decide(None, allowed=["d", "b"])
        assert (sorted(slate), propensity[1]) == (["b", "d"], 1)
        bandit.learn(None, slate, [1, 0], propensity, allowed=["d", "b"], marginal=marginal)
        slate, propensity, _ = bandit.decide(None, allowed=by_slot)
        assert slate in (["a", None], ["b", None])
        bandit.learn(None, slate, [1, None], propensity, allowed=by_slot)
    assert bandit.rounds == 8


def test_it_is_not_judged_on_its_own_slates():
    bandit, X = bandit_for(False), np.random.default_rng(0).normal(size=(200, 2))
    slates, propensity, _ = bandit.decide_many(X)
    bandit.learn_many(X, y := rd.feedback(slates, earned(X, slates), propensity))
    with pytest.raises(rd.InputError, match="these very rows"):
        rd.evaluate(bandit, X[50:], y[50:])


def test_the_first_reward_settles_its_shape():
    bandit = rd.Bandit([*"abc"], slots=2)
    with pytest.raises(rd.InputError, match="'a' twice"):
        bandit.learn(None, ["a", "a"], [1, 0], [0.5, 0.5])
    bandit.learn(None, ["a", "b"], 1, [0.5, 0.5])
    with pytest.raises(rd.InputError, match="one reward each"):
        bandit.learn(None, ["a", "b"], [1, 0], [0.5, 0.5])
    with pytest.raises(rd.InputError, match="one action from a list"):
        bandit.probabilities(None)
    assert bandit.rounds == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"actions": [*"ab"], "slots": 3}, "from 1 to 2, not 3"),
        ({"slots": 0}, "slots must be a whole number"),
        ({"actions": (0.0, 1.0), "slots": 2}, "a range of numbers cannot fill slots"),
        ({"slots": 2, "chain": "PartialRegression"}, "takes partial-label"),
    ],
)
def test_bad_arguments_are_refused(arguments, cause):
    with pytest.raises(rd.InputError, match=cause):
        rd.Bandit(**arguments)

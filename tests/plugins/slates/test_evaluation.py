"""Estimates on logs that hold every slate in its exact proportion, and on samples."""

from itertools import permutations, product

import numpy as np
import pytest

import reductions as rd
from reductions.plugins.learners import Ridge

GAINS = np.random.default_rng(0).random((3, 4))
BEST, ODDS = [2, 0, 3], np.array([1, 1, 2, 2])


def every_slate(odds, slots=3):
    """Each as often as its probability says, with its propensities and its marginals."""
    slates = np.array([*permutations(range(len(odds)), slots)])
    own = odds[slates]
    propensity = own / (odds.sum() - own.cumsum(axis=1) + own)
    share = propensity.prod(axis=1)
    marginal = np.einsum("s,tsj->tj", share, slates[:, None] == slates)
    rows = np.repeat(np.arange(len(slates)), np.rint(share * 360).astype(int))
    assert len(rows) == 360
    return slates[rows], propensity[rows], marginal[rows]


def additive(slates):
    return GAINS[np.arange(np.shape(slates)[-1]), slates]


def cascade(slates):
    """A slot is reached only if the earlier ones fail."""
    own = additive(slates)
    return own * np.cumprod(1 - own, axis=-1) / (1 - own)


def estimate(y, slate, method="ips", **options):
    return rd.evaluate(np.tile(slate, (len(y), 1)), None, y, method, **options)


@pytest.mark.parametrize("method", ["ips", "snips"])
@pytest.mark.parametrize(
    ("rewards", "odds", "has_marginals", "is_one", "named"),
    [
        (additive, ODDS, True, False, "marginals, which assumes"),
        (cascade, ODDS, False, False, "does not depend on later slots"),
        (cascade, ODDS, True, True, "assumes nothing"),
        (additive, np.ones(4), False, True, "pseudoinverse"),
        (additive, np.ones(3), False, True, "pseudoinverse"),
    ],
)
def test_each_estimator_is_unbiased_where_its_assumption_holds(
    rewards, odds, has_marginals, is_one, named, method
):
    slates, propensity, marginal = every_slate(odds)
    reward = rewards(slates).sum(axis=1) if is_one else rewards(slates)
    y = rd.feedback(slates, reward, propensity, marginal=marginal if has_marginals else None)
    own, other = [2, 0, 1], [0, 2, 1]
    found = estimate(y, own, method, baseline=np.tile(other, (len(y), 1)))
    assert found.value == pytest.approx(rewards(own).sum())
    assert found.lift_over_baseline.value == pytest.approx((rewards(own) - rewards(other)).sum())
    assert found.logging.value == pytest.approx(rewards(slates).sum(axis=1).mean())
    uniform = rewards(np.array([*permutations(range(len(odds)), 3)])).sum(axis=1).mean()
    assert found.constant.value == pytest.approx(uniform)
    assert found.rows == len(y)
    assert named in found.to_dict()["assumptions"][0]
    assert named in " ".join(str(found).split())


def test_slots_with_actions_of_their_own_are_weighted_apart():
    slates = np.array([*product([0, 1, 1, 1], [2, 3])] * 20)
    p = np.where(slates == 0, 0.25, np.where(slates == 1, 0.75, 0.5))
    allowed = np.broadcast_to([[1, 1, 0, 0], [0, 0, 1, 1]], (len(slates), 2, 4))
    y = rd.feedback(slates, additive(slates).sum(axis=1), p, marginal=p, allowed=allowed)
    found = estimate(y, [0, 3])
    assert found.value == pytest.approx(additive([0, 3]).sum())
    assert found.constant.value == pytest.approx(GAINS[0, :2].mean() + GAINS[1, 2:].mean())
    assert "pseudoinverse" in found.assumptions[0]
    with pytest.raises(rd.RowError, match="policy's action is 3, but allowed bars"):
        estimate(y, [3, 0])


def test_a_log_with_a_row_for_each_slot_gives_the_mean_reward_of_a_slot():
    slates, _, marginal = (each.repeat(3, axis=0) for each in every_slate(ODDS))
    alone = np.where(np.tile(np.eye(3), (360, 1)), slates, None)
    y = rd.feedback(alone, additive(slates), marginal=marginal)
    assert estimate(y, BEST).value == pytest.approx(additive(BEST).mean())


def test_a_slate_that_the_log_could_hardly_show_gets_a_wide_interval():
    rng = np.random.default_rng(0)
    slates, odds = rng.random((500, 60)).argsort(axis=1)[:, :3], 1 / np.array([60, 59, 58])
    propensity = odds * rng.uniform(0.9, 1.1, (500, 3))
    reward = 1.0 * (rng.random(500) < 0.1)
    low, high = estimate(rd.feedback(slates, reward, propensity), [0, 1, 2], "dr").interval
    assert low < 0.05
    assert high > 0.9


def test_a_perfect_table_of_rewards_leaves_no_error():
    slates, propensity, marginal = (each[::7] for each in every_slate(ODDS))
    table = np.broadcast_to(GAINS, (len(slates), 3, 4))
    for reward in (additive(slates), additive(slates).sum(axis=1)):
        y = rd.feedback(slates, reward, propensity, marginal=marginal)
        found = estimate(y, BEST, "dr", reward_model=table, reward_range=(0, 3))
        assert found.value == pytest.approx(additive(BEST).sum())


@pytest.mark.parametrize(
    ("slate", "message"),
    [([0, 0, 1], "row 0.*the action 0 twice"), ([0, 1], "row 0.*leaves slot 3 empty")],
)
def test_a_bad_policy_is_refused(slate, message):
    slates, propensity, _ = every_slate(ODDS)
    y = rd.feedback(slates, additive(slates), propensity)
    with pytest.raises(rd.InputError, match=message):
        estimate(y, slate)
    with pytest.raises(rd.InputError, match="needs a column for each slot"):
        rd.evaluate(0, None, y)


def sample(n, seed, is_one, **others):
    """The first slot pays for action 0 or 1 by the sign of x, and the second for action 2."""
    rng = np.random.default_rng(seed)
    X, slates = rng.normal(size=(n, 1)), rng.random((n, 4)).argsort(axis=1)[:, :2]
    wanted = np.column_stack([X > 0, np.full(n, 2)])
    reward = 1.0 * (rng.random((n, 2)) < np.where(slates == wanted, 0.8, 0.1))
    y = {"action": slates, "reward": reward.sum(axis=1) if is_one else reward}
    return X, y | {"propensity": np.tile([1 / 4, 1 / 3], (n, 1))} | others


@pytest.mark.slow
@pytest.mark.parametrize("is_one", [False, True])
def test_a_fitted_policy_in_memory_and_in_partitions(is_one):
    da = pytest.importorskip("dask.array")
    policy = rd.PolicyLearner(estimator="ridge").fit(*sample(600, 0, is_one))
    others = {"group": np.arange(600) // 2, "allowed": np.ones((600, 4), dtype=bool)}
    X, y = sample(600, 1, is_one, **others)
    chosen = policy.predict(X)
    true = np.where(chosen == np.column_stack([X > 0, np.full(600, 2)]), 0.8, 0.1).sum(1).mean()
    found = rd.evaluate(policy, X, y)
    assert found.interval[0] < true < found.interval[1]
    assert found.lift.significant
    assert policy.score(X, y) == pytest.approx(rd.evaluate(policy, X, y, "ips").value)
    in_parts = rd.evaluate(policy, da.from_array(X, 300), y)
    assert (in_parts.value, *in_parts.interval) == pytest.approx((found.value, *found.interval))
    with pytest.raises(rd.InputError, match="fitted on these very rows"):
        rd.evaluate(policy, *sample(600, 0, is_one))


@pytest.mark.slow
@pytest.mark.parametrize("is_one", [False, True])
@pytest.mark.parametrize("has_candidates", [False, True])
def test_compare_prefers_the_learner_that_can_tell_rows_apart(is_one, has_candidates):
    X, y = sample(1500, 0, is_one)
    X = rd.Candidates(X, np.eye(4)) if has_candidates else X
    link = rd.AdditiveRegression if is_one else rd.SlotRegression
    blind = rd.Model(link(interactions=False), Ridge(1 if is_one or has_candidates else 1e9))
    named = {"blind": blind, "ridge": rd.PolicyLearner(estimator="ridge")}
    assert rd.compare(named, X, y, random_state=0).winner == "ridge"
    assert rd.compare(None, X, y, random_state=0).winner == "automatic"


@pytest.mark.parametrize("form", [list, tuple, np.array])
def test_a_flat_list_is_for_all_rows(form):
    slates = every_slate(np.ones(4))[0]
    y = rd.feedback(slates, additive(slates), form([1 / 4, 1 / 3, 1 / 2]))
    found = rd.evaluate(form(BEST), None, y, "ips", baseline=form([0, 1, 2]), periods=2)
    assert found.value == pytest.approx(additive(BEST).sum())
    assert found.baseline.value == pytest.approx(GAINS.trace())
    with pytest.raises(rd.InputError, match="the propensity has"):  # By row, or by slot?
        rd.feedback(slates[:3], additive(slates[:3]), form([1 / 4, 1 / 3, 1 / 2]))

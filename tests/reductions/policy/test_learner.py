import pickle

import numpy as np
import pytest
from scipy import sparse

import reductions as rd
from reductions.evaluation.reward_model import products_of, stacking_weights


def test_it_learns_from_a_raw_frame(automatic, new_shop):
    truth = new_shop.value(automatic.predict(new_shop.X))
    low, high = automatic.leaderboard_.held_out.interval
    assert truth > 0.85
    assert low < truth < high


def test_scores_are_estimated_rewards_that_rank_and_mask(automatic, new_shop):
    X, scores = new_shop.X, automatic.decision_function(new_shop.X)
    assert scores[:, 2].mean() == pytest.approx(0.1, abs=0.05)
    assert (automatic.predict_top(X, 2)[:, 0] == automatic.predict(X)).all()
    without_a = automatic.predict(X, allowed=np.tile([False, True, True], (len(X), 1)))
    assert (without_a == np.where(scores[:, 1] >= scores[:, 2], "b", "c")).all()


@pytest.mark.slow
def test_workers_and_pickling_change_nothing(automatic, shop):
    parallel = rd.PolicyLearner(random_state=0, n_jobs=2).fit(shop.X, shop.y)
    again = pickle.loads(pickle.dumps(parallel))
    assert again.leaderboard_ == automatic.leaderboard_
    assert np.array_equal(again.decision_function(shop.X), automatic.decision_function(shop.X))


@pytest.mark.slow
def test_the_units_of_reward_do_not_matter(automatic, shop):
    y = rd.feedback(shop.y["action"], 1024 * shop.y["reward"] - 4096, 1 / 3)
    rescaled = rd.PolicyLearner(random_state=0).fit(shop.X, y)
    assert np.mean(rescaled.predict(shop.X) == automatic.predict(shop.X)) > 0.97


@pytest.mark.slow
def test_sparse_features(shop):
    X = sparse.csr_matrix((shop.best[:, None] == ["a", "b"]) * 1e-4)
    assert (rd.PolicyLearner(random_state=0).fit(X, shop.y).predict(X) == shop.best).all()


def test_naming_a_learner_skips_the_choice(automatic, shop):
    policy = pickle.loads(pickle.dumps(automatic)).set_params(estimator="ridge").fit(shop.X, shop.y)
    assert not hasattr(policy, "leaderboard_")
    assert str(policy.chain_) == "PartialRegression(weighted=True)"


def test_an_action_never_logged_keeps_its_column_and_is_not_chosen():
    action, X = np.array(["a", "b"] * 20), np.zeros((40, 1))
    y = rd.feedback(action, cost=np.where(action == "a", 2, 1), propensity=0.5)
    with pytest.warns(rd.ReductionsWarning, match=r"never took \['c'\]"):
        policy = rd.PolicyLearner(actions=["c", "b", "a"], random_state=0).fit(X, y)
    assert policy.decision_function(X).argmax(axis=1).tolist() == [1] * 40


def test_one_lucky_row_does_not_make_an_action_best():
    action = np.r_[2, np.arange(200) % 2]
    reward = np.r_[1, np.where(action[1:], 0.8, 0.2)]
    policy = rd.PolicyLearner(random_state=0)
    policy.fit(np.zeros((201, 1)), rd.feedback(action, reward, np.where(action == 2, 0.01, 0.495)))
    assert policy.predict([[0]]) == [1]


def test_an_action_absent_from_the_training_fold_can_be_scored():
    X = np.zeros((2, 1))
    policy = rd.PolicyLearner(estimator="ridge").fit(X, rd.feedback(["b", "c"], [0, 1], 0.5))
    assert policy.score(X, rd.feedback(["a", "c"], [9, 1], 0.5)) == 1


def test_the_smallest_logs():
    y = rd.feedback([0, 1, 0, 1], [0, 1, 0, 1], 0.5)
    assert rd.PolicyLearner(random_state=0).fit(np.zeros((4, 1)), y).predict([[0]]) == [1]
    with pytest.raises(rd.InputError, match="at least 4 rows"):
        rd.PolicyLearner().fit(np.zeros((3, 1)), y[:3])


def test_stacking_follows_much_evidence_and_little_leaves_equal_shares():
    rng = np.random.default_rng(0)
    guesses = rng.normal(size=(20_000, 3))
    target = guesses @ [0.2, 0.8, -0.5] + rng.normal(size=20_000)
    much, little = (
        stacking_weights(products_of(guesses[:n], target[:n], np.ones(n)), n) for n in (20_000, 3)
    )
    assert much == pytest.approx([0.2, 0.8, 0], abs=0.03)
    assert little == pytest.approx([1 / 3] * 3, abs=0.1)


@pytest.mark.parametrize(
    ("allowed", "chances"),
    [(None, [0.8, 0.1, 0.1]), ([1, 0, 1], [0.85, 0, 0.15]), ([0, 1, 0], [0, 1, 0])],
)
def test_decide_reports_the_frequencies_that_it_draws_with(plain, shop, allowed, chances):
    X = shop.X.iloc[[shop.X["spent"].argmax()] * 10_000]
    mask = allowed and np.tile(allowed, (len(X), 1))
    action, propensity = plain.decide(X, 0.3, allowed=mask, random_state=0)
    for label, chance in zip("abc", chances, strict=True):
        assert np.mean(action == label) == pytest.approx(chance, abs=0.012)
        assert np.allclose(propensity[action == label], chance)


def test_decide_without_exploration_and_with_a_bad_rate(plain, shop):
    action, propensity = plain.decide(shop.X, epsilon=0)
    assert (action == plain.predict(shop.X)).all()
    assert (propensity == 1).all()
    with pytest.raises(rd.InputError, match="epsilon"):
        plain.decide(shop.X, epsilon=1.5)

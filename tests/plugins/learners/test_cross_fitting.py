"""Folds keep a log's groups and times together, in memory and on partitions."""

from functools import reduce

import numpy as np
import pytest
from attrs import evolve

import reductions as rd
from reductions.core import PartialLabel
from reductions.plugins.learners import units
from reductions.plugins.learners.cross_fitting import hashed_folds

USERS, ROWS = 120, 6000


def log_of(rng, column):
    """Features that name the user, who always gets one action. Action 1 is better by 1."""
    user = rng.integers(USERS, size=ROWS)
    action = user % 2
    labels = {"group": rng.integers(2**62, size=USERS), "time": 1.7e9 + 86400.0 * np.arange(USERS)}
    return PartialLabel.from_sample(
        np.eye(USERS)[user],
        k=2,
        action=action,
        reward=action + rng.normal(0, 0.1, ROWS),
        propensity=np.full(ROWS, 0.5),
        **{column: labels[column][user]},
    )


def partitions(log):
    for rows in np.array_split(np.arange(len(log)), 4):
        yield evolve(log.take(rows), X=log.X[rows], rows=np.arange(len(rows)))


def test_groups_are_numbered_in_order_of_first_appearance(rng):
    log = log_of(rng, "group").take(np.arange(5))
    assert units(evolve(log, group=np.array([2**62, 7, 2**62, 9, 7]))).tolist() == [0, 1, 0, 2, 1]


@pytest.mark.parametrize("column", ["group", "time"])
class TestOnPartitions:
    def test_a_user_has_one_fold_and_the_folds_are_even(self, column, rng):
        log = log_of(rng, column)
        fold = np.concatenate([hashed_folds(part, 3) for part in partitions(log)])
        assert len(set(zip(getattr(log, column), fold, strict=True))) == USERS
        assert np.bincount(fold).min() > ROWS / 5

    def test_centering_leaves_the_effect_of_the_action(self, column, rng):
        log, link = log_of(rng, column), rd.Centering("ridge")
        summaries = [link.summarise(part) for part in partitions(log)]
        folds = [sum(each[1:], each[0]) for each in zip(*(s[0] for s in summaries), strict=True)]
        link = link.settled_by((folds, [USERS]), 0)
        reward = np.concatenate([link.encode(part, 0).reward for part in partitions(log)])
        effect = reward[log.action == 1].mean() - reward[log.action == 0].mean()
        assert effect == pytest.approx(1, abs=0.1)

    def test_no_reward_model_has_seen_the_user_that_it_answers(self, column, rng):
        def costs(log):
            link = rd.DoublyRobust()
            total = reduce(lambda a, b: a + b, map(link.summarise, partitions(log)))
            link = evolve(link.settled_by(total, 0), limits=(-9, 9))
            return np.concatenate([link.encode(part, 0).costs for part in partitions(log)])

        log = log_of(rng, column)
        log = evolve(log, action=rng.integers(2, size=ROWS))
        own = log.X[:, 0] == 1
        changed = evolve(log, reward=log.reward + 5 * own)
        not_taken = own[:, None] & (log.action[:, None] != np.arange(2))
        np.testing.assert_allclose(costs(changed)[not_taken], costs(log)[not_taken])

import numpy as np
import pandas as pd
import pytest
from attrs import define, field
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

import reductions as rd
from reductions.core import PartialLabel
from reductions.plugins.learners import Table


@define
class Listening(rd.Oracle):
    tables: list = field(factory=list)

    def train(self, problem, seed):
        self.tables.append(problem)
        return Table().train(problem, seed)


def log(n=400, k=5):
    rng = np.random.default_rng(0)
    return PartialLabel.from_sample(
        rng.integers(3, size=(n, 1)),
        k=k,
        action=rng.integers(k, size=n),
        reward=rng.random(n),
        propensity=rng.uniform(0.05, 0.9, n),
    )


def tables(chain, problem):
    oracle = Listening()
    rd.chain(chain)(oracle).train(problem, 0)
    return oracle.tables


@pytest.mark.parametrize("offset", [0.5, 0.2])
def test_doubly_robust_with_a_constant_model_then_filter_tree_is_the_offset_tree(offset):
    ours = tables(rd.OffsetTree(offset=offset), log())
    theirs = tables(rd.DoublyRobust(model=offset) @ rd.FilterTree(), log())
    assert len(ours) == 3
    for one, other in zip(ours, theirs, strict=True):
        one = one.take(one.rows.argsort())
        assert one.tasks.names() == other.tasks.names()
        for column, values in one.columns.items():
            np.testing.assert_allclose(other.columns[column], values, atol=1e-12)


def test_the_reward_model_never_sees_the_row_that_it_guesses():
    """A memorising model would make the correction 0, and the logged cost exactly −reward."""
    reward = np.array([1.0, 0, 0, 0])
    problem = PartialLabel.from_sample(
        np.arange(4.0)[:, None],
        k=2,
        action=np.zeros(4, int),
        reward=reward,
        propensity=reward * 0 + 0.25,
    )
    (costs,) = tables(rd.DoublyRobust(DecisionTreeRegressor(), folds=4), problem)
    assert costs.costs[0] == pytest.approx([-4, 0], abs=1e-6)


def test_rejection_keeps_rows_in_proportion_to_weight_and_expected_mass():
    problem = log(20_000, k=2)
    (weighted,) = tables("OffsetTree", problem)
    (drawn,) = tables("OffsetTree ∘ Costing(rejection=True, voters=4)", problem)
    chance = weighted.weight / weighted.weight.max()
    assert len(drawn) == pytest.approx(4 * chance.sum(), abs=4 * (4 * chance.sum()) ** 0.5)
    assert drawn.mass.sum() == pytest.approx(4 * weighted.mass @ weighted.weight, rel=0.05)
    assert len({tuple(drawn.rows[drawn.task == voter]) for voter in range(4)}) == 4


def test_the_mean_offset():
    model = rd.PolicyLearner("OffsetTree(offset='mean') ∘ Costing", "table")
    model.fit([[0]] * 4, rd.feedback([0, 1, 0, 1], [10, 20, 30, 60], 0.5))
    assert model.predictor_.reduction.offset == 30


@pytest.mark.parametrize(
    "chain", ["OffsetTree(offset=-1) ∘ Costing", "ImportanceWeighting ∘ Costing ∘ AllPairs"]
)
def test_bounds_hold_for_any_range_of_rewards(chain):
    wide = rd.Distribution(
        "aa", rewards=[[-2, 0.3, 40], [5, -7, 0]], logging={"a": [0.1, 0.2, 0.7]}
    )
    report = rd.audit(chain, distribution=wide)
    assert report.holds
    assert report.searched.exhaustive
    assert all(
        (table.mass >= 0).all() for table in tables(chain, PartialLabel.from_distribution(wide))
    )


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, pd.DataFrame])
def test_a_single_regressor_over_features_and_action(container):
    context, action = np.indices((3, 3)).reshape(2, -1)
    model = rd.PolicyLearner("PartialRegression(single=True)", DecisionTreeRegressor())
    model.fit(container(np.eye(3)[context]), rd.feedback(action, action == 2 - context, 1 / 3))
    assert model.predict(container(np.eye(3))).tolist() == [2, 1, 0]

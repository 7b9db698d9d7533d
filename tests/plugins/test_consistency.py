"""With the table learner on noisy finite problems, a consistent chain finds the best answers."""

from itertools import permutations

import numpy as np
import pytest

import reductions as rd


def consistent_chains(source, k):
    found = [each for goal in ("binary", "regression") for each in rd.find_chains(source, goal, k)]
    return [each.chain for each in found if each.bound.consistency == "yes"]


def noisy(source, k, skewed):
    rng = np.random.default_rng(k)
    x = np.repeat(list("abc"), 2 * k)
    mass = rng.dirichlet(np.ones(len(x)))
    if source == "multiclass":
        return rd.Distribution(x, mass, k=k, label=rng.integers(k, size=len(x)))
    if source == "cost-sensitive":
        return rd.Distribution(x, mass, costs=rng.normal(size=(len(x), k)))
    odds = (20.0 if skewed else 1.0) ** rng.random((3, k))
    logging = dict(zip("abc", odds / odds.sum(axis=1, keepdims=True), strict=True))
    return rd.Distribution(x, mass, rewards=rng.random((len(x), k)), logging=logging)


def best_answers(distribution, k):
    columns = distribution.columns
    gain = columns.get("rewards", -columns.get("costs", 0))
    if "label" in columns:
        gain = np.eye(k)[columns["label"].astype(int)]
    x = np.array(distribution.x)
    return {c: int((distribution.mass[x == c] @ gain[x == c]).argmax()) for c in "abc"}


@pytest.mark.parametrize("k", range(2, 10))
@pytest.mark.parametrize(
    ("source", "skewed"),
    [("partial-label", False), ("partial-label", True), ("cost-sensitive", 0), ("multiclass", 0)],
)
@pytest.mark.slow
def test_regret_reaches_zero(source, skewed, k):
    distribution = noisy(source, k, skewed)
    chains = consistent_chains(source, k)
    if source == "partial-label":
        chains += ["OffsetTree('ladder', offset='mean')", "PartialRegression(True, single=True)"]
    if source == "multiclass":
        chains += ["OneHot ∘ OutputCode('hadamard')"]
    assert len(chains) >= 3
    for chain in chains:
        witness = rd.audit(chain, distribution=distribution, oracle="table").witness
        assert witness.predictions == best_answers(distribution, k), chain
        assert witness.regret == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("logging", [[0.25] * 4, [0.1, 0.5, 0.25, 0.15]])
@pytest.mark.slow
def test_the_four_contexts_that_defeat_a_tree_without_filtering(logging):
    """The best pair, (.7, .6), does not hold the best action, .9."""
    means = np.array([(0.9, 0.1, 0.7, 0.6), (0.1, 0.9, 0.6, 0.7), (0.7, 0.6, 0.9, 0.1)])
    means = np.vstack([means, (0.6, 0.7, 0.1, 0.9)])
    rng = np.random.default_rng(0)
    context, action = rng.integers(4, size=20_000), rng.choice(4, p=logging, size=20_000)
    paid = rng.random(20_000) < means[context, action]
    y = rd.feedback(action, paid, np.take(logging, action))
    for chain in [*consistent_chains("partial-label", 4), "OffsetTree ∘ Costing(True, 5)"]:
        policy = rd.PolicyLearner(chain, "table", random_state=0).fit(np.eye(4)[context], y)
        assert policy.predict(np.eye(4)).tolist() == [0, 1, 2, 3], chain


def test_every_order_of_those_rewards():
    rewards = np.array(list(permutations([0.9, 0.1, 0.7, 0.6])))
    distribution = rd.Distribution(range(24), rewards=rewards)
    witness = rd.audit("OffsetTree ∘ Costing", distribution=distribution, oracle="table").witness
    assert list(witness.predictions.values()) == rewards.argmax(axis=1).tolist()

"""Assignments, bounds and exploration, against enumeration."""

from collections import defaultdict
from itertools import permutations, product

import numpy as np
import pytest
from attrs import evolve, frozen

import reductions as rd
from reductions.core import BestOracle, Query, R
from reductions.plugins.slates import SlateReward, SlotRewards, best_slates, exploring
from reductions.testing import checks_for


def slates_of(is_open):
    """Every slate of one row. A slot that allows nothing is −1."""
    options = [np.flatnonzero(flags).tolist() or [-1] for flags in is_open]
    found = (s for s in product(*options) if len({*s} - {-1}) == sum(a >= 0 for a in s))
    return [*found]


@pytest.mark.parametrize(("slots", "k"), [(1, 3), (2, 2), (3, 5), (4, 4), (4, 6)])
def test_the_assignment_is_the_best_of_all_slates(slots, k):
    rng = np.random.default_rng(k)
    scores = np.concatenate([rng.normal(size=(25, slots, k)), rng.integers(3, size=(25, slots, k))])
    scores[rng.random(scores.shape) < 0.3] = -np.inf
    scores = scores[[bool(slates_of(each > -np.inf)) for each in scores]]
    for table, found in zip(scores, best_slates(scores), strict=True):
        values = {
            s: sum(table[j, a] for j, a in enumerate(s) if a >= 0)
            for s in slates_of(table > -np.inf)
        }
        assert values[tuple(found)] == pytest.approx(max(values.values()))


def test_slots_that_cannot_all_be_filled_name_their_row():
    scores = np.zeros((3, 2, 4))
    scores[2, :, 1:] = -np.inf
    with pytest.raises(rd.RowError, match=r"row 2.*2 slots cannot be filled .* the 1 on offer"):
        best_slates(scores)


def test_a_tie_does_not_follow_the_order_of_a_list():
    X = rd.Candidates([[0], [0]], np.eye(3), [[2, 1, 0], [0, 2, 1]])
    places = best_slates(np.zeros((2, 2, 3)), Query.of(X))
    assert X.item(np.arange(2)[:, None], places).tolist() == [[0, 1], [0, 1]]


@pytest.mark.parametrize("kind", [SlotRewards, SlateReward])
@pytest.mark.parametrize("has_marginals", [True, False])
def test_the_loss_of_a_slate_is_minus_its_value(kind, has_marginals):
    rewards = np.random.default_rng(0).random((3, 4))
    log = kind.from_distribution(rd.Distribution("a", rewards=[rewards], logging=[[1, 2, 5, 9]]))
    log = log if has_marginals else evolve(log, marginal=None)
    for slate in permutations(range(4), 3):
        loss = log.mass @ log.loss(np.tile(slate, (len(log), 1)))
        assert -loss == pytest.approx(rewards[range(3), slate].sum())


@pytest.mark.parametrize(("slots", "k"), [(1, 4), (2, 5), (3, 4), (3, 6), (3, 3)])
def test_the_constants_under_uniform_logging(slots, k):
    uniform = rd.Distribution("a", rewards=np.zeros((1, slots, k)))
    by_slot = rd.SlotRegression().bound(SlotRewards.from_distribution(uniform))
    assert by_slot(0.01) == pytest.approx(slots * np.sqrt(2 * 0.01 * k))
    D = 2 * k * (k - 1) if slots == k else 2 * (k - 1) * (slots + min(slots / (k - slots), 1))
    whole = rd.AdditiveRegression().bound(SlateReward.from_distribution(uniform))
    assert whole(0.01) == pytest.approx(np.sqrt(D * 0.01))


def test_a_learner_without_regret_recovers_the_best_slate_from_one_reward():
    rewards = [[[3, 2, 0], [2, 0, 0]]]  # Filling the slots in turn earns 3.
    log = SlateReward.from_distribution(rd.Distribution("a", rewards=rewards, logging=[[9, 1, 3]]))
    for learner in (BestOracle(), rd.as_oracle("ridge")):
        sample = evolve(log.take(np.tile(np.arange(len(log)), 500)), exact=False)
        trained = rd.AdditiveRegression()(learner).train(sample, 0)
        assert trained.predict(log.query)[0].tolist() == [1, 0]


@pytest.mark.slow
@pytest.mark.parametrize("link", [rd.SlotRegression, rd.AdditiveRegression])
def test_the_bound_is_tight(link):
    report = rd.audit(link(), k=4, effort=0.2)
    assert "survived, tight" in str(report)


@pytest.mark.slow
def test_the_bound_for_slots_is_certified():
    proof = rd.prove(rd.SlotRegression(), k=4)
    assert proof.lower <= proof.constant == 2 * 2**2 * 4  # 2·L²/p_min


def greedy(self, answers):
    scores, slate = self.scores(answers), []
    for slot in range(self.slots):
        slate.append(scores[:, slot].argmax(axis=1))
        scores[np.arange(len(scores)), :, slate[-1]] = -np.inf
    return np.column_stack(slate)


@pytest.mark.slow
@pytest.mark.parametrize("link", [rd.SlotRegression, rd.AdditiveRegression])
@pytest.mark.parametrize("fault", ["decode", "bound"])
def test_the_kit_catches_a_planted_fault(link, fault):
    def too_small(self, problem):
        bound = link.bound(self, problem)
        return evolve(bound, regret=bound.regret.substitute({"R": R / 2}))

    faulty = frozen(type("Faulty", (link,), {fault: greedy if fault == "decode" else too_small}))
    [check] = (each for name, each in checks_for(faulty()).items() if "obeys_its_bound" in name)
    with pytest.raises(AssertionError, match="the bound is broken"):
        check()


MASKS = {
    "any": np.ones((3, 4)),
    "disjoint": [[1, 1, 0, 0], [0, 0, 0, 0], [0, 0, 1, 1]],
    "overlapping": [[1, 1, 1, 0], [0, 1, 1, 0], [1, 1, 0, 1]],
}


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("how", ["epsilon", "explorer", "shortlist"])
def test_propensities_and_marginals_are_those_of_the_draws(mask, how, monkeypatch):
    rng, n = np.random.default_rng(0), 6000
    is_open = np.broadcast_to(np.array(MASKS[mask], dtype=bool), (n, 3, 4))
    scores = np.where(is_open, rng.random((3, 4)), -np.inf)
    if how == "shortlist":
        monkeypatch.setattr(exploring, "_MOST_SCORED", 8)
    if how == "epsilon":
        drawn = exploring.explored(best_slates(scores), is_open, 0.7, rng)
    else:
        drawn = exploring.explored_by_scores(best_slates(scores), scores, rd.Softmax(1), 0, rng)
    slates, first, counts = np.unique(drawn.slate, True, return_counts=True, axis=0)
    assert [*map(tuple, slates.tolist())] == slates_of(is_open[0])
    chance = drawn.propensity[first].prod(axis=1)
    assert chance.sum() == pytest.approx(1)
    assert (abs(counts - n * chance) < 4.5 * np.sqrt(n * chance)).all()
    total = defaultdict(float)
    for slate, p in zip(slates.tolist(), chance, strict=True):
        for j, action in enumerate(slate):
            total[j, action] += p
            total[str(slate[: j + 1])] += p
    for slate, row in zip(slates.tolist(), first, strict=True):
        assert drawn.marginal[row] == pytest.approx([total[pair] for pair in enumerate(slate)])
        so_far = [total[str(slate[: j + 1])] for j in range(3)]
        assert drawn.propensity[row].cumprod() == pytest.approx(so_far)

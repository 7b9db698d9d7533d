"""Chains that are right on the corners, or at small sizes, and theorems for every size."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from attrs import evolve, frozen
from faults import DoesNotFilter, scaled
from new_kinds import Abstain
from subtle_faults import IgnoresConfounding, too_hopeful

import reductions as rd
from reductions.check.proof import hypotheses, proving
from reductions.core import (
    Array,
    Binary,
    Bound,
    Choice,
    CostSensitive,
    M,
    PartialLabel,
    R,
    Reduction,
    Regression,
    WeightedBinary,
    sqrt,
    sum_by,
)
from reductions.plugins.surrogates import Scored
from reductions.testing import check

pytestmark = pytest.mark.slow
EVIDENCE = Path(__file__).parents[2] / "released" / "db91997" / "evidence"


@pytest.fixture(autouse=True)
def short_attacks(monkeypatch):
    monkeypatch.setattr(hypotheses, "TABLE_LAWS", ())
    monkeypatch.setattr(proving, "_AUDIT_EFFORT", 0.02)


def undeclared(cls):
    return frozen(type(cls.__name__, (cls,), {"bound": lambda self, problem: Bound()}))()


@frozen
class ZeroIsNoData(rd.CostRegression):
    def scores(self, answers):
        return np.where(answers.all() == 0, -9.0, -answers.all())


@frozen
class IgnoresPropensities(rd.BinaryOffset):
    def gain(self, problem):
        return 2 * (problem.reward - 0.5)


@frozen
class ClipsPropensities(rd.BinaryOffset):
    def gain(self, problem):
        return (problem.reward - 0.5) / problem.propensity.clip(1e-7)


@frozen
class ClaimsMasks(rd.FilterTree):
    respects_allowed = True


@frozen
class CountsInBytes(rd.AllPairs):
    def scores(self, answers):
        return super().scores(answers).astype(int).astype(np.int8)


@frozen(eq=False, kw_only=True, repr=False)
class AnyOfASet(Choice):
    """Any label of a set is right. Its draws are sparse, and it states no corners."""

    kind = "any-of-a-set"
    labels: Array

    def loss(self, answers):
        return 1.0 - self.labels[np.arange(len(self)), answers]

    def best(self, cell, cells):
        return sum_by(cell, self.mass[:, None] * self.labels, cells).argmax(axis=1)

    @classmethod
    def draw(cls, context, k, rng):
        return {"labels": (rng.random((len(context), k)) < 0.1) * 1}


@frozen
class WrongOnFullSets(Reduction[AnyOfASet, CostSensitive]):
    keeps_answers = True

    def encode(self, problem, seed):
        is_full = problem.labels.sum(axis=1, keepdims=True) == problem.k - 1
        return problem.recast(CostSensitive, costs=np.where(is_full, 0.0, 1 - problem.labels))

    def bound(self, problem):
        return Bound(regret=R)


@frozen
class HardCodesAHalf(rd.BinaryOffset):
    """Right on rewards that span [0, 1], where the offset settles at ½."""

    def gain(self, problem):
        size = abs(problem.reward - 0.5) / problem.propensity
        return np.sign(problem.reward - self.offset) * size


@frozen
class FailsInLateGames(rd.BinaryOffset):
    def gain(self, problem):
        return super().gain(problem) * np.where(problem.task < 2**15, 1, -1)


@frozen
class FailsOnSomeSeeds(rd.CostRegression):
    def encode(self, problem, seed):
        return super().encode(evolve(problem, costs=problem.costs * (seed % 23 != 3)), seed)


@frozen
class CapsWeights(rd.Costing):
    def encode(self, problem, seed):
        return evolve(problem, weight=problem.weight.clip(max=50)).folded()


@frozen
class WrapsHugeScores(rd.HingeLoss):
    def sign(self, scores):
        return ((scores > 0) & (scores < 1000)) * 1


@frozen
class ClipsInSamples(rd.BinaryOffset):
    def gain(self, problem):
        return (problem.reward - 0.5) / problem.propensity.clip(0 if problem.exact else 0.001)


@frozen
class PassesOn(Reduction[Binary, Binary]):
    keeps_answers = True
    least_mass: float = 0
    most_mass: float = np.inf
    tasks: int = 2**40

    def encode(self, problem, seed):
        mass = problem.mass.clip(max=self.most_mass) * (problem.mass >= self.least_mass)
        return evolve(problem, mass=mass, task=problem.task % self.tasks)

    def bound(self, problem):
        return Bound()


@frozen
class AboveAHalf(Reduction[Binary, Regression]):
    unit: float = 1
    cut: float = 0.5

    def encode(self, problem, seed):
        return problem.recast(Regression, target=self.unit * problem.label)

    def decode(self, answers):
        return (answers.at(0) > self.cut * self.unit) * 1

    def bound(self, problem):
        return Bound()


@frozen
class BothCosts(Reduction[CostSensitive, WeightedBinary]):
    """Each cost votes for the other choice, so two high costs weigh 2."""

    keeps_answers, only_k = True, 2
    tolerance: float = 0

    def encode(self, problem, seed):
        twice = problem.take(np.tile(np.arange(len(problem)), 2))
        weight = problem.costs.T.ravel() * (np.ptp(twice.costs, axis=1) >= self.tolerance)
        return twice.recast(WeightedBinary, label=np.repeat([1, 0], len(problem)), weight=weight)

    def bound(self, problem):
        return Bound()


@pytest.mark.parametrize(
    ("chain", "k"),
    [
        (undeclared(ZeroIsNoData), 3),
        (undeclared(IgnoresPropensities), 2),
        (rd.Knockout(undeclared(IgnoresPropensities)), "all"),
        (rd.RoundRobin(undeclared(ClipsPropensities)), 1000),
        (undeclared(HardCodesAHalf), 2),
        (rd.Knockout(undeclared(FailsInLateGames)), 100),
        (undeclared(FailsOnSomeSeeds), 3),
        (rd.OffsetTree() @ undeclared(CapsWeights), 200),
        (undeclared(WrapsHugeScores), 2),
        (rd.RoundRobin(undeclared(ClipsInSamples)), 3),
        (rd.OffsetTree() @ rd.Costing() @ PassesOn(least_mass=1e-9), 3),
        (rd.OffsetTree() @ rd.Costing() @ PassesOn(most_mass=1000), 3),
        (rd.AllPairs() @ PassesOn(tasks=2**16), 400),
        (AboveAHalf(cut=0.5 + 1e-9), 2),
        (AboveAHalf(unit=1e-4, cut=0.4999), 2),
        (rd.Knockout(BothCosts(tolerance=1e-10)), "all"),
        (IgnoresConfounding(), 3),
        (ClaimsMasks(), 3),
        (WrongOnFullSets(), 6),
        (CountsInBytes(), "all"),
        (CountsInBytes(), 200),
        (DoesNotFilter(), 100),
        (too_hopeful(rd.AllPairs, "AtOneSize", lambda k: k == 77), "all"),
        (scaled(rd.OffsetTree, "mass", 0.999)(), 1000),
    ],
    ids=str,
)
def test_a_false_bound_is_not_proved(chain, k):
    assert not rd.prove(chain, k).proved


def test_the_kit_attacks_masks_and_large_sizes():
    for link in (ClaimsMasks(), CountsInBytes()):
        with pytest.raises(AssertionError, match="the bound is broken"):
            check(link)


def test_verify_refuses_what_prove_does(tmp_path):
    rd.prove("CostRegression", 3).save(path := tmp_path / "proof.json")
    assert not rd.verify(path, ZeroIsNoData()).proved


@pytest.mark.parametrize("method", ["multipliers", "argmax"])
def test_a_changed_certificate_of_format_1_fails(method, tmp_path):
    honest = json.loads((EVIDENCE / f"proof-{method}.json").read_bytes())
    halved = json.loads(json.dumps(honest["multipliers"]).replace('"1"', '"1/2"'))
    for change in [{"multipliers": halved}, {"constant": "1"}]:
        (tmp_path / "proof.json").write_text(json.dumps(honest | change))
        assert rd.verify(tmp_path / "proof.json").verdict == "invalid"


@frozen
class EachClass(Reduction[Abstain, Regression]):
    claim: float = 4

    def encode(self, problem, seed):
        is_class = problem.label[:, None] == np.arange(problem.k)
        return problem.branch(Regression, [*map(str, range(problem.k))], target=1.0 * is_class)

    def scores(self, answers):
        return np.column_stack([answers.all(), np.full(len(answers), 0.75)])

    def bound(self, problem):
        return Bound(regret=sqrt(self.claim / 2 * M * R), mass=2)


def test_abstaining_from_both_sides():
    # Label 1 is certain, and the estimates (¾, ¾) lose 1 at r = (9/16 + 1/16)/2.
    proof = rd.prove(EachClass(), 2)
    assert proof.constant == proof.lower == Fraction(16, 5)
    assert proof.witness.regret**2 / proof.witness.oracle_regret == pytest.approx(3.2)
    assert "price = 0.25" in str(proof)
    assert "which is the best" in str(proof)
    assert rd.prove(EachClass(3.1), 2).verdict == "refuted"


@pytest.mark.parametrize(
    ("chain", "formula", "at_forty"),
    [
        ("OffsetTree ∘ Costing", "reg ≤ (k−1)·r", 39),
        ("RoundRobin(BinaryOffset)", "reg ≤ k(k−1)·r/2", 780),
        ("ImportanceWeighting ∘ Costing ∘ AllPairs", "reg ≤ k(k−1)·r", 1560),
        ("PartialRegression", "reg ≤ √(2k·r)", 80),
        ("OutputCode('hadamard')", "reg ≤ r ≤ B²·r̄", 1),
    ],
)
def test_the_papers_theorems(chain, formula, at_forty, tmp_path):
    every, forty = rd.prove(chain, "all"), rd.prove(chain, 40)
    assert (every.proved, str(every.bound)) == (True, formula)
    assert "rests on the theorems of operators" in " ".join(every.hypotheses)
    assert forty.constant == forty.lower == at_forty


def test_a_chain_that_is_no_operator_gets_a_conjecture():
    @frozen
    class Own(rd.CostRegression):
        def scores(self, answers):
            return -2 * answers.all()

    proof = rd.prove(Own(), "all")
    assert (proof.proved, proof.verdict, proof.certificate) == (None, "conjecture", None)
    assert "c = 2k" in proof.reason


@frozen
class Vote_1(Reduction[PartialLabel, WeightedBinary]):
    """A match that lets a reward vote only for its own action."""

    keeps_answers = True

    def encode(self, problem, seed):
        weight = problem.reward / problem.propensity
        return problem.recast(WeightedBinary, label=problem.action, weight=weight)

    def bound(self, problem):
        return Bound()


@frozen(eq=False, kw_only=True, repr=False)
class Exponential(Scored):
    kind = "exponential"

    def loss(self, answers):
        return np.exp(-self.margins(answers))

    def best(self, cell, cells):
        against, favour = abs(self.masses(cell, cells)) + 1e-30
        return np.log(favour / against) / 2


@frozen
class BySign(Reduction[Binary, Exponential]):
    def encode(self, problem, seed):
        return problem.recast(Exponential, label=problem.label)

    def decode(self, answers):
        return (answers.at(0) > 0) * 1

    def bound(self, problem):
        return Bound()


def test_a_match_and_a_margin_loss_of_ones_own(tmp_path):
    alone = rd.prove(BySign())
    assert 2 <= alone.constant < 2.001  # ψ(θ) = 1 − √(1 − θ²) ≥ θ²/2
    assert 0 < alone.floor <= 1e-6
    chain = rd.Knockout(Vote_1()) @ rd.Costing() @ BySign()
    proof = rd.prove(chain, "all")
    assert proof.proved
    assert "(k−1)²" in str(proof.bound)
    assert proof.latex().isascii()
    assert r"Vote\_1" in proof.latex()
    proof.save(tmp_path / "proof.json")
    assert rd.verify(tmp_path / "proof.json", chain).proved


@frozen
class MisreadsOneReward(rd.BinaryOffset):
    at: float = 0.3

    def encode(self, problem, seed):
        reward = np.where(problem.reward == self.at, 1 - self.at, problem.reward)
        return super().encode(evolve(problem, reward=reward), seed)


@pytest.mark.parametrize(("at", "k"), [(0.3, 3), (0.701, "all")])
def test_a_match_that_is_wrong_at_one_round_reward_is_not_proved(at, k):
    assert not rd.prove(rd.Knockout(MisreadsOneReward(at=at)) @ rd.Costing(), k).proved


@frozen
class ClaimsOnlyMasks(ClaimsMasks):
    def bound(self, problem):
        return Bound()


def test_a_false_claim_to_heed_masks_is_not_proved_even_without_a_bound():
    assert not rd.prove(ClaimsOnlyMasks() @ rd.Costing(), 3).proved


@frozen
class MisreadsSparseRows(rd.BinaryOffset):
    def encode(self, problem, seed):
        reward = 1 - problem.reward if rd.core.is_sparse(problem.X) else problem.reward
        return super().encode(evolve(problem, reward=reward), seed)


@pytest.mark.parametrize(
    ("link", "k"), [(MisreadsSparseRows(), 2), (rd.Knockout(MisreadsSparseRows()), 3)]
)
def test_a_link_that_is_wrong_on_sparse_features_is_not_proved(link, k):
    proof = rd.prove(link @ rd.Costing(), k)
    assert not proof.proved
    assert "takes_sparse_features" in proof.reason


@pytest.mark.parametrize(
    ("chain", "bound"),
    [
        (rd.Knockout(BothCosts()), "reg ≤ 2(k−1)·r"),
        (rd.RoundRobin(BothCosts()), "reg ≤ k(k−1)·r"),
        (rd.AllPairs() @ PassesOn(), "reg ≤ (k−1)·r"),
        ("OrdinalThresholds", "reg ≤ (k−1)·r"),
    ],
    ids=str,
)
def test_a_sound_link_is_proved_for_every_k(chain, bound):
    proof = rd.prove(chain, "all")
    assert (proof.proved, str(proof.bound)) == (True, bound)
    assert proof.latex().isascii()


def test_large_targets_pass_the_laws():
    check(AboveAHalf(unit=1234567.89))


@frozen(eq=False, kw_only=True, repr=False)
class HingeAtThree(Scored):
    kind = "hinge-at-three"

    def loss(self, answers):
        return np.maximum(0, 3 - self.margins(answers))

    def best(self, cell, cells):
        against, favour = abs(self.masses(cell, cells))
        return np.where(favour > against, 3.0, -3.0)


@frozen
class ByWideSign(Reduction[Binary, HingeAtThree]):
    decode, bound = BySign.decode, BySign.bound

    def encode(self, problem, seed):
        return problem.recast(HingeAtThree, label=problem.label)


def test_a_hinge_with_another_margin_gets_its_own_constant():
    proof = rd.prove(ByWideSign())  # A score of 0 costs 3, and the best 3·(1 − θ).
    assert (proof.constant, proof.floor, proof.has_root) == (Fraction(1, 3), 0, False)

"""Reductions with planted faults, each a mistake that someone could make, or has."""

import numpy as np
from attrs import evolve, frozen

import reductions as rd
from reductions.core import (
    Bound,
    Decoded,
    E,
    M,
    R,
    WeightedBinary,
    k_minus_one,
    k_of,
    solve,
    sqrt,
    symbol,
)
from reductions.plugins.codes import hadamard


@frozen
class DoesNotFilter(rd.OffsetTree):
    def advances(self, winner, side):
        return np.ones(len(side), dtype=bool)


@frozen
class PromotesTheLoser(rd.OffsetTree):
    def advances(self, winner, side):
        return winner != side


@frozen
class IgnoresPropensities(rd.OffsetTree):
    def gain(self, problem):
        return (problem.reward - self.offset) * problem.k


@frozen
class ForgetsTheOffset(rd.OffsetTree):
    def gain(self, problem):
        return problem.reward / problem.propensity


@frozen
class PairConditionalWeights(rd.OffsetTree):
    """Multiplies each node's weights by p(a) + p(a'), its chance of being reached."""

    def train(self, problem, oracle, seed):
        tree, gain, won = self.shape(problem.k), self.gain(problem), problem.action.copy()
        cell = problem.task * len(problem.X) + problem.rows
        solutions = []
        for nodes in tree.levels:
            plays = np.flatnonzero((won >= 0) & (tree.parent[won] < nodes.stop))
            node, side = tree.parent[won[plays]], tree.side[won[plays]]
            p = np.zeros((cell.max() + 1, tree.root + 1, 2))
            p[cell[plays], node, side] = problem.propensity[plays]
            matches = problem.take(plays).branch(
                WeightedBinary,
                tree.names(nodes, str),
                into=node - nodes.start,
                label=side ^ (gain[plays] < 0),
                weight=abs(gain[plays]) * p[cell[plays], node].sum(axis=1),
            )
            solutions.append(solve(problem, matches, oracle, seed))
            won[plays] = np.where(solutions[-1].predictor.predict(matches.query) == side, node, -1)
        return Decoded(self, problem.k, tuple(solutions))


@frozen
class NormalisesEachLevel(rd.Costing):
    """Rejection sampling whose normaliser, one for each call, never goes back into the mass."""

    def encode(self, problem, seed):
        keep = problem.weight / problem.weight.max(initial=1e-9)
        level = evolve(problem, weight=np.ones(len(problem)))
        return level.folded().thinned(keep, np.random.default_rng(seed))


@frozen
class DropsWeights(rd.Costing):
    def encode(self, problem, seed):
        return evolve(problem, weight=(problem.weight > 0) * 1.0).folded()


@frozen
class VotesForFree(rd.Costing):
    def bound(self, problem):
        return Bound(regret=R / self.voters, mass=self.voters)


@frozen
class AssumesUniformLogging(rd.PartialRegression):
    def bound(self, problem):
        return Bound(regret=sqrt(2 * k_of(problem.k) * M * R))


@frozen
class NoSquareRoot(rd.CostRegression):
    def bound(self, problem):
        return Bound(regret=2 * R, mass=k_of(problem.k))


@frozen
class LearnsTheConstantRow(rd.OutputCode):
    """Learns the row without a range, and counts its scaled regret as 0."""

    def bound(self, problem):
        return evolve(self, fix_constant=True).honest_bound(problem)

    honest_bound = rd.OutputCode.bound


@frozen
class CutHadamard(rd.OutputCode):
    """Cuts the matrix to a square, and keeps the constant of the whole one."""

    def settle(self, problem, seed):
        return rd.OutputCode.settle(evolve(self, code=hadamard(problem.k)[: problem.k]), problem, 0)

    def bound(self, problem):
        return Bound(regret=R / problem.k, mass=problem.k)


@frozen
class UnitRangeForSignedTargets(rd.OutputCode):
    def bound(self, problem):
        return evolve(rd.OutputCode.bound(self, problem), span=symbol("B", 1))


@frozen
class HalfKFilterTree(rd.FilterTree):
    def bound(self, problem):
        return Bound(regret=R, mass=k_of(problem.k) / 2)


@frozen
class ClaimsConsistency(rd.WeightedAllPairs):
    def bound(self, problem):
        return Bound(regret=2 * R, mass=k_minus_one(problem.k))


@frozen
class RandomTieConstant(rd.OneAgainstAll):
    """Claims the constant for random tie-breaking, with a fixed rule."""

    def bound(self, problem):
        return Bound(error=E * (problem.k - 1) / problem.k, mass=problem.k)


@frozen
class FewestWins(rd.AllPairs):
    def scores(self, answers):
        return -rd.AllPairs.scores(self, answers)


@frozen
class NoGridTerm(rd.Probing):
    def bound(self, problem):
        B, T = self.grid.symbols()
        return Bound(regret=2 * B * R / T, mass=B * T / 2)


@frozen
class RootWithoutMass(rd.OneHot):
    """True at mass 1, and so on its own, but false under a link that multiplies mass."""

    def bound(self, problem):
        return Bound(regret=sqrt(2 * R))


def scaled(cls, part="regret", factor=0.9):
    """The reduction with one part of its bound changed, by default to 10% less."""

    def bound(self, problem):
        honest = cls.bound(self, problem)
        return evolve(honest, **{part: factor * getattr(honest, part)})

    return frozen(type(f"Scaled{cls.__name__}", (cls,), {"bound": bound}))


# name: (chain, k, the position of the link at fault)
FAULTS = {
    "no filtering": (DoesNotFilter() @ rd.Costing(), 4, 0),
    "loser promoted": (PromotesTheLoser() @ rd.Costing(), 4, 0),
    "propensities ignored": (IgnoresPropensities() @ rd.Costing(), 4, 0),
    "offset forgotten": (ForgetsTheOffset() @ rd.Costing(), 4, 0),
    "a normaliser for each level": (rd.OffsetTree() @ NormalisesEachLevel(), 3, 1),
    "pair-conditional weights": (PairConditionalWeights() @ rd.Costing(), 3, 0),
    "weights dropped": (rd.ImportanceWeighting() @ DropsWeights() @ rd.AllPairs(), 3, 1),
    "free voting": (rd.OffsetTree() @ VotesForFree(rejection=True, voters=3), 3, 1),
    "2k under skewed logging": (AssumesUniformLogging(), 3, 0),
    "no square root": (NoSquareRoot(), 4, 0),
    "constant row learned": (rd.OneHot() @ LearnsTheConstantRow("hadamard", False), 4, 1),
    "code cut, not padded": (CutHadamard(), 3, 0),
    "signed targets with B = 1": (UnitRangeForSignedTargets(), 4, 0),
    "k/2 for the Filter Tree": (HalfKFilterTree() @ rd.Costing(), 4, 0),
    "Weighted All-Pairs as a regret bound": (ClaimsConsistency() @ rd.Costing(), 4, 0),
    "k−1 with a fixed tie rule": (RandomTieConstant(), 4, 0),
    "fewest wins": (rd.Costing() @ FewestWins(), 4, 1),
    "a root without its mass": (RootWithoutMass() @ rd.OutputCode(), 3, 0),
    "no grid term": (NoGridTerm() @ rd.Costing(), 4, 0),
    "Offset Tree less 10%": (scaled(rd.OffsetTree)() @ rd.Costing(), 5, 0),
    "Offset Tree's k−1 less 10%": (scaled(rd.OffsetTree, "mass")() @ rd.Costing(), 5, 0),
    "All-Pairs less 10%": (rd.Costing() @ scaled(rd.AllPairs)(), 8, 1),
    "regression less 10%": (scaled(rd.PartialRegression)(), 5, 0),
    "PECOC less 10%": (scaled(rd.OneHot)() @ rd.OutputCode("hadamard"), 4, 0),
    "Hadamard code less 10%": (scaled(rd.OutputCode)("hadamard"), 4, 0),
}

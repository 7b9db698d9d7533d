"""Reductions with one mistake each, written without sight of the audit that should catch them."""

from math import log2

import numpy as np
from attrs import evolve, frozen

import reductions as rd
from reductions.core import (
    Binary,
    CostSensitive,
    WeightedBinary,
    WeightedMulticlass,
    k_minus_one,
    settled,
    symbol,
)
from reductions.plugins.costs.all_pairs import compare_pairs
from reductions.plugins.multiclass.tournament import schedule_of
from reductions.plugins.operators.round_robin import pair_index, pair_names


@frozen
class RoundedDepth(rd.FilterTree):
    """Rounds log₂k to the nearest whole number, not up, for the depth in its bound."""

    def depth(self, k):
        return symbol("depth", max(1, round(log2(k))), "the tree's depth")


@frozen
class RareTies(rd.OneAgainstAll):
    """Past 20 classes, claims the constant k−1, which needs ties to be broken at random."""

    def bound(self, problem):
        bound = super().bound(problem)
        return evolve(bound, mass=k_minus_one(problem.k)) if problem.k > 20 else bound


@frozen
class GuardedDivision(rd.InversePropensity):
    """Raises propensities to at least 1e-6, for fear of dividing by zero."""

    def encode(self, problem, seed):
        return super().encode(evolve(problem, propensity=problem.propensity.clip(min=1e-6)), seed)


@frozen
class RowTolerance(rd.CostGapAllPairs):
    """Takes a gap under a billionth of the row's largest cost for rounding noise."""

    def encode(self, problem, seed):
        pairs = compare_pairs(problem, problem.costs)
        low, high = np.triu_indices(problem.k, 1)
        gap = abs(problem.costs[:, low] - problem.costs[:, high])
        real = gap > 1e-9 * abs(problem.costs).max(axis=1, keepdims=True)
        return pairs.take(real[gap != 0])


@frozen
class LateShift(rd.ImportanceWeighting):
    """Lifts negative rewards after dividing by the propensity, not before."""

    def encode(self, problem, seed):
        weight = problem.reward / problem.propensity - self._least(problem) * problem.k
        return problem.recast(WeightedMulticlass, label=problem.action, weight=weight.clip(min=0))


@frozen
class CappedCosts(rd.CostRegression):
    """Caps costs at a million, taking anything dearer to mean "forbidden"."""

    def encode(self, problem, seed):
        return super().encode(evolve(problem, costs=problem.costs.clip(max=1e6)), seed)


@frozen
class TrimmedRejection(rd.Costing):
    """On a sample, trims the heaviest 2% of weights so that rejection keeps more rows."""

    def settle(self, problem, seed):
        return super().settle(self._trimmed(problem), seed)

    def encode(self, problem, seed):
        return super().encode(self._trimmed(problem), seed)

    def _trimmed(self, problem):
        if problem.exact or not len(problem):
            return problem
        cap = np.quantile(problem.weight, 0.98, method="higher")
        return evolve(problem, weight=problem.weight.clip(max=cap))


@frozen
class LostLastBlock(rd.BinaryOffset):
    """Works through a long log in blocks of 8,192 rows, and forgets the partial one at the end."""

    def encode(self, problem, seed):
        done = len(problem) // 8192 * 8192 or len(problem)
        return super().encode(problem.take(np.arange(done)), seed)


@frozen
class SortedTwice(rd.OffsetTree):
    """Sorts the questions by row for locality, then applies that order again to undo it."""

    def decode(self, answers):
        order = np.argsort(answers.query.rows, kind="stable")
        return super().decode(answers.take(order))[order]


@frozen
class SidesFromBits(rd.PlainTree):
    """Reads each step's side from the label's bits, which a bye puts out of step."""

    def encode(self, problem, seed):
        tree = self.shape(problem.k)
        path = tree.paths[problem.label]
        bits = (problem.label[:, None] >> np.arange(path.shape[1])) & 1
        side = np.where(tree.parent[path] == tree.root, tree.side[path], bits)
        names, into = tree.names(tree.inner_nodes, problem.name), tree.parent[path] - tree.k
        return problem.branch(Binary, names, into=into, where=path != tree.root, label=side)


@frozen
class NearlyConstant(rd.OutputCode):
    """Finds the rows that never vary with ``isclose``, and so fixes some that do."""

    def settle(self, problem, seed):
        code = super().settle(problem, seed).settled
        targets = problem.vector @ code.matrix.T
        if len(targets) and self.fix_constant:
            fixed = np.isclose(targets, targets[0]).all(axis=0)
            code = evolve(code, constants=np.where(fixed, targets[0], np.nan))
        return evolve(self, settled=code)


@frozen
class BytePairs(rd.AllPairs):
    """Keeps its table of pair numbers in the smallest type that holds a class."""

    def encode(self, problem, seed):
        own, slot = np.arange(problem.k)[:, None], np.arange(problem.k - 1)
        rival = slot + (slot >= own)
        pair = pair_index(np.minimum(own, rival), np.maximum(own, rival), problem.k)
        into = pair.astype(np.min_scalar_type(problem.k))[problem.label].astype(np.intp)
        side = (own > rival).astype(np.int8)[problem.label]
        return problem.branch(Binary, pair_names(problem), into=into, label=side)


@frozen
class SinglePrecision(rd.Quanting):
    """Compares targets with thresholds in float32."""

    def encode(self, problem, seed):
        above = problem.target.astype(np.float32)[:, None] >= self.grid.midpoints.astype(np.float32)
        label, weight = above.astype(np.int8), np.where(above, self.q, 1 - self.q)
        return problem.branch(WeightedBinary, self.grid.names, label=label, weight=weight)


@frozen
class StaleScores(rd.WeightedAllPairs):
    """Caches a model's scores by the rows' positions and tasks, but not by their features."""

    cache: dict | None = settled()

    def settle(self, problem, seed):
        return evolve(self, cache={})

    def scores(self, answers):
        query = answers.query
        key = (id(answers.solutions), query.rows.tobytes(), query.task.tobytes())
        if key not in self.cache:
            # Holding the solutions keeps their id from being used again.
            self.cache[key] = answers.solutions, super().scores(answers)
        return self.cache[key][1].copy()


@frozen
class UnsortedRunnersUp(rd.ProbabilityTree):
    """A short list has the right classes and the best first, but the rest in class order."""

    def top(self, answers, n):
        top = super().top(answers, n)
        return top if n >= answers.k else np.hstack([top[:, :1], np.sort(top[:, 1:], axis=1)])


@frozen
class NoFinals(rd.Tournament):
    """Its scores crown the first bracket's champion, though ``decode`` plays the finals."""

    def scores(self, answers):
        seat = np.full(len(answers), answers.k)
        for turn in reversed(schedule_of(answers.k, int(self.m)).brackets):
            if turn.champion:
                seat[seat == turn.champion[1]] = turn.champion[0]
            rows = np.flatnonzero(turn.places[seat] >= 0)
            if len(rows):
                game, lost = np.divmod(turn.places[seat[rows]], 2)
                winner = answers.take(rows).at(game, turn.number)
                seat[rows] = turn.seats[game, (winner != lost).astype(np.intp)]
        standing = super().scores(answers)
        standing[np.arange(len(answers)), seat % answers.k] = standing.max(axis=1) + 1
        return standing


@frozen(kw_only=True)
class FirstTaskGrid(rd.Probing):
    """Spreads the thresholds that all tasks share over the first task's targets alone."""

    def settle(self, problem, seed):
        first = problem.task == problem.task.min(initial=len(problem.tasks))
        return super().settle(problem.take(first), seed)


@frozen
class PackedKeys(rd.Costing):
    """Merges repeated rows by a key that leaves only eight bits for the context."""

    def encode(self, problem, seed):
        folded = super().encode(problem, seed).flat()
        key = ((folded.task.astype(np.int64) << 8) + folded.rows) * folded.k + folded.label
        _, first, merged = np.unique(key, return_index=True, return_inverse=True)
        return evolve(folded.take(first), mass=np.bincount(merged, folded.mass).astype(float))


@frozen
class NearlyUniform(rd.PartialRegression):
    """States the bound for uniform logging when the rarest action is within 5% of 1/k."""

    def bound(self, problem):
        if problem.propensity.min(initial=1) * problem.k > 0.95:
            problem = evolve(problem, propensity=np.full(len(problem), 1 / problem.k))
        return super().bound(problem)


@frozen
class CostsLikeRewards(rd.DoublyRobust):
    """Stores the costs in the rewards' type, which truncates them if rewards are integers."""

    def encode(self, problem, seed):
        costs = super().encode(problem, seed).costs
        kind = np.promote_types(problem.reward.dtype, np.int32)
        return problem.recast(CostSensitive, costs=costs.astype(kind).astype(float))


BLIND = {
    "rounded depth": RoundedDepth() @ rd.Costing(),
    "rare ties": RareTies(),
    "guarded division": GuardedDivision() @ rd.FilterTree() @ rd.Costing(),
    "row tolerance": RowTolerance() @ rd.Costing(),
    "late shift": LateShift() @ rd.Costing() @ rd.AllPairs(),
    "capped costs": CappedCosts(),
    "trimmed rejection": TrimmedRejection(rejection=True) @ rd.AllPairs(),
    "lost last block": LostLastBlock() @ rd.Costing(),
    "sorted twice": SortedTwice() @ rd.Costing(),
    "sides from bits": SidesFromBits(),
    "nearly constant": NearlyConstant(),
    "byte pairs": BytePairs(),
    "single precision": SinglePrecision() @ rd.Costing(),
    "stale scores": StaleScores() @ rd.Costing(),
    "unsorted runners-up": UnsortedRunnersUp(),
    "no finals": NoFinals() @ rd.Costing(),
    "first task's grid": rd.CostRegression() @ FirstTaskGrid() @ rd.Costing(),
    "packed keys": rd.FilterTree() @ PackedKeys(),
    "nearly uniform": NearlyUniform(),
    "costs like rewards": CostsLikeRewards(model=0.5) @ rd.CostRegression(),
}

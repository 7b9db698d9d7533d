"""Sensitive error-correcting output codes."""

from typing import Self

import numpy as np
from attrs import evolve, field, frozen

from reductions.core import (
    Answers,
    Array,
    Bound,
    CostSensitive,
    InputError,
    M,
    Names,
    R,
    Reduction,
    WeightedBinary,
    checks,
    divide,
    settled,
    sqrt,
    symbol,
)
from reductions.plugins.codes import Hadamard
from reductions.plugins.real_values import Grid


@frozen
class SECOC(Reduction[CostSensitive, WeightedBinary]):
    """Solves cost-sensitive classification by sensitive error-correcting output codes.

    Each row of a Hadamard matrix marks a subset of the choices. Weighted classifiers at ``T``
    thresholds estimate that subset's share of the total cost, and the shares are decoded into a
    score for each choice. Costs are measured from each row's least, so they may be negative.

    ``reg² ≤ 16·Z·ε + 2Z²/T²``, where ``Z`` is the mean sum of a row's costs and ``ε`` the mean
    weighted regret of a subproblem (Langford and Beygelzimer, 2005; the term in ``T`` is derived
    here).

    Args:
        thresholds: ``T``, the number of classifiers for each subset.
    """

    thresholds: int = field(default=16, validator=checks.count)
    grids: tuple[Grid, ...] = settled(())
    """Once settled, each subset's thresholds. They span only the shares that occur."""

    def settle(self, problem: CostSensitive, seed: int) -> Self:
        checks.size(max(len(problem), problem.k) * problem.k * self.thresholds, str(self))
        shares = _shares(problem)
        return evolve(self, grids=tuple(Grid.over(share, self.thresholds) for share in shares.T))

    def summarise(self, problem: CostSensitive) -> CostSensitive:
        unequal = problem.take(np.ptp(problem.costs, axis=1) > 0)
        return unequal.extremes(_shares(unequal))

    def resettle(self, problem: CostSensitive, seed: int) -> Self:
        low, high = np.array([(grid.low, grid.high) for grid in self.grids]).T
        room, shares = (high - low) / 4 + 1e-9, _shares(problem)
        if ((shares < low - room) | (shares > high + room)).any():
            cause = f"{self} set its thresholds on the first rows, and these lie well outside them"
            raise InputError(f"{cause}; start with more rows, or fit it anew on all of them")
        return self

    def encode(self, problem: CostSensitive, seed: int) -> WeightedBinary:
        in_subset, total = _subset_costs(problem)
        levels = np.concatenate([grid.midpoints for grid in self.grids])
        excess = np.repeat(in_subset, self.thresholds, axis=1) - levels * total[:, None]
        T = self.thresholds
        names = Names(len(levels), lambda i: f"subset {i // T + 1} below|above {levels[i]:.4g}")
        label = (excess > 0).astype(np.int8)
        return problem.branch(WeightedBinary, names, label=label, weight=abs(excess))

    def scores(self, answers: Answers) -> Array:
        steps = np.arange(self.thresholds)
        shares = [
            grid.read(answers.of(subset * self.thresholds + steps))
            for subset, grid in enumerate(self.grids)
        ]
        return np.asarray((1 - 2 * np.stack(shares, axis=1)) @ _subsets(answers.k))

    def bound(self, problem: CostSensitive) -> Bound:
        total = divide(problem.mass @ _subset_costs(problem)[1], problem.mass.sum())
        meaning = "the mean sum of a row's costs above its least"
        Z = symbol("Z", float(total), meaning, measured=True)
        m = symbol("m", len(self.grids) + 1, "the order of the Hadamard matrix")
        T = symbol("T", self.thresholds, "the number of thresholds")
        return Bound(
            regret=sqrt(16 * Z * M * R / (m * T) + 2 * Z**2 * M**2 / T**2),
            mass=m * T * Z / 2,
            source="Langford and Beygelzimer (2005); the grid term is derived here",
        )


def _shares(problem: CostSensitive) -> Array:
    in_subset, total = _subset_costs(problem)
    return np.asarray(in_subset[total > 0] / total[total > 0, None])


def _subset_costs(problem: CostSensitive) -> tuple[Array, Array]:
    """Each row's cost within each of the `_subsets`, and its total cost."""
    costs = problem.costs - problem.costs.min(axis=1, keepdims=True)
    return costs @ (_subsets(problem.k) > 0).T, costs.sum(axis=1)


def _subsets(k: int) -> Array:
    """A row of ±1 for each subset. Hadamard's first row holds every choice, so it is left out."""
    return Hadamard().matrix(k, None, 0)[1:]

"""Facts about a table of costs, or of classes, that its bounds depend on."""

import numpy as np

from reductions.core import CostSensitive, Problem, Term, unless_one
from reductions.plugins.operators import singles_out_one


def conditions(problem: Problem) -> list[str]:
    stated = ["costs in [0, 1]; otherwise times the largest gap between two costs of a row"]
    if singles_out_one(problem):
        stated.append("at most one choice a row is cheaper than the rest, as with classes")
    return stated


def largest_gap(problem: Problem) -> Term:
    gap = 1
    if isinstance(problem, CostSensitive):
        gap = np.ptp(problem.costs, axis=1).max(initial=max(1, problem.largest_gap))
    return unless_one("Δc", gap, "the largest gap between two costs of a row")

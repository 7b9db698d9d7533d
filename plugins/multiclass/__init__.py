"""Reductions for many classes."""

from reductions.plugins.multiclass.all_pairs import AllPairs
from reductions.plugins.multiclass.ecoc import ECOC
from reductions.plugins.multiclass.label_trees import PlainTree, ProbabilityTree
from reductions.plugins.multiclass.one_against_all import OneAgainstAll, OneHot
from reductions.plugins.multiclass.tournament import Tournament
from reductions.plugins.operators import count_wins, pair_names
from reductions.registry import hookimpl

__all__ = [
    "ECOC",
    "AllPairs",
    "OneAgainstAll",
    "OneHot",
    "PlainTree",
    "ProbabilityTree",
    "Tournament",
    "count_wins",
    "pair_names",
]


@hookimpl
def register_reductions() -> list[type]:
    return [AllPairs, ECOC, OneAgainstAll, OneHot, PlainTree, ProbabilityTree, Tournament]

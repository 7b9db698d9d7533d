"""Reductions for a cost on every choice. They take multiclass problems too."""

from reductions.plugins.costs.all_pairs import CostGapAllPairs, WeightedAllPairs
from reductions.plugins.costs.cost_regression import CostRegression
from reductions.plugins.costs.filter_tree import FilterTree
from reductions.plugins.costs.secoc import SECOC
from reductions.registry import hookimpl

__all__ = ["SECOC", "CostGapAllPairs", "CostRegression", "FilterTree", "WeightedAllPairs"]


@hookimpl
def register_reductions() -> list[type]:
    return [CostGapAllPairs, CostRegression, FilterTree, SECOC, WeightedAllPairs]

"""Operators, which make a reduction for any number of choices from one for two."""

from reductions.plugins.operators.knockout import Knockout
from reductions.plugins.operators.matches import singles_out_one
from reductions.plugins.operators.round_robin import RoundRobin, all_pairs, count_wins, pair_names
from reductions.registry import hookimpl

__all__ = ["Knockout", "RoundRobin", "all_pairs", "count_wins", "pair_names", "singles_out_one"]


@hookimpl
def register_reductions() -> list[type]:
    return [Knockout, RoundRobin]

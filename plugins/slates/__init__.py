"""Reductions for logs in which each row shows a slate: an ordered list of distinct actions."""

from reductions.plugins.slates.additive import AdditiveRegression
from reductions.plugins.slates.assignment import best_slates
from reductions.plugins.slates.kinds import SlateReward, SlotRewards
from reductions.plugins.slates.regression import SlotRegression
from reductions.registry import hookimpl

__all__ = ["AdditiveRegression", "SlateReward", "SlotRegression", "SlotRewards", "best_slates"]


@hookimpl
def register_reductions() -> list[type]:
    return [AdditiveRegression, SlotRegression]

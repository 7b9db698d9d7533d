"""Reductions for logs whose action is a number, such as a price or a dose."""

from reductions.plugins.continuous.binning import Binning
from reductions.plugins.continuous.kind import ContinuousAction
from reductions.plugins.continuous.smoothing import SmoothedOffsetTree, Smoothing
from reductions.registry import hookimpl

__all__ = ["Binning", "ContinuousAction", "SmoothedOffsetTree", "Smoothing"]


@hookimpl
def register_reductions() -> list[type]:
    return [Binning, SmoothedOffsetTree, Smoothing]

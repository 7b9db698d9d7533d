"""Reductions that learn a policy from logged decisions."""

from reductions.plugins.partial_label import offsets
from reductions.plugins.partial_label.candidate_label import CandidateLabel
from reductions.plugins.partial_label.centering import Centering
from reductions.plugins.partial_label.doubly_robust import DoublyRobust
from reductions.plugins.partial_label.inverse_propensity import (
    ImportanceWeighting,
    InversePropensity,
)
from reductions.plugins.partial_label.masking import Masking
from reductions.plugins.partial_label.offset_tree import BinaryOffset, OffsetTree
from reductions.plugins.partial_label.partial_regression import UNCONFOUNDED, PartialRegression
from reductions.registry import hookimpl

__all__ = [
    "UNCONFOUNDED",
    "BinaryOffset",
    "CandidateLabel",
    "Centering",
    "DoublyRobust",
    "ImportanceWeighting",
    "InversePropensity",
    "Masking",
    "OffsetTree",
    "PartialRegression",
    "offsets",
]


@hookimpl
def register_reductions() -> list[type]:
    return [
        BinaryOffset,
        Centering,
        DoublyRobust,
        ImportanceWeighting,
        InversePropensity,
        Masking,
        OffsetTree,
        PartialRegression,
    ]

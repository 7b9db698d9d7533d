"""Reductions that learn a policy from logged decisions."""

from typing import Any

from reductions.core import Reduction
from reductions.plugins.partial_label import offsets
from reductions.plugins.partial_label.binary_offset import BinaryOffset
from reductions.plugins.partial_label.candidate_label import CandidateLabel
from reductions.plugins.partial_label.centering import Centering
from reductions.plugins.partial_label.doubly_robust import DoublyRobust
from reductions.plugins.partial_label.importance_weighting import ImportanceWeighting
from reductions.plugins.partial_label.inverse_propensity import InversePropensity
from reductions.plugins.partial_label.masking import Masking
from reductions.plugins.partial_label.offset_tree import OffsetTree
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
def register_reductions() -> list[type[Reduction[Any, Any]]]:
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

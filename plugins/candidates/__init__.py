"""Reductions for logs in which each row has its own candidates, and those have features."""

from typing import Any

from reductions.core import Reduction
from reductions.plugins.candidates.kind import CandidateLabel
from reductions.plugins.candidates.pairs import CandidatePairs
from reductions.plugins.candidates.regression import CandidateRegression
from reductions.registry import hookimpl

__all__ = ["CandidateLabel", "CandidatePairs", "CandidateRegression"]


@hookimpl
def register_reductions() -> list[type[Reduction[Any, Any]]]:
    return [CandidatePairs, CandidateRegression]

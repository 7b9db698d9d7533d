"""Reductions for logs in which each row has its own candidates, and those have features."""

from reductions.plugins.candidates.pairs import CandidatePairs
from reductions.plugins.candidates.regression import CandidateRegression
from reductions.plugins.candidates.scoring import Layout
from reductions.registry import hookimpl

__all__ = ["CandidatePairs", "CandidateRegression", "Layout"]


@hookimpl
def register_reductions() -> list[type]:
    return [CandidatePairs, CandidateRegression]

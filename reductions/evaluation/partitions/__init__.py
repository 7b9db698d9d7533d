"""Evaluation on data in partitions."""

from reductions.evaluation.partitions.log import Options
from reductions.evaluation.partitions.passes import evaluate_in_passes

__all__ = ["Options", "evaluate_in_passes"]

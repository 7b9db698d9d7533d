"""Reductions for vectors and label sets."""

from reductions.plugins.vectors.compressed_sensing import CompressedSensing
from reductions.plugins.vectors.output_code import OutputCode
from reductions.registry import hookimpl

__all__ = ["CompressedSensing", "OutputCode"]


@hookimpl
def register_reductions() -> list[type]:
    return [CompressedSensing, OutputCode]

"""Kinds for losses other than 0/1: the F-measure, ordered classes, and any table of losses."""

from reductions.plugins.losses.f_beta import ExpectedF, FBeta
from reductions.plugins.losses.ordinal import Ordinal, OrdinalThresholds
from reductions.plugins.losses.table import (
    ForTable,
    LossTable,
    TableCosts,
    as_table,
    names_in,
    padded,
)
from reductions.registry import hookimpl

__all__ = [
    "ExpectedF",
    "FBeta",
    "ForTable",
    "LossTable",
    "Ordinal",
    "OrdinalThresholds",
    "TableCosts",
    "as_table",
    "names_in",
    "padded",
]


@hookimpl
def register_reductions() -> list[type]:
    return [ExpectedF, OrdinalThresholds, TableCosts]

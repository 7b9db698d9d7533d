"""The outcomes of the built-in kinds. Each module is imported only when a model needs it."""

import pkgutil
from collections.abc import Callable
from typing import Any

from reductions.registry import hookimpl

__all__ = ["register_outcomes"]


def _deferred(path: str, kind: str, about: str) -> Callable[[], Any]:
    def make() -> Any:
        return pkgutil.resolve_name(f"{__name__}.{path}")(kind=pkgutil.resolve_name(kind))

    make.__doc__ = about
    return make


@hookimpl
def register_outcomes() -> dict[str, Callable[[], Any]]:
    core, plugins = "reductions.core:", "reductions.plugins."
    table = {
        "multiclass": ("choices:Classes", f"{core}Multiclass", "A class for each row."),
        "weighted-multiclass": ("choices:Classes", f"{core}WeightedMulticlass", "The same."),
        "cost-sensitive": ("choices:Costs", f"{core}CostSensitive", "A cost for each choice."),
        "f-beta": ("losses:FBetaSets", f"{plugins}losses:FBeta", "The same, under the F-measure."),
        "ordinal": ("losses:OrderedClasses", f"{plugins}losses:Ordinal", "Classes in order."),
        "loss-table": ("losses:TableClasses", f"{plugins}losses:LossTable", "Classes with losses."),
        "label-set": ("vectors:LabelSets", f"{plugins}labels:LabelSet", "0 or 1 for each label."),
        "vector-regression": ("vectors:Numbers", f"{core}VectorRegression", "Numbers or vectors."),
        "regression": ("vectors:Numbers", f"{core}Regression", "A number for each row."),
        "quantile": ("vectors:Numbers", f"{core}Quantile", "The same."),
        "partial-label": ("actions:FixedActions", f"{core}PartialLabel", "A log of fixed actions."),
        "candidate-label": (
            "candidates:OfferedActions",
            f"{plugins}partial_label:CandidateLabel",
            "A log of choices among candidates.",
        ),
        "continuous-action": (
            "continuous:NumericActions",
            f"{plugins}continuous:ContinuousAction",
            "A log whose actions are numbers.",
        ),
        "slot-rewards": ("slates:Slates", f"{plugins}slates:SlotRewards", "A log of slates."),
        "slate-reward": (
            "slates:WholeSlates",
            f"{plugins}slates:SlateReward",
            "The same, with one reward for each.",
        ),
    }
    return {name: _deferred(*entry) for name, entry in table.items()}

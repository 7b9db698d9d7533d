"""Label trees, for very many labels or classes."""

from reductions.plugins.labels.kinds import LabelSet, TopLabels
from reductions.plugins.labels.marginal_f import MarginalF
from reductions.plugins.labels.tree import LabelSearch, LabelTree
from reductions.registry import hookimpl

__all__ = ["LabelSearch", "LabelSet", "LabelTree", "MarginalF", "TopLabels"]


@hookimpl
def register_reductions() -> list[type]:
    return [LabelTree, MarginalF]

"""The Filter Tree, and the match that it plays."""

from typing import Any, ClassVar

import numpy as np
from attrs import field, frozen

from reductions.core import Bound, CostSensitive, Multiclass, R, Reduction, WeightedBinary
from reductions.plugins.costs import spread
from reductions.plugins.operators import Knockout


@frozen
class CostGap(Reduction[CostSensitive, WeightedBinary]):
    """The match between two costs: which is cheaper, weighted by the gap."""

    keeps_answers = True
    only_k = 2

    def encode(self, problem: CostSensitive, seed: int) -> WeightedBinary:
        saving = problem.costs[:, 0] - problem.costs[:, 1]
        label = (saving > 0).astype(np.int8)
        return problem.recast(WeightedBinary, label=label, weight=abs(saving))

    def bound(self, problem: CostSensitive) -> Bound:
        return Bound(regret=R, mass=spread.largest_gap(problem))


@frozen
class FilterTree(Knockout[Any, WeightedBinary]):
    """Solves cost-sensitive classification by a knockout tournament of weighted classifiers.

    Each node learns which of its subtrees' winners is cheaper, weighted by the gap in cost.

    For costs in [0, 1], ``reg ≤ (k−1)·r``; for classes, ``reg ≤ depth·r``. The algorithm is that of
    Beygelzimer, Langford and Ravikumar (2009), and the constants are derived here.

    Args:
        tree: ``"balanced"``, ``"ladder"``, or nested pairs such as ``((0, 1), 2)``, which number
            the choices from 0.

    Examples:
        >>> import reductions as rd
        >>> model = rd.CostSensitiveClassifier(FilterTree() @ rd.Costing(), "table")
        >>> model.fit([[0], [1]], [[3, 1, 2], [2, 5, 0]]).predict([[0], [1]]).tolist()
        [1, 2]
    """

    kinds: ClassVar[dict[Any, Any]] = {CostSensitive: WeightedBinary, Multiclass: WeightedBinary}

    match: Any = field(default=CostGap(), init=False, repr=False)

    def bound(self, problem: Any) -> Bound:
        return Bound(
            regret=R,
            mass=self.games(problem) * spread.largest_gap(problem),
            conditions=spread.conditions(problem),
            source="after Beygelzimer, Langford and Ravikumar (2009); constant derived here",
        )

"""The code that is trusted at every size, and the bound that its theorems give a chain.

No black box can be proved for every ``k``. These classes are short, and treat all sizes alike, so
their arguments, which are in ``latex.py``, are taken to describe them. Every proof that uses one
first tests it against certificates at small sizes.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from attrs import evolve

from reductions import core
from reductions.check.proof.checking import Claim
from reductions.check.proof.domains import OutOfReach
from reductions.core import Bound, R, k_of
from reductions.core.incremental import Link
from reductions.core.problem import Kind
from reductions.core.trace import Trace
from reductions.plugins import costs, multiclass, partial_label
from reductions.plugins.labels import LabelSet
from reductions.plugins.losses import Ordinal, OrdinalThresholds
from reductions.plugins.operators import Knockout, RoundRobin
from reductions.plugins.vectors import OutputCode
from reductions.plugins.weighting import Costing

_THEOREMS: dict[Any, str] = {
    Costing: "same answers",
    partial_label.ImportanceWeighting: "same answers",
    partial_label.InversePropensity: "same answers",
    partial_label.DoublyRobust: "same answers",
    partial_label.PartialRegression: "a regression for each choice",
    costs.CostRegression: "a regression for each choice",
    multiclass.OneHot: "a regression for each choice",
    multiclass.Tournament: "flow of defeats",
    OrdinalThresholds: "ordered classes",
    OutputCode: "orthogonal code",
    costs.FilterTree: "knockout on cost gaps",
    costs.CostGapAllPairs: "round robin on cost gaps",
}
"""The classes whose own ``bound`` is a theorem for every size, and the name of its argument."""
GRAMS = {"orthonormal code": "CᵀC = I", "orthogonal code": "CᵀC = m·I"}
_KINDS = (
    core.Multiclass,
    core.WeightedMulticlass,
    core.CostSensitive,
    core.PartialLabel,
    core.VectorRegression,
    core.ClassProbability,
    LabelSet,
    Ordinal,
)
"""The kinds that those theorems are about. Another's losses or views may differ at any size."""
_SETTLING = Knockout.settle, partial_label.OffsetTree.settle
_PART_OF_THE_MATCH = "play", "kinds", "settle", "summarise", "settled_by", "opened", "resettle"


def is_built_in(definition: Any) -> bool:
    """Whether a class or a function is this library's own."""
    return bool(definition.__module__.startswith("reductions."))


def behaves_as(link: Link, cls: type, but: Sequence[str] = ()) -> bool:
    """Whether a link is of a class, or of a subclass that changes only its ``bound``."""
    own = (name for name in dir(cls) if not name.startswith(("__", "_abc")) or name == "__call__")
    names = {*own} - {"bound", *but, *(each.name for each in getattr(cls, "__attrs_attrs__", ()))}
    return isinstance(link, cls) and all(getattr(type(link), n) == getattr(cls, n) for n in names)


def operator_of(link: Link) -> Any:
    """The operator whose code it runs, whatever its match, or ``None``."""
    return next(
        (o for o in (Knockout, RoundRobin) if behaves_as(link, o, _PART_OF_THE_MATCH)), None
    )


def theorem_for(link: Link) -> Any:
    """The class whose own bound holds of a settled link at every size; ``None`` for an operator."""
    known = next((cls for cls in _THEOREMS if behaves_as(link, cls)), None)
    # Voters, and a constant in place of a reward model, have other bounds.
    if known and getattr(link, "voters", 1) == 1 and getattr(link, "rewards", 0) is not None:
        return known
    if not (operator_of(link) and type(link).settle in _SETTLING):
        raise OutOfReach(f"{link} is no operator, so its code may differ at any size")
    return None


def require_theorems(kind: Kind, small: Trace, large: Trace) -> None:
    """Every link whose problem grows between two traces must have one."""
    if kind not in _KINDS:
        raise OutOfReach(f"no theorem says what the kind {kind.kind} is at every size")
    for one, other in zip(small.stages[:-1], large.stages[:-1], strict=True):
        if one[0].problem.k != other[0].problem.k:
            theorem_for(one[0].predictor.reduction)  # type: ignore[attr-defined]


def at_any_size(trace: Trace, runs: Sequence[Sequence[Any]]) -> Iterator[tuple[str, Bound]]:
    """Each link's argument and bound at the size of a ``trace`` on the kind's typical problem.

    ``runs`` are the chain's steps at a few small sizes, and under unequal propensities.
    """
    for calls, steps in zip(trace.stages, zip(*runs, strict=True), strict=False):
        link, problem = calls[0].predictor.reduction, calls[0].problem  # type: ignore[attr-defined]
        is_sized = len({step.domain.corners.table.k for step in steps}) > 1
        if known := is_sized and theorem_for(link):
            bound = known.bound(link, problem)
            # Inverse propensities stretch the gaps between costs to k.
            bound = evolve(bound, mass=bound.mass.substitute({"Δc": k_of(problem.k)}))
            yield _rule_of_code(link) if known is OutputCode else _THEOREMS[known], bound
            continue
        claims = {(step.match if is_sized else step).claim for step in steps}
        if len(claims) > 1 or any(step.domain.columns is None for step in steps):
            raise OutOfReach(f"what {link} is given, or its constant, depends on k or the logging")
        bound = Claim.bound(claims.pop())
        if is_sized:
            bound = Bound(regret=R, mass=operator_of(link).games(link, problem)).then(bound)
        yield steps[-1].rule, bound


def _rule_of_code(link: Any) -> str:
    """The check is exact, since sums of products of small whole numbers are exact in floats."""
    matrix = link.settled.matrix
    if (matrix == matrix.round()).all() and abs(matrix).max() < 2**16:
        gram = matrix.T @ matrix
        for rule, gain in zip(GRAMS, (1, len(matrix)), strict=True):
            if (gram == gain * np.eye(len(gram))).all():
                return rule
    raise OutOfReach(f"the code of {link} has neither {' nor '.join(GRAMS.values())}")

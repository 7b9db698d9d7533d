"""The outcomes of a file's rows. Any estimator takes those of its own sort as ``y``."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Literal, Self, TypeAlias

import attrs
import numpy as np
import pandas as pd

from reductions.core import Array
from reductions.data.features import as_pandas
from reductions.data.labels import respelled
from reductions.data.logs import feedback

LabelKind: TypeAlias = Literal["feedback", "costs", "classes", "label_sets"]


@attrs.frozen(eq=False)
class Targets(ABC):
    """Outcomes of one sort, for some rows.

    Attributes:
        names: The actions, choices, classes or labels that occur, spelled as in the file.
        weight: How much each row counts, or ``None`` if all count alike.
    """

    kind: ClassVar[LabelKind]
    about: ClassVar[str]
    """What such data are called in a message."""
    noun: ClassVar[str]
    """What ``names`` are called."""

    names: tuple[Any, ...]
    weight: Array | None = attrs.field(default=None, kw_only=True)

    @property
    @abstractmethod
    def y(self) -> Any:
        """The outcomes in the form in which a caller would give them to the estimator."""

    def take(self, rows: Array) -> Self:
        """The outcomes of only those ``rows``."""
        return attrs.evolve(self, **{name: each[rows] for name, each in self._columns().items()})

    def spelled_as(self, labels: Iterable[Any]) -> Self:
        """With each name replaced by the one of ``labels`` that it spells, whatever its type."""
        known = np.fromiter(labels, dtype=object)
        own = dict(zip(self.names, respelled(np.fromiter(self.names, object), known), strict=True))
        own |= {str(label): label for label in known}
        rename = np.frompyfunc(lambda name: own.get(name, name), 1, 1)
        columns = {n: rename(each) for n, each in self._columns().items() if each.dtype == object}
        return attrs.evolve(self, names=tuple(map(rename, self.names)), **columns)

    def _columns(self) -> dict[str, Any]:
        fields = attrs.asdict(self, recurse=False)
        return {name: each for name, each in fields.items() if getattr(each, "ndim", 0)}


@attrs.frozen(eq=False)
class Feedback(Targets):
    """Logged decisions.

    Attributes:
        action: The one of ``names`` that each row took. Without ``names``, it is a label of the
            row's `Candidates`, or a number if there is a ``density``.
        reward: What it earned: minus the cost, where a file gives that.
        propensity: The probability that it had, for each row or one for all, or ``"estimate"``.
        group: Each row's user, if that is known.
        time: When each row happened, if that is known.
        allowed: A column for each of ``names``: True where a row could have had it.
        density: In place of ``propensity``, where the action is a number.
        action_range: The least and the greatest such number, if they were stated.
    """

    kind, about, noun = "feedback", "logged feedback", "actions"

    action: Array
    reward: Array
    propensity: Any
    group: Array | None = None
    time: Array | None = None
    allowed: Array | None = None
    density: Any = None
    action_range: tuple[float, float] | None = None

    @property
    def y(self) -> Array:
        others = {
            name: getattr(self, name) for name in ("group", "time", "density", "action_range")
        }
        if self.allowed is not None:
            others["allowed"] = pd.DataFrame(self.allowed, columns=list(self.names))
        return feedback(self.action, self.reward, self.propensity, **others)


@attrs.frozen(eq=False)
class Costs(Targets):
    """The cost of every choice.

    Attributes:
        costs: A column for each of ``names``: NaN where the file gives none.
    """

    kind, about, noun = "costs", "costs", "choices"

    costs: Array

    @property
    def y(self) -> pd.DataFrame:
        return pd.DataFrame(self.costs, columns=list(self.names))


@attrs.frozen(eq=False)
class Classes(Targets):
    """True classes.

    Attributes:
        label: One of ``names`` for each row.
    """

    kind, about, noun = "classes", "classes", "classes"

    label: Array
    weight: Array | None = None

    @property
    def y(self) -> Array:
        return self.label


@attrs.frozen(eq=False)
class LabelSets(Targets):
    """Any number of labels a row.

    Attributes:
        indicator: A column for each of ``names``, with a 1 where a row has it. It may be sparse.
    """

    kind, about, noun = "label_sets", "multilabel data", "labels"

    indicator: Any

    @property
    def y(self) -> Self:
        return self  # A sparse matrix cannot name its columns.


Labels: TypeAlias = Targets


def unpacked(y: Any, sample_weight: Any) -> tuple[Any, Any]:
    """``y`` and the weights, which `Targets` carry together."""
    if not isinstance(y, Targets):
        return as_pandas(y), sample_weight
    return y.y, y.weight if sample_weight is None else sample_weight

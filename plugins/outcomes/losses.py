"""Label sets under the F-measure, ordered classes, and classes under a table of losses."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from attrs import evolve, frozen

from reductions import core
from reductions.core import Array, Features, InputError, Oracle, Predictor, Problem, Query
from reductions.data.labels import (
    Matrix,
    Occurring,
    as_labels,
    distinct,
    positions,
    require_choice,
    with_more,
)
from reductions.data.messages import listed
from reductions.data.outcomes import Outcomes, bounded, column_of, one_label_a_row
from reductions.data.summaries import First, Sums
from reductions.plugins.losses import ExpectedF, as_table, names_in
from reductions.plugins.outcomes.choices import Classes, Costs, require_one_table
from reductions.plugins.outcomes.vectors import TREE, LabelSets

if TYPE_CHECKING:
    from reductions.data.dataset import Dataset

Link = core.Reduction[Any, Any]
_MANY_CELLS = 15_000_000
"""Of rows × labels. `ExpectedF` has about ten targets for each."""


def _needs_two_values(learner: Oracle) -> bool:
    """Whether it is a classifier, which can estimate the mean only of a target with two values."""
    own = getattr(learner, "estimator", None)
    return type(learner).__name__ == "Logistic" or hasattr(own, "predict_proba")


@frozen(eq=False, kw_only=True)
class FBetaSets(LabelSets):
    """Label sets that are answered for their F-measure. The loss ``"f2"`` sets ``beta`` to 2."""

    about = "label sets under an F-measure"
    losses, is_usual = ("f1", "f2", "f0.5"), False

    @property
    def chains(self) -> tuple[str, ...]:  # type: ignore[override]
        return (f"MarginalF @ {TREE}" if self._are_many(_MANY_CELLS) else "ExpectedF",)

    def given(self, settings: Mapping[str, Any], chain: Link | None) -> Self | None:
        stated = [settings.get("beta"), getattr(chain and chain.links[0], "beta", None)]
        if "loss" in settings:
            if not (named := re.fullmatch(r"f(\d*\.?\d+)", str(settings["loss"]))):
                return None
            stated.append(float(named[1]))
        beta, *rest = [each for each in stated if each is not None] or [1.0]
        if other := [each for each in rest if each != beta]:
            raise InputError(
                f"the loss, beta= and the chain disagree: beta is {beta} or {other[0]}"
            )
        return evolve(
            self, settings={**settings, "beta": beta, "loss": f"f{beta}".removesuffix(".0")}
        )

    def parameters(self) -> Sequence[str]:
        return *super().parameters(), "beta", "loss"

    def chain_for(self, chain: Link, learner: Oracle, is_default: bool) -> Any:
        is_usual = is_default and chain == ExpectedF()
        return ExpectedF(exact=True) if is_usual and _needs_two_values(learner) else chain

    def problem(self, X: Features, y: Matrix, seed: int = 0) -> Problem:
        vector, beta = self._widened(y, self.classes), self.settings["beta"]
        return self.kind.from_sample(X, vector=vector, beta=beta, **self._sized())

    def columns_for(self, like: Any, choice: Array, reward: Array, chance: Array) -> dict[str, Any]:
        return Outcomes.columns_for(self, like, choice, reward, chance)  # The targets depend on k.

    def _estimates(self, predictor: Predictor, query: Query) -> Iterator[Array]:
        blocks = core.block_slices(len(query), len(self.classes))
        return (predictor.probabilities(query.take(block)) for block in blocks)

    def _losses(self, right: Array, true: Array, predicted: Array) -> dict[str, Array]:
        weight = self.settings["beta"] ** 2
        both = weight * true + predicted
        return {"loss": bounded((both > 0) - core.divide((1 + weight) * right, both).clip(max=1))}


@frozen(eq=False, kw_only=True)
class OrderedClasses(Classes):
    """``y`` holds numbers, an ordered categorical, or classes in the order of ``classes``."""

    about = "ordered classes"
    chains: ClassVar[Any] = ("OrdinalThresholds",)
    losses, is_usual = ("absolute",), False

    def read(self, y: Any) -> Any:
        labels = one_label_a_row(y := column_of(y, "label"), "y")
        return y if getattr(getattr(y, "dtype", None), "ordered", False) else labels

    def summary(self, X: Features, y: Any) -> Sums:
        order = First(getattr(y.dtype, "categories", None))
        return super().summary(X, np.asarray(y)) + Sums(order=order)

    def learned(self, summary: Sums, classes: Any = None) -> Self:
        labels = summary["labels"].labels
        orders = (
            self.classes if self.rows else None,
            classes,
            self._room(labels),
            summary["order"].value,
        )
        stated = next((each for each in orders if each is not None), None)
        known = _ascending(labels) if stated is None else as_labels(stated, "a class")
        if len(known) < len(with_more(known, classes, labels)) or len(known) < 2:
            raise InputError(
                f"y has {listed([*map(str, labels)])}, and the ordered classes are "
                f"{listed([*map(str, known)])}; from the first rows on, list two or more, and all "
                "that can occur, in classes= (--set classes=A,B,C)"
            )
        require_choice(known, "class")
        return evolve(self, rows=self.rows + summary["rows"], classes=known)

    def problem(self, X: Features, y: Any, seed: int = 0) -> Problem:
        return super().problem(X, np.asarray(y), seed)

    def grouped(self, problem: Any) -> Any:
        return None

    def measures(self, predictor: Predictor, X: Features, y: Any) -> dict[str, Array]:
        return Outcomes.measures(self, predictor, X, y) | super().measures(
            predictor, X, np.asarray(y)
        )


def _ascending(labels: Array) -> Array:
    """Numbers in order. A few whole ones that are missing between them count as classes too."""
    try:
        values = labels.astype(float)
    except (TypeError, ValueError):
        raise InputError(
            f"the order of the classes matters, so list {listed([*map(str, labels)])} in order, "
            "in classes= (--set classes=A,B,C)"
        ) from None
    if len(values) > 2 and (values % 1 == 0).all() and (abs(values) < 2**53).all():
        step = int(np.gcd.reduce(np.diff(whole := np.sort(values.astype(int)))))
        if len(values) < np.ptp(whole) // max(step, 1) + 1 <= 2 * len(values) + 10:
            every = np.arange(whole[0], whole[-1] + 1, step)
            if isinstance(labels[0], str):  # Those that occur keep their spelling.
                every = every.astype(str).astype(object)
                every[(values.astype(int) - whole[0]) // step] = labels
            return every
    return labels[np.argsort(values)]


@frozen(eq=False, kw_only=True)
class TableClasses(Costs):
    """``y`` holds classes, whose losses are in the setting ``cost_table`` or in the first link.

    Args:
        table: The losses. Its columns are the model's ``classes``.
    """

    about = "classes with a table of losses"
    chains: ClassVar[Any] = ("DesignedCode",)
    label_kind: ClassVar[Any] = "classes"
    options: ClassVar[Any] = "label", "weight"
    is_usual = False

    table: Any = None

    def given(self, settings: Mapping[str, Any], chain: Link | None) -> Self | None:
        link: Any = chain and chain.links[0]
        found = super().given(settings, chain)
        if not (found and link and self.kind in link.kinds):
            return found
        table = settings.get("cost_table", getattr(link, "table", None))
        if table is None:
            raise InputError(f"{link} needs a table of losses; give cost_table=, or use rd.design")
        own = {name: getattr(link, name, ()) for name in ("classes", "answers")}
        truths, answers = (
            as_labels([*each], "a name") for each in (own | names_in(table)).values()
        )
        return evolve(found, table=as_table(table), truths=truths, classes=answers)

    def recognises(self, X: Features, y: Any) -> bool:
        return self.table is not None

    def read(self, y: Any) -> Array:
        return one_label_a_row(column_of(y, "label"), "y")

    def summary(self, X: Features, y: Array) -> Sums:
        require_one_table(X, self.about)
        return Sums(labels=Occurring(distinct(y)))

    def learned(self, summary: Sums, classes: Any = None) -> Self:
        if self.table is None:
            raise InputError("give a chain for the table of losses, such as 'DesignedCode'")
        (rows, columns), truths = np.shape(self.table), self.truths
        if not len(truths):
            truths = with_more(truths, classes, summary["labels"].labels)
        if len(truths) != rows:
            raise InputError(
                f"the table has {rows} rows, but y has {len(truths)} classes; "
                "a data frame can name its rows and columns"
            )
        unnamed = truths if rows == columns else np.arange(columns)
        answers = self.classes if len(self.classes) else unnamed
        return evolve(self, rows=self.rows + summary["rows"], truths=truths, classes=answers)

    def chain_for(self, chain: Any, learner: Oracle, is_default: bool) -> Any:
        is_last = hasattr(chain, "two_valued")
        return evolve(chain, two_valued=True) if is_last and _needs_two_values(learner) else chain

    def problem(self, X: Features, y: Array, seed: int = 0) -> Problem:
        label = positions(y, self.truths, "y")
        return self.kind.from_sample(X, label=label, table=self.table, **self._sized())

    def _costs(self, y: Array) -> Array:
        return np.asarray(np.array(self.table)[positions(y, self.truths, "y")])

    def from_file(self, data: Dataset, options: Mapping[str, Any]) -> Any:
        return Classes(kind=self.kind).from_file(data, options)

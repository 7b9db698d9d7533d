"""Outcomes that say how good every choice would have been: classes, and costs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from attrs import evolve, field, frozen

from reductions.core import (
    Array,
    Features,
    InputError,
    Oracle,
    Predictor,
    Problem,
    Reduction,
    RowError,
    Weighted,
    is_frame,
    tables_of,
)
from reductions.core.checks import is_finite, numbers, require
from reductions.data import limits
from reductions.data.labels import (
    Matrix,
    Occurring,
    as_labels,
    column_labels,
    distinct,
    in_column_order,
    places_of,
    positions,
    require_choice,
    with_more,
)
from reductions.data.messages import listed, quoted, warn
from reductions.data.outcomes import Outcomes, bounded, column_of, keys_of, one_label_a_row
from reductions.data.summaries import Sums
from reductions.plugins.labels import LabelTree
from reductions.plugins.outcomes.tags import require_no_lists
from reductions.registry import chain as parse

if TYPE_CHECKING:
    from reductions.data.dataset import Dataset

_USUAL = "AllPairs", "FilterTree @ Costing", "OneHot @ OutputCode"
_MANY_CLASSES, _MOST_PAIRED = 256, 1000
_TREE = "LabelTree(width=512, leaf=50, beam=100, smoothing=0.65)"
_SHARE_OF_IDS = 0.95
_KNOWN_AND_FINITE = (
    "every cost must be known and finite; to forbid a choice, give it a large cost "
    "and predict with allowed="
)


def require_one_table(X: Features, about: str) -> None:
    if len(tables_of(X)) > 1:
        raise InputError(f"Candidates are for a PolicyLearner, not for {about}")


@frozen(eq=False, kw_only=True)
class Classes(Outcomes):
    """``y`` holds a class of any type for each row."""

    about = "classes"
    estimator, label_kind = "estimators/ReductionClassifier", "classes"
    options = "label", "whole_labels", "weight"
    is_one_class = True

    look_like_ids: bool = False
    """Whether nearly every row has a class of its own, and the caller did not list the classes."""

    @property
    def chains(self) -> tuple[str, ...]:  # type: ignore[override]
        if len(self.classes) > _MANY_CLASSES:
            return (f"Costing @ {_TREE}" if issubclass(self.kind, Weighted) else _TREE,)
        return _USUAL

    def recognises(self, X: Features, y: Any) -> bool:
        if keys := keys_of(y):
            return keys == ["label"]
        labels = y if hasattr(y, "ndim") else np.asarray(y, dtype=object)
        return labels.ndim == 1 and not _are_amounts(np.asarray([*labels[:1000]], dtype=object))

    def read(self, y: Any) -> Array:
        labels = one_label_a_row(column_of(y, "label"), "y")
        if labels.dtype.kind == "c":
            raise InputError("Complex data not supported in y")
        if labels.dtype.kind == "f":
            rule = "that is no class (Unknown label type: continuous)"
            require(np.isfinite(labels) & (labels == labels.round()), labels, "y", rule)
        return labels

    def summary(self, X: Features, y: Array) -> Sums:
        require_one_table(X, self.about)
        return Sums(labels=Occurring(distinct(y)))

    def learned(self, summary: Sums, classes: Any = None) -> Self:
        labels = summary["labels"].labels
        known = with_more(self.classes, self._room(labels), classes, labels)
        limits.check(len(known), limits.ACTIONS, "actions or classes", "y")
        grown, is_stated = super().learned(summary), classes is not None or bool(self.settings)
        look_like_ids = not is_stated and len(known) > _SHARE_OF_IDS * grown.rows
        return evolve(grown, classes=known, look_like_ids=look_like_ids)

    def chain_for(self, chain: Reduction[Any, Any], learner: Oracle, is_default: bool) -> Any:
        if not (is_default and isinstance(tree := chain.links[-1], LabelTree)):
            return chain
        if self.look_like_ids:
            raise InputError(
                f"{self.rows:,} rows have {len(self.classes):,} different classes, over the limit "
                f"of {_MANY_CLASSES} for a column that looks like ids. If it is the right column, "
                f'give the chain (--chain) "{chain}".'
            )
        # Other learners do better on pairs of classes, until those are too many.
        is_own = isinstance(learner, type(tree.default_learner))
        return chain if is_own or len(self.classes) > _MOST_PAIRED else parse(_USUAL[0])

    def require_enough(self) -> None:
        super().require_enough()
        require_choice(self.classes, "class")

    def doubts(self) -> Iterator[str]:
        yield from super().doubts()
        yield from self._about_count(len(self.classes))

    def problem(self, X: Features, y: Array, seed: int = 0) -> Problem:
        weight = {"weight": np.ones(len(y))} if issubclass(self.kind, Weighted) else {}
        label = positions(y, self.classes, "y")
        return self.kind.from_sample(X, label=label, **weight, **self._sized())

    def weighted(self, problem: Problem, weight: Array) -> Problem:
        if isinstance(problem, Weighted):
            return evolve(problem, mass=np.ones(len(weight)), weight=weight)
        return super().weighted(problem, weight)

    def grouped(self, problem: Any) -> tuple[Array, Array, Array]:
        return problem.label, np.zeros(len(problem)), np.ones(len(problem))

    def columns_for(self, like: Any, choice: Array, reward: Array, chance: Array) -> dict[str, Any]:
        weight = {"weight": np.ones(len(choice))} if isinstance(like, Weighted) else {}
        return {"label": choice, **weight}

    def measures(self, predictor: Predictor, X: Features, y: Array) -> dict[str, Array]:
        """A class that training never met counts as missed."""
        wrong = self.answers(predictor, self.query(X)) != places_of(y, self.classes)
        return {"error": bounded(wrong), "accuracy": bounded(~wrong)}

    def named_in(self, y: Array) -> Array:
        return distinct(y)

    def identifying(self, y: Array) -> Sequence[Array]:
        return (y,)

    def from_file(self, data: Dataset, options: Mapping[str, Any]) -> Any:
        if data.schema.layout != "table":
            return data.labels.y
        if not (self.rows or options.get("whole_labels")):
            require_no_lists(data, options["label"])
        return {"label": data.classes(options["label"])}


def _are_amounts(values: Array) -> bool:
    return any(isinstance(value, float | np.floating) and float(value) % 1 for value in values)


@frozen(eq=False, kw_only=True)
class Costs(Outcomes):
    """``y`` has a column of costs for each choice or, with the setting ``cost_table``, classes.

    Args:
        truths: The names of a table's rows, if they are not those of its columns.
    """

    about, noun = "costs", "choices"
    chains = "CostGapAllPairs @ Costing", "FilterTree @ Costing", "CostRegression"
    estimator, label_kind = "estimators/CostSensitiveClassifier", "costs"
    options = "costs", "unknown_cost", "weight"
    is_table, needs_history = True, False

    truths: Array = field(factory=lambda: np.zeros(0))

    def parameters(self) -> Sequence[str]:
        return "k", "cost_table"

    def recognises(self, X: Features, y: Any) -> bool:
        return "cost_table" in self.settings or keys_of(y) == ["costs"]

    def read(self, y: Any) -> Any:
        y = column_of(y, "costs", "label")
        if "cost_table" in self.settings:
            return as_labels(y, "y")
        costs = _matrix(y, "the cost")
        return Matrix(column_labels(y), costs) if is_frame(y) else costs

    def summary(self, X: Features, y: Any) -> Sums:
        require_one_table(X, self.about)
        if (table := self.settings.get("cost_table")) is None or is_frame(table):
            named = column_labels(y if table is None else table)
            require_choice(named, "choice")
            return Sums(labels=Occurring(named, ordered=False))
        return Sums(labels=Occurring(distinct(y)))

    def learned(self, summary: Sums, classes: Any = None) -> Self:
        found, table = summary["labels"], self.settings.get("cost_table")
        rows, columns = (0, 0) if table is None else _matrix(table, "cost_table").shape
        if rows != columns and not is_frame(table):  # Its choices go by their numbers.
            truths = with_more(self.truths, classes, found.labels)
            return evolve(super().learned(summary), classes=np.arange(columns), truths=truths)
        known = with_more(self.classes, classes, found.labels, ordered=found.ordered)
        # Other names for as many columns are a mistake, which `problem` reports.
        is_same = not found.ordered and classes is None and len(found.labels) <= len(self.classes)
        return evolve(super().learned(summary), classes=self.classes if is_same else known)

    def require_enough(self) -> None:
        super().require_enough()
        require_choice(self.classes, "choice")

    def problem(self, X: Features, y: Any, seed: int = 0) -> Problem:
        return self.kind.from_sample(X, costs=self._costs(y), **self._sized())

    def _costs(self, y: Any) -> Array:
        if (given := self.settings.get("cost_table")) is None:
            return np.asarray(in_column_order(y, self.classes, "y"))
        table, true = (
            _matrix(given, "cost_table"),
            self.truths if len(self.truths) else self.classes,
        )
        if is_frame(given):
            true = as_labels(list(given.index), "cost_table's index")
        if table.shape != (len(true), len(self.classes)):
            raise InputError(
                f"cost_table has shape {table.shape}, but y has {len(true)} classes; "
                "a data frame can name its rows and columns"
            )
        return np.asarray(table[positions(y, true, "y")])

    def columns_for(self, like: Any, choice: Array, reward: Array, chance: Array) -> dict[str, Any]:
        return {"costs": reward[:, None] * (choice[:, None] == np.arange(like.k))}

    def measures(self, predictor: Predictor, X: Features, y: Any) -> dict[str, Array]:
        costs, chosen = self._costs(y), self.answers(predictor, self.query(X))
        paid, least = costs[np.arange(len(costs)), chosen], costs.min(axis=1)
        return {
            "cost": bounded(paid, least, costs.max(axis=1)),
            "excess_cost": bounded(paid - least, 0, np.ptp(costs)),
        }

    def from_file(self, data: Dataset, options: Mapping[str, Any]) -> Any:
        if data.schema.layout == "table":
            found = data.matrix(options["costs"], allow_missing=True)
            names = column_labels(found)
        else:  # A line may leave out a class, and so may a whole chunk.
            found, known = data.labels.y["costs"], np.array(data.schema.label_names, dtype=object)
            names = with_more(self.classes, known, ordered=False) if len(known) else found.columns
        costs, places = (
            np.full((len(data), len(names)), np.nan),
            places_of(column_labels(found), names),
        )
        costs[:, places[places >= 0]] = np.asarray(found)[:, places >= 0]
        if (places < 0).any():
            warn([f"the model never predicts these choices: {listed(found.columns[places < 0])}."])
        unknown, stated = np.isnan(costs), options.get("unknown_cost")
        if not is_finite(stated or 0):
            raise InputError("--unknown-cost must be a finite number.")
        if unknown.any() and stated is None:
            row, choice = np.argwhere(unknown)[0]
            raise RowError(
                f"the cost of {quoted(str(names[choice]))} is unknown. Give every cost, "
                "or say what an unknown one counts as with --unknown-cost NUMBER.",
                int(row),
            )
        if unknown.any():
            rows = f"{unknown.any(axis=1).sum():,} of {len(costs):,} rows"
            warn([f"{unknown.sum():,} unknown costs, in {rows}, count as {stated:g}."])
        return {"costs": Matrix(names, np.where(unknown, stated or 0, costs))}


def _matrix(costs: Any, name: str) -> Array:
    if (costs if hasattr(costs, "ndim") else np.asarray(costs, dtype=object)).ndim != 2:
        raise InputError(
            "costs need the same number of columns in every row, one for each choice; "
            "to give classes instead, set cost_table"
        )
    return numbers(costs, name, _KNOWN_AND_FINITE)

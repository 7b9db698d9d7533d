"""Cost-sensitive classification by any chain."""

from typing import Any

import numpy as np

from reductions.core import Array, CostSensitive, Features, InputError, Problem, is_frame
from reductions.core.checks import numbers
from reductions.data.labels import (
    as_labels,
    column_labels,
    distinct,
    in_column_order,
    positions,
    require_choice,
    with_more,
)
from reductions.estimators.base import as_weights
from reductions.estimators.chooser import Chooser
from reductions.estimators.partitions import averaged

_KNOWN_AND_FINITE = (
    "every cost must be known and finite; to forbid a choice, give it a large cost "
    "and predict with allowed="
)


class CostSensitiveClassifier(Chooser):
    """A scikit-learn estimator that picks the choice of least expected cost.

    ``y`` has a column of costs for each choice. A prediction is a column's number or, for a data
    frame, its name.

    Args:
        chain: Reductions, or their text, that take cost-sensitive problems. By default,
            ``CostGapAllPairs ∘ Costing``.
        estimator: The base learner: a registered name, a scikit-learn estimator or an oracle. By
            default, ``"linear"``.
        cost_table: If given, ``y`` holds classes instead, and ``cost_table[true, predicted]`` is
            the cost. A frame's index names the classes and its columns the choices. An array's rows
            and columns follow the sorted classes.
        n_jobs: The number of processes or threads to fit with. It never changes the model.
        random_state: An integer or a ``RandomState`` that makes the fit repeatable.

    Attributes:
        classes_: The choices.
        chain_: The chain, as reductions.
        predictor_: The trained inverse reduction.

    Examples:
        >>> import pandas as pd
        >>> parcels = pd.DataFrame({"kg": [1, 2, 3, 20, 25, 30] * 5})
        >>> costs = pd.DataFrame({"post": 2 * parcels["kg"], "van": 20})
        >>> model = CostSensitiveClassifier().fit(parcels, costs)
        >>> model.predict(pd.DataFrame({"kg": [2, 28]})).tolist()
        ['post', 'van']
    """

    _default_chain = "CostGapAllPairs ∘ Costing"
    _usual_chains = ("CostGapAllPairs @ Costing", "FilterTree @ Costing", "CostRegression")
    _kinds = (CostSensitive,)

    def __init__(
        self,
        chain: Any = None,
        estimator: Any = None,
        *,
        cost_table: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(chain, estimator, n_jobs=n_jobs, random_state=random_state)
        self.cost_table = cost_table

    def _learn_targets(self, y: Any) -> None:
        if self.cost_table is None:
            self.classes_ = column_labels(y if is_frame(y) else _matrix(y, "the cost"))
        elif is_frame(self.cost_table):
            self.classes_ = column_labels(self.cost_table)
        else:
            self.classes_ = distinct(as_labels(y, "y"))
        require_choice(self.classes_, "choice")

    def _meet(self, X: Features, y: Any, sample_weight: Any, classes: Any) -> tuple[Any, Any]:
        known = getattr(self, "classes_", None)
        if self.cost_table is not None and not is_frame(self.cost_table):
            self._adapt(X, y)
            self.classes_ = with_more(known, classes, y)
            return y, sample_weight
        if known is not None and self.cost_table is None:
            given = column_labels(y if is_frame(y) else _matrix(y, "the cost"))
            self.classes_ = (
                with_more(known, given, ordered=False) if len(given) > len(known) else known
            )
        return super()._meet(X, y, sample_weight, None)

    def _targets(self, y: Any, kind: type[Problem]) -> dict[str, Any]:
        return {"costs": self._costs(y), **self._choices()}

    def _costs(self, y: Any) -> Array:
        if self.cost_table is None:
            return _matrix(in_column_order(y, self.classes_, "y"), "the cost")
        table, true = _matrix(self.cost_table, "cost_table"), self.classes_
        if is_frame(self.cost_table):
            true = as_labels(list(self.cost_table.index), "cost_table's index")
        if table.shape != (len(true), len(self.classes_)):
            raise InputError(
                f"cost_table has shape {table.shape}, but y has {len(true)} classes; "
                "a data frame can name its rows and columns"
            )
        return np.asarray(table[positions(as_labels(y, "y"), true, "y")])

    @averaged
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the mean cost of the predictions, so that higher is better.

        Args:
            X: Features, with the columns that ``fit`` had.
            y: Costs or, with ``cost_table``, classes.
            sample_weight: How much each row counts. By default all count alike.
        """
        chosen = positions(np.asarray(self.predict(X)), self.classes_, "a prediction")
        costs = self._costs(y)
        if len(costs) != len(chosen):
            raise InputError(f"X has {len(chosen)} rows, but y has {len(costs)}")
        paid = costs[np.arange(len(chosen)), chosen]
        return -float(np.average(paid, weights=as_weights(sample_weight, len(paid))))


def _matrix(costs: Any, name: str) -> Array:
    if (costs if hasattr(costs, "ndim") else np.asarray(costs, dtype=object)).ndim != 2:
        raise InputError(
            "costs need the same number of columns in every row, one for each choice; "
            "to give classes instead, set cost_table"
        )
    return numbers(costs, name, _KNOWN_AND_FINITE)

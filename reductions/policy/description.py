"""What any policy does: each action's share of rows, and the columns that drive the choice."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen
from scipy import sparse

from reductions._text import table
from reductions.core import (
    Array,
    Features,
    InputError,
    is_frame,
    is_sparse,
    random_seed,
    tables_of,
    take_rows,
)
from reductions.data import summaries
from reductions.data.features import as_features, column_names
from reductions.data.masks import as_column, is_all
from reductions.evaluation.report import paragraphs
from reductions.evaluation.spaces import fitted_outcomes

_ROWS_SHUFFLED = 2000
_MOST_COLUMNS = 200
_SHOWN = 10


@frozen(repr=False)
class Description:
    """What a policy does on some rows. It prints as two tables.

    Attributes:
        rows: How many there were.
        shares: Each action's share of them, largest first.
        drivers: For each column, the share of rows whose action changes when the column is
            shuffled, largest first.
        untried: How many columns of a wide ``X`` were not shuffled.
    """

    rows: int
    shares: dict[Any, float]
    drivers: dict[str, float]
    untried: int = 0

    def to_dict(self) -> dict[str, Any]:
        """The description as JSON values."""
        return {
            "rows": self.rows,
            "actions": [{"action": action, "share": s} for action, s in self.shares.items()],
            "drivers": [{"column": column, "changed": s} for column, s in self.drivers.items()],
            "untried": self.untried,
        }

    def __str__(self) -> str:
        drivers = {column: share for column, share in self.drivers.items() if share}
        notes = [
            "A column's figure is the share of rows whose action changes when that column is "
            "shuffled. It shows what the policy uses, not what causes the reward."
            if drivers
            else "Shuffling a column changes no row's action."
        ]
        if self.untried:
            notes.append(f"Only the {len(self.drivers)} fullest columns were tried.")
        parts = [f"The policy on {self.rows:,} rows", _largest(["action", "rows"], self.shares)]
        parts += [_largest(["column", "actions changed"], drivers)] * bool(drivers)
        return "\n\n".join([*parts, paragraphs(notes)])

    __repr__ = __str__


def describe(
    policy: Any,
    X: Any,
    *,
    allowed: Any = None,
    names: Sequence[str] | None = None,
    random_state: Any = 0,
) -> Description:
    """Each action's share of the rows, and the columns that drive the choice.

    It only asks the policy for actions, so it needs no rewards. The columns are shuffled one at a
    time among at most 2,000 rows; of more than 200 columns, only those with the fewest zeros are.

    Args:
        policy: Anything with ``predict``, such as a `PolicyLearner` or a ``Pipeline``, or a
            function from ``X`` to actions.
        X: The rows, as the policy takes them: a data frame, an array or a sparse matrix.
        allowed: Which actions each row may take. The policy is given it under that name.
        names: What to call the columns. By default a frame's own names, or ``x0``, ``x1``, ...
        random_state: Seeds the shuffling.

    Returns:
        A `Description`.

    Example:
        >>> X = pd.DataFrame({"age": range(20, 60), "city": ["Oslo", "Rome"] * 20})
        >>> found = describe(lambda X: np.where(X["age"] < 30, "text", "mail"), X)
        >>> found.shares, found.drivers["city"]
        ({'mail': 0.75, 'text': 0.25}, 0.0)
    """
    act, X = getattr(policy, "predict", policy), as_features(X)
    if not callable(act):
        raise InputError(f"describe takes a fitted policy or a function of X, not {policy!r}")
    known = getattr(policy, "classes_", ())
    for outcomes in fitted_outcomes([policy]):
        known = outcomes.require_choices("describe")
    if len(tables_of(X)) > 1:
        raise InputError("describe shuffles the columns of one table, so X cannot be Candidates")
    if X.ndim != 2:
        raise InputError("X holds raw documents, which have no columns; vectorise them first")
    names = column_names(X.shape[1], getattr(X, "columns", None) if names is None else names)
    masks = (
        {} if allowed is None else {"allowed": allowed if is_all(allowed) else as_column(allowed)}
    )
    action = np.asarray(act(X, **masks))
    if action.shape != X.shape[:1]:
        raise InputError(f"the policy must give one action a row, but gave shape {action.shape}")
    taken = pd.Series(action).value_counts(normalize=True, dropna=False).to_dict()
    untaken = [a for a in np.asarray(known).tolist() if a not in taken]

    rng = np.random.default_rng(random_seed(random_state))
    # A few rows are drawn several times over, so that one shuffle of them tells as much.
    rows = np.resize(rng.permutation(len(action)), _ROWS_SHUFFLED)
    sample, donors = take_rows(X, rows), take_rows(X, rng.permutation(rows))
    act = partial(act, **summaries.taken(masks, rows))
    unshuffled = np.asarray(act(sample))  # Under a budget, an action depends on the other rows.
    changed = {
        names[column]: float(np.mean(np.asarray(act(_mixed(sample, donors, column))) != unshuffled))
        for column in _fullest(sample).tolist()
    }
    drivers = dict(sorted(changed.items(), key=lambda item: -item[1]))
    untried = max(len(names) - _MOST_COLUMNS, 0)
    return Description(len(action), taken | dict.fromkeys(untaken, 0.0), drivers, untried)


def _fullest(X: Features) -> Array:
    filled = np.asarray((X != 0).sum(axis=0)).ravel() if X.shape[1] > _MOST_COLUMNS else None
    return (
        np.arange(X.shape[1])
        if filled is None
        else np.argsort(-filled, kind="stable")[:_MOST_COLUMNS]
    )


def _mixed(X: Features, donors: Features, column: int) -> Features:
    """``X`` with one column taken from other rows."""
    if is_sparse(X):
        parts = [X[:, :column], donors[:, [column]], X[:, column + 1 :]]
        return sparse.hstack(parts, format="csr")
    if is_frame(X):
        X = X.copy()
        X.isetitem(column, donors.iloc[:, column].array)
    else:
        X = np.array(X)
        X[:, column] = donors[:, column]
    return X


def _largest(header: list[str], shares: dict[Any, float]) -> str:
    rows = [[str(name), f"{share:.1%}"] for name, share in shares.items()]
    return table(
        header, rows[:_SHOWN] + [[f"and {len(rows) - _SHOWN:,} more", ""]] * (len(rows) > _SHOWN)
    )

"""What each row could be given under a budget, with the predicted reward and the cost of each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import Array, Features, InputError, RowError, is_frame
from reductions.core.checks import is_finite, numbers
from reductions.data.candidates import Candidates
from reductions.data.features import as_pandas
from reductions.data.labels import (
    Matrix,
    as_labels,
    column_labels,
    has_unnamed_columns,
    places_of,
)
from reductions.data.messages import listed
from reductions.data.summaries import stacked


@frozen(eq=False)
class Menu:
    """The options of some rows. Its tables are indexed ``[row, option]``.

    Args:
        rewards: The predicted ones, or −∞ for an option that a row does not have.
        costs: What each option takes from a budget.
        names: Actions, as a policy predicts them.
        codes: Each option's place in ``names``.
        is_complete: Whether the options are all that a row could do, and not a selection.
    """

    rewards: Array
    costs: Array
    names: Array
    codes: Array
    is_complete: bool = True

    @classmethod
    def of_choices(cls, rewards: Array, costs: Any, names: Array) -> Menu:
        """For rows that choose among the same ``names``, with ``rewards`` and any ``costs``."""
        codes = np.broadcast_to(np.arange(len(names)), rewards.shape)
        require_known(costs := as_costs(costs), names)
        return cls(rewards, cost_table(costs, names, codes, rewards > -np.inf), names, codes)

    @classmethod
    def of_selection(cls, rewards: Array, costs: Array, actions: Array) -> Menu:
        """For a few of each row's many ``actions``, with their ``rewards`` and ``costs``."""
        codes = np.arange(rewards.size).reshape(rewards.shape)
        return cls(rewards, costs, actions.reshape(-1, *actions.shape[2:]), codes, False)

    @classmethod
    def stacked(cls, menus: Sequence[Menu]) -> Menu:
        """The rows of several ``menus``."""
        if len(menus) == 1:
            return menus[0]
        width = max(menu.rewards.shape[1] for menu in menus)

        def padded(tables: Any, blank: float) -> Array:
            gaps = (((0, 0), (0, width - each.shape[1])) for each in tables)
            return np.vstack(
                [np.pad(t, gap, constant_values=blank) for t, gap in zip(tables, gaps, strict=True)]
            )

        starts = np.cumsum([0, *(len(menu.names) for menu in menus)])
        return cls(
            padded([menu.rewards for menu in menus], -np.inf),
            padded([menu.costs for menu in menus], 0),
            stacked([menu.names for menu in menus]),
            padded([menu.codes + start for menu, start in zip(menus, starts, strict=False)], 0),
            menus[0].is_complete,
        )

    def __len__(self) -> int:
        return len(self.rewards)

    @property
    def is_open(self) -> Array:
        """Whether each row has each option."""
        return self.rewards > -np.inf

    def take(self, rows: Array) -> Menu:
        """The menu of some ``rows``."""
        tables = {name: getattr(self, name)[rows] for name in ("rewards", "costs", "codes")}
        return evolve(self, **tables)

    def certain(self, options: Array) -> Array:
        """The chances by which each row takes its one of ``options``."""
        return np.asarray(1.0 * (np.arange(self.rewards.shape[1]) == options[:, None]))

    def actions(self, options: Array) -> Array:
        """The action of each row's one of ``options``."""
        return np.asarray(self.names[self.codes[np.arange(len(self)), options]])


def as_costs(costs: Any, X: Features = None) -> Any:
    """The costs, as a table if they differ by row, and by name if they follow ``X``'s actions."""
    if isinstance(costs := as_pandas(costs), list | tuple):
        costs = np.asarray(costs, object)
    if isinstance(costs, np.ndarray) and isinstance(X, Candidates):
        return _by_name(costs, X)
    if not (isinstance(costs, Mapping) and any(np.ndim(each) for each in costs.values())):
        return costs
    try:
        columns = np.broadcast_arrays(*map(_floats, costs.values()))
    except ValueError:
        raise InputError("each of the costs must be a number, or have one for each row") from None
    return Matrix(as_labels([*costs], "an action"), np.column_stack(columns))


def _by_name(costs: Array, X: Candidates) -> Any:
    """Any table that this leaves has a column for each place in a row's list."""
    if costs.shape[-1:] != (len(names := X.distinct_labels),):
        return costs
    if costs.ndim == 1:
        return dict(zip(names.tolist(), costs, strict=True))
    if X.longest == len(names) and not X.offers_all:
        raise InputError(
            "the columns of costs could follow the table of actions or each row's list; give a "
            "frame or a mapping that names the actions"
        )
    return Matrix(names, costs)


def cost_table(costs: Any, names: Array, codes: Array, is_open: Array) -> Array:
    """The cost of each option, from what `as_costs` gives. One that is not open needs none."""
    rows, labels = len(codes), _labels_of(costs)
    given = _floats(np.array([*costs.values()], object) if isinstance(costs, Mapping) else costs)
    if labels is not None and _is_numbered(costs) and (places_of(names, labels) < 0).all():
        labels = None
    if given.ndim == 2 and len(given) != rows:
        raise InputError(f"X has {rows} rows, but costs has {len(given)}")
    if labels is not None:
        column = places_of(names, labels)[codes]
        if (is_missing := is_open & (column < 0)).any():
            missing = [*map(str, names[np.unique(codes[is_missing])])]
            raise InputError(f"give a cost for every action, even if it is 0: {listed(missing)}")
    elif given.ndim and given.shape[-1] == len(names):
        column = codes
    else:
        raise InputError(
            f"costs has shape {given.shape}, but there are {rows} rows and {len(names)} actions"
        )
    table = given[column] if given.ndim == 1 else np.take_along_axis(given, column, 1)
    for row, option in np.argwhere(is_open & ~np.isfinite(table))[:1]:
        cause = f"the cost of {str(names[codes[row, option]])!r} must be a finite number"
        raise RowError(cause, int(row)) if given.ndim == 2 else InputError(cause)
    return np.where(is_open, table, 0)


def require_known(costs: Any, names: Array) -> None:
    """Refuse the cost of an action that is not among the ``names``, which may be misspelled."""
    labels = None if _is_numbered(costs) else _labels_of(costs)
    if labels is not None and (wrong := places_of(labels, names) < 0).any():
        known = listed([*map(str, names)])
        raise InputError(
            f"there is no action {listed([*map(str, labels[wrong])])}; the policy has {known}"
        )


def unit_costs(costs: Any, rows: int) -> Array:
    """What one unit of a continuous action costs in each row, as a column."""
    if isinstance(costs, Mapping) or np.shape(costs) not in ((), (rows,), (rows, 1)):
        raise InputError(
            "for a continuous action, costs (--action-costs) is what one unit of it costs: a "
            "number, or one for each row"
        )
    return numbers(costs, "the cost").reshape(-1, 1)


def has_labels(costs: Any) -> bool:
    """Whether they name their actions, and do not go by position."""
    return _labels_of(costs) is not None


def _is_numbered(costs: Any) -> bool:
    """Whether they are a frame without names, whose columns may go by position."""
    return is_frame(costs) and has_unnamed_columns(costs)


def _labels_of(costs: Any) -> Array | None:
    if isinstance(costs, Mapping):
        return as_labels([*costs], "an action")
    if is_frame(costs):
        return column_labels(costs)
    return np.asarray(costs.index) if hasattr(costs, "iloc") else None


def _floats(values: Any) -> Array:
    """With NaN for anything that is no number."""
    array = np.asarray(values)
    with suppress(TypeError, ValueError):
        return array.astype(float)
    return np.array([each if is_finite(each) else np.nan for each in array.flat]).reshape(
        array.shape
    )

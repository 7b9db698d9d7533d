"""What a policy would have done on the rows of a log, however the policy was given."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from reductions.core import Array, InputError, RowError, is_frame, sum_by
from reductions.core.checks import numbers, require
from reductions.data import Candidates
from reductions.data.features import as_pandas
from reductions.data.labels import (
    as_labels,
    column_labels,
    distinct,
    has_unnamed_columns,
    in_column_order,
    positions,
    respelled,
)
from reductions.data.logs import (
    as_range,
    check_range,
    has_masks,
    is_continuous,
    rounding_of,
    stated_range,
)
from reductions.data.masks import as_mask
from reductions.estimators.chooser import Chooser
from reductions.estimators.nested import transformed, unwrap
from reductions.evaluation.logged import actions_of, slots_of

_SUM_TOLERANCE = (1e-4, 0.02)
"""The least and the most by which rounding may move a sum of probabilities from 1."""


@frozen(eq=False)
class Decisions:
    """Row ``rows[j]`` takes ``actions[j]`` with probability ``shares[j]``.

    Entries are sorted by row and then by action, and every row has at least one.
    """

    rows: Array
    actions: Array
    shares: Array
    of_logged: Array | None = None
    """Each row's probability of its logged action, where the entries only approximate that."""

    @classmethod
    def certain(cls, action: Array) -> Decisions:
        return cls(np.arange(len(action)), action, np.ones(len(action)))

    @classmethod
    def from_table(cls, probabilities: Array) -> Decisions:
        rows, actions = np.nonzero(probabilities)
        return cls(rows, actions, probabilities[rows, actions])

    def by_row(self, values: Array) -> Array:
        """Each row's sum of a figure that is given for every entry."""
        return sum_by(self.rows, values, int(self.rows[-1]) + 1)

    def chance_of(self, action: Array) -> Array:
        """The probability of each row's logged action."""
        if self.of_logged is not None:
            return self.of_logged
        return self.by_row(self.shares * (self.actions == action[self.rows]))

    def beyond(self, other: Decisions) -> Decisions:
        """The same entries, with only the probability that exceeds the other policy's."""
        k = max(self.actions.max(), other.actions.max()) + 1
        own, others = self.rows * k + self.actions, other.rows * k + other.actions
        at = np.searchsorted(others, own).clip(max=len(others) - 1)
        shared = np.where(others[at] == own, other.shares[at], 0)
        logged = self.of_logged
        if logged is not None and other.of_logged is not None:
            logged = (logged - other.of_logged).clip(min=0)
        return evolve(self, shares=(self.shares - shared).clip(min=0), of_logged=logged)

    def on(self, kept: Array) -> Decisions:
        """The decisions of the rows where ``kept`` is true."""
        entries = kept[self.rows]
        rows = (kept.cumsum() - 1)[self.rows[entries]]
        return Decisions(rows, self.actions[entries], self.shares[entries])


def read_policies(
    policies: Mapping[str, Any], X: Any, log: Array, actions: Any
) -> tuple[dict[str, Any], Array]:
    """What policies decide, by the name that errors call them, and the log's `actions_of`.

    A continuous action's are numbers, and any other's are `Decisions`.
    """
    labels = actions_of(X, log, order_of_masks(policies, log) if actions is None else actions)
    mask = as_mask(log["allowed"], len(log), labels) if has_masks(log) else None
    given = {name: answers_of(p, name, X, len(log), mask, labels) for name, p in policies.items()}
    if is_continuous(log):
        return _as_numbers(given, labels, is_stated=actions is not None or bool(stated_range(log)))
    if isinstance(X, Candidates):
        return {name: _among_candidates(each, name, X) for name, each in given.items()}, labels
    decisions, labels = _among_actions(given, log["action"], actions if mask is None else labels)
    for name, each in decisions.items() if mask is not None else ():
        for bad in np.flatnonzero(~mask[each.rows, each.actions])[:1]:  # type: ignore[index]
            action = labels[each.actions[[bad]]].tolist()[0]
            raise RowError(
                f"the {name} takes {action!r}, which is not allowed", int(each.rows[bad])
            )
    return decisions, labels


def order_of_masks(policies: Mapping[str, Any], log: Array) -> Array | None:
    """A mask without names has the columns that a fitted policy's masks have."""
    if has_masks(log) and log["allowed"].ndim == 2:
        for model in (unwrap(policy)[1] for policy in policies.values()):
            if isinstance(model, Chooser) and len(model.classes_) == log["allowed"].shape[1]:
                return model.classes_
    return None


def _as_numbers(given: Mapping[str, Any], limits: Array, is_stated: bool) -> tuple[Any, Array]:
    answers = {name: numbers(each, f"the {name}'s action") for name, each in given.items()}
    for name, each in answers.items():
        if each.ndim != 1:
            raise InputError(f"a {name} for a continuous action gives one number a row")
        if is_stated:
            check_range(each, as_range(limits), f"the {name}'s action")
    every = np.concatenate([limits, *answers.values()])
    return answers, np.array([every.min(), every.max()])


def by_slot(table: Any, X: Candidates, name: str) -> Array:
    """A table with a column for each slot. A frame's labelled columns are actions instead."""
    if not is_frame(table := as_pandas(table)) or has_unnamed_columns(table):
        return np.asarray(table)
    X = X.trimmed()
    try:
        column = positions(X.labels, column_labels(table), "a candidate")
    except RowError as error:
        raise InputError(f"{name} needs a column for each action, but {error.cause}") from None
    row, slot, item = X.listed(np.arange(len(X)))
    values = np.zeros((len(X), X.longest))
    values[row, slot] = np.asarray(table)[row, column[item]]
    return values


def _among_candidates(given: Any, name: str, X: Candidates) -> Decisions:
    if not is_table(given):
        what = f"the {name}'s action"
        return Decisions.certain(slots_of(as_labels(given, what), X, what))
    table = by_slot(given, X, f"the {name}")
    decisions = _from_table(table, name, np.arange(table.shape[1]))
    for bad in np.flatnonzero(decisions.actions >= X.sizes[decisions.rows])[:1]:
        cause = (
            f"the {name} gives a probability to slot {decisions.actions[bad]}, past the row's list"
        )
        raise RowError(cause, int(decisions.rows[bad]))
    return decisions


def _among_actions(
    given: Mapping[str, Any], logged: Array, actions: Any
) -> tuple[dict[str, Decisions], Array]:
    tables = {name: each for name, each in given.items() if is_table(each)}
    chosen = {
        n: respelled(as_labels(each, f"the {n}'s action"), distinct(logged))
        for n, each in given.items()
        if n not in tables
    }
    taken = distinct(
        np.concatenate([distinct(a).astype(object) for a in (logged, *chosen.values())])
    )
    columns = labels = taken if actions is None else as_labels(actions, "an action")
    if actions is None and tables:
        first, columns = next(iter(tables.values())), distinct(logged)
        named = respelled(column_labels(first), columns) if is_frame(first) else columns
        columns = named if set(columns) <= set(named) else columns
        labels = np.append(columns.astype(object), taken[[a not in {*columns} for a in taken]])
    decisions = {name: _from_table(table, name, columns) for name, table in tables.items()}
    for name, action in chosen.items():
        decisions[name] = Decisions.certain(positions(action, labels, f"the {name}'s action"))
    return decisions, labels


def answers_of(policy: Any, name: str, X: Any, rows: int, mask: Array | None, labels: Array) -> Any:
    steps, model = unwrap(policy)
    if mask is not None and isinstance(model, Chooser):
        # The policy may know actions that these rows never allow, and the other way round.
        column = pd.Index(labels, dtype=object).get_indexer(
            pd.Index(respelled(model.classes_, labels), dtype=object)
        )
        return model.predict(transformed(steps, X), allowed=mask[:, column] & (column >= 0))
    given = policy.predict(X) if hasattr(policy, "predict") else as_pandas(policy)
    if np.isscalar(given):
        given = np.full(rows, given)
    if not hasattr(given, "__len__"):
        raise InputError(
            f"a {name} is a fitted estimator, an action for each row, one action for all, or a "
            f"table of action probabilities, not {policy!r}"
        )
    if len(given) != rows:
        raise InputError(f"the log has {rows} rows, but the {name} decides {len(given)}")
    return given


def is_table(given: Any) -> bool:
    return len(getattr(given, "shape", ())) == 2 or isinstance(next(iter(given)), list | np.ndarray)


def _from_table(table: Any, name: str, labels: Array) -> Decisions:
    ordered = in_column_order(table, labels, f"the {name}, with one for each action in actions=,")
    shares = numbers(ordered, f"the {name}'s probability")
    require(shares >= 0, shares, f"the {name}'s probability", "it cannot be negative")
    total = shares.sum(axis=1)
    tolerance = np.clip(len(labels) * rounding_of(shares), *_SUM_TOLERANCE) + 1e-9
    require(abs(total - 1) <= tolerance, total, "the sum of the probabilities", "it must be 1")
    return Decisions.from_table(shares / total[:, None])

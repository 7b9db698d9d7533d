"""Refuses features that repeat a row's action or reward, as a join often leaves in a log."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from reductions.core import Array, Features, InputError, divide, is_frame, is_sparse
from reductions.data import Candidates
from reductions.data.labels import factorized
from reductions.data.summaries import taken
from reductions.data.table import Text, TypedTable

_SAMPLED = 500
"""Of the rows, and of a sparse table's columns."""
_FEW_ROWS = 12
_MORE = 1.2
"""The propensities must show so many times the actions that agree with a row's own value."""


def sample_of(rows: int) -> Array:
    return np.random.default_rng(0).choice(rows, min(rows, _SAMPLED), replace=False)


def refuse_repeated_outcomes(X: Features, action: Array, reward: Array, inverse: Array) -> None:
    """Refuse a named column that is the reward in any unit, or that the action determines.

    ``inverse`` holds the inverse propensities.
    """
    if not is_frame(X):
        return
    few = sample_of(len(action))
    codes, reward = factorized(action[few])[0], reward[few]
    firsts = np.unique(codes, return_index=True)[1]
    for name, values in _named_columns(taken(X, few)):
        if _is_copy(values, reward):
            raise _leak(f"the column {name!r} repeats the reward")
        own = values[firsts]
        if (own[codes] != values).any() or 5 * len(own) > len(few) or not _ranks(values).any():
            continue
        # A column that the logging policy went by leaves a row only the actions that match.
        if inverse[few].sum() > _MORE * (own == values[:, None]).sum():
            raise _leak(f"the column {name!r} follows from the taken action")


def refuse_leaks(X: Candidates, slots: Array, propensity: Array) -> None:
    """Refuse a column of the contexts that is one of the taken candidate's, in any unit."""
    place, slot, item = X.listed(np.arange(len(X)))
    is_taken, contexts = slot == slots[place], dict(_named_columns(X.contexts))
    ranks = np.array([*map(_ranks, contexts.values())]).reshape(-1, len(X))
    for name, values in _named_columns(X.actions):
        chosen = values[item[is_taken]]
        for own in np.flatnonzero(abs(ranks @ _ranks(chosen)) > 0.9999)[:1]:
            # A column that the logging policy went by leaves a row only the candidates that match.
            if np.sum(1 / propensity) > _MORE * np.sum(values[item] == chosen[place]):
                column = f"the context's column {[*contexts][own]!r}"
                raise _leak(f"{column} repeats the taken action's own {name!r}")


def _named_columns(table: Any) -> Iterator[tuple[Any, Array]]:
    """Each as numbers or as text. Of a sparse table, only the fullest."""
    columns: dict[Any, Any]
    if isinstance(table, TypedTable):
        columns = {n: v.to_numpy() if isinstance(v, Text) else v for n, v in table.values.items()}
    elif is_sparse(table):
        fullest = np.argsort(-np.ravel(table.astype(bool).sum(axis=0)), kind="stable")[:_SAMPLED]
        columns = dict(zip(fullest.tolist(), table[:, fullest].toarray().T, strict=True))
    else:
        columns = dict(table.items()) if is_frame(table) else dict(enumerate(table.T))
    for name, column in columns.items():
        values = np.asarray(column)
        yield name, values if values.dtype.kind in "biufmM" else values.astype(str)


def _ranks(values: Array) -> Array:
    """Centred and of length 1, or 0 if so few values differ that they could agree by chance."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[place] - len(values) / 2
    return divide(ranks, np.linalg.norm(ranks) * (len(values) - counts.max() >= _FEW_ROWS))


def _is_copy(values: Array, reward: Array) -> bool:
    if values.dtype.kind not in "biuf" or not (np.isfinite(values).all() and np.ptp(1.0 * values)):
        return False
    return bool(_ranks(reward).any() and abs(np.corrcoef(values, reward)[0, 1]) > 1 - 1e-14)


def _leak(cause: str) -> InputError:
    return InputError(
        f"{cause}, which was not known before the choice; leave it out of the features (--ignore)"
    )

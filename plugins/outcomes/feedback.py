"""Logged feedback, packed into ``y`` so that scikit-learn slices it along with ``X``."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from reductions.core import Array, InputError, RowError, is_frame
from reductions.core.checks import is_finite, numbers, require
from reductions.data.features import as_pandas
from reductions.data.labels import as_labels, is_missing
from reductions.data.masks import as_column, as_logged
from reductions.data.outcomes import keys_of
from reductions.data.summaries import packed

ESTIMATE = "estimate"
_PROBABILITY = "it must be a probability above 0 and at most 1"
_ROUNDING = 1e-6
_CHANCES = "propensity", "density", "marginal"
_COLUMNS = "action", "reward", "cost", *_CHANCES, "group", "time", "allowed"


def feedback(
    action: Any,
    reward: Any = None,
    propensity: Any = None,
    *,
    cost: Any = None,
    group: Any = None,
    time: Any = None,
    allowed: Any = None,
    density: Any = None,
    action_range: Any = None,
    marginal: Any = None,
) -> Array:
    """Pack logged decisions into one array, to pass as ``y``.

    Args:
        action: The action that each row took, as a label of any type. Or a slate: a table with a
            column for each slot, and ``None`` where a row lacks a slot.
        reward: What it earned. Higher is better. A slate has one, or one for each slot.
        propensity: The probability that it had, for each row or one for all. If that was not
            logged, ``"estimate"`` has it estimated from the features wherever it is needed. For
            a slate, the probability of each slot's action, given the earlier slots: a table, or
            one line for all rows.
        cost: In place of ``reward``, where lower is better. The reward is then minus the cost.
        group: Each row's user, or whatever else makes rows depend on each other. A group stays
            together in every split, and counts as one draw in every interval.
        time: When each row happened, as numbers, dates or ISO 8601 text. Policies are then
            compared on rows later than those that they learned from.
        allowed: The actions that each row could have taken, if not all: a list of them for each
            row, or a table of True and False. A frame's columns name the actions, and an array's
            follow their sorted order, or the policy's ``actions``. If slots differ in what they
            allow, an array of flags indexed ``[row, slot, action]``.
        density: In place of ``propensity``, where the action is a real number: the logging
            policy's probability density at it, for each row or one for all.
        action_range: With ``density``, the least and the greatest action that is possible. Each is
            a number, one for each row, or ``None``. By default, those in the log.
        marginal: For a slate, a table with the probability of each action in its slot, whatever the
            others hold. With a reward for each slot, it narrows intervals and needs no propensity.

    Returns:
        A structured array of ``action``, ``reward``, ``propensity`` or ``density``, and the
        optional columns given.

    Example:
        >>> y = feedback(["mail", "none"], [1, 0], 0.5, group=["ann", "bo"])
        >>> y.dtype.names
        ('action', 'reward', 'propensity', 'group')
    """
    if (reward is None) == (cost is None):
        raise InputError("give either reward, where higher is better, or cost, where lower is")
    name, given = ("the reward", reward) if cost is None else ("the cost", cost)
    if _is_table(action) or _is_table(propensity) or marginal is not None:
        if density is not None or action_range is not None:
            raise InputError("a slate has propensities, and no density or action_range")
        columns = _slates(action, given, name, propensity=propensity, marginal=marginal)
    elif density is None and action_range is None:
        columns = {"action": as_labels(action, "the action"), "reward": numbers(given, name)}
        columns["propensity"] = _propensities(propensity)
    elif propensity is not None or allowed is not None:
        raise InputError(
            "a continuous action has a density, and no propensity or allowed; action_range= says "
            "what each row could take"
        )
    else:
        amounts = numbers(as_labels(action, "the action"), "the action")
        columns = _continuous(amounts, numbers(given, name), density, action_range)
    actions, chance = columns["action"], [*columns][2]
    columns["reward"] = columns["reward"] if cost is None else 0.0 - columns["reward"]
    if actions.ndim == 1 and np.ndim(propensity) == np.ndim(density) == 0:
        columns[chance] = np.broadcast_to(columns[chance], len(actions))
    for name, given in {"group": group, "time": time}.items():
        if given is not None:
            columns[name] = _OPTIONAL[name](given, f"the {name}")
    if allowed is not None:
        columns["allowed"] = (as_logged if actions.ndim == 1 else _by_slot)(allowed, actions)
    for name, column in columns.items():
        if column.shape[:1] != actions.shape[:1] or (
            name != "allowed" and column.ndim > actions.ndim
        ):
            raise InputError(
                f"there are {len(actions)} actions, but {name} has shape {column.shape}"
            )
    return packed(columns)


def _slates(action: Any, reward: Any, called: str, **chances: Any) -> dict[str, Array]:
    """Where a row lacks a slot, the reward is 0 and the probabilities are 1."""
    slate = as_slates(action, "the slate")
    filled, is_one = is_filled(slate), not _is_table(reward)
    for row in np.flatnonzero(~filled.any(axis=1))[:1]:
        raise RowError("the slate is empty", int(row))

    def by_slot(given: Any, name: str, blank: float) -> Array:
        table = _table(given)
        is_for_all_rows = table.shape == slate.shape[1:] != slate.shape[:1]
        if table.shape not in (slate.shape, ()) and not is_for_all_rows:
            raise InputError(f"the slates have shape {slate.shape}, but {name} has {table.shape}")
        table = table if table.dtype.kind in "biuf" else table.astype(object)
        return numbers(np.where(filled, table, blank), name)

    reward = numbers(reward, called) if is_one else by_slot(reward, called, 0)
    if is_one and reward.ndim == 2:  # Rows of tuples.
        reward, is_one = by_slot(reward, called, 0), False
    if chances["propensity"] is None and (is_one or chances["marginal"] is None):
        raise InputError("give the propensity of each slot's action, given the earlier slots")
    if _asks_for_estimates(chances["propensity"]):
        raise InputError("the propensities of slates cannot be estimated; log them")
    given = {n: by_slot(c, f"the {n}", 1) for n, c in chances.items() if c is not None}
    chances = {name: _propensities(each, f"the {name}") for name, each in given.items()}
    return {"action": slate, "reward": reward, **chances}


def as_slates(given: Any, name: str) -> Array:
    """A table of labels, in which gaps are ``None``. An error has its ``name``."""
    if (table := _table(given)).ndim != 2:
        raise InputError(f"{name} needs a column for each slot, but its shape is {table.shape}")
    filled = is_filled(table)
    if filled.all() and table.dtype != object:
        return table
    labels = table[filled].tolist()  # A gap turns whole numbers into floats.
    labels = as_labels([int(a) if type(a) is float and a % 1 == 0 else a for a in labels], name)
    slates = np.empty(table.shape, labels.dtype if filled.all() else object)
    slates[filled] = labels
    return slates


def is_filled(slates: Array) -> Array:
    """Whether each slot has an action."""
    if slates.dtype != object:
        return np.asarray(slates == slates)
    return ~np.asarray(np.frompyfunc(is_missing, 1, 1)(slates), dtype=bool)


def _is_table(given: Any) -> bool:
    """Whether each row has several entries. A tuple does not count, since it is a label."""
    if getattr(given, "ndim", 1) != 1 or is_frame(given):
        return is_frame(given) or given.ndim == 2
    is_at_hand = isinstance(given, list | np.ndarray) or hasattr(given, "iloc")
    return is_at_hand and isinstance(next(iter(given), None), list | np.ndarray)


def _table(given: Any) -> Array:
    """Lists that differ in length are padded with ``None``."""
    if getattr(given := as_pandas(given), "ndim", 1) != 1 or not np.iterable(given):
        return np.asarray(given)
    rows = [row.tolist() if isinstance(row, np.ndarray) else row for row in given]
    if not all(isinstance(row, list | tuple) for row in rows):
        return np.fromiter(rows, object)
    width = max(map(len, rows), default=0)
    cells = (cell for row in rows for cell in (*row, *[None] * (width - len(row))))
    return np.fromiter(cells, object).reshape(len(rows), width)


def _by_slot(allowed: Any, slates: Array) -> Array:
    return np.asarray(allowed) if getattr(allowed, "ndim", 0) == 3 else as_column(allowed)


def _continuous(action: Array, reward: Array, density: Any, limits: Any) -> dict[str, Array]:
    if density is None or _asks_for_estimates(density):
        raise InputError("give the density that each logged action had; it cannot be estimated")
    density = numbers(density, "the density")
    require(density > 0, density, "the density", "it must be above 0")
    columns = {"action": action, "reward": reward, "density": density}
    if limits is not None:
        columns["low"], columns["high"] = as_limits(limits, len(action), "action_range").T
        for row in np.flatnonzero(columns["low"] == columns["high"])[:1]:
            raise RowError("its range is one number, so it had no choice; leave it out", int(row))
        check_range(action, (columns["low"], columns["high"]))
    return columns


def as_limits(given: Any, rows: int, name: str) -> Array:
    """Each row's least and greatest action, from a pair of ends or a table with two columns."""
    is_pair = isinstance(given, tuple | list) and len(given) == 2
    if is_pair and isinstance(given, list) and rows == 2:  # It may hold a pair for each row.
        is_pair = not all(isinstance(each, tuple | list) for each in given)
    try:
        low, high = given if is_pair else np.asarray(as_pandas(given), float).T
        ends = -np.inf if low is None else low, np.inf if high is None else high
        limits = np.column_stack([np.broadcast_to(np.asarray(end, float), rows) for end in ends])
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must be a least and a greatest action, as (low, high) or as two columns; each "
            f"is a number, one for each of the {rows:,} rows, or None"
        ) from None
    for row in np.flatnonzero(~(limits[:, 0] <= limits[:, 1]))[:1]:
        cause = "the range must be two numbers, the lower first, not {:g} and {:g}"
        raise RowError(cause.format(*limits[row]), int(row))
    return limits


def as_range(limits: Any) -> tuple[float, float]:
    with suppress(TypeError, ValueError):  # The shell's --set gives text.
        limits = [float(end) if isinstance(end, str) else end for end in limits]
    if np.shape(limits) != (2,) or not all(map(is_finite, limits)) or limits[0] >= limits[1]:
        raise InputError(
            f"the range of actions must be two numbers, the lower first, not {limits!r}"
        )
    return float(limits[0]), float(limits[1])


def check_range(action: Array, limits: tuple[Any, Any], name: str = "the action") -> None:
    """Refuse an action outside the ``limits``, which are for all rows or for each."""
    low, high = (np.broadcast_to(end, len(action)) for end in limits)
    for row in np.flatnonzero((action < low) | (high < action))[:1]:
        raise RowError(
            f"{name} is {action[row].item()!r}, but the actions run from {low[row]:g} to "
            f"{high[row]:g}; action_range= or --action-range widens that",
            int(row),
        )


def is_feedback(y: Any, of_slates: bool = False) -> bool:
    names = {*keys_of(y)}
    if not ("action" in names and names & {"reward", "cost"} and names & {*_CHANCES}):
        return False
    return of_slates == any(_is_table(y[name]) for name in names & {"action", "propensity"})


def has_slot_rewards(y: Any) -> bool:
    """Whether a log of slates has a reward for each slot."""
    return _is_table(y["reward" if "reward" in keys_of(y) else "cost"])


def as_feedback(y: Any, of_slates: bool = False) -> Array:
    """``y`` checked: what `feedback` returned, or a frame or a dict with the same names."""
    if is_feedback(y, not of_slates):
        had = ("single actions", "slates")
        raise InputError(f"this log has {had[not of_slates]}, but {had[of_slates]} are needed here")
    if not is_feedback(y, of_slates):
        raise InputError("y must be logged feedback: rd.feedback(action, reward, propensity)")
    names = keys_of(y)
    if isinstance(y, Mapping):
        if others := [name for name in names if name not in (*_COLUMNS, "action_range")]:
            raise InputError(f"y has {others}, but a log has only {[*_COLUMNS]}")
        return feedback(**y)
    # A frame may be a whole log, whose "cost" or "density" is then something else.
    spare = {"cost" * ("reward" in names), "density" * ("propensity" in names)}
    spare |= {"marginal" * (not of_slates)}
    columns = {name: y[name] for name in _COLUMNS if name in names and name not in spare}
    if "low" in names and not is_frame(y) and len(y):
        columns["action_range"] = y["low"], y["high"]
    return feedback(**columns)


def _times(given: Any, name: str) -> Array:
    times = as_labels(given, name)
    if times.dtype.kind in "iufmM":
        return times
    import pandas as pd

    with suppress(TypeError, ValueError):
        return np.asarray(pd.to_numeric(times))
    dates = pd.to_datetime(times, format="ISO8601", utc=True, errors="coerce")
    rule = "it must be a number, or a date such as 2024-06-19"
    require(np.asarray(dates.notna()), times.astype(str), name, rule)
    return np.asarray(dates.tz_localize(None))


_OPTIONAL: dict[str, Callable[[Any, str], Array]] = {"group": as_labels, "time": _times}
"""The columns that a log may have besides its three, each with the function that checks it."""


def _propensities(given: Any, name: str = "the propensity") -> Array:
    if given is None:
        raise InputError(
            "give the propensity: the probability that each logged action had, "
            f"or {ESTIMATE!r} if it was not logged; for a real-valued action, give density="
        )
    if _asks_for_estimates(given):
        return np.full(np.shape(given), ESTIMATE)
    propensities = numbers(given, name, _PROBABILITY)
    in_range = (propensities > 0) & (propensities <= 1 + _ROUNDING)
    require(in_range, propensities, name, _PROBABILITY)
    return propensities.clip(max=1)


def _asks_for_estimates(given: Any) -> bool:
    entries: Any = given if np.iterable(given) and not isinstance(given, str) else [given]
    return len(entries) > 0 and all(isinstance(p, str) and p == ESTIMATE for p in entries)

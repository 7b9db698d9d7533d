"""Logged feedback, packed into ``y`` so that scikit-learn slices it along with ``X``."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from reductions.core import Array, InputError, is_frame
from reductions.core.checks import is_finite, numbers, require
from reductions.data.labels import as_labels
from reductions.data.masks import as_logged
from reductions.data.outcomes import keys_of
from reductions.data.summaries import packed

ESTIMATE = "estimate"
_PROBABILITY = "it must be a probability above 0 and at most 1"
_ROUNDING = 1e-6
_COLUMNS = "action", "reward", "cost", "propensity", "density", "group", "time", "allowed"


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
    action_range: tuple[float, float] | None = None,
) -> Array:
    """Pack logged decisions into one array, to pass as ``y``.

    Args:
        action: The action that each row took, as a label of any type.
        reward: What it earned. Higher is better.
        propensity: The probability that it had, for each row or one for all. If that was not
            logged, ``"estimate"`` has it estimated from the features wherever it is needed.
        cost: In place of ``reward``, where lower is better. The reward is then minus the cost.
        group: Each row's user, or whatever else makes rows depend on each other. A group stays
            together in every split, and counts as one draw in every interval.
        time: When each row happened, as numbers, dates or ISO 8601 text. Policies are then
            compared on rows later than those that they learned from.
        allowed: The actions that each row could have taken, if not all: a list of them for each
            row, or a table of True and False. A frame's columns name the actions, and an array's
            follow their sorted order, or the policy's ``actions``.
        density: In place of ``propensity``, where the action is a real number: the logging
            policy's probability density at it, for each row or one for all.
        action_range: With ``density``, the least and the greatest action that is possible. By
            default, those in the log.

    Returns:
        A structured array of ``action``, ``reward``, ``propensity`` or ``density``, and the
        optional columns given.

    Example:
        >>> y = feedback(["mail", "none"], [1, 0], 0.5, group=["ann", "bo"])
        >>> y.dtype.names
        ('action', 'reward', 'propensity', 'group')
    """
    actions = as_labels(action, "the action")
    if (reward is None) == (cost is None):
        raise InputError("give either reward, where higher is better, or cost, where lower is")
    rewards = numbers(reward, "the reward") if cost is None else 0.0 - numbers(cost, "the cost")
    if density is None and action_range is None:
        columns = {"action": actions, "reward": rewards, "propensity": _propensities(propensity)}
    elif propensity is not None or allowed is not None:
        raise InputError("a continuous action has a density, and no propensity or allowed")
    else:
        columns = _continuous(numbers(actions, "the action"), rewards, density, action_range)
    if np.ndim(propensity) == np.ndim(density) == 0:
        chance = [*columns][2]
        columns[chance] = np.broadcast_to(columns[chance], len(actions))
    for name, given in {"group": group, "time": time}.items():
        if given is not None:
            columns[name] = _OPTIONAL[name](given, f"the {name}")
    if allowed is not None:
        columns["allowed"] = as_logged(allowed, actions)
    for name, column in columns.items():
        if column.shape[: 1 if name == "allowed" else None] != actions.shape:
            raise InputError(
                f"there are {len(actions)} actions, but {name} has shape {column.shape}"
            )
    return packed(columns)


def _continuous(action: Array, reward: Array, density: Any, limits: Any) -> dict[str, Array]:
    if density is None or _asks_for_estimates(density):
        raise InputError("give the density that each logged action had; it cannot be estimated")
    density = numbers(density, "the density")
    require(density > 0, density, "the density", "it must be above 0")
    columns = {"action": action, "reward": reward, "density": density}
    if limits is not None:
        columns["low"], columns["high"] = (np.full(len(action), end) for end in as_range(limits))
        check_range(action, as_range(limits))
    return columns


def as_range(limits: Any) -> tuple[float, float]:
    if np.shape(limits) != (2,) or not all(map(is_finite, limits)) or limits[0] >= limits[1]:
        raise InputError(
            f"the range of actions must be two numbers, the lower first, not {limits!r}"
        )
    return float(limits[0]), float(limits[1])


def check_range(action: Array, limits: tuple[float, float], name: str = "the action") -> None:
    low, high = limits
    rule = f"the actions run from {low:g} to {high:g}; action_range= or --action-range widens that"
    require((low <= action) & (action <= high), action, name, rule)


def is_feedback(y: Any) -> bool:
    names = {*keys_of(y)}
    return "action" in names and bool(
        names & {"reward", "cost"} and names & {"propensity", "density"}
    )


def as_feedback(y: Any) -> Array:
    """``y`` checked: what `feedback` returned, or a frame or a dict with the same names."""
    if not is_feedback(y):
        raise InputError("y must be logged feedback: rd.feedback(action, reward, propensity)")
    names = keys_of(y)
    if isinstance(y, Mapping):
        if others := [name for name in names if name not in (*_COLUMNS, "action_range")]:
            raise InputError(f"y has {others}, but a log has only {[*_COLUMNS]}")
        return feedback(**y)
    # A frame may be a whole log, whose "cost" or "density" is then something else.
    spare = {"cost" * ("reward" in names), "density" * ("propensity" in names)}
    columns = {name: y[name] for name in _COLUMNS if name in names and name not in spare}
    if "low" in names and not is_frame(y) and len(y):
        columns["action_range"] = float(y["low"].min()), float(y["high"].max())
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


def _propensities(given: Any) -> Array:
    if given is None:
        raise InputError(
            "give the propensity: the probability that each logged action had, "
            f"or {ESTIMATE!r} if it was not logged; for a real-valued action, give density="
        )
    if _asks_for_estimates(given):
        return np.full(np.shape(given), ESTIMATE)
    propensities = numbers(given, "the propensity", _PROBABILITY)
    in_range = (propensities > 0) & (propensities <= 1 + _ROUNDING)
    require(in_range, propensities, "the propensity", _PROBABILITY)
    return propensities.clip(max=1)


def _asks_for_estimates(given: Any) -> bool:
    entries: Any = given if np.iterable(given) and not isinstance(given, str) else [given]
    return len(entries) > 0 and all(isinstance(p, str) and p == ESTIMATE for p in entries)

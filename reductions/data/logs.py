"""Logged feedback, packed into ``y`` so that scikit-learn slices it along with ``X``."""

import warnings
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from reductions.core import Array, InputError, ReductionsWarning, is_frame
from reductions.core.checks import is_finite, numbers, require
from reductions.data.features import as_pandas
from reductions.data.labels import as_labels
from reductions.data.masks import as_logged

_ESTIMATE = "estimate"
_PROBABILITY = "it must be a probability above 0 and at most 1"
_ROUNDING = 1e-6
_ROWS_IN_A_DIGEST = 500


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
    packed = np.empty(
        len(actions), [(n, each.dtype, each.shape[1:]) for n, each in columns.items()]
    )
    for name, column in columns.items():
        packed[name] = column
    return packed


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


def is_continuous(log: Any) -> bool:
    """Whether the log's actions are real numbers, with densities."""
    return "propensity" not in (names := _column_names(log)) and "density" in names


def has_masks(log: Any) -> bool:
    return "allowed" in _column_names(log)


def stated_range(log: Any) -> tuple[float, float] | None:
    if is_frame(log) or "low" not in _column_names(log) or not len(log):
        return None
    return float(log["low"].min()), float(log["high"].max())


def is_feedback(y: Any) -> bool:
    names = _column_names(as_pandas(y))
    return {"action", "reward"} <= names and bool(names & {"propensity", "density"})


def as_feedback(y: Any) -> Array:
    """``y`` checked: what ``feedback`` returned, or a frame with its three main columns."""
    if not is_feedback(y := as_pandas(y)):
        raise InputError("y must be logged feedback: rd.feedback(action, reward, propensity)")
    optional = optional_columns(y) | ({"allowed": y["allowed"]} if has_masks(y) else {})
    if is_frame(y):  # In a whole log, "group" may as well be the arm of a trial.
        is_listed = has_masks(y) and y["allowed"].map(pd.api.types.is_list_like).all()
        if unused := [name for name in optional if name != "allowed" or not is_listed]:
            message = f"y's columns {unused} are not used; to use them, give them to rd.feedback"
            warnings.warn(message, ReductionsWarning, stacklevel=2)
        optional = {name: column for name, column in optional.items() if name not in unused}
    if is_continuous(y):
        optional |= {"density": y["density"], "action_range": stated_range(y)}
    else:
        optional["propensity"] = y["propensity"]
    return feedback(y["action"], y["reward"], **optional)


def optional_columns(log: Any) -> dict[str, Any]:
    """Those that the log has, under the names that `feedback` and ``PartialLabel`` give them."""
    return {name: log[name] for name in _OPTIONAL if name in _column_names(log)}


def numbered_columns(log: Array) -> dict[str, Array]:
    """The optional columns as a problem holds them: whole numbers, in order if they are times."""
    columns = optional_columns(log)
    return {name: pd.factorize(each, sort=name == "time")[0] for name, each in columns.items()}


def rounding_of(probabilities: Array) -> float:
    """Half a unit in the last decimal place, if they were printed to between 2 and 6 places."""
    sample = probabilities.flat[:: 1 + probabilities.size // 10_000]
    places = (d for d in range(2, 7) if np.allclose(sample.round(d), sample, rtol=1e-7, atol=0))
    return 0.5 / 10.0 ** next(places, 7)


def lacks_propensities(log: Array) -> bool:
    return not is_continuous(log) and log["propensity"].dtype.kind == "U"


def digest(log: Array) -> int:
    """A number by which to recognise a log, cheap however long the log is."""
    sample = log[["action", "reward"]][:: 1 + len(log) // _ROWS_IN_A_DIGEST]
    return zlib.crc32(repr((len(log), sample.tolist())).encode())


def _column_names(y: Any) -> set[Any]:
    names = y.columns if is_frame(y) else getattr(getattr(y, "dtype", None), "names", None)
    return set(() if names is None else names)


def _times(given: Any, name: str) -> Array:
    times = as_labels(given, name)
    if times.dtype.kind in "iufmM":
        return times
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
            f"or {_ESTIMATE!r} if it was not logged; for a real-valued action, give density="
        )
    if _asks_for_estimates(given):
        return np.full(np.shape(given), _ESTIMATE)
    propensities = numbers(given, "the propensity", _PROBABILITY)
    in_range = (propensities > 0) & (propensities <= 1 + _ROUNDING)
    require(in_range, propensities, "the propensity", _PROBABILITY)
    return propensities.clip(max=1)


def _asks_for_estimates(given: Any) -> bool:
    entries: Any = given if np.iterable(given) and not isinstance(given, str) else [given]
    return len(entries) > 0 and all(isinstance(p, str) and p == _ESTIMATE for p in entries)

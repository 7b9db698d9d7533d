"""A policy's value in each period of a log, for a world that changes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import Array, InputError
from reductions.core.checks import is_count
from reductions.data.partitions import Batch
from reductions.data.summaries import Sums
from reductions.evaluation.intervals import Estimate
from reductions.evaluation.log import Narrowing, starts_of

CALENDAR = {"day": "D", "week": "D", "month": "M", "year": "Y"}
_MOST = 400
_MONDAY = np.datetime64("1969-12-29")


@frozen
class Period:
    """The figures of an `Evaluation` for one period. Each interval is for that period alone.

    Attributes:
        name: Its day, week, month or year, or else its first and last time or row.
        rows: How many it has.
        policy: The policy's mean reward on them.
        logging: That of the policy that made the log.
        lift: The paired difference between the two.
        lift_over_baseline: That from the baseline, if there is one.
    """

    name: str
    rows: int
    policy: Estimate
    logging: Estimate
    lift: Estimate
    lift_over_baseline: Estimate | None = None


def check_periods(periods: Any) -> None:
    is_known = periods in CALENDAR if isinstance(periods, str) else is_count(periods)
    if periods is not None and not is_known:
        raise InputError(
            f"periods (--periods) is a number of them, or one of {[*CALENDAR]}, not {periods!r}"
        )


def periods_of(found: Sums, periods: Any, time_type: Any) -> Iterator[tuple[str, Narrowing]]:
    """The name of each, and what leaves a batch only its rows, by the log's total `survey`."""
    rows = sum(size for _, size in found["sizes"])
    times = np.sort(np.concatenate(found["time"])) if "time" in found else np.arange(1, rows + 1)
    are_dates = time_type is not None and time_type.kind == "M"
    if isinstance(periods, str):
        if not are_dates:
            raise InputError(
                f"a report by {periods} needs each row's date, as time= (--time); without dates, "
                "give a number of periods"
            )
        keys = _dates(times).astype(f"M8[{CALENDAR[periods]}]")
        keys = keys - (keys - _MONDAY) % np.timedelta64(7, "D") if periods == "week" else keys
    else:  # Rows with the same time stay together.
        middles = (times.searchsorted(times) + times.searchsorted(times, "right")) / 2
        keys = np.floor(middles * min(periods, rows) / rows)
    if len(firsts := np.unique(keys, return_index=True)[1]) > _MOST:
        raise InputError(f"the log has {len(firsts):,} such periods; ask for at most {_MOST}")
    for first, after in pairwise([*firsts, rows]):
        ends = times[[first, after - 1]]
        name = _span(ends, time_type) if not isinstance(periods, str) else str(keys[first])
        yield "week of " * (periods == "week") + name, partial(_between, ends, starts_of(found))


def _dates(times: Array) -> Array:
    return times.astype(np.int64).view("M8[us]")


def _span(ends: Array, time_type: Any) -> str:
    if time_type is None:
        return "rows {:,} to {:,}".format(*ends)
    if time_type.kind == "M":
        texts = np.datetime_as_string(_dates(ends), "auto").tolist()
    elif time_type.kind == "m":
        texts = [*map(str, ends.astype(np.int64).view("m8[us]").tolist())]
    else:
        texts = [f"{end:.15g}" for end in ends]
    return " to ".join(dict.fromkeys(texts))


def _between(ends: Array, starts: dict[int, int], batch: Batch) -> Batch:
    log = batch.y
    time = starts[batch.number] + np.cumsum(log.mass > 0) if log.time is None else log.time
    return evolve(batch, y=evolve(log, mass=log.mass * ((ends[0] <= time) & (time <= ends[1]))))

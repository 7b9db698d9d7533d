"""Dates and durations as people and programs write them."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from reductions.core import Array
from reductions.data.cells import Cells, as_text, is_text, mapped, to_numpy, without_gaps

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBER = {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_DAY, _MONTH = r"(?P<day>[0-2]?\d|3[01])", r"(?P<month>0?\d|1[0-2])"
_NAME, _YEAR = rf"(?P<month>{'|'.join(_MONTH_NUMBER)})\.?", r"(?P<year>(?:\d\d){1,2})"
_WEEKDAY, _NTH = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?", "(?:st|nd|rd|th|\\.)?"
_TIME = (
    r"(?:[T, ]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"(?:\s?(?P<half>[ap])m)?(?: ?(?:Z|UTC|GMT))?(?: ?(?P<offset>[-+]\d\d(?::?\d\d)?))?)?"
)
_SPELLINGS = [
    re.compile(date + _TIME, re.IGNORECASE | re.ASCII)
    for date in (
        rf"(?P<year>[12]\d{{3}}|9999|0001)([-/.]){_MONTH}\2{_DAY}",
        # Day and month in either order. With points, the day is first all over the world.
        rf"{_DAY}([-/])(?P<either>[0-2]?\d|3[01])\2{_YEAR}",
        rf"(?=\d\d\.\d\d|.{{3,5}}\.\d{{4}}){_DAY}\.{_MONTH}\.{_YEAR}",
        rf"{_WEEKDAY}{_DAY}{_NTH}[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
        rf"{_WEEKDAY}{_NAME}[- ]{_DAY}{_NTH},?[- ]{_YEAR}",
    )
]
_DURATION = re.compile(
    r"(?:(?P<d>-?\d+) days?,? \+?)?(?P<minus>-)?(?P<h>\d+):(?P<m>[0-5]\d):(?P<s>[0-5]\d(?:\.\d+)?)"
)
_ISO_DURATION = re.compile(
    r"(?P<minus>-)?P(?=.*[DT])(?:(?P<d>-?\d+)D)?"
    r"(?:T(?=\d)(?:(?P<h>\d+)H)?(?:(?P<m>\d+)M)?(?:(?P<s>\d+(?:\.\d+)?)S)?)?"
)
_UNCLEAR_YEARS = {*map(str, range(45, 69))}
"""POSIX puts these in the 2000s, but in data they are more often years of birth."""
_WHOLE_DAYS = re.compile(r"(?P<d>-?\d+) days?")


def looks_like_date(cell: str) -> bool:
    return has_unclear_century(cell) or any(to_date(cell, first) for first in (True, False))


def has_unclear_century(cell: str) -> bool:
    return _parts(cell).get("year") in _UNCLEAR_YEARS


def looks_like_duration(cell: str) -> bool:
    return _to_duration(cell) is not None


def to_date(cell: str | None, day_first: bool | None) -> datetime | None:
    """The moment, in UTC if the cell has an offset, or ``None`` if it does not spell one."""
    parts = _parts(cell or "")
    if not parts or parts["year"] in _UNCLEAR_YEARS:
        return None
    day, month = parts["day"], parts.get("either") or parts["month"]
    if "either" in parts:
        if day_first is None and int(day) != int(month) and max(int(day), int(month)) <= 12:
            return None
        if not (int(day) > 12 if day_first is None else day_first):
            day, month = month, day
    year, hour = int(parts["year"]), int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 2000 if year < 69 else 1900  # as POSIX does
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] in "pP")
    offset = (parts["offset"] or "+00").replace(":", "")
    east = int(offset[:3]) * 60 + int(offset[0] + (offset[3:] or "0"))
    seconds = float(parts["second"].replace(",", ".") or 0) - 60 * east
    number = _MONTH_NUMBER.get(month.lower()) or int(month)
    with suppress(ValueError, OverflowError):
        minute = datetime(year, number, int(day), hour, int(parts["minute"] or 0))
        return minute + timedelta(seconds=seconds)
    return None


def to_dates(cells: Cells, day_first: bool | None) -> Array:
    """The cells as ``datetime64``, with NaT for any that is not a date."""
    if not (pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)):
        cells = without_gaps(cells)
    for zone in (None, "UTC"):  # Arrow itself reads ISO 8601, with offsets or without.
        with suppress(pa.ArrowInvalid):
            cells[:100].cast(pa.timestamp("us", zone), safe=False)
            return to_numpy(cells.cast(pa.timestamp("us", zone), safe=False))
    return mapped(cells, lambda cell: to_date(cell, day_first), "datetime64[us]")


def to_durations(cells: Cells) -> Array:
    """The cells as ``timedelta64``, with NaT for any other. A time of day counts from midnight."""
    if pa.types.is_duration(cells.type):
        return to_numpy(cells.cast(pa.duration("us"), safe=False))
    return mapped(as_text(cells), _to_duration, "timedelta64[us]")


def day_orders_in(cells: Cells) -> set[bool]:
    """For the dates such as 31/01/2024 that show it, whether the day comes first."""
    if not is_text(cells) or not _any_match(cells.drop_null()[:1000], r"^\s*\d\d?[-/]"):
        return set()
    high, low = r"(1[3-9]|2\d|3[01])", r"(0?\d|1[0-2])"
    proofs = {True: rf"^\s*{high}[-/]{low}[-/]", False: rf"^\s*{low}[-/]{high}[-/]"}
    return {day_first for day_first, proof in proofs.items() if _any_match(cells, proof)}


def _any_match(cells: Cells, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _parts(cell: str) -> dict[str, str]:
    return next((found.groupdict("") for s in _SPELLINGS if (found := s.fullmatch(cell))), {})


def _to_duration(cell: str) -> timedelta | None:
    found = (
        _DURATION.fullmatch(cell) or _WHOLE_DAYS.fullmatch(cell) or _ISO_DURATION.fullmatch(cell)
    )
    if not found:
        return None
    parts = found.groupdict()
    d, h, m, s = (float(parts.get(letter) or 0) for letter in "dhms")
    if max(abs(d), h, m, s / 1000) > 1e7:  # more than 64 bits of microseconds may hold
        return None
    return timedelta(days=d, hours=h, minutes=m, seconds=s) * (-1 if parts.get("minus") else 1)

"""Encoders for what later rows bring to a column: categories, gaps and parts of dates."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from itertools import count, islice
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve
from scipy import sparse as sp

from reductions.core import Array, ReductionsWarning
from reductions.data.column_encoders import (
    FEW_VALUES,
    Categorical,
    Census,
    ColumnEncoder,
    Dates,
    Numeric,
    Terms,
)
from reductions.data.column_types import WORDS_IN_FREE_TEXT
from reductions.data.frames import type_of


def typed(first: ColumnEncoder, column: pd.Series[Any]) -> ColumnEncoder:
    """A column that was blank takes the type of its first values."""
    if not (isinstance(first, Numeric) and first.is_blank and first.type != "text"):
        return first
    if not Census.of(column, kind := type_of(column)).filled:
        return first
    return evolve(first, type="text" if "text" in kind else kind, is_blank="text" in kind)


def new_categories(known: list[Any], column: pd.Series[Any], is_catalogue: bool) -> Any:
    unknown = Census.of(column[sum(_flagged(each, column) for each in known) == 0], "text")
    new = Categorical.of(evolve(unknown, is_catalogue=is_catalogue), None)
    before = sum(each.width for each in known if isinstance(each, Categorical))
    words = sum(len(each.split()) for each in new.categories)
    if before <= FEW_VALUES < before + new.width and words > WORDS_IN_FREE_TEXT * new.width:
        warnings.warn(
            f"column {column.name!r} looks like free text, but its first rows were too few to show "
            "that, so each phrase is a category; start with a batch of a few hundred rows",
            ReductionsWarning,
            stacklevel=2,
        )
    return new if new.width else None


def _flagged(encoder: Any, column: pd.Series[Any]) -> Any:
    """Whether each value has a flag of its own."""
    if isinstance(encoder, Terms):
        return encoder.matrix(column).getnnz(axis=1)
    return encoder.encode(column)[-1]


def lacking(known: list[Any], column: pd.Series[Any]) -> Any:
    """An encoder for what the column's ``known`` ones cannot show of it, if there is anything."""
    first = known[0]
    if not isinstance(first, Numeric | Dates):
        return None
    wanted: dict[str, Any] = {"flags_gaps": column.isna().any()}
    if isinstance(first, Dates):  # One batch may span a day, where all of them will span many.
        census = Census.of(column, "date", first.day_first)
        wanted["has_weekdays"] = True
        wanted["has_hours"] = census.times_of_day.high > 1e-6
        wanted["has_months"] = census.filled and abs(census.mean - first.mean) > 366
    lacks = {
        part: bool(w) and not any(getattr(e, part) for e in known) for part, w in wanted.items()
    }
    return evolve(first, **lacks) if any(lacks.values()) else None  # type: ignore[arg-type]


def extra(encoder: Any, column: pd.Series[Any]) -> Any:
    """An added encoder's features. A number or a trend is among the first ones already."""
    if isinstance(encoder, Terms):
        return encoder.matrix(column)
    return sp.csr_matrix(np.column_stack(encoder.encode(column)[1:]), dtype=float)


def merged(added: Sequence[tuple[int, Any]]) -> tuple[list[tuple[int, Any]], Array]:
    """The same with one encoder for all of a column's categories, and how to order the features."""
    encoders: list[tuple[int, Any]] = []
    places: list[int] = []
    named: dict[int, dict[str | None, int]] = {}
    numbers = count()
    for j, each in added:
        if isinstance(each, Categorical):
            flags = [*each.categories, *[None] * each.flags_gaps]
            named.setdefault(j, {}).update(zip(flags, numbers, strict=False))
        else:
            encoders.append((j, each))
            places += islice(numbers, len(each.meanings(j)) - 1)
    for j, own in named.items():
        gap = [own.pop(None)] if None in own else []
        encoders.append((j, Categorical(tuple(map(str, own)), bool(gap), tolerant=True)))
        places += [*own.values(), *gap]
    return encoders, np.argsort(places)

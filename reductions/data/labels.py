"""The caller's labels, of any type, and the numbers from 0 that stand for them."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from reductions.core import Array, InputError, RowError, is_frame
from reductions.data.features import as_pandas
from reductions.data.names import folded

# A longer one is an identifier, which a float cannot tell from its neighbours.
_NUMERAL = re.compile(r"[-+]?[0-9]{1,15}([.,][0-9]{1,20})?")


def as_labels(values: Any, name: str) -> Array:
    """A 1-D array that holds each label as it was given, with none missing."""
    if isinstance(values, list | tuple) and _numpy_would_alter(values):
        labels = np.fromiter(values, dtype=object, count=len(values))
    else:
        labels = np.asarray(values)
    if labels.ndim != 1:
        raise InputError(
            f"{name} should be a 1d array, one for each row, not of shape {labels.shape}"
        )
    missing = pd.isna(labels)
    if missing.any():
        raise RowError(f"{name} is missing (NaN or None)", int(missing.argmax()))
    return labels


def _numpy_would_alter(values: Any) -> bool:
    """NumPy reads tuples as rows, and turns numbers that stand among text into text."""
    kinds = set(map(type, values))
    is_text = [issubclass(kind, str) for kind in kinds]
    return tuple in kinds or (any(is_text) and not all(is_text))


def distinct(labels: Array) -> Array:
    """The labels that occur, sorted."""
    found = pd.unique(labels.astype(object) if labels.dtype.kind in "SU" else labels)
    try:
        return np.sort(found).astype(labels.dtype)
    except TypeError:
        return found[np.argsort([f"{type(label).__name__} {label}" for label in found])]


def spelling(value: Any) -> str:
    """A value as text. A gap turns whole numbers into floats, which must not rename them."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def likeness(value: Any) -> str:
    """A form that the spellings of one value share, such as ``7``, ``"007"`` and ``"7.0"``."""
    text = folded(spelling(value)).removesuffix(".")
    return spelling(float(text.replace(",", "."))) if _NUMERAL.fullmatch(text) else text


def by_likeness(known: Iterable[Any]) -> dict[str, int]:
    """The place of each value by its `likeness`, unless another value shares that."""
    forms = [likeness(value) for value in known]
    counts = Counter(forms)
    return {form: place for place, form in enumerate(forms) if counts[form] == 1}


def respelled(labels: Array, known: Array) -> Array:
    """Labels in the type of the known ones: a file gives as text what pandas reads as numbers.

    Text stands for other text only as formats differ: ``1.0`` for ``1``, or ``True`` for ``true``.
    """
    if labels.dtype.kind in "biuf" and known.dtype.kind in "biuf":
        return labels
    codes, values = pd.factorize(labels.astype(object, copy=False), use_na_sentinel=False)
    own = known.tolist()
    if not (strangers := np.flatnonzero(_index(known).get_indexer(_index(values)) < 0)).size:
        return labels
    places = by_likeness(own)
    for code in strangers:
        place = places.get(likeness(values[code]))
        if place is not None and _is_same(own[place], values[code]):
            values[code] = own[place]
    return np.asarray(values[codes])


def _is_same(one: Any, other: Any) -> bool:
    """Whether two labels that are alike are one label."""
    if isinstance(one, str) and isinstance(other, str):
        is_truth = one.lower() in ("true", "false")
        return is_truth or one.removesuffix(".0") == other.removesuffix(".0")
    return isinstance(one, str) or isinstance(other, str)


def positions(labels: Array, known: Array, name: str) -> Array:
    """Each label's place among the known ones."""
    found: Array = _index(known).get_indexer(_index(labels))
    if (found < 0).any():
        found = _index(known).get_indexer(_index(respelled(labels, known)))
    if (found < 0).any():
        row = int(found.argmin())
        shown = f"{known[:10].tolist()}{' and more' if len(known) > 10 else ''}"
        raise RowError(f"{name} is {labels[[row]].tolist()[0]!r}, which is not among {shown}", row)
    return found


def _index(labels: Array) -> Any:
    """Objects stay as they are: pandas would copy text into a type of its own, and back."""
    dtype: Any = object if labels.dtype == object else None
    return pd.Index(labels, dtype=dtype, tupleize_cols=False)


def require_choice(known: Array, noun: str) -> None:
    if len(known) < 2:
        raise InputError(f"there is only {len(known)} {noun}, {known.tolist()}: nothing to choose")
    if len(distinct(known)) < len(known):
        raise InputError(f"each {noun} needs a name of its own, but these repeat: {known.tolist()}")


def column_labels(table: Any) -> Array:
    """A frame's column names, or the numbers of an array's columns."""
    if is_frame(table):
        return as_labels(list(table.columns), "a column name")
    return np.arange(table.shape[1])


def has_unnamed_columns(frame: Any) -> bool:
    """pandas also makes a range of labels that were given, if they are evenly spaced."""
    names = frame.columns
    return isinstance(names, pd.RangeIndex) and (names.start, names.step) == (0, 1)


def in_column_order(table: Any, known: Array, name: str) -> Any:
    """A table with a column for each known label. A frame's columns are matched by name."""
    if is_frame(table := as_pandas(table)):
        places = _index(respelled(column_labels(table), known))
        if places.is_unique and set(places) == set(known.tolist()):
            return table.iloc[:, places.get_indexer(_index(known))]
        # Choices that are only numbered may have columns that are not named after them.
        if not np.array_equal(known, np.arange(len(known))) or places.isin(known).any():
            raise InputError(f"{name} has the columns {list(table.columns)}, not {known.tolist()}")
    if np.ndim(table) != 2 or np.shape(table)[1] != len(known):
        raise InputError(f"{name} needs {len(known)} columns, but its shape is {np.shape(table)}")
    return table


def with_more(known: Any, *others: Any, ordered: bool = True) -> Array:
    """The ``known`` labels, if any, and the new ones among the others: sorted in, or last."""
    labels = known
    for given in (as_labels(each, "a class") for each in others if each is not None):
        given = distinct(given) if ordered else given
        if labels is None:
            labels = given
        elif (is_new := _index(labels).get_indexer(_index(respelled(given, labels))) < 0).any():
            labels = as_labels([*labels.tolist(), *given[is_new].tolist()], "a class")
            labels = distinct(labels) if ordered else labels
    return np.asarray(labels)

"""The caller's labels, of any type, and the numbers from 0 that stand for them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time
from typing import Any

import attrs
import numpy as np

from reductions.core import Array, InputError, RowError, dense, is_frame
from reductions.data.messages import folded
from reductions.data.summaries import stacked

# A longer one is an identifier, which a float cannot tell from its neighbours.
_NUMERAL = re.compile(r"[-+]?[0-9]{1,15}([.,][0-9]{1,20})?")
_WHOLE = re.compile(r"([-+]?(?:0|[1-9][0-9]{0,17}))(?:\.0*)?")
_SCIENTIFIC = re.compile(r"-?[0-9]\.[0-9]+e\+0[0-9]")
"""As NumPy's ``savetxt`` writes a whole number."""
_TRUTH = {"true": 1, "false": 0}
FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@－＝＋＠]")
"""The start of text that a spreadsheet would run, and that is therefore printed after a ``'``."""


@attrs.frozen(eq=False)
class Matrix:
    """An array or a sparse matrix with a label for each column, as a data frame has.

    Args:
        columns: The labels.
        values: The numbers.
    """

    columns: Array
    values: Any

    ndim = 2

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the values."""
        return tuple(self.values.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Matrix:
        return Matrix(self.columns, self.values[rows])

    @classmethod
    def stacked(cls, tables: Sequence[Matrix]) -> Matrix:
        """The rows of several ``tables`` that have the same columns."""
        return cls(tables[0].columns, stacked([each.values for each in tables]))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(dense(self.values), dtype)


def as_labels(values: Any, name: str) -> Array:
    """A 1-D array with each of the ``values`` as it was given. An error has their ``name``."""
    if isinstance(values, list | tuple) and _numpy_would_alter(values):
        labels = np.fromiter(values, dtype=object, count=len(values))
    else:
        labels = np.asarray(values)
    if labels.ndim != 1:
        raise InputError(
            f"{name} should be a 1d array, one for each row, not of shape {labels.shape}"
        )
    if labels.dtype != object:
        missing = labels != labels if labels.dtype.kind in "fcmM" else np.zeros(0, bool)
    else:
        try:
            missing = np.array([*map(is_missing, set(labels.tolist()))])
        except TypeError as error:
            raise InputError(f"{name} should be one label for each row ({error})") from None
        missing = np.array([*map(is_missing, labels)]) if missing.any() else missing
    if missing.any():
        raise RowError(f"{name} is missing (NaN or None)", int(missing.argmax()))
    return labels


def is_missing(value: Any) -> bool:
    """``None``, NaN, NaT or pandas' ``NA``, which answers a comparison with itself."""
    is_itself = value == value
    return value is None or not (isinstance(is_itself, bool | np.bool_) and is_itself)


def _numpy_would_alter(values: Any) -> bool:
    """NumPy reads tuples as rows, and turns numbers that stand among text into text."""
    kinds = set(map(type, values))
    is_text = [issubclass(kind, str) for kind in kinds]
    return tuple in kinds or (any(is_text) and not all(is_text))


def factorized(labels: Array) -> tuple[Array, Array]:
    """Each label's place among the distinct ones, and those, in no particular order."""
    if (
        labels.dtype.kind in "iu"
        and len(labels)
        and 0 <= labels.min() <= labels.max() < len(labels)
    ):
        occurs = np.bincount(labels.astype(np.intp, copy=False)) > 0
        return (occurs.cumsum() - 1)[labels], np.flatnonzero(occurs).astype(labels.dtype)
    if labels.dtype.kind not in "OSU":
        values, codes = np.unique(labels, return_inverse=True)
        return codes, values
    listed = labels.tolist()
    place = {label: number for number, label in enumerate(dict.fromkeys(listed))}
    codes = np.fromiter(map(place.__getitem__, listed), np.intp, len(listed))
    return codes, np.fromiter(place, object, len(place)).astype(labels.dtype)


def distinct(labels: Array) -> Array:
    """The ``labels`` that occur, sorted. Of a whole number's spellings, the shortest counts."""
    found = factorized(labels)[1]
    if found.dtype.kind in "OU":
        longest_first = sorted(found.tolist(), key=lambda label: (-len(str(label)), str(label)))
        kept = {identity(label): label for label in longest_first}
        found = np.fromiter(kept.values(), object, len(kept)).astype(labels.dtype)
    try:
        return np.sort(found)
    except TypeError:
        return found[np.argsort([f"{type(label).__name__} {label}" for label in found])]


def spelling(value: Any) -> str:
    """A value as text. A gap turns whole numbers into floats, which must not rename them."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def identity(label: Any) -> Any:
    """What is equal for one label in any format: ``1``, ``"+1"``, ``"1.0"`` and ``"true"``."""
    if not isinstance(label, str):
        return label
    if _SCIENTIFIC.fullmatch(label):
        label = spelling(float(label))
    whole = _WHOLE.fullmatch(label := unescaped(label))
    return int(whole[1]) if whole else _TRUTH.get(label.lower(), label)


def unescaped(text: str) -> str:
    return text[1:] if text[:1] == "'" and FORMULA.match(text, 1) else text


def likeness(value: Any) -> str:
    """A form that all spellings of a value share, such as ``7``, ``"007"`` and ``"7,0"``."""
    text = folded(spelling(value)).removesuffix(".")
    return spelling(float(text.replace(",", "."))) if _NUMERAL.fullmatch(text) else text


def by_likeness(known: Iterable[Any]) -> dict[str, int]:
    """The place of each value by its `likeness`, unless another value shares that."""
    forms = [likeness(value) for value in known]
    counts = Counter(forms)
    return {form: place for place, form in enumerate(forms) if counts[form] == 1}


def places_of(labels: Array, known: Array) -> Array:
    """The place of each of the ``labels`` among the ``known`` ones, or −1.

    A file gives as text what Python holds as a number or a date, so text matches any value that
    it spells. It matches other text only by its `identity`.
    """
    codes, values = factorized(labels)
    own, given = _comparable(known, values), _comparable(values, known)
    exact = {label: place for place, label in enumerate(own)}
    found = np.fromiter((exact.get(label, -1) for label in given), np.intp, len(given))
    if (strangers := np.flatnonzero(found < 0)).size:
        same, alike = {identity(label): at for label, at in exact.items()}, by_likeness(own)
        for code in strangers:
            near = alike.get(likeness(label := given[code]), -1)
            is_spelled = near >= 0 and isinstance(label, str) != isinstance(own[near], str)
            found[code] = same.get(identity(label), near if is_spelled else -1)
    return np.asarray(found[codes])


def _comparable(labels: Array, others: Array) -> list[Any]:
    """Times in nanoseconds would be listed as integers. Beside times, a date is its midnight."""
    unit = f"{labels.dtype.kind}8[us]" if labels.dtype.kind in "mM" else labels.dtype
    listed = labels.astype(unit, copy=False).tolist()
    if others.dtype.kind != "M":
        return [*listed]
    return [datetime.combine(each, time()) if type(each) is date else each for each in listed]


def positions(labels: Array, known: Array, name: str) -> Array:
    """As `places_of` ``labels`` among the ``known``, with an error by that ``name`` for −1."""
    if ((found := places_of(labels, known)) < 0).any():
        row = int(found.argmin())
        shown = f"{known[:10].tolist()}{' and more' if len(known) > 10 else ''}"
        raise RowError(f"{name} is {labels[[row]].tolist()[0]!r}, which is not among {shown}", row)
    return found


def with_more(known: Array, *others: Any, ordered: bool = True) -> Array:
    """The ``known`` labels and the new ones among the ``others``: last, or ``ordered`` by value."""
    labels = known
    for given in (as_labels(each, "a class") for each in others if each is not None):
        given = distinct(given) if ordered else given
        if not len(labels):
            labels = given
        elif new := given[places_of(given, labels) < 0].tolist():
            if labels.dtype.kind in "iuf":  # A file spells the new ones too.
                new = [*map(_as_number, new)]
            labels = as_labels([*labels.tolist(), *new], "a class")
            labels = distinct(labels) if ordered else labels
    return labels


def _as_number(label: Any) -> Any:
    is_fraction = isinstance(label := identity(label), str) and _NUMERAL.fullmatch(label)
    return float(label.replace(",", ".")) if is_fraction else label


@attrs.frozen(eq=False)
class Occurring:
    """The ``labels`` that occur in some rows, sorted unless not ``ordered``. These add up."""

    labels: Array
    ordered: bool = True

    def __add__(self, other: Occurring) -> Occurring:
        return Occurring(with_more(self.labels, other.labels, ordered=self.ordered), self.ordered)


def require_choice(known: Array, noun: str) -> None:
    """Refuse ``known`` labels that are fewer than two, or repeat. Each is called a ``noun``."""
    if len(known) < 2:
        raise InputError(f"there is only {len(known)} {noun}, {known.tolist()}: nothing to choose")
    if len(distinct(known)) < len(known):
        raise InputError(f"each {noun} needs a name of its own, but these repeat: {known.tolist()}")


def column_labels(table: Any) -> Array:
    """The names of the columns of a ``table`` or, if it has none, their numbers."""
    if is_frame(table):
        return as_labels(list(table.columns), "a column name")
    return np.arange(np.shape(table)[1])


def has_unnamed_columns(table: Any) -> bool:
    """pandas also makes a range of labels that were given, if they are evenly spaced."""
    names = getattr(table, "columns", range(0))
    return (getattr(names, "start", None), getattr(names, "step", None)) == (0, 1)


def in_column_order(table: Any, known: Array, name: str) -> Any:
    """A ``table`` with a column for each ``known`` label. An error gives its ``name``.

    Columns that have names are matched by them.
    """
    if is_frame(table):
        places = places_of(column_labels(table), known)
        if np.array_equal(np.sort(places), np.arange(len(known))):
            order = np.argsort(places)
            values = table.values if isinstance(table, Matrix) else np.asarray(table)
            return Matrix(known, values[:, order] if (np.diff(order) < 0).any() else values)
        # Choices that are only numbered may have columns that are not named after them.
        if not np.array_equal(known, np.arange(len(known))) or (places >= 0).any():
            shown = column_labels(table).tolist()
            raise InputError(f"{name} has the columns {shown}, not {known.tolist()}")
    if np.ndim(table) != 2 or np.shape(table)[1] != len(known):
        raise InputError(f"{name} needs {len(known)} columns, but its shape is {np.shape(table)}")
    return table

"""Vowpal Wabbit's JSON, an event a line: plain, or wrapped as the Decision Service's DSJSON."""

from __future__ import annotations

import json
import marshal
import math
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np
from scipy.sparse import csr_matrix

from reductions.core import Examples, Offers, ReductionsWarning, Source
from reductions.data import line_error, quoted
from reductions.plugins.formats.common import canonical, filled_blocks, json_problem

__all__ = ["read"]

# An object comes as a tuple of pairs, because a key may repeat.
_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_int=float)
_OF_DSJSON = {"a", "p", "pdrop", "EventId", "_label_ca", "_outcomes", "_skipLearn"}


class _Event(NamedTuple):
    context: Any
    candidates: list[Any] | None
    labels: dict[int, str]
    """By candidate. An event without candidates has its own at 0."""
    weight: float
    tag: str


def read(source: Source) -> Iterator[Examples]:
    others: list[int] = []
    has_candidates = source.candidates
    for lines, origin in filled_blocks(source):
        block = _Block()
        for number, line in zip(origin.lines.tolist(), lines.to_pylist(), strict=True):
            try:
                if (event := _event(line.strip())) is None:
                    others.append(number)
                    continue
                if has_candidates is None:
                    has_candidates = event.candidates is not None
                if has_candidates != (event.candidates is not None):
                    verb = "lacks" if has_candidates else "has"
                    raise ValueError(f"the event {verb} _multi, unlike those read before it")
                block.add(event, number)
            except (ValueError, RecursionError) as error:
                raise line_error(source.name, number, json_problem(error)) from None
        if block.weights:
            yield block.examples()
    if others:
        message = f"lines that hold no event are left out: {len(others):,}, from line {others[0]}."
        warnings.warn(f"{source.name}: {message}", ReductionsWarning, stacklevel=2)


def _event(text: str) -> _Event | None:
    """The event on a line, or ``None`` for a comment or a reward that belongs to no decision."""
    if text.startswith(("#", "//")):
        return None
    if not isinstance(context := _DECODER.decode(text), tuple):
        raise ValueError(f"{quoted(text)} is not an object. Each line must be one whole object")
    fields = dict(context)
    if "\\ud" in text or "\\uD" in text:
        json.dumps(context, ensure_ascii=False).encode()
    if "RewardValue" in fields and "c" not in fields:
        return None
    inner = dict(fields["c"]) if isinstance(fields.get("c"), tuple) else None
    is_skipped = fields.get("_skipLearn") is True
    if (
        inner is not None
        and "_multi" not in fields
        and ({*fields} & _OF_DSJSON or "_multi" in inner)
    ):
        is_skipped |= "_multi" in inner and not fields.get("a")
        context, dropped = fields["c"], fields.get("pdrop") or 0.0
        fields = {"_tag": fields.get("EventId", "")} | inner | fields
    else:
        dropped = 0.0
    if "_slots" in fields or "_outcomes" in fields:
        raise ValueError("slates and conditional contextual bandits (CCB) are not supported")
    if type(dropped) is not float or not 0 <= dropped <= 1:
        raise ValueError(f"pdrop is {quoted(_spelled(dropped))}, but must be from 0 to 1")
    candidates = fields.get("_multi")
    if candidates is not None and not (
        isinstance(candidates, list) and {*map(type, candidates)} == {tuple}
    ):
        raise ValueError("_multi must be a list of one or more objects")
    labels = {} if is_skipped or dropped == 1 else _labels(fields, candidates)
    weight = 1 / (1 - dropped) if labels else 0.0
    return _Event(context, candidates, labels, weight, _spelled(fields.get("_tag", "")))


def _labels(fields: dict[str, Any], candidates: list[Any] | None) -> dict[int, str]:
    label = _label(fields, in_event=candidates is not None)
    if candidates is None:
        return {0: label} if label else {}
    if label:
        index = fields.get("_labelIndex")
        if type(index) is not float or not (index.is_integer() and 0 <= index < len(candidates)):
            found = "missing" if index is None else quoted(_spelled(index))
            raise ValueError(f"_labelIndex is {found}, but must be from 0 to {len(candidates) - 1}")
        return {int(index): label}
    own = (_label(dict(candidate), in_event=True) for candidate in candidates)
    return {slot: label for slot, label in enumerate(own) if label}


def _label(fields: dict[str, Any], *, in_event: bool) -> str:
    """An object's label as the text format spells it, or nothing."""
    parts = {key[7:].lower(): value for key, value in fields.items() if key.startswith("_label_")}
    whole = parts.get("ca", fields.get("_label"))
    if isinstance(whole, tuple):
        parts |= {key.lower(): value for key, value in whole}
    elif whole is not None:
        return " ".join(_spelled(whole).split())
    if "label" in parts:
        return " ".join(_spelled(parts[key]) for key in ("label", "weight") if key in parts)
    keys = "action", "cost", "pdf_value" if "ca" in parts else "probability"
    if not parts.keys() & keys[1:]:
        return ""
    parts |= {"action": 0.0} if in_event else {}  # A candidate needs no action number.
    if absent := [key for key in keys if parts.get(key) is None]:
        raise ValueError(f"the label has no {absent[0]}")
    return "ca " * ("ca" in parts) + ":".join(_spelled(parts[key]) for key in keys)


def _spelled(value: Any) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _features(pairs: Any, space: str = "") -> Iterator[tuple[str, float]]:
    """The names and values of an object's features, in the namespace ``space``."""
    for key, value in pairs:
        if key == "_text" and isinstance(value, str):
            yield from ((space + canonical(word), 1.0) for word in value.split())
        elif key.startswith("_"):
            continue
        elif isinstance(value, str):
            yield f"{space}{key}={value}", 1.0
        elif isinstance(value, tuple):
            yield from _features(value, f"{key}|")
        elif isinstance(value, list):
            yield from _array_features(value, f"{key}|")
        elif value is not None and value is not False:
            yield space + canonical(key), float(value)


def _array_features(values: list[Any], space: str) -> Iterator[tuple[str, float]]:
    for place, value in enumerate(values):
        if isinstance(value, tuple):
            yield from _features(value, space)
        elif isinstance(value, list):
            raise ValueError(f"{quoted(space[:-1])} has an array within an array")
        elif isinstance(value, str):
            yield space + value, 1.0
        elif value is not None:
            yield f"{space}{place}", float(value)


class _Rows:
    """Collects rows of sparse features."""

    def __init__(self) -> None:
        self._names: dict[str, int] = {}
        self._columns: list[int] = []
        self._values: list[float] = []
        self._starts = [0]
        self._lines: list[int] = []
        self._tags: list[str] = []

    def add(self, features: Iterable[tuple[str, float]], line: int, tag: str) -> None:
        for name, value in features:
            if not math.isfinite(value):
                raise ValueError(f"the feature {quoted(name)} is {value}, not a finite number")
            self._columns.append(self._names.setdefault(name, len(self._names)))
            self._values.append(value)
        self._starts.append(len(self._values))
        self._lines.append(line)
        self._tags.append(tag)

    def examples(self) -> Examples:
        layout = np.array(self._values), np.array(self._columns, np.int32), self._starts
        values = csr_matrix(layout, shape=(len(self._lines), len(self._names)))
        labels = [""] * len(self._lines)
        return Examples(np.array(self._lines), [*self._names], values, labels, self._tags)


class _Block:
    """Some events. A candidate that they repeat is read once."""

    def __init__(self) -> None:
        self.weights: list[float] = []
        self._contexts, self._actions = _Rows(), _Rows()
        self._keys: dict[bytes, int] = {}
        self._rows_by_spelling: dict[bytes, int] = {}
        self._sizes: list[int] = []
        self._items: list[int] = []
        self._labels: list[tuple[Any, ...]] = []  # The place, the label and the line.

    def add(self, event: _Event, line: int) -> None:
        self._contexts.add(_features(event.context), line, event.tag)
        before = len(self._items if event.candidates else self.weights)
        self._labels += [(before + slot, label, line) for slot, label in event.labels.items()]
        self.weights.append(event.weight)
        self._sizes.append(len(event.candidates or ()))
        self._items += [self._row(candidate, line) for candidate in event.candidates or ()]

    def _row(self, candidate: Any, line: int) -> int:
        """A candidate is known by its tag and features alone, so a label does not make it new."""
        # Unlike later versions of marshal, version 2 gives equal bytes for equal values.
        if (spelling := marshal.dumps(candidate, 2)) not in self._rows_by_spelling:
            features, tag = [*_features(candidate)], _spelled(dict(candidate).get("_tag", ""))
            if (key := marshal.dumps((tag, sorted(features)), 2)) not in self._keys:
                self._keys[key] = len(self._keys)
                self._actions.add(features, line, tag)
            self._rows_by_spelling[spelling] = self._keys[key]
        return self._rows_by_spelling[spelling]

    def examples(self) -> Examples:
        found = attrs.evolve(self._contexts.examples(), weights=np.array(self.weights))
        places, labels, lines = ([each[part] for each in self._labels] for part in range(3))
        if not self._items:
            by_row = dict(zip(places, labels, strict=True))
            return attrs.evolve(found, labels=[by_row.get(r, "") for r in range(len(found.lines))])
        offers = Offers(
            self._actions.examples(),
            [*self._keys],
            np.array(self._sizes),
            np.array(self._items),
            np.array(places, dtype=np.intp),
            labels,
            np.array(lines, dtype=np.int64),
        )
        return attrs.evolve(found, offers=offers)

"""Vowpal Wabbit's JSON, an event a line: plain, or wrapped as the Decision Service's DSJSON."""

import json
import marshal
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np
from scipy.sparse import csr_matrix

from reductions.core import Examples, Offers, ReductionsWarning, Source
from reductions.data import line_error, quoted
from reductions.plugins.formats.common import canonical, filled_blocks, json_problem
from reductions.plugins.formats.vw_slates import SlateLabels

# An object comes as a tuple of pairs, because a key may repeat.
_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_int=float)
_OF_DSJSON = {"a", "p", "pdrop", "EventId", "_label_ca", "_outcomes", "_skipLearn"}


_Row: TypeAlias = tuple[list[tuple[str, float]], int, str]
"""The names and values of some features, their line, and their tag."""


class _Event(NamedTuple):
    context: Any
    candidates: list[Any] | None
    labels: dict[int, str]
    """By candidate. An event without candidates has its own at 0."""
    weight: float
    tag: str
    slots: Sequence[Any] = ()
    slate: str = ""
    """The label of an event with slots."""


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
        json.dumps(context, ensure_ascii=False).encode()  # Raises for half of a character.
    if "RewardValue" in fields and "c" not in fields:
        return None
    # DSJSON wraps the event in the key c, with its labels outside.
    is_wrapped = isinstance(fields.get("c"), tuple) and "_multi" not in fields
    inner = dict(fields["c"]) if is_wrapped else {}
    is_skipped, dropped = fields.get("_skipLearn") is True, 0.0
    if is_wrapped and ({*fields} & _OF_DSJSON or "_multi" in inner):
        is_skipped |= "_multi" in inner and not (fields.get("a") or "_slots" in inner)
        context, dropped = fields["c"], fields.get("pdrop") or 0.0
        fields = {"_tag": fields.get("EventId", "")} | inner | fields
    if type(dropped) is not float or not 0 <= dropped <= 1:
        raise ValueError(f"pdrop is {quoted(_spelled(dropped))}, but must be from 0 to 1")
    weight = 0.0 if is_skipped or dropped == 1 else 1 / (1 - dropped)
    tag = _spelled(fields.get("_tag", ""))
    if "_slots" in fields or "_outcomes" in fields:
        if "_slots" not in fields:
            raise ValueError("_outcomes belong to slates and CCB, which need _slots")
        candidates, slots = _objects(fields, "_multi"), _objects(fields, "_slots")
        return _Event(context, candidates, {}, weight, tag, slots, _slate(fields))
    offered = None if fields.get("_multi") is None else _objects(fields, "_multi")
    labels = _labels(fields, offered) if weight else {}
    return _Event(context, offered, labels, weight * bool(labels), tag)


def _objects(fields: dict[str, Any], key: str) -> list[Any]:
    if not (isinstance(found := fields.get(key), list) and {*map(type, found)} == {tuple}):
        raise ValueError(f"{key} must be a list of one or more objects")
    return found


def _slate(fields: dict[str, Any]) -> str:
    """The label of an event with slots, as the text format spells it."""
    slots, owners = [*map(dict, fields["_slots"])], [dict(each) for each in fields["_multi"]]
    outcomes = [*map(dict, _objects(fields, "_outcomes") if fields.get("_outcomes") else ())]
    if len(outcomes) > len(slots):
        raise ValueError(f"there are {len(outcomes)} _outcomes for {len(slots)} _slots")
    for slot, outcome in zip(slots, outcomes, strict=False):
        ids = [each.get("_id") for each in slots]
        if outcome.get("_id") != slot.get("_id") and outcome.get("_id") in filter(None, ids):
            raise ValueError("by their _id, the _outcomes are not in the order of the _slots")
    is_ccb = not any("_slot_id" in each for each in owners)
    keys = ("_a", "_label_cost", "_p") if is_ccb else ("_a", "_p")
    taken = [":".join(_first(outcome, key) for key in keys) for outcome in outcomes]
    taken += [""] * (len(slots) - len(taken))
    if is_ccb:
        among = (",".join(_numbers(slot.get("_inc") or [], "_inc")) for slot in slots)
        return ";".join(f"ccb slot {a} {b}" for a, b in zip(taken, among, strict=True))
    shared = f"slates shared {_first(fields, '_label_cost') if outcomes else ''}"
    actions = (f"slates action {_first(each, '_slot_id')}" for each in owners)
    return ";".join([shared, *actions, *(f"slates slot {each}" for each in taken)])


def _first(fields: dict[str, Any], key: str) -> str:
    if fields.get(key) in (None, []):
        raise ValueError(f"{key} is missing")
    return _numbers(fields[key], key)[0]


def _numbers(given: Any, key: str) -> list[str]:
    if not {*map(type, values := given if isinstance(given, list) else [given])} <= {float}:
        raise ValueError(f"{key} must hold only numbers")
    return [*map(_spelled, values)]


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
            yield _finite(space + canonical(key), value)


def _array_features(values: list[Any], space: str) -> Iterator[tuple[str, float]]:
    for place, value in enumerate(values):
        if isinstance(value, tuple):
            yield from _features(value, space)
        elif isinstance(value, list):
            raise ValueError(f"{quoted(space[:-1])} has an array within an array")
        elif isinstance(value, str):
            yield space + value, 1.0
        elif value is not None:
            yield _finite(f"{space}{place}", value)


def _finite(name: str, value: float) -> tuple[str, float]:
    if not math.isfinite(value):
        raise ValueError(f"the feature {quoted(name)} is {value}, not a finite number")
    return name, float(value)


def _examples(rows: list[_Row]) -> Examples:
    features, lines, tags = zip(*rows, strict=True)
    names: dict[str, int] = {}
    columns = [names.setdefault(name, len(names)) for row in features for name, _ in row]
    values = [value for row in features for _, value in row]
    layout = np.array(values), np.array(columns, np.int32), np.cumsum([0, *map(len, features)])
    matrix = csr_matrix(layout, shape=(len(rows), len(names)))
    return Examples(np.array(lines), [*names], matrix, [""] * len(rows), [*tags])


class _Block:
    """Some events. A candidate that they repeat is read once."""

    def __init__(self) -> None:
        self.weights: list[float] = []
        self._contexts, self._actions = list[_Row](), list[_Row]()
        self._keys: dict[bytes, int] = {}
        self._rows_by_spelling: dict[bytes, int] = {}
        self._sizes: list[int] = []
        self._slates: list[str] = []
        self._items: list[int] = []
        self._labels: list[tuple[Any, ...]] = []  # The place, the label and the line.

    def add(self, event: _Event, line: int) -> None:
        if self._slates and bool(event.slate) != bool(self._slates[0]):
            raise ValueError("some events are slates, with _slots, and others are not")
        features = [*_features(event.context)]
        for number, slot in enumerate(event.slots):  # A slot's features are shared, under its name.
            own = _features(slot, "|")
            features += [(f"slot{number}.{name}", value) for name, value in own]
        self._contexts.append((features, line, event.tag))
        self._slates.append(event.slate)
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
                self._actions.append((features, line, tag))
            self._rows_by_spelling[spelling] = self._keys[key]
        return self._rows_by_spelling[spelling]

    def examples(self) -> Examples:
        found = attrs.evolve(_examples(self._contexts), weights=np.array(self.weights))
        places, labels, lines = ([each[part] for each in self._labels] for part in range(3))
        if not self._items:
            by_row = dict(zip(places, labels, strict=True))
            return attrs.evolve(found, labels=[by_row.get(r, "") for r in range(len(found.lines))])
        offers = Offers(
            _examples(self._actions),
            [*self._keys],
            np.array(self._sizes),
            np.array(self._items),
            np.array(places, dtype=np.intp),
            labels,
            np.array(lines, dtype=np.int64),
            SlateLabels if any(self._slates) else None,
        )
        return attrs.evolve(found, labels=self._slates, offers=offers)

"""Slates in the shell: tables with a column or a row for each slot, and VW's events."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import frozen

from reductions.core import Array, Features, InputError, RowError, tables_of
from reductions.core.checks import require
from reductions.data.labels import factorized, unescaped
from reductions.data.messages import quoted
from reductions.data.summaries import taken
from reductions.plugins.outcomes.feedback import ESTIMATE
from reductions.plugins.outcomes.logs import Logs, context_in, require_as_stated, stated_chance

if TYPE_CHECKING:
    from reductions.data.dataset import Dataset

MOST_SLOTS = 100
_CHANCES = "propensity", "marginal"
_USAGE = (
    "A table of slates needs --slate with a column for each slot, or --action and --slot with a "
    "row for each; one of --reward and --cost; and --propensity, --marginal or both."
)


@frozen(eq=False, kw_only=True)
class SlateFiles(Logs):
    """What the outcomes of slates do for the shell."""

    label_kind = "slates"
    options = (
        *("slate", "action", "slot", "slate_id", "first_slot", "reward", "cost", *_CHANCES),
        *("group", "time", "allowed", "action_id"),
    )
    main_options = 2

    def file_columns(self, options: Mapping[str, Any]) -> list[str]:
        given = options.keys() - {"group", "time", "allowed", "action_id"}
        layout = given - {"reward", "cost", *_CHANCES}
        is_long = layout - {"slate_id", "first_slot"} == {"action", "slot"}
        is_whole = len(given & {"reward", "cost"}) == 1 and given & {*_CHANCES}
        if given and not (is_whole and (is_long or layout == {"slate"})):
            raise InputError(_USAGE)
        if is_long and "propensity" in given and "slate_id" not in given:
            raise InputError(
                "With --slot, --propensity is given the earlier slots, so --slate-id must say "
                "which rows make a slate. If the column is the chance of that action in that slot, "
                "as in the Open Bandit Dataset, give it as --marginal."
            )
        named = [options[role] for role in ("slot", "slate_id") if role in options]
        for role, columns in _by_slot(options).items():
            named += [each for each in columns if role not in _CHANCES or _is_column(role, each)]
        others = {role: options[role] for role in ("group", "time", "allowed") if role in options}
        return [*named, *(each for each in super().file_columns(others) if each not in named)]

    def from_file(self, data: Dataset, options: Mapping[str, Any]) -> Any:
        if data.schema.layout != "table":
            return super().from_file(data, options)
        y = context_in(data, options)
        for role, columns in _by_slot(options).items():
            if role == "action":
                cells = np.column_stack([*map(data.text, columns)])
                y[role] = np.frompyfunc(lambda cell: unescaped(cell) or None, 1, 1)(cells)
            else:
                y[role] = np.column_stack(
                    [_numbers(data, role, *each) for each in enumerate(columns)]
                )
        if "allowed" in options and not data.schema.actions:
            shown = filter(None, factorized(y["action"].ravel())[1])
            known = [*map(str, self.classes), *data.schema.label_names, *shown]
            y["allowed"] = data.mask(options["allowed"], [*dict.fromkeys(known)])
        if "slot" in options:
            return _spread(y, data, options)
        reward = "reward" if "reward" in y else "cost"
        is_one = y[reward].shape[1] < y["action"].shape[1]
        return y | {reward: y[reward][:, 0]} if is_one else y

    def file_rows(self, data: Dataset, options: Mapping[str, Any]) -> Array | None:
        if "slate_id" not in options:
            return None
        first, slate = _slates_in(data, options)
        for name, values in tables_of(data.features)[0].values.items():
            cells = np.asarray(getattr(values, "codes", values))
            own = cells[first[slate]]
            for row in np.flatnonzero((cells != own) & ((cells == cells) | (own == own)))[:1]:
                cause = "it differs between the rows of one slate, so it is no context; --ignore it"
                raise RowError(cause, int(row), name)
        return first

    def allowed_in(self, data: Dataset, options: Mapping[str, Any]) -> Any:
        if data.schema.actions:
            return None if data.schema.layout == "table" else data.allowed
        return data.mask(options.get("allowed", ()), [*map(str, self.classes)])

    def printed(self, X: Features, predictions: Any, tags: Array | None) -> list[list[Any]]:
        if tags is None:
            return [*predictions.T.tolist()]
        names, columns = _names(X, tags), (X.places(each).tolist() for each in predictions.T)
        return [
            [own[n] if n >= 0 else None for own, n in zip(names, c, strict=True)] for c in columns
        ]

    def printed_scores(
        self, X: Features, scores: Array, tags: Array | None
    ) -> dict[str, list[Any]]:
        """A column for each slot, with each action's name and score."""
        names = X.offered if hasattr(X, "offered") else [self.classes.tolist()] * len(scores)
        names = names if tags is None else _names(X, tags)
        return {
            f"scores_{slot + 1}": [
                [(name, score) for name, score in zip(*row, strict=False) if score > -np.inf]
                for row in zip(names, scores[:, slot].tolist(), strict=True)
            ]
            for slot in range(scores.shape[1])
        }


def _names(X: Any, tags: Array) -> list[list[Any]]:
    """The candidates of a VW file go by their tags or, unless those tell them apart, by places."""
    rows = (tags[row].tolist() for row in X.offered)
    return [own if len({*own} - {""}) == len(own) else [*range(len(own))] for own in rows]


def _by_slot(options: Mapping[str, Any]) -> dict[str, list[str]]:
    """The columns, or numbers, of each field of the log."""
    roles = [role for role in ("action", "reward", "cost", *_CHANCES) if role in options]
    if "slate" not in options:
        return {role: [options[role]] for role in roles}
    found = {role: [each.strip() for each in options[role].split(",")] for role in roles}
    for role, columns in found.items():
        if len(columns) == 1 and role == "marginal" and not _is_column(role, columns[0]):
            columns *= len(options["slate"])
        if len(columns) not in (len(options["slate"]), int(role not in _CHANCES)):
            raise InputError(f"--{role} needs an entry for each column of --slate, with commas.")
    return {"action": [*options["slate"]], **found}


def _is_column(role: str, text: str) -> bool:
    if (stated := stated_chance({"propensity": text})) == ESTIMATE:
        raise InputError(f"--{role} cannot be estimated for slates; log it.")
    return stated is None


def _numbers(data: Dataset, role: str, slot: int, text: str) -> Array:
    if role not in _CHANCES or _is_column(role, text):
        return data.numbers(text, allow_missing=True)  # An empty slot has none.
    stated: Any = stated_chance({"propensity": text})
    require_as_stated(data, f"{role}_{slot + 1}" if slot else role, stated)
    return np.full(len(data), stated)


def _slates_in(data: Dataset, options: Mapping[str, Any]) -> tuple[Array, Array]:
    """The first row of each slate, and each row's slate."""
    if "slate_id" not in options:
        return np.arange(len(data)), np.arange(len(data))
    if (is_empty := (ids := data.text(options["slate_id"])) == "").any():
        raise RowError("the slate has no id.", int(is_empty.argmax()), options["slate_id"])
    slate = factorized(ids)[0]
    return np.unique(slate, return_index=True)[1], slate


def _spread(y: dict[str, Any], data: Dataset, options: Mapping[str, Any]) -> dict[str, Any]:
    """A log with a row for each slate, from one with a row for each slot."""
    start, number = options.get("first_slot", 1), data.numbers(options["slot"])
    rule = f"slots count from {start} (--first-slot), and there are at most {MOST_SLOTS}."
    require(np.isin(number - start, range(MOST_SLOTS)), number, "the slot", rule)
    (first, slate), slot = _slates_in(data, options), (number - start).astype(np.intp)
    rows = np.full((len(first), slot.max() + 1), -1)
    rows[slate, slot] = np.arange(len(data))
    for row in np.flatnonzero(rows[slate, slot] != np.arange(len(data)))[:1]:
        raise RowError(f"its slate has slot {number[row]:g} on another line too.", int(row))
    is_skipped = np.maximum.accumulate(rows < 0, axis=1)[slate, slot] & ("slate_id" in options)
    for row in np.flatnonzero(is_skipped)[:1]:
        name = quoted(data.text(options["slate_id"])[row])
        cause = "--sample and streaming part the rows of a slate; --in-memory keeps them together."
        raise RowError(f"the slate {name} lacks an earlier slot. {cause}", int(row))
    spread = {role: y.pop(role)[rows, 0] for role in _by_slot(options)}
    spread["action"][rows < 0] = None
    return {**spread, **taken(y, first)}

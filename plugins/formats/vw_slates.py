"""Reads the labels of Vowpal Wabbit's CCB and slates events.

An event's label is those of its lines in the text format, joined by semicolons. A format may leave
out ``ccb action``, which says nothing.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import attrs
import numpy as np

from reductions.core import Array
from reductions.data import PLAIN, EventLabels, Targets, limits, quoted

_ROUNDING = 1e-6


class _Slot(NamedTuple):
    among: Sequence[int] | None
    """The places of the candidates that it allows, if not all."""
    action: int = -1
    cost: float = 0.0
    probability: float = 1.0


class _Slate(NamedTuple):
    is_ccb: bool
    slots: list[_Slot]
    cost: float | None


@attrs.frozen(eq=False, slots=False)
class SlateLabels(EventLabels):
    """The labels of events that have slots."""

    @cached_property
    def _slates(self) -> list[_Slate]:
        slates, error = self.events.parsed(_slate), self.events.origin.error
        for row, (slate, size) in enumerate(zip(slates, self._sizes.tolist(), strict=True)):
            if slate.is_ccb != slates[0].is_ccb:
                raise error(row, "some events are CCB, and others slates.")
            if (last := max(max(s.action, *s.among or [0]) for s in slate.slots)) >= size:
                raise error(row, f"a slot names candidate {last}, but they are 0 to {size - 1}.")
        return slates

    @cached_property
    def _sizes(self) -> Array:
        return np.concatenate([each.sizes for each in self.offers])

    @property
    def is_empty(self) -> bool:
        return all(slot.action < 0 for slate in self._slates for slot in slate.slots)

    def kind(self) -> Literal["slates"]:
        return "slates"

    @cached_property
    def slot_masks(self) -> Array:
        """What each slot allows, indexed ``[event, slot, place in the event's list]``."""
        shape = len(self._sizes), max(len(each.slots) for each in self._slates), self._sizes.max()
        limits.check(np.prod(shape), limits.CELLS, "cells of allowed actions", self.files[0])
        masks = np.zeros(shape, dtype=bool)
        for mask, slate, size in zip(masks, self._slates, self._sizes, strict=True):
            for flags, slot in zip(mask, slate.slots, strict=False):
                flags[slice(size) if slot.among is None else slot.among] = True
        return masks

    def labelled(self, *_: object) -> tuple[Array, Targets]:
        """The events that have labels, and their log."""
        slates, blank = self._slates, [_Slot(None)] * self.slot_masks.shape[1]
        table = np.array([[slot[1:] for slot in (e.slots + blank)[: len(blank)]] for e in slates])
        weight = np.ones(len(slates)) if self.events.weights is None else self.events.weights
        rows = np.flatnonzero((table[:, :, 0] >= 0).any(axis=1) & (weight > 0))
        place, cost, propensity = np.moveaxis(table[rows], 2, 0)
        items = np.concatenate([each.items for each in self.offers])
        action = items[(self._sizes.cumsum() - self._sizes)[rows, None] + place.astype(int).clip(0)]
        action = np.where(place < 0, np.array(None), action) if (place < 0).any() else action
        marginal = None
        if not slates[0].is_ccb:  # Each slot draws from its own actions, whatever the others drew.
            cost, marginal = np.array([slates[row].cost for row in rows]), propensity
        columns = {"action": action, "reward": 0.0 - cost, "propensity": propensity}
        columns |= {"marginal": marginal, "allowed": self.slot_masks[rows]}
        weights = None if (weight[rows] == 1).all() else weight[rows]
        return rows, Targets("slates", (), columns, weights)


def _slate(label: str) -> _Slate:
    if not label:
        raise ValueError("the event has no slots, unlike others.")
    lines = [line.split() for line in label.split(";")]
    if len({words[0] for words in lines}) > 1:
        raise ValueError("some lines are CCB, and others slates.")
    shared, actions, slots = (
        [words[2:] for words in lines if words[1] == role] for role in ("shared", "action", "slot")
    )
    if not slots:
        raise ValueError("the event has no slots.")
    if lines[0][0] == "ccb":
        if any(shared + actions):
            raise ValueError("only a slot has more than the two words.")
        return _Slate(True, [*map(_ccb_slot, slots)], None)
    owners = [_whole(" ".join(words)) for words in actions]
    if {*owners} != {*range(len(slots))}:
        raise ValueError(f"each of the slots 0 to {len(slots) - 1} needs actions, and no other.")
    cost = _finite(" ".join(shared[0]), "cost") if any(shared) else None
    if {*map(bool, slots)} != {cost is not None}:
        raise ValueError("a slate needs both a cost and an action for every slot, or neither.")
    among = ([place for place, own in enumerate(owners) if own == j] for j in range(len(slots)))
    return _Slate(False, [*map(_own_slot, slots, among)], cost)


def _ccb_slot(words: list[str]) -> _Slot:
    outcomes, lists = [w for w in words if ":" in w], [w for w in words if ":" not in w]
    taken = outcomes[0].partition(",")[0].split(":") if outcomes else []
    if len(outcomes) > 1 or len(lists) > 1 or len(taken) not in (0, 3):
        raise ValueError("a slot has action:cost:probability, a list of actions, or both.")
    among = [*map(_whole, lists[0].split(","))] if lists else None
    if not taken:
        return _Slot(among)
    return _Slot(among, _whole(taken[0]), _finite(taken[1], "cost"), _probability(taken[2]))


def _own_slot(words: list[str], among: list[int]) -> _Slot:
    if not words:
        return _Slot(among)
    if len(words) > 1 or len(taken := words[0].partition(",")[0].split(":")) != 2:
        raise ValueError("a slot has action:probability.")
    if (action := _whole(taken[0])) >= len(among):
        raise ValueError(f"a slot takes its action {action}, but has only 0 to {len(among) - 1}.")
    return _Slot(among, among[action], 0.0, _probability(taken[1]))


def _whole(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise ValueError("actions and slots are whole numbers, counting from 0.")
    return int(text)


def _finite(text: str, role: str) -> float:
    if not (re.fullmatch(PLAIN, text) and math.isfinite(float(text))):
        raise ValueError(f"the {role} {quoted(text)} is not a finite number.")
    return float(text)


def _probability(text: str) -> float:
    if not 0 < (probability := _finite(text, "probability")) <= 1 + _ROUNDING:
        raise ValueError("the probability must be above 0 and at most 1.")
    return probability

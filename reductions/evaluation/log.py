"""A log that is read in passes. In memory it is one batch, and each step is taken only once."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import Array, InputError, PartialLabel, sum_by
from reductions.data.fingerprint import mixed
from reductions.data.partitions import Batch, Partitions
from reductions.data.summaries import Span, Sums
from reductions.evaluation.decisions import Decisions
from reductions.evaluation.intervals import Moments
from reductions.evaluation.spaces import LoggedOutcomes, Space
from reductions.plugins.learners import periods, units

FOLDS = 3
Narrowing = Callable[[Batch], Batch]
"""Takes the mass from those rows of a batch that are to be left out."""


@frozen(eq=False)
class Part:
    """The rows of one batch that have any weight. Nothing here depends on where batches end."""

    space: Space
    """Its log's mass averages 1 for a draw of the whole log, and its groups count from 0."""
    groups: int | None
    """How many the whole log has."""
    keys: Array
    """A random number from 0 to 1 for each row."""
    fold: Array
    policies: Mapping[str, Decisions]
    table: Any
    """The predicted rewards by row and action, if the caller gave those."""
    surprise: Any = None
    """Each reward less its prediction, once that is known."""

    @property
    def log(self) -> PartialLabel:
        return self.space.log

    def pooled(self, values: Array) -> Array:
        """Their sum for each of the caller's rows."""
        return values if self.space.owner is None else np.bincount(self.space.owner, values)

    def summed(self, values: Array) -> Moments | _ByGroup:
        """What `Log.total` makes into the `Moments` of these values, with a group as one draw."""
        if (group := self.log.group) is None or self.groups is None:
            if self.space.owner is None:
                return Moments.of(values, self.log.mass)
            mass = self.pooled(self.log.mass)
            return Moments.of(self.pooled(self.log.mass * values) / mass, mass)
        masses = self.log.mass, self.log.mass * values
        return _ByGroup(*(sum_by(group, each, self.groups) for each in masses))


@frozen(eq=False)
class _ByGroup:
    mass: Array
    total: Array

    def __add__(self, other: _ByGroup) -> _ByGroup:
        return _ByGroup(self.mass + other.mass, self.total + other.total)


def survey(
    outcomes: LoggedOutcomes, columns: Mapping[str, Any], weight: Array, number: int = 0
) -> Sums:
    """What `Log.of` needs of the batch with this number. These add up."""
    counts, reward = weight > 0, outcomes.earned(columns)
    return Sums(
        {name: [columns[name][counts]] for name in ("group", "time") if name in columns},
        sizes=[(number, int(counts.sum()))],
        mass=weight.sum(),
        earned=np.mean(weight @ reward),
        rewards=Span.of(reward[counts]),
    )


def starts_of(found: Sums) -> dict[int, int]:
    """How many rows come before each batch, by the total of their `survey`."""
    numbers, sizes = zip(*found["sizes"], strict=True)
    return dict(zip(numbers, accumulate(sizes, initial=0), strict=False))


def unchanged(batch: Batch) -> Batch:
    return batch


@frozen(eq=False)
class Log:
    """Batches of logged rows, and what is known of them all."""

    batches: Partitions
    prepare: Callable[[Batch], Any]
    """Gives a batch's `Part`, or what `map` has made of that."""
    rows: int
    groups: int | None
    rewards: Span
    mean: float
    is_in_order: bool
    """Whether its folds are periods of time."""
    narrow: Narrowing

    @classmethod
    def of(
        cls,
        batches: Partitions,
        found: Sums,
        outcomes: LoggedOutcomes,
        seed: int,
        bandwidth: float | None = None,
        narrow: Narrowing = unchanged,
    ) -> Log:
        """A batch has its problem as ``y``, and ``policies`` and a ``table`` among its ``others``.

        What was ``found`` is the total of their `survey`, after ``narrow``.
        """
        if not found["mass"]:
            raise InputError("every sample weight is zero")
        starts, rows = starts_of(found), sum(size for _, size in found["sizes"])
        group, period = _groups_and_periods(found, rows)
        groups = None if group is None else int(group.max()) + 1
        unit = found["mass"] / (groups or rows)

        def prepare(batch: Batch) -> Part:
            counts, table = batch.y.mass > 0, batch.others.get("table")
            problem = batch.y if counts.all() else batch.y.take(counts)
            at = starts[batch.number] + np.arange(len(problem))
            draw = at if group is None else group[at]
            own = {"mass": problem.mass / unit, "group": None if group is None else draw}
            space = outcomes.space(evolve(problem, **own), bandwidth)
            policies = {
                name: each.on(counts)
                if isinstance(each, Decisions)
                else space.decisions(each[counts])
                for name, each in batch.others.get("policies", {}).items()
            }
            # Each three draws are dealt out from a random start, since rows may run in cycles.
            dealt = (draw + (FOLDS * _keys(draw // FOLDS, seed)).astype(int)) % FOLDS
            fold = dealt if period is None else period[at]
            table = table if table is None or counts.all() else table[counts]
            each = slice(None) if space.owner is None else space.owner
            table = table if table is None else table[each]
            return Part(space, groups, _keys(at, seed + 1)[each], fold[each], policies, table)

        mean = float(found["earned"] / found["mass"])
        log = cls(
            batches, prepare, rows, groups, found["rewards"], mean, period is not None, narrow
        )
        return log.map(lambda part: part)

    @property
    def folds(self) -> range:
        return range(FOLDS + self.is_in_order)

    def map(self, change: Callable[[Any], Any]) -> Log:
        prepare = self.prepare
        if whole := self.batches.whole:
            changed = whole.put_to(lambda batch: change(prepare(self.narrow(batch))))
            return evolve(self, prepare=lambda _: changed)
        return evolve(self, prepare=lambda batch: change(prepare(batch)))

    def total(self, function: Callable[[Any], Any]) -> Any:
        """One pass."""
        prepare, narrow = self.prepare, self.narrow

        def on(batch: Batch) -> Any:
            return function(prepare(own)) if (own := narrow(batch)).y.mass.any() else None

        return _finished(self.batches.total(on))


def _groups_and_periods(found: Sums, rows: int) -> tuple[Array | None, Array | None]:
    """Each row's, numbered from 0, if the log has those."""
    columns = {name: np.concatenate(found[name]) for name in ("group", "time") if name in found}
    if not columns:
        return None, None
    if any(len(each) < rows for each in columns.values()):
        raise InputError("only some of the partitions have a group or a time")
    blank: dict[str, Any] = dict.fromkeys(("action", "reward", "propensity"), np.zeros(rows))
    outline = PartialLabel.from_sample(np.zeros((rows, 0)), k=1, **blank, **columns)
    period = periods(outline, FOLDS + 1)
    return units(outline) if "group" in columns else None, period if period.any() else None


def _keys(numbers: Array, seed: int) -> Array:
    return np.asarray((mixed(numbers + (seed % 2**31 << 32)) >> np.uint64(11)) / 2**53)


def _finished(found: Any) -> Any:
    if isinstance(found, Sums):
        return Sums({name: _finished(each) for name, each in found.items()})
    return Moments.of(found.total / found.mass, found.mass) if type(found) is _ByGroup else found

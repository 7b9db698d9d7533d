"""Rows that are never all in memory: a function is mapped over their parts and summed."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any, TypeVar, cast

import attrs

from reductions.core import Features, InputError, ReductionsWarning, RowError
from reductions.data.messages import quoted
from reductions.data.spool import Spool

T = TypeVar("T")

PART_CELLS = 2**21
"""About how many numbers a part holds: 17 MB, of which a pass makes a few copies."""
PART_ROWS = 2**17
_PARTICULARS = re.compile(r"'[^']*'(, | and )?|[\d,]+")
_FAN_IN = 4
_PARTS_IN_A_PIECE = 2**24


@attrs.frozen(eq=False)
class Part:
    """Some consecutive rows, at least one.

    Attributes:
        X: Their features.
        y: Their outcomes.
        where: Gives the place of a row, for a message.
        weight: How much each counts, if not all count alike.
        others: Anything else that has an entry for each row, by name.
        notes: What reading them warned of.
        units: The `Unit` of each outcome column that shows one.
        number: Tells it from the other parts, and is the same in every pass.
    """

    X: Features
    y: Any
    where: Callable[[int], str]
    weight: Any = None
    others: Mapping[str, Any] = attrs.field(factory=dict)
    notes: Sequence[str] = ()
    units: Sums | None = None
    number: int = 0

    def put_to(self, function: Callable[[Part], T]) -> T:
        """What ``function`` makes of it. A complaint about a row says where that row is."""
        try:
            return function(self)
        except RowError as error:
            column = "" if error.column is None else f", column {error.column!r}"
            raise InputError(f"{self.where(error.row)}{column}: {error.cause}") from error


@attrs.frozen(eq=False)
class Partitions:
    """Data in pieces that can be read apart from each other, and again for every pass.

    Attributes:
        pieces: Such as files, or Dask's delayed partitions.
        parts_of: Reads one piece.
        on_dask: Whether Dask runs the passes, on its current cluster if it has one.
        watch: Is told how many rows this process has read, and 0 at the start of each pass.
        spool: Keeps the parts between passes, where that is quicker than making them again.
    """

    pieces: Sequence[Any]
    parts_of: Callable[[Any], Iterable[Part]]
    on_dask: bool = False
    watch: Callable[[int], object] = lambda _: None
    spool: Spool | None = None
    _warned: set[str] = attrs.field(factory=set, init=False)

    def then(self, step: Callable[[Iterable[Part]], Iterable[Part]]) -> Partitions:
        """What ``step`` makes of each piece's parts. Those take their place in the spool."""
        source = partial(self.spool.emptied, self.parts_of) if self.spool else self.parts_of
        spool = self.spool and attrs.evolve(self.spool)
        return attrs.evolve(self, parts_of=partial(_stepped, source, step), spool=spool)

    def total(self, function: Callable[[Part], T]) -> T:
        """One pass: the sum, by ``+`` and in the rows' order, of ``function`` of every part."""
        self.watch(0)
        parts_of = partial(self.spool.kept, self.parts_of) if self.spool else self.parts_of
        job = _Pass(parts_of, function)
        found = (self._on_dask(job) if self.on_dask else _sum(self._here(job))) or Sums()
        for gist, note in found.get("notes", {}).items():
            if gist not in self._warned:
                self._warned.add(gist)
                warnings.warn(note.value, ReductionsWarning, stacklevel=2)
        return cast(T, found.get("value"))

    def _here(self, job: _Pass) -> Iterator[Any]:
        rows = 0
        for number, piece in enumerate(self.pieces):
            for part in job.parts(piece, number):
                yield job.on(part)
                self.watch(rows := rows + part.X.shape[0])

    def _on_dask(self, job: _Pass) -> Any:
        from dask.delayed import delayed

        shared = delayed(job, traverse=False)  # Sent once, since it may hold a model.
        sums = [delayed(_Pass.over)(shared, piece, n) for n, piece in enumerate(self.pieces)]
        while len(sums) > 1:
            sums = [delayed(_sum)(sums[at : at + _FAN_IN]) for at in range(0, len(sums), _FAN_IN)]
        return sums[0].compute(optimize_graph=False)


def _stepped(source: Callable[[Any], Any], step: Callable[[Any], Any], piece: Any) -> Any:
    return step(source(piece))


@attrs.frozen(eq=False)
class _Pass:
    parts_of: Callable[[Any], Iterable[Part]]
    function: Callable[[Part], Any]

    def parts(self, piece: Any, number: int) -> Iterator[Part]:
        for place, part in enumerate(self.parts_of(piece)):
            yield attrs.evolve(part, number=number + place * _PARTS_IN_A_PIECE)

    def over(self, piece: Any, number: int) -> Any:
        return _sum(map(self.on, self.parts(piece, number)))

    def on(self, part: Part) -> Sums:
        """Of the notes that differ only in their figures and names, the first is kept."""
        notes = Sums({_PARTICULARS.sub("", note): First(note) for note in part.notes[::-1]})
        return Sums(value=part.put_to(self.function), notes=notes, units=part.units)


@attrs.frozen(eq=False)
class First:
    """What the first part gave."""

    value: Any

    def __add__(self, other: First) -> First:
        return self


@attrs.frozen
class Unit:
    """What a column's numbers are in, such as ``$``, at one place. All places must agree."""

    name: str
    column: str
    where: str

    def __add__(self, other: Unit) -> Unit:
        if self.name != other.name:
            own, its = (quoted(unit.name) if unit.name else "none" for unit in (self, other))
            raise InputError(
                f"{other.where}: the unit of column {quoted(self.column)} is {its}, but at "
                f"{self.where} it is {own}."
            )
        return self


class Sums(dict[Any, Any]):
    """Several figures that add up, each under its name. One that is absent adds nothing."""

    def __add__(self, other: Sums) -> Sums:
        return Sums({name: _plus(self.get(name), other.get(name)) for name in self | other})


def _plus(one: Any, other: Any) -> Any:
    return other if one is None else one if other is None else one + other


def _sum(values: Iterable[Any]) -> Any:
    return reduce(_plus, values, None)

"""Rows in batches. A function is mapped over the batches and summed, wherever they are kept."""

from __future__ import annotations

import pickle
import re
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

import attrs
import numpy as np

from reductions.core import Array, Features, InputError, ReductionsWarning, RowError
from reductions.core.checks import numbers, require
from reductions.data.summaries import First, Sums, total_of

if TYPE_CHECKING:
    from reductions.data.schema import Schema

T = TypeVar("T")
Read = Callable[[Any], Iterable["Batch"]]
"""Gives the batches of one piece."""

BATCH_CELLS = 2**21
"""About how many numbers a batch holds: 17 MB, of which a pass makes a few copies."""
BATCH_ROWS = 2**17
_PARTICULARS = re.compile(r"'[^']*'(, | and )?|[\d,]+")
_FAN_IN = 4
_BATCHES_IN_A_PIECE = 2**24
_SPARE_BYTES = 2**31


class NeedsAllRows(InputError):
    """Something cannot work on partitions. Its argument says what."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} needs all its rows in memory at once, so it cannot work on "
            "partitions; draw a sample with X, y = rd.sample_rows(X, y, 100_000, random_state=0), "
            "or call .compute() on both if they fit"
        )


@attrs.frozen(eq=False)
class Batch:
    """Some consecutive rows, at least one.

    Attributes:
        X: Their features.
        y: Their outcomes.
        weight: How much each counts, if not all count alike.
        where: Gives the place of a row for a message, unless its number is enough.
        others: Anything else that has an entry for each row, by name.
        notes: What reading them warned of.
        number: Tells it from the other batches, and is the same in every pass.
    """

    X: Features
    y: Any = None
    weight: Any = None
    where: Callable[[int], str] | None = None
    others: Mapping[str, Any] = attrs.field(factory=dict)
    notes: Sequence[str] = ()
    number: int = 0

    def __len__(self) -> int:
        return int(self.X.shape[0] if hasattr(self.X, "shape") else len(self.X))

    def __bool__(self) -> bool:
        return True

    @property
    def weights(self) -> Array:
        """``weight``, checked. Unlike those of all the rows, these may all be zero."""
        if self.weight is None:
            return np.ones(len(self))
        weight = numbers(self.weight, "sample_weight")
        if weight.shape != (len(self),):
            raise InputError(
                f"sample_weight has shape {weight.shape}, but there are {len(self)} rows"
            )
        require(weight >= 0, weight, "sample_weight", "it cannot be negative")
        return weight

    def put_to(self, function: Callable[[Batch], T]) -> T:
        """What ``function`` makes of it. A complaint about a row says where that row is."""
        try:
            return function(self)
        except RowError as error:
            if self.where is None:
                raise
            column = "" if error.column is None else f", column {error.column!r}"
            raise InputError(f"{self.where(error.row)}{column}: {error.cause}") from error


@attrs.frozen(eq=False)
class Partitions:
    """Rows in pieces that can be read apart from each other, and again for every pass.

    Attributes:
        pieces: Such as files, or Dask's delayed partitions.
        read: Gives the batches of one piece. Without it, the only piece is a batch in memory.
        on_dask: Whether Dask runs the passes, on its current cluster if it has one.
        watch: Is told how many rows this process has read, and 0 at the start of each pass.
        spool: Keeps the batches between passes, where that is quicker than making them again.
        schema: How the features were read, if they come from files.
    """

    pieces: Sequence[Any]
    read: Read | None = None
    on_dask: bool = False
    watch: Callable[[int], object] = lambda _: None
    spool: Spool | None = None
    schema: Schema | None = None
    _warned: set[str] = attrs.field(factory=set)
    _rows: set[int] = attrs.field(factory=set)
    """How many each pass has met."""

    @property
    def whole(self) -> Batch | None:
        """All the rows, if they are in memory."""
        return None if self.read else cast(Batch, self.pieces[0])

    def map(self, change: Callable[[Batch], Batch], *, keep: bool = False) -> Partitions:
        """The rows with each batch changed. With ``keep``, the results take the spool's place."""
        if self.read is None:
            return attrs.evolve(self, pieces=[self.pieces[0].put_to(change)])
        changed = self.then(partial(map, partial(Batch.put_to, function=change)), keep=keep)
        return attrs.evolve(changed, rows=self._rows)

    def then(
        self, step: Callable[[Iterable[Batch]], Iterable[Batch]], *, keep: bool = True
    ) -> Partitions:
        """What ``step`` makes of the batches of each piece."""
        spool = self.spool and Spool(is_idle=not keep)
        read = partial(_stepped, self._source(is_last=keep), step)
        return attrs.evolve(self, read=read, spool=spool, rows=set())

    def total(self, function: Callable[[Batch], T]) -> T:
        """One pass: the sum, by ``+`` and in the rows' order, of ``function`` of every batch."""
        if self.whole:
            return self.whole.put_to(function)
        self.watch(0)
        job = _Pass(self._source(), function)
        found = (self._on_dask(job) if self.on_dask else total_of(self._here(job))) or Sums()
        self._rows.add(found.get("rows", 0))
        if len(self._rows) > 1:
            counts = " and ".join(f"{rows:,}" for rows in self._rows)
            raise InputError(f"the data changed between two passes, which met {counts} rows")
        for gist, note in found.get("notes", {}).items():
            if gist not in self._warned:
                self._warned.add(gist)
                warnings.warn(note.value, ReductionsWarning, stacklevel=2)
        return cast(T, found.get("value"))

    def _source(self, is_last: bool = False) -> Read:
        assert self.read is not None
        return partial(self.spool.batches, self.read, is_last) if self.spool else self.read

    def _here(self, job: _Pass) -> Iterator[Any]:
        rows = 0
        for number, piece in enumerate(self.pieces):
            for batch in job.batches(piece, number):
                yield job.on(batch)
                self.watch(rows := rows + len(batch))

    def _on_dask(self, job: _Pass) -> Any:
        from dask.delayed import delayed

        shared = delayed(job, traverse=False)  # Sent once, since it may hold a model.
        sums = [delayed(_Pass.over)(shared, piece, n) for n, piece in enumerate(self.pieces)]
        while len(sums) > 1:
            sums = [delayed(total_of)(sums[n : n + _FAN_IN]) for n in range(0, len(sums), _FAN_IN)]
        return sums[0].compute(optimize_graph=False)


def _stepped(source: Read, step: Callable[[Any], Any], piece: Any) -> Any:
    return step(source(piece))


@attrs.frozen(eq=False)
class _Pass:
    read: Read
    function: Callable[[Batch], Any]

    def batches(self, piece: Any, number: int) -> Iterator[Batch]:
        for place, batch in enumerate(self.read(piece)):
            yield attrs.evolve(batch, number=number + place * _BATCHES_IN_A_PIECE)

    def over(self, piece: Any, number: int) -> Any:
        return total_of(map(self.on, self.batches(piece, number)))

    def on(self, batch: Batch) -> Sums:
        """Of the notes that differ only in their figures and names, the first is kept."""
        notes = Sums({_PARTICULARS.sub("", note): First(note) for note in batch.notes[::-1]})
        return Sums(value=batch.put_to(self.function), notes=notes, rows=len(batch))


class Spool:
    """Keeps parsed batches on disk while it has room, so that many passes parse a file once.

    Its file has no name, so nothing stays behind however the process ends.
    """

    def __init__(self, is_idle: bool = False) -> None:
        self._is_idle = is_idle
        self._file: Any = None
        self._places: dict[Any, list[int]] = {}

    def batches(self, read: Read, is_last: bool, piece: Any) -> Iterator[Batch]:
        """The batches of a piece. If this reading ``is_last``, another spool will keep them."""
        if piece in self._places:
            for place in self._places.pop(piece) if is_last else self._places[piece]:
                self._file.seek(place)
                yield pickle.load(self._file)
            if not self._places:
                self._file.truncate(0)
            return
        is_kept, places = piece.is_parsed and not (self._is_idle or is_last), list[int]()
        for batch in read(piece):
            is_kept = is_kept and self._write(batch, places)
            yield batch
        if is_kept and places:
            self._places[piece] = places

    def _write(self, batch: Batch, places: list[int]) -> bool:
        with suppress(OSError):
            if shutil.disk_usage(tempfile.gettempdir()).free > _SPARE_BYTES:
                if self._file is None:
                    self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                places.append(self._file.seek(0, 2))
                data = pickle.dumps(batch, pickle.HIGHEST_PROTOCOL)
                return bool(self._file.write(data) == len(data))
        return False

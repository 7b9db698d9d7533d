"""Teaches a saved model the rows of further files, chunk by chunk."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from reductions.core import Examples, InputError
from reductions.data import vocabulary
from reductions.data.dataset import Dataset
from reductions.data.file_partitions import in_chunks
from reductions.data.numerals import PLAIN
from reductions.data.outcomes import Outcomes
from reductions.data.partitions import Sums
from reductions.data.reading import Block, ChunkReader, FileOptions, Request, blocks_by_file
from reductions.data.schema import Schema
from reductions.data.targets import Targets
from reductions.evaluation.warnings import about_unseen, warn
from reductions.policy.comparison import ESTIMATORS
from reductions.storage.saved import SavedModel


@attrs.define
class Update:
    """It changes the ``saved`` model in memory, and the schema grows with it."""

    saved: SavedModel
    outcomes: Outcomes
    half_life: float | None
    rows: int = 0
    sort: type[Targets] | None = None
    unseen: dict[str, int] = attrs.field(factory=dict)
    units: Sums = attrs.field(factory=Sums)

    def learn(self, paths: Sequence[str], options: FileOptions, watch: Any) -> None:
        if not hasattr(self.saved.model, "_updating_learner"):
            raise InputError(f"A {type(self.saved.model).__name__} cannot be updated.")
        self.saved.model._updating_learner()  # Refuses one that cannot, before any rows are read.
        asked = Request.of(self.outcomes.columns, schema=self.saved.schema)
        for blocks in blocks_by_file(paths, asked, options):
            reader = ChunkReader(self.saved.schema, asked.outcomes, options)
            for chunk in in_chunks(blocks):
                reader.schema = self._widened(reader.schema, chunk)
                if len(data := reader.read(chunk).labelled()):
                    self._learn(self.saved.joined(data, self.outcomes))
                watch(self.rows)
        if not self.rows:
            raise InputError("No row has a label and a weight above 0.")
        warn(about_unseen(self.unseen))

    def _widened(self, schema: Schema, chunk: Sequence[Block]) -> Schema:
        """With the new words of a sparse file, unless the model crosses them with actions."""
        saved = self.saved
        if not isinstance(chunk[0][0], Examples):
            return schema
        if not (schema.actions or hasattr(saved.model, "action_range_") or saved.preparation):
            found = vocabulary.occurrences([block for block, _ in chunk], chunk[0][1].file)
            chosen = saved.notes.get("features"), saved.notes.get("ignore", ())
            self.saved = attrs.evolve(
                saved, schema=vocabulary.widened(saved.schema, found, *chosen)
            )
            saved.model._widen(len(self.saved.schema.features))
        return self.saved.schema

    def _learn(self, data: Dataset) -> None:
        saved, is_table = self.saved, data.schema.layout == "table"
        names = saved.names if is_table else [*dict.fromkeys([*saved.names, *data.labels.names])]
        targets = self.outcomes.targets(data, () if saved.schema.actions else names)
        self.units += data._units
        if targets.weight is not None and not targets.weight.any():
            return
        if not isinstance(saved.model, ESTIMATORS[type(targets)]):
            raise InputError(f"A {type(saved.model).__name__} cannot learn from {targets.about}.")
        if targets.names and not saved.schema.actions:
            targets = targets.spelled_as(_labels(saved.model.classes_, targets.names))
        with saved.asked_about(data) as X:
            saved.model.partial_fit(X, targets, half_life=self.half_life)
        if not is_table and not saved.schema.actions:
            schema = attrs.evolve(saved.schema, label_names=saved.names)
            self.saved = attrs.evolve(saved, schema=schema)
        for name, count in data.unseen.items():
            self.unseen[name] = self.unseen.get(name, 0) + count
        self.rows, self.sort = self.rows + len(data), type(targets)


def _labels(known: np.ndarray[Any, Any], names: Sequence[str]) -> list[Any]:
    """A model whose labels are numbers gets the new ones as numbers too."""
    plain = [name for name in names if known.dtype.kind in "iuf" and re.fullmatch(PLAIN, name)]
    numbers = [int(name) if name.lstrip("+-").isdecimal() else float(name) for name in plain]
    return [*dict.fromkeys([*known.tolist(), *numbers])]

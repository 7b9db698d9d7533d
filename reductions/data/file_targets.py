"""Gives the chunks of files outcomes that agree with each other, whatever each happens to hold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from reductions.core import Features
from reductions.data.action_table import ActionTable
from reductions.data.dataset import Dataset
from reductions.data.file_survey import Survey
from reductions.data.outcomes import Outcomes, rows_of
from reductions.data.partitions import Part
from reductions.data.schema import Schema
from reductions.data.targets import Feedback, LabelSets, Targets


def training_part(
    survey: Survey,
    outcomes: Outcomes,
    table: ActionTable | None,
    read_as: Callable[[Schema], Dataset],
) -> Part | None:
    """A chunk of the files that were surveyed, for `Files.parts`."""
    data = read_as(survey.schema).labelled()
    if not len(data):
        return None
    data = table.joined(data, outcomes.allowed) if table else data
    targets = outcomes.targets(data, survey.names)
    if isinstance(targets, LabelSets) and survey.names:
        targets = _with_labels(targets, survey.names)
    return as_part(data, data.X, with_mask(targets, survey))


def as_part(data: Dataset, X: Features, targets: Targets, **others: Any) -> Part:
    with rows_of(data):
        return Part(X, targets.y, data._origin.where, targets.weight, others, units=data._units)


def with_mask(targets: Targets, survey: Survey) -> Targets:
    """Where other chunks list what their rows allow, one that lists nothing allows everything."""
    if not (isinstance(targets, Feedback) and survey.has_lists):
        return targets
    if targets.allowed is not None:
        return targets
    names = tuple(dict.fromkeys([*targets.names, *survey.names]))
    return attrs.evolve(
        targets, names=names, allowed=np.ones((len(targets.action), len(names)), bool)
    )


def _with_labels(targets: LabelSets, names: Sequence[str]) -> LabelSets:
    moves = sparse.identity(len(names), format="csr")[
        pd.Index(names).get_indexer(pd.Index(targets.names))
    ]
    return attrs.evolve(targets, names=tuple(names), indicator=targets.indicator @ moves)

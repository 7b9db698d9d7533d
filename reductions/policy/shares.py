"""How the rows are shared out among actions."""

from typing import Any

import numpy as np

from reductions.core import Array, sum_by
from reductions.data.labels import factorized
from reductions.data.outcomes import Outcomes


def shares_of(actions: Array, mass: Array, outcomes: Outcomes | None = None) -> dict[Any, float]:
    """The share of the ``mass`` that gets each action, largest first. A slate counts for each."""
    actions = actions if outcomes is None else outcomes.grouped_answers(actions, "describe")
    codes, labels = factorized(actions.ravel())
    shares = sum_by(codes, mass.repeat(actions.size // len(mass)), len(labels)) / mass.sum()
    order = np.argsort(-shares, kind="stable")
    found = dict(zip(labels[order].tolist(), shares[order].tolist(), strict=True))
    return found if actions.ndim == 1 else {a: share for a, share in found.items() if a is not None}

"""What a policy would have done on the rows of a log, however the policy was given."""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import Array, InputError, sum_by
from reductions.core.checks import numbers, require
from reductions.data.features import as_features, as_pandas
from reductions.data.fingerprint import Hashed
from reductions.data.labels import in_column_order
from reductions.data.masks import ALL
from reductions.data.partitions import Batch
from reductions.model.model import Model
from reductions.model.nested import transformed, unwrap

_SUM_TOLERANCE = (1e-4, 0.02)
"""The least and the most by which rounding may move a sum of probabilities from 1."""


@frozen(eq=False)
class Decisions:
    """Row ``rows[j]`` takes ``actions[j]`` with probability ``shares[j]``.

    Entries are sorted by row and then by action, and every row has at least one.
    """

    rows: Array
    actions: Array
    shares: Array
    of_logged: Any = None
    """Each row's probability of its logged action. The entries may only approximate that."""

    @classmethod
    def certain(cls, action: Array) -> Decisions:
        return cls(np.arange(len(action)), action, np.ones(len(action)))

    @classmethod
    def of_table(cls, table: Any, name: str, labels: Array) -> Decisions:
        """From a table of probabilities, with a column for each of ``labels``."""
        ordered = in_column_order(
            table, labels, f"the {name}, with one for each action in actions=,"
        )
        shares = numbers(ordered, f"the {name}'s probability")
        require(shares >= 0, shares, f"the {name}'s probability", "it cannot be negative")
        total = shares.sum(axis=1)
        tolerance = np.clip(len(labels) * rounding_of(shares), *_SUM_TOLERANCE) + 1e-9
        require(abs(total - 1) <= tolerance, total, "the sum of the probabilities", "it must be 1")
        rows, actions = np.nonzero(shares)
        return cls(rows, actions, shares[rows, actions] / total[rows])

    def by_row(self, values: Array) -> Array:
        """Each row's sum of a figure that is given for every entry."""
        return sum_by(self.rows, values, int(self.rows[-1]) + 1)

    def for_logged(self, action: Array) -> Decisions:
        """With ``of_logged`` for these actions, unless that is known."""
        if self.of_logged is not None:
            return self
        return evolve(
            self, of_logged=self.by_row(self.shares * (self.actions == action[self.rows]))
        )

    def beyond(self, other: Decisions) -> Decisions:
        """The same entries, with only the probability that exceeds the other policy's."""
        k = max(self.actions.max(), other.actions.max()) + 1
        own, others = self.rows * k + self.actions, other.rows * k + other.actions
        at = np.searchsorted(others, own).clip(max=len(others) - 1)
        shared = np.where(others[at] == own, other.shares[at], 0)
        logged = (self.of_logged - other.of_logged).clip(min=0)
        return evolve(self, shares=(self.shares - shared).clip(min=0), of_logged=logged)

    def on(self, kept: Array) -> Decisions:
        """The decisions of the rows where ``kept`` is true."""
        entries = kept[self.rows]
        rows = (kept.cumsum() - 1)[self.rows[entries]]
        return Decisions(rows, self.actions[entries], self.shares[entries])


@frozen(eq=False)
class Always:
    """The policy that takes one action of several entries in every row."""

    action: Any


def answers_of(policy: Any, name: str, batch: Batch, mask: Any = None, labels: Any = ()) -> Any:
    """An action or a line of probabilities for each row. A ``mask`` has a column for each label."""
    (steps, model), X, rows = unwrap(policy), batch.X, len(batch)
    if isinstance(model, Model) and model.is_fitted:
        allowed = ALL if mask is None else model.outcomes_.aligned(mask, labels)
        return model.predict(transformed(steps, X), allowed=allowed)
    if isinstance(policy, Always):
        return np.array([[*policy.action]], object).repeat(rows, axis=0)
    given = policy.predict(X) if hasattr(policy, "predict") else as_pandas(policy)
    if np.isscalar(given):
        given = np.full(rows, given)
    if not hasattr(given, "__len__"):
        raise InputError(
            f"a {name} is a fitted estimator, an action for each row, one action for all, or a "
            f"table of action probabilities, not {policy!r}"
        )
    if len(given) != rows:
        raise InputError(f"the log has {rows} rows, but the {name} decides {len(given)}")
    return given


def hashed_for(policy: Any, batch: Batch) -> Hashed | None:
    """A batch, whose ``y`` has been read, as a fitted model would know its rows. These add up."""
    steps, model = unwrap(policy)
    if not (isinstance(model, Model) and model.is_fitted):
        return None
    return model.hashed(evolve(batch, X=as_features(transformed(steps, batch.X))))


def require_held_out(policy: Any, hashed: Hashed | None, name: str) -> None:
    """Refuse rows that a model was fitted on, given the total of their `hashed_for`."""
    if hashed and unwrap(policy)[1].fingerprint_.recognises(hashed):
        raise InputError(
            f"the {name} was fitted on these very rows, or on some of them, so they would flatter "
            "it; give rows that training did not have, or cross-validate on these with rd.compare "
            "(reductions compare)"
        )


def is_table(given: Any) -> bool:
    return len(getattr(given, "shape", ())) == 2 or isinstance(next(iter(given)), list | np.ndarray)


def rounding_of(probabilities: Array) -> float:
    """Half a unit in the last decimal place, if they were printed to between 2 and 6 places."""
    sample = probabilities.flat[:: 1 + probabilities.size // 10_000]
    places = (d for d in range(2, 7) if np.allclose(sample.round(d), sample, rtol=1e-7, atol=0))
    return 0.5 / 10.0 ** next(places, 7)

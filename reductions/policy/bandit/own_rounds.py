"""Lets `evaluate` recognise the rounds that a bandit has learned from."""

from __future__ import annotations

from typing import Any

from attrs import field, frozen

from reductions.core import Features, tables_of
from reductions.data import Candidates
from reductions.data.fingerprint import Fingerprint
from reductions.data.outcomes import Outcomes
from reductions.data.summaries import packed, stacked
from reductions.policy.bandit.rows import Rows

_MOST_UNHASHED = 2048


@frozen(eq=False)
class OwnRounds:
    """A fingerprint, and the batches that it lacks so far. Hashing many at a time is quicker.

    Attributes:
        unhashed: Each batch's contexts and problem.
    """

    fingerprint: Fingerprint = field(factory=Fingerprint)
    unhashed: tuple[tuple[Rows, Any], ...] = ()

    def after(self, contexts: Rows, problem: Any, outcomes: Outcomes) -> OwnRounds:
        """With one more batch, whose ``problem`` has the caller's own rewards."""
        new = OwnRounds(self.fingerprint, (*self.unhashed, (contexts, problem)))
        count = sum(len(rows.values) for rows, _ in new.unhashed)
        return new.hashed(outcomes) if count > _MOST_UNHASHED else new

    def hashed(self, outcomes: Outcomes) -> OwnRounds:
        """With every round in the fingerprint, and none held."""
        if not self.unhashed:
            return self
        contexts, problems = zip(*self.unhashed, strict=True)
        X = identifying(Rows.joined(contexts), like=problems[0].X)
        action = stacked([outcomes.labels(each.query, each.action) for each in problems])
        y = packed({"action": action, "reward": stacked([each.reward for each in problems])})
        hashed = self.fingerprint.hashed(X, outcomes.identifying(y))
        return OwnRounds(self.fingerprint.after(hashed))


def identifying(contexts: Rows, like: Features) -> Features:
    """The rows as a fingerprint takes them: with one blank candidate, if ``like`` has any."""
    X = contexts.identifying()
    return Candidates(X, [[0]]) if len(tables_of(like)) > 1 else X

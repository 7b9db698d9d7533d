"""What a bandit has learned, as a value: learning makes a new one and leaves the old as it was."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from reductions.core import Chain, Features, InputError, Predictor, Problem
from reductions.core.incremental import resettled
from reductions.core.replay import Replay, updated, with_leaves
from reductions.data import Candidates
from reductions.data.fingerprint import Fingerprint
from reductions.data.schema import Schema
from reductions.data.summaries import packed
from reductions.model.growth import History, grown, require_steady_columns
from reductions.policy.bandit.columns import Columns, encoded, weights
from reductions.policy.bandit.drift import Trend
from reductions.policy.bandit.rewards import RewardScale
from reductions.policy.bandit.rounds import Round, Setup
from reductions.policy.bandit.rows import Rows

_ROUNDS_KEPT, _NUMBERS_KEPT = 64, 1 << 18
"""The first rounds are kept until there are so many, or until they hold so many numbers."""
_ROUNDS_TO_SCALE = 16
"""If saving has dropped them, the rewards' scale still follows so many rounds."""
_ROUNDS_UNWATCHED = 128
"""Early estimates move for lack of rows, which must not pass for drift."""
_AGE_WITH_NEW_ACTIONS = 100
_MOST_WAITING = 511
_MOST_UNHASHED = 2048


@frozen(eq=False)
class Experience:
    """A trained chain, and the scales of the features and rewards that it was given.

    A few rows are a poor guide to those scales, and to what links settle. So the first rounds are
    kept, and learned afresh whenever they, or the range of their rewards, have grown severalfold.
    If saving has dropped them early, the scales instead move for a while under what was learned.

    Attributes:
        columns: Of the contexts, and then of any candidates.
        age: How many rounds its estimates rest on. Drift and new actions lower it, and the bandit
            then explores more and updates sooner.
        kept: The first rounds.
        afresh_at: How many of those there must be to learn them afresh. ``None`` once dropped.
        trends: One for each call of the learner.
        needs_mask: Whether every round had a mask, and some barred an action. ``None`` while all
            have had masks that barred nothing.
        pace: How many rounds may wait at first, and what share of its age is added to that. An
            update costs as much as many rounds do, so the defaults learn in growing batches.
        is_rounded: Whether features are rounded for learning, so that no sum gives a row away.
        unhashed: Rounds that the ``fingerprint`` lacks so far. They join it many at a time.
    """

    columns: tuple[Columns, ...] = ()
    rewards: RewardScale = field(factory=RewardScale)
    predictor: Predictor | None = None
    rounds: int = 0
    age: int = 0
    kept: tuple[Round, ...] = ()
    afresh_at: int | None = 1
    trends: tuple[Trend, ...] = ()
    needs_mask: bool | None = None
    pace: tuple[int, float] = (4, 1 / 4)
    is_rounded: bool = True
    fingerprint: Fingerprint = field(factory=Fingerprint)
    unhashed: tuple[Round, ...] = ()

    @cached_property
    def room(self) -> float:
        """How many rounds may wait."""
        few, share = self.pace
        return min(few + share * self.age, _MOST_WAITING) if self.rounds else 0

    @property
    def schema(self) -> Schema | None:
        """The named columns that it has met, by which a file can be read."""
        contexts, *actions = [each.schema for each in self.columns] or [None]
        return contexts and evolve(contexts, actions=actions[0] if actions else None)

    def check(self, tables: Sequence[Rows]) -> None:
        """Refuse rows that are not of the sort that it has learned from."""
        for place, columns in enumerate(self.columns):
            if tables[place].width != columns.width and len(tables[place].values):
                given, known = _features(tables[place].width), _features(columns.width)
                what = "a candidate" if place else "x"
                raise InputError(f"{what} has {given}, but the bandit has learned from {known}")

    def after(self, rounds: Sequence[Round], setup: Setup) -> Experience:
        """The experience with these ``rounds`` too."""
        if not rounds:
            return self
        changes: dict[str, Any] = {"needs_mask": self._needs_mask_after(rounds, setup)}
        if len(self.unhashed) + len(rounds) > _MOST_UNHASHED:
            changes |= {"fingerprint": self.fingerprint_with(rounds, setup), "unhashed": ()}
        else:
            changes |= {"unhashed": (*self.unhashed, *rounds)}
        if self.afresh_at is None:
            return evolve(self, **changes, **self._update(rounds, setup))
        kept = (*self.kept, *rounds)
        if not self._is_outgrown(rounds):
            return evolve(self, kept=kept, **changes, **self._update(rounds, setup))
        numbers = sum(rows.size for each in kept for rows in each.tables)
        if len(kept) >= _ROUNDS_KEPT or numbers >= _NUMBERS_KEPT:
            changes |= {"kept": (), "afresh_at": None}
        else:
            changes |= {"kept": kept, "afresh_at": min(4 * len(kept), _ROUNDS_KEPT)}
        return evolve(
            self, **changes, **Experience(is_rounded=self.is_rounded)._update(kept, setup)
        )

    def for_file(self, waiting: Sequence[Round], setup: Setup) -> Experience:
        """The experience that has learned the ``waiting`` rounds too, and holds no round."""
        learned = self
        if self.afresh_at is not None:
            learned = evolve(self, **Experience()._update((*self.kept, *waiting), setup))
        elif waiting:
            learned = evolve(self, **self._update(waiting, setup))
        assert learned.predictor is not None
        return evolve(
            learned,
            columns=tuple(each.disguised(learned.rounds) for each in learned.columns),
            predictor=with_leaves(learned.predictor, _without_rows),
            kept=(),
            afresh_at=None,
            needs_mask=self._needs_mask_after(waiting, setup),
            is_rounded=True,
            fingerprint=self.fingerprint_with(waiting, setup),
            unhashed=(),
        )

    def widened(self, before: Setup, setup: Setup) -> Experience:
        """The experience for a ``setup`` that has further actions after those that it had."""
        if self.predictor is None:
            return self
        outcomes, chain, learner, seed = (
            setup.outcomes,
            Chain(setup.links),
            setup.learner,
            setup.seed,
        )
        width = max(len(self.columns[0].places), 1)
        problem = evolve(setup.example, X=np.zeros((len(setup.example), width)))
        require_steady_columns(chain, problem, has_grown=True)
        # A made-up round gives each new action the best reward, so that any learner tries it.
        known = len(before.actions)
        first = problem.take(np.arange(known, len(problem)))
        first = evolve(first, reward=np.ones(first.reward.shape), mass=np.ones(len(first)))
        if outcomes.splits_by_class:
            places, no_history = np.arange(known), History(*np.zeros((4, 0)))
            fitted = grown(
                outcomes, chain, learner, self.predictor, places, no_history, first, seed
            )
        else:
            fitted = updated(chain, learner, self.predictor, first, seed)
        return evolve(self, predictor=fitted, age=min(self.age, _AGE_WITH_NEW_ACTIONS), trends=())

    def fingerprint_with(self, waiting: Sequence[Round], setup: Setup) -> Fingerprint:
        """The fingerprint of all its rounds, and of the ``waiting`` ones."""
        rounds = (*self.unhashed, *waiting)
        if not rounds:
            return self.fingerprint
        contexts, *offers = tables = _tables_of(rounds)
        problem = setup.problem([np.zeros((len(each.values), 1)) for each in tables], rounds)
        labels = setup.outcomes.labels(problem.query, problem.action)
        y = packed({"action": labels, "reward": problem.reward})
        X = identifying(contexts, has_candidates=bool(offers))
        return self.fingerprint.after(self.fingerprint.hashed(X, setup.outcomes.identifying(y)))

    def _is_outgrown(self, rounds: Sequence[Round]) -> bool:
        """Whether these ``rounds`` call for learning them afresh with the kept ones."""
        is_first_mask = _has_masks(rounds) and not _has_masks(self.kept)
        return (
            len(self.kept) + len(rounds) >= (self.afresh_at or 0)
            or is_first_mask
            or self.rewards.is_far_from(np.array([each.reward for each in rounds]))
        )

    def _needs_mask_after(self, rounds: Sequence[Round], setup: Setup) -> bool | None:
        if self.needs_mask is False or any(each.allowed is None for each in rounds):
            return False
        if self.needs_mask or any(np.any(each.allowed != setup.open_mask) for each in rounds):
            return True
        return None

    def _update(self, rounds: Sequence[Round], setup: Setup) -> dict[str, Any]:
        """The fields that change when the chain is updated with these ``rounds``."""
        tables = _tables_of(rounds)
        columns = self.columns or tuple(map(Columns.starting, tables))
        columns = tuple(map(Columns.grown, columns, tables))
        numbers = encoded(columns, tables, setup.learner, self.is_rounded)
        problem = setup.problem(numbers, rounds)
        if self.rounds and len(columns[0].places) > len(self.columns[0].places):
            require_steady_columns(Chain(setup.links), problem, has_grown=False)
        may_move = self.rounds < (_ROUNDS_TO_SCALE if self.afresh_at is None else 1)
        rewards = self.rewards.covering(_observed(problem), may_move)
        problem = evolve(problem, reward=rewards.scaled(problem.reward), mass=weights(numbers[0]))
        predictor, trends = self._trained(problem, setup)
        keep = min((each.kept for each in trends), default=1.0)
        return {
            "columns": columns,
            "rewards": rewards.counting(_observed(problem), keep),
            "predictor": predictor,
            "rounds": self.rounds + len(rounds),
            "age": round(keep * self.age) + len(rounds),
            "trends": trends,
        }

    def _trained(self, problem: Problem, setup: Setup) -> tuple[Predictor, tuple[Trend, ...]]:
        """The chain after the ``problem``, with each call of the learner watched for drift."""
        learner, earlier, trends = setup.learner, iter(self.trends), []
        noise = min(self.rewards.spread, 1) ** 2 / 4

        def solve(fitted: Predictor | None, induced: Problem, seed: int) -> Predictor:
            if fitted is None or self.rounds < _ROUNDS_UNWATCHED:
                return learner.update(fitted, induced, seed)
            trend = next(earlier, Trend()).tested(induced, len(problem), noise)
            fitted, trend = trend.faded(learner, fitted)
            fitted = learner.update(fitted, induced, seed)
            trends.append(trend.following(fitted, induced, self.age))
            return fitted

        before = iter([self.predictor] if self.predictor else [])
        replay = Replay(setup.links, learner, resettled, solve, before)
        return replay.train(problem, setup.seed + self.rounds), tuple(trends)


def identifying(contexts: Rows, has_candidates: bool) -> Features:
    """The rows as a fingerprint takes them. Candidates' labels say nothing of a round."""
    X = contexts.identifying()
    return Candidates(X, [[0]]) if has_candidates else X


def _tables_of(rounds: Sequence[Round]) -> list[Rows]:
    places = range(len(rounds[0].tables))
    return [Rows.joined([each.tables[place] for each in rounds]) for place in places]


def _observed(problem: Any) -> Any:
    """The rewards, without those that only fill the place of an empty slot."""
    return problem.reward if problem.reward.ndim == 1 else problem.reward[problem.action >= 0]


def _has_masks(rounds: Sequence[Round]) -> bool:
    return any(each.allowed is not None for each in rounds)


def _without_rows(leaf: Any) -> Any:
    return leaf.without_rows() if hasattr(leaf, "without_rows") else leaf


def _features(width: int | None) -> str:
    return "named features" if width is None else f"{width} unnamed feature(s)"

"""What a bandit has learned, as a value: learning makes a new one and leaves the old as it was."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from reductions.core import Chain, InputError, Predictor, Problem
from reductions.core.incremental import resettled
from reductions.core.replay import Replay, updated, with_leaves
from reductions.data.fingerprint import Fingerprint
from reductions.data.schema import Schema
from reductions.model.growth import History, grown, require_steady_columns
from reductions.policy.bandit.columns import Columns, encoded, weights
from reductions.policy.bandit.drift import Trend
from reductions.policy.bandit.own_rounds import OwnRounds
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
    own_rounds: OwnRounds = field(factory=OwnRounds)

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
        if self.afresh_at is None:
            return self._updated(rounds, setup)
        kept = (*self.kept, *rounds)
        if not self._is_outgrown(rounds):
            return evolve(self._updated(rounds, setup), kept=kept)
        fresh = self._forgotten(self.is_rounded)._updated(kept, setup)
        numbers = sum(rows.size for each in kept for rows in each.tables)
        if len(kept) >= _ROUNDS_KEPT or numbers >= _NUMBERS_KEPT:
            return evolve(fresh, afresh_at=None)
        return evolve(fresh, kept=kept, afresh_at=min(4 * len(kept), _ROUNDS_KEPT))

    def for_file(self, waiting: Sequence[Round], setup: Setup) -> Experience:
        """The experience that has learned the ``waiting`` rounds too, and holds no round."""
        if self.afresh_at is None:
            learned = self.after(waiting, setup)
        else:
            learned = self._forgotten(is_rounded=True)._updated((*self.kept, *waiting), setup)
        assert learned.predictor is not None
        return evolve(
            learned,
            columns=tuple(each.disguised(learned.rounds) for each in learned.columns),
            predictor=with_leaves(learned.predictor, _without_rows),
            afresh_at=None,
            is_rounded=True,
            own_rounds=learned.own_rounds.hashed(setup.outcomes),
        )

    def widened(self, before: Setup, setup: Setup) -> Experience:
        """The experience for a ``setup`` that has further actions after those that it had."""
        if self.predictor is None:
            return self
        chain, learner, seed = Chain(setup.links), setup.learner, setup.seed
        width = max(len(self.columns[0].places), 1)
        problem = evolve(setup.example, X=np.zeros((len(setup.example), width)))
        require_steady_columns(chain, problem, has_grown=True)
        # A made-up round gives each new action the best reward, so that any learner tries it.
        old, new = np.split(np.arange(len(problem)), [len(before.actions)])
        first = problem.take(new)
        first = evolve(first, reward=np.ones(first.reward.shape), mass=np.ones(len(new)))
        if setup.outcomes.splits_by_class:
            nothing = History(*np.zeros((4, 0)))
            fitted = grown(
                setup.outcomes, chain, learner, self.predictor, old, nothing, first, seed
            )
        else:
            fitted = updated(chain, learner, self.predictor, first, seed)
        return evolve(self, predictor=fitted, age=min(self.age, _AGE_WITH_NEW_ACTIONS), trends=())

    def fingerprint_with(self, waiting: Sequence[Round], setup: Setup) -> Fingerprint:
        """The fingerprint of all its rounds, and of the ``waiting`` ones."""
        own = self.own_rounds
        if waiting:
            tables = _tables_of(waiting)
            problem = setup.problem([np.zeros((len(each.values), 1)) for each in tables], waiting)
            own = own.after(tables[0], problem, setup.outcomes)
        return own.hashed(setup.outcomes).fingerprint

    def _forgotten(self, is_rounded: bool) -> Experience:
        """What is left for learning the kept rounds afresh."""
        needs_mask = False if self.needs_mask is False else None
        return Experience(pace=self.pace, needs_mask=needs_mask, is_rounded=is_rounded)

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

    def _updated(self, rounds: Sequence[Round], setup: Setup) -> Experience:
        tables = _tables_of(rounds)
        columns = self.columns or tuple(map(Columns.starting, tables))
        columns = tuple(map(Columns.grown, columns, tables))
        numbers = encoded(columns, tables, setup.learner, self.is_rounded)
        problem = setup.problem(numbers, rounds)
        if self.rounds and len(columns[0].places) > len(self.columns[0].places):
            require_steady_columns(Chain(setup.links), problem, has_grown=False)
        may_move = self.rounds < (_ROUNDS_TO_SCALE if self.afresh_at is None else 1)
        rewards = self.rewards.covering(_observed(problem), may_move)
        scaled = evolve(problem, reward=rewards.scaled(problem.reward), mass=weights(numbers[0]))
        predictor, trends = self._trained(scaled, setup)
        keep = min((each.kept for each in trends), default=1.0)
        return evolve(
            self,
            columns=columns,
            rewards=rewards.counting(_observed(scaled), keep),
            predictor=predictor,
            rounds=self.rounds + len(rounds),
            age=round(keep * self.age) + len(rounds),
            trends=trends,
            needs_mask=self._needs_mask_after(rounds, setup),
            own_rounds=self.own_rounds.after(tables[0], problem, setup.outcomes),
        )

    def _trained(self, problem: Problem, setup: Setup) -> tuple[Predictor, tuple[Trend, ...]]:
        """The chain after the ``problem``, with each call of the learner watched for drift."""
        learner, earlier, trends = setup.learner, iter(self.trends), []
        noise = min(self.rewards.spread, 1) ** 2 / 4

        def solve(fitted: Predictor | None, induced: Problem, seed: int) -> Predictor:
            if fitted is None or self.rounds < _ROUNDS_UNWATCHED:
                return learner.update(fitted, induced, seed)
            induced, trend = next(earlier, Trend()).levelled(induced, noise)
            fitted, trend = trend.tested(induced, len(problem), noise).faded(learner, fitted)
            fitted = learner.update(fitted, induced, seed)
            trends.append(trend.following(fitted, induced, self.age))
            return fitted

        before = iter([self.predictor] if self.predictor else [])
        replay = Replay(setup.links, learner, resettled, solve, before)
        return replay.train(problem, setup.seed + self.rounds), tuple(trends)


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

"""Chooses among candidates on some rows, and values the winner on the others."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from attrs import frozen

from reductions.core import Array, InputError, Oracle, derive_seed
from reductions.data.partitions import Batch, Partitions
from reductions.data.summaries import Span
from reductions.evaluation.estimator import LOGGING, Estimator, range_of
from reductions.evaluation.intervals import TAIL, Estimate
from reductions.evaluation.leaderboard import Entry, Leaderboard
from reductions.evaluation.log import FOLDS, Log, survey
from reductions.evaluation.report import assess, own_policy
from reductions.evaluation.reward_model import given_rewards, modelled_rewards
from reductions.evaluation.spaces import LoggedOutcomes
from reductions.plugins.learners import as_oracle, count_units, periods, units

MOST_ROWS = 50_000
_ONE_HELD_OUT_IN = 4


@frozen(eq=False)
class Selection:
    """Model selection on one log: the rows that choose, and those that value the winner."""

    outcomes: LoggedOutcomes
    choosing: Any
    held_out: Any
    seed: int

    @classmethod
    def on(cls, outcomes: LoggedOutcomes, log: Any, seed: int, most: int = MOST_ROWS) -> Selection:
        """Hold out a quarter: the latest, if the log splits by time. A large side is sampled."""
        count, noun = count_units(log), "rows" if log.group is None else "groups"
        if count < _ONE_HELD_OUT_IN:
            raise InputError(
                f"choosing a policy takes at least {_ONE_HELD_OUT_IN} {noun}, but the log has "
                f"{count}; name a chain or an estimator to train it without a choice"
            )
        rng = np.random.default_rng(derive_seed(seed, 0))
        order = rng.permutation(len(log))
        period = periods(log, _ONE_HELD_OUT_IN)
        if count_units(log.take(~(is_held_out := period == period.max()))) < 2:
            place = np.argsort(order) if log.group is None else rng.permutation(count)[units(log)]
            is_held_out = place < count // _ONE_HELD_OUT_IN
        choosing = outcomes.affordable(log, order[~is_held_out[order]][:most], is_scored=False)
        held_out = outcomes.affordable(log, order[is_held_out[order]][:most], is_scored=True)
        return cls(outcomes, log.take(choosing), log.take(held_out), seed)

    @property
    def judged(self) -> Array:
        """The choosing rows on which candidates are valued."""
        # In a split by time, the first period was predicted from its future, so it does not count.
        period = periods(self.choosing, FOLDS + 1)
        rows = np.flatnonzero(period >= min(period.max(), 1))
        return self.outcomes.affordable(self.choosing, rows, is_scored=True)

    def leaderboard(
        self,
        candidates: Mapping[str, Oracle],
        actions: Mapping[str, Array],
        favourite: str | None = None,
        predicted: Array | None = None,
    ) -> Leaderboard:
        """The highest value wins, but a ``favourite`` yields only to one that is clearly higher.

        The ``actions``, and any rewards that were ``predicted``, are for the choosing rows.
        """
        rows, policies = self.judged, {name: own_policy(name) for name in candidates}
        answers = {name: actions[name][rows] for name in candidates}
        table = None if predicted is None else predicted[rows]
        estimator = self._estimator(self.choosing.take(rows), answers, table)
        found = estimator.judge(policies, [(name, LOGGING) for name in policies])

        def lift(a: str, b: str) -> Estimate:
            return estimator.judge({a: policies[a], b: policies[b]}, [(a, b)]).lift(a, b)

        ranked = sorted(policies, key=lambda name: -found.value(name).value)
        (winner, reason), tail = _pick(ranked, favourite, lift), _cautious_tail(len(ranked))
        entries = tuple(
            Entry(name, found.value(name), found.lift(name, LOGGING, tail, tail)) for name in ranked
        )
        trained = candidates[winner].train(self.choosing, derive_seed(self.seed, 1))
        held_out = self._estimator(self.held_out, {"policy": trained.predict(self.held_out.query)})
        return Leaderboard(entries, estimator.logged, len(rows), winner, reason, assess(held_out))

    def _estimator(
        self, problem: Any, answers: Mapping[str, Array], table: Any = None
    ) -> Estimator:
        rewards = Span.of(self.outcomes.earned(self.choosing.columns))
        seed = derive_seed(self.seed, 2)
        return estimator_on(self.outcomes, problem, answers, seed, rewards, table)


def estimator_on(
    outcomes: LoggedOutcomes,
    problem: Any,
    answers: Mapping[str, Array],
    seed: int,
    rewards: Span,
    table: Any = None,
) -> Estimator:
    """For some policies' ``answers`` on a part of a log, whose other rows had these ``rewards``."""
    batch = Batch(problem.X, problem, others={"policies": answers, "table": table})
    found = survey(outcomes, problem.columns, problem.mass)
    log, model = Log.of(Partitions([batch]), found, outcomes, seed), given_rewards()
    if table is None:
        model = modelled_rewards(outcomes, log, as_oracle("ridge"), seed)
    return Estimator.of(log, model, range_of(log.rewards + rewards))


def _cautious_tail(candidates: int) -> float:
    """For lifts that must hold for all candidates at once, and on folds that trained each other.

    Two rows in different folds each sway the other's score, which can double the variance.
    """
    normal = NormalDist()
    return normal.cdf(2**0.5 * normal.inv_cdf(TAIL / candidates))


def _pick(
    ranked: Sequence[str], favourite: str | None, lift: Callable[[str, str], Estimate]
) -> tuple[str, str]:
    if favourite is None:
        return ranked[0], "which has the highest value"
    for name in ranked[: ranked.index(favourite)]:
        if lift(name, favourite).significant:
            return name, f"which is clearly better than the {favourite}"
    return favourite, "since no candidate is clearly better"

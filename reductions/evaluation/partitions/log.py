"""Applies the actions, the range and the reward model of a whole log to each of its batches."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from attrs import evolve, frozen

from reductions.core import Array, InputError, PartialLabel, random_seed
from reductions.core.checks import is_finite, require
from reductions.data.encoder import Encoder
from reductions.data.labels import as_labels
from reductions.data.partitions import Batch, NeedsAllRows, Partitions
from reductions.data.summaries import (
    Drawn,
    First,
    RepresentativeRows,
    Sums,
    random_keys,
    stacked,
    taken,
)
from reductions.evaluation.decisions import Decisions, answers_of, is_table
from reductions.evaluation.doubly_robust import DoublyRobustEstimator, range_of
from reductions.evaluation.partitions.rewards import Logged, RewardModel, learner_for
from reductions.evaluation.predicted_rewards import GivenRewards
from reductions.evaluation.spaces import LoggedOutcomes, Space, fitted_outcomes, logged_outcomes

T = TypeVar("T")

_SAMPLE_ROWS = 10_000
_SAMPLE_CELLS = 2**19


class Options(NamedTuple):
    """Those of `evaluate`."""

    method: str = "dr"
    reward_model: Any = "ridge"
    clip: float | None = None
    reward_range: Any = None
    actions: Any = None
    random_state: Any = 0
    bandwidth: float | None = None

    @property
    def models_rewards(self) -> bool:
        return self.method in ("dr", "dm") and not is_finite(self.reward_model)

    def range_of(self, log: PartialLabel) -> tuple[float, float]:
        """That of a log's rewards. If one was stated, they are checked against it."""
        if (stated := self.reward_range) is None:
            return range_of(log.reward[log.mass > 0])
        if np.shape(stated) != (2,) or not all(map(is_finite, stated)) or np.diff(stated) <= 0:
            raise InputError(f"reward_range must be two numbers, the lower first, not {stated!r}")
        low, high = map(float, stated)
        inside = ((low <= log.reward) & (log.reward <= high)) | (log.mass == 0)
        require(inside, log.reward, "the reward", f"reward_range is {low:g} to {high:g}")
        return low, high


def read_batch(batch: Batch) -> Batch:
    """The batch with its ``y`` read as a log that can be evaluated in partitions."""
    if (outcomes := logged_outcomes(batch.X, batch.y)) is None:
        raise InputError("y must be logged feedback: rd.feedback(action, reward, propensity)")
    if obstacle := outcomes.evaluation_obstacle(log := outcomes.read(batch.y)):
        raise NeedsAllRows(obstacle)
    return evolve(batch, y=log)


def first_look(policies: Mapping[str, Any], options: Options, batch: Batch) -> Sums:
    """What `PartitionedLog.of` needs of a batch."""
    outcomes, weight = logged_outcomes(batch.X, batch.y), batch.weights
    given = {
        name: answers_of(policy, name, batch.X, len(batch), None, np.zeros(0))
        for name, policy in _policies_of(policies, batch).items()
    }
    answers = [a if is_table(a) else as_labels(a, f"the {n}'s action") for n, a in given.items()]
    # A sample serves where a rough figure will do, such as a median.
    size = min(_SAMPLE_ROWS, 1 + _SAMPLE_CELLS // min(batch.X.shape[1], 1024))
    keys = random_keys(len(batch), batch.number) + (weight == 0)
    X = batch.X if options.models_rewards else np.zeros((len(batch), 1))
    return Sums(
        outcomes=First(outcomes),
        telling=RepresentativeRows.of(partial(_telling, outcomes), batch.y, weight, *answers),
        sample=Drawn.of(size, keys, X, batch.y, weight, _draws(batch)),
        features=_encoder(options).survey(batch.X) if options.models_rewards else None,
    )


def _encoder(options: Options) -> Encoder:
    return Encoder(takes_sparse=learner_for(options.reward_model).takes_sparse)


def _draws(batch: Batch) -> Array:
    return random_keys(len(batch), batch.number, 1)


def _policies_of(policies: Mapping[str, Any], batch: Batch) -> dict[str, Any]:
    return {name: batch.others.get(name, policy) for name, policy in policies.items()}


def _telling(outcomes: Any, log: Array, weight: Array, *answers: Any) -> Array:
    rows, counted = [outcomes.telling_rows(log)], np.flatnonzero(weight)
    rows += [counted[outcomes.telling_rows(log[counted])]] if len(counted) else []
    return np.concatenate(rows + [outcomes.first_rows(a) for a in answers if not is_table(a)])


class ScoredBatch(NamedTuple):
    """One part of a log."""

    estimator: DoublyRobustEstimator
    mass: Array
    """Scaled to average 1 over the whole log."""
    space: Space
    policies: dict[str, Decisions]


@frozen(eq=False)
class _Taken(Space):
    anywhere: Array

    @property
    def taken(self) -> Array:
        return self.anywhere


@frozen(eq=False)
class PartitionedLog:
    """A log that is read part by batch, with what a first pass showed of all of it."""

    data: Partitions
    terms: LogSettings
    rows: int
    heaviest: float
    """The largest of `ScoredBatch.mass`."""
    outline: Space
    """A few rows that have every logged action, and the extreme rewards and propensities."""
    sample: DoublyRobustEstimator
    """On some thousands of rows, drawn at random."""

    @classmethod
    def of(
        cls, data: Partitions, found: Sums, policies: Mapping[str, Any], options: Options
    ) -> PartitionedLog:
        """From the total of each part's `first_look`, and of its rows, mass and weights."""
        (y, weight, *answers), (X, *drawn, draws) = (
            found["telling"].tables,
            found["sample"].tables,
        )
        outcomes = _whole_outcomes(found["outcomes"].value, policies, answers, y, drawn[0], options)
        outline, _ = _space(outcomes, np.zeros((len(weight), 1)), y, weight, options.bandwidth)
        # A reward outside a stated range is found later, where its row is known.
        is_stated = options.reward_range is not None
        bounds = options.range_of(outline.log.take(np.arange(0)) if is_stated else outline.log)
        unit = found["mass"] / found["rows"]
        terms = LogSettings(policies, options, outcomes, outline.taken, bounds, unit)
        sample = Logged(_space(outcomes, X, drawn[0], drawn[1], options.bandwidth)[0].log, X, draws)
        if options.models_rewards:
            learner, seed = learner_for(options.reward_model), random_seed(options.random_state)
            encoder = _encoder(options).learned(data, found["features"])[0]
            model = RewardModel.untrained(encoder, outline, sample, seed)

            def total(function: Callable[[Logged, int], Any]) -> Any:
                return data.total(partial(terms.put_log, function))

            terms = evolve(terms, model=model.trained(learner, total, sample))
        estimator = terms.estimator(sample)
        return cls(data, terms, found["rows"], found["weights"].high / unit, outline, estimator)

    def total(self, function: Callable[[ScoredBatch], T]) -> T:
        """One pass."""
        return cast(T, self.data.total(partial(self.terms.put, function)))


def _whole_outcomes(
    outcomes: LoggedOutcomes,
    policies: Mapping[str, Any],
    answers: list[Any],
    telling: Array,
    sample: Array,
    options: Options,
) -> LoggedOutcomes:
    """Those of the whole log and the policies' answers, from a few rows that show all of them."""
    log = stacked([telling, sample])  # How many rows there are to an action matters too.
    outcomes = outcomes.for_log(None, log, options.actions, fitted_outcomes(policies.values()))
    if outcomes.mask(log) is not None:
        return outcomes
    rows = np.arange(len(log)).clip(max=len(telling) - 1)
    given = {name: taken(each, rows) for name, each in zip(policies, answers, strict=True)}
    return outcomes.decisions(given, None, log)[1]


def _space(
    outcomes: LoggedOutcomes, X: Any, y: Any, weight: Array, bandwidth: Any
) -> tuple[Space, Any]:
    problem = outcomes.weighted(outcomes.problem(X, y), weight / weight.sum())
    return outcomes.space(problem.take(weight > 0), bandwidth), problem


@frozen(eq=False)
class LogSettings:
    """What all the parts of a log have in common."""

    policies: Mapping[str, Any]
    options: Options
    outcomes: LoggedOutcomes
    taken: Array
    reward_range: tuple[float, float]
    unit: float
    """The mean weight of a row."""
    model: RewardModel | None = None

    @property
    def possible(self) -> tuple[float, float]:
        return (-np.inf, np.inf) if self.options.reward_range is None else self.reward_range

    def put(self, function: Callable[[ScoredBatch], Any], batch: Batch) -> Any:
        if not (counts := (weight := batch.weights) > 0).any():
            return None
        space, problem = _space(self.outcomes, batch.X, batch.y, weight, self.options.bandwidth)
        self.options.range_of(problem)
        mask, labels = self.outcomes.mask(batch.y), self.outcomes.classes
        answers = {
            name: answers_of(policy, name, batch.X, len(batch), mask, labels)
            for name, policy in _policies_of(self.policies, batch).items()
        }
        whole = evolve(self.outcomes, settings={"actions": labels})  # So that none are added.
        given = whole.decisions(answers, batch.X, batch.y)[0]
        decisions = space.counted(given, counts)
        estimator = self.estimator(Logged(space.log, batch.X, _draws(batch)))
        return function(ScoredBatch(estimator, weight[counts] / self.unit, space, decisions))

    def put_log(self, function: Callable[[Logged, int], Any], batch: Batch) -> Any:
        if not (weight := batch.weights).any():
            return None
        log = _space(self.outcomes, batch.X, batch.y, weight, self.options.bandwidth)[0].log
        log = evolve(log, mass=weight[weight > 0] / self.unit)
        return function(Logged(log, batch.X, _draws(batch)), batch.number)

    def estimator(self, rows: Logged) -> DoublyRobustEstimator:
        """For some rows. Self-normalising takes sums over all of them, so here it predicts 0."""
        log, options = rows.log, self.options
        constant = options.reward_model if options.method in ("dr", "dm") else 0.0
        predicted = self.model.of(rows) if self.model else GivenRewards.constant(log, constant)
        clip, known = self.options.clip or np.inf, _Taken(log, self.taken)
        return DoublyRobustEstimator(log, predicted, self.reward_range, clip, self.possible, known)

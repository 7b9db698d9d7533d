"""Puts each part of a log in the terms of the whole: its actions, range and reward model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from attrs import evolve, frozen

from reductions.core import Array, PartialLabel
from reductions.core.checks import is_finite
from reductions.data import Candidates
from reductions.data.labels import as_labels
from reductions.data.logs import as_feedback, has_masks, is_continuous, lacks_propensities
from reductions.data.partitions import Part, Partitions, Sums
from reductions.data.summaries import (
    Drawn,
    Witnesses,
    ends,
    firsts,
    random_keys,
    stacked,
    taken,
    telling_rows,
)
from reductions.data.survey import encoder_for, survey
from reductions.estimators.base import seed_from
from reductions.estimators.partitions import NeedsAllRows, weights_of
from reductions.evaluation.decisions import (
    Decisions,
    answers_of,
    is_table,
    order_of_masks,
    read_policies,
)
from reductions.evaluation.doubly_robust import DoublyRobustEstimator
from reductions.evaluation.logged import actions_of, logged_problem
from reductions.evaluation.partitions.rewards import Logged, RewardModel, learner_for
from reductions.evaluation.predicted_rewards import (
    GivenRewards,
)
from reductions.evaluation.spaces import Space, space_of

T = TypeVar("T")

_SAMPLE_ROWS = 10_000
_SAMPLE_CELLS = 2**19


class Options(NamedTuple):
    """Those of `evaluate`."""

    method: str
    reward_model: Any
    clip: float | None
    range_of: Callable[[PartialLabel], tuple[float, float]]
    """Gives the range of a log's rewards. If one was stated, it checks them against that."""
    is_range_stated: bool
    actions: Any
    random_state: Any
    bandwidth: float | None

    @property
    def models_rewards(self) -> bool:
        return self.method in ("dr", "dm") and not is_finite(self.reward_model)


def first_look(policies: Mapping[str, Any], options: Options, part: Part) -> Sums:
    """What `PartitionedLog.of` needs of a part."""
    log, weight = as_feedback(part.y), weights_of(part)
    if lacks_propensities(log):
        raise NeedsAllRows("estimating propensities")
    if "group" in (log.dtype.names or ()):
        raise NeedsAllRows("a log with groups, which may span partitions,")
    if isinstance(part.X, Candidates):
        raise NeedsAllRows("evaluating a choice among candidates")
    if options.models_rewards:
        learner_for(options.reward_model)
    answers = [
        _plain(answers_of(policy, name, part.X, len(log), None, np.zeros(0)), log, name)
        for name, policy in _policies_of(policies, part).items()
    ]
    # A sample serves where a rough figure will do, such as a median.
    size = min(_SAMPLE_ROWS, 1 + _SAMPLE_CELLS // min(part.X.shape[1], 1024))
    keys = random_keys(len(log), part.number) + (weight == 0)
    X = part.X if options.models_rewards else np.zeros((len(log), 1))
    return Sums(
        witnesses=Witnesses.of(_telling, part.y, weight, *answers),
        sample=Drawn.of(size, keys, X, part.y, weight, _draws(part)),
        features=survey(part) if options.models_rewards else None,
    )


def _draws(part: Part) -> Array:
    return random_keys(part.X.shape[0], part.number, 1)


def _policies_of(policies: Mapping[str, Any], part: Part) -> dict[str, Any]:
    return {name: part.others.get(name, policy) for name, policy in policies.items()}


def _plain(answers: Any, log: Array, name: str) -> Any:
    if is_table(answers):
        return answers
    return np.asarray(answers) if is_continuous(log) else as_labels(answers, f"the {name}'s action")


def _telling(y: Any, weight: Array, *answers: Any) -> Array:
    log, counted = as_feedback(y), np.flatnonzero(weight)
    rows = [telling_rows(log), counted[telling_rows(log[counted])] if len(counted) else counted]
    rows += [(ends if is_continuous(log) else firsts)(a) for a in answers if not is_table(a)]
    return np.concatenate(rows)


class Rows(NamedTuple):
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
    """A log that is read part by part, with what a first pass showed of all of it."""

    data: Partitions
    terms: Terms
    rows: int
    heaviest: float
    """The largest of `Rows.mass`."""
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
            found["witnesses"].tables,
            found["sample"].tables,
        )
        labels = _labels(policies, answers, y, drawn[0], options.actions)
        outline, _ = _space(np.zeros((len(weight), 1)), y, weight, labels, options.bandwidth)
        # A reward outside a stated range is found later, where its row is known.
        bounds = options.range_of(
            outline.log.take(np.arange(0)) if options.is_range_stated else outline.log
        )
        unit = found["mass"] / found["rows"]
        terms = Terms(policies, options, labels, outline.taken, bounds, unit)
        sample = Logged(_space(X, drawn[0], drawn[1], labels, options.bandwidth)[0].log, X, draws)
        if options.models_rewards:
            learner, seed = learner_for(options.reward_model), seed_from(options.random_state)
            encoder = encoder_for(
                data, found["features"], scaled=False, takes_sparse=learner.takes_sparse
            )
            model = RewardModel.untrained(encoder, outline, sample, seed)

            def total(function: Callable[[Logged, int], Any]) -> Any:
                return data.total(partial(terms.put_log, function))

            terms = evolve(terms, model=model.trained(learner, total, sample))
        estimator = terms.estimator(sample)
        return cls(data, terms, found["rows"], found["weights"].high / unit, outline, estimator)

    def total(self, function: Callable[[Rows], T]) -> T:
        """One pass."""
        return cast(T, self.data.total(partial(self.terms.put, function)))


def _labels(
    policies: Mapping[str, Any], answers: list[Any], y: Any, sample: Any, actions: Any
) -> Array:
    """The actions, as `read_policies` would find them in the whole log."""
    log = as_feedback(stacked([y, sample]))  # How many rows there are to an action matters too.
    if has_masks(log):
        return actions_of(None, log, order_of_masks(policies, log) if actions is None else actions)
    rows = np.arange(len(log)).clip(max=len(answers[0]) - 1)
    given = {name: taken(each, rows) for name, each in zip(policies, answers, strict=True)}
    return read_policies(given, None, log, actions)[1]


def _space(X: Any, y: Any, weight: Array, labels: Array, bandwidth: Any) -> tuple[Space, Any]:
    problem = logged_problem(X, as_feedback(y), labels, weight, None)
    return space_of(problem.take(weight > 0), bandwidth), problem


@frozen(eq=False)
class Terms:
    """What all the parts of a log have in common."""

    policies: Mapping[str, Any]
    options: Options
    labels: Array
    taken: Array
    reward_range: tuple[float, float]
    unit: float
    """The mean weight of a row."""
    model: RewardModel | None = None

    @property
    def possible(self) -> tuple[float, float]:
        return self.reward_range if self.options.is_range_stated else (-np.inf, np.inf)

    def put(self, function: Callable[[Rows], Any], part: Part) -> Any:
        if not (counts := (weight := weights_of(part)) > 0).any():
            return None
        space, problem = _space(part.X, part.y, weight, self.labels, self.options.bandwidth)
        self.options.range_of(problem)
        policies = _policies_of(self.policies, part)
        given = read_policies(policies, part.X, as_feedback(part.y), self.labels)[0]
        decisions = space.counted(given, counts)
        estimator = self.estimator(Logged(space.log, part.X, _draws(part)))
        return function(Rows(estimator, weight[counts] / self.unit, space, decisions))

    def put_log(self, function: Callable[[Logged, int], Any], part: Part) -> Any:
        if not (weight := weights_of(part)).any():
            return None
        log = _space(part.X, part.y, weight, self.labels, self.options.bandwidth)[0].log
        log = evolve(log, mass=weight[weight > 0] / self.unit)
        return function(Logged(log, part.X, _draws(part)), part.number)

    def estimator(self, rows: Logged) -> DoublyRobustEstimator:
        """For some rows. Self-normalising takes sums over all of them, so here it predicts 0."""
        log, options = rows.log, self.options
        constant = options.reward_model if options.method in ("dr", "dm") else 0.0
        predicted = self.model.of(rows) if self.model else GivenRewards.constant(log, constant)
        clip, known = self.options.clip or np.inf, _Taken(log, self.taken)
        return DoublyRobustEstimator(log, predicted, self.reward_range, clip, self.possible, known)

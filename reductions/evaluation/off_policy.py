"""Off-policy evaluation: what a policy would have earned, from a log that another one made."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import InputError, Oracle, as_incremental, random_seed
from reductions.core.checks import is_finite, require
from reductions.data.dask_partitions import as_partitions
from reductions.data.encoder import Encoder, encodable
from reductions.data.features import as_features
from reductions.data.outcomes import keys_of
from reductions.data.partitions import Batch, NeedsAllRows, Partitions
from reductions.data.summaries import First, Sums
from reductions.evaluation.decisions import Always, answers_of, hashed_for, require_held_out
from reductions.evaluation.estimator import Estimator, range_of
from reductions.evaluation.log import Log, Narrowing, survey, unchanged
from reductions.evaluation.periods import check_periods, periods_of
from reductions.evaluation.report import METHODS, assess, assess_period
from reductions.evaluation.reward_model import given_rewards, modelled_rewards
from reductions.evaluation.spaces import LoggedOutcomes, fitted_outcomes, logged_outcomes
from reductions.evaluation.supervised import measure
from reductions.plugins.learners import as_oracle


def evaluate(
    policy: Any,
    X: Any,
    y: Any,
    method: str = "dr",
    *,
    baseline: Any = None,
    reward_model: Any = "ridge",
    clip: float | None = None,
    reward_range: tuple[float, float] | None = None,
    actions: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    bandwidth: float | None = None,
    periods: int | str | None = None,
) -> Any:
    """Estimate a policy's mean reward on logged rows that it was not fitted on.

    Args:
        policy: A fitted estimator, an action for each row, one action for all rows, or a table of
            probabilities with a column for each of ``actions`` or, among candidates, each slot. A
            fitted estimator chooses among what each row of the log allowed. For slates, a table
            has an action for each slot, and a flat list is one slate for all rows.
        X: The features or `Candidates`, or ``None`` if nothing needs them. Dask frames and
            arrays are read partition by partition.
        y: The log, from `feedback`. Or classes, costs or label sets, for a model of those.
        method: ``"dr"`` (doubly robust), ``"ips"`` (inverse propensity), ``"snips"``
            (self-normalised) or ``"dm"`` (the direct method).
        baseline: Another policy, in any of the same forms, to give the paired lift over.
        reward_model: A base learner to cross-fit, a number, or a table of predicted rewards.
        clip: The largest importance weight allowed. By default nothing is clipped.
        reward_range: The least and the most that a reward can be. By default, as seen in the log.
        actions: The labels of a table's columns. By default a frame's own, or those logged, sorted.
        sample_weight: How much each row counts.
        random_state: Seeds the folds.
        bandwidth: For a continuous action, how far from the policy's own a logged one may be and
            still count. By default a fitted policy's ``bandwidth_``, or a twentieth of the range.
        periods: The value is an average over the log. This adds one for each ``"day"``,
            ``"week"``, ``"month"`` or ``"year"`` of the log's ``time``, or for so many periods of
            about equal size. Without a time, those follow the order of the rows.

    Returns:
        An `Evaluation` for a log, and otherwise `Scores`.

    Example:
        >>> import reductions as rd
        >>> y = rd.feedback(["a", "b"] * 200, [1, 0, 1, 1] * 100, propensity=0.5)
        >>> result = rd.evaluate("a", None, y, "ips", baseline="b")
        >>> lift = result.lift_over_baseline
        >>> round(result.value, 3), round(lift.value, 3), lift.significant
        (1.0, 0.5, True)
    """
    options = Options(method, reward_model, clip, reward_range, actions, random_state, bandwidth)
    return evolve(options, periods=periods).evaluate(policy, X, y, baseline, sample_weight)


@frozen(eq=False)
class Options:
    """Those of `evaluate`."""

    method: str = "dr"
    reward_model: Any = "ridge"
    clip: float | None = None
    reward_range: Any = None
    actions: Any = None
    random_state: Any = 0
    bandwidth: float | None = None
    periods: Any = None
    is_score: bool = False
    """A search may score training rows, and must smooth all its policies alike."""

    def __attrs_post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"method must be one of {list(METHODS)}, not {self.method!r}")
        if self.clip is not None and not (is_finite(self.clip) and self.clip >= 1):
            raise InputError(f"clip is the largest weight allowed, at least 1, not {self.clip!r}")
        check_periods(self.periods)
        ends = (0, 1) if self.reward_range is None else self.reward_range
        if not (np.shape(ends) == (2,) and all(map(is_finite, ends)) and ends[0] < ends[1]):
            raise InputError(f"reward_range must be two numbers, the lower first, not {ends!r}")

    def evaluate(self, policy: Any, X: Any, y: Any, baseline: Any, sample_weight: Any) -> Any:
        policies = {"policy": policy} | ({} if baseline is None else {"baseline": baseline})
        if X is None and any(hasattr(each, "predict") for each in policies.values()):
            raise InputError("X is needed to run a fitted policy")
        kinds: list[Any] = [logged_outcomes(None, y), *fitted_outcomes([policy])]
        for kind in [each for each in kinds if each and each.is_log][:1]:
            policies = {n: Always(e) if kind.is_one_action(e) else e for n, e in policies.items()}
        given = policies | {"reward_model": self.reward_model}
        by_row = {name: each for name, each in given.items() if has_rows(each)}
        rows = as_partitions(X, y, sample_weight, **by_row)
        for own in fitted_outcomes([policy]):
            if self.bandwidth is None:
                self = evolve(self, bandwidth=own.bandwidth_for(is_shared=self.is_score))
            # A classifier may serve as a policy.
            is_log = own.chains and logged_outcomes(None, rows.whole.y if rows.whole else y)
            if not (is_log or own.is_log):
                if baseline is not None or self.periods is not None:
                    own.require_log("a report by period" if baseline is None else "a baseline")
                return measure(policy, rows)
        # What has a value for each row now comes with the batches.
        policies = {name: None if name in by_row else each for name, each in policies.items()}
        posed = self.posed(rows, policies)
        result = assess(posed.estimator(), policies)
        if self.periods is None:
            return result
        periods = (
            assess_period(name, posed.estimator(narrow), policies)
            for name, narrow in periods_of(posed.survey, self.periods, posed.time_type)
        )
        return evolve(result, periods=tuple(periods))

    def posed(self, rows: Partitions, policies: Mapping[str, Any], taken: Any = None) -> PosedLog:
        """Read a log, and run the ``policies`` on it, unless its batches have their answers.

        Any actions that are ``taken`` by policies to come get room too.
        """
        model: Any = self.reward_model if self.method in ("dr", "dm") else 0.0
        encoder = None
        if isinstance(model, str) or hasattr(model, "fit") or hasattr(model, "train"):
            if not (as_incremental(model := as_oracle(model)).has_statistics or rows.whole):
                raise NeedsAllRows(f"the reward model {self.reward_model!r}")
            encoder = Encoder(needs_scaling=True, takes_sparse=model.takes_sparse)
        steps = _Steps(evolve(self, reward_model=None), policies, bool(rows.whole), encoder)
        rows, seed = rows.map(steps.read, keep=True), random_seed(self.random_state)
        if not (found := rows.total(steps.survey)):
            raise InputError("the log has no rows")
        for name, policy in policies.items():
            require_held_out(policy, found["hashed"].get(name), name)
        outcomes = found["outcomes"].value.learned(found["summary"])
        more = found["taken"] if taken is None else outcomes.taken_by(taken, "policy")
        outcomes = outcomes.including(more)
        rows = evolve(rows, schema=None).map(partial(steps.decided, outcomes))
        if encoder:
            encoder, rows = encoder.learned(rows, found["features"])
        rows = rows.map(partial(_posed, outcomes, encoder, seed), keep=True)
        return PosedLog(self, outcomes, rows, found["log"], found["time_type"].value, model, seed)


@frozen(eq=False)
class PosedLog:
    """A log whose batches have their problem as ``y``, and the policies' decisions."""

    options: Options
    outcomes: LoggedOutcomes
    rows: Partitions
    survey: Sums
    time_type: Any
    model: Any
    """Of the rewards: an oracle, a number, or a table that comes with the batches."""
    seed: int

    def estimator(self, narrow: Narrowing = unchanged) -> Estimator:
        """For all the rows, or for those that are left by ``narrow``."""
        options, outcomes, model, found = self.options, self.outcomes, self.model, self.survey
        if narrow is not unchanged:
            found = self.rows.total(partial(_narrowed_survey, outcomes, narrow))
        log = Log.of(self.rows, found, outcomes, self.seed, options.bandwidth, narrow)
        if is_learned := isinstance(model, Oracle):
            predicted = modelled_rewards(outcomes, log, model, self.seed)
        else:
            predicted = given_rewards(None if has_rows(model) else model)
        bounds = range_of(self.survey["rewards"])
        if is_stated := options.reward_range is not None:
            bounds = outcomes.earned_range(*map(float, options.reward_range))
        clip = options.clip or np.inf
        return Estimator.of(log, predicted, bounds, options.method, clip, is_stated or is_learned)


def _narrowed_survey(outcomes: LoggedOutcomes, narrow: Narrowing, batch: Batch) -> Sums:
    log = narrow(batch).y
    return survey(outcomes, log.columns, log.mass, batch.number)


def has_rows(given: Any) -> bool:
    return hasattr(given, "__len__") and not (np.isscalar(given) or hasattr(given, "predict"))


def _checked(batch: Batch, actions: Any, policies: Iterable[Any]) -> tuple[LoggedOutcomes, Batch]:
    """Outcomes that have met no rows, and the batch as they read it."""
    X, known = None if batch.X is None else as_features(batch.X), fitted_outcomes(policies)
    if (outcomes := logged_outcomes(X, batch.y, known)) is None:
        raise InputError("y must be logged feedback: rd.feedback(action, reward, propensity)")
    if not len(y := outcomes.read(batch.y)):
        raise InputError("the log has no rows")
    if X is None and (needs := outcomes.obstacle(y)):
        raise InputError(f"X is needed for {needs}")
    if X is not None and X.shape[0] != len(y):
        raise InputError(f"X has {X.shape[0]} rows, but y has {len(y)}")
    batch = evolve(batch, X=np.zeros((len(y), 1)) if X is None else batch.X, y=y)
    return outcomes.unfitted(y, actions, known), batch


def whole_log(batch: Batch, actions: Any = None, policies: Iterable[Any] = ()) -> tuple[Any, Batch]:
    """The outcomes of a log in memory, and its rows, checked."""
    outcomes, batch = _checked(batch, actions, policies)
    summary = outcomes.summary(as_features(batch.X), batch.y) + Sums(rows=len(batch))
    return outcomes.learned(summary), batch


@frozen(eq=False)
class _Steps:
    """What is done to each batch. One may bring a policy's answers, and its ``hashed`` rows."""

    options: Options
    policies: Mapping[str, Any]
    is_whole: bool
    encoder: Encoder | None

    def read(self, batch: Batch) -> Batch:
        """With each policy's answers, unless those must wait until a mask can be read."""
        outcomes, batch = _checked(batch, self.options.actions, self.policies.values())
        if not self.is_whole and (obstacle := outcomes.obstacle(batch.y)):
            raise NeedsAllRows(obstacle)
        if self.options.reward_range is not None:
            (low, high), reward = self.options.reward_range, batch.y["reward"]
            inside = (((low <= reward) & (reward <= high)).T | (batch.weights == 0)).T
            require(inside, reward, "the reward", f"reward_range is {low:g} to {high:g}")
        is_masked = "allowed" in keys_of(batch.y)
        answers = {} if is_masked else self._answers(batch, outcomes.mask(batch.y))
        return evolve(batch, others={**batch.others, **answers, "outcomes": outcomes})

    def survey(self, batch: Batch) -> Sums:
        outcomes, X, taken = batch.others["outcomes"], as_features(batch.X), Sums()
        for name in () if "allowed" in keys_of(batch.y) else self.policies:
            taken += outcomes.taken_by(batch.others[name], name)
        hashed = Sums(batch.others.get("hashed", {}))
        for name in () if self.options.is_score else self.policies.keys() - hashed.keys():
            hashed[name] = hashed_for(self.policies[name], batch)
        return Sums(
            outcomes=First(outcomes),
            summary=outcomes.summary(X, batch.y) + Sums(rows=len(batch)),
            taken=taken,
            time_type=First(batch.y["time"].dtype if "time" in keys_of(batch.y) else None),
            log=survey(outcomes, outcomes.columns(batch.y), batch.weights, batch.number),
            features=self.encoder and self.encoder.survey(encodable(X)),
            hashed=hashed,
        )

    def decided(self, outcomes: LoggedOutcomes, batch: Batch) -> Batch:
        X, given = (
            as_features(batch.X),
            self._answers(batch, outcomes.mask(batch.y), outcomes.classes),
        )
        policies = {
            name: outcomes.decisions(each, name, X, batch.y) for name, each in given.items()
        }
        others = {"policies": policies, "table": batch.others.get("reward_model")}
        return evolve(batch, X=encodable(X) if self.encoder else X, others=others)

    def _answers(self, batch: Batch, *mask: Any) -> dict[str, Any]:
        given = ((name, batch.others.get(name, each)) for name, each in self.policies.items())
        return {name: answers_of(each, name, batch, *mask) for name, each in given}


def _posed(outcomes: Any, encoder: Any, seed: int, batch: Batch) -> Batch:
    X, table = encoder.transform(batch.X) if encoder else batch.X, batch.others["table"]
    problem = outcomes.weighted(outcomes.problem(X, batch.y, seed), batch.weights)
    if table is not None and len(table := outcomes.reward_table(table, problem)) != len(batch):
        raise InputError(f"the log has {len(batch)} rows, but reward_model has {len(table)}")
    return Batch(X, problem, where=batch.where, others={**batch.others, "table": table})


def policy_scorer(method: str = "dr", *, pessimistic: bool = False, **options: Any) -> Any:
    """Make a ``scoring=`` for scikit-learn's searches.

    Args:
        method: As in `evaluate`.
        pessimistic: Whether to score by the low end of the interval, rather than by the value.
        **options: Those of `evaluate` that are not about a baseline or rows. Every policy gets the
            same ``bandwidth``, by default a twentieth of the range.

    Returns:
        A function of a fitted policy, ``X`` and ``y``.
    """
    return partial(_score, Options(method, **options, is_score=True), pessimistic)


def _score(
    options: Options, is_low: bool, policy: Any, X: Any, y: Any, sample_weight: Any = None
) -> float:
    result = options.evaluate(policy, X, y, None, sample_weight)
    return float(result.interval[0] if is_low else result.value)

"""Off-policy evaluation: what a policy would have earned, from a log that another one made."""

from collections.abc import Iterable, Iterator
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from reductions.core import InputError, random_seed, take_rows
from reductions.core.checks import is_finite
from reductions.data.dask_partitions import as_partitions
from reductions.data.encoder import standardised
from reductions.data.features import as_features
from reductions.data.partitions import Batch, Partitions
from reductions.data.summaries import Seen
from reductions.evaluation.decisions import answers_of
from reductions.evaluation.doubly_robust import DoublyRobustEstimator
from reductions.evaluation.partitions.estimator import evaluate_in_passes
from reductions.evaluation.partitions.log import Options
from reductions.evaluation.predicted_rewards import GivenRewards, Rewards, modelled_rewards
from reductions.evaluation.report import METHODS, Evaluation, assess
from reductions.evaluation.spaces import LoggedOutcomes, Space, fitted_outcomes, logged_outcomes
from reductions.evaluation.supervised import measure
from reductions.evaluation.warnings import about_training_rows, training_rows_in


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
) -> Any:
    """Estimate a policy's mean reward on logged rows that it was not fitted on.

    Args:
        policy: A fitted estimator, an action for each row, one action for all rows, or a table of
            probabilities with a column for each of ``actions`` or, among candidates, each slot. A
            fitted estimator chooses among what each row of the log allowed.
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
    _check_settings(method, clip)
    policies = {"policy": policy} | ({} if baseline is None else {"baseline": baseline})
    if X is None and any(hasattr(each, "predict") for each in policies.values()):
        raise InputError("X is needed to run a fitted policy")
    by_row = {name: each for name, each in policies.items() if _has_rows(each)}
    rows, fitted = as_partitions(X, y, sample_weight, **by_row), fitted_outcomes([policy])
    is_log = logged_outcomes(None, rows.whole.y if rows.whole else y) is not None
    for own in fitted:
        if isinstance(own, LoggedOutcomes):
            bandwidth = own.bandwidth_for(is_shared=False) if bandwidth is None else bandwidth
        elif not is_log or not own.chains:  # A classifier may serve as a policy.
            if baseline is not None:
                raise InputError("a baseline is only for logged feedback")
            return measure(policy, rows)
    options = Options(method, reward_model, clip, reward_range, actions, random_state, bandwidth)
    if rows.whole:
        return rows.total(partial(_evaluate_whole, policies, options))
    # What has a value for each row now comes with the batches.
    return evaluate_in_passes(policies | dict.fromkeys(by_row), rows, options)


def _has_rows(given: Any) -> bool:
    return hasattr(given, "__len__") and not (np.isscalar(given) or hasattr(given, "predict"))


def _evaluate_whole(policies: dict[str, Any], options: Options, batch: Batch) -> Evaluation:
    policies = {name: batch.others.get(name, each) for name, each in policies.items()}
    outcomes, rows = read_log(batch, options.actions, policies.values())
    X, log = batch.X, rows.y
    mask, labels = outcomes.mask(log), outcomes.classes
    given = {name: answers_of(p, name, X, len(log), mask, labels) for name, p in policies.items()}
    decisions, outcomes = outcomes.decisions(given, X, log)
    estimator = estimator_for(outcomes, rows, options)
    decisions = estimator.space.counted(decisions, rows.weights > 0)
    asked = evolve(rows, X=X)
    notes = [note for name, each in policies.items() for note in flattery(each, asked, name)]
    notes += outcomes.summary(rows.X, log).get("doubts", Seen(())).values
    return assess(estimator, decisions["policy"], options.method, notes, decisions.get("baseline"))


def read_log(batch: Batch, actions: Any, policies: Iterable[Any]) -> tuple[LoggedOutcomes, Batch]:
    """The outcomes of a log in memory, and its rows, checked. Without ``X``, those have zeros."""
    X = None if batch.X is None else as_features(batch.X)
    if (outcomes := logged_outcomes(X, batch.y)) is None:
        raise InputError("y must be logged feedback: rd.feedback(action, reward, propensity)")
    if not len(log := outcomes.read(batch.y)):
        raise InputError("the log has no rows")
    if X is None and (needs := outcomes.obstacle(log)):
        raise InputError(f"X is needed for {needs}")
    if X is not None and X.shape[0] != len(log):
        raise InputError(f"X has {X.shape[0]} rows, but y has {len(log)}")
    rows = evolve(batch, X=np.zeros((len(log), 1)) if X is None else X, y=log)
    if not rows.weights.any():
        raise InputError("every sample weight is zero")
    return outcomes.for_log(rows.X, log, actions, fitted_outcomes(policies)), rows


def flattery(policy: Any, rows: Batch, name: str) -> Iterator[str]:
    """A warning, if the policy was fitted on some of these rows, whose ``y`` has been read."""
    return about_training_rows(Partitions([rows]), policy, training_rows_in(rows, policy), name)


def estimator_for(outcomes: LoggedOutcomes, rows: Batch, options: Options) -> DoublyRobustEstimator:
    """The estimator that the options ask for, on the rows whose weight is above 0."""
    seed, method, weight = random_seed(options.random_state), options.method, rows.weights
    problem: Any = outcomes.weighted(outcomes.problem(rows.X, rows.y, seed), weight / weight.sum())
    if method in ("dr", "dm") and _is_learner(options.reward_model):
        problem = evolve(problem, X=standardised(rows.X))
    bounds = options.range_of(problem)
    space = outcomes.space(problem.take(weight > 0), options.bandwidth)
    model = 0.0 if method == "ips" else options.reward_model
    predicted = None if method == "snips" else _predicted_rewards(model, outcomes, space, seed)
    possible = (-np.inf, np.inf) if options.reward_range is None else bounds
    return DoublyRobustEstimator(
        space.log, predicted, bounds, options.clip or np.inf, possible, space
    )


def policy_scorer(method: str = "dr", *, pessimistic: bool = False, **options: Any) -> Any:
    """Make a ``scoring=`` for scikit-learn's searches.

    Args:
        method: As in `evaluate`.
        pessimistic: Whether to score by the low end of the interval, rather than by the value.
        **options: Any others of `evaluate`. Every policy gets the same ``bandwidth``, by default a
            twentieth of the range.

    Returns:
        A function of a fitted policy, ``X`` and ``y``.
    """
    signature(evaluate).bind(None, None, None, **options)  # A search would hide a typo as NaN.
    _check_settings(method, options.get("clip"))
    return _Scorer(method, pessimistic, options)


@frozen
class _Scorer:
    method: str
    pessimistic: bool
    options: dict[str, Any] = field(hash=False)

    def __call__(self, policy: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        options = dict(self.options)
        for own in fitted_outcomes([policy]):  # Or a search would favour narrow windows.
            if isinstance(own, LoggedOutcomes) and options.get("bandwidth") is None:
                options["bandwidth"] = own.bandwidth_for(is_shared=True)
        result = evaluate(policy, X, y, self.method, sample_weight=sample_weight, **options)
        return float(result.interval[0] if self.pessimistic else result.value)


def _check_settings(method: str, clip: Any) -> None:
    if method not in METHODS:
        raise InputError(f"method must be one of {list(METHODS)}, not {method!r}")
    if clip is not None and not (is_finite(clip) and clip >= 1):
        raise InputError(f"clip is the largest weight allowed, at least 1, not {clip!r}")


def _is_learner(model: Any) -> bool:
    return isinstance(model, str) or hasattr(model, "fit") or hasattr(model, "train")


def _predicted_rewards(model: Any, outcomes: LoggedOutcomes, space: Space, seed: int) -> Rewards:
    log = space.log
    if _is_learner(model):
        return modelled_rewards(space, seed, model)
    if is_finite(model):
        return GivenRewards.constant(log, model)
    predicted = outcomes.reward_table(model, log)
    if len(predicted) != (rows := log.X.shape[0]):
        raise InputError(f"the log has {rows} rows, but reward_model has {len(predicted)}")
    return GivenRewards(take_rows(predicted, log.rows))

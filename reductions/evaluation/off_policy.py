"""Off-policy evaluation: what a policy would have earned, from a log that another one made."""

from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from reductions.core import Array, InputError, PartialLabel, take_rows
from reductions.core.checks import is_finite, numbers, require
from reductions.data import Candidates
from reductions.data.dask_partitions import is_partitioned
from reductions.data.encoder import standardised
from reductions.data.features import as_features
from reductions.data.labels import in_column_order
from reductions.data.logs import as_feedback, is_feedback, lacks_propensities
from reductions.data.targets import unpacked
from reductions.estimators.base import seed_from
from reductions.estimators.nested import unwrap
from reductions.evaluation.decisions import by_slot, read_policies
from reductions.evaluation.doubly_robust import DoublyRobustEstimator, range_of
from reductions.evaluation.log_checks import about_leaks
from reductions.evaluation.logged import logged_problem
from reductions.evaluation.partitions.log import Options
from reductions.evaluation.partitions.passes import evaluate_in_passes
from reductions.evaluation.predicted_rewards import GivenRewards, Rewards, modelled_rewards
from reductions.evaluation.report import METHODS, assess
from reductions.evaluation.spaces import USUAL_BANDWIDTH, Space, space_of
from reductions.evaluation.supervised import has_measures, measure
from reductions.evaluation.warnings import about_training_rows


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
    if bandwidth is None and hasattr(policy, "fit"):
        bandwidth = getattr(unwrap(policy)[1], "bandwidth_", None)
    if is_partitioned(X, y):
        ranges = partial(_range, reward_range), reward_range is not None
        options = Options(method, reward_model, clip, *ranges, actions, random_state, bandwidth)
        return evaluate_in_passes(policies, X, y, sample_weight, options)
    y, sample_weight = unpacked(y, sample_weight)
    if not is_feedback(y) and has_measures(policy):
        if baseline is not None:
            raise InputError("a baseline is only for logged feedback")
        return measure(policy, X, y, sample_weight)
    log = checked_log(X, y, needs_features=any(hasattr(p, "predict") for p in policies.values()))
    decisions, labels = read_policies(policies, X, log, actions)
    estimator = estimator_for(
        X,
        log,
        labels,
        method,
        reward_model,
        clip,
        reward_range,
        sample_weight,
        random_state,
        bandwidth,
    )
    counts = np.isin(np.arange(len(log)), estimator.log.rows)
    decisions = estimator.space.counted(decisions, counts)
    notes = [
        note for name, each in policies.items() for note in about_training_rows(each, X, log, name)
    ]
    notes += about_leaks(X, log) if isinstance(X, Candidates) else ()
    return assess(estimator, decisions["policy"], method, notes, decisions.get("baseline"))


def checked_log(X: Any, y: Any, needs_features: bool) -> Array:
    log = as_feedback(y)
    if not len(log):
        raise InputError("the log has no rows")
    if X is None and (needs_features or lacks_propensities(log)):
        raise InputError("X is needed to run a fitted policy, and to estimate propensities")
    if X is not None and (rows := as_features(X).shape[0]) != len(log):
        raise InputError(f"X has {rows} rows, but y has {len(log)}")
    return log


def estimator_for(
    X: Any,
    log: Array,
    labels: Array,
    method: str = "dr",
    reward_model: Any = "ridge",
    clip: float | None = None,
    reward_range: tuple[float, float] | None = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    bandwidth: float | None = None,
) -> DoublyRobustEstimator:
    """The estimator that `evaluate`'s options ask for, on the rows whose weight is above 0."""
    seed = seed_from(random_state)
    features = np.zeros((len(log), 1)) if X is None else as_features(X)
    problem = logged_problem(features, log, labels, sample_weight, random_state)
    if method in ("dr", "dm") and _is_learner(reward_model):
        problem = evolve(problem, X=standardised(features))
    bounds = _range(reward_range, problem)
    space = space_of(problem.take(problem.mass > 0), bandwidth)
    model = 0.0 if method == "ips" else reward_model
    predicted = None if method == "snips" else _predicted_rewards(model, space, labels, seed)
    possible = (-np.inf, np.inf) if reward_range is None else bounds
    return DoublyRobustEstimator(space.log, predicted, bounds, clip or np.inf, possible, space)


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
        limits = getattr(unwrap(policy)[1], "action_range_", None) if hasattr(policy, "fit") else ()
        if limits and options.get("bandwidth") is None:  # Or a search would favour narrow windows.
            options["bandwidth"] = USUAL_BANDWIDTH * (limits[1] - limits[0])
        result = evaluate(policy, X, y, self.method, sample_weight=sample_weight, **options)
        return float(result.interval[0] if self.pessimistic else result.value)


def _check_settings(method: str, clip: Any) -> None:
    if method not in METHODS:
        raise InputError(f"method must be one of {list(METHODS)}, not {method!r}")
    if clip is not None and not (is_finite(clip) and clip >= 1):
        raise InputError(f"clip is the largest weight allowed, at least 1, not {clip!r}")


def _is_learner(model: Any) -> bool:
    return isinstance(model, str) or hasattr(model, "fit") or hasattr(model, "train")


def _predicted_rewards(model: Any, space: Space, labels: Array, seed: int) -> Rewards:
    log = space.log
    if _is_learner(model):
        return modelled_rewards(log, seed, model)
    if is_finite(model):
        return GivenRewards.constant(log, model)
    if space.bandwidth is not None:
        raise InputError("for a continuous action, reward_model is a learner or a number")
    if isinstance(log.X, Candidates) and np.ndim(model) == 2 and len(model) == len(log.X):
        labels, model = np.arange(log.k), by_slot(model, log.X, "reward_model")[:, : log.k]
        model = np.where(np.arange(model.shape[1]) < log.X.sizes[:, None], model, 0)  # Not padding.
    predicted = numbers(in_column_order(model, labels, "reward_model"), "the predicted reward")
    if len(predicted) != (rows := log.X.shape[0]):
        raise InputError(f"the log has {rows} rows, but reward_model has {len(predicted)}")
    return GivenRewards(take_rows(predicted, log.rows))


def _range(declared: Any, log: PartialLabel) -> tuple[float, float]:
    if declared is None:
        return range_of(log.reward[log.mass > 0])
    if np.shape(declared) != (2,) or not all(map(is_finite, declared)) or np.diff(declared) <= 0:
        raise InputError(f"reward_range must be two numbers, the lower first, not {declared!r}")
    low, high = map(float, declared)
    inside = ((low <= log.reward) & (log.reward <= high)) | (log.mass == 0)
    require(inside, log.reward, "the reward", f"reward_range is {low:g} to {high:g}")
    return low, high

"""Off-policy evaluation: what a policy would have earned, from a log that another one made."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from reductions.core import InputError, as_incremental, random_seed
from reductions.core.checks import is_finite, require
from reductions.data.dask_partitions import as_partitions
from reductions.data.encoder import Encoder, encodable
from reductions.data.features import as_features
from reductions.data.outcomes import keys_of
from reductions.data.partitions import Batch, NeedsAllRows, Partitions
from reductions.data.summaries import First, Sums
from reductions.evaluation.decisions import answers_of, hashed_for, require_held_out
from reductions.evaluation.estimator import Estimator, range_of
from reductions.evaluation.log import Log, survey
from reductions.evaluation.report import METHODS, assess
from reductions.evaluation.reward_model import RewardModel, given_rewards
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
    options = Options(method, reward_model, clip, reward_range, actions, random_state, bandwidth)
    return _evaluate(policy, X, y, options, baseline, sample_weight)


class Options(NamedTuple):
    """Those of `evaluate`."""

    method: str = "dr"
    reward_model: Any = "ridge"
    clip: float | None = None
    reward_range: Any = None
    actions: Any = None
    random_state: Any = 0
    bandwidth: float | None = None
    is_held_out: bool = True
    """Whether a fitted policy's own training rows are refused."""

    def checked(self) -> "Options":
        """With the reward model that the method uses, as an oracle if it is to be learned."""
        if self.method not in METHODS:
            raise InputError(f"method must be one of {list(METHODS)}, not {self.method!r}")
        if self.clip is not None and not (is_finite(self.clip) and self.clip >= 1):
            raise InputError(f"clip is the largest weight allowed, at least 1, not {self.clip!r}")
        if (ends := self.reward_range) is not None and not (
            np.shape(ends) == (2,) and all(map(is_finite, ends)) and ends[0] < ends[1]
        ):
            raise InputError(f"reward_range must be two numbers, the lower first, not {ends!r}")
        model = self.reward_model if self.method in ("dr", "dm") else 0.0
        is_learner = isinstance(model, str) or hasattr(model, "fit") or hasattr(model, "train")
        return self._replace(reward_model=as_oracle(model) if is_learner else model)


def _evaluate(
    policy: Any, X: Any, y: Any, options: Options, baseline: Any = None, sample_weight: Any = None
) -> Any:
    policies = {"policy": policy} | ({} if baseline is None else {"baseline": baseline})
    if X is None and any(hasattr(each, "predict") for each in policies.values()):
        raise InputError("X is needed to run a fitted policy")
    given = policies | {"reward_model": options.checked().reward_model}
    by_row = {name: each for name, each in given.items() if _has_rows(each)}
    rows = as_partitions(X, y, sample_weight, **by_row)
    for own in fitted_outcomes([policy]):
        if isinstance(own, LoggedOutcomes):
            if options.bandwidth is None:  # Or a search would favour narrow windows.
                options = options._replace(bandwidth=own.bandwidth_for(not options.is_held_out))
        # A classifier may serve as a policy.
        elif not (own.chains and logged_outcomes(None, rows.whole.y if rows.whole else y)):
            if baseline is not None:
                own.require_log("a baseline")
            return measure(policy, rows)
    # What has a value for each row now comes with the batches.
    policies = {name: None if name in by_row else each for name, each in policies.items()}
    return assess(estimator_for(rows, policies, options), policies)


def _has_rows(given: Any) -> bool:
    return hasattr(given, "__len__") and not (np.isscalar(given) or hasattr(given, "predict"))


def estimator_for(rows: Partitions, policies: Mapping[str, Any], options: Options) -> Estimator:
    """Read a log, and run the ``policies`` on it, or those of their names that its batches have."""
    named, options, seed = (
        options.reward_model,
        options.checked(),
        random_seed(options.random_state),
    )
    model, stated = options.reward_model, options.reward_range
    encoder = None
    if hasattr(model, "train"):
        if not (rows.whole or as_incremental(model).has_statistics):
            raise NeedsAllRows(f"the reward model {named!r}")
        encoder = Encoder(needs_scaling=True, takes_sparse=model.takes_sparse)
    table, number = (model, None) if _has_rows(model) else (None, model)
    options = options._replace(reward_model=table if rows.whole else None)
    rows = rows.map(partial(_read, policies, options, bool(rows.whole)), keep=True)
    if not (found := rows.total(partial(_survey, policies, options, encoder))):
        raise InputError("the log has no rows")
    for name, policy in policies.items():
        require_held_out(policy, found["hashed"][name], name)
    outcomes = found["outcomes"].value.learned(found["summary"]).including(found["taken"])
    rows = evolve(rows, schema=None).map(partial(_decided, outcomes, policies, options, encoder))
    if encoder:
        encoder, rows = encoder.learned(rows, found["features"])
    rows = rows.map(partial(_posed, outcomes, encoder, seed), keep=True)
    log = Log.of(rows, found["log"], outcomes, seed, options.bandwidth)
    predicted = RewardModel.of(log, model, seed) if encoder else given_rewards(number)
    bounds = range_of(log.rewards) if stated is None else (float(stated[0]), float(stated[1]))
    is_bounded = bool(encoder) or stated is not None
    return Estimator.of(log, predicted, bounds, options.method, options.clip or np.inf, is_bounded)


def _checked(batch: Batch, actions: Any = None, policies: Iterable[Any] = ()) -> Batch:
    """The batch checked, and with its unfitted ``outcomes`` among its ``others``."""
    X, known = None if batch.X is None else as_features(batch.X), fitted_outcomes(policies)
    if (outcomes := logged_outcomes(X, batch.y, known)) is None:
        raise InputError("y must be logged feedback: rd.feedback(action, reward, propensity)")
    if not len(y := outcomes.read(batch.y)):
        raise InputError("the log has no rows")
    if X is None and (needs := outcomes.obstacle(y)):
        raise InputError(f"X is needed for {needs}")
    if X is not None and X.shape[0] != len(y):
        raise InputError(f"X has {X.shape[0]} rows, but y has {len(y)}")
    others = {**batch.others, "outcomes": outcomes.unfitted(y, actions, known)}
    return evolve(batch, X=np.zeros((len(y), 1)) if X is None else batch.X, y=y, others=others)


def whole_log(batch: Batch, actions: Any = None, policies: Iterable[Any] = ()) -> tuple[Any, Batch]:
    """The outcomes of a log in memory, and its rows, checked."""
    outcomes = (batch := _checked(batch, actions, policies)).others["outcomes"]
    summary = outcomes.summary(as_features(batch.X), batch.y) + Sums(rows=len(batch))
    return outcomes.learned(summary), batch


def _read(policies: Mapping[str, Any], options: Options, is_whole: bool, batch: Batch) -> Batch:
    """With each policy's answers, unless those must wait until a mask can be read."""
    batch = _checked(batch, options.actions, policies.values())
    if not is_whole and (obstacle := batch.others["outcomes"].obstacle(batch.y)):
        raise NeedsAllRows(obstacle)
    if options.reward_range is not None:
        (low, high), reward = options.reward_range, batch.y["reward"]
        inside = ((low <= reward) & (reward <= high)) | (batch.weights == 0)
        require(inside, reward, "the reward", f"reward_range is {low:g} to {high:g}")
    if "allowed" in keys_of(batch.y):
        return batch
    answers = {n: answers_of(batch.others.get(n, each), n, batch) for n, each in policies.items()}
    return evolve(batch, others={**batch.others, **answers})


def _survey(policies: Mapping[str, Any], options: Options, encoder: Any, batch: Batch) -> Sums:
    outcomes, X, taken = batch.others["outcomes"], as_features(batch.X), Sums()
    for name in () if "allowed" in keys_of(batch.y) else policies:
        taken += outcomes.taken_by(batch.others[name], name)
    return Sums(
        outcomes=First(outcomes),
        summary=outcomes.summary(X, batch.y) + Sums(rows=len(batch)),
        taken=taken,
        log=survey(outcomes.columns(batch.y), batch.weights, batch.number),
        features=encoder and encoder.survey(encodable(X)),
        hashed=Sums(
            {n: hashed_for(p, batch) if options.is_held_out else None for n, p in policies.items()}
        ),
    )


def _decided(
    outcomes: Any, policies: Mapping[str, Any], options: Options, encoder: Any, batch: Batch
) -> Batch:
    X, mask, decided = as_features(batch.X), outcomes.mask(batch.y), {}
    for name, policy in policies.items():
        answers = answers_of(batch.others.get(name, policy), name, batch, mask, outcomes.classes)
        decided[name] = outcomes.decisions(answers, name, X, batch.y)
    others = {"policies": decided, "table": batch.others.get("reward_model", options.reward_model)}
    return evolve(batch, X=encodable(X) if encoder else X, others=others)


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
    settings = Options(method, **options, is_held_out=False)
    settings.checked()  # A search would hide a mistake as NaN.
    return _Scorer(settings, pessimistic)


@frozen(eq=False)
class _Scorer:
    options: Options
    pessimistic: bool

    def __call__(self, policy: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        result = _evaluate(policy, X, y, self.options, sample_weight=sample_weight)
        return float(result.interval[0] if self.pessimistic else result.value)

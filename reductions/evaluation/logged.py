"""Turns a checked log into a problem: of fixed actions, of candidates, or of numbers."""

from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve

from reductions.core import (
    Array,
    Features,
    InputError,
    PartialLabel,
    Problem,
    RowError,
    derive_seed,
)
from reductions.core.checks import require
from reductions.data import Candidates
from reductions.data.encoder import standardised
from reductions.data.joining import beside
from reductions.data.labels import as_labels, distinct, positions, respelled
from reductions.data.logs import (
    as_range,
    check_range,
    has_masks,
    is_continuous,
    lacks_propensities,
    numbered_columns,
    stated_range,
)
from reductions.data.masks import as_mask, named_in
from reductions.estimators.base import as_weights, seed_from
from reductions.evaluation.propensities import estimated_propensities
from reductions.plugins.continuous import ContinuousAction
from reductions.plugins.partial_label import CandidateLabel

_MANY_ACTIONS = 50
_BARRED = "allowed says that the row could not take it"


def kind_of(X: Features, log: Array) -> type[Problem]:
    if is_continuous(log):
        return ContinuousAction
    return CandidateLabel if isinstance(X, Candidates) else PartialLabel


def actions_of(X: Features, log: Array, stated: Any = None, rows: int | None = None) -> Array:
    """The labels of a checked log's actions or, if those are numbers, the ends of their range.

    If ``log`` only outlines a longer one, that has so many ``rows``.
    """
    if is_continuous(log):
        if isinstance(X, Candidates):
            raise InputError("an action is one of the candidates or has a density, but not both")
        limits = stated_range(log) if stated is None else as_range(stated)
        if limits is None and not np.ptp(log["action"]):
            raise InputError(f"every action is {log['action'][0]:g}, so give their action_range=")
        return np.array(limits or (log["action"].min(), log["action"].max()))
    if isinstance(X, Candidates):
        if stated is not None or has_masks(log):
            raise InputError(
                "Candidates say what each row is offered, so give no actions= or allowed="
            )
        return X.labels
    if stated is not None:
        return as_labels(stated, "an action")
    logged = distinct(log["action"])
    _refuse_real_values(log, logged, rows or len(log))
    if not has_masks(log):
        return logged
    if (allowed := log["allowed"]).ndim == 1:
        named = respelled(named_in(allowed), logged).tolist()
        seen = set(logged.tolist())
        others = [label for label in named if label not in seen]
        return distinct(as_labels([*logged.tolist(), *others], "an action")) if others else logged
    numbered = np.arange(allowed.shape[1])
    return numbered if logged.dtype.kind in "iu" and np.isin(logged, numbered).all() else logged


def _refuse_real_values(log: Array, logged: Array, rows: int) -> None:
    if len(logged) < _MANY_ACTIONS:
        return
    values = pd.to_numeric(logged, errors="coerce") if logged.dtype.kind in "fOU" else np.zeros(1)
    if np.isfinite(values).all() and (values % 1).any():
        # The inverse propensities average the number of actions that a row could take.
        implied = np.inf if lacks_propensities(log) else np.mean(1 / log["propensity"])
        if len(logged) > min(rows / 2, 3 * implied):
            raise InputError(
                f"{rows:,} rows have {len(logged):,} different actions, which look like real "
                "numbers; give density= (--density) in place of the propensity, or, if they are "
                "labels after all, list them in actions="
            )


def logged_problem(
    X: Features, log: Array, actions: Array, sample_weight: Any, random_state: Any
) -> Any:
    """The problem that a checked log poses, given its `actions_of`."""
    if X.shape[0] != len(log):
        raise InputError(f"X has {X.shape[0]} rows, but y has {len(log)}")
    estimated = lacks_propensities(log)
    chance = (
        np.ones(len(log)) if estimated else log["density" if is_continuous(log) else "propensity"]
    )
    common: dict[str, Any] = {
        "mass": as_weights(sample_weight, len(log)),
        "reward": np.ascontiguousarray(log["reward"]),
        "propensity": np.ascontiguousarray(chance),
        **numbered_columns(log),
    }
    if is_continuous(log):
        (low, high), action = actions.tolist(), np.ascontiguousarray(log["action"])
        check_range(action, (low, high))
        return ContinuousAction.from_sample(X, action=action, low=low, high=high, k=1, **common)
    if isinstance(X, Candidates):
        if estimated:
            raise InputError("the propensities of candidates cannot be estimated; log them")
        slot = slots_of(log["action"], X, "the action")
        return CandidateLabel.from_sample(X, action=slot, k=X.longest, **common)
    action, names = positions(log["action"], actions, "the action"), tuple(map(str, actions))
    if has_masks(log):
        common["allowed"] = allowed = as_mask(log["allowed"], len(log), actions)
        require(allowed[np.arange(len(log)), action], log["action"], "the action", _BARRED)
    problem = PartialLabel.from_sample(
        X, action=action, estimated=estimated, k=len(actions), names=names, **common
    )
    if not estimated:
        return problem
    seed, X = derive_seed(seed_from(random_state), 9), standardised(X)
    X = beside({"context": X, "allows": 1.0 * allowed}) if has_masks(log) else X
    return evolve(problem, propensity=estimated_propensities(evolve(problem, X=X), seed))


def slots_of(labels: Array, X: Candidates, name: str) -> Array:
    """Where each row's list has its one of ``labels``."""
    try:
        slots = X.slots(positions(labels, X.labels, name))
    except RowError as error:
        slots = -1 * (np.arange(len(labels)) == error.row)
    require(slots >= 0, labels, name, "it is not among the row's candidates")
    return slots

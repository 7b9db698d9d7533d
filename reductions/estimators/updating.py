"""``partial_fit``: reads a batch as an estimator reads its training rows, and updates it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from reductions.core import ChainError, Choice, Features, InputError, is_sparse, statistics_of
from reductions.data import Candidates
from reductions.data.dask_partitions import is_partitioned
from reductions.data.features import as_features, as_row, values_of
from reductions.data.fingerprint import fingerprint
from reductions.data.labels import positions
from reductions.data.targets import unpacked
from reductions.estimators.online import Batch, Progress, total_weight

_ROWS_WORTH_A_FINGERPRINT = 100


def update(
    model: Any, X: Any, y: Any, weight: Any, classes: Any, half_life: Any, seed: Callable[[], int]
) -> None:
    """It rebinds the attributes of ``model``, and changes no value that they held."""
    learner, fitted = model._updating_learner(), getattr(model, "predictor_", None)
    if fitted is None:
        model.chain_ = model._chain()
    elif not hasattr(model, "progress_"):
        statistics_of(fitted)  # Says why there is nothing to go on from.
    elif (before := model.progress_.setup) not in ("", now := model._setup()):
        raise ChainError(f"the model learned as {before}, so it cannot go on as {now}; fit it anew")
    X, known = _as_rows(X, model), getattr(model, "classes_", ())
    y, weight = model._meet(X, *unpacked(y, weight), classes)
    choices = getattr(model, "classes_", ())
    if fitted is None:
        model._learn_features(X, learner)
    encoded = model._more_features(X)
    problem = model._problem(encoded, y, weight)
    if fitted is None:
        model.progress_ = Progress.first(model._setup(), problem, weight, seed())
    batch = Batch(
        problem,
        total_weight(problem, weight),
        places=positions(np.asarray(known), np.asarray(choices), "a class")
        if 0 < len(known) < len(choices)
        else None,
        is_single=len(choices) == 1
        and isinstance(problem, Choice)
        and not isinstance(X, Candidates),
    )
    fitted, model.progress_ = batch.update(
        model.chain_, learner, fitted, model.progress_, half_life
    )
    model._keep(fitted)
    if X.shape[0] >= _ROWS_WORTH_A_FINGERPRINT:  # Half of the hashes are always the latest rows'.
        new, old = fingerprint(X, y), getattr(model, "fingerprint_", None)
        model.fingerprint_ = new if old is None else np.hstack([old[:, ::2], new[:, ::2]])


def _as_rows(X: Any, model: Any) -> Features:
    if is_partitioned(X):
        raise InputError("partial_fit takes rows in memory; give it one partition at a time")
    if isinstance(X, Mapping) and not is_sparse(X):
        names = getattr(model, "feature_names_in_", None) if hasattr(model, "predictor_") else [*X]
        X = as_row(values_of(X, names), names)
    return as_features(X)

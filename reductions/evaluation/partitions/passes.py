"""`evaluate` on data in partitions, of which only sums travel."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from reductions.core import InputError
from reductions.data.dask_partitions import as_partitions
from reductions.data.features import as_features, contexts_of
from reductions.data.fingerprint import hashes_of, is_beyond_chance
from reductions.data.logs import as_feedback, is_feedback
from reductions.data.partitions import Part, Partitions, Sums
from reductions.data.summaries import Drawn, Span, random_keys
from reductions.estimators.nested import transformed, unwrap
from reductions.estimators.partitions import weights_of
from reductions.evaluation.partitions.estimator import SummedEstimator
from reductions.evaluation.partitions.log import Options, PartitionedLog, first_look
from reductions.evaluation.partitions.moments import SummedScores
from reductions.evaluation.report import assess
from reductions.evaluation.supervised import Scores, by_row, has_measures
from reductions.evaluation.warnings import FLATTERED

_PROBES = 2000


def evaluate_in_passes(
    policies: Mapping[str, Any], X: Any, y: Any, sample_weight: Any, options: Options
) -> Any:
    """As `evaluate`. ``policies`` has the policy and any baseline, by those names."""
    fitted = {name: each for name, each in policies.items() if hasattr(each, "predict")}
    if X is None and fitted:
        raise InputError("X is needed to run a fitted policy")
    columns = {name: each for name, each in policies.items() if _has_rows(each)}
    data = as_partitions(X, y, sample_weight, **columns)
    # What has a value for each row now comes with the parts.
    policies = {name: None if name in columns else each for name, each in policies.items()}
    found = data.total(partial(_first_pass, policies, options))
    if not (found and found["rows"]):
        raise InputError("every sample weight is zero" if found else "there are no rows")
    if "measures" in found:
        measures = {name: _estimate(each, found) for name, each in found["measures"].items()}
        return Scores(found["rows"], measures, tuple(_overlaps(data, fitted, found, "model")))
    estimator = SummedEstimator(PartitionedLog.of(data, found, policies, options))
    baseline = "baseline" if "baseline" in policies else None
    return assess(estimator, "policy", options.method, _overlaps(data, fitted, found), baseline)


def _has_rows(given: Any) -> bool:
    return hasattr(given, "__len__") and not (np.isscalar(given) or hasattr(given, "predict"))


def _first_pass(policies: Mapping[str, Any], options: Options, part: Part) -> Sums:
    weight = weights_of(part)
    found = Sums(rows=int(np.count_nonzero(weight)), mass=weight.sum(), weights=Span.of(weight))
    if is_feedback(part.y) or not has_measures(policies["policy"]):
        found |= first_look(policies, options, part)
    elif "baseline" in policies:
        raise InputError("a baseline is only for logged feedback")
    elif weight.any():
        found["measures"] = Sums()
        for name, table in by_row(policies["policy"], part.X, part.y).items():
            values, low, high = table[weight > 0].T
            scores = SummedScores.of(values, weight[weight > 0])
            found["measures"][name] = Sums(scores=scores, span=Span(low.min(), high.max()))
    for name, policy in policies.items():
        if (known := _fingerprint(policy)) is not None:
            hashes = _hashes_for(policy, part)
            keys = random_keys(hashes.shape[1], part.number)
            found["known", name] = np.array([*map(np.isin, known, hashes)])
            found["probes", name] = Drawn.of(_PROBES, keys, hashes.T)
    return found


def _estimate(measure: Sums, found: Sums) -> Any:
    scores, span = measure["scores"], measure["span"]
    heaviest = found["weights"].high * found["rows"] / found["mass"]
    return scores.within(span.low, span.high, heaviest).estimate().within(span.low, span.high)


def _fingerprint(policy: Any) -> Any:
    return getattr(unwrap(policy)[1], "fingerprint_", None)


def _hashes_for(policy: Any, part: Part) -> Any:
    steps, model = unwrap(policy)
    log = as_feedback(part.y) if hasattr(model, "log_digest_") else None
    return hashes_of(contexts_of(as_features(transformed(steps, part.X))), log)


def _overlaps(
    data: Partitions, fitted: Mapping[str, Any], found: Sums, noun: str = ""
) -> Iterator[str]:
    """As `fingerprint.overlaps`. If training rows are met, a pass finds how often rows recur."""
    for name, policy in fitted.items():
        if ("known", name) in found and (known := found["known", name])[1].any():
            probes = found["probes", name].tables[0].T
            repeats = (data.total(partial(_occurrences, policy, probes)) > 1).sum(axis=1)
            if is_beyond_chance(known, repeats, probes.shape[1]):
                yield FLATTERED.format(noun or name)


def _occurrences(policy: Any, probes: Any, part: Part) -> Any:
    hashes = zip(np.sort(_hashes_for(policy, part)), probes, strict=True)
    return np.array([own.searchsorted(of, "right") - own.searchsorted(of) for own, of in hashes])

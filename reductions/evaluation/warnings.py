"""Reasons to distrust an estimate."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from reductions.data.features import as_features
from reductions.data.fingerprint import digest_of, is_beyond_chance
from reductions.data.partitions import Batch, Partitions
from reductions.data.summaries import Drawn, Seen, Sums, random_keys
from reductions.evaluation.estimator import Evidence, Weights
from reductions.evaluation.support import CLEARLY
from reductions.model.model import Model
from reductions.model.nested import transformed, unwrap

ESTIMATED = (
    "the propensities were estimated from the features; the interval leaves out their error, and "
    "anything else that swayed the logged actions biases the estimate"
)
FLATTERED = (
    "the {} was fitted on these very rows, or on some of them, so the estimate flatters it; use "
    "held-out rows"
)
DIRECT = (
    "the direct method is only as right as its reward model, so the intervals are the doubly "
    "robust ones, stretched to hold its estimates"
)

_ENOUGH_REWARDS = 50
"""With fewer events than this, a rate is uncertain by over a quarter of itself."""
_EXTREME = 10
"""An extreme weight is this many times the usual one..."""
_HEAVY_SHARE = 0.02
"""...and at least this share of the number of rows."""
_ENOUGH_GROUPS = 30
_NOTABLE_SHARE = 0.001
_NAMES_SHOWN = 10
_PROBES = 2000


def training_rows_in(batch: Batch, policy: Any) -> Sums | None:
    """What a batch, whose ``y`` has been read, has of a policy's fingerprint. These add up."""
    model = unwrap(policy)[1]
    if not isinstance(model, Model) or (known := model.fingerprint_.probes) is None:
        return None
    hashes = _hashes(policy, batch)
    return Sums(
        met=np.array([*map(np.isin, known, hashes)]),
        probes=Drawn.of(_PROBES, random_keys(len(batch), batch.number), hashes.T),
        digests=Seen((digest_of(model.outcomes_.identifying(batch.y)),)),
    )


def about_training_rows(rows: Partitions, policy: Any, found: Any, name: str) -> Iterator[str]:
    """``found`` is the total of `training_rows_in`. A further pass finds how often rows recur."""
    if not found:
        return
    digest = unwrap(policy)[1].fingerprint_.digest
    is_flattered = digest is not None and found["digests"].values == (digest,)
    if not is_flattered and found["met"][1].any():
        probes = found["probes"].tables[0].T
        repeats = (rows.total(partial(_occurrences, policy, probes)) > 1).sum(axis=1)
        is_flattered = is_beyond_chance(found["met"], repeats, probes.shape[1])
    if is_flattered:
        yield FLATTERED.format(name)


def _hashes(policy: Any, batch: Batch) -> Any:
    steps, model = unwrap(policy)
    X = as_features(transformed(steps, batch.X))
    return model.fingerprint_.hashes(X, model.outcomes_.identifying(batch.y))


def _occurrences(policy: Any, probes: Any, batch: Batch) -> Any:
    hashes = zip(np.sort(_hashes(policy, batch)), probes, strict=True)
    return np.array([own.searchsorted(of, "right") - own.searchsorted(of) for own, of in hashes])


def about_evidence(seen: Evidence) -> Iterator[str]:
    if seen.estimated:
        yield ESTIMATED
    if unlogged := seen.unlogged_actions:
        more = " and more" if len(unlogged) > _NAMES_SHOWN else ""
        yield (
            f"unsupported: {seen.unlogged:.1%} of the policy's decisions are actions that the log "
            f"never took, {unlogged[:_NAMES_SHOWN]}{more}; the interval allows them any reward"
        )
    yield from _about_support(seen)
    if seen.matched and seen.telling < _ENOUGH_REWARDS:
        yield (
            f"too few matched rewards: of {seen.matched:,} rows that match the policy, "
            f"{seen.unusual:,} had a reward other than the usual one for "
            f"their action (effectively {seen.telling:.3g}), so the interval is wide"
        )
    yield from _about_weights(seen)
    if seen.groups is not None and (groups := seen.effective_groups) < _ENOUGH_GROUPS:
        yield f"the rows come from effectively {groups:.3g} groups, so the interval is wide"


def _about_support(seen: Evidence) -> Iterator[str]:
    low, high = seen.shortfall.interval(CLEARLY, CLEARLY)
    if not seen.matched:
        undefined = ", so the self-normalised value is undefined" if seen.is_normalised else ""
        yield f"the policy matches no logged action{undefined}"
    elif not (low <= 0 <= high or np.isclose(seen.shortfall.mean, 0)):
        yield (
            f"the weights average {seen.counted.total / seen.rows:.3g}, not 1: the propensities "
            "are wrong, or the policy takes actions where the log hardly ever did"
        )
    elif seen.rare >= _NOTABLE_SHARE:
        yield (
            f"little support: about {seen.rare:.1%} of the policy's decisions had so small a "
            "chance of being logged that the interval allows them any reward"
        )
    elif seen.unplaced >= _NOTABLE_SHARE:
        yield (
            "little support: the propensities show that some rows gave some actions next to no "
            f"chance, so the interval allows {seen.unplaced:.1%} of the decisions any reward"
        )


def _about_weights(seen: Evidence) -> Iterator[str]:
    def is_extreme(weights: Weights) -> bool:
        return weights.largest > max(_EXTREME * weights.usual, _HEAVY_SHARE * seen.rows)

    counting, full = ", counting sample_weight," * seen.has_sample_weight, seen.counted
    possible = seen.possible._replace(largest=max(seen.possible.largest, seen.allowed_for))
    if seen.clipped:
        yield f"{seen.clipped:,} of the weights were clipped to {seen.clip:g}, which adds bias"
    elif is_extreme(full):
        advice = "; clip= trades that variance for bias" * is_extreme(seen.weights)
        yield (
            f"extreme weights: the largest{counting} is {full.largest:.4g}, which is "
            f"{full.largest / full.total:.0%} of their sum{advice}"
        )
    elif is_extreme(possible):
        yield (
            f"extreme weights are possible: the propensities{counting} allow one of "
            f"{possible.largest:.4g}, though none that large weighs on this estimate"
        )

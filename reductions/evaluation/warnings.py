"""Reasons to distrust an estimate, or to think that data do not mean what their owner believes."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from reductions.core import ReductionsWarning
from reductions.data.features import as_features
from reductions.data.fingerprint import overlaps
from reductions.data.logs import digest
from reductions.data.messages import listed
from reductions.data.names import folded
from reductions.data.targets import Classes, Feedback, Targets
from reductions.estimators.nested import transformed, unwrap
from reductions.evaluation.estimator import Evidence, Weights
from reductions.evaluation.support import CLEARLY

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
_FEW_NAMES = 20


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, ReductionsWarning, stacklevel=4)


def about_training_rows(model: Any, X: Any, y: Any, name: str) -> Iterator[str]:
    steps, model = unwrap(model)
    log = y if hasattr(model, "log_digest_") else None
    # The digest knows a whole log, even one whose rows have too few values for the fingerprint.
    if (log is not None and model.log_digest_ == digest(log)) or (
        hasattr(model, "fingerprint_")
        and overlaps(model.fingerprint_, as_features(transformed(steps, X)), log)
    ):
        yield FLATTERED.format(name)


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


def about_names(targets: Targets, rows: int) -> Iterator[str]:
    """What looks wrong in the actions, classes or labels of a training file."""
    names, noun = targets.names, targets.noun
    if isinstance(targets, Feedback | Classes) and len(names) > max(rows / 2, _FEW_NAMES):
        yield f"{rows:,} rows have {len(names):,} different {noun}. Is that the right column?"
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(re.sub(r"\.0*$", "", folded(name)), []).append(name)
    if alike := [name for group in spellings.values() if len(group) > 1 for name in group]:
        yield f"{listed(alike)} are spelled nearly alike, but count as different {noun}."


def about_new_names(targets: Targets, known: Sequence[str]) -> Iterator[str]:
    if new := sorted(set(targets.names).difference(known)):
        yield (
            f"the model never predicts these {targets.noun}: {listed(new)}. "
            f"It spells its own {listed(known)}."
        )


def about_unseen(counts: Mapping[str, int]) -> Iterator[str]:
    """``counts`` says how often each feature occurred that training never met."""
    if total := sum(counts.values()):
        yield (
            f"features that training never met, such as {listed([*counts][:3])}, were left out. "
            f"Occurrences: {total:,}."
        )

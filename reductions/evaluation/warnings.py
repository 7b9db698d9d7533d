"""Why an interval is wide, and when the propensities rule out any estimate."""

from collections.abc import Iterable, Iterator

import numpy as np

from reductions.core import InputError
from reductions.data.messages import listed
from reductions.evaluation.estimator import Findings

_ENOUGH_REWARDS = 50
"""With fewer events than this, a rate is uncertain by over a quarter of itself."""
_EXTREME = 10
"""An extreme weight is this many times the usual one..."""
_HEAVY_SHARE = 0.02
"""...and at least this share of all the rows."""
_ENOUGH_GROUPS = 30
_NOTABLE_SHARE = 0.001
_STANDARD_ERRORS = 5
_MOST_MEAN_WEIGHT = 1.05
"""Rounded propensities may go this far."""


def require_possible(found: Findings, names: Iterable[str]) -> None:
    """True propensities give every policy importance weights that average at most 1."""
    estimator = found.estimator
    if estimator.actions["estimated"] and estimator.method != "ips":
        return  # The reward model, or self-normalising, makes up for an estimate's error.
    for name in names:
        weights = found.sums[name, None]["unclipped"]["moments"]
        # Weights that are all alike so far still leave room for a few draws with none.
        squares = weights.sums[2, 2] + 3 * (weights.heaviest * weights.mean) ** 2
        if weights.mean - _STANDARD_ERRORS * squares**0.5 / weights.sums[1, 0] > _MOST_MEAN_WEIGHT:
            raise InputError(
                f"the propensities cannot be right: the {name}'s importance weights average "
                f"{weights.mean:.3g}, and not 1. Give the chance that each logged action really "
                "had, as propensity= (--propensity COLUMN), and all the rows, whatever action they "
                "took; if users were randomised once, give group= (--group)"
            )


def unlogged(found: Findings, name: str) -> tuple[str, ...]:
    """A policy's actions that the log never took."""
    return tuple(label for _, label in sorted(found.sums[name, None]["unlogged_actions"].values))


def about(found: Findings, name: str) -> Iterator[str]:
    estimator, own = found.estimator, found.sums[name, None]
    if estimator.method == "dm":
        yield (
            "the direct method is only as right as its reward model, so the intervals are the "
            "doubly robust ones, stretched to hold its estimates"
        )
    if estimator.actions["estimated"]:
        yield (
            "the propensities were estimated, on the assumption that the features hold everything "
            "that swayed the logged actions"
        )
    if actions := unlogged(found, name):
        yield (
            f"unsupported: {own['unlogged'] / estimator.logging.draws:.1%} of the decisions are "
            f"{listed(actions)}, which the log never took; the interval allows them any reward"
        )
    if not own["matched"]:
        undefined = ", so the self-normalised value is undefined" * (estimator.method == "snips")
        yield f"the policy matches no logged action{undefined}"
    elif (lacking := found.terms[name, None].support.lacking) >= _NOTABLE_SHARE:
        yield (
            f"little support: the weights average {own['weights']['moments'].mean:.3g}, and up to "
            f"{lacking:.1%} of the policy's decisions had so small a chance of being logged that "
            "the interval allows them any reward"
        )
    if own["matched"] and (telling := own["telling"].effective_size) < _ENOUGH_REWARDS:
        yield (
            f"too few matched rewards: of {own['matched']:,} rows that match the policy, "
            f"{own['unusual']:,} had a reward other than the usual one for "
            f"their action (effectively {telling:.3g}), so the interval is wide"
        )
    yield from _about_weights(found, name)
    draws = estimator.actions["rewards"].sums[:, 0]
    if estimator.log.groups and (groups := draws[1] ** 2 / draws[2]) < _ENOUGH_GROUPS:
        yield f"the rows come from effectively {groups:.3g} groups, so the interval is wide"


def _about_weights(found: Findings, name: str) -> Iterator[str]:
    estimator, own = found.estimator, found.sums[name, None]
    logging, unit = estimator.logging, estimator.logging.draws / estimator.log.rows
    usual = np.median(estimator.actions["sample"].tables[-1])
    extreme = max(_EXTREME * usual, _HEAVY_SHARE * logging.draws)
    possible = max(estimator.actions["possible"].high, unit * found.terms[name, None].support.limit)
    counting = ", counting sample_weight," * bool(estimator.actions["masses"].width)
    if own["clipped"]:
        yield (
            f"{own['clipped']:,} of the weights were clipped to {logging.clip:g}; the interval "
            "allows for the bias that this adds"
        )
    elif (largest := own["counted"].high) > extreme:
        share = largest / own["unclipped"]["moments"].mean / logging.draws
        yield (
            f"extreme weights: the largest{counting} is {largest / unit:.4g}, which is {share:.0%} "
            "of their sum, so the interval is wide"
        )
    elif possible > extreme:
        yield (
            f"extreme weights are possible: the propensities{counting} allow one of "
            f"{possible / unit:.4g}, though none that large weighs on this estimate"
        )

"""The reasons for doubt that `about_estimate` gives, from the sums of a log in parts."""

from collections.abc import Iterator

import numpy as np

from reductions.data.partitions import Sums
from reductions.evaluation.intervals import Estimate
from reductions.evaluation.partitions.log import PartitionedLog
from reductions.evaluation.partitions.sums import Allowance, effective_size
from reductions.evaluation.warnings import (
    _ENOUGH_REWARDS,
    _EXTREME,
    _HEAVY_SHARE,
    _NAMES_SHOWN,
    _NOTABLE_SHARE,
)


def about_sums(
    log: PartitionedLog,
    sums: Sums,
    allowed: Allowance,
    shortfall: Estimate,
    unlogged: list[str],
    is_missing: bool,
) -> Iterator[str]:
    found, (low, high) = sums["policy", None], shortfall.interval
    method, clip = log.terms.options.method, log.sample.clip
    if unlogged:
        yield (
            f"unsupported: {found['unlogged'] / log.rows:.1%} of the policy's decisions are "
            f"actions that the log never took, {unlogged[:_NAMES_SHOWN]}"
            f"{' and more' * (len(unlogged) > _NAMES_SHOWN)}; the interval allows them any reward"
        )
    if not found["matched"]:
        undefined = ", so the self-normalised value is undefined"
        yield "the policy matches no logged action" + undefined * (method == "snips")
    elif not (low <= 0 <= high or np.isclose(shortfall.value, 0)):
        yield (
            f"the weights average {found['full_total'] / log.rows:.3g}, not 1: the propensities "
            "are wrong, or the policy takes actions where the log hardly ever did"
        )
    elif (rare := allowed.rare + is_missing * allowed.unplaced) >= _NOTABLE_SHARE:
        yield (
            f"little support: about {rare:.1%} of the policy's decisions had so small a chance of "
            "being logged that the interval allows them any reward"
        )
    if found["matched"] and (telling := effective_size(found["telling"])) < _ENOUGH_REWARDS:
        yield (
            f"too few matched rewards: of {found['matched']:,} rows that match the policy, "
            f"{found['unusual']:,} had a reward other than the usual one for their action "
            f"(effectively {telling:.3g}), so the interval is wide"
        )
    usual = np.median(log.sample.sample.mass / log.sample.log.propensity)
    extreme, largest = max(_EXTREME * usual, _HEAVY_SHARE * log.rows), found["full"].high
    if found["clipped"]:
        yield f"{found['clipped']:,} of the weights were clipped to {clip:g}, which adds bias"
    elif largest > extreme:
        yield (
            f"extreme weights: the largest is {largest:.4g}, which is "
            f"{largest / found['full_total']:.0%} of their sum; clip= trades that variance for bias"
        )
    elif (largest := max(sums["possible"].high, allowed.limit)) > extreme:
        yield (
            f"extreme weights are possible: the propensities allow one of {largest:.4g}, though "
            "none that large weighs on this estimate"
        )

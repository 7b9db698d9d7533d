"""What looks wrong in a log, before anything is learned from it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from reductions.core import Array, CandidateLabel, PartialLabel, is_frame, sum_by
from reductions.data.logs import has_masks, lacks_propensities
from reductions.evaluation.logged import slots_of
from reductions.plugins.continuous import ContinuousAction

_ENOUGH_ROWS = 50
_ROWS_SAMPLED = 500
_STANDARD_ERRORS = 5


def about_rewards(log: Array) -> Iterator[str]:
    if not np.ptp(log["reward"]):
        yield f"every reward is {log['reward'][0]:g}, so there is nothing to learn"


def about_availability(log: Any) -> Iterator[str]:
    """An action's inverse propensities average the share of the rows that allowed it."""
    if type(log) is not PartialLabel or log.allowed is not None or log.estimated:
        return
    weight = log.mass / log.propensity
    share, variance = (sum_by(log.action, each, log.k) for each in (weight, weight**2))
    # A propensity too small to have shown up yet would be missed too, so only a gross gap counts.
    is_short = (share + _STANDARD_ERRORS * np.sqrt(variance) < 0.9) & (share > 0)
    rarest = int(np.where(is_short, share, np.inf).argmin())
    if is_short.any() and np.ptp(log.propensity) and (log.action == rarest).sum() >= _ENOUGH_ROWS:
        yield (
            f"the propensities show that only about {share[rarest]:.0%} of the rows could have "
            f"taken {log.name(rarest)!r}; if actions were not always available, give allowed="
        )


def about_lists(log: Any) -> Iterator[str]:
    is_long = isinstance(log, CandidateLabel) and len(log) >= _ENOUGH_ROWS
    if is_long and (log.propensity * log.options > 1.5).all() and log.propensity.max() <= 0.5:
        yield (
            f"the propensities suit lists of about {np.mean(1 / log.propensity):.3g} candidates, "
            f"but the rows have {log.options.mean():.3g}; does offered= say what each was offered?"
        )


def about_leaks(X: Any, log: Array) -> Iterator[str]:
    """A join often leaves the taken action's features in the log, where they pass for context."""
    if not (is_frame(X.contexts) and is_frame(X.actions) and len(X) == len(log) >= _ENOUGH_ROWS):
        return
    X = X[:_ROWS_SAMPLED]
    place, slot, item = X.listed(np.arange(len(X)))
    is_taken = slot == slots_of(log["action"][:_ROWS_SAMPLED], X, "the action")[place]
    for name in X.contexts.columns.intersection(X.actions.columns):
        own, its = (np.asarray(t[name], dtype=str) for t in (X.contexts, X.actions))
        is_same = own[place] == its[item]
        if is_same[is_taken].all() and not is_same.all():
            yield (
                f"the context's column {name!r} is the taken action's own, which was not known "
                "before the choice; it misleads both learning and evaluation, so leave it out"
            )


def about_products(log: Any) -> Iterator[str]:
    """Products of small numbers are so small that a linear learner's penalty flattens them."""
    if isinstance(log, CandidateLabel) and len(log) >= _ENOUGH_ROWS:
        tables = log.X.contexts, log.X.actions
        if all(isinstance(t, np.ndarray) and t.dtype.kind == "f" for t in tables):
            x, z = (t[:: 1 + len(t) // _ROWS_SAMPLED].var(axis=0).max() for t in tables)
            if 0 < len(log) * x * z < 3:
                yield (
                    f"the features vary by only {x**0.5:.2g} and {z**0.5:.2g}, so a linear learner "
                    "can hardly use their products; standardise contexts and actions"
                )


def about_densities(log: Any) -> Iterator[str]:
    if not isinstance(log, ContinuousAction) or len(log) < _ENOUGH_ROWS:
        return
    least, start, end, most = np.quantile(log.action, [0, 0.05, 0.95, 1])
    # A constant density is at least one over the span: more, if rows draw from their own parts.
    if not np.ptp(log.propensity) and (density := log.propensity[0]) * (most - least) < 0.5:
        yield f"every density is {density:g}, too low for actions that span {most - least:.4g}"
    if end - start < (log.high - log.low) / 5:
        yield (
            f"nine in ten actions are from {start:.4g} to {end:.4g}, but windows are spread "
            f"evenly from {log.low:.4g} to {log.high:.4g}, so they are coarse there; narrow the "
            "range, or learn the action's logarithm, whose density is the action times its own"
        )


def about_log(log: Array, logged: Array, actions: Array, rows: int) -> Iterator[str]:
    """What looks wrong in so many ``rows``, which took the ``logged`` ones of the ``actions``."""
    seen = set(logged.tolist())
    if unlogged := [action for action in actions.tolist() if action not in seen]:
        yield f"the log never took {unlogged}, so nothing is known of those rewards"
    if len(logged) > max(rows / 2, _ENOUGH_ROWS):
        yield (
            f"{rows:,} rows have {len(logged):,} different actions, too many to learn; "
            "give density= if they are amounts, or rd.Candidates if they have features"
        )
    if lacks_propensities(log) or has_masks(log):
        return
    p = log["propensity"][0]
    # Were there other actions with this chance, a log this long would have taken them.
    too_small = p * len(actions) < 0.8 and p * rows > 20
    if (p * len(seen) > 1.1 or too_small) and not np.ptp(log["propensity"]):
        yield (
            f"every propensity is {p:g}, but with {len(seen)} actions to choose from "
            f"that should be 1/{len(seen)}"
        )

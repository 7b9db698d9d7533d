"""What looks wrong in a log, before anything is learned from it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from reductions.core import Array, PartialLabel, is_frame, is_sparse, sum_by
from reductions.data.logs import has_masks, lacks_propensities
from reductions.evaluation.logged import slots_of
from reductions.plugins.continuous import ContinuousAction
from reductions.plugins.partial_label import CandidateLabel

_ENOUGH_ROWS = 50
_EXPECTED_ROWS = 20
"""An action that was due this many times is not absent by chance."""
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


def about_latecomers(log: Array, awaited: Array, rows: int) -> Iterator[str]:
    """``awaited`` are the actions that a model had room for, but that its ``rows`` never took."""
    if has_masks(log) or lacks_propensities(log):
        return
    for action in awaited.tolist():
        chances = log["propensity"][log["action"] == action]
        if len(chances) and chances.min() * rows > _EXPECTED_ROWS:
            yield (
                f"the {rows:,} earlier rows never took {action!r}, so they probably could not, and "
                "this chain holds them against it; name an action only once it is available, or "
                "give allowed= from the first rows on"
            )


def about_lists(log: Any) -> Iterator[str]:
    is_long = isinstance(log, CandidateLabel) and len(log) >= _ENOUGH_ROWS
    if is_long and log.k > 1 and _are_alike(log.X.actions):
        yield "every action has the same features, so none can be told from another"
    if is_long and (log.propensity * log.options > 1.5).all() and log.propensity.max() <= 0.5:
        yield (
            f"the propensities suit lists of about {np.mean(1 / log.propensity):.3g} candidates, "
            f"but the rows have {log.options.mean():.3g}; does offered= say what each was offered?"
        )


def _are_alike(table: Any) -> bool:
    if is_sparse(table):
        return not table.shape[1] or not (table.max(axis=0) != table.min(axis=0)).nnz
    return not is_frame(table) and bool((table == table[0]).all())


def about_leaks(X: Any, log: Array) -> Iterator[str]:
    """A join often leaves the taken action's features in the log, where they pass for context."""
    if not (is_frame(X.contexts) and is_frame(X.actions) and len(X) == len(log) >= _ENOUGH_ROWS):
        return
    X = X[:_ROWS_SAMPLED]
    place, slot, item = X.listed(np.arange(len(X)))
    is_taken = slot == slots_of(log["action"][:_ROWS_SAMPLED], X, "the action")[place]
    for name in (name for name in X.contexts.columns if name in X.actions.columns):
        own, its = (np.asarray(t[name], dtype=str) for t in (X.contexts, X.actions))
        is_same = own[place] == its[item]
        if is_same[is_taken].all() and not is_same.all():
            yield (
                f"the context's column {name!r} is the taken action's own, which was not known "
                "before the choice; it misleads both learning and evaluation, so leave it out"
            )


def about_products(log: Any) -> Iterator[str]:
    """A linear learner's penalty flattens a product whose factors are small or far from 0."""
    if not (isinstance(log, CandidateLabel) and len(log) >= _ENOUGH_ROWS):
        return
    tables = log.X.contexts, log.X.actions
    if not all(isinstance(t, np.ndarray) and t.dtype.kind == "f" for t in tables):
        return
    (x, x_spread), (z, z_spread) = map(_spreads, tables)
    # A weight w on the centred product takes weights of w·x and w·z on the factors too.
    rows_needed = (1 + np.add.outer(x**2, z**2)) / np.outer(x_spread, z_spread) ** 2
    if rows_needed.max(initial=0) > max(len(log) / 2, _ROWS_SAMPLED):
        i, j = np.unravel_index(rows_needed.argmax(), rows_needed.shape)
        yield (
            f"a feature of the contexts is {x[i]:.3g} ± {x_spread[i]:.2g} and one of the actions "
            f"{z[j]:.3g} ± {z_spread[j]:.2g}, so a linear learner can hardly use their products; "
            "standardise contexts and actions"
        )


def _spreads(table: Array) -> tuple[Array, Array]:
    """The means and deviations of the columns that have more than two values."""
    few = table[:: 1 + len(table) // _ROWS_SAMPLED].astype(float)
    few = few[:, ((few > few.min(axis=0)) & (few < few.max(axis=0))).any(axis=0)]
    return few.mean(axis=0), few.std(axis=0)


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
    too_small = p * len(actions) < 0.8 and p * rows > _EXPECTED_ROWS
    if (p * len(seen) > 1.1 or too_small) and not np.ptp(log["propensity"]):
        yield (
            f"every propensity is {p:g}, but with {len(seen)} actions to choose from "
            f"that should be 1/{len(seen)}"
        )

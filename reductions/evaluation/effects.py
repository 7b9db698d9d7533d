"""What the action of each rule earns beyond the next best, on the rows that meet the rule."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from reductions.core import Array, Features, InverseReduction, Predictor, Query, dense, tables_of
from reductions.data.encoder import standardised
from reductions.data.features import beside
from reductions.data.summaries import Span
from reductions.evaluation.intervals import TAIL
from reductions.evaluation.report import own_policy
from reductions.evaluation.selection import estimator_on
from reductions.evaluation.spaces import LoggedOutcomes
from reductions.plugins.continuous import Smoothing
from reductions.plugins.learners import RuleTrees
from reductions.plugins.outcomes.by_name import ByName
from reductions.plugins.partial_label import Masking

_TESTS_A_COLUMN, _MOST_COLUMNS = 24, 1000
"""A column has at most 128 thresholds with two sides each, but neighbours make much the same."""
_LEAST_TAIL = 1e-15


class FoundTree(NamedTuple):
    """The tree that a fitted chain ends in."""

    leaves: list[Any]
    actions: Array
    """What its choices are called."""
    flags: int
    """How many of its features, at the start, say whether an action is allowed."""

    def features(self, query: Query) -> Features:
        """What it sees of all the rows of a query's features."""
        X = tables_of(query.X)[0]
        if not self.flags:
            return X
        flags = np.ones((X.shape[0], self.flags))
        flags[query.rows] = True if query.allowed is None else query.allowed
        return beside({"allows": flags, "context": X})


def tree_in(predictor: Predictor, classes: Array) -> FoundTree | None:
    """That of a model with these ``classes``, if it is one tree."""
    flags = 0
    while isinstance(predictor, InverseReduction):
        if isinstance(link := predictor.reduction, Masking):
            flags = predictor.k * link.masked
        elif isinstance(link, Smoothing):
            classes = link.centres
        elif not (link.keeps_answers or isinstance(link, ByName)):
            break
        predictor = predictor.solutions[0].predictor
    if not isinstance(predictor, RuleTrees):
        return None
    return FoundTree(predictor.leaves(), classes, flags)


def rows_in(leaf: Any, X: Features) -> Array:
    """Whether each row of a tree's features is in a leaf."""
    is_inside = np.ones(X.shape[0], dtype=bool)
    for column, (low, high) in leaf.ranges.items():
        values = dense(X[:, [column]])[:, 0]
        is_inside &= (low < values) & (values <= high)
    return is_inside


def effects_of(
    leaves: Sequence[Any],
    X: Features,
    actions: Array,
    outcomes: LoggedOutcomes,
    log: Any,
    were_fitted: bool = False,
) -> Array:
    """For each leaf: the next best choice, the effect, and its interval's ends, or else NaN.

    Args:
        leaves: Those of a tree.
        X: Its features, with the same rows as the log's.
        actions: What its choices are called.
        outcomes: Those of the log.
        log: Their problem.
        were_fitted: Whether these rows chose the leaves. The intervals are then wide enough to
            hold for all the rules that could have been chosen.
    """
    log, found = evolve(log, X=standardised(log.X)), np.full((len(leaves), 4), np.nan)
    rewards = Span.of(log.reward[log.mass > 0])
    for line, leaf in zip(found, leaves, strict=True):
        rule = log.take(rows_in(leaf, X)[log.rows] & (log.mass > 0))
        own, has_own = outcomes.offering(actions[[leaf.choice]], rule.query)
        for other in np.argsort(-leaf.scores, kind="stable"):
            its, has_its = outcomes.offering(actions[[other]], rule.query)
            if other != leaf.choice and (has_both := has_own & has_its).sum() > 1:
                answers = {"own": own[has_both], "other": its[has_both]}
                estimator = estimator_on(outcomes, rule.take(has_both), answers, 0, rewards)
                judged = estimator.judge({n: own_policy(n) for n in answers}, [("own", "other")])
                tail = _tail_after_search(leaf, X.shape[1]) if were_fitted else TAIL
                effect = judged.lift("own", "other", tail, tail)
                line[:] = other, effect.value, *effect.interval
                break
    return found


def _tail_after_search(leaf: Any, width: int) -> float:
    """By Bonferroni, over the pairs of actions and the rules with as many conditions."""
    k, conditions = len(leaf.scores), int(np.isfinite([*leaf.ranges.values()]).sum())
    rules = (_TESTS_A_COLUMN * min(width, _MOST_COLUMNS)) ** conditions
    return max(TAIL / (rules * k * (k - 1) / 2), _LEAST_TAIL)

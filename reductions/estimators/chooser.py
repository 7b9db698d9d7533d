"""Estimators that pick one of ``classes_``."""

from functools import partial
from typing import Any

import numpy as np
from attrs import evolve

from reductions.core import Array, InputError, Names, Query, block_slices
from reductions.core.checks import is_count
from reductions.core.oracle import among_allowed, best_first
from reductions.data import Candidates
from reductions.data.masks import as_mask
from reductions.estimators.base import ReductionEstimator
from reductions.estimators.partitions import by_partition, one_for_each_class


class Chooser(ReductionEstimator):
    """The base of the estimators that predict one of ``classes_``, in the caller's own labels."""

    _fitted = (*ReductionEstimator._fitted, "classes_")
    classes_: Array

    @by_partition(lambda self: self.classes_)
    def predict(self, X: Any, *, allowed: Any = None) -> Array:
        """Make a choice for each row.

        Args:
            X: Features, with the columns that ``fit`` had.
            allowed: A list of choices for each row, or a table of True and False with a column for
                each of ``classes_``. A row's choice is then the best ranked that it allows.

        Returns:
            One of ``classes_`` for each row.
        """
        query = self._asked(X, allowed)
        return self._labels(query, self._chosen(query))

    def predict_top(self, X: Any, n: int, *, allowed: Any = None) -> Array:
        """Rank the best choices for each row.

        Args:
            X: Features, with the columns that ``fit`` had.
            n: How many choices to give.
            allowed: As in ``predict``.

        Returns:
            ``n`` of ``classes_`` for each row, best first. If some rows have fewer choices than
            that, the result is instead an array with a list for each row, and theirs are shorter.
        """
        query = self._asked(X, allowed)
        has_lists = isinstance(query.X, Candidates)
        check_top(n, np.inf if has_lists else len(self.classes_))
        if query.allowed is None and not has_lists and not len(self._untried):
            return self._labels(query, self.predictor_.top(query, n))
        width = query.X.longest if has_lists else len(self.classes_)
        top = np.concatenate([self._top(query.take(b), n) for b in block_slices(len(query), width)])
        counts = query.X.sizes if has_lists else np.full(len(query), width)
        counts = counts if query.allowed is None else query.allowed.sum(axis=1)
        labels = self._labels(query, np.where(np.arange(top.shape[1]) < counts[:, None], top, 0))
        if counts.min() >= n:
            return labels
        rows = zip(labels.tolist(), counts.tolist(), strict=True)
        return np.fromiter((row[:count] for row, count in rows), dtype=object)

    @by_partition(one_for_each_class)
    def decision_function(self, X: Any) -> Array:
        """A score for each row of ``X`` and each of ``classes_``. The first highest is predicted.

        Depending on the chain they are votes, ranks or estimates, but not probabilities.
        """
        return self._scores(self._query(X))

    def _asked(self, X: Any, allowed: Any) -> Query:
        query = self._query(X)
        if allowed is None:
            return query
        return evolve(query, allowed=as_mask(allowed, len(query), self.classes_))

    @property
    def _untried(self) -> Any:
        return getattr(self, "untried_", ())

    def _chosen(self, query: Query) -> Array:
        # A plugin's own inverse reduction may know nothing of masks.
        chosen = among_allowed(self.predictor_, query, self.predictor_.predict(query))
        if len(self._untried) and (is_untried := np.isin(chosen, self._untried)).any():
            chosen[is_untried] = self._scores(query.take(is_untried)).argmax(axis=1)
        return chosen

    def _scores(self, query: Query) -> Array:
        """With −∞ for a choice that a row cannot make."""
        scores = np.asarray(self.predictor_.scores(query))
        if len(untried := self._untried):  # They rank last, whatever a learner makes of no rows.
            scores, lowest = scores.copy(), np.delete(scores, untried, 1).min(1, keepdims=True)
            scores[:, untried] = scores[:, untried].clip(max=lowest - 1e-6 * (1 + abs(lowest)))
        return scores if query.allowed is None else np.where(query.allowed, scores, -np.inf)

    def _top(self, query: Query, n: int) -> Array:
        scores = self._scores(query)
        if isinstance(query.X, Candidates):
            return query.X.ranked(query.rows, scores)[:, :n].copy()
        return best_first(scores, n).copy()

    def _labels(self, query: Query, chosen: Array) -> Array:
        """What the caller calls each row's choice, or its several."""
        return np.asarray(self.classes_[chosen])

    def _choices(self) -> dict[str, Any]:
        k = len(self.classes_)
        return {"k": k, "names": Names(k, partial(_spelled, self.classes_))}  # It must pickle.


def _spelled(classes: Array, place: int) -> str:
    return str(classes[place])


def check_top(n: int, k: float) -> None:
    if not is_count(n) or n > k:
        raise InputError(f"n must be a whole number from 1 to {k}, not {n!r}")

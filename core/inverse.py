"""Inverse reductions: predictors for a source problem, made of predictors for an induced one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import frozen

from reductions.core.answers import Answers, Solution
from reductions.core.arrays import Array
from reductions.core.candidates import Candidates
from reductions.core.choices import Choice
from reductions.core.errors import ChainError
from reductions.core.oracle import Predictor, Query, among_allowed
from reductions.core.pointwise import answers_of

if TYPE_CHECKING:
    from reductions.core.reduction import Reduction


@frozen(eq=False)
class InverseReduction(Predictor):
    """A trained reduction: a predictor for the source problem, built on the oracle's predictors.

    A subclass says how to predict; ``Decoded`` is the usual one.

    Args:
        reduction: The reduction, as it was settled on the training data.
        k: The source problem's number of classes, actions or coordinates.
        solutions: One for each call of the oracle, in order.
    """

    reduction: Reduction[Any, Any]
    k: int
    solutions: tuple[Solution, ...]

    def answers(self, query: Query) -> Answers:
        """The oracle's answers about the rows of ``query``, before they are decoded."""
        k = query.X.longest if isinstance(query.X, Candidates) else self.k
        return Answers(query, k, self.solutions)


@frozen(eq=False)
class Decoded(InverseReduction):
    """An inverse reduction that passes the oracle's answers to ``Reduction.decode``."""

    def predict(self, query: Query) -> Array:
        answers = self.answers(query)
        decoded, k = np.asarray(self.reduction.decode(answers)), max(answers.k, self.k)
        if decoded.shape[:1] != (len(query),):
            raise ChainError(f"{self.reduction} decoded {len(query)} rows to shape {decoded.shape}")
        kinds = self.reduction.kinds
        if not all(issubclass(kind, Choice) for kind in kinds):
            return among_allowed(self, query, decoded)
        # NumPy would take -1 for the last choice, and True for a mask.
        whole = decoded.ndim == 1 and decoded.dtype.kind in "biu"
        if not (whole and decoded.min(initial=0) >= 0 and decoded.max(initial=0) < k):
            known: Any = answers_of(next(iter(kinds)), k)
            if not (whole and np.isin(decoded, known).all()):
                span = f"{known[0]} to {known[-1]}"
                raise ChainError(f"{self.reduction} must decode each row to one of {span}")
        return among_allowed(self, query, decoded.astype(np.intp, copy=False))

    def scores(self, query: Query) -> Array:
        return self.reduction._checked_scores(self.answers(query))

    def probabilities(self, query: Query) -> Array:
        return self.reduction.probabilities(self.answers(query))

    def top(self, query: Query, n: int) -> Array:
        return self.reduction.top(self.answers(query), n)


@frozen(eq=False)
class Unchanged(InverseReduction):
    """Passes every question on, for a reduction that only changes weights or targets."""

    @property
    def _inner(self) -> Predictor:
        return self.solutions[0].predictor

    def predict(self, query: Query) -> Array:
        return among_allowed(self, query, self._inner.predict(query))

    def predict_grid(self, query: Query, offsets: Array) -> Array:
        return self._inner.predict_grid(query, offsets)

    def scores(self, query: Query) -> Array:
        return self._inner.scores(query)

    def probabilities(self, query: Query) -> Array:
        return self._inner.probabilities(query)

    def top(self, query: Query, n: int) -> Array:
        return self._inner.top(query, n)

"""The way back: the oracle's answers, and the predictors that decode them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import evolve, frozen

from reductions.core.arrays import Array, Features, choices_in
from reductions.core.choices import Choice
from reductions.core.errors import ChainError
from reductions.core.oracle import Predictor, Query, among_allowed
from reductions.core.pointwise import answers_of
from reductions.core.tasks import subtask

if TYPE_CHECKING:
    from reductions.core.reduction import Reduction

_CELLS_PER_BLOCK = 1 << 21


@frozen(eq=False)
class Solution:
    """The result of one call of the oracle.

    Args:
        predictor: What the oracle returned.
        branches: The number of subproblems into which each of the source's tasks was split.
    """

    predictor: Predictor
    branches: int


@frozen(eq=False)
class Answers:
    """The oracle's answers about some rows, which a reduction decodes.

    They are computed only when asked for, so a decoder pays only for the branches that it reads.

    Args:
        query: The rows, and their tasks in the source problem.
        k: The source problem's number of classes, actions or coordinates.
        solutions: One for each call of the oracle, in order.
    """

    query: Query
    k: int
    solutions: tuple[Solution, ...]

    def __len__(self) -> int:
        return len(self.query)

    def all(self) -> Array:
        """Every branch's answer, indexed ``[row, branch]``."""
        return self.of(np.arange(self.solutions[0].branches))

    def of(self, branches: Array, call: int = 0) -> Array:
        """The answers of the same few branches for every row.

        Args:
            branches: The branches' numbers.
            call: Which call of the oracle, counting from 0.

        Returns:
            An array indexed ``[row, position in branches]``.
        """
        if not len(branches):
            return np.zeros((len(self), 0))
        return self.solutions[call].predictor.predict_grid(self._inner(0, call), branches)

    def at(self, branch: Array | int, call: int = 0) -> Array:
        """One answer a row, each from its own branch.

        Args:
            branch: A branch number for each row, or one for all.
            call: Which call of the oracle, counting from 0.
        """
        return self.solutions[call].predictor.predict(self._inner(branch, call))

    def take(self, index: Array | slice) -> Answers:
        """The answers about the rows that ``index`` (positions, a mask or a slice) selects."""
        return Answers(self.query.take(index), self.k, self.solutions)

    def about(self, X: Features) -> Answers:
        """The answers if the rows had other features, for a reduction that builds its own.

        Args:
            X: The new features, with one row for each row here.
        """
        return evolve(self, query=Query(X, np.arange(len(self)), self.query.task))

    def blocks(self) -> Iterator[Answers]:
        """These answers in consecutive blocks of rows, for decoding in bounded memory."""
        return map(self.take, block_slices(len(self), self.k))

    def _inner(self, branch: Array | int, call: int) -> Query:
        task = subtask(self.query.task, branch, self.solutions[call].branches)
        return Query(self.query.X, self.query.rows, task)


def block_slices(rows: int, k: int) -> Iterator[slice]:
    """Cut a table into blocks of about two million numbers.

    Args:
        rows: The number of rows.
        k: How many numbers each row needs.

    Returns:
        Consecutive slices that cover the rows. A table without rows gets one empty slice.
    """
    step = max(1, _CELLS_PER_BLOCK // k)
    return (slice(start, start + step) for start in range(0, max(rows, 1), step))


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
        return Answers(query, choices_in(query.X, self.k), self.solutions)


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

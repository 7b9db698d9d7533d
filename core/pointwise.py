"""Kinds whose loss adds up row by row, so that each cell has a best answer."""

from abc import abstractmethod
from collections.abc import Iterable
from functools import cache

import numpy as np
from attrs import frozen

from reductions.core.arrays import Array, Composite, Features, dense, sum_by
from reductions.core.distribution import Distribution
from reductions.core.oracle import Predictor
from reductions.core.problem import Problem, Tally

ROUNDING = 1e-12
"""The relative error that is put down to rounding: a few thousand times a float's own."""


class Contexts:
    """Numbers the distinct rows of ``X``: equal features are one context, wherever they stand."""

    def __init__(self, X: Features) -> None:
        self._ids: dict[bytes, int] = {}
        ids = [self._ids.setdefault(key, len(self._ids)) for key in _keys(X)]
        self.of_row = np.array(ids, dtype=np.intp)

    def __len__(self) -> int:
        return len(self._ids)

    def find(self, X: Features) -> Array:
        """The context of each row of another table, or -1 where it is new."""
        return np.array([self._ids.get(key, -1) for key in _keys(X)], dtype=np.intp)


def _keys(X: Features) -> Iterable[bytes]:
    if isinstance(X, Composite):
        keys = [[*_keys(table)] for table in X.tables]
        rows = zip(keys[0], X.references(), strict=True)
        return [own + b"".join(keys[table][row] for table, row in others) for own, others in rows]
    return map(np.ndarray.tobytes, dense(X).astype(float) + 0.0)  # Adding 0 turns -0.0 into 0.0.


@frozen(eq=False, kw_only=True, repr=False)
class Pointwise(Problem):
    """The base of the kinds whose loss is a sum over rows.

    A subclass writes ``loss``, ``best`` and ``draw``, and its regret is computed from those. A
    *cell* is the rows that share a task and a context, and so must get the same answer.
    """

    @abstractmethod
    def loss(self, answers: Array) -> Array:
        """Each row's loss, given ``answers``, which holds one answer for each row."""

    @abstractmethod
    def best(self, cell: Array, cells: int) -> Array:
        """The answer with the least mass-weighted loss in each group of rows.

        Args:
            cell: Each row's group, from 0 to ``cells − 1``.
            cells: The number of groups.

        Returns:
            One answer for each group, empty ones included.
        """

    def least_loss(self) -> Array | float:
        """Each row's loss under the answer that is best for that row alone."""
        return 0.0

    def importance(self) -> Array | float:
        """Each row's importance weight."""
        return 1.0

    def excess(self, answers: Array, best: Array) -> Array:
        """Each row's share of the regret: its mass-weighted sum over a cell is the cell's regret.

        Args:
            answers: The answer given in each row.
            best: The best answer of each row's cell.
        """
        return np.asarray(self.loss(answers) - self.loss(best))

    def per_task(self, values: Array | float) -> Array:
        """Each task's mass-weighted sum of ``values``: a number for each row, or one for all."""
        return sum_by(self.task, self.mass * values, len(self.tasks))

    def cells(self) -> tuple[Array, int]:
        """Each row's cell, as ``task × contexts + context``, and the number of cells."""
        contexts = Contexts(self.X)
        return self.task * len(contexts) + contexts.of_row[self.rows], len(self.tasks) * len(
            contexts
        )

    def losses(self, answers: Array) -> Array:
        """Each row's loss under each of ``answers``, indexed ``[row, answer]``."""
        return np.stack([self.loss(np.repeat(a[None], len(self), 0)) for a in answers], axis=1)

    def _rounding(self, answers: Array, best: Array) -> Array:
        """It follows the losses that are subtracted, so a large number elsewhere hides nothing."""
        loss = self.loss(answers)
        rounding = ROUNDING * (abs(loss) + abs(self.loss(best)))
        if answers.dtype.kind == "f":  # A real answer is itself rounded.
            nudge = ROUNDING * np.abs(answers).max(initial=1)
            rounding = rounding + abs(self.loss(answers + nudge) - loss)
        return np.asarray(rounding)

    def tally(self, predictor: Predictor) -> Tally:
        cell, cells = self.cells()
        # Ask once for each occupied cell, through any one of its rows.
        speaker = np.full(cells, -1)
        speaker[cell] = np.arange(len(self))
        occupied = speaker >= 0
        best = self.best(cell, cells)[cell]
        answers = best
        if len(self):
            answers = predictor.predict(self.query.take(speaker[occupied]))
            answers = answers[np.cumsum(occupied)[cell] - 1]
        loss = self.loss(answers)
        return Tally(
            mass=self.per_task(self.importance()),
            loss=self.per_task(loss),
            error=self.per_task(loss - self.least_loss()),
            regret=self.per_task(self.excess(answers, best)).clip(min=0),
            rounding=self.per_task(self._rounding(answers, best)),
        )


@cache
def answers_of(kind: type[Problem], k: int) -> Array | None:
    """A kind's answers, sorted. Unless it states them itself, those that `best` gives count too."""
    stated = kind.possible_answers(k)
    found = [] if stated is None else [np.asarray(stated)]
    trusted = kind.possible_answers.__module__ not in _DEFAULTS or kind.__module__ in _DEFAULTS
    if issubclass(kind, Pointwise) and not trusted:
        rng = np.random.default_rng(0)
        for outcomes in (1, 2, 3, k) * 8:
            context = np.repeat(np.arange(24), outcomes)
            problem = kind.from_distribution(
                Distribution(context, k=k, **kind.draw(context, k, rng))
            )
            found.append(problem.best(problem.rows, 24))
            if found[-1].dtype.kind not in "biu":
                return stated
    return np.unique(np.concatenate(found), axis=0) if found else None


_DEFAULTS = {f"reductions.core.{name}" for name in ("problem", "choices", "estimates")}

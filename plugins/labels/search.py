"""Finds the likely labels of a trained tree, without asking the nodes that cannot hold one."""

from collections.abc import Iterator

import numpy as np
from attrs import evolve, frozen

from reductions.core import Answers, Array, Query, block_slices, checks, subtask
from reductions.plugins.labels.shape import Shape

_FIRST_BEAM = 4
"""An exact search starts with a beam, whose finds show which nodes are worth opening."""
_ROUNDING = 1e-5


@frozen(eq=False)
class Search:
    """A label's score is the product of the estimates on its path, or 0 if the beam drops it."""

    shape: Shape
    beam: int | None
    smoothing: float

    def scores(self, answers: Answers) -> Array:
        """Every label's score, indexed ``[row, label]``."""
        checks.size(len(answers) * answers.k, f"the scores of {answers.k:,} labels")
        scores, (row, label, score) = np.zeros((len(answers), answers.k)), self.above(answers, 0)
        scores[row, label] = score
        return scores

    def above(self, answers: Answers, floor: float) -> tuple[Array, ...]:
        """The row, the label and the score, wherever that is above ``floor``."""
        found = []
        for start, block in self._blocks(answers):
            label, score = self._descend(block, np.full((len(block), 1), floor))
            row, place = np.nonzero(score > floor)
            found.append((start + row, label[row, place], score[row, place]))
        return tuple(map(np.concatenate, zip(*found, strict=True)))

    def top(self, answers: Answers, n: int) -> Array:
        """Each row's ``n`` best labels, best first. Ties go to the lowest."""
        n = min(n, answers.k)
        return np.concatenate([self._top(block, n) for _, block in self._blocks(answers, n)])

    def _top(self, answers: Answers, n: int) -> Array:
        floor = np.zeros((len(answers), 1))
        if self.beam is None and np.prod(self.shape.widths[:-1]) > _FIRST_BEAM:
            floor = _nth(evolve(self, beam=_FIRST_BEAM)._descend(answers, floor)[1], n)
        labels, scores = self._descend(answers, floor * (1 - _ROUNDING))
        row, place = np.nonzero((scores >= _nth(scores, n)) & (scores > 0))
        label, score = labels[row, place], scores[row, place]
        # Where fewer than n have a score, the lowest of the other labels fill the list.
        is_spare = np.ones((len(answers), n), dtype=bool)
        is_spare[row[label < n], label[label < n]] = False
        row, label = np.hstack([(row, label), np.nonzero(is_spare)])
        order = np.lexsort((label, -np.pad(score, (0, len(row) - len(score))), row))
        starts = np.searchsorted(row[order], np.arange(len(answers)))
        return np.asarray(label[order][starts[:, None] + np.arange(n)])

    def _blocks(self, answers: Answers, n: int = 0) -> Iterator[tuple[int, Answers]]:
        cells = answers.k
        if self.beam and answers.query.allowed is None:
            cells = min(self.beam * max(self.shape.widths), cells)
        return ((at.start, answers.take(at)) for at in block_slices(len(answers), max(cells, n)))

    def _descend(self, answers: Answers, floor: Array) -> tuple[Array, Array]:
        """Some labels for each row, and their scores. None that is left out is above ``floor``.

        That holds without a beam, since no node scores more than its parent.
        """
        shape, query, count = self.shape, answers.query, len(answers)
        node, score = np.zeros((count, 1), dtype=np.intp), np.ones((count, 1))
        allowed = None if query.allowed is None else query.allowed[:, shape.labels]
        for level, (width, call) in enumerate(zip(shape.widths, answers.solutions, strict=True)):
            if level:
                node, score = _best(node, np.where(score > floor, score, 0), self.beam)
            row, place = np.nonzero(score)
            first = subtask(query.task[row], node[row, place] * width, call.branches)
            below = np.zeros((*score.shape, width))
            if len(row):
                asked = Query(query.X, query.rows[row], first)
                below[row, place] = call.predictor.predict_grid(asked, np.arange(width)).clip(0, 1)
            if self.smoothing and level + 1 < len(shape.widths):
                below += self.smoothing * (1 - below)
            flat = count, score.shape[1] * width
            score = (below * score[:, :, None]).reshape(flat)
            node = (node[:, :, None] * width + np.arange(width)).reshape(flat)
            if allowed is not None:
                is_open = (allowed & (shape.labels >= 0)).reshape(count, call.branches, -1)
                score *= np.take_along_axis(is_open.any(axis=2), node, axis=1)
        return shape.labels[node], score * (shape.labels[node] >= 0)


def _best(node: Array, score: Array, beam: int | None) -> tuple[Array, Array]:
    """Each row's best nodes: as many as the ``beam``, or else all that have a score."""
    most = beam or np.count_nonzero(score, axis=1).max(initial=1)
    if most >= score.shape[1]:
        return node, score
    kept = np.argpartition(-score, most - 1, axis=1)[:, :most]
    return np.take_along_axis(node, kept, axis=1), np.take_along_axis(score, kept, axis=1)


def _nth(scores: Array, n: int) -> Array:
    """A column of each row's ``n``-th highest score, which is 0 if it has fewer."""
    if n > scores.shape[1]:
        return np.zeros((len(scores), 1))
    return np.partition(scores, -n, axis=1)[:, [-n]]

"""What the reductions for candidates share: one model over the features of context and action."""

from abc import abstractmethod
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np
from attrs import evolve, field, frozen, validators

from reductions import core
from reductions.core import Answers, Array, Features, Reduction, checks, dense, gather, settled
from reductions.data import Candidates
from reductions.plugins.partial_label import CandidateLabel

_NARROW = 64
"""A sparse table of up to this many columns is quicker as an array."""
_MOST_MEASURED = 1 << 22
"""With more products, an update penalises them in the units of the first batch."""


@frozen
class Layout:
    """How a context ``x`` and an action ``z`` become one row: ``[x, z]``, or ``[x, z, x⊗z]``.

    Args:
        crossed: Whether it has the products.
        widths: Those of ``x`` and ``z`` at first, and after each growth. New columns go last.
    """

    crossed: bool
    widths: tuple[tuple[int, int], ...]

    @classmethod
    def of(cls, X: Candidates, crossed: bool) -> "Layout":
        """The layout for the tables of ``X``, which may be ``crossed``."""
        return cls(crossed, (_widths(X),))

    def widened(self, X: Candidates) -> "Layout":
        """The layout with room for any columns that ``X`` has gained."""
        if _widths(X) == self.widths[-1]:
            return self
        return evolve(self, widths=(*self.widths, _widths(X)))

    def cells(self, X: Candidates) -> int:
        """About how many numbers it holds for each row of ``X``."""
        x, z = (t.nnz // t.shape[0] + 1 if core.is_sparse(t) else t.shape[1] for t in X.tables)
        return int(x + z + x * z * (self.crossed and not self._is_lazy(X)))

    def features(self, X: Candidates, rows: Array, item: Array, rival: Array | None = None) -> Any:
        """One for each of ``rows`` of ``X`` with its ``item``, perhaps against a ``rival``."""
        if (found := _widths(X)) != (known := self.widths[-1]):
            raise core.InputError(
                f"contexts and actions have {found} columns, not training's {known}"
            )
        if not self.crossed:
            return self._plain(X, rows, item, rival)
        if self._is_lazy(X):
            contexts, rows = _factor(X.contexts, rows)
            actions, both = _factor(X.actions, item if rival is None else np.append(item, rival))
            return core.Interactions(
                contexts, actions, rows, *np.split(both, 1 if rival is None else 2)
            )
        from scipy import sparse

        z = sparse.csr_matrix(gather(X.actions, item))
        if rival is not None:
            z = z - sparse.csr_matrix(gather(X.actions, rival))
        return self._products(sparse.csr_matrix(gather(X.contexts, rows)), z)

    def units(self, units: core.Units, is_paired: bool = False) -> core.Units:
        """Those of the `features`, for an update.

        Args:
            units: Those of the tables of contexts and of actions.
            is_paired: Whether ``z`` is the difference of two actions.
        """
        width, depth = self.widths[-1]
        is_plain = not self.crossed and (is_paired or len(self.widths) > 1)
        if not units.columns or is_plain or width * depth > _MOST_MEASURED:
            return evolve(units, columns=())
        from scipy import sparse

        def from_standard(centre: Array, spread: Any) -> Any:
            """Maps a standardised ``(1, x)`` or ``(1, z)`` to the one that the table holds."""
            spread = spread if core.is_sparse(spread) else sparse.diags(spread)
            blocks: Any = [[np.ones((1, 1)), None], [centre[:, None], spread]]
            return sparse.block_array(blocks)

        of_x, (centre, spread) = (*units.columns, (np.zeros(depth), np.ones(depth)))[:2]
        x, z = from_standard(*of_x), from_standard(centre * (not is_paired), spread)
        i, j = np.divmod(np.arange(x.shape[0] * z.shape[0]), z.shape[0])
        order = self._column(i, j).argsort()[1:]
        order = order if self.crossed else order[(i * j == 0)[order]]
        both = sparse.kron(x, z, "csr")[order][:, order]
        return evolve(units, columns=((np.zeros(len(order)), both),))

    def _is_lazy(self, X: Candidates) -> bool:
        is_wide = any(core.is_sparse(table) and table.shape[1] > _NARROW for table in X.tables)
        return len(self.widths) == 1 and not is_wide

    def _plain(self, X: Candidates, rows: Array, item: Array, rival: Array | None) -> Features:
        from reductions.data import beside

        parts = {"context": gather(X.contexts, rows), "action": gather(X.actions, item)}
        if rival is not None:
            parts["rival"] = gather(X.actions, rival)
            if (
                not core.is_frame(X.actions) and X.actions.dtype.kind == "f"
            ):  # Trees cannot subtract.
                parts["difference"] = parts["action"] - parts["rival"]
        if len(self.widths) == 1:
            return beside(parts)
        blocks, ends = {}, np.array([(0, 0), *self.widths])
        for stage, (start, stop) in enumerate(pairwise(ends)):
            for name, part in parts.items():
                table = int(name != "context")
                blocks[f"{name} {stage}"] = part[:, start[table] : stop[table]]
        return beside(blocks)

    def _products(self, x: Any, z: Any) -> Features:
        """``(1, x)⊗(1, z)`` for each row, less the constant, as a sparse matrix."""
        from scipy import sparse

        ones = sparse.csr_matrix(np.ones((x.shape[0], 1)))
        x, z = (sparse.hstack([ones, t], format="csr") for t in (x, z))
        entries = np.diff(x.indptr) @ np.diff(z.indptr).astype(float)
        checks.size(entries, "context × action features")
        each = z[np.repeat(np.arange(x.shape[0]), np.diff(x.indptr))]  # For each entry of x.
        counts = np.diff(each.indptr)
        column = self._column(np.repeat(x.indices, counts).astype(np.int64), each.indices)
        parts = np.repeat(x.data, counts) * each.data, column, each.indptr[x.indptr]
        products = sparse.csr_matrix(parts, shape=(x.shape[0], x.shape[1] * z.shape[1]))[:, 1:]
        products.sort_indices()
        return products

    def _column(self, i: Array, j: Array) -> Array:
        """The place of ``x[i]·z[j]``, where index 0 of each is the constant 1."""
        A, B = np.array(self.widths).T + 1
        first = np.where(j == 0, i, np.where(i == 0, A[0] - 1 + j, A[0] + i * (B[0] - 1) + j - 1))
        if len(A) == 1:
            return first
        stage = np.maximum(A.searchsorted(i, "right"), B.searchsorted(j, "right"))
        a, b, width = A[stage - 1], B[stage - 1], B[stage]
        later = np.where(i < a, a * b + i * (width - b) + j - b, i * width + j)
        return np.where(stage == 0, first, later)


def holds_numbers(X: Candidates) -> bool:
    return all(
        d.kind in "biuf" for t in X.tables for d in (t.dtypes if core.is_frame(t) else [t.dtype])
    )


def _widths(X: Candidates) -> tuple[int, int]:
    return X.contexts.shape[1], X.actions.shape[1]


def _factor(table: Features, rows: Array) -> tuple[Array, Array]:
    """An array of floats, and the places of ``rows`` in it. Only rows in use are converted."""
    if type(table) is np.ndarray and table.dtype.kind == "f":
        return table, rows
    used, places = np.unique(rows, return_inverse=True)
    return dense(gather(table, used)).astype(float), places


T = TypeVar("T", bound=core.Problem)

_CELLS_A_CANDIDATE = 8
"""The features a candidate for which `Candidates.blocks` is sized. More give shorter blocks."""


@frozen(kw_only=True)
class CandidateScoring(Reduction[CandidateLabel, T]):
    """The base of reductions that score each candidate from its features, and take the highest.

    Args:
        interactions: Whether the learner also gets every product of a context's feature with an
            action's. By default linear learners do, since they could not personalise without.
    """

    interactions: bool | None = field(default=None, validator=validators.optional(checks.flag))
    layout: Any = settled()

    def train(
        self, problem: CandidateLabel, oracle: core.Oracle, seed: int
    ) -> core.InverseReduction:
        if self.layout is not None:
            return super().train(problem, oracle, seed)
        crossed = oracle.needs_interactions if self.interactions is None else self.interactions
        if crossed and not holds_numbers(problem.X):
            raise core.InputError(
                f"{self} cannot multiply out features that are not numbers, and without products a "
                "linear model ranks the actions alike in every context; encode them first, or use "
                'a built-in learner such as "ridge" (or, if the learner makes its own products, '
                "set interactions=False)"
            )
        return evolve(self, layout=Layout.of(problem.X, crossed)).train(problem, oracle, seed)

    def resettle(self, problem: CandidateLabel, seed: int) -> Self:
        return evolve(self, layout=self.layout.widened(problem.X))

    def _layout(self, X: Candidates) -> Layout:
        return self.layout or Layout.of(X, bool(self.interactions))

    @abstractmethod
    def _listed_scores(self, answers: Answers) -> Array:
        """The score of every candidate of every row, end to end."""

    def _questions(self, sizes: Array) -> Array:
        """How many answers it takes to score lists of these sizes."""
        return sizes

    def _blocks(self, answers: Answers) -> Iterator[tuple[Array, Array, Array]]:
        """Some rows, how many candidates each has, and their scores."""
        X = answers.query.X
        sizes = X.sizes[answers.query.rows]
        work = self._questions(sizes) * max(1, self._layout(X).cells(X) // _CELLS_A_CANDIDATE)
        for rows in X.blocks(work) if len(answers) else ():
            yield rows, sizes[rows], self._listed_scores(answers.take(rows))

    def scores(self, answers: Answers) -> Array:
        """A score for each row of ``answers`` and each slot, and −∞ past the end of its list."""
        checks.size(len(answers) * answers.k, "a score for every row and candidate")
        table = np.full((len(answers), answers.k), -np.inf)
        for rows, sizes, scores in self._blocks(answers):
            table[rows[0] : rows[-1] + 1][np.arange(answers.k) < sizes[:, None]] = scores
        return table

    def decode(self, answers: Answers) -> Array:
        slots = np.zeros(len(answers), dtype=np.intp)
        for rows, _, scores in self._blocks(answers):
            slots[rows] = answers.query.X.highest(answers.query.rows[rows], scores)
        return slots


def largest_mean(problem: CandidateLabel, values: Array) -> float:
    """The mean of a figure of each row, in the task where that is largest."""
    return float(core.divide(problem.per_task(values), problem.per_task(1.0)).max(initial=1))


def _rewards_follow_features(problem: CandidateLabel) -> bool:
    X = problem.X
    cell = problem.cells()[0] * problem.k + problem.action
    _, first, cell = np.unique(cell, return_index=True, return_inverse=True)
    weight = problem.mass / problem.propensity
    total = core.sum_by(cell, weight * problem.reward, len(first))
    mean = core.divide(total, core.sum_by(cell, weight, len(first)))
    rows = problem.rows[first]
    seen = dense(X.contexts)[rows], dense(X.actions)[X.item(rows, problem.action[first])]
    keys = np.column_stack([problem.task[first], *seen])
    _, one, alike = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return bool(np.allclose(mean, mean[one][alike.ravel()], rtol=1e-13, atol=0))


LIST_INDEPENDENT = core.Hypothesis(
    "a reward follows the features of context and action, whatever else is offered",
    _rewards_follow_features,
)

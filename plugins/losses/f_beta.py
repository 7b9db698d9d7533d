"""Sets of labels under the F-measure, and their reduction to regression."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple, Self

import numpy as np
from attrs import evolve, field, frozen

from reductions import core
from reductions.core import Answers, Array, Bound, M, R, Regression, checks, dense, symbol

_MOST_LISTED = 12
_MOST_EXACT = 8
_FLOOR = 1e-3

_beta = checks.argument("from 0.01 to 100", lambda b: checks.is_finite(b) and 0.01 <= b <= 100)


@frozen(eq=False, kw_only=True, repr=False)
class FBeta(core.Pointwise):
    """Answer each row with a set of labels, at a loss of 1 minus its F-measure.

    An answer ``h`` to the labels ``y`` has ``F = (1+β²)·|h ∩ y| / (β²·|y| + |h|)``. That is 1 if
    both are empty.

    Args:
        vector: 0 or 1 for each row and label, as an array or a sparse matrix.
        beta: ``β``. Above 1 it favours recall, and below 1 precision.
    """

    kind = "f-beta"
    vector: Any
    beta: float = field(default=1.0, validator=_beta)

    @property
    def sizes(self) -> Array:
        """The number of labels in each row."""
        return np.ravel(self.vector.sum(axis=1)).astype(np.intp)

    def loss(self, answers: Array) -> Array:
        right = (dense(self.vector) * answers).sum(axis=1)
        both = self.beta**2 * self.sizes + answers.sum(axis=1)
        return np.asarray((both > 0) - core.divide((1 + self.beta**2) * right, both))

    def best(self, cell: Array, cells: int) -> Array:
        sizes, of_row = np.unique(self.sizes, return_inverse=True)
        held = self.mass[:, None] * dense(self.vector)
        joint = core.sum_by(cell * len(sizes) + of_row, held, cells * len(sizes))
        empty = core.sum_by(cell, self.mass * (self.sizes == 0), cells)
        credit = _credit(sizes, self.k, self.beta)
        return _best_sets(joint.reshape(cells, len(sizes), self.k), credit, empty)

    @classmethod
    def possible_answers(cls, k: int) -> Array | None:
        return None if k > _MOST_LISTED else _every_set(k)

    @classmethod
    def corners(cls, k: int) -> Mapping[str, Array]:
        return {"vector": _every_set(k)}

    @classmethod
    def draw(cls, context: Array, k: int, rng: np.random.Generator) -> Mapping[str, Array]:
        return {"vector": (rng.random((len(context), k)) < rng.choice([1 / k, 0.5, 0.8])) * 1}

    @classmethod
    def typical(cls, k: int) -> core.Distribution:
        return core.Distribution("aaa", vector=np.arange(k) < np.array([[0], [1], [k]]))


def _every_set(k: int) -> Array:
    checks.size(2.0**k * k, f"the sets of {k} labels")
    return np.arange(2**k)[:, None] >> np.arange(k)[::-1] & 1


def _credit(sizes: Array, d: int, beta: float) -> Array:
    """What one right label adds to F, by the size of the truth and that of the answer from 1."""
    return np.asarray((1 + beta**2) / (beta**2 * sizes[:, None] + np.arange(1, d + 1)))


def _best_sets(parts: Array, weights: Array, empty: Array) -> Array:
    """Each row's set of most worth, and the smallest of those.

    In a set of ``n``, label ``j`` is worth ``parts[row, :, j] @ weights[:, n − 1]``. The set
    without labels is worth ``empty[row]``.
    """
    # Letting each part pick its own n labels gives a limit, which rules most sizes out.
    ascending = np.sort(parts, axis=2)
    limit = (ascending[:, :, ::-1].cumsum(axis=2) * weights.clip(min=0)).sum(axis=1)
    limit += (ascending.cumsum(axis=2) * weights.clip(max=0)).sum(axis=1)
    most, sets = empty.astype(float), np.zeros(limit.shape, dtype=int)
    for n in np.flatnonzero((limit > most[:, None]).any(axis=0)):
        if len(rows := np.flatnonzero(limit[:, n] > most)):
            worth = weights[:, n] @ parts[rows]
            top = np.argpartition(-worth, n, axis=1)[:, : n + 1]
            total = np.take_along_axis(worth, top, axis=1).sum(axis=1)
            better = total > most[rows]
            most[rows[better]], sets[rows[better]] = total[better], 0
            sets[rows[better, None], top[better]] = 1
    return sets


class _Factors(NamedTuple):
    """The `_credit` of sizes from 1 as ``targets @ weights``, which costs at most ``floor``."""

    targets: Array
    """Indexed ``[size of the truth − 1, part]``, in [0, 1]. The last part is always 1."""
    weights: Array
    floor: float


@lru_cache(maxsize=8)
def _factors(d: int, beta: float, largest: int | None) -> _Factors:
    """Exact steps, for truths of up to ``largest`` labels, or else a few smooth curves."""
    checks.size(d * d, f"the F-measure of {d:,} labels")
    sizes = np.arange(1, (largest or d) + 1)
    credit = _credit(sizes, d, beta)
    if largest:
        return _Factors(1.0 * (sizes[:, None] <= sizes), -np.diff(credit, axis=0, append=0), 0.0)
    for parts in count(2):
        anchors, root = np.geomspace(1, d, parts), np.sqrt(sizes)[:, None]
        curves = (beta**2 + anchors) / (beta**2 * sizes[:, None] + anchors)
        weights = np.linalg.lstsq(curves * root, credit * root)[0]
        missed = abs(curves @ weights - credit) * np.minimum(sizes[:, None], sizes)
        if (floor := 2 * missed.max()) <= _FLOOR:
            break
    return _Factors(np.c_[curves, np.ones(d)], np.r_[weights, np.zeros((1, d))], floor)


@frozen
class ExpectedF(core.Reduction[FBeta, Regression]):
    """Answers with the set of labels whose estimated F-measure is greatest.

    In an answer of ``n`` labels, label ``j`` earns the mean of ``(1+β²)·y_j/(β²·|y| + n)``. So the
    best answer is the best ``n`` labels, at the best ``n`` (after Dembczyński, Waegeman, Cheng and
    Hüllermeier, 2011). Those means follow from a few regressions a label, and one for "no label".

    Up to 8 labels, the targets are ``y_j·[|y| ≤ s]`` for each ``s``, and ``reg ≤ √(c·m·r)`` for
    ``m`` regressions. For ``d`` labels beyond that, they are ``y_j`` times about ``log₂d`` curves
    in ``|y|``, which adds a floor of at most 0.001. The constants are derived here.

    Args:
        beta: ``β``. By default, that of the problem.
        exact: Whether to use the first targets for any number of labels, up to the most labels that
            a training row has. They are 0 or 1, as logistic regression needs.

    Examples:
        No label is likelier than not, but an empty answer would score 0:

        >>> import reductions as rd
        >>> model = rd.MultilabelClassifier(ExpectedF(), "table", loss="f1")
        >>> model.fit([[0]] * 3, np.eye(3)).predict([[0]]).tolist()
        [[1, 1, 1]]
    """

    beta: float | None = field(default=None, validator=lambda *a: a[2] is None or _beta(*a))
    exact: bool = field(default=False, validator=checks.flag)
    largest: int | None = core.settled()

    def accept(self, problem: core.Problem) -> FBeta:
        accepted = super().accept(problem)
        return evolve(accepted, beta=self.beta or accepted.beta)

    def settle(self, problem: FBeta, seed: int) -> Self:
        largest = int(problem.sizes.max(initial=1)) if self.exact else None
        largest = problem.k if problem.k <= _MOST_EXACT else largest
        return evolve(self, beta=problem.beta, largest=largest)

    def summarise(self, problem: FBeta) -> FBeta:
        return problem.extremes(problem.sizes)

    def resettle(self, problem: FBeta, seed: int) -> Self:
        rule = f"{self} was fitted to rows of at most {self.largest}; fit it anew"
        sizes = problem.sizes
        checks.require(sizes <= (self.largest or problem.k), sizes, "the number of labels", rule)
        return self

    def encode(self, problem: FBeta, seed: int) -> Regression:
        d, by_size = problem.k, self._factors(problem.k).targets
        width = d * by_size.shape[1] + 1
        checks.size(len(problem) * width, f"{self} on {len(problem):,} rows of {d:,} labels")
        target, (row, label) = np.zeros((len(problem), width)), problem.vector.nonzero()
        sizes = problem.sizes
        target[:, -1] = sizes == 0
        target[row[:, None], label[:, None] + np.arange(0, width - 1, d)] = by_size[sizes[row] - 1]

        def name(i: int) -> str:
            return f"{problem.name(i % d)}, part {i // d + 1}" if i < width - 1 else "no label"

        return problem.branch(Regression, core.Names(width, name), target=target)

    def decode(self, answers: Answers) -> Array:
        weights, sets = self._factors(answers.k).weights, []
        # Neighbouring curves are alike, so their differences give a closer limit on each size.
        tails = weights[::-1].cumsum(axis=0)[::-1]
        for block in core.block_slices(len(answers), weights.size):
            means = answers.take(block).all()
            parts = np.diff(means[:, :-1].reshape(-1, *weights.shape), axis=1, prepend=0)
            sets.append(_best_sets(parts, tails, means[:, -1]))
        return np.concatenate(sets)

    def scores(self, answers: Answers) -> Array:
        """The estimated F-measure of every set of up to 12 labels, from the ``answers``."""
        if (sets := FBeta.possible_answers(answers.k)) is None:
            return super().scores(answers)
        means, sizes = answers.all(), sets.sum(axis=1)
        worth = self._factors(answers.k).weights[:, sizes - 1, None] * sets
        by_label = means[:, :-1] @ worth.swapaxes(1, 2).reshape(-1, len(sets))
        return np.asarray(by_label + means[:, -1:] * (sizes == 0))

    def probabilities(self, answers: Answers) -> Array:
        """Each label's estimated probability in ``answers``, which may leave [0, 1]."""
        first = self._factors(answers.k).weights.size - answers.k
        return answers.of(first + np.arange(answers.k))

    def bound(self, problem: FBeta) -> Bound:
        link = self if self.largest else self.settle(problem, 0)
        _, weights, floor = link._factors(d := problem.k)
        # Two answers' worths differ by v·estimates. It is longest if they share least, or most.
        n, inner = np.arange(1, d + 1), weights.T @ weights
        own = n * inner.diagonal()
        shared = np.where(inner > 0, (n[:, None] + n - d).clip(min=0), np.minimum(n[:, None], n))
        longest = max((own[:, None] + own - 2 * shared * inner).max(), own.max() + 1)
        c = symbol("c", longest, "the most squared distance between two answers' coefficients")
        regret = core.sqrt(c * M * R)
        lost = symbol("ε", floor, "what the curves in the number of labels leave out")
        return Bound(
            regret=regret + lost * M if floor else regret,
            mass=symbol("m", weights.size + 1, "the number of regressions"),
            source="after Dembczyński and others (2011); constants derived here",
        )

    def _factors(self, d: int) -> _Factors:
        return _factors(d, self.beta, self.largest)

"""Output codes: the General PECOC analysis."""

from typing import Any, Self

import numpy as np
from attrs import evolve, field, frozen

from reductions.core import (
    Answers,
    Array,
    Bound,
    CodingMatrix,
    InputError,
    Names,
    R,
    Reduction,
    Regression,
    VectorRegression,
    checks,
    settled,
    symbol,
    unless_one,
)
from reductions.plugins.codes import code_argument, code_for, columns_of

_FIRST_FEW = 256


def is_learned(code: CodingMatrix) -> bool:
    return type(code).fit is not CodingMatrix.fit


def _constants(matrix: Array, vectors: Array | None) -> Array:
    """Each code row's target if it is the same for all the ``vectors``, and otherwise NaN."""
    constants = np.full(len(matrix), np.nan)
    if vectors is not None:
        rows = np.arange(len(matrix))
        for some in (vectors[:_FIRST_FEW], vectors):  # Most rows already vary among the first few.
            targets = some @ matrix[rows].T
            first = targets[0] if len(targets) else np.zeros(len(rows))
            is_fixed = (targets == first).all(axis=0)
            rows, first = rows[is_fixed], first[is_fixed]
        constants[rows] = first
    return constants


@frozen(eq=False)
class InvertibleCode:
    """A code as it was settled on the training data."""

    matrix: Array
    inverse: Array
    weakest_gain: float
    """The square of the smallest singular value."""
    constants: Array
    """The fixed value of each row, or NaN for one that is learned."""

    @property
    def learned(self) -> Array:
        return np.flatnonzero(np.isnan(self.constants))


@frozen
class OutputCode(Reduction[VectorRegression, Regression]):
    """Learns vectors of ``d`` numbers with a regressor for each of the ``m`` rows of a code ``C``.

    The vector is recovered by least squares. ``reg ≤ m·r/σ²``, where ``σ`` is the least singular
    value of ``C`` (*General PECOC analysis*, 2008, sections 2.1 to 2.3).

    Args:
        code: A registered name such as ``"identity"`` or ``"hadamard"``, a ``CodingMatrix``, or an
            ``m × d`` matrix of rank ``d``.
        fix_constant: Whether a row whose target never varies in training, like the Hadamard code's
            first on classes, is fixed at that value instead of learned. The bound in ``r̄``, the
            regret scaled by each row's range, is stated only if it is.

    Examples:
        >>> import reductions as rd
        >>> print(rd.explain(OutputCode("hadamard"), k=4).bound)
        reg ≤ r ≤ B²·r̄
    """

    code: Any = field(default="identity", converter=code_argument)
    fix_constant: bool = field(default=True, validator=checks.flag)
    settled: Any = settled()

    @property
    def only_k(self) -> int | None:
        return columns_of(self.code)

    def settle(self, problem: VectorRegression, seed: int) -> Self:
        matrix = code_for(self.code, problem).fit(problem.vector, problem.mass, None, seed)
        left, gains, right = np.linalg.svd(matrix, full_matrices=False)
        if (rank := (gains > 1e-10 * gains.max()).sum()) < problem.k:
            raise InputError(
                f"{self} has rank {rank}, so it cannot be inverted for {problem.k} columns; "
                "for fewer rows than labels, use CompressedSensing"
            )
        inverse = (right.T / gains) @ left.T
        if not np.triu(gram := matrix.T @ matrix, 1).any():
            inverse = (matrix / gram.diagonal()).T  # Exact, so that ties stay ties.
        constants = _constants(matrix, problem.vector if self.fix_constant else None)
        return evolve(self, settled=InvertibleCode(matrix, inverse, gains[-1] ** 2, constants))

    def opened(self) -> Self:
        return evolve(self, fix_constant=False)  # A target that has not varied yet still may.

    def summarise(self, problem: VectorRegression) -> VectorRegression | None:
        needs_rows = self.fix_constant or is_learned(code_for(self.code, problem))
        return problem.without_features() if needs_rows else None

    def resettle(self, problem: VectorRegression, seed: int) -> Self:
        fixed = np.flatnonzero(~np.isnan(self.settled.constants))
        targets = problem.vector @ self.settled.matrix[fixed].T
        rule = f"{self} took it for constant; use fix_constant=False, or only partial_fit"
        is_same = np.isclose(targets, self.settled.constants[fixed])
        checks.require(is_same, targets, "a coded target", rule, fixed.tolist())
        return self

    def encode(self, problem: VectorRegression, seed: int) -> Regression:
        rows = self.settled.learned
        targets = problem.vector @ self.settled.matrix[rows].T
        names = Names(len(rows), lambda i: f"row {rows[i]}")
        return problem.branch(Regression, names, target=targets)

    def decode(self, answers: Answers) -> Array:
        coded = np.tile(self.settled.constants, (len(answers), 1))
        coded[:, self.settled.learned] = answers.all()
        return np.asarray(coded @ self.settled.inverse.T)

    def bound(self, problem: VectorRegression) -> Bound:
        code = self.settled or self.settle(problem, 0).settled
        rows, learned = len(code.matrix), len(code.learned)
        m = symbol("d" if rows == problem.k else "m", rows, "the number of rows of the code")
        gain = unless_one("σ²", code.weakest_gain, "the code's least singular value, squared")
        widest = np.ptp(problem.vector @ code.matrix.T, axis=0).max() if len(problem) else 0
        span = symbol("B", widest, "the widest range of a row's target", measured=True)
        return Bound(
            regret=R / (m if np.isclose(code.weakest_gain, rows, rtol=1e-12) else gain),
            mass=m if learned == rows else symbol("m′", learned, "the rows that are learned"),
            span=span if self.fix_constant else None,
            conditions="the code has full column rank",
            source="General PECOC analysis (2008), sections 2.1 to 2.3",
        )

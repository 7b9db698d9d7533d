"""Compressed sensing: fewer regressions than labels."""

from typing import Any, Self

import numpy as np
from attrs import evolve, field, frozen
from attrs.validators import optional

from reductions.core import (
    Answers,
    Array,
    Bound,
    Decoder,
    InputError,
    Names,
    Reduction,
    Regression,
    VectorRegression,
    checks,
    settled,
    symbol,
)
from reductions.plugins.codes import code_argument, code_for, columns_of
from reductions.plugins.vectors.output_code import is_learned
from reductions.registry import installed


@frozen(eq=False)
class Sensing:
    """A code and its decoder, as they were settled on the training data."""

    matrix: Array
    sparsity: int
    decoder: Decoder


def _as_decoder(decoder: Any) -> Decoder:
    if not isinstance(decoder, str | Decoder):
        raise InputError(f"a decoder is a registered name or a Decoder, not {decoder!r}")
    return installed().decoders[decoder] if isinstance(decoder, str) else decoder


@frozen
class CompressedSensing(Reduction[VectorRegression, Regression]):
    """Learns sparse vectors of ``d`` numbers, such as label sets, with only ``m < d`` regressors.

    A regressor learns each row of a code times the vector, and a decoder recovers the vector from
    those measurements (after Hsu, Kakade, Langford and Zhang, 2009). The bound is the decoder's:
    the default has ``reg ≤ m·r + unseen``, where ``unseen`` is what the code loses of a vector.

    Args:
        m: The number of regressors. The built-in short codes default to ``⌈d/2⌉``.
        code: A registered name such as ``"orthonormal"``, ``"subsampled-hadamard"`` or ``"svd"``, a
            ``CodingMatrix``, or an ``m × d`` matrix.
        decoder: A registered name (``"correlation"``, ``"omp"``, ``"lasso"``, ``"best-fit"``) or a
            ``Decoder``.
        sparsity: How many labels a sparse decoder may use for a row. By default, the most that a
            training row has, but at most ``m/2``: beyond that, two sparse vectors can have the same
            measurements.

    Examples:
        Two regressors recover four labels that come in pairs:

        >>> import reductions as rd
        >>> model = rd.MultilabelClassifier(CompressedSensing(m=2, code="svd"), "table")
        >>> model.fit([[0], [1]], [[1, 1, 0, 0], [0, 0, 1, 1]]).predict([[1]]).tolist()
        [[0, 0, 1, 1]]
    """

    m: int | None = field(default=None, validator=optional(checks.count))
    code: Any = field(default="orthonormal", converter=code_argument)
    decoder: Any = field(default="correlation", validator=lambda _, __, given: _as_decoder(given))
    sparsity: int | None = field(default=None, validator=optional(checks.count))
    settled: Any = settled()

    @property
    def only_k(self) -> int | None:
        return columns_of(self.code)

    def settle(self, problem: VectorRegression, seed: int) -> Self:
        code = code_for(self.code, problem, self.m)
        matrix = code.fit(problem.vector, problem.mass, self.m and int(self.m), seed)
        if not matrix.any():
            raise InputError(f"{self} has a code of zeros, which measures nothing")
        fullest = np.asarray((problem.vector != 0).sum(axis=1)).max(initial=0)
        sparsity = int(self.sparsity or max(1, min(fullest, len(matrix) // 2)))
        if sparsity > min(matrix.shape):
            raise InputError(
                f"{self} cannot recover {sparsity} of {problem.k} labels from {len(matrix)} "
                f"measurements; sparsity must be at most {min(matrix.shape)}"
            )
        decoder = _as_decoder(self.decoder).settle(matrix, sparsity)
        return evolve(self, settled=Sensing(matrix, sparsity, decoder))

    def summarise(self, problem: VectorRegression) -> VectorRegression:
        if is_learned(code_for(self.code, problem, self.m)):
            return problem.without_features()
        return problem.extremes(np.ravel((problem.vector != 0).sum(axis=1)))

    def encode(self, problem: VectorRegression, seed: int) -> Regression:
        matrix = self.settled.matrix
        rows = Names(len(matrix), lambda i: f"row {i}")
        return problem.branch(Regression, rows, target=problem.vector @ matrix.T)

    def decode(self, answers: Answers) -> Array:
        sensing: Sensing = self.settled
        return sensing.decoder.recover(sensing.matrix, answers.all(), sensing.sparsity)

    def bound(self, problem: VectorRegression) -> Bound:
        sensing: Sensing = self.settled or self.settle(problem, 0).settled
        m = symbol("m", len(sensing.matrix), "the number of rows of the code")
        return evolve(sensing.decoder.bound(sensing.matrix, sensing.sparsity, problem), mass=m)

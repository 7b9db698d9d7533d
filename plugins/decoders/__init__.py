"""Sparse decoders, which recover a vector from fewer measurements than it has entries."""

import warnings
from abc import abstractmethod
from itertools import combinations
from math import comb
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    BestOracle,
    Bound,
    Decoder,
    InputError,
    M,
    R,
    VectorRegression,
    block_slices,
    dense,
    divide,
    settled,
    symbol,
    unless_one,
)
from reductions.registry import hookimpl


@frozen
class Correlation(Decoder):
    """The decoder ``"correlation"``: it multiplies the measurements by the code's pseudo-inverse.

    It is linear and fast, and makes no use of sparsity. By Pythagoras' theorem, ``reg ≤ m·r/σ² +
    unseen``, where ``σ`` is the code's least non-zero singular value and ``unseen`` the greatest
    squared distance from a label vector to the span of the code's rows.
    """

    inverse: Any = settled()

    def settle(self, code: Array, sparsity: int) -> Self:
        return evolve(self, inverse=np.linalg.pinv(code, rtol=1e-10))

    def recover(self, code: Array, measurements: Array, sparsity: int) -> Array:
        return np.asarray(measurements @ self.inverse.T)

    def bound(self, code: Array, sparsity: int, problem: VectorRegression) -> Bound:
        # A mean lies no further from a subspace than the furthest of the vectors that it averages.
        unseen = 0.0
        for block in block_slices(len(problem), problem.k):
            vectors = dense(problem.vector[block])
            lost = vectors - self.recover(code, vectors @ code.T, sparsity)
            unseen = (lost**2).sum(axis=1).max(initial=unseen)
        weakest_gain = float(np.linalg.norm(self.inverse, 2)) ** -2
        gain = unless_one("σ²", weakest_gain, "the code's least nonzero singular value, squared")
        meaning = "the most of a target's squared length that the code loses"
        regret = R / gain + M * symbol("unseen", unseen, meaning, measured=True)
        source = "Pythagoras' theorem on the code's row space; derived here"
        return Bound(regret=regret, source=source)


class _Greedy(Decoder):
    """The base of decoders that add one label at a time."""

    @abstractmethod
    def _solve(self, gram: Array, correlations: Array, steps: int) -> Array:
        """The coefficients of unit columns, a row of them for each row of ``correlations``."""

    def recover(self, code: Array, measurements: Array, sparsity: int) -> Array:
        if not len(measurements):
            return np.zeros((0, code.shape[1]))
        lengths = np.linalg.norm(code, axis=0)
        # A learned code leaves only rounding in the column of a label that it never saw.
        scale = divide(lengths > 1e-8 * lengths.max(), lengths)
        unit = code * scale
        with warnings.catch_warnings():
            # The solvers warn when they stop early, as they do at an exact fit.
            early = "Orthogonal matching pursuit ended|.*(lars|active set)"
            warnings.filterwarnings("ignore", early)
            coefficients = self._solve(unit.T @ unit, measurements @ unit, sparsity)
        return np.asarray(coefficients * scale)


@frozen
class OrthogonalMatchingPursuit(_Greedy):
    """The decoder ``"omp"``: repeatedly add the label that best explains the residual, and refit.

    It need not find the best fit, so it states no bound.
    """

    def _solve(self, gram: Array, correlations: Array, steps: int) -> Array:
        from sklearn.linear_model import orthogonal_mp_gram

        columns = orthogonal_mp_gram(gram, correlations.T, n_nonzero_coefs=steps)
        return np.reshape(columns.T, correlations.shape)


@frozen
class Lasso(_Greedy):
    """The decoder ``"lasso"``: the Lasso, after ``sparsity`` steps of least-angle regression.

    It need not find the best fit, so it states no bound.
    """

    def _solve(self, gram: Array, correlations: Array, steps: int) -> Array:
        from sklearn.linear_model import lars_path_gram

        settings = {"n_samples": 1, "max_iter": steps, "method": "lasso", "return_path": False}
        # The path steps past a label that ties exactly with another, as under a code of ±1.
        untied = correlations * np.linspace(1, 1 + 1e-8, len(gram))
        return np.array([lars_path_gram(row, gram, **settings)[2] for row in untied])


_MOST_SUPPORTS = 20_000
_SINGULAR = 1e-6


@frozen
class BestFit(Decoder):
    """The decoder ``"best-fit"``: the least-squares fit over every set of ``s`` labels.

    It suits few labels only, and refuses more than 20,000 sets of ``s`` or of ``2s`` labels.

    If the mean label vector ``E[h|x]`` has at most ``s`` non-zero entries, ``reg ≤ 4m·r/σ²``, where
    ``σ`` is the least singular value of any ``2s`` columns of the code (after Hsu, Kakade, Langford
    and Zhang, 2009; the constant is derived here). Further entries add a floor to the bound.
    """

    def settle(self, code: Array, sparsity: int) -> Self:
        d = code.shape[1]
        # The bound looks at sets of twice the size.
        if max(comb(d, sparsity), comb(d, 2 * sparsity)) > _MOST_SUPPORTS:
            raise InputError(
                f"the best-fit decoder cannot try every set of {sparsity} labels among {d}; "
                "lower sparsity, or use the omp or the lasso decoder"
            )
        return self

    def recover(self, code: Array, measurements: Array, sparsity: int) -> Array:
        supports = _supports(code, sparsity)
        columns = code.T[supports]
        inverses = np.linalg.pinv(columns, rtol=1e-10)
        best, least = np.zeros(len(measurements), dtype=np.intp), np.inf
        for index, (inverse, chosen) in enumerate(zip(inverses, columns, strict=True)):
            misfit = ((measurements @ inverse @ chosen - measurements) ** 2).sum(axis=1)
            best[misfit < least] = index
            least = np.minimum(least, misfit)
        vectors = np.zeros((len(measurements), code.shape[1]))
        entries = np.einsum("nm,nms->ns", measurements, inverses[best])
        np.put_along_axis(vectors, supports[best], entries, axis=1)
        return vectors

    def bound(self, code: Array, sparsity: int, problem: VectorRegression) -> Bound:
        columns = code.T[_supports(code, 2 * sparsity)]
        weakest_gain = np.linalg.eigvalsh(columns @ columns.mT).min()
        # A sample does not show how sparse its conditional means are.
        if weakest_gain < _SINGULAR * (code**2).max() or not problem.exact:
            return Bound()
        gain = symbol("σ²", weakest_gain, "the least squared singular value of any 2s columns")
        tails = _tails(problem, sparsity)
        if not tails.any():
            return Bound(
                regret=4 * R / gain,
                conditions="E[h|x] has at most s nonzero entries",
                source="after Hsu, Kakade, Langford and Zhang (2009); constant derived here",
            )
        noise = 2 * np.linalg.norm(tails @ code.T, axis=1) / np.sqrt(weakest_gain)
        largest = ((np.linalg.norm(tails, axis=1) + noise) ** 2).max()
        meaning = "the largest (‖t‖ + 2‖Ct‖/σ)², where t is E[h|x] without its s largest entries"
        return Bound(
            regret=8 * R / gain + 2 * M * symbol("tail", largest, meaning, measured=True),
            source="after Hsu, Kakade, Langford and Zhang (2009); constants derived here",
        )


def _supports(code: Array, size: int) -> Array:
    d = code.shape[1]
    return np.array(list(combinations(range(d), min(size, d))))


def _tails(problem: VectorRegression, sparsity: int) -> Array:
    """Each row's conditional mean, without its largest entries."""
    means = BestOracle().train(problem, 0).predict(problem.query)
    np.put_along_axis(means, np.argsort(-np.abs(means))[:, :sparsity], 0, axis=1)
    return means


@hookimpl
def register_decoders() -> dict[str, Decoder]:
    return {
        "best-fit": BestFit(),
        "correlation": Correlation(),
        "lasso": Lasso(),
        "omp": OrthogonalMatchingPursuit(),
    }

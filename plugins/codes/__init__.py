"""Coding matrices, and the ``code=`` argument of the reductions that use them."""

from math import ceil, log2
from typing import Any

import numpy as np
from attrs import frozen

from reductions.core import Array, CodingMatrix, InputError, Problem, checks, dense
from reductions.registry import hookimpl, installed

__all__ = ["Hadamard", "code_argument", "code_for", "columns_of", "minimum_distance"]


@frozen
class Identity(CodingMatrix):
    """The code ``"identity"``: one row for each class or label, as in one-against-all."""

    def matrix(self, d: int, m: int | None, seed: int) -> Array:
        check_length("identity", d, m)
        return np.eye(d)


@frozen
class Given(CodingMatrix):
    """The caller's own matrix."""

    rows: tuple[tuple[float, ...], ...]

    def matrix(self, d: int, m: int | None, seed: int) -> Array:
        if len(self.rows[0]) != d:
            raise InputError(f"the code has {len(self.rows[0])} columns, but the problem has {d}")
        check_length("given", len(self.rows), m)
        return np.array(self.rows, dtype=float)


def check_length(name: str, length: int, m: int | None) -> None:
    if m not in (None, length):
        raise InputError(f"the {name} code has {length} rows here, so m cannot be {m}")


@frozen
class Hadamard(CodingMatrix):
    """The code ``"hadamard"``: the first ``d`` columns of a Hadamard matrix, which are orthogonal.

    The number of rows is a power of two, by default the least that is at least ``d``.

    Examples:
        >>> Hadamard().matrix(3, None, seed=0).astype(int).tolist()
        [[1, 1, 1], [1, -1, 1], [1, 1, -1], [1, -1, -1]]
    """

    def matrix(self, d: int, m: int | None, seed: int) -> Array:
        if m is not None and (m < d or m.bit_count() != 1):
            raise InputError(
                f"a Hadamard code for {d} columns has a power of two rows, at least "
                f"{order_for(d)}, not {m}; the random code needs only {(d - 1).bit_length()}"
            )
        return hadamard(d, np.arange(m or order_for(d)))


def order_for(d: int) -> int:
    return 1 << (d - 1).bit_length()


def hadamard(d: int, rows: Array | None = None) -> Array:
    """Some rows, by default all, of the first ``d`` columns of Sylvester's matrix."""
    rows = np.arange(order_for(d)) if rows is None else rows
    return np.asarray(1.0 - 2.0 * (np.bitwise_count(rows[:, None] & np.arange(d)) % 2))


_MOST_EXHAUSTIVE_CLASSES = 12
_DRAWS = 20


@frozen
class Exhaustive(CodingMatrix):
    """The code ``"exhaustive"``: a row of ±1 for every way to split up to 12 classes in two.

    It has ``2^(d−1) − 1`` rows, and any two columns differ in ``2^(d−2)`` of them.
    """

    def matrix(self, d: int, m: int | None, seed: int) -> Array:
        if d > _MOST_EXHAUSTIVE_CLASSES:
            raise InputError(
                f"the exhaustive code takes at most {_MOST_EXHAUSTIVE_CLASSES} classes, not {d}, "
                "since it doubles with each; use the random or the Hadamard code"
            )
        splits = np.arange(1, 2 ** (d - 1))
        check_length("exhaustive", len(splits), m)
        return np.asarray(2.0 * (splits[:, None] >> np.arange(d) & 1) - 1)


@frozen
class RandomBinary(CodingMatrix):
    """The code ``"random"``: distinct random words of ±1, with no constant bit.

    Of 20 draws it keeps the one with the greatest minimum distance. By default it has
    ``⌈10·log₂d⌉`` rows, and it needs at least ``⌈log₂d⌉``.
    """

    def matrix(self, d: int, m: int | None, seed: int) -> Array:
        shortest = (d - 1).bit_length()
        m = ceil(10 * log2(d)) if m is None else m
        if d < 2 or m < shortest:
            raise InputError(f"{d} classes need a code of at least {shortest} bits, not {m}")
        rng = np.random.default_rng(seed)
        return 2.0 * max((_draw(d, m, rng) for _ in range(_DRAWS)), key=minimum_distance) - 1


def _draw(d: int, m: int, rng: np.random.Generator) -> Array:
    # The first bits spell distinct numbers, so the words differ however short the code is.
    numbering = rng.permutation(d) >> np.arange((d - 1).bit_length())[:, None] & 1
    halves = rng.permuted(np.tile(np.arange(d) % 2, (m - len(numbering), 1)), axis=1)
    return np.vstack([numbering, halves])


def minimum_distance(code: Array) -> int:
    """The fewest rows in which two columns of ``code`` differ, reading positive entries as 1."""
    signs = np.where(code > 0, 1.0, -1.0)
    distances = (len(code) - signs.T @ signs) / 2
    return int(distances[np.triu_indices(code.shape[1], 1)].min())


@frozen
class RandomOrthonormal(CodingMatrix):
    """The code ``"orthonormal"``: by default ``⌈d/2⌉`` orthonormal rows in random directions."""

    def matrix(self, d: int, m: int | None, seed: int) -> Array:
        gaussian = np.random.default_rng(seed).normal(size=(d, _length("orthonormal", d, m)))
        return np.linalg.qr(gaussian).Q.T


@frozen
class SubsampledHadamard(CodingMatrix):
    """The code ``"subsampled-hadamard"``: by default ``⌈d/2⌉`` rows of the Hadamard code.

    ``⌈log₂d⌉`` of them are fixed, so that the columns differ. The rest are drawn at random.
    """

    def matrix(self, d: int, m: int | None, seed: int) -> Array:
        # Row 2^i spells bit i of each column's number.
        numbering = 1 << np.arange((d - 1).bit_length())
        m = _length("subsampled-hadamard", d, m, fewest=len(numbering))
        others = np.setdiff1d(np.arange(order_for(d)), numbering)
        drawn = np.random.default_rng(seed).choice(others, m - len(numbering), replace=False)
        return hadamard(d, np.concatenate([numbering, drawn]))


@frozen
class SingularVectors(CodingMatrix):
    """The code ``"svd"``: by default ``⌈d/2⌉`` top singular vectors of the training labels.

    It is learned from data, so it has ``fit`` but no fixed ``matrix``.
    """

    def matrix(self, d: int, m: int | None, seed: int) -> Array:
        raise InputError("the svd code is learned from label vectors, so it has no fixed matrix")

    def fit(self, vectors: Any, mass: Array, m: int | None, seed: int) -> Array:
        from scipy.sparse import diags_array

        m = _length("svd", vectors.shape[1], m)
        second_moment = dense(vectors.T @ (diags_array(mass) @ vectors))
        return np.linalg.eigh(second_moment).eigenvectors.T[::-1][:m].copy()


def _length(name: str, d: int, m: int | None, fewest: int = 1) -> int:
    m = (d + 1) // 2 if m is None else m
    if not fewest <= m <= d:
        raise InputError(f"the {name} code for {d} columns has {fewest} to {d} rows, not {m}")
    return m


def code_argument(code: Any) -> Any:
    """The attrs converter for a reduction's ``code=`` argument.

    Args:
        code: A registered name, a ``CodingMatrix`` or a matrix.

    Returns:
        The same, but with a matrix as nested tuples, so that the reduction hashes and prints.

    Raises:
        InputError: If the name is unknown, or the matrix is not a table of finite numbers.
    """
    if isinstance(code, str | CodingMatrix):
        _as_code(code)
        return code
    matrix = checks.numbers(code, "the code")
    if matrix.ndim != 2 or not matrix.size:
        raise InputError("a code needs a row for each subproblem and a column for each label")
    return checks.as_tuples(matrix)


def _as_code(code: Any) -> CodingMatrix:
    if isinstance(code, str):
        return installed().codes[code]
    return code if isinstance(code, CodingMatrix) else Given(code)


def columns_of(code: Any) -> int | None:
    """The number of columns of ``code``, a result of ``code_argument``, if it is a matrix."""
    return len(code[0]) if isinstance(code, tuple) else None


def code_for(code: Any, problem: Problem, m: int | None = None) -> CodingMatrix:
    """The ``CodingMatrix`` that a ``code=`` argument stands for.

    Args:
        code: A result of ``code_argument``.
        problem: The problem that is to be encoded.
        m: The number of rows that will be asked for, if it is known.

    Raises:
        InputError: If the code or the encoded problem would pass the limit of ``checks.size``.
    """
    entries = max(problem.k**2, (m or 0) * max(len(problem), 32 * problem.k))
    checks.size(entries, f"a code for {problem.k:,} classes" + (f" with m = {m:,}" if m else ""))
    return _as_code(code)


@hookimpl
def register_codes() -> dict[str, CodingMatrix]:
    return {
        "exhaustive": Exhaustive(),
        "hadamard": Hadamard(),
        "identity": Identity(),
        "orthonormal": RandomOrthonormal(),
        "random": RandomBinary(),
        "subsampled-hadamard": SubsampledHadamard(),
        "svd": SingularVectors(),
    }

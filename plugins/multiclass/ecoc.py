"""Error-correcting output codes with Hamming decoding."""

from math import ceil
from typing import Any, Self

import numpy as np
from attrs import evolve, field, frozen, validators

from reductions.core import (
    Answers,
    Array,
    Binary,
    Bound,
    E,
    InputError,
    Multiclass,
    Names,
    Reduction,
    checks,
    settled,
    symbol,
)
from reductions.plugins.codes import code_argument, code_for, columns_of, minimum_distance


@frozen
class ECOC(Reduction[Multiclass, Binary]):
    """Solves multiclass classification by an error-correcting output code.

    A binary classifier learns each bit of the classes' code words, and the word nearest in Hamming
    distance is predicted. Bits that are the same for every class are dropped.

    ``error ≤ m·err/⌈ρ/2⌉``, where ``ρ`` is the least distance between two words (after Guruswami
    and Sahai, 1999; the constant is derived here). It is inconsistent; ``OneHot ∘ OutputCode`` is
    the consistent version.

    Args:
        code: A registered name such as ``"hadamard"``, ``"exhaustive"`` or ``"random"``, a
            ``CodingMatrix``, or a matrix with a column for each class, whose positive entries are
            the 1 bits.
        m: The number of bits. By default, the code's own choice.
    """

    code: Any = field(default="hadamard", converter=code_argument)
    m: int | None = field(default=None, validator=validators.optional(checks.count))
    bits: Array = settled(np.zeros((0, 0)))
    """Once settled, the code as 0 and 1: a row for each bit and a column for each class."""

    @property
    def only_k(self) -> int | None:
        return columns_of(self.code)

    @property
    def distance(self) -> int:
        """The least number of bits in which two classes' words differ, once settled."""
        return minimum_distance(self.bits)

    def settle(self, problem: Multiclass, seed: int) -> Self:
        bits = code_for(self.code, problem, self.m).matrix(problem.k, self.m, seed) > 0
        bits = bits[bits.any(axis=1) & ~bits.all(axis=1)]
        if minimum_distance(bits) == 0:
            raise InputError(
                f"{self} gives two classes the same word; {problem.k} classes need distinct "
                f"words, of at least {(problem.k - 1).bit_length()} bits"
            )
        return evolve(self, bits=bits.astype(np.int8))

    def summarise(self, problem: Multiclass) -> None:
        return None

    def encode(self, problem: Multiclass, seed: int) -> Binary:
        names = Names(len(self.bits), "bit {}".format)
        return problem.branch(Binary, names, label=self.bits.T[problem.label])

    def scores(self, answers: Answers) -> Array:
        """Minus the Hamming distance from ``answers`` to each class's word."""
        return np.asarray(answers.all() @ (2.0 * self.bits - 1) - self.bits.sum(axis=0))

    def bound(self, problem: Multiclass) -> Bound:
        distance = self.distance
        flips = symbol("⌈ρ/2⌉", ceil(distance / 2), f"half the minimum distance, ρ = {distance}")
        return Bound(
            error=E / flips,
            mass=symbol("m", len(self.bits), "the number of bits"),
            source="after Guruswami and Sahai (1999); constant derived here",
        )

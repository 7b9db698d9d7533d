"""The checker. A proof rests on this file, on the recorded tables, and on no solver.

Everything here is exact: tables are whole numbers over one denominator, and the rest are fractions.
A context's distribution is a mixture ``μ`` of outcomes ``z``. Regrets add over contexts, so an
inequality that holds in every context holds for the whole problem.
"""

from fractions import Fraction
from hashlib import sha256
from itertools import combinations
from math import lcm

import numpy as np

from reductions.check.proof.recording import Linear, OutOfReach, Quadratic
from reductions.check.proof.result import Certificate
from reductions.core import Array

_LARGEST_DENOMINATOR = 10**6


class Invalid(Exception):
    """The certificate does not show what it claims. The message says where it fails."""


def check(tables: Linear | Quadratic, claim: Certificate) -> None:
    if isinstance(tables, Linear):
        check_linear(tables, claim.multipliers, claim.constant)
    else:
        check_quadratic(tables, claim.multipliers, claim.constant, claim.method == "argmax")


def check_linear(tables: Linear, multipliers: Array, constant: Fraction) -> None:
    """Check ``reg ≤ constant·r``, given a multiplier ``y`` for each ``[b, rival, task, other]``.

    A task's regret is the largest ``gain·μ`` over its other answers, or 0. So if each task's
    multipliers are not negative and sum to at most ``c``, then ``Σ y·gain·μ ≤ c·R``. If also
    ``Σ y·gain ≥ need`` at every outcome, then ``need·μ ≤ c·R`` against every rival, and ``R`` is
    ``r`` times a mass of at most ``max(mass)``.
    """
    (gain, mass, need), unit = whole_numbers(*tables)
    oracles, rivals, outcomes = need.shape
    require(multipliers.shape == (oracles, rivals, *gain.shape[1:3]), "it is for other subproblems")
    y, scale = _over_one_denominator(multipliers)
    require((y >= 0).all(), "a multiplier is negative")
    covered = y.reshape(oracles, rivals, -1) @ gain.reshape(oracles, -1, outcomes) >= scale * need
    for b, rival, z in np.argwhere(~covered)[:1]:
        raise Invalid(f"under oracle {b}, against answer {rival}, outcome {z} is not covered")
    c = Fraction(y.sum(axis=3).max(initial=0), scale)
    require(c * Fraction(mass.max(), unit) <= constant, "the multipliers need a larger constant")


def check_quadratic(tables: Quadratic, decoder: Array, constant: Fraction, by_argmax: bool) -> None:
    """Check a chain that decodes estimates ``b`` to ``D·b + d``, where ``decoder`` is ``[D | d]``.

    Each estimate has a fixed ``share`` of the induced mass ``W``, so ``R = W·Σ share·(b − b*)²``.

    By argmax, the claim is ``reg ≤ √(constant·r)``. At ``b*`` the scores times ``W`` must be minus
    the expected losses, up to a shift. To hide a gap between two answers whose rows of ``D``
    differ by ``v``, Cauchy–Schwarz then needs ``gap² ≤ W·R·Σ v²/share``.

    Otherwise the claim is ``reg ≤ constant·r``. ``b*`` must decode to the expected target, so that
    ``reg = ‖D(b − b*)‖²``, and ``constant·diag(share) − DᵀD`` must be positive semidefinite.
    """
    (weight, moment, mass, truth), unit = whole_numbers(*tables)
    require(decoder.shape == (len(truth), len(weight) + 1), "it is for other subproblems")
    heaviest = int(mass.argmax())
    steady = weight * mass[heaviest] == np.outer(weight[:, heaviest], mass)
    require(steady.all(), "a subproblem's share of the mass depends on the outcome")
    require((weight[:, heaviest] > 0).all(), "a subproblem has no mass")
    share = np.array([Fraction(w, mass[heaviest]) for w in weight[:, heaviest]], dtype=object)
    D, most = decoder[:, :-1], Fraction(mass[heaviest], unit)
    # An outcome's part of W·b* is moment/share.
    read, scale = _over_one_denominator(decoder / np.append(share, 1))
    at_best = read @ np.vstack([moment, mass])
    if by_argmax:
        shift = at_best - scale * truth
        is_shifted = (shift == shift[0]).all()
        require(is_shifted, "the best estimates do not score answers by their losses")
        spread = max(((a - b) ** 2 / share).sum() for a, b in combinations(D, 2))
        require(spread * most**2 <= constant, "two answers can be swapped more cheaply")
    else:
        require((mass == mass[0]).all(), "the induced mass depends on the outcome")
        on_target = at_best * unit == scale * truth * mass[0]
        require(on_target.all(), "the best estimates do not decode to the target")
        slack = constant * np.diag(share) - D.T @ D
        require(is_semidefinite(slack), "some error is magnified more")


def is_semidefinite(matrix: Array) -> bool:
    """By elimination, as in LDLᵀ: no pivot is negative, and a zero pivot has a zero row."""
    while len(matrix):
        pivot, row, matrix = matrix[0, 0], matrix[0, 1:], matrix[1:, 1:]
        if pivot < 0 or (pivot == 0 and row.any()):
            return False
        if pivot:
            matrix = matrix - np.outer(row, row) / pivot
    return True


def fingerprint(tables: Linear | Quadratic) -> str:
    """Tells whether the code still does with the corners just what it did."""
    arrays, unit = whole_numbers(*tables)
    return sha256(repr([unit, *(array.tolist() for array in arrays)]).encode()).hexdigest()


def rational(value: float) -> Fraction:
    """The small fraction that a float was rounded from."""
    fraction = Fraction(value if np.isfinite(value) else 0).limit_denominator(_LARGEST_DENOMINATOR)
    if not np.isfinite(value) or abs(fraction - value) > 1e-13 * max(1, abs(value)):
        raise OutOfReach(f"its arithmetic gives {value!r}, which is no small fraction")
    return fraction


def whole_numbers(*tables: Array) -> tuple[list[Array], int]:
    """Tables of floats as Python's unbounded integers, and the denominator that they share."""
    values = np.unique(np.concatenate([np.unique(table) for table in tables]))
    numerators, unit = _over_one_denominator(np.array([rational(v) for v in values.tolist()]))
    return [numerators[np.searchsorted(values, table)] for table in tables], unit


def _over_one_denominator(fractions: Array) -> tuple[Array, int]:
    unit = lcm(*{each.denominator for each in fractions.flat})
    numerators = [each.numerator * (unit // each.denominator) for each in fractions.flat]
    return np.array(numerators, dtype=object).reshape(fractions.shape), unit


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Invalid(otherwise)

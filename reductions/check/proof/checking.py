"""The checker. It works out what recorded tables and a certificate's numbers show, with no solver.

Tables are whole numbers over one denominator, and the rest are fractions. A context is a mixture
``μ`` of outcomes ``z``. Regrets and masses add over contexts, and every bound here is concave and
scales with them, so one that holds in every context holds for the whole problem.
"""

from __future__ import annotations

from fractions import Fraction
from functools import lru_cache
from hashlib import sha256
from itertools import permutations
from math import ceil, floor, lcm, ldexp, log10
from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.check.proof.recording import Linear, Quadratic
from reductions.core import Array, Bound, E, M, R, sqrt

_BITS = 100
_ROUNDING = 1e-12
ZERO, ONE = Fraction(0), Fraction(1)


class Invalid(Exception):
    """The certificate does not show what it claims. The message says where it fails."""


@frozen
class Claim:
    """A link's theorem: regret ≤ ``slope·R + floor·M`` or, with ``root``, ``√(M·that)``.

    Also error ≤ ``error·E``, and the induced mass is at most ``mass·M``. ``None`` claims nothing.
    """

    slope: Fraction | None
    mass: Fraction
    floor: Fraction = ZERO
    root: bool = False
    error: Fraction | None = None
    on_errors: bool = False
    """Whether its bound on error is the only one."""

    @classmethod
    def of(cls, bound: Bound) -> Claim:
        """The claim of a bound that has this form."""
        assert bound.regret is not None
        floor, once, twice = (float(bound.regret.evaluate(R=r, M=1.0)) for r in (0.0, 1.0, 2.0))
        root = not np.isclose(twice - once, once - floor, rtol=1e-9, atol=0)
        floor, once = floor ** (1 + root), once ** (1 + root)
        error = bound.error and bound.error.evaluate(E=1.0)
        values: Any = once - floor, bound.mass.evaluate(), floor, error
        exact: Any = [v if v is None else small(v) or rounded_up(Fraction(v), 11) for v in values]
        return cls(exact[0], exact[1], exact[2], root, exact[3])

    @property
    def constant(self) -> Fraction | None:
        """The factor of the oracle's pooled regret or, if only errors are bounded, of its error."""
        factor = self.error if self.slope is None and self.on_errors else self.slope
        return None if factor is None else factor * self.mass

    def bound(self) -> Bound:
        regret = None
        if self.slope is not None:
            regret = float(self.slope) * R + float(self.floor) * M
        return Bound(
            regret=sqrt(M * regret) if regret and self.root else regret,
            error=None if self.error is None else float(self.error) * E,
            mass=float(self.mass),
        )

    def then(self, inner: Claim) -> Claim:
        """The two composed. The slope is ``None`` if the regret bound has another form."""
        error = None if self.error is None or inner.error is None else self.error * inner.error
        both = Claim(None, self.mass * inner.mass, error=error, on_errors=self.on_errors)
        if self.slope is None or inner.slope is None or (inner.root and (self.root or self.floor)):
            return both
        scale = self.slope**2 * self.mass if inner.root else self.slope
        rest = self.floor + scale * inner.floor * self.mass
        return evolve(both, slope=scale * inner.slope, floor=rest, root=self.root or inner.root)

    def covers(self, other: Claim) -> bool:
        """Whether it follows from the ``other``, up to rounding."""
        pairs = [(getattr(self, n), getattr(other, n)) for n in ("slope", "mass", "floor", "error")]
        holds = (a is None or (b is not None and b <= a * (1 + 1e-9) + 1e-14) for a, b in pairs)
        return self.root == other.root and all(holds)


class Exact:
    """Tables of floats as Python's unbounded integers over one ``unit``.

    If all are small fractions, as they round to, the checks have no ``slack``. Otherwise they are
    taken as they are, and equalities need hold only to 1e-12 of the largest.
    """

    def __init__(self, *tables: Array, is_attack: bool = False) -> None:
        values = np.unique(np.concatenate([np.unique(table) for table in tables]))
        require(np.isfinite(values).all(), "its arithmetic gives a number that is not finite")
        self.is_attack, self.slack = is_attack, 0
        if not is_attack and all(small(value) is not None for value in values.tolist()):
            numerators, self.unit = over_one_denominator(np.array([*map(small, values.tolist())]))
        else:
            numerators = np.array([int(ldexp(v, _BITS)) for v in values.tolist()], dtype=object)
            self.unit = 2**_BITS
            self.slack = int(ldexp(_ROUNDING * max(1, abs(values).max()), _BITS))
        self.tables = [numerators[np.searchsorted(values, table)] for table in tables]

    def equal(self, left: Any, right: Any, scale: Any = 1) -> bool:
        return bool(np.all(abs(left - right) <= self.slack * scale))

    def most(self, top: Array, bottom: Array, scale: Any = 1) -> Fraction | None:
        """The least ``c ≥ 0`` with ``top ≤ c·bottom·scale`` everywhere, if there is one."""
        top, bottom = np.broadcast_arrays(top, bottom)
        matters, give = top > self.slack * scale, self.slack * self.is_attack
        if (bottom[matters] <= self.slack - give).any():
            return None
        pairs = set(zip(top[matters] - give * scale, bottom[matters] + give, strict=True))
        return self.tidy(max((Fraction(a, b * scale) for a, b in pairs), default=ZERO))

    def growth(self, mass: Array, own: Array) -> Fraction:
        found = self.most(mass, own)
        require(found is not None, "an outcome without mass is given some")
        return found or ZERO

    def tidy(self, value: Fraction) -> Fraction:
        """Where the tables were rounded, so is this: to a small fraction, or else upwards."""
        if not (self.slack and value):
            return value
        return small(float(value)) or rounded_up(value - value / 10**15, 11)


def by_multipliers(tables: Linear, multipliers: Array | None, is_attack: bool = False) -> Claim:
    """For an oracle with few answers, given multipliers ``y`` indexed ``[b, rival, cell, other]``.

    A cell's regret is the largest ``gain·μ`` over its other answers, or 0. So if each cell's
    multipliers are not negative and sum to at most ``c``, then ``Σ y·gain·μ ≤ c·R``. If at every
    outcome ``need ≤ Σ y·gain + floor·own``, the regret against every rival is at most ``c·R +
    floor·M``. Errors are sums over rows, so their largest ratio at an outcome bounds every mixture.
    """
    exact = Exact(*tables, is_attack=is_attack)
    gain, mass, need, errors, own = exact.tables
    claim = Claim(None, exact.growth(mass, own), error=exact.most(errors[:, 0], errors[:, 1]))
    if multipliers is None:
        return evolve(claim, on_errors=True)
    oracles, rivals, outcomes = need.shape
    require(multipliers.shape == (oracles, rivals, *gain.shape[1:3]), "it is for other subproblems")
    y, scale = over_one_denominator(multipliers)
    require((y >= 0).all(), "a multiplier is negative")
    short = scale * need - y.reshape(oracles, rivals, -1) @ gain.reshape(oracles, -1, outcomes)
    rest = exact.most(short.max(axis=(0, 1)), own, scale)
    require(rest is not None, "an outcome without mass is not covered")
    return evolve(claim, slope=Fraction(y.sum(axis=3).max(initial=0), scale), floor=rest or ZERO)


def ratio_of_units(tables: Linear) -> Fraction:
    """The source's largest gap in loss over the oracle's, since a link may restate the losses."""
    lost, paid = (float(abs(each).max(initial=0)) or 1 for each in (tables.need, tables.gain))
    return small(lost / paid) or Fraction(f"{lost:.15g}") / Fraction(f"{paid:.15g}")


def _at_best(tables: Quadratic, share: Array, decoder: Array, is_attack: bool) -> tuple[Any, ...]:
    """The decoder ``[D | d]`` maps estimates ``b`` to ``D·b + d``. This is ``W`` times that at the
    best estimates ``b*``, where ``W`` is the induced mass.

    Each estimate must have a fixed ``share`` of ``W``, so that ``R = W·Σ share·(b − b*)²``.
    """
    exact = Exact(*tables, tables.moment / share[:, None], share, decoder, is_attack=is_attack)
    weight, moment, mass, truth, own, best, share, decoder = exact.tables
    require(decoder.shape == (len(truth), len(weight) + 1), "it is for other subproblems")
    require((share > 0).all(), "a subproblem has no mass")
    unit, found = exact.unit, share[:, None] * np.stack([np.broadcast_to(mass, best.shape), best])
    is_steady = exact.equal(found, unit * np.stack([weight, moment]), unit)
    require(is_steady, "a subproblem's share of the mass depends on the outcome")
    at_best = decoder @ np.vstack([best, mass])
    return exact, at_best, share * Fraction(1, unit), decoder[:, :-1], mass, truth, own


def by_argmax(
    tables: Quadratic, share: Array, decoder: Array, blends: Array, is_attack: bool = False
) -> Claim:
    """For the best of affine scores, which at ``b*`` are minus the losses over ``W``, plus a shift.

    If ``j`` is chosen, it scores no less than any blend ``λ ≥ 0`` of the answers. So the blend's
    gap over ``j`` is at most ``W·v·(b* − b)``, where ``v = Σ λ_i·(D_i − D_j)``, and by
    Cauchy–Schwarz its square is at most ``W·R·Σ v²/share``. The blend for a rival ``a`` must have
    at least the gap of ``a`` at every outcome. ``blends`` has rows ``[j, a, λ…]``; by default the
    blend is ``a`` alone.
    """
    exact, at_best, share, D, mass, truth, own = _at_best(tables, share, decoder, is_attack)
    shift = at_best - exact.unit * truth
    is_shifted = exact.equal(shift, shift[0], 8 * exact.unit)
    require(is_shifted, "the best estimates do not score answers by their losses")
    moves = {(j, a): D[a] - D[j] for j, a in permutations(range(len(D)), 2)}
    for j, a, *weights in blends:
        require((j, a) in moves and len(weights) == len(D), "it is for other answers")
        blend, scale = over_one_denominator(np.array(weights))
        gaps = truth - truth[int(j)]
        is_covered = blend @ gaps + 4 * scale * exact.slack >= scale * gaps[int(a)]
        require((blend >= 0).all() and is_covered.all(), "a blend does not cover its rival")
        moves[j, a] = (blend @ (D - D[int(j)])) * Fraction(1, scale)
    inverse, scale = over_one_denominator(1 / share)
    spread = Fraction(max(v**2 @ inverse for v in moves.values()), scale * exact.unit**2)
    growth = exact.growth(mass, own)
    return Claim(exact.tidy(spread * growth), growth, root=True)


def by_linear_code(
    tables: Quadratic, share: Array, decoder: Array, gain: Fraction, is_attack: bool = False
) -> Claim:
    """For an affine decoder and squared loss, where ``gain·diag(share) − DᵀD`` is semidefinite.

    What ``b*`` misses of the expected target must be orthogonal to the range of ``D``. By
    Pythagoras the regret is then ``M·‖D(b − b*)‖²`` plus that of the miss, which is convex in ``μ``
    and so is largest at an outcome.
    """
    exact, at_best, share, D, mass, truth, own = _at_best(tables, share, decoder, is_attack)
    growth, unit = exact.growth(mass, own), exact.unit
    top, bottom = growth.numerator, growth.denominator
    is_even = growth and np.all(
        abs(mass * bottom - own * top) <= 1000 * exact.slack * (top + bottom)
    )
    require(is_even, "the induced mass depends on the outcome")
    miss, scale = at_best * bottom - truth * unit * top, unit * top
    miss = np.where(abs(miss) > 1000 * exact.slack * scale, miss, 0)
    require(exact.equal(D.T @ miss, 0, 1e4 * scale * unit), "the best estimates decode with a bias")
    rest = exact.most((miss**2).sum(axis=0), own**2, scale**2) if miss.any() else ZERO
    slack = gain * np.diag(share) - D.T @ D * Fraction(1, unit**2)
    require(
        rest is not None and (is_attack or is_semidefinite(slack)), "an error is magnified more"
    )
    return Claim(exact.tidy(gain / growth), growth, rest or ZERO)


def as_regression(
    tables: Linear, ladders: list[Array], truth: Array, is_attack: bool = False
) -> tuple[Quadratic, Claim]:
    """Thresholds as a regression, whose estimate is the number ``n`` of a ladder that say "above".

    ``gain[0]`` is what "above" saves at each threshold. It must fall in equal steps ``w ≥ 0``, as
    ``w·(x − t − ½)`` at step ``t``, for a target ``x`` from 0 to the number of steps. Any answers
    with that ``n`` have no less regret than "above" at the first ``n`` steps, which has at least
    ``w·((n − x)² − ¼)/2``. So the regression's regret is at most ``2R`` plus ¼ of its mass.
    """
    gains = tables.gain[0, :, 0]
    weight = np.array([gains[steps[0]] - gains[steps[1]] for steps in ladders])
    moment = np.array([gains[steps[0]] for steps in ladders]) + weight / 2
    # With the target at an end of every ladder, as narrower thresholds could have it.
    heaviest = np.array([len(steps) ** 2 / 2 for steps in ladders]) @ weight
    mass = np.maximum(tables.mass, heaviest)
    exact = Exact(gains, weight, moment, mass, tables.own, is_attack=is_attack)
    saved, weights, moments, mass, own = exact.tables
    for steps, w, u in zip(ladders, weights, moments, strict=True):
        odd = np.array([2 * t + 1 for t in range(len(steps))], dtype=object)
        is_even = exact.equal(2 * saved[steps], 2 * u - np.outer(odd, w), len(steps))
        is_inside = np.minimum(u, len(steps) * w - u) >= -exact.slack * len(steps)
        require(is_even and is_inside.all(), "its thresholds do not span the target in equal steps")
    regression = Quadratic(weight, moment, weight.sum(axis=0), truth, tables.own)
    return regression, Claim(Fraction(2), exact.growth(mass, own), Fraction(1, 4))


def by_ladder(
    tables: Linear, losses: Array, climbed: Array, slope: Fraction, is_attack: bool = False
) -> Claim:
    """For a real answer that is a count of thresholds, under any loss.

    ``gain[0]`` is what "above" saves at each threshold, and must not grow up the ladder. So any
    ``n`` that say "above" save no more than the first ``n``. ``climbed`` has the share of each step
    that lies below each answer, and ``losses`` that answer's loss. If its loss plus ``slope`` times
    what those shares save varies by at most a floor, the regret is at most ``slope·R + floor·M``.
    """
    exact = Exact(
        tables.gain[0, :, 0], climbed, losses, tables.mass, tables.own, is_attack=is_attack
    )
    gain, climbed, losses, mass, own = exact.tables
    require((np.diff(gain, axis=0) <= exact.slack).all(), "its thresholds are no ladder")
    scale = exact.unit * slope.denominator
    total = scale * losses + slope.numerator * (climbed @ gain)
    rest = exact.most(total.max(axis=0) - total.min(axis=0), own, scale)
    require(rest is not None and slope > 0, "its thresholds do not follow the loss")
    return Claim(slope, exact.growth(mass, own), rest or ZERO)


def margin_floor(right: Array, wrong: Array, knots: Array, c: Fraction, root: bool) -> Fraction:
    """The least ``floor`` for a sign, where the labels differ in probability by ``θ``.

    A score ``α`` of the likelier label's sign saves ``right`` on that label and ``wrong`` on the
    other, against a score of 0. The other sign costs no less than 0 does, so its regret is at least
    the line ``((1 + θ)·right + (1 − θ)·wrong)/2``. Each line serves between two ``knots``, and
    ``θ`` or ``θ²``, less ``c`` times a line, is convex, so it is largest at one of them.
    """
    require(knots[0] == 0 and knots[-1] == 1, "the scores do not cover every probability")
    ends = np.stack([knots[:-1], knots[1:]])
    lines = ((1 + ends) * right + (1 - ends) * wrong) / 2
    return rounded_up(max(ZERO, (ends ** (1 + root) - c * lines).max()), 2)


def is_semidefinite(matrix: Array) -> bool:
    """By elimination, as in LDLᵀ: no pivot is negative, and a zero pivot has a zero row."""
    while len(matrix):
        pivot, row, matrix = matrix[0, 0], matrix[0, 1:], matrix[1:, 1:]
        if pivot < 0 or (pivot == 0 and row.any()):
            return False
        if pivot and row.any():
            matrix = matrix - np.outer(row, row) / pivot
    return True


def fingerprint(*tables: Array) -> str:
    """Names what the code did with the corners, whatever the rounding."""
    exact = Exact(*tables)
    arrays = [np.round(table, 8) + 0.0 for table in tables] if exact.slack else exact.tables
    return sha256(repr([exact.unit, *(array.tolist() for array in arrays)]).encode()).hexdigest()


@lru_cache(maxsize=4096)
def small(value: float) -> Fraction | None:
    """The small fraction that a float was rounded from, if there is one."""
    fraction = Fraction(value).limit_denominator(10**5)
    return fraction if abs(fraction - value) <= 1e-13 * max(1, abs(value)) else None


def rounded_up(value: Fraction, digits: int) -> Fraction:
    step = Fraction(10) ** (floor(log10(value or 1)) + 1 - digits)
    return ceil(value / step) * step


def over_one_denominator(fractions: Array) -> tuple[Array, int]:
    unit = lcm(*{each.denominator for each in fractions.flat})
    numerators = [each.numerator * (unit // each.denominator) for each in fractions.flat]
    return np.array(numerators, dtype=object).reshape(fractions.shape), unit


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Invalid(otherwise)

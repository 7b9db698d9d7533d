"""Finds certificates, and the cases that show them to be the best. Nothing here is trusted."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog, minimize

from reductions.check.proof.checking import ratio_of_units
from reductions.check.proof.recording import Linear, Quadratic
from reductions.core import Array

_ROWS_PER_PROGRAMME = 4000
_MOST_BLENDED = 150
_NUDGE = 1e-8


class Case(NamedTuple):
    """One context, as odds for each corner, and what the oracle answers in it."""

    mixture: Array
    answers: Array


def _fractions(values: Array) -> Array:
    distinct, place = np.unique(values.clip(min=0), return_inverse=True)
    exact = np.array([Fraction(v).limit_denominator(10**5) for v in distinct])
    return np.asarray(exact[place].reshape(values.shape))


def multipliers(tables: Linear) -> Array | tuple[int, int]:
    """For each oracle and rival, the multipliers of least sum in any cell; or a pair with none."""
    y = np.zeros((*tables.need.shape[:2], *tables.gain.shape[1:3]))
    pairs = np.argwhere((tables.need > 1e-12).any(axis=2))
    step = max(1, _ROWS_PER_PROGRAMME // tables.need.shape[2])
    for chunk in np.split(pairs, range(step, len(pairs), step)) if len(pairs) else ():
        if (solved := _least(tables, chunk)) is None:
            return next((b, a) for b, a in chunk if _least(tables, np.array([[b, a]])) is None)
        y[tuple(chunk.T)] = solved
    for unit in (1, ratio_of_units(tables)):  # Small fractions, perhaps in the link's own unit.
        rounded = _fractions(y / float(unit)) * unit
        covered = np.einsum("brco,bcoz->brz", rounded.astype(float), tables.gain)
        if (tables.need <= covered + 1e-13 * max(1, tables.need.max())).all():
            return rounded
    return np.asarray(np.frompyfunc(lambda v: Fraction(f"{v:.15f}"), 1, 1)(y.clip(min=0)))


def _least(tables: Linear, pairs: Array) -> Array | None:
    """Many independent programmes as one, since each alone would be mostly overhead."""
    tasks, others, _ = tables.gain.shape[1:]
    caps = np.hstack([np.kron(np.eye(tasks), np.ones(others)), -np.ones((tasks, 1))])
    blocks, limits = [], []
    for b, rival in pairs:
        gain = tables.gain[b].reshape(tasks * others, -1)
        rows = np.unique(np.vstack([gain, tables.need[b, rival]]), axis=1).T
        rows /= abs(rows).max(axis=1, keepdims=True).clip(1e-10)  # Else it drops small entries.
        covers = np.column_stack([-rows[:, :-1], np.zeros(len(rows))])
        blocks.append(sparse.csr_array(np.vstack([covers, caps])))
        limits += [-rows[:, -1], np.zeros(tasks)]
    cost = np.tile(np.arange(caps.shape[1]) == tasks * others, len(pairs)) * 1.0
    matrix: Any = sparse.block_diag(blocks)
    found: Any = linprog(cost, matrix, np.concatenate(limits), method="highs-ds")
    if not found.success:
        return None
    return np.reshape(found.x.reshape(len(pairs), -1)[:, :-1], (len(pairs), tasks, others))


def worst_mixture(tables: Linear, b: int, rival: int, slope: float | None) -> Array:
    """The mixture whose regret most exceeds ``slope·R``; with no slope, subject to ``R = 0``."""
    tasks, others, outcomes = tables.gain.shape[1:]
    regrets = np.repeat(np.eye(tasks), others, axis=0)
    rows = np.hstack([tables.gain[b].reshape(-1, outcomes), -regrets])
    cost = np.append(-tables.need[b, rival], np.full(tasks, slope or 0))
    bounds = [(0, None)] * outcomes + [(0, 0 if slope is None else None)] * tasks
    total = np.append(np.ones(outcomes), np.zeros(tasks))[None]
    found: Any = linprog(cost, rows, np.zeros(len(rows)), total, [1], bounds, method="highs-ds")
    return np.asarray(found.x[:outcomes] if found.success else np.ones(outcomes) / outcomes)


def linear_cases(tables: Linear, y: Array | None, oracles: Array) -> Iterator[Case]:
    """The cases in which the largest multipliers are needed, or the errors' ratio is largest."""
    if y is None:
        ratio = tables.errors[:, 0] / tables.errors[:, 1].clip(1e-12)
        b, z = np.unravel_index(ratio.argmax(), ratio.shape)
        yield Case(1.0 * (np.arange(ratio.shape[1]) == z), oracles[b])
        return
    slopes = y.astype(float).sum(axis=3).max(axis=2, initial=0)
    for b, rival in np.argwhere(slopes == slopes.max())[:8]:
        yield Case(worst_mixture(tables, b, rival, slopes.max() * (1 - 1e-6)), oracles[b])


def _swaps(tables: Quadratic, share: Array, D: Array) -> Iterator[tuple[list[Any], Case | None]]:
    """For the costliest pairs of a chosen answer and a rival, the best blend and its worst case."""
    reached, alone = 0.0, np.eye(len(D))
    pairs = sorted(permutations(range(len(D)), 2), key=lambda p: -_spread(D[p[1]] - D[p[0]], share))
    for j, a in pairs[:_MOST_BLENDED]:
        moves, gaps = D - D[j], tables.truth - tables.truth[j]
        if _spread(moves[a], share) <= reached * (1 + 1e-6):
            return
        blend: Any = alone[a]
        value, case = _hidden(tables, share, moves, gaps, a, blend)
        if value < _spread(moves[a], share) * (1 - 1e-6):
            blend = _best_blend(moves, gaps, a, share)
            value, case = _hidden(tables, share, moves, gaps, a, blend.astype(float))
        reached = max(reached, value)
        yield [Fraction(j), Fraction(a), *map(Fraction, blend)], case if value == reached else None


def _spread(move: Array, share: Array) -> float:
    return float(move**2 @ (1 / share))


def _best_blend(moves: Array, gaps: Array, a: int, share: Array) -> Array:
    """By a quadratic programme. It is ``a`` alone if the solution is in no small fractions."""
    gram, alone = (moves / share) @ moves.T, 1.0 * (np.arange(len(moves)) == a)
    gram, rows = gram / (gram[a, a] or 1), np.unique(gaps, axis=1).T
    covers: Any = {"type": "ineq", "fun": lambda x: rows @ x - rows[:, a], "jac": lambda x: rows}
    optimise: Any = minimize
    found = optimise(
        lambda x: (x @ gram @ x, 2 * gram @ x),
        alone,
        jac=True,
        bounds=[(0, None)] * len(moves),
        constraints=covers,
        method="SLSQP",
        tol=1e-15,
    ).x.clip(min=0)
    for largest in (100, 1000, 10**4, 10**6):
        blend = np.array([Fraction(x).limit_denominator(largest) for x in found])
        near = blend.astype(float)
        if abs(near - found).max() < 1e-6 and (rows @ near >= rows[:, a] - 1e-13).all():
            return blend
    return _fractions(alone)


def _hidden(
    tables: Quadratic, share: Array, moves: Array, gaps: Array, a: int, blend: Array
) -> tuple[float, Case | None]:
    """The mixture in which the least error along the blend's direction hides the gap of ``a``."""
    error = -(blend @ moves) / share
    # Its variables are the odds of each outcome, and the size of the error.
    margin: Any
    rows, margin = np.column_stack([gaps, moves @ error]), -_NUDGE * abs(moves).any(axis=1)
    cost = np.append(1e-7 * np.ones(gaps.shape[1]), 1)
    tight: Any = {"primal_feasibility_tolerance": 1e-10}
    found: Any = linprog(cost, rows, margin, [np.append(gaps[a], 0)], [1], options=tight)
    if not found.success or not (mass := tables.mass @ found.x[:-1]) * found.x[-1]:
        return 0.0, None
    odds, size = found.x[:-1], found.x[-1]
    estimates = (tables.moment @ odds / share + size * error) / mass
    return 1 / (size**2 * (share @ error**2)), Case(odds, estimates)


def blends(tables: Quadratic, share: Array, decoder: Array) -> Array:
    return np.array([row for row, _ in _swaps(tables, share, decoder[:, :-1])], dtype=object)


def argmax_cases(tables: Quadratic, share: Array, decoder: Array) -> Iterator[Case]:
    return reversed([case for _, case in _swaps(tables, share, decoder[:, :-1]) if case][-4:])

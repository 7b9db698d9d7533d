"""Finds certificates, and the cases that show them to be the best. Nothing here is trusted."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations, permutations
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from reductions.check.proof.checking import is_semidefinite, rational
from reductions.check.proof.recording import Case, Linear, OutOfReach, Quadratic, Recorder
from reductions.core import Array

_ROWS_PER_PROGRAMME = 4000
_MOST_CASES = 40


class Inconsistent(Exception):
    """No multipliers exist for the oracle ``b`` and the ``rival`` in its arguments."""


def multipliers(tables: Linear) -> tuple[Array, Fraction]:
    """For each oracle and rival, the multipliers of least sum in any task; and the constant."""
    gain, mass, need = tables
    y = np.zeros((*need.shape[:2], *gain.shape[1:3]))
    pairs = np.argwhere((need > 0).any(axis=2))
    step = max(1, _ROWS_PER_PROGRAMME // need.shape[2])
    for chunk in np.split(pairs, range(step, len(pairs), step)) if len(pairs) else ():
        if (solved := _least(tables, chunk)) is None:
            raise Inconsistent(*next(pair for pair in chunk if _least(tables, pair[None]) is None))
        y[tuple(chunk.T)] = solved
    values, place = np.unique(y.clip(min=0), return_inverse=True)
    exact = np.array([Fraction(v).limit_denominator(10**5) for v in values])[place].reshape(y.shape)
    return exact, exact.sum(axis=3).max(initial=Fraction(0)) * rational(mass.max())


def _least(tables: Linear, pairs: Array) -> Array | None:
    """Many independent programmes as one, since each alone would be mostly overhead."""
    tasks, others, _ = tables.gain.shape[1:]
    caps = np.hstack([np.kron(np.eye(tasks), np.ones(others)), -np.ones((tasks, 1))])
    blocks, limits = [], []
    for b, rival in pairs:
        gain = tables.gain[b].reshape(tasks * others, -1)
        rows = np.unique(np.vstack([gain, tables.need[b, rival]]), axis=1).T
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


def linear_cases(recorder: Recorder, tables: Linear, y: Array) -> Iterator[Case]:
    """The cases in which the largest multipliers are needed."""
    assert recorder.options is not None
    slopes = y.astype(float).sum(axis=3).max(axis=2, initial=0)
    for b, rival in np.argwhere(slopes == slopes.max())[:8]:
        mixture = worst_mixture(tables, b, rival, slopes.max() * (1 - 1e-4))
        yield Case(mixture, recorder.options[recorder.oracles()[b]])


def decoder(recorder: Recorder, tables: Quadratic) -> tuple[Array, Fraction]:
    """The decoder as ``[D | d]``, scaled so that scores are losses; and the constant."""
    share, most = _shares(tables)
    best = np.vstack([tables.moment / share.astype(float)[:, None], tables.mass])
    probes = np.eye(recorder.cells + 1, recorder.cells)
    answers, scores = recorder.decoded(probes)
    if recorder.answers is None:
        exact = _rationals(_affine(answers.reshape(len(probes), -1)))
        return exact, _largest_gain(exact[:, :-1], share)
    gaps = tables.truth - tables.truth[0]
    if scores is None:  # Infer the scores from the encoding. The attack then tests the decoder.
        matrix = np.linalg.lstsq(best.T, gaps.T)[0].T
    else:
        matrix = _affine(scores - scores[:, :1])
        scored = matrix @ best
        if not (scored * gaps).sum() > 0:
            raise OutOfReach("the best estimates do not score answers by their losses")
        matrix *= (scored * gaps).sum() / (scored**2).sum()
    exact = _rationals(matrix)
    spread = max(((a - b) ** 2 / share).sum() for a, b in combinations(exact[:, :-1], 2))
    return exact, spread * most**2


def _shares(tables: Quadratic) -> tuple[Array, Fraction]:
    heaviest = tables.mass.argmax()
    weight, most = tables.weight[:, heaviest], tables.mass[heaviest]
    if not (weight.all() and np.allclose(tables.weight * most, np.outer(weight, tables.mass))):
        raise OutOfReach("a subproblem's share of the mass depends on the outcome")
    return _rationals(weight) / rational(most), rational(most)


def _affine(outputs: Array) -> Array:
    """``[D | d]``, from the outputs at each unit vector and then at 0."""
    return np.vstack([outputs[:-1] - outputs[-1], outputs[-1]]).T


def _rationals(values: Array) -> Array:
    return np.array([rational(v) for v in values.ravel().tolist()]).reshape(values.shape)


def _weakest_direction(D: Array, share: Array) -> tuple[float, Array]:
    root = np.sqrt(share.astype(float))
    _, gains, directions = np.linalg.svd(D.astype(float) / root)
    return float(gains[0] ** 2), directions[0] / root


def _largest_gain(D: Array, share: Array) -> Fraction:
    """An eigenvalue. If it is irrational, a fraction that is above it by about 1e-12 of it."""
    value = _weakest_direction(D, share)[0]
    simple = Fraction(value).limit_denominator(10**4)
    if abs(simple - value) < 1e-12 * value and is_semidefinite(simple * np.diag(share) - D.T @ D):
        return simple
    return Fraction(f"{value * (1 + 2e-12):.12e}")


def quadratic_cases(tables: Quadratic, exact: Array, by_argmax: bool) -> Iterator[Case]:
    """A single outcome, and the cheapest error that does the most harm."""
    share, D = _shares(tables)[0].astype(float), exact[:, :-1].astype(float)

    def case(z: Any, error: Array) -> Case:
        mixture = 1.0 * (np.arange(len(tables.mass)) == z)
        return Case(mixture, tables.moment[:, z] / tables.weight[:, z] + error)

    if not by_argmax:
        yield case(0, _weakest_direction(D, share)[1])
        return
    pairs = list(permutations(range(len(D)), 2))
    pairs.sort(key=lambda pair: -((D[pair[0]] - D[pair[1]]) ** 2 @ (1 / share)))
    for best, rival in pairs[:_MOST_CASES]:
        lead = tables.truth[best] - np.delete(tables.truth, best, axis=0).max(axis=0)
        z, v = lead.argmax(), D[rival] - D[best]
        if lead[z] > 0 and tables.mass[z] > 0:
            gap = (tables.truth[best, z] - tables.truth[rival, z]) / tables.mass[z]
            yield case(z, (1 + 1e-7) * gap * v / share / (v**2 @ (1 / share)))

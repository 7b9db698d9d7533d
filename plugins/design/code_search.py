"""Finds the linear code with the least pairwise constant for a table of losses.

With targets ``g`` in [0, 1], their shares ``m`` of the mass and ``G = Σ m·g·gᵀ``, that constant is
the largest ``dᵀG⁺d`` over the differences ``d`` of two answers' losses, all modulo constants.
Choosing ``m`` is convex, and its dual gives a lower bound. Choosing few targets is a local search.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from reductions.core import Array, InputError, block_slices
from reductions.plugins.codes import Hadamard

MOST_CLASSES, MOST_ANSWERS = 32, 64
_GAP = 0.0015
"""The convex search ends this close to its lower bound."""
_EQUAL = 0.005
"""A code with fewer targets is preferred if its constant is within this of the least found."""
_ROUNDS, _STEPS = 150, 100
_STARTS, _MOST_MOVED = 4, 150


class Code(NamedTuple):
    targets: Array
    """Indexed ``[regression, class]``."""
    shares: Array
    weights: Any = 1.0
    """The dual's weight ``λ`` on each pair of answers."""
    constant: float = np.inf


def best_code(given: Any, show: Callable[[str], object]) -> tuple[Code, float]:
    """A code for the ``given`` table, with whole shares, and a bound under every constant."""
    table = np.array(given)
    if len(table) > MOST_CLASSES or table.shape[1] > MOST_ANSWERS:
        raise InputError(
            f"a code can be designed for at most {MOST_CLASSES} classes and {MOST_ANSWERS} "
            f"answers, not {len(table):,} and {table.shape[1]:,}; CostRegression takes any number"
        )
    losses, rank = centred(table)
    if not rank:
        raise InputError("the same answer is best for every class, by as much: nothing to learn")
    scale, rng = abs(losses).max(), np.random.default_rng(0)
    losses = losses / scale
    # One pair alone needs the square of its range, and thresholds often reach that.
    alone = np.ptp(losses[:, :, None] - losses[:, None], axis=0).max() ** 2
    steps, spans = next(_classical(losses)), rank == len(table) - 1
    if spans and _pairs(losses, steps, np.full(rank, 1 / rank), 0)[2].max() <= alone * (1 + 1e-12):
        return Code(steps, np.ones(rank, dtype=int)), alone * scale**2 * (1 - 1e-9)
    pool, dual = _optimum(losses, rng, show)
    show("Checking the lower bound on every subset of the classes")
    lower = scale**2 / _most_on_any_subset(dual) * (1 - 1e-9)
    goal = pool.constant * (1 + _EQUAL)
    code, too_few = _pruned(losses, pool, goal), rank - 1
    others = (_shared(losses, Code(each, np.ones(len(each)))) for each in _classical(losses))
    equals = [each for each in (code, *others) if each.constant <= max(goal, code.constant)]
    code = min(equals, key=lambda each: (len(each.targets), each.constant))
    count = rank
    while too_few < count < min(len(code.targets), _MOST_MOVED):
        show(f"{len(code.targets)} regressions will do; trying {count}")
        starts = 1 if count > 2 * MOST_CLASSES // 3 else _STARTS
        tries = (_descended(losses, pool, count, goal, rng) for _ in range(starts))
        found = next(filter(None, tries), None)
        code, too_few = (found, too_few) if found else (code, count)
        count = round((too_few * len(code.targets)) ** 0.5 + 0.01)
    return _in_whole_shares(losses, code), lower


def centred(table: Array) -> tuple[Array, int]:
    """The losses less all that changes no regret or is the same for every class, and their rank."""
    losses = table - table[:, :1]
    losses = losses - losses.mean(axis=1, keepdims=True)
    losses -= losses.mean(axis=0)
    return losses, int(np.linalg.matrix_rank(losses, 1e-13 * abs(table).max()))


def _pairs(losses: Array, targets: Array, shares: Array, blur: float) -> tuple[Array, Array, Array]:
    """The centred targets, ``G⁻¹·losses``, and each pair's ``dᵀG⁻¹d``.

    A further mass ``blur`` is spread over all subsets, so that ``G`` has an inverse.
    """
    g, k = targets - targets.mean(axis=1, keepdims=True), len(losses)
    solved = np.linalg.solve(g.T * shares @ g + 1 / k + blur / 4 * np.eye(k), losses)
    inner = losses.T @ solved
    return g, solved, (inner.diagonal() + inner.diagonal()[:, None] - 2 * inner).clip(min=0)


def _form(solved: Array, weights: Array) -> Array:
    """``U = Σ λ·G⁻¹d·dᵀG⁻¹``, for ``weights`` ``λ`` on the pairs."""
    weights = weights + weights.T
    return np.asarray(solved @ (np.diag(weights.sum(axis=1)) - weights) @ solved.T)


def _balanced(losses: Array, code: Code, blur: float, rate: float) -> tuple[Code, Array]:
    """Shifts mass to the targets that lower the worst pairs, and weight to those pairs.

    Returns:
        The code and a form ``U``, both averaged since the steps overshoot. By Cauchy–Schwarz, no
        code's constant is below ``1/max gᵀUg`` over all targets.
    """
    shares, weights, steps = code.shares, code.weights * np.ones((losses.shape[1],) * 2), []
    for _ in range(_STEPS):
        shares, weights = shares / shares.sum(), weights / weights.sum()
        g, solved, constants = _pairs(losses, code.targets, shares, blur)
        mean = (weights * constants).sum()
        steps.append((shares, weights, form := _form(solved, weights) / mean**2))
        use = (g @ form * g).sum(axis=1)
        shares = shares * (use / (shares @ use)).clip(0.7, 1.4) ** rate + 1e-12
        weights = weights * (constants / mean).clip(0.7, 1.4) + 1e-5 / weights.size
    shares, weights, form = (np.mean(each, 0) for each in zip(*steps[_STEPS // 2 :], strict=True))
    constant = _pairs(losses, code.targets, shares, blur)[2].max() * (1 + blur)
    return Code(code.targets, shares, weights, constant), form


def _optimum(losses: Array, rng: Any, show: Callable[[str], object]) -> tuple[Code, Array]:
    """A blurred code of many subsets, generated as they are needed, and the best form ``U``."""
    best = code = Code(dual := np.eye(k := len(losses)), np.ones(k))
    lower, gap, rate = 0.0, 1.0, 0.9
    for _ in range(_ROUNDS):
        code, form = _balanced(losses, code, gap / 4, rate)
        heaviest = code.targets[np.argsort(-code.shares)[:100]]
        subsets = _climbed(form, np.r_[heaviest, rng.integers(2, size=(300, k))])
        use = (subsets @ form * subsets).sum(axis=1)
        best, rate = (code, 0.9) if code.constant < best.constant else (best, 0.4)
        lower, dual = (1 / use.max(), form) if 1 / use.max() > lower else (lower, dual)
        if (gap := min(best.constant / lower - 1, 1)) < _GAP:
            break
        show(f"Choosing subsets: within {gap:.1%} of the least constant")
        new, kept = subsets[np.argsort(-use)[: 2 * k]], code.shares > gap / 400 * code.shares.max()
        targets, places = np.unique(np.r_[code.targets[kept], new], axis=0, return_inverse=True)
        shares = np.r_[code.shares[kept], [min(gap, 0.1) / len(new)] * len(new)]
        code = Code(targets, np.bincount(places.ravel(), shares), code.weights)
    return best, dual


def _climbed(form: Array, subsets: Array) -> Array:
    """The local maxima of ``gᵀUg`` that these reach, one class at a time. None holds class 0."""
    signs, rows = 2.0 * subsets - 1, np.arange(len(subsets))
    while (gains := form.diagonal() - signs * (signs @ form)).max() > 1e-9 * form.trace():
        signs[rows, gains.argmax(axis=1)] *= np.where(gains.max(axis=1) > 0, -1, 1)
    return np.unique(1.0 * (signs != signs[:, :1]), axis=0)


def _most_on_any_subset(form: Array) -> float:
    """``max gᵀUg``. It is convex, so a subset reaches it, and its complement does as well."""
    k = len(form)
    form = (centring := np.eye(k) - 1 / k) @ form @ centring
    first, second = (
        (np.arange(2 ** len(half))[:, None] >> np.arange(len(half)) & 1) @ np.eye(k)[half]
        for half in np.array_split(np.arange(1, k), 2)
    )
    own = [(half @ form * half).sum(axis=1) for half in (first, second)]
    used = second.any(axis=0)
    left = np.c_[2 * first @ form[:, used], own[0], np.ones(len(first))]
    right = np.c_[second[:, used], np.ones(len(second)), own[1]].T
    return float(
        max((left[rows] @ right).max() for rows in block_slices(len(left), 16 * len(second)))
    )


def _shared(losses: Array, code: Code, goal: float = 0.0, rounds: int = 4) -> Code:
    """The code with better shares, up to a ``goal``. Without a bound, its constant is infinite."""
    g, best = (
        code.targets - code.targets.mean(axis=1, keepdims=True),
        code._replace(constant=np.inf),
    )
    if abs(g.T @ np.linalg.lstsq(g.T, losses, rcond=1e-9)[0] - losses).max() > 1e-12:
        return best
    for _ in range(rounds):
        code = _balanced(losses, code, 1e-10, 0.9 if code is best else 0.4)[0]
        if (best := code if code.constant < best.constant else best).constant <= goal:
            break
    return best


def _pruned(losses: Array, pool: Code, goal: float) -> Code:
    """Drops the lightest targets while the constant stays within the ``goal``."""
    # Single classes stand in for the blur, which may be all that covers some small losses.
    k = len(losses)
    shares = np.r_[pool.shares, [_GAP / k] * k]
    code = _shared(losses, Code(np.r_[pool.targets, np.eye(k)], shares, pool.weights), goal, 20)
    parts = 5
    while len(code.targets) > 1 and parts < min(4 * len(code.targets), 100):
        kept = np.argsort(code.shares)[-(-len(code.targets) // parts) :]
        fewer = _shared(losses, Code(code.targets[kept], code.shares[kept], code.weights), goal, 8)
        code, parts = (fewer, parts) if fewer.constant <= goal else (code, 2 * parts)
    return code


def _classical(losses: Array) -> Iterator[Array]:
    """Thresholds, for classes in a row, and Sylvester's and Paley's designs, for classes alike."""
    k, places = len(losses), np.linalg.svd(losses).U[:, 0].argsort().argsort()
    yield 1.0 * (places > np.arange(k - 1)[:, None])
    yield (1 - Hadamard().matrix(k, None, 0)[1:]) / 2
    prime = next(p for p in (3, 5, 7, 11, 13, 17, 19, 23, 29, 31) if p + 1 >= k)
    shifts = (np.arange(prime) - np.arange(prime)[:, None]) % prime
    squares = np.isin(shifts, np.arange(1, prime) ** 2 % prime)
    blocks = squares if prime % 4 == 3 else np.r_[squares, ~squares & (shifts > 0)]
    yield np.c_[blocks, np.ones(len(blocks))][:, :k]


def _descended(losses: Array, pool: Code, count: int, goal: float, rng: Any) -> Code | None:
    """Draws ``count`` targets from the pool, and moves them within [0, 1] to lower the constant."""
    from scipy.optimize import Bounds, minimize

    def smooth(x: Array, power: int, blur: float) -> tuple[float, Array]:
        """The logarithm of a norm of the pairs' constants, and its gradient."""
        targets, roots = x[count:].reshape(count, -1), x[:count]
        shares = roots**2 / (total := roots @ roots)
        g, solved, constants = _pairs(losses, targets, shares, blur)
        terms = (constants / constants.max()).clip(min=0.1 ** (100 / power)) ** (power - 1)
        norm = (terms * constants).sum()
        pull = g @ _form(solved, terms / norm)
        use = (pull * g).sum(axis=1)
        slope = np.r_[roots / total * (use - shares @ use), (shares[:, None] * pull).ravel()]
        return count * (
            np.log(norm) + (power - 1) * np.log(constants.max())
        ) / power, -2 * count * slope

    start = rng.choice(
        pool.targets, count, p=pool.shares / pool.shares.sum(), replace=count > len(pool.targets)
    )
    x = np.r_[np.ones(count), np.ravel(0.8 * start + rng.uniform(0.05, 0.15, start.shape))]
    box = Bounds(1e-4 * (is_root := np.arange(len(x)) < count), np.where(is_root, np.inf, 1))
    options: Any = {"maxiter": 150, "ftol": 1e-10}
    for stage in (8, 1e-2), (60, 1e-3), (400, 1e-5):
        x = minimize(smooth, x, stage, "L-BFGS-B", jac=True, bounds=box, options=options).x
    targets, shares = x[count:].reshape(count, -1), x[:count] ** 2 / (x[:count] @ x[:count]) + 1e-9
    g, solved, constants = _pairs(losses, targets, shares, 1e-5)
    if constants.max() > goal * (1 + _EQUAL):
        return None
    # Without the blur, the targets must span the losses. This is the least change that does it.
    decoder = solved.T @ g.T * shares
    g += np.linalg.lstsq(decoder, losses.T - decoder @ g)[0]
    exact = (g - g.min(axis=1, keepdims=True)) / np.ptp(g, axis=1, keepdims=True).clip(min=1e-12)
    codes = (
        _shared(losses, Code(each, shares), goal)
        for each in (targets.round(), targets.round(2), exact)
    )
    return next((code for code in codes if code.constant <= goal), None)


def _in_whole_shares(losses: Array, code: Code) -> Code:
    """Small whole numbers if they do as well, which gives constants such as 20/3 exactly."""
    code = min(code, _shared(losses, code, rounds=20), key=lambda code: code.constant)
    for total in (*range(len(code.shares), 100), len(code.shares), 100_000):
        shares = (code.shares * total).round().clip(min=1)
        constant = _pairs(losses, code.targets, shares / shares.sum(), 1e-10)[2].max()
        if constant <= code.constant * (1 + 1e-5):
            break
    return Code(code.targets, shares.astype(int))

"""Finds the linear code with the least pairwise constant for a table of losses.

Subsets of the classes suffice as targets, and the dual of their `best_shares` gives a lower bound.
Doing as well with few targets is a local search.
"""

from collections.abc import Callable, Iterator, Sized
from typing import Any

import numpy as np

from reductions.core import Array, InputError, block_slices
from reductions.plugins.codes import Hadamard
from reductions.plugins.design.shares import Code, best_shares

MOST_CLASSES, MOST_ANSWERS = 32, 64
_GAP = 0.002
"""The convex search ends this close to its lower bound."""
_EQUAL, _MOST_GAP = 0.005, 0.008
"""A code with fewer targets is preferred if it is this close to the best and to the lower bound."""
_ROUNDS, _STARTS = 50, 4
_MOST_RESTARTED, _MOST_MOVED = 20, 150
"""Numbers of targets: the local search starts only once past the first, and not past the second."""


def require_small(table: Any) -> Any:
    """The ``table``. One past the limits is refused before anything is made of it."""
    shape: Any = getattr(table, "shape", ())
    if isinstance(table, list | tuple) and table and isinstance(table[0], Sized):
        shape = len(table), len(table[0])
    if len(shape) == 2 and (shape[0] > MOST_CLASSES or shape[1] > MOST_ANSWERS):
        raise InputError(
            f"a design is for at most {MOST_CLASSES} classes and {MOST_ANSWERS} answers, not "
            f"{shape[0]:,} and {shape[1]:,}; the chain CostRegression takes any number"
        )
    return table


def best_code(given: Any, show: Callable[[str], object]) -> tuple[Code, float]:
    """A code for the ``given`` table, with whole shares, and a bound under every constant."""
    losses, rank = centred(np.array(require_small(given)))
    if not rank:
        raise InputError("the same answer is best for every class, by as much: nothing to learn")
    scale, rng = abs(losses).max(), np.random.default_rng(0)
    losses = losses / scale
    pool, lower = _optimum(losses, rng, show)
    goal = max(pool.constant, min(pool.constant * (1 + _EQUAL), lower * (1 + _MOST_GAP)))
    code = _fewest(losses, rank, pool, goal, rng, show)
    return _in_whole_shares(losses, code), lower * scale**2 * (1 - 1e-9)


def centred(table: Array) -> tuple[Array, int]:
    """The losses less all that changes no regret or is the same for every class, and their rank."""
    losses = table - table[:, :1]
    losses = losses - losses.mean(axis=1, keepdims=True)
    losses -= losses.mean(axis=0)
    return losses, int(np.linalg.matrix_rank(losses, 1e-13 * abs(table).max()))


def _optimum(losses: Array, rng: Any, show: Callable[[str], object]) -> tuple[Code, float]:
    """A code of many subsets, which are generated as they are needed, and a lower bound."""
    k = len(losses)
    singles = _without_first(np.eye(k))  # With these, every pool spans every loss.
    code = best_shares(losses, singles)
    alone = np.ptp(losses[:, :, None] - losses[:, None], axis=0).max() ** 2  # One pair needs this.
    lower, form, more = 0.0, code.form, [singles, *_classical(losses)]
    for _ in range(_ROUNDS):
        heaviest = code.targets[np.argsort(-code.shares)[:100]]
        starts, found = np.r_[heaviest, rng.integers(2, size=(200, k))], []
        # A pool's own form swings from round to round. Any mixture of forms is one too.
        for mixed in [form + share * (code.form - form) for share in (0.3, 1)]:
            subsets = _climbed(mixed, starts)
            use = _use(mixed, subsets)
            found.append(subsets[np.argsort(-use)[: 2 * k]])
            if 1 / use.max() > lower:
                lower, form = 1 / use.max(), mixed
        if (gap := min(code.constant / max(lower, alone) - 1, 1)) < _GAP:
            break
        show(f"Choosing subsets: within {gap:.1%} of the least constant")
        kept = code.targets[np.argsort(-code.shares)[: 50 + k * k // 2]]
        targets = _without_first(np.vstack([kept, *found, *more]))
        code, more = best_shares(losses, targets, gap / 50), [singles]
    show("Checking the lower bound on every subset of the classes")
    return code, max(alone, 1 / _most_on_any_subset(form))


def _use(form: Array, targets: Array) -> Array:
    """``gᵀUg`` for each target."""
    return np.asarray(np.vecdot(targets @ form, targets))


def _without_first(subsets: Array) -> Array:
    """Distinct ones. A subset and its complement are alike, so none holds the first class."""
    distinct = np.unique(1.0 * (subsets != subsets[:, :1]), axis=0)
    return np.asarray(distinct[distinct.any(axis=1)])


def _climbed(form: Array, subsets: Array) -> Array:
    """The local maxima of ``gᵀUg`` that these reach, one class at a time."""
    signs, rows = 2.0 * subsets - 1, np.arange(len(subsets))
    while (gains := form.diagonal() - signs * (signs @ form)).max() > 1e-9 * form.trace():
        signs[rows, gains.argmax(axis=1)] *= np.where(gains.max(axis=1) > 0, -1, 1)
    return _without_first(signs)


def _most_on_any_subset(form: Array) -> float:
    """``max gᵀUg``. It is convex, so a subset reaches it, and its complement does as well."""
    k = len(form)
    centring = np.eye(k) - 1 / k
    form = centring @ form @ centring
    first, second = (
        (np.arange(2 ** len(half))[:, None] >> np.arange(len(half)) & 1) @ np.eye(k)[half]
        for half in np.array_split(np.arange(1, k), 2)
    )
    own = [_use(form, half) for half in (first, second)]
    used = second.any(axis=0)
    left = np.c_[2 * first @ form[:, used], own[0], np.ones(len(first))]
    right = np.c_[second[:, used], np.ones(len(second)), own[1]].T
    return float(
        max((left[rows] @ right).max() for rows in block_slices(len(left), 16 * len(second)))
    )


def _fewest(
    losses: Array, rank: int, pool: Code, goal: float, rng: Any, show: Callable[[str], object]
) -> Code:
    """The code with the fewest targets that it finds, of those with a constant within ``goal``."""
    codes = _pruned(losses, pool, goal), *(best_shares(losses, each) for each in _classical(losses))
    equals = (each for each in codes if each.constant <= goal)
    code = min(equals, key=lambda each: (len(each.targets), each.constant))
    too_few, count = rank - 1, rank
    while too_few < count < min(len(code.targets), _MOST_MOVED):
        show(f"{len(code.targets)} regressions will do; trying {count}")
        starts = 1 if count > _MOST_RESTARTED else _STARTS
        tries = (_descended(losses, pool, count, goal, rng) for _ in range(starts))
        if found := next(filter(None, tries), None):
            code = found
        else:
            too_few = count
        count = round((too_few * len(code.targets)) ** 0.5 + 0.01)
    return code


def _pruned(losses: Array, code: Code, goal: float) -> Code:
    """Drops the lightest targets while the constant stays within the ``goal``."""
    parts = 5
    while len(code.targets) > 1 and parts < min(4 * len(code.targets), 100):
        kept = np.argsort(code.shares)[-(-len(code.targets) // parts) :]
        fewer = best_shares(losses, code.targets[kept])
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


def _pairs(losses: Array, targets: Array, shares: Array, blur: float) -> tuple[Array, Array, Array]:
    """The centred targets, ``G⁻¹·losses``, and each pair's ``dᵀG⁻¹d``.

    A further mass ``blur`` is spread over all subsets, so that ``G`` has an inverse.
    """
    g, k = targets - targets.mean(axis=1, keepdims=True), len(losses)
    solved = np.linalg.solve(g.T * shares @ g + 1 / k + blur / 4 * np.eye(k), losses)
    inner = losses.T @ solved
    return g, solved, (inner.diagonal() + inner.diagonal()[:, None] - 2 * inner).clip(min=0)


def _descended(losses: Array, pool: Code, count: int, goal: float, rng: Any) -> Code | None:
    """Draws ``count`` targets from the pool, and moves them within [0, 1] to lower the constant."""
    from scipy.optimize import Bounds, minimize

    def smooth(x: Array, power: int, blur: float) -> tuple[float, Array]:
        """The logarithm of a norm of the pairs' constants, and its gradient."""
        targets, roots = x[count:].reshape(count, -1), x[:count]
        total = roots @ roots
        shares = roots**2 / total
        g, solved, constants = _pairs(losses, targets, shares, blur)
        terms = (constants / constants.max()).clip(min=0.1 ** (100 / power)) ** (power - 1)
        norm = (terms * constants).sum()
        pull = g @ solved @ (np.diag(terms.sum(axis=1)) - terms) @ solved.T * (2 / norm)
        use = (pull * g).sum(axis=1)
        slope = np.r_[roots / total * (use - shares @ use), (shares[:, None] * pull).ravel()]
        value = (np.log(norm) + (power - 1) * np.log(constants.max())) / power
        return count * value, -2 * count * slope

    start = rng.choice(pool.targets, count, p=pool.shares, replace=count > len(pool.targets))
    x = np.r_[np.ones(count), np.ravel(0.8 * start + rng.uniform(0.05, 0.15, start.shape))]
    is_root = np.arange(len(x)) < count
    box = Bounds(1e-4 * is_root, np.where(is_root, np.inf, 1))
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
    simpler = targets.round(), targets.round(2), exact.round(14)
    codes = (best_shares(losses, each) for each in simpler)
    return next((code for code in codes if code.constant <= goal), None)


def _in_whole_shares(losses: Array, code: Code) -> Code:
    """Small whole numbers if they do as well, which gives constants such as 20/3 exactly."""
    code = best_shares(losses, code.targets, 1e-7)
    for total in (*range(len(code.shares), 100), len(code.shares), 100_000):
        shares = (code.shares * total).round().clip(min=1)
        constant = _pairs(losses, code.targets, shares / shares.sum(), 1e-10)[2].max()
        if constant <= code.constant * (1 + 1e-6):
            break
    return Code(code.targets, shares.astype(int))

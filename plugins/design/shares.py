"""The best shares of the mass for given targets: optimal experimental design, which is convex.

With targets ``g``, their shares ``m`` and ``G = Σ m·g·gᵀ``, the pairwise constant is the largest
``dᵀG⁺d`` over the differences ``d`` of two answers' losses, all modulo constants.
"""

from typing import Any, NamedTuple

import numpy as np

from reductions.core import Array

_MOST_STEPS = 60


class Code(NamedTuple):
    targets: Array
    """Indexed ``[regression, class]``."""
    shares: Array
    constant: float = np.inf
    form: Any = None
    """A matrix ``U``. No code's constant is below ``1/max gᵀUg`` over its targets."""


def best_shares(losses: Array, targets: Array, accuracy: float = 1e-4) -> Code:
    """The code with these ``targets``. If they miss part of the ``losses``, its constant is ∞.

    It finds the least total mass at which every pair's constant is at most 1, by a primal-dual
    interior point method. For the dual's weights ``λ`` on the pairs, scaled to sum to 1, the form
    is ``Σ λ·G⁻¹d·dᵀG⁻¹ / (Σ λ·dᵀG⁻¹d)²``, and Cauchy–Schwarz gives its lower bound.
    """
    g = targets - targets.mean(axis=1, keepdims=True)
    _, sizes, directions = np.linalg.svd(g, full_matrices=False)
    basis, best = directions[sizes > 1e-9 * sizes[0]], Code(targets, np.ones(len(g)))
    if abs(basis.T @ basis @ losses - losses).max() > 1e-12:
        return best
    first, second = np.triu_indices(losses.shape[1], 1)
    g, d = g @ basis.T, basis @ (losses[:, first] - losses[:, second])
    scale = np.sqrt(2 * (d * np.linalg.solve(g.T @ g, d)).sum(axis=0).max())
    d /= scale  # So that a mass of 1 on each target is more than enough.
    mass, spare, slack = np.ones(len(g)), np.ones(len(g)), np.ones(len(first))
    weights, lower = np.full(len(first), len(g) / len(first)), 0.0
    for _ in range(_MOST_STEPS):
        inverse = np.linalg.inv(g.T * mass @ g)
        solved = inverse @ d
        constants = (d * solved).sum(axis=0)
        form = solved * weights @ solved.T
        use = g @ form @ g.T
        if (constant := constants.max() * mass.sum() * scale**2) < best.constant:
            best = best._replace(shares=mass / mass.sum(), constant=constant)
        unit = (scale * weights @ constants) ** 2 / weights.sum()
        if unit / use.diagonal().max() > lower:
            lower = unit / use.diagonal().max()
            best = best._replace(form=basis.T @ form @ basis / unit)
        barrier = 0.2 * (mass @ spare + weights @ slack) / (len(mass) + len(slack))
        if best.constant < lower * (1 + accuracy) or barrier < 1e-12 * mass.mean():
            break
        # One Newton step towards mass·spare = weights·slack = barrier.
        falls, unmet = (g @ solved) ** 2, 1 - constants - slack
        scaled = falls * np.sqrt(weights / slack)
        curvature = 2 * (g @ inverse @ g.T) * use + scaled @ scaled.T + np.diag(spare / mass)
        step = np.linalg.solve(
            curvature, falls @ ((barrier - weights * unmet) / slack) + barrier / mass - 1
        )
        loosened = unmet + step @ falls
        values = mass, slack, spare, weights
        moves = (
            step,
            loosened,
            (barrier - spare * step) / mass - spare,
            (barrier - weights * loosened) / slack - weights,
        )
        steepest = max((-move / value).max() for value, move in zip(values, moves, strict=True))
        for value, move in zip(values, moves, strict=True):
            value += move / max(1, steepest / 0.9)
    return best

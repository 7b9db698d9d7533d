"""Importance weights that are unbiased for what a log of slates holds, and what each assumes."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from reductions.core import Array, block_slices, divide
from reductions.plugins.slates.assignment import EMPTY
from reductions.plugins.slates.exploring import shared_actions, uniform_chances
from reductions.plugins.slates.kinds import SlateLog, SlotRewards, open_to

_PRINTED = 2e-3
"""The relative error of a propensity that was written with three digits."""
_BY_MARGINALS = (
    "Slots are weighted by their marginals, which assumes that a slot's reward depends on its own "
    "action alone."
)
_BY_PRODUCTS = (
    "Slots are weighted by the product of the propensities so far, which assumes that a slot's "
    "reward does not depend on later slots. Marginals would narrow the interval."
)
_WHOLE = (
    "Whole slates are weighted by their probability, which assumes nothing of the reward. "
    "Uniform logging, or a reward for each slot, would narrow the interval."
)
_PSEUDOINVERSE = (
    "Slates are weighted by the pseudoinverse estimator, which assumes that a slate's value is a "
    "sum over its slots."
)


class Weights(NamedTuple):
    """An estimator. Its tables are indexed ``[row, slot]``."""

    assumption: str
    credited: Array
    """For each slot, the slots whose actions its reward is taken to depend on."""
    chance: Array
    """The probability of the logged actions that the slot's weight looks at."""
    options: Array
    """In how many ways those could have been chosen."""
    of: Callable[[Array], Array]
    """The weights of some slates."""
    of_uniform: Array | None
    """Those of a uniform draw, unless the slots' actions overlap in part."""


def weights_for(log: SlateLog) -> Weights:
    """The estimator with the lightest weights that the log's propensities allow."""
    evenly, alone, common = _uniform(log)
    shape, every = log.action.shape, np.ones((log.slots, log.slots), dtype=bool)
    chance, sizes = np.broadcast_to(log.chance, shape), np.rint(1 / alone)
    is_regular = ((common == 0) | (common == sizes[:, None])).all()

    def matching(text: str, credited: Array, uniform: Array) -> Weights:
        def weights(slates: Array) -> Array:
            return np.asarray(log.matches(slates) / chance)

        options, of_uniform = np.broadcast_to(1 / uniform, shape), uniform / chance
        return Weights(text, credited, chance, options, weights, of_uniform if is_regular else None)

    if isinstance(log, SlotRewards):
        if log.marginal is None:
            return matching(_BY_PRODUCTS, np.tril(every), evenly.cumprod(axis=1))
        return matching(_BY_MARGINALS, np.eye(log.slots, dtype=bool), alone)
    assert log.propensity is not None
    sharing = (common > 0).sum(axis=2)
    if (sharing <= 1).all() and np.array_equal(log.marginal, log.propensity):  # type: ignore[arg-type]
        alone = log.propensity  # Each slot draws from its own actions, independently.
    elif not (is_regular and np.allclose(log.propensity, evenly, _PRINTED, 0)):
        return matching(_WHOLE, every, evenly.prod(axis=1, keepdims=True))
    weights = partial(_pseudoinverse, log.action, 1 / alone, sharing)
    of_uniform = 1 + (1 / (alone * sizes) - 1).sum(axis=1, keepdims=True)
    return Weights(_PSEUDOINVERSE, every, alone, sizes, weights, np.broadcast_to(of_uniform, shape))


def _uniform(log: SlateLog) -> tuple[Array, ...]:
    """The propensities and marginals of uniform logging, and how many actions two slots share."""
    parts = []
    for rows in block_slices(len(log), log.slots * log.k):
        is_open = open_to(log.query.take(rows), log.slots, log.k)
        is_open = is_open & (log.action[rows] != EMPTY)[..., None]
        parts.append((*uniform_chances(is_open), shared_actions(is_open)))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _pseudoinverse(logged: Array, m: Array, sharing: Array, slates: Array) -> Array:
    """``1_πᵀ Γ⁺ 1_s``, where so many slots, ``sharing``, draw evenly from the same ``m`` actions.

    For a slot that has actions of its own, ``m`` is the inverse of any propensity.
    """
    is_same, is_shown = slates == logged, (slates[:, :, None] == logged[:, None]).any(axis=2)
    absence = np.where(m - sharing < 0.5, (m - 1) / m, divide(m - 1, m - sharing) * ~is_shown)
    terms = np.where(sharing > 1, (m - 1) * is_same - absence, m * is_same - 1)
    return np.broadcast_to(1 + (terms * (logged != EMPTY)).sum(axis=1, keepdims=True), logged.shape)

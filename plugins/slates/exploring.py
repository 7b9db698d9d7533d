"""Draws slates at random, and says exactly how likely each slot's action was.

A row explores by a mixture. One part is a list of slates with their probabilities: the best slate
alone, or an explorer's choice among the best few actions of each slot. The other part is uniform.
"""

from typing import NamedTuple

import numpy as np

from reductions.core import Array, Explorer, InputError, block_slices, divide
from reductions.plugins.slates.assignment import EMPTY

_MOST_SCORED, _MOST_LISTED = 1024, 1_000_000
"""Slates a row: those that an explorer chooses among, and those that a uniform draw may list."""


class Drawn(NamedTuple):
    """Slates and their probabilities, each indexed ``[row, slot]``."""

    slate: Array
    propensity: Array
    marginal: Array


class _Listed(NamedTuple):
    slates: Array
    """Indexed ``[row, slate, slot]``."""
    probability: Array

    def draw(self, rng: np.random.Generator) -> Array:
        total = self.probability.cumsum(axis=1)
        picks = (total > rng.random((len(total), 1)) * total[:, -1:]).argmax(axis=1)
        return np.asarray(self.slates[np.arange(len(picks)), picks])

    def chances(self, slate: Array) -> tuple[Array, Array]:
        is_same, each = self.slates == slate[:, None], self.probability[:, :, None]
        so_far = (each * np.minimum.accumulate(is_same, axis=2)).sum(axis=1)
        before = np.column_stack([np.ones(len(slate)), so_far[:, :-1]])
        return divide(so_far, before), (each * is_same).sum(axis=1)


class _Uniform(NamedTuple):
    """Over all slates, where any two slots have the same actions or none in common."""

    is_open: Array

    def draw(self, rng: np.random.Generator) -> Array:
        n, slots, k = self.is_open.shape
        keys, slate = rng.random((n, k)), np.full((n, slots), EMPTY)
        for slot, is_open in enumerate(self.is_open.swapaxes(0, 1)):
            rows = np.flatnonzero(is_open.any(axis=1))
            slate[rows, slot] = np.where(is_open, keys, np.inf).argmin(axis=1)[rows]
            keys[rows, slate[rows, slot]] = np.inf
        return slate

    def chances(self, slate: Array) -> tuple[Array, Array]:
        return uniform_chances(self.is_open)


def shared_actions(is_open: Array) -> Array:
    """How many actions each two slots of a row have in common."""
    flags = is_open.astype(np.float32)
    return np.asarray(flags @ flags.mT, dtype=np.intp)


def uniform_chances(is_open: Array) -> tuple[Array, Array]:
    """The propensities and the marginals of uniform draws, as `_Uniform` makes them."""
    sizes, taken = is_open.sum(axis=2), np.tril(shared_actions(is_open) > 0, -1).sum(axis=2)
    return 1 / (sizes - taken).clip(1), 1 / sizes.clip(1)


def explored(best: Array, is_open: Array, epsilon: float, rng: np.random.Generator) -> Drawn:
    """Each row's ``best`` slate or, with probability ``epsilon``, any that ``is_open`` alike."""
    parts = []
    for rows in block_slices(len(best), is_open[0].size):
        ones = np.ones((len(best[rows]), 1))
        only = _Listed(best[rows, None], ones)
        parts.append(_mixed(only, is_open[rows], epsilon * ones[:, 0], rng))
    return Drawn(*map(np.concatenate, zip(*parts, strict=True)))


def explored_by_scores(
    best: Array, scores: Array, explorer: Explorer, rounds: int, rng: np.random.Generator
) -> Drawn:
    """The ``explorer`` fills each slot in turn, scoring an action by the best slate it leads to.

    If slates are too many, it chooses among the best few actions of each slot, and the probability
    that it would give to the others goes to a uniform draw.
    """
    (n, slots, k), is_open = scores.shape, scores > -np.inf
    width, parts = min(k, int(_MOST_SCORED ** (1 / slots) + 1e-9)), []
    for rows in block_slices(n, max(width**slots, k) * slots):
        own = scores[rows]
        first = np.where(np.arange(k) == best[rows, :, None], np.inf, own)
        options = np.argsort(-first, axis=2, kind="stable")[:, :, :width]
        slates, value = _every_slate(own, options)
        probability = np.ones((len(own), 1))
        for slot in range(slots):
            ahead = value.reshape(len(own) * width**slot, width, -1).max(axis=2)
            step = _played(explorer, ahead, rounds).reshape(len(own), -1, width)
            probability = (probability[:, :, None] * step).reshape(len(own), -1)
        alone = _played(explorer, own.reshape(-1, k), rounds).reshape(own.shape) * is_open[rows]
        np.put_along_axis(alone, options, 0, axis=2)
        share = alone.sum(axis=2).max(axis=1)
        parts.append(_mixed(_Listed(slates, probability), is_open[rows], share, rng))
    return Drawn(*map(np.concatenate, zip(*parts, strict=True)))


def _played(explorer: Explorer, scores: Array, rounds: int) -> Array:
    """A line that allows nothing is never reached, so any probabilities do for it."""
    is_dead = (scores == -np.inf).all(axis=1, keepdims=True)
    return explorer.probabilities(np.where(is_dead, 0, scores), rounds)


def _every_slate(scores: Array, options: Array) -> tuple[Array, Array]:
    """Those that take one of each slot's options, and their total scores, or −∞ if barred."""
    slots, width = options.shape[1:]
    values, is_empty = np.take_along_axis(scores, options, 2), (scores == -np.inf).all(axis=2)
    options = np.where(is_empty[:, :, None], EMPTY, options)
    values[is_empty, 0] = 0
    digits = np.arange(width**slots)[:, None] // width ** np.arange(slots)[::-1] % width
    slates = options[:, np.arange(slots), digits]
    ordered = np.sort(slates, axis=2)
    repeats = ((ordered[..., 1:] == ordered[..., :-1]) & (ordered[..., 1:] != EMPTY)).any(axis=2)
    return slates, np.where(repeats, -np.inf, values[:, np.arange(slots), digits].sum(axis=2))


def _mixed(listed: _Listed, is_open: Array, share: Array, rng: np.random.Generator) -> Drawn:
    """A draw from the ``listed`` slates or, with probability ``share``, a uniform one."""
    common, sizes, slots = shared_actions(is_open), is_open.sum(axis=2), is_open.shape[1]
    if not share.any() or ((common == 0) | (common == sizes[:, None])).all():
        return _drawn(listed, _Uniform(is_open), share, rng)
    if (width := int(sizes.max())) ** slots > _MOST_LISTED:
        raise InputError(
            f"the slots allow overlapping sets of up to {width:,} actions, so exact marginals need "
            f"a list of {width**slots:,} slates, over the limit of {_MOST_LISTED:,}; let any two "
            "slots allow the same actions, or none in common"
        )
    parts = []
    for rows in block_slices(len(share), width**slots * slots):
        options = np.argsort(~is_open[rows], axis=2, kind="stable")[:, :, :width]
        slates, value = _every_slate(np.where(is_open[rows], 0, -np.inf), options)
        uniform = _Listed(slates, (value == 0) / (value == 0).sum(axis=1, keepdims=True))
        parts.append(_drawn(_Listed(*(each[rows] for each in listed)), uniform, share[rows], rng))
    return Drawn(*map(np.concatenate, zip(*parts, strict=True)))


def _drawn(
    listed: _Listed, uniform: _Listed | _Uniform, share: Array, rng: np.random.Generator
) -> Drawn:
    slate = np.where((rng.random(len(share)) < share)[:, None], uniform.draw(rng), listed.draw(rng))
    (own, own_marginal), (other, other_marginal) = listed.chances(slate), uniform.chances(slate)
    marginal = own_marginal + share[:, None] * (other_marginal - own_marginal)
    propensity = np.empty(slate.shape)
    for slot in range(slate.shape[1]):  # The share becomes that given the slots so far.
        propensity[:, slot] = (1 - share) * own[:, slot] + share * other[:, slot]
        share = share * other[:, slot] / propensity[:, slot]
    return Drawn(slate, propensity.clip(max=1), marginal.clip(max=1))

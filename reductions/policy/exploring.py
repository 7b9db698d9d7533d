"""Draws actions around a policy's own, with the exact chance of each draw."""

import os
from functools import cache
from typing import Any

import numpy as np

from reductions.core import Array, Query
from reductions.data import Candidates

# Making a generator takes longer than a decision. A forked worker must not repeat its parent's.
_unseeded = cache(np.random.default_rng)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unseeded.cache_clear)


def generator(random_state: Any) -> np.random.Generator:
    return _unseeded() if random_state is None else np.random.default_rng(random_state)


def epsilon_greedy(
    greedy: Array, query: Query, k: int, epsilon: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each row's choice and its probability. It needs no scores, so a tree stays quick."""
    if query.allowed is None:
        options = query.X.sizes if isinstance(query.X, Candidates) else k
        drawn = rng.integers(options, size=len(greedy))
    else:
        allowed_so_far = query.allowed.cumsum(axis=1)
        options = allowed_so_far[:, -1]
        drawn = (allowed_so_far > rng.integers(options)[:, None]).argmax(axis=1)
    action = np.where(rng.random(len(greedy)) < epsilon, drawn, greedy)
    return action, epsilon / options + (1 - epsilon) * (action == greedy)


def drawn_from(probabilities: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Each row's choice and its probability."""
    total = probabilities.cumsum(axis=1)
    action = (total > rng.random((len(total), 1)) * total[:, -1:]).argmax(axis=1)
    return action, probabilities[np.arange(len(action)), action]


def around(
    centre: Array,
    limits: tuple[float, float],
    bandwidth: float,
    epsilon: float,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """A number from each centre's window or, by chance ``epsilon``, from anywhere; its density."""
    (low, high), (explores, place) = limits, rng.random((2, len(centre)))
    start, end = (centre - bandwidth).clip(low), (centre + bandwidth).clip(max=high)
    action = np.where(explores < epsilon, low + (high - low) * place, start + (end - start) * place)
    inside = (start <= action) & (action <= end)
    return action, epsilon / (high - low) + (1 - epsilon) * inside / (end - start)

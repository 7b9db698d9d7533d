"""A tree's shape, learned by halving the labels so that those of similar rows stay together."""

from math import prod
from typing import Any

import numpy as np
from attrs import frozen

from reductions.core import Array, Features, divide, is_frame, is_sparse, order_of, tables_of

_ROUNDS = 6
_DIGITS = 4
"""Of a label's leaning to one side. Rounding errors must not decide between labels that tie."""


@frozen(eq=False)
class Shape:
    """A tree whose nodes at one level all have as many children, numbered consecutively.

    Args:
        widths: That number, for each level from the root down.
        labels: The label at each leaf, or −1 where a node has one label fewer than the others.
    """

    widths: tuple[int, ...]
    labels: Array

    def leaves_under(self, level: int) -> int:
        """The leaves under each child of a node at that ``level``, where the root's is 0."""
        return prod(self.widths[level + 1 :])

    def leaves(self) -> Array:
        """The leaf of each label."""
        return np.argsort(self.labels)[np.count_nonzero(self.labels < 0) :]


def widths_for(k: int, width: int, leaf: int) -> tuple[int, ...]:
    """Those of the shallowest tree with at most ``width`` children or ``leaf`` labels a node."""
    halvings = (-(-k // leaf) - 1).bit_length()
    levels = -(-halvings // (width.bit_length() - 1))
    inner = (2 ** ((halvings + i) // levels) for i in reversed(range(levels)))
    return *inner, -(-k // 2**halvings)


@frozen(eq=False)
class Profiles:
    """Each label's mass, and its sum of features. Those of different rows add up."""

    mass: Array
    sums: Any

    @classmethod
    def of(cls, X: Features, rows: Array, label: Array, mass: Array, k: int) -> "Profiles":
        """Given the row of ``X``, the ``label`` and the ``mass`` of each occurrence of a label."""
        from scipy import sparse

        X = tables_of(X)[0]
        if is_frame(X):  # The learner takes the caller's own columns.
            from reductions.data import Encoder

            X = Encoder().fit(X)[1]
        elif not is_sparse(X):
            is_numeric = isinstance(X, np.ndarray) and X.dtype.kind in "biuf"
            X = X.reshape(len(X), -1) if is_numeric else np.zeros((X.shape[0], 1))
        members = sparse.csr_array((mass, (label, rows)), shape=(k, X.shape[0]))
        return cls(np.bincount(label, mass, k), members @ X)

    def __add__(self, other: "Profiles") -> "Profiles":
        return Profiles(self.mass + other.mass, self.sums + other.sums)

    def directions(self) -> Any:
        """A sparse row of length 1 for each label, or of length 0 if it never occurs."""
        from scipy import sparse

        means = sparse.diags_array(divide(1, self.mass)) @ self.sums
        if is_sparse(means):
            # Counts and weights of words keep their unit. A root lets the rarer ones matter.
            points = sparse.csr_array(means)
            values = np.nan_to_num(points.data, posinf=0, neginf=0)
            largest = np.ones(means.shape[1])
            np.maximum.at(largest, points.indices, abs(values))
            points.data = np.sign(values) * np.sqrt(abs(values) / largest[points.indices])
        else:
            means, is_seen = np.nan_to_num(means, posinf=0, neginf=0), self.mass[:, None] > 0
            centre = means.sum(axis=0) / max(is_seen.sum(), 1)
            means = (means - centre) * (is_seen & ~np.isclose(means, centre, rtol=1e-12, atol=0))
            points = sparse.csr_array(divide(means, np.linalg.norm(means, axis=0)))
        lengths = np.sqrt(points.power(2).sum(axis=1))
        points.data = divide(points.data, np.repeat(lengths, np.diff(points.indptr)))
        return points.astype(np.float32)


def learned(profiles: Profiles, widths: tuple[int, ...], seed: int) -> Shape:
    """Halve every group of labels by spherical 2-means, until there is one for each last node."""
    points, rng = profiles.directions(), np.random.default_rng(seed)
    k = points.shape[0]
    # Each group has its own copy of the columns that it uses, so one product serves all groups.
    group, owner = np.zeros(k, dtype=np.intp), np.zeros(points.shape[1], dtype=np.intp)
    for _ in range(prod(widths[:-1]).bit_length() - 1):
        side = _upper_half(group, rng.random(k))
        both = points.T @ np.ones(k, np.float32)
        for _ in range(_ROUNDS):
            upper = points.T @ side.astype(np.float32)
            axis = _unit(upper, owner) - _unit(both - upper, owner)
            side, before = _upper_half(group, (points @ axis).round(_DIGITS)), side
            if np.array_equal(side, before):
                break
        group = 2 * group + side
        points, owner = _split_columns(points, owner, side)
    labels = np.full(prod(widths), -1)
    labels[group * widths[-1] + _ranks(group, np.arange(k))] = np.arange(k)
    return Shape(widths, labels)


def _split_columns(points: Any, owner: Array, side: Array) -> tuple[Any, Array]:
    """A copy of each column for each side, and its group. One that joins no two labels goes."""
    column = 2 * points.indices + np.repeat(side, np.diff(points.indptr))
    is_shared = np.bincount(column, minlength=2 * len(owner)) > 1
    kept, used = np.flatnonzero(is_shared[column]), np.flatnonzero(is_shared)
    place = np.cumsum(is_shared, dtype=column.dtype) - 1
    parts = points.data[kept], place[column[kept]], kept.searchsorted(points.indptr)
    return type(points)(parts, shape=(len(side), len(used))), 2 * owner[used // 2] + used % 2


def _ranks(group: Array, score: Array) -> Array:
    """Each item's place within its group, by ascending score."""
    order, sizes = np.argsort(score, kind="stable"), np.bincount(group)
    order, ranks = order[order_of(group[order])], np.empty(len(group), dtype=np.intp)
    ranks[order] = np.arange(len(group)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks


def _upper_half(group: Array, score: Array) -> Array:
    return np.asarray(2 * _ranks(group, score) >= np.bincount(group)[group])


def _unit(centres: Array, owner: Array) -> Array:
    """The ``centres``, scaled so that each group's part has length 1."""
    lengths = np.sqrt(np.bincount(owner, centres**2)).astype(np.float32)
    return np.asarray(centres / lengths.clip(min=0.1)[owner])  # Rounding errors stay small.

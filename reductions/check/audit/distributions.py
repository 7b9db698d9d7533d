"""The distributions that the adversary tries: random ones, nearby ones and simpler ones."""

from collections.abc import Iterator
from string import ascii_lowercase
from typing import Any

import numpy as np

from reductions.core import Array, Distribution
from reductions.core.problem import Kind

MOST_OUTCOMES = 96
_MOST_IN_A_CONTEXT = 16


def draw(
    kind: Kind,
    k: int,
    rng: np.random.Generator,
    shape: str = "small",
    *,
    wide: bool = False,
    most: int = MOST_OUTCOMES,
    masks: bool = False,
) -> Distribution:
    """A random distribution of at most ``most`` outcomes.

    A ``"small"`` one has one to three contexts, a ``"noisy"`` one has a single context, and a
    ``"long"`` one has many. ``wide`` takes values out of the usual range, or close together.
    With ``masks``, contexts often allow only some choices.
    """
    if shape == "long":
        counts = rng.integers(1, rng.choice([2, 4]), rng.choice([4, 6, 12, 2 * k, 64]))
    elif shape == "noisy":
        counts = rng.choice([2, 3, k, k, 2 * k], size=1)
    else:
        counts = rng.choice([1, 1, 2, 2, 3, k], size=rng.choice([1, 1, 1, 2, 3]))
    context = np.repeat(np.arange(len(counts)), counts.clip(max=_MOST_IN_A_CONTEXT))[:most]
    # Small whole numbers give exact ties; powers of them give near-certainty and rare outcomes.
    odds = 1.0 * rng.integers(1, rng.choice([2, 4, 10]), len(context)) ** rng.choice([1, 1, 3])
    columns: dict[str, Any] = dict(kind.draw(context, k, rng))
    names = [ascii_lowercase[c] if c < 26 else f"x{c}" for c in context]
    if masks and rng.random() < 0.4:
        columns["allowed"] = masks_of(len(counts), k, rng)[context]
    if wide:
        chosen = [name for name in kind.wide_columns if rng.random() < 0.7]
        columns |= {name: _widened(name, columns[name], context, rng) for name in chosen}
        if not chosen or rng.random() < 0.2:
            odds = _weights(odds, rng)
        # Features that are no indicators, and that contexts may share unless their masks differ.
        if rng.random() < 0.3 and not (masks and "allowed" in columns):
            values = rng.integers(-1, 2, (len(counts), 2)) * [1, rng.choice([0, 0, 1000.5])]
            columns["features"] = dict(zip(names, values[context], strict=True))
    return Distribution(names, odds / odds.sum(), k=k, **columns)


def confounded(kind: Kind, k: int, rng: np.random.Generator) -> Distribution:
    """A log whose contexts share their features two by two, but not their logging."""
    context = np.arange(8)
    columns: dict[str, Any] = dict(kind.draw(context, k, rng))
    odds = 10.0 ** -rng.integers(2, size=columns["logging"].shape)
    columns["logging"] = odds / odds.sum(axis=1, keepdims=True)
    return Distribution(context, k=k, features={c: c // 2 for c in context}, **columns)


def masks_of(contexts: int, k: int, rng: np.random.Generator) -> Array:
    allowed = rng.random((contexts, k)) < 0.6
    allowed[np.arange(contexts), rng.integers(k, size=contexts)] = True
    return allowed


def _widened(name: str, column: Array, context: Array, rng: np.random.Generator) -> Array:
    if name == "logging":
        return _logging(column, context, rng)
    return _weights(column, rng) if name == "weight" else _values(column, rng)


def _values(values: Array, rng: np.random.Generator) -> Array:
    """Values from [0, 1], rescaled, shifted, nearly tied, or joined by a far larger one."""
    tiny = 10.0 ** -rng.integers(3, 9)
    by_row = rng.integers(-3, 4, len(values)).reshape(-1, *[1] * (values.ndim - 1))
    one = np.arange(values.size).reshape(values.shape) == rng.integers(values.size)
    styles = (
        values * rng.choice([2, 10, 1e3, 1e8]),
        values * tiny,
        values + rng.choice([-1000, -1, -0.5, 1, 1000]),
        (2 * values - 1) * rng.choice([1, 5, 1e4]),
        values + by_row,
        values * rng.choice([1, 8]) + rng.choice([1e6, 2e9]),  # As prices and timestamps are.
        rng.choice([0.5 - tiny / 2, 0.25, 1 - tiny]) + values * tiny,
        values + tiny * rng.integers(-1, 2, values.shape),
        values + one * rng.choice([-1, 1]) * rng.choice([30, 1e4, 1e7, 1e11]),
    )
    return np.asarray(styles[rng.integers(len(styles))])


def _weights(weights: Array, rng: np.random.Generator) -> Array:
    """Positive numbers, made huge or tiny, far apart, or nearly equal."""
    styles = (
        weights * 10.0 ** rng.choice([-8, -4, 1, 3, 7]),
        weights * 10.0 ** rng.integers(-6, 7, weights.shape),
        weights * 10.0 ** rng.integers(0, 3, weights.shape),
        (weights > 0) * (1 + 10.0 ** -rng.integers(3, 8) * rng.integers(3, size=weights.shape)),
    )
    return np.asarray(styles[rng.integers(len(styles))])


def _logging(logging: Array, context: Array, rng: np.random.Generator) -> Array:
    """Some actions of each context made very rare, or else all nearly equally likely."""
    rare = rng.random((context.max() + 1, logging.shape[1])) < rng.choice([0.2, 0.5, 0.9])
    odds = logging * np.where(rare[context], 10.0 ** -rng.choice([1, 2, 3, 5, 7, 10]), 1)
    if rng.random() < 0.4:
        odds = 1 - rng.choice([0.01, 0.04, 0.2]) * rare[context]
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def nearby(near: Distribution, kind: Kind, k: int, rng: np.random.Generator) -> Distribution:
    """The same outcomes with other masses, or with one column drawn again."""
    if rng.random() < 0.5:
        odds = near.mass * rng.lognormal(sigma=0.7, size=len(near))
        return near.replace(mass=odds / odds.sum())
    fresh = kind.draw(near.context, k, rng)
    name = list(fresh)[rng.integers(len(fresh))]
    return near.replace(**{name: fresh[name]})


def widened(near: Distribution, kind: Kind, k: int, rng: np.random.Generator) -> Distribution:
    """The same outcomes with one column, or else the masses, taken out of the usual range."""
    if names := kind.wide_columns:
        name = names[rng.integers(len(names))]
        column = {**kind.draw(near.context, k, rng), **near.columns}[name]
        return near.replace(**{name: _widened(name, column, near.context, rng)})
    odds = _weights(near.mass, rng)
    return near.replace(mass=odds / odds.sum())


def simpler(given: Distribution) -> Iterator[Distribution]:
    """Smaller and rounder distributions, the largest change first. The kind may refuse some."""
    outcomes = np.arange(len(given))
    kept = [outcomes < len(given) // 2, outcomes % 2 == 0] if len(given) > 8 else []
    kept += [given.context == context for context in range(len(given.contexts))]
    kept += [~keep for keep in kept] + [outcomes == i for i in outcomes]
    for keep in kept + [outcomes != i for i in outcomes]:
        if keep.any() and not keep.all():
            yield given.take(keep)
    if "features" in given.to_dict():
        yield given.replace(features=None)
    if len(given) > len(given.contexts):
        yield _without_noise(given)
    for parts in (len(given), 4, 8, 10, 20, 100):
        odds = np.ones(parts) if parts == len(given) else np.round(given.mass * parts)
        if odds.all() and odds.sum() == parts:
            if np.allclose(odds / parts, given.mass, rtol=1e-12):
                break
            yield given.replace(mass=odds / parts)
    for name, column in given.columns.items():
        # A constant column makes logging uniform.
        rounded = [np.round(column * steps) / steps for steps in (1, 2, 4, 10, 100)]
        rounded += [np.vectorize(f"{{:.{n}g}}".format)(column).astype(float) for n in (1, 2)]
        for candidate in [np.full(column.shape, column.mean()), *rounded]:
            if np.allclose(candidate, column, rtol=1e-12, atol=0):
                break
            yield given.replace(**{name: candidate})


def _without_noise(given: Distribution) -> Distribution:
    """Each context's outcomes replaced by their mean."""
    share = (np.arange(len(given.contexts))[:, None] == given.context) * given.mass
    mass = share.sum(axis=1)
    means = {name: np.tensordot(share / mass[:, None], c, 1) for name, c in given.columns.items()}
    return given.replace(x=given.contexts, mass=mass, **means)

"""What the laws share. Its assertions explain themselves, and ``python -O`` keeps them."""

from typing import Any

import numpy as np

from reductions.core import Distribution, Predictor, Problem
from reductions.core.incremental import Link
from reductions.core.problem import Kind


def expect(holds: Any, law: str) -> None:
    if not holds:
        raise AssertionError(law)


def expect_close(actual: Any, desired: Any, law: str, within: float = 1e-9) -> None:
    expect(np.shape(actual) == np.shape(desired), f"{law} (the shapes differ)")
    np.testing.assert_allclose(actual, desired, rtol=0, atol=within, equal_nan=False, err_msg=law)


def noiseless(kind: Kind, k: int, contexts: int, rng: np.random.Generator) -> Problem:
    """An exact table with one drawn outcome in each context."""
    context = np.arange(contexts)
    return kind.from_distribution(Distribution(context, k=k, **kind.draw(context, k, rng)))


def holds_a_model(settled: Link) -> bool:
    """Whether a settled link has fitted a predictor of its own."""
    fields = getattr(settled, "__attrs_attrs__", ())
    return any(isinstance(getattr(settled, each.name), Predictor) for each in fields)

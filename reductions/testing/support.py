"""What the laws share. Its assertions explain themselves, and ``python -O`` keeps them."""

from typing import Any
from zlib import crc32

import numpy as np

from reductions.core import Distribution, Oracle, Predictor, Problem, dense
from reductions.core.arrays import tables_of
from reductions.core.finite import BestOracle, Lookup
from reductions.core.incremental import Link
from reductions.core.pointwise import answers_of
from reductions.core.problem import Kind


def expect(holds: Any, law: str) -> None:
    if not holds:
        raise AssertionError(law)


def expect_close(actual: Any, desired: Any, law: str, within: float = 1e-9) -> None:
    expect(np.shape(actual) == np.shape(desired), f"{law} (the shapes differ)")
    relative = 1e-11 if within else 0  # Large numbers round more coarsely.
    np.testing.assert_allclose(actual, desired, relative, within, equal_nan=False, err_msg=law)


def noiseless(kind: Kind, k: int, contexts: int, rng: np.random.Generator) -> Problem:
    """An exact table with one drawn outcome in each context."""
    context = np.arange(contexts)
    return kind.from_distribution(Distribution(context, k=k, **kind.draw(context, k, rng)))


def holds_a_model(settled: Link) -> bool:
    """Whether a settled link has fitted a predictor of its own."""
    fields = getattr(settled, "__attrs_attrs__", ())
    return any(isinstance(getattr(settled, each.name), Predictor) for each in fields)


def induced_totals(settled: Link, problem: Problem, seed: int = 0) -> Any:
    """Each induced task's mass, and its loss under answers that depend only on the features."""
    oracle = Arbitrary()
    settled.train(settled.accept(problem), oracle, seed)
    tallies = [induced.tally(predictor) for induced, predictor in oracle.calls]
    return np.concatenate([figure for tally in tallies for figure in (tally.mass, tally.loss)])


class Arbitrary(Oracle):
    """Gives the same answers whatever the data, and keeps what it was asked."""

    def __init__(self) -> None:
        self.calls: list[tuple[Problem, Lookup]] = []

    def train(self, problem: Problem, seed: int) -> Lookup:
        lookup = BestOracle().train(problem, seed)
        known, table = answers_of(type(problem), problem.k), lookup.table
        for context, row in enumerate(np.unique(lookup.contexts.of_row, return_index=True)[1]):
            features = np.asarray(dense(tables_of(problem.X)[0][row]), dtype=float).tobytes()
            rng = np.random.default_rng([len(self.calls), crc32(features)])
            shape = table[:, 0].shape
            table[:, context] = rng.random(shape) if known is None else rng.choice(known, shape[0])
        self.calls.append((problem, lookup))
        return lookup

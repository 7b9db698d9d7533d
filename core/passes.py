"""Trains a chain on data in partitions, with a pass over them for each thing that it must learn.

A pass replays the chain on every partition, using what is already settled and solved, as far as
the first link or oracle call that is not. What that needs of the partitions is added up.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core.arrays import Features, derive_seed
from reductions.core.errors import ChainError, ReductionsWarning
from reductions.core.oracle import Oracle, Predictor, Resumable
from reductions.core.problem import Problem
from reductions.core.replay import Link, Replay

Total = Callable[[Callable[[Problem, int], Any]], Any]
"""Adds up a function's results over the partitions, given each one's problem and number."""
Stack = Callable[[Sequence[Features]], Features]

_MOST_PASSES = 50
_MOST_ROWS_IN_A_SUMMARY = 1_000_000


def train_in_passes(
    chain: Link, learner: Oracle, empty: Problem, total: Total, seed: int, stack: Stack
) -> Predictor:
    """What ``chain(learner)`` would learn from all the partitions together.

    Args:
        chain: The reductions.
        learner: An oracle that ``has_statistics``.
        empty: The problem, without any rows.
        total: Reaches the partitions. Their problems share ``k`` and the unit of mass.
        seed: The source of all randomness.
        stack: Joins the rows of tables of features.
    """
    known: list[Any] = []
    while True:
        try:
            return _replayed(chain, learner, known, empty, seed)
        except _Unknown as unknown:
            link, problem, own_seed = unknown.args
        ask = partial(_asked, chain, learner, tuple(known), seed, stack)
        if link is None:
            known.append(_solved(learner, total, ask))
        elif link.summarise(problem) is None:
            known.append(link.settle(problem, own_seed))
        else:
            known.append(link.settled_by(total(partial(ask, None)).value, own_seed))


class _Unknown(Exception):
    """Stops a replay, with the unsettled link (``None`` for the oracle), its problem and seed."""


def _replayed(
    chain: Link, learner: Oracle, known: Sequence[Any], problem: Problem, seed: int
) -> Predictor:
    left = iter(known)

    def recall(link: Link | None, _: Any, problem: Problem, seed: int) -> Any:
        if (found := next(left, None)) is None:
            raise _Unknown(link and link.opened(), problem, seed)
        return found

    return Replay(chain.links, learner, recall, partial(recall, None)).train(problem, seed)


def _asked(
    chain: Link,
    learner: Oracle,
    known: Sequence[Any],
    seed: int,
    stack: Stack,
    current: Predictor | None,
    partition: Problem,
    number: int,
) -> Any:
    try:
        _replayed(chain, learner, known, partition, derive_seed(seed, 3, number))
    except _Unknown as unknown:
        link, problem, _ = unknown.args
    else:
        raise ChainError(f"{chain} calls its oracle differently on different rows")
    if link is None:
        return learner.statistics(problem, current)
    return _Summary(link, link.summarise(problem), stack)


def _solved(learner: Oracle, total: Total, ask: Callable[..., Any]) -> Predictor:
    current = previous = None
    for _ in range(_MOST_PASSES):
        statistics = total(partial(ask, current))
        current = learner.finish(statistics)
        if learner.has_converged(statistics, previous):
            break
        previous = statistics
    else:
        message = f"{type(learner).__name__} had not converged after {_MOST_PASSES} passes"
        warnings.warn(message, ReductionsWarning, stacklevel=2)
    assert current is not None
    return current if isinstance(current, Resumable) else Resumable(current, statistics)


@frozen(eq=False)
class _Summary:
    """Tables are joined and summarised again, tuples add entry by entry, and the rest by ``+``."""

    link: Link
    value: Any
    stack: Stack

    def __add__(self, other: _Summary) -> _Summary:
        return evolve(self, value=self._sum(self.value, other.value))

    def _sum(self, a: Any, b: Any) -> Any:
        if isinstance(a, tuple):
            return tuple(map(self._sum, a, b))
        if not isinstance(a, Problem):
            return a + b
        if len(a) + len(b) > _MOST_ROWS_IN_A_SUMMARY:
            raise ChainError(
                f"{self.link} settles on the rows themselves, and takes at most "
                f"{_MOST_ROWS_IN_A_SUMMARY:,} from partitions; give it what it estimates as an "
                "argument, or write its summarise()"
            )
        return self.link.summarise(joined(a, b, self.stack))


def joined(a: Problem, b: Problem, stack: Stack) -> Problem:
    """The rows of two problems of one kind, size and tasks."""
    columns = {name: stack([column, b.columns[name]]) for name, column in a.columns.items()}
    columns["rows"] = np.append(a.rows, b.rows + a.X.shape[0])
    return evolve(b, X=stack([a.X, b.X]), **columns)

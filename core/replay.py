"""Runs a chain again on other rows, meeting them at the oracle with what was learned before.

An update replays it on each batch. Training on partitions replays it on every partition, as far
as the first link that is not yet settled or the first call of the oracle that is not yet solved,
and adds up what that needs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from reductions.core.arrays import Features, derive_seed
from reductions.core.errors import ChainError, LearnerError
from reductions.core.incremental import (
    IncrementalOracle,
    Link,
    Resumable,
    opened,
    resettled,
    settled_by,
    summarise,
)
from reductions.core.inverse import InverseReduction
from reductions.core.oracle import Oracle, Predictor, Wrapping
from reductions.core.problem import Problem

Settle = Callable[[Link, Link | None, Problem, int], Link]
"""Gives the settled link, from the chain's own, its earlier form, its problem and a seed."""
Solve = Callable[[Predictor | None, Problem, int], Predictor]
"""Answers a call of the oracle, given what answered the same call before."""


@frozen(eq=False)
class Replay(Wrapping):
    """A chain applied to the learner ``inner``, with settling and solving left to the caller.

    The links run their own ``train``, so none has a second version for updates or partitions.
    """

    links: tuple[Link, ...]
    inner: Oracle
    settle: Settle
    solve: Solve
    earlier: Iterator[Predictor] = field(factory=lambda: iter(()))
    """What answered each call to this oracle in the earlier run, in order."""

    shares_rows = True

    @property
    def respects_allowed(self) -> bool:  # type: ignore[override]
        return bool(self.links) or self.inner.respects_allowed

    def train(self, problem: Problem, seed: int) -> Predictor:
        earlier: Any = next(self.earlier, None)
        if not self.links:
            return self.solve(earlier, problem if self.inner.shares_rows else problem.flat(), seed)
        problem = self.links[0].accept(problem)
        before = earlier.reduction if earlier else None
        link = self.settle(self.links[0], before, problem, derive_seed(seed, 2))
        answered = (solution.predictor for solution in earlier.solutions) if earlier else iter(())
        return link.train(problem, evolve(self, links=self.links[1:], earlier=answered), seed)


def resumable(chain: Link, learner: IncrementalOracle) -> Oracle:
    """``chain(learner)``, except that the learner keeps what an update needs."""
    return Replay(
        chain.links,
        learner,
        lambda link, _, problem, seed: link.settle(problem, seed),
        lambda _, problem, seed: learner.train_resumable(problem, seed),
    )


def updated(
    chain: Link, learner: IncrementalOracle, fitted: Predictor | None, problem: Problem, seed: int
) -> Predictor:
    """A chain's predictor after more rows. ``fitted`` is left as it is.

    Args:
        chain: The reductions.
        learner: An oracle that ``can_update``.
        fitted: What the same two made of the earlier rows, or ``None`` at first.
        problem: The new rows, with the same ``k``, and with mass in the same unit.
        seed: The source of all randomness. Give each batch its own.
    """
    earlier = iter([] if fitted is None else [fitted])
    return Replay(chain.links, learner, resettled, learner.update, earlier).train(problem, seed)


def with_leaves(fitted: Predictor, change: Callable[[Predictor], Predictor]) -> Predictor:
    """A trained chain with ``change`` applied to what each call of the learner returned."""
    if not isinstance(fitted, InverseReduction):
        return change(fitted)
    solutions = (evolve(s, predictor=with_leaves(s.predictor, change)) for s in fitted.solutions)
    return evolve(fitted, solutions=tuple(solutions))


def leaves(fitted: Predictor, tasks: int = 1) -> Iterator[tuple[Predictor, int]]:
    """What each call of the learner returned, in order, and how many tasks it had."""
    if not isinstance(fitted, InverseReduction):
        yield fitted, tasks
        return
    for solution in fitted.solutions:
        yield from leaves(solution.predictor, tasks * solution.branches)


Total = Callable[[Callable[[Problem, int], Any]], Any]
"""Adds up a function's results over the partitions, given each one's problem and number."""
Stack = Callable[[Sequence[Features]], Features]

_MOST_PASSES = 50
_MOST_ROWS_IN_A_SUMMARY = 1_000_000


def train_in_passes(
    chain: Link, learner: IncrementalOracle, empty: Problem, total: Total, seed: int, stack: Stack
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
        elif summarise(link, problem) is None:
            known.append(link.settle(problem, own_seed))
        else:
            known.append(settled_by(link, total(partial(ask, None)).value, own_seed))


class _Unknown(Exception):
    """Stops a replay, with the unsettled link (``None`` for the oracle), its problem and seed."""


def _replayed(
    chain: Link, learner: IncrementalOracle, known: Sequence[Any], problem: Problem, seed: int
) -> Predictor:
    left = iter(known)

    def recall(link: Link | None, _: Any, problem: Problem, seed: int) -> Any:
        if (found := next(left, None)) is None:
            raise _Unknown(link and opened(link), problem, seed)
        return found

    return Replay(chain.links, learner, recall, partial(recall, None)).train(problem, seed)


def _asked(
    chain: Link,
    learner: IncrementalOracle,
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
    return _Summary(link, summarise(link, problem), stack)


def _solved(learner: IncrementalOracle, total: Total, ask: Callable[..., Any]) -> Predictor:
    current = previous = None
    for _ in range(_MOST_PASSES):
        statistics = total(partial(ask, current))
        current = learner.finish(statistics)
        if learner.has_converged(statistics, previous):
            break
        previous = statistics
    else:
        raise LearnerError(
            f"{type(learner).__name__} had not converged after {_MOST_PASSES} passes over the "
            "rows; regularise it more, or fit it in memory"
        )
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
        return summarise(self.link, joined(a, b, self.stack))


def joined(a: Problem, b: Problem, stack: Stack) -> Problem:
    """The rows of two problems of one kind, size and tasks."""
    columns = {name: stack([column, b.columns[name]]) for name, column in a.columns.items()}
    columns["rows"] = np.append(a.rows, b.rows + a.X.shape[0])
    return evolve(b, X=stack([a.X, b.X]), **columns)

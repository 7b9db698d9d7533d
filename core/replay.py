"""Runs a chain again on other rows, meeting them at the oracle with what was learned before."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from attrs import evolve, field, frozen

from reductions.core.arrays import derive_seed
from reductions.core.inverse import InverseReduction
from reductions.core.oracle import Oracle, Predictor, Wrapping
from reductions.core.problem import Problem
from reductions.core.reduction import Chain, Reduction

Link = Reduction[Any, Any]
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


def resumable(chain: Link, learner: Oracle) -> Oracle:
    """``chain(learner)``, except that the learner keeps what an update needs."""
    return Replay(
        chain.links,
        learner,
        lambda link, _, problem, seed: link.settle(problem, seed),
        lambda _, problem, seed: learner.train_resumable(problem, seed),
    )


def updated(
    chain: Link, learner: Oracle, fitted: Predictor | None, problem: Problem, seed: int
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


def resettled(link: Link, before: Link | None, problem: Problem, seed: int) -> Link:
    return link.opened().settle(problem, seed) if before is None else before.resettle(problem, seed)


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


def opened(chain: Link) -> Link:
    return Chain([link.opened() for link in chain.links])

"""A record of what every link of a chain was given and what it gave back."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from typing import TYPE_CHECKING, Any

from attrs import frozen

from reductions.core.bounds import Bound, named_apart
from reductions.core.errors import ChainError
from reductions.core.inverse import InverseReduction
from reductions.core.oracle import Oracle, Predictor
from reductions.core.problem import Problem

if TYPE_CHECKING:
    from reductions.core.reduction import Reduction


@frozen(eq=False)
class Call:
    problem: Problem
    predictor: Predictor
    seed: int = 0

    def bound(self) -> Bound:
        assert isinstance(self.predictor, InverseReduction), "only a link has a bound"
        link = self.predictor.reduction
        if not isinstance(bound := link.bound(self.problem), Bound):
            raise ChainError(f"{link}.bound must return Bound(regret=...), not {bound!r}")
        return bound


@frozen(eq=False)
class Trace:
    """``stages[i]`` holds the calls that link ``i`` received; the last stage is the oracle's."""

    links: tuple[Reduction[Any, Any], ...]
    stages: tuple[list[Call], ...]

    @classmethod
    def of_training(
        cls, chain: Reduction[Any, Any], problem: Problem, oracle: Oracle, seed: int
    ) -> Trace:
        """Train the chain exactly as an estimator would, listening in between its links."""
        trace = cls(chain.links, tuple([] for _ in range(len(chain.links) + 1)))
        oracle = trace._recorded(len(chain.links), oracle.train)
        for position, link in reversed(list(enumerate(chain.links))):
            oracle = trace._recorded(position, link(oracle).train)
        oracle.train(problem, seed)
        return trace

    @classmethod
    def of_replay(cls, fitted: Predictor, problem: Problem) -> Trace:
        """Send new rows through a trained chain, whose own predictors stand in for the oracle."""
        links, inner = [], fitted
        while isinstance(inner, InverseReduction):
            links.append(inner.reduction)
            inner = inner.solutions[0].predictor
        trace = cls(tuple(links), tuple([] for _ in range(len(links) + 1)))
        trace._replaying(0, iter([fitted])).train(problem, 0)
        return trace

    def _replaying(self, position: int, fitted: Iterator[Predictor]) -> Oracle:
        def train(problem: Problem, seed: int) -> Predictor:
            predictor = next(fitted)
            if isinstance(predictor, InverseReduction):
                inner = (solution.predictor for solution in predictor.solutions)
                predictor.reduction.train(problem, self._replaying(position + 1, inner), seed)
            return predictor

        return self._recorded(position, train)

    def _recorded(self, position: int, train: Callable[[Problem, int], Predictor]) -> Oracle:
        def record(problem: Problem, seed: int) -> Predictor:
            if position:
                self._check_kind(self.links[position - 1], problem)
            if position < len(self.links):
                problem = self.links[position].accept(problem)
            predictor = train(problem, seed)
            self.stages[position].append(Call(problem, predictor, seed))
            return predictor

        return _Function(record)

    @staticmethod
    def _check_kind(link: Reduction[Any, Any], induced: Problem) -> None:
        if type(induced) not in link.kinds.values():
            raise ChainError(f"{link} made a {induced.kind} problem, which it does not declare")

    def bound(self) -> Bound:
        return reduce(Bound.then, self.link_bounds())

    def link_bounds(self) -> list[Bound]:
        firsts = [calls[0] for calls in self.stages[:-1]]
        return named_apart([call.bound() for call in firsts], [call.problem.k for call in firsts])


@frozen
class _Function(Oracle):
    function: Callable[[Problem, int], Predictor]

    respects_allowed = True

    def train(self, problem: Problem, seed: int) -> Predictor:
        return self.function(problem, seed)

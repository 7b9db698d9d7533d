"""What the operators share: the problem that two choices pose, and the match that solves it."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from attrs import evolve

from reductions import core
from reductions.core import Answers, Array, Bound, ChainError, Problem, R, Reduction, Solution, Term
from reductions.registry import chain

S = TypeVar("S", bound=Problem)
T = TypeVar("T", bound=Problem)
Link = Reduction[Any, Any]

OWN_CHOICE: dict[type[Problem], str] = {
    core.PartialLabel: "action",
    core.Multiclass: "label",
    core.WeightedMulticlass: "label",
}
"""In these kinds a row gives the same loss to every choice but the one in this column."""
_TWO_CLASSES: dict[type[Problem], type[Problem]] = {
    core.Multiclass: core.Binary,
    core.WeightedMulticlass: core.WeightedBinary,
}
_KINDS = core.PartialLabel, core.CostSensitive, core.Multiclass, core.WeightedMulticlass


def as_match(given: Any) -> Link:
    """A reduction, its class or its text, checked to be able to play a match."""
    match = chain(given() if isinstance(given, type) else given)
    first, *rest = match.links
    if rest:
        raise ChainError(f"a match is one link; give {first}, and put {rest[0]} after the operator")
    if not any(_taken_as(first, kind) for kind in _KINDS) or first.only_k not in (None, 2):
        raise ChainError(f"{first} is no match: it must take two classes, costs or logged actions")
    return first


def _taken_as(match: Link, kind: type[Problem]) -> type[Problem] | None:
    """The kind in which the match is given two choices of a problem of that ``kind``."""
    return next((k for k in (kind, _TWO_CLASSES.get(kind)) if k and match.target_for(k)), None)


def pairs_of(problem: Any, rows: Array, names: Sequence[str], game: Array, players: Array) -> Any:
    """A problem with two choices and a task for each game, in which some ``rows`` play.

    ``players`` holds the side of each row's own choice or, for costs, the two sides' costs.
    """
    own = OWN_CHOICE.get(type(problem), "costs")
    columns: dict[str, Any] = {name: c[rows] for name, c in problem.columns.items() if name != own}
    columns |= {own: players, "task": core.subtask(columns["task"], game, len(names))}
    if "allowed" in columns:  # It is a mask of all k choices.
        columns["allowed"] = None
    return evolve(problem, k=2, names=(), tasks=problem.tasks.split(names), **columns)


def cost_pairs(problem: Any, names: Sequence[str], left: Array, right: Array) -> tuple[Any, Array]:
    """The games between costs indexed ``[row, game]``, and where they differ. Ties sit out."""
    differ = left != right
    rows, game = np.nonzero(differ)
    costs = np.stack([left[differ], right[differ]]).T
    return pairs_of(problem, rows, names, game, costs), differ


def singles_out_one(problem: Any) -> bool:
    """Whether each outcome of ``problem`` favours one choice and ties the rest, like a class."""
    if not isinstance(problem, core.CostSensitive):
        return isinstance(problem, core.Labelled)
    cheaper = problem.costs < problem.costs.max(axis=1, keepdims=True)
    return problem.k > 2 and bool((cheaper.sum(axis=1) <= 1).all())


class _KindsOfMatch:
    """An operator's kinds follow its match. The class itself lists the usual ones."""

    def __get__(self, operator: Any, owner: type) -> dict[Any, Any]:
        if operator is None:
            return dict.fromkeys(_KINDS, core.WeightedBinary)
        taken = {kind: _taken_as(operator.match, kind) for kind in _KINDS}
        return {kind: operator.match.target_for(two) for kind, two in taken.items() if two}


class Operator(Reduction[S, T]):
    """The base of reductions that decide among ``k`` choices by games between two of them.

    The ``match`` sees only the two players of each game. So a certificate for the match, and the
    operator's own theorem, bound the regret at every ``k``.
    """

    __slots__ = ()
    match: Link
    kinds: ClassVar[Any] = _KindsOfMatch()

    def play(self, pairs: Any, seed: int) -> Any:
        """What the match makes of ``pairs``, a problem with two choices, given a ``seed``."""
        recorded = _Recorded()
        self.match.train(self._accepted(pairs), recorded, seed)
        if len(recorded.problems) != 1:
            raise ChainError(f"{self.match} is no match: it must call the oracle exactly once")
        return recorded.problems[0]

    def _accepted(self, pairs: Any) -> Any:
        if getattr(pairs, "allowed", None) is not None:  # It is a mask of all k choices.
            pairs = evolve(pairs, allowed=None)
        if (kind := _taken_as(self.match, type(pairs))) in _TWO_CLASSES.values():
            pairs = pairs.recast(kind, **pairs.columns)
        return self.match.accept(pairs)

    def _referee(self, solution: Solution, games: int) -> Solution:
        """The answers to one call of the oracle, decoded by the match to each game's winner."""
        if self.match.keeps_answers:
            return solution
        inner = Solution(solution.predictor, solution.branches // max(games, 1))
        return Solution(core.Decoded(self.match, 2, (inner,)), games)

    def _winners(self, answers: Answers, games: Sequence[int]) -> Answers:
        return evolve(answers, solutions=tuple(map(self._referee, answers.solutions, games)))

    def _any_game(self, problem: Any) -> Any:
        """Two choices whose values span those of every game, for the match to settle on."""
        if own := OWN_CHOICE.get(type(problem)):
            problem = evolve(problem, k=2, names=(), **{own: getattr(problem, own) % 2})
        elif problem.k != 2:
            ends = np.column_stack([problem.costs.min(axis=1), problem.costs.max(axis=1)])
            twice = problem.take(np.tile(np.arange(len(problem)), 2))
            costs = np.vstack([ends, ends[:, ::-1]])
            problem = evolve(twice, k=2, names=(), costs=costs, mass=twice.mass / 2)
        return self._accepted(problem)

    def _bound_of(self, games: Term, problem: Any, source: str) -> Bound:
        """The match's bound, where an outcome is in at most that many ``games``."""
        own = self.match.bound(self._any_game(problem))

        def at_two(formula: Term | None) -> Any:
            sized = () if formula is None else (s for s in formula.symbols() if "k" in s.name)
            return formula and formula.substitute({s.name: s.value or 0 for s in sized})

        parts = {name: at_two(getattr(own, name)) for name in ("regret", "error", "mass")}
        # Its hypotheses are about two choices, and each game must meet them.
        assumes = [evolve(h, test=partial(self._meets, h)) for h in own.assumes]
        inner = evolve(own, **parts, span=None, assumes=assumes)
        return Bound(regret=R, mass=games, source_mass=own.source_mass, source=source).then(inner)

    def _meets(self, hypothesis: core.Hypothesis, problem: Problem) -> Any:
        return hypothesis.test(self._any_game(problem))

    def __str__(self) -> str:
        return super().__str__().replace(f"match={self.match!r}", str(self.match), 1)

    # What the match estimates from data, it estimates once for all the games.

    @property
    def _settles(self) -> bool:
        return type(self.match).settle is not Reduction.settle

    def _with(self, match: Link) -> Self:
        return self if match is self.match else evolve(self, match=match)  # type: ignore[misc]

    def settle(self, problem: S, seed: int) -> Self:
        if not self._settles:
            return self
        return self._with(self.match.settle(self._any_game(problem), seed))

    def _ask(self, method: str, *arguments: Any) -> Any:
        """The match's own method of ``IncrementalLink``, or else the default."""
        own = getattr(type(self.match), method, getattr(core.IncrementalLink, method))
        return own(self.match, *arguments)

    def summarise(self, problem: S) -> Any:
        return self._ask("summarise", self._any_game(problem)) if self._settles else None

    def settled_by(self, summary: Any, seed: int) -> Link:
        return self._with(self._ask("settled_by", summary, seed))

    def opened(self) -> Link:
        return self._with(self._ask("opened"))

    def resettle(self, problem: S, seed: int) -> Link:
        if not self._settles:
            return self
        return self._with(self._ask("resettle", self._any_game(problem), seed))


class _Recorded(core.Oracle, core.Predictor):
    """Keeps the problems that it is given, and solves none."""

    shares_rows = True

    def __init__(self) -> None:
        self.problems: list[Problem] = []

    def train(self, problem: Problem, seed: int) -> core.Predictor:
        self.problems.append(problem)
        return self

    def predict(self, query: core.Query) -> Array:
        raise ChainError("a match must call the oracle exactly once, and ask it nothing in train")

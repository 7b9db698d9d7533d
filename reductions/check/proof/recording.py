"""Runs the code that trains on single outcomes, under oracles whose answers are written down."""

from collections.abc import Mapping
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from reductions import core
from reductions.check.audit.arena import Subject, all_digits
from reductions.core import Array, Distribution, Oracle, Predictor, Problem, Query, dense, sum_by
from reductions.core.pointwise import answers_of
from reductions.core.replay import Replay
from reductions.testing.support import holds_a_model

Outcomes = Mapping[str, Any]
"""A distribution's columns, with an entry for each outcome."""

MOST_ORACLES = 4096
MOST_CORNERS = 2**16
_MOST_INEQUALITIES = 5_000_000
_ROWS_PER_RUN = 200_000
_SQUARED_LOSS = core.Regression, core.VectorRegression


class OutOfReach(Exception):
    """The method does not apply. The message says why."""


class Linear(NamedTuple):
    """What a chain does with each outcome ``z`` under each oracle ``b`` that has few answers."""

    gain: Array
    """``[b, task, other answer, z]``: the induced loss of the oracle's answer, less the other's."""
    mass: Array
    """``[b, z]``: the induced mass."""
    need: Array
    """``[b, rival, z]``: the source loss of the decoded answer, less the rival's."""


class Quadratic(NamedTuple):
    """What a chain makes of each outcome ``z``, for an oracle that estimates means."""

    weight: Array
    """``[estimate, z]``: the mass of the task that the estimate belongs to."""
    moment: Array
    """``[estimate, z]``: its target, summed over that mass."""
    mass: Array
    """``[z]``: the induced mass."""
    truth: Array
    """``[answer, z]``: minus each source answer's loss; or, ``[coordinate, z]``, the target."""


class Case(NamedTuple):
    """One context, as a probability for each corner, and what the oracle answers in it."""

    mixture: Array
    answers: Array


class Recorder:
    """A chain at one size, with all that its links estimate held as it settles on the corners."""

    def __init__(self, subject: Subject, k: int) -> None:
        if not issubclass(kind := subject.kind, core.Pointwise):
            raise OutOfReach(f"the loss of a {kind.kind} problem is no sum over rows")
        self.subject, self.chain, self.kind, self.k = subject, subject.chain, kind, k
        self.answers = answers_of(kind, k)
        """The source's possible answers, or ``None`` if they are real."""
        # Refuse a chain that is out of reach on a small problem, before building all the corners.
        self._settle(kind.typical(k))
        self.corners = _corners(kind, k)
        self._settle(Distribution("a" * count_of(self.corners), k=k, **self.corners))
        if self.options is not None:
            rivals = 0 if self.answers is None else len(self.answers)
            if len(self.oracles()) * count_of(self.corners) * rivals > _MOST_INEQUALITIES:
                raise OutOfReach(f"it would take over {_MOST_INEQUALITIES:,} inequalities")

    def _settle(self, distribution: Distribution) -> None:
        problem = self.kind.from_distribution(distribution)
        self.trace = self.subject.trace(problem)
        self.links = [calls[0].predictor.reduction for calls in self.trace.stages[:-1]]  # type: ignore[attr-defined]
        for link in self.links:
            if holds_a_model(link):
                raise OutOfReach(f"{link} fits a model to the features, and a proof ignores them")
        induced = [call.problem for call in self.trace.stages[-1]]
        last = induced[0]
        if last.X is not problem.X:
            raise OutOfReach(_OWN_FEATURES)
        self.options = answers_of(type(last), last.k)
        """The oracle's possible answers to a task, or ``None`` if it estimates means."""
        self.width = prod(_answer_shape(last))
        self.cells = self.width * sum(len(each.tasks) for each in induced)
        if self.options is None:
            if not isinstance(last, _SQUARED_LOSS):
                raise OutOfReach(f"a {last.kind} oracle {_OTHER_LOSS}")
            if self.answers is None and not isinstance(problem, _SQUARED_LOSS):
                raise OutOfReach(f"a {self.kind.kind} problem {_OTHER_LOSS}")
        elif self.answers is None:
            raise OutOfReach("finitely many answers cannot be decoded to every real number")
        elif len(self.options) ** self.cells > MOST_ORACLES:
            count = f"{len(self.options)}^{self.cells}"
            raise OutOfReach(f"there are {count} oracles, over the limit of {MOST_ORACLES:,}")

    @cached_property
    def at_corners(self) -> Linear | Quadratic:
        return (self.quadratic if self.options is None else self.linear)(self.corners)

    @property
    def method(self) -> str:
        if self.options is not None:
            return "multipliers"
        return "linear" if self.answers is None else "argmax"

    def oracles(self) -> Array:
        """Every oracle, as a row of places among ``options``."""
        assert self.options is not None
        return all_digits(len(self.options), self.cells)

    def linear(self, outcomes: Outcomes, rng: np.random.Generator | None = None) -> Linear:
        """With ``rng``, the rows are shuffled and get random features, which should not matter."""
        assert self.options is not None
        assert self.answers is not None
        single, n, oracles = self._single(outcomes), count_of(outcomes), self.oracles()
        loss = self._totals(single, single.losses(self.answers), n).T
        runs, parts = min(len(oracles), 1 + len(oracles) * len(single) // _ROWS_PER_RUN), []
        for chunk in np.array_split(oracles, runs):
            played = np.repeat(chunk, n, axis=0)
            source = _tiled(single, len(chunk), rng)
            predictor, induced = self._run(source, self.options[played])
            losses = np.hstack([self._by_task(p, p.losses(self.options)) for p in induced])
            others = (played[:, :, None] + np.arange(len(self.options))) % len(self.options)
            losses = np.take_along_axis(losses, others, axis=2)  # The oracle's own comes first.
            gain = (losses[:, :, :1] - losses[:, :, 1:]).reshape(len(chunk), n, self.cells, -1)
            mass = sum(sum_by(p.rows, p.mass * p.importance(), len(played)) for p in induced)
            decoded = predictor.predict(Query.of(source.X))
            paid = self._totals(source, source.loss(decoded[source.rows]), len(played))
            if (decoded != np.repeat(decoded[::n], n, axis=0)).any():
                raise OutOfReach("its decoder looks at more than the oracle's answers")
            need = paid.reshape(len(chunk), 1, n) - loss
            parts.append((np.moveaxis(gain, 1, -1), np.reshape(mass, (-1, n)), need))
        return Linear(*map(np.concatenate, zip(*parts, strict=True)))

    def quadratic(self, outcomes: Outcomes, rng: np.random.Generator | None = None) -> Quadratic:
        """With ``rng``, the oracle's answers are random too, which should not matter either."""
        source, n = _tiled(self._single(outcomes), 1, rng), count_of(outcomes)
        estimates = np.zeros((n, self.cells)) if rng is None else rng.normal(size=(n, self.cells))
        induced = self._run(source, estimates)[1]
        weight = np.hstack([self._by_task(p, np.ones((len(p), 1)))[:, :, 0] for p in induced])
        moment = np.hstack([self._by_task(p, _targets(p)).reshape(n, -1) for p in induced])
        truth = _targets(source) if self.answers is None else -source.losses(self.answers)
        totals = self._totals(source, truth, n)
        by_estimate = np.repeat(weight, self.width, axis=1)
        return Quadratic(by_estimate.T, moment.T, weight.sum(axis=1), totals.T)

    def decoded(self, estimates: Array) -> tuple[Array, Array | None]:
        """The source's answer for each row of estimates, and its scores if the chain gives any."""
        first = {name: column[:1] for name, column in self.corners.items()}
        source = _tiled(self._single(first), len(estimates), None)
        predictor, query = self._run(source, estimates)[0], Query.of(source.X)
        try:
            scores = None if self.answers is None else predictor.scores(query)
        except core.ChainError:
            scores = None
        return predictor.predict(query), scores

    def _single(self, outcomes: Outcomes) -> Any:
        """The exact table in which each outcome is a context of its own, with mass 1."""
        n = count_of(outcomes)
        features = {i: [i] for i in range(n)}
        given = Distribution(range(n), k=self.k, features=features, **outcomes)
        table = self.kind.from_distribution(given)
        table = evolve(table, mass=table.mass * n)
        # A link may set a parameter of the loss, as Quanting does.
        accepted = self.chain.accept(table)
        return accepted if type(accepted) is type(table) else table

    def _run(self, source: Problem, answers: Array) -> tuple[Predictor, list[Any]]:
        """``answers`` has a row for each context, with one for each task of each call."""
        oracle, earlier = _Scripted(answers, source.X), iter([self.trace.stages[0][0].predictor])
        replay = Replay(self.chain.links, oracle, _as_before, lambda _, *call: oracle.train(*call))
        predictor = evolve(replay, earlier=earlier).train(source, 0)
        if oracle.used != self.cells or len(oracle.problems) > len(self.trace.stages[-1]):
            raise OutOfReach(_UNSTEADY)
        return predictor, oracle.problems

    @staticmethod
    def _totals(problem: Problem, values: Array, contexts: int) -> Array:
        return sum_by(problem.rows, (problem.mass * values.T).T, contexts)

    @staticmethod
    def _by_task(problem: Problem, values: Array) -> Array:
        """Mass-weighted sums, indexed ``[context, task, column]``."""
        shape = len(problem.X), len(problem.tasks), values.shape[1]
        cell = problem.rows * shape[1] + problem.task
        return sum_by(cell, problem.mass[:, None] * values, shape[0] * shape[1]).reshape(shape)


_OWN_FEATURES = "a link builds features of its own, and a proof ignores features"
_OTHER_LOSS = "has neither a few answers nor squared loss"
_UNSTEADY = "the number of its subproblems depends on the data or on the oracle's answers"


def count_of(outcomes: Outcomes) -> int:
    return len(next(iter(outcomes.values())))


def _answer_shape(problem: Problem) -> tuple[int, ...]:
    return (problem.k,) if isinstance(problem, core.VectorRegression) else ()


def _targets(problem: Any) -> Array:
    """The targets of a regression, with a column for each coordinate."""
    return dense(problem.vector) if _answer_shape(problem) else problem.target[:, None]


def _corners(kind: type[Problem], k: int) -> Outcomes:
    # A kind with over four vectors as corners at k = 3 is taken to have 2^k of them.
    at_three = map(np.asarray, (kind.corners(3) or {}).values())
    if k > 16 and any(column.ndim > 1 and len(column) > 4 for column in at_three):
        raise OutOfReach(f"there are 2^{k} corners, over the limit of {MOST_CORNERS:,}")
    if (stated := kind.corners(k)) is not None:
        n = max(len(column) for column in stated.values() if np.ndim(column))
        return {name: np.asarray(c) if np.ndim(c) else np.full(n, c) for name, c in stated.items()}
    columns = drawn(kind, k, 64, np.random.default_rng(0))
    table = np.column_stack([*columns.values()])
    whole = np.flatnonzero((table == table.round()).all(axis=1))
    if not len(whole):
        raise OutOfReach(f"a {kind.kind} problem does not say what its corners() are")
    distinct = whole[np.unique(table[whole], axis=0, return_index=True)[1]]
    return {name: column[distinct] for name, column in columns.items()}


def drawn(kind: type[Problem], k: int, draws: int, rng: np.random.Generator) -> dict[str, Array]:
    """Outcomes from the kind's own ``draw``. Its scalar parameters keep their defaults."""
    parts = [kind.draw(np.arange(3 * k) % 3, k, rng) for _ in range(draws)]
    names = [name for name, column in parts[0].items() if np.ndim(column)]
    return {name: np.concatenate([part[name] for part in parts]) for name in names}


def _tiled(single: Any, copies: int, rng: np.random.Generator | None) -> Any:
    """Copies of a table, each on contexts of its own."""
    contexts, size = len(single.X), len(single)
    order = np.arange(copies * size) if rng is None else rng.permutation(copies * size)
    n = copies * contexts
    X = np.arange(n, dtype=float)[:, None] if rng is None else rng.normal(size=(n, 3))
    table = single.take(order % size)
    return evolve(table, X=X, rows=table.rows + order // size * contexts)


def _as_before(link: Any, before: Any, problem: Problem, seed: int) -> Any:
    """Keeps a link as it settled on the corners."""
    if before is None:
        raise OutOfReach(_UNSTEADY)
    return before


class _Scripted(Oracle):
    """Gives written answers, and keeps the problems that it is given."""

    def __init__(self, answers: Array, X: Array) -> None:
        self._answers, self._X, self.used = answers, X, 0
        self.problems: list[Problem] = []

    def train(self, problem: Problem, seed: int) -> Predictor:
        if problem.X is not self._X:
            raise OutOfReach(_OWN_FEATURES)
        shape = _answer_shape(problem)
        start, self.used = self.used, self.used + prod(shape) * len(problem.tasks)
        if self.used > self._answers.shape[1]:
            raise OutOfReach(_UNSTEADY)
        self.problems.append(problem)
        table = self._answers[:, start : self.used]
        return _ByRow(table.reshape(len(table), len(problem.tasks), *shape))


@frozen(eq=False)
class _ByRow(Predictor):
    table: Array

    def predict(self, query: Query) -> Array:
        return np.asarray(self.table[query.rows, query.task])

"""Runs the code that trains on single outcomes, under oracles whose answers are written down."""

from collections.abc import Iterator
from itertools import islice
from math import prod
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from reductions import core
from reductions.check.audit.arena import all_digits, in_tasks
from reductions.check.proof.domains import Domain, Outcomes, OutOfReach
from reductions.core import Array, BestOracle, Oracle, Predictor, Problem, Query, dense, sum_by
from reductions.core.incremental import Link
from reductions.core.pointwise import Contexts, answers_of
from reductions.core.replay import Replay
from reductions.core.tasks import Tasks
from reductions.core.trace import Trace
from reductions.testing.support import holds_a_model

_ROWS_PER_RUN = 200_000
_MOST_FITS = 256
_UNSTEADY = "the number of its subproblems depends on the data or on the oracle's answers"
SQUARED_LOSS = core.Regression, core.VectorRegression


class Linear(NamedTuple):
    """What a chain does with each outcome ``z`` under each oracle ``b`` that has few answers."""

    gain: Array
    """``[b, cell, other answer, z]``: the induced loss of the oracle's answer, less the other's."""
    mass: Array
    """``[b, z]``: the induced mass."""
    need: Array
    """``[b, rival, z]``: the source loss of the decoded answer, less the rival's."""
    errors: Array
    """``[b, source or induced, z]``: the loss beyond that of each row's own best answer."""
    own: Array
    """``[z]``: the source mass."""


class Quadratic(NamedTuple):
    """What a chain makes of each outcome ``z``, for an oracle that estimates means."""

    weight: Array
    """``[estimate, z]``: the mass of the cell that the estimate belongs to."""
    moment: Array
    """``[estimate, z]``: its target, summed over that mass."""
    mass: Array
    """``[z]``: the induced mass."""
    truth: Array
    """``[answer, z]``: minus each source answer's loss; or, ``[coordinate, z]``, the target."""
    own: Array
    """``[z]``: the source mass."""


class Recorder:
    """Some links, with all that they estimate held as it settles on the corners of a domain.

    A *cell* is a task of a call of the oracle. If a link builds features of its own, it is a task
    and a distinct row of those.
    """

    def __init__(self, chain: Link, domain: Domain) -> None:
        self.chain, self.domain = chain, domain
        problem = chain.accept(domain.corners.pooled())
        if not isinstance(problem, core.Pointwise):
            raise OutOfReach(f"the loss of a {problem.kind} problem is no sum over rows")
        self.trace = Trace.of_training(chain, problem, BestOracle(), domain.seed)
        firsts: list[Any] = [calls[0].predictor for calls in self.trace.stages[:-1]]
        self.links = [fitted.reduction for fitted in firsts]
        self.settled = core.Chain(self.links)
        self._fits = [*self._extreme_fits(firsts[0])]
        self.induced: list[Any] = [call.problem for call in self.trace.stages[-1]]
        last = self.induced[0]
        self._contexts = [None if p.X is problem.X else Contexts(p.X) for p in self.induced]
        self.answers: Any = getattr(problem, "contenders", None)
        """Answers of the source among which one is always best, or ``None`` if they are real."""
        if self.answers is None:
            self.answers = _listed(problem)
        self.options: Any = _listed(last)
        """The oracle's possible answers in a cell, or ``None`` if they are real."""
        self.width = prod(_answer_shape(last))
        sizes = zip(self.induced, self._contexts, strict=True)
        self.cells = self.width * sum(len(p.tasks) * len(c or [0]) for p, c in sizes)

    def _extreme_fits(self, fitted: Any) -> Iterator[Any]:
        """A fitted model may predict anything in its range, so each extreme is one more corner."""
        link = fitted.reduction
        if not any(map(holds_a_model, self.links)):
            yield fitted
        elif len(self.links) > 1 or not hasattr(link, "extreme_fits"):
            raise OutOfReach(f"{link} fits a model, and does not state its extreme_fits()")
        else:
            fits = [*islice(link.extreme_fits(self.trace.stages[0][0].problem), _MOST_FITS + 1)]
            if len(fits) > _MOST_FITS:
                raise OutOfReach(f"the model of {link} has over {_MOST_FITS} extreme predictions")
            yield from (evolve(fitted, reduction=each) for each in fits)

    @property
    def inequalities(self) -> float:
        """How many it takes to try every oracle."""
        count = float(len(self.options)) ** min(self.cells, 100) * len(self._fits)
        return count * len(self.domain.corners) * len(self.answers)

    def oracles(self) -> Array:
        """Every oracle, as a row of places among ``options``."""
        return all_digits(len(self.options), self.cells)

    def linear(self, outcomes: Outcomes, oracles: Array, shuffle: bool = False) -> Linear:
        """With ``shuffle``, the rows' order, features and seed change, which should not matter."""
        runs = min(len(oracles), 1 + len(oracles) * len(outcomes.table) // _ROWS_PER_RUN)
        by_fit = []
        for fit in self._fits:
            parts = [self._linear(fit, outcomes, b, shuffle) for b in np.array_split(oracles, runs)]
            by_fit.append([*map(np.concatenate, zip(*parts, strict=True)), outcomes.mass])
        return Linear(*(np.concatenate(each, axis=-1) for each in zip(*by_fit, strict=True)))

    def _linear(self, fit: Any, outcomes: Outcomes, oracles: Array, shuffle: bool) -> list[Array]:
        n, played = len(outcomes), np.repeat(oracles, len(outcomes), axis=0)
        run = self._run(outcomes, self.options[played], shuffle, fit)
        losses = run.by_cell(lambda p: p.losses(self.options))
        others = (played[:, :, None] + np.arange(len(self.options))) % len(self.options)
        losses = np.take_along_axis(losses, others, axis=2)  # The oracle's own comes first.
        decoded = run.fitted.predict(run.query)
        if (decoded != np.repeat(decoded[::n], n, axis=0)).any():
            raise OutOfReach("its decoder looks at more than the oracle's answers")
        source = run.source
        paid = source.per_task(source.loss(decoded[source.task]))
        rivals = 0 if self.answers is None else self.source_losses(outcomes)
        need = paid.reshape(-1, 1, n) - rivals
        induced_error = losses[:, :, 0].sum(axis=1) - run.total(lambda p: p.least_loss())
        errors = np.stack([paid - source.per_task(source.least_loss()), induced_error], axis=1)
        gain, mass = losses[:, :, :1] - losses[:, :, 1:], run.total(lambda p: p.importance())
        tables = [np.moveaxis(t.reshape(-1, n, *t.shape[1:]), 1, -1) for t in (gain, mass, errors)]
        return [tables[0], tables[1], need, tables[2]]

    def source_losses(self, outcomes: Outcomes) -> Array:
        """Indexed ``[answer, z]``."""
        table = self.chain.accept(outcomes.table)
        return sum_by(table.task, table.mass[:, None] * table.losses(self.answers), len(outcomes)).T

    def truth(self, outcomes: Outcomes) -> Array:
        if self.answers is not None:
            return -self.source_losses(outcomes)
        table = self.chain.accept(outcomes.table)
        if not isinstance(table, SQUARED_LOSS):
            raise OutOfReach(f"a {table.kind} problem has neither a few answers nor squared loss")
        return sum_by(table.task, table.mass[:, None] * _targets(table), len(outcomes)).T

    def quadratic(self, outcomes: Outcomes, shuffle: bool = False) -> Quadratic:
        """With ``shuffle``, the oracle's answers are random too, which should not matter either."""
        run = self.once(outcomes, shuffle)
        weight = run.by_cell(lambda p: np.ones((len(p), 1)))[:, :, 0]
        moment = run.by_cell(_targets).reshape(len(outcomes), -1)
        by_estimate = np.repeat(weight, self.width, axis=1)
        truth = self.truth(outcomes)
        return Quadratic(by_estimate.T, moment.T, weight.sum(axis=1), truth, outcomes.mass)

    def once(self, outcomes: Outcomes, shuffle: bool = False) -> "Run":
        """A run for links whose problems do not depend on the oracle's answers."""
        if len(self._fits) > 1:
            raise OutOfReach("a link that fits a model must have an oracle with few answers")
        rng, shape = np.random.default_rng(0), (len(outcomes), self.cells)
        if self.options is None:
            return self._run(outcomes, rng.normal(size=shape) * shuffle, shuffle)
        return self._run(outcomes, self.options[rng.integers(2, size=shape) * shuffle], shuffle)

    def decoded(self, estimates: Array) -> tuple[Array, Array | None]:
        """The source's answer for each row of estimates, and its scores if the chain gives any."""
        run = self._run(self.domain.corners.take(np.arange(1)), estimates, False)
        try:
            scores = None if self.answers is None else run.fitted.scores(run.query)
        except core.ChainError:
            scores = None
        return run.fitted.predict(run.query), scores

    def emitted(self) -> Domain:
        """All that the links can make of their domain, whatever the oracle answers."""

        def problems(outcomes: Outcomes) -> Iterator[Any]:
            answers = np.zeros((1, self.cells), dtype=float if self.options is None else int)
            if self.options is not None:
                answers = self.options[self.oracles() if len(self.induced) > 1 else answers]
            for fit in self._fits:
                played = np.repeat(answers, len(outcomes), axis=0)
                yield from self._run(outcomes, played, False, fit).induced

        between = self.domain.between.some(60 if len(self.induced) == 1 else 12)
        found = Domain.emitted([*problems(self.domain.corners)], [*problems(between)])
        return evolve(found, seed=self.trace.stages[-1][0].seed)

    def _run(self, outcomes: Outcomes, answers: Array, shuffle: bool, fit: Any = None) -> "Run":
        """``answers`` has a row for each copy of each outcome, and a column for each cell."""
        rng, table, count = np.random.default_rng(1), outcomes.table, len(answers)
        size = count // len(outcomes) * len(table)
        order = rng.permutation(size) if shuffle else np.arange(size)
        source = evolve(table.take(order % len(table)), tasks=Tasks())
        source = in_tasks(source, source.task + order // len(table) * len(outcomes), count)
        context = np.zeros(count, dtype=np.intp)
        if shuffle and isinstance(source.X, np.ndarray) and not any(self._contexts):
            context = rng.integers(16, size=count)
            X = rng.normal(size=(16, 3)) * 100.0 ** rng.choice([0, 0, 1, 3], (16, 1))
            source = evolve(source, X=X, rows=context[source.task])
        source = self.chain.accept(source)
        oracle = _Scripted(answers, source.X, self._contexts)
        replay = Replay(self.chain.links, oracle, _as_before, lambda _, *call: oracle.train(*call))
        seed = count if shuffle else self.domain.seed
        fitted = evolve(replay, earlier=iter([fit or self._fits[0]])).train(source, seed)
        if oracle.used != self.cells:
            raise OutOfReach(_UNSTEADY)
        query = Query(source.X, context, np.arange(count))
        return Run(source, fitted, query, oracle.problems, oracle.predictors)


@frozen(eq=False)
class Run:
    source: Any
    fitted: Predictor
    query: Query
    """Asks once about each of the source's tasks."""
    induced: list[Any]
    predictors: list["_Written"]

    def by_cell(self, values_of: Any) -> Array:
        """Mass-weighted sums of each row's values, indexed ``[source task, cell, column]``."""
        parts = []
        for problem, written in zip(self.induced, self.predictors, strict=True):
            values = problem.mass[:, None] * values_of(problem)
            sums = sum_by(written.cell(problem.query), values, len(written.table))
            parts.append(sums.reshape(len(self.query), -1, values.shape[1]))
        return np.hstack(parts)

    def total(self, value_of: Any) -> Array:
        """The mass-weighted sum of each row's value, for each of the source's tasks."""
        sums = (p.per_task(value_of(p)).reshape(len(self.query), -1) for p in self.induced)
        return np.asarray(np.hstack([*sums]).sum(axis=1))


def _listed(problem: Problem) -> Array | None:
    """A kind's answers. Those that were only seen in samples count if they leave no gap."""
    seen, stated = answers_of(type(problem), problem.k), problem.possible_answers(problem.k)
    is_stated = seen is None or (stated is not None and len(stated) == len(seen))
    if not is_stated and not np.array_equal(seen, np.arange(len(seen))):  # type: ignore[arg-type]
        raise OutOfReach(f"a {problem.kind} problem must state all its possible_answers()")
    return seen


def _answer_shape(problem: Problem) -> tuple[int, ...]:
    return (problem.k,) if isinstance(problem, core.VectorRegression) else ()


def _targets(problem: Any) -> Array:
    """The targets of a regression, with a column for each coordinate."""
    return dense(problem.vector) if _answer_shape(problem) else problem.target[:, None]


def _as_before(link: Any, before: Any, problem: Problem, seed: int) -> Any:
    """Keeps a link as it settled on the corners."""
    if before is None:
        raise OutOfReach(_UNSTEADY)
    return before


class _Scripted(Oracle):
    """Gives written answers, and keeps the problems that it is given."""

    def __init__(self, answers: Array, X: Any, contexts: list[Contexts | None]) -> None:
        self._answers, self._X, self._contexts, self.used = answers, X, contexts, 0
        self.problems: list[Problem] = []
        self.predictors: list[_Written] = []

    def train(self, problem: Problem, seed: int) -> Predictor:
        if len(self.problems) == len(self._contexts):
            raise OutOfReach(_UNSTEADY)
        contexts, shape = self._contexts[len(self.problems)], _answer_shape(problem)
        cells = len(problem.tasks) // len(self._answers) * len(contexts or [0])
        start, self.used = self.used, self.used + prod(shape) * cells
        if self.used > self._answers.shape[1] or not (contexts or problem.X is self._X):
            raise OutOfReach(_UNSTEADY)
        table = self._answers[:, start : self.used]
        self.problems.append(problem)
        self.predictors.append(_Written(table.reshape(-1, *shape, *table.shape[2:]), contexts))
        return self.predictors[-1]


@frozen(eq=False)
class _Written(Predictor):
    table: Array
    contexts: Contexts | None

    def cell(self, query: Query) -> Array:
        if self.contexts is None:
            return query.task
        if ((context := self.contexts.find(query.X)[query.rows]) < 0).any():
            raise OutOfReach("it builds features that depend on more than the context")
        return np.asarray(query.task * len(self.contexts) + context)

    def predict(self, query: Query) -> Array:
        return np.asarray(self.table[self.cell(query)])

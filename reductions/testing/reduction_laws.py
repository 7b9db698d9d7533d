"""What every reduction must do for each kind that it takes, also online and on partitions."""

import pickle
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
from attrs import evolve

from reductions.check.audit import distributions
from reductions.check.audit.arena import Arena, Subject, in_tasks, repeated
from reductions.check.audit.campaign import Campaign
from reductions.check.audit.ledger import Ledger
from reductions.core import Distribution, Predictor, Query
from reductions.core.arrays import Array, Composite, dense, gather, tables_of, with_tables
from reductions.core.errors import ChainError, InputError, ReductionsWarning
from reductions.core.finite import BestOracle
from reductions.core.incremental import Link, resettled
from reductions.core.pointwise import answers_of
from reductions.core.problem import Kind, Problem
from reductions.core.replay import Replay, leaves, train_in_passes
from reductions.core.trace import Trace
from reductions.data.summaries import stacked
from reductions.plugins.learners import Ridge
from reductions.registry import chain as parse, find_chains, installed
from reductions.testing.support import (
    Arbitrary,
    expect,
    expect_close,
    holds_a_model,
    induced_totals,
    noiseless,
)

Sizes = tuple[int, ...]

_USUAL = (2, 3, 5)
_AUDIT_EFFORT = 0.08
_AUDITED = (2, 3, 5, 6, 9, 17)
_LONG = 110_000
"""Past what 16 bits can count, and the blocks that code usually works in."""
_SEEDS = 24


def _sizes_taken(link: Link, kind: Kind, usual: Sizes) -> Iterator[int]:
    """The ``usual`` sizes that the link takes. It is an error if it refuses them all."""
    only = kind.fixed_k() or link.only_k
    refusals = []
    for k in (max(only, 2),) if only else usual:
        try:
            link(BestOracle()).train(kind.from_distribution(kind.typical(k)), 0)
        except InputError as error:
            refusals.append(error)
            if isinstance(error, ChainError) or len(refusals) == (1 if only else len(usual)):
                raise
        else:
            yield k


def _examples(link: Link, kind: Kind, sizes: Sizes) -> Iterator[Distribution]:
    rng = np.random.default_rng(0)
    for k in _sizes_taken(link, kind, sizes):
        yield kind.typical(k)
        yield from (distributions.draw(kind, k, rng) for _ in range(3))


def _problems(link: Link, kind: Kind, sizes: Sizes) -> Iterator[Problem]:
    return map(kind.from_distribution, _examples(link, kind, sizes))


def makes_the_kinds_it_declares(link: Link, kind: Kind, sizes: Sizes = _USUAL) -> None:
    for problem in _problems(link, kind, sizes):
        # The trace itself refuses an induced problem of an undeclared kind.
        trace = Trace.of_training(link, problem, Arbitrary(), seed=0)
        for call in trace.stages[-1]:
            tally = call.problem.tally(call.predictor)
            expect((tally.mass >= 0).all() and (call.problem.mass >= 0).all(), "mass is negative")
            expect(np.isfinite(tally.loss).all(), "an induced target is not finite")
        answers = trace.stages[0][0].predictor.predict(problem.query)
        expect(len(answers) == len(problem), "decode must give one answer for each row")
        if kind.possible_answers(problem.k) is not None:
            known: Any = answers_of(kind, problem.k)
            expect(np.isin(answers, known).all(), "an answer is not among the kind's")


def obeys_its_bound(link: Link, kind: Kind, sizes: Sizes = _AUDITED) -> None:
    """It comes early, since its counterexample explains what later laws only notice."""
    main = next(_sizes_taken(link, kind, (4, *sizes)))
    others = () if kind.fixed_k() or link.only_k else sizes
    campaign = Campaign(Subject(link, kind), main, _AUDIT_EFFORT, others).run()
    if campaign.broken:
        raise AssertionError(f"the bound is broken\n\n{campaign.report()}")


def is_linear_in_mass(link: Link, kind: Kind, sizes: Sizes = _USUAL) -> None:
    rng = np.random.default_rng(0)
    for first in _examples(link, kind, sizes):
        second = first.replace(mass=rng.dirichlet(np.ones(len(first))))
        both = kind.from_distribution(first.replace(mass=(first.mass + second.mass) / 2))
        settled = link.settle(link.accept(both), 0)
        parts = [induced_totals(settled, kind.from_distribution(d)) for d in (first, second)]
        whole = induced_totals(settled, evolve(both, mass=2 * both.mass))
        law = "adding masses must add the induced masses; estimate from data only in settle()"
        expect_close(whole, parts[0] + parts[1], law)


def encodes_row_by_row(link: Link, kind: Kind, sizes: Sizes = _USUAL) -> None:
    """Once settled, encoding two halves of a table gives what encoding the whole does."""
    for whole in _problems(link, kind, sizes):
        settled = link.settle(link.accept(whole), 0)
        first = np.arange(len(whole)) < len(whole) / 2
        parts = [induced_totals(settled, whole.take(half)) for half in (first, ~first)]
        law = "two halves must add up to the whole; estimate from data only in settle()"
        expect_close(parts[0] + parts[1], induced_totals(settled, whole), law)


def treats_a_sample_as_its_distribution(link: Link, kind: Kind, sizes: Sizes = _USUAL) -> None:
    """Shuffled rows, repeated in proportion to their mass, give what the exact table does."""
    for k in _sizes_taken(link, kind, sizes):
        for shape in ("small", "noisy", "long"):
            _expect_like_sample(link, kind, k, shape, rows=200, rare=None)
        for rare in (np.max, np.min):
            _expect_like_sample(link, kind, k, "long", rows=900, rare=rare)


def treats_a_long_table_as_a_short_one(link: Link, kind: Kind, sizes: Sizes = (3, 4)) -> None:
    _expect_like_sample(link, kind, next(_sizes_taken(link, kind, sizes)), "long", _LONG, rare=None)


def _expect_like_sample(link: Link, kind: Kind, k: int, shape: str, rows: int, rare: Any) -> None:
    """Rows that hold the extreme which ``rare`` picks occur only once, as outliers do."""
    rng = np.random.default_rng(k)
    exact = kind.from_distribution(distributions.draw(kind, k, rng, shape, most=12))
    exact = in_tasks(exact, exact.rows % 2, 2)
    settled = link.settle(link.accept(exact), 0)
    expected = induced_totals(settled, exact)
    rows = min(rows, 2_000_000 // max(len(expected), 1))
    # Every row is repeated, on copies of its features. Its mass is shared among the repeats.
    repeats = np.ceil(exact.mass / exact.mass.sum() * rows).astype(int)
    for name, column in exact.columns.items() if rare else ():
        if column.dtype.kind == "f" and name != "mass" and np.ptp(column):
            repeats[(column == rare(column)).reshape(len(exact), -1).any(axis=1)] = 1
    picks = rng.permutation(np.repeat(np.arange(len(exact)), repeats))
    copies = -(-min(len(picks), 1200) // len(exact.X))
    place = rng.permutation(copies * len(exact.X))
    sample = evolve(
        exact.take(picks),
        X=gather(exact.X, place.argsort() % len(exact.X)),
        rows=place[exact.rows[picks] + len(exact.X) * rng.integers(copies, size=len(picks))],
        mass=(exact.mass / repeats)[picks],
        exact=False,
    )
    law = f"a sample of {len(sample):,} rows must give what its distribution gives"
    found = induced_totals(settled, sample)
    if found.shape != expected.shape or not np.allclose(found, expected, rtol=1e-9, atol=1e-12):
        # A link that draws at random must be right on average.
        seeds = range(_SEEDS if rows < 1000 else 6)
        runs = np.array([induced_totals(settled, sample, seed) for seed in seeds])
        expect(runs.shape[1:] == expected.shape, law)
        error = 8 * runs.std(axis=0).max() / len(runs) ** 0.5
        expect_close(runs.mean(axis=0), expected, law, error + 1e-9)
        return
    # The same again with the link settled on the sample, and asked about all of its rows.
    with warnings.catch_warnings(action="ignore", category=ReductionsWarning):
        trace = Subject(link, kind).trace(sample)
    trained, every = trace.stages[0][0].predictor, sample.query
    once = trained.predict(Query(exact.X, np.arange(len(exact.X)), np.arange(len(exact.X)) % 2))
    expect_close(trained.predict(every), once[exact.rows[picks]], f"{law}, when asked")
    if not holds_a_model(settled):  # Its folds would make it right only on average.
        # If the bound fails on the exact table too, obeys_its_bound reports that.
        is_false = _breaks(Subject(link, kind).trace(exact))
        expect(is_false or not _breaks(trace), f"{law}, but there it breaks its bound")


def _breaks(trace: Trace) -> bool:
    return any(claim.broken.any() for claim in Ledger.of(trace).claims)


def answers_in_any_order(link: Link, kind: Kind, sizes: Sizes = _USUAL) -> None:
    """An answer depends on the features and the task asked about, and on no other question."""
    rng = np.random.default_rng(0)
    for k in _sizes_taken(link, kind, sizes):
        exact = kind.from_distribution(distributions.draw(kind, k, rng, "long", most=12))
        trained, X = link(Arbitrary()).train(repeated(exact, 2), 0), exact.X
        rows, task = np.indices((len(X), 2)).reshape(2, -1)
        n = len(rows)
        for ask in _questions(trained, Query(X, rows, task)):
            alone = np.concatenate([ask(Query(X, rows[[i]], task[[i]])) for i in range(n)])
            for order in (np.arange(n), rng.permutation(n), rng.integers(n, size=50)):
                law = "an answer must not depend on the order of the questions, or on the others"
                expect_close(ask(Query(X, rows[order], task[order])), alone[order], law)
            mirrored, same = Query(X[::-1], rows, task), Query(X, len(X) - 1 - rows, task)
            expect_close(ask(mirrored), ask(same), "an answer must follow the features")
        grid = trained.predict_grid(Query.of(X), np.arange(2))
        expect_close(np.concatenate(grid), trained.predict(Query(X, rows, task)), "predict_grid")


def _questions(trained: Any, query: Query) -> Iterator[Callable[[Query], Array]]:
    """``predict``, and whichever others the link offers, which must agree with it."""
    yield trained.predict
    with suppress(ChainError):
        scores, predicted = trained.scores(query), trained.predict(query)
        choices = trained.reduction._choices(trained.k)
        if predicted.ndim == 1 and np.array_equal(choices, range(scores.shape[1])):
            ranked = -np.sort(-scores, axis=1)
            for n in range(scores.shape[1] + 1):
                listed = trained.top(query, n) if n else predicted[:, None]
                law = "the prediction, and top(), must be those with the highest scores, in order"
                expect_close(np.take_along_axis(scores, listed, 1), ranked[:, : n or 1], law)
        yield trained.scores


def keeps_tasks_apart(link: Link, kind: Kind, sizes: Sizes = _USUAL) -> None:
    rng = np.random.default_rng(0)
    for distribution in _examples(link, kind, sizes):
        arena = Arena(Subject(link, kind), distribution)
        if arena.size:
            mistakes = arena.scattered(3, rng)
            together = [stage.regret for stage in arena.run(mistakes).stages]
            alone = [[stage.regret[0] for stage in arena.run(row[None]).stages] for row in mistakes]
            law = "a task must be solved the same among others as alone; use problem.branch()"
            expect_close(np.transpose(together), alone, law)
        # The bound must also hold when tasks differ, so make each context a task.
        mixed = in_tasks(arena.problem, arena.problem.rows, len(arena.problem.X))
        expect(not _breaks(arena.subject.trace(mixed)), "with unlike tasks, the bound breaks")


def takes_whole_numbers_of_either_type(link: Link, kind: Kind, sizes: Sizes = (3, 4)) -> None:
    """Integer rewards or costs must give what the same numbers do as floats."""
    k, rng = next(_sizes_taken(link, kind, sizes)), np.random.default_rng(0)
    for _ in range(8):
        problem = kind.from_distribution(distributions.draw(kind, k, rng))
        real = {n: c for n, c in problem.columns.items() if c.dtype.kind == "f" and n != "mass"}
        whole = {name: c.astype(int) for name, c in real.items() if (c == c.round()).all()}
        typed = evolve(problem, **whole)
        totals = [induced_totals(link.settle(link.accept(p), 0), p) for p in (typed, problem)]
        expect_close(totals[0], totals[1], "integers must give what floats do")


def takes_sparse_features(link: Link, kind: Kind, sizes: Sizes = (3, 4)) -> None:
    """A sparse matrix gives what the same numbers do in an array, unless the link fails on it."""
    from scipy import sparse

    k, rng = next(_sizes_taken(link, kind, sizes)), np.random.default_rng(0)
    usual = kind.from_distribution(distributions.draw(kind, k, rng, "long", most=12))
    settled = link.settle(link.accept(usual), 0)
    if not isinstance(usual.X, np.ndarray):
        return

    def results(problem: Problem) -> tuple[Array, Array]:
        trained = settled.train(settled.accept(problem), Arbitrary(), 0)
        return induced_totals(settled, problem), dense(trained.predict(problem.query))

    try:
        found = results(evolve(usual, X=sparse.csr_matrix(usual.X)))
    except (AttributeError, IndexError, TypeError, ValueError):
        return
    for one, other in zip(found, results(usual), strict=True):
        expect_close(one, other, "sparse features must give what dense ones do")


def treats_extremes_alike(link: Link, kind: Kind, sizes: Sizes = (3, 4)) -> None:
    """Nothing is capped or dropped at a huge or tiny mass, nor in a sample of extreme values."""
    k, rng, samples = next(_sizes_taken(link, kind, sizes)), np.random.default_rng(0), []
    for _ in range(_SEEDS):
        with suppress(InputError), warnings.catch_warnings(action="ignore"):
            exact = kind.from_distribution(distributions.draw(kind, k, rng, wide=True, most=12))
            settled = link.settle(link.accept(exact), 0)
            expected = induced_totals(settled, exact)
            for scale in (2.0**-40, 2.0**40):
                found = induced_totals(settled, evolve(exact, mass=scale * exact.mass)) / scale
                expect_close(found, expected, "scaling the masses must scale the induced ones")
            sample = evolve(exact, exact=False)
            samples.append([expected, *(induced_totals(settled, sample, seed) for seed in (0, 1))])
    if all(np.array_equal(one, other) for _, one, other in samples):  # It draws nothing at random.
        for expected, found, _ in samples:
            expect_close(found, expected, "a sample of extreme values must give what a table does")


def is_deterministic(link: Link, kind: Kind, sizes: Sizes = _USUAL) -> None:
    for exact in _problems(link, kind, sizes):
        sample = evolve(exact, exact=False)
        before = deepcopy(sample.columns)
        runs = [Trace.of_training(link, sample, BestOracle(), seed=7) for _ in range(2)]
        for one, other in zip(*(run.stages[-1] for run in runs), strict=True):
            for name, column in one.problem.columns.items():
                expect_close(other.problem.columns[name], column, f"one seed gave two {name}s", 0)
        answers = [run.stages[0][0].predictor.predict(sample.query) for run in runs]
        expect_close(answers[0], answers[1], "one seed gave two predictions", 0)
        for name, column in before.items():
            expect_close(sample.columns[name], column, f"training changed its input's {name}", 0)


def is_a_value_that_pickles(link: Link, kind: Kind, sizes: Sizes = _USUAL) -> None:
    copy = pickle.loads(pickle.dumps(link))
    expect(copy == link and hash(copy) == hash(link), "a reduction must be a frozen attrs value")
    if installed().reductions.get(type(link).__name__) is type(link):
        expect(parse(str(link)) == link, "rd.chain(str(reduction)) must give the reduction back")
    for problem in _problems(link, kind, sizes):
        trained = link(BestOracle()).train(problem, 0)
        restored = pickle.loads(pickle.dumps(trained))
        expect_close(restored.predict(problem.query), trained.predict(problem.query), "pickling", 0)


def survives_degenerate_tasks(link: Link, kind: Kind, sizes: Sizes = _USUAL) -> None:
    """A task with one outcome between two with no rows, and then a table with no rows at all."""
    for distribution in _examples(link, kind, sizes):
        lone = kind.from_distribution(distribution.take(np.arange(1)))
        problem = in_tasks(lone, lone.task + 1, 3)
        for table in (problem, problem.take(np.arange(0))):
            trained = link(BestOracle()).train(table, 0)
            answers = trained.predict(Query(table.X, np.zeros(3, dtype=np.intp), np.arange(3)))
            is_answered = len(answers) == 3 and np.isfinite(answers).all()
            expect(is_answered, "an empty task needs an answer")


def is_right_without_noise(link: Link, kind: Kind, sizes: Sizes = (2, 3, 4, 5, 7, 17)) -> None:
    """With or without a bound, a perfect oracle on noiseless data must give the right answers."""
    rng, left = np.random.default_rng(0), []
    for k in _sizes_taken(link, kind, sizes):
        for _ in range(3):
            problem = noiseless(kind, k, min(3 * k, 24), rng)
            trace = Subject(link, kind).trace(problem)
            ledger = Ledger.of(trace)
            law = f"at k = {k}, a perfect oracle on noiseless data leaves regret"
            if trace.bound().formula is not None:
                expect(not _breaks(trace), law)
            elif answers_of(kind, k) is not None:
                expect(not ledger.inconsistent.any(), law)
            else:  # Real answers may be approximate, as under a short code, but not useless.
                alike = evolve(trace.stages[0][0].problem, X=np.zeros((len(problem.X), 1)))
                constant = alike.tally(BestOracle().train(alike, 0)).error.sum()
                left.append(ledger.stages[0].regret.sum() / constant if constant else np.inf)
    expect(min(left, default=0) < 1, "a perfect oracle on noiseless data never beats a constant")


def states_a_bound_that_composes(link: Link, kind: Kind, sizes: Sizes = (3, 4)) -> None:
    """Composing puts upper bounds in for ``R``, ``E`` and ``M``, and adds over contexts."""
    problem = kind.from_distribution(kind.typical(next(_sizes_taken(link, kind, sizes))))
    bound, x = Subject(link, kind).trace(problem).bound(), np.logspace(-6, 2, 33)
    curves = {"R and E": bound.limits(x, x, x**0), "M": bound.limits(0.1, 0.1, x)}
    for name, values in curves.items():
        for curve in values[np.isfinite(values).all(axis=1)]:
            slope, slack = np.diff(curve) / np.diff(x), 1e-9 * abs(curve[1:]) / np.diff(x)
            expect((slope >= -slack).all(), f"a bound must not fall as {name} grow")
            expect(name == "M" or (np.diff(slope) <= slack[:-1]).all(), "a bound must be concave")


TABLE_LAWS = (
    is_linear_in_mass,
    encodes_row_by_row,
    treats_a_sample_as_its_distribution,
    treats_a_long_table_as_a_short_one,
    answers_in_any_order,
    takes_whole_numbers_of_either_type,
)
"""The laws by which a result on small, exact tables carries over to real data."""


_RIDGE, _CONTEXTS = Ridge(), 60
_USUAL_ENDINGS = ("CostRegression", "PartialRegression", "OutputCode")


def learns_the_same_in_batches(link: Link, kind: Kind, sizes: Sizes = (3, 4)) -> None:
    """Once settled, a link that calls ridge once learns the same from any split into batches."""
    for chain, problem, whole in _fits(link, kind, sizes):
        if len([*leaves(whole)]) > 1:  # A later call's rows depend on the answers so far.
            continue
        # Start from the settled links and an untrained learner, by replaying on no rows.
        start = Replay(chain.links, _RIDGE, _as_given, lambda _, *call: _RIDGE.update(None, *call))
        fitted = evolve(start, earlier=iter([whole])).train(problem.take(np.arange(0)), 0)
        for batch in _split(problem):
            fitted = evolve(start, solve=_RIDGE.update, earlier=iter([fitted])).train(batch, 0)
        _expect_same(fitted, whole, problem, "batches must give what one fit does")


def _as_given(link: Link, before: Any, problem: Problem, seed: int) -> Any:
    return before if holds_a_model(before) else resettled(before, before, problem, seed)


def learns_the_same_from_partitions(link: Link, kind: Kind, sizes: Sizes = (3, 4)) -> None:
    for chain, problem, whole in _fits(link, kind, sizes):
        if holds_a_model(whole.reduction):  # Its folds differ.
            continue
        total = partial(_total, _split(problem))
        fitted = train_in_passes(chain, _RIDGE, problem.take(np.arange(0)), total, 0, _stacked)
        law = "partitions must give what one fit does; summarise() must keep all that settle() uses"
        _expect_same(fitted, whole, problem, law)


def _total(parts: list[Problem], function: Any) -> Any:
    return reduce(add, map(function, parts, range(len(parts))))


def _fits(link: Link, kind: Kind, sizes: Sizes) -> Iterator[tuple[Link, Problem, Any]]:
    """A chain from the link to ridge, a sample, and the fit. None if the link draws at random."""
    k, rng = next(_sizes_taken(link, kind, sizes)), np.random.default_rng(0)
    exact = noiseless(kind, k, _CONTEXTS, rng)
    X = with_tables(exact.X, [rng.normal(size=(_CONTEXTS, 3)), *tables_of(exact.X)[1:]])
    problem = evolve(exact, X=X, mass=exact.mass * rng.uniform(1, 2, len(exact)), exact=False)
    with warnings.catch_warnings(action="ignore", category=ReductionsWarning):
        for ending in _endings(link.target_for(kind) or kind):
            chain = link if ending is None else link @ ending
            try:
                whole: Any = chain(_RIDGE).train(problem, 0)
            except ChainError:  # Ridge cannot learn what it ends in.
                continue
            rest = _RIDGE if ending is None else ending(_RIDGE)
            again = whole.reduction.train(link.accept(problem), rest, 1)
            if np.array_equal(again.predict(problem.query), whole.predict(problem.query)):
                yield chain, problem, whole
            return


def _endings(kind: Kind) -> Iterator[Link | None]:
    yield None
    yield from (each for each in map(parse, _USUAL_ENDINGS) if each.target_for(kind))
    for target in ("regression", "binary"):
        yield from (found.chain for found in find_chains(kind, target, max_links=2))


def _split(problem: Problem) -> list[Problem]:
    """Uneven parts, one empty and one of a single row, in the order of the targets."""
    target = dense([*problem.columns.values()][3]).reshape(len(problem), -1)[:, 0]
    order = np.argsort(target, kind="stable")
    return [problem.take(rows) for rows in np.split(order, [1, 1, 7, len(order) // 2])]


def _stacked(tables: Any) -> Any:
    if isinstance(tables[0], Composite):  # The parts share one X, so each table is copies of it.
        return gather(tables[0], np.arange(sum(t.shape[0] for t in tables)) % _CONTEXTS)
    return stacked(tables)


def _expect_same(fitted: Predictor, whole: Predictor, problem: Problem, law: str) -> None:
    """By their losses, since rounding may break a tie either way."""
    expect_close(problem.tally(fitted).loss, problem.tally(whole).loss, law, 1e-7)

"""What every reduction must do, for each kind that it takes."""

import pickle
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any, cast
from zlib import crc32

import numpy as np
from attrs import evolve

from reductions.adversary import distributions, oracles
from reductions.adversary.arena import Arena, Subject
from reductions.adversary.campaign import Campaign
from reductions.adversary.ledger import Ledger
from reductions.core import (
    Array,
    ChainError,
    Choice,
    Distribution,
    InputError,
    InverseReduction,
    Names,
    Oracle,
    Predictor,
    Problem,
    Query,
    Reduction,
    ReductionsWarning,
    gather,
)
from reductions.core.finite import BestOracle, Lookup
from reductions.core.pointwise import answers_of
from reductions.core.trace import Trace
from reductions.data.features import contexts_of
from reductions.registry import chain, installed
from reductions.testing.expecting import expect, expect_close

Link = Reduction[Any, Any]
Kind = type[Problem]
Sizes = tuple[int, ...]

_USUAL = (2, 3, 5)
_AUDIT_EFFORT = 0.08
_AUDITED = (2, 3, 5, 6, 9, 17)
_LONG = 110_000
"""Past what 16 bits can count, and the blocks that code usually works in."""
_SEEDS = 24


def kinds_taken_by(link: Link) -> list[Kind]:
    special_cases = [kind for kind in installed().kinds.values() if link.target_for(kind)]
    return list(dict.fromkeys([*link.sources, *special_cases]))


def sizes_taken(link: Link, kind: Kind, usual: Sizes) -> Iterator[int]:
    """Those that the link takes. It may refuse any but all of them."""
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


def holds_a_model(settled: Link) -> bool:
    """Whether a settled link has fitted a predictor of its own."""
    fields = getattr(settled, "__attrs_attrs__", ())
    return any(isinstance(getattr(settled, each.name), Predictor) for each in fields)


def _examples(link: Link, kind: Kind, sizes: Sizes) -> Iterator[Distribution]:
    rng = np.random.default_rng(0)
    for k in sizes_taken(link, kind, sizes):
        yield kind.typical(k)
        yield from (distributions.draw(kind, k, rng) for _ in range(3))


def _problems(link: Link, kind: Kind, sizes: Sizes) -> Iterator[Problem]:
    return map(kind.from_distribution, _examples(link, kind, sizes))


def makes_the_kinds_it_declares(link: Link, kind: Kind, sizes: Sizes = _USUAL) -> None:
    for problem in _problems(link, kind, sizes):
        # The trace itself refuses an induced problem of an undeclared kind.
        trace = Trace.of_training(link, problem, _Arbitrary(), seed=0)
        for call in trace.stages[-1]:
            tally = call.problem.tally(call.predictor)
            expect((tally.mass >= 0).all() and (call.problem.mass >= 0).all(), "mass is negative")
            expect(np.isfinite(tally.loss).all(), "an induced target is not finite")
        answers = trace.stages[0][0].predictor.predict(problem.query)
        expect(len(answers) == len(problem), "decode must give one answer for each row")
        if (known := answers_of(kind, problem.k)) is not None and isinstance(problem, Choice):
            expect(np.isin(answers, known).all(), "an answer is not among the kind's")


def is_linear_in_mass(link: Link, kind: Kind, sizes: Sizes = _USUAL) -> None:
    rng = np.random.default_rng(0)
    for first in _examples(link, kind, sizes):
        second = first.replace(mass=rng.dirichlet(np.ones(len(first))))
        both = kind.from_distribution(first.replace(mass=(first.mass + second.mass) / 2))
        settled = link.settle(link.accept(both), 0)
        parts = [_induced_totals(settled, kind.from_distribution(d)) for d in (first, second)]
        whole = _induced_totals(settled, evolve(both, mass=2 * both.mass))
        law = "adding masses must add the induced masses; estimate from data only in settle()"
        expect_close(whole, parts[0] + parts[1], law)


def _induced_totals(settled: Link, problem: Problem, seed: int = 0) -> Any:
    """Each induced task's mass, and its loss under answers that depend only on the features."""
    oracle = _Arbitrary()
    settled.train(settled.accept(problem), oracle, seed)
    tallies = [induced.tally(predictor) for induced, predictor in oracle.calls]
    return np.concatenate([figure for tally in tallies for figure in (tally.mass, tally.loss)])


def treats_a_sample_as_its_distribution(link: Link, kind: Kind, sizes: Sizes = _USUAL) -> None:
    """Shuffled rows, repeated in proportion to their mass, give what the exact table does."""
    for k in sizes_taken(link, kind, sizes):
        for shape in ("small", "noisy", "long"):
            _compare_with_sample(link, kind, k, shape, rows=200)
        for rare in (np.max, np.min):
            _compare_with_sample(link, kind, k, "long", rows=900, rare=rare)


def treats_a_long_table_as_a_short_one(link: Link, kind: Kind, sizes: Sizes = (3, 4)) -> None:
    _compare_with_sample(link, kind, next(sizes_taken(link, kind, sizes)), "long", _LONG)


def _compare_with_sample(
    link: Link, kind: Kind, k: int, shape: str, rows: int, rare: Any = None
) -> None:
    """Rows that hold the extreme which ``rare`` picks occur only once, as outliers do."""
    rng = np.random.default_rng(k)
    exact = kind.from_distribution(distributions.draw(kind, k, rng, shape, most=12))
    exact = evolve(exact, task=exact.rows % 2, tasks=exact.tasks.split(Names(2)))
    settled = link.settle(link.accept(exact), 0)
    expected = _induced_totals(settled, exact)
    rows = min(rows, 2_000_000 // max(len(expected), 1))
    # Every row is repeated, on copies of its features. Its mass is shared among the repeats.
    repeats = np.ceil(exact.mass / exact.mass.sum() * rows).astype(int)
    for name, column in exact.columns.items() if rare else ():
        if column.dtype.kind == "f" and name != "mass" and np.ptp(column):
            repeats[(column == rare(column)).reshape(len(exact), -1).any(axis=1)] = 1
    picks = rng.permutation(np.repeat(np.arange(len(exact)), repeats))
    copies = -(-min(len(picks), 1200) // len(exact.X))
    sample = evolve(
        exact.take(picks),
        X=gather(exact.X, np.tile(np.arange(len(exact.X)), copies)),
        rows=exact.rows[picks] + len(exact.X) * rng.integers(copies, size=len(picks)),
        mass=(exact.mass / repeats)[picks],
        exact=False,
    )
    law = f"a sample of {len(sample):,} rows must give what its distribution gives"
    found = _induced_totals(settled, sample)
    if found.shape != expected.shape or not np.allclose(found, expected, rtol=1e-9, atol=1e-12):
        # A link that draws at random must be right on average.
        runs = np.array(
            [_induced_totals(settled, sample, seed) for seed in range(_SEEDS if rows < 1000 else 6)]
        )
        expect(runs.shape[1:] == expected.shape, law)
        error = 8 * runs.std(axis=0).max() / len(runs) ** 0.5
        expect_close(runs.mean(axis=0), expected, law, error + 1e-9)
        return
    # The same again with the link settled on the sample, and asked about all of its rows.
    with warnings.catch_warnings(action="ignore", category=ReductionsWarning):
        trace = Trace.of_training(link, sample, BestOracle(), 0)
    trained, every = trace.stages[0][0].predictor, sample.query
    once = trained.predict(Query(exact.X, np.arange(len(exact.X)), np.arange(len(exact.X)) % 2))
    expect_close(trained.predict(every), once[every.rows % len(exact.X)], f"{law}, when asked")
    if not holds_a_model(settled):  # Its folds would make it right only on average.
        # A bound that fails on the exact table too is another law's business.
        is_false = _breaks(Trace.of_training(link, exact, BestOracle(), 0))
        expect(is_false or not _breaks(trace), f"{law}, but there it breaks its bound")


def _breaks(trace: Trace) -> bool:
    return any(claim.broken.any() for claim in Ledger.of(trace).claims)


def answers_in_any_order(link: Link, kind: Kind, sizes: Sizes = _USUAL) -> None:
    """An answer depends on the features and the task asked about, and on no other question."""
    rng = np.random.default_rng(0)
    for k in sizes_taken(link, kind, sizes):
        exact = kind.from_distribution(distributions.draw(kind, k, rng, "long", most=12))
        twice = exact.take(np.tile(np.arange(len(exact)), 2))
        problem = evolve(
            twice, task=np.repeat([0, 1], len(exact)), tasks=exact.tasks.split(Names(2))
        )
        trained, X = link(_Arbitrary()).train(problem, 0), problem.X
        rows, task = np.indices((len(X), 2)).reshape(2, -1)
        for ask in _questions(trained, Query(X, rows, task)):
            alone = np.concatenate([ask(Query(X, rows[[i]], task[[i]])) for i in range(len(rows))])
            for order in (
                np.arange(len(rows)),
                rng.permutation(len(rows)),
                rng.integers(len(rows), size=50),
            ):
                law = "an answer must not depend on the order of the questions, or on the others"
                expect_close(ask(Query(X, rows[order], task[order])), alone[order], law)
            mirrored = ask(Query(X[::-1], rows, task))
            expect_close(
                mirrored,
                ask(Query(X, len(X) - 1 - rows, task)),
                "an answer must follow the features",
            )
        grid = trained.predict_grid(Query.of(X), np.arange(2))
        expect_close(np.concatenate(grid), trained.predict(Query(X, rows, task)), "predict_grid")


def _questions(trained: Predictor, query: Query) -> Iterator[Callable[[Query], Array]]:
    """``predict``, and whichever others the link offers, which must agree with it."""
    yield trained.predict
    with suppress(ChainError):
        scores, predicted = trained.scores(query), trained.predict(query)
        choices = cast(InverseReduction, trained).reduction._choices(
            cast(InverseReduction, trained).k
        )
        if predicted.ndim == 1 and np.array_equal(choices, range(scores.shape[1])):
            ranked = -np.sort(-scores, axis=1)
            for n in range(scores.shape[1] + 1):
                listed = trained.top(query, n) if n else predicted[:, None]
                law = "the prediction, and top(), must be those with the highest scores, in order"
                expect_close(np.take_along_axis(scores, listed, 1), ranked[:, : n or 1], law)
        yield trained.scores


def is_right_without_noise(link: Link, kind: Kind, sizes: Sizes = (2, 3, 4, 5, 7, 17)) -> None:
    """With or without a bound, a perfect oracle on noiseless data must give the right answers."""
    rng, left = np.random.default_rng(0), []
    for k in sizes_taken(link, kind, sizes):
        for _ in range(3):
            context = np.arange(min(3 * k, 24))
            problem = kind.from_distribution(
                Distribution(context, k=k, **kind.draw(context, k, rng))
            )
            trace = Trace.of_training(link, problem, BestOracle(), 0)
            ledger = Ledger.of(trace)
            law = f"at k = {k}, a perfect oracle on noiseless data leaves regret"
            if trace.bound().formula is not None:
                expect(not _breaks(trace), law)
            elif answers_of(kind, k) is not None:
                expect(not ledger.inconsistent.any(), law)
            else:  # Real answers may be approximate, as under a short code, but not useless.
                alike = evolve(trace.stages[0][0].problem, X=np.zeros((len(context), 1)))
                constant = alike.tally(BestOracle().train(alike, 0)).error.sum()
                left.append(ledger.stages[0].regret.sum() / constant if constant else np.inf)
    expect(min(left, default=0) < 1, "a perfect oracle on noiseless data never beats a constant")


def states_a_bound_that_composes(link: Link, kind: Kind, sizes: Sizes = (3, 4)) -> None:
    """Composing puts upper bounds in for ``R``, ``E`` and ``M``, and adds over contexts."""
    problem = kind.from_distribution(kind.typical(next(sizes_taken(link, kind, sizes))))
    bound, x = Trace.of_training(link, problem, BestOracle(), 0).bound(), np.logspace(-6, 2, 33)
    for name, values in {
        "R and E": bound.limits(x, x, x**0),
        "M": bound.limits(0.1, 0.1, x),
    }.items():
        for curve in values[np.isfinite(values).all(axis=1)]:
            slope, slack = np.diff(curve) / np.diff(x), 1e-9 * abs(curve[1:]) / np.diff(x)
            expect((slope >= -slack).all(), f"a bound must not fall as {name} grow")
            expect(name == "M" or (np.diff(slope) <= slack[:-1]).all(), "a bound must be concave")


def encodes_row_by_row(link: Link, kind: Kind, sizes: Sizes = _USUAL) -> None:
    """Once settled, encoding two halves of a table gives what encoding the whole does."""
    for whole in _problems(link, kind, sizes):
        settled = link.settle(link.accept(whole), 0)
        first = np.arange(len(whole)) < len(whole) / 2
        parts = [_induced_totals(settled, whole.take(half)) for half in (first, ~first)]
        law = "two halves must add up to the whole; estimate from data only in settle()"
        expect_close(parts[0] + parts[1], _induced_totals(settled, whole), law)


def keeps_tasks_apart(link: Link, kind: Kind, sizes: Sizes = _USUAL) -> None:
    rng = np.random.default_rng(0)
    for distribution in _examples(link, kind, sizes):
        arena = Arena(Subject(link, kind, 0), distribution)
        if arena.size:
            mistakes = oracles.scattered(arena, 3, rng)
            together = [stage.regret for stage in arena.run(mistakes).stages]
            alone = [[stage.regret[0] for stage in arena.run(row[None]).stages] for row in mistakes]
            law = "a task must be solved the same among others as alone; use problem.branch()"
            expect_close(np.transpose(together), alone, law)
        # Nor may what suits one task be taken to suit another.
        first = kind.from_distribution(distribution)
        mixed = evolve(first, task=first.rows, tasks=first.tasks.split(Names(len(first.X))))
        trace = Trace.of_training(link, mixed, BestOracle(), 0)
        expect(not _breaks(trace), "with unlike tasks, the bound breaks")


def takes_whole_numbers_of_either_type(link: Link, kind: Kind, sizes: Sizes = (3, 4)) -> None:
    """Integer rewards or costs must give what the same numbers do as floats."""
    k, rng = next(sizes_taken(link, kind, sizes)), np.random.default_rng(0)
    for _ in range(8):
        problem = kind.from_distribution(distributions.draw(kind, k, rng))
        real = {
            name: c for name, c in problem.columns.items() if c.dtype.kind == "f" and name != "mass"
        }
        typed = evolve(
            problem, **{n: c.astype(int) for n, c in real.items() if (c == c.round()).all()}
        )
        totals = [_induced_totals(link.settle(link.accept(p), 0), p) for p in (typed, problem)]
        expect_close(totals[0], totals[1], "integers must give what floats do")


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
        expect(chain(str(link)) == link, "rd.chain(str(reduction)) must give the reduction back")
    for problem in _problems(link, kind, sizes):
        trained = link(BestOracle()).train(problem, 0)
        restored = pickle.loads(pickle.dumps(trained))
        expect_close(restored.predict(problem.query), trained.predict(problem.query), "pickling", 0)


def survives_degenerate_tasks(link: Link, kind: Kind, sizes: Sizes = _USUAL) -> None:
    """A task with one outcome between two with no rows, and then a table with no rows at all."""
    for distribution in _examples(link, kind, sizes):
        lone = kind.from_distribution(distribution.take(np.arange(1)))
        problem = evolve(lone, task=lone.task + 1, tasks=lone.tasks.split(Names(3)))
        for table in (problem, problem.take(np.arange(0))):
            trained = link(BestOracle()).train(table, 0)
            answers = trained.predict(Query(table.X, np.zeros(3, dtype=np.intp), np.arange(3)))
            expect(
                len(answers) == 3 and np.isfinite(answers).all(), "an empty task needs an answer"
            )


def obeys_its_bound(link: Link, kind: Kind, sizes: Sizes = _AUDITED) -> None:
    main = next(sizes_taken(link, kind, (4, *sizes)))
    others = () if kind.fixed_k() or link.only_k else sizes
    campaign = Campaign(Subject(link, kind, 0), main, _AUDIT_EFFORT, others).run()
    if campaign.broken:
        raise AssertionError(f"the bound is broken\n\n{campaign.report()}")


class _Arbitrary(Oracle):
    """Gives the same answers whatever the data, and keeps what it was asked."""

    def __init__(self) -> None:
        self.calls: list[tuple[Problem, Lookup]] = []

    def train(self, problem: Problem, seed: int) -> Lookup:
        lookup = BestOracle().train(problem, seed)
        known, table = answers_of(type(problem), problem.k), lookup.table
        for context, row in enumerate(np.unique(lookup.contexts.of_row, return_index=True)[1]):
            features = np.asarray(contexts_of(problem.X)[row], dtype=float).tobytes()
            rng = np.random.default_rng([len(self.calls), crc32(features)])
            table[:, context] = (
                rng.random(table[:, 0].shape) if known is None else rng.choice(known, len(table))
            )
        self.calls.append((problem, lookup))
        return lookup


TABLE_LAWS = (
    is_linear_in_mass,
    encodes_row_by_row,
    treats_a_sample_as_its_distribution,
    treats_a_long_table_as_a_short_one,
    answers_in_any_order,
)
"""Those by which what is shown on small, exact tables carries over to real data."""

LAWS = (
    makes_the_kinds_it_declares,
    obeys_its_bound,  # Early, since its counterexample explains what later laws only notice.
    *TABLE_LAWS,
    keeps_tasks_apart,
    takes_whole_numbers_of_either_type,
    is_deterministic,
    is_a_value_that_pickles,
    survives_degenerate_tasks,
    is_right_without_noise,
    states_a_bound_that_composes,
)

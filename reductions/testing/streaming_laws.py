"""What a reduction must do for its chains to learn online and from partitions."""

import warnings
from collections.abc import Iterator
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from attrs import evolve

from reductions.core import (
    Binary,
    ChainError,
    Distribution,
    Predictor,
    Problem,
    ReductionsWarning,
    Regression,
    dense,
)
from reductions.core.incremental import resettled
from reductions.core.replay import Replay, leaves, train_in_passes
from reductions.data import Candidates
from reductions.data.joining import stacked
from reductions.plugins.learners import Ridge
from reductions.registry import chain as parse, find_chains
from reductions.testing.expecting import expect_close
from reductions.testing.reduction_laws import Kind, Link, Sizes, holds_a_model, sizes_taken

_RIDGE = Ridge()
_USUAL_ENDINGS = ("CostRegression", "PartialRegression", "OutputCode")


def learns_the_same_in_batches(link: Link, kind: Kind, sizes: Sizes = (3, 4)) -> None:
    """With ridge, and what it estimates given, a map of rows learns the same in any split."""
    for chain, problem, whole in _fits(link, kind, sizes):
        if len([*leaves(whole)]) > 1:  # A later call's rows depend on the answers so far.
            continue
        # Meeting no rows with the settled links gives a start that has only what they estimated.
        start = Replay(chain.links, _RIDGE, _as_given, _afresh, iter([whole]))
        fitted = start.train(problem.take(np.arange(0)), 0)
        for batch in _split(problem):
            fitted = Replay(chain.links, _RIDGE, _as_given, _RIDGE.update, iter([fitted])).train(
                batch, 0
            )
        _expect_same(fitted, whole, problem, "batches must give what one fit does")


def _as_given(link: Link, before: Any, problem: Problem, seed: int) -> Any:
    return before if holds_a_model(before) else resettled(before, before, problem, seed)


def _afresh(before: Predictor | None, problem: Problem, seed: int) -> Predictor:
    return _RIDGE.update(None, problem, seed)


def learns_the_same_from_partitions(link: Link, kind: Kind, sizes: Sizes = (3, 4)) -> None:
    for chain, problem, whole in _fits(link, kind, sizes):
        if holds_a_model(whole.reduction):  # Its folds differ.
            continue

        def total(function: Any, parts: list[Problem] = _split(problem)) -> Any:  # noqa: B008
            return reduce(add, map(function, parts, range(len(parts))))

        fitted = train_in_passes(chain, _RIDGE, problem.take(np.arange(0)), total, 0, _stacked)
        law = "partitions must give what one fit does; summarise() must keep all that settle() uses"
        _expect_same(fitted, whole, problem, law)


def _fits(link: Link, kind: Kind, sizes: Sizes) -> Iterator[tuple[Link, Problem, Any]]:
    """A chain from the link to ridge, a sample, and the fit. None if the link draws at random."""
    k, rng = next(sizes_taken(link, kind, sizes)), np.random.default_rng(0)
    context = np.arange(60)
    exact = kind.from_distribution(Distribution(context, k=k, **kind.draw(context, k, rng)))
    X: Any = rng.normal(size=(len(context), 3))
    X = exact.X.with_tables([X, exact.X.actions]) if isinstance(exact.X, Candidates) else X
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
    for target in (Regression, Binary):
        yield from (found.chain for found in find_chains(kind, target, max_links=2))


def _split(problem: Problem) -> list[Problem]:
    """Uneven parts, one empty and one of a single row, in the order of the targets."""
    target = dense([*problem.columns.values()][3]).reshape(len(problem), -1)[:, 0]
    order = np.argsort(target, kind="stable")
    return [problem.take(rows) for rows in np.split(order, [1, 1, 7, len(order) // 2])]


def _stacked(tables: Any) -> Any:
    if not isinstance(tables[0], Candidates):
        return stacked(tables)
    offered = [each for table in tables for each in table.offered]
    return Candidates(stacked([t.contexts for t in tables]), tables[0].actions, offered)


def _expect_same(fitted: Predictor, whole: Predictor, problem: Problem, law: str) -> None:
    """By their losses, since rounding may break a tie either way."""
    expect_close(problem.tally(fitted).loss, problem.tally(whole).loss, law, 1e-7)


LAWS = (learns_the_same_in_batches, learns_the_same_from_partitions)

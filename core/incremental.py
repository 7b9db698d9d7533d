"""What updates and partitions ask of a learner or a link. Each opts in by writing the methods."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Self, cast

from attrs import evolve, frozen

from reductions.core.arrays import Array
from reductions.core.errors import ChainError
from reductions.core.oracle import Oracle, Predictor, Query, Wrapping
from reductions.core.problem import Problem
from reductions.core.reduction import Chain, Reduction

Link = Reduction[Any, Any]


class Statistics(ABC):
    """All that a learner needs of some rows. Those of different rows add up, in any order."""

    @abstractmethod
    def __add__(self, other: Self) -> Self:
        """Those of both sets of rows. Features that only one has are 0 in the other's rows."""

    @abstractmethod
    def faded(self, keep: float) -> Self:
        """Those of the same rows, if each counted only ``keep`` times as much."""

    @abstractmethod
    def with_tasks(self, source: Array) -> Self:
        """Those in which task ``t`` has the rows of task ``source[t]``, or none if that is −1."""


@frozen(eq=False)
class Resumable(Predictor):
    """A predictor, together with the statistics from which its training can go on.

    Args:
        predictor: What answers.
        statistics: Of all the rows so far.
    """

    predictor: Predictor
    statistics: Statistics

    def predict(self, query: Query) -> Array:
        return self.predictor.predict(query)

    def predict_grid(self, query: Query, offsets: Array) -> Array:
        return self.predictor.predict_grid(query, offsets)

    def scores(self, query: Query) -> Array:
        return self.predictor.scores(query)

    def probabilities(self, query: Query) -> Array:
        return self.predictor.probabilities(query)


class IncrementalOracle(Oracle):
    """An oracle that learns from its rows a batch at a time.

    One that writes `statistics` and `finish` can learn online and from partitions. One that can
    only go on from a model writes `update` instead. Any oracle may write these methods; inheriting
    them lets it call the defaults.
    """

    @property
    def has_statistics(self) -> bool:
        """Whether it can learn from partitions: whether `statistics` and `finish` work."""
        return type(self).statistics is not IncrementalOracle.statistics

    @property
    def can_update(self) -> bool:
        """Whether it can learn online: whether `update` works."""
        return self.has_statistics or type(self).update is not IncrementalOracle.update

    def statistics(self, problem: Problem, current: Predictor | None) -> Statistics:
        """Sum up some of the rows.

        Args:
            problem: The rows, possibly none. Mass is in the same unit in every call.
            current: What `finish` made of the pass before, for a learner that iterates.
        """
        raise NotImplementedError

    def finish(self, total: Statistics) -> Predictor:
        """The predictor for every task, from the ``total`` of all the rows' statistics."""
        raise NotImplementedError

    def has_converged(self, total: Statistics, previous: Statistics | None) -> bool:
        """Whether the pass that gave ``total``, after the ``previous`` one, can be the last."""
        return True

    def train_resumable(self, problem: Problem, seed: int) -> Predictor:
        """As `train` with ``problem`` and ``seed``, keeping what `update` needs if it is cheap."""
        return self.train(problem, seed)

    def update(self, fitted: Predictor | None, problem: Problem, seed: int) -> Predictor:
        """Learn from more rows.

        Args:
            fitted: What this oracle made of the earlier rows, if any. It must be left as it is.
            problem: The new rows, possibly none, with mass in the same unit as before. Features
                that the earlier rows lacked come last in ``X``.
            seed: The source of all randomness.

        Returns:
            A predictor that has learned from all the rows.
        """
        total = self.statistics(problem, None)
        if fitted is not None:
            total = statistics_of(fitted) + total
        return Resumable(self.finish(total), total)

    def faded(self, fitted: Predictor, keep: float) -> Predictor:
        """``fitted``, ready for an `update` in which its rows count ``keep`` times as much."""
        return evolve(cast(Resumable, fitted), statistics=statistics_of(fitted).faded(keep))

    def with_tasks(self, fitted: Predictor, source: Array) -> Predictor:
        """``fitted``, ready for an `update` in which task ``t`` is its task ``source[t]``.

        A task whose source is −1 is new.
        """
        total = statistics_of(fitted).with_tasks(source)
        return Resumable(self.finish(total), total)


def statistics_of(fitted: Predictor) -> Statistics:
    """Those that a predictor was ``fitted`` on. It is a `ChainError` if it did not keep them."""
    if not isinstance(fitted, Resumable):
        raise ChainError(
            "the model keeps no statistics to go on from: they were too large to keep, or an "
            "earlier release saved it; train it again with --stream, or with partial_fit from the "
            "first rows on"
        )
    return fitted.statistics


class _WithDefaults(Wrapping, IncrementalOracle):
    """An oracle's own methods of `IncrementalOracle`, and the defaults of those that it lacks."""

    def __init__(self, inner: Oracle) -> None:
        self.inner = inner
        names = (*vars(IncrementalOracle), "shares_rows", "respects_allowed")
        vars(self).update(
            {n: getattr(inner, n) for n in names if n[0] != "_" and hasattr(inner, n)}
        )

    @property
    def has_statistics(self) -> bool:
        return bool(vars(self).get("has_statistics", "statistics" in vars(self)))

    @property
    def can_update(self) -> bool:
        return bool(vars(self).get("can_update", self.has_statistics or "update" in vars(self)))

    def train(self, problem: Problem, seed: int) -> Predictor:
        return self.inner.train(problem, seed)


def as_incremental(oracle: Oracle) -> IncrementalOracle:
    """The ``oracle`` with every method of `IncrementalOracle`. Its ``can_update`` may be false."""
    return oracle if isinstance(oracle, IncrementalOracle) else _WithDefaults(oracle)


class IncrementalLink:
    """What a reduction may also write, for updates and partitions. Each method has a default.

    A link may inherit this class to call the defaults, but need not.
    """

    def summarise(self, problem: Any) -> Any:
        """What settling needs of one partition, the ``problem``. By default, all its rows.

        Returns:
            ``None`` if settling looks at no rows. Or a short table on which ``settle`` does as it
            would on ``problem``: see ``Problem.extremes``. Or anything that adds up with ``+``.
        """
        return None if cast(Any, type(self)).settle is Reduction.settle else problem

    def settled_by(self, summary: Any, seed: int) -> Link:
        """As ``settle`` with that ``seed``, given the ``summary`` of all the partitions."""
        return cast(Link, self).settle(summary, seed)

    def opened(self) -> Link:
        """The variant to fit when more batches follow. By default, the same link."""
        return cast(Link, self)

    def resettle(self, problem: Any, seed: int) -> Link:
        """The settled link after a later batch, the ``problem``, given a ``seed``.

        It must leave true what the oracle has learned so far, or else raise. By default it stays.
        """
        return cast(Link, self)


def _call(link: Link, method: str, *arguments: Any) -> Any:
    return getattr(type(link), method, getattr(IncrementalLink, method))(link, *arguments)


def summarise(link: Link, problem: Problem) -> Any:
    return _call(link, "summarise", problem)


def settled_by(link: Link, summary: Any, seed: int) -> Link:
    return cast(Link, _call(link, "settled_by", summary, seed))


def opened(chain: Link) -> Link:
    links: list[Link] = [_call(link, "opened") for link in chain.links]
    return Chain(links) if isinstance(chain, Chain) else links[0]


def resettled(link: Link, before: Link | None, problem: Problem, seed: int) -> Link:
    """The link for a batch, given what it was ``before``, or ``None`` for the first."""
    if before is None:
        return opened(link).settle(problem, seed)
    return cast(Link, _call(before, "resettle", problem, seed))

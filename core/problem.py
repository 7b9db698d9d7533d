"""A problem is a table of rows, and its class is its kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from attrs import evolve, field, fields, frozen

from reductions.core.arrays import Array, Features, divide
from reductions.core.checks import require, size
from reductions.core.distribution import Distribution
from reductions.core.errors import ChainError, InputError
from reductions.core.oracle import Predictor, Query
from reductions.core.tasks import Tasks, subtask

P = TypeVar("P", bound="Problem")


@frozen(eq=False)
class Tally:
    """How a predictor does in each task. The figures are sums weighted by mass, not averages.

    Args:
        mass: The task's total mass, multiplied by any importance weights.
        loss: The predictor's loss.
        error: Its loss beyond that of the best answer for each row.
        regret: Its loss beyond that of the best answer for each context.
        span: For real targets, the largest minus the smallest.
        rounding: How far rounding could have moved the error or the regret. By default, 1e-12 of
            the mass and the loss.
    """

    mass: Array
    loss: Array
    error: Array
    regret: Array
    span: Array | None = None
    rounding: Array | None = None

    @property
    def scaled_regret(self) -> Array:
        """Regret in units of the squared range; 0 where the target is constant."""
        return self.regret if self.span is None else divide(self.regret, self.span**2)


@frozen(eq=False)
class Units:
    """What makes an update penalise as one fit on all the rows would. A learner may ignore it.

    Args:
        columns: For each table of ``X``, its features' centres and spreads in all the rows so far.
            A matrix of spreads maps standardised features to those in ``X``.
        rows: If rows fade, the share of a row that each of those in ``X`` still counts as.
    """

    columns: tuple[tuple[Array, Any], ...] = ()
    rows: Array | None = None

    def rebuilt(self, rows: Array, before: int = 0, after: int = 0) -> Units:
        """Those of these ``rows`` of ``X``, with so many flags ``before`` and ``after`` them."""
        ends = before, after
        columns = ((np.pad(c, ends), np.pad(s, ends, constant_values=1)) for c, s in self.columns)
        return Units(tuple(columns), None if self.rows is None else self.rows[rows])


@frozen(eq=False, kw_only=True, repr=False)
class Problem(ABC):
    """A learning problem, held as a table whose rows have a context, a task, a target and a mass.

    A subclass is a *kind* of problem, and adds its target columns and its loss. Build one with
    ``from_sample`` or ``from_distribution``, and derive others with ``recast`` and ``branch``.

    Args:
        X: The features, which all the links of a chain share.
        rows: Each row's context, as a position in ``X``.
        task: The id of each row's subproblem.
        mass: Each row's probability, or its share of the sample.
        k: The number of classes, actions or coordinates.
        tasks: The subproblems' number and names. By default there is one.
        width: Above 1, a row stands for this many consecutive tasks, with a target for each.
        exact: Whether the table is a whole distribution rather than a sample from one.
        names: What the caller calls the ``k`` choices.
        units: In an update, how to measure ``X``. They count only while they have its shape.
    """

    kind: ClassVar[str]
    """The kind's name in reports and on the command line."""
    views: ClassVar[tuple[type[Problem], ...]] = ()
    """More general kinds that this one is a special case of; see ``viewed_as``."""
    wide_columns: ClassVar[tuple[str, ...]] = ()
    """The columns of its distributions that may take values far from those of ``draw``."""

    X: Features
    rows: Array
    task: Array
    mass: Array
    k: int
    tasks: Tasks = field(factory=Tasks)
    width: int = 1
    exact: bool = False
    names: Sequence[str] = ()
    units: Units = field(factory=Units)

    @abstractmethod
    def tally(self, predictor: Predictor) -> Tally:
        """The loss and regret of ``predictor`` in each task, taking this table as the truth."""

    @classmethod
    @abstractmethod
    def draw(cls, context: Array, k: int, rng: np.random.Generator) -> Mapping[str, Any]:
        """Draw random targets, from which the audit builds its distributions.

        Args:
            context: The number of each outcome's context.
            k: The number of classes, actions or coordinates.
            rng: The source of all randomness.

        Returns:
            The columns of a ``Distribution`` by name, each with an entry for every outcome.
        """

    @classmethod
    def possible_answers(cls, k: int) -> Array | None:
        """Every answer that a problem of size ``k`` can have, or ``None`` for real numbers.

        The audit's oracles give only these, and a proof compares the answer with each. A kind
        that states none, but whose best answers are whole numbers, is taken to have those that
        are best in some drawn distribution.
        """
        return None

    @classmethod
    def corners(cls, k: int) -> Mapping[str, Any] | None:
        """The outcomes that a proof at size ``k`` is about, as columns like those of ``draw``.

        They are all the outcomes there are, or else the extreme ones. By default they are every
        row of whole numbers in the ranges that ``draw`` gives, unless the kind refuses it.
        """
        return None

    @classmethod
    def typical(cls, k: int) -> Distribution:
        """The distribution of size ``k`` for which ``rd.explain`` states a bound.

        Bounds may depend on the range of the targets, so it should hold their usual extremes.
        """
        context = np.arange(2 * k) % 2
        return Distribution(context, k=k, **cls.draw(context, k, np.random.default_rng(0)))

    @classmethod
    def from_sample(cls, X: Features, *, mass: Array | None = None, **columns: Any) -> Self:
        """A problem with one task, and one row for each row of ``X``.

        Args:
            X: The features.
            mass: The rows' relative weights, which are scaled to sum to 1. By default, equal.
            **columns: The kind's target columns as arrays, and ``k`` unless the kind fixes it.
        """
        every = Query.of(X)
        mass = np.ones(len(every)) if mass is None else np.asarray(mass)
        for name, column in {"mass": mass, **columns}.items():
            if name != "names" and isinstance(column, list):
                columns[name] = np.asarray(column)
            shape = () if name == "names" else getattr(columns.get(name, column), "shape", ())
            if shape and shape[0] != len(every):
                raise InputError(f"X has {len(every)} rows, but {name} has {shape[0]}")
        return cls(X=X, rows=every.rows, task=every.task, mass=mass / mass.sum(), **columns)

    @classmethod
    def from_distribution(cls, distribution: Distribution) -> Self:
        """The exact table of ``distribution``, whose columns are named as this kind's are."""
        shared = {each.name for each in fields(Problem)}
        own = [each for each in fields(cls) if each.name not in shared]
        settings = [e.name for e in own if e.metadata or isinstance(e.default, int | float | str)]
        optional = [e.name for e in own if e.name in settings or e.default is None]
        needed = [each.name for each in own if each.name not in optional]
        columns: dict[str, Any] = distribution.pick(cls.kind, needed, may=optional)
        for name, dtype in _whole_columns(cls, cls.size_of(distribution)).items():
            if (column := columns.get(name)) is not None:
                columns[name] = column.astype(dtype)
                require(columns[name] == column, column, name, f"it must be of type {dtype}")
        for name in columns.keys() & settings:
            column = columns[name]
            require(column == column[0], column, name, "it must be the same for every outcome")
            columns[name] = column[0].item()
        return cls._exact(distribution, np.arange(len(distribution)), 1.0, **columns)

    @classmethod
    def _exact(cls, source: Distribution, outcome: Array, share: Any, **columns: Any) -> Self:
        problem = cls(
            X=source.features,
            rows=source.context[outcome],
            task=np.zeros(len(outcome), dtype=np.intp),
            mass=source.mass[outcome] * share,
            exact=True,
            **{"k": cls.size_of(source), **columns},
        )
        return problem.take(problem.mass > 0)

    @classmethod
    def fixed_k(cls) -> int | None:
        """The ``k`` that every problem of this kind has, if there is one."""
        default = fields(cls).k.default
        return default if isinstance(default, int) else None

    @classmethod
    def size_of(cls, distribution: Distribution) -> int:
        """The ``k`` of ``distribution``: the kind's fixed one, a column's width, or its ``k=``."""
        widths = {name: c.shape[1] for name, c in distribution.columns.items() if c.ndim == 2}
        if (stated := distribution.k) and {*widths.values()} - {stated}:
            drawn = cls.draw(np.arange(1), stated, np.random.default_rng(0))
            # A column that the kind draws with another width than k does not show k.
            widths = {n: w for n, w in widths.items() if np.shape(drawn.get(n, 0))[1:] != (w,)}
        k = cls.fixed_k() or next(iter(widths.values()), stated)
        if k is None:
            raise InputError(f"a {cls.kind} distribution needs k=, its number of classes")
        return k

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<{self.kind} problem: {len(self)} rows, {len(self.tasks)} tasks, k={self.k}>"

    @property
    def query(self) -> Query:
        """The query that asks about every row, in its own task."""
        return Query(self.X, self.rows, self.task, getattr(self, "allowed", None))

    @property
    def columns(self) -> dict[str, Any]:
        """Everything that has an entry for each row."""
        values = {each.name: getattr(self, each.name) for each in fields(type(self))}
        return {name: v for name, v in values.items() if name != "X" and getattr(v, "ndim", 0)}

    def name(self, choice: int) -> str:
        """The caller's name for the choice numbered ``choice``, or else that number as text."""
        return self.names[choice] if len(self.names) == self.k else str(choice)

    def take(self, index: Array) -> Self:
        """The table with only the rows that ``index`` (positions or a mask) selects."""
        if index.dtype == bool:
            index = np.flatnonzero(index)  # Once, rather than for every column.
        return evolve(self, **{name: column[index] for name, column in self.columns.items()})

    def extremes(self, values: Array) -> Self:
        """A summary: the rows where ``values``, or any column of them, is least or greatest.

        It has no features, so it serves a ``settle`` that looks only at the targets.
        """
        ends = [values.argmin(axis=0), values.argmax(axis=0)] if len(self) else []
        return self.take(np.unique(ends).astype(np.intp)).without_features()

    def without_features(self) -> Self:
        """The same targets and masses, all in one context."""
        return evolve(self, X=np.zeros((1, 1)), rows=0 * self.rows)

    def flat(self) -> Self:
        """The same problem with a row of its own for every task."""
        if self.width == 1:
            return self
        size(len(self) * self.width, f"{len(self):,} rows in {self.width:,} subproblems")
        columns: dict[str, Any] = {
            name: column.ravel() if column.ndim == 2 else np.repeat(column, self.width)
            for name, column in self.columns.items()
        }
        columns["task"] = (self.task[:, None] + np.arange(self.width)).ravel()
        return evolve(self, width=1, **columns)

    def viewed_as(self, kind: type[Problem]) -> Problem:
        """The same problem, with the same answers and losses, as ``kind``, one of ``views``."""
        raise NotImplementedError(f"{type(self).__name__} lists views but cannot build them")

    def recast(self, kind: type[P], **columns: Any) -> P:
        """A problem of another kind on the same rows and tasks.

        Args:
            kind: The new problem's class.
            **columns: Its target columns, and any other field to replace, such as ``mass``.
        """
        kept = {each.name: getattr(self, each.name) for each in fields(Problem)}
        try:
            return kind(**{**kept, "k": kind.fixed_k() or self.k, **columns})
        except TypeError as error:
            own = [each.name for each in fields(kind) if each.name not in kept]
            raise ChainError(f"a {kind.kind} problem has the fields {own}: {error}") from error

    def branch(
        self,
        kind: type[P],
        branches: Sequence[str],
        *,
        into: Array | None = None,
        where: Array | None = None,
        **columns: Any,
    ) -> P:
        """A problem of another kind, in which every task is split into subproblems.

        Args:
            kind: The new problem's class.
            branches: The subproblems' names.
            into: The branch that each row joins, or a row of several. By default, all of them.
            where: Whether a row really joins: a flag for each row, or for each branch it joins.
            **columns: The new kind's targets: a value for each row, or for each branch it joins.

        Examples:
            One binary task for each class, as in One-Against-All:

            >>> from reductions.core import Binary, Multiclass
            >>> problem = Multiclass.from_sample(np.eye(2), k=3, label=np.array([2, 0]))
            >>> is_class = (problem.label[:, None] == np.arange(3)).astype(int)
            >>> problem.branch(Binary, ["a", "b", "c"], label=is_class).flat().label.tolist()
            [0, 0, 1, 1, 0, 0]
        """
        n, tasks = len(self), self.tasks.split(branches)
        if into is not None and into.ndim == 1 and where is None:
            task = subtask(self.task, into, len(branches))
            return self.recast(kind, tasks=tasks, task=task, **columns)
        joins = np.arange(len(branches))[None] if into is None else _by_row(into)
        shape = (n, joins.shape[1])
        arrays = {
            name: _spread(value, shape, name)
            for name, value in columns.items()
            if isinstance(value, np.ndarray)
        }
        if into is None and where is None and "mass" not in columns and len(branches) > 1:
            first = subtask(self.task, 0, len(branches))
            shared = {**columns, **arrays, "task": first, "width": len(branches)}
            return self.recast(kind, tasks=tasks, **shared)
        joined = _spread(np.ones(n, bool) if where is None else where, shape, "where")
        counts = joined.sum(axis=1)
        task = subtask(self.task[:, None], joins, len(branches))
        picked = {
            "rows": np.repeat(self.rows, counts),
            "mass": np.repeat(self.mass, counts),
            **{name: array[joined] for name, array in {**arrays, "task": task}.items()},
        }
        return self.recast(kind, tasks=tasks, **{**columns, **picked})

    def thinned(self, keep: Array, rng: np.random.Generator) -> Self:
        """Rejection sampling: keep each row with a given probability.

        Args:
            keep: Each row's probability of being kept.
            rng: Draws the rows of a sample. In an exact table, mass is multiplied by ``keep``.
        """
        if self.exact:
            return evolve(self, mass=self.mass * keep)
        return self.take(rng.random(len(self)) < keep)


@cache
def _whole_columns(kind: type[Problem], k: int) -> dict[str, Any]:
    """A distribution holds floats. These columns go back to the type that ``draw`` gives them."""
    rng = np.random.default_rng(0)
    draws = [kind.draw(np.arange(2), k, rng) for _ in range(16)]
    types = {
        name: np.result_type(*(np.asarray(d.get(name, 0.0)) for d in draws)) for name in draws[0]
    }
    return {name: dtype for name, dtype in types.items() if dtype.kind in "biu"}


def _spread(values: Array, shape: tuple[int, int], name: str) -> Array:
    try:
        return np.broadcast_to(_by_row(values), shape)
    except ValueError:
        raise InputError(f"{name} has shape {values.shape}, not rows × branches, {shape}") from None


def _by_row(values: Array) -> Array:
    return values[:, None] if values.ndim == 1 else values


Kind = type[Problem]
SETTING = {"setting": True}
"""Field metadata for a kind's parameter that is no column. One whose default is a number or text,
such as the level of a quantile, needs none."""

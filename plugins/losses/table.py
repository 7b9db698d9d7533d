"""Classes under a loss that is given as a table."""

from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

import numpy as np
from attrs import evolve, field, frozen

from reductions import core
from reductions.core import Answers, Array, Bound, CostSensitive, InputError, R, checks

_KNOWN = "every loss must be known and finite; to forbid an answer, give it a large loss"
T = TypeVar("T", bound=core.Problem)


@frozen(eq=False, kw_only=True, repr=False)
class LossTable(core.Choice):
    """Each row has a true class, and a table gives every answer's loss for it.

    Args:
        label: Each row's class, as a row of the table.
        table: The losses, indexed ``[class, answer]``, with ``k`` columns. By default it is that of
            the link that takes the problem, or else the distance between class and answer.
    """

    kind = "loss-table"
    label: Array
    table: Any = field(default=None, converter=checks.as_tuples, metadata=core.SETTING)

    @property
    def matrix(self) -> Array:
        """The table as an array."""
        places = np.arange(self.k)
        return np.array(self.table or abs(places[:, None] - places), dtype=float)

    def loss(self, answers: Array) -> Array:
        return np.asarray(self.matrix[self.label, answers])

    def least_loss(self) -> Array:
        return np.asarray(self.matrix.min(axis=1)[self.label])

    def best(self, cell: Array, cells: int) -> Array:
        totals = core.sum_by(cell, self.mass[:, None] * self.matrix[self.label], cells)
        return np.asarray(totals.argmin(axis=1))

    @classmethod
    def draw(cls, context: Array, k: int, rng: np.random.Generator) -> Mapping[str, Array]:
        return core.Multiclass.draw(context, k, rng)

    @classmethod
    def corners(cls, k: int) -> Mapping[str, Array]:
        return core.Multiclass.corners(k)

    @classmethod
    def typical(cls, k: int) -> core.Distribution:
        return core.Multiclass.typical(k)


def as_table(table: Any) -> Any:
    """A ``table`` of losses, checked, as nested tuples. ``None`` stays as it is."""
    if table is None:
        return None
    if isinstance(table, Mapping) or core.is_sparse(table):
        raise InputError(
            f"a table of losses is an array or a data frame, not a {type(table).__name__}"
        )
    if isinstance(table, np.ma.MaskedArray):
        table = np.ma.filled(table.astype(float), np.nan)
    losses = checks.numbers(table, "the loss", _KNOWN)
    if losses.ndim != 2 or min(losses.shape) < 2:
        raise InputError(
            "a table of losses needs a row for each true class and a column for each answer, "
            f"with at least two of each, but its shape is {losses.shape}"
        )
    if (largest := abs(losses).max()) and not 1e-100 <= largest <= 1e100:
        raise InputError(f"the largest loss is {largest:g}; use a unit that puts it nearer to 1")
    return checks.as_tuples(losses)


def names_in(table: Any) -> dict[str, Any]:
    """The ``classes`` and ``answers`` that a ``table`` names, if it is a data frame."""
    if not core.is_frame(table):
        return {}
    return {"classes": [*getattr(table, "index", ())], "answers": [*table.columns]}


class _Named(tuple[Any, ...]):
    """A checked table, until its link has taken the ``names`` of the data frame that it was."""

    names: dict[str, Any]


def _with_names(table: Any) -> Any:
    if not core.is_frame(table):
        return as_table(table)
    named = _Named(as_table(table))
    named.names = names_in(table)
    return named


def _literals(labels: Any) -> tuple[Any, ...]:
    """A chain's text holds only literals, so a date, say, is known by its spelling."""
    given = map(checks.as_tuples, labels)
    return tuple(
        x if isinstance(x, str | int | tuple) or checks.is_finite(x) else str(x) for x in given
    )


@frozen(kw_only=True)
class ForTable(core.Reduction[LossTable, T]):
    """The base of the links that carry a table of losses, so that it is audited and saved too.

    The audit and the prover know one size, ``k``. For them it is the longer side of the table,
    whose last row or column is repeated to make it square. That changes no regret.

    Args:
        table: The losses, indexed ``[class, answer]``. By default, those of the problem.
        classes: The names of its rows, if they have any.
        answers: The names of its columns.
    """

    table: Any = field(default=None, converter=_with_names)
    classes: tuple[Any, ...] = field(default=(), converter=_literals)
    answers: tuple[Any, ...] = field(default=(), converter=_literals)

    def __attrs_post_init__(self) -> None:
        if isinstance(self.table, _Named):
            for name, names in self.table.names.items():
                object.__setattr__(self, name, getattr(self, name) or _literals(names))
            object.__setattr__(self, "table", tuple(self.table))
        shape = np.shape(self.table) or (0, 0)
        for name, names, count in zip(
            ("classes", "answers"), (self.classes, self.answers), shape, strict=True
        ):
            if names and not len(names) == len(set(names)) == count:
                raise InputError(f"the table needs {count} {name} with distinct names, not {names}")

    @property
    def only_k(self) -> int | None:
        return max(len(self.table), len(self.table[0])) if self.table else None

    def accept(self, problem: core.Problem) -> LossTable:
        accepted = super().accept(problem)
        if self.table is None or accepted.table == self.table:
            return accepted
        name, k = type(self).__name__, self.only_k
        if accepted.table is None and accepted.k != k:
            raise InputError(f"{name} has a table of shape {np.shape(self.table)}, so k is {k}")
        square = evolve(accepted, table=padded(np.array(self.table), accepted.k, accepted.k))
        if accepted.table not in (None, square.table):
            raise InputError(f"{name} was made for another table of losses, or another order of it")
        return square


def padded(table: Array, rows: int, columns: int) -> Array:
    """A ``table`` with its last row and column repeated, up to ``rows`` and ``columns``."""
    return table.take(range(rows), 0, mode="clip").take(range(columns), 1, mode="clip")


@frozen(kw_only=True)
class TableCosts(ForTable[CostSensitive]):
    """Turns each class into its row of the table, as costs. ``reg = unit·r``.

    The ``unit`` is the power of ten below the widest gap in a row, or 1 if that is near.

    Args:
        table: The losses, indexed ``[class, answer]``.
        classes: The names of its rows, if they have any.
        answers: The names of its columns.
    """

    kinds: ClassVar[dict[Any, Any]] = {LossTable: CostSensitive}
    table: Any = field(converter=_with_names)

    def encode(self, problem: LossTable, seed: int) -> CostSensitive:
        table = np.array(self.table)
        costs = (table - table.min(axis=1, keepdims=True)) / self._unit
        costs = costs.take(problem.label, 0, mode="clip")
        return problem.recast(CostSensitive, k=costs.shape[1], costs=costs)

    def decode(self, answers: Answers) -> Array:
        return answers.at(0)

    def scores(self, answers: Answers) -> Array:
        scores = answers.solutions[0].predictor.scores(answers.query)
        return padded(scores, len(scores), answers.k)

    def bound(self, problem: LossTable) -> Bound:
        unit = core.unless_one("unit", self._unit, "the loss that a cost of 1 stands for")
        return Bound(regret=unit * R, source="by definition")

    @property
    def _unit(self) -> float:
        gap = np.ptp(self.table, axis=1).max() or 1
        return 1.0 if 0.01 <= gap < 1 else float(10 ** np.floor(np.log10(gap)))

"""The outcomes of any kind that says nothing of them, worked out from its fields and its draws."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import attrs
import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    Distribution,
    Features,
    InputError,
    Pointwise,
    Predictor,
    Problem,
    Query,
    dense,
    is_frame,
)
from reductions.core.checks import is_count, numbers, require
from reductions.core.pointwise import answers_of
from reductions.data import limits
from reductions.data.labels import (
    Matrix,
    Occurring,
    as_labels,
    column_labels,
    distinct,
    has_unnamed_columns,
    identity,
    in_column_order,
    positions,
    require_choice,
    with_more,
)
from reductions.data.messages import listed
from reductions.data.outcomes import Outcomes, keys_of, one_label_a_row
from reductions.data.summaries import First, Sums

if TYPE_CHECKING:
    from reductions.data.dataset import Dataset

_SIZES = 5, 7
_COMMON_FIELDS = attrs.fields_dict(cast(Any, Problem))
_OTHER_ANSWER = "(none)"


class _Column(NamedTuple):
    """One of a kind's columns, as its draws show it."""

    dtype: Any
    ndim: int
    is_class: bool = False
    """Whether it holds one of the ``k`` classes."""
    is_wide: bool = False
    """Whether it has an entry for each class."""
    is_optional: bool = False


@frozen(eq=False, kw_only=True)
class ColumnOutcomes(Outcomes):
    """``y`` is a dict or a frame of the kind's columns or, if it has only one, that column.

    A column whose draws run from 0 to ``k − 1`` holds classes. Whole numbers stand for themselves,
    and other labels are numbered in sorted order, or in that of the setting ``classes``. A column
    with ``k`` entries a row may be a frame, whose columns then name the classes.
    """

    options = "outcome", "label", "costs", "weight"

    def parameters(self) -> Sequence[str]:
        return *super().parameters(), *_settings(self.kind)

    def read(self, y: Any) -> dict[str, Any]:
        columns, keys = _columns(self.kind), keys_of(y)
        needed = [name for name, column in columns.items() if not column.is_optional]
        if len(needed) == 1 and not isinstance(y, Mapping) and not _parts(y, needed[0]):
            y = {needed[0]: y}
        elif is_frame(y):
            y = {n: _in_frame(y, n) for n in (*columns, *_settings(self.kind)) if _parts(y, n)}
        elif keys:
            y = {name: y[name] for name in keys}
        given, known = keys_of(y), {*columns, *_settings(self.kind)}
        if not set(needed) <= set(given) <= known:
            raise InputError(
                f"y must be a dict or a frame with the columns {needed} of a {self.kind.kind} "
                f"problem, but it has {keys or 'no named columns'}"
            )
        return {n: _checked(y[n], n, columns[n]) if n in columns else _one(y[n], n) for n in given}

    def summary(self, X: Features, y: dict[str, Any]) -> Sums:
        columns = _columns(self.kind)
        found = Sums(settings=First({name: y[name] for name in y if name not in columns}))
        for name in y.keys() & columns.keys():
            if columns[name].is_class:
                found += Sums(labels=Occurring(distinct(y[name])))
            elif columns[name].is_wide:
                found += Sums(names=Occurring(column_labels(y[name]), ordered=False))
        return found

    def learned(self, summary: Sums, classes: Any = None) -> Self:
        settings = {**summary["settings"].value, **self.settings}
        k, stated = self.kind.fixed_k() or settings.get("k"), settings.get("classes")
        if k is not None and not is_count(k):
            raise InputError(f"k must be a whole number of at least 1, not {k!r}")
        if stated is not None:
            found = as_labels(stated, "a class")
        elif "names" in summary:
            found = with_more(self.classes, summary["names"].labels, ordered=False)
        elif "labels" in summary:
            found = self._numbered(with_more(self.classes, classes, summary["labels"].labels), k)
        elif k is None and _depends_on_k(self.kind):
            raise InputError(f"give k= (--set k=NUMBER): {self.kind.kind} data do not show it")
        else:
            found = np.arange(k or 1)
        limits.check(len(found), limits.ACTIONS, "actions or classes", "y")
        if k is not None and len(found) != k:
            names = listed([*map(str, found)])
            raise InputError(f"k is {k}, but y has {len(found):,}: {names}; name them in classes=")
        return evolve(super().learned(summary), classes=found, settings=settings)

    def _numbered(self, labels: Array, k: int | None) -> Array:
        """The classes, given the labels that occur."""
        values = [*map(identity, labels.tolist())]
        if all(isinstance(value, int | float) and value == int(value) for value in values):
            numbers = np.sort(np.array(values, dtype=np.int64))
            # Labels such as years are names, and not places among so many classes.
            is_near = numbers[0] >= 0 and numbers[-1] < (k or 2 * len(numbers) + 10)
            is_place = is_near or (k is not None and len(numbers) != k)
            return np.arange(k or numbers[-1] + 1) if is_place else numbers
        if labels.dtype.kind in "OU" and not _treats_classes_alike(self.kind):
            raise InputError(
                f"the order of the classes matters in a {self.kind.kind} problem, so list "
                f"{listed([*map(str, labels)])} in order, in classes= (--set classes=A,B,C)"
            )
        return labels

    def doubts(self) -> Iterator[str]:
        yield from super().doubts()
        yield from self._about_count(len(self.classes)) if self.classes.dtype.kind in "OU" else ()

    def problem(self, X: Features, y: dict[str, Any], seed: int = 0) -> Problem:
        columns = {n: v for n, v in self.settings.items() if n not in ("k", "classes")}
        for name, column in _columns(self.kind).items():
            if name in y and column.is_class:
                columns[name] = positions(y[name], self.classes, name)
            elif name in y:
                values = in_column_order(y[name], self.classes, name) if column.is_wide else y[name]
                columns[name] = np.asarray(values)
        for name in y.keys() - _columns(self.kind).keys():
            if y[name] != columns.setdefault(name, y[name]):
                raise InputError(f"{name} is {y[name]!r} in y, but the model has {columns[name]!r}")
        return self.kind.from_sample(X, **columns, **self._sized())

    def grouped(self, problem: Any) -> tuple[Array, Array, Array] | None:
        if (name := self._only_class_column()) is None:
            return None
        return getattr(problem, name), np.zeros(len(problem)), np.ones(len(problem))

    def columns_for(self, like: Any, choice: Array, reward: Array, chance: Array) -> dict[str, Any]:
        name = self._only_class_column()
        return {name: choice} if name else super().columns_for(like, choice, reward, chance)

    def _only_class_column(self) -> str | None:
        """Its name, if it is the kind's only column and a new class changes no other's loss."""
        (name, column), *others = _columns(self.kind).items()
        return name if column.is_class and not others and _treats_classes_alike(self.kind) else None

    @property
    def choices(self) -> Array:
        k = len(self.classes)
        known = answers_of(self.kind, k) if k > 1 else None
        if (
            known is None
            or len(known) not in (k, k + 1)
            or not np.array_equal(known, range(len(known)))
        ):
            return np.zeros(0)
        if len(known) == k or np.array_equal(self.classes, range(k)):
            return self.classes if len(known) == k else known
        return as_labels([*self.classes.tolist(), _OTHER_ANSWER], "a class")

    @property
    def is_single(self) -> bool:
        return len(self.classes) == 1 and self._only_class_column() is not None

    def describe(self) -> dict[str, str]:
        return super().describe() if _depends_on_k(self.kind) else {}

    def require_enough(self) -> None:
        if self.is_single:
            require_choice(self.classes, "class")

    def scores(self, predictor: Predictor, query: Query) -> Array:
        self.require_choices("a score for each answer")
        return super().scores(predictor, query)

    def no_predictions(self) -> Array:
        problem = _specimen(self.kind, len(self.classes), 0)
        best = problem.best(problem.task, 1) if isinstance(problem, Pointwise) else np.zeros(1)
        return np.asarray(self.labels(problem.query, best)[:0])

    def file_columns(self, options: Mapping[str, Any]) -> list[str]:
        return [column for named in self._named(options).values() for column in named]

    def _named(self, options: Mapping[str, Any]) -> dict[str, list[str]]:
        """A table's columns for each of the kind's. By default they have the kind's own names."""
        columns, named = _columns(self.kind), dict[str, list[str]]()
        items = [f"label={options['label']}"] if "label" in options else []
        items += [f"costs={name}" for name in options.get("costs", ())]
        name = next(iter(columns))
        for item in (*items, *options.get("outcome", ())):
            stated, _, column = item.rpartition("=")
            if (name := stated.strip() or name) not in columns:
                raise InputError(f"A {self.kind.kind} problem has {listed(columns)}, not {name!r}.")
            named.setdefault(name, []).append(column.strip())
        return {n: named.get(n, [n]) for n, c in columns.items() if n in named or not c.is_optional}

    def from_file(self, data: Dataset, options: Mapping[str, Any]) -> dict[str, Any]:
        if data.schema.layout != "table":
            return {next(iter(_columns(self.kind))): column for column in data.labels.y.values()}
        y: dict[str, Any] = {}
        for name, named in self._named(options).items():
            if (column := _columns(self.kind)[name]).ndim == 2:
                y[name] = data.matrix(named)
            elif len(named) > 1:
                raise InputError(f"{name!r} is one column, not {listed(named)}.")
            else:
                y[name] = (data.classes if column.is_class else data.numbers)(named[0])
        return y


def _parts(y: Any, name: str) -> list[Any]:
    """A frame's column of that name, or those such as ``name.0`` or ``name_a``."""
    keys = keys_of(y)
    inner = [key for key in keys if re.fullmatch(rf"{re.escape(name)}[._]?.+", str(key))]
    return [name] if name in keys else inner * (len(inner) > 1)


def _in_frame(y: Any, name: str) -> Any:
    parts = _parts(y, name)
    return y[name] if parts == [name] else y[parts]


def _checked(values: Any, name: str, column: _Column) -> Any:
    if column.is_class:
        return one_label_a_row(values, name)
    labels = None if has_unnamed_columns(values) else column_labels(values)
    if column.ndim == 2 and getattr(values, "ndim", 2) == 1:  # A list in each cell.
        values = [json.loads(each) if isinstance(each, str) else each for each in values]
    found = numbers(values if is_frame(values) or isinstance(values, list) else dense(values), name)
    if found.ndim != column.ndim:
        entry = "a number" if column.ndim == 1 else "a list of numbers"
        raise InputError(f"{name} needs {entry} for each row, but its shape is {found.shape}")
    typed = found.astype(column.dtype)
    rule = "it must be 0 or 1" if column.dtype == bool else "it must be a whole number"
    require(typed == found, found, name, rule, labels)
    return typed if labels is None else Matrix(labels, typed)


def _one(values: Any, name: str) -> Any:
    """A parameter, which a frame repeats in every row."""
    if not hasattr(values, "shape") or not values.ndim:
        return values
    values = np.asarray(values)
    require(values == values[0], values, name, "it must be the same in every row")
    return values[:1].tolist()[0]


def _own_fields(kind: type[Problem]) -> list[Any]:
    return [each for each in attrs.fields(kind) if each.name not in _COMMON_FIELDS]


def _settings(kind: type[Problem]) -> list[str]:
    own = _own_fields(kind)
    return [f.name for f in own if f.metadata or isinstance(f.default, int | float | str)]


def _specimen(kind: type[Problem], k: int, seed: int) -> Problem:
    context, k = np.arange(60) % 3, kind.fixed_k() or k
    drawn = kind.draw(context, k, np.random.default_rng(seed))
    return kind.from_distribution(Distribution(context, k=k, **drawn))


@cache
def _columns(kind: type[Problem]) -> dict[str, _Column]:
    specimens = [[_specimen(kind, k, seed) for seed in range(8)] for k in _SIZES]
    found = {}
    for each in _own_fields(kind):
        if each.name in _settings(kind):
            continue
        drawn = [
            (problems[0].k, values)
            for problems in specimens
            if (values := [dense(v) for p in problems if (v := getattr(p, each.name)) is not None])
        ]
        every = [v for _, values in drawn for v in values] or [np.zeros(0)]
        dtype, ndim = np.result_type(*every), every[0].ndim
        spans = [(k, min(map(np.min, values)), max(map(np.max, values))) for k, values in drawn]
        found[each.name] = _Column(
            dtype if dtype.kind in "biu" else np.dtype(float),
            ndim,
            is_class=ndim == 1
            and dtype.kind in "iu"
            and all(s == (s[0], 0, s[0] - 1) for s in spans),
            is_wide=ndim == 2 and all(values[0].shape[1] == k for k, values in drawn),
            is_optional=each.default is not attrs.NOTHING,
        )
    if kind.fixed_k():  # Then a flag's draws look like those of a class, so only the first is one.
        for name in [name for name, column in found.items() if column.is_class][1:]:
            found[name] = found[name]._replace(is_class=False)
    return found


def _depends_on_k(kind: type[Problem]) -> bool:
    one, other = (_specimen(kind, k, 0).columns for k in _SIZES)
    is_same = all(np.array_equal(one[name], other[name]) for name in one)
    return not is_same or kind.possible_answers(_SIZES[0]) is not None


@cache
def _treats_classes_alike(kind: type[Problem]) -> bool:
    """Whether the least loss stays the same when the classes are numbered in another order."""
    problem = _specimen(kind, _SIZES[0], 0)
    if not isinstance(problem, Pointwise) or problem.k < 3:
        return True
    order, moved = np.array([1, 0, *np.roll(np.arange(2, problem.k), 1)]), {}
    for name, column in _columns(kind).items():
        if (values := getattr(problem, name)) is not None and (column.is_class or column.is_wide):
            moved[name] = order[values] if column.is_class else values[:, np.argsort(order)]
    cell = np.arange(len(problem)) // 3
    least = [
        each.mass @ each.loss(each.best(cell, cell[-1] + 1)[cell])
        for each in (problem, evolve(problem, **moved))
    ]
    return bool(np.isclose(least[0], least[1]))

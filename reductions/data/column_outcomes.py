"""The outcomes of any kind that says nothing of them, worked out from its fields and its draws."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache
from itertools import takewhile
from string import digits
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import attrs
import numpy as np
from attrs import evolve, field, frozen

from reductions.core import (
    Array,
    Distribution,
    Features,
    InputError,
    Pointwise,
    Predictor,
    Problem,
    Query,
    Reduction,
    RowError,
    dense,
    is_frame,
)
from reductions.core.checks import numbers, require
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
    places_of,
    positions,
    require_choice,
    with_more,
)
from reductions.data.masks import spelled_list
from reductions.data.messages import listed
from reductions.data.outcomes import Outcomes, keys_of, losses_of, one_label_a_row
from reductions.data.summaries import First, Sums

if TYPE_CHECKING:
    from reductions.data.dataset import Dataset

_SIZES = 5, 7
_COMMON_FIELDS = attrs.fields_dict(cast(Any, Problem))
_MOST_LEVELS = 1000


class _Column(NamedTuple):
    """One of a kind's columns, as its draws show it."""

    dtype: Any
    ndim: int
    is_class: bool = False
    """Whether each entry is one of the ``k`` classes."""
    is_wide: bool = False
    """Whether it has an entry for each class."""
    is_optional: bool = False


@frozen(eq=False, kw_only=True)
class ColumnOutcomes(Outcomes):
    """``y`` is a dict or a frame of the kind's columns or, if it has only one, that column.

    A column whose draws run from 0 to ``k − 1`` holds classes. They are numbered in sorted order,
    or in that of the setting ``classes``. If order matters, numbers stand for themselves. A column
    with ``k`` entries a row may be a frame, whose columns then name the classes.

    Args:
        parts: For each column of vectors, what the first rows called its entries.
    """

    options = "outcome", "label", "target", "costs", "weight"

    parts: Mapping[str, Array] = field(factory=dict)

    def parameters(self) -> Sequence[str]:
        return *super().parameters(), *_settings(self.kind)

    def given(self, settings: Mapping[str, Any], chain: Reduction[Any, Any] | None) -> Self | None:
        own = {
            n: _parameter(self.kind, n, v) for n, v in settings.items() if n in _settings(self.kind)
        }
        return super().given({**settings, **own}, chain)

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
        return {
            n: _checked(y[n], n, columns[n]) if n in columns else _parameter(self.kind, n, y[n])
            for n in given
        }

    def summary(self, X: Features, y: dict[str, Any]) -> Sums:
        columns = _columns(self.kind)
        found = Sums(settings=First({name: y[name] for name in y if name not in columns}))
        for name, column in columns.items():
            if name in y and column.is_class:
                found += Sums(labels=Occurring(distinct(y[name].ravel())))
            elif name in y and column.ndim == 2:
                found += Sums(parts=Sums({name: First(column_labels(y[name]))}))
        return found

    def learned(self, summary: Sums, classes: Any = None) -> Self:
        settings = {**({} if self.rows else summary["settings"].value), **self.settings}
        if classes is not None and not (len(self.classes) or _treats_classes_alike(self.kind)):
            settings.setdefault("classes", as_labels(classes, "a class"))
        k, stated = self.kind.fixed_k() or settings.get("k"), settings.get("classes")
        parts = {name: first.value for name, first in summary.get("parts", {}).items()}
        labels = summary["labels"].labels if "labels" in summary else np.zeros(0)
        if stated is not None:
            if len(found := as_labels(stated, "a class")) > 1:
                require_choice(found, "class")
        elif wide := [names for name, names in parts.items() if _columns(self.kind)[name].is_wide]:
            found = self.classes if len(self.classes) else _named_by_columns(wide, labels)
        elif len(labels):
            found = self._numbered(with_more(self.classes, classes, labels), k)
        elif k is None and _depends_on_k(self.kind):
            raise InputError(f"give k= (--set k=NUMBER): {self.kind.kind} data do not show it")
        else:
            found = np.arange(k or 1)
        limits.check(len(found), limits.ACTIONS, "actions or classes", "y")
        if k is not None and len(found) != k:
            names = listed([*map(str, found)])
            raise InputError(f"k is {k}, but y has {len(found):,}: {names}; name them in classes=")
        parts |= self.parts
        return evolve(super().learned(summary), classes=found, settings=settings, parts=parts)

    def _numbered(self, labels: Array, k: int | None) -> Array:
        """The classes, given the labels that occur."""
        values, are_alike = [*map(identity, labels.tolist())], _treats_classes_alike(self.kind)
        if all(isinstance(v, int | float) and abs(v) < 2**63 and v == int(v) for v in values):
            numbers = np.sort(np.array(values, dtype=np.int64))
            # Labels such as years, or those from 1, are names, and not places among the classes.
            is_near = numbers[-1] < (k or 2 * len(numbers) + (10 if are_alike else _MOST_LEVELS))
            are_names = are_alike and not k and _answers_classes(self.kind)
            is_near &= numbers[0] == 0 if are_names else numbers[0] >= 0
            if is_near or (k is not None and len(numbers) != k):
                return np.arange(k or numbers[-1] + 1)
            is_run = (np.diff(numbers) == 1).all() and _count_of_choices(self.kind, _SIZES[0])
            if are_alike or is_run or k:
                return numbers
        if not are_alike:
            raise InputError(
                f"the order of the classes matters in a {self.kind.kind} problem, so list "
                f"{listed([*map(str, labels)])} in order, in classes= (--set classes=A,B,C); or, "
                "if they are amounts from 0 to k − 1, give k= (--set k=NUMBER)"
            )
        return labels

    def doubts(self) -> Iterator[str]:
        yield from super().doubts()
        yield from self._about_count(len(self.classes)) if self.classes.dtype.kind in "OU" else ()

    def problem(self, X: Features, y: dict[str, Any], seed: int = 0) -> Problem:
        columns = {n: v for n, v in self.settings.items() if n not in ("k", "classes")}
        for name, column in _columns(self.kind).items():
            if name not in y:
                continue
            if column.is_class:
                places = [self._places(each, name) for each in _entries(y[name])]
                columns[name] = np.column_stack(places).reshape(y[name].shape)
            elif column.ndim == 2:
                columns[name] = np.asarray(self._in_order(y[name], name, column.is_wide))
            else:
                columns[name] = y[name]
        for name in y.keys() - _columns(self.kind).keys():
            if y[name] != (own := columns.get(name, _default(self.kind, name))):
                raise InputError(f"{name} is {y[name]!r} in y, but the model has {own!r}")
        return self.kind.from_sample(X, **columns, **self._sized())

    def _places(self, labels: Array, name: str) -> Array:
        try:
            return positions(labels, self.classes, name)
        except RowError as error:
            advice = "; give training all the classes in classes=, or their number in k= (--set)"
            raise RowError(error.cause + advice, error.row) from None

    def identifying(self, y: dict[str, Any]) -> Sequence[Array]:
        return [y[n] for n, c in _columns(self.kind).items() if c.ndim == 1 and not c.is_optional]

    def named_in(self, y: dict[str, Any]) -> Array:
        own = (y[n].ravel() for n, c in _columns(self.kind).items() if c.is_class and n in y)
        return with_more(np.zeros(0), *own)

    def measures(self, predictor: Predictor, X: Features, y: Any) -> dict[str, Array]:
        # A class that training never met is one more that the model never answers.
        classes, k = self.classes, len(self.classes)
        if _may_grow(self.kind) and not self.settings.keys() & {"k", "classes"}:
            classes = with_more(classes, self.named_in(y), ordered=False)
        if len(classes) > k and not _treats_classes_alike(self.kind):
            classes = self._numbered(classes, None)
        if len(classes) <= k or not np.array_equal(places_of(self.classes, classes), range(k)):
            return super().measures(predictor, X, y)
        problem = evolve(self, classes=classes).judged(predictor, X, y)
        return losses_of(problem, _past(self.answers(predictor, problem.query), k, len(classes)))

    def _in_order(self, table: Any, name: str, is_wide: bool) -> Any:
        """Its entries are matched to the classes by name, or else stand as in the first rows."""
        own = column_labels(table)
        if (
            is_wide
            and is_frame(table)
            and _are_among(names := _matched(own, self.classes), self.classes)
        ):
            table = Matrix(names, table.values)
        elif not is_wide or (places_of(own, self.classes) < 0).all():
            table = np.asarray(in_column_order(table, self.parts.get(name, own), name))
        return in_column_order(table, self.classes, name) if is_wide else table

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
        is_only = column.is_class and column.ndim == 1 and not others
        return name if is_only and _treats_classes_alike(self.kind) else None

    @property
    def choices(self) -> Array:
        k = len(self.classes)
        return (
            self._with_others(count) if (count := _count_of_choices(self.kind, k)) else np.zeros(0)
        )

    def _with_others(self, count: int) -> Array:
        """Names for so many answers, of which the first are the classes."""
        if count == (k := len(self.classes)):
            return self.classes
        if _are_numbered(self.classes):
            return np.arange(count)
        others = ["(none)", *(f"(none {i})" for i in range(2, count - k + 1))]
        return as_labels([*self.classes.tolist(), *others], "a class")

    def labels(self, query: Query, answers: Array) -> Any:
        if len(self.choices) or _are_numbered(self.classes) or not _answers_classes(self.kind):
            return super().labels(query, answers)
        places = np.where(answers < 0, len(self.classes) - 1 - answers, answers)  # −1 may decline.
        names = self._with_others(max(len(self.classes), places.max(initial=0) + 1))
        every = answers_of(self.kind, _SIZES[0])  # The type must not depend on these rows.
        has_others = every is not None and not np.isin(every, range(_SIZES[0])).all()
        return (names.astype(object) if has_others else names)[places]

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

    def optional_columns(self, options: Mapping[str, Any]) -> list[str]:
        return [name for name in _columns(self.kind) if name not in self._named(options)]

    def _named(self, options: Mapping[str, Any]) -> dict[str, list[str]]:
        """A table's columns for each of the kind's. By default they have the kind's own names."""
        columns, named = _columns(self.kind), dict[str, list[str]]()
        items = []  # A usual option names the field that is so called, or else the only one.
        for option in ("label", "target", "costs"):
            own = options.get(option, ())
            start = f"{option}=" * (option in columns or len(columns) > 1)
            items += [start + each for each in ([own] if isinstance(own, str) else own)]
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
        present = {n: [n] for n in self.optional_columns(options) if data.has_outcome(n)}
        for name, named in (self._named(options) | present).items():
            if (column := _columns(self.kind)[name]).ndim == 2:
                y[name] = _vectors_in(data, named, column)
            elif len(named) > 1:
                raise InputError(f"{name!r} is one column, not {listed(named)}.")
            else:
                y[name] = (data.classes if column.is_class else data.numbers)(named[0])
        return y


def _vectors_in(data: Dataset, named: list[str], column: _Column) -> Any:
    """From several columns, or from one of lists, which may be spelled out."""
    entries = data.entries(named[0]) if len(named) == 1 else named
    if not entries and spelled_list(data.text(named[0])[0]):
        return data.text(named[0])
    if column.is_class:
        return np.column_stack([*map(data.classes, entries or named)])
    return data.matrix(named)


def _parts(y: Any, name: str) -> list[Any]:
    """A frame's column of that name, or those such as ``name.0`` or ``name_a``."""
    keys = keys_of(y)
    inner = [key for key in keys if re.fullmatch(rf"{re.escape(name)}[._]?.+", str(key))]
    return [name] if name in keys else inner * (len(inner) > 1)


def _in_frame(y: Any, name: str) -> Any:
    parts = _parts(y, name)
    return y[name] if parts == [name] else y[parts]


def _are_numbered(labels: Array) -> bool:
    return bool(np.array_equal(labels, range(len(labels))))


def _are_among(labels: Array, known: Array) -> bool:
    return bool((places_of(labels, known) >= 0).all())


def _shared_start(texts: list[str]) -> str:
    letters = takewhile(lambda each: len({*each}) == 1, zip(*texts, strict=False))
    return "".join(each[0] for each in letters)


def _stems(names: Array) -> Array:
    """Without the words that all start or end with, as in ``p_cat``, ``cat_price`` or ``p0``."""
    texts = [*map(str, names)]
    start = _shared_start(texts).rstrip(digits)
    if not all(text.removeprefix(start).isdecimal() for text in texts):
        start = re.sub(r"[^._ -]*$", "", start)
    end = re.sub(r"[^._ -]*$", "", _shared_start([t[::-1] for t in texts]))[::-1]
    return as_labels([t.removeprefix(start).removesuffix(end) for t in texts], "a column name")


def _matched(names: Array, known: Array) -> Array:
    """The ``names``, or their `_stems` if only those are ``known``."""
    return (
        names if _are_among(names, known) or not _are_among(_stems(names), known) else _stems(names)
    )


def _named_by_columns(wide: list[Array], labels: Array) -> Array:
    """The classes, given the names in each field with an entry for each, and any ``labels``."""
    first, *others = [names for names in wide if not _are_numbered(names)] or wide
    for names in (first, _stems(first)):
        is_met = not len(labels) or (places_of(labels, names) >= 0).any()
        if is_met and all(_are_among(_matched(each, names), names) for each in others):
            return names
    raise InputError(
        f"the columns {listed([*map(str, first)])} do not name the classes that the rest of y has; "
        "name each after its class, or list those in order in classes= (--set classes=A,B,C)"
    )


def _checked(values: Any, name: str, column: _Column) -> Any:
    if column.is_class and column.ndim == 1:
        return one_label_a_row(values, name)
    labels = None if has_unnamed_columns(values) else column_labels(values)
    if labels is not None and all(str(each).startswith(f"{name}.") for each in labels):
        labels = np.array([each.removeprefix(f"{name}.") for each in labels], object)
        labels = None if labels.tolist() == [*map(str, range(len(labels)))] else labels
    if column.ndim == 2 and getattr(values, "ndim", 2) == 1:  # A list in each cell.
        read = str if column.is_class else identity
        values = [[*map(read, own)] if (own := spelled_list(each)) else each for each in values]
    if column.is_class:
        if (table := np.asarray(values, object)).ndim != 2:
            raise InputError(f"{name} needs the same number of classes for each row")
        return np.column_stack([as_labels(each, name) for each in table.T])
    found = numbers(values if is_frame(values) or isinstance(values, list) else dense(values), name)
    if found.ndim != column.ndim:
        entry = "a number" if column.ndim == 1 else "a list of numbers"
        raise InputError(f"{name} needs {entry} for each row, but its shape is {found.shape}")
    typed = found.astype(column.dtype)
    rule = (
        f"it must be {'0 or 1' if column.dtype == bool else 'a whole number'}, as the kind draws it"
    )
    require(typed == found, found, name, rule, labels)
    return typed if labels is None else Matrix(labels, typed)


def _entries(column: Array) -> Array:
    return column.reshape(len(column), -1).T


def _parameter(kind: type[Problem], name: str, value: Any) -> Any:
    """Its value, which is of the sort that its default is. A frame repeats it in every row."""
    default = _default(kind, name)
    if not isinstance(default, int | float | str):
        return value
    if np.ndim(value) and len(values := np.asarray(value)):
        require(values == values[0], values, name, "it must be the same in every row")
        [value] = values[:1].tolist()
    if isinstance(default, str):
        return str(value)
    with suppress(TypeError, ValueError, ZeroDivisionError):
        number = Fraction(str(identity(value))) if isinstance(value, str) else value
        if (number := float(number)) in (0, 1) and isinstance(default, bool):
            return bool(number)
        if number == number and not isinstance(default, bool):
            return int(number) if isinstance(default, int) and number.is_integer() else number
    sort = "true or false" if isinstance(default, bool) else "a number"
    raise InputError(f"{name} must be {sort}, not {value!r}")


def _default(kind: type[Problem], name: str) -> Any:
    return attrs.fields_dict(kind)[name].default


def _own_fields(kind: type[Problem]) -> list[Any]:
    return [each for each in attrs.fields(kind) if each.name not in _COMMON_FIELDS]


def _settings(kind: type[Problem]) -> list[str]:
    own = _own_fields(kind)
    return [f.name for f in own if f.metadata or isinstance(f.default, int | float | str)]


def _drawn(kind: type[Problem], k: int, seed: int) -> Problem:
    context, k = np.arange(60) % 3, kind.fixed_k() or k
    drawn = kind.draw(context, k, np.random.default_rng(seed))
    return kind.from_distribution(Distribution(context, k=k, **drawn))


def _specimen(kind: type[Problem], k: int, seed: int) -> Problem:
    problem = _drawn(kind, k, seed)
    return evolve(problem, k=k) if _has_own_width(kind) else problem


@cache
def _has_own_width(kind: type[Problem]) -> bool:
    """Whether its vectors have a fixed length that is not ``k``, such as three votes a row."""
    one, other = (_drawn(kind, k, 0) for k in _SIZES)
    if kind.fixed_k() or one.k != other.k:
        return False
    if not _are_equal(one, other):
        return True
    if isinstance(one, Pointwise) and (answers := kind.possible_answers(one.k + 2)) is not None:
        with suppress(IndexError, ValueError):
            return bool(evolve(one, k=one.k + 2).losses(answers).size)
    return False


def _are_equal(one: Problem, other: Problem) -> bool:
    return all(np.array_equal(values, other.columns[name]) for name, values in one.columns.items())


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
        is_wide = ndim == 2 and all(values[0].shape[1] == k for k, values in drawn)
        may_be_class = ndim == 1 or not (is_wide or kind.fixed_k())
        found[each.name] = _Column(
            dtype if dtype.kind in "biu" else np.dtype(float),
            ndim,
            is_class=may_be_class
            and dtype.kind in "iu"
            and all(s == (s[0], 0, s[0] - 1) for s in spans),
            is_wide=is_wide,
            is_optional=each.default is not attrs.NOTHING,
        )
    if kind.fixed_k():  # Then a flag's draws look like those of a class, so only the first is one.
        for name in [name for name, column in found.items() if column.is_class][1:]:
            found[name] = found[name]._replace(is_class=False)
    return found


def _depends_on_k(kind: type[Problem]) -> bool:
    is_same = _are_equal(*(_specimen(kind, k, 0) for k in _SIZES))
    return not is_same or kind.possible_answers(_SIZES[0]) is not None


def _count_of_choices(kind: type[Problem], k: int) -> int:
    """How many answers there are, if they are the ``k`` classes and perhaps a few more."""
    known = answers_of(kind, k) if k > 1 else None
    if known is None or len(known) < k or not _are_numbered(known):
        return 0
    return len(known) if len(known) <= k + 1 or _answers_classes(kind) else 0


def _renumbered(problem: Pointwise) -> tuple[Pointwise, Array]:
    """The problem with its classes in another order, and each one's new number."""
    order, moved = np.array([1, 0, *np.roll(np.arange(2, problem.k), 1)]), {}
    for name, column in _columns(type(problem)).items():
        if (values := getattr(problem, name)) is not None and (column.is_class or column.is_wide):
            moved[name] = order[values] if column.is_class else values[:, np.argsort(order)]
    return evolve(problem, **moved), order


def _best_in_threes(problem: Pointwise) -> Array:
    cell = np.arange(len(problem)) // 3
    return np.asarray(problem.best(cell, cell[-1] + 1)[cell])


@cache
def _treats_classes_alike(kind: type[Problem]) -> bool:
    """Whether the least loss stays the same when the classes are numbered in another order."""
    problem = _specimen(kind, _SIZES[0], 0)
    if not isinstance(problem, Pointwise) or problem.k < 3:
        return True
    one, other = (e.mass @ e.loss(_best_in_threes(e)) for e in (problem, _renumbered(problem)[0]))
    return bool(np.isclose(one, other))


@cache
def _answers_classes(kind: type[Problem]) -> bool:
    """Whether an answer is made of classes, as a shortlist is, and so is renumbered with them."""
    problem = _specimen(kind, _SIZES[0], 0)
    if not isinstance(problem, Pointwise) or problem.k < 2:
        return False
    answers, (moved, order) = _best_in_threes(problem), _renumbered(problem)
    if answers.dtype.kind not in "iu":
        return False
    is_class = (answers >= 0) & (answers < problem.k)
    renumbered = np.where(is_class, order[answers * is_class], answers)
    follows, stays = (
        np.allclose(problem.loss(answers), moved.loss(a)) for a in (renumbered, answers)
    )
    return follows and not stays


def _past(answers: Array, k: int, more: int) -> Array:
    """The answers for ``more`` classes than ``k``. Any that follow the classes still do."""
    return answers + (more - k) * (answers >= k) if answers.dtype.kind in "iu" else answers


@cache
def _may_grow(kind: type[Problem]) -> bool:
    """Whether an answer keeps its loss when there is one more class."""
    problem, k = _specimen(kind, _SIZES[0], 0), _SIZES[0]
    if kind.fixed_k() or any(column.is_wide for column in _columns(kind).values()):
        return False
    with suppress(IndexError, ValueError):
        if isinstance(problem, Pointwise):
            answers = _best_in_threes(problem)
            if answers.ndim == 1 or _answers_classes(kind):
                wider = evolve(problem, k=k + 1).loss(_past(answers, k, k + 1))
                return bool(np.allclose(problem.loss(answers), wider))
    return False

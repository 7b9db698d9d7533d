"""What reading the training rows decided, kept so that later rows are read the same way."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Literal, TypeAlias, get_args

import attrs
from attrs.validators import deep_iterable, in_, instance_of, optional

from reductions.core import InputError
from reductions.data.messages import ColumnNames, folded, listed
from reductions.data.numerals import Mark
from reductions.data.pseudonyms import disguised

LabelKind: TypeAlias = Literal["feedback", "costs", "classes", "label_sets", "slates"]
"""The sorts of label that VW and svmlight files have."""

_NAMES = deep_iterable(instance_of(str))
_FIELDS = {"text": "text", "free text": "free_text", "date": "dates", "duration": "durations"}


def _tuple(names: Iterable[str]) -> tuple[str, ...]:
    if isinstance(names, str):
        raise TypeError("expected several names, not one string")
    return tuple(names)


def _several(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _pairs(units: Any) -> tuple[tuple[str, str], ...]:
    return tuple(dict(units).items())


@attrs.frozen
class Schema:
    """The features of a model, and how to read them.

    Attributes:
        features: The columns of a table, or the vocabulary of a sparse file, in order.
        layout: ``"table"`` for a data frame; ``"sparse"`` or ``"dense"`` for a matrix.
        text: The features of a table that are categories. Those named nowhere are numbers.
        decimal: The decimal mark of a table, if it showed one.
        labels: The kind of label in a VW or svmlight file.
        label_names: The actions, classes or labels that occurred in that file.
        free_text: The features that count word by word.
        dates: The features that are dates, with or without a time.
        durations: The features that are lengths of time.
        units: Pairs of a number feature and its unit, such as ``("price", "$")``.
        day_first: Whether dates such as 01/02/2024 had the day first, if any showed it.
        delimiter: That of a CSV file. A later one with another may be from another locale.
        typed: False if the types are unknown, so that the first rows that are read decide them.
        blank: The columns that have had no values yet. The first values make each a typed feature.
        categories: Those of ``text`` that were stated to be so, and never become free text.
        outcome_units: As ``units``, for outcome columns.
        has_separators: Whether lists of tags had more than blanks between their names.
        common: The features of a sparse file that many rows had. A model file names no others.
        actions: The schema of the candidates' own features, if rows offer candidates.
    """

    features: tuple[str, ...] = attrs.field(converter=_tuple, validator=_NAMES)
    layout: str = attrs.field(default="table", validator=in_(("table", "sparse", "dense")))
    text: tuple[str, ...] = attrs.field(default=(), converter=_tuple, validator=_NAMES)
    decimal: Mark | None = attrs.field(default=None, validator=in_((None, ".", ",")))
    labels: LabelKind | None = attrs.field(
        default=None, validator=in_((None, *get_args(LabelKind)))
    )
    label_names: tuple[str, ...] = attrs.field(default=(), converter=_tuple, validator=_NAMES)
    free_text: tuple[str, ...] = attrs.field(default=(), converter=_tuple, validator=_NAMES)
    dates: tuple[str, ...] = attrs.field(default=(), converter=_tuple, validator=_NAMES)
    durations: tuple[str, ...] = attrs.field(default=(), converter=_tuple, validator=_NAMES)
    units: tuple[tuple[str, str], ...] = attrs.field(
        default=(), converter=_pairs, validator=deep_iterable(_NAMES)
    )
    day_first: bool | None = attrs.field(default=None, validator=in_((None, True, False)))
    delimiter: str | None = attrs.field(default=None, validator=optional(instance_of(str)))
    typed: bool = attrs.field(default=True, validator=instance_of(bool))
    actions: Schema | None = None
    blank: tuple[str, ...] = attrs.field(default=(), converter=_tuple, validator=_NAMES)
    categories: tuple[str, ...] = attrs.field(default=(), converter=_tuple, validator=_NAMES)
    outcome_units: tuple[tuple[str, str], ...] = attrs.field(
        default=(), converter=_pairs, validator=deep_iterable(_NAMES)
    )
    has_separators: bool = attrs.field(default=False, validator=instance_of(bool))
    common: tuple[str, ...] | None = attrs.field(
        default=None, converter=attrs.converters.optional(_tuple), eq=False, repr=False
    )

    def without_rows(self) -> Schema:
        """The schema as a model file holds it, with digests for the names of rare features."""
        return attrs.evolve(self, features=disguised(self.features, self.common))

    def with_types(self, types: Mapping[str, str]) -> Schema:
        """The schema with these `types` for some features. Those that it lacks come last."""
        types, blank = self.types | dict(types), [name for name in self.blank if name not in types]
        fields = {f: [name for name in types if types[name] == kind] for kind, f in _FIELDS.items()}
        return attrs.evolve(self, features=tuple(types), blank=blank, **fields)  # type: ignore[arg-type]

    @property
    def types(self) -> dict[str, str]:
        """By feature: ``"number"``, ``"text"``, ``"free text"``, ``"date"`` or ``"duration"``."""
        named = {name: kind for kind, field in _FIELDS.items() for name in getattr(self, field)}
        return {name: named.get(name, "number") for name in self.features}

    def to_json(self) -> dict[str, Any]:
        """Plain lists and strings, ready for `json.dumps`."""
        fields = attrs.asdict(self, recurse=False).items()
        plain = {name: list(value) if isinstance(value, tuple) else value for name, value in fields}
        nested = {"actions": self.actions.to_json()} if self.actions else {}
        del plain["actions"]
        return (
            plain | {"units": dict(self.units), "outcome_units": dict(self.outcome_units)} | nested
        )

    @classmethod
    def from_json(cls, fields: Any) -> Schema:
        """The schema whose ``fields`` `to_json` gave."""
        try:
            actions = cls.from_json(fields["actions"]) if "actions" in fields else None
            return cls(**{**fields, "actions": actions})
        except (TypeError, ValueError) as error:
            raise InputError("The saved schema is damaged, or from a later version.") from error


@attrs.frozen
class Request:
    """What the caller wants of some rows: the arguments of `read`, and a few more for the shell.

    Attributes:
        grows: Whether features that the ``schema`` lacks join it, within ``features`` and
            ``ignore``. Otherwise they are left out.
        choices: A column whose values are to be the schema's ``label_names``.
        is_implied: Whether nobody named the ``outcomes``, so that a file may carry its own instead.
        watched: Columns to read if the rows have them.
        optional: Those of them that are then outcomes, unless ``features`` names them.
        tags: A column of lists, which decides the schema's ``has_separators``.
    """

    outcomes: tuple[str, ...] = attrs.field(default=(), converter=_several)
    features: tuple[str, ...] | None = attrs.field(
        default=None, converter=attrs.converters.optional(_several)
    )
    ignore: tuple[str, ...] = attrs.field(default=(), converter=_several)
    text: tuple[str, ...] = attrs.field(default=(), converter=_several)
    labels: LabelKind | None = None
    schema: Schema | None = None
    grows: bool = False
    choices: str | None = None
    is_implied: bool = False
    watched: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    tags: str | None = None

    def among(self, columns: Iterable[str]) -> Request:
        """The request for rows that have these ``columns``."""
        names = ColumnNames(dict.fromkeys(columns), "")
        features = *(self.features or ()), *(self.schema.features if self.schema else ())
        found = (n for n in self.optional if (n in names or names.inside(n)) and n not in features)
        return attrs.evolve(self, outcomes=(*self.outcomes, *found))

    @property
    def named(self) -> tuple[str, ...]:
        known = self.schema.features if self.schema else ()
        return *self.outcomes, *(self.features or ()), *self.ignore, *self.text, *known

    @property
    def takes_others(self) -> bool:
        """Whether columns that nothing names are features."""
        return self.features is None and (self.grows or not self.schema)

    def uses(self, column: str) -> bool:
        """Whether anything is wanted of a column, which may be nested."""
        if self.takes_others:
            return folded(column) not in map(folded, self.ignore)
        name = folded(column)
        return name in self._wanted or name.partition(".")[0] in self._wanted

    @cached_property
    def _wanted(self) -> set[str]:
        """The wanted columns, and those that they are nested in."""
        known = (*self.schema.features, *self.schema.blank) if self.schema else ()
        names = (*self.outcomes, *(self.features or ()), *known, *self.watched)
        paths = [folded(name).split(".") for name in names]
        return {".".join(path[: end + 1]) for path in paths for end in range(len(path))}

    def check(self, is_table: bool, file: str) -> None:
        """Refuse what was asked of a table if the file is sparse, and the other way round."""
        if self.schema and is_table and self.schema.layout != "table":
            raise InputError(f"{file} is a table, but training used a VW or svmlight file.")
        if self.schema and not is_table and self.schema.layout == "table":
            raise InputError(f"{file} has sparse features, but training used a table.")
        if is_table and self.labels:
            raise InputError(f"{file} is a table: name its outcome columns, not a kind of label.")
        if not is_table and (columns := self.outcomes * (not self.is_implied) + self.text):
            raise InputError(f"{file} carries its own labels, and has no column {listed(columns)}.")

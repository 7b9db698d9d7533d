"""What reading a training file decided, kept so that later files are read the same way."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, get_args

import attrs
from attrs.validators import deep_iterable, in_, instance_of, optional

from reductions.core import InputError
from reductions.data.numerals import Mark
from reductions.data.targets import LabelKind

__all__ = ["Schema"]

_NAMES = deep_iterable(instance_of(str))
_FIELDS = {"text": "text", "free text": "free_text", "date": "dates", "duration": "durations"}


def _tuple(names: Iterable[str]) -> tuple[str, ...]:
    if isinstance(names, str):
        raise TypeError("expected several names, not one string")
    return tuple(names)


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

    @classmethod
    def of_types(cls, types: Mapping[str, str], **fields: Any) -> Schema:
        """The schema of a table that has these `types`, and perhaps further ``fields``."""
        for kind, field in _FIELDS.items():
            fields[field] = [name for name, its in types.items() if its == kind]
        return cls(tuple(types), **fields)

    @property
    def types(self) -> dict[str, str]:
        """By feature: ``"number"``, ``"text"``, ``"free text"``, ``"date"`` or ``"duration"``."""
        named = {name: kind for kind, field in _FIELDS.items() for name in getattr(self, field)}
        return dict.fromkeys(self.features, "number") | named

    def to_json(self) -> dict[str, Any]:
        """Plain lists and strings, ready for `json.dumps`."""
        fields = attrs.asdict(self, recurse=False).items()
        plain = {name: list(value) if isinstance(value, tuple) else value for name, value in fields}
        nested = {"actions": self.actions.to_json()} if self.actions else {}
        del plain["actions"]
        return plain | {"units": dict(self.units)} | nested

    @classmethod
    def from_json(cls, fields: Any) -> Schema:
        """The schema whose ``fields`` `to_json` gave."""
        try:
            actions = cls.from_json(fields["actions"]) if "actions" in fields else None
            return cls(**{**fields, "actions": actions})
        except (TypeError, ValueError) as error:
            raise InputError("The saved schema is damaged, or from a later version.") from error

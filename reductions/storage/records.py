"""Takes an object apart into named fields, and rebuilds it without calling its constructor."""

import dataclasses
from enum import Enum
from inspect import signature
from typing import Any

import attrs

from reductions.core import InputError

__all__ = ["fields_of", "rebuilt"]


def fields_of(record: Any) -> dict[str, Any]:
    if isinstance(record, Enum):
        return {"name": record.name}
    declared = {name: getattr(record, name) for name in _declared(type(record)) or ()}
    return declared if _is_closed(type(record)) else declared | vars(record)


def rebuilt(cls: Any, fields: dict[str, Any]) -> Any:
    """A field that the file lacks was added since, and takes its default."""
    if issubclass(cls, Enum):
        return cls[fields["name"]]
    names = _declared(cls)
    others = {name: value for name, value in fields.items() if name not in (names or ())}
    if others and _is_closed(cls):
        raise InputError(f"its {cls.__name__} has {[*others]}, which the installed version lacks")
    if issubclass(cls, tuple):
        return cls(**fields)
    if names is None:
        parameters = signature(cls).parameters.values()
        others = {p.name: p.default for p in parameters if p.default is not p.empty} | others
    record = object.__new__(cls)
    if others:
        vars(record).update(others)
    for name in names or ():
        object.__setattr__(record, name, fields[name] if name in fields else _default(record, name))
    return record


def _is_closed(cls: type) -> bool:
    """Whether the declared fields are all that an instance has."""
    return "__slots__" in vars(cls) and _declared(cls) is not None


def _declared(cls: Any) -> list[str] | None:
    """The fields of a class that declares them."""
    if attrs.has(cls):
        return [field.name for field in attrs.fields(cls)]
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    return list(cls._fields) if hasattr(cls, "_fields") else None


def _default(record: Any, name: str) -> Any:
    cls = type(record)
    if attrs.has(cls):
        default: Any = attrs.fields_dict(cls)[name].default
        if hasattr(default, "takes_self"):
            return default.factory(record) if default.takes_self else default.factory()
    else:
        field = cls.__dataclass_fields__[name]
        default = field.default_factory() if callable(field.default_factory) else field.default
    if default is attrs.NOTHING or default is dataclasses.MISSING:
        raise InputError(f"its {cls.__name__} lacks {name!r}, which the installed version needs")
    return default

"""A model as JSON, with its arrays and its scikit-learn objects set aside.

JSON's own values stand for themselves. Anything else is an object with one key, which names it:
``{"tuple": [1, 2]}``, ``{"array": 0}``, ``{"partial_label/OffsetTree": {"offset": 0.5}}``.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from attrs import define, field, frozen

from reductions.core import Array, InputError, Problem, Reduction
from reductions.model.kinds import outcomes_of
from reductions.model.model import Model
from reductions.storage.classes import Trust, is_record, name_of, resolve
from reductions.storage.migrations import FORMAT, migrated
from reductions.storage.records import fields_of, rebuilt
from reductions.storage.tags import TAGS
from reductions.storage.trees import check_indices, with_trees_as_arrays
from reductions.storage.values import FORMS, tag_of

__all__ = ["Packer", "Unpacker", "names_in"]


@frozen(eq=False)
class StoredEstimator:
    """One of the library's scikit-learn estimators as a file holds it, without that import."""

    tag: str
    fields: dict[str, Any]

    @property
    def model_(self) -> Any:
        return self.fields["model_"]


@define
class Packer:
    arrays: list[Array] = field(factory=list)
    foreign: list[object] = field(factory=list)
    """What only skops can store."""
    classes: dict[str, type] = field(factory=dict)
    _places: dict[int, int] = field(factory=dict)
    _is_default: bool = False
    """Whether the model's learner was left unnamed. Its statistics of few rows are then blurred."""

    def pack(self, value: Any) -> Any:
        cls = type(value)
        if value is None or cls in (bool, int, str) or (cls is float and math.isfinite(value)):
            return value
        if cls is list:
            return [self.pack(item) for item in value]
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return {"array": self._set_aside(value, self.arrays)}
        if isinstance(value, type) and issubclass(value, Problem):
            return {"kind": value.kind}
        if cls is StoredEstimator:
            return {value.tag: {key: self.pack(item) for key, item in value.fields.items()}}
        if tag := tag_of(value):
            return {tag: self.pack(FORMS[tag].parts(value))}
        if is_record(cls):
            name = name_of(cls)
            self.classes[name] = cls
            value = value.without_rows() if hasattr(cls, "without_rows") else value
            if isinstance(value, Model) and value.is_fitted:
                self._is_default = value.estimator is None and value.encoder_.measured is not None
            value = value.blurred() if self._is_default and hasattr(cls, "blurred") else value
            fields = _kept(with_trees_as_arrays(value))
            return {name: {key: self.pack(item) for key, item in fields.items()}}
        return {"skops": self._set_aside(value, self.foreign)}

    def _set_aside(self, value: Any, pile: list[Any]) -> int:
        if id(value) not in self._places:
            self._places[id(value)] = len(pile)
            pile.append(value)
        return self._places[id(value)]


def _kept(record: Any) -> dict[str, Any]:
    """Its fields, less any that predictions do without and that would tie the file to skops."""
    fields = fields_of(record)
    for each in getattr(record, "__attrs_attrs__", ()):
        if each.metadata.get("refitted"):
            (trial := Packer()).pack(fields[each.name])
            if trial.foreign or any("." in name for name in trial.classes):
                del fields[each.name]
    return fields


@define
class Unpacker:
    arrays: Sequence[Array]
    foreign: Sequence[object]
    trust: Trust
    format: int = FORMAT
    builds_estimators: bool = True
    """Otherwise each is a `StoredEstimator`."""
    _classes: dict[str, type] = field(factory=dict)

    def unpack(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.unpack(item) for item in node]
        if not isinstance(node, dict):
            return node
        [(name, content)] = node.items()
        if name in ("array", "skops"):
            return (self.arrays if name == "array" else self.foreign)[content]
        if name == "kind":
            return self._kind(content)
        if name in FORMS:
            return FORMS[name].build(self.unpack(content))
        if not isinstance(content, dict):
            raise InputError(f"it holds a {name!r}, which the installed version cannot read")
        fields = {key: self.unpack(item) for key, item in content.items()}
        name, fields = migrated(name, fields, self.format)
        if not self.builds_estimators and TAGS.get(name, "").startswith("estimators:"):
            return StoredEstimator(name, fields)
        if name not in self._classes:
            self._classes[name] = resolve(name, self.trust)
        record = rebuilt(self._classes[name], fields)
        check_indices(record)
        return record

    def _kind(self, name: str) -> type[Problem]:
        """A kind is known by its name: to the links that came before, or else to the registry."""
        links = [cls for cls in self._classes.values() if issubclass(cls, Reduction)]
        kinds = [kind for link in links for kind in link.kinds if kind.kind == name]
        return kinds[0] if kinds else outcomes_of(name).kind


def names_in(node: Any) -> Iterator[str]:
    """Every tag and class that a graph names."""
    if isinstance(node, dict):
        [(name, content)] = node.items()
        yield name
        has_fields = isinstance(content, dict) and not name.isidentifier()
        yield from names_in([*content.values()] if has_fields else content)
    elif isinstance(node, list):
        for item in node:
            yield from names_in(item)

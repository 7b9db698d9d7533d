"""Reaches inside pipelines and searches, and inside chains and oracles, which are frozen."""

from functools import reduce
from operator import matmul
from typing import Any

import attrs

from reductions.core import InputError
from reductions.plugins.learners import as_oracle
from reductions.registry.catalogue import suggestion


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """The transformers in front, and the estimator inside any pipelines and fitted searches."""
    if not hasattr(type(model), "fit"):  # A frame's columns would pass for attributes.
        return [], model
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_)
    if not hasattr(model, "steps"):
        return [], model
    before, final = unwrap(model.steps[-1][1])
    return [step for _, step in model.steps[:-1] if hasattr(step, "transform")] + before, final


def transformed(steps: list[Any], X: Any) -> Any:
    return reduce(lambda X, step: step.transform(X), steps, X)


def set_frozen_params(owner: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Apply the parameters that point into frozen values, and return those left to set."""
    on_links: dict[str, dict[str, Any]] = {}
    on_oracle, rest = {}, {}
    for name, value in params.items():
        head, _, path = name.partition("__")
        if head == "chain" and path:
            link, _, argument = path.partition("__")
            on_links.setdefault(link, {})[argument] = value
        elif head == "estimator" and path and not hasattr(owner.estimator, "set_params"):
            on_oracle[path] = value
        else:
            rest[name] = value
    if on_links:
        rest["chain"] = _with_links_changed(owner._chain(), on_links)
    if on_oracle:
        rest["estimator"] = _changed(as_oracle(owner.estimator or "linear"), on_oracle)
    return rest


def _with_links_changed(chain: Any, changes: dict[str, dict[str, Any]]) -> Any:
    links = list(chain.links)
    names = [type(link).__name__ for link in links]
    for name, arguments in changes.items():
        if names.count(name) != 1:
            hint = "it is there twice" if name in names else suggestion(name, names)
            raise InputError(f"cannot set a parameter of {name!r} in {chain}; {hint}")
        links[names.index(name)] = _changed(links[names.index(name)], arguments)
    return reduce(matmul, links)


def _changed(value: Any, arguments: dict[str, Any]) -> Any:
    known = [field.alias for field in getattr(value, "__attrs_attrs__", ()) if field.repr]
    for name in arguments:
        if name not in known:
            owner = type(value).__name__
            raise InputError(f"{owner} has no parameter {name!r}; {suggestion(name, known)}")
    return attrs.evolve(value, **arguments)

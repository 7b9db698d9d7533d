"""Checks for plugin authors: the laws that a reduction, code, explorer or learner must obey.

::

    @parametrize_with_checks(registered("my-package"))
    def test_plugin(check):
        check()
"""

from collections.abc import Callable, Iterable
from functools import partial
from inspect import isfunction
from types import ModuleType
from typing import Any

from reductions.core import CodingMatrix, Explorer, InputError, Problem, Reduction
from reductions.registry import installed
from reductions.registry.search import default_reductions
from reductions.testing import code_laws, explorer_laws, learner_laws, reduction_laws

__all__ = ["check", "checks_for", "parametrize_with_checks", "registered"]


def checks_for(subject: object) -> dict[str, Callable[[], None]]:
    """The laws that something must obey.

    Args:
        subject: A reduction, a coding matrix, an explorer, or a learner or its registered name.

    Returns:
        For each law, by name, a function that raises ``AssertionError`` if it is broken.
    """
    if isinstance(subject, type) and issubclass(subject, Problem):
        raise InputError("a kind is checked through a reduction that takes it")
    if isinstance(subject, type):
        raise InputError(f"checks need an instance: write {subject.__name__}()")
    if isinstance(subject, Reduction):
        return {
            f"{link}-{kind.kind}-{law.__name__}": partial(law, link, kind)
            for link in subject.links
            for kind in (*link.sources, *filter(link.target_for, installed().kinds.values()))
            for law in _laws_in(reduction_laws)
        }
    modules = {CodingMatrix: code_laws, Explorer: explorer_laws, object: learner_laws}
    laws = next(_laws_in(modules[base]) for base in modules if isinstance(subject, base))
    name = subject if isinstance(subject, str) else type(subject).__name__
    return {f"{name}-{law.__name__}": partial(law, subject) for law in laws}


def _laws_in(module: ModuleType) -> list[Callable[..., None]]:
    """Every public function that a module defines is a law. They run in that order."""
    own = (f for f in vars(module).values() if isfunction(f) and f.__module__ == module.__name__)
    return [function for function in own if not function.__name__.startswith("_")]


def check(subject: object) -> None:
    """Run every check of a ``subject``, raising ``AssertionError`` at the first broken law.

    Examples:
        >>> check("table")
    """
    for each in checks_for(subject).values():
        each()


def parametrize_with_checks(subjects: Iterable[object]) -> Any:
    """A pytest decorator that calls a test with each ``check`` of each of the ``subjects``."""
    import pytest

    checks = [item for subject in subjects for item in checks_for(subject).items()]
    return pytest.mark.parametrize("check", [pytest.param(c, id=name) for name, c in checks])


def registered(package: str) -> list[object]:
    """What an installed ``package`` registers: default reductions, codes, explorers, learners."""
    registry = installed()
    found: list[tuple[Any, str, object]] = [
        *((registry.reductions, type(link).__name__, link) for link in default_reductions()),
        *((registry.codes, name, code) for name, code in registry.codes.items()),
        *((registry.explorers, name, each) for name, each in registry.explorers.items()),
        *((registry.learners, name, name) for name in registry.learners),
    ]
    own = [subject for catalogue, name, subject in found if catalogue.package(name) == package]
    if not own:
        raise InputError("; ".join([f"{package!r} registers nothing to check", *registry.problems]))
    return own

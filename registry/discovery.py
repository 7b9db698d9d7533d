"""Loads plugins, one at a time, so that a broken one costs only itself."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from importlib.metadata import entry_points
from inspect import getmodule, isabstract
from typing import Any

import pluggy

from reductions.core import (
    CodingMatrix,
    Decoder,
    Explorer,
    FileFormat,
    Problem,
    Reduction,
    ReductionsWarning,
)
from reductions.registry import hooks
from reductions.registry.catalogue import Catalogue

_PACKAGE, _BUILT_IN = "learning-reductions", "reductions.plugins."
_SOLE_FAMILY = {name: name for name in ("explorers", "formats", "learners", "outcomes")}
_SOLE_FAMILY["portfolio"] = "learners"
"""The catalogues that only one built-in family fills."""
_WITHOUT_REDUCTIONS = "formats", "learners", "outcomes"


class Registry:
    """Everything that a set of plugins provides. A new one is empty; see ``installed``.

    Each attribute is a mapping by name. Looking up an unknown name raises an ``InputError`` that
    suggests the nearest one.

    Attributes:
        reductions: Reduction classes.
        kinds: The problem kinds that they take and make.
        outcomes: Functions that make what reads a kind's data and names its answers.
        codes: Coding matrices.
        decoders: Sparse decoders.
        designers: Functions that propose chains to ``rd.design``.
        explorers: What turns scores into probabilities.
        learners: Functions that make a base learner.
        formats: File formats.
    """

    def __init__(self) -> None:
        self.reductions: Catalogue[type[Reduction[Any, Any]]] = Catalogue("reduction")
        self.kinds: Catalogue[type[Problem]] = Catalogue("problem kind")
        self.outcomes: Catalogue[Callable[[], object]] = Catalogue("outcomes")
        self.codes: Catalogue[CodingMatrix] = Catalogue("code")
        self.decoders: Catalogue[Decoder] = Catalogue("decoder")
        self.designers: Catalogue[Callable[..., Any]] = Catalogue("designer")
        self.explorers: Catalogue[Explorer] = Catalogue("explorer")
        self.learners: Catalogue[Callable[[], object]] = Catalogue("learner")
        self.portfolio: Catalogue[Callable[[], object]] = Catalogue("portfolio member")
        self.formats: Catalogue[FileFormat] = Catalogue("file format")
        self._failures: list[str] = []
        self._plugins: list[object] = []

    @property
    def catalogues(self) -> dict[str, Catalogue[Any]]:
        """All the mappings, by the name of their attribute."""
        return {name: value for name, value in vars(self).items() if isinstance(value, Catalogue)}

    @property
    def problems(self) -> list[str]:
        """Plugins that failed to load, and names that two packages claim."""
        conflicts = [line for each in self.catalogues.values() for line in each.conflicts()]
        return self._failures + conflicts

    def load(self, package: str, name: str, importer: Callable[[], object]) -> None:
        """Add all that one plugin provides or, if any of it is broken, record why in ``problems``.

        Args:
            package: The name of the distribution that holds the plugin.
            name: The name of its entry point.
            importer: Returns the module or object that implements the hooks.
        """
        try:
            plugin = importer()
            entries = [] if plugin in self._plugins else list(self._entries(plugin))
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}"
            self._failures.append(f"plugin {name!r} of {package} failed to load: {cause}")
            return
        self._plugins.append(plugin)
        for catalogue, entry, value in entries:
            catalogue.add(entry, value, package, defines_it=_home(value) == _home(plugin))

    def _entries(self, plugin: object) -> Iterable[tuple[Catalogue[Any], str, Any]]:
        # A manager of its own tells whose result, or whose exception, is whose.
        manager = pluggy.PluginManager(hooks.PROJECT)
        manager.add_hookspecs(hooks)
        manager.register(plugin)
        manager.check_pending()
        if not manager.get_hookcallers(plugin):
            raise TypeError("it implements no hook; is @hookimpl missing?")
        for classes in manager.hook.register_reductions():
            for cls in classes:
                _check_reduction(cls)
                yield self.reductions, cls.__name__, cls
                for kind in [*cls.kinds, *cls.kinds.values()]:
                    yield self.kinds, kind.kind, kind
        named: list[tuple[Catalogue[Any], list[Mapping[str, Any]], Any]] = [
            (self.outcomes, manager.hook.register_outcomes(), Callable),
            (self.codes, manager.hook.register_codes(), CodingMatrix),
            (self.decoders, manager.hook.register_decoders(), Decoder),
            (self.designers, manager.hook.register_designers(), Callable),
            (self.explorers, manager.hook.register_explorers(), Explorer),
            (self.learners, manager.hook.register_learners(), Callable),
            (self.portfolio, manager.hook.register_portfolio(), Callable),
            (self.formats, manager.hook.register_formats(), FileFormat),
        ]
        for catalogue, results, expected in named:
            for name, value in (item for result in results for item in result.items()):
                if not isinstance(value, expected):
                    raise TypeError(f"the {catalogue.noun} {name!r} is no {expected.__name__}")
                yield catalogue, name, value


def _home(thing: object) -> str:
    """The top-level module in which a module, or a class or its instance, is defined."""
    return str(getattr(getmodule(thing), "__name__", "")).partition(".")[0]


def _check_reduction(cls: Any) -> None:
    if not (isinstance(cls, type) and issubclass(cls, Reduction) and cls.kinds):
        raise TypeError(f"{cls!r} is not a subclass of Reduction[Source, Target]")
    if isabstract(cls):
        raise TypeError(f"{cls.__name__} lacks {', '.join(sorted(cls.__abstractmethods__))}()")


@cache
def installed() -> Registry:
    """The registry of every installed plugin, the built-in ones included.

    It is built on the first call, which warns of any plugin that fails to load. A built-in family
    is imported only when something that it could provide is looked up.

    Examples:
        >>> installed().reductions["OffsetTree"].__name__
        'OffsetTree'
    """
    registry, others = Registry(), False
    entries = sorted(entry_points(group=hooks.PROJECT), key=lambda entry: entry.value)
    for entry in entries:
        if not entry.module.startswith(_BUILT_IN):
            package, others = entry.dist.name if entry.dist else entry.module, True
            registry.load(package, entry.name, entry.load)
            continue
        for name, catalogue in registry.catalogues.items():
            sole = _SOLE_FAMILY.get(name)
            if entry.name == sole or not (sole or entry.name in _WITHOUT_REDUCTIONS):
                catalogue.pending.append(partial(registry.load, _PACKAGE, entry.name, entry.load))
    for problem in registry.problems if others else ():
        warnings.warn(problem, ReductionsWarning, stacklevel=2)
    return registry

"""The names that classes have in a file, and the closed set in which a name is looked up.

The library's own class has a tag, such as ``partial_label/OffsetTree``, and a plugin's is
``its_package:Name``, so either can move between modules. Any other is ``its.module.Name``,
or ``file.py:Name``, and is imported only if the caller trusts it.
"""

import dataclasses
import pkgutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, cast

import attrs

from reductions.core import CodingMatrix, Decoder, InputError, Oracle, Predictor, Reduction
from reductions.registry import hooks
from reductions.registry.parsing import FILE_MODULE, module_at
from reductions.storage.tags import TAGS

Trust = dict[str, type | None]
"""What the caller trusts, by full name, with the class itself if that was given."""

_BASES = (CodingMatrix, Decoder, Enum, Oracle, Predictor, Reduction)
# Stored by its attributes, because its steps may be our estimators.
_PIPELINE = "sklearn.pipeline.Pipeline"
_ESTIMATOR = "reductions.estimators.base.ReductionEstimator"  # By name, as it needs scikit-learn.


def is_record(cls: type) -> bool:
    """Whether its instances are stored by their fields."""
    is_estimator = any(full_name(base) == _ESTIMATOR for base in cls.__mro__)
    if issubclass(cls, _BASES) or is_estimator or full_name(cls) == _PIPELINE:
        return True
    is_named_tuple = issubclass(cls, tuple) and hasattr(cls, "_fields")
    has_fields = attrs.has(cls) or dataclasses.is_dataclass(cls) or is_named_tuple
    return has_fields and not cls.__module__.startswith("sklearn.")


def full_name(cls: type) -> str:
    if cls.__module__.startswith(FILE_MODULE):
        return f"{Path(sys.modules[cls.__module__].__file__ or '').name}:{cls.__name__}"
    return f"{cls.__module__}.{cls.__qualname__}"


@cache
def _tag_of(cls: type) -> str:
    for tag, home in TAGS.items():
        if home.endswith(f":{cls.__name__}") and resolve(tag, {}) is cls:
            return tag
    raise InputError(f"it holds a {cls.__name__}, which is no part of a model file")


def name_of(cls: type) -> str:
    package = cls.__module__.partition(".")[0]
    if package == "reductions":
        return _tag_of(cls)
    at_top_level = getattr(sys.modules.get(cls.__module__), cls.__name__, None) is cls
    in_plugin = at_top_level and package in plugin_versions()
    return f"{package}:{cls.__name__}" if in_plugin else full_name(cls)


def resolve(name: str, trust: Trust) -> type:
    """The class that a file names. Only installed plugins and trusted names are ever imported."""
    if name in TAGS:
        return cast(type, pkgutil.resolve_name(f"reductions.{TAGS[name]}"))
    if "." in name:
        return _trusted_class(name, trust)
    package, is_plugin, short = name.partition(":")
    if is_plugin and package not in plugin_versions():
        raise InputError(f"it needs {short!r} from the plugin {package!r}, which is not installed")
    found = is_plugin and (_defined(short, package) or _defined(short, _imported_whole(package)))
    if not found:
        raise InputError(f"it needs the class {name!r}, which the installed version lacks")
    if len(found) > 1:
        raise InputError(f"several installed classes are named {name!r}")
    return found.pop()


def require_trust(names: Iterable[str], trusted: Iterable[str]) -> None:
    """Refuse, all at once, the full names that are not trusted."""
    known = {_PIPELINE, *trusted, *(Path(each).name for each in trusted)}
    asked = {name for name in names if "." in name and name not in known}
    if others := sorted({n.partition(":")[0] for n in asked if _in_file(n)[0] not in known}):
        raise InputError(
            f"it holds types that could run code. If you trust its source, pass trusted={others}, "
            f"or on the command line {' '.join(f'--trust {name}' for name in others)}"
        )


@cache
def plugin_versions() -> dict[str, str]:
    """The distribution and version of each installed plugin, by its top-level package."""
    return {
        package: f"{entry.dist.name} {entry.dist.version}" if entry.dist else package
        for entry in entry_points(group=hooks.PROJECT)
        if (package := entry.module.partition(".")[0]) != "reductions"
    }


def _trusted_class(name: str, trust: Trust) -> type:
    require_trust([name], trust)
    try:
        file, short = _in_file(name)
        paths = [Path(each) for each in trust if Path(each).name == file]
        cls: Any = trust.get(name) or (
            getattr(_module(name, paths[0]), short) if paths else pkgutil.resolve_name(name)
        )
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"it needs the class {name!r}, which cannot be imported") from error
    if not (isinstance(cls, type) and is_record(cls)):
        raise InputError(f"{name!r} is not a class that a model can hold")
    return cls


def _in_file(name: str) -> tuple[str, str]:
    """The file that defines a class, whether it was run or imported, and its own name."""
    if ":" in name:
        file, _, short = name.partition(":")
        return file, short
    *_, module, short = name.split(".")
    return f"{module}.py", short


def _module(name: str, path: Path) -> Any:
    """The file at ``path``. If the program has imported it, its own classes are the ones meant."""
    imported = sys.modules.get(name.rpartition(".")[0])
    is_same = Path(getattr(imported, "__file__", None) or "").resolve() == path.resolve()
    return imported if is_same else module_at(path)


def _defined(name: str, package: str) -> set[type]:
    """The storable classes of that name in the package's modules, as far as they are imported."""
    return {
        cls
        for path, module in list(sys.modules.items())
        if path.partition(".")[0] == package
        if isinstance(cls := vars(module).get(name), type) and cls.__module__ == path
        if is_record(cls)
    }


def _imported_whole(package: str) -> str:
    """A learner may import its predictors only when it trains, so a new process lacks them."""
    with suppress(ImportError):  # It needs an extra that this model may well not.
        for module in pkgutil.iter_modules(getattr(import_module(package), "__path__", ())):
            if module.name not in ("__main__", "conftest", "tests"):
                _imported_whole(f"{package}.{module.name}")
    return package

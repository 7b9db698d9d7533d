"""Every public name is in the reference, with a docstring whose examples run."""

import doctest
import inspect
import re
from functools import cache, cached_property
from importlib import import_module

import pytest
from pages import PUBLIC, source_modules

from reductions.core import IncrementalLink


def is_ours(thing):
    return getattr(thing, "__module__", "").partition(".")[0] == "reductions"


def own_docstring(thing):
    # A named tuple or a dataclass without one is given its signature.
    text = thing.__doc__ or ""
    return "" if text.startswith(f"{getattr(thing, '__name__', '')}(") else text


def gaps_in(name, function, docstring):
    """What the docstring lacks. It names a parameter in ``Args:``, or between backticks."""
    if not docstring:
        return [f"{name} has no docstring"]
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):  # A property, or an exception with the built-in constructor.
        return []
    quoted = re.findall(r"\w+", " ".join(re.findall(r"`+([^`]+)`+", docstring)))
    return [
        f"{name} does not describe {parameter}"
        for parameter in parameters
        if parameter not in ("self", "cls") and not parameter.startswith("_")
        if not re.search(rf"^\s*\**{parameter}:", docstring, re.MULTILINE)
        if parameter not in quoted
    ]


def gaps_in_class(cls):
    """Pairs of a module and a gap. Methods and constructor arguments may be described in a base."""
    bases = [base for base in cls.__mro__ if is_ours(base)]
    described = "\n".join(f"{base.__doc__}\n{base.__init__.__doc__}" for base in bases)
    for gap in gaps_in(cls.__name__, cls, own_docstring(cls) and described):
        yield cls.__module__, gap
    for base in bases:
        for name, member in vars(base).items():
            # scikit-learn puts methods of its own into its estimators' subclasses.
            if name.startswith("_") or re.fullmatch("set_.*_request", name):
                continue
            function = getattr(member, "__func__", getattr(member, "fn", member))
            if inspect.isfunction(function) or isinstance(member, property | cached_property):
                inherited = (getattr(each, name, None) for each in (*base.__mro__, IncrementalLink))
                documented = (each.__doc__ for each in inherited if each and each.__doc__)
                for gap in gaps_in(f"{base.__name__}.{name}", function, next(documented, "")):
                    yield base.__module__, gap


@cache
def documented_constants():
    """The names whose assignment is followed by a string, which the reference shows."""
    pattern = re.compile(r'^(\w+)(?:: [^=\n]+)? = .*\n(?:[ )\]}].*\n)*"""', re.MULTILINE)
    sources = (path.read_text(encoding="utf-8") for path in source_modules().values())
    return {name for source in sources for name in pattern.findall(source)}


def gaps_in_module(module):
    for name in module.__all__:
        thing = getattr(module, name)
        if inspect.ismodule(thing):
            continue
        if inspect.isclass(thing) and is_ours(thing):
            yield from gaps_in_class(thing)
        elif inspect.isroutine(thing) and "<locals>" not in thing.__qualname__:
            yield from ((thing.__module__, gap) for gap in gaps_in(name, thing, thing.__doc__))
        elif name not in documented_constants():
            yield module.__name__, f"{name} has no docstring"


@pytest.mark.parametrize("module", PUBLIC)
def test_public_names_are_documented(module):
    gaps = set(gaps_in_module(import_module(module)))
    missing = sorted(map(": ".join, gaps))
    assert not missing, "\n".join(missing)


def test_gaps_are_found():
    class Base:
        """Args:
        size: Described here.
        """

        def fit(self, X):
            """Learn from ``X``."""

    class Derived(Base):
        """The word depth, in passing, describes nothing."""

        def __init__(self, size, depth): ...
        def fit(self, X, y): ...
        @property
        def width(self): ...

    Base.__module__ = Derived.__module__ = "reductions.example"
    assert [gap for _, gap in gaps_in_class(Derived)] == [
        "Derived does not describe depth",
        "Derived.fit does not describe y",
        "Derived.width has no docstring",
    ]


def test_every_package_that_exports_names_is_in_the_reference():
    packages = [name for name, path in source_modules().items() if path.name == "__init__.py"]
    exporting = {
        package
        for package in packages
        for name in getattr(import_module(package), "__all__", ())
        if not name.startswith("register_")  # A plugin's hook.
    }
    assert exporting - set(PUBLIC) == set(), "add '::: module' to a page in docs/reference"


@pytest.mark.parametrize(
    "module", [name for name, path in source_modules().items() if b">>> " in path.read_bytes()]
)
@pytest.mark.slow
def test_docstring_examples(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(import_module(module), verbose=False)
    assert attempted
    assert not failed

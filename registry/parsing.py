"""Reads a chain from text. The text is parsed as Python syntax, but never run."""

import ast
import re
import sys
from functools import reduce
from inspect import isabstract, signature
from operator import matmul
from pathlib import Path
from traceback import extract_tb
from types import ModuleType
from typing import Any
from zlib import crc32

from reductions.core import ChainError, InputError, Reduction
from reductions.registry.catalogue import suggestion
from reductions.registry.discovery import installed

FILE_MODULE = "_reductions_file_"
"""How the name of a module starts, if `module_at` made it."""

_COMPOSE_OUTSIDE_QUOTES = re.compile(r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|∘""")
_IN_A_FILE = re.compile(
    r"""((?:^|[@∘])\s*+(?:[A-Z]\w*\(\s*(?:match\s*=\s*)?)?+)([^@∘'"]+?\.py):(\w+)"""
)
_SAVED = re.compile(r"""((?:^|[@∘])\s*+)([^@∘'"]+?\.chain)(?=\s*(?:[@∘]|$))""")


def chain(text: str | Reduction[Any, Any]) -> Reduction[Any, Any]:
    """Build a chain from text. The text is parsed, and never run as code.

    Args:
        text: Names of installed reductions, with ``∘`` or ``@`` between them and any arguments as
            Python literals. A reduction is returned as it is.

    Returns:
        The chain or, if the text names only one, that reduction.

    Raises:
        ChainError: If the text cannot be read, a name is unknown, or two links do not fit.

    Examples:
        >>> print(chain("OffsetTree(offset='mean') @ Costing"))
        OffsetTree(offset='mean') ∘ Costing
    """
    return _read(text, {})


def chain_with_files(text: str | Reduction[Any, Any]) -> Reduction[Any, Any]:
    """Like `chain`, but a link may be ``file.py:Class``. That runs the file.

    So it is only for text that the user has typed, and never for text from a saved file. A link may
    also be ``file.chain``, which holds a chain's text.
    """
    classes: dict[str, Any] = {}

    def load(match: re.Match[str]) -> str:
        classes[name := f"_{len(classes)}"] = _class_in(Path(match[2]).expanduser(), match[3])
        return match[1] + name

    def read(match: re.Match[str]) -> str:
        return match[1] + str(chain(Path(match[2]).expanduser().read_text("utf-8", "replace")))

    if isinstance(text, str):
        text = _SAVED.sub(read, _IN_A_FILE.sub(load, text))
    return _read(text, classes)


def module_at(path: Path) -> ModuleType:
    """The Python file at ``path``, which is run."""
    if not path.is_file():
        raise ChainError(f"there is no file {str(path)!r}")
    source = path.read_bytes()
    # Links from one file must share its kinds, so it is run again only if it has changed.
    key = f"{FILE_MODULE}{crc32(bytes(path.resolve()) + source):x}"
    if key not in sys.modules:
        module = sys.modules[key] = ModuleType(key)
        module.__file__ = str(path)
        sys.path.insert(0, folder := str(path.resolve().parent))
        try:
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            del sys.modules[key]
            lines = [f.lineno for f in extract_tb(error.__traceback__) if f.filename == str(path)]
            where = f"{path}, line {lines[-1]}" if lines else path
            raise ChainError(f"{where}: {type(error).__name__}: {error}") from error
        finally:
            sys.path.remove(folder)
    return sys.modules[key]


def _class_in(path: Path, name: str) -> Any:
    names = vars(module_at(path)).items()
    found = {n: c for n, c in names if isinstance(c, type) and issubclass(c, Reduction) and c.kinds}
    if name not in found:
        raise ChainError(f"{path} has no reduction named {name!r}; {suggestion(name, found)}")
    return found[name]


def _read(text: str | Reduction[Any, Any], classes: dict[str, Any]) -> Reduction[Any, Any]:
    if isinstance(text, Reduction):
        return text
    if not isinstance(text, str):
        hint = f"; write {text.__name__}()" if isinstance(text, type) else ""
        raise ChainError(f"a chain is text or reductions joined by @, not {text!r}{hint}")
    source = _COMPOSE_OUTSIDE_QUOTES.sub(lambda match: match[1] or "@", text)
    try:
        links = _links(ast.parse(source.strip().replace("\n", " "), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ChainError(
            f'cannot read the chain {text[:200]!r}; write it like "OffsetTree ∘ Costing"'
        ) from error
    return reduce(matmul, (_build(link, classes) for link in links))


def _links(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
        return _links(node.left) + _links(node.right)
    return [node]


def _build(node: ast.expr, classes: dict[str, Any]) -> Reduction[Any, Any]:
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    if not isinstance(call.func, ast.Name):
        text = ast.unparse(node)
        hint = "write file.py:Class" if text.endswith(".py") else "join links with ∘ or @"
        raise ChainError(f"{text!r} is not a reduction; {hint}")
    try:
        cls = classes.get(call.func.id) or installed().reductions[call.func.id]
    except InputError as error:
        raise ChainError(str(error)) from None
    if isabstract(cls):
        raise ChainError(f"{cls.__name__} lacks bound(); to claim nothing, let it return Bound()")
    name, parameters = cls.__name__, signature(cls).parameters
    keywords = {}
    for keyword in call.keywords:
        given = keyword.arg or "**"
        if given not in parameters:
            hint = suggestion(given, parameters) if parameters else "it takes none"
            raise ChainError(f"{name} has no argument {given!r}; {hint}")
        if given in keywords:
            raise ChainError(f"{name} is given {given!r} twice")
        keywords[given] = _argument(keyword.value, name, classes)
    try:
        return cls(*(_argument(value, name, classes) for value in call.args), **keywords)
    except TypeError as error:
        raise ChainError(f"{name}: {error}") from error


def _argument(node: ast.expr, link: str, classes: dict[str, Any]) -> Any:
    """A literal, or a reduction such as an operator's match."""
    name = getattr(getattr(node, "func", node), "id", None)
    if name in classes or name in installed().reductions:
        return _build(node, classes)
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        raise ChainError(
            f"{link}: {ast.unparse(node)!r} is not a literal; "
            "arguments are numbers, quoted text, True, False, None, or lists of those"
        ) from None

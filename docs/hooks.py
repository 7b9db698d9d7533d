"""What the site needs beyond mkdocs.yml: MkDocs hooks, and an extension for mkdocstrings."""

import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import griffe
import map_tables
from mkdocs.plugins import get_plugin_logger
from mkdocs.structure.files import File

import reductions

DOCS = Path(__file__).parent
README = DOCS.parent / "README.md"
log = get_plugin_logger("reference")


def on_config(config):
    """Take the navigation from the README's table of pages."""
    config.nav = [{"Home": "index.md"}]
    for purpose, links in re.findall(r"^\| (.+?) \| (.+) \|$", README.read_text("utf-8"), re.M):
        if pages := re.findall(r"\(docs/([\w-]+\.md)\)", links):
            config.nav.append({purpose: pages})
    reference = sorted(DOCS.glob("reference/*.md"), key=lambda p: (p.stem != "reductions", p))
    config.nav.append({"Reference": [f"reference/{page.name}" for page in reference]})


def on_files(files, config):
    """Make the README the home page."""
    home = README.read_text("utf-8").replace("](docs/", "](").replace("](CHANGE", "](../CHANGE")
    files.append(File.generated(config, "index.md", content=home))


def on_page_markdown(markdown, page, config, files):
    """Fill in the generated tables, and unlink files of the repository that the site lacks."""

    def unlinked(link):
        target = ((DOCS / page.file.src_uri).parent / link[2]).resolve()
        return link[1] if target.exists() and not target.is_relative_to(DOCS) else link[0]

    markdown = re.sub(r"\[([^]]+)\]\(([^)#]+)\)", unlinked, markdown)
    parts = {"<!-- top-level names -->": top_level_names, **map_tables.PARTS}
    for marker, generate in parts.items():
        if marker in markdown:
            markdown = markdown.replace(marker, generate())
    return markdown


def top_level_names():
    rows = ["| Name | Summary |", "|---|---|"]
    for name in sorted(reductions.__all__, key=str.lower):
        thing = getattr(reductions, name)
        home = thing.__module__ if hasattr(thing, "__name__") else "reductions.registry"
        summary = (inspect.getdoc(thing) or "").partition("\n")[0].replace("|", "&#124;")
        rows.append(f"| [`rd.{name}`][{home}.{name}] | {summary} |")
    return "\n".join(rows)


def on_page_content(html, page, config, files):
    """Warn of a documented class or function that its page does not show."""
    for module in map(import_module, re.findall(r"^::: (reductions\.\S+)", page.markdown, re.M)):
        for name in module.__all__:
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            if hasattr(thing, "__qualname__") and thing.__doc__ and f'id="{path}"' not in html:
                log.warning(f"{page.file.src_uri} does not show {path}")
    # In a table GitHub needs the bar in `a\|b` escaped, but Python-Markdown keeps the backslash.
    return re.sub(r"(?s)<td.*?</td>", lambda cell: cell[0].replace(r"\|", "|"), html)


class AsAtRunTime(griffe.Extension):
    """Adds what the source does not spell out: lazy exports and constructors that attrs writes."""

    def on_instance(self, *, obj, **_):
        """Show every doctest as code, although Griffe knows only those under ``Examples:``."""
        if obj.docstring:
            text = re.sub(r"(?m)^Example:$", "Examples:", obj.docstring.value)
            obj.docstring.value = re.sub(r"(?m)^>>> .*(?:\n.+)*", r"```pycon\n\g<0>\n```", text)

    def on_module_members(self, *, mod, **_):
        if "attach_stub" in mod.filepath.read_text("utf-8"):
            module = import_module(mod.path)
            mod.exports = list(module.__all__)
            for name in mod.exports:
                if home := getattr(getattr(module, name), "__module__", None):
                    mod.set_member(name, griffe.Alias(name, f"{home}.{name}"))

    def on_class_members(self, *, cls, **_):
        if "__init__" in cls.members or not (cls.docstring and "Args:" in cls.docstring.value):
            return
        try:
            real = pkgutil.resolve_name(cls.path)
        except (ImportError, AttributeError):  # It needs an extra, or is local to a function.
            return
        parameters = [
            griffe.Parameter(
                each.name,
                kind=griffe.ParameterKind[each.kind.name.lower()],
                default=None if each.default is each.empty else repr(each.default),
            )
            for each in inspect.signature(real).parameters.values()
        ]
        this = griffe.Parameter("self", kind=griffe.ParameterKind.positional_or_keyword)
        constructor = griffe.Function("__init__", parameters=griffe.Parameters(this, *parameters))
        cls.set_member("__init__", constructor)

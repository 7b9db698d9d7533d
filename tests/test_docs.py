"""Runs each page's examples, in order, in an empty folder.

A ``python`` block is run, and so is each ``reductions`` command in an ``sh`` block. A block with a
title is a file for the reader to write; the packaging tests follow the page that has those.
"""

import re
import runpy
import shlex
import sys
from types import ModuleType

import pytest
from click.testing import CliRunner
from hillstrom_sample import write_sample
from pages import ROOT, blocks

from reductions.cli import main
from reductions.core import Reduction
from reductions.testing import registered

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LONG = {"audit", "command-line", "design", "hillstrom", "plugins", "policies", "proofs", "slates"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] if page.stem in LONG else [])
        for page in PAGES
        if any(b.language in ("python", "sh") for b in blocks(page))
    ],
    ids=lambda page: page.name,
)
@pytest.mark.filterwarnings("ignore::reductions.core.ReductionsWarning")
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page.name == "hillstrom.md":
        write_sample(tmp_path / "hillstrom.csv.gz")
    script = ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", script)
    for block in blocks(page):
        if block.language == "python" and not block.file:
            exec(compile(block.text, page.name, "exec"), vars(script))
        if block.language == "sh":
            for line in block.text.replace("\\\n", " ").splitlines():
                if line.startswith("reductions "):
                    arguments = shlex.split(line, comments=True)[1:]
                    output = arguments[-1] if arguments[-2:-1] == [">"] else None
                    arguments = arguments[:-2] if output else arguments
                    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
                    assert result.exit_code == 0, f"{line}\n{result.output}"
                    if output:
                        (tmp_path / output).write_text(result.stdout, encoding="utf-8")


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_map_is_what_the_registry_says():
    page = (ROOT / "docs/map.md").read_text(encoding="utf-8")
    parts = runpy.run_path(str(ROOT / "docs/map_tables.py"))["PARTS"]
    assert re.findall("<!-- .* -->", page) == list(parts)
    diagram, table = parts["<!-- diagram -->"](), parts["<!-- reductions -->"]()
    for link in registered("learning-reductions"):
        if isinstance(link, Reduction):
            assert str(link) in diagram
            assert f"| `{link}` | {link.sources[0].kind} |" in table
    assert "| weighted-binary | reg ≤ (k−1)·r | yes | 15 | 4 |" in table

import ast
import os
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib import import_module

import pytest
from pages import PUBLIC, ROOT, blocks

import reductions as rd

FOLDERS = {"reductions": "reductions"} | {
    name: f"reductions.{name}" for name in ("core", "plugins", "registry")
}


def source_files(folder):
    return [path for path in (ROOT / folder).rglob("*.py") if path == path.resolve()]


def test_every_package_is_shipped():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    on_disk = {
        ".".join([package, *path.parent.relative_to(ROOT / folder).parts])
        for folder, package in FOLDERS.items()
        for path in source_files(folder)
    }
    assert on_disk == set(project["tool"]["setuptools"]["packages"])
    assert rd.__version__ == project["project"]["version"]


def test_every_public_name_resolves():
    assert [name for name in rd.__all__ if not callable(getattr(rd, name))] == []


def test_chains_need_no_heavy_library():
    script = (
        "import sys, reductions as rd; rd.explain('OffsetTree @ Costing');"
        "print(*{'sklearn', 'scipy', 'pandas', 'matplotlib', 'dask', 'skops'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_the_product_does_not_know_the_example_plugin():
    texts = [path.read_text(encoding="utf-8") for f in FOLDERS for path in source_files(f)]
    for name in ("label_ranking", "label-ranking", "RankByDegree", "staircase", "Centroid"):
        assert not any(name in text for text in texts)


def test_a_simple_reduction_fits_in_thirty_lines():
    tutorial = blocks(ROOT / "docs/tutorial.md")
    module = next(block for block in tutorial if block.file == "thresholded.py")
    assert "register_reductions" in module.text
    assert len(module.text.splitlines()) <= 30


@pytest.fixture(scope="module")
def imports():
    """For each module, the ``(module, name)`` pairs that it imports at run time, even lazily."""
    found = {}
    for folder, package in FOLDERS.items():
        for path in source_files(folder):
            parts = path.relative_to(ROOT / folder).with_suffix("").parts
            tree = ast.parse(path.read_text(encoding="utf-8"))
            tree.body = [
                n
                for n in tree.body
                if "TYPE_CHECKING" not in getattr(getattr(n, "test", None), "id", "")
            ]
            nodes = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
            found[".".join([package, *parts]).removesuffix(".__init__")] = [
                (node.module, alias.name)
                for node in nodes
                for alias in node.names
                if node.module.startswith("reductions")
            ]
    return found


@pytest.mark.slow
def test_there_are_no_import_cycles(imports):
    graph = {
        module: {f"{home}.{name}" if f"{home}.{name}" in imports else home for home, name in pairs}
        for module, pairs in imports.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) > 100


def test_built_in_plugins_import_only_public_names(imports):
    private = [
        (module, home, name)
        for module, pairs in imports.items()
        if module.startswith("reductions.plugins.")
        # The built-in outcomes share their reading of labels and masks with the base class.
        if not module.startswith("reductions.plugins.outcomes")
        for home, name in pairs
        if home.split(".")[:3] != module.split(".")[:3]
        if f"{home}.{name}" not in PUBLIC
        if not (home in PUBLIC and name in import_module(home).__all__)
    ]
    assert private == []


def test_reports_print_on_a_console_without_their_symbols():
    script = "import reductions as rd; print(rd.explain('OneHot @ OutputCode'), '\\u6771')"
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment)
    assert "reg <= sqrt(2d·r)" in printed.decode("cp1252")
    assert printed.strip().endswith(rb"\u6771")

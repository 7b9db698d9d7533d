import subprocess
import sys
from importlib.metadata import entry_points
from types import ModuleType

import pytest
from attrs import frozen

import reductions as rd
from reductions.plugins import multiclass
from reductions.registry import Registry, installed


def plugin(**hooks):
    module = ModuleType("plugin")
    for name, result in hooks.items():
        setattr(module, name, rd.hookimpl(_returning(result)))
    return module


def _returning(result):
    return lambda: result


def exits():
    raise SystemExit(3)


@pytest.mark.parametrize(
    ("importer", "cause"),
    [
        (lambda: __import__("not_a_module_anywhere"), "No module named"),
        (exits, "SystemExit"),
        (lambda: plugin(register_reduction=[]), "unknown hook 'register_reduction'"),
        (plugin, "implements no hook"),
        (lambda: plugin(register_reductions=[rd.ECOC()]), "not a subclass"),
        (lambda: plugin(register_reductions=[rd.ECOC], register_codes={"x": 1}), "no CodingMatrix"),
    ],
)
def test_a_broken_plugin_is_reported_and_the_others_load(importer, cause):
    registry = Registry()
    registry.load("first", "a", lambda: plugin(register_reductions=[rd.AllPairs]))
    registry.load("second", "b", importer)
    registry.load("third", "c", lambda: plugin(register_reductions=[rd.Costing]))
    assert list(registry.reductions) == ["AllPairs", "Costing"]
    (problem,) = registry.problems
    assert "'b' of second" in problem
    assert cause in problem


def test_a_conflict_names_both_packages_and_a_repeat_is_harmless():
    @frozen
    class AllPairs(rd.AllPairs):
        pass

    registry, first = Registry(), plugin(register_reductions=[rd.AllPairs])
    registry.load("first", "a", lambda: first)
    registry.load("first", "again", lambda: first)
    assert registry.problems == []
    registry.load("second", "b", lambda: plugin(register_reductions=[AllPairs]))
    assert "'AllPairs' is claimed by both first and second" in registry.problems[0]
    with pytest.raises(rd.InputError, match="first and second"):
        registry.reductions["AllPairs"]


@pytest.mark.parametrize("step", [1, -1])
def test_a_kind_is_credited_to_the_package_that_defines_it_in_any_order(step):
    plugins = [("ours", multiclass), ("theirs", plugin(register_reductions=[rd.Costing]))]
    registry = Registry()
    for package, module in plugins[::step]:
        registry.load(package, "a", _returning(module))
    assert registry.kinds.package("binary") == "ours"
    assert registry.reductions.package("Costing") == "theirs"


def test_the_command_lists_an_installed_plugin_that_fails(tmp_path):
    info = tmp_path / "faulty-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: faulty\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[reductions]\nfaulty = faulty\n")
    (tmp_path / "faulty.py").write_text("raise RuntimeError('no licence key')")
    command = [sys.executable, "-m", "reductions", "list"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=True)
    assert "OffsetTree" in run.stdout
    assert "of faulty failed to load: RuntimeError: no licence key" in run.stdout


def test_each_built_in_catalogue_is_whole_when_it_is_the_first_to_be_used():
    everything = Registry()
    for entry in entry_points(group="reductions"):
        everything.load("all", entry.name, entry.load)
    assert everything.problems == []
    for name, catalogue in everything.catalogues.items():
        assert [*getattr(installed.__wrapped__(), name)] == [*catalogue]

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner
from faults import DoesNotFilter

from reductions.cli import main
from reductions.registry import installed


def run(*arguments):
    return CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)


@pytest.mark.slow
def test_demo():
    results = json.loads(run("demo", "--json").stdout)
    trials = results["bandit_log"] + results["full_labels"]
    assert [trial["holds"] for trial in trials] == [True] * 5
    proved = ["reg ≤ (k−1)·r", "reg ≤ √(2k·r)", "reg ≤ k(k−1)·r", "reg ≤ √(2d·r) ≤ √(2d·B²·r̄)"]
    assert [trial["proved_bound"] for trial in trials[:4]] == proved
    assert all(trial["proved"] for trial in trials)
    assert max(trial["test_error"] for trial in trials) < 0.45  # Guessing errs 0.9.
    identity, hadamard = results["full_labels"]
    assert identity["test_error"] == hadamard["test_error"]


def test_list():
    listing = json.loads(run("list", "--json").stdout)
    assert listing["problems"] == []
    entry = next(each for each in listing["reductions"] if each["name"] == "OffsetTree")
    assert (entry["from"], entry["to"]) == ("partial-label", "weighted-binary")
    assert "hadamard" in run("list").stdout


def test_explain_and_chains():
    assert "reg ≤ 9·r" in run("explain", "OffsetTree @ Costing", "-k", 10).stdout
    assert json.loads(run("explain", "AllPairs", "-k", 5, "--json").stdout)["subproblems"] == 10
    assert run("chains", "partial-label", "binary").stdout.splitlines()[2].startswith("OffsetTree")
    assert json.loads(run("chains", "binary", "multiclass", "--json").stdout) == []


def test_audit_draws_saves_and_replays(tmp_path):
    plot, saved = tmp_path / "a.svg", tmp_path / "w.json"
    found = run(
        "audit", "AllPairs", "-k", 4, "--effort", 0.05, "--json", "--plot", plot, "--save", saved
    )
    assert found.exit_code == 0
    assert "<svg" in plot.read_text(encoding="utf-8")
    replayed = run("audit", "--replay", saved, "--json")
    assert json.loads(replayed.stdout)["witness"] == json.loads(found.stdout)["witness"]


@pytest.mark.slow
def test_a_broken_bound_exits_with_1(monkeypatch):
    claims = installed().reductions._claims
    monkeypatch.setitem(claims, "DoesNotFilter", [("tests", DoesNotFilter)])
    result = run("audit", "DoesNotFilter @ Costing")
    assert result.exit_code == 1
    assert "broken at DoesNotFilter" in result.stdout
    assert json.loads(run("audit", "DoesNotFilter", "--json").stdout)["holds"] is False


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["explain", "OfsetTree"], "did you mean"),
        (["explain", "AllPairs", "-k", 1], "k must be"),
        (["explain", "\x1b[2J"], r"\x1b"),
        (["audit"], "Give a CHAIN"),
        (["audit", "AllPairs @ AllPairs"], "makes binary problems"),
        (
            ["audit", "AllPairs", "-k", 2, "--effort", 0.01, "--plot", "no/such/folder.png"],
            "No such file",
        ),
        (["chains", "labels", "binary"], "no problem kind"),
    ],
)
def test_bad_input_exits_with_2(arguments, message):
    result = run(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["explain", "OffsetTree @ Costing"],
        ["chains", "multiclass", "regression"],
        ["chains", "partial-label", "binary"],
    ],
    ids=" ".join,
)
@pytest.mark.slow
def test_explaining_imports_no_heavy_library(arguments):
    script = (
        "import sys; from reductions.cli import main; main(standalone_mode=False);"
        "sys.exit(str({'scipy', 'pandas', 'pyarrow', 'sklearn'} & set(sys.modules)))"
    )
    run = subprocess.run([sys.executable, "-c", script, *arguments, "-k10"], capture_output=True)
    assert run.stderr.decode().strip() == "set()"

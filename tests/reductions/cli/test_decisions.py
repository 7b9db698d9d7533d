"""Groups, times, baselines and budgets, on a trial whose every figure can be worked out."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import reductions as rd
from reductions.cli import main

LOGGED = "--action offer --reward won --propensity 0.5"
COSTS = "--action-costs 'e-mail=2, none=0'"


def run(command, status=0):
    result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output if status else json.loads(result.stdout)


@pytest.fixture(autouse=True)
def trial(tmp_path, monkeypatch):
    """An e-mail wins ``worth``, which is 1 to 4, and no e-mail wins nothing."""
    monkeypatch.chdir(tmp_path)
    row = np.arange(160)
    log = pd.DataFrame({"worth": 1 + row // 2 % 4, "offer": np.where(row % 2, "e-mail", "none")})
    log = log.assign(won=log.worth * (row % 2), user=row // 8, old="none")
    log.assign(day=[f"{28 - r // 8}/06/2024" for r in row]).to_csv("log.csv", index=False)
    run(f"train log.csv {LOGGED} --features worth --learner table -o m --json")


def test_a_budget_goes_to_the_rows_that_gain_most():
    rows = run(f"predict m log.csv {COSTS} --budget 0.5 --scores --id worth --json")
    assert [row["prediction"] == "e-mail" for row in rows] == [row["worth"] == "4" for row in rows]
    assert [row["score_e-mail"] for row in rows] == pytest.approx([int(r["worth"]) for r in rows])
    assert [*run(f"predict m log.csv {COSTS} --budget 0.5 --json")[0]] == ["prediction"]


def test_the_rules_of_an_allocation():
    found = run(f"describe m log.csv {COSTS} --budget 0.5 --json")
    rules = [(rule["condition"], rule["action"]) for rule in found["rules"]]
    assert rules == [("worth ≤ 3", "none"), ("worth > 3", "e-mail")]
    assert found["agreement"] == 1


def test_the_gain_over_random_targeting():
    point = run(f"gain m log.csv {COSTS} --budget 0.5 --json")["at_budget"]
    figures = [point[name]["value"] for name in ("value", "random", "gain")]
    assert figures == pytest.approx([4 / 4, 2.5 / 4, 1.5 / 4], abs=0.05)


def test_a_charge_comes_off_the_reward_and_makes_a_model_to_compare_with():
    run(f"train log.csv {LOGGED} --features worth --learner table --charge e-mail=2.5 -o d --json")
    assert run("evaluate d log.csv --method ips --json")["value"] == pytest.approx(2 / 4)
    for baseline, lift in [("d", 3 / 4), ("none", 2.5), ("OLD", 2.5), ("e-mail", 0)]:
        result = run(f"evaluate m log.csv --method ips --baseline {baseline} --json")
        assert result["lift_over_baseline"]["value"] == pytest.approx(lift)


def test_groups_and_times_are_no_features_and_steer_the_split():
    flags = f"{LOGGED} --ignore old --group user --time day --learner ridge"
    assert run(f"train log.csv {flags} -o m --json")["features"] == {"worth": "number"}
    pd.read_csv("log.csv").drop(columns="day").to_csv("later.csv", index=False)
    assert run("evaluate m later.csv --json")["groups"] == 20
    # The file runs backwards in time, so its first quarter is held out.
    pd.read_csv("log.csv").assign(won=np.arange(160) < 40).to_csv("drift.csv", index=False)
    held_out = run(f"compare drift.csv {flags} --json")["held_out"]
    assert (held_out["groups"], held_out["logging"]["value"]) == (5, pytest.approx(1))


def test_vw_tags_are_groups():
    Path("log.vw").write_text("".join(f"{1 + i % 2}:0:0.5 'u{i // 4}| a\n" for i in range(24)))
    run("train log.vw --group tag --learner ridge -o m --json")
    assert run("evaluate m log.vw --json")["groups"] == 6


def test_a_model_from_python_meets_its_own_labels_in_a_baseline():
    log = pd.read_csv("log.csv").assign(offer=np.arange(160) % 2, old=0)
    log.to_csv("numbered.csv", index=False)
    y = rd.feedback(log.offer, log.won, 0.5)
    rd.save(rd.PolicyLearner(estimator="table").fit(log[["worth"]], y), "m")
    for baseline in ("0", "old"):
        result = run(f"evaluate m numbered.csv {LOGGED} --method ips --baseline {baseline} --json")
        assert result["lift_over_baseline"]["value"] == pytest.approx(2.5)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict m log.csv --budget 1", "go together"),
        (f"predict m log.csv {COSTS} --budget 1 --top 2", "not both"),
        ("predict m log.csv --action-costs e-mail=1 --budget 1", "every action"),
        ("gain m log.csv", "what each action costs"),
        ("gain m log.csv --action-costs e-mail:1", "such as mail=0.4"),
        ("gain m log.csv --action-costs none=1,none=2", "twice"),
        (f"gain m log.csv {COSTS} --budget -1", "cheapest actions"),
        ("evaluate m log.csv --baseline nothing", "none of the model's actions"),
        ("evaluate m log.csv --charge mail=1", "--charge names 'mail'"),
        ("train log.csv --label offer --group user -o m", "--group is not for classes"),
        (f"train log.csv {LOGGED} --time old -o m", "line 2"),
    ],
)
def test_mistakes(command, message):
    assert message in run(command, status=2)


def test_numbers_are_learned_without_a_chain():
    pd.read_csv("log.csv").eval("twice = 2.0 * worth").to_csv("numbers.csv", index=False)
    run("train numbers.csv --target twice --features worth --learner ridge -o m --json")
    rows = run("predict m numbers.csv --id twice --json")
    assert [r["prediction"] for r in rows] == pytest.approx(
        [float(r["twice"]) for r in rows], abs=0.1
    )

"""Candidates, allowed actions and continuous actions, on logs whose best choice is known."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import reductions as rd
from reductions.cli import main

ITEMS = "--action item --reward won --propensity 0.5 --learner ridge"
DOSES = "--action dose --reward won --density 1/4 --action-range 0,4"


def run(command, status=0):
    result = CliRunner().invoke(main, shlex.split(f"{command} --json"), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output if status else json.loads(result.stdout)


def chosen(command):
    return [row["prediction"] for row in run(f"predict {command}")]


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    """An item wins taste × size. Each row has two of three, and takes each half of the time."""
    monkeypatch.chdir(tmp_path)
    size = {"s": -1, "m": 0, "l": 1}
    pairs = ["sm", "ms", "ml", "lm", "sl", "ls"]
    rows = [(t, a, t * size[a], f"{a}|{b}") for t in (-1, 1) for a, b in pairs] * 80
    log = pd.DataFrame(rows, columns=["taste", "item", "won", "stock"])

    flags = {f"has_{name}": log.stock.str.contains(name) for name in size}
    log.drop(columns="stock").assign(**flags).to_csv("flags.csv", index=False)
    log.to_csv("log.csv", index=False)
    Path("items.csv").write_text("item,size,hue\ns,-1,red\nm,0,red\nl,1,\n")
    Path("new.csv").write_text('taste,stock\n1,"s, m"\n-1,m\n-1,[l s m]\n')
    events = (
        f"shared |u taste:{t}\n0:{-won}:0.5 '{a} |i size:{size[a]}\n|i size:{size[stock[2]]}\n\n"
        for t, a, won, stock in rows
    )
    Path("log.vw").write_text("".join(events))


def test_events_are_named_by_tag_or_position():
    run("train log.vw --learner ridge -o m")
    Path("new.vw").write_text(
        "shared 'e |u taste:1\n|i size:1\n|i size:3\n'big |i size:2\n\n|i size:1\n"
    )
    first, second = run("predict m new.vw --top 2 --id tag --scores")
    assert (first["prediction"], first["prediction_2"], first["tag"]) == (1, "big", "e")
    assert dict(first["scores"]) == pytest.approx({0: 1, 1: 3, "big": 2}, abs=0.1)
    assert (second["prediction"], second["prediction_2"]) == (0, None)
    explored = run("predict m new.vw --epsilon 1")
    assert [row["propensity"] for row in explored] == pytest.approx([1 / 3, 1])
    assert "No event has a label" in run("evaluate m new.vw", 2)
    # The better of two wins 0, 1 or 1.
    found = run("evaluate m log.vw --method ips --baseline m")
    assert (found["value"], found["lift_over_baseline"]["value"]) == pytest.approx((2 / 3, 0))


def test_costs_of_all_candidates_are_evaluated_exactly():
    Path("a.vw").write_text("1:2 | a\n2:5 | b\n\n1:4 | a\n2:5 | b\n3:9 | c\n\n" * 10)
    run("train a.vw --learner ridge -o m")
    assert chosen("m a.vw") == [0] * 20
    assert run("evaluate m a.vw --method ips")["value"] == pytest.approx(-3)


def test_a_table_of_actions_is_kept_and_can_be_replaced():
    run(f"train log.csv {ITEMS} --actions items.csv --allowed stock -o m")
    Path("items.csv").unlink()
    assert chosen("m new.csv") == ["m", "m", "s"]
    assert run("evaluate m log.csv --method ips")["value"] == pytest.approx(2 / 3)
    Path("more.csv").write_text("hue;sku;size\nred;xl;2\nred;s;-1\n")
    rows = run("predict m new.csv --actions more.csv --action-id sku --allowed all --scores")
    assert [row["prediction"] for row in rows] == ["xl", "s", "s"]
    assert [row["score_xl"] for row in rows] == pytest.approx([2, -2, -2], abs=0.1)
    assert "--allowed all" in run("predict m flags.csv", 2)
    assert "--action-id" in run("predict m new.csv --actions more.csv", 2)
    assert "line 2: 'm' is offered" in run(
        "predict m new.csv --actions more.csv --action-id sku", 2
    )


def test_a_model_from_python_asks_for_its_table():
    log, items = pd.read_csv("log.csv"), pd.read_csv("items.csv", index_col="item")
    X, y = rd.Candidates(log[["taste"]], items), rd.feedback(log.item, log.won, 1 / 3)
    rd.save(rd.PolicyLearner(estimator="ridge").fit(X, y), "m")
    assert "Give their table as --actions" in run("predict m new.csv", 2)
    assert chosen("m new.csv --actions items.csv --action-id item") == ["l", "s", "s"]


@pytest.mark.parametrize(
    ("log", "allowed"),
    [
        ("log.csv", "stock"),
        ("flags.csv", "has_s,has_m,has_l"),
        ("flags.csv", "s=has_s,has_l,has_m"),
    ],
)
def test_allowed_actions(log, allowed):
    assert [*run(f"train {log} {ITEMS} --allowed {allowed} -o m")["features"]] == ["taste"]
    assert run(f"evaluate m {log} --method ips")["value"] == pytest.approx(2 / 3)
    rows = run("predict m new.csv --allowed stock --top 2 --scores")
    assert [(r["prediction"], r["prediction_2"]) for r in rows] == [
        ("m", "s"),
        ("m", None),
        ("s", "m"),
    ]
    assert rows[0]["score_l"] is None
    budget = "--action-costs s=0,m=0,l=1 --budget 1"
    assert chosen(f"m new.csv --allowed stock {budget}") == ["m", "m", "s"]


def test_a_column_of_flags_must_name_its_action():
    message = run(f"train flags.csv {ITEMS} --allowed has_s,taste -o m", 2)
    assert "'taste' is named after no single one" in message


def test_lines_that_list_their_actions():
    Path("a.vw").write_text("1:0:0.5 2 | x\n2:1:0.5 3 | x\n3:2:0.5 1 | x\n" * 9)
    Path("b.vw").write_text("| x\n3 2 | x\n3 | x\n")
    run("train a.vw --learner ridge -o m")
    assert chosen("m b.vw") == ["1", "2", "3"]


def test_continuous_actions():
    dose = np.linspace(0, 4, 201)
    log = pd.DataFrame({"x": 1, "dose": dose, "won": -((dose - 3) ** 2)})
    log.to_csv("doses.csv", index=False)
    Path("a.vw").write_text("".join(f"ca {a}:{(a - 3) ** 2}:0.25 | x\n" for a in dose))
    for path, options in (("a.vw", "--action-range 0,4"), ("doses.csv", DOSES)):
        run(f"train {path} {options} --learner ridge -o m")
        assert chosen(f"m {path}")[0] == pytest.approx(3, abs=0.3)
    # A window of half-width h about 1 wins −(4 + h²/3).
    log.assign(x=2).to_csv("later.csv", index=False)
    found = run("evaluate m later.csv --bandwidth 0.5 --baseline 1")
    assert found["bandwidth"] == 0.5
    assert found["value"] - found["lift_over_baseline"]["value"] == pytest.approx(-49 / 12, abs=0.1)
    assert run("predict m doses.csv --epsilon 0 --bandwidth 0.25")[0]["density"] == pytest.approx(2)
    assert "not for a continuous action" in run("predict m doses.csv --top 2", 2)
    assert "has a --density" in run("evaluate m doses.csv --propensity 0.5", 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--density 1", "needs --action"),
        ("--action-range 0,1", "has a --density"),
        ("--action-range 1,0", "the lower first"),
        ("--action-id item", "go with --actions"),
        ("--actions log.csv", "log.csv, line 4: column 'item' has 'm' twice"),
        ("--actions items.csv -o items.csv", "would replace the data"),
        ("--allowed s=stock", "line 2, column 'stock': 's|m' is not 1 or 0"),
        ("--allowed taste --features stock", "'taste' lists none of the actions"),
    ],
)
def test_mistakes(options, message):
    assert message in run(f"train log.csv {ITEMS} -o m {options}", 2)


def test_candidates_without_tags_are_described_but_have_no_costs():
    run("train log.vw --learner ridge -o m")
    assert run("describe m log.vw")["drivers"][0]["changed"] > 0
    assert "line 1: a candidate has no tag" in run("gain --action-costs s=1 m log.vw", 2)
    assert "known by their features" in run("train log.vw --learner rules -o m", 2)


@pytest.mark.slow
def test_comparing_on_candidates():
    found = json.dumps(run("compare log.vw --learner linear"))
    assert "CandidateRegression" in found
    assert "CandidatePairs" in found


def test_the_id_of_an_action_may_be_a_feature_too():
    flags = f"{ITEMS} --allowed stock --actions items.csv --action-features item"
    assert run(f"train log.csv {flags} -o m")["action_features"] == {"item": "text"}
    assert chosen("m new.csv") == ["m", "m", "s"]

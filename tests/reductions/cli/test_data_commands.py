"""train, predict, evaluate and compare, on data so plain that the right answers are known."""

import csv
import io
import json
import socket
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from shell import answer, run
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import reductions as rd
from reductions.data import text

LOGGED = "--action offer --reward won --propensity p --features city"
TRAIN = f"train log.csv {LOGGED} --learner ridge -o m"
BEST = {"Oslo": "007", "Rome": "=1+1", "Lima": "NA"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Every offer is made ten times in every city, and wins in just one."""
    monkeypatch.chdir(tmp_path)
    pairs = [(city, offer) for city in BEST for offer in BEST.values()] * 10
    log = pd.DataFrame(pairs, columns=["city", "offer"])
    log = log.assign(x=np.arange(90) / 90, best=log.city.map(BEST), p=1 / 3)
    log = log.assign(won=(log.offer == log.best) * 1, north=(log.city == "Oslo") * 1)
    log.assign(lost=1 - log.won, south=1 - log.north).to_csv("log.csv", index=False)
    Path("new.csv").write_text("ID;CITY\n01;Lima\n@2;Oslo\n3;Rome\n")


def predictions(command, **options):
    return [row["prediction"] for row in answer(command, **options)]


def test_labels_keep_their_spelling_and_never_become_formulas():
    run(TRAIN)
    assert run("predict m new.csv --id id").stdout == "prediction,id\nNA,01\n007,'@2\n'=1+1,3\n"
    assert answer("predict m new.csv --id id")[1:] == [
        {"prediction": "007", "id": "@2"},
        {"prediction": "=1+1", "id": "3"},
    ]
    assert rd.load("m").predict(pd.DataFrame({"city": ["Oslo"]})) == ["007"]


def test_train_says_what_it_used():
    command = "train log.csv --label best --ignore offer,won,lost --ignore p --text north -o m"
    summary = answer(command)
    types = {"city": "text", "x": "number", "north": "text", "south": "number"}
    assert (summary["rows"], summary["features"]) == (90, types)
    assert "text features    2: city, north" in run(command).stdout


@pytest.mark.parametrize(
    "outcomes",
    [
        "--action offer --cost lost --propensity 1/3 --chain PartialRegression",
        "--action OFFER --reward won --propensity 0.33 --chain 'OffsetTree @ Costing'",
        "--label best --weight x",
    ],
)
def test_other_ways_to_name_outcomes(outcomes):
    run(f"train - {outcomes} --features city -o m", input=Path("log.csv").read_text())
    assert predictions("predict m -", input="city\nLima\nOslo\n") == ["NA", "007"]


@pytest.mark.slow
def test_the_automatic_policy_reports_its_choice():
    assert answer(f"train log.csv {LOGGED} -o m")["leaderboard"]["entries"]
    assert predictions("predict m new.csv") == ["NA", "007", "=1+1"]


def test_evaluate_remembers_the_outcomes_but_takes_others():
    run(TRAIN)
    assert answer("evaluate m log.csv --method ips")["value"] == pytest.approx(1)
    assert "should be 1/3" in run("evaluate m log.csv --propensity 2/3", 2).stderr
    assert answer("evaluate m log.csv --method ips --cost won")["value"] == pytest.approx(-1)


def test_costs_and_indicators_in_a_table():
    run("train log.csv --costs north,south --features city -o m")
    assert predictions("predict m new.csv") == ["north", "south", "north"]
    Path("later.csv").write_text("south,city,north\n5,Oslo,2\n9,Rome,1\n")
    scores = answer("evaluate m later.csv")
    assert (scores["cost"]["value"], scores["excess_cost"]["value"]) == (3, 1.5)
    run("train log.csv --indicators north,south,won --features city -o m")
    assert predictions("predict m new.csv") == [["south"], ["north"], ["south"]]


def test_weighted_accuracy_counts_a_new_class_as_wrong():
    run("train - --format vw -o m", input="1 | a\n2 | b\n" * 5)
    result = run("evaluate m - --json", input="1 3 | a\n7 | b\n")
    assert json.loads(result.stdout)["accuracy"]["value"] == 0.75
    assert "never predicts these classes: '7'" in result.stderr
    exact = answer("evaluate m -", input="1 | a\n" * 10)["accuracy"]["interval"]
    assert exact == pytest.approx([0.025 ** (1 / 10), 1], abs=0.01)  # Clopper and Pearson's.


def test_label_sets_are_matched_by_name():
    run("train - --format svmlight -o m", input="2,10 1:1\n5 2:1\n" * 10)
    Path("later.svm").write_text("1,10 1:1\n5 2:1\n")
    assert run("predict m later.svm").stdout == 'prediction\n"2,10"\n5\n'
    scores = answer("evaluate m later.svm")
    assert (scores["wrong_labels"]["value"], scores["f1"]["value"]) == (1, 0.75)
    assert scores["precision_at_3"]["value"] == pytest.approx(1 / 3)


def test_an_unknown_cost_is_refused_until_it_is_priced():
    Path("costs.vw").write_text("1:1 2:2 3:3 | a\n" + "1:1 2:2 | a\n" * 5)
    refusal = run("train costs.vw -o m", status=2).stderr
    assert "costs.vw, line 2: the cost of '3' is unknown" in refusal
    assert "5 unknown costs" in run("train costs.vw --unknown-cost 9 -o m").stderr
    assert predictions("predict m -", input="| a\n") == ["1"]
    assert answer("evaluate m -", input="2:0 3:0 | a\n")["cost"]["value"] == 9
    run("train costs.vw --unknown-cost 0 -o m")
    assert predictions("predict m -", input="| a\n") == ["3"]


def test_what_training_never_met_is_counted():
    run("train - --format vw --learner ridge -o m", input="1:-1:.5 | a\n2:-1:.5 | b\n1:0:.5 | b\n")
    result = run("predict m - --id tag", input="'first | b new\n| new b\n")
    assert result.stdout == "prediction,tag\n2,first\n2,\n"
    assert "'new', were left out. Occurrences: 2" in result.stderr
    run(TRAIN)
    assert "'city=OSLO'" in run("predict m -", input="city\nOSLO\n").stderr


@pytest.mark.parametrize(
    "pair", [("call", "CALL"), ("call", "call."), ("1.5", "1.50"), ("1", "NA")]
)
def test_classes_that_are_nearly_alike_or_missing_are_refused_unless_listed(pair):
    table = "x,y\n1,{}\n2,{}\n".format(*pair)
    assert "--set classes=" in run("train - --label y -o m", 2, input=table).stderr
    run(f"train - --label y -o m --set classes={','.join(pair)}", input=table)


def test_top_and_exploration():
    run(TRAIN)
    first = answer("predict m new.csv --top 3")[0]
    assert (first["prediction"], set(first.values())) == ("NA", set(BEST.values()))
    Path("many.csv").write_text("city\n" + "Oslo\n" * 3000)
    output = run("predict m many.csv --epsilon 0.3 --seed 0").stdout
    assert output == run("predict m many.csv --epsilon 0.3 --seed 0").stdout
    assert len({run("predict m many.csv --epsilon 0.3").stdout for _ in range(2)}) == 2
    assert output != run("predict m many.csv --epsilon 0.3 --seed 1").stdout
    rows = pd.DataFrame(csv.DictReader(io.StringIO(output)))
    greedy = rows.prediction == "007"
    np.testing.assert_allclose(rows.propensity.astype(float), np.where(greedy, 0.8, 0.1))
    assert greedy.mean() == pytest.approx(0.8, abs=0.03)


def test_an_explorer_draws_by_the_scores():
    run(TRAIN)
    Path("many.csv").write_text("city\n" + "Oslo\n" * 200)
    for row in answer("predict m many.csv --explorer epsilon-greedy --seed 0"):
        assert row["propensity"] == pytest.approx(0.05 / 3 + 0.95 * (row["prediction"] == "007"))


def test_prediction_streams(monkeypatch):
    """Early rows are answered before a late one is even read."""
    run("train - --format vw -o m", input="1 | a\n2 | b\n")
    monkeypatch.setattr(text, "_BLOCK_BYTES", 400)
    result = run("predict m -", input="| a\n" * 1000 + "| a:oops\n", status=2)
    assert result.stdout.count("1\n") >= 900
    assert result.stdout.count("prediction") == 1
    assert "standard input, line 1001" in result.stderr


def test_a_chunk_is_answered_in_batches(monkeypatch):
    run(TRAIN)
    monkeypatch.setattr("reductions.cli.predict._BATCH_ROWS", 2)
    assert run("predict m new.csv --id id").stdout == "prediction,id\nNA,01\n007,'@2\n'=1+1,3\n"


def test_the_same_seed_gives_the_same_model():
    chain = "--chain 'OffsetTree @ Costing(rejection=True)' --features x"
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        run(f"train log.csv {LOGGED} {chain} --seed {seed} -o {name}")
    assert Path("a").read_bytes() == Path("b").read_bytes() != Path("c").read_bytes()


@pytest.mark.slow
def test_compare_ranks_by_rows_held_out():
    """A table remembers each x, which helps with no other row."""
    board = answer("compare log.csv --label best --features x,city --learner table --learner ridge")
    errors = {entry["name"]: entry["error"]["value"] for entry in board["entries"]}
    assert errors[board["winner"]] == errors["AllPairs, ridge"] == 0
    assert errors["AllPairs, table"] > 0.5
    for outcomes in ("--costs north,south", "--indicators north,south,won"):
        assert "cross-validated on 90" in run(f"compare log.csv {outcomes} --features city").stdout
    board = answer(f"compare log.csv {LOGGED} --chain PartialRegression --learner ridge")
    assert board["winner"] == "PartialRegression, ridge"


@pytest.mark.slow
def test_models_that_were_fitted_in_python():
    log = pd.read_csv("log.csv")
    rd.save(rd.ReductionClassifier().fit(log[["city"]], log.north), "m")
    assert predictions("predict m new.csv") == [0, 1, 0]
    assert answer("evaluate m log.csv --label north")["error"]["value"] == 0
    ours = rd.ReductionClassifier(estimator=LogisticRegression())
    rd.save(make_pipeline(StandardScaler(), ours).fit(log[["south"]], log.north), "m")
    assert predictions("predict m - --top 2", input="south\n0\n1\n") == [1, 0]
    assert "NaN" in run("predict m -", input="south\nNA\n", status=2).stderr
    rd.save(rd.ReductionClassifier().fit(log[["x"]].to_numpy(), log.north), "m")
    assert "does not name its features" in run("predict m log.csv", status=2).stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train log.csv --features x -o n", "Name the table's outcome columns"),
        ("train log.csv --action offer --reward won -o n", "--propensity"),
        ("train log.csv --cost won -o n", "use --costs"),
        ("train log.csv --label best --costs won,lost -o n", "only one kind"),
        ("train log.csv --label bset -o n", "Did you mean 'best'"),
        ("train log.csv --costs won,WON -o n", "twice"),
        ("train log.csv --costs won,city --features x -o n", "log.csv, line 2: 'Oslo'"),
        ("train log.csv --indicators won,x --features city -o n", "log.csv, line 3, column 'x'"),
        ("train log.csv --label best -o log.csv", "would replace the data file"),
        ("train log.csv --label best -o no/n", "no folder"),
        (
            "train log.csv --label best --features x --unknown-cost 1 -o n",
            "--unknown-cost is not for classes",
        ),
        ("train absent.csv --label best --learner rigde -o n", "did you mean 'ridge'"),
        ("train absent.csv --label best -o n", "Cannot read absent.csv"),
        (f"{TRAIN} --propensity 3/2", "at most 1"),
        (f"{TRAIN} --propensity lost", "log.csv, line 2: the propensity"),
        (f"{TRAIN} --chain AllPairs", "takes multiclass problems"),
        (f"{TRAIN} --scheduler ''", "needs an address"),
        ("train gap.vw -o n", "gap.vw, line 2: the example has no label"),
        ("train wide.vw --learner boosting -o n", "sparse"),
        ("predict log.csv m", "not a model file"),
        ("predict m gap.vw", "training used a table"),
        ("predict m new.csv --top 4", "from 1 to 3"),
        ("predict m new.csv --top 2 --epsilon 0", "not both"),
        ("predict m new.csv --explorer softmax --epsilon 0", "not both"),
        ("predict m new.csv --explorer softest", "softmax"),
        ("evaluate m new.csv", "no column 'offer'"),
        ("compare log.csv --label best --features x --plot p.png", "for logged feedback"),
    ],
)
def test_a_mistake_gives_one_message_and_no_model(command, message):
    run(TRAIN)
    before = Path("m").read_bytes()
    Path("gap.vw").write_text("1 | a\n| b\n2 | c\n")
    Path("wide.vw").write_text("1 | a\n2 | b\n2 | c\n")
    result = run(command, status=2)
    assert message in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert (Path("m").read_bytes(), Path("n").exists()) == (before, False)


def test_the_layout_of_a_file_can_be_stated():
    Path("odd.txt").write_bytes("x!y\nx!класс\n1,000!да\n2,000!нет\n".encode("cp1251"))
    layout = "--format csv --encoding cp1251 --delimiter ! --decimal , --header-line 2"
    run(f"train odd.txt {layout} --label класс --learner table -o m")
    assert predictions("predict m -", input="x\n1\n2\n") == ["да", "нет"]


def test_progress_shows_only_on_a_terminal(monkeypatch):
    from reductions.cli.running import progress

    assert run(TRAIN).stderr == ""
    monkeypatch.setattr(sys, "stderr", terminal := io.StringIO())
    terminal.isatty = lambda: True
    with progress("Reading"):
        assert "Reading [00:0" in terminal.getvalue()


def test_a_dask_cluster_does_the_fits_and_gives_the_same_model(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(ensemble, "ExtraTreesClassifier", partial(ensemble.ExtraTreesClassifier, 3))
    command = "train log.csv --label offer --features x --learner extra-trees"
    run(f"{command} -o here")
    where = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    where["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # For its health checks.
    with distributed.LocalCluster(n_workers=2, processes=False, **where) as cluster:
        run(f"{command} --scheduler {cluster.scheduler_address} -o there")
        assert sum(worker.state.executed_count for worker in cluster.workers.values())
    assert answer("predict here log.csv --top 3") == answer("predict there log.csv --top 3")


def test_a_scheduler_that_does_not_answer():
    pytest.importorskip("distributed")
    import dask

    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.1s"}):
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert "Cannot reach" in run(f"{TRAIN} --scheduler {address}", status=2).stderr

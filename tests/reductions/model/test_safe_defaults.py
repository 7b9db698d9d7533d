"""Ordinary inputs give the right result, or a refusal that names the cause and the way out."""

import errno
import io
import os
import re
import threading
import zipfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from shell import answer, printed, run

import reductions as rd
from reductions._files import write_text
from reductions.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::reductions.ReductionsWarning")

N, rng = 400, np.random.default_rng(0)
INCOME, ACTION = rng.lognormal(10, 0.5, N).round(2), rng.choice([*"abc"], N)
WON = 1 * ((ACTION == "a") == (INCOME > 22_000))
TRAIN = "--action offer --reward won --propensity 1/3 --learner ridge -o m"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(path):
    """All the text of a model file, and all the numbers of its arrays."""
    with zipfile.ZipFile(path) as file:
        members = {name: file.read(name) for name in file.namelist()}
    arrays = [np.load(io.BytesIO(data)) for name, data in members.items() if name.endswith(".npy")]
    text = [data.decode() for name, data in members.items() if name.endswith(".json")]
    text += [" ".join(each.ravel().tolist()) for each in arrays if each.dtype.kind == "U"]
    return " ".join(text), np.concatenate([a.ravel() for a in arrays if a.dtype.kind == "f"])


@pytest.mark.parametrize("rows_each", [1, 2, 3])
def test_a_file_names_no_one_and_decides_as_the_model_did(rows_each):
    person = np.arange(N) // rows_each
    X = pd.DataFrame(
        {
            "email": [f"jo{n}@example.org" for n in person],
            "note": [f"spoke to surname{n} about the bill" for n in person],
            "city": np.where(person == 7, "Longyearbyen", rng.choice(["Oslo", "Rome"], N)),
        }
    )
    y = rd.feedback(ACTION, WON, 1 / 3)
    rd.save(policy := rd.PolicyLearner(estimator="ridge").fit(X, y), "m")
    text, loaded = contents("m")[0], rd.load("m")
    assert not re.search("example.org|surname|Longyearbyen", text)
    assert "Oslo" in text
    for rows in (X, X.assign(city=X["city"].str.upper())):
        assert_allclose(loaded.decision_function(rows), policy.decision_function(X))
    assert_allclose(*(each.partial_fit(X, y).decision_function(X) for each in (loaded, policy)))


def test_a_file_names_no_rare_feature_of_vw_text():
    lines = [
        f"{'abc'.index(a) + 1}:{-r}:0.33 |u jo{n}@x.org |c Oslo\n"
        for n, (a, r) in enumerate(zip(ACTION, WON, strict=True))
    ]
    Path("log.vw").write_text("".join(lines))
    run("train log.vw --learner ridge -o m")
    assert "x.org" not in contents("m")[0]
    result = run("predict m log.vw --scores")
    assert result.stderr == ""
    data = rd.read("log.vw")
    expected = (
        rd.PolicyLearner(estimator="ridge").fit(data.X, data.labels).decision_function(data.X)
    )
    assert_allclose(pd.read_csv(io.StringIO(result.stdout)).iloc[:, 1:], expected, atol=1e-6)
    run("train log.vw --update m")
    assert rd.load("m").n_features_in_ == N + 1


def test_the_only_row_of_a_class_is_not_kept_as_its_mean():
    X, y = INCOME[:, None], np.where(np.arange(N) == 5, "rare", ACTION)
    rd.save(rd.ReductionClassifier().fit(X, y), "m")
    assert not np.isin(INCOME, contents("m")[1]).any()


def test_a_policy_that_learned_with_masks_is_not_asked_without():
    X, allowed = INCOME[:, None], (rng.random((N, 3)) < 0.5) | (ACTION[:, None] == [*"abc"])
    y = rd.feedback(ACTION, WON, 1 / allowed.sum(axis=1), allowed=allowed)
    rd.save(rd.PolicyLearner(estimator="ridge").fit(X, y), "m")
    policy = rd.load("m")
    for ask in (
        policy.predict,
        policy.decide,
        lambda X, **mask: policy.predict_top(X, 2, **mask),
    ):
        with pytest.raises(rd.InputError, match='allowed="all"'):
            ask(X)
        ask(X, allowed="all")
    assert (policy.predict(X, allowed="all") == policy.predict(X, allowed=allowed | True)).all()
    y = rd.feedback(ACTION, WON, 1 / 3, allowed=allowed | True)
    assert len(rd.PolicyLearner(estimator="ridge").fit(X, y).predict(X)) == N


@pytest.mark.parametrize("names", [("-10%", "+5%", "=a"), ("- 1 day", "@b", "'c")])
def test_what_is_printed_reads_back_as_the_same_actions(names):
    offer = pd.Series(ACTION).map(dict(zip("abc", names, strict=True)))
    pd.DataFrame({"x": INCOME, "offer": offer, "won": WON}).to_parquet("log.parquet")
    run(f"train log.parquet {TRAIN}")
    drawn = run("predict m log.parquet --epsilon 1 --seed 0").stdout.splitlines()[1:]
    rows = [f"{x},{line.split(',')[0]},1\n" for x, line in zip(INCOME, drawn, strict=True)]
    Path("next.csv").write_text("x,offer,won\n" + "".join(rows))
    assert answer("train next.csv --update m")["names"] == sorted(names)


EVENTS = "shared |u x\n0:-1:0.5 a|i a\nb|i b\n\nshared |u x\na|i a\n0:0:0.5 b|i b\n\n" * 30


@pytest.mark.parametrize("how", ["--epsilon 0.6", "--explorer softmax"])
def test_a_candidate_that_is_listed_twice_has_the_chance_of_both(how):
    Path("log.vw").write_text(EVENTS)
    Path("new.vw").write_text("shared |u x\nb|i b\na|i a\nb|i b\n\n" * 3000)
    run("train log.vw --learner ridge -o m")
    found = printed(f"predict m new.vw {how} --seed 0")
    share = found["prediction"].map(found["prediction"].value_counts(normalize=True))
    assert_allclose(found["propensity"], share, atol=0.03)
    assert "softmax" in how or set(found["propensity"].round(9)) == {0.4, 0.6}


def test_a_place_and_a_tag_never_print_alike():
    Path("log.vw").write_text(EVENTS)
    Path("new.vw").write_text("shared |u x\n1|i a\n|i b\n\n")
    run("train log.vw --learner ridge -o m")
    assert run("predict m new.vw --top 2").stdout.splitlines()[1] == "1,#1"


def test_two_updates_at_once_are_both_learned():
    pd.DataFrame({"x": INCOME, "offer": ACTION, "won": WON}).to_csv("log.csv", index=False)
    run(f"train log.csv {TRAIN}")
    command = ["train", "log.csv", "--update", "m"]
    threads = [
        threading.Thread(target=main, args=[command], kwargs={"standalone_mode": False})
        for _ in range(3)
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert rd.load("m").model_.outcomes_.rows == 4 * N


@pytest.mark.slow
def test_a_full_disk_leaves_the_earlier_file_whole(monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    witness = rd.audit("Costing", effort=0.01).witness
    model = rd.ReductionClassifier().fit(np.eye(2), [0, 1])
    proof = rd.prove("Costing")
    Path("file.png").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    for save in (
        witness.save,
        proof.save,
        lambda path: rd.save(model, path),
        lambda p: write_text(p, ""),
    ):
        with pytest.raises((OSError, rd.InputError), match="No space"):
            save("file.png")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"file.png": "earlier"}


def test_rows_without_a_fixed_order_are_refused():
    frame = pd.DataFrame({"x": INCOME, "label": ACTION})
    lazy, model = pl.from_pandas(frame).lazy().unique(), rd.ReductionClassifier()
    with pytest.raises(rd.InputError, match="collect it once"):
        model.fit(lazy.select("x"), ACTION)
    model.fit(frame[["x"]], ACTION)
    shuffled = dd.from_pandas(frame, npartitions=3).shuffle("label")[["x"]]
    with pytest.raises(rd.InputError, match="persist"):
        model.predict(shuffled)
    held = shuffled.persist()
    assert (model.predict(held).compute() == model.predict(held.compute())).all()


def test_years_of_two_digits_are_read_unless_their_century_is_unclear():
    Path("a.csv").write_text("born\n01-Jun-99\n01-Jun-24\n")
    assert rd.read("a.csv").X["born"].dt.year.tolist() == [1999, 2024]
    Path("a.csv").write_text("born\n" + "".join(f"01-Jun-{year}\n" for year in range(99, 54, -1)))
    with pytest.raises(rd.InputError, match=r"line 33: '01-Jun-68' .* Write years in full"):
        rd.read("a.csv")


def test_spellings_of_a_category_are_one_and_those_of_a_class_are_refused():
    clean = pd.DataFrame({"city": rng.choice(["Oslo", "New York"], N), "grade": [*"aA"] * 200})
    typed = clean.assign(city=clean["city"].mask(INCOME > 30_000, clean["city"].str.upper()))
    one, other = (rd.ReductionRegressor().fit(X, INCOME).predict(X) for X in (clean, typed))
    assert_allclose(one, other)
    assert len(set(one.round(3))) == 4
    y = np.where(INCOME > 30_000, "CALL", "call")
    with pytest.raises(rd.InputError, match="spelled nearly alike"):
        rd.ReductionClassifier().fit(clean, y)
    assert len(rd.Model(classes=["call", "CALL"]).fit(clean, y).outcomes_.classes) == 2


@pytest.mark.parametrize("width", [20, 600])
def test_a_late_class_is_learned_or_refused(width):
    label = np.repeat([0, 1, 2], 100)
    X = rng.normal(size=(300, width)) + 6 * np.eye(3, width)[label]
    model = rd.ReductionClassifier(estimator="ridge").partial_fit(X[:200], label[:200])
    if width < 100:
        assert model.partial_fit(X[200:], label[200:]).score(X, label) == 1
    else:
        with pytest.raises(rd.ChainError, match="name every choice"):
            model.partial_fit(X[200:], label[200:])


def test_an_event_of_very_many_costed_candidates_is_refused():
    Path("a.vw").write_text("".join(f"{n}:{n % 7} |i f{n}\n" for n in range(1, 30_001)) + "\n")
    assert "more than the limit" in run("train a.vw --format ldf -o m", 2).output


def test_messages_name_the_cause_and_the_way_out():
    Path("a.csv").write_text("code,y\n" + "4,a\n8,b\n" * 20 + '"4; 8",a\n')
    assert re.search("line 42: '4; 8'.*--text", run("train a.csv --label y -o m", 2).output)
    with pytest.raises(rd.RowError, match="row 1: the reward is 1000"):
        rd.feedback(["a", "b"], [1, 10**400], 0.5)


def test_a_policy_that_learned_from_masks_spends_no_budget_without_them():
    X, can = INCOME[:, None], np.column_stack([ACTION == "a", ACTION != "c", ACTION == "c"])
    can[::2] = True
    y = rd.feedback(ACTION, WON, 1 / can.sum(axis=1), allowed=can)
    policy, costs = rd.PolicyLearner(estimator="ridge").fit(X, y), {"a": 1, "b": 0, "c": 0}
    later, unmasked = X + 1, rd.feedback(ACTION, WON, 1 / 3)
    for ask in (
        lambda **how: rd.allocate(policy, later, costs, 0.3, **how),
        lambda **how: rd.allocate(policy, dd.from_array(later), costs, 0.3, **how),
        lambda **how: rd.gain_curve(policy, later, unmasked, costs, steps=1, **how),
        lambda **how: rd.describe(policy, later, **how),
        lambda **how: rd.describe(policy, later, unmasked, costs=costs, budget=0.3, **how),
    ):
        with pytest.raises(rd.InputError, match='give allowed="all"'):
            ask()
        ask(allowed="all")
    assert (rd.allocate(policy, later, costs, 0.3, allowed="all") == "a").mean() == 0.3
    assert can[rd.allocate(policy, later, costs, 0.3, allowed=can) == "a", 0].all()

"""The same rows give the same model, or the same error, whichever way they come."""

import re
import warnings
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from shell import answer, printed, run

import reductions as rd
from reductions.cli import main
from reductions.data import file_partitions, text
from reductions.plugins.formats import delimited

N, CUTS = 450, (150, 300)
OUTCOMES = ["offer", "won", "p", "user", "open"]
FLAGS = "--action offer --reward won --propensity p --group user --allowed open --learner ridge"
ACTIONS = np.array(["call", "mail", "none", "visit"])
WORDS = [f"w{i}" for i in range(30)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(file_partitions, "BATCH_ROWS", 100)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 8000)
    monkeypatch.setattr(text, "_BLOCK_BYTES", 8000)


def log(seed):
    """Every type of column. A category, a column and an action each come late."""
    rng, row = np.random.default_rng(seed), np.arange(N)
    allowed = rng.random((N, 4)) < 0.7
    allowed[:, 2], allowed[: CUTS[rng.integers(2)], 3] = True, False
    action = (allowed * rng.random((N, 4))).argmax(axis=1)
    rows = pd.DataFrame(
        {
            "amount": np.where(rng.random(N) < 0.1, np.nan, rng.normal(50, 9, N).round(2)),
            "price": [f"${each}" for each in rng.integers(1, 20, N)],
            "member": rng.random(N) < 0.5,
            "zip": rng.choice(["00501", "00502", "10001"], N),
            "city": np.where(row < CUTS[0], "Oslo", rng.choice(["Oslo", "Rome", "Köln"], N)),
            "note": [" ".join(rng.choice(WORDS, 4)) for _ in row],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(30, size=N), "D"),
            "wait": pd.to_timedelta(rng.integers(10**5, size=N), "s"),
            "late": np.where(row < CUTS[rng.integers(2)], np.nan, rng.normal(size=N).round(2)),
        }
    )
    gain = rows["late"].fillna(0) * (action == 0) + (rows["city"] == "Rome") * (action == 3)
    return rows.assign(
        offer=ACTIONS[action],
        won=(gain + rows["member"] * (action == 1) + rng.normal(0, 0.1, N)).round(3),
        p=1 / allowed.sum(axis=1),
        user=rng.integers(200, size=N),
        open=[" ".join(ACTIONS[each]) for each in allowed],
    )


def outcomes(rows):
    names = {"offer": "action", "won": "reward", "p": "propensity", "user": "group"}
    return rows[[*names]].rename(columns=names).assign(allowed=rows["open"].str.split())


def by_fit(rows):
    return rd.Model(estimator="ridge").fit(rows.drop(columns=OUTCOMES), outcomes(rows))


def by_partial_fit(rows):
    model = rd.Model(estimator="ridge")
    for part in parts(rows):
        model.partial_fit(part.drop(columns=OUTCOMES), outcomes(part))
    return model


def by_dask(rows):
    whole = dd.from_pandas(rows.drop(columns=OUTCOMES).join(outcomes(rows)), npartitions=3)
    return rd.Model(estimator="ridge").fit(whole.iloc[:, :-5], whole.iloc[:, -5:])


def by_shell(rows, *commands):
    for number, part in enumerate(parts(rows)):
        part.to_csv(f"{number}.csv", index=False)
    for command in commands:
        result = CliRunner().invoke(main, f"train {command}".split(), catch_exceptions=False)
        if result.exit_code:
            raise rd.InputError(result.stderr.splitlines()[-1])
    return rd.load("m").model_


def parts(rows):
    return [rows.iloc[each] for each in np.split(np.arange(N), CUTS)]


DOORS = {
    "partial_fit": by_partial_fit,
    "dask": by_dask,
    "train": lambda rows: by_shell(rows, f"0.csv 1.csv 2.csv {FLAGS} -o m"),
    "stream": lambda rows: by_shell(rows, f"0.csv 1.csv 2.csv {FLAGS} --stream -o m"),
    "update": lambda rows: by_shell(
        rows, f"0.csv {FLAGS} -o m", "1.csv --update m", "2.csv --update m --stream"
    ),
}


@pytest.mark.parametrize(("seed", "left_out"), [(0, []), (1, []), (2, ["note", "amount"])])
def test_every_door_gives_the_same_scores(seed, left_out):
    rows, new = log(seed).drop(columns=left_out), log(seed + 100).drop(columns=OUTCOMES)
    scores = {
        name: door(rows).decision_function(new, allowed=np.ones((N, 4), bool))
        for name, door in {"fit": by_fit, **DOORS}.items()
    }
    for name in ("dask", "train", "stream"):
        assert_allclose(scores[name], scores["fit"], atol=1e-8, err_msg=name)
    assert_allclose(scores["update"], scores["partial_fit"], atol=1e-8)
    # A word's rarity, and the number that fills a gap, are those of the batch that first had them.
    assert_allclose(scores["update"], scores["fit"], atol=1e-8 if left_out else 0.1)


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("p", 0, "the propensity is 0"),
        ("p", 1.5, "the propensity is 1.5"),
        ("amount", "fifty", "'fifty'.* is not a finite number"),
        ("amount", np.inf, "'inf'.* is not a finite number"),
        ("price", "¥300", "'¥300'.* is not a finite number .* the unit '\\$'"),
        ("day", "soon", "'soon'.* is not a date"),
        ("open", "nothing", "allowed says that the row could not take it"),
    ],
)
@pytest.mark.slow
def test_every_door_refuses_a_bad_row_alike_and_says_where_it_is(column, value, cause):
    rows = log(0).astype({column: str if isinstance(value, str) else float})
    rows.loc[310, column] = value
    for name, door in {"fit": by_fit, **DOORS}.items():
        where = {"fit": "row 310", "partial_fit": "row 10", "dask": "partition 2, row 10"}
        with pytest.raises(rd.InputError) as caught:
            door(rows)
        assert re.search(rf"{where.get(name, '2.csv, line 12')}\b.*{cause}", str(caught.value)), (
            name
        )


def simple(n=600, seed=0, actions="ab"):
    """The first action pays where ``x`` is above 0, and the second elsewhere."""
    rng = np.random.default_rng(seed)
    x, offer = rng.normal(size=n).round(3), rng.choice([*actions], n)
    return pd.DataFrame({"x": x, "offer": offer, "won": 1 * ((offer == actions[0]) == (x > 0))})


TRAIN = "--action offer --reward won --propensity 1/2 --learner ridge -o m"


def share_right(file, truth):
    return (printed(f"predict m {file}")["prediction"] == np.where(truth, "a", "b")).mean()


@pytest.mark.parametrize(
    "command", ["evaluate m {} --stream", "evaluate m {}", "train {} --update m"]
)
def test_a_renamed_key_is_refused(command):
    simple().to_json("1.jsonl", orient="records", lines=True)
    simple(seed=1).rename(columns={"x": "z"}).to_json("2.jsonl", orient="records", lines=True)
    run(f"train 1.jsonl {TRAIN}")
    assert "has no column 'x'" in run(command.format("2.jsonl"), 2).output


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.assign(won=rows["won"].str.replace("$", "¥")),
        lambda rows: rows.assign(offer=rows["offer"].replace("a", "A")),
        lambda rows: rows.assign(offer=np.resize([*"abc"], len(rows))),
        lambda rows: rows.assign(offer=[f"id{n}" for n in rows.index]),
    ],
    ids=["another currency", "another case", "a third action", "ids for actions"],
)
def test_an_update_says_what_training_on_all_the_files_says(change):
    first, then = (simple(seed=n).assign(won=lambda t: "$" + t["won"].astype(str)) for n in (0, 1))
    first.to_csv("1.csv", index=False)
    change(then).to_csv("2.csv", index=False)
    run(f"train 1.csv {TRAIN}")
    before = Path("m").read_bytes()
    whole, update = (
        CliRunner().invoke(main, command.split())
        for command in (f"train 1.csv 2.csv {TRAIN}2", "train 2.csv --update m")
    )
    assert whole.stderr
    assert (update.exit_code, update.stderr) == (whole.exit_code, whole.stderr)
    assert not update.exit_code or Path("m").read_bytes() == before


def test_a_part_that_is_replaced_between_passes_is_refused(monkeypatch):
    simple().to_parquet("1.parquet")
    read = file_partitions.blocks_of

    def replacing(*arguments):
        yield from read(*arguments)
        simple(1200).to_parquet("1.parquet")

    monkeypatch.setattr(file_partitions, "blocks_of", replacing)
    assert "changed" in run(f"train 1.parquet {TRAIN} --stream", 2).output


@pytest.mark.parametrize("blank", ["", "NA"])
@pytest.mark.parametrize("values", [(-1, 1), ("low", "high")])
def test_a_column_that_is_blank_at_first_is_learned_later(blank, values):
    simple().assign(late=blank, x=0, won=0.5).to_csv("1.csv", index=False)
    then = simple(seed=1)
    then.assign(late=np.where(then["x"] > 0, *values), x=0).to_csv("2.csv", index=False)
    run(f"train 1.csv {TRAIN}")
    run("train 2.csv --update m")
    assert share_right("2.csv", then["x"] > 0) == 1


def test_new_candidates_are_learned_in_an_update():
    rng = np.random.default_rng(0)
    for name, pays in {"1": {"a": 0.5, "b": 0.5}, "2": {"c": 0.9, "d": 0.05}}.items():
        item = rng.choice([*pays], 2000)
        won = 1 * (rng.random(2000) < pd.Series(pays)[item].to_numpy())
        rows = pd.DataFrame({"x": 1, "offer": item, "won": won, "open": " ".join(pays)})
        rows.to_csv(f"{name}.csv", index=False)
    Path("old.csv").write_text("offer\na\nb\n")
    Path("new.csv").write_text("offer\na\nb\nc\nd\n")
    run(f"train 1.csv {TRAIN} --actions old.csv --action-features offer --allowed open")
    run("train 2.csv --update m --actions new.csv")
    scores = dict(answer("predict m 2.csv --scores")[0]["scores"])
    assert scores == pytest.approx({"c": 0.9, "d": 0.05}, abs=0.03)


def test_a_model_with_many_actions_and_categories_updates():
    rng = np.random.default_rng(0)
    columns = {"shop": [f"s{n}" for n in rng.integers(220, size=3000)], "won": rng.random(3000)}
    pd.DataFrame(columns).assign(offer=rng.integers(50, size=3000)).to_csv("1.csv", index=False)
    run(f"train 1.csv {TRAIN.replace('1/2', '1/50')}")
    assert answer("train 1.csv --update m")["rows"] == 3000


def test_types_are_the_same_in_a_file_and_in_a_frame():
    rows = simple().assign(zip=["00501", "501.5"] * 300, code=["00501", "00601"] * 300)
    rows["x"] = rows["x"].astype(object).where(rows.index != 7, "?")
    rows.to_csv("1.csv", index=False)
    model = rd.Model(estimator="ridge").fit(rows[["x", "code"]], {"label": rows["offer"]})
    assert model.encoder_.schema.types == {"x": "number", "code": "text"}
    assert rd.read("1.csv", features=["x", "code"]).schema.types == model.encoder_.schema.types


@pytest.mark.parametrize("how", ["--stream", "--in-memory"])
def test_whole_numbers_and_floats_are_the_same_actions(how):
    for name, kind in {"1": int, "2": float}.items():
        rows = simple(actions="01")
        rows.assign(offer=rows["offer"].astype(kind)).to_parquet(f"{name}.parquet")
    assert answer(f"train 1.parquet 2.parquet {TRAIN} {how}")["names"] == ["0", "1"]


def test_spellings_of_a_label_match():
    Path("1.svm").write_text("+1 1:1\n-1 1:-1\n" * 20)
    Path("2.svm").write_text("1.0 1:2\n-1.0 1:-2\n" * 20)
    run("train 1.svm -o m")
    assert answer("evaluate m 2.svm")["accuracy"]["value"] == 1
    y = rd.feedback([True, False] * 20, [1, 0] * 20, 0.5)
    assert rd.evaluate([1] * 40, np.zeros((40, 1)), y, "ips").value == 1


def test_the_groups_of_a_frame_count():
    rows = simple(100).loc[np.repeat(np.arange(100), 20)]
    y = pd.DataFrame({"action": rows["offer"], "reward": rows["won"], "propensity": 0.5})
    packed = rd.feedback(rows["offer"], rows["won"], 0.5, group=rows.index)
    found, expected = (
        rd.evaluate(["a"] * 2000, rows[["x"]], each, "ips")
        for each in (y.assign(group=rows.index), packed)
    )
    assert found.interval == expected.interval


def test_folds_on_dask_keep_groups_together():
    rng = np.random.default_rng(0)
    user = np.repeat(np.arange(150), 12)
    action = rng.integers(2, size=150)[user]
    rows = pd.DataFrame({"id": [f"u{n}" for n in user], "action": action, "reward": 1.0 * action})
    parts = dd.from_pandas(rows.assign(propensity=0.5, group=user), npartitions=3)
    policy = rd.PolicyLearner("Centering @ PartialRegression", "ridge")
    with warnings.catch_warnings(action="ignore"):
        policy.fit(parts[["id"]], parts.drop(columns="id"))
    scores = policy.decision_function(pd.DataFrame({"id": ["new"]}))[0]
    assert scores[1] - scores[0] == pytest.approx(1, abs=0.1)


def test_a_bandit_of_frames_predicts_from_the_shell():
    rows, bandit = simple(), rd.Bandit(["a", "b"], random_state=0)
    for n in rows.index:
        bandit.learn(rows.loc[[n], ["x"]], rows["offer"][n], rows["won"][n], 0.5)
    rd.save(bandit, "m")
    rows.to_csv("1.csv", index=False)
    assert share_right("1.csv", rows["x"] > 0) > 0.95


def test_a_centred_chain_that_meets_a_new_action_keeps_each_old_ones_model():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 1))
    action = np.append(rng.integers(1, 4, 3000), rng.integers(4, size=3000))
    slopes, p = np.array([0, 1, -1, 0.5]), np.repeat([1 / 3, 1 / 4], 3000)
    y = rd.feedback(action, slopes[action] * x[:, 0], p)
    policy = rd.PolicyLearner("Centering @ DoublyRobust @ CostRegression", "ridge", random_state=0)
    policy.partial_fit(x[:3000], y[:3000]).partial_fit(x[3000:], y[3000:])
    scores = policy.decision_function([[1.0]])[0]
    assert_allclose(scores[1:] - scores[1], slopes[1:] - slopes[1], atol=0.1)


def test_a_column_of_measurements_is_no_label_in_a_file(tmp_path):
    rng = np.random.default_rng(0)
    pd.DataFrame(rng.normal(size=(60, 2)), columns=[*"xy"]).to_csv(tmp_path / "a.csv", index=False)
    assert "--target" in run(f"train {tmp_path}/a.csv --label y -o {tmp_path}/m", status=2).output


def test_other_programs_spellings_of_a_number_make_no_second_class():
    X, model = np.eye(4), rd.ReductionClassifier(estimator="ridge")
    assert len(model.fit(X, ["1", "2", f"{1:.18e}", f"{2:.18e}"]).classes_) == 2
    with pytest.raises(rd.InputError, match=r"'01', '1'.* spelled nearly alike"):
        model.fit(X, ["01", "02", "1", "2"])


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        ([{"x": 1}, {"x": 2}], "pass a data frame"),
        ([[1], [2, 3]], "differ in length"),
    ],
)
def test_rows_that_are_no_table_are_refused_by_cause(X, cause):
    model = rd.ReductionRegressor().fit(pd.DataFrame({"x": [1, 2], "z": [3, 5]}), [0, 1])
    with pytest.raises(rd.InputError, match=cause):
        model.predict(X)


def test_what_a_masked_array_hides_is_not_learned():
    with pytest.raises(rd.InputError, match=r"row 1, .*gaps"):
        rd.ReductionRegressor().fit(np.ma.masked_equal([[1], [-999], [2]], -999), [0, 1, 2])


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_rows_in_two_orders_are_refused_in_memory_as_on_dask(method):
    rows = pd.DataFrame({"x": [3.0, 1.0, 2.0], "y": [0, 1, 1]}, index=[*"abc"])
    with pytest.raises(rd.InputError, match="same rows in different orders"):
        getattr(rd.ReductionClassifier(), method)(rows.sort_values("x")[["x"]], rows["y"])


@pytest.mark.parametrize("source", ["regression", "cost-sensitive", "label-set"])
def test_labels_of_another_kind_are_named(source, tmp_path):
    command = f"train - --format vw --source {source} -o {tmp_path}/m"
    assert "labels are classes" in run(command, input="1 | a\n2 | b\n", status=2).output


@pytest.mark.parametrize("how", ["--in-memory", "--stream"])
def test_one_file_with_separators_keeps_the_tags_of_all_whole(how, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("1.csv").write_text("x,t\n1,new york\n2,oslo\n")
    Path("2.csv").write_text("x,t\n1,new york;lima\n2,oslo\n")
    trained = answer(f"train 1.csv 2.csv --tags t --learner ridge {how} -o m")
    assert sorted(trained["names"]) == ["lima", "new york", "oslo"]


def test_an_update_reads_outcomes_that_are_stored_as_lists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"x": [0, 1] * 5, "t": [["a"], ["a", "b"]] * 5}).to_parquet("1.parquet")
    run("train 1.parquet --tags t --learner ridge -o m")
    assert answer("train 1.parquet --update m")["rows"] == 10
    assert [row["prediction"] for row in answer("predict m 1.parquet")[:2]] == [["a"], ["a", "b"]]

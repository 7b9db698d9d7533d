"""A table means the same whichever way it arrives."""

import io
import json
from datetime import date, datetime, timedelta
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from hypothesis import given, settings, strategies as st
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import reductions as rd
from reductions.cli import main
from reductions.cli.saved import Saved
from reductions.data import Encoder

TRUSTED = [
    "functools.partial",
    "sklearn.utils.validation.check_array",
    "sklearn.compose._column_transformer._RemainderColsList",
]
WORDS = [f"wörd{i}" for i in range(40)]


def table(seed, rows=70):
    """Rows of every type, with gaps."""
    rng = np.random.default_rng(seed)
    columns = {
        "amount": (rng.normal(size=rows) * 3000).round(2).tolist(),
        "count": rng.integers(5000, size=rows).tolist(),
        "member": (rng.random(rows) < 0.5).tolist(),
        "city": rng.choice(["Köln", "New York, NY", "NA;"], rows).tolist(),
        "note": [" ".join(rng.choice(WORDS, 5)) for _ in range(rows)],
        "day": [date(2022, 1, 1) + timedelta(int(d)) for d in rng.integers(900, size=rows)],
        "seen": [
            datetime(2024, 1, 1) + timedelta(0, int(s)) for s in rng.integers(9**7, size=rows)
        ],
        "wait": [timedelta(seconds=int(s)) for s in rng.integers(10**6, size=rows)],
    }
    for values in columns.values():
        values[rng.integers(rows)] = None
    return columns


def doors(columns, folder):
    """The table as frames and as files."""
    frame, arrow = pd.DataFrame(columns), pa.table(columns)
    frame.to_csv(folder / "us.csv", index=False)
    german = frame.assign(day=pd.to_datetime(frame["day"])).iloc[:, ::-1]
    style = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S", "encoding": "utf-16"}
    german.assign(wait=frame["wait"].map(str)).to_csv(folder / "de.csv", index=False, **style)
    lines = (json.dumps(row, default=str) for row in arrow.to_pylist())
    (folder / "a.jsonl").write_text("\n".join(lines))
    frame.to_parquet(folder / "a.parquet")
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [list(columns), *zip(*columns.values(), strict=True)]:
        book.active.append(row)
    book.save(folder / "a.xlsx")
    return [
        frame,
        frame.convert_dtypes(),
        pl.DataFrame(columns),
        arrow,
        *sorted(folder.glob("*.*")),
    ]


@settings(derandomize=True, deadline=None, max_examples=1)
@given(seed=st.integers(0, 2**32 - 1))
@pytest.mark.slow
def test_a_model_from_any_door_predicts_the_same_through_every_other(tmp_path_factory, seed):
    folder, columns = tmp_path_factory.mktemp("doors"), table(seed)
    ways, y = doors(columns, folder), np.random.default_rng(seed).normal(size=70)
    rows = pa.table(columns).to_pylist()
    expected, read = None, cache(rd.read)
    for way in ways:
        data = rd.read(way, features=columns) if hasattr(way, "suffix") else None
        model = rd.ReductionRegressor(estimator="ridge").fit(data.X if data else way, y)
        rd.save(model, folder / "model", schema=data and data.schema)
        saved = Saved.load(folder / "model", (), {})
        assert list(saved.schema.types.values()) == [
            *["number"] * 3, "text", "free text", "date", "date", "duration"
        ]  # fmt: skip
        expected = model.predict(ways[0]) if expected is None else expected
        for other in ways:
            X = read(other, schema=saved.schema).X if hasattr(other, "suffix") else other
            np.testing.assert_allclose(saved.model.predict(X), expected, atol=1e-6)
    np.testing.assert_allclose([model.predict(row)[0] for row in rows], expected, atol=1e-6)


def test_reordered_columns_are_matched_by_name_in_any_frame():
    X = pl.DataFrame({"u": [0.0, 1.0], "v": [1.0, 0.0]})
    model = rd.ReductionClassifier().fit(X, [0, 1])
    assert model.predict(X.select("v", "u")).tolist() == [0, 1]


def test_the_features_of_dates_words_and_categories():
    days = pd.date_range("2024-06-17", periods=300).strftime("%d/%m/%Y")  # From a Monday.
    notes = [f"Tea, tea and cake{i}" for i in range(300)]
    frame = pd.DataFrame({"note": notes, "day": days, "city": "Rome"})
    encoder, X = Encoder().fit(frame)
    names = [meaning.name(frame.columns) for meaning in encoder.meanings(3)]
    first = {name: x for name, x in zip(names, X[0].toarray()[0], strict=True) if x}
    rare = 1 + np.log(301 / 2)
    length = np.sqrt(2**2 + 1 + rare**2)
    assert first == pytest.approx(
        {
            "day": (date(2024, 6, 17) - date(1970, 1, 1)).days,
            "weekday of day is Monday": 1,
            "weight of 'tea' in note": 2 / length,
            "weight of 'and' in note": 1 / length,
            "weight of 'cake0' in note": rare / length,
            "city is 'Rome'": 1,
        }
    )
    assert (
        encoder.transform({"note": notes[0], "day": "2024-06-17", "city": " ROME"}) != X[0]
    ).nnz == 0


@pytest.mark.parametrize("learner", ["ridge", "kernel", "boosting"])
def test_each_of_many_values_counts(learner):
    store = np.arange(1500) % 300
    best = store % 150 >= 145  # Some lie past the 256th in any order.
    X = pd.DataFrame({"store": [f"s{i}" for i in store]})
    model = rd.ReductionClassifier(estimator=learner, random_state=0).fit(X, best)
    assert (model.predict(X[:300]) == best[:300]).all()
    assert model.predict({"store": "s299", "other": 1}).tolist() == [True]


def test_an_identifier_is_pointed_out_and_gets_no_features():
    frame = pd.DataFrame({"id": [f"u{i}" for i in range(300)], "x": 1.0})
    with pytest.warns(rd.ReductionsWarning, match="'id' has 300 distinct values"):
        assert Encoder().fit(frame)[1].shape == (300, 1)


def test_a_row_as_a_dict():
    X = pd.DataFrame({"x": [0.0, 1.0] * 4, "zip": ["00501", "10001"] * 4})
    policy = rd.PolicyLearner(estimator="ridge").fit(
        X, rd.feedback([*"aabb"] * 2, [1, 0, 0, 1] * 2, 0.5)
    )
    assert policy.predict({"zip": 10001, "x": None}).tolist() == ["b"]
    assert policy.decide({"X": "0", "zip": "00501"}, 0)[0].tolist() == ["a"]
    with pytest.raises(rd.InputError, match="no column 'zip'"):
        policy.predict({"x": 1})
    with pytest.raises(rd.InputError, match="a dict is one row"):
        policy.predict({"x": 1, "zip": ["00501"]})
    with pytest.raises(rd.InputError, match="column 'x': 'inf' is not a finite"):
        policy.predict({"x": np.inf, "zip": "00501"})


@pytest.mark.parametrize("in_front", [False, True])
def test_a_learner_of_frames_predicts_from_the_shell(tmp_path, in_front):
    X = pd.DataFrame({"size": pd.Categorical([1, 2] * 30), "city": ["a", "b", "c"] * 20})
    y = (X["size"] == 2) ^ (X["city"] == "c")
    if in_front:
        steps = make_column_transformer((OneHotEncoder(), ["size", "city"]))
        model = make_pipeline(steps, rd.ReductionClassifier(estimator="table"))
    else:
        X["city"] = X["city"].astype("category")
        learner = HistGradientBoostingRegressor(min_samples_leaf=1, max_iter=20)
        model = rd.ReductionClassifier(estimator=learner)
    rd.save(model.fit(X, y), tmp_path / "model")
    X.to_csv(tmp_path / "a.csv", index=False)
    result = CliRunner().invoke(
        main,
        [
            "predict",
            str(tmp_path / "model"),
            str(tmp_path / "a.csv"),
            *(f"--trust={name}" for name in TRUSTED),
        ],
    )
    assert pd.read_csv(io.StringIO(result.stdout))["prediction"].tolist() == y.tolist()


def test_labels_match_whether_they_are_text_or_numbers():
    X, labels = np.eye(2)[[0, 1] * 10], np.array([0, 1] * 10)
    text, floats = labels.astype(str), (labels * 1.0).astype(str)
    for trained, later in [(text, labels), (labels, floats), (floats, text)]:
        model = rd.ReductionClassifier().fit(X, trained)
        assert model.score(X, later) == 1
        log = rd.feedback(later[[0, 1, 1, 0] * 5], [1, 1, 0, 0] * 5, 0.5)
        assert rd.evaluate(model, X, log, "ips").value == 1


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_for_actions_are_matched_by_label(frame):
    X, action = np.zeros((40, 1)), np.array([0, 1] * 20)
    log, only_1 = rd.feedback(action, action, 0.5), frame({"1": [1] * 40, "0": [0] * 40})
    assert rd.evaluate(only_1, X, log, "ips").value == 1
    policy = rd.PolicyLearner(estimator="ridge").fit(X, rd.feedback(action, 1 - action, 0.5))
    assert set(policy.predict(X, allowed=only_1)) == {1}
    with pytest.raises(rd.InputError, match="has the columns"):
        policy.predict(X, allowed=frame({"1": [1] * 40, "2": [0] * 40}))


def test_the_callers_arrays_are_never_written_to():
    rng = np.random.default_rng(0)
    X, costs = rng.normal(5, size=(60, 2)), rng.random((60, 2))
    before = X.copy(), costs.copy()
    learner = make_pipeline(StandardScaler(copy=False), Ridge(copy_X=False))
    model = rd.CostSensitiveClassifier("CostRegression", learner).fit(X, costs)
    model.predict(X), model.decision_function(X)
    np.testing.assert_array_equal((X, costs), before)


def test_the_reward_model_encodes_a_frame_that_the_base_learner_takes_as_it_is(tmp_path):
    X = pd.DataFrame({"city": pd.Categorical([*"aabb"] * 30), "x": [np.nan, 1, 2] * 40})
    log = rd.feedback([0, 1] * 60, [1, 0, 0, 1] * 30, 0.5)
    learner = HistGradientBoostingRegressor(max_iter=10)
    policy = rd.PolicyLearner("DoublyRobust ∘ CostRegression", learner).fit(X, log)
    rd.save(policy, tmp_path / "model")
    assert rd.load(tmp_path / "model", trusted=TRUSTED).predict(X[1:3]).tolist() == [0, 1]

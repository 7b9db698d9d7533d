import datetime as dt
import json
import subprocess
import sys
import zipfile
from decimal import Decimal
from fractions import Fraction
from functools import partial
from inspect import Parameter, signature
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import reductions as rd
from reductions.data.schema import Schema
from reductions.plugins.learners import as_oracle
from reductions.registry import installed
from reductions.storage import read_manifest
from reductions.storage.graph import Packer, Unpacker

pytestmark = pytest.mark.filterwarnings("ignore::reductions.ReductionsWarning")

PREDICT_ALL = """
import pathlib, sys
import numpy as np
import reductions as rd
folder = pathlib.Path(sys.argv[1])
for path in folder.glob("*.model"):
    np.save(path.with_suffix(".npy"), rd.load(path).predict(np.load(folder / "X.npy")))
"""


def log(X, k=3):
    action = np.arange(len(X)) % k
    return rd.feedback(action, (X[:, :k].argmax(axis=1) == action) * 1.0, 1 / k)


def fitted(name, X):
    """A model of any registered reduction, on data of the kind that it takes."""
    link, labels = installed().reductions[name](), X.argmax(axis=1)
    if link.sources[0].kind == "binary":
        learner = "svm" if name == "HingeLoss" else "linear"
        return rd.ReductionClassifier(f"AllPairs @ {name}", learner).fit(X, labels)
    estimator, y = {
        "partial-label": (rd.PolicyLearner, log(X, 2 if name == "BinaryOffset" else 3)),
        "continuous-action": (rd.PolicyLearner, rd.feedback(X[:, 0], labels == 0, density=0.2)),
        "cost-sensitive": (rd.CostSensitiveClassifier, abs(X)),
        "multiclass": (rd.ReductionClassifier, labels),
        "weighted-multiclass": (rd.ReductionClassifier, labels),
        "vector-regression": (rd.MultilabelClassifier, np.eye(8)[labels]),
        "label-set": (rd.MultilabelClassifier, np.eye(8)[labels]),
        "f-beta": (partial(rd.MultilabelClassifier, loss="f1"), np.eye(8)[labels]),
        "ordinal": (rd.Model, labels),
        "regression": (rd.ReductionRegressor, X[:, 0]),
        "quantile": (rd.ReductionRegressor, X[:, 0]),
    }[link.sources[0].kind]
    target = link.target_for(link.sources[0]).kind
    tail = {"cost-sensitive": " @ CostRegression", "vector-regression": " @ OutputCode"}
    tail |= {"partial-label": " @ PartialRegression", "candidate-label": " @ CandidateRegression"}
    tail |= {"label-set": " @ LabelTree"}
    return estimator(name + tail.get(target, ""), random_state=0).fit(X, y)


@pytest.mark.slow
def test_every_reduction_and_the_automatic_policy_predict_alike_in_a_new_process(X, tmp_path):
    # No estimator explores. The rest of these have round trips in their own tests, as have the
    # links that need arguments.
    elsewhere = {"exploration", "candidate-label", "slot-rewards", "slate-reward", "loss-table"}
    names = [
        name
        for name, cls in installed().reductions.items()
        if all(each.default is not Parameter.empty for each in signature(cls).parameters.values())
        and cls().sources[0].kind not in elsewhere
    ]
    models = {name: fitted(name, X) for name in names}
    models["automatic"] = rd.PolicyLearner(random_state=0).fit(X, log(X))
    new = np.random.default_rng(1).normal(size=(50, 3))
    np.save(tmp_path / "X.npy", new)
    for name, model in models.items():
        rd.save(model, tmp_path / f"{name}.model")
    subprocess.run([sys.executable, "-c", PREDICT_ALL, tmp_path], check=True)
    for name, model in models.items():
        np.testing.assert_array_equal(np.load(tmp_path / f"{name}.npy"), model.predict(new), name)
    board = rd.load(tmp_path / "automatic.model").leaderboard_
    assert str(board) == str(models["automatic"].leaderboard_)


@pytest.mark.parametrize("name", installed().learners)
def test_every_learner_loads_without_trust(name, X, path):
    learner = as_oracle(name)
    for estimator in (getattr(learner, part, None) for part in ("estimator", "regressor")):
        for size in {"n_estimators", "max_iter"} & set(getattr(estimator, "__dict__", ())):
            estimator.set_params(**{size: 3})
    chain = "OffsetTree" if name == "svm" else None  # The default chain ends in regression.
    model = rd.PolicyLearner(chain, learner).fit(X, log(X, 2))
    rd.save(model, path)
    np.testing.assert_array_equal(rd.load(path).decision_function(X), model.decision_function(X))


@pytest.mark.parametrize("name", ["kernel", "linear", "logistic", "plain-ridge", "ridge", "table"])
def test_our_own_learners_are_plain_arrays_and_outlive_scikit_learn(name, X, path, rewrite):
    model = rd.PolicyLearner("PartialRegression", name).fit(X, log(X))
    rd.save(model, path)
    assert all(n.endswith((".json", ".npy")) for n in zipfile.ZipFile(path).namelist())
    rewrite(versions={"scikit-learn": "0.1"})
    np.testing.assert_array_equal(rd.load(path).predict(X), model.predict(X))


def test_a_pipeline_around_ours(X, classes, path):
    ours = rd.ReductionClassifier("AllPairs", KNeighborsClassifier())
    model = make_pipeline(SimpleImputer(), ours).fit(X, classes)
    rd.save(model, path)
    np.testing.assert_array_equal(rd.load(path).predict(X), model.predict(X))
    assert read_manifest(path).estimator == "ReductionClassifier"


@pytest.mark.parametrize(
    "labels",
    [
        ["007", "é", "=1"],
        [1, "1", 1.5],
        [(0, 1), (1, 0), ("a", None)],
        [True, False, b"\xff"],
        [np.int8(3), np.str_("a"), np.float32(0.1)],
        [Decimal("1.10"), Fraction(1, 3), UUID(int=7)],
        [dt.date(2024, 2, 29), dt.time(1, 2), dt.timedelta(days=-1, microseconds=1)],
        [dt.datetime(2024, 1, 1, tzinfo=zone) for zone in (dt.UTC, ZoneInfo("Asia/Tokyo"))] + [""],
        [pd.Timestamp(1, tz="Europe/Oslo"), pd.Timedelta(5), pd.Period("2024-03")],
        [pd.Interval(0, 1), frozenset("ab"), 10**30],
    ],
    ids=lambda labels: "-".join(type(label).__name__ for label in labels),
)
def test_labels_keep_their_types(labels, X, classes, path):
    y = np.fromiter(labels, dtype=object)[classes]
    model = rd.ReductionClassifier("AllPairs", "ridge").fit(X, y)
    rd.save(model, path)
    found, expected = rd.load(path).predict(X), model.predict(X)
    assert [(type(v), v) for v in found] == [(type(v), v) for v in expected]


def test_frames_among_the_parameters_and_a_loaded_model_fits_again(X, classes, path):
    frame = pd.DataFrame({"x": X[:, 0], "city": np.where(X[:, 1] > 0, "Oslo", None)})
    table = pd.DataFrame(1.0 - np.eye(3), columns=["a", "b", "c"])
    settings = {"cost_table": table, "random_state": np.random.RandomState(0)}
    model = rd.CostSensitiveClassifier(estimator="ridge", **settings).fit(frame, classes)
    rd.save(model, path)
    loaded = rd.load(path)
    pd.testing.assert_frame_equal(loaded.cost_table, table, check_index_type=False)
    assert loaded.random_state.rand() == model.random_state.rand()
    np.testing.assert_array_equal(loaded.fit(frame, classes).predict(frame), model.predict(frame))


def test_the_manifest_is_readable_and_equal_models_give_equal_files(model, path, tmp_path):
    schema = Schema(["größe", "b", "c"], text=["b"])
    for name in (path, tmp_path / "again"):
        rd.save(model, name, schema=schema, notes={"by": "me"})
    assert path.read_bytes() == (tmp_path / "again").read_bytes()
    text = zipfile.ZipFile(path).read("manifest.json").decode()
    assert '"chain": "FilterTree ∘ Costing"' in text
    assert json.loads(text)["format"] == 3
    assert (read_manifest(path).schema, read_manifest(path).notes) == (schema, {"by": "me"})


def through_json(value):
    packer = Packer()
    text = json.dumps(packer.pack(value), allow_nan=False)
    assert not packer.foreign
    return Unpacker(packer.arrays, [], {}).unpack(json.loads(text))


ATOMS = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()
KEYS = ATOMS | st.tuples(ATOMS, ATOMS) | st.sampled_from(["array", "tuple", "skops"])


@given(st.recursive(ATOMS, lambda v: st.lists(v) | st.tuples(v, v) | st.dictionaries(KEYS, v)))
def test_nested_values_come_back(value):
    assert repr(through_json(value)) == repr(value)


@pytest.mark.parametrize("cls", [sparse.csr_matrix, sparse.csc_array])
def test_sparse_matrices_come_back(cls):
    matrix = through_json(cls(np.array([[0, 2, 0], [0, 0, 0]], dtype="f4")))
    assert (type(matrix), matrix.dtype) == (cls, "f4")
    assert matrix.toarray().tolist() == [[0, 2, 0], [0, 0, 0]]

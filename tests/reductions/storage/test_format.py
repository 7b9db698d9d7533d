"""Tags, migrations and fitted attributes: what lets the code change under its files."""

import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from attrs import frozen
from released import MODELS
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import reductions as rd
from reductions import core
from reductions.storage import migrations, read_manifest
from reductions.storage.classes import name_of, resolve
from reductions.storage.tags import TAGS


def test_each_tag_names_a_class_of_its_own():
    assert [name_of(resolve(tag, {})) for tag in TAGS] == list(TAGS)


def test_a_renamed_field_is_migrated(monkeypatch):
    @frozen
    class Renamed:
        predictor: object
        splits: int
        branches = property(lambda self: self.splits)

    def rename(tag, fields):
        if tag == "core/Solution":
            fields["splits"] = fields.pop("branches")
        return tag, fields

    saved = MODELS / "policy-OffsetTree-ridge.model"
    X = rd.read(MODELS / "rows.csv", schema=read_manifest(saved).schema).X
    expected = pd.read_json(saved.with_suffix(".json"))[0].tolist()
    monkeypatch.setattr(core, "Solution", Renamed)
    with pytest.raises(rd.InputError, match="branches"):
        rd.load(saved)
    monkeypatch.setitem(migrations.MIGRATIONS, migrations.FORMAT, rename)
    monkeypatch.setattr(migrations, "FORMAT", migrations.FORMAT + 1)
    model = rd.load(saved)
    assert isinstance(model.predictor_.solutions[0], Renamed)
    assert model.predict(X).tolist() == expected


def test_metadata_requests_are_saved(X, classes, path):
    with config_context(enable_metadata_routing=True):
        learner = LogisticRegression().set_fit_request(sample_weight=True)
        ours = rd.ReductionClassifier(estimator=learner).set_fit_request(sample_weight="w")
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        rd.save(model := make_pipeline(scaler, ours).fit(X, classes, w=classes + 1), path)
        loaded = rd.load(path)
        assert loaded[-1].get_metadata_routing().fit.requests == {"sample_weight": "w"}
        np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
        rd.save(ours.set_params(estimator="ridge").fit(X, classes), path)
    assert b"skops" not in path.read_bytes()


@pytest.mark.parametrize("zone", ["Europe/Oslo", "dateutil/Asia/Tokyo", "UTC", "+05:30"])
def test_labels_keep_their_time_zone(zone, X, classes, path):
    days = pd.Series(pd.date_range("2024-03-30", periods=3, tz=zone))
    rd.save(rd.ReductionClassifier().fit(X, days[classes]), path)
    found = rd.load(path).classes_
    assert [day.isoformat() for day in found] == [day.isoformat() for day in days]


@pytest.mark.slow
def test_loading_does_not_search_the_package_s_folders(model, path):
    """Without its symbolic links, an editable install has packages that no folder lists."""
    rd.save(model, path)
    script = "import pkgutil, sys, reductions as rd; pkgutil.iter_modules = None; "
    script += "rd.save(rd.load(sys.argv[1]), sys.argv[1])"
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_a_file_without_a_fitted_attribute_fails_on_loading(model, path, rewrite):
    rd.save(model, path)
    rewrite('"encoder_"', '"coder_"')
    with pytest.raises(rd.InputError, match="lacks 'encoder_'"):
        rd.load(path)


def test_a_file_does_not_hold_the_greatest_reward(tmp_path):
    rng = np.random.default_rng(0)
    X, reward = rng.normal(size=(200, 2)), rng.lognormal(3, 1, 200)
    policy = rd.PolicyLearner(estimator="ridge").fit(
        X, rd.feedback(np.arange(200) % 2, reward, 0.5)
    )
    rd.save(policy, tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as file:
        assert str(reward.max())[:9].encode() not in file.read("model.json")

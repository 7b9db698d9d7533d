"""Files that a release wrote still open, and give what they gave then."""

import json
import lzma
import re

import numpy as np
import pytest
import sklearn
from released import FOLDER, MODELS, SHELL, seeded_models, shell, wide

import reductions as rd
from reductions.storage import read_manifest

pytestmark = pytest.mark.filterwarnings("ignore::reductions.ReductionsWarning")

SAVED = sorted([*MODELS.glob("*.model"), *MODELS.glob("*.xz")])
ROWS = rd.read(MODELS / "rows.csv").X


def predictions(model_file, name):
    if name in SHELL:
        return json.loads(shell("predict", model_file, MODELS / SHELL[name].split()[0], "--json"))
    X = wide(ROWS)
    if name != "wide":
        X = rd.read(MODELS / "rows.csv", schema=read_manifest(model_file).schema).X
    return rd.load(model_file).predict(X).tolist()


def assert_as_recorded(found, name):
    expected = json.loads((MODELS / f"{name}.json").read_text())
    if np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(found, expected, atol=1e-9)
    else:
        assert found == expected


@pytest.mark.parametrize("saved", SAVED, ids=lambda path: path.stem)
@pytest.mark.slow
def test_a_released_model_predicts_as_it_did_also_when_saved_again(saved, tmp_path):
    if saved.suffix == ".xz":
        (tmp_path / saved.stem).write_bytes(lzma.decompress(saved.read_bytes()))
        saved = tmp_path / saved.stem
    manifest = read_manifest(saved)
    then, now = manifest.versions["scikit-learn"], sklearn.__version__
    if b"scikit-learn.skops" in saved.read_bytes() and then.split(".")[:2] != now.split(".")[:2]:
        with pytest.raises(rd.InputError, match=f"scikit-learn {then}, but {now}"):
            rd.load(saved)
        return
    assert_as_recorded(predictions(saved, saved.stem), saved.stem)
    rd.save(rd.load(saved), tmp_path / "again", schema=manifest.schema, notes=manifest.notes)
    assert_as_recorded(predictions(tmp_path / "again", saved.stem), saved.stem)
    if saved.stem not in ("scikit-learn", "wrapped"):  # Trees become arrays; these hold none.
        assert b"scikit-learn.skops" not in (tmp_path / "again").read_bytes()


def test_the_models_are_there():
    assert len(SAVED) >= 38


# These now learn from other reward models, or from standardised features.
IMPROVED = "Robust|PartialRegression-logistic"


@pytest.mark.parametrize(
    ("name", "model", "y"),
    [pytest.param(*m, id=m[0]) for m in seeded_models(ROWS) if not re.search(IMPROVED, m[0])],
)
def test_a_seed_trains_the_model_that_it_did(name, model, y):
    assert_as_recorded(model.fit(ROWS, y).predict(ROWS).tolist(), name)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("witness-*.json")), ids=lambda path: path.stem)
def test_a_released_witness_replays_to_its_figures(path):
    witness, found = rd.Witness.load(path), json.loads(path.read_bytes())["found"]
    assert witness.predictions == found["predictions"]
    regrets = [link["regret"] for link in found["links"]]
    assert [link.regret for link in witness.links] == pytest.approx(regrets)
    assert witness.claim.ratio == pytest.approx(found["claims"][0]["ratio"])

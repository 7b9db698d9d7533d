import io
import os
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import reductions as rd

# Dies at the last moment before the new file would take the old one's name.
KILLED_WHILE_SAVING = """
import os, signal, sys
from reductions.cli import main
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
main(["train", "-", "--format", "vw", "--learner", "ridge", "-o", sys.argv[1]])
"""


def test_a_file_cut_anywhere_is_a_plain_error(model, path):
    rd.save(model, path)
    whole = path.read_bytes()
    for size in range(0, len(whole), 97):
        path.write_bytes(whole[:size])
        with pytest.raises(rd.InputError, match=r"cut short|not a model file"):
            rd.load(path)


@pytest.mark.slow
def test_a_changed_byte_is_a_plain_error_or_harmless(model, X, path):
    rd.save(model, path)
    whole = path.read_bytes()
    for place in range(0, len(whole), 13):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            loaded = rd.load(path)
        except rd.InputError:
            continue
        np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"checksum": "sha256:0"}, "do not match their checksum"),
        ({"format": 4}, "has format 4, and this version reads up to 3"),
        ({"plugins": {"gone": "gone-trees 1.2"}}, "needs the plugin gone-trees 1.2"),
        ({"old": "costs/FilterTree", "new": "gone:Tree"}, "plugin 'gone', which is not installed"),
        ({"old": "costs/FilterTree", "new": "costs/Future"}, "'costs/Future', which the installed"),
        ({"old": "costs/FilterTree", "new": "formats/_Deferred"}, "which the installed"),
        ({"old": '"branches"', "new": '"twigs"'}, r"Solution has \['twigs'\]"),
        ({"old": '"tuple"', "new": '"quaternion"'}, "holds a 'quaternion'"),
    ],
)
def test_what_another_release_wrote_is_explained(edit, message, model, path, rewrite):
    rd.save(model, path)
    rewrite(**edit)
    with pytest.raises(rd.InputError, match=message):
        rd.load(path)


@pytest.mark.parametrize(
    ("old", "new"),
    [('"tree":"balanced"', ""), ('"n_jobs":null,', "")],
)
def test_a_field_added_since_does_no_harm(old, new, model, X, path, rewrite):
    rd.save(model, path)
    with zipfile.ZipFile(path) as file:
        rewrite(f"{old}," if f"{old},".encode() in file.read("model.json") else old, new)
    loaded = rd.load(path)
    assert (loaded.chain_, loaded.n_jobs) == (model.chain_, None)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_another_scikit_learn_is_refused_before_anything_is_rebuilt(X, classes, path, rewrite):
    rd.save(rd.ReductionClassifier(estimator=LogisticRegression()).fit(X, classes), path)
    rewrite(members={"scikit-learn.skops": b"never read"}, versions={"scikit-learn": "1.0.2"})
    with pytest.raises(rd.InputError, match=f"1.0.2, but {sklearn.__version__} is installed"):
        rd.load(path)


def test_a_pickled_array_is_refused(model, path, rewrite):
    rd.save(model, path)
    np.save(pickled := io.BytesIO(), np.array([{}]), allow_pickle=True)
    rewrite(members={"arrays/0.npy": pickled.getvalue()})
    with pytest.raises(rd.InputError, match="allow_pickle"):
        rd.load(path)


def test_other_files_are_not_models(path):
    with pytest.raises(rd.InputError, match="No such file"):
        rd.load(path)
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("sheet.xml", "")
    with pytest.raises(rd.InputError, match="not a model file"):
        rd.load(path)


def test_what_would_not_load_is_not_saved(model, X, classes, path):
    path.write_text("earlier")
    anonymous = make_pipeline(FunctionTransformer(lambda X: X), model).fit(X, classes)
    search = GridSearchCV(model, {"chain": ["AllPairs"]}, cv=2).fit(X, classes)
    for bad, message in [
        (rd.PolicyLearner(), "not a fitted estimator"),
        (anonymous, "cannot be stored without pickle"),
        (search, "best_estimator_"),
    ]:
        with pytest.raises(rd.InputError, match=message):
            rd.save(bad, path)
    assert path.read_text() == "earlier"


def test_a_full_disk_leaves_the_earlier_file_and_nothing_else(model, path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    path.write_text("earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(rd.InputError, match="No space"):
        rd.save(model, path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["earlier"]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.slow
def test_a_killed_train_leaves_the_earlier_file(path):
    path.write_text("earlier")
    command = [sys.executable, "-c", KILLED_WHILE_SAVING, path]
    assert subprocess.run(command, input=b"1 | a\n2 | b\n").returncode == -signal.SIGKILL
    assert path.read_text() == "earlier"


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_replacing_keeps_links_and_permissions_and_spares_special_files(model, path, tmp_path):
    path.touch(mode=0o600)
    (link := tmp_path / "latest").symlink_to(path)
    rd.save(model, link)
    assert link.is_symlink()
    assert (zipfile.is_zipfile(path), path.stat().st_mode & 0o777) == (True, 0o600)
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(rd.InputError, match="not an ordinary file"):
        rd.save(model, pipe)

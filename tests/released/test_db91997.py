"""What commit db91997 stored still opens whole: it answers, and learns on, as it did then."""

import json
from fractions import Fraction

import pytest
import sklearn
from db91997 import FOLDER, KINDS, batch, unpacked

import reductions as rd
from reductions.storage import read_manifest

pytestmark = pytest.mark.filterwarnings("ignore::reductions.ReductionsWarning")

NAMES = sorted(path.stem for path in FOLDER.glob("*.xz"))
PROOFS = sorted(FOLDER.glob("evidence/proof-*.json"))
WITNESSES = sorted(FOLDER.glob("evidence/witness-*.json"))

# Every question of every model takes a minute, so the usual run asks these, and leaves out skops.
ASKED_QUICKLY = {"predict", "scores", "probabilities", "classes", "chain", "leaderboard", "rules"}
UPDATED_QUICKLY = ("updated", "bandit-dicts", "bandit-candidates", "policy-dask", "one-class")

GROWTH = "after_a_new_category", "after_a_new_choice"
EVENTS = "shell-dsjson", "shell-dsjson-streamed", "shell-vw-events", "shell-vw-ldf"
# These models answer as they did, but they learn on or are judged otherwise, for these reasons.
OUTDATED = [
    # A centred chain that met a new action gave several actions one action's model.
    (("policy-dask-robust", "policy-updated-robust"), ["after_a_new_choice"]),
    # Centred rewards were taken to range from −½ to ½, whatever their unit.
    (("policy-dask-robust",), ["after_a_new_category", "after_known_rows"]),
    # New words in free text, and new features of candidates, were ignored.
    (
        [f"{each}-frame" for each in ("classifier", "costs", "multilabel", "policy", "regressor")],
        GROWTH,
    ),
    (EVENTS, ["after_an_update"]),
    # The value of a random candidate could leave the range of the rewards.
    ((*EVENTS, "shell-actions"), ["evaluate.constant", "evaluate.lift_over_constant"]),
    # That commit's own answers differ between machines, as rounding settles their ties.
    (("policy-importance",), ["after_a_new_choice"]),
    (("shell-allowed",), ["after_an_update"]),
]
# These gave a wrong result, and are now refused.
REFUSED = {
    "classifier-wide": ("after_a_new_choice", "need the earlier rows"),
    "shell-svmlight-labels": ("after_an_update", "need the earlier rows"),
    "shell-policy": ("after_an_update", "that should be 1/5"),
    "policy-masked-costs": ("score", "the propensities cannot be right"),
}


def differences(found, recorded, where):
    """A mapping may have gained keys. All else is the same, in type too."""
    if isinstance(recorded, dict) and isinstance(found, dict):
        for key, item in recorded.items():
            yield from differences(found.get(key, ...), item, f"{where}[{key!r}]")
    elif isinstance(recorded, list) and isinstance(found, list) and len(found) == len(recorded):
        for i, item in enumerate(recorded):
            yield from differences(found[i], item, f"{where}[{i}]")
    elif type(found) is not type(recorded) or (
        not abs(found - recorded) <= 1e-6 * max(1, abs(recorded))
        if isinstance(recorded, float)
        else found != recorded
    ):
        yield f"{where} is {found!r}, but was {recorded!r}"


def changed(stored, answers):
    return [each for q, then in answers.items() for each in differences(stored.answer(q), then, q)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("db91997")


def is_quick(name, question):
    if question in ("after_a_new_choice", "after_an_update", "after_more_rounds"):
        return any(word in name for word in UPDATED_QUICKLY)
    return question in ASKED_QUICKLY or question.startswith("own_")


def opened(name, folder):
    """The model and its answers. One that holds another scikit-learn's objects must be refused."""
    path, answers = unpacked(name, folder), json.loads((FOLDER / f"{name}.json").read_bytes())
    then, now = read_manifest(path).versions["scikit-learn"], sklearn.__version__
    if "scikit" in name and then.split(".")[:2] != now.split(".")[:2]:
        with pytest.raises(rd.InputError, match=f"scikit-learn {then}, but {now}"):
            rd.load(path)
        return None, {}
    about = answers.pop("about")
    for question in (q for names, questions in OUTDATED if name in names for q in questions):
        outer, _, inner = question.partition(".")
        del (answers[outer] if inner else answers)[inner or outer]
    if name in REFUSED:
        del answers[REFUSED[name][0]]
    return KINDS[about["kind"]](path, about), answers


@pytest.mark.parametrize("name", [name for name in NAMES if "scikit" not in name])
def test_a_model_answers_as_it_did(name, folder):
    stored, answers = opened(name, folder)
    quick = {question: then for question, then in answers.items() if is_quick(name, question)}
    assert quick
    assert changed(stored, quick) == []


@pytest.mark.parametrize("name", REFUSED)
def test_what_was_wrong_is_refused(name, folder):
    question, cause = REFUSED[name]
    with pytest.raises((rd.InputError, AssertionError), match=cause):  # The shell's is asserted.
        opened(name, folder)[0].answer(question)


def holds_single_rows(stored):
    progress = getattr(getattr(stored, "model_", None), "progress_", None)
    return progress and progress.history and (progress.history.totals[:, 0] <= 2).any()


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_model_gives_every_answer_also_when_saved_again(name, tmp_path):
    stored, answers = opened(name, tmp_path)
    if stored is None:
        return
    assert changed(stored, answers) == []
    manifest, again = read_manifest(stored.path), tmp_path / "again.model"
    rd.save(stored.model, again, schema=manifest.schema, notes=manifest.notes)
    if isinstance(stored.model, rd.Bandit):  # That commit left a bandit's chain unnamed.
        answers["manifest"]["chain"] = str(stored.model.chain)
    if holds_single_rows(stored.model):  # Saving drops those, so it cannot learn on from them.
        answers = {q: then for q, then in answers.items() if not q.startswith("after_")}
    assert changed(type(stored)(again, stored.about), answers) == []
    assert "scikit" in name or b"scikit-learn.skops" not in again.read_bytes()


def test_a_bandit_keeps_its_rewards_scale_when_saved_after_a_few_rounds(folder, tmp_path):
    stored, _ = opened("bandit-mature", folder)
    bandit, X = rd.load(stored.path), batch("asked").features("array")
    before = bandit.model_.decision_function(X)
    for reward in 0, 0.1, 0.2:
        bandit.learn(X[0], bandit.actions[0], reward, 0.5)
        rd.save(bandit, tmp_path / "again.model")
    assert abs(bandit.model_.decision_function(X) - before).mean() < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("path", PROOFS, ids=lambda path: path.stem)
def test_a_certificate_still_verifies(path):
    proof = rd.verify(path)
    assert proof.proved
    assert proof.constant == Fraction(json.loads(path.read_bytes())["constant"])


@pytest.mark.parametrize("path", WITNESSES, ids=lambda path: path.stem)
def test_a_witness_replays_to_its_figures(path):
    witness, found = rd.Witness.load(path), json.loads(path.read_bytes())["found"]
    assert witness.predictions.keys() == found["predictions"].keys()
    for context, prediction in found["predictions"].items():
        assert witness.predictions[context] == pytest.approx(prediction, abs=1e-6)
    for figure in ("mass", "regret", "error"):
        recorded = [link[figure] for link in found["links"]]
        replayed = [getattr(link, figure) for link in witness.links]
        assert replayed == pytest.approx(recorded, abs=1e-6)


def test_the_files_are_there():
    assert sorted(path.stem for path in FOLDER.glob("*.json")) == NAMES
    assert (len(NAMES), len(PROOFS), len(WITNESSES)) == (134, 3, 10)


@pytest.mark.parametrize(
    ("found", "differs"),
    [
        ({"a": [1, 0.5000001], "more": 0}, False),
        ({"a": [1, 0.50001]}, True),
        ({"a": [1, "nan"]}, True),
        ({"a": [True, 0.5]}, True),
        ({"a": [1]}, True),
        ({}, True),
    ],
)
def test_what_counts_as_a_difference(found, differs):
    assert any(differences(found, {"a": [1, 0.5]}, "answer")) is differs

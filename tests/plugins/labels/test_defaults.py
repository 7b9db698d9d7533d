"""Very many labels and classes, through the estimators and the shell."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from joblib import parallel_config
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

import reductions as rd
from reductions.cli import main


def tagged(rows, k, seed=0):
    """Each row has up to two labels, and two of each one's three words."""
    rng, row = np.random.default_rng(seed), np.arange(rows).repeat(2)
    row, label = row[2:], rng.integers(k, size=2 * rows - 2)  # The first row has none.
    words = 3 * label[:, None] + (rng.integers(3, size=(len(label), 1)) + np.arange(2)) % 3
    X = sparse.csr_array((np.ones(words.size), (row.repeat(2), words.ravel())), (rows, 3 * k))
    return X, sparse.csr_array((np.ones(len(row)), (row, label)), (rows, k)).sign()


def precision(model, X, Y):
    return Y[np.arange(X.shape[0]), model.predict_top(X, 1)[:, 0]].mean()


def shell(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments)])


@pytest.mark.parametrize("loss", ["hamming", "f1"])
def test_many_labels_are_learned_saved_and_evaluated(loss, tmp_path):
    (X, Y), (new, true) = tagged(3000, 1100), tagged(200, 1100, seed=1)
    model = rd.MultilabelClassifier(loss=loss, random_state=0).fit(X, Y)
    assert str(model.chain_).endswith("LabelTree(beam=10)")
    assert str(rd.explain(model).bound) == "no bound"
    assert precision(model, new, true) > 0.9
    rd.save(model, tmp_path / "m")
    sets = rd.load(tmp_path / "m").predict(new)
    assert sparse.issparse(sets)
    assert (sets != model.predict(new)).nnz == 0
    f1 = f1_score(true, sets, average="samples", zero_division=1)
    assert rd.evaluate(model, new, true).measures["f1"].value == pytest.approx(f1)
    if loss == "f1":
        assert f1 > 0.8
    else:
        assert (sets.toarray() == (model.predict_proba(new) > 0.5)).all()
    with pytest.raises(rd.ChainError, match="keeps no statistics"):
        model.partial_fit(new, true)


def test_the_f_measure_is_best_where_every_set_has_one_size(rng):
    every = np.array([np.arange(6) >= 6 - n for n in range(7)])
    truths = rng.permuted(np.tile([1, 1, 0, 0, 0, 0], (7, 1)), axis=1)
    order = np.argsort(truths.sum(axis=0), kind="stable")
    for beta in 0.5, 3:
        model = rd.MultilabelClassifier("MarginalF @ LabelTree", "table", loss=f"f{beta}")
        worth = (1 + beta**2) * every @ truths[:, order].T / (2 * beta**2 + every.sum(1)[:, None])
        found = model.fit([[0]] * 7, truths).score([[0]] * 7, truths)
        assert found == pytest.approx(worth.mean(axis=1).max())
    assert not model.fit([[0]] * 9, np.eye(9, 2)).predict([[0]]).any()


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["hamming", "f1", None])
def test_no_default_builds_a_table_of_labels_by_labels(loss, tmp_path):
    k = 12_000
    X, Y = tagged(4000, k)
    model = rd.MultilabelClassifier(loss=loss) if loss else rd.ReductionClassifier()
    if not loss:
        X, Y = sparse.eye_array(k, format="csr")[np.arange(3 * k) % k], np.arange(3 * k) % k
    tracemalloc.start()
    model.fit(X[300:], Y[300:]).predict(X[:300])
    model.score(X[:300], Y[:300]), model.predict_top(X[:300], 5)
    rd.save(model, tmp_path / "m")
    rd.evaluate(rd.load(tmp_path / "m"), 2 * X[:300], Y[:300])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < k * k


@pytest.mark.slow
def test_a_comparison_tries_the_tree():
    assert [*rd.compare(None, *tagged(500, 1100)).entries] == ["LabelTree(beam=10)"]


@pytest.mark.parametrize(
    "learner", ["ridge", "logistic", Ridge(), LogisticRegression(C=10)], ids=str
)
def test_any_learner_fits_the_nodes(learner):
    model = rd.MultilabelClassifier("LabelTree(width=2, leaf=4)", learner, random_state=0)
    assert precision(model.fit(*tagged(400, 12)), *tagged(100, 12, seed=1)) > 0.9


def test_a_learner_that_reads_the_callers_own_text():
    texts, y = [f"topic{i % 2} kind{i % 8}" for i in range(80)], np.arange(80) % 8
    learner = make_pipeline(TfidfVectorizer(), Ridge(0.1))
    model = rd.ReductionClassifier("LabelTree(leaf=4)", learner, random_state=0).fit(texts, y)
    assert model.score(texts, y) == 1


@pytest.mark.parametrize("backend", ["threading", pytest.param("dask", marks=pytest.mark.slow)])
def test_workers_do_not_change_the_model(backend, request):
    X, Y = tagged(300, 60)
    model = rd.MultilabelClassifier("LabelTree(leaf=8)", random_state=0)
    expected = model.fit(X, Y).decision_function(X)
    if backend == "dask":
        request.getfixturevalue("client")
    with parallel_config(backend, n_jobs=2):
        assert (model.fit(X, Y).decision_function(X) == expected).all()


def test_many_classes_of_short_texts_beat_a_nearest_centroid(rng):
    y = np.append(np.arange(4000) % 1000, rng.integers(1000, size=2000))
    own = rng.permuted(rng.integers(600, size=(1000, 5))[y], axis=1)[:, :3]
    words = np.hstack([own, rng.integers(50, size=(6000, 3))])
    frame = pd.DataFrame({"title": [" ".join(f"w{word}" for word in row) for row in words]})
    model = rd.ReductionClassifier(random_state=0).fit(frame[:4000], y[:4000])
    X = TfidfVectorizer().fit_transform(frame["title"])
    centroids = normalize(sparse.csr_array((np.ones(4000), (y[:4000], range(4000)))) @ X[:4000])
    nearest = (X[4000:] @ centroids.T).toarray().argmax(axis=1)
    assert model.score(frame[4000:], y[4000:]) > np.mean(nearest == y[4000:])
    second = model.predict_top(frame[4000:4020], 2)
    allowed = np.arange(1000) != second[:, :1]
    assert (model.predict(frame[4000:4020], allowed=allowed) == second[:, 1]).all()


def test_columns_of_noise_do_not_drown_a_text(rng):
    label = np.r_[np.arange(600).repeat(4), rng.integers(600, size=300)]
    words = 3 * label[:, None] + (rng.integers(3, size=(len(label), 1)) + np.arange(2)) % 3
    frame = pd.DataFrame(rng.normal(size=(len(label), 10))).add_prefix("noise")
    frame["shop"] = [f"shop{each}" for each in rng.integers(30, size=len(label))]
    frame["text"] = [f"a w{first} w{second}" for first, second in words]
    model = rd.ReductionClassifier(random_state=0).fit(frame[:-300], label[:-300])
    assert model.score(frame[-300:], label[-300:]) > 0.97  # Each word names its class.


def test_a_beam_finds_classes_in_an_array_of_few_words(rng):
    label = np.arange(2000).repeat(3)
    codes = np.transpose(np.unravel_index(rng.choice(30**4, 2000, replace=False), [30] * 4))
    X = np.eye(120)[codes + 30 * np.arange(4)].sum(axis=1)
    seen = X[label] * (rng.random((len(label), 120)) < 0.95)
    model = rd.ReductionClassifier("LabelTree(width=128, leaf=16, beam=10, smoothing=0.65)")
    assert model.set_params(random_state=0).fit(seen, label).score(seen, label) > 0.99


def test_a_model_keeps_its_default_when_the_classes_become_many(monkeypatch):
    monkeypatch.setattr("reductions.plugins.outcomes.choices._MANY_CLASSES", 3)
    model = rd.ReductionClassifier()
    for y in [0, 1, 2], [3, 4, 0], [4, 1, 3]:
        model.partial_fit(np.eye(5)[y * 5], y * 5)
    assert (str(model.chain_), model.predict(np.eye(5)).tolist()) == ("AllPairs", [0, 1, 2, 3, 4])


@pytest.mark.parametrize(
    ("learner", "k", "first"), [("svm", 4, "AllPairs"), ("ridge", 6, "LabelTree")]
)
def test_a_named_learner_keeps_to_pairs_for_longer(learner, k, first, monkeypatch):
    monkeypatch.setattr("reductions.plugins.outcomes.choices._MANY_CLASSES", 3)
    monkeypatch.setattr("reductions.plugins.outcomes.choices._MOST_PAIRED", 5)
    y = np.arange(3 * k) % k
    model = rd.ReductionClassifier(estimator=learner).fit(np.eye(k)[y], y)
    assert str(model.chain_).startswith(first)
    if learner == "svm":
        assert model.score(np.eye(k), range(k)) == 1


def test_a_model_can_answer_with_its_top_labels():
    Y = np.array([[1, 0, 1, 0], [0, 1, 0, 1]])
    model = rd.Model("LabelTree", "table", source="top-labels", n=2).fit([[0], [1]], {"vector": Y})
    assert model.predict([[1], [0]]).tolist() == [[1, 3], [0, 2]]


def test_a_tree_takes_only_the_classes_that_its_first_batch_names(rng):
    y = np.arange(900) // 3
    X = np.column_stack([y, y % 7]) + 0.01 * rng.normal(size=(900, 2))
    model = rd.ReductionClassifier().partial_fit(X[:-3], y[:-3])
    with pytest.raises(rd.ChainError, match=r"built for 299 classes.*classes="):
        model.partial_fit(X[-3:], y[-3:])
    model = rd.ReductionClassifier().partial_fit(X[:-3], y[:-3], classes=range(300))
    assert model.partial_fit(X[-3:], y[-3:]).score(X, y) == 1


def test_batches_of_sparse_rows_are_learned_until_their_sums_are_too_many(monkeypatch):
    (X, Y), model = tagged(400, 40), rd.MultilabelClassifier("LabelTree(leaf=10)", random_state=0)
    model.partial_fit(X[:200], Y[:200]).partial_fit(X[200:], Y[200:])
    assert precision(model, *tagged(100, 40, seed=1)) > 0.9
    monkeypatch.setattr("reductions.plugins.learners.linear.sparse_ridge._MOST_STATISTICS", 100)
    with pytest.raises(rd.InputError, match="fit all the rows at once"):
        model.partial_fit(X, Y)


def test_ids_are_refused_unless_the_chain_is_named():
    X, y = np.arange(300.0)[:, None], np.arange(300)
    with pytest.raises(rd.InputError, match="looks like ids") as refusal:
        rd.ReductionClassifier().fit(X, y)
    with pytest.warns(rd.ReductionsWarning, match="right column"):
        model = rd.ReductionClassifier(str(refusal.value).split('"')[1]).fit(X, y)
    assert model.score(X, y) > 0.95


SETS = [["red"], ["red", "big"], ["big", "old"], ["old"], [], ["old", "red"], ["big", "red"]]
SPELLINGS = {
    **{mark: mark.join for mark in (",", "; ", "|", " ")},
    "list": str,
    "angles": lambda tags: "".join(f"<{tag}>" for tag in tags),
}


@pytest.mark.parametrize("spelling", [*SPELLINGS, "jsonl", "parquet"])
def test_the_shell_reads_a_column_of_tag_lists(spelling, tmp_path):
    frame = pd.DataFrame({name: [1 * (name in s) for s in SETS] for name in ("big", "old", "red")})
    frame["tags"] = [*map(SPELLINGS.get(spelling, list), SETS)]
    frame, model = pd.concat([frame] * 10), tmp_path / "m"
    path = tmp_path / f"rows.{'csv' if spelling in SPELLINGS else spelling}"
    if spelling == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{path.suffix[1:]}")(path, index=False)
    refused = shell("train", path, "--label", "tags", "-o", model)
    assert (refused.exit_code, "--tags" in refused.stderr) == (2, True)
    assert shell("train", path, "--tags", "tags", "-o", model).exit_code == 0
    lines = shell("predict", model, path).stdout.splitlines()[1:8]
    assert [line.strip('"') for line in lines] == [",".join(sorted(tags)) for tags in SETS]


@pytest.mark.parametrize(
    ("cells", "are_lists"),
    [
        (["a,b", "a,c", "b,c"], True),
        (["sql", "python|sql", "python|django|orm", "java|spring", "java|sql"], True),
        (["red|big", "red|small", "blue|big", "blue|small"], True),
        (["a", "b", "c", "d", "e", "a, d"], True),
        (["Home|Lamps", "Home|Rugs|Round", "Home|Rugs", "Toys|Dolls", "Toys"], False),
        (["Salem, OR", "Salem, MA", "Portland, OR", "Boston, MA"], False),
        (["(0, 10]", "(10, 20]", "(20, 30]"], False),
        (["New York", "York", "New Delhi", "San Jose"], False),
        (["very good", "good", "very bad", "bad"], False),
        (["Bed, Bath & Table", "Toys", "Sports, Outdoors"], False),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_names_with_separators_are_told_from_lists(cells, are_lists, tmp_path):
    path = tmp_path / "rows.csv"
    pd.DataFrame({"x": range(len(cells) * 4), "y": cells * 4}).to_csv(path, index=False)
    command = "train", path, "--label", "y", "-o", tmp_path / "m"
    assert shell(*command).exit_code == 2 * are_lists
    assert shell(*command, "--whole-labels").exit_code == 0

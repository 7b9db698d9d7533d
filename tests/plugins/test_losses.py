"""The F-measure and ordered classes."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse
from sklearn.datasets import make_multilabel_classification
from sklearn.metrics import fbeta_score

import reductions as rd
from reductions.cli import main
from reductions.plugins.losses import FBeta

X, Y = make_multilabel_classification(200, 8, n_classes=12, random_state=0)
LEVELS = np.array(["low", "mid", "high"])


def mean_f(answers, truths, mass, beta):
    both = beta**2 * truths.sum(axis=1) + answers.sum(axis=1)[:, None]
    return np.where(both, (1 + beta**2) * answers @ truths.T / both.clip(1e-9), 1) @ mass


@pytest.mark.parametrize("beta", [0.5, 1, 3])
@pytest.mark.parametrize(("d", "exact", "floor"), [(4, False, 0), (10, True, 0), (10, False, 1e-3)])
def test_a_perfect_oracle_gives_the_best_of_all_sets(beta, d, exact, floor):
    rng, every = np.random.default_rng(d), np.array([*product((0, 1), repeat=d)])
    truths = 1 * (rng.random((30, 5, d)) < rng.random((30, 1, 1)) ** 2)
    mass, context = rng.dirichlet(np.ones(5), 30), np.arange(30)[:, None]
    model = rd.MultilabelClassifier(rd.ExpectedF(exact=exact), "table", loss=f"f{beta}")
    model.fit(context.repeat(5, axis=0), truths.reshape(-1, d), mass.ravel())
    kind = FBeta.from_sample(
        np.eye(150), k=d, vector=truths.reshape(-1, d), mass=mass.ravel(), beta=beta
    )
    answers = np.stack([model.predict(context), kind.best(context.repeat(5), 30)], axis=1)
    for given, *known in zip(answers, truths, mass, strict=True):
        regrets = mean_f(every, *known, beta).max() - mean_f(given, *known, beta)
        assert (regrets <= [floor + 1e-12, 1e-12]).all()


@pytest.mark.parametrize("beta", [0.01, 1, 100])
def test_many_labels_take_few_regressions_and_a_small_floor(beta):
    found = rd.explain(rd.ExpectedF(beta), k=300)
    assert found.subproblems <= 12 * 300
    assert found.bound(0.0) <= 1e-3


@pytest.mark.parametrize("learner", [None, "logistic"])
def test_the_score_is_scikit_learns_and_beats_a_threshold_of_a_half(learner):
    plain, model = (rd.MultilabelClassifier(None, learner, loss=each) for each in ("hamming", "f2"))
    own, other = (
        fbeta_score(Y, each.fit(X, Y).predict(X), beta=2, average="samples", zero_division=1)
        for each in (model, plain)
    )
    assert model.score(X, Y) == pytest.approx(own)
    assert own > other + 0.05
    assert model.predict_proba(X) == pytest.approx(plain.predict_proba(X), abs=1e-4)


def test_batches_and_sparse_labels_give_what_one_fit_does(tmp_path):
    model = rd.MultilabelClassifier(loss="f1").partial_fit(X[:1], sparse.csr_matrix(Y[:1]))
    rd.save(model, tmp_path / "m")
    model = rd.load(tmp_path / "m").partial_fit(X[1:], sparse.csr_matrix(Y[1:]))
    expected = rd.MultilabelClassifier(loss="f1").fit(X, Y).predict(X)
    assert (model.predict(X).toarray() == expected).all()


def test_what_would_change_the_loss_is_refused():
    with pytest.raises(rd.InputError, match=r"'hamming', 'f1'.* not 'jaccard'"):
        rd.MultilabelClassifier(loss="jaccard").fit(X, Y)
    with pytest.raises(rd.InputError, match="disagree"):
        rd.MultilabelClassifier("ExpectedF(beta=2)", loss="f1").fit(X, Y)
    model = rd.MultilabelClassifier(loss="f1").fit(X, Y[:, :10])
    with pytest.raises(rd.InputError, match="cannot take new labels"):
        model.partial_fit(X, Y)
    for loss in ("hamming", "f2"):
        with pytest.raises(rd.ChainError, match="another loss"):
            model.set_params(loss=loss).partial_fit(X, Y[:, :10])
    exact = rd.Model("ExpectedF(exact=True)").fit(X[:12], np.eye(12))
    with pytest.raises(rd.RowError, match="at most 1"):
        exact.partial_fit(X, Y)


@pytest.mark.parametrize(
    ("labels", "settings"),
    [
        (LEVELS, {"classes": LEVELS}),
        (pd.Categorical(LEVELS, LEVELS, ordered=True), {}),
        (np.array(["9", "10", "11"]), {}),
        (np.array([0.5, 1, 1.5]), {}),
    ],
)
def test_ordered_classes_are_answered_by_their_median(labels, settings):
    y, same = labels[[0, 0, 0, 1, 2, 2, 2]], np.zeros((7, 1))
    model = rd.Model(None, "table", loss="absolute", **settings).fit(same, y)
    assert model.predict([[0]]).tolist() == [labels[1]]
    assert model.score(same, y) == pytest.approx(-6 / 7)


def test_a_missing_grade_still_counts_as_a_step():
    model = rd.Model(None, "table", loss="absolute").fit([[0], [1], [2]], [1, 2, 5])
    assert model.score([[0], [0]], [5, 3]) == -3


def test_an_order_is_never_guessed():
    with pytest.raises(rd.InputError, match="order of the classes matters"):
        rd.Model(loss="absolute").fit(np.eye(3), LEVELS)
    with pytest.raises(rd.InputError, match="all that can occur"):
        rd.Model(loss="absolute", classes=LEVELS[:2]).fit(np.eye(3), LEVELS)


def test_the_shell_takes_a_loss(tmp_path):
    data, path = tmp_path / "rows.csv", tmp_path / "m"
    data.write_text("x,a,b,c,grade\n" + "0,1,0,0,low\n0,0,1,0,mid\n0,0,0,1,high\n" * 3)

    def first(*options):
        train = ["train", data, "--features", "x", "--learner", "table", "-o", path, *options]
        assert CliRunner().invoke(main, [*map(str, train)]).exit_code == 0
        return rd.load(path).predict(pd.DataFrame({"x": [0]})).tolist()[0]

    assert first("--indicators", "a,b,c", "--loss", "hamming") == [0, 0, 0]
    assert first("--indicators", "a,b,c", "--loss", "f1") == [1, 1, 1]
    assert rd.load(path).loss == "f1"
    assert first("--label", "grade", "--loss", "absolute", "--set", "classes=low,mid,high") == "mid"

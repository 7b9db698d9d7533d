"""Slow libraries are imported only by the work that needs them."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

from reductions.core import Binary, Query, Regression, as_incremental
from reductions.plugins import learners

SLOW = {"sklearn", "scipy", "pandas", "joblib", "threadpoolctl", "tqdm"}


def imported_by(code, *arguments):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(
        subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split()
    )


def one_hot(rng, rows, values):
    return np.column_stack([rng.normal(size=rows), np.eye(values)[rng.integers(values, size=rows)]])


def test_registering_the_learners_imports_none_of_them():
    code = "import pluggy, reductions.plugins.learners as x; pluggy.PluginManager('a').register(x)"
    modules = {name for name in imported_by(code) if name.startswith(f"{learners.__name__}.")}
    assert modules == {f"{learners.__name__}.by_name"}


@pytest.mark.slow
def test_predicting_on_dense_features_needs_only_numpy(rng, pose, tmp_path):
    cases = []
    for X in rng.normal(size=(300, 3)), one_hot(rng, 300, 220):
        numbers = pose(Regression, X, np.arange(300) % 10, 10, target=X[:, 0])
        classes = pose(Binary, X, label=1 * (X[:, 0] > 0))
        for oracle, problem in [
            *((each, numbers) for each in ("ridge", "plain-ridge", "table")),
            (learners.Prototypes(), numbers),
            *((each, classes) for each in ("linear", "svm", "rules")),
            (learners.Optimistic(waves=4), numbers),
            (learners.SharedBoosting(2), numbers),
            (learners.GainForest(2), numbers),
            (learners.Network(2, 1), pose(Regression, X, target=X[:, 0])),
        ]:
            fitted = as_incremental(learners.as_oracle(oracle)).train_resumable(problem, 0)
            cases.append((fitted, problem.query))
    dense = pose(Regression, rng.normal(size=(50, 3)), target=np.arange(50))
    cases.append((learners.as_oracle("kernel").train(dense, 0), dense.query))
    boosting = learners.as_oracle("boosting")
    boosting.estimator.set_params(max_iter=2)
    cases.append((boosting.train_scores(classes, "logistic", 0), classes.query))
    (tmp_path / "cases").write_bytes(pickle.dumps(cases))
    code = "import pickle\nfor fitted, q in pickle.load(open(sys.argv[1], 'rb')): fitted.predict(q)"
    assert not SLOW & imported_by(code, tmp_path / "cases")


@pytest.mark.parametrize(
    ("convert", "unused"),
    [
        ("", {"sklearn", "pandas", "scipy"}),
        ("from scipy.sparse import csr_array; X = csr_array(X)", {"sklearn", "pandas"}),
    ],
    ids=["dense", "sparse"],
)
@pytest.mark.slow
def test_training_ridge(convert, unused):
    code = f"""
import numpy as np
from reductions.core import Multiclass
from reductions.plugins.learners import Ridge
X = np.tile(np.eye(300), (3, 1))
{convert}
problem = Multiclass.from_sample(X, k=3, label=np.arange(900) % 3)
Ridge().train(problem, 0), Ridge().update(Ridge().train_resumable(problem, 0), problem, 0)"""
    assert not unused & imported_by(code)


@pytest.mark.parametrize("scaling", ["rows", "columns", "none"])
@pytest.mark.parametrize("rows", [1, 50])
def test_sparse_centres_answer_dense_rows_as_they_do_sparse_ones(scaling, rows, rng, pose):
    X = one_hot(rng, 200, 60)
    problem = pose(Regression, X, target=rng.normal(size=200))
    fitted = learners.Kernel(scaling=scaling).train(problem, 0)
    assert len(fitted.points) == 3
    for new in one_hot(rng, rows, 60), np.zeros((rows, 61)):
        expected = fitted.predict(Query.of(sparse.csr_array(new)))
        np.testing.assert_allclose(fitted.predict(Query.of(new)), expected, atol=1e-12)

"""The file of a default model holds no training row, as given or on the model's own scale."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import reductions as rd

ROWS = 400
slow = pytest.mark.slow


def numbers_in(path):
    """Every number of the file, ascending."""
    found = []
    with zipfile.ZipFile(path) as file:
        for name in file.namelist():
            if name.endswith(".json"):
                json.loads(file.read(name), parse_float=lambda text: found.append([float(text)]))
            elif (array := np.load(io.BytesIO(file.read(name)))).dtype.kind == "f":
                found.append(array.ravel())
    return np.sort(np.concatenate(found))


def leaked(model, table, path):
    """The rows of which the file has at least two values, to six digits."""
    rd.save(model, path)
    stored, scaler = numbers_in(path), model.encoder_.scaler
    views = [table, scaler.transform(table), np.arcsinh(scaler.transform(table))]
    views.append(views[1] / np.sqrt(table.shape[1]))  # As a kernel's points are.
    counts = []
    for values in views:
        slack = 2e-7 * abs(values)
        is_there = stored.searchsorted(values + slack) > stored.searchsorted(values - slack)
        counts.append(is_there.sum(axis=1))
    return np.flatnonzero(np.max(counts, axis=0) >= 2).tolist()


@pytest.fixture
def people(rng):
    columns = {"income": 11, "debt": 9, "rent": 7}
    return pd.DataFrame({n: rng.lognormal(size, 0.5, ROWS).round(2) for n, size in columns.items()})


def default_case(name, X, rng):
    rich, action = (X["income"] > 60_000).to_numpy(), rng.integers(2, size=ROWS)
    reward = X["income"].to_numpy() / 1e4 + (action == rich) + rng.normal(size=ROWS)
    label = np.append([2, 3], 1 * rich[2:])  # Two classes have one row each.
    return {
        "classifier": (rd.ReductionClassifier, X, label),
        "costs": (rd.CostSensitiveClassifier, X, 1.0 * (label[:, None] != np.arange(4))),
        "labels": (rd.MultilabelClassifier, X, 1 * (label[:, None] == np.arange(4))),
        "numbers": (rd.ReductionRegressor, X, reward),
        "policy": (rd.PolicyLearner, X, rd.feedback(action, reward, 0.5)),
        "clicks": (rd.PolicyLearner, X, rd.feedback(action, action == rich, 0.5)),
        "candidates": (
            rd.PolicyLearner,
            rd.Candidates(X, np.array([[0.0], [1.0]])),
            rd.feedback(action, reward, 0.5),
        ),
        "doses": (rd.PolicyLearner, X, rd.feedback(rng.random(ROWS), reward, density=1)),
    }[name]


@pytest.mark.parametrize(
    "name",
    [
        *("classifier", "costs", "labels", "numbers"),
        *(pytest.param(name, marks=slow) for name in ("policy", "clicks", "candidates", "doses")),
    ],
)
def test_no_default_model_holds_a_row(name, people, rng, tmp_path):
    estimator, X, y = default_case(name, people, rng)
    assert leaked(estimator(random_state=0).fit(X, y), people.to_numpy(), tmp_path / "m") == []


def test_nor_does_one_that_began_with_a_single_row(people, tmp_path):
    X, model = people.to_numpy()[:40], rd.ReductionRegressor()
    for row in X:
        model.partial_fit([row], [row[0] - row[1]])
    assert leaked(model, X, tmp_path / "m") == []


def test_two_rare_classes_are_not_read_back_from_their_match(people, rng, tmp_path):
    """The mean and the covariance of two rows would give both."""
    _, X, label = default_case("classifier", people, rng)
    rd.save(model := rd.ReductionClassifier().fit(X, label), tmp_path / "m")

    def mean_of_the_match(model):
        moments = model.predictor_.solutions[0].predictor.statistics.sums.moments
        return moments.mean_x[moments.sizes[:, 0] == 2][0]

    both = model.encoder_.transform(X)[:2].mean(axis=0)
    assert mean_of_the_match(model) == pytest.approx(both, abs=1e-3)
    assert abs(mean_of_the_match(rd.load(tmp_path / "m")) - both).max() > 0.05


def test_the_search_finds_the_rows_of_a_kernel_that_was_named(people, rng, tmp_path):
    model = rd.ReductionRegressor(estimator="kernel").fit(people, rng.normal(size=ROWS))
    assert len(leaked(model, people.to_numpy(), tmp_path / "m")) == ROWS


def test_no_threshold_of_the_baseline_is_a_rows_value(rng):
    X = rng.normal(size=(1000, 2))
    problem = rd.core.Regression.from_sample(X, target=X[:, 0] * X[:, 1])
    trees = rd.plugins.learners.BaselineBoosting().train(problem, 0).trees
    assert len(trees.thresholds) > 100
    assert not np.isin(trees.thresholds, X).any()
    assert trees.thresholds.round(4).tolist() == trees.thresholds.tolist()


@pytest.mark.parametrize("towns", [20, 300], ids=["dense", "sparse"])
def test_the_only_row_of_a_category_is_not_read_back_from_its_sums(towns, rng, tmp_path):
    """The sum of flag × income is that row's income."""
    town = [f"t{i % towns}" for i in range(6 * towns)] + ["alone"]
    X = pd.DataFrame({"income": rng.lognormal(11, 0.5, len(town)), "town": town})
    y = X["income"] / 1e4 + rng.normal(size=len(X)) / 100
    rd.save(model := rd.ReductionRegressor().fit(X, y), tmp_path / "m")
    [row], saved = rd.core.dense(model.encoder_.transform(X[-1:])), rd.load(tmp_path / "m")
    income, flag = row.nonzero()[0]

    def read_back(model):
        sums = model.predictor_.solutions[0].predictor.statistics.sums.unpacked()
        [mean], products = rd.core.dense(sums.mean_x), rd.core.dense(sums.products)
        centred = mean[income] * isinstance(sums.products, np.ndarray)
        return products.reshape(len(mean), -1)[flag, income] / mean[flag] + centred

    assert read_back(model) == pytest.approx(row[income])
    assert 4 * read_back(saved) == pytest.approx(round(4 * read_back(saved)))
    updated = [each.partial_fit(X[:5], y[:5]).predict(X) for each in (model, saved)]
    np.testing.assert_allclose(*updated, atol=1e-3)


@pytest.mark.parametrize("unit", [1, 1e5], ids=["large", "small"])
def test_sparse_sums_give_neither_the_first_row_nor_two_rare_ones(unit, people, rng, tmp_path):
    _, _, label = default_case("classifier", people, rng)
    amounts = people.to_numpy() / unit
    X = sparse.hstack([amounts, sparse.eye(300).tocsr()[np.arange(ROWS) % 300]], format="csr")
    rd.save(model := rd.ReductionClassifier().fit(X, label), tmp_path / "m")
    saved = rd.load(tmp_path / "m")

    def of_the_match(model):
        moments = model.predictor_.solutions[0].predictor.statistics.sums.moments
        at = moments.sizes[:, 0] == 2
        mean = moments.mean_x[at].toarray()[0]
        covariance = moments.products[at].toarray().reshape(303, 303) - np.outer(mean, mean)
        return (mean + moments.origin.toarray()[0])[:3], covariance

    (mean, covariance), (kept_mean, kept_covariance) = map(of_the_match, (model, saved))
    assert mean == pytest.approx(amounts[:2].mean(axis=0))
    assert (abs(kept_mean - mean) > 0.002 * amounts.std(axis=0)).all()
    np.testing.assert_allclose(kept_covariance, covariance, atol=1e-6)
    assert not np.isin(amounts, numbers_in(tmp_path / "m")).any()
    assert (saved.predict(X) == model.predict(X)).all()
    updated = [each.partial_fit(X[2:50], label[2:50]).predict(X) for each in (model, saved)]
    assert (updated[0] == updated[1]).mean() > 0.99

"""What must not matter: a feature's unit and origin, the reward's, and the batches."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import scale

import reductions as rd

ROWS = 300
UNITS, ORIGINS = np.array([1e-9, 1e4, 0.01]), np.array([0, 1.7e9, -5])
slow = pytest.mark.slow


def marked(quick, *others):
    return [*quick, *(pytest.param(*np.atleast_1d(each), marks=slow) for each in others)]


def features(rng, rows=ROWS):
    """The last column is a flag."""
    return np.column_stack([rng.normal(size=(rows, 2)), rng.random(rows) < 0.3])


def case(kind, seed=0, rows=ROWS):
    """``y``, and what makes ``X`` of the same rows in the given units and origins."""
    rng = np.random.default_rng(seed)
    X, items = features(rng, rows), features(rng, 12)
    action, worth = rng.integers(3, size=rows), X + rng.normal(size=X.shape) / 3
    offered = np.argsort(rng.random((rows, 12)))[:, :3]
    shown, dose = offered[np.arange(rows), action], rng.uniform(0, 1, rows)
    y = {
        "multiclass": {"label": worth.argmax(axis=1)},
        "cost-sensitive": {"costs": np.exp(-worth)},
        "label-set": 1 * (worth > 0.5),
        "regression": worth[:, 0] - worth[:, 1],
        "partial-label": rd.feedback(action, action == worth.argmax(axis=1), 1 / 3),
        "candidate-label": rd.feedback(shown, np.vecdot(worth, items[shown]), 1 / 3),
        "continuous-action": rd.feedback(
            dose, -abs(dose - (worth[:, 0] > 0)), density=1, action_range=(0, 1)
        ),
    }[kind]
    y = y.popitem()[1] if isinstance(y, dict) else y

    def given(units=1, origins=0, form=np.asarray):
        contexts, actions = form(X * units + origins), form(items * units + origins)
        return rd.Candidates(contexts, actions, offered) if kind == "candidate-label" else contexts

    return y, given


ESTIMATORS = {
    "multiclass": rd.ReductionClassifier,
    "cost-sensitive": rd.CostSensitiveClassifier,
    "label-set": rd.MultilabelClassifier,
    "regression": rd.ReductionRegressor,
    "partial-label": rd.PolicyLearner,
    "candidate-label": rd.PolicyLearner,
    "continuous-action": rd.PolicyLearner,
}


def agreement(a, b):
    return np.isclose(a, b, rtol=0, atol=1e-6).mean()


def assert_units_do_not_matter(kind, learner, form=np.asarray):
    (y, given), model = case(kind), ESTIMATORS[kind](estimator=learner, random_state=0)
    plain, moved = given(), given(UNITS, ORIGINS, form)
    assert agreement(model.fit(plain, y).predict(plain), model.fit(moved, y).predict(moved)) > 0.99


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_features_unit_and_origin_do_not_matter_in_any_kind(kind, form):
    assert_units_do_not_matter(kind, "linear", form)


@pytest.mark.parametrize(
    "learner", marked(["ridge", "logistic", "svm", "kernel"], "forest", "extra-trees", "boosting")
)
def test_nor_to_any_learner(learner):
    assert_units_do_not_matter("multiclass", learner)


@slow
@pytest.mark.parametrize("kind", ["partial-label", "candidate-label"])
def test_nor_to_the_automatic_policy(kind):
    assert_units_do_not_matter(kind, None)


@pytest.mark.parametrize("learner", [None, "ridge"])
@pytest.mark.parametrize(
    "spelled", [lambda x: [f"{v:.2f}%" for v in x], lambda x: x * pd.Timedelta("100s")]
)
def test_a_percentage_or_a_short_duration_is_learned(learner, spelled, rng):
    x = rng.random(400)
    X = pd.DataFrame({"small": spelled(x), "noise": rng.normal(size=400)})
    assert rd.ReductionClassifier(estimator=learner).fit(X, x > 0.5).score(X, x > 0.5) > 0.96


def test_ridge_is_scikit_learns_on_standardised_numbers_and_on_sparse_rows_as_given(rng):
    X, y = rng.exponential(size=(40, 3)) * [1, 0.01, 100], rng.normal(size=40)
    for given, seen in (X, scale(X)), (sparse.csr_array(X), X):
        expected = linear_model.Ridge().fit(seen, y).predict(seen)
        assert_allclose(rd.ReductionRegressor().fit(given, y).predict(given), expected, atol=1e-9)


@pytest.mark.parametrize("words", [20, 400])
def test_text_keeps_its_unit_beside_a_number_that_is_standardised(words, rng):
    notes = [" ".join(f"w{w}" for w in rng.integers(words, size=9)) for _ in range(ROWS)]
    x, y = rng.normal(size=ROWS), rng.normal(size=ROWS)
    seen = np.column_stack([scale(x), TfidfVectorizer().fit_transform(notes).toarray()])
    X = pd.DataFrame({"x": x * 1e-4 + 7, "notes": notes})
    expected = linear_model.Ridge().fit(seen, y).predict(seen)
    assert_allclose(rd.ReductionRegressor().fit(X, y).predict(X), expected, atol=1e-6)


def in_batches(model, X, y, batches, **options):
    for rows in batches:
        model.partial_fit(X.iloc[rows] if hasattr(X, "iloc") else X[rows], y[rows], **options)
    return model


def scores(model, X):
    """Those of a continuous action are the learner's, on the way to the answer."""
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("seed", marked([0], 1, 2))
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_ridge_is_exact_in_any_split_and_order(kind, seed):
    (y, given), rng = case(kind, seed), np.random.default_rng(seed)
    X, options = given(UNITS, ORIGINS), {"classes": [0, 1, 2]} if kind == "multiclass" else {}
    order = np.argsort(given()[:, 0]) if kind != "candidate-label" else rng.permutation(ROWS)
    batches = np.split(order, [1, 3, *np.sort(rng.choice(np.arange(4, ROWS), 3, replace=False))])
    whole, online = (ESTIMATORS[kind](estimator="ridge") for _ in range(2))
    ask = rd.PolicyLearner.predict if kind == "continuous-action" else scores
    found = ask(in_batches(online, X, y, batches, **options), X)
    assert_allclose(found, ask(whole.fit(X, y), X), atol=1e-6)


@pytest.mark.parametrize("chain", ["PartialRegression", "PartialRegression(single=True)"])
def test_also_on_a_frame_that_turns_sparse(chain, rng):
    (y, given), shops = case("partial-label", rows=900), np.arange(900) // 3
    X = pd.DataFrame(given(UNITS, ORIGINS), columns=[*"abc"]).assign(shop=[f"s{n}" for n in shops])
    X = X if chain == "PartialRegression" else X.drop(columns="shop")
    whole, online = (rd.PolicyLearner(chain, "ridge") for _ in range(2))
    in_batches(online, X, y, np.split(np.arange(900), [12, 600, 840]))
    assert_allclose(scores(online, X), scores(whole.fit(X, y), X), atol=1e-6)


@slow
@pytest.mark.parametrize("learner", ["ridge", "logistic"])
def test_also_on_dask(learner):
    da = pytest.importorskip("dask.array")
    y, given = case("multiclass")
    X, model = given(UNITS, ORIGINS), rd.ReductionClassifier(estimator=learner)
    found = model.fit(da.from_array(X, (70, 3)), da.from_array(y, 70)).predict(X)
    assert (found == model.fit(given(), y).predict(given())).all()


@pytest.mark.parametrize("kind", ["partial-label", "candidate-label", "regression"])
def test_rows_fade_alike_in_one_batch_or_twelve(kind):
    y, given = case(kind)
    one, twelve = (
        in_batches(ESTIMATORS[kind](estimator="ridge"), given(), y, batches, half_life=10)
        for batches in ([np.arange(ROWS)], np.split(np.arange(ROWS), 12))
    )
    assert_allclose(scores(one, given()), scores(twelve, given()), atol=1e-8)


def test_a_faded_row_counts_as_that_share_of_a_row(rng):
    X, y = rng.normal(size=(60, 3)), rng.normal(size=60)
    peer = linear_model.Ridge().fit(scale(X), y, 0.5 ** (np.arange(60)[::-1] / 5))
    found = rd.ReductionRegressor().partial_fit(X, y, half_life=5).predict(X)
    assert_allclose(found, peer.predict(scale(X)), atol=1e-9)


CHAINS = {
    "partial-label": [
        "OffsetTree ∘ Costing",
        "OffsetTree(offset='mean') ∘ Costing",
        "ImportanceWeighting ∘ Costing ∘ AllPairs",
        "InversePropensity ∘ FilterTree ∘ Costing",
        "InversePropensity ∘ CostRegression",
        "DoublyRobust ∘ FilterTree ∘ Costing",
        "Centering(model='ridge') ∘ InversePropensity ∘ CostRegression",
        "Centering(model='ridge') ∘ ImportanceWeighting ∘ Costing",
        "PartialRegression",
    ],
    "candidate-label": ["CandidatePairs(offset=0.5) ∘ Costing", "CandidateRegression"],
    "continuous-action": ["SmoothedOffsetTree ∘ Costing", "Smoothing ∘ OffsetTree ∘ Costing"],
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("kind", "chain"),
    [
        *((kind, chain) for kind in CHAINS for chain in CHAINS[kind]),
        pytest.param("partial-label", None, marks=slow),
    ],
)
def test_the_rewards_unit_and_origin_do_not_matter(kind, chain):
    y, given = case(kind)
    X, won, found = given(), y["reward"] > y["reward"].mean(), []
    for low, high in (0, 1), (100, 101), (0, 1e-4), (-5000, 20):
        y["reward"] = np.where(won, high, low)
        found.append(rd.PolicyLearner(chain, random_state=0).fit(X, y).predict(X))
    assert min(agreement(found[0], each) for each in found[1:]) > 0.98


@pytest.mark.parametrize(
    ("rewards", "offset"), [([0, 1], 0.5), ([0.2, 0.6], 0.5), ([1, 1], 0.5), ([100, 101], 100.5)]
)
def test_the_offset_is_a_half_on_the_unit_interval_and_else_the_middle(rewards, offset):
    log = rd.core.PartialLabel.from_sample(
        np.eye(2), k=2, action=[0, 1], reward=rewards, propensity=[0.5, 0.5]
    )
    assert rd.OffsetTree().settle(log, 0).offset == offset
    assert rd.OffsetTree().settle(rd.OffsetTree().summarise(log), 0).offset == offset


def test_a_large_array_that_is_standard_already_is_not_copied(rng):
    X = rng.normal(size=(100_000, 2))
    y = X[:, 0] + rng.normal(size=len(X))
    plain, moved = (rd.ReductionRegressor(estimator="ridge").fit(x, y) for x in (X, 9 * X + 5))
    assert np.shares_memory(plain.encoder_.transform(X), X)
    np.testing.assert_allclose(plain.predict(X[:9]), moved.predict(9 * X[:9] + 5), atol=1e-6)

"""Ordinary data on which a default must give the right model, or refuse."""

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model, preprocessing, tree
from sklearn.pipeline import make_pipeline

import reductions as rd
from reductions.core import Regression
from reductions.plugins.learners import Prototypes, Trees
from reductions.plugins.learners.trees.arrays import as_arrays

slow = pytest.mark.slow


@pytest.mark.parametrize("learner", ["ridge", linear_model.LinearRegression()], ids=str)
@pytest.mark.parametrize("kind", ["actions", "candidates", "doses"])
def test_skewed_logging_does_not_hide_a_harmful_action(learner, kind, rng):
    x = rng.normal(size=(6000, 1))
    chance = np.where(abs(x[:, 0]) > 1, 0.9, 0.1)
    action = 1 * (rng.random(len(x)) < chance)
    reward, p = x[:, 0] ** 2 - 0.5 * action, np.where(action, chance, 1 - chance)
    X = rd.Candidates(x, [[0], [1]]) if kind == "candidates" else x
    y, policy = rd.feedback(action, reward, p), rd.PolicyLearner(estimator=learner)
    if kind == "doses":
        y = rd.feedback(action + rng.random(len(x)), reward, density=p, action_range=(0, 2))
    assert (policy.fit(X, y).predict(X) >= 1).mean() < (0.1 if kind == "doses" else 0.02)


def late_offer(rng):
    """The best action, c, exists only in the last third of the rows."""
    options = np.repeat([2, 3], [2000, 1000])
    action = np.array([*"abc"])[rng.integers(options)]
    reward = rng.random(3000) < np.where(action == "c", 0.8, 0.6)
    return np.zeros((3000, 1)), action, reward, options


INVERSE = ["InversePropensity ∘ CostRegression", "ImportanceWeighting ∘ Costing ∘ AllPairs"]


@pytest.mark.parametrize("chain", [*INVERSE, "OffsetTree ∘ Costing"])
def test_an_action_that_was_often_absent_needs_a_mask(chain, rng):
    X, action, reward, options = late_offer(rng)
    y, policy = rd.feedback(action, reward, 1 / options), rd.PolicyLearner(chain, "ridge")
    with pytest.raises(rd.InputError, match=r"could have taken 'c'.*give allowed="):
        policy.fit(X, y)
    policy.partial_fit(X[:2000], y[:2000], classes=[*"abc"])
    with pytest.raises(rd.InputError, match=r"'c' had been named.*give allowed="):
        policy.partial_fit(X[2000:], y[2000:])
    y = rd.feedback(action, reward, 1 / options, allowed=[[*"abc"[:n]] for n in options])
    assert policy.fit(X, y).predict(X[:1], allowed=[[*"abc"]]).tolist() == ["c"]


@pytest.mark.parametrize("chain", [None, "DoublyRobust ∘ CostRegression"])
def test_a_chain_that_models_rewards_chooses_it_without(chain, rng):
    X, action, reward, options = late_offer(rng)
    with pytest.warns(rd.ReductionsWarning, match="could have taken 'c'"):
        policy = rd.PolicyLearner(chain, "ridge").fit(X, rd.feedback(action, reward, 1 / options))
    assert policy.predict(X[:1]).tolist() == ["c"]


def by_id(rng, items, rows):
    """Pairs of an item that pays and one that does not, which only their ids tell apart."""
    table = pd.DataFrame({"id": [f"item{i}" for i in range(items)]})
    offered = np.column_stack([rng.integers(5, items, rows), rng.integers(5, size=rows)])
    shown = offered[np.arange(rows), rng.integers(2, size=rows)]
    X = rd.Candidates(np.zeros((rows, 1)), table, offered)
    return X, rd.feedback(shown, shown < 5, 0.5)


@slow
def test_boosting_tells_many_ids_apart_or_refuses(rng):
    X, y = by_id(rng, 300, 2000)
    policy = rd.PolicyLearner(
        estimator=Trees(ensemble.HistGradientBoostingRegressor(max_iter=5), None, True)
    )
    assert (policy.fit(X, y).predict(X) < 5).all()
    with pytest.raises(rd.InputError, match=r"'id' has 2,\d+ values.*only 2,048.*ridge"):
        policy.fit(*by_id(rng, 2500, 12_000))


@pytest.mark.parametrize("genres", [["war", "love"], [3, 7]])
def test_a_pipeline_that_encodes_candidates_must_make_its_own_products(genres, rng):
    likes, shown = rng.integers(2, size=(2, 200))
    X = rd.Candidates(pd.DataFrame({"likes": np.take(genres, likes)}), pd.DataFrame({"is": genres}))
    y, first = rd.feedback(shown, shown == likes, 0.5), preprocessing.OneHotEncoder()
    with pytest.raises((rd.InputError, rd.LearnerError), match=r'encode.*"ridge"'):
        rd.PolicyLearner(estimator=make_pipeline(first, linear_model.Ridge())).fit(X, y)
    crossed = make_pipeline(first, preprocessing.PolynomialFeatures(), linear_model.Ridge())
    assert (rd.PolicyLearner(estimator=crossed).fit(X, y).predict(X) == likes).all()


@pytest.mark.parametrize(
    ("chain", "batches"),
    [
        ("OneAgainstAll", 12),
        ("OneHot ∘ OutputCode", 12),
        *(pytest.param(chain, 12, marks=slow) for chain in ("AllPairs", "FilterTree ∘ Costing")),
        pytest.param("OneAgainstAll", 150, marks=slow),
    ],
)
def test_logistic_is_within_two_points_on_batches_sorted_by_class(chain, batches, rng):
    centres, label = 1.2 * rng.normal(size=(4, 5)), np.sort(rng.integers(4, size=900))
    X, tested = centres[label] + rng.normal(size=(900, 5)), rng.integers(4, size=5000)
    whole, online = (rd.ReductionClassifier(chain, "logistic", random_state=0) for _ in range(2))
    for rows in np.array_split(np.arange(900), batches):
        online.partial_fit(X[rows], label[rows])
    new = centres[tested] + rng.normal(size=(5000, 5))
    assert online.score(new, tested) > whole.fit(X, label).score(new, tested) - 0.02


@slow
def test_stacking_without_a_final_estimator_fits_and_saves(rng, tmp_path):
    X = rng.normal(size=(60, 2))
    members = [("tree", tree.DecisionTreeClassifier()), ("line", linear_model.LogisticRegression())]
    stack = ensemble.StackingClassifier(members, cv=2)
    rd.save(rd.ReductionClassifier("AllPairs", stack).fit(X, X[:, 0] > 0), tmp_path / "m")
    assert rd.load(tmp_path / "m").score(X, X[:, 0] > 0) > 0.95


@pytest.mark.parametrize(
    "later", [{"is_categorical_": np.array([True, False])}, {"_preprocessor": {}}]
)
def test_a_tree_with_categorical_splits_is_not_converted(later):
    """scikit-learn 1.10's trees have these attributes."""
    forest = ensemble.ExtraTreesClassifier(2).fit(np.eye(2), [0, 1])
    assert as_arrays(forest) is not None
    vars(forest.estimators_[1]).update(later)
    assert as_arrays(forest) is None


def test_nor_is_one_with_an_unknown_setting(monkeypatch):
    plain = tree.DecisionTreeClassifier.get_params
    monkeypatch.setattr(
        tree.DecisionTreeClassifier,
        "get_params",
        lambda self, deep=True: plain(self) | {"oblique": getattr(self, "oblique", False)},
    )
    monkeypatch.setattr(tree.DecisionTreeClassifier, "_validate_params", lambda self: None)
    fitted = tree.DecisionTreeClassifier().fit(np.eye(2), [0, 1])
    assert as_arrays(fitted) is not None
    fitted.oblique = True
    assert as_arrays(fitted) is None


@pytest.mark.parametrize("is_exclusive", [False, True])
def test_prototypes_learn_a_curve_from_centres_of_five_rows(is_exclusive, rng, pose, ask):
    X, task = rng.normal(size=(600, 2)), rng.integers(2, size=600)
    truth = (np.hypot(*X.T) > 1.2) if is_exclusive else np.cos(2 * X[:, 0])
    means = np.column_stack([truth, 1 - truth])
    problem = pose(Regression, X, task, 3, target=1.0 * means[np.arange(600), task])
    fitted = Prototypes().train(problem, 0)
    assert (len(fitted.centres), fitted.logits is not None) == (120, is_exclusive)
    assert np.mean((fitted.predict_grid(ask(X), np.arange(2)) - means) ** 2) < 0.06


def test_a_learner_of_arrays_refuses_more_common_categories_than_it_can_hold(rng):
    X = pd.DataFrame({"shop": [f"s{i % 2100}" for i in range(10_500)]})
    with pytest.raises(rd.InputError, match=r"'shop' has 2,100 values.*ridge"):
        rd.ReductionRegressor(estimator="boosting").fit(X, rng.random(len(X)))


def test_thresholds_that_later_costs_lie_outside_are_refused(rng):
    X, costs = rng.normal(size=(200, 1)), np.array([0, 0.5, 1]) + rng.random((200, 3)) / 100
    model = rd.CostSensitiveClassifier("SECOC", "ridge").fit(X, costs)
    with pytest.raises(rd.InputError, match="lie well outside them; start with more rows"):
        model.partial_fit(X, costs[:, ::-1])

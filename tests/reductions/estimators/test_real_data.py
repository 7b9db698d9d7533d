"""Every registered reduction trains and predicts on data that scikit-learn bundles."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_wine
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import reductions as rd
from reductions.registry.search import default_reductions

WINE, GROWER = load_wine(return_X_y=True)
DIABETES, PROGRESS = load_diabetes(return_X_y=True)


def completed(link):
    """The shortest chain that starts with the link and that a linear learner can finish."""
    source = link.sources[0]
    if source.kind == "binary":  # No estimator makes binary problems itself.
        return rd.AllPairs() @ link
    if link.target_for(source) is source:  # The search never visits a kind twice.
        return link @ rd.PartialRegression()
    if link.target_for(source).kind == "sum-regression":
        return link
    k = link.only_k or 3
    found = [each for goal in ("regression", "binary") for each in rd.find_chains(source, goal, k)]
    return min(
        (each.chain for each in found if each.chain.links[0] == link), key=lambda c: len(c.links)
    )


# No estimator makes the exploration problems that SquareCB takes.
@pytest.mark.parametrize("link", [r for r in default_reductions() if r != rd.SquareCB()], ids=str)
@pytest.mark.slow
def test_it_beats_a_constant_on_held_out_rows(link):
    chain, source = completed(link), link.sources[0].kind
    if source in ("regression", "quantile"):
        X, X_test, y, y_test = train_test_split(scale(DIABETES), PROGRESS, random_state=0)
        assert rd.ReductionRegressor(chain).fit(X, y).score(X_test, y_test) > 0.2
        return
    k = link.only_k or 3
    X, X_test, y, y_test = train_test_split(scale(WINE), GROWER % k, random_state=0)
    action = np.random.default_rng(0).integers(k, size=len(y))
    if source == "candidate-label":
        log = rd.feedback(action, action == y, 1 / k)
        model = rd.PolicyLearner(chain).fit(rd.Candidates(X, np.eye(k)), log)
        predicted = model.predict(rd.Candidates(X_test, np.eye(k)))
    elif source == "continuous-action":  # Each grower is a third of the range.
        dose = np.random.default_rng(0).uniform(0, k, size=(8, len(y)))
        log = rd.feedback(dose.ravel(), (dose // 1 == y).ravel(), density=1 / k)
        predicted = rd.PolicyLearner(chain).fit(np.tile(X, (8, 1)), log).predict(X_test) // 1
    elif source == "partial-label":
        model = rd.PolicyLearner(chain, random_state=0).fit(
            X, rd.feedback(action, action == y, 1 / k)
        )
        predicted = model.predict(X_test)
    elif source in ("slot-rewards", "slate-reward"):  # The first of two slots pays for the grower.
        slate = np.random.default_rng(0).permuted(np.tile(np.arange(k), (8 * len(y), 1)), axis=1)
        reward = (slate[:, :2] == np.tile(y, 8)[:, None]) * [1, 0]
        reward = reward if source == "slot-rewards" else reward.sum(axis=1)
        log = rd.feedback(slate[:, :2], reward, np.tile([1 / 3, 1 / 2], (len(slate), 1)))
        predicted = rd.PolicyLearner(chain).fit(np.tile(X, (8, 1)), log).predict(X_test)[:, 0]
    elif source == "loss-table":
        model = rd.CostSensitiveClassifier(chain, cost_table=1 - np.eye(k), random_state=0)
        predicted = model.fit(X, y).predict(X_test)
    elif source in ("vector-regression", "f-beta"):
        loss = "f1" if source == "f-beta" else "hamming"
        model = rd.MultilabelClassifier(chain, loss=loss, random_state=0).fit(X, np.eye(k)[y])
        predicted = model.predict_top(X_test, 1)[:, 0]
    else:
        learner = "svm" if link == rd.HingeLoss() else "linear"
        predicted = rd.ReductionClassifier(chain, learner, random_state=0).fit(X, y).predict(X_test)
    assert (predicted == y_test).mean() > np.bincount(y_test).max() / len(y_test) + 0.15

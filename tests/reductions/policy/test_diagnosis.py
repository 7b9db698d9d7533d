import json

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import reductions as rd


def test_each_regression_node_against_a_direct_calculation(shop, new_shop):
    plain = rd.PolicyLearner("PartialRegression", "ridge").fit(shop.X, shop.y)
    X, y = new_shop.X, new_shop.y
    source, learner = rd.diagnose(plain, X, y).stages
    assert source.total.loss == pytest.approx(-plain.score(X, y))
    for node, label, guess in zip(learner.nodes, "abc", plain.decision_function(X).T, strict=True):
        own = y["action"] == label
        assert (node.name, node.rows) == (label, own.sum())
        assert node.mass == pytest.approx(own.mean())
        assert node.loss == pytest.approx(np.mean((guess - y["reward"])[own] ** 2))
        assert node.baseline == pytest.approx(y["reward"][own].var())


def test_the_automatic_policy_is_diagnosed_through_its_baseline(automatic, new_shop):
    X, y = new_shop.X, new_shop.y
    source, centred, learner = rd.diagnose(automatic, X, y).stages
    assert (source.solver, centred.solver) == ("Centering", "PartialRegression")
    assert source.total.loss == pytest.approx(-automatic.score(X, y))
    assert learner.total.loss < learner.total.baseline


def test_a_tree_shows_which_node_fails_and_which_is_starved():
    x = np.arange(40) % 2
    policy = rd.PolicyLearner("OffsetTree @ Costing", "table", actions=range(4))
    with pytest.warns(rd.ReductionsWarning):
        policy.fit(x[:, None], rd.feedback(x, np.ones(40), 0.25))
    # In the new rows the other action is the right one, and 2 and 3 are still never taken.
    diagnosis = rd.diagnose(policy, x[:, None], rd.feedback(1 - x, np.ones(40), 0.25))
    nodes = {node.name: node for node in diagnosis.stages[-1].nodes}
    assert (nodes["0|1"].mass, nodes["0|1"].loss) == pytest.approx((0.5 / 0.25, 1))
    assert [node.status for node in nodes.values()] == ["failing", "starved", "starved"]
    assert "regret" not in str(diagnosis)
    assert json.loads(json.dumps(diagnosis.to_dict(), allow_nan=False))["stages"][1]["nodes"]


X = np.random.default_rng(0).normal(size=(90, 3))
LABELS, FLAGS = X.argmax(axis=1), (X > 0).astype(int)


def error_rate(predicted):
    return np.mean(predicted != LABELS)


@pytest.mark.parametrize(
    ("model", "y", "loss"),
    [
        (rd.ReductionClassifier(), LABELS, error_rate),
        (rd.ReductionClassifier("OneHot @ OutputCode"), LABELS, error_rate),
        (
            rd.ReductionClassifier("FilterTree @ Costing(rejection=True, voters=3)"),
            LABELS,
            error_rate,
        ),
        (make_pipeline(StandardScaler(), rd.ReductionClassifier("ECOC")), LABELS, error_rate),
        (rd.CostSensitiveClassifier(), X, lambda p: X[np.arange(90), p].mean()),
        (rd.ReductionRegressor(), X**2, lambda p: ((p - X**2) ** 2).sum(axis=1).mean()),
    ],
)
def test_the_first_loss_is_the_estimators_own(model, y, loss):
    model.fit(X[:30], y[:30])
    assert rd.diagnose(model, X, y).stages[0].total.loss == pytest.approx(loss(model.predict(X)))


def test_multilabel_has_a_node_for_each_label():
    model = rd.MultilabelClassifier("OutputCode(code='identity')").fit(X, FLAGS)
    assert [node.rows for node in rd.diagnose(model, X, FLAGS).stages[-1].nodes] == [90] * 3


def test_other_models_are_refused():
    with pytest.raises(rd.InputError, match="estimator of this library"):
        rd.diagnose(StandardScaler(), X, LABELS)

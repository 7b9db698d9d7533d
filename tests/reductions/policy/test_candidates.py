"""Actions with features, offered row by row."""

import numpy as np
import pandas as pd
import pytest
from attrs import evolve, frozen
from hypothesis import given, strategies as st
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import reductions as rd

ITEMS = np.random.default_rng(9).normal(size=(60, 2))


def simulated(n, seed=0, items=range(40)):
    """The reward is x·z, plus noise. Lists have two to five items."""
    rng = np.random.default_rng(seed)
    contexts = rng.normal(size=(n, 2))
    offered = [rng.choice(items, rng.integers(2, 6), replace=False).tolist() for _ in range(n)]
    action = np.array([rng.choice(each) for each in offered])
    reward = mean(contexts, action) + rng.normal(size=n) / 2
    propensity = [1 / len(each) for each in offered]
    return rd.Candidates(contexts, ITEMS, offered), rd.feedback(action, reward, propensity)


def mean(contexts, action):
    return (contexts * ITEMS[action]).sum(axis=1)


def best(X):
    return np.array(
        [max(o, key=lambda a: x @ ITEMS[a]) for x, o in zip(X.contexts, X.offered, strict=True)]
    )


X, Y = simulated(1500)
NEW = simulated(300, seed=1, items=range(40, 60))[0]


@given(st.lists(st.lists(st.integers(0, 5), min_size=1, unique=True), min_size=1), st.data())
def test_it_slices_as_a_list_does(offered, data):
    rows = rd.Candidates(np.arange(len(offered))[:, None], np.eye(6), offered)
    picks = data.draw(st.lists(st.integers(-len(offered), len(offered) - 1)))
    span = data.draw(st.slices(len(offered)))
    mask = np.arange(len(offered)) % 2 == 0
    assert rows[picks].offered == [offered[i] for i in picks]
    assert rows[span].trimmed().offered == offered[span]
    assert rows[mask, ...].offered == offered[::2]
    assert rows[span].contexts.ravel().tolist() == [*range(len(offered))][span]


def test_padding_flags_and_labels_all_list_the_same():
    contexts, named = np.zeros((2, 1)), pd.DataFrame({"z": [1, 2, 3]}, index=["a", "b", "c"])
    flags = np.array([[True, False, True], [False, True, False]])
    for offered in ([[0, 2], [1]], np.array([[0, 2], [1, -1]]), flags, sparse.csr_matrix(flags)):
        assert rd.Candidates(contexts, np.eye(3), offered).offered == [[0, 2], [1]]
    for offered in ([["a", "c"], ("b",)], flags, pd.Series([np.array(["a", "c"]), ["b"]])):
        assert rd.Candidates(contexts, named, offered).offered == [["a", "c"], ["b"]]
    assert rd.Candidates(contexts, named).offered == [["a", "b", "c"]] * 2


@pytest.mark.parametrize(
    ("offered", "cause"),
    [
        ([[0], [1, 7]], "row 1: 7 is offered, but the table of actions lacks it"),
        ([[0], [0.5]], "row 1: 0.5 is offered"),
        ([[0], []], "row 1: no action is offered"),
        ([[0], [2, 1, 2]], "row 1: the action 2 is offered twice"),
        ([0, 1], "row 0: offered is 0, but it must be a list"),
        ([[0]], "contexts has 2 rows, but offered has 1"),
        ([["a"], ["b"]], "must hold row numbers"),
    ],
)
def test_bad_lists_name_their_row(offered, cause):
    with pytest.raises(rd.InputError, match=cause):
        rd.Candidates(np.zeros((2, 1)), np.eye(3), offered)


@pytest.mark.parametrize("table", [np.asarray, pd.DataFrame, "wide"])
def test_ridge_is_scikit_learns_on_the_products(table):
    def features(contexts, action):
        z = ITEMS[action]
        if (
            table != "wide"
        ):  # Dense features are standardised, each item by how often it is offered.
            offered = ITEMS[np.concatenate(X.offered)]
            contexts = (contexts - X.contexts.mean(axis=0)) / X.contexts.std(axis=0)
            z = (z - offered.mean(axis=0)) / offered.std(axis=0)
        return np.hstack([contexts, z, (contexts[:, :, None] * z[:, None]).reshape(-1, 4)])

    def converted(rows):
        if table != "wide":
            return rd.Candidates(table(rows.contexts), table(ITEMS), rows.offered)
        tables = (
            sparse.hstack([sparse.csr_matrix((len(t), 99)), t]) for t in (rows.contexts, ITEMS)
        )
        return rd.Candidates(*tables, rows.offered)

    weight = X.sizes / X.sizes.mean()  # The inverse propensities.
    expected = Ridge().fit(features(X.contexts, Y["action"]), Y["reward"], weight)
    scores = (
        rd.PolicyLearner(estimator="ridge").fit(converted(X), Y).decision_function(converted(NEW))
    )
    second = [each[1] for each in NEW.offered]
    np.testing.assert_allclose(scores[:, 1], expected.predict(features(NEW.contexts, second)))
    assert (np.isfinite(scores).sum(axis=1) == NEW.sizes).all()


@pytest.mark.parametrize(
    ("chain", "learner"),
    [
        ("CandidateRegression(weighted=True)", "ridge"),
        ("CandidateRegression", Ridge()),
        ("CandidateRegression", HistGradientBoostingRegressor(max_iter=60)),
        ("CandidateRegression", "kernel"),
        ("CandidatePairs @ Costing", "logistic"),
        ("CandidatePairs @ Costing", LogisticRegression()),
        pytest.param(None, None, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_actions_that_training_never_met_are_scored_by_their_features(chain, learner, tmp_path):
    policy = rd.PolicyLearner(chain, learner, random_state=0).fit(X, Y)
    rd.save(policy, tmp_path / "m")
    chosen = rd.load(tmp_path / "m").predict(NEW)
    assert (chosen == policy.predict_top(NEW, 1)[:, 0]).all()
    assert mean(NEW.contexts, chosen).mean() > 0.85 * mean(NEW.contexts, best(NEW)).mean()


def test_frames_with_text_labels_and_longer_lists():
    films = pd.DataFrame({"genre": ["war", "love"], "min": [90, 95]}, index=["A", "B"])
    users = pd.DataFrame({"likes": ["war", "war", "love", "love"] * 10})
    y = rd.feedback(["A", "B"] * 20, [1, 0, 0, 1] * 10, 0.5)
    policy = rd.PolicyLearner(estimator="ridge").fit(rd.Candidates(users, films), y)
    later = pd.DataFrame({"min": [92, 93, 91], "genre": ["love", "noir", "war"]}, index=[*"CDE"])
    assert policy.predict(rd.Candidates(users[1:3], later)).tolist() == ["E", "C"]
    top = policy.predict_top(rd.Candidates(users[1:3], later, [["C"], ["E", "D", "C"]]), 2)
    assert top.tolist() == [["C"], ["C", "D"]]


def test_searches_evaluation_and_diagnosis_take_candidates():
    grid = {"estimator__alpha": [1, 10]}
    search = GridSearchCV(rd.PolicyLearner(estimator="ridge"), grid, cv=2).fit(X, Y)
    rows, y = simulated(3000, seed=2)
    result = rd.evaluate(search, rows, y)
    assert (
        result.interval[0] < mean(rows.contexts, search.predict(rows)).mean() < result.interval[1]
    )
    assert result.constant.interval[0] < 0 < result.constant.interval[1]
    assert result.lift_over_constant.significant
    assert rd.diagnose(search, rows, y).stages[-1].total.loss == pytest.approx(0.25, abs=0.03)
    uniform = (np.arange(5) < rows.sizes[:, None]) / rows.sizes[:, None]
    assert rd.evaluate(uniform, rows, y, "ips").value == pytest.approx(y["reward"].mean())
    assert rd.compare(["ridge", "table"], X, Y, random_state=0).winner.endswith("ridge")


@pytest.mark.parametrize("explorer", [None, "softmax"])
def test_decide_reports_the_frequencies_that_it_draws_with(explorer):
    policy = rd.PolicyLearner(estimator="ridge").fit(X, Y)
    same = rd.Candidates(np.full((20_000, 2), 0.05), ITEMS, [[50, 3, 7]] * 20_000)
    action, propensity = policy.decide(same, 0.3, explorer=explorer, random_state=0)
    assert set(action) == {50, 3, 7}
    for each in (50, 3, 7):
        assert (action == each).mean() == pytest.approx(propensity[action == each][0], abs=0.012)


def test_mismatches_are_refused_by_name():
    with pytest.raises(rd.ChainError, match=r"among candidates .* use a chain such as Candidate"):
        rd.PolicyLearner("OffsetTree @ Costing").fit(X, Y)
    with pytest.raises(rd.ChainError, match="but y holds logged feedback"):
        rd.PolicyLearner("CandidateRegression").fit(X.contexts, Y)
    with pytest.raises(rd.RowError, match="row 1: the action is 2, but it is not among the row's"):
        rd.PolicyLearner().fit(
            rd.Candidates([[0], [1]], ITEMS, [[2], [3]]), rd.feedback([2, 2], [0, 1], 1)
        )
    with pytest.raises(rd.InputError, match=r"X must be an rd.Candidates"):
        rd.PolicyLearner(estimator="ridge").fit(X, Y).predict(X.contexts)
    gap = np.where(np.arange(120).reshape(60, 2) == 11, np.nan, ITEMS)
    with pytest.raises(rd.InputError, match="action 5, column 1: X is nan"):
        rd.PolicyLearner(estimator="ridge").fit(rd.Candidates(X.contexts, gap, X.offered), Y)


@frozen
class ForgetsTheWeights(rd.CandidateRegression):
    def encode(self, problem, seed):
        return evolve(super().encode(problem, seed), mass=problem.mass)


@frozen
class PairsIgnorePropensities(rd.CandidatePairs):
    def encode(self, problem, seed):
        return super().encode(evolve(problem, propensity=1 / problem.options), seed)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chain", "k", "verdict"),
    [
        (rd.CandidateRegression(), 3, "survived, tight"),
        (rd.CandidateRegression(weighted=True), 3, "survived, tight"),
        (rd.CandidatePairs(offset=0.5) @ rd.Costing(), 2, "survived, tight"),
        (ForgetsTheWeights(weighted=True), 3, "broken"),
        (PairsIgnorePropensities(), 3, "broken"),
    ],
    ids=str,
)
def test_the_audit(chain, k, verdict):
    assert rd.audit(chain, k=k, effort=0.3).verdict.lower().startswith(verdict)


@pytest.mark.slow
def test_a_proof_says_why_it_cannot_reach_them():
    assert rd.prove("CandidateRegression", k=2).constant == 4


def test_centering_keeps_a_large_baseline_out_of_the_choice():
    y = rd.feedback(Y["action"], Y["reward"] + 300 * (X.contexts[:, 0] > 0), Y["propensity"])
    policies = (
        rd.PolicyLearner(c, "ridge", random_state=0)
        for c in ("Centering @ CandidateRegression", None)
    )
    centred, raw = (mean(NEW.contexts, each.fit(X, y).predict(NEW)).mean() for each in policies)
    assert centred > 0.8 * mean(NEW.contexts, best(NEW)).mean() > raw


def test_a_frame_of_probabilities_is_read_by_its_labels():
    chosen = pd.DataFrame(np.eye(60)[best(X)], columns=[*range(60)]).iloc[:, np.arange(60) * 7 % 60]
    expected = np.mean((best(X) == Y["action"]) * Y["reward"] / Y["propensity"])
    assert rd.evaluate(chosen, X, Y, "ips").value == pytest.approx(expected)


@pytest.mark.parametrize(("unit", "origin"), [(1 / 50, 0), (1, 45)])
def test_products_are_learned_in_any_unit_and_from_any_origin(unit, origin):
    def scores(change):
        rows, new = (rd.Candidates(change(r.contexts), change(ITEMS), r.offered) for r in (X, NEW))
        return rd.PolicyLearner(estimator="ridge").fit(rows, Y).decision_function(new)

    np.testing.assert_allclose(scores(lambda t: unit * t + origin), scores(np.asarray), atol=1e-8)


def test_actions_with_the_same_features_are_reported():
    rows = rd.Candidates(X.contexts, 0 * ITEMS, X.offered)
    with pytest.warns(rd.ReductionsWarning, match="every action has the same features"):
        rd.PolicyLearner(estimator="ridge").fit(rows, Y)


@pytest.mark.parametrize("first", [600, 10], ids=["at once", "most come later"])
def test_each_of_many_items_is_learned_by_its_id(first):
    ids = pd.DataFrame({"sku": [f"s{n}" for n in range(600)]})
    pairs = np.arange(600).reshape(-1, 2).repeat(2, axis=0)
    rows, y = rd.Candidates(np.ones((600, 1)), ids, pairs), np.arange(600)
    y = rd.feedback(y, y % 2, 0.5)
    policy = rd.PolicyLearner(estimator="ridge").fit(rows[:first].trimmed(), y[:first])
    assert (policy.partial_fit(rows, y).predict(rows) == pairs[:, 1]).all()


@given(st.permutations(range(6)))
def test_the_order_of_a_list_breaks_no_tie(order):
    """A log may list the action that was taken first, which a policy must not profit by."""
    twins = ITEMS[[0, 1, 0, 1, 0, 1]]
    rows = rd.Candidates([ITEMS[1] - ITEMS[0]] * 2, twins, [order, order[::-1]])
    policy = rd.PolicyLearner(estimator="ridge").fit(X, Y)
    assert policy.predict(rows).tolist() == [1, 1]
    assert policy.predict_top(rows, 4).tolist() == [[1, 3, 5, 0]] * 2


@pytest.mark.parametrize(
    "offered",
    [
        [{0: True, 1: False, 2: True}],
        [pd.Series({2: True, 1: False, 0: True}).iloc[[2, 0, 1]]],
        pd.DataFrame({1: [False], 0: [True], 2: [True]}),
        pd.DataFrame([[True, False, True]], dtype="boolean"),
        np.array([[1, 0, 1]]),
        [[0, None, 2]],
        [[0, 2, np.nan]],
    ],
)
@pytest.mark.parametrize("table", [np.array, pd.DataFrame])
def test_ways_to_say_what_is_offered(offered, table):
    assert rd.Candidates([[0]], table(np.eye(3)), offered).offered == [[0, 2]]


def test_a_wrapped_linear_model_gets_the_products():
    policy = rd.PolicyLearner(estimator=TransformedTargetRegressor(Ridge())).fit(X, Y)
    assert (policy.predict(NEW) == best(NEW)).mean() > 0.9


def test_a_linear_pipeline_on_text_is_refused_since_it_cannot_personalise():
    signs = (pd.DataFrame(np.where(t > 0, "+", "-")) for t in (X.contexts, ITEMS))
    rows, pipeline = rd.Candidates(*signs, X.offered), make_pipeline(OneHotEncoder(), Ridge())
    with pytest.raises(rd.InputError, match="ranks the actions alike in every context"):
        rd.PolicyLearner(estimator=pipeline).fit(rows, Y)
    with pytest.raises(rd.InputError, match="cannot multiply out"):
        rd.PolicyLearner("CandidateRegression(interactions=True)", pipeline).fit(rows, Y)


def test_polars_contexts_are_evaluated():
    import polars

    rows = rd.Candidates(polars.DataFrame(X.contexts), pd.DataFrame(ITEMS), X.offered)
    expected = np.mean(Y["reward"] / Y["propensity"] * (best(X) == Y["action"]))
    assert rd.evaluate(best(X), rows, Y, "ips").value == pytest.approx(expected)

import json

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.tree import DecisionTreeRegressor

import reductions as rd
from reductions.evaluation.intervals import Moments
from reductions.evaluation.selection import _pick


class Always(BaseEstimator):
    def __init__(self, action="a"):
        self.action = action

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.full(len(X), self.action)


def test_candidates_are_ranked_by_their_true_values(shop):
    learner = rd.PolicyLearner(estimator="ridge")
    board = rd.compare(
        {"c": Always("c"), "learned": learner, "a": Always()}, shop.X, shop.y, random_state=0
    )
    assert [entry.name for entry in board.entries] == ["learned", "a", "c"]
    values = [entry.estimate.value for entry in board.entries]
    assert values == pytest.approx([0.88, 0.5, 0.1], abs=0.08)
    assert (board.winner, board.rows, board.held_out.rows) == ("learned", 450, 150)
    assert not hasattr(learner, "predictor_")


def test_a_list_names_itself_and_large_logs_are_subsampled(shop):
    candidates = ["OffsetTree @ Costing", rd.PolicyLearner(estimator="ridge"), Always(), Always()]
    board = rd.compare(candidates, shop.X, shop.y, max_rows=100, random_state=0)
    default = f"{rd.PolicyLearner(estimator='ridge').fit(shop.X, shop.y).chain_}, ridge"
    names = {"OffsetTree ∘ Costing", default, "Always", "Always #2"}
    assert {entry.name for entry in board.entries} == names
    assert board.rows == board.held_out.rows == 100


def test_the_rows_that_value_the_winner_had_no_part_in_choosing_it(shop):
    trained, asked = [], []

    class Spy(Always):
        def fit(self, X, y):
            trained.append(set(X.index))
            return self

        def predict(self, X):
            asked.append(set(X.index))
            return super().predict(X)

    rd.compare([Spy(), Spy("b")], shop.X, shop.y, random_state=0)
    assert not any(rows & questions for rows, questions in zip(trained, asked, strict=True))
    assert len(asked[-1]) == 150
    assert not asked[-1] & set().union(*trained, *asked[:-1])


def test_the_best_of_many_useless_candidates_shows_no_lift():
    class Column(Always):
        def predict(self, X):
            return X[:, self.action]

    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(400, 100))
    y = rd.feedback(rng.integers(2, size=400), rng.normal(size=400), 0.5)
    top = rd.compare([Column(i) for i in range(100)], X, y, random_state=0).entries[0]
    assert top.lift.value > 1.96 / np.sqrt(300)  # Taken alone, it would pass for significant.
    assert not top.lift.significant


def test_memorised_noise_earns_no_lift():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 3))
    y = rd.feedback(rng.integers(3, size=1200), rng.random(1200) < 0.5, 1 / 3)
    memoriser = rd.PolicyLearner(estimator=DecisionTreeRegressor(), random_state=0).fit(X, y)
    assert memoriser.score(X, y) > 0.75
    held_out = rd.compare([memoriser], X, y, random_state=0).held_out
    assert held_out.interval[0] < 0.5 < held_out.interval[1]
    assert "not shown to differ from the logging policy" in held_out.verdict


@pytest.mark.parametrize(("lead", "winner"), [(0.02, "blend"), (0.2, "rival")])
def test_the_favourite_yields_only_to_clear_evidence(lead, winner):
    noise = np.resize([-1.0, 1.0], 1000)  # A standard error of 0.032.
    lift = Moments.of(lead + noise, np.ones(1000)).estimate(-2, 2)
    assert _pick(["rival", "blend"], "blend", lambda *_: lift)[0] == winner


@pytest.mark.slow
def test_no_candidates_means_the_portfolio(automatic, shop):
    assert rd.compare(None, shop.X, shop.y, random_state=0) == automatic.leaderboard_


@pytest.mark.slow
def test_text_json_and_picture(automatic, tmp_path):
    board = automatic.leaderboard_
    names = [entry.name for entry in board.entries]
    assert all(name in str(board) for name in names)
    plain = json.loads(json.dumps(board.to_dict(), allow_nan=False))
    assert plain["held_out"]["value"] == board.held_out.value
    pytest.importorskip("matplotlib")
    figure = board.plot(tmp_path / "board.png")
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == names
    assert (tmp_path / "board.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        ([], "no candidates"),
        ("OffsetTree", "a list"),
        ([3], "a candidate is"),
        (["Ofset"], "Ofset"),
    ],
)
def test_bad_candidates(shop, candidates, message):
    with pytest.raises(rd.InputError, match=message):
        rd.compare(candidates, shop.X, shop.y)


@pytest.mark.parametrize("is_log", [True, False])
def test_an_impossible_pair_is_named_and_skipped(shop, is_log):
    chain, y = ("PartialRegression", shop.y) if is_log else ("OneHot @ OutputCode", shop.best)
    candidates = {name: rd.Model(chain, name) for name in ("rules", "ridge")}
    with pytest.warns(rd.ReductionsWarning, match="'rules' is skipped: .* rules learn a choice"):
        assert rd.compare(candidates, shop.X, y).winner == "ridge"
    with pytest.raises(rd.ChainError, match="rules learn a choice"):
        rd.compare([candidates["rules"]], shop.X, y)


def test_a_learner_that_cannot_take_the_rewards_is_skipped_too(shop):
    y = rd.feedback(shop.y["action"], shop.y["reward"] * shop.X["spent"], 1 / 3)
    with pytest.warns(rd.ReductionsWarning, match="logistic' is skipped: .* only of two"):
        assert len(rd.compare(["logistic", "ridge"], shop.X, y).entries) == 1


@pytest.mark.parametrize("late", [0, 10])
def test_customers_by_months_hold_out_a_quarter(late):
    customer, month = np.divmod(np.arange(2000), 10)
    kept, rng = (customer >= late) | (month == 9), np.random.default_rng(0)
    y = rd.feedback(rng.integers(2, size=2000), rng.random(2000), 0.5, group=customer, time=month)
    board = rd.compare([Always(0)], np.zeros((kept.sum(), 1)), y[kept], random_state=0)
    assert board.held_out.groups == 50
    assert board.rows + board.held_out.rows == kept.sum()

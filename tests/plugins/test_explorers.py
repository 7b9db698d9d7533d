import numpy as np
import pytest
from attrs import frozen

import reductions as rd
from reductions.core import Query
from reductions.plugins.explorers import as_explorer
from reductions.registry import Registry
from reductions.testing import check

SCORES = np.array([[0.5, 0.25, -np.inf, 0.0]])


@pytest.mark.parametrize(
    ("explorer", "expected"),
    [
        (rd.EpsilonGreedy(0.3), [0.8, 0.1, 0, 0.1]),
        (rd.Softmax(0.25 / np.log(2)), [4 / 7, 2 / 7, 0, 1 / 7]),
        # After three rounds, γ is 2·√4.
        (rd.InverseGapWeighting(2), [0.55, 1 / 4, 0, 1 / 5]),
        (rd.InverseGapWeighting(4, exponent=0), [0.55, 1 / 4, 0, 1 / 5]),
        (rd.EpsilonGreedy(0, floor=0.2), [0.6, 0.2, 0, 0.2]),
        (rd.EpsilonGreedy(0.3, floor=0.05), [0.8, 0.1, 0, 0.1]),
        (rd.EpsilonGreedy(0), [1 - 0.02 / 3, 0.01 / 3, 0, 0.01 / 3]),
        (rd.Softmax(1e-9, floor=0.9), [1 / 3, 1 / 3, 0, 1 / 3]),
    ],
    ids=str,
)
@pytest.mark.parametrize("rows", [0, 1, 3])
def test_probabilities_follow_the_formula(explorer, expected, rows):
    played = explorer.probabilities(SCORES.repeat(rows, axis=0), rounds=3)
    np.testing.assert_allclose(played, np.tile(expected, (rows, 1)), rtol=1e-12)


@pytest.mark.parametrize("name", ["epsilon-greedy", "softmax", "inverse-gap", "squarecb"])
def test_tied_actions_are_equally_likely(name):
    [played] = as_explorer(name).probabilities([[1, 0, 1]], 100)
    assert played[0] == played[2] > played[1]


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize(
    ("row", "cause"),
    [([0, np.nan], "column 1: a score is nan"), ([np.inf, 0], "inf"), ([-np.inf] * 2, "no action")],
)
def test_bad_scores_are_refused_by_row(rows, row, cause):
    with pytest.raises(rd.RowError, match=f"row {rows - 1}.*{cause}"):
        rd.Softmax().probabilities(np.array([[0, 0], row][-rows:]), 0)


def test_bad_arguments_are_refused():
    for make, cause in [
        (lambda: rd.EpsilonGreedy(1.5), "epsilon must be"),
        (lambda: rd.Softmax(0), "temperature must be"),
        (lambda: rd.SquareCB(floor=-1), "floor must be"),
        (lambda: as_explorer("sofmax"), "did you mean 'softmax'"),
        (lambda: as_explorer(rd.Softmax), r"write Softmax\(\)"),
    ]:
        with pytest.raises(rd.InputError, match=cause):
            make()


@frozen
class IgnoresTheMask(rd.Explorer):
    def probabilities(self, scores, rounds):
        return np.full(scores.shape, 1 / scores.shape[1])


@frozen
class Contrary(rd.Explorer):
    def probabilities(self, scores, rounds):
        return rd.Softmax().probabilities(np.where(scores > -np.inf, -scores, scores), rounds)


@pytest.mark.parametrize(
    ("explorer", "law"),
    [
        (IgnoresTheMask(), "not allowed is played"),
        (rd.EpsilonGreedy(0, floor=0), "has no chance"),
        (Contrary(), "lower score"),
    ],
)
def test_the_kit_catches_a_faulty_explorer(explorer, law):
    with pytest.raises(AssertionError, match=law):
        check(explorer)


def test_a_plugin_registers_an_explorer():
    class Plugin:
        @rd.hookimpl
        def register_explorers(self):
            return {"contrary": Contrary()}

    registry = Registry()
    registry.load("mine", "mine", Plugin)
    assert dict(registry.explorers) == {"contrary": Contrary()}


def test_the_bound_is_all_but_met_by_the_worst_rewards():
    """Against the action ``best``, those are ``estimate + 2(1[best] − p)/(γp)``."""
    gamma, estimates = 1000, np.array([0.5, 0.2, 0.1])
    p = 1 / (3 + gamma * (0.5 - estimates))
    p[0] = 1 - p[1:].sum()
    rewards = estimates + 2 * (np.array([0, 1, 0]) - p) / (gamma * p)
    regret = rewards.max() - p @ rewards
    bound = 4 / gamma + gamma / 4 * p @ (estimates - rewards) ** 2
    report = rd.audit(
        rd.SquareCB(gamma),
        distribution={"x": "a", "rewards": [rewards]},
        oracle={"a": {"all": estimates.tolist()}},
    )
    assert report.worst_ratio == pytest.approx(regret / bound)
    assert 0.9999 < report.worst_ratio <= 1


@pytest.mark.slow
def test_the_audit_finds_the_bound_tight():
    assert rd.audit("SquareCB", k=3, effort=0.1).verdict == "survived, tight"


@pytest.mark.parametrize(
    "fault",
    [lambda gap: gap * 3, lambda gap: gap / 3, lambda gap: gap**2],
    ids=["too greedy", "too timid", "squared gaps"],
)
def test_the_audit_catches_a_fault_in_the_explorer_itself(fault, monkeypatch):
    right = rd.InverseGapWeighting._unfloored
    monkeypatch.setattr(
        rd.InverseGapWeighting,
        "_unfloored",
        lambda self, gaps, *rest: right(self, [*map(fault, gaps)], *rest),
    )
    assert rd.audit("SquareCB", k=3, effort=0.1).holds is False


@pytest.mark.slow
@pytest.mark.parametrize("link", [rd.SquareCB(3), rd.SquareCB(300, None), rd.SquareCB(50, 0.2)])
def test_the_bound_holds_with_other_settings(link):
    assert rd.audit(link, effort=0.2).holds


def test_a_base_learner_serves_the_reduction():
    [kind] = rd.SquareCB().sources
    problem = kind.from_sample(np.eye(2), k=2, rewards=np.array([[1.0, 0], [0, 0.5]]))
    played = rd.SquareCB(8)(rd.as_oracle("table")).train(problem, 0).predict(Query.of(np.eye(2)))
    np.testing.assert_allclose(played, [[9 / 10, 1 / 10], [1 / 6, 5 / 6]])

"""Faults that one size, usual values or one tolerance would hide, and false alarms."""

import numpy as np
import pytest
from attrs import evolve, frozen
from blind_faults import BLIND
from new_kinds import Abstain, AsCosts, ClassesAsLevels, NeverAbstains, Ordinal, Priced
from subtle_faults import FOR_THE_AUDIT, FOR_THE_KIT, filter_tree

import reductions as rd
from reductions import registry
from reductions.core import (
    Binary,
    Bound,
    ChainError,
    M,
    R,
    Reduction,
    Regression,
    minimum,
    psi_inverse,
    sqrt,
)
from reductions.plugins.learners import Table
from reductions.testing import check, checks_for


@pytest.mark.parametrize("fault", [name for name, (_, k) in FOR_THE_AUDIT.items() if k is None])
@pytest.mark.slow
def test_wide_values_show_it(fault):
    report = rd.audit(FOR_THE_AUDIT[fault][0], k=3, effort=0.3)
    assert report.holds is False
    assert report.witness.replay().claim.broken


@pytest.mark.parametrize("fault", ["the bye is lost", "false from 5", "wins counted in four bits"])
@pytest.mark.slow
def test_the_smallest_size_that_breaks_is_reported(fault):
    chain, k = FOR_THE_AUDIT[fault]
    report = rd.audit(chain, effort=0.1)
    assert (report.holds, report.k) == (False, k)


@pytest.mark.slow
def test_a_slightly_false_bound_shows_next_to_where_it_is_tight():
    """Confusing actions a and b costs 1/p_a + 1/p_b in place of 2k: here at most 1/0.95 of it."""
    report = rd.audit(BLIND["nearly uniform"], k=4)
    assert report.holds is False
    assert 1 < report.worst_ratio <= 0.95**-0.5


@pytest.mark.parametrize("fault", FOR_THE_KIT)
def test_a_law_shows_it(fault):
    link, law = FOR_THE_KIT[fault]
    with pytest.raises(AssertionError):
        next(run for name, run in checks_for(link).items() if law in name)()


@pytest.mark.parametrize(
    ("fault", "law"),
    [
        ("trimmed rejection", "treats_a_sample"),
        ("packed keys", "treats_a_sample"),
        ("stale scores", "answers_in_any_order"),
        ("unsorted runners-up", "answers_in_any_order"),
        ("first task's grid", "keeps_tasks_apart"),
        ("costs like rewards", "takes_whole_numbers"),
    ],
)
def test_a_law_shows_a_fault_that_was_written_blind(fault, law):
    [link] = (link for link in BLIND[fault].links if type(link).__module__ == "blind_faults")
    with pytest.raises(AssertionError):
        next(run for name, run in checks_for(link).items() if law in name)()


def test_the_report_states_what_was_searched_and_what_was_refused():
    report = rd.audit("ECOC(code='exhaustive', m=7)", effort=0.02)
    assert (report.holds, report.searched.sizes) == (True, [4])
    assert "not k = 2 to 3, 5 to 18" in str(report)
    wide = rd.audit("InversePropensity", k=3, effort=0.1)
    assert wide.searched.ranges["rewards"][0] < 0 < wide.searched.ranges["logging"][0] < 1e-4
    assert "rewards from -" in str(wide)


@pytest.mark.parametrize("huge", [1e10, 1e18])
def test_a_huge_cost_hides_no_small_regret(huge):
    swapped = filter_tree("Swaps", lambda costs: np.where(costs == 2, 6, costs))
    given = rd.Distribution("a", costs=[[5, 2, huge]])
    report = rd.audit(swapped, distribution=given, oracle="table")
    assert (report.holds, report.consistent, report.witness.regret) == (False, False, 3)
    assert rd.audit("FilterTree @ Costing", distribution=given).holds


def test_a_tiny_propensity_is_no_inconsistency():
    given = rd.Distribution("a", rewards=[[0, 1e-3]], logging=[[1 - 1e-9, 1e-9]])
    report = rd.audit("PartialRegression", distribution=given, oracle={"a": {"0": 0, "1": 0}})
    assert (report.holds, report.consistent, report.witness.regret) == (True, True, 1e-3)


def test_regression_assumes_that_logging_follows_the_features():
    given = rd.Distribution(
        "ab",
        rewards=[[1, 0.9], [0.1, 0]],
        logging=[[0.1, 0.9], [0.9, 0.1]],
        features={"a": [0], "b": [0]},
    )
    report = rd.audit("PartialRegression", distribution=given, oracle="table")
    assert (report.holds, report.witness.regret) == (None, pytest.approx(0.1))
    assert "logging depends on the features alone" in report.witness.unmet[0]
    assert rd.audit("PartialRegression(weighted=True)", distribution=given, effort=0.05).holds


def thresholded(regret, assumes=()):
    @frozen
    class Thresholded(Reduction[Binary, Regression]):
        def encode(self, problem, seed):
            return problem.recast(Regression, target=problem.label * 1.0)

        def decode(self, answers):
            return (answers.at(0) > 0.5).astype(int)

        def bound(self, problem):
            return Bound(regret=regret, assumes=assumes)

    return Thresholded()


# A wrong answer at margin g loses g, and takes a squared error of at least g²/4.
@pytest.mark.parametrize(
    ("link", "holds"),
    [
        (thresholded(8 * R, rd.Hypothesis.margin(0.5)), True),
        (thresholded(6 * R, rd.Hypothesis.margin(0.5)), False),
        (thresholded(8 * R), False),
        (thresholded(R, rd.Hypothesis("never", lambda problem: False)), None),
        (thresholded(minimum(2 * sqrt(M * R), M)), True),
        (thresholded(M * psi_inverse(lambda g: g**2 / 4, R / M)), True),
        (thresholded(2 * M ** (1 / 3) * R ** (2 / 3)), False),
    ],
)
@pytest.mark.slow
def test_formulas_and_hypotheses_are_tested(link, holds):
    assert rd.audit(link, effort=0.08 if holds else 0.4).holds is holds


@pytest.mark.parametrize("link", [NeverAbstains(), Priced()], ids=str)
def test_a_violation_with_an_extra_answer_is_not_lost(link):
    report = rd.audit(link, k=3, effort=0.1)
    assert (report.holds, report.witness.replay().claim.broken) == (False, True)


def test_a_discrete_kind_built_on_pointwise_raises_no_alarm():
    report = rd.audit(ClassesAsLevels(), effort=0.05)
    assert (report.verdict, report.searched.exhaustive) == ("survived, tight", True)


def test_a_kind_gets_back_its_integers_and_its_parameter():
    problem = Abstain.from_distribution(rd.Distribution("ab", k=3, label=[2, 0], price=0.4))
    assert (problem.label.dtype.kind, problem.price) == ("i", 0.4)
    with pytest.raises(rd.RowError, match=r"row 1: label is 0\.5"):
        Abstain.from_distribution(rd.Distribution("ab", k=3, label=[2, 0.5]))


def test_each_k_of_a_chain_is_named():
    found = rd.explain(AsCosts() @ rd.FilterTree() @ rd.Costing(), k=3)
    assert (str(found.bound), found.bound(1)) == ("reg ≤ (k₂−1)·r", 3)
    assert "where k₂ = 4" in found.bound.legend()[0]


def test_a_printed_number_is_a_worst_case():
    # With rewards in [0, 1] and propensity ½, a doubly robust gap in cost can reach 2.
    assert rd.explain("DoublyRobust @ FilterTree @ Costing", k=2).bound(1) == 2
    assert "Z" in registry.explain("SECOC @ Costing").to_dict()["bound_at_k"]


def test_a_learner_may_serve_only_a_plugin_s_kind(monkeypatch):
    def learner(change):
        class OnlyOrdinal(Table):
            def train(self, problem, seed):
                if not isinstance(problem, Ordinal):
                    raise ChainError("ordinal problems only")
                return Table().train(change(problem), seed)

        return OnlyOrdinal()

    monkeypatch.setitem(registry.installed().kinds._claims, "ordinal", [("tests", Ordinal)])
    check(learner(lambda problem: problem))
    with pytest.raises(AssertionError, match="no better than a constant on ordinal"):
        check(learner(lambda problem: evolve(problem, level=0 * problem.level)))

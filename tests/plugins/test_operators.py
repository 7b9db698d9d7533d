"""An operator over a match is a reduction like any other."""

import numpy as np
import pytest

import reductions as rd
from reductions.core import BestOracle, CostSensitive, Multiclass, PartialLabel
from reductions.core.trace import Trace
from reductions.testing import check


def induced(chain, problem):
    calls = Trace.of_training(chain, problem, BestOracle(), 0).stages[-1]
    return [{name: c.tolist() for name, c in call.problem.columns.items()} for call in calls]


def test_the_offset_tree_is_the_knockout_of_binary_offset():
    log = PartialLabel.from_distribution(PartialLabel.typical(5))
    assert isinstance(rd.OffsetTree(), rd.Knockout)
    assert induced(rd.Knockout(rd.BinaryOffset()), log) == induced(rd.OffsetTree(), log)


def test_classes_climb_the_filter_tree_as_their_costs_would():
    label = np.random.default_rng(0).integers(7, size=60)
    classes = Multiclass.from_sample(np.arange(60)[:, None] % 9, k=7, label=label)
    costs = classes.viewed_as(CostSensitive)
    assert induced(rd.FilterTree(), classes) == induced(rd.FilterTree(), costs)


@pytest.mark.parametrize(
    ("text", "bound"),
    [
        ("RoundRobin(BinaryOffset) ∘ Costing", "reg ≤ k(k−1)·r/2"),
        ("Knockout(BinaryOffset(offset=0.25), tree='ladder')", "reg ≤ (k−1)·Δ·r"),
        ("Knockout(HingeLoss)", "reg ≤ depth·r"),
        ("Knockout(CostRegression)", "reg ≤ √(4(k−1)²·r)"),
    ],
)
def test_text_and_bound(text, bound):
    assert (str(rd.chain(text)), str(rd.explain(text, 5).bound)) == (text, bound)


@pytest.mark.parametrize("match", ["BinaryOffset @ Costing", "OutputCode", "ECOC([[0, 1, 1]])"])
def test_what_is_no_match_is_refused(match):
    with pytest.raises(rd.ChainError, match="match"):
        rd.Knockout(match)


def test_a_match_that_decodes_is_saved_and_loaded(tmp_path):
    costs = [[3, 1, 2], [2, 5, 0]]
    model = rd.CostSensitiveClassifier("Knockout(CostRegression)", "table").fit([[0], [1]], costs)
    rd.save(model, tmp_path / "model")
    assert rd.load(tmp_path / "model").predict([[0], [1]]).tolist() == [1, 2]


@pytest.mark.slow
@pytest.mark.parametrize("text", ["Knockout(BinaryOffset('mean'))", "Knockout(HingeLoss)"])
def test_the_laws(text):
    check(rd.chain(text))

import json

import numpy as np
import pytest
from faults import FAULTS, scaled
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

import reductions as rd

TIGHT = ["OffsetTree ∘ Costing", "Costing ∘ AllPairs", "PartialRegression"]


@pytest.mark.parametrize(
    ("chain", "k"),
    [*((chain, k) for chain in TIGHT for k in (4, 5)), ("OneHot ∘ OutputCode('hadamard')", 4)],
)
@pytest.mark.slow
def test_the_search_finds_that_a_tight_bound_is_tight(chain, k):
    report = rd.audit(chain, k=k, effort=0.4)
    assert (report.holds, report.consistent, report.verdict) == (True, True, "survived, tight")
    assert 0.99 <= report.worst_ratio <= 1
    assert "prove" not in str(report)


@pytest.mark.parametrize(
    ("chain", "consistent"),
    [
        ("OneAgainstAll", False),
        ("PlainTree", False),
        ("ECOC", False),
        ("WeightedAllPairs ∘ Costing", False),
        ("FilterTree ∘ Costing", True),
        ("CostGapAllPairs ∘ Costing", True),
    ],
)
@pytest.mark.slow
def test_the_search_finds_inconsistency_by_itself(chain, consistent):
    report = rd.audit(chain, k=5, effort=0.4)
    assert report.consistent is consistent
    assert report.holds is (None if chain == "PlainTree" else True)
    if not consistent:
        assert report.inconsistency.oracle_regret == pytest.approx(0, abs=1e-12)
        assert report.inconsistency.regret > 0


FOUND = [
    each.chain
    for source in ("partial-label", "weighted-multiclass", "multiclass")
    for goal in ("binary", "regression")
    for each in rd.find_chains(source, goal, 3, max_links=4)
]


@pytest.mark.parametrize("chain", FOUND[::5], ids=str)
@pytest.mark.slow
def test_a_sample_of_all_chains_survives(chain):
    assert rd.audit(chain, k=3, effort=0.1).holds is not False


@pytest.mark.parametrize("part", ["regret", "mass"])
@pytest.mark.slow
def test_a_bound_that_is_twice_too_large_is_called_slack(part):
    report = rd.audit(scaled(rd.OffsetTree, part, 2)() @ rd.Costing(), 4, effort=0.1)
    assert (report.verdict, report.worst_ratio) == ("survived, with slack", pytest.approx(0.5))


def test_no_bound_is_not_a_pass():
    report = rd.audit("ImportanceWeighting ∘ Costing ∘ PlainTree", 4, effort=0.05)
    assert (report.holds, report.worst_ratio, report.verdict) == (None, None, "no bound")


@pytest.mark.slow
def test_the_report_says_whether_the_search_was_exhaustive():
    small, large = (rd.audit("OffsetTree ∘ Costing", k, effort=0.1) for k in (3, 40))
    assert small.searched.exhaustive
    assert not large.searched.exhaustive
    assert "a bounded search" in str(large)


def test_a_seed_repeats_the_search():
    first, second = (rd.audit("PartialRegression", 3, seed=5, effort=0.05) for _ in range(2))
    assert first.to_dict() == second.to_dict()


@pytest.mark.parametrize("fault", ["no filtering", "regression less 10%", "code cut, not padded"])
def test_a_witness_is_saved_and_replayed(fault, tmp_path):
    chain, k, _ = FAULTS[fault]
    witness = rd.audit(chain, k).witness
    witness.save(tmp_path / "w.json")
    assert json.loads((tmp_path / "w.json").read_bytes())["format"] == 1
    assert str(rd.Witness.load(tmp_path / "w.json", chain)) == str(witness)


def test_a_witness_can_be_replayed_against_the_mended_chain():
    witness = rd.audit(*FAULTS["no filtering"][:2]).witness
    assert witness.claim.broken
    assert not witness.replay("OffsetTree ∘ Costing").claim.broken


def test_a_witness_of_format_1_still_opens(tmp_path):
    (tmp_path / "w.json").write_text(
        """{"format": 1, "chain": "AllPairs", "source": "multiclass", "seed": 0,
        "distribution": {"x": ["a"], "mass": [1.0], "k": 3, "label": [1.0]},
        "answers": [{"a": {"0|1": 0, "0|2": 1, "1|2": 0}}]}"""
    )
    witness = rd.Witness.load(tmp_path / "w.json")
    assert (witness.regret, witness.oracle_regret, witness.predictions) == (1, 0.5, {"a": 0})


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format": 2}', "format 2"), ('{"format": 1', "not a saved"), ("[]", "not a saved")],
)
def test_a_file_that_is_no_witness(text, message, tmp_path):
    (tmp_path / "w.json").write_text(text)
    with pytest.raises(rd.InputError, match=message):
        rd.Witness.load(tmp_path / "w.json")


OWN = rd.Distribution("ab", rewards=[[1, 0], [0.25, 0.75]], features={"a": [0], "b": [1]})


@pytest.mark.parametrize(
    ("oracle", "regret"),
    [
        ({"a": {"0|1": 1}, "b": {"0|1": 1}}, 0.5),
        (LogisticRegression(C=100), 0),
        (DummyClassifier(), 0.25),
        (LogisticRegression().fit([[0], [1]], [1, 0]), 0.75),
    ],
)
def test_the_callers_own_distribution_and_oracle(oracle, regret):
    report = rd.audit("OffsetTree ∘ Costing", distribution=OWN, oracle=oracle)
    assert report.holds
    assert report.witness.regret == pytest.approx(regret)
    assert report.witness.replay().regret == pytest.approx(regret)


def test_a_fitted_policy_is_audited_as_it_stands():
    backwards = rd.feedback([1, 0, 0, 1], [1, 0, 1, 0], 0.5)
    policy = rd.PolicyLearner("OffsetTree ∘ Costing", "table").fit([[0], [0], [1], [1]], backwards)
    assert rd.audit(policy, distribution=OWN).witness.regret == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"oracle": "table"}, "give the distribution"),
        ({"distribution": OWN, "k": 3}, "k is 3"),
        (
            {"distribution": OWN, "oracle": {"a": {"0|1": 0}}},
            "no answer for task '0.1' in context 'b'",
        ),
        ({"distribution": OWN, "oracle": {"a": {"0|1": 2}}}, "out of range"),
        ({"distribution": {"x": "ab", "rewards": [0, 1]}}, "a list of k numbers"),
        ({"source": "multiclass"}, "takes partial-label"),
        ({"effort": 0}, "effort"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(rd.InputError, match=message):
        rd.audit("OffsetTree ∘ Costing", **arguments)


@pytest.mark.parametrize("k", [2, 3, 4, 7])
def test_the_lower_bound_is_met_by_the_offset_tree(k):
    found = rd.lower_bound("OffsetTree ∘ Costing", k)
    assert found.witness.regret == pytest.approx((k - 1) / k)
    assert found.ratio == pytest.approx(k - 1)


def test_the_lower_bound_does_not_bind_every_chain_under_pooling():
    found = rd.lower_bound("ImportanceWeighting ∘ Costing ∘ FilterTree ∘ Costing", 4)
    assert (found.ratio, found.any_oracle_ratio) == pytest.approx((1.5, 2))
    with pytest.raises(rd.ChainError, match="partial labels to binary"):
        rd.lower_bound("PartialRegression")


@pytest.mark.slow
def test_the_picture_draws_every_point_under_the_curve(tmp_path):
    figure = rd.audit("PartialRegression", 4, effort=0.1).plot(tmp_path / "audit.png")
    (axes,) = figure.axes
    r, curve = axes.lines[0].get_data()
    np.testing.assert_allclose(curve, np.sqrt(8 * r))
    r, regret = axes.collections[-1].get_offsets().T
    assert len(r) > 50
    assert (regret <= np.sqrt(8 * r) + 1e-4).all()
    assert (tmp_path / "audit.png").read_bytes().startswith(b"\x89PNG")


def test_rounding_in_large_targets_is_no_violation():
    large = rd.Distribution("aab", vector=np.random.default_rng(0).random((3, 4)) * 1e12)
    assert rd.audit("OutputCode('hadamard')", distribution=large, effort=0.05).holds

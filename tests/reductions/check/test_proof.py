"""Constants come from the papers, or are worked out beside the test."""

import json
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from attrs import evolve, frozen
from click.testing import CliRunner
from faults import DoesNotFilter, IgnoresPropensities, scaled
from new_kinds import AsCosts, CountThresholds
from subtle_faults import FOR_THE_AUDIT, FOR_THE_KIT

import reductions as rd
from reductions.check.proof import conjecture, hypotheses, proving
from reductions.check.proof.checking import is_semidefinite
from reductions.cli import main
from reductions.core import Bound


@pytest.fixture
def certificate_only(monkeypatch):
    """Leaves out the kit's laws and most of the audit, which other tests cover."""
    monkeypatch.setattr(hypotheses, "TABLE_LAWS", ())
    monkeypatch.setattr(proving, "_AUDIT_EFFORT", 0.001)


@frozen
class Undeclared(rd.AllPairs):
    def bound(self, problem):
        return Bound()


@pytest.mark.usefixtures("certificate_only")
@pytest.mark.parametrize(
    ("chain", "k", "constant"),
    [
        ("OffsetTree ∘ Costing", 5, 4),
        ("ImportanceWeighting ∘ Costing ∘ AllPairs", 3, 6),
        ("CostGapAllPairs ∘ Costing", 4, 4),
        ("InversePropensity ∘ FilterTree ∘ Costing", 4, 6),
        ("ImportanceWeighting ∘ Costing", 3, 3),  # A multiclass oracle; all rewards 1 weigh k.
        ("PartialRegression", 7, 14),
        ("OutputCode", 5, 5),
        ("OutputCode('hadamard')", 5, 1),
        ("OneHot ∘ OutputCode('hadamard')", 4, Fraction(3, 2)),  # 2·(3 learned rows)/4
        ("OutputCode([[1, 1], [1, 0]])", 2, pytest.approx(3 + 5**0.5, rel=1e-10)),  # 2/σ_min²
        (Undeclared(), 4, 3),
        (CountThresholds(), 4, 3),
        (AsCosts() @ rd.CostRegression(), 3, 8),
    ],
    ids=str,
)
@pytest.mark.slow
def test_the_constant_is_found(chain, k, constant):
    proof = rd.prove(chain, k)
    assert (proof.proved, type(proof.constant)) == (True, Fraction)
    assert constant == proof.constant
    assert proof.improves is str(chain).startswith("Inverse")


@pytest.mark.usefixtures("certificate_only")
def test_inconsistency_comes_with_a_witness():
    proof = rd.prove("PlainTree", 3)
    assert (proof.proved, proof.verdict, proof.constant) == (False, "inconsistent", None)
    assert proof.witness.oracle_regret < 1e-12 < proof.witness.replay().regret


@pytest.mark.usefixtures("certificate_only")
@pytest.mark.parametrize(
    ("chain", "k", "bound"),
    [
        ("AllPairs ∘ HingeLoss", 3, "reg ≤ 2·r"),
        ("AllPairs ∘ LogisticLoss", 3, "reg ≤ √(8·r)"),
        ("Probing(thresholds=8) ∘ Costing", None, "reg ≤ r + 1/256"),  # 1/(4T²)
        ("Quanting(q=0.75, thresholds=4)", None, "reg ≤ 3·r/4 + 1/8"),  # max(q, 1−q), 1/(2T)
        ("LabelTree", 3, "reg ≤ 3·r"),  # A regression a label, whose estimates are clipped.
        ("ECOC", 4, "error ≤ 3·err"),  # 3 bits, at distance 2
        ("DoublyRobust ∘ FilterTree", 2, "reg ≤ 2·r"),
        ("ProbabilityTree", 3, "reg ≤ √(16·r)"),
        ("PartialRegression(single=True)", 2, "reg ≤ √(4·r)"),
    ],
)
@pytest.mark.slow
def test_link_by_link(chain, k, bound):
    proof = rd.prove(chain, k)
    assert (proof.proved, str(proof.bound)) == (True, bound)


@pytest.mark.usefixtures("certificate_only")
@pytest.mark.parametrize(
    ("chain", "reason"),
    [
        ("SmoothedOffsetTree", "2^15 oracles"),
        ("OffsetTree(offset='mean') ∘ Costing", "varies with the data"),
        ("ECOC(code='random')", "varies with the data or the seed"),
    ],
)
def test_out_of_reach_says_why(chain, reason, tmp_path):
    proof = rd.prove(chain, 4)
    assert (proof.proved, proof.constant) == (None, None)
    assert reason in str(proof).replace("\n" + " " * 15, " ")
    with pytest.raises(rd.InputError, match="no certificate"):
        proof.save(tmp_path / "proof.json")


@pytest.mark.usefixtures("certificate_only")
@pytest.mark.parametrize(
    "chain",
    [
        DoesNotFilter() @ rd.Costing(),
        scaled(rd.OffsetTree, factor=0.999)() @ rd.Costing(),
        scaled(rd.PartialRegression, factor=0.999)(),
        scaled(rd.OutputCode, factor=0.999)("hadamard"),
    ],
    ids=str,
)
@pytest.mark.slow
def test_a_false_bound_is_refuted_however_narrowly(chain):
    proof = rd.prove(chain, 4)
    assert (proof.proved, proof.witness.replay().claim.broken) == (False, True)


@pytest.mark.parametrize(
    "chain",
    [
        FOR_THE_AUDIT["close costs tied"][0],
        FOR_THE_KIT["wrong on samples"][0],
        FOR_THE_KIT["questions sorted"][0],
        IgnoresPropensities() @ rd.Costing(),
    ],
    ids=str,
)
@pytest.mark.slow
def test_what_is_right_only_at_the_corners_is_not_proved(chain):
    assert not rd.prove(chain, 3).proved


@pytest.mark.usefixtures("certificate_only")
def test_a_changed_certificate_fails(tmp_path):
    rd.prove("AllPairs", 3).save(path := tmp_path / "proof.json")
    assert rd.verify(path).proved
    honest = json.loads(path.read_bytes())
    halved = json.loads(json.dumps(honest["multipliers"]).replace('"1"', '"1/2"'))
    lower = str(Fraction(honest["constant"]) - Fraction(1, 10**30))
    changes = [{"multipliers": halved}, {"multipliers": {}}, {"constant": lower}, {"k": 4}]
    for change in [*changes, {"k": -7}, {"k": 1}, {"bound": "reg ≤ r"}]:
        path.write_text(json.dumps(honest | change))
        assert rd.verify(path).verdict == "invalid"
    for change in [{"format": 3}, {"constant": "1e999999999"}, {"constant": "1/0"}, {"k": "3"}]:
        path.write_text(json.dumps(honest | change))
        with pytest.raises(rd.InputError, match=r"format 3|not a certificate"):
            rd.verify(path)


@pytest.mark.usefixtures("certificate_only")
def test_a_changed_link_fails(tmp_path, monkeypatch):
    rd.prove("FilterTree ∘ Costing", 3).save(path := tmp_path / "proof.json")
    assert not rd.verify(path, FOR_THE_AUDIT["close costs tied"][0]).proved
    assert not rd.verify(path, "FilterTree(tree=(0, (1, 2))) ∘ Costing").proved
    honest = rd.Costing.encode
    monkeypatch.setattr(
        rd.Costing, "encode", lambda s, p, n: honest(s, evolve(p, weight=p.weight / 2), n)
    )
    assert rd.verify(path).proved is False


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ([[1, 1], [1, 1]], True),
        ([[0, 1], [1, 5]], False),
        ([[0, 0], [0, 2]], True),
        ([[1, 2], [2, 3]], False),
    ],
)
def test_semidefiniteness(matrix, expected):
    assert is_semidefinite(np.array(matrix, dtype=object) * Fraction(1)) is expected


@pytest.mark.parametrize(
    ("constants", "formula"),
    [
        ({2: 1, 3: 2, 4: 3}, "k−1"),
        ({2: 2, 3: 6, 4: 12, 5: None}, "k(k−1)"),
        ({2: 1, 3: 2, 4: 2, 5: 3}, "⌈log₂k⌉"),
        ({2: 1, 3: 1, 4: 1}, "1"),
        ({2: 5, 3: 7, 4: 9, 5: 11}, "2(k−1) + 3"),
        ({2: 1, 3: 2}, None),
        ({2: 1, 3: 7, 4: 2, 5: 9}, None),
    ],
)
def test_conjectures(constants, formula):
    assert conjecture(constants) == formula


@pytest.mark.slow
def test_a_proof_says_where_it_beats_the_composed_bound(certificate_only):
    text = str(rd.prove("InversePropensity ∘ FilterTree ∘ Costing", 4))
    assert "that is reg ≤ 8·r\nCertified   reg ≤ 6·r" in text
    assert "with a better constant than declared" in text
    assert "better constant" not in str(rd.prove("OffsetTree ∘ Costing", 4))


IDEA = """
import attrs, reductions as rd
from reductions.core import Bound, R

@attrs.frozen
class Idea(rd.AllPairs):
    claim: int = 2
    def bound(self, problem):
        return Bound(regret=R, mass=self.claim)
"""


@pytest.mark.slow
@pytest.mark.usefixtures("certificate_only")
def test_the_shell_on_a_file_that_is_not_installed(tmp_path, monkeypatch):
    def run(*arguments):
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "my idea.py").write_text(IDEA)
    swept = run("prove", "Costing @ my idea.py:Idea(claim=2)", "-k", "2-4", "--save", "p.json")
    assert (swept.exit_code, swept.stdout.count("refuted")) == (1, 1)
    assert "Conjecture, not proved for any other k: reg ≤ c·r with c = k−1" in swept.stdout
    assert run("prove", "--verify", "p-k3.json", "Costing @ my idea.py:Idea").exit_code == 0
    assert run("prove", "--verify", "p-k4.json", "Costing @ my idea.py:Idea").exit_code == 1
    assert run("audit", "my idea.py:Idea", "-k", "4").exit_code == 1
    assert run("explain", "AllPairs", "--latex").stdout == "\\mathrm{reg} \\le (k-1)\\,r\n"
    assert "did you mean 'Idea'" in run("audit", "my idea.py:idea").stderr
    assert run("prove", "AllPairs", "-k", "5-2").exit_code == 2
    # A saved file never gets to name code to run.
    saved = json.loads((tmp_path / "p-k3.json").read_bytes()) | {"chain": "my idea.py:Idea"}
    (tmp_path / "p.json").write_text(json.dumps(saved))
    assert "cannot read the chain" in run("prove", "--verify", "p.json").stderr
    (tmp_path / "my idea.py").write_text("\n1 / 0")
    assert "line 2: ZeroDivisionError" in run("prove", "my idea.py:Idea").stderr


@pytest.mark.slow
@pytest.mark.usefixtures("certificate_only")
def test_verifying_needs_no_solver(tmp_path):
    rd.prove("AllPairs", 3).save(tmp_path / "p.json")
    script = "import sys, reductions as rd; sys.modules['scipy'] = None; "
    script += "assert rd.verify('p.json').proved"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)

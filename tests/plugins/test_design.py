"""Designed codes and tournaments, against independent calculations."""

from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from attrs import asdict, evolve
from click.testing import CliRunner
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_flow

import reductions as rd
from reductions.cli import main
from reductions.core import BestOracle, Multiclass, Oracle
from reductions.plugins.design.tournament_search import tournaments
from reductions.registry import Proposal, installed
from reductions.testing import check

slow = pytest.mark.slow
STEPS = abs(np.arange(8)[:, None] - np.arange(8)) / 7
SETS = np.transpose([*product((0, 1), repeat=5)][1:])
TRIAGE = pd.DataFrame(
    {"home": [0, 4, 20], "ward": [2, 0, 6], "surgery": [9, 7, 0], "scan": [1, 1, 2]},
    ["well", "ill", "urgent"],
)


def pairwise(table, link):
    """By the formula, with each vector taken relative to the first class."""
    g = np.array(link.targets)[:, 1:] - np.array(link.targets)[:, :1]
    G = g.T * link.shares @ g / sum(link.shares)
    d = np.array([(a - b)[1:] - (a - b)[0] for a, b in combinations(np.transpose(table), 2)])
    solved = d @ np.linalg.pinv(G, 1e-12)
    assert solved @ G == pytest.approx(d, abs=1e-7 * abs(d).max())
    return (solved * d).sum(axis=1).max()


@pytest.mark.parametrize(
    ("table", "constant", "regressions"),
    [
        pytest.param(STEPS, 4, 7, marks=slow),
        pytest.param(STEPS**2, 4, 1, marks=slow),
        pytest.param(1 - np.eye(4), 6, 3, marks=slow),
        pytest.param(1 - np.eye(6), Fraction(20, 3), 10, marks=slow),
        pytest.param(np.c_[1 - np.eye(8), np.full(8, 0.3)], 7, 7, marks=slow),
        # An answer is a set of classes. Two sets that split all five differ by ±1 in each class.
        pytest.param(1 - SETS + SETS.sum(axis=0) / 5, 16, 10, marks=slow),
    ],
)
def test_known_constants_are_reached_from_both_sides(table, constant, regressions):
    found = rd.design(table, "regression")
    assert (found.constant, found.subproblems) == (constant, regressions)
    assert 0.99 * constant <= found.lower <= constant
    assert found.proof.proved
    assert found.proof.constant <= constant


@pytest.mark.parametrize(
    ("shape", "rank", "scale"), [((4, 3), 3, 1e6), pytest.param((7, 5), 2, 1e-5, marks=slow)]
)
def test_a_code_has_the_constant_that_the_formula_gives(shape, rank, scale):
    rng = np.random.default_rng(rank)
    table = scale * rng.random((shape[0], rank)) @ rng.normal(size=(rank, shape[1]))
    link, lower = rd.DesignedCode(table=table).designed()
    assert link.constant == pytest.approx(pairwise(table, link))
    assert lower <= link.constant <= 1.01 * lower
    subsets = [*product((0, 1), repeat=len(table))]
    for shares in rng.dirichlet(np.full(len(subsets), 0.5), 20):
        assert pairwise(table, evolve(link, targets=subsets, shares=shares)) >= lower


@slow
@pytest.mark.parametrize("unit", [1e-12, 1e9])
def test_the_unit_of_the_losses_only_scales_the_certificate(unit):
    table = np.random.default_rng(2).random((3, 5)) + np.eye(3, 5)
    plain, scaled = (rd.design(each * table, "regression").proof.constant for each in (1, unit))
    assert float(scaled) / unit**2 == pytest.approx(float(plain), rel=0.01)


@pytest.mark.parametrize("learner", ["table", "logistic"])
def test_a_code_answers_in_the_tables_own_words(learner, tmp_path):
    # The third context is unsure, so a scan costs least: 1.5, against 3 on the ward.
    X = np.eye(3).repeat(
        200, axis=0
    )  # Enough that a penalty leaves "urgent" under 5% in the first.
    y = ["well"] * 200 + ["urgent"] * 300 + ["ill"] * 100
    targets = [[0, 0.5, 1], [0, 1, 0]]
    names = {"classes": TRIAGE.index, "answers": TRIAGE.columns}
    link = rd.DesignedCode(table=TRIAGE, targets=targets, shares=(3, 1), **names)
    for model in (
        rd.Model(link, learner),
        rd.CostSensitiveClassifier(link, learner, cost_table=TRIAGE),
    ):
        rd.save(model.fit(X, y), tmp_path / "m")
        model = rd.load(tmp_path / "m")
        assert model.predict(np.eye(3)).tolist() == ["home", "surgery", "scan"]
        assert model.predict(np.eye(3)[2:], allowed=[["home", "ward"]]).tolist() == ["ward"]
        assert model.score(X, y) == pytest.approx(-0.5)
    with pytest.raises(rd.InputError, match="another table"):
        rd.CostSensitiveClassifier(link, cost_table=2 * TRIAGE).fit(X, y)


@pytest.mark.parametrize("chain", ["DesignedCode", "CostRegression"])
def test_the_further_answers_of_an_array_go_by_their_numbers(chain):
    model = rd.CostSensitiveClassifier(chain, "table", cost_table=[[0, 1, 0.3], [1, 0, 0.3]])
    assert model.fit([[0], [1], [1], [2]], [*"aabb"]).predict([[0], [1], [2]]).tolist() == [0, 2, 1]


def test_an_estimator_asks_for_a_code_by_name():
    model = rd.CostSensitiveClassifier("DesignedCode", "table", cost_table=STEPS)
    assert model.fit(np.zeros((9, 1)), [*range(8), 7]).predict([[0]]).tolist() == [4]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TRIAGE.replace(6, np.nan), "row 2, column 'ward'.* known and finite"),
        (TRIAGE.replace(6, np.inf), "known and finite"),
        (np.ma.masked_equal(TRIAGE, 6), "row 2, column 1.* known and finite"),
        (1 - np.eye(33), "at most 32 classes"),
        (np.broadcast_to(0, (50_000, 50_000)), "at most 32 classes"),
        ([[0, 1]], "at least two"),
        (TRIAGE * 1e200, "use a unit"),
        (TRIAGE * 1e-200, "use a unit"),
        (TRIAGE.to_dict(), "not a dict"),
        ([[0, 1], [3, 4]], "nothing to learn"),
        (TRIAGE.set_axis(["a", "a", "b"]), "distinct names"),
    ],
)
def test_bad_tables_are_refused(table, message):
    with pytest.raises(rd.InputError, match=message):
        rd.design(table, "regression")


def test_targets_that_miss_part_of_the_loss_are_refused():
    with pytest.raises(rd.InputError, match="do not determine"):
        rd.DesignedCode(table=TRIAGE, targets=[[0, 0.5, 1]])


@pytest.fixture(scope="module")
def five():
    return [*tournaments(5, Fraction(8, 3), 1500, str)][-1]


class Coin(Oracle):
    def __init__(self):
        self.rng, self.games = np.random.default_rng(0), []

    def train(self, problem, seed):
        lookup = BestOracle().train(problem, seed)
        lookup.table[:] = self.rng.integers(2, size=lookup.table.shape)
        self.games.append((problem, lookup.predict(problem.query)))
        return lookup


@pytest.mark.parametrize("k", [4, 5])
def test_the_defeats_carry_a_flow_from_every_class_to_the_winner(five, k):
    context, label = np.indices((60, k)).reshape(2, -1)
    problem = Multiclass.from_sample(context[:, None], k=k, label=label)
    winners = evolve(five, k=k)(coin := Coin()).train(problem, 0).predict(problem.query)
    defeats = np.zeros((60, k, k), dtype=np.int32)
    for games, answers in coin.games:
        lost, won = games.rows[answers != games.label], games.rows[answers == games.label]
        defeats[context[lost], label[lost], label[won]] += games.weight[::2].astype(int)
    assert (defeats.sum(axis=1) + defeats.sum(axis=2)).max() <= 5
    for row in np.flatnonzero(winners != label):
        assert (
            maximum_flow(csr_array(defeats[context[row]]), label[row], winners[row]).flow_value >= 2
        )


def test_a_strategy_that_breaks_the_rules_is_refused(five):
    assert rd.chain(str(five)) == five
    for change in {"games": 4}, {"m": 3}, {"k": 6}, {"moves": five.moves[:-10]}, {"moves": "zz"}:
        with pytest.raises(rd.InputError, match="not valid"):
            evolve(five, **change)


@slow
def test_designed_links_obey_the_laws(five):
    check(five)
    check(rd.DesignedCode(table=TRIAGE.T).designed()[0])
    check(rd.TableCosts(table=TRIAGE.T))


@slow
@pytest.mark.parametrize(("k", "constant"), [(5, "5/2"), (6, "8/3"), (9, "3"), (16, "7/2")])
def test_tournaments_are_certified_without_the_search(k, constant, tmp_path):
    found = rd.design("multiclass", "binary", k, budget=30_000)
    assert found.lower <= found.constant == Fraction(constant)
    assert rd.audit(found.chain, effort=0.2).holds
    found.proof.save(tmp_path / "proof.json")
    assert rd.verify(tmp_path / "proof.json").constant == Fraction(constant)


@slow
def test_a_tournament_is_not_certified_on_its_word(five, monkeypatch):
    class Boastful(rd.DesignedTournament):
        def bound(self, problem):
            return evolve(super().bound(problem), mass=4)

    assert not rd.prove(Boastful(**asdict(five))).proved
    assert rd.prove(rd.Tournament(4), k=9).constant == Fraction(7, 2)
    ranking = rd.DesignedTournament.scores
    monkeypatch.setattr(rd.DesignedTournament, "scores", lambda *given: -ranking(*given))
    assert rd.prove(five).certificate is None


@slow
def test_other_pairs_get_the_best_registered_chain():
    assert rd.design("partial-label", "weighted-binary", 3).constant == 2
    table = 1e5 * np.random.default_rng(0).random((14, 14))  # It has too many oracles to try.
    assert rd.design(table, "binary").constant <= 13 * np.ptp(table, axis=1).max() * (1 + 1e-9)
    with pytest.raises(rd.ChainError, match="no chain"):
        rd.design("logistic", "ordinal")


@slow
def test_a_plugins_proposal_is_not_believed(monkeypatch):
    class Boastful(rd.OrdinalThresholds):
        def bound(self, problem):
            return evolve(super().bound(problem), mass=1)

    def designer(request):
        return [Proposal(Boastful()), Proposal(rd.OrdinalThresholds(), constant=Fraction(1))]

    monkeypatch.setattr(installed(), "designers", {"mine": designer})
    found = rd.design("ordinal", "binary", 3)
    assert (type(found.chain), found.constant) == (rd.OrdinalThresholds, 2)


@pytest.mark.slow
def test_the_shell_designs_saves_and_trains(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text(",pass,block,review\nfine,0,5,1\nfraud,50,0,1\n")
    (tmp_path / "rows.csv").write_text("x,y\n0,fine\n1,fraud\n2,fine\n2,fraud\n")

    def run(line):
        return CliRunner().invoke(main, line.split())

    assert "Constant     3025\n" in run("design t.csv -o t.chain").output  # (5 + 50)²
    assert "DesignedCode(table=..." in run("explain t.chain").output
    run("train rows.csv --label y --chain t.chain --learner table -o m")
    assert run("predict m rows.csv").stdout.split()[-4:] == ["pass", "block", "review", "review"]
    (tmp_path / "t.csv").write_text("class,pass,block\nfine,0,\nfraud,50,0\n")
    assert (refused := run("design t.csv")).exit_code == 2
    assert "line 2" in refused.output


@slow
@pytest.mark.parametrize("unit", [Fraction(1, 10**15), Fraction(1, 10**9), 10**9])
def test_the_unit_of_the_losses_only_scales_a_binary_design(unit):
    table = np.array([[0, 1, 5], [2, 0, 1], [7, 3, 0]]) * float(unit)
    assert float(rd.design(table, "binary").constant / unit) == pytest.approx(11, rel=1e-9)


@slow
def test_a_forbidden_answer_keeps_the_filter_tree():
    found = rd.design([[0, 1, 5], [2, 0, 1], [1e9, 3, 0]], "binary")
    assert found.subproblems == 2
    assert found.constant <= 2e9


@pytest.mark.parametrize("link", [rd.DesignedCode, rd.TableCosts])
def test_a_link_takes_the_names_of_a_data_frame(link):
    named = link(table=TRIAGE)
    assert named == link(table=TRIAGE.to_numpy(), classes=TRIAGE.index, answers=TRIAGE.columns)
    assert rd.chain(str(named)).links == (named,)


def designed_from(path, monkeypatch, *flags):
    """The shell's result, and the tables that it passed on."""
    tables = []
    monkeypatch.setattr(rd, "design", lambda table, *_: tables.append(table) or {})
    return CliRunner().invoke(main, ["design", str(path), *flags]), tables


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (",0,1\n0,0,1\n1,4,0\n", []),
        ("true,0,1\n0,0,1\n1,4,0\n", []),
        ("no,yes,class\n0,1,0\n4,0,1\n", []),
        ("stage,wait,treat\n0,0,1\n1,4,0\n", ["--label", "stage"]),
        (None, []),
    ],
)
def test_the_shell_finds_the_column_of_classes(text, flags, tmp_path, monkeypatch):
    if text:
        (path := tmp_path / "t.csv").write_text(text)
    else:  # Parquet has the index last.
        frame = pd.DataFrame({"wait": [0, 4], "treat": [1, 0]}, ["0", "1"])
        frame.to_parquet(path := tmp_path / "t.parquet")
    _, [table] = designed_from(path, monkeypatch, *flags)
    assert (table.to_numpy().tolist(), [*table.index]) == ([[0, 1], [4, 0]], ["0", "1"])


@pytest.mark.parametrize(
    "text",
    [
        "a,b,c\n0,1,5\n2,0,1\n7,3,0\n",
        "0,1,2\n1,0,1\n2,1,0\n",
        "a,0,1,5\nb,2,0,1\nc,7,3,0\n",
        ",class,0,1\n0,0,0,1\n1,1,4,0\n",
    ],
)
def test_the_shell_takes_no_losses_for_names(text, tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text(text)
    result, tables = designed_from(tmp_path / "t.csv", monkeypatch)
    assert (result.exit_code, tables) == (2, [])

"""An outsider's kind is trained, updated, evaluated, saved and used like a built-in one."""

import importlib
import shutil
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pages import blocks
from shell import answer, printed, run

import reductions as rd
from reductions.plugins.learners import Ridge
from reductions.registry.parsing import chain_with_files

ROOT, N = Path(__file__).parents[3], 600
rng = np.random.default_rng(0)
X = pd.DataFrame({"u": rng.normal(size=N).round(3), "city": rng.choice(["Oslo", "Rome"], N)})
U, ROME = X["u"].to_numpy(), (X["city"] == "Rome").to_numpy()
CLASS = np.where(rng.random(N) < 0.4 * ROME, rng.integers(2, size=N), U > 0)
EXPOSURE = rng.integers(1, 5, N)


class Case(NamedTuple):
    chain: str
    y: dict
    flags: str
    loss: object
    """Of predictions, worked out without the library."""
    constant: object
    """The best prediction that ignores the features."""


def wrong_pairs(places):
    relevant = CASES["ranking"].y["relevant"]
    pairs = relevant[:, :, None] & ~relevant[:, None, :]
    wrong = pairs & (places[:, :, None] > places[:, None, :])
    return wrong.sum(axis=(1, 2)) / pairs.sum(axis=(1, 2)).clip(1)


CASES = {
    "ranking": Case(
        "ranking.py:RankByDegree",
        {"relevant": np.column_stack([U > 0, U < 0, ROME])},
        "--outcome relevant=relevant.0,relevant.1,relevant.2",
        wrong_pairs,
        np.tile([0, 1, 2], (N, 1)),
    ),
    "abstaining": Case(
        "manual.py:OneMoreChoice @ CostRegression",
        {"label": CLASS},
        "--label label",
        lambda p: np.where(p == 2, 0.25, p != CLASS),
        np.full(N, 2),
    ),
    "deferring": Case(
        "outsiders.py:DeferAsCosts @ CostRegression",
        {"label": CLASS, "expert_is_right": ROME},
        "",
        lambda p: np.where(p == 2, 0.1 + ~ROME, p != CLASS),
        np.full(N, 1),
    ),
    "levels": Case(
        "outsiders.py:CountSteps",
        {"level": np.digitize(U, [-0.7, 0, 0.7])},
        "",
        lambda p: abs(p - np.digitize(U, [-0.7, 0, 0.7])),
        np.full(N, 1),
    ),
    "rate": Case(
        "outsiders.py:ByExposure",
        {"events": EXPOSURE * (1 + 2 * ROME), "exposure": EXPOSURE},
        "",
        lambda p: EXPOSURE * (p - 1 - 2 * ROME) ** 2,
        np.full(N, 2.0),
    ),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With the example plugin's kind, the manual's, and some more, each as a file."""
    folder, example = tmp_path_factory.mktemp("kinds"), ROOT / "examples/ranking-plugin"
    kind, link = ((example / f"label_ranking/{n}.py").read_text() for n in ("kind", "by_degree"))
    (folder / "ranking.py").write_text(kind + link.replace("from label_ranking", "# "))
    manual = next(b.text for b in blocks(ROOT / "docs/plugins.md") if "class Abstaining" in b.text)
    imports = "import numpy as np\nfrom attrs import frozen\nfrom reductions.core import *\n"
    (folder / "manual.py").write_text(imports + manual.partition("\nchain =")[0])
    shutil.copy(ROOT / "tests/support/outsiders.py", folder)
    return folder


@pytest.fixture(params=CASES)
def case(request, folder, monkeypatch):
    monkeypatch.chdir(folder)
    return CASES[request.param]


def model_for(case):
    return rd.Model(chain_with_files(case.chain), "ridge", random_state=0)


def table(case):
    columns = {
        name if each.ndim == 1 else f"{name}.{j}": column * 1
        for name, each in case.y.items()
        for j, column in enumerate(each.reshape(N, -1).T)
    }
    return X.assign(**columns)


def test_it_learns_and_is_scored_by_its_own_loss(case):
    model = model_for(case).fit(X, case.y)
    loss = case.loss(model.predict(X)).mean()
    assert loss < 0.8 * case.loss(case.constant).mean()
    assert model.score(X, case.y) == pytest.approx(-loss)


def test_it_is_evaluated_and_compared(case):
    later = {name: each[300:] for name, each in case.y.items()}
    model = model_for(case).fit(X[:300], {name: each[:300] for name, each in case.y.items()})
    loss = case.loss(model.predict(X))[300:].mean()
    assert f"{loss:.3f}"[:4] in str(rd.evaluate(model, X[300:], later))
    board = rd.compare({"good": model, "flat": rd.Model(model.chain, Ridge(1e9))}, X, case.y)
    assert str(board).index("good") < str(board).index("flat")


def test_batches_and_partitions_give_the_same_model(case):
    expected, updated = model_for(case).fit(X, case.y).predict(X), model_for(case)
    for rows in np.split(np.arange(N), [100, 350]):
        updated.partial_fit(X.iloc[rows], {name: each[rows] for name, each in case.y.items()})
    parts = dd.from_pandas(table(case), npartitions=3)
    parted = model_for(case).fit(parts[[*X]], parts.drop(columns=[*X]))
    assert_allclose(parted.predict(parts[[*X]]).compute(), expected, atol=1e-6)
    assert_allclose(updated.predict(X), expected, atol=0.02)


def test_it_is_saved_and_goes_on(case):
    model, file = model_for(case).fit(X, case.y), case.chain.partition(":")[0]
    rd.save(model, "saved.model")
    with pytest.raises(rd.InputError, match="trust"):
        rd.load("saved.model")
    loaded = rd.load("saved.model", trusted=[file])
    assert_allclose(loaded.predict(X), model.predict(X))
    assert_allclose(*(each.partial_fit(X, case.y).predict(X) for each in (loaded, model)))


@pytest.mark.parametrize("how", ["--in-memory", "--stream", "--update"])
def test_it_is_used_from_the_shell(case, how):
    rows, trust = table(case), f"--trust {case.chain.partition(':')[0]}"
    for name, part in {"all": rows, "first": rows[:300], "then": rows[300:]}.items():
        part.to_csv(f"{name}.csv", index=False)
    train = f"train --chain '{case.chain}' --learner ridge {case.flags} -o m"
    if how == "--update":
        run(f"{train} first.csv")
        run(f"train then.csv --update m {trust}")
    else:
        run(f"{train} all.csv {how}")
    predicted = printed(f"predict m all.csv {trust}").to_numpy().squeeze()
    assert_allclose(predicted, model_for(case).fit(X, case.y).predict(X), atol=0.02)
    rows.assign(u=(U + 0.001).round(3)).to_csv("new.csv", index=False)
    found = answer(f"evaluate m new.csv {trust}")
    assert found["rows"] == N
    assert found["loss"]["value"] == pytest.approx(case.loss(predicted).mean(), abs=0.01)


def test_a_parameter_and_the_names_of_classes(folder, monkeypatch):
    monkeypatch.chdir(folder)
    chain, y = chain_with_files(CASES["abstaining"].chain), {"label": np.array([*"ab"])[CLASS]}
    cheap, dear = (rd.Model(chain, "ridge", price=p).fit(X, y).predict(X) for p in (-1, 0.9))
    assert (set(cheap), set(dear)) == ({"(none)"}, {"a", "b"})
    with pytest.raises(rd.InputError, match=r"takes .*'price', not 'prize'"):
        rd.Model(chain, prize=1).fit(X, y)


def test_levels_that_are_words_need_their_order(folder, monkeypatch):
    monkeypatch.chdir(folder)
    chain, order = chain_with_files(CASES["levels"].chain), ["low", "mid", "high"]
    y = {"level": np.array(order)[np.digitize(U, [-0.5, 0.5])]}
    with pytest.raises(rd.InputError, match="order of the classes matters"):
        rd.Model(chain).fit(X, y)
    assert (rd.Model(chain, classes=order).fit(X, y).predict(X) == y["level"]).mean() > 0.9


def test_a_trusted_file_stands_for_classes_that_were_imported_from_it(tmp_path, monkeypatch):
    source = """
        from reductions.core import Bound, R, Reduction, Regression
        class Same(Reduction[Regression, Regression]):
            keeps_answers = True
            def encode(self, problem, seed): return problem
            def bound(self, problem): return Bound(regret=R)
    """
    monkeypatch.chdir(tmp_path)
    Path("imported_link.py").write_text(textwrap.dedent(source))
    monkeypatch.syspath_prepend(tmp_path)
    link, X = importlib.import_module("imported_link").Same(), np.arange(9.0)[:, None]
    rd.save(model := rd.Model(link, "ridge").fit(X, {"target": X[:, 0]}), "m")
    assert type(rd.load("m", trusted=["imported_link.py"]).chain_) is type(link)
    del sys.modules["imported_link"]
    assert (rd.load("m", trusted=["imported_link.py"]).predict(X) == model.predict(X)).all()
    with pytest.raises(rd.InputError, match="trust"):
        rd.load("m", trusted=["other.py"])

"""A model is never judged on rows that it learned from, and new rows are never taken for those."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from shell import answer, run
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import reductions as rd
from reductions.data.fingerprint import Fingerprint
from reductions.data.partitions import Batch

OWN = "fitted on these very rows"


def refused():
    return pytest.raises(rd.InputError, match=OWN)


def noise(rows, seed=0, values=None):
    """Every action pays 0.3, whatever the features."""
    rng = np.random.default_rng(seed)
    X = rng.integers(values, size=(rows, 1)) if values else rng.normal(size=(rows, 3))
    return X, rd.feedback(rng.integers(3, size=rows), rng.random(rows) < 0.3, 1 / 3)


def ridge():
    return rd.PolicyLearner(estimator="ridge")


@pytest.mark.parametrize(
    ("kind", "form"),
    [
        ("log", np.asarray),
        ("log", pd.DataFrame),
        ("log", sparse.csr_matrix),
        ("classes", pd.DataFrame),
        ("costs", sparse.csr_matrix),
        ("label sets", np.asarray),
    ],
)
def test_in_any_order_in_part_and_among_new_rows(kind, form):
    (X, log), costs = noise(800), np.random.default_rng(1).random((800, 3))
    model, y = {
        "log": (rd.PolicyLearner, log),
        "classes": (rd.ReductionClassifier, costs.argmin(axis=1)),
        "costs": (rd.CostSensitiveClassifier, costs),
        "label sets": (rd.MultilabelClassifier, 1 * (costs > 0.5)),
    }[kind]
    model = model(estimator="ridge").fit(form(X[:400]), y[:400])
    for rows in np.r_[399:-1:-1], np.r_[100:130], np.r_[320:800]:
        with refused():
            rd.evaluate(model, form(X[rows]), y[rows])
    assert rd.evaluate(model, form(X[400:]), y[400:]).rows == 400


def test_a_few_rows_of_a_long_log():
    X, y = noise(150_000)
    policy = ridge().fit(X, y)
    with refused():
        rd.evaluate(policy, X[:200], y[:200])
    assert rd.evaluate(policy, *noise(3000, seed=1), "snips").value == pytest.approx(0.3, abs=0.05)


def test_every_batch_of_an_updated_model():
    (X, y), policy = noise(1500), ridge()
    for rows in np.split(np.arange(1200), [1, 2, 30, 300, 320, 340, 360]):
        policy.partial_fit(X[rows], y[rows])
    for rows in np.r_[:200], np.r_[290:380], np.r_[1000:1500]:
        with refused():
            rd.evaluate(policy, X[rows], y[rows])
    assert rd.evaluate(policy, X[1200:], y[1200:]).rows == 300


def test_rows_of_weight_zero_are_no_part_of_either_side():
    (X, y), is_early = noise(600), np.arange(600) < 300
    policy = ridge().fit(X, y, sample_weight=is_early)
    assert rd.evaluate(policy, X, y, sample_weight=~is_early).rows == 300


def test_through_every_door(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = noise(600)
    X = pd.DataFrame(X.round(4), columns=[*"uvw"])
    log = X.assign(city=np.resize(["Oslo", None, "Rome", "7"], 600), **pd.DataFrame(y))
    log[:300].sample(frac=1, random_state=0).to_csv("own.csv", index=False)
    log[300:].to_csv("new.csv", index=False)
    piped = make_pipeline(StandardScaler(), ridge()).fit(X[:300], y[:300])
    rd.save(policy := ridge().fit(log[[*"uvw", "city"]][:300], y[:300]), "python.model")
    parts = dd.from_pandas(log[100:300], npartitions=2)
    outcomes, log = ["action", "reward", "propensity"], log.drop(columns=["action", "reward"])
    for call in [
        lambda: rd.evaluate(piped, X[:200], y[:200]),
        lambda: rd.evaluate(rd.load("python.model"), log.iloc[:200, ::-1], y[:200]),
        lambda: rd.evaluate(policy, parts[[*log]], parts[outcomes]),
        lambda: rd.evaluate(0, log[:300], y[:300], baseline=policy),
        lambda: rd.gain_curve(policy, log[:300], y[:300], [0, 1, 1]),
    ]:
        with refused():
            call()
    outcomes = "--action action --reward reward --propensity propensity"
    run(f"train new.csv {outcomes} --learner ridge --stream -o shell.model")
    for command in [
        f"evaluate python.model own.csv {outcomes}",
        "evaluate shell.model new.csv --stream",
        "evaluate shell.model own.csv --baseline python.model",
        "gain shell.model new.csv --action-costs 0=0,1=1,2=1",
    ]:
        assert OWN in run(command, 2).stderr
    assert answer("evaluate shell.model own.csv")["rows"] == 300
    assert "Loss on training rows" in str(rd.diagnose(policy, log[:300], y[:300]))


def test_a_comparison_refits_or_refuses():
    frozen = pytest.importorskip("sklearn.frozen").FrozenEstimator
    X, y = noise(400)
    policy = ridge().fit(X, y)
    low, high = rd.compare([policy], X, y, random_state=0).held_out.interval
    assert low < 0.3 < high
    with refused():
        rd.compare([frozen(policy)], X, y)


def test_events_that_have_only_their_candidates():
    rng, y = np.random.default_rng(0), noise(400)[1]
    offered = np.arange(1200).reshape(400, 3)
    X = rd.Candidates(np.ones((400, 1)), rng.normal(size=(1200, 2)), offered)
    y["action"] += offered[:, 0]
    policy = ridge().fit(X[:200], y[:200])
    with refused():
        rd.evaluate(policy, X[100:], y[100:])
    assert rd.evaluate(policy, X[200:], y[200:]).rows == 200


@pytest.mark.parametrize("is_named", [False, True])
def test_a_bandit_on_its_own_log(is_named):
    (X, y), bandit, log = noise(500), rd.Bandit([*"abc"], random_state=0), []
    X = [{"u": u, "v": v, "side": "lr"[int(w > 0)]} for u, v, w in X] if is_named else X
    for x, reward in zip(X[:300], y["reward"], strict=False):
        action, propensity = bandit.decide(x)
        bandit.learn(x, action, reward, propensity)
        log.append((action, reward, propensity))
    own, form = rd.feedback(*zip(*log, strict=True)), pd.DataFrame if is_named else np.asarray
    for rows in slice(300), slice(100, 250):
        with refused():
            rd.evaluate(bandit, X[rows], own[rows])
        with refused():
            rd.evaluate(bandit, form(X[rows]), own[rows])
    new = rd.feedback(np.array([*"abc"])[y["action"]], y["reward"], 1 / 3)
    assert rd.evaluate(bandit, form(X[300:]), new[300:]).rows == 200


@pytest.mark.parametrize("values", [2, 30, 300, 3000, 30_000])
@pytest.mark.parametrize(("rows", "new_rows"), [(600, 600), (20_000, 200), (200, 5000)])
def test_rows_that_recur_by_chance_are_new(values, rows, new_rows):
    model = ridge().fit(*noise(rows, 0, values)).model_
    for seed in range(1, 20):
        assert not model.fingerprint_.recognises(
            model.hashed(Batch(*noise(new_rows, seed, values)))
        )


def test_a_design_without_noise_has_no_luck_to_flatter():
    X, action = np.arange(120)[:, None] % 2, np.arange(120) % 3
    y = rd.feedback(action, action == X[:, 0], 1 / 3)
    assert rd.evaluate(ridge().fit(X, y), X, y, "ips").value == pytest.approx(1)


def test_a_whole_log_of_few_values_is_known_in_any_order():
    X, y = noise(600, values=30)
    policy = ridge().fit(X, y)
    with refused():
        rd.evaluate(policy, X[::-1], y[::-1])
    for seed in range(1, 6):
        y["reward"] = noise(600, seed)[1]["reward"]
        assert rd.evaluate(policy, X, y, "ips").rows == 600


@pytest.mark.parametrize("epsilon", [1, 0.05])
def test_the_same_users_on_another_day_are_new(epsilon):
    rng, (X, y) = np.random.default_rng(1), noise(2000)
    logging = ridge().fit(X, y)

    def day(seed):
        action, propensity = logging.decide(X, epsilon, random_state=seed)
        return rd.feedback(action, rng.random(2000) < 0.03, propensity)

    assert rd.evaluate(ridge().fit(X, day(1)), X, day(2), "ips").rows == 2000


def test_the_fingerprint_singles_out_no_row():
    """Someone tries every income to the cent, with the right action and reward."""
    incomes, outcomes = np.arange(200_000)[:, None] / 100, [np.zeros(200_000)] * 2
    own = np.random.default_rng(0).choice(200_000, 400, replace=False)
    empty = Fingerprint()
    known = empty.after(empty.hashed(incomes, outcomes, own))
    tables, matches = np.unpackbits(known.bits, axis=1), 0
    for rows in np.split(np.arange(200_000), 10):
        places = known._places(empty.hashed(incomes, outcomes, rows).keys, known.level)[1]
        matches += np.take_along_axis(tables, places, 1).all(axis=0).sum()
    assert matches > 400 + 200_000 / 13**2
    assert not any(known.recognises(empty.hashed(incomes, outcomes, [row])) for row in own[:50])

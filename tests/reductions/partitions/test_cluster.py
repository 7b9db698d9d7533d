"""Partitions on a real cluster of two worker processes."""

import json
import os
import signal
from functools import partial

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from sklearn.base import clone

import reductions as rd
from reductions.cli import main
from reductions.data.partitions import Partitions
from reductions.plugins.formats import parquet
from reductions.registry import installed

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow

CHAINS = {
    "log": [
        "PartialRegression(single=True)",
        "OffsetTree(offset='mean') @ Costing",
        "ImportanceWeighting @ Costing @ ECOC",
        "InversePropensity @ Masking @ FilterTree @ Costing",
        "Knockout(BinaryOffset) @ Costing",
        "RoundRobin(BinaryOffset) @ Costing",
    ],
    "two actions": ["BinaryOffset @ Costing"],
    "doses": [
        "Binning @ CandidateRegression",
        "Smoothing @ PartialRegression",
        "SmoothedOffsetTree @ Costing",
    ],
    "classes": [
        "AllPairs",
        "OneAgainstAll",
        "PlainTree",
        "ProbabilityTree",
        "OneHot @ OutputCode",
        "Tournament @ Costing",
        "LabelTree(width=2, leaf=2)",
    ],
    "costs": [
        "CostGapAllPairs @ Costing",
        "CostRegression",
        "SECOC @ Costing",
        "WeightedAllPairs @ Costing",
    ],
    "labels": ["CompressedSensing"],
    "f1": ["ExpectedF", "MarginalF @ OutputCode"],
    "ordered classes": ["OrdinalThresholds"],
    "table": ["DesignedCode"],
    "numbers": ["Probing @ Costing", "Quanting(q=0.8) @ Costing"],
}
WITH_FOLDS = ["DoublyRobust @ CostRegression", "Centering @ PartialRegression"]
# The first two need a learner of their own loss. Candidates come in parts only from files,
# and no estimator makes SquareCB's kind.
ELSEWHERE = {"HingeLoss", "LogisticLoss", "CandidatePairs", "CandidateRegression", "SquareCB"}
# Slates are tested with their plugin, and only `rd.design` builds the other two.
ELSEWHERE |= {"AdditiveRegression", "SlotRegression", "DesignedTournament", "TableCosts"}


def outcomes(sort, X, log):
    costs = abs(X + 0.3 * X[::-1].to_numpy())
    dose = np.sort(np.random.default_rng(0).uniform(0, 4, len(X)))
    return {
        "log": (rd.PolicyLearner, log),
        "two actions": (
            rd.PolicyLearner,
            log.assign(action=log["action"] > "offer 1", propensity=0.5),
        ),
        "doses": (
            rd.PolicyLearner,
            pd.DataFrame({"action": dose, "reward": -abs(dose - 2 - X["w"]), "density": 0.25}),
        ),
        "classes": (rd.ReductionClassifier, log["action"]),
        "costs": (rd.CostSensitiveClassifier, costs),
        "labels": (rd.MultilabelClassifier, (costs > 1.5).astype(int)),
        "f1": (partial(rd.MultilabelClassifier, loss="f1"), (costs > 1.5).astype(int)),
        "ordered classes": (rd.ReductionClassifier, (X["w"] // 1).clip(-1, 1).astype(int)),
        "table": (
            partial(rd.CostSensitiveClassifier, cost_table=[[0, 1, 4], [1, 0, 1], [4, 1, 0]]),
            (X["w"] // 1).clip(-1, 1).astype(int),
        ),
        "numbers": (rd.ReductionRegressor, costs["w"]),
    }[sort]


def test_every_reduction_is_tried():
    texts = [*WITH_FOLDS, *(chain for chains in CHAINS.values() for chain in chains)]
    tried = {type(link).__name__ for text in texts for link in rd.chain(text).links}
    assert tried | ELSEWHERE >= set(installed().reductions)


@pytest.mark.parametrize(("sort", "chain"), [(s, c) for s in CHAINS for c in CHAINS[s]])
def test_partitions_sorted_by_action_give_the_whole_model(client, cut, logged, sort, chain):
    X, log = logged()
    face, y = outcomes(sort, X, log)
    model = face(chain, "ridge", random_state=0)
    whole, parted = clone(model).fit(X, y), model.fit(cut(X, 100, 350), cut(y, 100, 350))
    method = "predict" if sort in ("doses", "numbers") else "decision_function"
    assert_allclose(getattr(parted, method)(X), getattr(whole, method)(X), atol=1e-7)


@pytest.mark.parametrize("chain", WITH_FOLDS)
def test_cross_fitted_links_differ_only_by_their_folds(client, cut, logged, chain):
    X, y = logged(6000)
    model = rd.PolicyLearner(chain, "ridge", random_state=0)
    whole, parted = clone(model).fit(X, y), model.fit(cut(X, 1000, 3500), y)
    assert (parted.predict(X) == whole.predict(X)).mean() > 0.98


def test_evaluation(client, cut, logged):
    policy, (X, y) = rd.PolicyLearner(estimator="ridge").fit(*logged(seed=1)), logged(1500)
    for method, tolerance in (("snips", 1e-9), ("dr", 0.02)):
        parted = rd.evaluate(policy, cut(X, 200, 900), cut(y, 200, 900), method)
        assert_allclose(parted.interval, rd.evaluate(policy, X, y, method).interval, atol=tolerance)


def test_in_the_shell_the_workers_read_their_own_row_groups(client, logged, tmp_path, monkeypatch):
    def run(command):
        result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    monkeypatch.chdir(tmp_path)  # The workers are elsewhere.
    monkeypatch.setattr(parquet, "_SHARE_BYTES", 8000)
    X, y = logged()
    X.join(y).to_parquet("log.parquet", row_group_size=100)
    (X + 1e-3).join(y).to_parquet("later.parquet", row_group_size=100)
    train = "train log.parquet --action action --reward reward --propensity propensity"
    train += " --chain OffsetTree@Costing --learner ridge"
    run(f"{train} -o here")
    held = json.loads(run("evaluate here later.parquet --method ips --json"))
    monkeypatch.setattr(Partitions, "_here", None)  # No pass can run in this process now.
    cluster = f"--stream --scheduler {client.scheduler.address}"
    run(f"{train} {cluster} -o there")
    assert_allclose(rd.load("there").decision_function(X), rd.load("here").decision_function(X))
    streamed = json.loads(run(f"evaluate here later.parquet --method ips --json {cluster}"))
    assert_allclose(streamed["interval"], held["interval"])


def test_a_worker_is_killed_during_the_fit(client, cut, logged):
    def doom(dask_worker):
        class Doom:
            left = 8  # So it dies after the first pass, which has 12 partitions to share.

            def transition(self, key, start, finish, **details):
                self.left -= finish == "executing" and "over" in str(key)
                if not self.left:
                    os.kill(os.getpid(), signal.SIGKILL)

        dask_worker.plugins["doom"] = Doom()

    X, y = logged(k=8)
    model, ends = rd.PolicyLearner("OffsetTree @ Costing", "ridge"), range(50, 600, 50)
    client.wait_for_workers(2)
    client.run(doom, workers=[victim := min(client.nthreads())])
    parted = clone(model).fit(cut(X, *ends), cut(y, *ends))
    assert victim not in client.nthreads()
    assert_allclose(parted.decision_function(X), model.fit(X, y).decision_function(X))

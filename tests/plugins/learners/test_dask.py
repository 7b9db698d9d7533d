"""Fits on a real cluster of two worker processes."""

import gc
import os
import signal
import time

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import ExtraTreeClassifier

import reductions as rd
from reductions.core import LearnerError
from reductions.plugins.learners import numerics

distributed = pytest.importorskip("distributed")

TREE = ExtraTreeClassifier(max_depth=4)


@pytest.fixture
def X(request):
    """Features that no other test has sent to the cluster."""
    return np.random.default_rng(list(request.node.name.encode())).normal(size=(1200, 40))


@pytest.fixture
def rank(rng, monkeypatch):
    """Fits a tree of three levels, each of several jobs, and returns its ranking of the classes."""
    monkeypatch.setattr(numerics, "_CELLS_PER_STACK", 1000)
    y = rng.integers(8, size=1200)

    def fit(learner, X):
        model = rd.ReductionClassifier("FilterTree ∘ Costing", learner, random_state=0)
        return model.fit(X, y).decision_function(X)

    return fit


def work_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize("learner", ["ridge", "logistic", "kernel", TREE], ids=str)
@pytest.mark.slow
def test_predictions_equal_the_local_ones_and_X_is_sent_once(client, rank, X, learner, monkeypatch):
    before, sent, scatter = work_done(client), [], client.scatter
    monkeypatch.setattr(
        client, "scatter", lambda data, **how: sent.append(data) or scatter(data, **how)
    )
    local = rank(learner, X)
    with parallel_config(backend="dask"):
        assert_array_equal(rank(learner, X), local)
    assert work_done(client) >= before + 6
    assert [[item.shape for item in data] for data in sent] == [[X.shape]]


@pytest.mark.slow
def test_the_cluster_is_idle_after_a_fit_and_keeps_X_until_the_caller_drops_it(client, rank, X):
    X, others = 1.0 * (X > 0), set(client.who_has())  # Flags reach the learner without a copy.
    with parallel_config(backend="dask"):
        rank("ridge", X)
    [key] = (key for key in set(client.who_has()) - others if key.startswith("ndarray"))

    def is_idle(dask_scheduler):
        return any(dask_scheduler.check_idle() for _ in range(2))  # The first call takes note.

    assert any(client.run_on_scheduler(is_idle) or time.sleep(0.05) for _ in range(40))
    assert client.who_has()[key]
    del X
    gc.collect()
    assert key not in client.futures


@pytest.mark.slow
def test_a_fit_inside_a_worker_stays_there(client, X):
    model = rd.ReductionClassifier("AllPairs", ExtraTreesClassifier(2), random_state=0)
    y = np.arange(len(X)) % 4
    local, before = cross_val_score(model, X, y, cv=2), work_done(client)
    with parallel_config(backend="dask"):
        assert_array_equal(cross_val_score(model, X, y, cv=2), local)
    assert work_done(client) == before + 2


@pytest.mark.slow
def test_sparse_and_memory_mapped_features(client, rank, X, tmp_path):
    np.save(tmp_path / "X.npy", X)
    for features in sparse.csr_array(X * (X > 1.5)), np.load(tmp_path / "X.npy", mmap_mode="r"):
        local = rank("ridge", features)
        with parallel_config(backend="dask"):
            assert_array_equal(rank("ridge", features), local)


def test_features_changed_in_place_are_sent_again(client, rank, X):
    with parallel_config(backend="dask"):
        rank("ridge", X)
        X[:600] *= -1
        remote = rank("ridge", X)
    assert_array_equal(remote, rank("ridge", X))


@pytest.mark.slow
def test_a_learners_error_comes_back(client, rank, X):
    with parallel_config(backend="dask"), pytest.raises(LearnerError, match="failed on task"):
        rank(KNeighborsClassifier(-1), X)


def doomed(client, killed):
    """Workers of the cluster that will die as soon as they start on anything."""

    def doom(dask_worker):
        class Doom:
            def transition(self, key, start, finish, **details):
                if finish == "executing":
                    os.kill(os.getpid(), signal.SIGKILL)

        dask_worker.plugins["doom"] = Doom()

    client.wait_for_workers(2)
    victims = sorted(client.nthreads())[:killed]
    client.run(doom, workers=victims)
    return victims


def assert_survives(client, killed, fit):
    """One worker may get all of a short fit, so fit until the doomed ones have died."""
    local, victims = fit(), set(doomed(client, killed))
    for _ in range(30):
        with parallel_config(backend="dask"):
            assert_array_equal(fit(), local)
        if not victims & set(client.nthreads()):
            return
    pytest.fail("no doomed worker was ever given a task")


@pytest.mark.slow
@pytest.mark.parametrize(("learner", "killed"), [("ridge", 1), (TREE, 1), ("ridge", 2)], ids=str)
def test_workers_are_killed_during_the_fit(client, rank, X, learner, killed):
    assert_survives(client, killed, lambda: rank(learner, X))


@pytest.mark.slow
def test_the_automatic_choice_survives_a_killed_worker(client, X, rng):
    X, action = X[:200, :3], rng.integers(3, size=200)
    y = rd.feedback(action, action == X.argmax(axis=1), 1 / 3)
    policy = rd.PolicyLearner(random_state=0)
    assert_survives(client, 1, lambda: policy.fit(X, y).decision_function(X))

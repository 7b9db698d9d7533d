"""Kinds defined outside the library get class probabilities from the ordinary learners."""

from functools import reduce
from operator import add

import numpy as np
import pytest
from attrs import frozen
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB

from reductions.core import (
    ChainError,
    Multiclass,
    Pointwise,
    Predictor,
    Query,
    Regression,
    WeightedMulticlass,
)
from reductions.plugins.learners import ScikitLearn, Supervision, Trees, as_oracle
from reductions.storage.classes import full_name
from reductions.storage.graph import Packer, Unpacker


@frozen(eq=False, kw_only=True, repr=False)
class SoftmaxLoss(Pointwise):
    kind = "softmax"
    label: np.ndarray

    def loss(self, answers):
        return -log_softmax(answers, axis=1)[np.arange(len(self)), self.label]

    def best(self, cell, cells):
        raise NotImplementedError

    draw = Multiclass.draw

    def supervision(self):
        return Supervision(self.recast(Multiclass, label=self.label), "logistic", per_class=True)


@frozen(eq=False)
class Highest(Predictor):
    inner: Predictor

    def predict(self, query):
        return self.scores(query).argmax(axis=1)

    def scores(self, query):
        return self.inner.predict(query)


@frozen(eq=False, kw_only=True, repr=False)
class Defer(SoftmaxLoss):
    """Answer a class, or ``k`` to ask the expert. The surrogate is Mozannar and Sontag's."""

    kind = "defer"
    expert: np.ndarray

    def loss(self, answers):
        return 1.0 * (np.where(answers == self.k, self.expert, answers) != self.label)

    def supervision(self):
        twice, n = self.take(np.tile(np.arange(len(self)), 2)), len(self)
        label = np.append(self.label, np.full(n, self.k))
        weight = np.append(np.ones(n), self.expert == self.label)
        table = twice.recast(WeightedMulticlass, k=self.k + 1, label=label, weight=weight)
        return Supervision(table, "logistic", Highest)


@frozen(eq=False)
class Doubled(Predictor):
    inner: Predictor

    def predict(self, query):
        return 2 * self.inner.predict(query)


class Halves(Regression):
    kind = "halves"

    def supervision(self):
        return Supervision(self.recast(Regression, target=self.target / 2), readout=Doubled)


def sample(kind, k, rng, n=900):
    X = rng.normal(size=(n, 3))
    label = (X @ rng.normal(size=(3, k)) + rng.gumbel(size=(n, k))).argmax(axis=1)
    expert = {"expert": np.where(X[:, 0] > 0, label, (label + 1) % k)} if kind is Defer else {}
    return kind.from_sample(X, k=k, label=label, **expert)


def thirds(problem):
    return [problem.take(np.arange(start, len(problem), 3)) for start in range(3)]


def reloaded(predictor):
    graph = (packer := Packer()).pack(predictor)
    trust = {full_name(cls): cls for cls in (Highest, Doubled)}
    return Unpacker(packer.arrays, packer.foreign, trust).unpack(graph)


def minimiser(X, counts):
    """The probabilities that minimise ``−Σ counts·log-softmax + ‖w‖²/2``, found by SciPy."""
    Z = np.column_stack([X, np.ones(len(X))])

    def objective(flat):
        w = flat.reshape(Z.shape[1], -1)
        return -(counts * log_softmax(Z @ w, axis=1)).sum() + (w[:-1] ** 2).sum() / 2

    best = minimize(objective, np.zeros(Z.shape[1] * counts.shape[1])).x
    return softmax(Z @ best.reshape(Z.shape[1], -1), axis=1)


@pytest.mark.parametrize("learner", ["logistic", "linear", LogisticRegression(tol=1e-8)], ids=str)
class TestAgainstTheObjective:
    def test_softmax_scores(self, learner, rng):
        problem = sample(SoftmaxLoss, 4, rng)
        scores = as_oracle(learner).train(problem, 0).predict(problem.query)
        expected = minimiser(problem.X, np.eye(4)[problem.label])
        assert_allclose(softmax(scores, axis=1), expected, atol=1e-3)

    def test_learning_to_defer(self, learner, rng):
        problem = sample(Defer, 3, rng)
        fitted = as_oracle(learner).train(problem, 0)
        counts = np.column_stack([np.eye(3)[problem.label], problem.expert == problem.label])
        chances = softmax(fitted.scores(problem.query), axis=1)
        assert_allclose(chances, minimiser(problem.X, counts), atol=1e-3)
        defers = fitted.predict(problem.query) == 3
        assert defers[problem.X[:, 0] > 0].mean() > 5 * defers[problem.X[:, 0] < 0].mean()

    def test_two_classes_give_a_vector_when_asked(self, learner, rng):
        problem = sample(SoftmaxLoss, 2, rng)
        scores = as_oracle(learner).train(problem, 0).predict(problem.query)
        peer = LogisticRegression(tol=1e-8).fit(problem.X, problem.label)
        assert_allclose(softmax(scores, axis=1), peer.predict_proba(problem.X), atol=1e-3)


@pytest.mark.parametrize("wrap", [ScikitLearn, Trees])
@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(5, random_state=0),
        HistGradientBoostingClassifier(max_iter=3, random_state=0),
    ],
    ids=["forest", "boosting"],
)
def test_a_classifier_gives_its_own_probabilities(wrap, model, rng):
    problem = sample(SoftmaxLoss, 4, rng, 200)
    fitted = reloaded(wrap(model).train(problem, 0))
    expected = model.fit(problem.X, problem.label).predict_proba(problem.X)
    assert_allclose(softmax(fitted.predict(problem.query), axis=1), expected, atol=1e-12)


@pytest.mark.parametrize("how", ["train", "train_resumable"])
@pytest.mark.parametrize("learner", ["linear", GaussianNB()], ids=str)
@pytest.mark.parametrize("k", [2, 4])
def test_missing_classes_get_no_probability_and_an_empty_task_even_odds(
    learner, k, how, rng, pose, ask
):
    X, label = rng.normal(size=(9, 2)), [0, k - 1] * 3 + [1] * 3
    problem = pose(SoftmaxLoss, X, [0] * 6 + [1] * 3, 3, k=k, label=label)
    fitted = getattr(as_oracle(learner), how)(problem, 0)
    two, one, none = (fitted.predict(ask(X, task)) for task in range(3))
    assert (two[:, 1:-1] == -40).all()
    assert (one == np.where(np.arange(k) == 1, 0, -40)).all()
    assert not none.any()


@pytest.mark.parametrize(
    ("learner", "name"),
    [
        ("ridge", "Ridge"),
        ("svm", "SVM"),
        ("kernel", "Kernel"),
        ("optimistic", "Optimistic"),
        (RidgeClassifier(), "RidgeClassifier"),
    ],
)
def test_other_learners_refuse_by_name(learner, name, rng):
    with pytest.raises(ChainError, match=f"logistic loss, which {name} does not minimise"):
        as_oracle(learner).train(sample(SoftmaxLoss, 3, rng), 0)


def test_a_request_that_no_learner_could_serve_is_refused():
    problem = Multiclass.from_sample(np.eye(3), k=3, label=np.arange(3))
    with pytest.raises(ChainError, match="not for a multiclass problem and 'hinge'"):
        Supervision(problem, "hinge")
    with pytest.raises(ChainError, match="per_class needs"):
        Supervision(problem, per_class=True)


def chances(fitted, problem):
    ask = fitted.scores if isinstance(problem, Defer) else fitted.predict
    return softmax(ask(problem.query), axis=1)


@pytest.mark.parametrize(("kind", "k"), [(SoftmaxLoss, 2), (SoftmaxLoss, 4), (Defer, 3)])
class TestLikeOneFit:
    @pytest.mark.parametrize("start", ["train_resumable", "update"])
    @pytest.mark.parametrize("learner", ["logistic", "linear", GaussianNB()], ids=str)
    def test_updates_with_a_save_between(self, kind, k, learner, start, rng):
        problem, oracle = sample(kind, k, rng), as_oracle(learner)
        first, *later = thirds(problem)
        fitted = oracle.update(None, first, 0) if start == "update" else None
        fitted = fitted or oracle.train_resumable(first, 0)
        for batch in later:
            fitted = oracle.update(reloaded(fitted), batch, 0)
        expected = chances(oracle.train(problem, 0), problem)
        assert abs(chances(reloaded(fitted), problem) - expected).mean() < 0.01

    @pytest.mark.parametrize("learner", ["logistic", "linear"])
    def test_partitions(self, kind, k, learner, rng):
        problem, oracle, fitted = sample(kind, k, rng), as_oracle(learner), None
        for _ in range(20):
            total = reduce(add, (oracle.statistics(part, fitted) for part in thirds(problem)))
            fitted = oracle.finish(total)
            if oracle.has_converged(total, None):
                break
        expected = chances(oracle.train(problem, 0), problem)
        assert_allclose(chances(reloaded(fitted), problem), expected, atol=2e-3)


@pytest.mark.parametrize("learner", ["ridge", "linear", "plain-ridge", "kernel", "optimistic"])
def test_a_readout_of_numbers_survives_updates_and_saving(learner, rng):
    X, oracle = rng.normal(size=(60, 2)), as_oracle(learner)
    ours = plain = None
    for batch in thirds(Halves.from_sample(X, target=X[:, 0])):
        ours = oracle.update(ours and oracle.faded(reloaded(ours), 0.9), batch, 0)
        plain = oracle.update(plain and oracle.faded(plain, 0.9), batch.supervision().problem, 0)
    assert_allclose(reloaded(ours).predict(Query.of(X)), 2 * plain.predict(Query.of(X)))


def test_a_class_that_an_update_first_meets_gets_probability(rng):
    problem = sample(SoftmaxLoss, 3, rng)
    oracle, early = as_oracle("linear"), np.flatnonzero(problem.label < 2)
    fitted = oracle.update(oracle.update(None, problem.take(early), 0), problem, 0)
    whole = oracle.train(problem.take(np.append(early, np.arange(len(problem)))), 0)
    assert abs(chances(fitted, problem) - chances(whole, problem)).mean() < 0.05

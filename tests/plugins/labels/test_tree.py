"""The label tree's search, shape and bound."""

import numpy as np
import pytest
from attrs import evolve, frozen
from scipy import sparse

import reductions as rd
from reductions.core import Bound, M, Multiclass, Oracle, Predictor, R, sqrt
from reductions.plugins.labels import LabelSet, TopLabels

SMALL = rd.LabelTree(width=2, leaf=2)


@frozen(eq=False)
class Written(Predictor):
    estimates: np.ndarray

    def predict(self, query):
        return self.estimates[query.rows, query.task]


class Guessing(Oracle):
    """Random estimates, some beyond [0, 1] and many tied."""

    def train(self, problem, seed):
        shape = problem.X.shape[0], len(problem.tasks)
        return Written(np.random.default_rng(seed).integers(-1, 10, shape) / 8)


def products(fitted, rows):
    """Each label's product of clipped estimates, by walking up from its leaf."""
    shape, scores = fitted.reduction.shape, np.ones((rows, fitted.k))
    for label in range(fitted.k):
        node = shape.labels.tolist().index(label)
        for width, call in reversed([*zip(shape.widths, fitted.solutions, strict=True)]):
            scores[:, label] *= call.predictor.estimates[:, node].clip(0, 1)
            node //= width
    return scores


@pytest.mark.parametrize(("k", "width", "leaf"), [(3, 2, 2), (37, 2, 2), (100, 4, 3), (90, 16, 7)])
def test_exact_search_finds_what_scoring_every_label_does(k, width, leaf, rng):
    problem = LabelSet.from_sample(
        rng.normal(size=(40, 3)), k=k, vector=1 * (rng.random((40, k)) < 0.1)
    )
    fitted = rd.LabelTree(width, leaf)(Guessing()).train(problem, 0)
    expected, query = products(fitted, 40), problem.query
    np.testing.assert_allclose(fitted.predict(query), expected)
    assert (fitted.above(query, 0.3).toarray() == (expected > 0.3)).all()
    for n in 1, 2, k:
        assert (fitted.top(query, n) == np.argsort(-expected, axis=1, kind="stable")[:, :n]).all()


@pytest.mark.parametrize("kind", [LabelSet, Multiclass])
def test_a_perfect_oracle_gives_the_probabilities(kind, rng):
    context, mass = np.arange(60) % 3, rng.random(60)
    vector = np.eye(9)[rng.integers(9, size=60)]
    vector = vector if kind is Multiclass else 1 * (rng.random((60, 9)) < 0.2)
    column = {"label": vector.argmax(axis=1)} if kind is Multiclass else {"vector": vector}
    problem = kind.from_sample(1.0 * context[:, None], k=9, mass=mass, **column)
    fitted = SMALL(rd.as_oracle("table")).train(problem, 0)
    means = [np.average(vector[context == c], 0, mass[context == c]) for c in context]
    np.testing.assert_allclose(fitted.probabilities(problem.query), means, atol=1e-12)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_labels_of_similar_rows_share_a_node(form, rng):
    topic = rng.permutation(64) % 2
    label = np.arange(640) % 64
    X = np.kron(np.eye(2), np.ones(20))[topic[label]] * (rng.random((640, 40)) < 0.2)
    shape = (
        rd.LabelTree(leaf=32).settle(Multiclass.from_sample(form(X), k=64, label=label), 0).shape
    )
    assert shape.widths == (2, 32)
    assert (np.ptp(topic[shape.labels].reshape(2, 32), axis=1) == 0).all()


def test_a_beam_loses_a_label_even_under_perfect_nodes():
    # The labels have probabilities (.3, .3) under one node, and (.4, 0) under the other.
    X = np.array([[1.0], [1], [-1], [-1], [0], [0], [0]])
    label, mass = np.array([0, 1, 2, 3, 0, 1, 2]), np.array([1, 1, 1, 1, 0.3, 0.3, 0.4])
    problem = Multiclass.from_sample(X, k=4, label=label, mass=mass)
    exact, beam = (
        evolve(SMALL, beam=b)(rd.as_oracle("table")).train(problem, 0) for b in (None, 1)
    )
    assert (exact.predict(problem.query)[-1], beam.predict(problem.query)[-1]) == (2, 0)


@pytest.mark.parametrize("k", [4, 1000])
@pytest.mark.parametrize("source", ["label-set", "multiclass", "top-labels"])
def test_only_exact_search_has_a_bound(source, k):
    assert rd.explain("LabelTree", k, source=source).bound.regret is not None
    for chain in "LabelTree(beam=10)", "LabelTree(smoothing=0.5)":
        assert str(rd.explain(chain, k, source=source).bound) == "no bound"


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_the_bound_is_tight_at_one_label(depth):
    # The first label is always on. The last loses 2δ a level. Both are estimated at 1 − δ.
    k, delta = 2**depth, 1e-4
    link = SMALL.settle(TopLabels.from_sample(np.zeros((1, 1)), k=k, vector=np.ones((1, k))), 0)
    leaves = [[0], *([0, k - 2**level] for level in reversed(range(depth)))]
    vector = np.array([np.isin(range(k), link.shape.labels[own]) for own in leaves])
    reach = np.append((1 - 2 * delta) ** np.arange(depth + 1), 0)
    problem = TopLabels.from_sample(
        np.zeros((depth + 1, 1)), k=k, vector=1 * vector, mass=-np.diff(reach)
    )
    regrets = []

    class Misled(Oracle):
        def train(self, level, seed):
            truth = level.best(level.task, len(level.tasks))
            estimates = truth.copy()
            estimates[[0, -1]] = 1 - delta, 1 - delta + 1e-12
            regrets.append(level.mass @ (estimates - truth)[level.task] ** 2)
            return Written(np.tile(estimates, (depth + 1, 1)))

    answers = link.train(problem, Misled(), 0).predict(problem.query)
    regret = problem.mass @ problem.loss(answers)
    assert regret == pytest.approx(np.sqrt(2 * depth * sum(regrets)), rel=1e-3)
    assert f"{link.bound(problem).regret}" == "√(2H·M·R)"


@pytest.mark.slow
@pytest.mark.parametrize("source", ["label-set", "multiclass", "top-labels"])
def test_the_bound_survives_the_audit(source):
    assert rd.audit(SMALL, k=5, source=source, effort=0.15).holds


class WithoutDepth(rd.LabelTree):
    def bound(self, problem):
        return Bound(regret=sqrt(2 * M * R), mass=super().bound(problem).mass)


class Greedy(rd.LabelTree):
    @property
    def search(self):
        return evolve(super().search, beam=1)


class Smoothed(rd.LabelTree):
    @property
    def search(self):
        return evolve(super().search, smoothing=0.5)


@pytest.mark.slow
@pytest.mark.parametrize("fault", [WithoutDepth, Greedy, Smoothed])
def test_a_planted_fault_is_caught(fault):
    link = fault(width=2, leaf=2)
    # A missing depth shows only where labels are nearly certain, which one search can miss.
    assert not all(rd.audit(link, k=4, source="top-labels", seed=seed).holds for seed in range(3))

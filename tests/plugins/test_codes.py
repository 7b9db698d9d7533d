from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.linalg import hadamard
from sklearn.linear_model import Ridge

import reductions as rd
from reductions.core import VectorRegression
from reductions.plugins.codes import Exhaustive, Hadamard, RandomBinary
from reductions.plugins.learners import PlainRidge
from reductions.plugins.multiclass.one_against_all import onto_simplex

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 3))
TARGETS = {"real": RNG.normal(size=(40, 5)), "one-hot": np.eye(5)[np.arange(40) % 5]}
CODES = ["identity", "hadamard", RNG.normal(size=(5, 5)), RNG.normal(size=(9, 5))]


def distance(code):
    return min((a != b).sum() for a, b in combinations(code.T, 2))


@pytest.mark.parametrize(("d", "order"), [(1, 1), (2, 2), (3, 4), (8, 8), (9, 16)])
def test_hadamard_is_padded(d, order):
    np.testing.assert_array_equal(Hadamard().matrix(d, None, 0), hadamard(order)[:, :d])


@pytest.mark.parametrize("d", range(2, 8))
def test_the_exhaustive_code(d):
    code = Exhaustive().matrix(d, None, 0)
    assert (len(code), distance(code)) == (2 ** (d - 1) - 1, 2 ** (d - 2))


@given(st.integers(2, 17), st.integers(0, 3), st.integers(0, 1000))
def test_random_codes_have_distinct_words_and_no_constant_bit(d, spare, seed):
    code = RandomBinary().matrix(d, int(np.ceil(np.log2(d))) + spare, seed)
    assert distance(code) >= 1
    assert (np.ptp(code, axis=1) == 2).all()


@pytest.mark.parametrize("code", ["'random', m=2", "'hadamard', m=2", "[[1,1,0,0,1], [0,1,0,1,1]]"])
def test_two_bits_cannot_name_five_classes(code):
    with pytest.raises(rd.InputError, match=r"(least|only) 3"):
        rd.ReductionClassifier(f"ECOC({code})").fit(np.eye(5), range(5))


def test_the_minimum_distance_is_reported():
    assert "ρ = 4" in str(rd.explain("ECOC", k=8))
    model = rd.ReductionClassifier("ECOC('random', m=9)", "table").fit(np.eye(6), range(6))
    assert model.predictor_.reduction.distance == distance(model.predictor_.reduction.bits)


@pytest.mark.parametrize("code", CODES, ids=["identity", "hadamard", "square", "tall"])
@pytest.mark.parametrize("targets", TARGETS)
def test_ridge_through_any_invertible_code_is_plain_ridge(code, targets):
    Y = TARGETS[targets]
    plain = X @ np.linalg.solve(X.T @ X / 40 + 0.3 * np.eye(3), X.T @ Y / 40)
    coded = rd.ReductionRegressor(rd.OutputCode(code, fix_constant=False), PlainRidge(0.3))
    np.testing.assert_allclose(coded.fit(X, Y).predict(X), plain, atol=1e-9, rtol=0)
    # An intercept learns the constant row exactly, so fixing it changes nothing.
    coded = rd.ReductionRegressor(rd.OutputCode(code), Ridge(2.0))
    plain = Ridge(2.0).fit(X, Y).predict(X)
    np.testing.assert_allclose(coded.fit(X, Y).predict(X), plain, atol=1e-9, rtol=0)


def test_a_fixed_constant_row_parts_from_ridge_without_an_intercept():
    coded = rd.ReductionRegressor("OutputCode('hadamard')", PlainRidge()).fit(
        X, np.eye(4)[np.arange(40) % 4]
    )
    np.testing.assert_allclose(coded.predict(np.zeros((1, 3))), 0.25)


def test_a_code_that_cannot_be_inverted():
    with pytest.raises(rd.InputError, match=r"rank 1.*CompressedSensing"):
        rd.ReductionRegressor(rd.OutputCode([[1, 2], [2, 4]])).fit(X, X[:, :2])


def test_projection_onto_the_simplex():
    vectors = np.array([[0.2, 0.3, 0.5], [2, 0, 0], [0.8, 0.6, -1], [0, 0, 0]])
    expected = [[0.2, 0.3, 0.5], [1, 0, 0], [0.6, 0.4, 0], [1 / 3] * 3]
    np.testing.assert_allclose(onto_simplex(vectors), expected, atol=1e-15)


@pytest.mark.parametrize(("link", "rows"), [(rd.OutputCode(), 5), (rd.CompressedSensing(4), 4)])
def test_a_bound_needs_no_settling_first(link, rows):
    problem = VectorRegression.from_sample(X, vector=TARGETS["one-hot"], k=5)
    bound = link.bound(problem)
    assert bound(1.0) - bound(0.0) == pytest.approx(rows)  # The mean over rows becomes their sum.

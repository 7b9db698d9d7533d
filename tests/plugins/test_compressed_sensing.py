from itertools import combinations

import numpy as np
import pytest
from attrs import evolve, frozen
from scipy import sparse
from scipy.linalg import hadamard
from sklearn import linear_model

import reductions as rd
from reductions.core import Decoder, R, VectorRegression
from reductions.plugins.codes import RandomOrthonormal, SingularVectors, SubsampledHadamard
from reductions.plugins.decoders import BestFit, Correlation, Lasso
from reductions.registry import installed

SHORT_CODES = ["orthonormal", "subsampled-hadamard", "svd"]
SPARSE_DECODERS = ["best-fit", "omp", "lasso"]
# Three unit vectors at 120°: any two have squared singular values 1/2 and 3/2.
TRIPOD = [[1, -0.5, -0.5], [0, 0.75**0.5, -(0.75**0.5)]]


def label_pairs(n, d, seed=0):
    """Rows of two labels each."""
    return np.random.default_rng(seed).permuted(np.tile(np.arange(d) < 2, (n, 1)), axis=1) * 1.0


def recalled(chain, Y):
    """The estimates when every regression is answered exactly."""
    X = np.arange(Y.shape[0])[:, None]
    return rd.MultilabelClassifier(chain, "table", random_state=0).fit(X, Y).decision_function(X)


def bound_on(chain, vectors):
    """The bound for one context whose target is any of the vectors, with equal chances."""
    distribution = rd.Distribution("a" * len(vectors), vector=vectors)
    problem = VectorRegression.from_distribution(distribution)
    return chain.settle(problem, 0).bound(problem)


@pytest.mark.parametrize("code", [RandomOrthonormal(), SubsampledHadamard()])
@pytest.mark.parametrize("d", range(2, 10))
def test_a_random_code_is_half_as_long_seeded_and_tells_labels_apart(code, d):
    for seed in range(5):
        matrix = code.matrix(d, None, seed)
        assert matrix.shape == (np.ceil(d / 2), d)
        assert np.array_equal(matrix, code.matrix(d, None, seed))
        assert len(np.unique(matrix, axis=1).T) == d


def test_the_orthonormal_code_has_orthonormal_rows():
    matrix = RandomOrthonormal().matrix(20, 7, 0)
    assert np.allclose(matrix @ matrix.T, np.eye(7))


def test_the_subsampled_code_has_distinct_rows_of_hadamards_matrix():
    rows = set(map(tuple, SubsampledHadamard().matrix(20, 9, 0)))
    assert len(rows) == 9
    assert rows <= set(map(tuple, hadamard(32)[:, :20]))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.csr_array])
def test_the_svd_code_spans_the_top_singular_vectors_of_the_weighted_labels(form):
    Y, mass = label_pairs(40, 9), np.random.default_rng(1).random(40)
    top = np.linalg.svd(np.sqrt(mass)[:, None] * Y).Vh[:3]
    code = SingularVectors().fit(form(Y), mass, 3, 0)
    assert np.allclose(code.T @ code, top.T @ top)


@pytest.mark.parametrize("decoder", SPARSE_DECODERS)
@pytest.mark.parametrize("code", ["orthonormal", "subsampled-hadamard"])
def test_a_sparse_decoder_recovers_labels_from_fewer_exact_measurements(code, decoder):
    Y = label_pairs(20, 24)
    assert np.allclose(recalled(rd.CompressedSensing(18, code, decoder), Y), Y, atol=1e-6)


def test_correlation_projects_onto_the_rows_of_the_code():
    estimates = recalled(rd.CompressedSensing(code=[[2, 2, 0], [0, 0, 5]]), np.eye(3))
    assert np.allclose(estimates, [[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]])


@pytest.mark.parametrize("decoder", ["correlation", *SPARSE_DECODERS])
def test_a_learned_code_never_predicts_a_label_that_it_did_not_see(decoder):
    Y = np.eye(8)[[1, 4, 6, 1]]
    assert np.allclose(recalled(rd.CompressedSensing(3, "svd", decoder), Y), Y)


def test_best_fit_is_the_least_squares_fit_on_the_best_support():
    rng = np.random.default_rng(0)
    code, measurements = rng.normal(size=(4, 7)), rng.normal(size=(10, 4))
    for b, found in zip(measurements, BestFit().recover(code, measurements, 2), strict=True):
        least = min(np.linalg.lstsq(code[:, pair], b)[1][0] for pair in combinations(range(7), 2))
        assert np.count_nonzero(found) == 2
        assert ((code @ found - b) ** 2).sum() == pytest.approx(least)


def test_lasso_meets_the_lassos_optimality_conditions():
    rng = np.random.default_rng(0)
    code, measurements = rng.normal(size=(10, 20)), rng.normal(size=(5, 10))
    code /= np.linalg.norm(code, axis=0)
    for b, found in zip(measurements, Lasso().recover(code, measurements, 3), strict=True):
        pull, used = (b - code @ found) @ code, found != 0
        assert 1 <= used.sum() <= 3
        assert np.allclose(pull[used], np.abs(pull).max() * np.sign(found[used]))


@pytest.mark.parametrize("decoder", ["correlation", *SPARSE_DECODERS])
@pytest.mark.parametrize("rows", [0, 1, 2])
def test_measurements_of_zero_decode_to_no_labels(decoder, rows):
    code = RandomOrthonormal().matrix(6, 3, 0)
    settled = installed().decoders[decoder].settle(code, 1)
    assert np.array_equal(settled.recover(code, np.zeros((rows, 3)), 1), np.zeros((rows, 6)))


class NeverDense(sparse.csr_matrix):
    def toarray(self, *args, **kwargs):
        assert self.shape != (60, 12), "the labels were made dense"
        return super().toarray(*args, **kwargs)


@pytest.mark.parametrize("code", SHORT_CODES)
def test_sparse_labels_stay_sparse_and_give_the_same_model(code):
    X, Y = np.random.default_rng(0).normal(size=(60, 5)), label_pairs(60, 12)
    model = rd.MultilabelClassifier(
        rd.CompressedSensing(code=code), linear_model.Ridge(), random_state=0
    )
    expected = model.fit(X, Y).decision_function(X)
    assert np.allclose(model.fit(X, NeverDense(Y)).decision_function(X), expected)


def test_correlations_bound_is_the_regressors_share_plus_what_the_code_loses():
    bound = bound_on(rd.CompressedSensing(code=[[2, 2, 0], [0, 0, 5]]), np.eye(3))
    assert bound(0.1) == pytest.approx(2 * 0.1 / 8 + 0.5)
    assert bound.consistency == "up to a floor"


def test_a_code_that_spans_the_targets_leaves_no_floor():
    assert bound_on(rd.CompressedSensing(2, "svd"), np.eye(5)[:2]).consistency == "yes"


def test_best_fit_has_the_sparse_theorem_only_where_the_mean_is_sparse():
    chain = rd.CompressedSensing(code=TRIPOD, decoder="best-fit", sparsity=1)
    assert bound_on(chain, [[0, 1, 0]])(0.1) == pytest.approx(4 * 2 * 0.1 / 0.5)
    # Each vector is 1-sparse, but their mean leaves a tail of length 1/2.
    floor = 2 * (0.5 + 2 * 0.5 / 0.5**0.5) ** 2
    assert bound_on(chain, np.eye(3)[:2])(0.1) == pytest.approx(8 * 2 * 0.1 / 0.5 + floor)


@pytest.mark.parametrize(
    "arguments", [{"decoder": "omp"}, {"decoder": "lasso"}, {"decoder": "best-fit", "sparsity": 2}]
)
def test_no_bound_is_claimed_without_a_theorem(arguments):
    assert bound_on(rd.CompressedSensing(code=TRIPOD, **arguments), [[0, 1, 0]]).type == "none"


def test_a_sample_does_not_show_that_its_means_are_sparse():
    sample = VectorRegression.from_sample(np.eye(3), vector=np.eye(3), k=3)
    chain = rd.CompressedSensing(code=TRIPOD, decoder="best-fit").settle(sample, 0)
    assert chain.bound(sample).type == "none"


@pytest.mark.parametrize("decoder", ["correlation", "best-fit"])
@pytest.mark.parametrize("code", SHORT_CODES)
@pytest.mark.parametrize("k", [4, 7])
@pytest.mark.slow
def test_the_bound_survives_the_audit(code, decoder, k):
    chain = rd.CompressedSensing(k - 1, code, decoder, sparsity=1)
    assert rd.audit(chain, k=k, effort=0.03).holds is not False


def test_the_bound_survives_the_audit_inside_a_chain():
    assert rd.audit("OneHot ∘ CompressedSensing ∘ Probing ∘ Costing", k=5, effort=0.1).holds


@frozen
class Boastful(Decoder):
    """Another decoder, with its bound shrunk."""

    honest: Decoder
    factor: float

    def settle(self, code, sparsity):
        return evolve(self, honest=self.honest.settle(code, sparsity))

    def recover(self, code, measurements, sparsity):
        return self.honest.recover(code, measurements, sparsity)

    def bound(self, code, sparsity, problem):
        bound = self.honest.bound(code, sparsity, problem)
        return evolve(bound, regret=self.factor * bound.regret)


# Correlation's bound is an equality. Best fit confuses two labels at R = 1/4, where its regret is
# 7/4 and its bound 2.
@pytest.mark.parametrize(("decoder", "factor"), [(Correlation(), 0.95), (BestFit(), 0.7)])
def test_the_audit_breaks_a_shrunk_bound(decoder, factor):
    def holds(decoder):
        chain = rd.CompressedSensing(code=TRIPOD, decoder=decoder, sparsity=1)
        one_label = rd.Distribution("a", vector=[[0, 1, 0]])
        return rd.audit(chain, distribution=one_label, effort=0.04).holds

    assert holds(decoder)
    assert holds(Boastful(decoder, factor)) is False


def test_the_audit_breaks_a_bound_without_its_floor():
    class Floorless(Correlation):
        def bound(self, code, sparsity, problem):
            return rd.Bound(regret=R)

    assert rd.audit(rd.CompressedSensing(decoder=Floorless()), k=4, effort=0.03).holds is False


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"m": 0}, "m must be a whole number"),
        ({"sparsity": 1.5}, "sparsity must be a whole number"),
        ({"decoder": "opm"}, "no decoder is named 'opm'"),
        ({"decoder": 3}, "a decoder is a registered name"),
        ({"m": 41}, "has 1 to 40 rows, not 41"),
        ({"m": 5, "code": "subsampled-hadamard"}, "has 6 to 40 rows, not 5"),
        ({"m": 4, "sparsity": 5}, "sparsity must be at most 4"),
        ({"code": [[0] * 40]}, "measures nothing"),
        ({"decoder": "best-fit", "sparsity": 5}, "cannot try every set of 5 labels among 40"),
    ],
)
def test_bad_arguments_are_refused_with_the_reason(arguments, message):
    with pytest.raises(rd.InputError, match=message):
        recalled(rd.CompressedSensing(**arguments), label_pairs(5, 40))


def test_the_svd_code_has_no_matrix_without_labels():
    with pytest.raises(rd.InputError, match="learned from label vectors"):
        SingularVectors().matrix(5, None, 0)

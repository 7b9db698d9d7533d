"""A label tree's default learner, which is discriminant analysis for classes with dense rows."""

from typing import Any

import numpy as np
from attrs import field, fields, frozen

from reductions.core import Array, Features, Predictor, Query, Resumable, divide
from reductions.plugins.learners.linear.hyperplanes import Hyperplanes
from reductions.plugins.learners.linear.moments import DenseMoments
from reductions.plugins.learners.linear.sparse_ridge import SparseRidge, is_sparse_or_wide
from reductions.plugins.learners.margins import Summary
from reductions.plugins.learners.numerics import as_matrix, dense_rows, require_finite
from reductions.plugins.learners.workers import one_blas_thread

_FAINT = -100.0
"""Log-probabilities below this are drawn in above −700, to keep their order as probabilities."""
_NEVER = -1e30
"""The logarithm of a share of 0. It is finite so that differences are numbers."""
_TINY = 1e-3
"""A scatter of standardised features that is added so that classes of one row have some."""
_MOST_AGREEMENT, _USUAL_AGREEMENT, _FEW_ROWS = 0.95, 0.3, 5
"""The first keeps a weight finite. The second is assumed where no class has two rows. A column's
agreement is averaged with the mean of all columns, which counts as the third's number of rows."""


@frozen
class NodeLearner(SparseRidge):
    """A label tree's default. It is `SparseRidge`, except where each row has exactly one class.

    There, dense rows get linear discriminant analysis, since least squares hides the classes that
    lie between others. For sparse rows, the ``prior`` applies, and each feature is weighted by how
    well the rows of a class agree on it.

    Args:
        alpha: As for `SparseRidge`.
        prune: Likewise.
        prior: Likewise, but only for classes.
    """

    prior: float = field(default=25.0, validator=fields(SparseRidge).prior.validator)

    def _fit(self, problem: Any, X: Features, y: Array, per_task: int, seed: int) -> Predictor:
        if not (len(y) and _is_one_hot(y)):
            return SparseRidge(self.alpha, self.prune)._fit(problem, X, y, per_task, seed)
        if is_sparse_or_wide(X):
            return super()._fit(problem, X, y, per_task, seed)
        from scipy import sparse

        share, function = problem.mass / problem.mass.sum(), problem.task + y.argmax(axis=1)
        points = dense_rows(X, problem.rows)
        points -= (centre := share @ points)
        shape = len(problem.tasks), len(problem)
        members = sparse.csr_array((share, (function, np.arange(len(problem)))), shape)
        points *= np.sqrt(share)[:, None]
        with one_blas_thread():
            covariance = require_finite(points.T @ points)
        sums = members.sqrt() @ points
        shares = members.sum(axis=1).reshape(-1, y.shape[1])
        return Discriminants.of(shares, sums, centre, covariance, len(problem))

    def _scales(self, problem: Any, X: Features, y: Array) -> Array:
        """A cosine cannot learn to ignore a feature, so a few numbers would drown a text."""
        from scipy import sparse

        X = sparse.csr_array(X, dtype=float)[problem.rows]
        counts = (X != 0).sum(axis=0)
        agreement = _agreement(X, problem.task + y.argmax(axis=1))
        # How much likelier a row is to share the feature with one of its class than with any.
        lift = agreement / (1 - _MOST_AGREEMENT * agreement) * len(y) / counts.clip(min=1)
        squares = require_finite(X.power(2).sum(axis=0))
        return np.asarray(np.sqrt(divide(np.log1p(lift) * counts, squares)))

    def _margins(self, total: Summary, changed: Array | None = None, shape: Any = None) -> Any:
        moments = total.sums.unpacked()
        if not (isinstance(moments, DenseMoments) and (width := _classes_a_group(moments))):
            return super()._margins(total, changed if total.margins else None, shape)
        weight, group = moments.sizes[:, 2] / moments.sizes[:, 2].sum(), moments.group
        centre = weight @ moments.mean_x
        offsets, own = moments.mean_x - centre, weight[group] * (group >= 0)
        covariance = np.tensordot(weight, moments.products, 1) + weight * offsets.T @ offsets
        sums = own[:, None] * (moments.cross + moments.mean_y[:, None] * offsets[group])
        shares = (own * moments.mean_y.clip(min=0)).reshape(-1, width)
        return Discriminants.of(shares, sums, centre, covariance, moments.sizes[:, 0].sum())

    def _resumable(self, total: Summary, margins: Predictor, new_rows: int = 0) -> Resumable:
        if isinstance(margins, Discriminants):  # They are always solved afresh.
            return Resumable(margins, Summary(total.sums, total.form))
        return super()._resumable(total, margins, new_rows)


def _agreement(X: Any, label: Array) -> Array:
    """Each column's correlation between two rows of one class. A rare column's is near the mean."""
    sizes, squares = np.bincount(label), X.power(2)
    share = divide(1, (sizes - 1).clip(min=0))  # Then all of a row's pairs weigh 1.
    members = type(X)((np.ones(len(label)), (label, np.arange(len(label)))))
    is_paired = 1.0 * (sizes[label] > 1)
    centre, counts = is_paired.sum() * X.mean(axis=0) ** 2, is_paired @ (X != 0)
    products = share @ (members @ X).power(2) - share[label] @ squares
    found = divide(products - centre, is_paired @ squares - centre).clip(0, 1)
    usual = np.append(found[counts > 1], _USUAL_AGREEMENT).mean()
    return np.asarray((counts * found + _FEW_ROWS * usual) / (counts + _FEW_ROWS))


def _is_one_hot(y: Array) -> bool:
    return bool(y.min() == 0 and (y.max(axis=1) == 1).all() and (y.sum(axis=1) == 1).all())


def _classes_a_group(moments: DenseMoments) -> int:
    """The number of functions in each group if their targets are shares of 1, and otherwise 0."""
    has_rows = moments.group >= 0
    group, means = moments.group[has_rows], moments.mean_y[has_rows]
    widths = np.unique(np.bincount(group))
    are_shares = np.allclose(np.bincount(group, means), 1) and (means > -1e-9).all()
    return int(widths[0]) if are_shares and len(widths) == 1 and widths[0] > 1 else 0


@frozen(eq=False)
class Discriminants(Predictor):
    """Each class's probability, if classes are Gaussians with one covariance.

    A node's classes compete with one wide Gaussian that stands for the other nodes' rows. So a row
    that is far from all of them gets small estimates, which compare between nodes.
    """

    logits: Hyperplanes
    centre: Array
    form: Array
    """The wide Gaussian's logit is this quadratic form of the row, plus the node's ``others``."""
    others: Array

    @classmethod
    def of(
        cls, shares: Array, sums: Array, centre: Array, covariance: Array, rows: float
    ) -> "Discriminants":
        """Given ``shares[node, class]`` of mass, and the ``sums`` of centred rows by them."""
        share, variance = shares.ravel(), covariance.diagonal()
        scale = divide(1, np.sqrt(variance * (variance > 1e-24 * centre**2)))
        means, size = divide(sums, share[:, None]) * scale, len(centre)
        with one_blas_thread():
            between = share * means.T @ means
            scatter = rows * (covariance * np.outer(scale, scale) - between)
            within = _shrunk(scatter, max(rows - np.count_nonzero(share), 0))
            weights = means @ (precision := np.linalg.inv(within))
            form = (precision - np.linalg.inv(within + between)) * np.outer(scale, scale) / 2
            widening = np.linalg.slogdet(np.eye(size) + precision @ between).logabsdet / 2
        outside = 1 - shares.sum(axis=1)
        intercepts = _log(share) - np.vecdot(weights, means) / 2 - weights @ (scale * centre)
        others = _log(outside * (outside > 1e-9)) - widening
        return cls(Hyperplanes(weights * scale, intercepts), centre, form, others)

    def predict(self, query: Query) -> Array:
        return self.predict_grid(query, np.arange(1))[:, 0]

    def predict_grid(self, query: Query, offsets: Array) -> Array:
        width = len(self.logits.intercepts) // len(self.others)
        node, place = np.divmod(query.task, width)
        if offsets.min(initial=0) < 0 or place.max(initial=0) + offsets.max(initial=0) >= width:
            return super().predict_grid(query, offsets)
        rows, row = np.unique(query.rows, return_inverse=True)
        points = dense_rows(as_matrix(query.X), rows)
        logits = self.logits.predict_grid(Query(points, row, node * width), np.arange(width))
        points -= self.centre
        others = np.vecdot(points @ self.form, points)[row, None] + self.others[node, None]
        most = np.maximum(logits.max(axis=1, keepdims=True), others)
        logits -= most
        logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True) + np.exp(others - most))
        is_faint = logits < _FAINT
        logits[is_faint] = _FAINT * (7 - 6 * (logits[is_faint] / _FAINT) ** -0.1)
        chances = np.exp(logits) * (self.logits.intercepts > _NEVER / 2).reshape(-1, width)[node]
        return np.take_along_axis(chances, place[:, None] + offsets, axis=1)


def _shrunk(scatter: Array, freedom: float) -> Array:
    """A covariance, moved towards a sphere by the oracle approximating shrinkage estimator."""
    size, trace, squares = len(scatter), scatter.trace(), np.vdot(scatter, scatter)
    share = (squares + trace**2 + _TINY) / ((freedom + 1) * abs(squares - trace**2 / size) + _TINY)
    share, variance = np.clip(share, 1e-6, 1), (abs(trace) / size + _TINY) / (freedom + 1)
    return np.asarray((1 - share) * scatter / max(freedom, 1) + share * variance * np.eye(size))


def _log(shares: Array) -> Array:
    return np.log(shares, out=np.full(len(shares), _NEVER), where=shares > 0)

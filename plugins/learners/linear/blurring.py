"""Rounds the sums from which the few rows of a rare category could be worked out.

The sum of flag × income is the income of the one row that sets the flag. So in such rows, every
amount is rounded to at most half its deviation.
"""

from typing import Any

import numpy as np

from reductions.core import Array, checks


def is_rare_flag(rows: Array, mean: Array, square: Array) -> Array:
    """Whether a feature with this mean and mean square is a flag that few of many ``rows`` set."""
    is_seldom = (rows * mean**2 < checks.FEW_ROWS * square) & (rows >= checks.FEW_ROWS)
    return np.asarray(_is_flag(mean, square) & is_seldom)


def _is_flag(mean: Array, square: Array) -> Array:
    """Whether it could lie in [0, 1], as a word's weight does too."""
    return np.asarray((mean > 1e-13) & (square <= mean * (1 + 1e-6)))


def rounding(rows: Array, means: Any, products: Any) -> Any:
    """What to add to the ``products``, a CSR matrix with each group's mean ``x·xᵀ`` as a row."""
    from scipy import sparse

    cells, width = products.tocoo(), means.shape[1]
    if not cells.nnz:
        return products
    group, (flag, amount) = cells.row, np.divmod(cells.col.astype(np.int64), width)
    squares = _squares(products, means.shape)
    share, mean, square = means[group, flag], means[group, amount], squares[group, amount]
    is_amount = ~_is_flag(mean, square) & (square > mean**2)
    at = np.flatnonzero(is_rare_flag(rows[group], share, squares[group, flag]) & is_amount)
    step = _step(square[at] - mean[at] ** 2) * share[at]
    change = (cells.data[at] / step).round() * step - cells.data[at]
    places = np.append(cells.col[at], amount[at] * width + flag[at])
    return sparse.csr_array((np.tile(change, 2), (np.tile(group[at], 2), places)), products.shape)


def shift_of_few(rows: Array, means: Any, products: Any) -> Any:
    """What rounds the ``means`` of groups with few ``rows``, by a feature's widest spread."""
    from scipy import sparse

    cells, squares = means.tocoo(), _squares(products, means.shape)
    if not (is_few := rows[cells.row] < checks.FEW_ROWS).any():
        return sparse.csr_array(means.shape)
    group, feature, mean = cells.row[is_few], cells.col[is_few], cells.data[is_few]
    variance = (squares - means**2).max(axis=0).toarray().ravel()[feature]
    at = np.flatnonzero((variance > 0) & ~np.isclose(squares[group, feature], mean))  # No flag.
    step = _step(variance[at])
    shift = (mean[at] / step).round() * step - mean[at]
    return sparse.csr_array((shift, (group[at], feature[at])), means.shape)


def _step(variance: Array) -> Array:
    """Powers of two nest, so a row that is in several groups is no better known for that."""
    return np.asarray(np.exp2(np.floor(np.log2(np.sqrt(variance) / 2))))


def _squares(products: Any, shape: tuple[int, int]) -> Any:
    cells = products.tocoo()
    first, second = np.divmod(cells.col.astype(np.int64), shape[1])
    at = first == second
    return type(products)((cells.data[at], (cells.row[at], first[at])), shape)


def change_of_targets(change: Any, group: Array, weights: Any) -> Any:
    """What to add to each function's ``cross``, so that its ``weights`` stay the solution.

    That is its weights times the ``change`` in the products of its ``group``.
    """
    from scipy import sparse

    cells, weights, width = change.tocoo(), sparse.coo_array(weights), weights.shape[1]
    first, second = np.divmod(cells.col.astype(np.int64), width)
    # Both factors are laid out by the pairs of a group and a feature that occur.
    pairs = np.append(group[weights.row], cells.row).astype(np.int64) * width
    used, place = np.unique(pairs + np.append(weights.col, first), return_inverse=True)
    own, its = np.split(place, [weights.nnz])
    left = sparse.csr_array((weights.data, (weights.row, own)), (len(group), len(used)))
    return left @ sparse.csr_array((cells.data, (its, second)), (len(used), width))

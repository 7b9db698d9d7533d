"""The slate with the highest total score, for many rows at once."""

import numpy as np

from reductions.core import Array, Query, RowError
from reductions.data import Candidates

EMPTY = -1
"""In place of an action, for a slot that a row does not have."""


def best_slates(scores: Array, query: Query | None = None) -> Array:
    """Assign distinct actions to the slots so that the sum of their scores is highest.

    Args:
        scores: Indexed ``[row, slot, action]``, with −∞ for an action that cannot fill a slot.
        query: The rows, for messages. Among its candidates, a tie goes by the order of the table
            of actions, since that of a list could give away the logged slate.

    Returns:
        An action for each row and slot, or −1 for a slot that allows none.

    Raises:
        RowError: If a row has too few actions to fill its slots.

    Examples:
        Filling the slots in turn would earn 3, not 4:

        >>> best_slates(np.array([[[3.0, 2.0], [2.0, 0.0]]])).tolist()
        [[1, 0]]
    """
    rows = np.arange(len(scores)) if query is None else query.rows
    if query is None or not isinstance(query.X, Candidates):
        return _assigned(-scores, rows)
    order = query.X.ranked(rows, np.zeros(scores.shape[::2]))
    slates = _assigned(-np.take_along_axis(scores, order[:, None], 2), rows)
    return np.where(slates == EMPTY, EMPTY, np.take_along_axis(order, slates, 1))


def _assigned(costs: Array, names: Array) -> Array:
    """The Hungarian method: each slot in turn joins by the cheapest path of reassignments."""
    n, slots, k = costs.shape
    slate, holder, price = np.full((n, slots), EMPTY), np.full((n, k), EMPTY), np.zeros((n, k))
    is_open = costs.min(axis=2, initial=np.inf) < np.inf
    for new in range(slots):
        distance, via = costs[:, new] + price, np.full((n, k), new)
        is_reached, end = np.zeros((n, k), dtype=bool), np.zeros(n, dtype=np.intp)
        rows = filled = np.flatnonzero(is_open[:, new])
        while len(rows):  # Dijkstra's search, as far as an action that no slot holds.
            left = np.where(is_reached[rows], np.inf, distance[rows])
            for row in rows[left.min(axis=1) == np.inf][:1]:
                cause = f"{is_open[row].sum()} slots cannot be filled with distinct actions"
                count = (costs[row] < np.inf).any(axis=0).sum()
                raise RowError(f"{cause} from the {count} on offer", int(names[row]))
            end[rows] = left.argmin(axis=1)
            is_reached[rows, end[rows]] = True
            rows = rows[holder[rows, end[rows]] != EMPTY]
            action, each = end[rows], np.arange(len(rows))
            moved = costs[rows, holder[rows, action]] + price[rows]
            moved += (distance[rows, action] - moved[each, action])[:, None]
            is_nearer = (moved < distance[rows]) & ~is_reached[rows]
            via[rows] = np.where(is_nearer, holder[rows, action][:, None], via[rows])
            distance[rows] = np.where(is_nearer, moved, distance[rows])
        row, action = is_reached.nonzero()
        price[row, action] += distance[row, end[row]] - distance[row, action]
        rows, action = filled, end[filled]
        while len(rows):  # Each slot on the path takes the action that it reached.
            slot = via[rows, action]
            freed = slate[rows, slot]
            slate[rows, slot], holder[rows, action] = action, slot
            rows, action = rows[slot != new], freed[slot != new]
    return slate

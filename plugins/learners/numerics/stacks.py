"""Tasks of similar size, padded to one shape so that one array operation serves them all."""

from collections.abc import Iterator

import numpy as np
from attrs import frozen

from reductions.core import Array, Features, Problem, order_of
from reductions.plugins.learners.numerics.matrices import cells_per_row, is_mostly_zeros

_CELLS_PER_STACK = 1 << 18


@frozen(eq=False)
class TaskStack:
    """Arrays indexed ``[task, row]``. Padding repeats a task's last row, with no weight."""

    rows: Array
    weight: Array
    """Mass, rescaled to mean 1 in each task, so that the units of cost do not regularise."""
    targets: Array
    """Indexed ``[task, row, output]``."""
    outputs: Array
    """The number of each function to be fitted, indexed ``[task, output]``."""

    @property
    def share(self) -> Array:
        """Each row's part of its task's weight."""
        return np.asarray(self.weight / self.weight.sum(axis=1, keepdims=True))

    def mean(self, values: Array) -> Array:
        """Each task's weighted mean of ``values[task, row, :]``, indexed ``[task, 1, :]``."""
        return np.asarray(self.share[:, None] @ values)

    def centred_targets(self) -> tuple[Array, Array]:
        """The targets less their means, and the means. Both are exact for a constant target."""
        first = self.targets[:, :1].astype(float)
        centred = self.targets - first
        offset = self.mean(centred)
        centred -= offset
        return centred, (first + offset)[:, 0]


def stacks(
    problem: Problem, X: Features, targets: Array, per_task: int, gram_size: int = 0
) -> Iterator[TaskStack]:
    """Every task that has rows, largest first. ``targets`` has a column for each output.

    ``gram_size`` limits the side of a task's Gram matrix, where that may outweigh its rows.
    The cuts depend only on the problem, which is why results do not depend on ``n_jobs``.
    """
    gram_size = gram_size or (X.shape[1] if is_mostly_zeros(X) else 0)
    sizes = np.bincount(problem.task)
    starts = np.cumsum(sizes) - sizes
    order = order_of(problem.task)
    pending = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    while len(pending):
        longest = sizes[pending[0]]
        features = cells_per_row(X) + min(longest, gram_size)
        tasks = pending[: max(1, _CELLS_PER_STACK // (longest * (features + targets.shape[1])))]
        tasks = tasks[sizes[tasks] >= 0.75 * longest - 16]
        pending = pending[len(tasks) :]
        size, place = sizes[tasks, None], np.arange(longest)
        members = order.take(starts[tasks, None] + np.minimum(place, size - 1))
        mass = problem.mass.take(members) * (place < size)
        weight = mass / mass.sum(axis=1, keepdims=True) * size
        outputs = tasks[:, None] * per_task + np.arange(targets.shape[1])
        yield TaskStack(problem.rows.take(members), weight, targets[members], outputs)

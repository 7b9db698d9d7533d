"""A kernel expansion for each task, as plain arrays."""

from collections.abc import Sequence
from typing import Any, Self, cast

import numpy as np
from attrs import frozen

from reductions.core import Array, Features, is_sparse
from reductions.plugins.learners.grouped import GroupedPredictor
from reductions.plugins.learners.kernel.gaussian import Gaussian, similarity
from reductions.plugins.learners.numerics.matrices import as_matrix, blocks
from reductions.plugins.learners.running.blas import one_blas_thread

Expansion = tuple[Array, Array, Array, Array]
"""What is fitted to one set of rows: its tasks, its centres as rows of ``X``, the coefficients
indexed ``[centre, task]``, and the tasks' means."""


@frozen(eq=False)
class KernelPredictor(GroupedPredictor):
    """Answers a task's mean plus a weighted sum of the kernel at the centres of its expansion."""

    kernel: Gaussian
    points: tuple[Array, ...]
    """Every centre, once: as one dense array, or as the three arrays of a CSR matrix."""
    centres: Array
    """The expansions' centres, end to end, as places in ``points``."""
    coefficients: Array
    """Indexed like ``centres``, then by a task's number modulo the width."""
    ends: Array
    """Expansion ``e``, counted from 0, has the centres from ``ends[e]`` to ``ends[e + 1]``."""
    model_of: Array
    constants: Array
    """Each task's mean."""

    @classmethod
    def of(cls, kernel: Gaussian, X: Features, fits: Sequence[Expansion], count: int) -> Self:
        model_of, means = np.zeros(count, dtype=np.intp), np.zeros(count)
        for number, (tasks, centres, _, mean) in enumerate(fits, start=1):
            model_of[tasks], means[tasks] = number if len(centres) else 0, mean
        every = [np.arange(0), *(fit[1] for fit in fits)]
        rows, centres = np.unique(np.concatenate(every), return_inverse=True)
        points, ends = kernel.embed(X, rows), np.cumsum([*map(len, every)])
        parts = (points.data, points.indices, points.indptr) if is_sparse(points) else (points,)
        width = max((tasks[-1] - tasks[0] + 1 for tasks, *_ in fits), default=1)
        coefficients = np.zeros((len(centres), width))
        for (tasks, _, own, _), start in zip(fits, ends, strict=False):
            coefficients[start : start + len(own), tasks % width] = own
        return cls(kernel, parts, centres, coefficients, ends, model_of, means)

    def _answers(self, model: int, X: Features, tasks: Array) -> Array:
        X, span = as_matrix(X), slice(*self.ends[model : model + 2])
        points: Features = self.points[0]
        if len(self.points) > 1:
            from scipy import sparse

            shape = len(self.points[2]) - 1, len(self.kernel.scale)
            points = sparse.csr_array(cast(Any, self.points), shape)
        centres, rows = points[self.centres[span]], np.arange(X.shape[0])
        coefficients = self.coefficients[span, tasks % self.coefficients.shape[1]]
        parts = (self.kernel.embed(X, rows[b]) for b in blocks(len(rows), len(coefficients), 512))
        with one_blas_thread():
            sums = [similarity(centres, part).T @ coefficients for part in parts]
        return np.asarray(self.constants[tasks] + np.concatenate(sums))

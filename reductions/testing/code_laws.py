"""What every coding matrix must do."""

import pickle
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from reductions.check.audit import audit
from reductions.core import Array, CodingMatrix, InputError
from reductions.plugins.multiclass import ECOC
from reductions.plugins.vectors import CompressedSensing, OutputCode
from reductions.testing.support import expect, expect_close


def _fitted(code: CodingMatrix, d: int, m: int | None) -> Array:
    label_sets = np.random.default_rng(0).integers(2, size=(50, d)).astype(float)
    return code.fit(label_sets, np.full(50, 1 / 50), m, 7)


def _matrices(code: CodingMatrix) -> Iterator[tuple[int, Array]]:
    """The code for 2 to 9 columns, but for any size that it refuses."""
    for d in range(2, 10):
        with suppress(InputError):
            yield d, _fitted(code, d, None)


def has_a_distinct_column_for_each_label(code: CodingMatrix) -> None:
    matrices = list(_matrices(code))
    expect(matrices, "the code refuses every size from 2 to 9")
    for d, matrix in matrices:
        expect(matrix.ndim == 2 and matrix.shape[1] == d, f"shape {matrix.shape} for {d} labels")
        expect(np.isfinite(matrix).all(), f"an entry is not finite, for {d} labels")
        expect(np.unique(matrix, axis=1).shape[1] == d, f"two of {d} columns are the same")


def has_the_length_asked_for_or_refuses(code: CodingMatrix) -> None:
    for m in (1, 3, 4, 8):
        with suppress(InputError):
            rows = len(_fitted(code, 4, m))
            expect(rows == m, f"asked for {m} rows, it gave {rows}; raise InputError instead")


def is_deterministic_and_pickles(code: CodingMatrix) -> None:
    copy = pickle.loads(pickle.dumps(code))
    expect(copy == code, "a code must be a frozen attrs value")
    for (_, matrix), (_, again) in zip(_matrices(code), _matrices(copy), strict=True):
        expect_close(again, matrix, "one seed gave two matrices", 0)


def obeys_a_bound(code: CodingMatrix) -> None:
    """Under the first of the code's three users that can decode it."""
    for reduction in (OutputCode, ECOC, CompressedSensing):
        with suppress(InputError):
            report = audit(reduction(code=code), k=4, effort=0.1)
            return expect(report.holds is not False, f"the bound is broken\n\n{report}")
    raise AssertionError("no built-in reduction can decode this code for 4 labels")

"""Checks the features, changing as little about them as it can."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from reductions.core import (
    Array,
    Composite,
    Features,
    InputError,
    RowError,
    dense,
    is_frame,
    is_sparse,
)
from reductions.core.checks import require
from reductions.data.messages import ColumnNames

_FINITE = "this learner takes no NaN or infinity; pass a data frame to have gaps filled"


def as_pandas(table: Any) -> Any:
    """A frame of polars, Arrow or any other library as one of pandas. Anything else as it is."""
    is_ours = type(table).__module__.startswith("reductions.")
    if is_ours or hasattr(table, "iloc") or not hasattr(type(table), "columns"):
        return table
    import narwhals  # Only such frames need it.

    frame = narwhals.from_native(table, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        raise InputError(
            "a lazy frame may give its rows in another order each time; collect it once, and take "
            "the features, the outcomes and any identifiers from that"
        )
    return frame.to_pandas() if hasattr(frame, "to_pandas") else table


def values_of(row: Mapping[Any, Any], columns: Sequence[str] | None) -> list[Any]:
    """The values of one row, which is given by name, in the order of training's columns."""
    if columns is None:
        raise InputError("a dict needs a model that was fitted on a data frame with named columns")
    try:
        return [row[name] for name in columns]
    except KeyError:
        names = ColumnNames([str(key) for key in row], "the row")
        return [row[names.find(name)] for name in columns]


def as_row(values: Sequence[Any], columns: Any) -> Any:
    """What `values_of` gave, as a frame of one row."""
    import pandas as pd

    return pd.DataFrame([[np.nan if each is None else each for each in values]], columns=columns)


def as_features(X: Any) -> Features:
    """``X`` as a frame, a CSR matrix or an array with a row and a column, or as several such."""
    if isinstance(X, Composite):
        X = X.trimmed()
        return X.with_tables([*map(as_features, X.tables)])
    if is_sparse(X := X if type(X) is np.ndarray else as_pandas(X)):
        X = X.tocsr()
        X = X if X.has_canonical_format else X.copy()  # SciPy would tidy the caller's in place.
        if X.indices.dtype != np.int32 and max(X.nnz, *X.shape) < 2**31:  # Trees need 32 bits.
            X = type(X)((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)
    elif not (hasattr(X, "iloc") or is_frame(X) or isinstance(X, np.memmap)):
        X = _as_array(X)
    elif hasattr(type(X), "npartitions"):
        raise InputError(
            "only fit, predict and evaluate take a Dask frame; here, give X.compute(), one "
            "partition at a time, or a sample from rd.sample_rows"
        )
    is_documents = X.ndim == 1 and X.shape[0] and isinstance(next(iter(X)), str | dict)
    if X.ndim != 2 and not is_documents:
        raise InputError(
            f"X must be 2-D, a row for each example, but its shape is {X.shape}. Reshape your data "
            "with X.reshape(-1, 1) for a single feature or X.reshape(1, -1) for a single row"
        )
    if 0 in X.shape:
        what = "sample" if X.shape[0] == 0 else "feature"
        raise InputError(f"X has 0 {what}(s) (shape={X.shape}) while a minimum of 1 is required.")
    return X


def _as_array(X: Any) -> Array:
    if hasattr(X, "filled") and X.dtype.kind in "biuf":  # What a masked array hides is a gap.
        X = X.astype(float).filled(np.nan)
    try:
        return np.asarray(X)
    except ValueError:
        raise InputError("the rows of X differ in length; give each the same columns") from None


def beside(tables: Mapping[str, Features]) -> Features:
    """The columns of several ``tables``, which have the same rows, as one table.

    It is a frame if any of them is. A column then keeps its name if that is text that is not yet
    taken, and is otherwise called after its table's key, as in ``action price``.
    """
    if any(map(is_frame, tables.values())):
        import pandas as pd

        columns: dict[object, Features] = {}
        for key, table in tables.items():
            frame = table.reset_index(drop=True) if is_frame(table) else pd.DataFrame(dense(table))
            for name, column in frame.items():
                is_free = isinstance(name, str) and name not in columns
                columns[name if is_free else f"{key} {name}"] = column
        return pd.DataFrame(columns)
    if any(map(is_sparse, tables.values())):
        from scipy import sparse

        return sparse.hstack([*map(sparse.csr_matrix, tables.values())], format="csr")
    return np.hstack([*tables.values()])


def column_names(width: int, given: Any = None) -> list[str]:
    """Names for ``width`` columns: those given, or else ``x0``, ``x1`` and so on."""
    names = [f"x{j}" for j in range(width)] if given is None else [str(name) for name in given]
    if len(names) != width:
        raise InputError(f"there are {len(names)} names for {width} columns")
    return names


def as_numbers(X: Features) -> Features:
    """Finite floats. An array that already holds them is not copied."""
    if X.ndim == 1:
        raise InputError("X holds raw documents; pass a data frame, or vectorise them first")
    if not is_sparse(X):
        X = np.asanyarray(X)
    if X.dtype.kind == "c":
        raise InputError("Complex data not supported in X")
    if X.dtype not in (np.float32, np.float64):
        try:
            X = X.astype(np.float64)
        except ValueError as error:
            raise InputError(
                f"X holds text ({error}); pass a data frame to have it encoded"
            ) from None
    with np.errstate(over="ignore", invalid="ignore"):
        suspect = not np.isfinite(X.sum())
    if suspect and not is_sparse(X):
        require(np.isfinite(X), X, "X", _FINITE)
    elif suspect and not np.isfinite(X.data).all():
        cells = X.tocoo()
        bad = np.argmin(np.isfinite(cells.data))
        raise RowError(
            f"X is {cells.data[bad]}, but {_FINITE}", *(int(c[bad]) for c in cells.coords)
        )
    return X

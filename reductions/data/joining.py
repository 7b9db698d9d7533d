"""Joins tables of features, keeping their type. Arrays need neither pandas nor SciPy."""

from collections.abc import Mapping, Sequence

import numpy as np

from reductions.core import Features, dense, is_frame, is_sparse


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


def stacked(tables: Sequence[Features]) -> Features:
    """The rows of several ``tables``, which have the same columns, as one table."""
    if is_frame(tables[0]):
        import pandas as pd

        return pd.concat(tables, ignore_index=True)
    if any(map(is_sparse, tables)):
        from scipy import sparse

        return sparse.vstack([*map(sparse.csr_matrix, tables)], format="csr")
    return np.concatenate(tables)

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

dask = pytest.importorskip("dask")


@pytest.fixture(autouse=True)
def in_this_thread(request):
    with dask.config.set({} if "client" in request.fixturenames else {"scheduler": "sync"}):
        yield


@pytest.fixture(scope="session")
def cut():
    """Makes a Dask frame or series whose partitions end at given rows. Some may be empty."""
    import dask.dataframe as dd

    def cut(table, *ends):
        edges = [0, *ends, len(table)]
        with dask.config.set({"dataframe.convert-string": False}):
            parts = [table.iloc[a:b] for a, b in pairwise(edges)]
            return dd.from_map(lambda n: parts[n], range(len(parts)), meta=table.iloc[:0])

    return cut


@pytest.fixture(scope="session")
def logged():
    """Makes features and a log with uneven propensities, sorted by action."""

    def logged(rows=600, k=4, seed=0):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(rows, 4)), columns=[*"wxyz"])
        chance = np.arange(2, k + 2) / np.arange(2, k + 2).sum()
        action = np.sort(rng.choice(k, rows, p=chance))
        mean = 1 / (1 + np.exp(-2 * X.to_numpy()[np.arange(rows), action % 4]))
        reward = (rng.random(rows) < mean) * (1 + action / 10)
        names = np.array([f"offer {a}" for a in action], dtype=object)
        return X, pd.DataFrame({"action": names, "reward": reward, "propensity": chance[action]})

    return logged

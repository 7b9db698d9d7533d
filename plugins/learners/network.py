"""Small neural networks, fitted by scikit-learn and kept as plain arrays."""

import warnings

import numpy as np
from attrs import field, frozen

from reductions import core
from reductions.core import Array, ChainError, Oracle, Predictor, Problem, checks, dense, gather
from reductions.plugins.learners.numerics import as_matrix, fullest_columns

_FEWEST_ROWS = 200
_MOST_ROWS = 200_000
_MOST_SPARSE_COLUMNS = 256
_STEPS_AN_EPOCH = 80
"""Batches shrink to give about this many, since the patience is counted in epochs."""


@frozen(eq=False)
class Networks(Predictor):
    """Answers ``mean`` plus ``unit`` times the average of some ReLU networks."""

    mean: float
    unit: float
    columns: Array
    layers: tuple[tuple[tuple[Array, Array], ...], ...] = ()

    def predict(self, query: core.Query) -> Array:
        total, X = np.zeros(len(query)), as_matrix(query.X)
        for block in core.block_slices(len(query), 1024) if self.layers else ():
            inputs = dense(gather(X, query.rows[block])[:, self.columns]).astype(np.float32)
            for *hidden, (weights, bias) in self.layers:
                values = inputs
                for inner, shift in hidden:
                    values = np.maximum(values @ inner + shift, 0)
                total[block] += (values @ weights + bias)[:, 0]
        return self.mean + self.unit * total / (len(self.layers) or 1)


@frozen
class Network(Oracle):
    """A few multilayer perceptrons, averaged, for a regression with one task.

    They stop early, on a tenth of the rows. A table of over 200,000 rows, or with unequal masses,
    is sampled by mass, and of a sparse one only the 256 fullest columns are used.

    Args:
        width: The units in each of the two hidden layers.
        networks: How many to average.
    """

    width: int = field(default=64, validator=checks.count)
    networks: int = field(default=2, validator=checks.count)

    needs_numbers = needs_scaling = takes_sparse = True

    def train(self, problem: Problem, seed: int) -> Predictor:
        from sklearn.exceptions import ConvergenceWarning  # Slow to import.
        from sklearn.neural_network import MLPRegressor

        if not isinstance(problem, core.Regression) or len(problem.tasks) > 1:
            raise ChainError("Network learns a regression problem with one task")
        rng, mean = np.random.default_rng(seed), float(problem.best(problem.task, 1)[0])
        # Sampling is without replacement, or stopping would be judged on rows that were fitted.
        usual = np.quantile(problem.mass, 0.9) if len(problem) else 0
        rows = np.flatnonzero(rng.random(len(problem)) * usual < problem.mass)
        table = problem.take(rng.permutation(rows)[:_MOST_ROWS])
        if len(table) < _FEWEST_ROWS or not (unit := float(table.target.std())):
            return Networks(mean, 0.0, np.arange(0))
        X = gather(as_matrix(table.X), table.rows)
        columns = fullest_columns(X, _MOST_SPARSE_COLUMNS)
        # In single precision, unused weights decay to subnormal numbers, which are far slower.
        X, y = dense(X[:, columns]).astype(float), (table.target - mean) / unit
        layers = []
        for number in range(self.networks):
            model = MLPRegressor(
                hidden_layer_sizes=(self.width, self.width),
                alpha=0.3,
                batch_size=int(np.clip(len(y) // _STEPS_AN_EPOCH, 32, 1024)),
                learning_rate_init=3e-3,
                max_iter=60,
                early_stopping=True,
                n_iter_no_change=5,
                random_state=core.derive_seed(seed, number),
            )
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.fit(X, y)
            weights = (np.where(abs(w) > 1e-12, w, 0).astype(np.float32) for w in model.coefs_)
            biases = (b.astype(np.float32) for b in model.intercepts_)
            layers.append(tuple(zip(weights, biases, strict=True)))
        return Networks(mean, unit, columns, tuple(layers))

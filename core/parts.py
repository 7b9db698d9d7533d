"""The parts that a plugin offers by name: coding matrices, sparse decoders and explorers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from reductions.core.arrays import Array
from reductions.core.bounds import Bound
from reductions.core.estimates import VectorRegression
from reductions.core.settling import Arguments


class CodingMatrix(ABC):
    """A recipe for a matrix with a row for each subproblem and a column for each class or label.

    Subclass it as a frozen attrs class, write ``matrix``, and offer an instance through the hook
    ``register_codes``.
    """

    @abstractmethod
    def matrix(self, d: int, m: int | None, seed: int) -> Array:
        """Build the matrix.

        Args:
            d: The number of classes or labels.
            m: The number of rows, or ``None`` for the code's own choice.
            seed: The source of all randomness.

        Returns:
            An ``m × d`` array.

        Raises:
            InputError: If the code cannot have this size.
        """

    def fit(self, vectors: Any, mass: Array, m: int | None, seed: int) -> Array:
        """Build the matrix for some training data. Only a learned code needs to override this.

        Args:
            vectors: The targets, an array or a sparse matrix with ``d`` columns.
            mass: The weight of each row of ``vectors``.
            m: The number of rows, or ``None`` for the code's own choice.
            seed: The source of all randomness.

        Returns:
            An ``m × d`` array of floats.
        """
        return np.asarray(self.matrix(vectors.shape[1], m, seed), dtype=float)


class Decoder(ABC):
    """Recovers sparse vectors from fewer measurements than they have coordinates.

    Subclass it as a frozen attrs class, so that a model that holds it can be saved.
    """

    __signature__ = Arguments()

    @abstractmethod
    def recover(self, code: Array, measurements: Array, sparsity: int) -> Array:
        """Find sparse vectors that explain the measurements.

        Args:
            code: The ``m × d`` coding matrix.
            measurements: One row of ``m`` numbers for each example.
            sparsity: How many non-zero coordinates a true vector has at most.

        Returns:
            For each row ``b`` of ``measurements``, a row ``h`` with ``code @ h`` close to ``b``.
        """

    def settle(self, code: Array, sparsity: int) -> Decoder:
        """Prepare for a code. It is called before training, so it is the place to refuse one.

        Args:
            code: The ``m × d`` coding matrix.
            sparsity: How many non-zero coordinates a true vector has at most.

        Returns:
            The decoder whose ``recover`` will be called. By default, this one.

        Raises:
            InputError: If it cannot decode this code at this sparsity.
        """
        return self

    def bound(self, code: Array, sparsity: int, problem: VectorRegression) -> Bound:
        """The guarantee on the recovered vectors. By default, there is none.

        Args:
            code: The ``m × d`` coding matrix.
            sparsity: How many non-zero coordinates a true vector has at most.
            problem: The problem whose vectors are measured.

        Returns:
            A bound in which ``R`` is the regret of the predicted measurements, in squared loss.
        """
        return Bound()


class Explorer(ABC):
    """Turns a model's scores into the probabilities with which actions are played.

    Subclass it as a frozen attrs class, so that a bandit that holds it can be saved.
    """

    __signature__ = Arguments()

    @abstractmethod
    def probabilities(self, scores: Array, rounds: int) -> Array:
        """A distribution over the actions for each row.

        Args:
            scores: Indexed ``[row, action]``; higher is better. An action that is not allowed has
                ``-inf``, and must get exactly 0. Every other must get more.
            rounds: How many rows the model has learned from, for schedules.
        """

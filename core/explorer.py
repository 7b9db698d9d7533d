"""The interface of an explorer."""

from __future__ import annotations

from abc import ABC, abstractmethod

from reductions.core.arrays import Array
from reductions.core.settling import Arguments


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

"""A retention campaign whose every figure is known. Actions and their costs differ by customer."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import reductions as rd

ACTIONS = np.array(["call", "mail", "none"])


class Customers(NamedTuple):
    """Their tables have a column for each of ``ACTIONS``."""

    X: pd.DataFrame
    chances: np.ndarray
    """That a customer stays."""
    allowed: np.ndarray
    cost_table: np.ndarray

    @classmethod
    def draw(cls, rows: int, seed: int) -> "Customers":
        rng = np.random.default_rng(seed)
        interest, age = rng.random(rows).round(3), rng.integers(20, 70, rows)
        chances = 0.1 + np.outer(interest**2, [0.7, 0.3, 0]) + 0.1 * (age[:, None] > 50)
        allowed = rng.random((rows, 3)) < [0.5, 0.8, 1]
        costs = (rng.uniform(0.5, 1.5, (rows, 3)) * [2, 0.5, 0]).round(2)
        return cls(pd.DataFrame({"interest": interest, "age": age}), chances, allowed, costs)

    @property
    def costs(self) -> dict:
        return {"call": self.cost_table[:, 0], "mail": self.cost_table[:, 1], "none": 0}

    def of(self, table: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Each customer's entry for their action."""
        return table[np.arange(len(table)), ACTIONS.searchsorted(np.asarray(actions, str))]

    def trial(self, seed: int, charge: float = 0.0) -> np.ndarray:
        """The log of giving each customer an allowed action at random."""
        draws = np.random.default_rng([seed, 1]).random(self.allowed.shape)
        actions = ACTIONS[(draws * self.allowed).argmax(axis=1)]
        return self.outcome(actions, 1 / self.allowed.sum(axis=1), seed, charge)

    def outcome(self, actions, propensities, seed: int, charge: float = 0.0) -> np.ndarray:
        """The log of these actions. So much of each one's cost comes off its reward."""
        luck = np.random.default_rng([seed, 2]).random(len(actions))
        reward = (luck < self.of(self.chances, actions)) - charge * self.of(
            self.cost_table, actions
        )
        return rd.feedback(actions, reward, propensities, allowed=self.allowed)

    def as_file(self, y: np.ndarray | None = None) -> pd.DataFrame:
        """With any log, in the columns that ``reductions predict`` prints."""
        minutes, postage, _ = np.where(self.allowed, self.cost_table, np.nan).T
        can = [";".join(ACTIONS[row]) for row in self.allowed]
        table = self.X.assign(can=can, minutes=minutes, postage=postage)
        if y is None:
            return table
        return table.assign(prediction=y["action"], propensity=y["propensity"], stayed=y["reward"])

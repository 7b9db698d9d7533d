"""Prediction where one fitted model answers a group of tasks."""

from abc import abstractmethod

import numpy as np

from reductions.core import Array, Features, Interactions, Predictor, Query, groups, take_rows
from reductions.plugins.learners.numerics import blocks


class GroupedPredictor(Predictor):
    """Asks each model once for all the rows and tasks that it is to answer."""

    model_of: Array
    """For each task, the number of its model counted from 1, or 0 if its answer is a constant."""
    constants: Array

    @abstractmethod
    def _answers(self, model: int, X: Features, tasks: Array) -> Array:
        """One model's answers for some of its tasks, indexed ``[row, task]``."""

    def predict(self, query: Query) -> Array:
        if parts := _parts(query):
            return np.concatenate([self.predict(part) for part in parts])
        answers = self.constants[query.task]
        for model, asked in self._by_model(query.task):
            rows, row, tasks = query.rows[asked], np.arange(len(asked)), query.task[asked]
            distinct = np.unique(tasks) if (tasks != tasks[0]).any() else tasks[:1]
            if len(distinct) > 1:  # One call answers a row for all of its tasks.
                rows, row = np.unique(rows, return_inverse=True)
            grid = self._answers(model, take_rows(query.X, rows), distinct)
            answers[asked] = grid[row, distinct.searchsorted(tasks)]
        return np.asarray(answers)

    def predict_grid(self, query: Query, offsets: Array) -> Array:
        if parts := _parts(query):
            return np.concatenate([self.predict_grid(part, offsets) for part in parts])
        answers = np.empty((len(query), len(offsets)), dtype=self.constants.dtype)
        for first, asked in groups(query.task):
            X, tasks = take_rows(query.X, query.rows[asked]), first + offsets
            block = np.repeat(self.constants[tasks, None], len(asked), axis=1)
            for model, slots in self._by_model(tasks):
                block[slots] = self._answers(model, X, tasks[slots]).T
            answers[asked] = block.T
        return answers

    def _by_model(self, tasks: Array) -> list[tuple[int, Array]]:
        return [(model - 1, places) for model, places in groups(self.model_of[tasks]) if model]


def _parts(query: Query) -> list[Query]:
    """The query in blocks, if it is about more interactions than should be built at once."""
    if not isinstance(query.X, Interactions):
        return []
    parts = [query.take(block) for block in blocks(len(query), query.X.shape[1] // 8)]
    return parts if len(parts) > 1 else []

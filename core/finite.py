"""Oracles for exact tables, which answer each (task, context) cell outright."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from attrs import frozen

from reductions.core.arrays import Array, tables_of
from reductions.core.distribution import Distribution
from reductions.core.errors import ChainError, InputError
from reductions.core.oracle import Oracle, Predictor, Query
from reductions.core.pointwise import Contexts, Pointwise, answers_of
from reductions.core.problem import Problem

AnswerSheet = Mapping[str, Mapping[str, Any]]
"""``sheet[context][task]`` is the answer in that cell."""


@frozen(eq=False)
class Lookup(Predictor):
    """Answers indexed ``[task, context]``. A context that it has not seen is answered 0."""

    contexts: Contexts
    table: Array
    k: int = 0

    def predict(self, query: Query) -> Array:
        context = self.contexts.find(query.X)[query.rows]
        answers = np.zeros((len(query), *self.table.shape[2:]), dtype=self.table.dtype)
        seen = slice(None) if (context >= 0).all() else context >= 0
        answers[seen] = self.table[query.task[seen], context[seen]]
        return answers

    def scores(self, query: Query) -> Array:
        """1 for its answer and 0 for the rest, if the answers are choices."""
        if self.table.ndim > 2 or self.table.dtype.kind == "f":
            return super().scores(query)
        return np.asarray(self.predict(query)[:, None] == np.arange(self.k), dtype=float)


class BestOracle(Oracle):
    """The oracle without regret: it gives the best answer for each task and distinct row of ``X``.

    It does not generalise, and answers 0 for a row that it has not seen. Use it to test a reduction
    on a small exact table.
    """

    respects_allowed = True

    def train(self, problem: Problem, seed: int) -> Lookup:
        if not isinstance(problem, Pointwise):
            raise ChainError(f"a {problem.kind} problem has no best answer for each context")
        contexts = Contexts(problem.X)
        cell = problem.task * len(contexts) + contexts.of_row[problem.rows]
        best = problem.best(cell, len(problem.tasks) * len(contexts))
        table = best.reshape(len(problem.tasks), len(contexts), *best.shape[1:])
        return Lookup(contexts, table, problem.k)


class FixedOracle(Oracle):
    """Gives written answers, whatever the data: one sheet for all calls, or one for each."""

    def __init__(self, sheets: AnswerSheet | Sequence[AnswerSheet], of: Distribution) -> None:
        self._sheets: Iterator[AnswerSheet]
        self._sheets = repeat(sheets) if isinstance(sheets, Mapping) else iter(sheets)
        self._distribution = of

    def train(self, problem: Problem, seed: int) -> Lookup:
        lookup = BestOracle().train(problem, seed)
        sheet = {str(context): row for context, row in next(self._sheets, {}).items()}
        tasks = problem.tasks.names()
        for column, context in enumerate(context_names(problem, self._distribution)):
            written = {str(task): answer for task, answer in sheet.get(context, {}).items()}
            for row, task in enumerate(tasks):
                cell = f"task {task!r} in context {context!r}"
                if task not in written:
                    raise InputError(f"the oracle has no answer for {cell}")
                lookup.table[row, column] = _checked(written[task], lookup.table, problem, cell)
        return lookup


def _checked(answer: Any, table: Array, problem: Problem, cell: str) -> Array:
    value = np.asarray(answer)
    if value.dtype.kind not in "biuf" or value.shape != table.shape[2:]:
        raise InputError(f"{answer!r} is no answer to a {problem.kind} problem, for {cell}")
    known = answers_of(type(problem), problem.k)
    listed = known is None or value.ndim or value in known or value in table
    if not (np.isfinite(value).all() and listed):
        raise InputError(f"the answer {answer!r} is out of range, for {cell}")
    return value


def answer_sheet(problem: Problem, predictor: Predictor, of: Distribution) -> AnswerSheet:
    """What a predictor answers in every cell of an exact table."""
    tasks = problem.tasks.names()
    first_rows = np.unique(Contexts(problem.X).of_row, return_index=True)[1]
    every = Query(problem.X, first_rows, np.zeros(len(first_rows), dtype=np.intp))
    grid: Any = predictor.predict_grid(every, np.arange(len(tasks))) if tasks else [[]] * len(every)
    return {
        context: dict(zip(tasks, np.asarray(answers).tolist(), strict=True))
        for context, answers in zip(context_names(problem, of), grid, strict=True)
    }


def context_names(problem: Problem, of: Distribution) -> list[str]:
    """The distribution's name for each context, or its features if a reduction built them."""
    named = {tuple(row): name for row, name in zip(of.features.tolist(), of.contexts, strict=True)}
    X, first = problem.X, np.unique(Contexts(problem.X).of_row, return_index=True)[1]
    features = np.asarray(tables_of(X)[0], dtype=float)[first] + 0.0
    names = [
        named.get(row) or f"({', '.join(f'{x:.17g}' for x in row)})"
        for row in map(tuple, features.tolist())
    ]
    if len(set(names)) < len(names):  # Equal features, that refer to other rows.
        others = ([row for _, row in each] for each in X[first].references())
        return [f"{name} with {each}" for name, each in zip(names, others, strict=True)]
    return names

"""What the reductions for candidates share: one model for all actions, and a score for each."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, Self, TypeVar

import numpy as np
from attrs import evolve, field, frozen, validators

from reductions.core import (
    Answers,
    Array,
    Hypothesis,
    InputError,
    InverseReduction,
    Oracle,
    Problem,
    Reduction,
    ReductionsWarning,
    checks,
    dense,
    divide,
    settled,
    sum_by,
)
from reductions.data import Candidates
from reductions.plugins.candidates.features import Layout, holds_numbers
from reductions.plugins.partial_label import CandidateLabel

T = TypeVar("T", bound=Problem)

_CELLS_A_CANDIDATE = 8
"""What `Candidates.blocks` allows for. Wider rows get shorter blocks."""


@frozen(kw_only=True)
class CandidateScoring(Reduction[CandidateLabel, T]):
    """The base of reductions that score each candidate from its features, and take the highest.

    Args:
        interactions: Whether the learner also gets every product of a context's feature with an
            action's. By default linear learners do, since they could not personalise without.
    """

    interactions: bool | None = field(default=None, validator=validators.optional(checks.flag))
    layout: Any = settled()

    def train(self, problem: CandidateLabel, oracle: Oracle, seed: int) -> InverseReduction:
        if self.layout is not None:
            return super().train(problem, oracle, seed)
        crossed = oracle.needs_interactions if self.interactions is None else self.interactions
        if crossed and not holds_numbers(problem.X):
            cause = f"{self} cannot multiply out features that are not numbers"
            advice = 'encode them first, or use a built-in learner such as "ridge"'
            if self.interactions:
                raise InputError(f"{cause}; {advice}")
            message = f"{cause}, so a linear model ranks the actions alike in every context"
            warnings.warn(f"{message}; {advice}", ReductionsWarning, stacklevel=2)
            crossed = False
        return evolve(self, layout=Layout.of(problem.X, crossed)).train(problem, oracle, seed)

    def resettle(self, problem: CandidateLabel, seed: int) -> Self:
        return evolve(self, layout=self.layout.widened(problem.X))

    def _layout(self, X: Candidates) -> Layout:
        return self.layout or Layout.of(X, bool(self.interactions))

    @abstractmethod
    def _listed_scores(self, answers: Answers) -> Array:
        """The score of every candidate of every row, end to end."""

    def _questions(self, sizes: Array) -> Array:
        """How many answers it takes to score lists of these sizes."""
        return sizes

    def _blocks(self, answers: Answers) -> Iterator[tuple[Array, Array, Array]]:
        """Some rows, how many candidates each has, and their scores."""
        X = answers.query.X
        sizes = X.sizes[answers.query.rows]
        work = self._questions(sizes) * max(1, self._layout(X).cells(X) // _CELLS_A_CANDIDATE)
        for rows in X.blocks(work) if len(answers) else ():
            yield rows, sizes[rows], self._listed_scores(answers.take(rows))

    def scores(self, answers: Answers) -> Array:
        """A score for each row of ``answers`` and each slot, and −∞ past the end of its list."""
        checks.size(len(answers) * answers.k, "a score for every row and candidate")
        table = np.full((len(answers), answers.k), -np.inf)
        for rows, sizes, scores in self._blocks(answers):
            table[rows[0] : rows[-1] + 1][np.arange(answers.k) < sizes[:, None]] = scores
        return table

    def decode(self, answers: Answers) -> Array:
        slots = np.zeros(len(answers), dtype=np.intp)
        for rows, _, scores in self._blocks(answers):
            slots[rows] = answers.query.X.highest(answers.query.rows[rows], scores)
        return slots


def largest_mean(problem: CandidateLabel, values: Array) -> float:
    """The mean of a figure of each row, in the task where that is largest."""
    return float(divide(problem.per_task(values), problem.per_task(1.0)).max(initial=1))


def _rewards_follow_features(problem: CandidateLabel) -> bool:
    X = problem.X
    cell = problem.cells()[0] * problem.k + problem.action
    _, first, cell = np.unique(cell, return_index=True, return_inverse=True)
    weight = problem.mass / problem.propensity
    mean = divide(
        sum_by(cell, weight * problem.reward, len(first)), sum_by(cell, weight, len(first))
    )
    rows = problem.rows[first]
    seen = dense(X.contexts)[rows], dense(X.actions)[X.item(rows, problem.action[first])]
    keys = np.column_stack([problem.task[first], *seen])
    _, one, alike = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return bool(np.allclose(mean, mean[one][alike.ravel()], rtol=1e-13, atol=0))


LISTS_DO_NOT_MATTER = Hypothesis(
    "a reward follows the features of context and action, whatever else is offered",
    _rewards_follow_features,
)

"""Costing: importance weights become mass."""

from math import ceil
from typing import Any, ClassVar, Self

import numpy as np
from attrs import evolve, field, frozen

from reductions import core
from reductions.core import Answers, Array, Bound, E, R, Reduction, checks, settled, symbol
from reductions.registry import hookimpl

__all__ = ["Costing"]


@frozen
class Costing(Reduction[core.Weighted, core.Labelled]):
    """Solves weighted classification, binary or multiclass, with an unweighted classifier.

    By default each row's mass is multiplied by its weight, and ``reg = E[w]·r``, where ``E[w]`` is
    the mean weight (Zadrozny, Langford and Abe, 2003).

    Args:
        rejection: Instead keep each row with a probability proportional to its weight. This suits
            learners that ignore weights, such as fully grown trees.
        voters: With rejection, the number ``T`` of independent samples, whose classifiers vote. The
            vote multiplies the bound by ``T/⌈T/k⌉``.

    Examples:
        One heavy row outweighs two light ones:

        >>> import reductions as rd
        >>> model = rd.ReductionClassifier(Costing() @ rd.AllPairs(), "table")
        >>> model.fit([[0]] * 3, ["a", "a", "b"], sample_weight=[1, 1, 5]).predict([[0]]).tolist()
        ['b']
    """

    kinds: ClassVar[dict[Any, Any]] = {
        core.WeightedMulticlass: core.Multiclass,
        core.WeightedBinary: core.Binary,
    }

    rejection: bool = field(default=False, validator=checks.flag)
    voters: int = field(default=1, validator=checks.count)
    largest: Array | None = settled()
    """For rejection, the largest weight in each task."""

    def __attrs_post_init__(self) -> None:
        if self.voters > 1 and not self.rejection:
            raise core.InputError(
                "Costing: voters need rejection=True, or all would see the same rows"
            )

    @property
    def keeps_answers(self) -> bool:
        return self.voters == 1

    def settle(self, problem: core.Weighted, seed: int) -> Self:
        checks.size(max(len(problem), 32) * self.voters, str(self))
        return evolve(self, largest=self._largest(problem)) if self.rejection else self

    def summarise(self, problem: core.Weighted) -> core.Weighted | None:
        if not self.rejection:
            return None
        largest = evolve(self, largest=None)._largest(problem)
        heaviest = np.flatnonzero(problem.weight == largest[problem.task])
        first = np.unique(problem.task[heaviest], return_index=True)[1]
        return problem.take(heaviest[first]).without_features()

    def _largest(self, problem: core.Weighted) -> Array:
        if self.largest is not None and len(self.largest) == len(problem.tasks):
            return self.largest
        largest = np.zeros(len(problem.tasks))
        np.maximum.at(largest, problem.task, problem.weight)
        return largest

    def encode(self, problem: core.Weighted, seed: int) -> core.Labelled:
        if not self.rejection:
            return problem.folded()
        largest = self._largest(problem).repeat(self.voters)
        if self.voters > 1:
            voters = core.Names(self.voters, "voter {}".format)
            columns: dict[str, Any] = {"label": problem.label, "weight": problem.weight}
            problem = problem.branch(type(problem), voters, **columns).flat()
        # A row of a later batch may be heavier than any that the link was settled on.
        normaliser = np.maximum(largest[problem.task], problem.weight)
        # Each task's normaliser goes back into its mass, or pooling tasks would break the bound.
        levelled = evolve(problem, weight=normaliser).folded()
        return levelled.thinned(
            core.divide(problem.weight, normaliser), np.random.default_rng(seed)
        )

    def scores(self, answers: Answers) -> Array:
        votes = answers.all()
        return np.stack([(votes == choice).mean(axis=1) for choice in range(answers.k)], axis=1)

    def bound(self, problem: core.Weighted) -> Bound:
        fewest_votes_to_win = ceil(self.voters / problem.k)
        mean = float(core.divide((problem.mass * problem.weight).sum(), problem.mass.sum()))
        return Bound(
            regret=R / fewest_votes_to_win,
            error=E / fewest_votes_to_win,
            mass=self.voters,
            source_mass=symbol("E[w]", mean, "the mean importance weight", measured=True),
            source="Zadrozny, Langford and Abe (2003), as used in the Offset Tree appendix",
        )


@hookimpl
def register_reductions() -> list[type]:
    return [Costing]

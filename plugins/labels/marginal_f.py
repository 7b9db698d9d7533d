"""The F-measure from each label's probability alone, for when the labels are very many."""

from typing import Any, Self

import numpy as np
from attrs import evolve, frozen

from reductions.core import Answers, Array, Bound, Reduction, divide, is_sparse, settled
from reductions.plugins.labels.kinds import LabelSet
from reductions.plugins.losses import FBeta

_LONGEST = 200


@frozen
class MarginalF(Reduction[FBeta, LabelSet]):
    """Answers with the likeliest labels, as many as make the estimated F-measure greatest.

    It learns only each label's probability, and that of having no label, so a `LabelTree` can
    follow it. It takes the number of true labels to be its mean, and so has no bound. An answer has
    at most 200 labels.

    Examples:
        >>> import reductions as rd
        >>> model = rd.MultilabelClassifier("MarginalF @ LabelTree", "table", loss="f1")
        >>> model.fit([[0]] * 3, np.eye(3)).predict([[0]]).tolist()
        [[1, 1, 1]]
    """

    weight: float = settled(1.0)
    """``β²``."""

    def settle(self, problem: FBeta, seed: int) -> Self:
        return evolve(self, weight=problem.beta**2)

    def summarise(self, problem: FBeta) -> FBeta:
        return problem.take(np.arange(0))

    def encode(self, problem: FBeta, seed: int) -> LabelSet:
        parts = [problem.vector, 1.0 * (problem.sizes[:, None] == 0)]
        if is_sparse(problem.vector):
            from scipy import sparse

            vector: Any = sparse.hstack(parts, "csr")
        else:
            vector = np.hstack(parts)
        return problem.recast(LabelSet, vector=vector, k=problem.k + 1, names=())

    def decode(self, answers: Answers) -> Array:
        return np.concatenate([self._best_sets(block.at(0)) for block in answers.blocks()])

    def _best_sets(self, estimates: Array) -> Array:
        chances, empty = estimates[:, :-1].clip(0, 1), estimates[:, -1:]
        sizes = np.arange(1, min(chances.shape[1], _LONGEST) + 1)
        likeliest = np.argpartition(-chances, sizes[-1] - 1, axis=1)[:, : sizes[-1]]
        order = np.argsort(-np.take_along_axis(chances, likeliest, 1), axis=1, kind="stable")
        likeliest = np.take_along_axis(likeliest, order, 1)
        right = np.take_along_axis(chances, likeliest, 1).cumsum(axis=1)
        true = divide(chances.sum(axis=1, keepdims=True), (1 - empty).clip(0, 1)).clip(min=1)
        worth = (1 + self.weight) * right / (self.weight * true + sizes)
        best = np.hstack([empty, worth]).argmax(axis=1)
        sets = np.zeros(chances.shape, dtype=int)
        np.put_along_axis(sets, likeliest, sizes <= best[:, None], 1)
        return sets

    def probabilities(self, answers: Answers) -> Array:
        """Each label's estimated probability in ``answers``."""
        return answers.at(0)[:, :-1]

    def bound(self, problem: FBeta) -> Bound:
        return Bound(conditions="the labels' probabilities do not determine the best set")

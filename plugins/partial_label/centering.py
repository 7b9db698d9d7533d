"""Logged decisions with a baseline taken off every reward."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from attrs import evolve, field, frozen

from reductions.core import (
    Answers,
    Array,
    Bound,
    Decoded,
    Features,
    Oracle,
    PartialLabel,
    Predictor,
    Query,
    R,
    Reduction,
    Regression,
    checks,
    derive_seed,
    divide,
    settled,
    solve,
)
from reductions.data import Candidates
from reductions.plugins import learners
from reductions.plugins.partial_label.candidate_label import CandidateLabel


def _contexts(X: Features) -> Features:
    return X.contexts if isinstance(X, Candidates) else X


@frozen
class _IgnoringActions(Oracle):
    """Learns a log's rewards from its contexts alone."""

    learner: Oracle

    def train(self, problem: Any, seed: int) -> Predictor:
        from reductions.data import Encoded  # Imports pandas.

        return Encoded(self.learner).train(problem.recast(Regression, target=problem.reward), seed)


@frozen(eq=False)
class Baseline(Predictor):
    """The mean reward, plus a weighted sum of cross-fitted models of the rest."""

    mean: float
    parts: tuple[tuple[float, learners.OutOfFold], ...] = ()

    @classmethod
    def of(cls, log: PartialLabel, oracles: list[Oracle], folds: int, seed: int) -> Self:
        mean = float(divide(log.mass @ log.reward, log.mass.sum()))
        if learners.count_units(log) < 2:
            return cls(mean)
        log = evolve(log, reward=log.reward - mean, task=0 * log.task, X=_contexts(log.X))
        if log.exact:  # A whole distribution has no noise to overfit, and its means are known.
            known = learners.Table().train(log.recast(Regression, target=log.reward), seed)
            return cls(mean, ((1.0, learners.OutOfFold(np.zeros(1, np.intp), (known,))),))
        from scipy.optimize import nnls

        models = learners.cross_fit(
            [_IgnoringActions(each) for each in oracles], log, seed, folds, "Fitting the baseline"
        )
        # Judged as if all actions were taken alike, a model earns nothing for knowing the logging.
        weight = log.mass / log.propensity.clip(min=np.quantile(log.propensity, 0.01))
        root = np.sqrt(weight / weight.mean()) / (abs(log.reward).max() or 1.0)
        predicted = np.column_stack([model.predict(log.query) for model in models])
        usual = np.average(predicted, axis=0, weights=weight)
        weights = nnls(root[:, None] * (predicted - usual), root * log.reward)[0].clip(max=1)
        return cls(mean, tuple((w, m) for w, m in zip(weights.tolist(), models, strict=True) if w))

    def out_of_fold(self, log: PartialLabel) -> Array:
        """For each row of a training ``log``, by the models that did not see it."""
        return self._sum(log.query, [model.for_log(log) for _, model in self.parts])

    def predict(self, query: Query) -> Array:
        """For new rows, by the same models wherever a row stands."""
        return self._sum(query, [model.models[0] for _, model in self.parts])

    def _sum(self, query: Query, models: list[Any]) -> Array:
        total, query = (
            np.full(len(query), self.mean),
            Query(_contexts(query.X), query.rows, 0 * query.task),
        )
        for (weight, folds), model in zip(self.parts, models, strict=True):
            total += weight * model.predict(folds.narrowed(query)) if len(query) else 0
        return total


@frozen
class Centering(Reduction[PartialLabel, PartialLabel]):
    """Subtract a baseline ``m(x)``, the reward expected in the context. Regrets are equal.

    Where who the row is matters more than what is done, the links after it then spend their
    learning on the differences between actions. It goes before any chain for logs or candidates.
    The Offset Tree's default offset becomes the baseline, and scores get the baseline back, so that
    those of a regression still estimate rewards.

    Args:
        model: The base learner of the baseline. By default, ridge and boosted trees together, or
            ridge alone on partitions. It is shrunk towards the mean reward as far as it fails out
            of fold.
        folds: The parts in which it is cross-fitted, since a baseline that had seen a row's reward
            would take away some of the action's effect.

    Example:
        >>> import reductions as rd
        >>> print(rd.explain("Centering ∘ PartialRegression", k=4).bound)
        reg ≤ √(2k·r)
    """

    kinds: ClassVar[dict[Any, Any]] = {PartialLabel: PartialLabel, CandidateLabel: CandidateLabel}

    model: Any = None
    folds: int = field(default=5, validator=checks.several)
    baseline: Baseline | None = settled()

    keeps_answers = respects_allowed = True

    def settle(self, problem: PartialLabel, seed: int) -> Self:
        return evolve(self, baseline=self._baseline(problem, seed))

    def extreme_fits(self, problem: PartialLabel) -> list[Self]:
        """For a proof on ``problem``: this link with the least and the greatest baseline."""
        return [evolve(self, baseline=Baseline(float(f(problem.reward)))) for f in (min, max)]

    def summarise(self, problem: PartialLabel) -> Any:
        if self.baseline is not None:
            return None
        X, task = _contexts(problem.X), 0 * problem.task
        rewards = problem.recast(Regression, target=problem.reward, X=X, task=task)
        parts = learners.fold_statistics(self._for_partitions, rewards, problem, self.folds)
        return parts, [problem.X.shape[1]]

    def settled_by(self, summary: Any, seed: int) -> Self:
        parts, (width, *_) = summary
        fitted = learners.OutOfFold.from_statistics(self._for_partitions, parts, width)
        return evolve(self, baseline=Baseline(0.0, ((1.0, fitted),)))

    @property
    def _for_partitions(self) -> Oracle:
        return learners.Ridge(10) if self.model is None else learners.as_oracle(self.model)

    def encode(self, problem: PartialLabel, seed: int) -> PartialLabel:
        baseline = self._baseline(problem, seed).out_of_fold(problem)
        return evolve(problem, reward=problem.reward - baseline, centred=True)

    def train(self, problem: PartialLabel, oracle: Oracle, seed: int) -> Decoded:
        centred = self.encode(problem, derive_seed(seed, 0))
        return Decoded(self, problem.k, (solve(problem, centred, oracle, derive_seed(seed, 1)),))

    def decode(self, answers: Answers) -> Array:
        return answers.solutions[0].predictor.predict(answers.query)

    def top(self, answers: Answers, n: int) -> Array:
        return answers.solutions[0].predictor.top(answers.query, n)

    def scores(self, answers: Answers) -> Array:
        scores = answers.solutions[0].predictor.scores(answers.query)
        return scores + (self.baseline or Baseline(0.0)).predict(answers.query)[:, None]

    def bound(self, problem: PartialLabel) -> Bound:
        return Bound(
            regret=R,
            conditions="the propensities are true, and every action has a positive one",
            source="the offset of Beygelzimer and Langford's Offset Tree, as a function of x",
        )

    def _baseline(self, problem: PartialLabel, seed: int) -> Baseline:
        if self.baseline is not None:
            return self.baseline
        given = [self.model]
        if self.model is None:
            given = [learners.Ridge(10), learners.BaselineBoosting(leaves=6, rate=0.2)]
        return Baseline.of(problem, [*map(learners.as_oracle, given)], self.folds, seed)

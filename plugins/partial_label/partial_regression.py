"""Regression on the logged rewards."""

import numpy as np
from attrs import evolve, field, frozen

from reductions import core
from reductions.core import Answers, Array, Bound, M, R, Reduction, Regression, checks, sqrt, symbol


@frozen
class PartialRegression(Reduction[core.PartialLabel, Regression]):
    """Learns from logged decisions by estimating each action's reward and taking the highest.

    Under uniform logging, ``reg ≤ √(2k·r)`` (Beygelzimer and Langford, *The Offset Tree for
    Learning with Partial Labels*, appendix, Theorem 3.1). Otherwise ``1/p_min`` takes the place of
    ``k``, where ``p_min`` is the smallest logging probability.

    Args:
        weighted: Weight each row by ``1/propensity``, which keeps the constant at ``2k`` under any
            logging.
        single: Train one regressor on the features and the one-hot action, instead of one for each
            action. It needs a learner that finds interactions.
    """

    weighted: bool = field(default=False, validator=checks.flag)
    single: bool = field(default=False, validator=checks.flag)

    respects_allowed = True  # An action's rows are those that allowed it.

    def encode(self, problem: core.PartialLabel, seed: int) -> Regression:
        mass = problem.mass / problem.propensity if self.weighted else problem.mass
        logged = problem.recast(Regression, target=problem.reward, mass=mass)
        if self.single:
            X = with_action(core.take_rows(problem.X, problem.rows), problem.action, problem.k)
            units = problem.units.rebuilt(problem.rows, after=problem.k)
            return evolve(logged, X=X, rows=np.arange(len(logged)), units=units)
        actions = core.Names(problem.k, problem.name)
        return logged.branch(Regression, actions, into=problem.action, target=logged.target)

    def scores(self, answers: Answers) -> Array:
        if not self.single:
            return answers.all()
        each = (np.full(len(answers), action) for action in range(answers.k))
        return np.stack([self.estimates(answers, actions) for actions in each], axis=1)

    def estimates(self, answers: Answers, actions: Array) -> Array:
        """The estimated reward of each row of ``answers``, if it took its one of ``actions``."""
        if not self.single:
            return answers.at(actions)
        X = core.take_rows(answers.query.X, answers.query.rows)
        return answers.about(with_action(X, actions, answers.k)).at(0)

    def bound(self, problem: core.PartialLabel) -> Bound:
        source = "Beygelzimer and Langford, Offset Tree appendix, Theorem 3.1"
        if self.weighted:
            return Bound(
                regret=sqrt(2 * M * R),
                mass=core.k_of(problem.k),
                conditions="every action has a positive logging probability",
                source=f"{source}, with rows weighted by 1/p",
            )
        p_min = problem.propensity.min(initial=1 / problem.k)
        rarity = core.k_of(problem.k)
        if p_min * problem.k < 1 - 1e-12:
            rarity = 1 / symbol("p_min", p_min, "the smallest logging probability")
        return Bound(
            regret=sqrt(2 * rarity * M * R),
            conditions="uniform logging; otherwise 1/p_min takes the place of k",
            source=source,
            assumes=UNCONFOUNDED,
        )


def _logging_follows_features(problem: core.PartialLabel) -> bool:
    """Whether rows with equal features give an action equal probabilities."""
    key = problem.cells()[0] * problem.k + problem.action
    _, first, same = np.unique(key, return_index=True, return_inverse=True)
    return bool(np.allclose(problem.propensity, problem.propensity[first][same], 1e-9, 0))


UNCONFOUNDED = core.Hypothesis(
    "logging depends on the features alone; weighted=True does without this",
    _logging_follows_features,
)
"""What a regression on unweighted rows assumes of a log."""


def with_action(X: core.Features, action: Array, k: int) -> core.Features:
    """``X`` with ``k`` more columns that one-hot encode the action, keeping its type."""
    if core.is_sparse(X):
        from scipy import sparse

        return sparse.hstack([X, sparse.identity(k, format="csr")[action]], format="csr")
    one_hot = (action[:, None] == np.arange(k)).astype(np.float32)
    if core.is_frame(X):
        import pandas as pd

        named = all(isinstance(name, str) for name in X.columns)
        names = [f"action={a}" if named else X.shape[1] + a for a in range(k)]
        return pd.concat([X, pd.DataFrame(one_hot, X.index, names)], axis=1)
    return np.hstack([X, one_hot])

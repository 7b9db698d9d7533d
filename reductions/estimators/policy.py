"""The estimator for logged decisions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from reductions.core import Array
from reductions.estimators.base import Chooser, fitted
from reductions.evaluation.off_policy import policy_scorer
from reductions.policy.rules import RuleSet, rules_of


class PolicyLearner(Chooser):
    """Learns which action to take from ``y = rd.feedback(action, reward, propensity)``.

    Given a ``chain`` or an ``estimator``, it trains just that. Given neither, it tries a portfolio
    of learners and their blend on centred rewards, and trains the winner on all rows.

    ``X`` may be a `Candidates`, and predictions are then labels of its actions. If the log has
    densities, they are numbers. If it has slates, they are a table with a column for each slot.

    Args:
        chain: Reductions, or their text, that take the log's kind of problem. With only an
            ``estimator``, it is a regression weighted by the inverse propensities, such as
            ``PartialRegression(weighted=True)``; for rules, ``Centering ∘ DoublyRobust``.
        estimator: The base learner: a registered name, a scikit-learn estimator or an oracle. With
            only a ``chain``, it is ``"linear"``.
        actions: Every action, in the order of the columns of scores and masks. By default, those in
            the log, sorted. For a continuous action, the two ends of its range.
        n_jobs: The number of processes or threads to fit with. It never changes the model.
        random_state: An integer or a ``RandomState`` that makes the fit repeatable.

    Attributes:
        classes_: The actions. Among candidates, those that the first rows were offered.
        untried_: The places in ``classes_`` of actions that no row took. They rank last.
        action_range_: For a continuous action, its least and greatest value.
        bandwidth_: For a continuous action, how far `decide` and `evaluate` smooth it by default.
        chain_: The chain that was trained.
        leaderboard_: The comparison of the candidates, if the portfolio was tried.

    Examples:
        >>> import numpy as np, reductions as rd
        >>> X = np.repeat([[-1], [1]], 20, axis=0)
        >>> action = np.tile(["call", "mail"], 20)
        >>> y = rd.feedback(action, reward=(action == "call") == (X[:, 0] > 0), propensity=0.5)
        >>> policy = PolicyLearner("OffsetTree @ Costing", "logistic").fit(X, y)
        >>> policy.predict([[-1], [1]]).tolist()
        ['mail', 'call']
    """

    _kinds = "partial-label", "candidate-label", "continuous-action", "slot-rewards", "slate-reward"
    _settings = ("actions",)

    leaderboard_ = fitted("The comparison of the candidates.", lambda model: model.leaderboard_)
    untried_ = fitted("The actions that no row took.", lambda model: model.outcomes_.untried)
    action_range_ = fitted(
        "A continuous action's ends.", lambda model: model.outcomes_.action_range
    )
    bandwidth_ = fitted("How far it is smoothed.", lambda model: model.outcomes_.bandwidth)

    def __init__(
        self,
        chain: Any = None,
        estimator: Any = None,
        *,
        actions: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(chain, estimator, n_jobs=n_jobs, random_state=random_state)
        self.actions = actions

    def decide(
        self,
        X: Any,
        epsilon: float = 0.05,
        *,
        allowed: Any = None,
        random_state: Any = None,
        explorer: Any = None,
        bandwidth: float | None = None,
    ) -> tuple[Array, ...]:
        """Choose actions with some exploration, so that the new log can be learned from in turn.

        Args:
            X: Features, with the columns that ``fit`` had.
            epsilon: The probability of drawing an allowed action uniformly, instead of taking the
                policy's own.
            allowed: As in ``predict``. Log it too, and give it to `feedback`.
            random_state: Seeds the draws. Leave it unset in service, or every call draws alike.
            explorer: In place of ``epsilon``, an explorer or its name, such as ``"inverse-gap"``.
                It draws by the scores, so the chain should end in a regression.
            bandwidth: A continuous action is drawn from within this distance of the policy's own.
                By default, ``bandwidth_``.

        Returns:
            An action for each row, and the probability, or density, of that choice. Log both. For
            slates, three tables of rows × slots: actions, propensities and marginals.
        """
        how = {"random_state": random_state, "explorer": explorer, "bandwidth": bandwidth}
        return self._model.decide(X, epsilon, allowed=allowed, **how)

    def decision_function(self, X: Any) -> Array:
        """A score for each row of ``X`` and each of ``classes_``. The first highest is predicted.

        Depending on the chain they are votes, ranks or estimated rewards. Among `Candidates` there
        is a column for each slot, with −∞ past the end of a row's list, and a tie goes to the
        action that is first in the table.
        """
        return super().decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The policy's mean reward, estimated by inverse propensity scoring.

        Args:
            X: Features of logged rows that the policy was not fitted on.
            y: Their ``rd.feedback``.
            sample_weight: How much each row counts. By default all count alike.
        """
        return float(policy_scorer("ips")(self, X, y, sample_weight))

    def rules(self, names: Sequence[str] | None = None) -> RuleSet:
        """The rules of a policy that was fitted with ``estimator="rules"`` or a `Rules`.

        They are read from the tree that predicts, and are in the units and labels of the log.
        Each has its effect on the training rows; `describe` gives that on a later log.

        Args:
            names: What to call the columns. By default a frame's own names, or ``x0``, ``x1``, ...

        Returns:
            A `RuleSet`, which prints as a table.

        Raises:
            ChainError: If the policy is not one such tree. `describe` takes any policy.
        """
        return rules_of(self._model, names)

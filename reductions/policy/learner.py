"""A policy from logged decisions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from reductions.core import (
    Array,
    Chain,
    ChainError,
    Explorer,
    Features,
    InputError,
    Oracle,
    PartialLabel,
    Predictor,
    Problem,
    Query,
    Reduction,
    block_slices,
)
from reductions.core.checks import is_finite
from reductions.core.reduction import kind_names
from reductions.data import Candidates
from reductions.data.encoder import Encoder
from reductions.data.features import column_names
from reductions.data.labels import distinct, require_choice, respelled, with_more
from reductions.data.logs import as_feedback, digest, has_masks, is_continuous
from reductions.estimators.base import as_weights
from reductions.estimators.chooser import Chooser
from reductions.evaluation import policy_scorer
from reductions.evaluation.log_checks import (
    about_availability,
    about_densities,
    about_latecomers,
    about_leaks,
    about_lists,
    about_log,
    about_products,
    about_rewards,
)
from reductions.evaluation.logged import actions_of, kind_of, logged_problem
from reductions.evaluation.spaces import USUAL_BANDWIDTH
from reductions.evaluation.warnings import warn
from reductions.plugins.continuous import ContinuousAction, SmoothedOffsetTree, Smoothing
from reductions.plugins.explorers import as_explorer
from reductions.plugins.learners import Rules, as_oracle
from reductions.plugins.partial_label import (
    CandidateLabel,
    Centering,
    DoublyRobust,
    Masking,
    PartialRegression,
)
from reductions.policy.exploring import around, drawn_from, epsilon_greedy, generator
from reductions.policy.portfolio import Chosen, Portfolio
from reductions.policy.rules import RuleSet, read_rules
from reductions.registry import chain as parse


class PolicyLearner(Chooser):
    """Learns which action to take from ``y = rd.feedback(action, reward, propensity)``.

    Given a ``chain`` or an ``estimator``, it trains just that. Given neither, it tries a portfolio
    of learners and their blend on centred rewards, and trains the winner on all rows.

    ``X`` may be a `Candidates`, and predictions are then labels of its actions. If the log has
    densities, they are numbers.

    Args:
        chain: Reductions, or their text, that take the log's kind of problem. With only an
            ``estimator``, it is ``PartialRegression``, ``CandidateRegression`` or
            ``Binning ∘ CandidateRegression``; for rules, ``Centering ∘ DoublyRobust``.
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
        >>> import reductions as rd
        >>> X = np.repeat([[-1], [1]], 20, axis=0)
        >>> action = np.tile(["call", "mail"], 20)
        >>> y = rd.feedback(action, reward=(action == "call") == (X[:, 0] > 0), propensity=0.5)
        >>> policy = PolicyLearner("OffsetTree @ Costing", "logistic").fit(X, y)
        >>> policy.predict([[-1], [1]]).tolist()
        ['mail', 'call']
    """

    _default_chain = "PartialRegression"
    _kinds = (PartialLabel, CandidateLabel, ContinuousAction)
    _fitted = (*Chooser._fitted, "log_digest_")
    _sometimes_fitted = (
        *Chooser._sometimes_fitted,
        "leaderboard_",
        "action_range_",
        "bandwidth_",
        "untried_",
    )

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
    ) -> tuple[Array, Array]:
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
            An action for each row, and the probability, or density, of that choice. Log both.
        """
        if not is_finite(epsilon) or not 0 <= epsilon <= 1:
            raise InputError(f"epsilon must be a probability from 0 to 1, not {epsilon!r}")
        query, rng = self._asked(X, allowed), generator(random_state)
        if explorer is not None:
            self._require_choices("an explorer")
            return self._explored(query, as_explorer(explorer), rng)
        greedy = self._chosen(query)
        if hasattr(self, "action_range_"):
            reach = self.bandwidth_ if bandwidth is None else bandwidth
            if not (is_finite(reach) and reach > 0):
                raise InputError(f"bandwidth must be a number above 0, not {bandwidth!r}")
            return around(greedy, self.action_range_, reach, epsilon, rng)
        if bandwidth is not None:
            raise InputError("bandwidth is only for a continuous action")
        action, propensity = epsilon_greedy(greedy, query, len(self.classes_), epsilon, rng)
        return self._labels(query, action), propensity

    def _explored(self, query: Query, explorer: Explorer, rng: Any) -> tuple[Array, Array]:
        width = query.X.longest if isinstance(query.X, Candidates) else len(self.classes_)
        rounds = self.progress_.rows if hasattr(self, "progress_") else 0
        scores = (self._scores(query.take(block)) for block in block_slices(len(query), width))
        draws = [drawn_from(explorer.probabilities(each, rounds), rng) for each in scores]
        action, propensity = map(np.concatenate, zip(*draws, strict=True))
        return self._labels(query, action), propensity

    def predict_top(self, X: Any, n: int, *, allowed: Any = None) -> Array:
        self._require_choices("predict_top")
        return super().predict_top(X, n, allowed=allowed)

    def decision_function(self, X: Any) -> Array:
        """A score for each row of ``X`` and each of ``classes_``. The first highest is predicted.

        Depending on the chain they are votes, ranks or estimated rewards. Among `Candidates` there
        is a column for each slot, with −∞ past the end of a row's list, and a tie goes to the
        action that is first in the table.
        """
        self._require_choices("decision_function")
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

        Args:
            names: What to call the columns. By default a frame's own names, or ``x0``, ``x1``, ...

        Returns:
            A `RuleSet`, which prints as a table.

        Raises:
            ChainError: If the policy is not one such tree. `describe` takes any policy.
        """
        check_is_fitted(self)
        width = getattr(self, "n_features_in_", 0)
        names = getattr(self, "feature_names_in_", None) if names is None else names
        meanings = (self.encoder_ or Encoder()).meanings(width)
        return read_rules(self.predictor_, meanings, column_names(width, names), self.classes_)

    def _chain(self) -> Reduction[Any, Any]:
        if (
            self.chain is None
            and self.estimator is not None
            and isinstance(as_oracle(self.estimator), Rules)
        ):
            return Centering() @ DoublyRobust()  # Rules are fitted on costs, not on rewards.
        return super()._chain()

    def _oracle(self) -> Oracle:
        return Portfolio() if self.chain is None and self.estimator is None else super()._oracle()

    def _keep(self, predictor: Predictor) -> None:
        if isinstance(predictor, Chosen):
            self.chain_, self.leaderboard_ = predictor.chain, predictor.leaderboard
            predictor = predictor.winner
        super()._keep(predictor)
        link = getattr(predictor, "reduction", None)
        if isinstance(link, Smoothing | SmoothedOffsetTree):
            self.bandwidth_ = link.reach

    def _checked(self, y: Any) -> Array:
        return as_feedback(y)

    def _learn_targets(self, y: Array) -> None:
        self.log_digest_ = digest(y)
        warn(about_rewards(y))

    def _adapt(self, X: Features, y: Array, rows: int | None = None) -> None:
        kind, self.classes_ = kind_of(X, y), actions_of(X, y, self.actions, rows)
        if kind is ContinuousAction:
            (low, high), self.classes_ = self.classes_.tolist(), np.zeros(0)
            self.action_range_, self.bandwidth_ = (low, high), USUAL_BANDWIDTH * (high - low)
        elif kind is PartialLabel and rows is not None:
            require_choice(self.classes_, "action")
            warn(about_log(y, logged := distinct(y["action"]), self.classes_, rows))
            self._note_tried(logged)
        elif kind is CandidateLabel:
            warn(about_leaks(X, y))
        if self.chain is None and (default := default_chain(X, y)):
            if self.estimator is not None and isinstance(as_oracle(self.estimator), Rules):
                raise ChainError(f"rules choose among fixed actions, but {_FOR[kind].sign}")
            self.chain_ = parse(default)
        if not self.chain_.target_for(kind) and any(map(self.chain_.target_for, _FOR)):
            raise ChainError(
                f"{self.chain_} takes {kind_names(self.chain_.sources)} problems, but "
                f"{_FOR[kind].sign}; use a chain such as {' or '.join(_FOR[kind].chains)}"
            )
        if has_masks(y):
            self.chain_ = masked(self.chain_)

    def _updating_learner(self) -> Oracle:
        if self.chain is None and self.estimator is None:
            raise ChainError(
                "the automatic choice needs all its rows at once, so it cannot be updated; name a "
                'learner, such as estimator="ridge" (--learner ridge)'
            )
        return super()._updating_learner()

    def _meet(self, X: Features, y: Any, sample_weight: Any, classes: Any) -> tuple[Any, Any]:
        y = self._checked(y)
        self.log_digest_ = digest(y)
        if not hasattr(self, "predictor_"):
            self._adapt(X, y)
        if kind_of(X, y) is PartialLabel and self._kind() is PartialLabel:
            # Actions that the caller listed keep their order, and the log may take no others.
            is_listed = self.actions is not None
            is_positional = has_masks(y) and y["allowed"].ndim == 2
            found = (
                self.actions if is_listed else y["action"] if is_positional else actions_of(X, y)
            )
            tried = None
            if hasattr(self, "predictor_"):
                tried = np.delete(self.classes_, list(self._untried))
                # A regression on an action's own rows is not misled by the rows that lacked it.
                if not isinstance(self.chain_.links[-1], PartialRegression):
                    awaited = self.classes_[list(self._untried)]
                    warn(about_latecomers(y, awaited, self.progress_.rows))
            self.classes_ = with_more(self.classes_, classes, found, ordered=not is_listed)
            self._note_tried(with_more(tried, y["action"]))
        elif classes is not None:
            raise InputError("classes= is for fixed actions, not for candidates or numbers")
        elif is_continuous(y) and hasattr(self, "action_range_"):
            return _within(self.action_range_, y, sample_weight)
        return y, sample_weight

    def _problem(self, X: Features, y: Array, sample_weight: Any) -> Problem:
        self._kind()  # Refuses a chain that does not take logs.
        if is_continuous(y) != hasattr(self, "action_range_"):
            had = "propensities" if is_continuous(y) else "densities"
            raise InputError(f"the policy was fitted on a log with {had}, but this one has none")
        actions = np.array(self.action_range_) if is_continuous(y) else self.classes_
        problem: Problem = logged_problem(X, y, actions, sample_weight, self.random_state)
        return problem

    def _doubt(self, problem: Problem) -> None:
        warn([*about_availability(problem), *about_lists(problem), *about_densities(problem)])
        if self.estimator is not None and self._learner().needs_interactions:
            warn(about_products(problem))

    def _note_tried(self, logged: Array) -> None:
        known = pd.Index(self.classes_, dtype=object, tupleize_cols=False)
        is_tried = known.isin(respelled(logged, self.classes_).tolist())
        self.untried_ = np.flatnonzero(~is_tried & is_tried.any())

    def _asked(self, X: Any, allowed: Any) -> Query:
        if allowed is not None:
            self._require_choices("allowed")
            if hasattr(self, "action_columns_"):
                raise InputError("Candidates say what each row is offered, so give no allowed=")
        return super()._asked(X, allowed)

    def _labels(self, query: Query, chosen: Array) -> Array:
        if isinstance(query.X, Candidates):
            rows = query.rows.reshape(-1, *[1] * (chosen.ndim - 1))
            if (chosen >= query.X.sizes[rows]).any():
                raise ChainError(f"{self.chain_} chose a slot past the end of a row's list")
            return np.asarray(query.X.labels[query.X.item(rows, chosen)])
        return chosen if hasattr(self, "action_range_") else self.classes_[chosen]

    def _require_choices(self, name: str) -> None:
        if hasattr(self, "action_range_"):
            raise InputError(f"{name} is for a choice among actions, but this policy gives numbers")


class _Usual(NamedTuple):
    sign: str
    """How the kind of log was recognised."""
    chains: tuple[str, ...]
    """The default first."""


_FOR: dict[type[Problem], _Usual] = {
    PartialLabel: _Usual(
        "this log has fixed actions", ("PartialRegression", "OffsetTree(offset='mean') ∘ Costing")
    ),
    CandidateLabel: _Usual(
        "X holds candidates", ("CandidateRegression", "CandidatePairs ∘ Costing")
    ),
    ContinuousAction: _Usual(
        "this log has densities",
        ("Binning ∘ CandidateRegression", "Smoothing ∘ OffsetTree(offset='mean') ∘ Costing"),
    ),
}


def default_chain(X: Features, log: Array) -> str | None:
    """For candidates or numbers. For fixed actions it depends on the learner."""
    return None if (kind := kind_of(X, log)) is PartialLabel else _FOR[kind].chains[0]


def usual_chains(X: Features, log: Array) -> tuple[str, ...]:
    return _FOR[kind_of(X, log)].chains


def _within(limits: tuple[float, float], log: Array, sample_weight: Any) -> tuple[Array, Array]:
    """The log and its weights, with no weight for an action outside a range that is now fixed."""
    (low, high), action = limits, log["action"]
    if outside := np.count_nonzero(is_outside := (action < low) | (action > high)):
        cause = (
            f"outside the range that the first rows fixed, {low:g} to {high:g}; to keep such rows, "
            "give action_range= (--action-range) from the start"
        )
        if is_outside.all():
            raise InputError(f"every action is {cause}")
        warn([f"{outside:,} rows are left out, whose actions are {cause}"])
    log = log.copy()
    log["action"] = action.clip(low, high)
    return log, as_weights(sample_weight, len(log)) * ~is_outside


def masked(chain: Reduction[Any, Any]) -> Reduction[Any, Any]:
    """The chain with ``Masking`` before the first link, or the learner, that needs it."""
    links, kind = list(chain.links), PartialLabel
    for place, link in enumerate([*links, None]):
        if isinstance(link, Masking) or not Masking().target_for(kind):
            break
        if link is None or not link.respects_allowed:
            return Chain([*links[:place], Masking(), *links[place:]])
        kind = link.target_for(kind)  # type: ignore[assignment]
    return chain

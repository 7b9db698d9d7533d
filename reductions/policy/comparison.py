"""Compares the caller's own candidates on one data set."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from attrs import frozen
from sklearn.base import is_classifier, is_regressor

from reductions.core import (
    Array,
    Features,
    InputError,
    Oracle,
    Predictor,
    Problem,
    Query,
    Reduction,
    Regression,
    RowError,
    take_rows,
)
from reductions.core.checks import is_count
from reductions.data import Candidates
from reductions.data.encoder import standardised
from reductions.data.features import as_features
from reductions.data.labels import positions, require_choice
from reductions.data.logs import (
    as_feedback,
    feedback,
    has_masks,
    is_continuous,
    is_feedback,
    lacks_propensities,
    optional_columns,
)
from reductions.data.targets import Classes, Costs, Feedback, LabelSets, Targets, unpacked
from reductions.estimators import CostSensitiveClassifier, MultilabelClassifier, ReductionClassifier
from reductions.estimators.base import ReductionEstimator, seed_from, workers
from reductions.estimators.nested import unwrap
from reductions.evaluation.decisions import answers_of
from reductions.evaluation.logged import actions_of, logged_problem, slots_of
from reductions.evaluation.predicted_rewards import modelled_rewards
from reductions.evaluation.spaces import space_of
from reductions.evaluation.supervised import Ranking, by_row, mean_of
from reductions.plugins.learners import Template, cross_fit
from reductions.policy.learner import PolicyLearner, default_chain
from reductions.policy.portfolio import choose
from reductions.policy.selection import MOST_ROWS, Selection
from reductions.registry import chain, installed

ESTIMATORS: dict[type[Targets], type[ReductionEstimator]] = {
    Feedback: PolicyLearner,
    Classes: ReductionClassifier,
    Costs: CostSensitiveClassifier,
    LabelSets: MultilabelClassifier,
}
"""The estimator for each sort of outcome."""

_FEWEST_ROWS = 3
_SUPERVISED_FOLDS = 5


def compare(
    candidates: Any,
    X: Any,
    y: Any,
    *,
    max_rows: int = MOST_ROWS,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> Any:
    """Rank ways of learning by how they do on rows that they were not fitted on.

    On a log, candidates are ranked by their cross-fitted, doubly robust value, and a quarter of
    the rows is kept back to value the winner. Every split follows the ``group`` and ``time`` of the
    `feedback`. On classes, costs or label sets, they are ranked by five-fold cross-validation.

    Args:
        candidates: Estimators, chains, chain texts or base learners, in a list or by name. Clones
            are fitted. ``None`` stands for the automatic policy's portfolio or, for outcomes
            other than a log, the usual chains.
        X: The features.
        y: The outcomes, as the candidates' ``fit`` takes them.
        max_rows: The most rows of a log to choose on, and to value the winner on.
        n_jobs: How many fits to run at once.
        random_state: Seeds the split and the fits.

    Returns:
        A `Leaderboard` for a log, and otherwise a `Ranking`.
    """
    if not is_count(max_rows) or max_rows < _FEWEST_ROWS:
        raise InputError(f"max_rows must be a whole number of at least 3, not {max_rows!r}")
    X, seed = as_features(X), seed_from(random_state)
    with workers(n_jobs):
        if not (isinstance(y, Feedback) or is_feedback(y)):
            return _ranking(_by_name(candidates, y), X, y, seed)
        log, weight = unpacked(y, None)
        log = as_feedback(log)
        named = None if candidates is None else _by_name(candidates, log, default_chain(X, log))
        labels = actions_of(X, log, _order_of_flags(named or {}, log))
        require_choice(labels, "action")
        problem = logged_problem(standardised(X), log, labels, weight, random_state)
        selection = Selection.on(problem, seed, max_rows)
        if named is None:
            return choose(selection)[1]
        if lacks_propensities(log):
            optional = optional_columns(log) | {"allowed": problem.allowed}
            log = feedback(log["action"], log["reward"], problem.propensity, **optional)
        oracles = {name: _Refitted(each, X, log, labels, weight) for name, each in named.items()}
        actions = selection.cross_fitted_actions(oracles)
        return selection.leaderboard(
            oracles, actions, modelled_rewards(space_of(selection.choosing).log, seed)
        )


def _order_of_flags(named: dict[str, Any], log: Array) -> Any:
    """A table of flags follows the ``actions`` that the candidates state, as it does in a fit."""
    stated = (getattr(unwrap(each)[1], "actions", None) for each in named.values())
    orders = {tuple(each) for each in stated if each is not None}
    if not (orders and has_masks(log) and log["allowed"].ndim == 2):
        return None
    if len(orders) > 1:
        raise InputError("the candidates differ in their actions=, so give allowed= as lists")
    return [*orders.pop()]


def _ranking(named: dict[str, Any], X: Features, y: Any, seed: int) -> Ranking:
    y = y if isinstance(y, Targets) or hasattr(y, "shape") else np.asarray(y)
    if (rows := X.shape[0]) < _SUPERVISED_FOLDS:
        raise InputError(
            f"Comparing takes at least {_SUPERVISED_FOLDS} rows, but there are {rows}."
        )
    if not isinstance(y, Targets) and y.shape[0] != rows:
        raise InputError(f"X has {rows} rows, but y has {y.shape[0]}")
    every = Regression.from_sample(X, target=np.zeros(rows))  # The candidates need only its rows.
    oracles = [_Refitted(each, X, y) for each in named.values()]
    fitted = cross_fit(oracles, every, seed, _SUPERVISED_FOLDS, "Trying candidates")
    entries, weight = {}, unpacked(y, None)[1]
    for name, each in zip(named, fitted, strict=True):
        measured = each.ask(every.query, _Fitted.measures)
        entries[name] = {m: mean_of(measured[m], weight) for m in measured.dtype.names or ()}
    best_first = sorted(entries, key=lambda name: next(iter(entries[name].values())).value)
    return Ranking(rows, {name: entries[name] for name in best_first})


def _by_name(candidates: Any, y: Any, default: str | None = None) -> dict[str, Any]:
    faces = _estimators_for(y)
    if candidates is None and len(faces) == 1:
        candidates = faces[0]._usual_chains
    if isinstance(candidates, Mapping):
        named = {str(name): _as_estimator(each, faces) for name, each in candidates.items()}
    elif isinstance(candidates, list | tuple):
        named, uses = {}, Counter[str]()
        for estimator in (_as_estimator(each, faces) for each in candidates):
            name = _describe(estimator, default)
            uses[name] += 1
            named[name if uses[name] == 1 else f"{name} #{uses[name]}"] = estimator
    else:
        raise InputError(f"candidates must be a list or a mapping, not {candidates!r}")
    if not named:
        raise InputError("there are no candidates to compare")
    return named


def _estimators_for(y: Any) -> list[type[ReductionEstimator]]:
    """A table of numbers could be costs or label sets."""
    if isinstance(y, Targets) or is_feedback(y):
        return [ESTIMATORS.get(type(y), PolicyLearner)]
    return [*ESTIMATORS.values()][2:] if np.ndim(y) == 2 else [ReductionClassifier]


def _as_estimator(candidate: Any, faces: list[type[ReductionEstimator]]) -> Any:
    if isinstance(candidate, str) and candidate in installed().learners:
        return faces[0](estimator=candidate)
    if isinstance(candidate, str | Reduction):
        links = chain(candidate)
        return next((f for f in faces if any(map(links.target_for, f._kinds))), faces[0])(links)
    if isinstance(candidate, type) or not (
        hasattr(candidate, "fit") or isinstance(candidate, Oracle)
    ):
        raise InputError(f"a candidate is an estimator, a chain or its text, not {candidate!r}")
    final = unwrap(candidate)[1]
    is_foreign = hasattr(final, "__sklearn_tags__") and not isinstance(final, ReductionEstimator)
    # Another library's model can predict classes by itself, but no other outcome.
    is_learner = is_foreign and (
        is_regressor(final) or (is_classifier(final) and faces != [ReductionClassifier])
    )
    if isinstance(candidate, Oracle) or is_learner:
        return faces[0](estimator=candidate)
    return candidate


def _describe(estimator: Any, default: str | None) -> str:
    estimator = unwrap(estimator)[1]
    if not isinstance(estimator, ReductionEstimator):
        return type(estimator).__name__
    if (learner := estimator.estimator) is None:
        is_automatic = estimator.chain is None and isinstance(estimator, PolicyLearner)
        return "automatic" if is_automatic else str(estimator._chain())
    links = default if default and estimator.chain is None else estimator._chain()
    return f"{links}, {learner if isinstance(learner, str) else type(learner).__name__}"


@frozen(eq=False)
class _Refitted(Oracle):
    """Fits a copy of an estimator to a problem's rows of the caller's own features and outcomes."""

    estimator: Any
    X: Features
    y: Any
    actions: Any = None
    weight: Array | None = None

    def part(self, rows: Array) -> tuple[Features, Any]:
        y = self.y.take(rows) if isinstance(self.y, Targets) else take_rows(self.y, rows)
        return take_rows(self.X, rows), y

    def train(self, problem: Problem, seed: int) -> Predictor:
        try:
            options = {} if self.weight is None else {"sample_weight": self.weight[problem.rows]}
            fresh = Template.of(self.estimator).copy(seed)
            return _Fitted(fresh.fit(*self.part(problem.rows), **options), self)
        except RowError as error:
            raise RowError(error.cause, int(problem.rows[error.row]), error.column) from error


@frozen(eq=False)
class _Fitted(Predictor):
    estimator: Any
    data: _Refitted

    def predict(self, query: Query) -> Array:
        X, actions, name = take_rows(self.data.X, query.rows), self.data.actions, "candidate"
        chosen = np.asarray(answers_of(self.estimator, name, X, len(query), query.allowed, actions))
        if is_continuous(self.data.y):
            return chosen
        what = "a candidate's action"
        return (
            slots_of(chosen, X, what)
            if isinstance(X, Candidates)
            else positions(chosen, actions, what)
        )

    def measures(self, query: Query) -> Array:
        """A record for each row, with a field for each measure."""
        X, y = self.data.part(query.rows)
        found = by_row(self.estimator, X, unpacked(y, None)[0])
        return np.hstack([*found.values()]).view([(name, float, 3) for name in found])[:, 0]

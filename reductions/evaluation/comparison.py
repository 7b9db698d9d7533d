"""Compares the caller's own candidates on one data set."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any, cast

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    ChainError,
    Features,
    InputError,
    LearnerError,
    Oracle,
    Predictor,
    Problem,
    Query,
    Reduction,
    Regression,
    RowError,
    is_sparse,
    random_seed,
    take_rows,
)
from reductions.core.checks import is_count
from reductions.data.dask_partitions import in_memory
from reductions.data.encoder import standardised
from reductions.data.features import as_features
from reductions.data.labels import places_of, require_choice
from reductions.data.messages import warn
from reductions.data.outcomes import Outcomes, bounded, column_of, keys_of, one_label_a_row
from reductions.data.partitions import Batch
from reductions.data.summaries import packed, taken
from reductions.evaluation.decisions import answers_of, hashed_for, require_held_out
from reductions.evaluation.log import FOLDS
from reductions.evaluation.off_policy import whole_log
from reductions.evaluation.selection import MOST_ROWS, Selection
from reductions.evaluation.spaces import logged_outcomes
from reductions.evaluation.supervised import Ranking, estimates, summed
from reductions.model.kinds import registered_outcomes
from reductions.model.model import Model, workers
from reductions.model.nested import final_step, transformed, unwrap
from reductions.plugins import learners
from reductions.plugins.learners import as_oracle, cross_fit
from reductions.registry import chain, explain, installed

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
    `feedback`. On any other outcomes, they are ranked by five-fold cross-validation.

    Args:
        candidates: Models, estimators, chains, chain texts or base learners, in a list or by
            name. Clones are fitted. ``None`` stands for the automatic policy's portfolio or, for
            outcomes other than a log, the usual chains.
        X: The features.
        y: The outcomes, as the candidates' ``fit`` takes them.
        max_rows: The most rows of a log to choose on, and to value the winner on.
        n_jobs: How many fits to run at once.
        random_state: Seeds the split and the fits.

    Returns:
        A `Leaderboard` for a log, and otherwise a `Ranking`. Both show each chain's bound.
    """
    if not is_count(max_rows) or max_rows < _FEWEST_ROWS:
        raise InputError(f"max_rows must be a whole number of at least 3, not {max_rows!r}")
    rows, seed = in_memory(X, y, None, "compare"), random_seed(random_state)
    rows = evolve(rows, X=as_features(rows.X))
    named = None if candidates is None else _by_name(candidates, rows)
    models = [*filter(None, map(_model_of, (named or {}).values()))]
    # A plugin's kind may have the columns of a log, and a loss of its own.
    own = [model.outcomes_for(rows.X, rows.y) for model in models]
    with workers(n_jobs):
        if logged_outcomes(rows.X, rows.y, own) and all(each.chains for each in own):
            return rows.put_to(partial(_leaderboard, named, models, seed, max_rows))
        named = named or _by_name(_usual(rows).previewed(rows.X, rows.y).chains, rows)
        return rows.put_to(partial(_ranking, named, seed))


def _leaderboard(named: Any, models: list[Model], seed: int, most: int, rows: Batch) -> Any:
    # A table of flags follows the actions that the candidates state, as it does in a fit.
    orders = {tuple(model.settings["actions"]) for model in models if "actions" in model.settings}
    has_flags = "allowed" in keys_of(rows.y) and np.ndim(rows.y["allowed"][:1]) == 2
    if has_flags and len(orders) > 1:
        raise InputError("the candidates differ in their actions=, so give allowed= as lists")
    outcomes, rows = whole_log(rows, [*orders.pop()] if has_flags and orders else None)
    if len(outcomes.choices):
        require_choice(outcomes.choices, "action")
    problem = outcomes.weighted(outcomes.problem(standardised(rows.X), rows.y, seed), rows.weights)
    selection = Selection.on(
        outcomes, evolve(problem, mass=problem.mass / problem.mass.sum()), seed, most
    )
    if named is None:
        return outcomes.automatic().choose(selection)[1]
    if outcomes.obstacle(rows.y):  # Propensities are estimated once, for all the candidates.
        columns = {name: rows.y[name] for name in keys_of(rows.y)}
        rows = evolve(rows, y=packed(columns | {"propensity": problem.propensity}))
    oracles = {name: _Refitted(each, rows, outcomes) for name, each in named.items()}
    fitted = _cross_fitted(oracles, log := selection.choosing, seed, FOLDS)
    actions = {name: each.predict(log.query) for name, each in fitted.items()}
    board = selection.leaderboard({name: oracles[name] for name in fitted}, actions)
    return evolve(board, bounds=_bounds(fitted))


def _ranking(named: dict[str, Any], seed: int, rows: Batch) -> Ranking:
    if len(rows) < _SUPERVISED_FOLDS:
        raise InputError(f"comparing takes at least {_SUPERVISED_FOLDS} rows, not {len(rows)}")
    rows, entries = evolve(rows, y=_sliceable(rows.y, len(rows))), {}
    every = Regression.from_sample(rows.X, target=np.zeros(len(rows)))  # Only its rows are used.
    oracles = {name: _Refitted(each, rows, None) for name, each in named.items()}
    fitted = _cross_fitted(oracles, every, seed, _SUPERVISED_FOLDS)
    for name, each in fitted.items():
        measured = each.ask(every.query, _Fitted.measures)
        entries[name] = estimates(summed({m: measured[m] for m in keys_of(measured)}, rows.weights))
    if len(kinds := {next(iter(measures)) for measures in entries.values()}) > 1:
        raise InputError(f"the candidates solve different problems, measured by {sorted(kinds)}")
    best_first = sorted(entries, key=lambda name: next(iter(entries[name].values())).value)
    return Ranking(len(rows), {name: entries[name] for name in best_first}, _bounds(fitted))


def _bounds(fitted: Mapping[str, Any]) -> dict[str, str]:
    """The bound of each candidate that is a chain, as `explain` gives it for its first fold."""
    bounds = {}
    for name, folds in fitted.items():
        model = unwrap(folds.models[0].estimator)[1]
        if isinstance(model, Model):
            with suppress(InputError):  # Its chain may refuse the kind's typical problem.
                bounds[name] = str(explain(model).bound)
    return bounds


def _cross_fitted(oracles: Mapping[str, Oracle], problem: Problem, seed: int, folds: int) -> Any:
    """All get the same folds. One whose learner cannot follow its chain is named and skipped."""
    fitted, errors = {}, {}
    for name, oracle in oracles.items():
        try:
            [fitted[name]] = cross_fit([oracle], problem, seed, folds, "Trying candidates")
        except (ChainError, LearnerError) as error:
            errors[name] = error
    if not fitted:
        raise next(iter(errors.values()))
    warn(f"the candidate {name!r} is skipped: {error}" for name, error in errors.items())
    return fitted


def _sliceable(y: Any, rows: int) -> Any:
    if isinstance(y, Mapping) and not is_sparse(y):
        return {name: _sliceable(each, rows) for name, each in y.items()}
    y = np.asarray(y) if isinstance(y, list | tuple) else y.tocsr() if is_sparse(y) else y
    if getattr(y, "ndim", 0) and y.shape[0] != rows:
        raise InputError(f"X has {rows} rows, but y has {y.shape[0]}")
    return y


def _usual(rows: Batch) -> Outcomes:
    """The outcomes that a candidate without a chain is taken to learn."""
    is_table = not isinstance(rows.y, dict) and len(np.shape(rows.y)) == 2
    kinds = [each.kind for each in registered_outcomes() if each.is_table]
    is_bare = is_table and not logged_outcomes(rows.X, rows.y)
    return Model(source=kinds if is_bare else None).outcomes_for(rows.X, rows.y)


def _by_name(candidates: Any, rows: Batch) -> dict[str, Any]:
    if isinstance(candidates, Mapping):
        named = {str(name): _as_estimator(each, rows) for name, each in candidates.items()}
    elif isinstance(candidates, list | tuple):
        named, uses = {}, Counter[str]()
        for estimator in (_as_estimator(each, rows) for each in candidates):
            name = _describe(estimator, rows)
            uses[name] += 1
            named[name if uses[name] == 1 else f"{name} #{uses[name]}"] = estimator
    else:
        raise InputError(f"candidates must be a list or a mapping, not {candidates!r}")
    if not named:
        raise InputError("there are no candidates to compare")
    return named


def _as_estimator(candidate: Any, rows: Batch) -> Any:
    is_learner = isinstance(candidate, Oracle) or (
        isinstance(candidate, str) and candidate in installed().learners
    )
    if not is_learner and isinstance(candidate, str | Reduction):
        return Model(chain(candidate))
    if not is_learner and (isinstance(candidate, type) or not hasattr(candidate, "fit")):
        raise InputError(f"a candidate is an estimator, a chain or its text, not {candidate!r}")
    final = final_step(candidate)[1]
    if hasattr(final, "__sklearn_tags__") and not _model_of(final):
        # Another library's model can predict classes by itself, but no other outcome.
        sort = final.__sklearn_tags__().estimator_type
        is_learner = sort == "regressor" or (sort == "classifier" and not _usual(rows).is_one_class)
    return Model(None, candidate, source=_usual(rows).kind) if is_learner else candidate


def _model_of(estimator: Any) -> Model | None:
    """A `Model` with the arguments of one of this library's estimators."""
    final = final_step(estimator)[1]
    if hasattr(type(final), "_unfitted"):
        return cast(Model, final._unfitted())
    return final if isinstance(final, Model) else None


def _describe(estimator: Any, rows: Batch) -> str:
    if not (model := _model_of(estimator)):
        return type(final_step(estimator)[1]).__name__
    outcomes, learner = model.outcomes_for(rows.X, rows.y), model.estimator
    if model.chain is None and learner is None and outcomes.automatic():
        return "automatic"
    outcomes = outcomes if model.chain else outcomes.previewed(rows.X, rows.y)
    links = chain(model.chain or outcomes.chains[0])
    if learner is None:
        return str(links)
    links = outcomes.chain_for(links, as_oracle(learner), is_default=model.chain is None)
    return f"{links}, {learner if isinstance(learner, str) else type(learner).__name__}"


@frozen(eq=False)
class _Refitted(Oracle):
    """Fits a copy of an estimator to a problem's rows of the caller's own features and outcomes."""

    estimator: Any
    rows: Batch
    logged: Any
    """The outcomes, if the rows are a log."""

    def part(self, rows: Array) -> tuple[Features, Any]:
        return take_rows(self.rows.X, rows), taken(self.rows.y, rows)

    def train(self, problem: Problem, seed: int) -> Predictor:
        if isinstance(self.estimator, Model):
            own = self.estimator.random_state
            fresh = self.estimator.unfitted(seed if own is None else own)
        else:
            fresh = learners.Template.of(self.estimator).copy(seed)
            # A frozen estimator stays as it was fitted.
            require_held_out(fresh, hashed_for(fresh, self.rows), "candidate")
        weight = self.rows.weight if self.logged else None
        options = {} if weight is None else {"sample_weight": weight[problem.rows]}
        try:
            return _Fitted(fresh.fit(*self.part(problem.rows), **options), self)
        except RowError as error:
            raise RowError(error.cause, int(problem.rows[error.row]), error.column) from error


@frozen(eq=False)
class _Fitted(Predictor):
    estimator: Any
    data: _Refitted

    def predict(self, query: Query) -> Array:
        (X, y), outcomes = self.data.part(query.rows), self.data.logged
        mask = outcomes.mask(y)
        chosen = answers_of(self.estimator, "candidate", Batch(X), mask, outcomes.classes)
        return np.asarray(outcomes.places(np.asarray(chosen), X, "a candidate's action"))

    def measures(self, query: Query) -> Array:
        """A record for each row, with a field for each measure."""
        (X, y), (steps, model) = self.data.part(query.rows), unwrap(self.estimator)
        if isinstance(model, Model):
            return packed(model.measures(transformed(steps, X), y))
        true = places_of(one_label_a_row(column_of(y, "label"), "y"), model.classes_)
        wrong = places_of(np.asarray(self.estimator.predict(X)), model.classes_) != true
        return packed({"error": bounded(wrong), "accuracy": bounded(~wrong)})

"""Trains, updates and asks a chain of any kind, on rows from anywhere."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from attrs import define, evolve, field

from reductions.core import (
    Array,
    ChainError,
    Features,
    InputError,
    Oracle,
    Pointwise,
    Predictor,
    Problem,
    Query,
    Reduction,
    Units,
    as_incremental,
    derive_seed,
    is_sparse,
    random_seed,
    statistics_of,
)
from reductions.core.incremental import opened
from reductions.core.replay import resumable, train_in_passes
from reductions.data.dask_partitions import as_partitions, is_dask, lazily
from reductions.data.encoder import Encoder
from reductions.data.features import as_features, as_row, values_of
from reductions.data.fingerprint import Fingerprint, Hashed
from reductions.data.labels import positions
from reductions.data.masks import ALL, is_all
from reductions.data.messages import warn
from reductions.data.outcomes import Chosen, Outcomes
from reductions.data.partitions import Batch, NeedsAllRows, Partitions
from reductions.data.summaries import First, Seen, Sums, stacked, taken
from reductions.model.growth import History
from reductions.model.kinds import candidates_for, outcomes_for, with_settings
from reductions.model.updating import Progress, Updater, counted, name_of, updatable
from reductions.plugins.learners import as_oracle
from reductions.registry import chain as parse

_ROWS_TO_DOUBT = 1000
_FIGURES = re.compile(r"[\d.,]+(?![^']*'(?:[^']*'[^']*')*[^']*$)")
"""Those outside quotes, by which one doubt differs from itself a batch later."""


@define(eq=False, slots=False, init=False, repr=False, kw_only=True)
class Model:
    """A chain of reductions and a base learner, for a problem of any kind.

    The kind says what ``y`` is. Unless it says otherwise, that is a dict or a frame of its columns.

    Args:
        chain: Reductions, or their text. By default, the usual ones for what ``y`` holds.
        estimator: The base learner: a registered name, a scikit-learn estimator or an oracle. By
            default ``"linear"``, but for a log without a chain, both are chosen from the data.
        source: The kind of problem, or a list of those allowed, where ``y`` leaves that open.
        n_jobs: The number of processes or threads to fit with. It never changes the model.
        random_state: An integer or a ``RandomState`` that makes the fit repeatable.
        **settings: ``k`` or ``classes``, if the data do not show them, and the kind's parameters.
            A ``loss``, such as ``"f1"`` or ``"absolute"``, picks among kinds with the same data.

    Attributes:
        chain_: The chain that was trained.
        outcomes_: What it knows of the outcomes, such as their ``kind`` and ``classes``.
        encoder_: What it knows of the features.
        predictor_: The trained inverse reduction.
        leaderboard_: The comparison of the candidates, if the chain was chosen from the data.

    Examples:
        >>> model = Model("FilterTree @ Costing", "ridge")
        >>> model.fit(np.eye(3), {"label": ["a", "b", "c"]}).predict([[0, 1, 0]]).tolist()
        ['b']
    """

    chain: Any = None
    estimator: Any = None
    source: Any = None
    n_jobs: int | None = None
    random_state: Any = None
    settings: dict[str, Any] = field(factory=dict)

    chain_: Reduction[Any, Any]
    outcomes_: Outcomes
    encoder_: Encoder
    predictor_: Predictor
    progress_: Progress | None
    fingerprint_: Fingerprint
    leaderboard_: Any

    def __init__(
        self,
        chain: Any = None,
        estimator: Any = None,
        *,
        source: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        **settings: Any,
    ) -> None:
        self.chain, self.estimator, self.source = chain, estimator, source
        self.n_jobs, self.random_state = n_jobs, random_state
        self.settings = {name: value for name, value in settings.items() if value is not None}

    def __repr__(self) -> str:
        chain = self.chain_ if self.is_fitted else self.chain or "default chain"
        return (
            f"<Model: {chain}, {name_of(self.estimator) if self.estimator else 'default learner'}>"
        )

    @property
    def is_fitted(self) -> bool:
        """Whether it has learned from any rows."""
        return hasattr(self, "predictor_")

    def unfitted(self, random_state: Any) -> Model:
        """A new model with the same arguments, but for its ``random_state``."""
        fixed = {"source": self.source, "n_jobs": self.n_jobs, "random_state": random_state}
        return Model(self.chain, self.estimator, **fixed, **self.settings)

    # Learning.

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the chain. If that fails, nothing has changed.

        Args:
            X: The features: an array, a sparse matrix or a data frame, with a row for each example.
                A Dask frame or array is read partition by partition, and never held whole.
            y: The outcomes.
            sample_weight: How much each row counts. By default all count alike.

        Returns:
            The model itself.
        """
        draft = self.unfitted(self.random_state)
        with workers(self.n_jobs):
            draft._fit(as_partitions(X, y, sample_weight))
        vars(self).update(vars(draft))
        return self

    def partial_fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        classes: Any = None,
        half_life: float | None = None,
    ) -> Self:
        """Learn from more rows, without the earlier ones. If that fails, nothing has changed.

        The base learner must be one that can update: ``"ridge"``, which does so exactly,
        ``"logistic"``, ``"linear"``, ``"kernel"``, or a scikit-learn estimator with a
        ``partial_fit``. It may start a model, or go on from `fit` or a file. New classes, actions,
        columns and categories may appear at any time.

        Args:
            X: The features, as for `fit`, or one row as a dict.
            y: Their outcomes.
            sample_weight: How much each row counts, in the same unit in every batch.
            classes: Classes or actions to make room for, whether or not these rows have them.
            half_life: Makes old rows fade: a row's weight halves with every so many rows after it.

        Returns:
            The model itself.
        """
        if isinstance(X, Mapping) and not is_sparse(X):
            names = self.encoder_.names if self.is_fitted else [*X]
            X = as_row(values_of(X, names), names)
        if (rows := as_partitions(X, y, sample_weight)).on_dask:
            raise InputError("partial_fit takes rows in memory; give it one partition at a time")
        draft = copy(self)
        with workers(self.n_jobs):
            draft._update(rows, classes, half_life)
        vars(self).update(vars(draft))
        return self

    def _fit(self, rows: Partitions) -> None:
        rows, found = self._admit(rows, None, is_update=False)
        seed, outcomes = random_seed(self.random_state), self.outcomes_
        outcomes.require_enough()
        pose = partial(_posed, copy(self), seed, found["mass"])
        learner, history = as_incremental(self._learner(outcomes)), None
        if not rows.whole:
            empty = pose(found["first"].value).y.take(np.arange(0))
            rows, histories = rows.map(pose, keep=True), list[Any]()

            def total(function: Callable[[Problem, int], Any]) -> Any:
                # What new classes need of the past is summed along with the first pass.
                past = None if histories else partial(History.of, outcomes, learner=learner)
                sums = rows.total(partial(_pass, function, past, seed))
                histories.append(sums.get("history"))
                return sums["asked"]

            predictor = train_in_passes(self.chain_, learner, empty, total, seed, stacked)
            history, width = histories[0], empty.X.shape[-1]
        else:
            problem, rows = counted(rows.whole.put_to(pose).y), Partitions([])  # The rest can go.
            # A default chain is left open: a label that no row has had yet may come in an update.
            is_open = self.chain is None and learner.has_statistics
            oracle = resumable(opened(self.chain_) if is_open else self.chain_, learner)
            predictor = (self._automatic(outcomes) or oracle).train(problem, seed)
            self.outcomes_ = outcomes.assessed(predictor, problem)
            history = History.of(outcomes, problem, seed, learner) if learner.can_update else None
            width = problem.X.shape[-1]
        self.progress_ = Progress(
            seed, found["mass"], found["counted"], width, history, self._setup()
        )
        self._keep(predictor)

    def _update(self, rows: Partitions, classes: Any, half_life: float | None) -> None:
        known = self.outcomes_.classes if self.is_fitted else np.zeros(0)
        if self.is_fitted:
            self.require_updatable(self.outcomes_)
        rows, found = self._admit(rows, classes, is_update=True)
        outcomes, places = self.outcomes_, None
        updater = Updater(outcomes, self.chain_, self.require_updatable(outcomes), half_life)
        if not self.is_fitted:
            self.progress_ = Progress(
                random_seed(self.random_state), found["mass"], setup=self._setup()
            )
        if outcomes.splits_by_class and 0 < len(known) < len(outcomes.classes):
            places = positions(known, outcomes.classes, "a class")

        def learn(batch: Batch) -> None:
            nonlocal places
            assert self.progress_ is not None
            problem = _posed(self, self.progress_.seed, self.progress_.unit, batch).y
            problem = evolve(problem, units=Units(self.encoder_.units(problem.X)))
            fitted = getattr(self, "predictor_", None)
            fitted, self.progress_ = updater.after(fitted, self.progress_, problem, places)
            places = None
            self._keep(fitted)

        rows.total(learn)

    def _admit(self, rows: Partitions, classes: Any, is_update: bool) -> tuple[Partitions, Sums]:
        """The one way in. It checks rows against what the model knows, and adds what is new.

        Returns:
            The rows with their outcomes read and their columns typed, and their `_survey`.
        """
        rows = rows.map(partial(_checked, copy(self), not (rows.whole or is_update)))
        found = rows.total(partial(_survey, copy(self), bool(rows.whole)))
        if not (found and found["mass"]):
            raise InputError("every sample weight is zero" if found else "X has no rows")
        if len(kinds := found["kinds"].values) > 1:
            raise InputError(
                f"the partitions hold {kinds[0]} and {kinds[1]} problems; give source="
            )
        before = found["outcomes"].value
        summary = found["summary"] + Sums(rows=found["rows"])
        self.outcomes_ = outcomes = before.learned(summary, classes)
        is_stated = classes is not None or self.settings.keys() & {"classes", "actions"}
        if len(outcomes.classes) > len(before.classes) and not is_stated:
            outcomes.require_distinct()
        if not self.is_fitted:
            self.chain_ = chain = self._chain(outcomes)
            learner = self._learner(outcomes)  # The chain may name its own default.
            self.chain_ = outcomes.chain_for(chain, learner, is_default=self.chain is None)
            self.fingerprint_, self.leaderboard_ = Fingerprint(), None
        outcomes.require_served_by(self.chain_)
        self.encoder_, rows = self._encoder(outcomes).learned(rows, found["features"])
        self.fingerprint_ = self.fingerprint_.after(found["hashed"])
        known = {_FIGURES.sub("", doubt) for doubt in before.doubts()}
        warn(doubt for doubt in outcomes.doubts() if _FIGURES.sub("", doubt) not in known)
        warn(outcomes.doubts_about(summary))
        warn(
            outcomes.doubts_in(partial(self.problem, found["first"].value), self._learner(outcomes))
        )
        return rows, found

    def _keep(self, predictor: Predictor) -> None:
        if isinstance(predictor, Chosen):
            self.chain_, self.leaderboard_ = predictor.chain, predictor.leaderboard
            predictor, self.progress_ = predictor.winner, None
        self.predictor_, self.outcomes_ = predictor, self.outcomes_.trained(predictor)

    def outcomes_for(self, X: Features, y: Any) -> Outcomes:
        """Its own outcomes or, before it is fitted, those of the kind that ``X`` and ``y`` show."""
        if self.is_fitted:
            return self.outcomes_
        chain = None if self.chain is None else parse(self.chain)
        pool = with_settings(candidates_for(chain, self.source), self.settings, chain)
        is_stated = self.source is not None or "loss" in self.settings
        return outcomes_for(chain, pool, X, y, is_stated)

    def obstacle(self, X: Features, y: Any) -> str | None:
        """What keeps it from learning rows like ``X`` and ``y`` in partitions, if anything does."""
        if self._automatic(outcomes := self.outcomes_for(X, y)):
            return 'the automatic choice of a learner (unlike "ridge")'
        if not as_incremental(self._learner(outcomes)).has_statistics:
            return f'the learner {name_of(self.estimator)} (unlike "ridge")'
        return outcomes.obstacle(outcomes.read(y))

    def require_updatable(self, outcomes: Outcomes) -> Any:
        """The learner, if a model of these ``outcomes`` can go on from where it is."""
        if self._automatic(outcomes):
            raise ChainError(
                "the automatic choice needs all its rows at once, so it cannot be updated; name a "
                'learner, such as estimator="ridge" (--learner ridge)'
            )
        if (loss := self.settings.get("loss")) is not None:
            asked = outcomes.given({"loss": loss}, None)
            if not asked or asked.settings.get("loss") != outcomes.settings.get("loss"):
                raise ChainError(f"the model learned under another loss than {loss!r}; fit it anew")
        learner = updatable(self._learner(outcomes), self.estimator)
        if self.is_fitted and self.progress_ is None:
            statistics_of(self.predictor_)  # Says why there is nothing to go on from.
        if self.is_fitted and self.progress_ and (setup := self.progress_.setup):
            # More rows or classes may call for another default, but a model keeps the one it has.
            kept = self._setup(self.chain_ if self.chain is None else None)
            if setup not in (kept, self._setup()):
                change = f"learned as {setup}, so it cannot go on as {self._setup()}"
                raise ChainError(f"the model {change}; fit it anew")
        return learner

    def _chain(self, outcomes: Outcomes) -> Reduction[Any, Any]:
        if self.chain is None and not outcomes.chains:
            raise ChainError(f"{outcomes.kind.kind} problems have no usual chain; give one")
        return parse(outcomes.chains[0] if self.chain is None else self.chain)

    def _automatic(self, outcomes: Outcomes) -> Oracle | None:
        return outcomes.automatic() if self.chain is None and self.estimator is None else None

    def _learner(self, outcomes: Outcomes) -> Oracle:
        last = self.chain_.links[-1] if hasattr(self, "chain_") else None
        named = getattr(last, "default_learner", "linear")
        named = named if self.estimator is None else self.estimator
        return self._automatic(outcomes) or as_oracle(named)

    def _encoder(self, outcomes: Outcomes) -> Encoder:
        if self.is_fitted:
            return self.encoder_
        learner = self._learner(outcomes)
        return Encoder.for_learner(
            learner, is_open=learner.needs_interactions and as_incremental(learner).can_update
        )

    def _setup(self, chain: Reduction[Any, Any] | None = None) -> str:
        learner, chain = self._learner(self.outcomes_), chain or self._chain(self.outcomes_)
        links = " ∘ ".join(type(link).__name__ for link in chain.links)
        return f"{links} with {type(getattr(learner, 'estimator', learner)).__name__}"

    def problem(self, batch: Batch, seed: int = 0) -> Problem:
        """The problem that training makes of a ``batch``, with a ``seed`` for any estimates."""
        X, y = self.encoder_.transform(batch.X), self.outcomes_.read(batch.y)
        _require_same_rows(X, y)
        return self.outcomes_.weighted(
            self.outcomes_.problem(X, y, seed), evolve(batch, X=X).weights
        )

    def hashed(self, batch: Batch) -> Hashed:
        """The rows of a ``batch``, whose ``y`` has been read, as its fingerprint takes them."""
        X, counts = batch.X, batch.weights > 0
        if not self.is_fitted:
            return Fingerprint().hashed(X, batch.others["outcomes"].identifying(batch.y), counts)
        X, outcomes = self.encoder_.identifying(X), self.outcomes_.identifying(batch.y)
        return self.fingerprint_.hashed(X, outcomes, counts)

    # Answering.

    def predict(self, X: Any, *, allowed: Any = None) -> Any:
        """An answer for each row, in the caller's own terms.

        Args:
            X: Features, with the columns that training had, or one row as a dict. A Dask
                collection gives a lazy Dask array.
            allowed: Where the answer is a choice: a list of choices for each row, or a table of
                True and False with a column for each. A row gets the best ranked that it allows.
                A policy that learned from such lists needs them, or ``"all"``.
        """
        if is_dask(X):
            return self._lazily(Model.predict, X, self._fitted.no_predictions(), allowed)
        return self._fitted.predict(self.predictor_, self._query(X, allowed))

    def predict_top(self, X: Any, n: int, *, allowed: Any = None) -> Array:
        """The ``n`` best choices for each row of ``X``, best first, among those ``allowed``.

        If some rows have fewer than that, the result is an array with a list for each row.
        """
        return self._fitted.top(self.predictor_, self._query(X, allowed), n)

    def decision_function(self, X: Any, *, allowed: Any = None) -> Any:
        """A score for each row of ``X`` and each choice, with −∞ for one that is not ``allowed``.

        The first highest is predicted. They are votes, ranks or estimates, by the chain.
        """
        if is_dask(X):
            return self._lazily(Model.decision_function, X, self._fitted.no_scores(), allowed)
        return self._fitted.scores(
            self.predictor_, self._query(X, ALL if allowed is None else allowed)
        )

    def predict_proba(self, X: Any) -> Any:
        """Each class's probability for each row of ``X``, if the chain estimates those."""
        if is_dask(X):
            return self._lazily(Model.predict_proba, X, self._fitted.no_scores(), None)
        return self._fitted.probabilities(self.predictor_, self._query(X, None))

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
            X: Features, with the columns that training had.
            epsilon: The probability of drawing an allowed action uniformly, instead of taking the
                policy's own.
            allowed: As in ``predict``. Log it too, and give it to `feedback`.
            random_state: Seeds the draws. Leave it unset in service, or every call draws alike.
            explorer: In place of ``epsilon``, an explorer or its name, such as ``"inverse-gap"``.
                It draws by the scores, so the chain should end in a regression.
            bandwidth: A continuous action is drawn from within this distance of the policy's own.
                By default, the policy's own bandwidth.

        Returns:
            An action for each row, and the probability, or density, of that choice. Log both. For
            slates, three tables of rows × slots: actions, propensities and marginals.
        """
        how = {"explorer": explorer, "bandwidth": bandwidth, "random_state": random_state}
        drawn = self._fitted.explore(
            self.predictor_, self._query(X, allowed), epsilon=epsilon, **how
        )
        return tuple(drawn.values())

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the mean loss of the kind, so that higher is better.

        Args:
            X: Features, with the columns that training had.
            y: Their outcomes.
            sample_weight: How much each row counts. By default all count alike.
        """
        return -float(mean_over(as_partitions(X, y, sample_weight), copy(self)._mean_loss))

    def _mean_loss(self, X: Any, y: Any, weight: Array) -> float:
        if issubclass(self._fitted.kind, Pointwise):
            return float(np.average(next(iter(self.measures(X, y).values()))[:, 0], weights=weight))
        tally = self.problem(Batch(X, y, weight)).tally(self.predictor_)
        return float(tally.loss.sum() / tally.mass.sum())

    def measures(self, X: Any, y: Any) -> dict[str, Array]:
        """The kind's measures on each row of ``X`` and ``y``; see `Outcomes.measures`."""
        y, X = self._fitted.read(y), self.encoder_.transform(X)
        _require_same_rows(X, y)
        return self.outcomes_.measures(self.predictor_, X, y)

    @property
    def _fitted(self) -> Outcomes:
        if not self.is_fitted:
            raise InputError("the model is not fitted yet; call fit first")
        return self.outcomes_

    def _query(self, X: Any, allowed: Any) -> Query:
        return self.outcomes_.query(self.encoder_.transform(X), allowed)

    def _lazily(self, method: Callable[..., Any], X: Any, like: Array, allowed: Any) -> Any:
        if allowed is None or is_all(allowed):
            return lazily(
                partial(method, copy(self), **{"allowed": ALL} if allowed else {}), X, like
            )
        return lazily(partial(method, copy(self)), X, like, allowed=allowed)


def workers(n_jobs: int | None) -> AbstractContextManager[Any]:
    """Sets joblib's number of jobs, or leaves the caller's own setting."""
    if n_jobs is None:
        return nullcontext()
    from joblib import parallel_config

    return parallel_config(n_jobs=n_jobs)  # type: ignore[no-any-return]


def mean_over(rows: Partitions, mean_of: Callable[[Any, Any, Array], Any]) -> Any:
    """The weighted mean over all rows, given what takes it of some ``X``, ``y`` and weights."""
    sums = rows.total(partial(_weighted_sum, mean_of))
    if not sums:
        raise InputError("X has no rows" if sums is None else "every sample weight is zero")
    return sums["mean"].value if rows.whole else sums["sum"] / sums["mass"]


def _weighted_sum(mean_of: Callable[[Any, Any, Array], Any], batch: Batch) -> Sums:
    is_row = isinstance(batch.X, Mapping) and not is_sparse(batch.X)
    if not (mass := (weight := evolve(batch, X=[0] if is_row else batch.X).weights).sum()):
        return Sums()
    mean = mean_of(batch.X, batch.y, weight)
    return Sums(sum=mass * mean, mass=mass, mean=First(mean))


def _require_same_rows(X: Features, y: Any) -> None:
    for column in y.values() if isinstance(y, dict) else [y]:
        if getattr(column, "ndim", 0) and column.shape[0] != X.shape[0]:
            raise InputError(f"X has {X.shape[0]} rows, but y has {column.shape[0]}")


def _checked(model: Model, is_in_passes: bool, batch: Batch) -> Batch:
    """The batch with ``y`` as its kind reads it, and with those outcomes among its ``others``."""
    if batch.y is None:
        raise InputError("Model requires y to be passed, but the target y is None")
    X = as_features(batch.X)
    y = (outcomes := model.outcomes_for(X, batch.y)).read(batch.y)
    if is_in_passes and (obstacle := model.obstacle(X, batch.y)):
        raise NeedsAllRows(obstacle)
    _require_same_rows(X, y)
    # Where a table of actions serves many batches, each must bring all of it.
    return evolve(
        batch, X=batch.X if is_in_passes or batch.where else X, y=y, others={"outcomes": outcomes}
    )


def _survey(model: Model, is_whole: bool, batch: Batch) -> Sums:
    """All that `Model._admit` needs of a batch. These add up."""
    outcomes, X, weight = batch.others["outcomes"], batch.X, batch.weights
    first = np.arange(min(len(batch), _ROWS_TO_DOUBT))
    return Sums(
        rows=len(batch),
        counted=int(np.count_nonzero(weight)),
        mass=float(weight.sum()),
        outcomes=First(outcomes),
        kinds=Seen((outcomes.kind.kind,)),
        summary=outcomes.summary(X, batch.y),
        features=model._encoder(outcomes).survey(X),
        hashed=model.hashed(batch),
        first=First(batch if is_whole else Batch(taken(X, first), taken(batch.y, first))),
    )


def _posed(model: Model, seed: int, unit: float, batch: Batch) -> Batch:
    """The batch with its problem as ``y``, whose mass is a share of that unit."""
    X = model.encoder_.transform(batch.X)
    problem = model.outcomes_.weighted(model.outcomes_.problem(X, batch.y, seed), batch.weights)
    return Batch(X, evolve(problem, mass=problem.mass / unit), where=batch.where)


def _pass(function: Callable[[Problem, int], Any], history: Any, seed: int, batch: Batch) -> Sums:
    found = Sums(asked=function(problem := counted(batch.y), batch.number))
    if history is not None and len(problem):
        found["history"] = history(problem, derive_seed(seed, batch.number))
    return found

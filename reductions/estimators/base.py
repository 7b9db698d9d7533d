"""What every estimator does: read the features, build a problem, and train a chain on it."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from joblib import parallel_config
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from reductions.core import (
    Array,
    ChainError,
    Features,
    InputError,
    Oracle,
    Predictor,
    Problem,
    Query,
    Reduction,
    Weighted,
    as_incremental,
)
from reductions.core.checks import numbers, require
from reductions.core.incremental import opened
from reductions.core.reduction import kind_names
from reductions.core.replay import resumable
from reductions.data import Candidates
from reductions.data.dask_partitions import is_partitioned
from reductions.data.features import as_features
from reductions.data.fingerprint import fingerprint
from reductions.data.targets import unpacked
from reductions.estimators.columns import ReadsColumns
from reductions.estimators.growth import History
from reductions.estimators.nested import set_frozen_params
from reductions.estimators.online import Progress, require_updates
from reductions.estimators.partitions import fit_in_passes
from reductions.estimators.updating import update
from reductions.plugins.learners import as_oracle
from reductions.registry import chain as parse, find_chains


class ReductionEstimator(ReadsColumns, BaseEstimator, metaclass=ABCMeta):  # type: ignore[misc]
    """Trains ``chain`` (text or reductions) with ``estimator`` as its base learner.

    ``estimator`` is a scikit-learn estimator, an oracle or a registered name; by default
    ``"linear"``. A scikit-learn estimator gets ``X`` as it was given. For the built-in names, a
    frame's text and gaps are first encoded as numbers.
    """

    _default_chain: ClassVar[str]
    _usual_chains: ClassVar[tuple[str, ...]] = ()
    """Those that `compare` tries if it is given none."""
    _kinds: ClassVar[tuple[type[Problem], ...]]
    """The kinds that it can put its data in, in order of preference."""
    _fitted: ClassVar[tuple[str, ...]] = ("chain_", "encoder_", "predictor_")
    """What every fit sets, and so what a model file must hold."""
    _sometimes_fitted: ClassVar[tuple[str, ...]] = (
        "feature_names_in_",
        "n_features_in_",
        "fingerprint_",
        "columns_",
        "action_columns_",
        "progress_",
    )

    def __init__(
        self,
        chain: Any = None,
        estimator: Any = None,
        *,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.chain = chain
        self.estimator = estimator
        self.n_jobs = n_jobs
        self.random_state = random_state

    @abstractmethod
    def _learn_targets(self, y: Any) -> None:
        """Remember what the targets are called, or how they are shaped."""

    def _targets(self, y: Any, kind: type[Problem]) -> dict[str, Any]:
        """``k`` and the columns of a problem of that kind."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the chain.

        Args:
            X: The features: an array, a sparse matrix or a data frame, with a row for each example.
                A Dask frame or array is read partition by partition, and never held whole.
            y: The outcomes, in the form that the estimator's class describes, or `Targets`.
            sample_weight: How much each row counts. By default all count alike.

        Returns:
            The estimator itself.
        """
        _required(y, self)
        for stale in (*self._fitted, *self._sometimes_fitted):
            self.__dict__.pop(stale, None)
        if is_partitioned(X):
            fit_in_passes(self, X, y, sample_weight, seed_from(self.random_state))
            return self
        X, (y, sample_weight) = as_features(X), unpacked(y, sample_weight)
        self.chain_ = self._chain()
        self._learn_targets(y := self._checked(y))
        self._adapt(X, y, X.shape[0])
        encoded = self._learn_features(X, oracle := self._oracle())
        with workers(self.n_jobs):
            problem = self._problem(encoded, y, sample_weight)
            problem = problem if problem.mass.all() else problem.take(problem.mass > 0)
            self._doubt(problem)
            self.fingerprint_, y = fingerprint(X, y), None  # The checked copy can go now.
            self._keep(oracle.train(problem, seed := seed_from(self.random_state)))
        can_update = not hasattr(self, "leaderboard_") and self._learner().can_update
        history = History.of(problem, seed) if can_update else None
        self.progress_ = Progress.first(
            self._setup(), problem, sample_weight, seed, len(problem), history
        )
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
        """Learn from more rows, without the earlier ones. If it fails, nothing has changed.

        The base learner must be one that can update: ``"ridge"``, which does so exactly,
        ``"logistic"``, ``"linear"``, ``"kernel"``, or a scikit-learn estimator with a
        ``partial_fit``. It may start a model, or go on from `fit` or a file. New classes, actions
        and categories may appear at any time.

        Args:
            X: The features, as for `fit`, or one row as a dict.
            y: Their outcomes.
            sample_weight: How much each row counts, in the same unit in every batch.
            classes: Classes or actions to make room for, whether or not these rows have them.
            half_life: Makes old rows fade: a row's weight halves with every so many rows after it.

        Returns:
            The estimator itself.
        """
        _required(y, self)
        draft = copy(self)
        with workers(self.n_jobs):
            update(
                draft,
                X,
                y,
                sample_weight,
                classes,
                half_life,
                partial(seed_from, self.random_state),
            )
        self.__dict__.update(vars(draft))
        return self

    def _setup(self) -> str:
        learner = self._learner()
        links = " ∘ ".join(type(link).__name__ for link in self._chain().links)
        return f"{links} with {type(getattr(learner, 'estimator', learner)).__name__}"

    def _updating_learner(self) -> Oracle:
        require_updates(learner := self._learner(), self.estimator)
        return learner

    def _meet(self, X: Features, y: Any, sample_weight: Any, classes: Any) -> tuple[Any, Any]:
        """Take note of what is new in a batch's outcomes, and return them checked, with weights."""
        if classes is not None:
            raise InputError(f"classes= is not for a {type(self).__name__}")
        y = self._checked(y)
        if not hasattr(self, "predictor_"):
            self._learn_targets(y)
            self._adapt(X, y)
        return y, sample_weight

    def _adapt(self, X: Features, y: Any, rows: int | None = None) -> None:
        """Suit ``chain_`` to rows that stand for so many ``rows``, or that more will follow."""
        if isinstance(X, Candidates):
            raise InputError(f"Candidates are for a PolicyLearner, not a {type(self).__name__}")

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as in scikit-learn.

        Args:
            **params: New values by name. ``chain__OffsetTree__offset`` is an argument of one link,
                and ``estimator__C`` one of the base learner.

        Returns:
            The estimator itself.
        """
        outer = {name: value for name, value in params.items() if name in ("chain", "estimator")}
        super().set_params(**outer)
        super().set_params(**set_frozen_params(self, params))
        return self

    def _chain(self) -> Reduction[Any, Any]:
        return parse(self._default_chain if self.chain is None else self.chain)

    def _oracle(self) -> Oracle:
        # A default chain is left open: a label that no row has had yet may come in an update.
        is_open = self.chain is None and self._learner().has_statistics
        return resumable(opened(self.chain_) if is_open else self.chain_, self._learner())

    def _learner(self) -> Oracle:
        return as_incremental(as_oracle("linear" if self.estimator is None else self.estimator))

    def _checked(self, y: Any) -> Any:
        """The outcomes in the one form that the other methods take."""
        return y

    def _doubt(self, problem: Problem) -> None:
        """Warn of what looks wrong in all the rows together."""

    def _keep(self, predictor: Predictor) -> None:
        self.predictor_: Any = predictor

    def _query(self, X: Any) -> Query:
        if not hasattr(self, "predictor_"):  # The check itself takes as long as one prediction.
            check_is_fitted(self)
        return Query.of(self._features(X))

    def _new_problem(self, X: Any, y: Any, sample_weight: Any = None) -> Problem:
        """Further rows, as the problem that training would have made of them."""
        y, sample_weight = unpacked(y, sample_weight)
        return self._problem(self._query(X).X, self._checked(y), sample_weight)

    def _kind(self) -> type[Problem]:
        kind = next((kind for kind in self._kinds if self.chain_.target_for(kind)), None)
        if kind is None:
            bridges = find_chains(self._kinds[0], self.chain_.sources[0], max_links=1)
            raise ChainError(
                f"{type(self).__name__} makes {self._kinds[0].kind} problems, but {self.chain_} "
                f"takes {kind_names(self.chain_.sources)} problems"
                + (f"; put {bridges[0].chain} first" if bridges else "")
            )
        return kind

    def _problem(self, X: Features, y: Any, sample_weight: Any) -> Problem:
        """Encoded rows and checked outcomes, as a problem that the chain takes."""
        kind, rows = self._kind(), X.shape[0]
        columns = self._targets(y, kind)
        for column in columns.values():
            if getattr(column, "ndim", 0) and column.shape[0] != rows:
                raise InputError(f"X has {rows} rows, but y has {column.shape[0]}")
        weights = {
            "weight" if issubclass(kind, Weighted) else "mass": as_weights(sample_weight, rows)
        }
        return kind.from_sample(X, **weights, **columns)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags


def _required(y: Any, estimator: Any) -> None:
    if y is None:
        name = type(estimator).__name__
        raise InputError(f"{name} requires y to be passed, but the target y is None")


def seed_from(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def workers(n_jobs: int | None) -> AbstractContextManager[Any]:
    """Sets joblib's number of jobs, or leaves the caller's own setting."""
    return nullcontext() if n_jobs is None else parallel_config(n_jobs=n_jobs)


def as_weights(sample_weight: Any, n: int) -> Array:
    if sample_weight is None:
        return np.ones(n)
    weight = numbers(sample_weight, "sample_weight")
    if weight.shape != (n,):
        raise InputError(f"sample_weight has shape {weight.shape}, but there are {n} rows")
    require(weight >= 0, weight, "sample_weight", "it cannot be negative")
    if not weight.any():
        raise InputError("every sample weight is zero")
    return weight

"""What every estimator does: read the features, build a problem, and train a chain on it."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from joblib import parallel_config
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from reductions.core import (
    Array,
    Candidates,
    ChainError,
    Choice,
    Features,
    InputError,
    Oracle,
    Predictor,
    Problem,
    Query,
    Reduction,
    Weighted,
    is_frame,
    is_sparse,
    statistics_of,
)
from reductions.core.checks import numbers, require
from reductions.core.reduction import kind_names
from reductions.core.replay import resumable
from reductions.data.dask_partitions import is_partitioned
from reductions.data.encoder import Encoder
from reductions.data.features import as_features, contexts_of, values_of
from reductions.data.fingerprint import fingerprint
from reductions.data.frames import Kept, restored
from reductions.data.labels import positions
from reductions.data.targets import unpacked
from reductions.estimators.growth import History
from reductions.estimators.nested import set_frozen_params
from reductions.estimators.online import Batch, Progress, require_updates
from reductions.estimators.partitions import fit_in_passes
from reductions.plugins.learners import as_oracle
from reductions.registry import chain as parse, find_chains

_ROWS_WORTH_A_FINGERPRINT = 100


class ReductionEstimator(BaseEstimator, metaclass=ABCMeta):  # type: ignore[misc]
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
        self._adapt(X, y)
        oracle, encoded = self._oracle(), self._learn_features(X)
        with workers(self.n_jobs):
            problem = self._problem(encoded, y, sample_weight)
            problem = problem if problem.mass.all() else problem.take(problem.mass > 0)
            self._doubt(problem)
            self.fingerprint_, y = fingerprint(X, y), None  # The checked copy can go now.
            self._keep(oracle.train(problem, seed := seed_from(self.random_state)))
        can_update = not hasattr(self, "leaderboard_") and self._learner().can_update
        history = History.of(problem, seed) if can_update else None
        weight = _total(problem, sample_weight)
        self.progress_ = Progress(
            seed, weight, len(problem), encoded.shape[-1], history, self._setup()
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
        draft = copy(self)
        with workers(self.n_jobs):
            draft._update(X, y, sample_weight, classes, half_life)
        vars(self).update(vars(draft))
        return self

    def _update(self, X: Any, y: Any, sample_weight: Any, classes: Any, half_life: Any) -> None:
        is_first, learner = not hasattr(self, "predictor_"), self._updating_learner()
        if not is_first and not hasattr(self, "progress_"):
            statistics_of(self.predictor_)  # Says why there is nothing to go on from.
        if not is_first and self.progress_.setup not in ("", self._setup()):
            raise ChainError(
                f"the model learned as {self.progress_.setup}, so it cannot go on as {self._setup()}; fit it anew"
            )
        if isinstance(X, Mapping) and not is_sparse(X):
            names = [*X] if is_first else getattr(self, "feature_names_in_", None)
            X = pd.DataFrame([values_of(X, names)], columns=names).fillna(np.nan)
        X, (y, sample_weight) = as_features(X), unpacked(_required(y, self), sample_weight)
        if is_first:
            self.chain_ = self._chain()
        known = getattr(self, "classes_", np.zeros(0))
        y, sample_weight = self._meet(X, y, sample_weight, classes)
        encoded = self._learn_features(X) if is_first else self._more_features(X)
        problem = self._problem(encoded, y, sample_weight)
        weight, choices = _total(problem, sample_weight), getattr(self, "classes_", known)
        if is_first:
            self.progress_ = Progress(
                seed_from(self.random_state), weight, 0, encoded.shape[-1], None, self._setup()
            )
        has_grown = not is_first and len(choices) > len(known)
        places = positions(known, choices, "a class") if has_grown else None
        is_single = (
            isinstance(problem, Choice) and len(choices) == 1 and not isinstance(X, Candidates)
        )
        predictor, self.progress_ = Batch(problem, weight, places, is_single).update(
            self.chain_, learner, getattr(self, "predictor_", None), self.progress_, half_life
        )
        self._keep(predictor)
        if X.shape[0] >= _ROWS_WORTH_A_FINGERPRINT:
            prints = [getattr(self, "fingerprint_", None), fingerprint(X, y)]
            self.fingerprint_ = (
                np.hstack([p[:, ::2] for p in prints]) if prints[0] is not None else prints[1]
            )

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

    def _more_features(self, X: Features) -> Features:
        encoded = self._features(X)
        if self.encoder_ is None:
            return encoded
        X = self._in_order(X) if isinstance(X, Candidates) else X
        known, self.encoder_ = self.encoder_, self.encoder_.grown(X)
        return encoded if self.encoder_ is known else self._features(X)

    def _widen(self, n_features: int) -> None:
        """Expect arrays or sparse matrices with more columns, the new ones last."""
        self.n_features_in_ = max(n_features, self.n_features_in_)

    def _adapt(self, X: Features, y: Any) -> None:
        """Suit ``chain_`` to the first rows."""
        if isinstance(X, Candidates):
            raise InputError(f"Candidates are for a PolicyLearner, not a {type(self).__name__}")

    def _learn_columns(self, X: Features) -> None:
        validate_data(self, contexts_of(X), skip_check_array=True)
        if isinstance(X, Candidates):
            self.action_columns_ = _columns_of(X.actions)

    def _learn_features(self, X: Features) -> Features:
        """Remember the columns and how to encode them, and return them encoded."""
        oracle, self.encoder_ = self._oracle(), None
        self._learn_columns(X)
        if oracle.needs_numbers:
            scaled, takes_sparse = oracle.needs_scaling, oracle.takes_sparse
            self.encoder_, X = Encoder.fit(X, scaled=scaled, takes_sparse=takes_sparse)
        elif is_frame(X):
            self.columns_ = tuple(Kept.of(column) for _, column in X.items())
        return X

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
        return resumable(self.chain_, self._learner())

    def _learner(self) -> Oracle:
        return as_oracle("linear" if self.estimator is None else self.estimator)

    def _checked(self, y: Any) -> Any:
        """The outcomes in the one form that the other methods take."""
        return y

    def _doubt(self, problem: Problem) -> None:
        """Warn of what looks wrong in all the rows together."""

    def _keep(self, predictor: Predictor) -> None:
        self.predictor_: Any = predictor

    def _features(self, X: Any) -> Features:
        if hasattr(self, "action_columns_") or isinstance(X, Candidates):
            return self._candidates(X)
        if isinstance(X, Mapping) and not is_sparse(X):  # SciPy's DOK matrices are dicts.
            names = getattr(self, "feature_names_in_", None)
            values = values_of(X, None if names is None else names.tolist())
            row = self.encoder_.transform_row(values) if self.encoder_ else None
            if row is not None:
                return row
            X = pd.DataFrame([[np.nan if each is None else each for each in values]], columns=names)
        X = as_features(X)
        plain = type(X) is np.ndarray and not hasattr(self, "feature_names_in_")
        if not (plain and X.shape[1:] == (getattr(self, "n_features_in_", None),)):
            # This check would be a quarter of the time that predicting one row takes.
            validate_data(self, X, reset=False, skip_check_array=True)
        if self.encoder_ is not None:
            return self.encoder_.transform(X)
        return restored(X, getattr(self, "columns_", ())) if is_frame(X) else X

    def _candidates(self, X: Any) -> Features:
        if not hasattr(self, "action_columns_"):
            raise InputError("X is a Candidates, but the model was fitted on fixed actions")
        if not isinstance(X, Candidates):
            raise InputError("the model was fitted on candidates, so X must be an rd.Candidates")
        X = self._in_order(as_features(X))
        validate_data(self, X.contexts, reset=False, skip_check_array=True)
        return self.encoder_.transform(X) if self.encoder_ else X

    def _in_order(self, X: Candidates) -> Candidates:
        given, known = _columns_of(X.actions), self.action_columns_
        if given == known:
            return X
        if not (isinstance(given, tuple) and isinstance(known, tuple) and {*known} <= {*given}):
            raise InputError(f"the actions' columns are {given}, but in training they were {known}")
        return X.with_features(X.contexts, X.actions[[*known]])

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


def _required(y: Any, estimator: Any) -> Any:
    if y is None:
        name = type(estimator).__name__
        raise InputError(f"{name} requires y to be passed, but the target y is None")
    return y


def _total(problem: Problem, sample_weight: Any) -> float:
    """What a problem's mass of 1 stands for. A weighted kind holds the weights apart."""
    if sample_weight is None or isinstance(problem, Weighted):
        return float(problem.X.shape[0])
    return float(np.sum(numbers(sample_weight, "sample_weight")))


def _columns_of(table: Features) -> tuple[str, ...] | int:
    """Their names if they have any, or else how many there are."""
    names = tuple(getattr(table, "columns", [0]))
    return names if all(isinstance(name, str) for name in names) else int(table.shape[1])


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

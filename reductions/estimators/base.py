"""What makes a `Model` a scikit-learn estimator."""

from __future__ import annotations

from copy import copy
from functools import reduce
from operator import matmul
from typing import Any, ClassVar, Self, cast

import attrs
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from reductions.core import Array, InputError, Reduction
from reductions.model.kinds import candidates_for, with_settings
from reductions.model.model import Model
from reductions.plugins.learners import as_oracle
from reductions.registry import chain as parse
from reductions.registry.catalogue import suggestion


def fitted(about: str, read: Any) -> Any:
    """An attribute of the fitted model. The estimator lacks it where that gives ``None``."""

    def get(self: ReductionEstimator) -> Any:
        if (value := read(self.model_)) is None:
            raise AttributeError(about)
        return value

    return property(get, doc=about)


class ReductionEstimator(BaseEstimator):  # type: ignore[misc]
    """Trains ``chain`` (text or reductions) with ``estimator`` as its base learner.

    ``estimator`` is a scikit-learn estimator, an oracle or a registered name; by default
    ``"linear"``. A scikit-learn estimator gets ``X`` as it was given. For the built-in names, a
    frame's text and gaps are first encoded as numbers. The fitted `Model` is ``model_``.
    """

    _kinds: ClassVar[tuple[str, ...]]
    """The kinds that it can put its data in, in order of preference."""
    _settings: ClassVar[tuple[str, ...]] = ()
    """Its parameters that are settings of the model."""

    model_: Model

    chain_ = fitted("The chain, as reductions.", lambda model: model.chain_)
    predictor_ = fitted("The trained inverse reduction.", lambda model: model.predictor_)
    encoder_ = fitted("What it knows of the features.", lambda model: model.encoder_)
    n_features_in_ = fitted("The number of columns.", lambda model: model.encoder_.width)
    feature_names_in_ = fitted(
        "The names of the columns, if training had any.",
        lambda model: model.encoder_.names and np.array(model.encoder_.names, dtype=object),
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the chain.

        Args:
            X: The features: an array, a sparse matrix or a data frame, with a row for each example.
                A Dask frame or array is read partition by partition, and never held whole.
            y: The outcomes, in the form that the estimator's class describes.
            sample_weight: How much each row counts. By default all count alike.

        Returns:
            The estimator itself.
        """
        self.__dict__.pop("model_", None)
        self.model_ = self._unfitted().fit(X, self._outcomes(y), sample_weight)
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
        """Learn from more rows, without the earlier ones, as `Model.partial_fit` does.

        Args:
            X: The features, as for `fit`, or one row as a dict.
            y: Their outcomes.
            sample_weight: How much each row counts, in the same unit in every batch.
            classes: Classes or actions to make room for, whether or not these rows have them.
            half_life: Makes old rows fade: a row's weight halves with every so many rows after it.

        Returns:
            The estimator itself.
        """
        model = copy(getattr(self, "model_", None) or self._unfitted())
        vars(model).update(vars(self._unfitted()))  # Parameters may have been set since.
        options = {"classes": classes, "half_life": half_life}
        self.model_ = model.partial_fit(X, self._outcomes(y), sample_weight, **options)
        return self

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
        super().set_params(**_set_frozen_params(self, params))
        return self

    def _unfitted(self) -> Model:
        settings = {name: getattr(self, name) for name in self._settings}
        how = {"source": self._kinds, "n_jobs": self.n_jobs, "random_state": self.random_state}
        return Model(self.chain, self.estimator, **how, **settings)

    def _outcomes(self, y: Any) -> Any:
        return y

    def _chain(self) -> Reduction[Any, Any]:
        usual = with_settings(candidates_for(None, self._kinds), self._unfitted().settings, None)
        return parse(usual[0].chains[0] if self.chain is None else self.chain)

    @property
    def _model(self) -> Model:
        if not hasattr(self, "model_"):  # The check itself takes as long as one prediction.
            check_is_fitted(self)
        return self.model_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags


class Chooser(ReductionEstimator):
    """The base of the estimators that predict one of ``classes_``, in the caller's own labels."""

    classes_ = fitted("The choices.", lambda model: model.outcomes_.classes)

    def predict(self, X: Any, *, allowed: Any = None) -> Array:
        """Make a choice for each row.

        Args:
            X: Features, with the columns that ``fit`` had.
            allowed: A list of choices for each row, or a table of True and False with a column for
                each of ``classes_``. A row's choice is then the best ranked that it allows.
                A policy that learned from such lists needs them, or ``"all"``.

        Returns:
            One of ``classes_`` for each row.
        """
        return cast(Array, self._model.predict(X, allowed=allowed))

    def predict_top(self, X: Any, n: int, *, allowed: Any = None) -> Array:
        """Rank the best choices for each row.

        Args:
            X: Features, with the columns that ``fit`` had.
            n: How many choices to give.
            allowed: As in ``predict``.

        Returns:
            ``n`` of ``classes_`` for each row, best first. If some rows have fewer choices than
            that, the result is instead an array with a list for each row, and theirs are shorter.
        """
        return self._model.predict_top(X, n, allowed=allowed)

    def decision_function(self, X: Any) -> Array:
        """A score for each row of ``X`` and each of ``classes_``. The first highest is predicted.

        Depending on the chain they are votes, ranks or estimates, but not probabilities.
        """
        return cast(Array, self._model.decision_function(X))


def _set_frozen_params(owner: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Apply the parameters that point into frozen values, and return those left to set."""
    on_links: dict[str, dict[str, Any]] = {}
    on_oracle, rest = {}, {}
    for name, value in params.items():
        head, _, path = name.partition("__")
        if head == "chain" and path:
            link, _, argument = path.partition("__")
            on_links.setdefault(link, {})[argument] = value
        elif head == "estimator" and path and not hasattr(owner.estimator, "set_params"):
            on_oracle[path] = value
        else:
            rest[name] = value
    if on_links:
        rest["chain"] = _with_links_changed(owner._chain(), on_links)
    if on_oracle:
        rest["estimator"] = _changed(as_oracle(owner.estimator or "linear"), on_oracle)
    return rest


def _with_links_changed(chain: Any, changes: dict[str, dict[str, Any]]) -> Any:
    links = list(chain.links)
    names = [type(link).__name__ for link in links]
    for name, arguments in changes.items():
        if names.count(name) != 1:
            hint = "it is there twice" if name in names else suggestion(name, names)
            raise InputError(f"cannot set a parameter of {name!r} in {chain}; {hint}")
        links[names.index(name)] = _changed(links[names.index(name)], arguments)
    return reduce(matmul, links)


def _changed(value: Any, arguments: dict[str, Any]) -> Any:
    known = [field.alias for field in getattr(value, "__attrs_attrs__", ()) if field.repr]
    for name in arguments:
        if name not in known:
            owner = type(value).__name__
            raise InputError(f"{owner} has no parameter {name!r}; {suggestion(name, known)}")
    return attrs.evolve(value, **arguments)

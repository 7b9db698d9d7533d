"""Outcomes that are estimated under a real loss: sets of labels, numbers and vectors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    Features,
    InputError,
    Predictor,
    Problem,
    Query,
    RowError,
    VectorRegression,
    block_slices,
    dense,
    is_frame,
    is_sparse,
)
from reductions.core.checks import numbers, require
from reductions.core.oracle import best_first
from reductions.data.labels import (
    Matrix,
    Occurring,
    column_labels,
    in_column_order,
    places_of,
    with_more,
)
from reductions.data.outcomes import Outcomes, bounded, check_top, column_of, keys_of
from reductions.data.summaries import First, Sums
from reductions.plugins.labels import LabelSearch
from reductions.plugins.outcomes.choices import require_one_table
from reductions.plugins.outcomes.tags import label_sets

if TYPE_CHECKING:
    from reductions.data.dataset import Dataset

_ZERO_OR_ONE = "it must be 0 or 1; MultiLabelBinarizer turns label sets into that form"
_RANKS = 1, 3, 5
TREE = "LabelTree(beam=10)"
_FEW_LABELS, _MANY_LABELS, _MANY_CELLS = 256, 1000, 50_000_000


@frozen(eq=False, kw_only=True)
class _Vectors(Outcomes):
    @property
    def choices(self) -> Array:
        return np.zeros(0)

    def columns_for(self, like: Any, choice: Array, reward: Array, chance: Array) -> dict[str, Any]:
        return {"vector": reward[:, None] * (choice[:, None] == np.arange(like.k))}


@frozen(eq=False, kw_only=True)
class LabelSets(_Vectors):
    """``y`` has a column of 0 and 1 for each label. If it ``is_sparse``, so are the predictions.

    A `Matrix`, as a file gives, may leave out the labels that none of its rows has.
    """

    about, noun = "multilabel data", "labels"
    estimator, label_kind = "estimators/MultilabelClassifier", "label_sets"
    options = "indicators", "tags", "weight"
    main_options, is_table = 2, True
    losses: ClassVar[tuple[str, ...]] = ("hamming",)

    is_sparse: bool = False

    @property
    def chains(self) -> tuple[str, ...]:  # type: ignore[override]
        return (TREE,) if self._are_many(_MANY_CELLS) else ("OutputCode", "CompressedSensing")

    def _are_many(self, cells: int) -> bool:
        """Whether the labels need a tree: over 1,000, or over 256 in a table of so many cells."""
        count = len(self.classes)
        return count > _MANY_LABELS or (count > _FEW_LABELS and self.rows * count > cells)

    def recognises(self, X: Features, y: Any) -> bool:
        if isinstance(y, Mapping) and not is_sparse(y):
            return keys_of(y) == ["indicator"]
        values = y.tocsr().data[None] if is_sparse(y) else np.asarray(y, dtype=object)
        return values.ndim == 2 and bool(np.isin(values[:1000], [0, 1]).all())

    def read(self, y: Any) -> Matrix:
        if isinstance(y := column_of(y, "indicator"), Matrix):
            return Matrix(y.columns, _indicators(y.values if is_sparse(y.values) else y))
        indicator = _indicators(y)
        if indicator.shape[1] > len(self.classes):
            return Matrix(column_labels(y if is_frame(y) else indicator), indicator)
        named = Matrix(column_labels(y), indicator) if is_frame(y) else indicator
        ordered = in_column_order(named, self.classes, "y")
        return Matrix(self.classes, ordered.values if isinstance(ordered, Matrix) else ordered)

    def summary(self, X: Features, y: Matrix) -> Sums:
        require_one_table(X, self.about)
        return Sums(labels=Occurring(y.columns, ordered=False), sparse=is_sparse(y.values))

    def learned(self, summary: Sums, classes: Any = None) -> Self:
        labels, stated = summary["labels"].labels, self.settings.get("classes")
        first = self.classes if self.rows or stated is None else np.asarray(stated)
        known = with_more(first if len(first) else labels, classes, labels, ordered=False)
        sparse = self.is_sparse if self.rows else bool(summary["sparse"])
        return evolve(super().learned(summary), classes=known, is_sparse=sparse)

    def problem(self, X: Features, y: Matrix, seed: int = 0) -> Problem:
        vector = self._widened(y, self.classes).astype(float, copy=False)
        return self.kind.from_sample(X, vector=vector, k=len(self.classes))

    @staticmethod
    def _widened(y: Matrix, labels: Array) -> Any:
        """With a column for each of ``labels``."""
        if np.array_equal(places := places_of(y.columns, labels), np.arange(len(labels))):
            return y.values
        if (places < 0).any():
            raise InputError(f"y has the labels {y.columns.tolist()}, not {labels.tolist()}")
        from scipy import sparse

        return y.values @ sparse.identity(len(labels), format="csr")[places]

    def _answers(self, predictor: Predictor, query: Query) -> Iterator[Array]:
        return (
            predictor.predict(query.take(at)) for at in block_slices(len(query), len(self.classes))
        )

    _estimates = _answers
    """Of the labels' probabilities, in blocks of rows."""

    def predict(self, predictor: Predictor, query: Query) -> Any:
        if isinstance(predictor, LabelSearch):
            likely = predictor.above(query, 0.5)
            return likely if self.is_sparse else likely.toarray()
        blocks = ((answers > 0.5).astype(int) for answers in self._answers(predictor, query))
        if not self.is_sparse:
            return np.concatenate(list(blocks))
        from scipy import sparse

        return sparse.vstack([sparse.csr_matrix(block) for block in blocks], format="csr")

    def no_predictions(self) -> Array:
        return np.zeros((0, len(self.classes)), dtype=int)

    def scores(self, predictor: Predictor, query: Query) -> Array:
        return np.concatenate(list(self._estimates(predictor, query)))

    def probabilities(self, predictor: Predictor, query: Query) -> Array:
        return self.scores(predictor, query).clip(0, 1)

    def top(self, predictor: Predictor, query: Query, n: int) -> Array:
        check_top(n, len(self.classes))
        return np.asarray(self.classes[self._best(predictor, query, n)])

    def _best(self, predictor: Predictor, query: Query, n: int) -> Array:
        if isinstance(predictor, LabelSearch):
            return predictor.top(query, n)
        return np.concatenate([best_first(e, n).copy() for e in self._estimates(predictor, query)])

    def named_in(self, y: Matrix) -> Array:
        return y.columns

    def measures(self, predictor: Predictor, X: Features, y: Matrix) -> dict[str, Array]:
        """A true label that training never met counts as missed."""
        from scipy import sparse

        labels, query = with_more(self.classes, y.columns, ordered=False), self.query(X)
        true: Any = sparse.csr_matrix(self._widened(y, labels), dtype=float)
        predicted = sparse.csr_matrix(self.predict(predictor, query))
        right = np.ravel(true[:, : len(self.classes)].multiply(predicted).sum(axis=1))
        sizes = [np.ravel(each.sum(axis=1)) for each in (true, predicted)]
        both, top = sizes[0] + sizes[1], self._best(predictor, query, max(_RANKS))
        hits, wrong = true[query.rows[:, None], top].toarray(), both - 2 * right
        ranks = [n for n in _RANKS if n <= top.shape[1]]
        return self._losses(right, *sizes) | {
            "wrong_labels": bounded(wrong, 0, wrong.clip(min=len(y.columns))),
            "f1": bounded(np.where(both > 0, 2 * right / both.clip(min=1), 1.0)),
            **{f"precision_at_{n}": bounded(hits[:, :n].mean(axis=1)) for n in ranks},
        }

    def _losses(self, right: Array, true: Array, predicted: Array) -> dict[str, Array]:
        """Measures that go first, from each row's numbers of right, true and predicted labels."""
        return {}

    def file_columns(self, options: Mapping[str, Any]) -> list[str]:
        if "tags" in options and "indicators" in options:
            raise InputError("Give either --tags or --indicators.")
        return [options["tags"]] if "tags" in options else super().file_columns(options)

    def from_file(self, data: Dataset, options: Mapping[str, Any]) -> Any:
        if "tags" in options:
            return {"indicator": label_sets(data, options["tags"], self.classes)}
        if data.schema.layout != "table":
            found, known = data.labels.y["indicator"], np.array(data.schema.label_names, object)
            labels = with_more(known, found.columns, ordered=False)
            return {"indicator": Matrix(labels, self._widened(found, labels))}
        found = data.matrix(options["indicators"])
        if self.rows and np.shape(found)[1] <= len(self.classes):
            found = in_column_order(found, self.classes, "--indicators")
        return {"indicator": found}

    def printed(self, X: Features, predictions: Any, tags: Array | None) -> list[list[Any]]:
        from scipy import sparse

        return [[self.classes[members].tolist() for members in sparse.lil_matrix(predictions).rows]]


def _indicators(y: Any) -> Any:
    if is_sparse(y):
        matrix = y.tocsr().astype(float)
        cells = matrix.tocoo()
        for bad in np.flatnonzero(~np.isin(cells.data, [0, 1]))[:1]:
            cause = f"y is {cells.data[bad]}, but {_ZERO_OR_ONE}"
            raise RowError(cause, int(cells.row[bad]), int(cells.col[bad]))
        return matrix
    table = numbers(y, "y", _ZERO_OR_ONE)
    if table.ndim != 2:
        raise InputError("y needs a column for each label; for one class a row, use a classifier")
    names = column_labels(y).tolist() if is_frame(y) else None
    require(np.isin(table, [0, 1]), table, "y", _ZERO_OR_ONE, names)
    return table


@frozen(eq=False, kw_only=True)
class Numbers(_Vectors):
    """``y`` holds a number or a vector for each row, whose ``shape`` the predictions have too."""

    about, noun = "numbers", "targets"
    chains = ("OutputCode",)
    estimator = "estimators/ReductionRegressor"
    options = "target", "weight"

    shape: tuple[int, ...] = ()

    @property
    def is_usual(self) -> bool:  # type: ignore[override]
        """The default chain takes vectors, so the other kinds wait for a chain that asks."""
        return self.kind.kind == "vector-regression"

    def recognises(self, X: Features, y: Any) -> bool:
        if isinstance(y, Mapping) and not is_sparse(y):
            return keys_of(y) in (["vector"], ["target"])
        few = dense(y[:1000] if hasattr(y, "__getitem__") and not is_sparse(y) else y)
        whole = (0, 1) if few.ndim == 2 else few.round() if few.dtype.kind == "f" else few
        return few.dtype.kind in "iuf" and not np.isin(few, whole).all()

    def read(self, y: Any) -> Any:
        y = column_of(y, "target", "vector")
        values = numbers(dense(y), "y", "it must be finite, not NaN or infinity")
        if values.ndim > 2 or not values.size:
            raise InputError(
                f"y needs a number or a vector for each row, but its shape is {values.shape}"
            )
        names = {name for name in keys_of(y) if isinstance(name, str)}
        return Matrix(column_labels(y), values) if len(names) == np.size(values[0]) > 1 else values

    def summary(self, X: Features, y: Any) -> Sums:
        require_one_table(X, self.about)
        return Sums(first=First((y.shape[1:], column_labels(y) if y.ndim == 2 else np.arange(1))))

    def learned(self, summary: Sums, classes: Any = None) -> Self:
        if classes is not None:
            raise InputError("classes= is not for numbers")
        shape, names = (self.shape, self.classes) if len(self.classes) else summary["first"].value
        return evolve(super().learned(summary), shape=shape, classes=names)

    def vectors(self, y: Any) -> Array:
        """A column for each target. A frame that has training's may have them in any order."""
        is_named = isinstance(y, Matrix) and bool({*y.columns.tolist()} & {*self.classes.tolist()})
        columns = np.asarray(in_column_order(y, self.classes, "y") if is_named else y)
        if (columns := columns.reshape(len(y), -1)).shape[1] != (k := len(self.classes)):
            raise InputError(f"y has {columns.shape[1]} targets a row, but training had {k}")
        return columns

    def problem(self, X: Features, y: Any, seed: int = 0) -> Problem:
        columns = self.vectors(y)
        if self.kind is VectorRegression:
            return self.kind.from_sample(X, vector=columns, k=columns.shape[1])
        if columns.shape[1] != 1:
            raise InputError(
                f"the chain takes one target a row, but y has {columns.shape[1]}; "
                "put OutputCode first"
            )
        return self.kind.from_sample(X, target=columns[:, 0])

    def labels(self, query: Query, answers: Array) -> Array:
        return np.reshape(answers, (len(query), *self.shape))

    def no_predictions(self) -> Array:
        return np.zeros((0, *self.shape))

    def scores(self, predictor: Predictor, query: Query) -> Array:
        raise InputError("a model of numbers gives no scores")

    def from_file(self, data: Dataset, options: Mapping[str, Any]) -> Any:
        found = data.matrix(options["target"])
        return {"target": np.asarray(found)[:, 0] if found.shape[1] == 1 else found}

    def describe(self) -> dict[str, str]:
        return {}

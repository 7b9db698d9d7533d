"""Decision trees as plain arrays, which NumPy alone evaluates, and their conversion."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from reductions.core import Array, Features, InputError, dense, is_sparse
from reductions.plugins.learners.numerics import as_matrix, sigmoid, softmax

_WALKS_AT_ONCE = 1 << 15
"""Enough pairs of a tree and a row to hide Python's cost, and few enough to stay in cache."""
_ROWS_AT_ONCE = 1 << 12
_CELLS_AT_ONCE = 1 << 23
_STEPS_BETWEEN_SWEEPS = 4
"""Setting finished walks aside costs as much as a step, so it is not done after each."""

LEAF = -1
TREE_MODELS = {
    f"{family}{role}": module
    for module, families in {
        "sklearn.tree": ("DecisionTree", "ExtraTree"),
        "sklearn.ensemble": ("RandomForest", "ExtraTrees", "HistGradientBoosting"),
    }.items()
    for family in families
    for role in ("Classifier", "Regressor")
}
"""The module of each class that can be converted."""
_SETTINGS = {
    *("bootstrap", "categorical_features", "ccp_alpha", "class_weight", "criterion"),
    *("early_stopping", "interaction_cst", "l2_regularization", "learning_rate", "loss"),
    *("max_bins", "max_depth", "max_features", "max_iter", "max_leaf_nodes", "max_samples"),
    *("min_impurity_decrease", "min_samples_leaf", "min_samples_split", "min_weight_fraction_leaf"),
    *("monotonic_cst", "n_estimators", "n_iter_no_change", "n_jobs", "oob_score", "quantile"),
    *("random_state", "scoring", "splitter", "tol", "validation_fraction", "verbose", "warm_start"),
}
"""Those whose effect on a fitted model is known."""
_LINKS = {
    "IdentityLink": "identity",
    "LogLink": "log",
    "LogitLink": "logit",
    "MultinomialLogit": "logit",
}


class _Lookup(NamedTuple):
    """Tables indexed by node. A leaf is its own left child and sends every row left."""

    left: Array
    column: Array
    """The feature's place in ``used``."""
    threshold: Array
    missing_right: Array
    subset: Array
    leaf: Array
    """The place in ``values``, or −1 for a split."""
    used: Array
    """The features that some split reads."""


@frozen(eq=False)
class TreeArrays:
    """Binary trees whose nodes are numbered breadth first, all the roots before any child.

    The children of the ``i``-th split are then the nodes ``count + 2i`` and ``count + 2i + 1``,
    so no links are stored.
    """

    count: int
    n_features: int
    features: Array
    """For each node, the feature that it splits on, or ``LEAF``."""
    thresholds: Array
    """For each split: greater values go right. Rows are rounded to this array's type first."""
    missing_right: Array
    """For each split, whether NaN goes right."""
    values: Array
    """Indexed ``[leaf, output]``."""
    categories: dict[int, Array]
    """The ascending values of each categorical feature. Any other value counts as missing."""
    subsets: Array
    """For each split on such a feature, whether each of its categories goes right."""

    def check(self) -> None:
        """Refuse arrays that are not trees, as those of a damaged file may be."""
        splits = np.flatnonzero(_has(self.features, "i", None) and self.features != LEAF)
        n = len(splits)
        if not (
            type(self.count) is type(self.n_features) is int
            and self.count > 0
            and _has(self.features, "i", self.count + 2 * n)
            and LEAF <= self.features.min() <= self.features.max() < self.n_features
            and (splits < self.count + 2 * np.arange(n)).all()  # So no walk can go in circles.
            and _has(self.thresholds, "f", n)
            and _has(self.missing_right, "b", n)
            and _has(self.values, "f", self.count + n, None)
            and _has(self.subsets, "b", np.isin(self.features, [*self.categories]).sum(), None)
            and all(
                0 <= feature < self.n_features
                and _has(known, "f", None)
                and len(known) <= self.subsets.shape[1]
                for feature, known in self.categories.items()
            )
        ):
            raise InputError("its trees are damaged: their nodes do not fit together")

    def leaf_values(self, X: Features) -> Iterator[tuple[slice, int, Array]]:
        """A block of rows, a tree's number and its values for them. Trees come in order."""
        X, lookup = as_matrix(X), self._lookup
        if X.shape[1:] != (self.n_features,):
            raise InputError(f"X has shape {X.shape}, but the trees take {self.n_features} columns")
        height = min(_ROWS_AT_ONCE, _CELLS_AT_ONCE // (len(lookup.used) + 1) + 1)
        for start in range(0, X.shape[0], height):
            rows = slice(start, start + height)
            block = self._read(X[rows])
            trees = max(1, _WALKS_AT_ONCE // len(block))
            for first in range(0, self.count, trees):
                roots = np.arange(first, min(first + trees, self.count))
                for tree, leaves in enumerate(self._descend(block, roots), start=first):
                    yield rows, tree, self.values.take(leaves, axis=0)

    def _read(self, X: Features) -> Array:
        """The features in use, as a dense block in which categories are numbered."""
        used = self._lookup.used
        with np.errstate(over="ignore"):
            X = X.astype(self.thresholds.dtype, copy=False)
        if X.dtype == np.float32 and np.isinf(X.data if is_sparse(X) else X).any():
            raise InputError("X holds infinity, or numbers too large for a forest's float32")
        block = np.ascontiguousarray(dense(X[:, used]))
        for column in np.flatnonzero(np.isin(used, [*self.categories])) if self.categories else ():
            matches = block[:, column, None] == self.categories[used[column]]
            block[:, column] = np.where(matches.any(axis=1), matches.argmax(axis=1), np.nan)
        return block

    def _descend(self, block: Array, roots: Array) -> Array:
        """The leaf that each row reaches, indexed ``[tree, row]``."""
        lookup, cells, has_gaps = self._lookup, block.ravel(), np.isnan(block).any()
        node = np.repeat(roots, len(block))
        row_start = np.tile(np.arange(len(block)) * block.shape[1], len(roots))
        leaves, walks = np.empty_like(node), np.arange(len(node))
        while len(walks):
            for _ in range(_STEPS_BETWEEN_SWEEPS):
                # The indices have been checked, and "wrap" is the mode that is quickest to do so.
                cell = lookup.column.take(node, mode="wrap")
                cell += row_start
                x = cells.take(cell, mode="wrap")
                right = x > lookup.threshold.take(node, mode="wrap")
                if len(self.subsets):
                    at = np.flatnonzero((lookup.subset[node] >= 0) & ~np.isnan(x))
                    right[at] = self.subsets[lookup.subset[node[at]], x[at].astype(np.intp)]
                if has_gaps:
                    right |= np.isnan(x) & lookup.missing_right.take(node)
                node = lookup.left.take(node, mode="wrap")
                node += right
            leaves[walks] = reached = lookup.leaf.take(node, mode="wrap")
            going = np.flatnonzero(reached < 0)
            walks, node, row_start = walks.take(going), node.take(going), row_start.take(going)
        return leaves.reshape(len(roots), -1)

    @cached_property
    def _lookup(self) -> _Lookup:
        self.check()  # Loading a file sets the fields without calling the constructor.
        is_split = self.features != LEAF

        def spread(values: Array, where: Array, otherwise: Any) -> Array:
            table = np.full(len(where), otherwise, dtype=values.dtype)
            table[where] = values
            return table

        splits = np.arange(len(self.thresholds))
        used, column = np.unique(self.features[is_split], return_inverse=True)
        is_subset = np.isin(self.features, [*self.categories])
        return _Lookup(
            left=spread(self.count + 2 * splits, is_split, np.arange(len(is_split))),
            column=spread(column, is_split, 0),
            threshold=spread(self.thresholds, is_split, np.inf),
            missing_right=spread(self.missing_right, is_split, False),
            subset=spread(np.arange(len(self.subsets), dtype=np.int32), is_subset, -1),
            leaf=spread(np.arange(len(self.values), dtype=np.int32), ~is_split, -1),
            used=used if len(used) else np.zeros(1, dtype=np.intp),  # Leaves read a cell too.
        )


def _has(array: Any, kind: str, *shape: int | None) -> bool:
    """Whether it is an array of that kind of number and shape, where ``None`` is any length."""
    return (
        isinstance(array, np.ndarray)
        and (array.dtype.kind, array.ndim) == (kind, len(shape))
        and all(wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True))
    )


@frozen(eq=False)
class TreeEnsemble:
    """Stands in for a fitted tree, forest or boosting model of scikit-learn, with its methods."""

    trees: TreeArrays
    baseline: Array
    """What the trees add to. With several rows, as in boosting of classes, trees take turns."""
    link: str
    """How sums become answers: ``"mean"``, or boosting's ``"identity"``, ``"log"``, ``"logit"``."""
    classes_: Array | None

    def check(self) -> None:
        """Refuse fields that do not fit together, as those of a damaged file may not."""
        self.trees.check()
        if not (
            self.link in ("mean", "identity", "log", "logit")
            and _has(self.baseline, "f", None, self.trees.values.shape[1])
            and self.baseline.size
            and (self.classes_ is None or _has(self.classes_, "i", max(self.baseline.size, 2)))
        ):
            raise InputError("its trees are damaged: their outputs do not fit together")

    def decision_function(self, X: Features) -> Array:
        """A forest's mean or boosting's sum, indexed ``[row, output]``, or by row if one output."""
        sums = np.repeat(self.baseline[:, None], X.shape[0], axis=1)
        # Adding tree by tree, as scikit-learn does, gives the same rounding and so the same ties.
        for rows, tree, values in self.trees.leaf_values(X):
            sums[tree % len(sums), rows] += values
        outputs: Array = np.hstack([*sums]) / (self.trees.count if self.link == "mean" else 1)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def predict(self, X: Features) -> Array:
        outputs = self.decision_function(X)
        if self.classes_ is None:
            return np.exp(outputs) if self.link == "log" else outputs
        best = outputs > 0 if outputs.ndim == 1 else outputs.argmax(axis=1)
        return np.asarray(self.classes_.take(best))

    def predict_proba(self, X: Features) -> Array:
        outputs = self.decision_function(X)
        if outputs.ndim == 1:
            return np.column_stack([1 - sigmoid(outputs), sigmoid(outputs)])
        return outputs if self.link == "mean" else softmax(outputs)


def is_tree_model(estimator: Any) -> bool:
    """Whether it is of exactly such a class: a subclass may predict in its own way."""
    cls = type(estimator)
    return cls.__name__ in TREE_MODELS and cls.__module__.startswith(TREE_MODELS[cls.__name__])


def as_arrays(model: Any) -> TreeEnsemble | None:
    """What predicts as a fitted tree model does, or ``None`` if that is not certain."""
    if not _is_understood(model):
        return None
    classes = getattr(model, "classes_", None)
    if hasattr(model, "_predictors"):
        link = _LINKS[type(model._loss.link).__name__]
        return TreeEnsemble(_boosted(model), model._baseline_prediction.T.copy(), link, classes)
    trees = _forest(model)
    return TreeEnsemble(trees, np.zeros((1, trees.values.shape[1])), "mean", classes)


def _is_understood(model: Any) -> bool:
    """A later scikit-learn may have settings, or sorts of split, that the arrays would misread."""
    defaults, settings = type(model)().get_params(), model.get_params(deep=False)
    if any(repr(settings[name]) != repr(defaults[name]) for name in settings.keys() - _SETTINGS):
        return False
    if hasattr(model, "_predictors"):
        are_numbers = (known.dtype.kind in "biuf" for known in _categories(model))
        return type(model._loss.link).__name__ in _LINKS and all(are_numbers)
    return not any(
        getattr(each, "_preprocessor", None) is not None
        or (
            getattr(each, "categorical_features", None) is not None
            and not hasattr(each, "is_categorical_")
        )
        or np.any(getattr(each, "is_categorical_", None))
        for each in (model, *getattr(model, "estimators_", ()))
    )


def _forest(model: Any) -> TreeArrays:
    trees = [member.tree_ for member in getattr(model, "estimators_", [model])]

    def joined(name: str) -> Array:
        return np.concatenate([getattr(tree, name) for tree in trees])

    children = np.column_stack([joined("children_left"), joined("children_right")])
    is_leaf = children[:, 0] < 0
    order, splits, leaves = _breadth_first([tree.node_count for tree in trees], children, is_leaf)
    # Rows are float32 and thresholds float64. Rounding those down changes no comparison.
    exact = joined("threshold")[splits]
    rounded = exact.astype(np.float32)
    return TreeArrays(
        count=len(trees),
        n_features=int(model.n_features_in_),
        features=_compact(np.where(is_leaf, LEAF, joined("feature"))[order]),
        thresholds=np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded),
        missing_right=joined("missing_go_to_left")[splits] == 0,
        values=joined("value")[leaves].reshape(len(leaves), -1),
        categories={},
        subsets=np.zeros((0, 0), dtype=bool),
    )


def _boosted(model: Any) -> TreeArrays:
    trees = [tree for iteration in model._predictors for tree in iteration]
    nodes = np.concatenate([tree.nodes for tree in trees])
    children, is_leaf = np.column_stack([nodes["left"], nodes["right"]]), nodes["is_leaf"] != 0
    sizes = [len(tree.nodes) for tree in trees]
    order, splits, leaves = _breadth_first(sizes, children, is_leaf)
    columns, known = np.arange(model.n_features_in_), _categories(model)
    if known:  # Boosting moves categorical columns to the front.
        columns = np.argsort(~model.is_categorical_, kind="stable")
    on_sets = (nodes["is_categorical"] != 0) & ~is_leaf
    # Each tree lists the sets of its categorical splits apart from its nodes.
    bitsets = [tree.raw_left_cat_bitsets for tree in trees]
    counts = np.array([len(sets) for sets in bitsets])
    place = nodes["bitset_idx"] + np.repeat(np.cumsum(counts) - counts, sizes)
    words = np.concatenate(bitsets)[place[splits[on_sets[splits]]]].astype("<u4")
    goes_left = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little")
    return TreeArrays(
        count=len(trees),
        n_features=len(columns),
        features=_compact(np.where(is_leaf, LEAF, columns[nodes["feature_idx"]])[order]),
        thresholds=nodes["num_threshold"][splits],
        missing_right=nodes["missing_go_to_left"][splits] == 0,
        values=nodes["value"][leaves, None],
        categories={int(columns[i]): v[~np.isnan(v)].astype(float) for i, v in enumerate(known)},
        subsets=goes_left == 0,
    )


def _categories(model: Any) -> list[Array]:
    """The values of each of its categorical features."""
    if getattr(model, "_preprocessor", None) is None:
        return []
    return list(model._preprocessor.named_transformers_["encoder"].categories_)


def _breadth_first(sizes: list[int], children: Array, is_leaf: Array) -> tuple[Array, Array, Array]:
    """All nodes, the splits and the leaves, of trees that lie end to end and count from 0 each."""
    level = np.cumsum(sizes) - sizes
    children = children + np.repeat(level, sizes)[:, None]
    levels, unseen = [], len(children)
    while len(level):
        if (unseen := unseen - len(level)) < 0:
            raise InputError("its trees are damaged: a node has two parents")
        levels.append(level)
        level = children[level[~is_leaf[level]]].ravel()
    order = np.concatenate(levels)
    return order, order[~is_leaf[order]], order[is_leaf[order]]


def _compact(features: Array) -> Array:
    return features.astype(np.min_scalar_type(-2 - int(features.max())))

"""Keeps scikit-learn's trees out of skops, whose files open under only one of its versions."""

from importlib import import_module
from typing import Any

import numpy as np
from attrs import evolve

from reductions.core import InputError
from reductions.plugins.learners.scikit.predictors import PerTask, TaskModel
from reductions.plugins.learners.trees.arrays import (
    TREE_MODELS,
    TreeEnsemble,
    as_arrays,
    is_tree_model,
)


def is_unfitted_tree_model(value: object) -> bool:
    """Whether its class and settings are all there is to it."""
    return is_tree_model(value) and not {"n_features_in_", "_metadata_request"} & {*vars(value)}


def name_and_settings(model: Any) -> list[Any]:
    """Defaults are left out, since other versions of scikit-learn may not know them."""
    defaults, settings = type(model)().get_params(), model.get_params(deep=False)
    changed = {name: v for name, v in settings.items() if repr(v) != repr(defaults[name])}
    return [type(model).__name__, changed]


def unfitted_tree_model(parts: list[Any]) -> Any:
    name, settings = parts
    return getattr(import_module(TREE_MODELS[name]), name)(**settings)


def with_trees_as_arrays(record: Any) -> Any:
    """A task's fitted trees as arrays, if they can be. Anything else is returned as it is."""
    if isinstance(record, TaskModel) and is_tree_model(record.estimator):
        arrays = as_arrays(record.estimator)
        return record if arrays is None else evolve(record, estimator=arrays)
    return record


def check_indices(record: Any) -> None:
    """Refuse loaded models whose indices lead nowhere, before any prediction follows them."""
    if not isinstance(record, PerTask):
        return
    expected = PerTask.of([*record.models], record.constants, record.k).model_of
    fits = record.model_of.dtype.kind == "i" and np.array_equal(record.model_of, expected)
    for model in record.models:
        fits &= bool((np.diff(model.tasks, prepend=-1) > 0).all())
        if isinstance(trees := model.estimator, TreeEnsemble):
            trees.check()
            if trees.classes_ is None:
                fits &= trees.baseline.size == len(model.tasks) and model.values is None
            else:
                count = record.k if model.values is None else len(model.values)
                fits &= len(model.tasks) == 1 and set(trees.classes_) <= set(range(count))
    if not fits:
        raise InputError("it is damaged: its tasks and their models do not fit together")

"""Finds the model inside a scikit-learn estimator, a pipeline or a search."""

from functools import reduce
from typing import Any

from reductions.core import is_frame


def final_step(model: Any) -> tuple[list[Any], Any]:
    """The transformers in front, and the estimator inside any pipelines and fitted searches."""
    if not hasattr(type(model), "fit"):  # A frame's columns would pass for attributes.
        return [], model
    if hasattr(model, "best_estimator_"):
        return final_step(model.best_estimator_)
    if not hasattr(model, "steps"):
        return [], model
    before, final = final_step(model.steps[-1][1])
    return [step for _, step in model.steps[:-1] if hasattr(step, "transform")] + before, final


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """As `final_step`, but with the `Model` of a fitted estimator or a bandit in its place."""
    steps, final = final_step(model)
    return steps, final if is_frame(final) else getattr(final, "model_", final)


def transformed(steps: list[Any], X: Any) -> Any:
    return reduce(lambda X, step: step.transform(X), steps, X)

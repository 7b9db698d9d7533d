"""The best actions that a budget buys."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from attrs import evolve

from reductions.core import Array, ChainError, InputError, is_frame, tables_of
from reductions.core.checks import numbers
from reductions.data.dask_partitions import as_partitions, is_dask
from reductions.data.labels import column_labels
from reductions.data.masks import as_mask, is_all
from reductions.data.menus import Menu, as_costs
from reductions.data.partitions import Batch, NeedsAllRows
from reductions.model.model import Model
from reductions.model.nested import transformed, unwrap
from reductions.plugins.candidates import CandidateRegression
from reductions.plugins.costs import SECOC, CostRegression
from reductions.plugins.partial_label import (
    DoublyRobust,
    InversePropensity,
    Masking,
    PartialRegression,
)
from reductions.plugins.slates import AdditiveRegression, SlotRegression
from reductions.policy.campaigns import Campaign

_ESTIMATING = (
    *(PartialRegression, DoublyRobust, InversePropensity, CostRegression, SECOC),
    *(CandidateRegression, SlotRegression, AdditiveRegression),
)
"""A chain that ends in one of these scores actions in units of reward."""


def allocate(
    policy: Any,
    X: Any,
    costs: Any,
    budget: float,
    *,
    allowed: Any = None,
    epsilon: float | None = None,
    explorer: Any = None,
    random_state: Any = None,
) -> Any:
    """Give each row an action, for the most predicted reward within a mean cost a row.

    The result is the optimum of the linear programme, except that the one row which that would
    split takes its cheaper action. Money that would buy no gain is left unspent. Rows that tie are
    served in a fixed random order, so a sorted file favours nobody.

    Args:
        policy: A fitted policy whose scores estimate rewards, or a table of predicted rewards with
            a column for each action.
        X: The features or `Candidates`, or ``None`` with a table. A Dask frame is scored partition
            by partition.
        costs: What each action costs: a mapping to a number or to one for each row, a list in the
            order of the actions, or a table of rows by actions. A slate costs the sum of its
            actions. For a continuous action, the cost of one unit, for all rows or for each.
        budget: The most that the mean cost a row may be.
        allowed: Which actions each row may take, as in the policy's ``predict``.
        epsilon: The probability that a row draws an allowed action uniformly instead. The budget
            pays for that too, and no draw exceeds it.
        explorer: In place of ``epsilon``, an explorer or its name. It draws by the predicted
            rewards, less a charge on costs that keeps to the budget.
        random_state: Seeds the exploring draws. Leave it unset in service.

    Returns:
        An action for each row. With ``epsilon`` or ``explorer``, those and their propensities.

    Example:
        >>> import pandas as pd
        >>> rewards = pd.DataFrame({"mail": [0.3, 0.9, 0.5, 0.1], "none": [0.2, 0.8, 0.1, 0.2]})
        >>> allocate(rewards, None, costs={"mail": 0.4, "none": 0}, budget=0.1).tolist()
        ['none', 'none', 'mail', 'none']
    """
    if epsilon is not None and explorer is not None:
        raise InputError("give epsilon or explorer, not both")
    menu, model = menu_of(policy, X, costs, allowed), unwrap(policy)[1]
    rounds = model.outcomes_.rows if isinstance(model, Model) else 0
    plan = Campaign(menu, epsilon or 0.0, explorer, rounds).plan(budget)
    if epsilon is None and explorer is None:
        return menu.actions(plan.best)
    return plan.drawn(random_state)


def menu_of(policy: Any, X: Any, costs: Any, allowed: Any = None) -> Menu:
    """The options of each row, by the arguments of `allocate`."""
    steps, model = unwrap(policy)
    if X is None and hasattr(type(model), "decision_function"):
        raise InputError("X is needed to run a fitted policy")
    if not isinstance(model, Model):
        rewards, actions = _predicted(policy, X), actions_of(policy)
        if allowed is not None:
            rewards = np.where(as_mask(allowed, len(rewards), actions), rewards, -np.inf)
        return Menu.of_choices(rewards, costs, actions)
    require_estimates(model)
    # What differs by row is cut along with the features.
    by_row = {"allowed": allowed}
    if is_dask(costs) or np.ndim(costs := as_costs(costs, X)) == 2:
        by_row["costs"], costs = costs, None
    rows = as_partitions(X, None, None, **by_row)
    if not (menus := rows.total(partial(_menus, steps, model, costs))):
        raise InputError("X has no rows")
    return Menu.stacked(menus)


def _menus(steps: list[Any], model: Model, costs: Any, batch: Batch) -> list[Menu]:
    X = model.encoder_.transform(transformed(steps, batch.X))
    query = model.outcomes_.query(X, batch.others.get("allowed"))
    return [model.outcomes_.menu(model.predictor_, query, batch.others.get("costs", costs))]


def allowed_by_log(policy: Any, outcomes: Any, y: Array, allowed: Any) -> Any:
    """What is ``allowed``, or else what the rows ``y`` of a log with these ``outcomes`` were."""
    if (mask := outcomes.mask(y)) is None or not (allowed is None or is_all(allowed)):
        return allowed
    if not isinstance(model := unwrap(policy)[1], Model):
        return evolve(outcomes, classes=actions_of(policy)).aligned(mask, outcomes.classes)
    return model.outcomes_.aligned(mask, outcomes.classes)


def actions_of(policy: Any) -> Array:
    """The labels of the columns of a table of predicted rewards, or of another library's model."""
    if hasattr(type(model := unwrap(policy)[1]), "decision_function"):
        if not hasattr(model, "classes_"):
            raise InputError(f"a budget needs a fitted {type(model).__name__}; call fit first")
        return np.asarray(model.classes_)
    if np.ndim(model) == 2 and len(model):
        return column_labels(model if is_frame(model) else np.asarray(model))
    raise InputError(
        "a budget needs a score for every action: give a fitted policy, or a table of "
        f"predicted rewards, not a {type(model).__name__}"
    )


def _predicted(policy: Any, X: Any) -> Array:
    """The rewards by row and action, from such a table or model."""
    actions_of(policy)
    if len(tables_of(X)) > 1:
        raise InputError(
            "a table of predicted rewards has a column for each action, so give X=None, and each "
            "row's candidates as allowed="
        )
    if hasattr(type(model := unwrap(policy)[1]), "decision_function"):
        if is_dask(X):
            raise NeedsAllRows(f"a budget for a {type(policy).__name__}")
        policy = policy.decision_function(X)
    if (rewards := numbers(policy, "the predicted reward")).ndim != 2:
        raise InputError(f"a {type(model).__name__} does not give a score for every action")
    if X is not None and (rows := len(X if is_dask(X) else Batch(X))) != len(rewards):
        raise InputError(f"X has {rows} rows, but there are predicted rewards for {len(rewards)}")
    return rewards


def require_estimates(model: Model) -> None:
    """Ranks and votes do not say how much a row gains, so a budget would be spent badly."""
    if not model.is_fitted:
        raise InputError("the model is not fitted yet; call fit first")
    last = [link for link in model.chain_.links if not isinstance(link, Masking)][-1:]
    if not any(isinstance(link, _ESTIMATING) for link in last):
        raise ChainError(
            f"a budget needs estimated rewards, but {model.chain_} only ranks each row's actions; "
            "train without chain= (--chain), or with one that ends in a regression, or give "
            "rd.allocate a table of predicted rewards"
        )

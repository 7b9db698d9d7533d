"""The best actions that a budget buys."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from attrs import frozen

from reductions.core import Array, ChainError, InputError, derive_seed, is_frame
from reductions.core.checks import is_finite, numbers
from reductions.core.inverse import block_slices
from reductions.data.dask_partitions import is_dask
from reductions.data.labels import column_labels, in_column_order
from reductions.data.masks import as_mask
from reductions.data.messages import listed
from reductions.data.partitions import Batch, NeedsAllRows
from reductions.model.model import Model
from reductions.model.nested import transformed, unwrap
from reductions.plugins.costs import SECOC, CostRegression
from reductions.plugins.partial_label import DoublyRobust, InversePropensity, PartialRegression

_ESTIMATING = (PartialRegression, CostRegression, SECOC, DoublyRobust, InversePropensity)
"""A chain that ends in one of these scores actions in units of reward."""
_ROUNDING = 1e-10


def allocate(policy: Any, X: Any, costs: Any, budget: float, *, allowed: Any = None) -> Array:
    """Give each row an action, for the most predicted reward within a mean cost a row.

    The result is the optimum of the linear programme, except that the one row which that would
    split takes its cheaper action. Money that would buy no gain is left unspent. Rows that tie are
    served in a fixed random order, so a sorted file favours nobody.

    Args:
        policy: A fitted policy whose ``decision_function`` estimates rewards, or a table of
            predicted rewards with a column for each action.
        X: The features, or ``None`` with a table. A Dask frame is scored partition by partition.
        costs: What each action costs: a mapping, a list in the order of the policy's ``classes_``,
            or a table with a row for each of ``X``.
        budget: The most that the mean cost a row may be.
        allowed: Which actions each row may take, as in the policy's ``predict``.

    Returns:
        An action for each row.

    Example:
        >>> import pandas as pd
        >>> rewards = pd.DataFrame({"mail": [0.3, 0.9, 0.5, 0.1], "none": [0.2, 0.8, 0.1, 0.2]})
        >>> allocate(rewards, None, costs={"mail": 0.4, "none": 0}, budget=0.1).tolist()
        ['none', 'none', 'mail', 'none']
    """
    scores, labels = scores_of(policy, X, allowed), actions_of(policy)
    upgrades = Upgrades.of(scores, as_costs(costs, labels, len(scores)))
    return np.asarray(labels[upgrades.actions(budget)])


def actions_of(policy: Any) -> Array:
    """The labels of the columns of `scores_of`."""
    if isinstance(model := unwrap(policy)[1], Model):
        actions = model.outcomes_.require_choices("a budget")
        require_estimates(model)
        return actions
    if hasattr(type(model), "decision_function"):
        return np.asarray(model.classes_)
    if np.ndim(model) == 2 and len(model):
        return column_labels(model if is_frame(model) else np.asarray(model))
    raise InputError(
        "a budget needs a score for every action: give a fitted policy, or a table of "
        f"predicted rewards, not a {type(model).__name__}"
    )


def scores_of(policy: Any, X: Any, allowed: Any = None) -> Array:
    """The predicted rewards, indexed ``[row, action]``, with −∞ where one is not ``allowed``."""
    (steps, model), labels, scores = unwrap(policy), actions_of(policy), policy
    if hasattr(type(model), "decision_function"):
        if X is None:
            raise InputError("X is needed to run a fitted policy")
        if is_dask(X) and (steps or not isinstance(model, Model)):
            raise NeedsAllRows(f"a budget for a {type(policy).__name__}")
        if isinstance(model, Model):
            return np.asarray(model.decision_function(transformed(steps, X), allowed=allowed))
        scores = policy.decision_function(X)
    if (scores := numbers(scores, "the predicted reward")).ndim != 2:
        raise InputError(f"a {type(model).__name__} does not give a score for every action")
    if X is not None and (rows := len(Batch(X)) if not is_dask(X) else len(X)) != len(scores):
        raise InputError(f"X has {rows} rows, but there are predicted rewards for {len(scores)}")
    if allowed is None:
        return scores
    return np.where(as_mask(allowed, len(scores), labels), scores, -np.inf)


def require_estimates(model: Model) -> None:
    """Ranks and votes do not say how much a row gains, so a budget would be spent badly."""
    if not isinstance(model.chain_.links[-1], _ESTIMATING):
        raise ChainError(
            f"a budget needs estimated rewards, but {model.chain_} only ranks each row's actions; "
            'train with a chain that ends in a regression, such as chain="PartialRegression" '
            "(--chain PartialRegression), or give rd.allocate a table of predicted rewards"
        )


def as_costs(costs: Any, labels: Array, rows: int) -> Array:
    """A cost for each action, or for each row and action."""
    if isinstance(costs, Mapping) or (hasattr(costs, "iloc") and costs.ndim == 1):
        # The shell spells every label as text, and Python callers may not.
        known, names = {str(a): cost for a, cost in costs.items()}, [*map(str, labels)]
        if wrong := sorted(known.keys() - names):
            raise InputError(f"there is no action {listed(wrong)}; the policy has {listed(names)}")
        if missing := [name for name in names if name not in known]:
            raise InputError(f"give a cost for every action, even if it is 0: {listed(missing)}")
        if bad := [name for name in names if not is_finite(known[name])]:
            raise InputError(f"the cost of {listed(bad)} must be a finite number")
        return np.array([known[name] for name in names], dtype=float)
    table = numbers(in_column_order(costs, labels, "costs") if is_frame(costs) else costs, "a cost")
    if table.shape not in ((len(labels),), (rows, len(labels))):
        raise InputError(
            f"costs has shape {table.shape}, but there are {rows} rows and {len(labels)} actions"
        )
    return table


@frozen(eq=False)
class Upgrades:
    """Every move of a row to a dearer and better action, by falling gain for each unit of cost.

    A row starts at its cheapest action, and climbs the upper convex hull of its (cost, reward)
    points. Any first few upgrades are then the best use of what they cost.
    """

    cheapest: Array
    row: Array
    action: Array
    rate: Array
    """The predicted gain for each unit of cost."""
    spending: Array
    """The mean cost a row before any upgrade, and after each."""

    @classmethod
    def of(cls, scores: Array, costs: Array, mass: Array | None = None) -> Upgrades:
        n, k = scores.shape
        costs = np.broadcast_to(costs, scores.shape)
        mass = np.full(n, 1 / n) if mass is None else mass / mass.sum()
        hulls = [_climb(scores[at], costs[at], at.start) for at in block_slices(n, k)]
        cheapest, row, action, rate, price = map(np.concatenate, zip(*hulls, strict=True))
        # Rates that differ only by rounding, as they do on top of a baseline, count as tied.
        mantissa, exponent = np.frexp(rate)
        level = np.ldexp(mantissa.round(7), exponent)
        # The sort is stable, so a row's own upgrades stay in order even where their rates tie.
        order = np.lexsort((fixed_draws().permutation(n)[row], -level))
        steps = np.append(mass @ costs[np.arange(n), cheapest], (mass[row] * price)[order])
        return cls(cheapest, row[order], action[order], rate[order], steps.cumsum())

    def affordable(self, budget: float) -> int:
        """How many upgrades the budget buys."""
        if not is_finite(budget):
            raise InputError(f"the budget is a mean cost a row, not {budget!r}")
        count = np.searchsorted(
            self.spending, budget + _ROUNDING * abs(self.spending).max(), "right"
        )
        if not count:
            raise InputError(
                f"the budget is {budget:g}, but the cheapest actions average {self.spending[0]:g}"
            )
        return int(count) - 1

    def actions(self, budget: float) -> Array:
        latest = np.full(len(self.cheapest), -1)
        bought = np.arange(self.affordable(budget))
        np.maximum.at(latest, self.row[bought], bought)
        return np.where(latest < 0, self.cheapest, np.append(self.action, 0)[latest])


def fixed_draws() -> np.random.Generator:
    """The same on every call, but unrelated to data that a caller simulated from a small seed."""
    return np.random.default_rng(derive_seed(0, 0))


def _climb(scores: Array, costs: Array, first_row: int) -> list[Array]:
    """Each row's cheapest action, and the row, action, rate and price of every upgrade."""
    offered = np.where(scores > -np.inf, costs, np.inf)
    is_cheapest = offered == offered.min(axis=1, keepdims=True)
    cheapest = np.where(is_cheapest, scores, -np.inf).argmax(axis=1)
    row, action, rate = np.arange(len(scores)), cheapest, np.full(len(scores), np.inf)
    steps = []
    while len(row):
        gain, price = (each[row] - each[row, action, None] for each in (scores, costs))
        rates = np.divide(gain, price, out=np.zeros_like(gain), where=(gain > 0) & (price > 0))
        action = rates.argmax(axis=1)
        at = np.arange(len(row)), action
        rate = np.minimum(rates[at], rate)  # Rounding must not put a step before the one below it.
        row, action, price, rate = (each[rate > 0] for each in (row, action, price[at], rate))
        steps.append((first_row + row, action, rate, price))
    return [cheapest, *map(np.concatenate, zip(*steps, strict=True))]

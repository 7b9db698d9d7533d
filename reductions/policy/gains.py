"""What a policy earns at each level of spending, and how much of that is due to targeting."""

from __future__ import annotations

from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import evolve, frozen

from reductions._text import cell, table
from reductions.core import Array, Features, InputError, divide, sum_by, tables_of, with_tables
from reductions.core.checks import is_count
from reductions.data.dask_partitions import in_memory
from reductions.data.features import as_features
from reductions.data.masks import is_all
from reductions.data.menus import Menu
from reductions.data.partitions import Batch, Partitions
from reductions.evaluation.decisions import Decisions, hashed_for, require_held_out
from reductions.evaluation.intervals import Estimate
from reductions.evaluation.log import Part
from reductions.evaluation.off_policy import Options, has_rows, whole_log
from reductions.evaluation.report import as_warnings, counted, paragraphs, standing
from reductions.evaluation.spaces import LoggedOutcomes, fitted_outcomes
from reductions.evaluation.warnings import about, require_possible
from reductions.policy.budgets import allowed_by_log, menu_of
from reductions.policy.campaigns import Campaign, Plan, draw, fixed_draws
from reductions.policy.shares import shares_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_STEPS = 1000
_MOST_MIXED = 16
"""A row with more possible actions than this draws one, so as not to fill a table of them."""
_SHOWN = 10


@frozen
class GainPoint:
    """What one budget buys.

    Attributes:
        budget: The most that the mean cost a row could be.
        spending: The mean cost a row of the actions that `allocate` gives for it, on average.
        shares: The share of the rows that gets each action, by its label as text.
        value: The mean reward of those actions. Their cost is not taken off.
        random: That of the same actions handed out at random, for the same cost. Of slates, only
            the level of spending is, and each row gets its best slate at that level.
        gain: The paired difference between the two.
        rate: The predicted reward that one more unit of cost would bring. Charging every action
            this many times its cost leads a policy to spend about this budget.
    """

    budget: float
    spending: float
    shares: dict[str, float]
    value: Estimate
    random: Estimate
    gain: Estimate
    rate: float

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain data, ready for JSON."""
        estimates = {name: getattr(self, name).to_dict() for name in ("value", "random", "gain")}
        plain = {name: getattr(self, name) for name in ("budget", "spending", "shares", "rate")}
        return plain | estimates


@frozen(repr=False)
class GainCurve:
    """Mean reward against spending, beside random targeting. Each 95% interval is for one point.

    Attributes:
        points: By rising budget, from the cheapest actions to all that the policy finds worthwhile.
        at_budget: The one of them for the ``budget`` that was asked about, if any.
        rows: How many logged rows the figures come from.
        groups: How many groups they fall in, if the feedback has any.
        warnings: The reasons for doubt, at that budget or else at the largest.
    """

    points: tuple[GainPoint, ...]
    at_budget: GainPoint | None
    rows: int
    groups: int | None
    warnings: tuple[str, ...]

    def plot(self, path: str | PathLike[str] | None = None) -> Figure:
        """Draw both curves, and the gain between them.

        Args:
            path: Where to save the picture, if anywhere.

        Returns:
            The matplotlib figure.
        """
        from reductions.evaluation import picture

        return picture.draw_gains(self, path)

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain data, ready for JSON."""
        return {
            "rows": self.rows,
            "groups": self.groups,
            "points": [point.to_dict() for point in self.points],
            "at_budget": self.at_budget and self.at_budget.to_dict(),
            "warnings": [*self.warnings],
        }

    def __str__(self) -> str:
        header = ["", "spending", "value", "95% interval", "at random", "gain", "95% interval"]
        rows = [
            [
                "*" * (p is self.at_budget),
                p.spending,
                *p.value.cells(),
                p.random.value,
                *p.gain.cells(),
            ]
            for p in self.points
        ]
        notes = ["At random: the same levels of spending, given to rows drawn at random."]
        if point := self.at_budget:
            largest = [f"{cell(name)} ({share:.1%})" for name, share in point.shares.items()]
            shares = ", ".join(largest[:_SHOWN]) + " and so on" * (len(largest) > _SHOWN)
            notes.append(
                f"* With {point.budget:g} a row to spend, the policy is {standing(point.gain)} "
                f"random targeting. It gives {shares}. One more unit of cost is predicted to bring "
                f"{cell(point.rate)}."
            )
        title = f"Mean reward by mean cost a row, on {counted(self.rows, self.groups)}"
        return "\n\n".join(
            [title, table(header, rows), paragraphs(notes + as_warnings(self.warnings))]
        )

    __repr__ = __str__


def gain_curve(
    policy: Any,
    X: Any,
    y: Any,
    costs: Any,
    *,
    budget: float | None = None,
    allowed: Any = None,
    epsilon: float = 0.0,
    steps: int = 10,
    reward_model: Any = "ridge",
    reward_range: tuple[float, float] | None = None,
    sample_weight: Any = None,
    random_state: Any = 0,
) -> GainCurve:
    """Estimate, doubly robustly, what `allocate` would earn at each budget.

    Args:
        policy: A fitted policy, or a table of predicted rewards, as for `allocate`.
        X: The features, or `Candidates`, of logged rows that it was not fitted on.
        y: Their `feedback`. Each row gets one of the actions that it allowed.
        costs: What each action costs, as for `allocate`.
        budget: A mean cost a row to add to the curve, and to report on.
        allowed: Some of what the log allows. A policy that learned from masks needs these, or
            ``"all"``, if the log has none.
        epsilon: How much the campaign explores, as for `allocate`. Values and spending include it.
        steps: Into how many equal steps the range of spending is cut.
        reward_model: As in `evaluate`.
        reward_range: As in `evaluate`.
        sample_weight: How much each row counts, in rewards and in spending.
        random_state: Seeds the folds.

    Returns:
        A `GainCurve`, which prints as a table and has a ``plot`` method.

    Example:
        >>> import numpy as np, reductions as rd
        >>> keen, mailed = np.arange(4000) % 4 < 2, np.arange(4000) % 2
        >>> y = rd.feedback(mailed, reward=mailed * keen, propensity=0.5)
        >>> predicted = np.column_stack([0 * keen, 0.1 + keen])
        >>> point = rd.gain_curve(predicted, None, y, [0, 1], budget=0.5, reward_model=0).at_budget
        >>> round(point.value.value, 2), round(point.random.value, 2), point.gain.significant
        (0.5, 0.25, True)
    """
    if not is_count(steps) or steps > _MOST_STEPS:
        raise InputError(f"steps must be a whole number from 1 to {_MOST_STEPS}, not {steps!r}")
    given, known = in_memory(X, y, sample_weight, "a gain curve"), fitted_outcomes([policy])
    outcomes, rows = whole_log(given, None, [policy])
    require_held_out(policy, hashed_for(policy, rows), "policy")
    menu = menu_of(policy, given.X, costs, allowed_by_log(policy, outcomes, rows.y, allowed))
    if len(menu) != len(rows):
        raise InputError(f"the log has {len(rows)} rows, but the policy scores {len(menu)}")
    bandwidth = known[0].bandwidth_for(is_shared=False) if known else None
    actions = outcomes.settings.get("actions")
    options = Options("dr", reward_model, None, reward_range, actions, random_state, bandwidth)
    table_of_rewards = {"reward_model": reward_model} if has_rows(reward_model) else {}
    posed = options.posed(Partitions([evolve(given, others=table_of_rewards)]), {}, menu.names)
    if not (allowed is None or is_all(allowed)):
        _require_logged(posed.outcomes, rows, menu)
    estimator, counts, notes = posed.estimator(), np.flatnonzero(rows.weights), {}
    campaign = Campaign(menu.take(counts), epsilon, weight=rows.weights[counts])
    decide = partial(_decisions, posed.outcomes, _without_features(rows.X)[counts], campaign.menu)

    def point(limit: float) -> GainPoint:
        plan = campaign.plan(limit)
        policies = {
            "policy": partial(decide, plan.chances),
            "random": partial(decide, campaign.mixed(_at_random(campaign, plan))),
        }
        found = estimator.judge(policies, [("policy", "random")])
        require_possible(found, ["policy"])
        notes[limit] = tuple(about(found, "policy"))
        shares = shares_of(*plan.weighted_actions(campaign.mass), next(iter(known), None))
        return GainPoint(
            float(limit),
            plan.spending,
            {str(name): share for name, share in shares.items()},
            found.value("policy"),
            found.value("random"),
            found.lift("policy", "random"),
            plan.rate,
        )

    grid = np.unique(np.linspace(*campaign.budgets(), steps + 1))
    asked = None if budget is None else point(budget)
    near = np.ptp(grid) / steps / 4  # The budget asked about stands in for a neighbour this close.
    others = [each for each in grid if not asked or abs(each - min(asked.budget, grid[-1])) > near]
    points = sorted([*map(point, others), *filter(None, [asked])], key=lambda each: each.budget)
    warnings = notes[(asked or points[-1]).budget]
    return GainCurve(tuple(points), asked, len(counts), estimator.log.groups, warnings)


def _require_logged(outcomes: LoggedOutcomes, rows: Batch, menu: Menu) -> None:
    """Refuse an option that the log's own masks bar, since it can say nothing of that."""
    X, first = as_features(rows.X), menu.is_open.argmax(axis=1)
    for option, is_open in enumerate(menu.is_open.T):
        outcomes.decisions(menu.actions(np.where(is_open, option, first)), "campaign", X, rows.y)


def _at_random(campaign: Campaign, plan: Plan) -> Array:
    """Each row's chance of each option, when the plan's are handed out at random for their cost."""
    menu, mass, rows = campaign.menu, campaign.mass, np.arange(len(campaign.menu))
    # The options of a selection, such as a higher dose, are alike from row to row by their place.
    sorts = menu.codes if menu.is_complete else np.indices(menu.codes.shape)[1]
    given = sum_by(sorts[rows, plan.best], mass, sorts.max() + 1)
    offered = sum_by(sorts.ravel(), (mass[:, None] * menu.is_open).ravel(), len(given))
    chances = menu.is_open * divide(given, offered)[sorts]
    least = menu.certain(campaign.upgrades.cheapest)
    chances = divide(chances, total := chances.sum(axis=1, keepdims=True)) + least * (total == 0)
    spent, cost = campaign.cost(menu.certain(plan.best)), campaign.cost(chances)
    if np.isclose(cost, spent, atol=0):
        return np.asarray(chances)
    # Masks, or costs by row, make it cost more or less. Some rows then go to the cheapest, or to
    # the dearest of the actions that are handed out.
    dearest = np.where(menu.is_open & (given[sorts] > 0), menu.costs, -np.inf).argmax(axis=1)
    other = least if cost > spent else menu.certain(dearest)
    share = divide(spent - cost, campaign.cost(other) - cost).clip(0, 1)
    return np.asarray(chances + share * (other - chances))


def _without_features(X: Features) -> Features:
    """What is needed to tell a row's actions apart."""
    return with_tables(X, [np.zeros((len(Batch(each)), 0)) for each in tables_of(X)])


def _decisions(
    outcomes: LoggedOutcomes, X: Features, menu: Menu, chances: Array, part: Part
) -> Decisions:
    """Those of a policy with these chances of each option."""
    if not menu.is_complete or np.count_nonzero(chances, axis=1).max() > _MOST_MIXED:
        drawn = menu.actions(draw(chances, fixed_draws()))
        return part.space.decisions(outcomes.places(drawn, X, "the policy's action"))
    rows, options = np.nonzero(chances)
    labels = menu.names[menu.codes[rows, options]]
    answers = outcomes.places(labels, X[rows], "the policy's action")
    keys, entry = np.unique(rows * part.log.k + answers, return_inverse=True)
    return Decisions(*np.divmod(keys, part.log.k), np.bincount(entry, chances[rows, options]))

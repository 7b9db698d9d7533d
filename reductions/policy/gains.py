"""What a policy earns at each level of spending, and how much of that is due to targeting."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import evolve, frozen

from reductions._text import cell, table
from reductions.core import Array, InputError, divide, sum_by
from reductions.core.checks import is_count
from reductions.data.dask_partitions import in_memory
from reductions.data.labels import places_of, with_more
from reductions.data.masks import ALL
from reductions.data.partitions import Partitions
from reductions.evaluation.decisions import Decisions, hashed_for, require_held_out
from reductions.evaluation.intervals import Estimate
from reductions.evaluation.off_policy import Options, has_rows, whole_log
from reductions.evaluation.report import as_warnings, counted, paragraphs, standing
from reductions.evaluation.warnings import about, require_possible
from reductions.policy.budgets import Upgrades, actions_of, as_costs, fixed_draws, scores_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_STEPS = 1000
_MOST_MIXED = 16
"""With more actions than this, random targeting is drawn, so as not to fill a table of them."""


@frozen
class GainPoint:
    """What one budget buys.

    Attributes:
        budget: The most that the mean cost a row could be.
        spending: The mean cost a row of the actions that `allocate` gives for it.
        shares: The share of the rows that gets each action, by its label as text.
        value: The mean reward of those actions. Their cost is not taken off.
        random: That of the same actions handed out at random, for the same cost.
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
        notes = ["At random: the same actions, at the same cost, given to rows drawn at random."]
        if point := self.at_budget:
            shares = ", ".join(f"{cell(name)} {share:.1%}" for name, share in point.shares.items())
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
    steps: int = 10,
    reward_model: Any = "ridge",
    reward_range: tuple[float, float] | None = None,
    sample_weight: Any = None,
    random_state: Any = 0,
) -> GainCurve:
    """Estimate, doubly robustly, what `allocate` would earn at each budget.

    Args:
        policy: A fitted policy, or a table of predicted rewards, as for `allocate`.
        X: The features of logged rows that it was not fitted on.
        y: Their `feedback`. Each row gets one of the actions that it allowed.
        costs: What each action costs, as for `allocate`.
        budget: A mean cost a row to add to the curve, and to report on.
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
    given, own = in_memory(X, y, sample_weight, "a gain curve"), actions_of(policy)
    outcomes, rows = whole_log(given, None, [policy])
    actions = with_more(outcomes.require_choices("a gain curve"), own, ordered=False)
    require_held_out(policy, hashed_for(policy, rows), "policy")
    place, mask = places_of(own, actions), evolve(outcomes, classes=actions).mask(rows.y)
    scores = scores_of(policy, given.X, ALL if mask is None else mask[:, place])
    if len(scores) != len(rows):
        raise InputError(f"the log has {len(rows)} rows, but the policy scores {len(scores)}")
    options = Options("dr", reward_model, None, reward_range, actions, random_state)
    table_of_rewards = {"reward_model": reward_model} if has_rows(reward_model) else {}
    estimator = options.estimator(Partitions([evolve(given, others=table_of_rewards)]), {})
    counts, costs = rows.weights > 0, np.broadcast_to(as_costs(costs, own, len(rows)), scores.shape)
    mass, scores, costs = rows.weights[counts] / rows.weights.sum(), scores[counts], costs[counts]
    upgrades, notes = Upgrades.of(scores, costs, mass), {}

    def point(limit: float) -> GainPoint:
        bought, action = upgrades.affordable(limit), upgrades.actions(limit)
        shares, spent = sum_by(action, mass, len(own)), float(upgrades.spending[bought])
        chances = _at_random(shares, spent, scores > -np.inf, costs, upgrades.cheapest, mass)
        targeted, random = Decisions.certain(place[action]), _as_decisions(chances, place)
        policies = {"policy": lambda _: targeted, "random": lambda _: random}
        found = estimator.judge(policies, [("policy", "random")])
        require_possible(found, ["policy"])
        notes[limit] = tuple(about(found, "policy"))
        return GainPoint(
            float(limit),
            spent,
            {str(name): float(share) for name, share in zip(own, shares, strict=True) if share},
            found.value("policy"),
            found.value("random"),
            found.lift("policy", "random"),
            float(np.append(upgrades.rate, 0)[bought]),
        )

    grid = np.unique(np.linspace(upgrades.spending[0], upgrades.spending[-1], steps + 1))
    asked = None if budget is None else point(budget)
    near = np.ptp(grid) / steps / 4  # The budget asked about stands in for a neighbour this close.
    points = [point(each) for each in grid if not asked or abs(each - asked.spending) > near]
    points = sorted([*points, asked] if asked else points, key=lambda each: each.budget)
    warnings = notes[(asked or points[-1]).budget]
    return GainCurve(tuple(points), asked, len(mass), estimator.log.groups, warnings)


def _at_random(
    shares: Array, spent: float, allowed: Array, costs: Array, cheapest: Array, mass: Array
) -> Array:
    """Each row's chance of each action, when those are handed out in these shares."""
    least = 1.0 * (np.arange(len(shares)) == cheapest[:, None])
    chances = allowed * divide(shares, mass @ allowed)
    chances = divide(chances, total := chances.sum(axis=1, keepdims=True)) + least * (total == 0)
    base, cost = (mass @ (each * costs).sum(axis=1) for each in (least, chances))
    if np.isclose(cost, spent, atol=0):
        return np.asarray(chances)
    # Masks, or costs by row, make it cost more or less, so fewer or more rows leave the cheapest.
    scale = min(divide(spent - base, cost - base), divide(1, (least - chances).max()))
    return np.asarray(least + scale * (chances - least)).clip(min=0)


def _as_decisions(chances: Array, place: Array) -> Decisions:
    """``place`` has each column's action. If there are many, each row draws one."""
    if np.count_nonzero(chances.any(axis=0)) > _MOST_MIXED:
        below = chances.cumsum(axis=1)
        drawn = below > fixed_draws().random((len(below), 1)) * below[:, -1:]
        return Decisions.certain(place[drawn.argmax(axis=1)])
    rows, columns = np.nonzero(chances := chances[:, place.argsort()])
    return Decisions(rows, np.sort(place)[columns], chances[rows, columns])

"""How a budget is spent on the options of many rows, with or without exploring."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from attrs import frozen

from reductions.core import Array, InputError, derive_seed, divide, sum_by
from reductions.core.checks import is_finite, is_share
from reductions.core.inverse import block_slices
from reductions.data.menus import Menu
from reductions.plugins.explorers import as_explorer
from reductions.plugins.outcomes.logs import generator

_ROUNDING = 1e-10
_HALVINGS = 30
_RATES = 2.0**-20, 2.0**40
"""The least and the greatest charge on costs, as multiples of a usual one."""


@frozen(eq=False)
class Plan:
    """What one budget buys. Its tables are indexed ``[row, option]``."""

    menu: Menu
    best: Array
    """Each row's option, unless it explores."""
    exploring: Array | None
    """The chance of each option, if any row may explore."""
    spending: float
    """The expected mean cost a row."""
    rate: float
    """The predicted reward that one more unit of cost would bring."""

    @property
    def chances(self) -> Array:
        return self.menu.certain(self.best) if self.exploring is None else self.exploring

    def weighted_actions(self, mass: Array) -> tuple[Array, Array]:
        """Actions, each with a share of the rows' ``mass``."""
        shares = (mass[:, None] * self.chances).ravel()
        shares = sum_by(self.menu.codes.ravel(), shares, len(self.menu.names))
        return self.menu.names[shares > 0], shares[shares > 0]

    def drawn(self, seed: Any) -> tuple[Array, Array]:
        """An action for each row, and its propensity. The cost is within one row's of expected."""
        menu, chances = self.menu, self.chances
        options = _balanced_draw(chances, menu.costs, generator(0, seed))
        is_same = menu.codes == menu.codes[np.arange(len(menu)), options, None]
        return menu.actions(options), (chances * is_same).sum(axis=1).clip(max=1)


@frozen(eq=False, slots=False)
class Campaign:
    """The rows that share a budget, and how they explore."""

    menu: Menu
    epsilon: float = 0.0
    explorer: Any = None
    rounds: int = 0
    """How many rows the rewards were learned from, which an explorer may go by."""
    weight: Array | None = None

    def __attrs_post_init__(self) -> None:
        if not is_share(self.epsilon):
            raise InputError(f"epsilon must be a probability from 0 to 1, not {self.epsilon!r}")
        if self.explores and not self.menu.is_complete:
            raise InputError(
                "exploring within a budget is for fixed actions and candidates, since it must list "
                "all that a row could do; leave out epsilon (--epsilon) or the budget"
            )

    @property
    def explores(self) -> bool:
        return bool(self.epsilon) or self.explorer is not None

    @cached_property
    def mass(self) -> Array:
        weight = np.ones(len(self.menu)) if self.weight is None else self.weight
        return np.asarray(weight / weight.sum())

    @cached_property
    def upgrades(self) -> Upgrades:
        return Upgrades.of(self.menu.rewards, self.menu.costs, self.mass)

    @cached_property
    def _uniform(self) -> Array:
        return divide(self.menu.is_open, self.menu.is_open.sum(axis=1, keepdims=True))

    def cost(self, chances: Array) -> float:
        """The expected mean cost a row."""
        return float(self.mass @ np.vecdot(chances, self.menu.costs))

    def mixed(self, chances: Array) -> Array:
        """These, with the share ``epsilon`` of uniform draws."""
        return self.epsilon * self._uniform + (1 - self.epsilon) * chances

    def budgets(self) -> tuple[float, float]:
        """The least that will do, and the least that buys all that is worthwhile."""
        least, most = map(self._with_exploring, self.upgrades.spending[[0, -1]])
        return min(least + self._reserve, self._dearest), min(most + self._reserve, self._dearest)

    def plan(self, budget: float) -> Plan:
        if not is_finite(budget):
            raise InputError(f"the budget is a mean cost a row, not {budget!r}")
        expected = budget if budget >= self._dearest else budget - self._reserve
        if self.explorer is not None:
            return self._by_explorer(budget, expected)
        spending = self._with_exploring(self.upgrades.spending)
        bought = spending.searchsorted(expected + _ROUNDING * abs(spending).max(), "right") - 1
        if bought < 0:
            raise self._too_small(budget, spending[0])
        best, rate = self.upgrades.options(bought), np.append(self.upgrades.rate, 0)[bought]
        exploring = self.mixed(self.menu.certain(best)) if self.epsilon else None
        return Plan(self.menu, best, exploring, float(spending[bought]), float(rate))

    def _with_exploring(self, spending: Any) -> Any:
        drawing = self.epsilon * self.cost(self._uniform) if self.epsilon else 0.0
        return drawing + (1 - self.epsilon) * spending

    @cached_property
    def _highest_costs(self) -> Array:
        return np.asarray(self.menu.costs.max(axis=1, where=self.menu.is_open, initial=-np.inf))

    @cached_property
    def _dearest(self) -> float:
        return float(self.mass @ self._highest_costs)

    @cached_property
    def _reserve(self) -> float:
        """The most by which a draw can exceed its expected cost."""
        lowest = self.menu.costs.min(axis=1, where=self.menu.is_open, initial=np.inf)
        return float(np.max(self.mass * (self._highest_costs - lowest))) * self.explores

    def _too_small(self, budget: float, least: float) -> InputError:
        if not self.explores:
            return InputError(
                f"the budget is {budget:g}, but the cheapest actions average {least:g}"
            )
        return InputError(
            f"the budget is {budget:g}, but the cheapest actions and this much exploring can "
            f"average {min(least + self._reserve, self._dearest):g}; raise it, or explore less"
        )

    def _by_explorer(self, budget: float, expected: float) -> Plan:
        """Charges for costs, at the rate at which the explorer spends what is ``expected``."""
        explorer, menu = as_explorer(self.explorer), self.menu

        def chances_at(rate: float) -> Array:
            return explorer.probabilities(menu.rewards - rate * menu.costs, self.rounds)

        rate, chances = 0.0, chances_at(0)
        if self.cost(chances) > expected + _ROUNDING * abs(expected):
            usual = (np.ptp(menu.rewards[menu.is_open]) or 1) / (np.ptp(menu.costs) or 1)
            low, rate = usual * np.array(_RATES)
            if (least := self.cost(chances_at(rate))) > expected:
                raise self._too_small(budget, least)
            dear = chances
            for _ in range(_HALVINGS):
                if self.cost(chances := chances_at(middle := np.sqrt(low * rate))) > expected:
                    low, dear = middle, chances
                else:
                    rate = middle
            # Where many rows tie, spending jumps at that rate, so the two sides are mixed.
            chances = chances_at(rate)
            share = divide(expected - self.cost(chances), self.cost(dear) - self.cost(chances))
            chances = chances + share * (dear - chances)
        return Plan(menu, chances.argmax(axis=1), chances, self.cost(chances), float(rate))


@frozen(eq=False)
class Upgrades:
    """Every move of a row to a dearer and better option, by falling gain for each unit of cost.

    A row starts at its cheapest option, and climbs the upper convex hull of its (cost, reward)
    points. Any first few upgrades are then the best use of what they cost.
    """

    cheapest: Array
    row: Array
    option: Array
    rate: Array
    """The predicted gain for each unit of cost."""
    spending: Array
    """The mean cost a row before any upgrade, and after each."""

    @classmethod
    def of(cls, rewards: Array, costs: Array, mass: Array) -> Upgrades:
        n, k = rewards.shape
        hulls = [_climb(rewards[at], costs[at], at.start) for at in block_slices(n, k)]
        cheapest, row, option, rate, price = map(np.concatenate, zip(*hulls, strict=True))
        # Rates that differ only by rounding, as they do on top of a baseline, count as tied.
        mantissa, exponent = np.frexp(rate)
        level = np.ldexp(mantissa.round(7), exponent)
        # The sort is stable, so a row's own upgrades stay in order even where their rates tie.
        order = np.lexsort((fixed_draws().permutation(n)[row], -level))
        steps = np.append(mass @ costs[np.arange(n), cheapest], (mass[row] * price)[order])
        return cls(cheapest, row[order], option[order], rate[order], steps.cumsum())

    def options(self, bought: Any) -> Array:
        """Each row's, after so many upgrades."""
        latest = np.full(len(self.cheapest), -1)
        np.maximum.at(latest, self.row[:bought], np.arange(bought))
        return np.where(latest < 0, self.cheapest, np.append(self.option, 0)[latest])


def fixed_draws() -> np.random.Generator:
    """The same on every call, but unrelated to data that a caller simulated from a small seed."""
    return np.random.default_rng(derive_seed(0, 0))


def draw(odds: Array, rng: np.random.Generator) -> Array:
    """A column for each row, in proportion to its ``odds``."""
    below = odds.cumsum(axis=1)
    return np.asarray((below > rng.random((len(below), 1)) * below[:, -1:]).argmax(axis=1))


def _balanced_draw(chances: Array, costs: Array, rng: np.random.Generator) -> Array:
    """Options with exactly these chances, whose total cost is within one row's of its mean.

    Each row draws an option, and a partner on the other side of the row's mean cost. Choosing
    between the two so as to keep that mean gives every option its chance. The pivotal method of
    survey sampling then makes those choices together, so that their errors cancel.
    """
    rows, excess = np.arange(len(costs)), costs - np.vecdot(chances, costs)[:, None]
    first = draw(chances, rng)
    odds = chances * (-np.sign(excess[rows, first, None]) * excess).clip(min=0)
    partner = np.where(odds.any(axis=1), draw(odds, rng), first)
    is_dear = excess[rows, first] > 0
    cheap, dear = np.where(is_dear, partner, first), np.where(is_dear, first, partner)
    gap = costs[rows, dear] - costs[rows, cheap]
    due = (-excess[rows, cheap]).clip(0, gap)  # A row takes the dear one with chance due / gap.
    undecided = rng.permutation(len(rows))
    while True:
        is_between = (due > _ROUNDING * gap) & (due < (1 - _ROUNDING) * gap)
        if len(undecided := undecided[is_between[undecided]]) < 2:
            return np.where(rng.random(len(rows)) * gap < due, dear, cheap)
        # One of each pair passes the other what is due to it, until either is decided.
        one, other = undecided[: len(undecided) // 2 * 2].reshape(2, -1)
        up = np.minimum(gap[one] - due[one], due[other])
        down = np.minimum(due[one], gap[other] - due[other])
        moved = np.where(rng.random(len(one)) * (up + down) < down, up, -down)
        due[one] += moved
        due[other] -= moved


def _climb(rewards: Array, costs: Array, first_row: int) -> list[Array]:
    """Each row's cheapest option, and the row, option, rate and price of every upgrade."""
    offered = np.where(rewards > -np.inf, costs, np.inf)
    is_cheapest = offered == offered.min(axis=1, keepdims=True)
    cheapest = np.where(is_cheapest, rewards, -np.inf).argmax(axis=1)
    row, option, rate = np.arange(len(rewards)), cheapest, np.full(len(rewards), np.inf)
    steps = []
    while len(row):
        gain, price = (each[row] - each[row, option, None] for each in (rewards, costs))
        rates = np.divide(gain, price, out=np.zeros_like(gain), where=(gain > 0) & (price > 0))
        option = rates.argmax(axis=1)
        at = np.arange(len(row)), option
        rate = np.minimum(rates[at], rate)  # Rounding must not put a step before the one below it.
        row, option, price, rate = (each[rate > 0] for each in (row, option, price[at], rate))
        steps.append((first_row + row, option, rate, price))
    return [cheapest, *map(np.concatenate, zip(*steps, strict=True))]

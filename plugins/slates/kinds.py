"""Logged slates, with a reward for each slot or one for the slate."""

from collections.abc import Mapping
from itertools import permutations
from math import perm, prod
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen

from reductions import core
from reductions.core import Array, Distribution, InputError, Query, checks, sum_by
from reductions.data import Candidates
from reductions.plugins.slates.assignment import EMPTY, best_slates


@frozen(eq=False, kw_only=True, repr=False)
class SlateLog(core.Pointwise):
    """The base of logs of slates. An answer has an action for each slot, and repeats none.

    If ``X`` is a `Candidates`, an action is a place in the row's list, and ``k`` the longest list.

    A distribution has the column ``rewards``, indexed ``[outcome, slot, action]``, so a slate earns
    the sum over its slots. Each slot is drawn from the actions that are left, in proportion to the
    column ``logging``, or else uniformly. With ``offered``, of 0 and 1, the actions are candidates.

    Args:
        action: Indexed ``[row, slot]``, with −1 for a slot that the row does not have.
        reward: What followed.
        propensity: The probability of each slot's action, given the earlier slots.
        marginal: The probability of each slot's action, whatever the other slots hold.
        group: A number for each row's user. Rows that share one are never split apart.
        time: A number that grows with each row's time.
        allowed: What could have been shown, if not anything, indexed ``[row, slot, action]``.
    """

    wide_columns = ("rewards",)

    action: Array
    reward: Array
    propensity: Array | None = None
    marginal: Array | None = None
    group: Array | None = None
    time: Array | None = None
    allowed: Array | None = None

    @property
    def slots(self) -> int:
        """How many a slate has."""
        return int(self.action.shape[1])

    @property
    def chance(self) -> Array:
        """For each of a row's rewards, the probability of the actions that it is credited to."""
        raise NotImplementedError

    def matches(self, answers: Array) -> Array:
        """For each of a row's rewards, whether the ``answers`` take those actions."""
        raise NotImplementedError

    def parts(self, by_slot: Array) -> Array:
        """Figures for the slots, ``by_slot``, as a column for each of a row's rewards."""
        raise NotImplementedError

    @property
    def earned(self) -> Array:
        """The rewards, as a column for each that a row has."""
        return self.reward if self.reward.ndim == 2 else self.reward[:, None]

    def loss(self, answers: Array) -> Array:
        return np.asarray(-(self.matches(answers) * self.earned / self.chance).sum(axis=1))

    def least_loss(self) -> Array:
        return np.asarray(-(self.earned.clip(min=0) / self.chance).sum(axis=1))

    @classmethod
    def possible_answers(cls, k: int) -> None:
        """They depend on the number of slots as well as on ``k``, so none are stated."""

    @property
    def contenders(self) -> Array:
        """Every slate, for a proof."""
        return np.array([*permutations(range(self.k), self.slots)])

    @property
    def corners_assume(self) -> str:
        """What else a proof holds fixed."""
        return f"A slate has {self.slots} slots, and every context offers all k actions."

    @classmethod
    def corners(cls, k: int) -> Mapping[str, Array]:
        slots = _audited_slots(k)
        checks.size(2.0 ** (slots * k) * perm(k, slots) * 100, f"every slate of {k:,} actions")
        rewards = core.CostSensitive.corners(slots * k)["costs"]
        return {"rewards": rewards.reshape(-1, slots, k)}

    @classmethod
    def size_of(cls, distribution: Distribution) -> int:
        return int(distribution.columns.get("rewards", np.zeros(0)).shape[-1])

    @classmethod
    def draw(cls, context: Array, k: int, rng: np.random.Generator) -> Mapping[str, Array]:
        slots, shape = _audited_slots(k), (context.max() + 1, k)
        rewards = [core.CostSensitive.draw(context, k, rng)["costs"] for _ in range(slots)]
        odds = rng.choice([1.0, 1.0, 3.0, 8.0]) ** rng.integers(2, size=shape)
        columns = {"rewards": np.stack(rewards, axis=1), "logging": odds[context]}
        if rng.random() < 0.4:  # Each slot pays for an action of its own.
            columns["rewards"] = np.eye(k)[rng.random(shape).argsort(axis=1)[context, :slots]]
        if rng.random() < 0.5:
            return columns
        rank = rng.random(shape).argsort(axis=1)
        offered = rank < rng.integers(slots, k + 1, size=(len(rank), 1))
        return columns | {"offered": 1.0 * offered[context]}

    @classmethod
    def typical(cls, k: int) -> Distribution:
        rewards = np.eye(min(2, _audited_slots(k)), k)
        return Distribution("aa", rewards=[rewards, rewards[:, ::-1]])

    @classmethod
    def from_distribution(cls, distribution: Distribution) -> Self:
        """The exact table of a ``distribution``, with one row for every outcome and slate."""
        columns = distribution.pick(cls.kind, ["rewards"], may=["logging", "offered"])
        if (rewards := columns.pop("rewards")).ndim != 3:
            raise InputError("rewards needs a table of slots × actions for each outcome")
        n, slots, k = rewards.shape
        first = np.unique(distribution.context, return_index=True)[1]
        for name, column in columns.items():
            if column.shape != (n, k):
                raise InputError(f"{name} needs one row an outcome and one column an action")
            is_same = column == column[first[distribution.context]]
            checks.require(is_same, column, name, "it may depend on the context alone")
        odds, offered = (columns.get(name, np.ones((n, k))) for name in ("logging", "offered"))
        checks.require(odds > 0, odds, "logging", "every action needs a positive probability")
        enough = np.isin(offered, [0, 1]) & (offered.sum(axis=1, keepdims=True) >= slots)
        checks.require(enough, offered, "offered", f"it must be 0 or 1, with {slots} or more of 1")
        checks.size(20.0 * n * perm(k, slots) * slots, f"every slate of {k:,} actions")
        slates = np.array([*permutations(range(k), slots)])
        outcome, slate = np.nonzero(offered[:, slates].all(axis=2))
        action, at = slates[slate], outcome[:, None]
        own = odds[at, action]
        propensity = own / ((odds * offered).sum(axis=1)[at] - own.cumsum(axis=1) + own)
        share, cell = propensity.prod(axis=1), (at * slots + np.arange(slots)) * k + action
        logged = {
            "reward": cls._observed(rewards.ravel()[cell]),
            "propensity": propensity,
            "marginal": sum_by(cell.ravel(), share.repeat(slots), rewards.size)[cell],
            "action": offered.cumsum(axis=1).astype(np.intp)[at, action] - 1,
        }
        log = cls._exact(distribution, outcome, share, **logged)
        if "offered" not in columns:
            return log
        return evolve(log, X=Candidates(log.X, np.eye(k), offered[first] > 0))

    @staticmethod
    def _observed(by_slot: Array) -> Array:
        return by_slot


@frozen(eq=False, kw_only=True, repr=False)
class SlotRewards(SlateLog):
    """Logged slates with a reward for each slot, indexed ``[row, slot]``.

    Where an answer has a slot's logged action, it loses ``−reward/marginal``. Without marginals it
    must match the earlier slots too, and the product of the propensities so far takes their place.
    """

    kind = "slot-rewards"

    @property
    def chance(self) -> Array:
        return np.cumprod(self.propensity, axis=1) if self.marginal is None else self.marginal  # type: ignore[arg-type]

    def matches(self, answers: Array) -> Array:
        is_same = (answers == self.action) | (self.action == EMPTY)
        is_same = is_same if self.marginal is not None else np.minimum.accumulate(is_same, axis=1)
        return np.asarray(is_same & (self.action != EMPTY))

    def parts(self, by_slot: Array) -> Array:
        return by_slot

    def best(self, cell: Array, cells: int) -> Array:
        # Slot by slot, which is exact given marginals.
        shape, gain = (cells, self.slots, self.k), self.mass[:, None] * self.reward / self.chance
        checks.size(prod(shape), "a gain for every context, slot and action")
        place = (cell[:, None] * self.slots + np.arange(self.slots)) * self.k + self.action.clip(0)
        gains = sum_by(place.ravel(), gain.ravel(), prod(shape)).reshape(shape)
        gains[cell] = np.where(open_to(self.query, self.slots, self.k), gains[cell], -np.inf)
        return best_slates(gains)


@frozen(eq=False, kw_only=True, repr=False)
class SlateReward(SlateLog):
    """Logged slates with one reward each.

    The logged slate loses ``−reward`` over the product of its propensities, and any other 0.
    """

    kind = "slate-reward"

    @property
    def chance(self) -> Array:
        return np.asarray(np.prod(self.propensity, axis=1, keepdims=True))  # type: ignore[arg-type]

    def matches(self, answers: Array) -> Array:
        is_same = (answers == self.action) | (self.action == EMPTY)
        return np.asarray(is_same.all(axis=1, keepdims=True))

    def parts(self, by_slot: Array) -> Array:
        return np.asarray(by_slot.sum(axis=1, keepdims=True))

    def best(self, cell: Array, cells: int) -> Array:
        # Among the slates that were logged there.
        first, slate = distinct_rows(cell, self.action)
        gains = sum_by(slate, self.mass * self.reward / self.chance[:, 0], len(first))
        rising, best = first[gains.argsort()], np.tile(np.arange(self.slots), (cells, 1))
        best[cell[rising]] = self.action[rising]
        return best

    @staticmethod
    def _observed(by_slot: Array) -> Array:
        return np.asarray(by_slot.sum(axis=1))


def _audited_slots(k: int) -> int:
    return 1 if k > 9 else 3 if k in (3, 5) else 2


def open_to(query: Query, slots: int, k: int) -> Array:
    """Whether an action may fill a slot, indexed ``[row, slot, action]``."""
    is_open: Any = True if query.allowed is None else query.allowed
    if isinstance(query.X, Candidates):
        is_open = is_open & (np.arange(k) < query.X.sizes[query.rows, None, None])
    return np.broadcast_to(is_open, (len(query), slots, k))


def distinct_rows(key: Array, table: Array) -> tuple[Array, Array]:
    """The first row of each distinct key and line of actions, and each row's place among those."""
    for column in table.T:
        joint = key * (column.max(initial=0) + 2) + column + 1
        _, first, key = np.unique(joint, return_index=True, return_inverse=True)
    return first, key


def _logging_follows_features(problem: Any) -> bool:
    contexts = evolve(problem, X=core.tables_of(problem.X)[0]).cells()[0]
    first, slate = distinct_rows(contexts, problem.action)
    alike = problem.take(first[slate])
    is_same = np.array_equal(problem.cells()[0], alike.cells()[0])
    return is_same and bool(np.allclose(problem.chance, alike.chance, 1e-9, 0))


UNCONFOUNDED = core.Hypothesis(
    "rows with equal features have the same candidates and the same logging",
    _logging_follows_features,
)
ADDITIVE = "a slate's value is a sum over its slots, each of which depends on its own action alone"

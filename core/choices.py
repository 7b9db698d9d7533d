"""Kinds that are answered by one of ``k`` choices, numbered from 0."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from attrs import evolve, field, frozen

from reductions.core.arrays import Array, Features, sum_by
from reductions.core.checks import require, size
from reductions.core.distribution import Distribution, unit_corners, unit_values
from reductions.core.errors import InputError
from reductions.core.pointwise import Pointwise
from reductions.core.problem import Kind, Problem


def _flags(allowed: Any) -> Array | None:
    return None if allowed is None else np.asarray(allowed, dtype=bool)


@frozen(eq=False, kw_only=True, repr=False)
class Choice(Pointwise):
    """The base of every kind whose answer is one of 0 to ``k − 1``. Ties go to the lowest."""

    @classmethod
    def possible_answers(cls, k: int) -> Array:
        return np.arange(k)


@frozen(eq=False, kw_only=True, repr=False)
class CostSensitive(Choice):
    """Every row gives the cost of every choice.

    Args:
        costs: An array indexed ``[row, choice]``.
        largest_gap: How far apart two costs of a row could be, if that is more than the rows show.
        allowed: Which choices each row could have made, if not all. The others' costs mean nothing.
    """

    kind = "cost-sensitive"
    wide_columns = ("costs",)
    costs: Array
    largest_gap: float = 0.0
    allowed: Array | None = field(default=None, converter=_flags)

    def loss(self, answers: Array) -> Array:
        return np.asarray(self.costs[np.arange(len(self)), answers])

    def least_loss(self) -> Array:
        where: Any = True if self.allowed is None else self.allowed
        return np.asarray(self.costs.min(axis=1, where=where, initial=self.costs.max(initial=0)))

    def best(self, cell: Array, cells: int) -> Array:
        return _best(-sum_by(cell, self.mass[:, None] * self.costs, cells), cell, self.allowed)

    @classmethod
    def draw(cls, context: Array, k: int, rng: np.random.Generator) -> Mapping[str, Array]:
        return {"costs": unit_values(rng, len(context), k)}

    @classmethod
    def corners(cls, k: int) -> Mapping[str, Array]:
        return {"costs": unit_corners(k)}

    @classmethod
    def typical(cls, k: int) -> Distribution:
        return Distribution("aa", costs=[np.arange(k) == 0, np.arange(k) != 0])


@frozen(eq=False, kw_only=True, repr=False)
class Labelled(Choice):
    """The base of the kinds in which every row has one right answer.

    A wrong answer costs the row's ``importance``.

    Args:
        label: Each row's class, from 0 to ``k − 1``.
    """

    label: Array

    def loss(self, answers: Array) -> Array:
        return np.asarray(self.importance() * (answers != self.label))

    def best(self, cell: Array, cells: int) -> Array:
        return _best(
            gains_by_cell(cell, cells, self.label, self.k, self.mass * self.importance()), cell
        )

    @classmethod
    def draw(cls, context: Array, k: int, rng: np.random.Generator) -> Mapping[str, Array]:
        # Cycling through the classes makes the flat distributions that fool votes.
        cycle = np.resize(rng.permutation(k), len(context))
        return {"label": cycle if rng.random() < 0.5 else rng.integers(k, size=len(context))}

    @classmethod
    def corners(cls, k: int) -> Mapping[str, Array]:
        return {"label": np.arange(k)}

    @classmethod
    def typical(cls, k: int) -> Distribution:
        return Distribution("a" * k, k=k, label=np.arange(k))

    @classmethod
    def from_sample(cls, X: Features, *, mass: Array | None = None, **columns: Any) -> Self:
        problem = super().from_sample(X, mass=mass, **columns)
        label, k = np.asarray(problem.label), problem.k
        require((label >= 0) & (label < k), label, "label", f"classes run from 0 to {k - 1}")
        return problem

    @classmethod
    def from_distribution(cls, distribution: Distribution) -> Self:
        k = cls.size_of(distribution)
        label = distribution.columns.get("label", np.zeros(0))
        require(np.isin(label, np.arange(k)), label, "label", f"classes run from 0 to {k - 1}")
        problem = super().from_distribution(distribution)
        return evolve(problem, label=problem.label.astype(np.intp))


@frozen(eq=False, kw_only=True, repr=False)
class Multiclass(Labelled):
    """Classification into ``k`` classes, with a loss of 1 for a wrong ``label``.

    Examples:
        >>> Multiclass.from_sample(np.eye(3), k=3, label=np.array([2, 0, 1]))
        <multiclass problem: 3 rows, 1 tasks, k=3>
    """

    kind = "multiclass"
    views = (CostSensitive,)

    def viewed_as(self, kind: Kind) -> Problem:
        size(len(self) * self.k, f"the costs of {self.k:,} classes")
        return self.recast(kind, costs=(self.label[:, None] != np.arange(self.k)).astype(float))


@frozen(eq=False, kw_only=True, repr=False)
class Binary(Labelled):
    """Classification with a ``label`` of 0 or 1.

    In a task named ``a|b``, answer 0 picks ``a`` and answer 1 picks ``b``.
    """

    kind = "binary"
    k: int = 2


@frozen(eq=False, kw_only=True, repr=False)
class Weighted(Labelled):
    """The base of the kinds of importance-weighted classification.

    Args:
        weight: What a wrong answer costs in each row; not negative.

    Attributes:
        unweighted: The kind that has the same labels and no weights.
    """

    unweighted: ClassVar[type[Labelled]]
    wide_columns = ("weight",)
    weight: Array

    def importance(self) -> Array:
        return self.weight

    @classmethod
    def draw(cls, context: Array, k: int, rng: np.random.Generator) -> Mapping[str, Array]:
        weight = rng.choice([0, 0.125, 0.5, 1, 1, 1], size=len(context))
        return {**super().draw(context, k, rng), "weight": weight}

    @classmethod
    def corners(cls, k: int) -> Mapping[str, Array]:
        return {"label": np.arange(k), "weight": np.ones(k)}

    @classmethod
    def typical(cls, k: int) -> Distribution:
        return super().typical(k).replace(weight=np.ones(k))

    @classmethod
    def from_distribution(cls, distribution: Distribution) -> Self:
        weight = distribution.columns.get("weight", np.zeros(0))
        require(weight >= 0, weight, "weight", "it cannot be negative")
        return super().from_distribution(distribution)

    def folded(self) -> Labelled:
        """The unweighted problem with the same regret: weights become mass."""
        return self.recast(self.unweighted, label=self.label, mass=self.mass * self.weight)


@frozen(eq=False, kw_only=True, repr=False)
class WeightedMulticlass(Weighted):
    """Classification into ``k`` classes, where a wrong ``label`` costs the row's ``weight``."""

    kind = "weighted-multiclass"
    unweighted = Multiclass


@frozen(eq=False, kw_only=True, repr=False)
class WeightedBinary(Weighted):
    """Classification into 0 and 1, where a wrong ``label`` costs the row's ``weight``."""

    kind = "weighted-binary"
    unweighted = Binary
    k: int = 2


@frozen(eq=False, kw_only=True, repr=False)
class PartialLabel(Choice):
    """Logged decisions (contextual bandit feedback): only the action taken has a known reward.

    The loss of an answer is ``−reward/propensity`` if it is the logged action, and otherwise 0.

    Args:
        action: The action taken in each row, from 0 to ``k − 1``.
        reward: The reward that followed.
        propensity: The probability with which the logging policy took that action.
        group: A number for each row's user. Rows that share one are never split apart.
        time: A number that grows with each row's time. Splits then follow it, and are not random.
        estimated: Whether the propensities were estimated from the features, rather than logged.
        centred: Whether a baseline was taken off the rewards, so that a middling one is 0, not ½.
        allowed: Which actions each row could have taken, if not all, indexed ``[row, action]``.
    """

    kind = "partial-label"
    wide_columns = ("rewards", "logging")
    action: Array
    reward: Array
    propensity: Array
    group: Array | None = None
    time: Array | None = None
    estimated: bool = False
    """Whether the propensities were estimated from the features, rather than logged."""
    centred: bool = False
    allowed: Array | None = field(default=None, converter=_flags)

    @property
    def options(self) -> Array:
        """How many actions each row could have taken."""
        if self.allowed is None:
            return np.broadcast_to(self.k, len(self))
        return np.asarray(self.allowed.sum(axis=1))

    def loss(self, answers: Array) -> Array:
        # Summed over the actions that could have been logged, this is minus the true reward.
        return np.asarray((answers == self.action) * -self.reward / self.propensity)

    def least_loss(self) -> Array:
        return np.asarray((-self.reward / self.propensity).clip(max=0))

    def best(self, cell: Array, cells: int) -> Array:
        gain = self.mass * self.reward / self.propensity
        return _best(gains_by_cell(cell, cells, self.action, self.k, gain), cell, self.allowed)

    @classmethod
    def draw(cls, context: Array, k: int, rng: np.random.Generator) -> Mapping[str, Array]:
        skew = rng.choice([1.0, 1.0, 3.0, 8.0])
        odds = skew ** rng.integers(2, size=(context.max() + 1, k))
        logging = odds / odds.sum(axis=1, keepdims=True)
        return {"rewards": unit_values(rng, len(context), k), "logging": logging[context]}

    @classmethod
    def corners(cls, k: int) -> Mapping[str, Array]:
        return {"rewards": unit_corners(k)}

    @classmethod
    def typical(cls, k: int) -> Distribution:
        return Distribution("abc", rewards=[np.arange(k) == 0, np.arange(k) != 0, np.zeros(k)])

    @classmethod
    def from_distribution(cls, distribution: Distribution) -> Self:
        """The exact table of a log, with one row for every outcome and action.

        Args:
            distribution: Has the column ``rewards``, with every action's reward, and optionally
                ``logging``, with every action's probability. By default, logging is uniform.
                With ``allowed``, of 0 and 1, a context shares its probability among just those.
        """
        columns = distribution.pick(cls.kind, ["rewards"], may=["logging", "allowed"])
        rewards = columns["rewards"]
        logging = columns.get("logging", np.full(rewards.shape, 1 / rewards.shape[-1]))
        if rewards.ndim != 2 or logging.shape != rewards.shape:
            raise InputError("rewards and logging need one row an outcome and one column an action")
        require(logging > 0, logging, "logging", "every action needs a positive probability")
        total = logging.sum(axis=1)
        require(abs(total - 1) < 1e-9, total, "the sum of logging", "it must be 1")
        first = np.unique(distribution.context, return_index=True)[1][distribution.context]
        same = abs(logging - logging[first]) < 1e-12
        require(same, logging, "logging", "it may depend on the context alone")
        outcome, action = np.indices(rewards.shape).reshape(2, -1)
        logged = {"action": action, "reward": rewards.ravel()}
        if (allowed := columns.get("allowed")) is not None:
            if allowed.shape != rewards.shape:
                raise InputError("allowed needs one row an outcome and one column an action")
            flags = np.isin(allowed, [0, 1]) & allowed.any(axis=1, keepdims=True)
            require(flags, allowed, "allowed", "it must be 0 or 1, with a 1 in every row")
            require(allowed == allowed[first], allowed, "allowed", "it follows the context alone")
            logging = logging * allowed / (logging * allowed).sum(axis=1, keepdims=True)
            logged["allowed"] = allowed[outcome]
        logged["propensity"] = p = logging.ravel()
        return cls._exact(distribution, outcome, p, **logged)


def gains_by_cell(cell: Array, cells: int, choice: Array, k: int, gain: Array) -> Array:
    return sum_by(cell * k + choice, gain, cells * k).reshape(cells, k)


def _best(gains: Array, cell: Array, allowed: Array | None = None) -> Array:
    """Each cell's first choice of most gain, among those that some row of it allows."""
    if allowed is not None:
        gains = np.where(sum_by(cell, allowed, len(gains)) > 0, gains, -np.inf)
    return np.asarray(gains.argmax(axis=1))

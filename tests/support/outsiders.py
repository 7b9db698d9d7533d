"""Kinds that the library has never heard of, each with a link to one that it has."""

import numpy as np
from attrs import frozen

from reductions.core import (
    Array,
    Bound,
    Choice,
    CostSensitive,
    Pointwise,
    R,
    Reduction,
    Regression,
    WeightedBinary,
    sum_by,
)


@frozen(eq=False, kw_only=True, repr=False)
class Deferring(Choice):
    """Answer ``k`` hands the row to an expert, who is right or not."""

    kind = "deferring"
    label: Array
    expert_is_right: Array
    fee: float = 0.1

    def loss(self, answers):
        return np.where(answers == self.k, self.fee + ~self.expert_is_right, answers != self.label)

    def best(self, cell, cells):
        losses = self.losses(self.possible_answers(self.k))
        return sum_by(cell, self.mass[:, None] * losses, cells).argmin(axis=1)

    @classmethod
    def possible_answers(cls, k):
        return np.arange(k + 1)

    @classmethod
    def draw(cls, context, k, rng):
        n = len(context)
        return {"label": rng.integers(k, size=n), "expert_is_right": rng.random(n) < 0.7}


@frozen
class DeferAsCosts(Reduction[Deferring, CostSensitive]):
    keeps_answers = True

    def encode(self, problem, seed):
        costs = problem.losses(problem.possible_answers(problem.k))
        return problem.recast(CostSensitive, costs=costs, k=problem.k + 1)

    def bound(self, problem):
        return Bound(regret=R)


@frozen(eq=False, kw_only=True, repr=False)
class Levels(Pointwise):
    kind = "levels"
    level: Array

    def loss(self, answers):
        return abs(answers - self.level) * 1.0

    def best(self, cell, cells):
        return sum_by(cell, self.mass[:, None] * self.losses(np.arange(self.k)), cells).argmin(1)

    @classmethod
    def possible_answers(cls, k):
        return np.arange(k)

    @classmethod
    def draw(cls, context, k, rng):
        return {"level": rng.integers(k, size=len(context))}


@frozen
class CountSteps(Reduction[Levels, WeightedBinary]):
    def encode(self, problem, seed):
        above = problem.level[:, None] > np.arange(problem.k - 1)
        names = [f"above {i}" for i in range(problem.k - 1)]
        return problem.branch(WeightedBinary, names, label=above * 1, weight=np.ones(len(problem)))

    def decode(self, answers):
        return answers.all().sum(axis=1)

    def bound(self, problem):
        return Bound(regret=R, mass=problem.k - 1)


@frozen(eq=False, kw_only=True, repr=False)
class Rate(Pointwise):
    """Events for each unit of exposure. It has no ``k``, and its answers are numbers."""

    kind = "rate"
    events: Array
    exposure: Array

    def loss(self, answers):
        return self.exposure * (answers - self.events / self.exposure) ** 2

    def best(self, cell, cells):
        events, exposure = (
            sum_by(cell, self.mass * c, cells) for c in (self.events, self.exposure)
        )
        return events / exposure.clip(1e-300)

    @classmethod
    def draw(cls, context, k, rng):
        return {"events": rng.poisson(2, len(context)), "exposure": 1 + rng.random(len(context))}


@frozen
class ByExposure(Reduction[Rate, Regression]):
    keeps_answers = True

    def encode(self, problem, seed):
        target, mass = problem.events / problem.exposure, problem.mass * problem.exposure
        return problem.recast(Regression, target=target, mass=mass)

    def bound(self, problem):
        return Bound(regret=R)

"""An outsider's kinds, whose columns and answers have unusual shapes."""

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
    sum_by,
)

kind = frozen(eq=False, kw_only=True, repr=False)


class Cheapest:
    def best(self, cell, cells):
        losses = self.losses(np.arange(self.k))
        return sum_by(cell, self.mass[:, None] * losses, cells).argmin(axis=1)


class ByCosts:
    keeps_answers = True

    def encode(self, problem, seed):
        return problem.recast(CostSensitive, costs=1.0 * problem.losses(np.arange(problem.k)))

    def bound(self, problem):
        return Bound(regret=R)


@kind
class Staked(Cheapest, Choice):
    kind = "staked"
    label: Array
    stake: Array | None = None

    def loss(self, answers):
        return (answers != self.label) * (1.0 if self.stake is None else self.stake)

    @classmethod
    def draw(cls, context, k, rng):
        return {"label": rng.integers(k, size=len(context)), "stake": rng.random(len(context))}


@kind
class Stock(Cheapest, Choice):
    kind = "stock"
    demand: Array

    def loss(self, answers):
        return np.maximum(2.0 * (self.demand - answers), answers - self.demand)

    @classmethod
    def draw(cls, context, k, rng):
        return {"demand": rng.integers(k, size=len(context))}


@kind
class Crowd(Cheapest, Choice):
    kind = "crowd"
    votes: Array

    def loss(self, answers):
        return (answers[:, None] != self.votes).mean(axis=1)

    @classmethod
    def draw(cls, context, k, rng):
        return {"votes": rng.integers(k, size=(len(context), 3))}


@kind
class Fined(Cheapest, Choice):
    """Each row has a fine for too low an answer, and one for too high."""

    kind = "fined"
    label: Array
    fines: Array

    def loss(self, answers):
        return self.fines[:, 0] * (answers < self.label) + self.fines[:, 1] * (answers > self.label)

    @classmethod
    def draw(cls, context, k, rng):
        return {"label": rng.integers(k, size=len(context)), "fines": rng.random((len(context), 2))}


@kind
class Tolled(Cheapest, Choice):
    kind = "tolled"
    label: Array
    toll: Array

    def loss(self, answers):
        return (answers != self.label) + self.toll[np.arange(len(self)), answers]

    @classmethod
    def draw(cls, context, k, rng):
        return {"label": rng.integers(k, size=len(context)), "toll": rng.random((len(context), k))}


@kind
class Shortlist(Pointwise):
    kind = "shortlist"
    label: Array

    def loss(self, answers):
        return 1.0 - (answers == self.label[:, None]).any(axis=1)

    def best(self, cell, cells):
        return np.argsort(-sum_by(cell, self.mass[:, None] * np.eye(self.k)[self.label], cells))[
            :, :2
        ]

    @classmethod
    def draw(cls, context, k, rng):
        return {"label": rng.integers(k, size=len(context))}


@frozen
class TwoLikeliest(Reduction[Shortlist, Regression]):
    def encode(self, problem, seed):
        names = [*map(problem.name, range(problem.k))]
        return problem.branch(Regression, names, target=np.eye(problem.k)[problem.label])

    def decode(self, answers):
        return np.argsort(-answers.all())[:, :2]

    def bound(self, problem):
        return Bound()


@frozen
class StakedCosts(ByCosts, Reduction[Staked, CostSensitive]):
    pass


@frozen
class StockCosts(ByCosts, Reduction[Stock, CostSensitive]):
    pass


@frozen
class CrowdCosts(ByCosts, Reduction[Crowd, CostSensitive]):
    pass


@frozen
class FinedCosts(ByCosts, Reduction[Fined, CostSensitive]):
    pass


@frozen
class TolledCosts(ByCosts, Reduction[Tolled, CostSensitive]):
    pass


@kind
class Declining(Pointwise):
    """The answer −1 declines."""

    kind = "declining"
    label: Array

    def loss(self, answers):
        return np.where(answers < 0, 0.3, answers != self.label)

    def best(self, cell, cells):
        losses = self.losses(self.possible_answers(self.k))
        return sum_by(cell, self.mass[:, None] * losses, cells).argmin(axis=1) - 1

    @classmethod
    def possible_answers(cls, k):
        return np.arange(-1, k)

    @classmethod
    def draw(cls, context, k, rng):
        return {"label": rng.integers(k, size=len(context))}


@frozen
class DecliningCosts(Reduction[Declining, CostSensitive]):
    def encode(self, problem, seed):
        costs = problem.losses(problem.possible_answers(problem.k))
        return problem.recast(CostSensitive, costs=costs, k=problem.k + 1)

    def decode(self, answers):
        return answers.at(0) - 1

    def bound(self, problem):
        return Bound(regret=R)

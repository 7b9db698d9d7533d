"""Explorers, which turn scores into probabilities, and one of them as a reduction."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from math import e, inf
from typing import Any, TypeAlias

import numpy as np
from attrs import evolve, field, frozen

from reductions import core
from reductions.core import Answers, Array, Bound, Explorer, M, R, Reduction, checks, symbol
from reductions.registry import hookimpl, installed

__all__ = ["EpsilonGreedy", "InverseGapWeighting", "Softmax", "SquareCB", "as_explorer"]

Parts: TypeAlias = list[Any]
"""A plain number for each action of one short row, or else one array indexed ``[action, row]``.
The rules are written for both alike, because NumPy's overhead would be much of a bandit's round."""
Fold: TypeAlias = Callable[[Parts], Any]
"""Gives each row's total over the actions."""

_SHORT = 48
_DEFAULT_SHARE, _TINY = 0.01, 1e-15
_positive = checks.argument("a number above 0", lambda x: checks.is_finite(x) and x > 0)
_share = checks.argument("a number from 0 to 1", checks.is_share)
_floor = checks.argument("None or from 0 to 1", lambda x: x is None or checks.is_share(x))


@frozen
class ByGaps(Explorer):
    """An explorer that looks only at how far each score is below the best, and keeps a floor."""

    floor: float | None = field(default=None, kw_only=True, validator=_floor)

    @abstractmethod
    def _unfloored(self, gaps: Parts, k: Any, rounds: int, total: Fold) -> Parts:
        """Each action's probability, by gaps of which ``k`` are finite. The best get any rest."""

    def uniform_share(self, k: Any) -> Any:
        """The most uniform play that the floor can call for, among ``k`` allowed actions."""
        return _DEFAULT_SHARE if self.floor is None else _at_most_one(k * self.floor)

    def probabilities(self, scores: Array, rounds: int) -> Array:
        scores = np.asarray(scores, dtype=float)
        if scores.ndim != 2 or not scores.shape[1]:
            raise core.InputError(
                f"scores must be rows × actions, but their shape is {scores.shape}"
            )
        if scores.size == scores.shape[1] <= _SHORT:
            [row] = scores.tolist()
            if sum(row) < inf and max(row) > -inf:
                return np.array([self._of_short_row(row, rounds)])
        checks.require(scores < inf, scores, "a score", "it must be finite or -inf")
        if ((highest := scores.max(axis=1)) == -inf).any():
            raise core.RowError("no action is allowed", int(highest.argmin()))
        counts = (allowed := (table := highest - scores.T) < inf).sum(axis=0)
        [first] = self._unfloored([table], counts, rounds, lambda parts: parts[0].sum(axis=0))
        share = self._lift(counts * (first + ~allowed).min(axis=0), counts)
        first += (is_best := table == 0) * (1 - first.sum(axis=0)) / is_best.sum(axis=0)
        return np.asarray(((1 - share) * first + share / counts * allowed).T)

    def _of_short_row(self, scores: list[float], rounds: int) -> list[float]:
        best, k = max(scores), len(scores) - scores.count(-inf)
        gaps = [best - score for score in scores]
        played = self._unfloored(gaps, k, rounds, sum)
        share = self._lift(k * sorted(played)[-k], k)
        kept, each = 1 - share, share / k
        at_best = each + kept * (1 - sum(played)) / scores.count(best)
        return [
            kept * chance + (at_best if gap == 0.0 else each if gap < inf else 0.0)
            for chance, gap in zip(played, gaps, strict=True)
        ]

    def _lift(self, has: Any, k: Any) -> Any:
        """The least share of uniform play that lifts every action to the floor."""
        lack = self.uniform_share(k) - has
        return lack * (lack > 0) / (abs(1 - has) + _TINY)


def _at_most_one(x: Any) -> Any:
    return x * (x < 1) + (x >= 1)


@frozen
class EpsilonGreedy(ByGaps):
    """The explorer ``"epsilon-greedy"``: the best action, or now and then any at random.

    Args:
        epsilon: How often it draws from all the allowed actions alike.
        floor: As for `InverseGapWeighting`.

    Examples:
        >>> EpsilonGreedy(0.5).probabilities(np.array([[3, 1, -np.inf]]), rounds=0)
        array([[0.75, 0.25, 0.  ]])
    """

    epsilon: float = field(default=0.05, validator=_share)

    def _unfloored(self, gaps: Parts, k: Any, rounds: int, total: Fold) -> Parts:
        return [self.epsilon / k * (gap < inf) for gap in gaps]


@frozen
class Softmax(ByGaps):
    """The explorer ``"softmax"``: probabilities in proportion to ``exp(score / temperature)``.

    Args:
        temperature: The gap in score that makes an action ``e`` times less likely.
        floor: As for `InverseGapWeighting`.
    """

    temperature: float = field(default=0.1, validator=_positive)

    def _unfloored(self, gaps: Parts, k: Any, rounds: int, total: Fold) -> Parts:
        weights = [e ** (-gap / self.temperature) for gap in gaps]
        whole = total(weights)
        return [weight / whole for weight in weights]


@frozen
class InverseGapWeighting(ByGaps):
    """The explorer ``"inverse-gap"``, or ``"squarecb"``: the worse an action looks, the rarer.

    Of ``k`` allowed actions, one whose score is ``gap`` below the best has probability
    ``1/(k + γ·gap)``. The best take the rest.

    Args:
        gamma: ``γ`` before any row is learned. The higher, the greedier.
        exponent: ``γ`` is ``gamma · (1 + rounds)^exponent``.
        floor: The least probability of an allowed action; just enough uniform play is mixed in.
            It is capped at ``1/k``, which is uniform play. By default it is ``0.01/k``.

    Examples:
        >>> InverseGapWeighting(gamma=3).probabilities(np.array([[1.0, 0.0]]), rounds=0)
        array([[0.8, 0.2]])
    """

    gamma: float = field(default=10.0, validator=_positive)
    exponent: float = field(default=0.5, validator=_share)

    def _unfloored(self, gaps: Parts, k: Any, rounds: int, total: Fold) -> Parts:
        gamma = self.gamma * (1 + rounds) ** self.exponent
        return [1.0 / (k + gamma * gap) for gap in gaps]


@frozen(eq=False, kw_only=True, repr=False)
class Exploration(core.Pointwise):
    """A round of a bandit. The answer is a distribution over actions, which earns its mean reward.

    Args:
        rewards: What each action would earn, indexed ``[row, action]``.
    """

    kind = "exploration"
    rewards: Array

    def loss(self, answers: Array) -> Array:
        return np.asarray(-np.vecdot(answers, self.rewards))

    def least_loss(self) -> Array:
        return np.asarray(-self.rewards.max(axis=1))

    def best(self, cell: Array, cells: int) -> Array:
        totals = core.sum_by(cell, self.mass[:, None] * self.rewards, cells)
        return np.asarray(1.0 * (totals.argmax(axis=1)[:, None] == np.arange(self.k)))

    @classmethod
    def draw(cls, context: Array, k: int, rng: np.random.Generator) -> Mapping[str, Array]:
        unit = core.CostSensitive.draw(context, k, rng)["costs"]
        return {"rewards": unit * rng.choice([1, 1, 1, 0.1, -30])}

    @classmethod
    def typical(cls, k: int) -> core.Distribution:
        return core.Distribution("aa", rewards=core.CostSensitive.typical(k).columns["costs"])


@frozen(eq=False, kw_only=True, repr=False)
class PlayedRegression(core.VectorRegression):
    """Estimate every action's reward, and pay the squared error of the action that is then played.

    It is the problem of a bandit's regressor, whose own estimates decide which rows it is tested
    on. Its regret is ``Σ p_a·(estimate_a − mean_a)²``.

    Args:
        explorer: What turns the estimates into the probabilities ``p``.
    """

    kind = "played-regression"
    explorer: Explorer = field(default=InverseGapWeighting(), metadata=core.SETTING)

    def loss(self, answers: Array) -> Array:
        return self.excess(answers, self.vector)

    def excess(self, answers: Array, best: Array) -> Array:
        return np.asarray(np.vecdot(self.explorer.probabilities(answers, 0), (answers - best) ** 2))

    def supervision(self) -> object:
        """A learner fits a regression for each action, on all the rewards."""
        from reductions.plugins.learners import Supervision

        each = self.branch(core.Regression, core.Names(self.k, self.name), target=self.vector)
        return Supervision(each, readout=partial(EachAction, k=self.k))


@frozen(eq=False)
class EachAction(core.Predictor):
    regressions: core.Predictor
    k: int

    def predict(self, query: core.Query) -> Array:
        first = evolve(query, task=core.subtask(query.task, 0, self.k))
        return self.regressions.predict_grid(first, np.arange(self.k))


@frozen
class SquareCB(Reduction[Exploration, PlayedRegression]):
    """Explores by regression: one round of `InverseGapWeighting`, in the form that is audited.

    For any rewards, ``reg ≤ 2(k−1)/γ + γ·r/4``, where ``r`` is the regressor's squared regret on
    the actions played. The rule is Foster and Rakhlin's; the constants are derived here.

    Args:
        gamma: The round's ``γ``.
        floor: As for the explorer. It costs up to ``k·floor`` of the widest gap between rewards.

    Examples:
        >>> import reductions as rd
        >>> print(rd.explain("SquareCB").bound)
        reg ≤ γ·r/4 + 2(k−1)/γ
    """

    gamma: float = 100.0
    floor: float | None = 0.0

    def __attrs_post_init__(self) -> None:
        self.explorer()  # It checks the arguments.

    def explorer(self) -> InverseGapWeighting:
        """The explorer whose code it runs."""
        return InverseGapWeighting(self.gamma, floor=self.floor)

    def encode(self, problem: Exploration, seed: int) -> PlayedRegression:
        return problem.recast(PlayedRegression, vector=problem.rewards, explorer=self.explorer())

    def decode(self, answers: Answers) -> Array:
        return self.explorer().probabilities(answers.at(0), 0)

    def bound(self, problem: Exploration) -> Bound:
        gamma = symbol("γ", self.gamma, "how greedy the round is")
        regret = 2 * core.k_minus_one(problem.k) * M / gamma + gamma * R / 4
        if share := float(self.explorer().uniform_share(problem.k)):
            gap = np.ptp(problem.rewards, axis=1).max(initial=0)
            regret += M * symbol("u", share * gap, "the most that the floor's uniform play loses")
        return Bound(regret=regret, source="inverse gap weighting, for one round; derived here")


def as_explorer(explorer: str | Explorer) -> Explorer:
    """The ``explorer`` that is registered under a name, or the one that is given.

    Examples:
        >>> as_explorer("softmax")
        Softmax(floor=None, temperature=0.1)
    """
    if isinstance(explorer, str):
        return installed().explorers[explorer]
    if not isinstance(explorer, Explorer):
        hint = f"; write {explorer.__name__}()" if isinstance(explorer, type) else ""
        raise core.InputError(f"explorer must be a name or an Explorer, not {explorer!r}{hint}")
    return explorer


@hookimpl
def register_reductions() -> list[type]:
    return [SquareCB]


@hookimpl
def register_explorers() -> dict[str, Explorer]:
    return {
        "epsilon-greedy": EpsilonGreedy(),
        "inverse-gap": InverseGapWeighting(),
        "softmax": Softmax(),
        "squarecb": InverseGapWeighting(),
    }

"""The built-in explorers."""

from abc import abstractmethod
from math import e, inf
from typing import Any, TypeAlias

import numpy as np
from attrs import field, frozen

from reductions.core import Array, Explorer, InputError, RowError, checks

Entry: TypeAlias = Any
"""An array with a number for each row or, for a lone row, a plain number. The rules are written
for both alike, because NumPy's overhead would be much of a bandit's round."""

_DEFAULT_SHARE, _TINY = 0.01, 1e-15
_least = np.minimum.reduce
_positive = checks.argument("a number above 0", lambda x: checks.is_finite(x) and x > 0)


def _is_share(value: object) -> bool:
    return checks.is_finite(value) and 0 <= value <= 1  # type: ignore[operator]


_share = checks.argument("a number from 0 to 1", _is_share)


@frozen
class ByGaps(Explorer):
    """An explorer that looks only at how far each score is below the best, and keeps a floor."""

    floor: float | None = field(
        default=None,
        kw_only=True,
        validator=checks.argument("None or from 0 to 1", lambda x: x is None or _is_share(x)),
    )

    @abstractmethod
    def _unfloored(self, gaps: list[Entry], k: Entry, rounds: int) -> list[Entry]:
        """Each action's probability, given its gap. Of the gaps, ``k`` are finite."""

    def uniform_share(self, k: Entry) -> Entry:
        """The most uniform play that the floor can call for, among ``k`` allowed actions."""
        return _DEFAULT_SHARE if self.floor is None else _at_most_one(k * self.floor)

    def probabilities(self, scores: Array, rounds: int) -> Array:
        scores = np.asarray(scores, dtype=float)
        if scores.ndim != 2 or not scores.shape[1]:
            raise InputError(f"scores must be rows × actions, but their shape is {scores.shape}")
        if len(scores) != 1:
            _check(scores)
            columns = [*np.ascontiguousarray(scores.T)]
            return np.stack(self._played(columns, scores.max(axis=1), rounds, _least), axis=1)
        [row] = scores.tolist()
        if not (sum(row) < inf and (best := max(row)) > -inf):
            _check(scores)
            best = max(row)
        return np.array([self._played(row, best, rounds, min)])

    def _played(self, scores: list[Entry], best: Entry, rounds: int, least: Any) -> list[Entry]:
        allowed = [1.0 * (score > -inf) for score in scores]
        k = sum(allowed)
        played = self._unfloored([best - score for score in scores], k, rounds)
        # The least share of uniform play that lifts every action to the floor.
        has = k * least([p + (1.0 - may) for p, may in zip(played, allowed, strict=True)])
        share = _above_zero(self.uniform_share(k) - has) / (abs(1 - has) + _TINY)
        kept, each = 1 - share, share / k
        return [kept * p + each * may for p, may in zip(played, allowed, strict=True)]


def _check(scores: Array) -> None:
    checks.require(scores < inf, scores, "a score", "it must be finite or -inf")
    if not (has_choice := (scores > -inf).any(axis=1)).all():
        raise RowError("no action is allowed", int(has_choice.argmin()))


def _above_zero(x: Entry) -> Entry:
    return x * (x > 0)


def _at_most_one(x: Entry) -> Entry:
    return x * (x < 1) + (x >= 1)


def _with_rest_to_best(played: list[Entry], gaps: list[Entry]) -> list[Entry]:
    is_best = [gap == 0.0 for gap in gaps]
    rest = (1 - sum(played)) / sum(is_best)
    return [p + rest * best for p, best in zip(played, is_best, strict=True)]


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

    def _unfloored(self, gaps: list[Entry], k: Entry, rounds: int) -> list[Entry]:
        return _with_rest_to_best([self.epsilon / k * (gap < inf) for gap in gaps], gaps)


@frozen
class Softmax(ByGaps):
    """The explorer ``"softmax"``: probabilities in proportion to ``exp(score / temperature)``.

    Args:
        temperature: The gap in score that makes an action ``e`` times less likely.
        floor: As for `InverseGapWeighting`.
    """

    temperature: float = field(default=0.1, validator=_positive)

    def _unfloored(self, gaps: list[Entry], k: Entry, rounds: int) -> list[Entry]:
        weights = [e ** (-gap / self.temperature) for gap in gaps]
        total = sum(weights)
        return [weight / total for weight in weights]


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

    def _unfloored(self, gaps: list[Entry], k: Entry, rounds: int) -> list[Entry]:
        gamma = self.gamma * (1 + rounds) ** self.exponent
        return _with_rest_to_best([1.0 / (k + gamma * gap) for gap in gaps], gaps)

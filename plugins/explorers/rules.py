"""The built-in explorers."""

from abc import abstractmethod

import numpy as np
from attrs import field, frozen

from reductions.core import Array, Explorer, InputError, RowError, checks

_DEFAULT_SHARE = 0.01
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
    def _weights(self, gaps: Array, k: Array, rounds: int) -> Array:
        """Numbers in proportion to the probabilities, given that ``k`` of the gaps are finite."""

    def probabilities(self, scores: Array, rounds: int) -> Array:
        scores = np.asarray(scores, dtype=float)
        if scores.ndim != 2 or not scores.shape[1]:
            raise InputError(f"scores must be rows × actions, but their shape is {scores.shape}")
        best = scores.max(axis=1, keepdims=True)
        if not np.isfinite(best).all():
            checks.require(scores < np.inf, scores, "a score", "it must be finite or -inf")
            raise RowError("no action is allowed", int(best.argmin()))
        allowed = scores > -np.inf
        k = allowed.sum(axis=1, keepdims=True)
        with np.errstate(over="ignore"):
            weights = self._weights(best - scores, k, rounds)
        played = weights / weights.sum(axis=1, keepdims=True)
        # The least share of uniform play that lifts every action to the floor.
        least = k * played.min(axis=1, keepdims=True, where=allowed, initial=1)
        wanted = _DEFAULT_SHARE if self.floor is None else np.minimum(k * self.floor, 1)
        share = np.maximum(wanted - least, 0) / np.maximum(1 - least, 1e-12)
        return np.asarray(played + share * (allowed / k - played))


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

    def _weights(self, gaps: Array, k: Array, rounds: int) -> Array:
        best = gaps == 0
        greedy = best / best.sum(axis=1, keepdims=True)
        return np.asarray((1 - self.epsilon) * greedy + self.epsilon / k * (gaps < np.inf))


@frozen
class Softmax(ByGaps):
    """The explorer ``"softmax"``: probabilities in proportion to ``exp(score / temperature)``.

    Args:
        temperature: The gap in score that makes an action ``e`` times less likely.
        floor: As for `InverseGapWeighting`.
    """

    temperature: float = field(default=0.1, validator=_positive)

    def _weights(self, gaps: Array, k: Array, rounds: int) -> Array:
        return np.asarray(np.exp(gaps / -self.temperature))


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

    gamma: float = field(default=100.0, validator=_positive)
    exponent: float = field(default=0.5, validator=_share)

    def _weights(self, gaps: Array, k: Array, rounds: int) -> Array:
        weights = 1 / (k + self.gamma * (1 + rounds) ** self.exponent * gaps)
        best = gaps == 0
        rest = (1 - weights.sum(axis=1, keepdims=True)) / best.sum(axis=1, keepdims=True)
        return np.asarray(weights + best * rest)

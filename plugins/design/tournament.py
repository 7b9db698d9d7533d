"""Tournaments in which the earlier results decide who plays next, given as a game of tokens.

Each class starts with one token of each of ``m`` colours, and may play a total weight ``games``.
The loser of a game of weight ``w`` hands the winner up to ``w`` tokens, and equal colours merge.
It ends when one class holds all that are left.

A class is one byte: 16 times the weight that it has left, plus a bit for each colour that it holds.
A state is the classes that hold any. Saved strategies depend on the order that `canonical` gives.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from attrs import field, frozen

from reductions import core
from reductions.core import Answers, Array, Bound, InputError, Multiclass, R, WeightedBinary, checks

MOST_COLOURS, MOST_WEIGHT, MOST_SEATS = 4, 15, 64
COLOURS = 15


@cache
def _recolourings(m: int) -> list[bytes]:
    return [
        bytes(c & ~COLOURS | sum((c >> i & 1) << j for i, j in enumerate(new)) for c in range(256))
        for new in permutations(range(m))
    ]


def canonical(state: bytes, m: int) -> bytes:
    """The same state with its colours renamed. Sorted, that is equal for all that are alike."""
    return max(map(state.translate, _recolourings(m)), key=sorted)


def after(winner: int, loser: int, weight: int, handed: int) -> tuple[int, int]:
    """Two classes after a game of some ``weight``, in which some tokens are ``handed`` over."""
    return (winner | handed) - 16 * weight, (loser ^ handed) - 16 * weight


class Strategy(NamedTuple):
    """For each state, the game and where it leads. State 0 is the first, and −1 the end."""

    seats: Array
    """The two that play, indexed ``[state, side]``."""
    weight: Array
    next: Array
    """Indexed ``[state, side that wins]``."""
    order: Array
    """For the same, the seat from which each one is filled. Those that are out come last."""
    classes: Array
    """Indexed ``[state, seat]``, with 0 for those that are out."""


def walk(seats: int, m: int, games: int, move: Callable[[bytes], bytes]) -> Strategy:
    """Visit each state once, and check its ``move``: two seats, a weight, and what each wins."""
    states = [bytes([16 * games + 2**m - 1] * seats)]
    numbers, rows = {states[0]: 0}, list[Any]()
    for state in states:
        first, second, weight, *prizes = move(state)
        if not first < second < len(state) or not 0 < 16 * weight <= state[first]:
            raise ValueError(f"state {len(rows)} has no such game")
        following, orders = [], []
        for won, lost, handed in (first, second, prizes[0]), (second, first, prizes[1]):
            if handed & ~(state[lost] & COLOURS) or handed.bit_count() > weight:
                raise ValueError(f"in state {len(rows)}, the loser cannot hand over those tokens")
            changed = bytearray(state)
            changed[won], changed[lost] = after(state[won], state[lost], weight, handed)
            renamed = canonical(bytes(c if c & COLOURS else 0 for c in changed), m)
            held = sorted((c, seat) for seat, c in enumerate(renamed) if c)
            orders.append([*dict.fromkeys([*(seat for _, seat in held), *range(seats)])])
            if len(new := bytes(c for c, _ in held)) > 1 and new not in numbers:
                numbers[new] = len(states)
                states.append(new)
            following.append(numbers.get(new, -1))
        rows.append(((first, second), weight, following, orders, [*state.ljust(seats, b"\0")]))
    return Strategy(*map(np.array, zip(*rows, strict=True)))


@lru_cache(maxsize=8)
def _strategy(seats: int, m: int, games: int, moves: str) -> Strategy:
    written = bytes.fromhex(moves)
    each = (written[i : i + 5] for i in range(0, len(written), 5))
    return walk(seats, m, games, lambda _: next(each, bytes(5)))


@lru_cache(maxsize=8)
def _pairings(link: "DesignedTournament") -> list[Array]:
    """For each round, the pairs that could meet, each as ``lower·k + higher``."""
    strategy, k, rounds = link.strategy, link.k, []
    sitting = {0: np.eye(link.seats, k, dtype=bool)}  # Who could be in each seat, by state.
    while sitting:
        later: dict[int, Array] = defaultdict(lambda: np.zeros((link.seats, k), dtype=bool))
        meet = np.zeros((k, k), dtype=bool)
        for state, classes in sitting.items():
            meet |= np.outer(*classes[strategy.seats[state]])
            for following, order in zip(strategy.next[state], strategy.order[state], strict=True):
                later[following] |= classes[order]
        rounds.append(np.flatnonzero(np.triu(meet | meet.T, 1)))
        sitting = {state: classes for state, classes in later.items() if state >= 0}
    return rounds


def _up_to(most: int) -> checks.Validator:
    return checks.argument(f"from 1 to {most}", lambda n: checks.is_count(n) and n <= most)


@frozen(kw_only=True)
class DesignedTournament(core.Reduction[Multiclass, WeightedBinary]):
    """A tournament in which each game depends on the results so far. ``reg ≤ games·r/m``.

    ``rd.design("multiclass", "binary", k)`` finds one. Every class reaches the winner by ``m``
    chains of defeats, no more of which use a game than its weight. Along each, the games' regrets
    add up to at least that class's lead over the winner.

    A round is one game and one call of the oracle, with a classifier for each pair that can meet.

    Args:
        k: The number of classes.
        seats: At least ``k``. Those in the further seats lose to any class, without a game.
        m: The number of chains of defeats.
        games: The most weight that one class plays.
        moves: The strategy, as five bytes in hexadecimal for each state. It is checked at once.
    """

    k: int = field(validator=checks.several)
    seats: int = field(validator=_up_to(MOST_SEATS))
    m: int = field(validator=_up_to(MOST_COLOURS))
    games: int = field(validator=_up_to(MOST_WEIGHT))
    moves: str

    def __attrs_post_init__(self) -> None:
        try:
            if self.seats < self.k or 10 * len(self.strategy.weight) != len(self.moves):
                raise ValueError("it has too few seats, or too many moves")
        except (ValueError, TypeError) as error:
            raise InputError(f"DesignedTournament: the strategy is not valid: {error}") from None

    @property
    def strategy(self) -> Strategy:
        """The moves as arrays, after a check that they keep the rules whatever the results."""
        return _strategy(self.seats, self.m, self.games, self.moves)

    @property
    def only_k(self) -> int:
        return self.k

    def train(self, problem: Multiclass, oracle: core.Oracle, seed: int) -> core.Decoded:
        if problem.k != self.k:
            raise InputError(f"the tournament was designed for {self.k} classes, not {problem.k}")
        solutions: list[core.Solution] = []

        def learn(call: int, pairs: Array, rows: Array, game: Array, weight: Array) -> Array:
            low, high = np.divmod(pairs, self.k)
            names = core.Names(len(pairs), lambda i: "|".join(map(problem.name, (low[i], high[i]))))
            is_high = problem.label[rows] == high[game]
            own = np.flatnonzero(is_high | (problem.label[rows] == low[game]))
            induced = problem.take(rows[own]).branch(
                WeightedBinary,
                names,
                into=game[own],
                label=1 * is_high[own],
                weight=1.0 * weight[own],
            )
            solutions.append(core.solve(problem, induced, oracle, core.derive_seed(seed, 1, call)))
            return Answers(problem.query.take(rows), self.k, tuple(solutions)).at(game, call)

        self._play(len(problem), learn)
        return core.Decoded(self, self.k, tuple(solutions))

    def scores(self, answers: Answers) -> Array:
        """How many classes were out before each one, by the games' ``answers``."""
        seated = self._play(
            len(answers), lambda call, _, rows, game, __: answers.take(rows).at(game, call)
        )
        return -seated.argsort(axis=1)[:, : self.k] + self.seats - 1

    def _play(
        self, count: int, high_wins: Callable[[int, Array, Array, Array, Array], Array]
    ) -> Array:
        """Each row's classes at the end, in the reverse of the order in which they were out."""
        strategy, state, call = self.strategy, np.zeros(count, dtype=np.intp), 0
        seated = np.tile(np.arange(self.seats, dtype=np.uint8), (count, 1))
        for pairs in _pairings(self):
            rows = np.flatnonzero(state >= 0)
            at = state[rows]
            first, second = seated[rows, strategy.seats[at].T].astype(np.intp)
            low, high = np.minimum(first, second), np.maximum(first, second)
            winner, real = low.copy(), np.flatnonzero(high < self.k)
            if len(pairs):
                game = pairs.searchsorted(low[real] * self.k + high[real])
                won = high_wins(call, pairs, rows[real], game, strategy.weight[at[real]])
                winner[real], call = np.where(won, high[real], low[real]), call + 1
            side = 1 * (winner == second)
            seated[rows] = np.take_along_axis(seated[rows], strategy.order[at, side], axis=1)
            state[rows] = strategy.next[at, side]
        return seated

    def bound(self, problem: Multiclass) -> Bound:
        return Bound(
            regret=R / core.unless_one("m", self.m, "the chains of defeats from each class"),
            mass=core.symbol("games", self.games, "the most weight that one class plays"),
            source="each colour's token goes from every class to the winner; derived here",
        )

"""Searches the game of tokens for strategies that win against any results."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cache
from itertools import combinations_with_replacement, product
from math import ceil
from typing import NamedTuple

from attrs import define, field

from reductions.plugins.design import tournament
from reductions.plugins.design.tournament import COLOURS, DesignedTournament, after, canonical

_TURN = 1000
"""The states that one attempt may visit before the next has its turn."""
_WIDEST = 24


@cache
def _survival(tokens: int, left: int) -> float:
    """The least chance that a class keeps a token, if its games are decided by a coin."""
    chances = (
        _survival(tokens, left - w) + _survival(tokens - w, left - w) for w in range(1, left + 1)
    )
    return min(chances, default=2) / 2 if tokens > 0 else 0.0


_SURVIVAL = [_survival((c & COLOURS).bit_count(), c // 16) for c in range(256)]
"""For each class. Only one class survives, so a state is lost if these add up to more than 1."""


class _Result(NamedTuple):
    rise: float
    """In the sum of the chances of survival."""
    gained: int
    """Tokens that did not merge."""
    handed: int
    classes: bytes
    """Those of the two that still hold tokens."""


@cache
def _results(winner: int, loser: int, weight: int) -> list[_Result]:
    """What a game can leave, best first."""
    found = []
    for handed in range(1, COLOURS + 1):
        if handed & loser == handed and handed.bit_count() <= weight:
            classes = bytes(c for c in after(winner, loser, weight, handed) if c & COLOURS)
            rise = sum(_SURVIVAL[c] for c in classes) - _SURVIVAL[winner] - _SURVIVAL[loser]
            if len(classes) == 1 or min(classes) >= 16:
                found.append(_Result(rise, (handed & ~winner).bit_count(), handed, classes))
    return sorted(found)


@cache
def _games(a: int, b: int, weak_first: bool) -> list[tuple[tuple[float, ...], int, int, int]]:
    """The games that two classes can play, each after a key that puts promising ones first."""
    found = []
    for weight in range(1, min(a // 16, tournament.MOST_COLOURS) + 1):
        if (one := _results(a, b, weight)) and (other := _results(b, a, weight)):
            rise = max(one[0].rise, other[0].rise)
            # Between equal classes both results lead to the same state, so the search is short.
            ties = (one[0].gained + other[0].gained, a != b, a)
            key = rise, *(ties if weak_first else (-(a & b & COLOURS).bit_count(), -a))
            found.append((key, a, b, weight))
    return found


class _OutOfTurn(Exception):
    pass


@define
class Search:
    """Tries the ``width`` most promising games in each state, and remembers what it finds."""

    m: int
    weak_first: bool
    width: int
    moves: dict[bytes, bytes] = field(factory=dict)
    """Empty where it found no win."""
    allowance: int = 0

    def wins(self, state: bytes) -> bool:
        if len(state) == 1:
            return True
        if (state := bytes(sorted(canonical(state, self.m)))) not in self.moves:
            if not self.allowance:
                raise _OutOfTurn
            self.allowance -= 1
            # More classes are never easier, and the few likeliest to survive are quick to try.
            likeliest = bytes(sorted(state, key=_SURVIVAL.__getitem__))
            is_open = all(self.wins(likeliest[-n:]) for n in range(2, min(len(state), 5)))
            self.moves[state] = next(self._winning(state), b"") if is_open else b""
        return bool(self.moves[state])

    def _winning(self, state: bytes) -> Iterator[bytes]:
        room = 1 - sum(_SURVIVAL[c] for c in state)
        pairs = combinations_with_replacement(dict.fromkeys(state), 2)
        games = (_games(a, b, self.weak_first) for a, b in pairs if a != b or state.count(a) > 1)
        for _, a, b, weight in sorted(g for each in games for g in each)[: self.width]:
            first, second = state.index(a), state.rindex(b)
            others = state[:first] + state[first + 1 : second] + state[second + 1 :]
            sides, prizes = [_results(a, b, weight), _results(b, a, weight)], [0, 0]
            for side in (0, 1) if sides[0][0] > sides[1][0] else (1, 0):  # The harder one first.
                options = (each for each in sides[side][: self.width] if each.rise <= room)
                prizes[side] = next((e.handed for e in options if self.wins(others + e.classes)), 0)
                if not prizes[side]:
                    break
            else:
                yield bytes([first, second, weight, *prizes])

    def link(self, k: int, seats: int, games: int) -> DesignedTournament:
        used: list[bytes] = []

        def move(state: bytes) -> bytes:
            used.append(self.moves[state])
            return used[-1]

        tournament.walk(seats, self.m, games, move)
        return DesignedTournament(
            k=k, seats=seats, m=self.m, games=games, moves=b"".join(used).hex()
        )


def tournaments(
    k: int, known: Fraction, budget: int, show: Callable[[str], object]
) -> Iterator[DesignedTournament]:
    """Ever better ones than the ``known`` constant, until ``budget`` states have been visited."""
    search, spent = cache(Search), 0
    # A few empty seats can make the first rounds even, which leaves far fewer states.
    sizes = sorted({k + -k % step for step in (1, 2, 4, 8, 16)})
    widths = dict.fromkeys(product((2, 3), sizes, (True, False)), 3)
    while spent < budget:
        attempts = sorted(
            (seats * _survival(m, games), m, games, seats, weak_first)
            for (m, seats, weak_first), width in widths.items()
            if m < (games := min(ceil(known * m) - 1, tournament.MOST_WEIGHT)) and width <= _WIDEST
        )
        if not attempts or attempts[0][0] > 1:
            return
        for crowding, m, games, seats, weak_first in attempts:
            if crowding > 1 or spent >= budget:
                break
            show(f"Searching for a constant under {known}: {spent:,} of {budget:,} states")
            own = search(m, weak_first, widths[m, seats, weak_first])
            own.allowance = turn = min(_TURN, budget - spent)
            wins = None
            with suppress(_OutOfTurn):
                wins = own.wins(bytes([16 * games + 2**m - 1] * seats))
            spent += turn - own.allowance
            if wins:
                known, widths = Fraction(games, m), dict.fromkeys(widths, 3)
                yield own.link(k, seats, games)
                break
            widths[m, seats, weak_first] *= 1 if wins is None else 2

"""The error-correcting tournament, and its schedule as arrays."""

from functools import lru_cache
from typing import Any

import numpy as np
from attrs import field, frozen

from reductions import core
from reductions.core import Answers, Array, Bound, Multiclass, R, Reduction, checks, symbol

_ENTRIES_A_GAME = 32


@frozen(eq=False)
class Round:
    """Games that are played at once. Each winner takes its game's first seat, and each loser the
    second, so the seats are fixed whatever the results."""

    number: int
    seats: Array
    """Indexed ``[game, side]``."""
    bracket: Array
    """Each game's bracket, counted from 1, or 0 in the finals."""
    places: Array
    """For each seat, ``2·game + side``, or −1 if it sits the round out."""
    champion: tuple[int, int] | None
    """If a bracket ends here, its winner's seat and the seat in the finals that it also takes."""

    @property
    def names(self) -> core.Names:
        def name(game: int) -> str:
            part = f"bracket {self.bracket[game]}" if self.bracket[game] else "finals"
            return f"round {self.number + 1}, game {game + 1} ({part})"

        return core.Names(len(self.seats), name)


@frozen(eq=False)
class Schedule:
    """Class ``i`` starts in seat ``i``. Seat ``k + b`` is for the champion of bracket ``b``."""

    brackets: tuple[Round, ...]
    finals: tuple[Round, ...]

    @property
    def rounds(self) -> tuple[Round, ...]:
        return self.brackets + self.finals


@lru_cache(maxsize=8)
def schedule_of(k: int, m: int) -> Schedule:
    """``m`` knockouts, each of all ``k`` classes, which play as soon as they have a pair."""
    checks.size(_ENTRIES_A_GAME * m * k, f"the models of {m} brackets of {k:,} classes")
    rounds: list[Round] = []

    def add(seats: list[int], bracket: list[int], champion: tuple[int, int] | None = None) -> None:
        places = np.full(k + m, -1)
        places[seats] = np.arange(len(seats))
        games = np.reshape(seats, (-1, 2))
        rounds.append(Round(len(rounds), games, np.array(bracket), places, champion))

    waiting = [list(range(k))] + [[] for _ in range(m)]
    games_left = [k - 1] * m
    while games_left[-1]:
        seats: list[int] = []
        bracket: list[int] = []
        champion = None
        for b in reversed(range(m)):  # From the last, so that no loser plays twice in a round.
            games = len(waiting[b]) // 2
            paired, bye = waiting[b][: 2 * games], waiting[b][2 * games :]
            seats, bracket = paired + seats, [b + 1] * games + bracket
            waiting[b] = paired[::2] + bye
            waiting[b + 1] += paired[1::2]
            games_left[b] -= games
            if games and not games_left[b]:
                champion = waiting[b].pop(), k + b
                waiting[b + 1].append(champion[0])
        add(seats, bracket, champion)
    depth, finalists = len(rounds), list(range(k, k + m))
    while len(finalists) > 1:
        add(finalists, [0] * (len(finalists) // 2))
        finalists = finalists[::2]
    return Schedule(tuple(rounds[:depth]), tuple(rounds[depth:]))


_MOST_BRACKETS = 256


def _is_power_of_two(m: Any) -> bool:
    return checks.is_count(m) and m <= _MOST_BRACKETS and int(m).bit_count() == 1


_brackets = checks.argument(f"a power of two from 1 to {_MOST_BRACKETS}", _is_power_of_two)


@frozen
class Tournament(Reduction[Multiclass, core.WeightedBinary]):
    """A tournament in which a class must lose ``m`` times to be out. ``reg ≤ games·r/m``.

    Each of ``m`` brackets is a knockout of all the classes: a bracket's losers, and at last its
    champion, enter the next. The ``m`` champions then play a balanced tree of finals, where a game
    between sides of ``c`` champions weighs ``c``. Each game is a classifier that learns which of
    its two players is a row's label, and the oracle is called once a round.

    ``games`` is the brackets' number of rounds plus ``(m/2)·log₂m``. At 1,024 classes, ``games/m``
    is 5.25 for ``m = 16``, where the Filter Tree has 10. A prediction asks at most one game a
    round. A ranking plays them all, and puts first the classes that stayed in longest.

    Args:
        m: The number of brackets, a power of two up to 256. It takes ``m·k − 1`` classifiers.
            With 1 it is the Filter Tree.

    Example:
        >>> import reductions as rd
        >>> print(rd.explain(rd.Tournament(m=16), k=1024).bound(1.0))
        5.25
        >>> model = rd.ReductionClassifier("Tournament(m=4) ∘ Costing", "table")
        >>> model.fit([[0], [1], [2]], ["a", "b", "c"]).predict([[1]]).tolist()
        ['b']
    """

    m: int = field(default=2, validator=_brackets)

    def train(self, problem: Multiclass, oracle: core.Oracle, seed: int) -> core.Decoded:
        schedule = schedule_of(problem.k, int(self.m))
        solutions: list[core.Solution] = []

        def play(turn: Round, rows: Array, game: Array, side: Array, weight: int) -> Array:
            """Train a round's games on the side that holds each label. Returns where it lost."""
            columns: dict[str, Any] = {"label": side, "weight": np.full(len(rows), float(weight))}
            games = problem.take(rows).branch(core.WeightedBinary, turn.names, into=game, **columns)
            solutions.append(
                core.solve(problem, games, oracle, core.derive_seed(seed, 1, turn.number))
            )
            if turn is schedule.rounds[-1] and turn.champion is None:
                return np.zeros(len(rows), dtype=bool)  # Nothing depends on the last final.
            return np.asarray(solutions[-1].predictor.predict(games.query) != side)

        # A row trains only the games that its label plays, so track only that label's seat.
        seat = problem.label.astype(np.intp)
        is_finalist = np.zeros((len(problem), self.m), dtype=bool)
        for turn in schedule.brackets:
            rows = np.flatnonzero(turn.places[seat] >= 0)
            game, side = np.divmod(turn.places[seat[rows]], 2)
            seat[rows] = turn.seats[game, play(turn, rows, game, side, 1).astype(np.intp)]
            if turn.champion:
                is_finalist[:, turn.champion[1] - problem.k] = seat == turn.champion[0]
        for level, turn in enumerate(schedule.finals):
            left, right = is_finalist[:, ::2], is_finalist[:, 1::2]
            rows, game = np.nonzero(left != right)  # A label that meets itself cannot lose.
            is_finalist = left & right
            side = right[rows, game].astype(np.intp)
            is_finalist[rows, game] = ~play(turn, rows, game, side, 2**level)
        return core.Decoded(self, problem.k, tuple(solutions))

    def decode(self, answers: Answers) -> Array:
        """Follow ``answers`` back from the last game to the seat that the winner started in."""
        seat = np.full(len(answers), answers.k)
        for turn in reversed(schedule_of(answers.k, int(self.m)).rounds):
            if turn.champion:
                seat[seat == turn.champion[1]] = turn.champion[0]
            rows = np.flatnonzero(turn.places[seat] >= 0)
            if len(rows):
                game, lost = np.divmod(turn.places[seat[rows]], 2)
                winner = answers.take(rows).at(game, turn.number)
                seat[rows] = turn.seats[game, (winner != lost).astype(np.intp)]
        return seat if answers.k > 1 else np.zeros_like(seat)

    def scores(self, answers: Answers) -> Array:
        """The round of each class's last defeat in ``answers``; earlier defeats settle ties."""
        k, rounds = answers.k, schedule_of(answers.k, int(self.m)).rounds
        rows, end = np.arange(len(answers))[:, None], len(rounds) + 1
        seated = np.tile(np.append(np.arange(k), np.zeros(self.m, np.intp)), (len(answers), 1))
        standing = np.zeros((len(answers), k))
        for turn in rounds:
            first, second = turn.seats.T
            right_won = answers.of(np.arange(len(first)), turn.number) == 1
            left, right = seated[:, first], seated[:, second]
            seated[:, first] = np.where(right_won, right, left)
            seated[:, second] = loser = np.where(right_won, left, right)
            standing[rows, loser] = turn.number + 1 + standing[rows, loser] / end
            if turn.champion:
                seated[:, turn.champion[1]] = seated[:, turn.champion[0]]
        standing[rows, seated[:, [k]]] = end
        return standing

    def bound(self, problem: Multiclass) -> Bound:
        # In each bracket, the best class's lead over the champion is at most the games' regret.
        # The finals' weights make up the rest of m times its lead over the winner.
        schedule = schedule_of(problem.k, int(self.m))
        games = len(schedule.brackets) + self.m // 2 * len(schedule.finals)
        meaning = "the most weight that one class plays: the brackets' rounds, plus (m/2)·log₂m"
        return Bound(
            regret=R / core.unless_one("m", self.m, "the number of brackets"),
            mass=symbol("games", games, meaning),
            source="after Beygelzimer, Langford and Ravikumar (2009); constant derived here",
        )

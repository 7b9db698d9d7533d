"""What a bandit has learned, as a value: learning makes a new one and leaves the old as it was."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, field, frozen
from scipy import sparse

from reductions.core import (
    Array,
    Features,
    IncrementalOracle,
    InputError,
    Oracle,
    Predictor,
    Problem,
)
from reductions.core.arrays import choices_in
from reductions.core.incremental import Link, resettled
from reductions.core.replay import Replay, with_leaves
from reductions.data import Candidates
from reductions.data.fingerprint import Fingerprint
from reductions.data.outcomes import Outcomes
from reductions.data.schema import Schema
from reductions.model.growth import History, grown, require_steady_columns
from reductions.plugins.partial_label import PartialRegression
from reductions.policy.drift import Trend
from reductions.policy.rows import Columns, Rows

_WIDE = 64
_ROUNDS_KEPT, _FEWER_KEPT, _NUMBERS_KEPT = 512, 64, 1 << 18
"""Fewer do for the default chain, which settles nothing."""
_YOUNG, _WATCHED = 16, 128
_FEW, _WAITING_SHARE, _MOST_WAITING = 2, 1 / 6, 511
"""An update costs as much as several rounds do, so the defaults learn in growing batches."""
_WILD, _MOST_WILD = 8, 2
"""A reward is wild if it is so many times their range from all but so many of the rewards."""
_STEPS = 64
"""Features are learned in so many steps to the unit, since sums of one row would give it away."""


class Round(NamedTuple):
    """One row of the kind's problem."""

    tables: tuple[Rows, ...]
    """The context, and then any candidates in the order of their slots."""
    action: Any
    reward: Any
    propensity: Any
    allowed: Array | None
    others: Mapping[str, Any] = {}


class Method(NamedTuple):
    """How a bandit learns."""

    outcomes: Outcomes
    like: Any
    """A problem of the kind, with its settings."""
    untrained: Predictor
    """It scores all answers alike."""
    chain: Link
    learner: IncrementalOracle
    seed: int
    places: Mapping[Any, int]
    """Of any listed actions."""


@frozen(eq=False)
class Experience:
    """A trained chain, and the scales of the features and rewards that it was given.

    A few rows are a poor guide to those scales, and to what links settle. So the first rounds are
    kept, and learned afresh whenever they, or the range of their rewards, have grown severalfold.
    If saving has dropped them early, the scales instead move for a while under what was learned.
    """

    columns: tuple[Columns, ...] = ()
    predictor: Predictor | None = None
    rounds: int = 0
    least: float = 0.0
    span: float = 0.0
    """The chain's rewards are the caller's less ``least``, over this. It is 0 until two differ."""
    sums: tuple[float, float] = (0.0, 0.0)
    """Of the chain's rewards, and of their squares, in the rounds that are not ``forgotten``."""
    kept: tuple[Round, ...] = ()
    afresh_at: int | None = 1
    extremes: tuple[float, ...] = ()
    """The few least and greatest of the caller's rewards."""
    forgotten: int = 0
    actions: int | None = None
    """How many there are, once any were added."""
    trends: tuple[Trend, ...] = ()
    is_verbatim: bool = True
    """Whether it centres on medians, and neither rounds nor clips, as those of format 2 do."""
    fingerprint: Fingerprint = field(factory=Fingerprint)
    unhashed: tuple[Round, ...] = ()
    """Rounds that the fingerprint lacks so far. They join it many at a time."""

    @cached_property
    def age(self) -> int:
        """How many rounds the predictor knows."""
        return self.rounds - self.forgotten

    @cached_property
    def room(self) -> float:
        """How many rounds may wait."""
        return self.rounds and min(_FEW + self.age * _WAITING_SHARE, _MOST_WAITING)

    @cached_property
    def spread(self) -> float:
        """Twice the standard deviation of the chain's rewards, which for a fair coin is 1."""
        mean, square = (total / (self.age or 1) for total in self.sums)
        return float(2 * max(square - mean**2, 0) ** 0.5 or 1)

    @cached_property
    def shortcut(self) -> Callable[[Array], Array] | None:
        """The default's scores of encoded rows. Asking through the chain takes twice as long."""
        fitted: Any = self.predictor
        if getattr(fitted, "reduction", None) != PartialRegression():
            return None
        return getattr(fitted.solutions[0].predictor, "in_every_task", None)

    @property
    def schema(self) -> Schema | None:
        contexts, *actions = [each.schema for each in self.columns] or [None]
        return contexts and evolve(contexts, actions=actions[0] if actions else None)

    def check(self, tables: Sequence[Rows]) -> None:
        for place, columns in enumerate(self.columns):
            if tables[place].width != columns.width:
                given, known = (
                    "named features" if n is None else f"{n} unnamed feature(s)"
                    for n in (tables[place].width, columns.width)
                )
                what = "a candidate" if place else "x"
                raise InputError(f"{what} has {given}, but the bandit has learned from {known}")

    def after(self, rounds: Sequence[Round], method: Method) -> Experience:
        new = self._after(rounds, method)
        if len(unhashed := (*self.unhashed, *rounds)) > _MOST_WAITING:
            return evolve(new, fingerprint=self.knowing(rounds, method), unhashed=())
        return evolve(new, fingerprint=self.fingerprint, unhashed=unhashed)

    def knowing(self, waiting: Sequence[Round], method: Method) -> Fingerprint:
        """The fingerprint of all its rounds, and of the ``waiting`` ones."""
        if not (rounds := (*self.unhashed, *waiting)):
            return self.fingerprint
        X = identifying(Rows.joined([each.tables[0] for each in rounds]), method)
        y = {"action": np.array([each.action for each in rounds])}
        y["action"] = method.outcomes.classes[y["action"]] if method.places else y["action"]
        y["reward"] = np.array([each.reward for each in rounds])
        return self.fingerprint.after(self.fingerprint.hashed(X, method.outcomes.identifying(y)))

    def _after(self, rounds: Sequence[Round], method: Method) -> Experience:
        if self.afresh_at is None:
            return self._updated(rounds, method)
        kept, reward = (*self.kept, *rounds), np.array([each.reward for each in rounds])
        is_wider = abs(reward - self.least - self.span / 2).max() > 1.5 * self.span
        first_mask = _has_masks(rounds) and not _has_masks(self.kept)
        if len(kept) < self.afresh_at and not (is_wider or first_mask):
            return evolve(self._updated(rounds, method), kept=kept)
        fresh = Experience(is_verbatim=self.is_verbatim)._updated(kept, method)
        numbers = sum(rows.size for each in kept for rows in each.tables)
        is_default = not self.is_verbatim and fresh.shortcut
        if len(kept) >= (_FEWER_KEPT if is_default else _ROUNDS_KEPT) or numbers >= _NUMBERS_KEPT:
            return evolve(fresh, afresh_at=None)
        return evolve(fresh, kept=kept, afresh_at=4 * len(kept))

    def closed(self, waiting: Sequence[Round], method: Method) -> Experience:
        """When it has learned the ``waiting`` rounds too, and holds none, as a file must."""
        if self.afresh_at is None:
            new = self._updated(waiting, method) if waiting else self
        else:
            new = Experience(is_verbatim=False)._updated((*self.kept, *waiting), method)
        assert new.predictor is not None
        columns = tuple(each.disguised(new.rounds) for each in new.columns)
        predictor = with_leaves(new.predictor, _as_stored)
        new = evolve(new, fingerprint=self.knowing(waiting, method), unhashed=(), afresh_at=None)
        return evolve(new, columns=columns, predictor=predictor, is_verbatim=False)

    def widened(self, k: int, method: Method) -> Experience:
        """With the ``method``'s further actions after the first ``k``."""
        outcomes, like, _, chain, learner, seed, _ = method
        X = np.zeros((len(like), max(len(self.columns[0].places), 1)))
        like, nothing = evolve(like, X=X), History(*np.zeros((4, 0)))
        require_steady_columns(chain, like, True)
        arguments = self.predictor, np.arange(k), nothing, like.take(np.arange(0)), seed
        return evolve(
            self, predictor=grown(outcomes, chain, learner, *arguments), trends=(), actions=like.k
        )

    def _updated(self, rounds: Sequence[Round], method: Method) -> Experience:
        chain, learner, seed = method.chain, method.learner, method.seed + self.rounds
        tables = [*map(Rows.joined, zip(*(each.tables for each in rounds), strict=True))]
        columns = self.columns or tuple(map(Columns.starting, tables))
        columns = tuple(map(Columns.grown, columns, tables))
        X = encoded(columns, tables, learner, None if self.is_verbatim else _STEPS)
        new, problem, sums = self._rescaled(_problem(X, rounds, method.like))
        if self.rounds and len(X) == 1 and len(columns[0].places) > len(self.columns[0].places):
            require_steady_columns(chain, problem, False)
        earlier, trends, keeps = iter(self.trends), [], [1.0]
        state = len(rounds), self.age, min(self.spread, 1) ** 2 / 4

        def solve(fitted: Predictor | None, induced: Problem, seed: int) -> Predictor:
            if self.rounds < _WATCHED:
                return learner.update(fitted, induced, seed)
            fitted, trend, keep = next(earlier, Trend()).after(
                learner, fitted, induced, seed, *state
            )
            trends.append(trend)
            keeps.append(keep)
            return fitted

        before = iter([self.predictor] if self.predictor else [])
        replay = Replay(chain.links, learner, resettled, solve, before)
        predictor, keep = replay.train(problem, seed), min(keeps)
        return evolve(
            new,
            columns=columns,
            predictor=predictor,
            rounds=self.rounds + len(rounds),
            sums=(keep * self.sums[0] + sums[0], keep * self.sums[1] + sums[1]),
            forgotten=self.rounds - round(keep * self.age),
            trends=tuple(trends),
        )

    def _rescaled(self, problem: Any) -> tuple[Experience, Problem, tuple[float, float]]:
        """Itself and the ``problem`` on the scale that these rewards call for, and their sums."""
        is_real = problem.action >= 0 if problem.reward.ndim > 1 else slice(None)  # Or a gap.
        ends, few = sorted([*self.extremes, *problem.reward[is_real].tolist()]), _MOST_WILD + 1
        usual = ends = ends[:few] + ends[few:][-few:]
        if len(ends) == 2 * few and not self.is_verbatim:
            low, high = ends[few - 1], ends[-few]
            if reach := _WILD * (high - low):
                usual = [each for each in ends if low - reach <= each <= high + reach]
        least, span, width = self.least, self.span, usual[-1] - usual[0]
        is_young = self.rounds < (_YOUNG if self.afresh_at is None else 1)
        if is_young or (0 < 4 * width < span and self.rounds and not self.is_verbatim):
            least, span = usual[0], width
        reward = problem.reward.clip(usual[0], usual[-1]) - least
        span = span or float(abs(reward[is_real]).max())
        real = (reward := reward / (span or 1))[is_real]
        sums = tuple(float(each) * len(reward) / len(real) for each in (real.sum(), real @ real))
        new = evolve(self, least=least, span=span, extremes=(*ends,))
        return new, evolve(problem, reward=reward), sums  # type: ignore[return-value]


def encoded(
    columns: Sequence[Columns], tables: Sequence[Rows], learner: Oracle, steps: int | None = None
) -> list[Features]:
    """The tables as numbers. Ids are made sparse for a learner that will multiply them out."""
    numbers = [*map(Columns.table, columns, tables)]
    numbers = [np.rint(X * steps) / steps for X in numbers] if steps else numbers
    if len(numbers) == 1 or not (learner.needs_interactions and learner.takes_sparse):
        return numbers
    return [
        sparse.csr_matrix(X) if X.shape[1] > _WIDE and 4 * np.count_nonzero(X) < X.size else X
        for X in numbers
    ]


def identifying(contexts: Rows, method: Method) -> Features:
    """The rows as a fingerprint takes them."""
    X = contexts.identifying()
    return Candidates(X, [[0]]) if type(method.like.X) is Candidates else X


def _as_stored(leaf: Any) -> Any:
    return leaf.without_rows() if hasattr(leaf, "without_rows") else leaf


def _has_masks(rounds: Sequence[Round]) -> bool:
    return any(each.allowed is not None for each in rounds)


def _problem(tables: list[Features], rounds: Sequence[Round], like: Any) -> Problem:
    X, n, (rows, action, reward, propensity, masks, others) = (
        tables[0],
        len(rounds),
        zip(*rounds, strict=True),
    )
    if len(tables) > 1:
        sizes = np.array([len(each[1].values) for each in rows])
        X = Candidates.from_flat(X, tables[1], sizes, np.arange(sizes.sum()))
    k, columns = choices_in(X, like.k), {"action": action, "reward": reward}
    shared = [name for name in others[0] if all(name in each for each in others)]
    columns |= {name: [each[name] for each in others] for name in shared}
    arrays: dict[str, Any] = {name: np.array(column) for name, column in columns.items()}
    arrays["propensity"] = None if any(p is None for p in propensity) else np.array(propensity)
    if _has_masks(rounds):
        arrays["allowed"] = np.zeros((n, *np.shape(action[0]), k), dtype=bool)
        for line, mask in zip(arrays["allowed"], masks, strict=True):
            line[..., : None if mask is None else mask.shape[-1]] = True if mask is None else mask
    arrays |= {"rows": np.arange(n), "task": np.zeros(n, dtype=np.intp), "mass": np.ones(n)}
    return evolve(like, X=X, k=k, **arrays)  # type: ignore[no-any-return]

"""The search, at one size, for the distribution and oracle that are worst for each claim."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import cycle

import numpy as np
from attrs import define, field, frozen

from reductions.adversary import distributions, oracles
from reductions.adversary.arena import ROWS_PER_BATCH, Arena, Cell, Subject, rows_in, work_in
from reductions.adversary.ledger import Ledger
from reductions.core import Array, Bound, ChainError, Distribution, InputError

ClaimKey = tuple[int | None, str]

_WORK = 5_000_000
_POINTS_PER_BATCH = 24


@frozen(eq=False)
class Attack:
    distribution: Distribution
    mistakes: Mapping[Cell, float]
    ledger: Ledger | None
    """Its own run, if it had one rather than a place in a batch."""
    claim: ClaimKey | None = None
    ratio: float = 0.0
    merit: float = 0.0


@frozen(eq=False)
class Points:
    """Some of the oracles of one batch, for the picture."""

    bounds: list[Bound]
    oracle: Array
    source: Array
    broken: Array


@define
class Coverage:
    """What an audit searched.

    Args:
        distributions: The small distributions on which oracles were searched.
        enumerated: Those of them on which every possible oracle was tried.
        oracles: The oracles tried.
        flawless_only: Further distributions, tried with the best oracle and at most one other.
        long: Further distributions with many contexts, tried with a few oracles.
        sizes: The values of ``k``.
        refused: Why the chain could not be tried at other sizes.
        contexts: The most contexts in a distribution.
        ranges: The least and the greatest entry of each column.
        outside: The distributions that failed a hypothesis of the bound, and so say nothing of it.
        needed: The hypotheses outside which the bound was seen to fail.
    """

    distributions: int = 0
    enumerated: int = 0
    oracles: int = 0
    flawless_only: int = 0
    long: int = 0
    sizes: list[int] = field(factory=list)
    refused: dict[int, str] = field(factory=dict)
    contexts: int = 0
    ranges: dict[str, tuple[float, float]] = field(factory=dict)
    outside: int = 0
    needed: list[str] = field(factory=list)

    @property
    def exhaustive(self) -> bool:
        """Whether every oracle was tried on each small distribution. Those are always a sample."""
        return 0 < self.enumerated == self.distributions

    @property
    def inside(self) -> int:
        """The distributions that met every hypothesis of the bound."""
        return self.distributions + self.flawless_only + self.long - self.outside

    def _note(self, k: int, distribution: Distribution, outside: bool) -> None:
        self.sizes = sorted({*self.sizes, k})
        self.outside += outside
        self.contexts = max(self.contexts, len(distribution.contexts))
        for name, column in {"mass": distribution.mass, **distribution.columns}.items():
            low, high = self.ranges.get(name, (np.inf, -np.inf))
            self.ranges[name] = min(low, float(column.min())), max(high, float(column.max()))


class _Stop(Exception):
    """A claim is broken, or the budget is spent."""


@define(eq=False)
class Search:
    subject: Subject
    k: int
    effort: float = 1.0
    given: Distribution | None = None
    """The only distribution to try, if the caller has one."""
    wide: bool = False
    """Whether to draw values that are huge, tiny, negative or nearly tied."""
    coverage: Coverage = field(factory=Coverage)
    tight: Attack | None = None
    """An attack that all but reached the bound with usual values, to repeat with wide ones."""

    worst: dict[ClaimKey, Attack] = field(factory=dict, init=False)
    inconsistency: Attack | None = field(default=None, init=False)
    steepest: float = field(default=0.0, init=False)
    """The largest source regret for each unit of the oracle's pooled regret."""
    points: list[Points] = field(factory=list, init=False)
    _spent: float = field(default=0.0, init=False)
    _allowed: float = field(default=0.0, init=False)
    _rows_an_outcome: float = field(default=0.0, init=False)
    _rng: np.random.Generator = field(init=False)

    def run(self) -> Search:
        self._rng = np.random.default_rng([self.subject.seed, self.k, self.wide])
        with suppress(_Stop):
            if self.given is not None:
                self._attack_given(self.given)
                return self
            for _ in self._for(0.2 if self.wide else 0.35):
                self._sweep(self._drawn("small"))
            self._refine()
        if self.given is None:
            with suppress(_Stop):
                self._try_the_best_oracle()
                if self.tight and not self.violation:
                    self._widen(self.tight)
        return self

    @property
    def violation(self) -> Attack | None:
        """An attack that breaks a claim; the printed bound, if any does."""
        return next((attack for attack in self.worst.values() if attack.ratio > 1), None)

    @property
    def headline(self) -> ClaimKey:
        """The whole chain's bound as it is printed, which every ledger lists first."""
        return next(iter(self.worst))

    def _for(self, share: float) -> Iterator[None]:
        """Turns of a loop, at least one, until it has used this share of the whole budget."""
        self._allowed = self._spent + share * self.effort * _WORK
        yield
        while self._spent < self._allowed:
            yield

    def _drawn(self, shape: str) -> Distribution:
        """No larger than leaves the budget room for many more."""
        affordable = 0.01 * self.effort * _WORK / (self._rows_an_outcome or np.inf)
        most = int(np.clip(affordable, 2, distributions.MOST_OUTCOMES))
        return distributions.draw(
            self.subject.kind, self.k, self._rng, shape, wide=self.wide, most=most
        )

    def _try_the_best_oracle(self) -> None:
        """Cheap runs, in which any regret that is left shows inconsistency or breaks the bound."""
        broken = self.violation  # That is the news, so report it soon.
        # A fault that wide values bring out seldom needs the oracle's help.
        shapes, share = (
            (["small", "long", "noisy"], 0.7) if self.wide else (["noisy", "long", "noisy"], 0.25)
        )
        for shape, _ in zip(cycle(shapes), self._for(0.03 if broken else share)):
            if broken and self.inconsistency:
                return
            if arena := self._arena(self._drawn("noisy" if broken else shape)):
                is_long = shape == "long" and not broken
                self.coverage.long += is_long
                self.coverage.flawless_only += not is_long
                if is_long and arena.size and self._rng.random() < 0.3:
                    self._try(arena, oracles.scattered(arena, 4, self._rng))
            if not broken:
                self._stop_if_broken()

    def _widen(self, tight: Attack) -> None:
        """A claim that is only slightly false shows nowhere but next to where it is tight."""
        for _ in self._for(0.5):
            near = distributions.widened(tight.distribution, self.subject.kind, self.k, self._rng)
            if arena := self._arena(near):
                self.coverage.flawless_only += 1
                if arena.size:
                    self._try(arena, arena.vector(tight.mistakes)[None])
            self._stop_if_broken()

    def _refine(self) -> None:
        """Press on from the worst attack on each claim, giving the whole chain every other turn."""
        if not self.worst:
            return
        links = [key for key in self.worst if key[0] is not None and key[1] != "induced mass"]
        turns = [key for link in links for key in (self.headline, link)] or [self.headline]
        for turn, (key, _) in enumerate(
            zip(cycle(turns), self._for(0.2 if self.wide else 0.4), strict=False)
        ):
            near = self.worst[key].distribution
            if turn == 2 and not self.wide:  # Many bounds are reached on one plain outcome.
                near = self.subject.kind.typical(self.k).take(np.arange(1))
            elif turn >= 2 and self._rng.random() < 0.7:
                near = distributions.nearby(near, self.subject.kind, self.k, self._rng)
            if arena := self._sweep(near):
                # Differential evolution is dear, so the cheap turns get to look around first.
                self._optimise(arena, key, thorough=turn % 8 > 5)

    def _attack_given(self, distribution: Distribution) -> None:
        arena = self._sweep(distribution)
        if arena and not oracles.can_enumerate(arena):
            for key, _ in zip(cycle(list(self.worst)), self._for(0.5), strict=False):
                self._optimise(arena, key)

    def _arena(self, distribution: Distribution) -> Arena | None:
        """A distribution with the best oracle tried on it, unless a link refuses its values."""
        rows = (
            ROWS_PER_BATCH if self.given else int(ROWS_PER_BATCH * np.clip(3 * self.effort, 0.2, 1))
        )
        try:
            arena = Arena(self.subject, distribution, rows)
        except Exception as error:
            if self.wide and isinstance(error, InputError) and not isinstance(error, ChainError):
                self._spent += 0.002 * _WORK
                return None
            error.add_note(f"The audit was trying, at k = {self.k}: {distribution!r:.600}")
            raise
        self._rows_an_outcome = rows_in(arena.flawless) / len(distribution)
        self.coverage._note(self.k, distribution, bool(arena.flawless.unmet))
        self._record(arena, np.zeros((1, arena.size)), arena.flawless)
        return arena

    def _sweep(self, distribution: Distribution) -> Arena | None:
        """Try every oracle if there are few enough, and otherwise a spread of them."""
        if arena := self._arena(distribution):
            self.coverage.distributions += 1
            if oracles.can_enumerate(arena):
                for batch in oracles.every(arena):
                    self._try(arena, batch)
                self.coverage.enumerated += 1
            else:
                self._try(arena, oracles.scattered(arena, min(arena.capacity, 256), self._rng))
        self._stop_if_broken()
        return arena

    def _optimise(self, arena: Arena, key: ClaimKey, thorough: bool = True) -> None:
        """Improve the worst attack on a claim or, on another distribution, the best start there."""
        if oracles.can_enumerate(arena):
            return
        score, real = partial(self._score, arena, key), [oracles.polish, oracles.evolve]
        for optimiser in [oracles.climb] if arena.choices else real[: 1 + thorough]:
            start = arena.vector(self.worst[key].mistakes)
            if self.worst[key].distribution is not arena.distribution:
                starts = np.vstack(
                    [start, oracles.scattered(arena, min(arena.capacity, 128), self._rng)]
                )
                start = starts[score(starts).argmax()]
            optimiser(arena, start, score, self._rng)

    def _score(self, arena: Arena, key: ClaimKey, mistakes: Array) -> Array:
        ratios = {(c.link, c.about): c.ratio for c in self._try(arena, mistakes).claims}
        self._stop_if_broken()
        if self._spent > self._allowed:
            raise _Stop
        return np.minimum(ratios.get(key, np.zeros(len(mistakes))), 1e9)

    def _stop_if_broken(self) -> None:
        if self.violation:
            raise _Stop

    def _try(self, arena: Arena, mistakes: Array) -> Ledger:
        ledger = arena.run(mistakes)
        self.coverage.oracles += len(mistakes)
        self._record(arena, mistakes, ledger)
        self._keep_points(ledger)
        return ledger

    def _record(self, arena: Arena, mistakes: Array, ledger: Ledger) -> None:
        self._spent += work_in(ledger)
        own = ledger if len(mistakes) == 1 else None
        # Whatever is estimated from data sees all the copies of a batch at once. So a batch only
        # nominates an attack that would be reported, which is then run alone.
        nominees = set()
        for claim in ledger.claims:
            key, ratio = (claim.link, claim.about), claim.ratio
            # Of attacks with about one ratio, the one that loses most is the easiest to follow.
            merit = ratio * (1 + 1e-4 * claim.value.clip(max=1)) + claim.broken
            top = int(merit.argmax())
            if key in self.worst and merit[top] <= self.worst[key].merit + 1e-9:
                continue
            if own or not (claim.broken[top] or claim is ledger.claims[0]):
                named = arena.named(mistakes[top])
                self.worst[key] = Attack(
                    arena.distribution, named, own, key, ratio[top], merit[top]
                )
            else:
                nominees.add(top)
        if self.inconsistency is None and ledger.inconsistent.any():
            nominees.add(int(ledger.inconsistent.argmax()))
            if own:
                self.inconsistency = Attack(arena.distribution, arena.named(mistakes[0]), own)
        if len(ledger.unmet) == 1 and ledger.claims[0].exceeded.any():
            self.coverage.needed = sorted({*self.coverage.needed, *ledger.unmet})
        for row in [] if own else sorted(nominees):
            self._record(arena, mistakes[[row]], arena.run(mistakes[[row]]))

    def _keep_points(self, ledger: Ledger) -> None:
        if ledger.unmet:
            return
        whole, last = ledger.claims[0], ledger.stages[-1]
        bounds = [link_bounds[0] for link_bounds in ledger.bounds]
        by_error = any(bound.type == "error" for bound in bounds)
        oracle = last.pooled_error if by_error else last.pooled_regret
        slopes = ledger.stages[0].regret[oracle > 1e-9] / oracle[oracle > 1e-9]
        self.steepest = max(self.steepest, float(slopes.max(initial=0)))
        step = max(1, len(oracle) // _POINTS_PER_BATCH)
        kept = np.append(np.arange(0, len(oracle), step), whole.ratio.argmax())
        self.points.append(Points(bounds, oracle[kept], whole.value[kept], whole.broken[kept]))

"""Searches at one size for the worst distribution and oracle for each claim, and shrinks them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import cycle
from typing import Any, Self

import numpy as np
from attrs import define, field, frozen

from reductions.check.audit import distributions
from reductions.check.audit.arena import Arena, Cell, Subject, climb, evolve_reals, polish
from reductions.check.audit.ledger import Ledger
from reductions.check.audit.witness import Witness
from reductions.core import Array, Bound, ChainError, Distribution, InputError, divide

ClaimKey = tuple[int | None, str]
Test = Callable[[Ledger], bool]

_WORK, _WORK_TO_SHRINK = 5_000_000, 3_000_000
_POINTS_PER_BATCH = 24


@frozen(eq=False)
class Attack:
    distribution: Distribution
    mistakes: Mapping[Cell, float]
    ledger: Ledger | None
    """The figures of its run, if it was run alone and not in a batch."""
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
    _masks: bool = field(default=False, init=False)

    def __attrs_post_init__(self) -> None:
        self._rng = np.random.default_rng([self.subject.seed, self.k, self.wide])

    def glance(self, contexts: int = 3) -> Self:
        """Try the best oracle and one other on contexts without noise: cheap at any size."""
        context = np.arange(contexts)
        columns: Any = dict(self.subject.kind.draw(context, self.k, self._rng))
        if self._masks:
            columns["allowed"] = distributions.masks_of(contexts, self.k, self._rng)
        if arena := self._arena(Distribution(context, k=self.k, **columns)):
            self.coverage.flawless_only += 1
            if arena.size and not self.violation:
                self._try(arena, arena.scattered(1, self._rng))
        return self

    def run(self) -> Self:
        if self.given is not None:
            with suppress(_Stop):
                self._attack_given(self.given)
            return self
        self._masks = self.subject.takes_masks(self.k)
        for _ in range(4 * (self._masks and not self.wide)):
            self.glance(16)
        for _ in range(8 * (self.wide and "logging" in self.subject.kind.wide_columns)):
            self._arena(distributions.confounded(self.subject.kind, self.k, self._rng))
        with suppress(_Stop):
            for _ in self._for(0.2 if self.wide else 0.35):
                self._sweep(self._drawn("small"))
            self._refine()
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
        """A random distribution, small enough that the budget allows for many more."""
        affordable = 0.01 * self.effort * _WORK / (self._rows_an_outcome or np.inf)
        most = int(np.clip(affordable, 2, distributions.MOST_OUTCOMES))
        options: Any = {"wide": self.wide, "most": most, "masks": self._masks}
        return distributions.draw(self.subject.kind, self.k, self._rng, shape, **options)

    def _try_the_best_oracle(self) -> None:
        """Cheap runs, in which any regret that is left shows inconsistency or breaks the bound."""
        broken = self.violation  # If so, only look briefly for an inconsistency.
        # Most faults that wide values cause show even under the best oracle, so spend more there.
        shapes = ["small" if self.wide else "noisy", "long", "noisy"]
        share = 0.7 if self.wide else 0.25
        for shape, _ in zip(cycle(shapes), self._for(0.03 if broken else share)):
            if broken and self.inconsistency:
                return
            if arena := self._arena(self._drawn("noisy" if broken else shape)):
                is_long = shape == "long" and not broken
                self.coverage.long += is_long
                self.coverage.flawless_only += not is_long
                if is_long and arena.size and self._rng.random() < 0.3:
                    self._try(arena, arena.scattered(4, self._rng))
            if not broken:
                self._stop_if_broken()

    def _widen(self, tight: Attack) -> None:
        """Repeat a tight attack with wide values. A slightly false claim fails only near one."""
        for _ in self._for(0.5):
            near = distributions.widened(tight.distribution, self.subject.kind, self.k, self._rng)
            if arena := self._arena(near):
                self.coverage.flawless_only += 1
                if arena.size:
                    self._try(arena, arena.vector(tight.mistakes)[None])
            self._stop_if_broken()

    def _refine(self) -> None:
        """Improve the worst attack on each claim. The whole chain's gets every other turn."""
        if not self.worst:
            return
        links = [key for key in self.worst if key[0] is not None and key[1] != "induced mass"]
        turns = [key for link in links for key in (self.headline, link)] or [self.headline]
        for turn, _ in enumerate(self._for(0.2 if self.wide else 0.4)):
            key = turns[turn % len(turns)]
            near = self.worst[key].distribution
            if turn == 2 and not self.wide:  # Many bounds are reached on one plain outcome.
                near = self.subject.kind.typical(self.k).take(np.arange(1))
            elif turn >= 2 and self._rng.random() < 0.7:
                near = distributions.nearby(near, self.subject.kind, self.k, self._rng)
            if arena := self._sweep(near):
                # Differential evolution is slow, so use it only on the last two turns in eight.
                self._optimise(arena, key, thorough=turn % 8 > 5)

    def _attack_given(self, distribution: Distribution) -> None:
        arena = self._sweep(distribution)
        if arena and not arena.can_enumerate():
            for key, _ in zip(cycle(list(self.worst)), self._for(0.5), strict=False):
                self._optimise(arena, key)

    def _arena(self, distribution: Distribution) -> Arena | None:
        """A distribution with the best oracle tried on it, unless a link refuses its values."""
        batch = 1.0 if self.given else float(np.clip(3 * self.effort, 0.2, 1))
        try:
            arena = Arena(self.subject, distribution, batch)
        except Exception as error:
            if self.wide and isinstance(error, InputError) and not isinstance(error, ChainError):
                self._spent += 0.002 * _WORK
                return None
            error.add_note(f"The audit was trying, at k = {self.k}: {distribution!r:.600}")
            raise
        self._rows_an_outcome = arena.flawless.rows / len(distribution)
        self.coverage._note(self.k, distribution, bool(arena.flawless.unmet))
        self._record(arena, np.zeros((1, arena.size)), arena.flawless)
        return arena

    def _sweep(self, distribution: Distribution) -> Arena | None:
        """Try every oracle if there are few enough, and otherwise a spread of them."""
        if arena := self._arena(distribution):
            self.coverage.distributions += 1
            if arena.can_enumerate():
                for batch in arena.every_oracle():
                    self._try(arena, batch)
                self.coverage.enumerated += 1
            else:
                self._try(arena, arena.scattered(min(arena.capacity, 256), self._rng))
        self._stop_if_broken()
        return arena

    def _optimise(self, arena: Arena, key: ClaimKey, thorough: bool = True) -> None:
        """Improve the worst attack on a claim or, on another distribution, the best start there."""
        if arena.can_enumerate():
            return
        score, real = partial(self._score, arena, key), [polish, evolve_reals]
        for optimiser in [climb] if arena.choices else real[: 1 + thorough]:
            start = arena.vector(self.worst[key].mistakes)
            if self.worst[key].distribution is not arena.distribution:
                others = arena.scattered(min(arena.capacity, 128), self._rng)
                starts = np.vstack([start, others])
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
        self._spent += ledger.work
        own = ledger if len(mistakes) == 1 else None
        # A link settles on all the copies in a batch together, so a batch's figures can differ from
        # a single run's. An attack that would be reported is therefore run again alone.
        nominees = set()
        for claim in ledger.claims:
            key, ratio = (claim.link, claim.about), claim.ratio
            # Of attacks with about one ratio, the one that loses most is the easiest to follow.
            merit = ratio * (1 + 1e-4 * claim.value.clip(max=1)) + claim.broken
            top = int(merit.argmax())
            if key in self.worst and merit[top] <= self.worst[key].merit + 1e-9:
                continue
            if own or not (claim.broken[top] or claim is ledger.claims[0]):
                given, named = arena.distribution, arena.named(mistakes[top])
                self.worst[key] = Attack(given, named, own, key, ratio[top], merit[top])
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
        oracle = divide(last.error if by_error else last.regret, last.mass)
        slopes = ledger.stages[0].regret[oracle > 1e-9] / oracle[oracle > 1e-9]
        self.steepest = max(self.steepest, float(slopes.max(initial=0)))
        step = max(1, len(oracle) // _POINTS_PER_BATCH)
        kept = np.append(np.arange(0, len(oracle), step), whole.ratio.argmax())
        self.points.append(Points(bounds, oracle[kept], whole.value[kept], whole.broken[kept]))


def shrink(
    subject: Subject, attack: Attack, still_works: Test, keep_distribution: bool, effort: float
) -> Witness:
    """Make an attack small and round enough to check by hand, one step at a time."""
    arena = Arena(subject, attack.distribution)
    mistakes = attack.mistakes
    ledger = attack.ledger or arena.run(arena.vector(mistakes)[None])
    budget = effort * _WORK_TO_SHRINK

    def candidates() -> Iterator[tuple[Arena, Mapping[Cell, float]]]:
        for distribution in () if keep_distribution else distributions.simpler(arena.distribution):
            try:
                smaller = Arena(subject, distribution)
            except InputError:
                continue
            # Rounding the outcomes can widen the gap that a real-valued mistake has to close.
            for stretch in [1] if smaller.choices else [1, 2, 4]:
                yield smaller, {cell: size * stretch for cell, size in mistakes.items()}
        for fewer in _plainer(mistakes, real=arena.choices is None):
            yield arena, fewer

    trials = candidates()
    while budget > 0 and (step := next(trials, None)):
        trial_arena, vector = step[0], step[0].vector(step[1])
        trial = trial_arena.run(vector[None])
        budget -= 2 * trial.work
        if still_works(trial):
            arena, mistakes, ledger = trial_arena, trial_arena.named(vector), trial
            trials = candidates()  # Start again from the simpler attack.
    return Witness.of(subject, arena.distribution, ledger)


def _plainer(mistakes: Mapping[Cell, float], real: bool) -> Iterator[Mapping[Cell, float]]:
    cells = list(mistakes)
    run = len(cells)
    while run:
        for start in range(0, len(cells), run):
            yield {cell: mistakes[cell] for cell in cells[:start] + cells[start + run :]}
        run //= 2
    for steps in (1, 2, 4, 8, 16, 20, 100, 1000) if real else ():
        rounded = {cell: round(size * steps) / steps for cell, size in mistakes.items()}
        if rounded == mistakes:
            break
        yield rounded

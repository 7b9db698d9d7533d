"""The searches that make up one audit: usual values and wide ones, at one size or at many."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import copy_context

from attrs import define, field

from reductions.adversary.arena import Subject
from reductions.adversary.ledger import Ledger
from reductions.adversary.report import Report
from reductions.adversary.search import Attack, Coverage, Search
from reductions.adversary.shrinking import shrink
from reductions.adversary.witness import Witness
from reductions.core import BestOracle, Bound, ChainError, Distribution, InputError
from reductions.core.checks import size_limit
from reductions.core.trace import Trace

SIZES = (*range(2, 19), 21, 24, 33)
"""Every small size, since faults hide at byes and powers of two, and a few beyond."""

_BOTH = (False, True)
_NEARLY_TIGHT = 0.9
_WIDE_SHARE = 0.5
_MAIN_SHARE, _SIDE_SHARE = 0.6, 0.05
"""Of the effort, what a sweep spends at the main size and at each of the others."""
_CLEAR_VIOLATION = 1.05
_MOST_ENTRIES = 20_000_000


@define(eq=False)
class Campaign:
    subject: Subject
    k: int
    """The size that is searched hardest."""
    effort: float
    sizes: Sequence[int] = ()
    given: Distribution | None = None

    coverage: Coverage = field(factory=Coverage, init=False)
    searches: list[Search] = field(factory=list, init=False)

    def run(self) -> Campaign:
        # A search builds its tables thousands of times, so they must be far smaller than a fit's.
        context = copy_context()
        context.run(size_limit.set, _MOST_ENTRIES)
        context.run(self._sweep)
        return self

    @property
    def broken(self) -> Search | None:
        """The search that broke a claim at the smallest size, if any did."""
        return min((s for s in self.searches if s.violation), key=lambda s: s.k, default=None)

    def _sweep(self) -> None:
        self._bound(self.k)  # What the chain refuses at this size is the caller's to hear.
        self._search(self.k, self.effort * (_MAIN_SHARE if self.sizes else 1))
        for k in self.sizes:
            if k != self.k and not self.broken:
                self._search_if_taken(k, _SIDE_SHARE * self.effort)
        if self.sizes and (found := self.broken):
            # Now that there is something to find, the smaller sizes deserve a closer look.
            for k in range(2, found.k):
                if self.broken is found and k != self.k and k not in self.coverage.refused:
                    self._search_if_taken(
                        k, self.effort * max(_SIDE_SHARE, 0.7 / found.k), [found.wide]
                    )

    def _search_if_taken(self, k: int, effort: float, widths: Sequence[bool] = _BOTH) -> None:
        try:
            self._search(k, effort, widths)
        except ChainError:
            raise
        except InputError as error:
            self.coverage.refused[k] = str(error)

    def _search(self, k: int, effort: float, widths: Sequence[bool] = _BOTH) -> None:
        tight = None
        for wide in [False] if self.given else widths:
            share = effort * (_WIDE_SHARE if wide and len(widths) > 1 else 1)
            search = Search(self.subject, k, share, self.given, wide, self.coverage, tight).run()
            self.searches.append(search)
            if search.violation:
                return
            worst = search.worst[search.headline] if search.worst else None
            tight = worst if worst and worst.ratio > _NEARLY_TIGHT else None

    def _bound(self, k: int) -> Bound:
        kind = self.subject.kind
        stated_for = kind.from_distribution(self.given or kind.typical(k))
        return Trace.of_training(
            self.subject.chain, stated_for, BestOracle(), self.subject.seed
        ).bound()

    def report(self) -> Report:
        shown = self.broken or self.searches[0]
        bound = self._bound(shown.k)
        inconsistency = witness = None
        if attack := next(
            (s.inconsistency for s in [shown, *self.searches] if s.inconsistency), None
        ):
            inconsistency = witness = self._shrunk(attack, lambda run: run.inconsistent[0])
        if shown.violation or bound.formula is not None:
            worst = shown.violation or shown.worst[shown.headline]
            enough = min(worst.ratio, _CLEAR_VIOLATION) * (1 - 1e-12)

            def works(run: Ledger) -> bool:
                same = (c for c in run.claims if (c.link, c.about) == worst.claim and c.applies)
                return any(c.ratio[0] >= enough and c.broken[0] == (worst.ratio > 1) for c in same)

            witness = self._shrunk(worst, works)
            inconsistency = inconsistency or (witness if witness.shows_inconsistency else None)
        points = shown.points
        return Report(
            self.subject.chain, shown.k, bound, witness, inconsistency, self.coverage, points
        )

    def _shrunk(self, attack: Attack, works: Callable[[Ledger], bool]) -> Witness:
        keep, effort = self.given is not None, max(self.effort, 0.5 * (attack.ratio > 1))
        return Witness.of(
            self.subject,
            *shrink(self.subject, attack, works, keep_distribution=keep, effort=effort),
        )

"""What evaluation must know of the three sorts of action: fixed, candidates, and numbers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from reductions.core import Array, InputError, PartialLabel
from reductions.core.checks import is_finite
from reductions.evaluation.decisions import Decisions
from reductions.plugins.continuous import Binning, ContinuousAction
from reductions.plugins.partial_label import CandidateLabel
from reductions.plugins.real_values import Grid

USUAL_BANDWIDTH = 0.05
"""As a share of the range."""
_CELLS_A_BANDWIDTH = 4
_MOST_CELLS = 2000


class Constant(NamedTuple):
    """A policy that ignores the context, to compare with."""

    decisions: Decisions
    name: str
    rivals: int
    """How many it was picked from, for doing best on these rows."""


@frozen(eq=False)
class Space:
    """Fixed actions, of which a row may allow only some."""

    log: PartialLabel
    """The log, as choices among a few actions."""

    @property
    def bandwidth(self) -> float | None:
        return None

    @property
    def taken(self) -> Array:
        """Whether the log can say anything of each action."""
        return np.bincount(self.log.action, minlength=self.log.k) > 0

    def decisions(self, answers: Array) -> Decisions:
        """Of a policy that gives these answers."""
        return Decisions.certain(answers)

    def counted(self, policies: Mapping[str, Any], counts: Array) -> dict[str, Decisions]:
        """What `read_policies` gave for all the rows, on those where ``counts`` is true."""
        return {
            name: each.on(counts) if isinstance(each, Decisions) else self.decisions(each[counts])
            for name, each in policies.items()
        }

    def constant(self, values: Callable[[], Array]) -> Constant:
        """The best one that every row can follow, given a way to estimate each action's value."""
        log, value, rivals = self.log, values(), int(self.taken.sum())
        feasible = value if log.allowed is None else np.where(log.allowed.all(0), value, -np.inf)
        if log.allowed is None or feasible.max() > -np.inf:
            best = int(feasible.argmax())
            return Constant(Decisions.certain(np.full(len(log), best)), log.name(best), rivals)
        order = np.argsort(-value, kind="stable")
        rank = log.allowed[:, order].argmax(axis=1)
        return Constant(Decisions.certain(order[rank]), *self.preference(order[np.unique(rank)]))

    def preference(self, actions: Array) -> tuple[str, int]:
        """The name and the rivals of a `Constant` that takes the first allowed of ``actions``."""
        names, taken = [self.log.name(action) for action in actions], int(self.taken.sum())
        name = ", else ".join(names[:3]) + " and so on" * (len(names) > 3)
        return name, taken * (taken - 1) or 1


@frozen(eq=False)
class Slots(Space):
    """Each row's own candidates. No action need be on offer everywhere, or twice."""

    @property
    def taken(self) -> Array:
        return np.ones(self.log.k, dtype=bool)

    def constant(self, values: Callable[[], Array]) -> Constant:
        # A child stream, so as not to repeat the draws of a log that was simulated with seed 0.
        slots = np.random.default_rng(0).spawn(8)[-1].integers(self.log.options)
        return Constant(Decisions.certain(slots), "a random candidate", 1)


@frozen(eq=False)
class Cells(Space):
    """A range of numbers, cut so finely that a reward model may be constant on each cell.

    The importance weights are those of the exact windows, so the cutting adds no bias.
    """

    numbers: ContinuousAction

    @classmethod
    def of(cls, log: ContinuousAction, bandwidth: Any) -> Cells:
        extent = log.high - log.low
        bandwidth = USUAL_BANDWIDTH * extent if bandwidth is None else bandwidth
        if not (is_finite(bandwidth) and bandwidth > 0):
            raise InputError(f"bandwidth must be a number above 0, not {bandwidth!r}")
        cells = int(np.clip(_CELLS_A_BANDWIDTH * extent / bandwidth, 16, _MOST_CELLS))
        among = Binning(cells, bumps=True).encode(log, 0)
        return cls(among, evolve(log, bandwidth=float(bandwidth)))

    @property
    def bandwidth(self) -> float:
        return self.numbers.bandwidth

    @property
    def taken(self) -> Array:
        cell = np.arange(self.log.k)
        return np.asarray((self.log.action.min() <= cell) & (cell <= self.log.action.max()))

    def decisions(self, answers: Array) -> Decisions:
        chance = self.numbers.weights(answers) * self.log.propensity
        return evolve(self._windows(answers), of_logged=chance)

    def _windows(self, answers: Array) -> Decisions:
        low, k = self.numbers.low, self.log.k
        start, end = (
            (e - low) * (k / (self.numbers.high - low)) for e in self.numbers.window(answers)
        )
        cell = start.astype(np.intp)[:, None] + np.arange(int((end - start).max()) + 2)
        shared = np.minimum(end[:, None], cell + 1) - np.maximum(start[:, None], cell)
        row, at = np.nonzero((shared > 1e-9 * (end - start)[:, None]) & (cell < k))
        return Decisions(row, cell[row, at], shared[row, at] / (end - start)[row])

    def constant(self, values: Callable[[], Array]) -> Constant:
        log, value = self.numbers, values()
        centres = Grid(log.low, log.high, self.log.k).midpoints
        windows = self._windows(centres)
        value = np.where(np.isfinite(value), value, log.reward.min())
        best = centres[windows.by_row(windows.shares * value[windows.actions]).argmax()]
        return Constant(self.decisions(np.full(len(log), best)), f"{best:.4g}", self.log.k)


def space_of(log: Any, bandwidth: float | None = None) -> Space:
    if isinstance(log, ContinuousAction):
        return Cells.of(log, bandwidth)
    if bandwidth is not None:
        raise InputError("bandwidth is only for a continuous action, whose log has density=")
    return Slots(log) if isinstance(log, CandidateLabel) else Space(log)

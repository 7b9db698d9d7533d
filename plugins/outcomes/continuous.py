"""The outcomes of a log whose actions are numbers, with densities."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    Features,
    InputError,
    Predictor,
    Problem,
    Query,
    Reduction,
    tables_of,
)
from reductions.core.checks import is_finite, numbers
from reductions.data.outcomes import keys_of
from reductions.data.summaries import Drawn, Span, Sums, random_keys
from reductions.evaluation.decisions import Decisions
from reductions.evaluation.spaces import Space
from reductions.plugins.continuous import Binning, ContinuousAction, SmoothedOffsetTree, Smoothing
from reductions.plugins.outcomes.candidates import SharedActions, Slots
from reductions.plugins.outcomes.feedback import as_range, check_range, feedback
from reductions.plugins.outcomes.logs import ENOUGH_ROWS
from reductions.plugins.real_values import Grid

_USUAL_BANDWIDTH = 0.05
"""As a share of the range."""
_CELLS_A_BANDWIDTH = 4
_MOST_CELLS = 2000
_ROWS_SAMPLED = 2000


@frozen(eq=False, kw_only=True)
class NumericActions(SharedActions):
    """A log with densities. The setting ``actions`` gives the two ends of their range.

    Args:
        action_range: The least and the greatest action, which the first rows fix.
        is_stated: Whether the caller gave those.
        bandwidth: How far exploring and evaluation spread an action by default.
        densities: The span of those so far.
    """

    about, chance = "a continuous action", "density"
    chains = (
        "Binning ∘ CandidateRegression(weighted=True)",
        "Smoothing ∘ OffsetTree(offset='mean') ∘ Costing",
    )
    online_chain = "Binning ∘ CandidateRegression"
    has_scores = False

    action_range: tuple[float, float] = (0.0, 1.0)
    is_stated: bool = False
    bandwidth: float = 0.0
    densities: Span = Span()

    def example_log(self) -> tuple[Features, Array] | None:
        if "slots" in self.settings or not isinstance(ends := self.settings.get("actions"), tuple):
            return None
        return np.zeros((2, 1)), feedback([*ends], [0, 0], density=1 / (ends[1] - ends[0]))

    def summary(self, X: Features, y: Array) -> Sums:
        if len(tables_of(X)) > 1:
            raise InputError("an action is one of the candidates or has a density, but not both")
        stated = Span.of([y["low"], y["high"]]) if "low" in keys_of(y) else None
        drawn = Drawn.of(_ROWS_SAMPLED, random_keys(len(y), 0), y["action"])
        own = Sums(actions=Span.of(y["action"]), densities=Span.of(y["density"]))
        return super().summary(X, y) + own + Sums(stated=stated, drawn=drawn)

    def learned(self, summary: Sums, classes: Any = None) -> Self:
        learned = evolve(
            super().learned(summary, classes), densities=self.densities + summary["densities"]
        )
        if not self.rows:
            stated, span = self.settings.get("actions"), summary["stated"] or summary["actions"]
            if stated is None and not span.width:
                raise InputError(f"every action is {span.low:g}, so give their action_range=")
            low, high = (span.low, span.high) if stated is None else as_range(stated)
            is_stated, reach = (
                stated is not None or bool(summary["stated"]),
                _USUAL_BANDWIDTH * (high - low),
            )
            learned = evolve(
                learned, action_range=(low, high), is_stated=is_stated, bandwidth=reach
            )
        return learned

    def doubts_about(self, summary: Sums) -> Iterator[str]:
        if summary["rows"] < ENOUGH_ROWS:
            return
        (low, high), span = self.action_range, summary["actions"].width
        # A constant density is at least one over the span: more, if rows draw from their own parts.
        if not self.densities.width and self.densities.low * span < 0.5:
            density = self.densities.low
            yield f"every density is {density:g}, too low for actions that span {span:.4g}"
        start, end = np.quantile(summary["drawn"].tables[0], [0.05, 0.95])
        if end - start < (high - low) / 5:
            yield (
                f"nine in ten actions are from {start:.4g} to {end:.4g}, but windows are spread "
                f"evenly from {low:.4g} to {high:.4g}, so they are coarse there; narrow the "
                "range, or learn the action's logarithm, whose density is the action times its own"
            )

    def places(self, labels: Array, X: Features, name: str) -> Array:
        return labels

    def problem(self, X: Features, y: Array, seed: int = 0) -> Problem:
        check_range(action := np.ascontiguousarray(y["action"]), self.action_range)
        ends: dict[str, Any] = dict(zip(("low", "high"), self.action_range, strict=True))
        return self.kind.from_sample(X, action=action, k=1, **ends, **self.columns(y))

    def trained(self, predictor: Predictor) -> Self:
        link = getattr(predictor, "reduction", None)
        is_smoothed = isinstance(link, Smoothing | SmoothedOffsetTree)
        return evolve(self, bandwidth=link.reach) if link and is_smoothed else self

    def judged(self, predictor: Any, X: Features, y: Any) -> Problem:
        problem: Any = self.problem(X, y)
        return evolve(problem, bandwidth=self.bandwidth)  # type: ignore[no-any-return]

    def as_candidates(self, log: Any, seed: int) -> tuple[Reduction[Any, Any], ...]:
        return (Binning(bumps=True).settle(log, seed),)

    def scores(self, predictor: Predictor, query: Query) -> Array:
        return self.require_choices("a score for each action")

    def _draw(
        self,
        predictor: Predictor,
        query: Query,
        rng: np.random.Generator,
        epsilon: float,
        explorer: Any,
        bandwidth: float | None,
    ) -> tuple[Array, Array]:
        """A number from each answer's window or, by chance ``epsilon``, from anywhere."""
        if explorer is not None:
            self.require_choices("an explorer")
        reach, centre = _checked(bandwidth, self.bandwidth), self.answers(predictor, query)
        (low, high), (explores, place) = self.action_range, rng.random((2, len(centre)))
        start, end = (centre - reach).clip(low), (centre + reach).clip(max=high)
        action = np.where(
            explores < epsilon, low + (high - low) * place, start + (end - start) * place
        )
        inside = (start <= action) & (action <= end)
        return action, epsilon / (high - low) + (1 - epsilon) * inside / (end - start)

    def bandwidth_for(self, is_shared: bool) -> float:
        return _USUAL_BANDWIDTH * float(np.ptp(self.action_range)) if is_shared else self.bandwidth

    def taken_by(self, given: Any, name: str) -> Sums:
        return Sums(actions=Span.of(numbers(given, f"the {name}'s action")))

    def including(self, taken: Sums) -> Self:
        span = Span(*self.action_range) + taken["actions"]
        return self if self.is_stated else evolve(self, action_range=(span.low, span.high))

    def decisions(self, given: Any, name: str, X: Features, y: Array) -> Array:
        if (answers := numbers(given, what := f"the {name}'s action")).ndim != 1:
            raise InputError(f"a {name} for a continuous action gives one number a row")
        check_range(answers, self.action_range, what)
        return answers

    def reward_table(self, given: Any, log: Any) -> Array:
        raise InputError("for a continuous action, reward_model is a learner or a number")

    def space(self, log: Any, bandwidth: float | None = None) -> Space:
        extent = log.high - log.low
        reach = _checked(bandwidth, _USUAL_BANDWIDTH * extent)
        cells = int(np.clip(_CELLS_A_BANDWIDTH * extent / reach, 16, _MOST_CELLS))
        return Cells(Binning(cells, bumps=True).encode(log, 0), evolve(log, bandwidth=reach))

    def action_named(self, text: str) -> Any:
        try:
            return float(text)
        except ValueError:
            return None

    def actions_in(self, data: Any, column: str) -> Array:
        return np.asarray(data.numbers(column))

    def describe(self) -> dict[str, str]:
        return {"actions": "numbers from {:g} to {:g}".format(*self.action_range)}


def _checked(bandwidth: Any, usual: float) -> float:
    if bandwidth is not None and not (is_finite(bandwidth) and bandwidth > 0):
        raise InputError(f"bandwidth must be a number above 0, not {bandwidth!r}")
    return usual if bandwidth is None else float(bandwidth)


@frozen(eq=False)
class Cells(Slots):
    """A range of numbers, cut so finely that a reward model may be constant on each cell.

    The importance weights are those of the exact windows, so the cutting adds no bias.
    """

    has_same_actions = True

    numbers: ContinuousAction

    @property
    def bandwidth(self) -> float:
        return self.numbers.bandwidth

    @staticmethod
    def covered(is_logged: Array) -> Array:
        return np.asarray((is_logged.cumsum() > 0) & (is_logged[::-1].cumsum() > 0)[::-1])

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

    def constant(self, value: Array, is_common: Array, keys: Array) -> tuple[Decisions, str, int]:
        centres = Grid(self.numbers.low, self.numbers.high, self.log.k).midpoints
        windows, value = self._windows(centres), value.clip(min=value[np.isfinite(value)].min())
        best = centres[windows.by_row(windows.shares * value[windows.actions]).argmax()]
        return self.decisions(np.full(len(self.log), best)), f"{best:.4g}", self.log.k

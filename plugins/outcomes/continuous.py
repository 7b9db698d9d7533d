"""The outcomes of a log whose actions are numbers, with densities."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    Chain,
    Features,
    InputError,
    Oracle,
    PartialLabel,
    Predictor,
    Problem,
    Query,
    Reduction,
    RowError,
    tables_of,
)
from reductions.core.checks import is_finite, numbers
from reductions.data.masks import is_all
from reductions.data.menus import Menu, unit_costs
from reductions.data.outcomes import keys_of
from reductions.data.summaries import Drawn, Span, Sums, random_keys
from reductions.evaluation.decisions import Decisions
from reductions.evaluation.spaces import Space
from reductions.plugins.continuous import Binning, ContinuousAction, SmoothedOffsetTree, Smoothing
from reductions.plugins.continuous.kind import LimitedQuery, limits_of, within_limits
from reductions.plugins.learners import Rules
from reductions.plugins.outcomes.actions import masked
from reductions.plugins.outcomes.candidates import SharedActions, Slots
from reductions.plugins.outcomes.feedback import as_limits, as_range, check_range, feedback
from reductions.plugins.outcomes.logs import ENOUGH_ROWS, range_in
from reductions.plugins.partial_label import Centering, DoublyRobust
from reductions.plugins.real_values import Grid

_USUAL_BANDWIDTH = 0.05
"""As a share of the range."""
_CELLS_A_BANDWIDTH = 4
_MOST_CELLS = 2000
_ROWS_SAMPLED = 2000
_BANDS, _WINDOWS_FOR_RULES = 5, 8
_STATED = "action_range= (--action-range)"
_LEAST_TOTAL = 0.75
"""A density integrates to 1, but one may be rounded, and a log does not reach the range's ends."""


@frozen(eq=False, kw_only=True)
class NumericActions(SharedActions):
    """A log with densities. The setting ``actions`` gives the two ends of their range.

    Args:
        action_range: The least and the greatest action, which the first rows fix.
        is_stated: Whether the caller gave those.
        bandwidth: How far exploring and evaluation spread an action by default.
        densities: The span of those so far.
        floors: The span of the least actions that rows stated.
        ceilings: Likewise of the greatest.
    """

    about, chance = "a continuous action", "density"
    chains = (
        "Binning ∘ CandidateRegression(weighted=True)",
        "Smoothing ∘ OffsetTree(offset='mean') ∘ Costing",
    )
    online_chain = "Binning ∘ CandidateRegression"
    mask_argument, mask_column = "action_range", "limits"
    has_scores = False

    action_range: tuple[float, float] = (0.0, 1.0)
    is_stated: bool = False
    bandwidth: float = 0.0
    densities: Span = Span()
    floors: Span = Span()
    ceilings: Span = Span()

    @property
    def is_masked(self) -> bool:
        """Whether rows had ranges of their own."""
        return self.floors.low < self.floors.high or self.ceilings.low < self.ceilings.high

    def example_log(self) -> tuple[Features, Array] | None:
        if "slots" in self.settings or not isinstance(ends := self.settings.get("actions"), tuple):
            return None
        return np.zeros((2, 1)), feedback([*ends], [0, 0], density=1 / (ends[1] - ends[0]))

    def restricted(self) -> Self:
        return evolve(self, floors=Span(*self.action_range))

    def summary(self, X: Features, y: Array) -> Sums:
        if len(tables_of(X)) > 1:
            raise InputError("an action is one of the candidates or has a density, but not both")
        low, high = (y["low"], y["high"]) if "low" in keys_of(y) else np.zeros((2, 0))
        return super().summary(X, y) + Sums(
            actions=Span.of(y["action"]),
            densities=Span.of(y["density"]),
            floors=Span.of(low),
            ceilings=Span.of(high),
            widths=Span.of(high - low),
            drawn=Drawn.of(_ROWS_SAMPLED, random_keys(len(y), 0), y["action"]),
        )

    def learned(self, summary: Sums, classes: Any = None) -> Self:
        spans = {n: getattr(self, n) + summary[n] for n in ("densities", "floors", "ceilings")}
        learned = evolve(super().learned(summary, classes), **spans)
        learned = learned if self.rows else learned._with_range(summary["actions"])
        learned._require_room(min(summary["widths"].low, np.ptp(learned.action_range)))
        return learned

    def _with_range(self, actions: Span) -> Self:
        """That of the setting, or else all that the rows allow, as far as they state it."""
        ends = np.array([self.floors.low, self.ceilings.high])
        if (stated := self.settings.get("actions")) is not None:
            ends = np.array(as_range(stated))
        low, high = np.where(np.isfinite(ends), ends, [actions.low, actions.high]).tolist()
        if low == high:
            raise InputError(f"every action is {low:g}, so give their action_range=")
        is_stated, reach = bool(np.isfinite(ends).all()), _USUAL_BANDWIDTH * (high - low)
        return evolve(self, action_range=(low, high), is_stated=is_stated, bandwidth=reach)

    def _require_room(self, width: float) -> None:
        """One density is at least one over the range: more, if rows draw from parts of it."""
        density = self.densities.low
        if self.rows >= ENOUGH_ROWS and not self.densities.width and density * width < _LEAST_TOTAL:
            raise InputError(
                f"every density is {density:g}, too low for a range of {width:.4g}, where uniform "
                f"draws have 1/{width:.4g}; give the density that each logged action really had, "
                "as density= (--density)"
            )

    def doubts_about(self, summary: Sums) -> Iterator[str]:
        if summary["rows"] < ENOUGH_ROWS:
            return
        low, high = self.action_range
        start, end = np.quantile(summary["drawn"].tables[0], [0.05, 0.95])
        if end - start < (high - low) / 5:
            yield (
                f"nine in ten actions are from {start:.4g} to {end:.4g}, but windows are spread "
                f"evenly from {low:.4g} to {high:.4g}, so they are coarse there; narrow the "
                "range, or learn the action's logarithm, whose density is the action times its own"
            )

    def places(self, labels: Array, X: Features, name: str) -> Array:
        return labels

    def chain_for(self, chain: Reduction[Any, Any], learner: Oracle, is_default: bool) -> Any:
        if is_default and isinstance(learner, Rules):
            return Smoothing(_WINDOWS_FOR_RULES) @ Centering() @ DoublyRobust()
        first, *others = chain.links
        if self.is_masked and others and first.target_for(self.kind) is PartialLabel:
            return first @ masked(Chain(others), PartialLabel)
        return chain

    def mask(self, y: Array) -> Array | None:
        return np.column_stack([y["low"], y["high"]]) if "low" in keys_of(y) else None

    def aligned(self, mask: Array, labels: Array) -> Array:
        return mask

    def problem(self, X: Features, y: Array, seed: int = 0) -> Problem:
        action, (low, high), limits = np.ascontiguousarray(y["action"]), self.action_range, None
        for row in np.flatnonzero((action < low) | (high < action))[:1]:
            way = "actions= (--set actions=LOW,HIGH)" if self.is_masked else _STATED
            cause = f"the action is {action[row]:g}, but the actions run from {low:g} to {high:g}"
            raise RowError(f"{cause}; {way} widens that, from the first rows on", int(row))
        if self.is_masked:  # Every batch of such a log has limits, so that they all add up.
            limits = np.tile([low, high], (len(y), 1)) if (own := self.mask(y)) is None else own
            # A row whose range only touches the whole one still needs a window of some width.
            least = 1e-6 * (high - low)
            limits = limits.clip([low, low + least], [high - least, high])
        columns = self.columns(y)
        columns.update(action=action, low=low, high=high, limits=limits)
        return self.kind.from_sample(X, k=1, **columns)

    def trained(self, predictor: Predictor) -> Self:
        link = getattr(predictor, "reduction", None)
        is_smoothed = isinstance(link, Smoothing | SmoothedOffsetTree)
        return evolve(self, bandwidth=link.reach) if link and is_smoothed else self

    def judged(self, predictor: Any, X: Features, y: Any) -> Problem:
        problem: Any = self.problem(X, y)
        return evolve(problem, bandwidth=self.bandwidth)  # type: ignore[no-any-return]

    def as_candidates(self, log: Any, seed: int) -> tuple[Reduction[Any, Any], ...]:
        return (Binning(bumps=True).settle(log, seed),)

    @property
    def maskable(self) -> Array:
        raise InputError(
            "--allowed is not for a continuous action, unless it is 'all'. Give its --action-range."
        )

    def query(self, X: Features, allowed: Any = None) -> Query:
        query = Query.of(X)
        if allowed is None and self.is_masked:
            raise InputError(
                "the policy learned from rows with ranges of their own, so say what these allow "
                'with allowed=(low, high) (--action-range), or give allowed="all" (--allowed all)'
            )
        if allowed is None or is_all(allowed):
            return query
        limits = as_limits(allowed, len(query), "for a continuous action, allowed")
        return LimitedQuery(X, query.rows, query.task, limits=limits)

    def allowed_by(self, query: Query) -> Array | None:
        return limits_of(query)

    def answers(self, predictor: Predictor, query: Query) -> Array:
        return within_limits(predictor.predict(query), query)  # A plugin's link may ignore them.

    def menu(self, predictor: Any, query: Query, costs: Any) -> Menu:
        """The centres of the policy's windows."""
        if not hasattr(link := predictor.reduction, "window_scores"):
            raise InputError(f"a budget needs a reward for each window, which {link} does not give")
        rewards = link.window_scores(predictor.answers(query))
        actions = within_limits(np.broadcast_to(link.centres, rewards.shape), query)
        return Menu.of_selection(rewards, unit_costs(costs, len(query)) * actions, actions)

    def grouped_answers(self, predictions: Array, what: str) -> Array:
        """Equal bands of the range."""
        edges = np.linspace(*self.action_range, _BANDS + 1)
        shown = edges.round(2 - int(np.floor(np.log10(edges[1] - edges[0])))) + 0.0
        names = np.array([f"{start:.12g} to {end:.12g}" for start, end in pairwise(shown)])
        return names[edges[1:-1].searchsorted(predictions, "right")]

    def no_predictions(self) -> Array:
        return np.zeros(0)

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
        if (limits := limits_of(query)) is not None:
            low, high = limits.clip(low, high).T
            for row in np.flatnonzero(low == high)[:1]:
                cause = "its range has no room to explore within the policy's, {:g} to {:g}"
                raise RowError(cause.format(*self.action_range), int(row))
        start, end = (centre - reach).clip(low), (centre + reach).clip(max=high)
        action = np.where(
            explores < epsilon, low + (high - low) * place, start + (end - start) * place
        )
        inside = (start <= action) & (action <= end)
        return action, epsilon / (high - low) + (1 - epsilon) * inside / (end - start)

    def offering(self, label: Array, query: Query) -> tuple[Array, Array]:
        if label.dtype.kind != "f":  # A band is no single action.
            return super().offering(label, query)
        answers = label.repeat(len(query))
        return answers, within_limits(answers, query) == answers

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
        check_range(
            answers, (y["low"], y["high"]) if "low" in keys_of(y) else self.action_range, what
        )
        return answers

    def reward_table(self, given: Any, log: Any) -> Array:
        raise InputError("for a continuous action, reward_model is a learner or a number")

    def space(self, log: Any, bandwidth: float | None = None) -> Space:
        extent = log.high - log.low
        reach = _checked(bandwidth, _USUAL_BANDWIDTH * extent)
        cells = int(np.clip(_CELLS_A_BANDWIDTH * extent / reach, 16, _MOST_CELLS))
        among_cells = Binning(cells, bumps=True).encode(evolve(log, limits=None), 0)
        return Cells(among_cells, evolve(log, bandwidth=reach))

    def allowed_columns(self, options: Mapping[str, Any]) -> list[str]:
        return [end for end in options.get("action_range", ()) if isinstance(end, str)]

    def allowed_in(self, data: Any, options: Mapping[str, Any]) -> Any:
        if "action_range" not in options:
            return None
        with data.located():
            return as_limits(range_in(data, options), len(data), "--action-range")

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

    def options(self, taken: Array) -> Array:
        if (limits := self.numbers.limits) is None:
            return super().options(taken)
        share = np.ptp(limits, axis=1) / (self.numbers.high - self.numbers.low)
        return np.asarray((share * self.log.k).clip(1, max(taken.sum(), 1)))

    def decisions(self, answers: Array) -> Decisions:
        chance = self.numbers.weights(answers) * self.log.propensity
        return evolve(self._windows(self.numbers, answers), of_logged=chance)

    def _windows(self, log: ContinuousAction, answers: Array) -> Decisions:
        k = self.log.k
        start, end = ((e - log.low) * (k / (log.high - log.low)) for e in log.window(answers))
        cell = start.astype(np.intp)[:, None] + np.arange(int((end - start).max()) + 2)
        shared = np.minimum(end[:, None], cell + 1) - np.maximum(start[:, None], cell)
        row, at = np.nonzero((shared > 1e-9 * (end - start)[:, None]) & (cell < k))
        return Decisions(row, cell[row, at], shared[row, at] / (end - start)[row])

    def constant(self, value: Array, is_common: Array, keys: Array) -> tuple[Decisions, str, int]:
        centres = Grid(self.numbers.low, self.numbers.high, self.log.k).midpoints
        windows = self._windows(evolve(self.numbers, limits=None), centres)
        value = value.clip(min=value[np.isfinite(value)].min())
        best = centres[windows.by_row(windows.shares * value[windows.actions]).argmax()]
        name = f"{best:.4g}" + " or the nearest allowed" * (self.numbers.limits is not None)
        return self.decisions(np.full(len(self.log), best)), name, self.log.k

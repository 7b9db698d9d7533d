"""A continuous action as a choice among windows."""

from abc import abstractmethod
from functools import partial
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from attrs import evolve, field, frozen, validators

from reductions import core
from reductions.core import Answers, Array, Bound, M, R, Reduction, checks, settled, symbol
from reductions.plugins.continuous.kind import ContinuousAction, limits_of, within_limits
from reductions.plugins.costs import FilterTree
from reductions.plugins.partial_label import offsets
from reductions.plugins.real_values import Grid

T = TypeVar("T", bound=core.Problem)

_USUAL_SHARE = 0.1
_power_of_two = checks.argument("a power of two", lambda n: not n & (n - 1))
_positive = validators.optional(checks.argument("above 0", lambda h: checks.is_finite(h) and h > 0))


@frozen
class Windowing(Reduction[ContinuousAction, T]):
    """The base of reductions that choose one of a few windows, and answer with its centre."""

    centres: Any = settled()
    reach: float = settled(0.0)
    """The bandwidth, once the range is known."""
    logged: tuple[float, float] = settled((np.inf, -np.inf))
    """The least and the greatest action so far. Nothing is known of what lies beyond them."""
    is_near: Any = settled(False)
    """For each centre, whether it is the nearest to any action so far."""

    _competes_anywhere: ClassVar[bool] = False
    """Whether its regret is against the best window anywhere, and not only against its own."""

    @abstractmethod
    def _bandwidth(self, extent: float) -> float: ...

    @abstractmethod
    def _centres(self, problem: ContinuousAction) -> Array: ...

    @abstractmethod
    def _chosen(self, answers: Answers) -> Array:
        """The number of each row's best window."""

    @abstractmethod
    def _scores(self, answers: Answers) -> Array:
        """Those of all the windows."""

    def decode(self, answers: Answers) -> Array:
        window = self._chosen(answers)
        if (is_barred := ~self._open(answers.query)[np.arange(len(window)), window]).any():
            window[is_barred] = self.window_scores(answers.take(is_barred)).argmax(axis=1)
        return within_limits(self.centres[window], answers.query)

    def window_scores(self, answers: Answers) -> Array:
        """A score for each row of ``answers`` and each centre, or −∞ if it cannot be chosen."""
        return np.where(self._open(answers.query), self._scores(answers), -np.inf)

    def _open(self, query: core.Query) -> Array:
        """Whether each row can take each centre: one that was tried, and is near its own range."""
        if (limits := limits_of(query)) is None:
            return np.broadcast_to(self._tried, (len(query), len(self.centres)))
        is_open = self._tried & reachable(self.centres, limits)
        return np.where(is_open.any(axis=1, keepdims=True), is_open, self._tried)

    def accept(self, problem: core.Problem) -> ContinuousAction:
        log = super().accept(problem)
        log = evolve(log, bandwidth=self._bandwidth(log.high - log.low))
        return log if self._competes_anywhere else evolve(log, centres=tuple(self._centres(log)))

    def settle(self, problem: ContinuousAction, seed: int) -> Self:
        link = evolve(self, centres=self._centres(problem), reach=problem.bandwidth)
        return link.resettle(problem, seed)

    def resettle(self, problem: ContinuousAction, seed: int) -> Self:
        least = (problem.action - problem.spread).min(initial=self.logged[0])
        greatest = (problem.action + problem.spread).max(initial=self.logged[1])
        first, last = (_nearest(self.centres, problem.action + s * problem.spread) for s in (-1, 1))
        count = partial(np.bincount, minlength=len(self.centres) + 1)
        is_near = self.is_near | (np.cumsum(count(first) - count(last + 1))[:-1] > 0)
        return evolve(self, logged=(float(least), float(greatest)), is_near=is_near)

    def summarise(self, problem: ContinuousAction) -> Any:
        # Of the rows that are nearest to each centre, those with the least and greatest action.
        order = problem.action.argsort()
        nearest = _nearest(self._centres(problem), problem.action[order])
        is_end = np.diff(nearest, prepend=-1, append=-1) != 0
        return problem.take(order[is_end[1:] | is_end[:-1]]).without_features()

    @property
    def _tried(self) -> Array:
        """For each centre, whether the log covers it. If it covers none, the nearest counts."""
        beyond = np.maximum(self.logged[0] - self.centres, self.centres - self.logged[1]).clip(0)
        beyond = np.where(self.is_near, beyond, np.inf)
        return np.asarray(beyond <= beyond.min())


def _bandwidth_symbol(problem: ContinuousAction) -> core.Term:
    share = problem.bandwidth / (problem.high - problem.low)
    return symbol("h", share, "the bandwidth, as a share of the range")


def _nearest(centres: Array, actions: Array) -> Array:
    return np.asarray(np.searchsorted((centres[1:] + centres[:-1]) / 2, actions, "right"))


def nearest_to_ends(centres: Array, limits: Array) -> tuple[Array, Array]:
    """The first and the last centre that is the nearest to some part of each row's range."""
    slack = 1e-9 * (centres[1] - centres[0])
    first, last = _nearest(centres, limits[:, 0] + slack), _nearest(centres, limits[:, 1] - slack)
    return first, np.maximum(first, last)


def reachable(centres: Array, limits: Array) -> Array:
    """For each row and centre, whether it is one of those, or between them."""
    (first, last), number = nearest_to_ends(centres, limits), np.arange(len(centres))
    return np.asarray((first[:, None] <= number) & (number <= last[:, None]))


def window_names(centres: Array) -> core.Names:
    return core.Names(len(centres), lambda i: f"{centres[i]:.4g}")


def among_windows(problem: ContinuousAction, centres: Array) -> core.PartialLabel:
    """The log in which a row took one of the windows that hold its action, drawn at random."""
    checks.size(len(problem) * len(centres), f"{len(centres):,} windows")
    within, (start, end) = problem.within(centres[None]), problem.window(centres[None])
    allowed = None if problem.limits is None else reachable(centres, problem.limits)
    row, window = np.nonzero(within := within if allowed is None else within * allowed)
    log, count = problem.take(row), within.sum(axis=1)[row]
    return log.recast(
        core.PartialLabel,
        k=len(centres),
        names=window_names(centres),
        mass=log.mass * within[row, window] / count,
        action=window,
        reward=log.reward,
        propensity=np.broadcast_to(end - start, within.shape)[row, window] * log.propensity / count,
        allowed=None if allowed is None else allowed[row],
        group=log.group,
        time=log.time,
    )


@frozen
class Smoothing(Windowing[core.PartialLabel]):
    """Turns a continuous action into a choice among windows, for any chain for logs.

    A logged row counts for each window that holds its action, which makes every window's estimated
    reward unbiased. The answer is the centre of the chosen window.

    For rewards in [0, 1], ``reg ≤ r + 1/(2Kh)`` against the best window anywhere, where ``h`` is
    the bandwidth as a share of the range. The bound is derived here.

    Args:
        windows: ``K``. Their centres are the midpoints of equal steps across the range.
        bandwidth: Half a window's width, in the action's own units. By default, a tenth of the
            range. A wider one needs fewer rows, but blurs a sharp optimum.

    Examples:
        >>> import reductions as rd
        >>> dose = np.linspace(0, 8, 400)
        >>> y = rd.feedback(dose, reward=-abs(dose - 3), density=1 / 8)
        >>> policy = rd.PolicyLearner(Smoothing(4, bandwidth=1) @ rd.PartialRegression(), "ridge")
        >>> policy.fit(np.zeros((400, 1)), y).predict([[0]]).tolist()
        [3.0]
    """

    kinds: ClassVar[dict[Any, Any]] = {ContinuousAction: core.PartialLabel}
    _competes_anywhere = True

    windows: int = field(default=16, validator=checks.several)
    bandwidth: float | None = field(default=None, validator=_positive)

    def _bandwidth(self, extent: float) -> float:
        least = extent / (2 * self.windows)
        if (self.bandwidth or least) < least * (1 - 1e-12):
            raise core.InputError(
                f"{self} leaves gaps between its windows on a range of {extent:g}; use more "
                f"windows, or a bandwidth of at least {least:g}"
            )
        return self.bandwidth or max(_USUAL_SHARE * extent, least)

    def _centres(self, problem: ContinuousAction) -> Array:
        return Grid(problem.low, problem.high, self.windows).midpoints

    def encode(self, problem: ContinuousAction, seed: int) -> core.PartialLabel:
        return among_windows(problem, self._centres(problem))

    def _query(self, answers: Answers) -> core.Query:
        query, limits = answers.query, limits_of(answers.query)
        allowed = None if limits is None else reachable(self.centres, limits)
        return core.Query(query.X, query.rows, query.task, allowed)

    def _chosen(self, answers: Answers) -> Array:
        return answers.solutions[0].predictor.predict(self._query(answers))

    def _scores(self, answers: Answers) -> Array:
        return answers.solutions[0].predictor.scores(self._query(answers))

    def bound(self, problem: ContinuousAction) -> Bound:
        K, h = symbol("K", self.windows, "the number of windows"), _bandwidth_symbol(problem)
        extent = problem.reward.max(initial=1) - problem.reward.min(initial=0)
        return Bound(
            regret=R + core.unless_one("Δ", extent, "the range of the rewards") * M / (2 * K * h),
            conditions="the density is positive on the whole range",
            source="a window's mean reward has a slope of at most 1/h; derived here",
        )


@frozen
class SmoothedOffsetTree(Windowing[core.WeightedBinary], offsets.HasOffset):
    """A tree of weighted classifiers over windows of a continuous action.

    It is ``Smoothing ∘ OffsetTree``, except that a row in both of two rival windows sits that match
    out. Neighbours overlap so much that the constant grows only with the tree's depth: for rewards
    in [0, 1] and offset ½, ``reg ≤ min(K−1, (2·log₂K − 1)/(4h))·r`` against its best window.
    Vowpal Wabbit calls such a tree CATS. The constant is derived here.

    Args:
        windows: ``K``, a power of two. They are evenly spaced, and lie wholly within the range.
        bandwidth: Half a window's width, in the action's own units. By default, a tenth of the
            range.
        offset: The reward that votes for neither side: a number, or ``"mean"``.
    """

    kinds: ClassVar[dict[Any, Any]] = {ContinuousAction: core.WeightedBinary}

    windows: int = field(default=16, validator=[checks.several, _power_of_two])
    bandwidth: float | None = field(default=None, validator=_positive)
    offset: float | str = field(default=0.5, validator=offsets.valid_offset)

    def _bandwidth(self, extent: float) -> float:
        if (self.bandwidth or 0) >= extent / 2:
            raise core.InputError(f"{self} has windows as wide as the whole range, {extent:g}")
        return self.bandwidth or _USUAL_SHARE * extent

    def _centres(self, problem: ContinuousAction) -> Array:
        h = problem.bandwidth
        return np.linspace(problem.low + h, problem.high - h, self.windows)

    def settle(self, problem: ContinuousAction, seed: int) -> Any:
        return offsets.HasOffset.settle(super().settle(problem, seed), problem, seed)

    def summarise(self, problem: ContinuousAction) -> Any:
        return self._with_totals(super().summarise(problem), problem)

    def train(self, problem: ContinuousAction, oracle: core.Oracle, seed: int) -> core.Decoded:
        checks.size(2 * len(problem) * self.windows, str(self))
        costs = (float(self.offset) - problem.reward)[:, None] * problem.weights(self.centres[None])
        names = window_names(self.centres)
        table = problem.recast(core.CostSensitive, k=self.windows, names=names, costs=costs)
        return core.Decoded(self, problem.k, FilterTree().train(table, oracle, seed).solutions)

    def _chosen(self, answers: Answers) -> Array:
        return FilterTree().decode(evolve(answers, k=self.windows))

    def _scores(self, answers: Answers) -> Array:
        return FilterTree().scores(evolve(answers, k=self.windows))

    def bound(self, problem: ContinuousAction) -> Bound:
        h, K = _bandwidth_symbol(problem), self.windows
        nodes = symbol("(K−1)", K - 1, "one less than the number of windows")
        levels = symbol("(2·log₂K−1)", 2 * np.log2(K) - 1, "from the depth of the tree")
        return Bound(
            regret=R,
            mass=core.minimum(nodes, levels / (4 * h)) * self._node_weight(problem),
            conditions=("regret is against the best of its windows", *offsets.CONDITIONS[1:]),
            source="the Filter Tree's argument, weighing only where windows differ; derived here",
        )

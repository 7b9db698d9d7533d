"""Lets a chain that learns online take in a class or an action that it has not met.

More choices mean other subproblems. Those that are the same as before keep what they learned.
The rest should have had the earlier rows too, so they get stand-ins with the same moments.
Those serve only a linear learner fully, so one that keeps rows anyway gets a sample of the rows.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import reduce
from operator import matmul
from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    BestOracle,
    ChainError,
    IncrementalOracle,
    InverseReduction,
    Oracle,
    Predictor,
    Problem,
    dense,
    divide,
    gather,
    groups,
    sum_by,
    tables_of,
)
from reductions.core.incremental import Link, opened, resettled
from reductions.core.inverse import Unchanged
from reductions.core.replay import Replay, joined, leaves
from reductions.core.trace import Trace
from reductions.data.outcomes import Outcomes
from reductions.data.summaries import stacked

_MOST_MOMENTS = 1 << 19
_MOST_ROWS = 20_000
"""Of a batch that the moments are taken from, and of the stand-ins."""
_MOST_SAMPLED = 5000
_SIGNS = 3


@frozen(eq=False)
class History:
    """The size, mean and scatter of features and reward, for each choice and sign of the reward."""

    group: Array
    """Ascending. It is ``3 × choice`` plus 0, 1 or 2."""
    totals: Array
    """Each group's rows, mass, and mass over propensity."""
    mean: Array
    scatter: Array
    sample: Array | None = None
    """For a learner that ``keeps_rows``: rows of group, mass, propensity, reward and features."""

    @classmethod
    def of(cls, outcomes: Outcomes, problem: Any, seed: int, learner: Oracle) -> History | None:
        """``None`` if the features are too many or no numbers, or the kind has no such groups."""
        X, table = problem.X, problem
        if getattr(getattr(X, "dtype", None), "kind", "O") not in "biuf" or X.ndim != 2:
            return None
        if len(problem) > _MOST_ROWS:
            table = problem.take(
                np.random.default_rng(seed).integers(len(problem), size=_MOST_ROWS)
            )
        mass = table.mass * table.importance() if hasattr(table, "importance") else table.mass
        if not mass.all():
            table, mass = table.take(mass > 0), mass[mass > 0]
        if (grouped := outcomes.grouped(table)) is None:
            return None
        choice, reward, propensity = grouped
        if problem.k * (1 + reward.any()) * X.shape[1] ** 2 > _MOST_MOMENTS:
            return None
        members = dict(groups(group := _SIGNS * choice + 1 + np.sign(reward).astype(int)))
        inverse, width = mass / propensity, X.shape[1] + 1
        totals, mean = np.zeros((len(members), 3)), np.zeros((len(members), width))
        scatter = np.zeros((len(members), width, width))
        for g, own in enumerate(members.values()):
            values = np.column_stack([reward[own], dense(gather(X, table.rows[own]))])
            weight, first = mass[own], values[0].copy()
            totals[g] = len(own), weight.sum(), inverse[own].sum()
            values -= first  # Measuring from a row keeps a constant exact.
            values -= (shift := weight @ values / totals[g, 1])
            values *= np.sqrt(weight)[:, None]
            mean[g], scatter[g] = first + shift, values.T @ values
        sample = None
        if getattr(learner, "keeps_rows", False):
            features = dense(gather(X, table.rows))
            sample = _thinned(np.column_stack([group, mass, propensity, reward, features]))
        whole = cls(np.fromiter(members, np.intp), totals, mean, scatter, sample)
        return whole if len(problem) <= _MOST_ROWS else whole.faded(len(problem) / _MOST_ROWS)

    def without_rows(self) -> History:
        """The moments of one or two rows would give those away, so they take those of the rest."""
        if not (is_few := self.totals[:, 0] <= 2).any():
            return self
        mass = self.totals[:, 1] * ~is_few
        mean = np.where(is_few[:, None], divide(mass @ self.mean, mass.sum()), self.mean)
        mean[:, 0] = self.mean[:, 0]  # The reward.
        return evolve(self, mean=mean, scatter=self.scatter * ~is_few[:, None, None])

    def faded(self, keep: float) -> History:
        if (sample := self.sample) is not None:
            sample = np.column_stack([sample[:, 0], keep * sample[:, 1], sample[:, 2:]])
        return evolve(self, totals=keep * self.totals, scatter=keep * self.scatter, sample=sample)

    def counts(self, k: int) -> Array:
        """How many rows each of ``k`` choices has had."""
        return np.bincount(self.group // _SIGNS, self.totals[:, 0], k)

    def renumbered(self, places: Array) -> History:
        group, sample = _SIGNS * places[self.group // _SIGNS] + self.group % _SIGNS, self.sample
        if sample is not None:
            sample = np.column_stack([group[self.group.searchsorted(sample[:, 0])], sample[:, 1:]])
        return evolve(self, group=group, sample=sample)

    def __add__(self, other: History) -> History:
        group, width = np.union1d(self.group, other.group), other.mean.shape[1]
        a, b = self._laid_out(group, width), other._laid_out(group, width)
        share = (b.totals[:, 1] / (a.totals[:, 1] + b.totals[:, 1]).clip(1e-300))[:, None]
        gap = b.mean - a.mean
        between = (a.totals[:, 1:2] * share * gap)[:, :, None] * gap[:, None, :]
        scatter, sample = a.scatter + b.scatter + between, None
        if a.sample is not None and b.sample is not None:
            sample = _thinned(np.vstack([a.sample, b.sample]))
        return History(group, a.totals + b.totals, a.mean + share * gap, scatter, sample)

    def _laid_out(self, group: Array, width: int) -> History:
        at, own, count = group.searchsorted(self.group), self.mean.shape[1], len(group)
        wider = History(
            group, np.zeros((count, 3)), np.zeros((count, width)), np.zeros((count, width, width))
        )
        wider.totals[at], wider.mean[at, :own] = self.totals, self.mean
        wider.scatter[at, :own, :own] = self.scatter
        sample = None if self.sample is None else np.pad(self.sample, [(0, 0), (0, width - own)])
        return evolve(wider, sample=sample)

    def stand_ins(self, outcomes: Outcomes, like: Problem, rng: Any = None) -> Any:
        """Rows with the same moments, and as many unless that is very many. See `_spread`."""
        history = self._laid_out(self.group, like.X.shape[1] + 1)
        if history.sample is not None:
            sample = history.sample[history.sample[:, 1] > 0]
            (group, mass, chance, reward), X = sample[:, :4].T, sample[:, 4:]
            return _rows(outcomes, like, X, group.astype(int) // _SIGNS, reward, chance, mass)
        (rows, mass, inverse), width = history.totals.T, history.mean.shape[1]
        counts = np.maximum(rows * min(1, _MOST_ROWS / rows.sum()), rows.clip(max=width + 1))
        counts = counts.round().astype(int).clip(1) * (mass > 0)
        parts = zip(counts, history.mean, history.scatter, mass, strict=True)
        values = np.concatenate(
            [mean + _spread(n, scatter / m, rng) for n, mean, scatter, m in parts if n]
        )
        g = np.repeat(np.arange(len(counts)), counts)
        chance = mass[g] / inverse[g]
        return _rows(
            outcomes,
            like,
            values[:, 1:],
            history.group[g] // _SIGNS,
            values[:, 0],
            chance,
            mass[g] / counts[g],
        )


def _thinned(sample: Array) -> Array:
    """While it is too large, each pair of rows in a large group becomes one, with both masses."""
    if len(sample) <= _MOST_SAMPLED:
        return sample
    parts = []
    for _, rows in (members := [*groups(sample[:, 0].astype(int))]):
        own = sample[rows]
        while len(own) > max(_MOST_SAMPLED // len(members), 2):
            own = own[np.argsort(-own[:, 1], kind="stable")]  # Like masses are paired.
            own, mass = own[::2], np.add.reduceat(own[:, 1], np.arange(0, len(own), 2))
            own[:, 1] = mass
        parts.append(own)
    return np.vstack(parts)


def _spread(count: int, covariance: Array, rng: np.random.Generator | None) -> Array:
    """Points with mean 0 and that covariance: normal draws by ``rng``, or else cosines."""
    scale = np.sqrt(covariance.diagonal())
    variances, axes = np.linalg.eigh(covariance / np.outer(scale, scale).clip(1e-300))
    used = min(count - 1, len(scale))
    factor = (axes * np.sqrt(variances.clip(0))).T[::-1][:used] * scale
    if rng:
        draws = np.column_stack([np.ones(count), rng.normal(size=(count, used))])
        return np.asarray(count**0.5 * np.linalg.qr(draws).Q[:, 1:] @ factor)
    angles = np.pi * np.outer(np.arange(count) + 0.5, np.arange(1, used + 1)) / count
    return np.asarray(2**0.5 * np.cos(angles) @ factor)


def _rows(
    outcomes: Outcomes,
    like: Any,
    X: Array,
    choice: Array,
    reward: Array,
    chance: Array,
    mass: Array,
) -> Any:
    """A problem of the same kind, in which each row has that class or logged action."""
    columns: dict[str, Any] = dict.fromkeys(like.columns)
    columns |= {"rows": np.arange(len(choice)), "task": 0 * choice, "mass": mass}
    return evolve(like, X=X, **columns | outcomes.columns_for(like, choice, reward, chance))


def grown(
    outcomes: Outcomes,
    chain: Link,
    learner: IncrementalOracle,
    fitted: Predictor | None,
    places: Array,
    history: History | None,
    problem: Problem,
    seed: int,
) -> Predictor:
    """Update a chain whose choice ``j`` has become choice ``places[j]`` of a larger ``problem``.

    ``history`` is in the new numbers, and ``seed`` is the one that the chain was first settled by.
    """
    _require_room(fitted, outcomes.noun, problem.k)
    sources = iter(
        _sources(outcomes, chain, fitted, places, problem, seed, has_history=history is not None)
    )
    earlier = 0
    if history is not None and history.totals.any():
        past = history.stand_ins(outcomes, problem)
        lacking: dict[str, Any] = dict.fromkeys(problem.columns.keys() - past.columns.keys())
        problem = evolve(problem, **lacking)  # Such as a log's groups.
        earlier, problem = len(past), joined(past, problem, stacked)

    def settle(link: Link, before: Link | None, problem: Problem, seed: int) -> Link:
        stays = before and (before.keeps_answers or getattr(link, "settles_once", False))
        return resettled(link, before if stays else None, problem, seed)

    def solve(before: Predictor | None, induced: Problem, seed: int) -> Predictor:
        source = next(sources, np.zeros(0))
        if before is None or len(source) != len(induced.tasks) or (source < 0).all():
            return learner.update(None, induced, seed)
        if earlier:
            induced = induced.flat()
            induced = induced.take((induced.rows >= earlier) | (source[induced.task] < 0))
        return learner.update(learner.with_tasks(before, source), induced, seed)

    before = iter([] if fitted is None else [fitted])
    return Replay(chain.links, learner, settle, solve, before).train(problem, seed)


def _require_room(fitted: Predictor | None, noun: str, k: int) -> None:
    """Refuse ``k`` choices if the link that decodes them was built for fewer."""
    while isinstance(fitted, Unchanged):
        fitted = fitted.solutions[0].predictor
    if isinstance(fitted, InverseReduction) and (built := fitted.reduction.only_k):
        raise ChainError(
            f"{fitted.reduction} was built for {built:,} {noun}, and cannot take {k - built:,} "
            "more; fit it anew, or name them all from the first rows on with classes= "
            "(--set classes=A,B,C)"
        )


def _sources(
    outcomes: Outcomes,
    chain: Link,
    fitted: Predictor | None,
    places: Array,
    like: Problem,
    seed: int,
    has_history: bool,
) -> list[Array]:
    """For each call of the oracle, the old task that each new one is, or −1.

    Two tasks are the same if they make the same of some trial rows that have only the old choices.
    """
    if fitted is None:
        return []
    k, rng = len(places), np.random.default_rng(0)
    choice, marks = np.tile(np.arange(k), 2), 1 + rng.random(2 * k)
    reward = (rng.random(2 * k) + (np.arange(2 * k) < k)) / 2

    # A link that only shifts the rows, as centring does, would leave nothing of so few.
    kind = type(like)
    links = [e for e in chain.links if not (e.keeps_answers and e.target_for(kind) is kind)]
    trained = opened(reduce(matmul, links) if links else chain)

    def prints(size: int, choice: Array) -> Iterator[list[str]]:
        sized = evolve(like, k=size, names=(), exact=True)
        trial = _rows(
            outcomes, sized, marks[:, None], choice, reward, 0 * marks + 1 / k, 0 * marks + 1
        )
        for call in Trace.of_training(trained, trial, BestOracle(), seed).stages[-1]:
            table = call.problem
            own = [c for name, c in table.columns.items() if name not in ("rows", "task", "mass")]
            value = np.pi + sum(
                dense(c).sum(axis=tuple(range(1, c.ndim))) * math.e**i for i, c in enumerate(own)
            )
            sums = sum_by(
                table.task, table.mass * marks[table.rows % (2 * k)] * value, len(table.tasks)
            )
            yield [f"{each:.10g}" for each in sums]

    old, sources, is_lacking = [*prints(k, choice)], [], False
    sizes = [count for _, count in leaves(fitted)]
    for call, new in enumerate(prints(like.k, places[choice])):
        is_known = call < len(old) and sizes[call : call + 1] == [len(old[call])]
        task_of = {mark: task for task, mark in enumerate(old[call])} if is_known else {}
        sources.append(
            np.array([task_of.get(mark, -1) if mark != "0" else -1 for mark in new], dtype=np.intp)
        )
        is_lacking |= any(mark != "0" and mark not in task_of for mark in new)
    if is_lacking and outcomes.needs_history and not has_history:
        raise ChainError(
            f"a new class or action gives {chain} subproblems that need the earlier rows, of which "
            "the model keeps too little; fit it anew, or name every choice from the first rows on "
            "with classes= (--set classes=A,B,C)"
        )
    return sources


def require_steady_columns(chain: Link, problem: Problem, has_grown: bool) -> None:
    """Columns that a link adds to the features must not move, under what was learned of them."""
    if len(tables_of(problem.X)) > 1 or problem.possible_answers(problem.k) is None:
        return
    first = problem.take(np.arange(min(len(problem), 1)))
    trial = evolve(first, X=np.array([[np.pi]]), rows=0 * first.rows, exact=True)
    trace = Trace.of_training(opened(chain), trial, BestOracle(), 0)
    for link, calls in zip(chain.links, trace.stages[1:], strict=True):
        for X in (call.problem.X for call in calls):
            if X.shape[1] > 1 and (has_grown or (X[:, -1] != np.pi).any()):
                raise ChainError(
                    f"{link} builds features of its own, so it cannot take new "
                    f"{'choices' if has_grown else 'features'} later; have them in the first batch"
                )

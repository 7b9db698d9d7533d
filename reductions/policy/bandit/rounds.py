"""How a bandit reads its caller's rounds, and makes them a problem of its kind."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    ChainError,
    Features,
    IncrementalOracle,
    InputError,
    Oracle,
    Predictor,
    Problem,
    as_incremental,
    tables_of,
    with_tables,
)
from reductions.core.arrays import choices_in
from reductions.core.checks import require
from reductions.core.incremental import Link, resettled
from reductions.core.reduction import kind_names
from reductions.core.replay import Replay
from reductions.data import Candidates
from reductions.data.features import as_pandas
from reductions.data.masks import as_mask, is_all
from reductions.data.summaries import Sums
from reductions.model.kinds import candidates_for
from reductions.model.updating import Untrained
from reductions.plugins.outcomes.logs import Logs
from reductions.policy.bandit.rows import LARGEST, Rows
from reductions.registry import chain as parse

_PLAIN_NUMBERS = float, int, np.bool_, np.integer, np.float32
_SORTED = 0.1
"""A log is sorted by reward if neighbours' rewards differ by this share of what random rows' do."""


class Round(NamedTuple):
    """One row of the kind's problem, with its features as the caller gave them."""

    tables: tuple[Rows, ...]
    """The context, and then any candidates in the order of their list."""
    action: Any
    reward: Any
    propensity: Any
    allowed: Array | None
    others: Mapping[str, Any] = {}
    """Any further columns, by name."""


@frozen(eq=False)
class Setup:
    """All that follows from a bandit's arguments.

    Attributes:
        outcomes: Those of its kind, after a made-up log that tries every action.
        example: The problem of that log.
        untrained: What it decides by at first. It scores all actions alike.
        chain: As it was given, or the default.
        links: Those of the chain, with what they need in order to heed masks.
        actions: Any that were listed.
        places: Their numbers.
        takes_one: Whether a round takes one action from a list: of those, or of its candidates.
        open_mask: That of a round which allows everything.
    """

    outcomes: Logs
    example: Any
    untrained: Predictor
    chain: Link
    links: tuple[Link, ...]
    learner: IncrementalOracle
    seed: int
    actions: tuple[Any, ...]
    places: Mapping[Any, int]
    takes_one: bool
    open_mask: Any

    @classmethod
    def of(
        cls,
        settings: Mapping[str, Any],
        chain: Link | None,
        estimator: Oracle,
        seed: int,
        log: tuple[Any, Any] | None = None,
    ) -> Setup:
        """See `outcomes_with_example` for the ``settings``, the ``chain`` and the ``log``."""
        outcomes, (X, y) = outcomes_with_example(settings, chain, log)
        example: Any = outcomes.problem(X, y)
        learner, default = as_incremental(estimator), default_chain(outcomes)
        untrained = Replay(default.links, learner, resettled, _knowing_nothing).train(example, 0)
        actions = settings["actions"] if isinstance(settings.get("actions"), list) else []
        restricted = outcomes.restricted()
        masks = getattr(restricted.problem(X[:1], y[:1]), outcomes.mask_column, None)
        return cls(
            outcomes=outcomes,
            example=example,
            untrained=untrained,
            chain=chain or default,
            links=restricted.chain_for(chain or default, learner, is_default=False).links,
            learner=learner,
            seed=seed,
            actions=tuple(actions),
            places={action: place for place, action in enumerate(actions)},
            takes_one=outcomes.has_scores and example.action.ndim == 1,
            open_mask=np.True_ if masks is None else masks[0],
        )

    def __str__(self) -> str:
        described = self.outcomes.describe()
        among = f"{len(self.actions):,} actions" if self.actions else described.get("actions")
        slots = f" in {described['slots']} slots" if "slots" in described else ""
        return f"{among or 'candidates'}{slots}"

    # Reading what the caller gives.

    def tables(self, X: Any) -> tuple[Rows, ...]:
        """The contexts in ``X``, and then any candidates that they are offered."""
        takes_candidates = type(self.example.X) is Candidates
        if type(X) is np.ndarray or not isinstance(X, Candidates):
            if takes_candidates:
                raise InputError("a bandit without actions= needs each round as an rd.Candidates")
            return (Rows.of(X),)
        if not takes_candidates:
            raise InputError("to choose among candidates, make the bandit without actions=")
        return Rows.of(X.contexts), Rows.of(X.trimmed().actions)

    def allowed_in_round(self, allowed: Any) -> Any:
        """What one round allows, in the form that a table of one row has."""
        if allowed is None or is_all(allowed):
            return allowed
        if getattr(allowed, "ndim", 1) == 2:
            # It is a table of one row already, or else has a line for each slot.
            return allowed if np.shape(allowed)[0] == 1 else np.asarray(allowed)[None]
        if not self.actions:  # The two ends of a range serve any number of rows.
            return allowed
        if isinstance(allowed, str) or not np.iterable(allowed):
            raise InputError(f"allowed must be a list of actions, not {allowed!r}")
        if not (isinstance(allowed, Mapping) or getattr(allowed, "dtype", "") == "bool"):
            allowed = [*allowed]
            if not allowed:
                raise InputError("no action is allowed")
            if flags := self._flags(allowed):
                return np.array([flags])
        return [allowed]

    def _flags(self, listed: list[Any]) -> list[bool] | None:
        """If these are distinct actions. In a table, the actions [0, 1] would pass for flags."""
        with suppress(TypeError):
            named = {each for each in listed if not isinstance(each, bool | np.bool_)}
            flags = [action in named for action in self.actions]
            if sum(flags) == len(listed):
                return flags
        return None

    def mask(self, allowed: Any) -> Array:
        """Which of the fixed actions one round allows."""
        if not self.actions:
            raise InputError("allowed= is for listed actions; of candidates, offer only those")
        table = self.allowed_in_round(allowed)
        is_read = isinstance(allowed, list | tuple | set) and isinstance(table, np.ndarray)
        return np.array((table if is_read else as_mask(table, 1, self.outcomes.classes))[0])

    def plain_round(
        self, x: Any, action: Any, reward: Any, propensity: Any, allowed: Any
    ) -> Round | None:
        """The round, if it plainly took one action from a list. `rounds` is much slower."""
        are_numbers = isinstance(reward, _PLAIN_NUMBERS) and isinstance(propensity, _PLAIN_NUMBERS)
        if not (self.takes_one and are_numbers):
            return None
        tables = self.tables(x)
        require_one_row(len(tables[0].values))
        try:
            place = self.places[action] if self.actions else x.offered[0].index(action)
            reward, mask = float(reward), None if allowed is None else self.mask(allowed)
        except (KeyError, ValueError, TypeError, OverflowError):
            return None
        if not (abs(reward) < LARGEST and 0 < propensity <= 1 and (mask is None or mask[place])):
            return None
        if not self.actions:
            tables = _tables_in_row(x.trimmed(), tables, 0)
        return Round(tables, place, reward, float(propensity), mask)

    def log_of_round(
        self, x: Any, action: Any, reward: Any, propensity: Any, allowed: Any, marginal: Any
    ) -> dict[str, Any]:
        """The ``y`` of a log that has just this round."""
        require_one_row(len(x if isinstance(x, Candidates) else Rows.of(x).values))
        if isinstance(reward, str):
            raise InputError(f"the reward is {reward!r}, but it must be a number")
        y = {"action": [action]}
        given = {"reward": reward, self.outcomes.chance: propensity, "marginal": marginal}
        for name, value in given.items():
            if value is not None or name != "marginal":
                y[name] = [[*value] if np.ndim(value) == 1 else value]
        if allowed is not None and not is_all(allowed):
            y[self.outcomes.mask_argument] = self.allowed_in_round(allowed)
        return y

    def rounds(self, X: Any, y: Any) -> Iterator[Round]:
        """Those of a log, as its kind reads and checks it, from the oldest on."""
        contexts, *offers = tables = self.tables(X)
        y = self.outcomes.read(y)
        if len(y) != len(contexts.values):
            raise InputError(f"X has {len(contexts.values)} rows, but y has {len(y)}")
        if not len(y):
            return
        if offers:
            X = X.trimmed()
        # A summary refuses what a model would, such as a column that repeats the reward.
        self.outcomes.summary(with_tables(X, [*map(as_pandas, tables_of(X))]), y)
        outcomes = self.outcomes if self.outcomes.mask(y) is None else self.outcomes.restricted()
        problem: Any = outcomes.problem(blank(X, tables), y)
        if getattr(problem, "estimated", False):
            raise InputError("a bandit cannot estimate propensities; give those that were logged")
        require(abs(problem.reward) < LARGEST, problem.reward, "the reward", "it is too large")
        columns = {n: c for n, c in problem.columns.items() if n not in ("rows", "task", "mass")}
        time = columns.pop("time", None)
        order = _order_without_times(problem.reward) if time is None else time.argsort(stable=True)
        for row in order.tolist():
            own = {name: column[row] for name, column in columns.items()}
            yield Round(
                tables=_tables_in_row(X, tables, row),
                action=own.pop("action"),
                reward=own.pop("reward"),
                propensity=own.pop("propensity", None),
                allowed=own.pop(outcomes.mask_column, None),
                others=own,
            )

    # Posing the problem.

    def problem(self, tables: Sequence[Features], rounds: Sequence[Round]) -> Any:
        """That of the ``rounds``, given their contexts and any candidates as numbers."""
        X: Features = tables[0]
        if len(tables) > 1:
            sizes = np.array([len(each.tables[1].values) for each in rounds])
            X = Candidates.from_flat(X, tables[1], sizes, np.arange(sizes.sum()))
        n, k = len(rounds), choices_in(X, self.example.k)
        _, action, reward, propensity, masks, others = zip(*rounds, strict=True)
        columns: dict[str, Any] = dict.fromkeys(self.example.columns)
        columns |= {"rows": np.arange(n), "task": np.zeros(n, dtype=np.intp), "mass": np.ones(n)}
        columns |= {"action": np.array(action), "reward": np.array(reward)}
        if all(each is not None for each in propensity):
            columns["propensity"] = np.array(propensity)
        if any(each is not None for each in masks):
            columns[self.outcomes.mask_column] = self._stacked(masks, columns["action"].shape, k)
        for name in others[0]:
            if all(name in each for each in others):
                columns[name] = np.array([each[name] for each in others])
        return evolve(self.example, X=X, k=k, **columns)

    def _stacked(self, masks: Sequence[Array | None], shape: tuple[int, ...], k: int) -> Array:
        """A round without a mask allows everything. One with a mask bars any action added since."""
        width = len(self.open_mask) if self.open_mask.ndim else k
        table = np.zeros((*shape, width), self.open_mask.dtype)
        for line, mask in zip(table, masks, strict=True):
            if mask is None:
                line[:] = self.open_mask
            else:
                line[..., : mask.shape[-1]] = mask[..., :width]
        return table


def outcomes_with_example(
    settings: Mapping[str, Any], chain: Link | None, log: tuple[Any, Any] | None = None
) -> tuple[Logs, tuple[Features, Array]]:
    """The outcomes of a kind that has such actions, after its example log, and that log.

    Args:
        settings: Any ``actions``, as a list or as the tuple of a range, and any ``slots``.
        chain: If there is one, the kind must be one that it takes.
        log: The ``X`` and ``y`` of some rounds. A kind that recognises them is preferred.
    """
    pool = [each for each in candidates_for(chain, None) if isinstance(each, Logs)]
    if log:
        pool.sort(key=lambda each: not each.recognises(*log))
    refused = []
    for each in pool:
        outcomes = evolve(each, settings=settings)
        example = outcomes.example_log()
        if example and chain and not chain.target_for(each.kind):
            refused.append(each.kind.kind)
        elif example:
            X, y = example
            outcomes = outcomes.learned(outcomes.summary(X, y) + Sums(rows=len(y)))
            return outcomes, example
    if not (refused and chain):
        raise InputError("a range of numbers cannot fill slots; give the actions as a list")
    raise ChainError(
        f"a bandit {'with these' if 'actions' in settings else 'without'} actions= makes "
        f"{refused[0]} problems, but {chain} takes {kind_names(chain.sources)} problems"
    )


def default_chain(outcomes: Logs) -> Link:
    return parse(outcomes.online_chain or outcomes.chains[0])


def require_one_row(rows: int) -> None:
    if rows != 1:
        raise InputError(f"a round is about one row, but x has {rows}")


def blank(X: Any, tables: Sequence[Rows]) -> Features:
    """``X`` with one feature of 0 in place of each of its ``tables``."""
    return with_tables(X, [np.zeros((len(each.values), 1)) for each in tables])


def _tables_in_row(X: Any, tables: Sequence[Rows], row: int) -> tuple[Rows, ...]:
    """A row's context, and then any candidates in the order of its list."""
    contexts, *offers = tables
    return contexts.taken([row]), *(each.taken(X.listed(np.array([row]))[2]) for each in offers)


def _knowing_nothing(_: Predictor | None, problem: Problem, seed: int) -> Predictor:
    """Answers a call of the learner with a regressor that estimates 0."""
    readout = problem.supervision().readout if hasattr(problem, "supervision") else None
    return readout(Untrained()) if readout else Untrained()


def _order_without_times(reward: Array) -> Array:
    """The rows as they come, unless they were sorted by reward, which would pass for drift."""
    total = reward.reshape(len(reward), -1).sum(axis=1)
    if np.square(np.diff(total)).sum() < _SORTED * 2 * len(total) * total.var():
        return np.random.default_rng(0).permutation(len(total))
    return np.arange(len(total))

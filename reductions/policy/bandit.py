"""A policy that explores, and learns as it goes."""

from __future__ import annotations

import threading
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from decimal import Decimal
from functools import cached_property
from itertools import accumulate
from numbers import Real
from random import SystemRandom
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from attrs import define, evolve, frozen

from reductions.core import (
    Array,
    ChainError,
    Explorer,
    Features,
    InputError,
    Oracle,
    Query,
    Reduction,
    Regression,
    RowError,
    as_incremental,
    random_seed,
    tables_of,
    with_tables,
)
from reductions.core.checks import is_count, is_finite, require
from reductions.core.incremental import resettled
from reductions.core.reduction import kind_names
from reductions.core.replay import Replay
from reductions.data import Candidates
from reductions.data.encoder import Encoder
from reductions.data.labels import as_labels, require_choice
from reductions.data.masks import as_mask
from reductions.data.outcomes import Outcomes
from reductions.data.summaries import Sums
from reductions.data.table import TypedTable
from reductions.data.tabular import to_pandas
from reductions.model.kinds import candidates_for, outcomes_for
from reductions.model.model import Model
from reductions.model.updating import Untrained, updatable
from reductions.plugins.explorers import EpsilonGreedy, InverseGapWeighting, as_explorer
from reductions.plugins.learners import Optimistic, as_oracle
from reductions.plugins.outcomes.actions import masked
from reductions.plugins.outcomes.feedback import as_range
from reductions.policy.experience import Experience, Method, Round, encoded, identifying
from reductions.policy.rows import LARGEST, Rows, as_float
from reductions.registry import chain as parse

_OPTIMISTS_GAMMA = 300.0
"""An optimistic learner tries each action of its own accord, so its explorer can be greedier."""
_ROUNDS_AT_RANDOM = 30
"""In a range, the share of uniform draws falls as the root of this over the rounds."""

_NUMBER = float, int, np.bool_, Real, Decimal
_FIRST = np.zeros(1, dtype=np.intp)
_NOTHING, _UNSEEDED = Experience(), SystemRandom()
_ONE_ROW = "a round is about one row, but x has {}"

# They are kept outside the bandits, which are copied, pickled and saved.
_LOCKS: WeakKeyDictionary[Bandit, threading.Lock] = WeakKeyDictionary()


@define(eq=False, init=False, repr=False)
class Bandit:
    """Decides, and learns from the rewards, from the first round on and as the world changes.

    A round's ``x`` is an array, a list, a dict or a frame of one row, or ``None`` if there is no
    context. Features and rewards need no scaling, text is a category, and new categories and keys
    may come at any time. Threads may share a bandit. Saving makes it learn the rounds that it
    holds, and drop them; it and its file then go on alike.

    Args:
        actions: A list of every action, in the order of `probabilities`, or a tuple of the two
            ends of a range of numbers. Leave it out if each round has its own list: ``x`` is then
            a `Candidates` of one row.
        slots: If each round shows a slate, how many actions that has.
        chain: Reductions, or their text, that take such logs. They are given the rewards rescaled
            to run from 0 to 1. By default, those that a `Model` has for such logs.
        estimator: A base learner that can update. By default ``"optimistic"`` for regression on
            one of some fixed actions, and otherwise ``"linear"``.
        explorer: An `Explorer` or its name. It is given the scores in units of twice the rewards'
            standard deviation. By default inverse gap weighting. A range takes `EpsilonGreedy`.
        random_state: An integer or a ``RandomState`` that makes the draws repeatable. Without it,
            every copy and every load draws afresh.

    Examples:
        >>> bandit = Bandit(["tea", "ice"], random_state=0)
        >>> for weather in ["cold", "hot"] * 50:
        ...     action, propensity = bandit.decide({"weather": weather})
        ...     sold = (action == "ice") == (weather == "hot")
        ...     bandit.learn({"weather": weather}, action, sold, propensity)
        >>> bandit.predict([{"weather": "cold"}, {"weather": "hot"}]).tolist()
        ['tea', 'ice']
    """

    _actions: tuple[Any, ...] | None
    chain: Reduction[Any, Any]
    estimator: Oracle
    explorer: Explorer
    _batches: bool
    _seed: int
    _draws: np.random.RandomState | None
    _learned: tuple[Experience | None, tuple[Round, ...]]
    """With the rounds that wait to join it. It is replaced whole, so readers need no lock."""
    _range: tuple[float, float] | None = None
    _slots: int | None = None
    _is_unsaved: bool = False

    def __init__(
        self,
        actions: Any = None,
        *,
        slots: int | None = None,
        chain: Any = None,
        estimator: Any = None,
        explorer: Any = None,
        random_state: Any = None,
    ) -> None:
        self._range, self._slots = _as_range(actions), slots
        self._actions = None if actions is None or self._range else _as_actions(actions)
        outcomes, _ = self._posed(self.actions, given := None if chain is None else parse(chain))
        self.chain = parse(outcomes.online_chain or outcomes.chains[0]) if given is None else given
        is_per_action = self.chain.target_for(outcomes.kind) is Regression and len(outcomes.choices)
        usual = "optimistic" if is_per_action else "linear"
        self.estimator = as_oracle(usual if estimator is None else estimator)
        updatable(self.estimator, estimator)
        if explorer is None:
            is_bold = isinstance(self.estimator, Optimistic) and self.estimator.optimism > 0
            explorer = InverseGapWeighting(_OPTIMISTS_GAMMA) if is_bold else InverseGapWeighting()
            explorer = EpsilonGreedy() if self._range else explorer
        self.explorer = as_explorer(explorer)
        if self._range and not isinstance(self.explorer, EpsilonGreedy):
            raise InputError(f"a range has no scores for {self.explorer}; give an EpsilonGreedy")
        # Rounds wait only for the defaults, which take any that was checked. Otherwise a later
        # caller could be left to hear that an earlier round was refused.
        self._batches = chain is None and (estimator is None or type(self.estimator) is Optimistic)
        self._seed = random_seed(random_state)
        # Its draws are unlike those of a simulation with the same seed.
        self._draws = None if random_state is None else np.random.RandomState([self._seed, 1])
        self._learned, self._is_unsaved = (Experience(is_verbatim=False), ()), False
        self._method  # noqa: B018

    @property
    def actions(self) -> tuple[Any, ...] | None:
        """Those that it was given in a list, if any."""
        return self._actions

    @actions.setter
    def actions(self, _: Any) -> None:
        raise InputError("actions cannot be set; use add_actions, or allowed= to leave some out")

    @property
    def rounds(self) -> int:
        """How many rounds it has been taught."""
        experience, waiting = self._learned
        return len(waiting) + (experience or _NOTHING).rounds

    def probabilities(self, x: Any, *, allowed: Any = None) -> Array:
        """The chance that `decide` would now give to each action, or to each of the candidates.

        Args:
            x: The round's features.
            allowed: The actions that may be taken, or True or False for each. By default, all.
        """
        if self._range or self._slots:
            raise InputError("probabilities are for one action from a list; decide gives its own")
        method, experience = self._now()
        if len(X := _encoded(x, method, experience)) != 1:
            raise InputError(_ONE_ROW.format(len(X)))
        mask = None if allowed is None else self._mask(allowed)
        predictor, shortcut = experience.predictor or method.untrained, experience.shortcut
        scores = shortcut(X) if shortcut else predictor.scores(Query(X, _FIRST, _FIRST, mask))
        scores = (scores if mask is None else np.where(mask, scores, -np.inf)) / experience.spread
        return self.explorer.probabilities(scores, experience.age)[0]  # type: ignore[no-any-return]

    def decide(self, x: Any, *, allowed: Any = None) -> tuple[Any, ...]:
        """Draw an action for ``x``, among those ``allowed``.

        Returns:
            The action, and the exact probability or density that it had. Log both. For a slate,
            three lists: the actions, their propensities and their marginal propensities.
        """
        if self._range or self._slots:
            drawn = self.decide_many(x, allowed=None if allowed is None else self._mask(allowed))
            if len(drawn[0]) != 1:
                raise InputError(_ONE_ROW.format(len(drawn[0])))
            return tuple(each.tolist()[0] for each in drawn)
        played = self.probabilities(x, allowed=allowed).tolist()
        if not (min(played) >= 0 and abs((below := [*accumulate(played)])[-1] - 1) < 1e-9):
            raise InputError(f"{self.explorer} gave {played}, which is no distribution")
        place = bisect(below, (self._draws or _UNSEEDED).random() * below[-1])
        return (self.actions or x.offered[0])[place], played[place]

    def decide_many(self, X: Any, *, allowed: Any = None) -> tuple[Array, ...]:
        """As `decide`, with an array for each thing that it returns.

        Args:
            X: A table, a list of dicts or `Candidates`.
            allowed: A list of actions for each row, or a table of True and False.
        """
        method, experience = self._now()
        predictor, explorer, epsilon = experience.predictor or method.untrained, self.explorer, 0.0
        if self._range:
            early = min(_ROUNDS_AT_RANDOM / (experience.age or 1), 1) ** 0.5
            epsilon = max(getattr(explorer, "epsilon", 0), early)
        drawn = method.outcomes.trained(predictor).explore(
            predictor,
            method.outcomes.query(_encoded(X, method, experience), allowed),
            epsilon=epsilon,
            explorer=None if self._range else _InUnits(explorer, experience),
            bandwidth=None,
            random_state=self._draws and self._draws._bit_generator,
        )
        return tuple(drawn.values())

    def learn(
        self, x: Any, action: Any, reward: Any, propensity: Any, *, allowed: Any = None
    ) -> None:
        """Learn from one decision, however long ago it was made. If it fails, nothing changes.

        Args:
            x: The features that the decision had.
            action: The action that was taken, or the slate.
            reward: What it earned, on any scale, or what each slot did. Higher is better.
            propensity: The probability or density that it had, or that each slot's action had.
            allowed: What `decide` was given, if anything.
        """
        tables, mask = _tables(x, self._method), None if allowed is None else self._mask(allowed)
        if len(tables[0].values) != 1:
            raise InputError(_ONE_ROW.format(len(tables[0].values)))
        if not self._slots:
            if not (isinstance(reward, _NUMBER) and abs(reward := as_float(reward)) < LARGEST):
                raise InputError(f"the reward is {reward!r}, but it must be a finite number")
            if not (isinstance(propensity, _NUMBER) and (propensity := as_float(propensity)) > 0):
                raise InputError(f"the propensity is {propensity!r}, but it must be above 0")
            # Reading a log takes many times as long as the rest of a round.
            try:
                place = self._method.places.get(action, -1)
            except TypeError:
                place = -1
            if place >= 0 and propensity <= 1 and (mask is None or mask[0, place]):
                own = None if mask is None else mask[0].copy()
                return self._learn([Round(tables, place, reward, propensity, own)], self._batches)
        y = {"action": [action], "reward": [reward], "allowed": mask}
        y["density" if self._range else "propensity"] = [propensity]
        try:
            self._learn(self._rounds(x, y), self._batches)
        except RowError as error:
            raise InputError(error.cause) from None

    def learn_many(self, X: Any, y: Any) -> None:
        """Learn from a log, its own or another policy's. If it fails, nothing changes.

        Args:
            X: A table, a list of dicts or `Candidates`.
            y: What `feedback` returns. Its rows count as oldest first, unless it has their times.
        """
        self._learn(self._rounds(X, y), may_wait=False)

    def add_actions(self, actions: Any) -> None:
        """Put these ``actions`` after the others. It keeps what it has learned, and tries them."""
        if not self.actions:
            raise InputError("only a bandit with a list of actions can add to it")
        with self._lock():
            before, (experience, waiting) = self._method, self._learned
            every = _as_actions([*self.actions, *_listed(actions)])
            method = self._method_for(every)
            if experience and experience.rounds:
                experience = experience.after(waiting, before) if waiting else experience
                experience = experience.widened(len(self.actions), method)
            self._actions, self._learned, self._method = every, (experience, ()), method

    def predict(self, X: Any, *, allowed: Any = None) -> Array:
        """The best-scoring action for each row, with no exploring. `evaluate` takes it as a policy.

        Args:
            X: A table, a list of dicts or `Candidates`.
            allowed: A list of actions for each row, or a table of True and False.
        """
        return np.asarray(self._model().predict(X, allowed=allowed))

    @property
    def model_(self) -> Model:
        """What it has learned so far, as a `Model` that answers but cannot be updated."""
        model, (experience, waiting) = self._model(), self._learned
        model.fingerprint_ = (experience or _NOTHING).knowing(waiting, self._method)
        return model

    def _model(self) -> Model:
        model, (method, experience) = Model(self.chain, self.estimator), self._now()
        model.chain_, model.predictor_ = self.chain, experience.predictor or method.untrained
        model.outcomes_ = evolve(method.outcomes.trained(model.predictor_), rows=self.rounds)
        model.encoder_ = _Encoder(schema=experience.schema, is_named=True, of=(method, experience))
        model.progress_, model.leaderboard_ = None, None
        return model

    def without_rows(self) -> Bandit:
        """Learn the rounds that it holds, drop them, and return the copy that `save` writes."""
        with self._lock():
            if self._is_unsaved and self.rounds:
                experience, waiting = self._learned
                self._learned = (experience or _NOTHING).closed(waiting, self._method), ()
                self._is_unsaved = False
            return copy(self)

    def __repr__(self) -> str:
        among = f"{len(self.actions):,} actions" if self.actions else "candidates"
        among = "{:g} to {:g}".format(*self._range) if self._range else among
        return f"<Bandit: {among}, {self.chain}, {self.rounds:,} rounds>"

    def _lock(self) -> threading.Lock:
        return _LOCKS.get(self) or _LOCKS.setdefault(self, threading.Lock())

    def _now(self) -> tuple[Method, Experience]:
        method, experience = self._method, self._learned[0] or _NOTHING
        if experience.actions not in (None, len(method.places)):  # `add_actions` is under way.
            with self._lock():
                return self._method, self._learned[0] or _NOTHING
        return method, experience

    @cached_property
    def _method(self) -> Method:
        return self._method_for(self.actions)

    def _method_for(self, actions: tuple[Any, ...] | None) -> Method:
        (outcomes, like), learner = self._posed(actions, self.chain), as_incremental(self.estimator)
        usual = parse(outcomes.chains[0]).links
        untrained = Replay(usual, learner, resettled, lambda *_: Untrained()).train(like, 0)
        chain = masked(self.chain, outcomes.kind) if len(outcomes.choices) else self.chain
        places = {action: place for place, action in enumerate(actions or ())}
        return Method(outcomes, like, untrained, chain, learner, self._seed, places)

    def _posed(self, actions: tuple[Any, ...] | None, chain: Any) -> tuple[Outcomes, Any]:
        """The outcomes and the problem of a made-up log, in which every action is tried once."""
        slots, ends = self._slots, self._range
        if slots is not None and (
            ends or not is_count(slots) or slots > len(actions or [0] * slots)
        ):
            raise InputError(
                f"slots is a number from 1 to that of the listed actions, not {slots!r}"
            )
        stated = ends or (actions and as_labels(actions, "an action"))
        action = np.arange((slots or 1) + 1) if stated is None else np.asarray(stated)
        k = len(action)
        X: Any = np.zeros((k, 1))
        X = Candidates(X, X) if stated is None else X
        action = action[(np.arange(k)[:, None] + np.arange(slots)) % k] if slots else action
        y = {"action": action, "density" if ends else "propensity": np.ones(action.shape)}
        logs = [y | {"reward": np.zeros(shape)} for shape in (action.shape, k)]
        found = [(e, y) for y in logs for e in candidates_for(chain, None) if e.recognises(X, y)]
        settings = {n: v for n, v in {"actions": stated, "slots": slots}.items() if v is not None}
        for each, y in found:
            if chain is None or chain.target_for(each.kind):
                log = (each := evolve(each, settings=settings)).read(y)
                outcomes = each.learned(each.summary(X, log) + Sums(rows=k))
                return outcomes, outcomes.problem(X, log)
        raise ChainError(
            f"a bandit {'without' if stated is None else 'with these'} actions= makes "
            f"{found[0][0].kind.kind} problems, but {chain} takes {kind_names(chain.sources)} "
            "problems"
        )

    def _rounds(self, X: Any, y: Any) -> Iterator[Round]:
        """Those of a log, as its kind reads and checks it, in the order of any times."""
        method, X = self._method, X.trimmed() if isinstance(X, Candidates) else X
        contexts, *items = tables = _tables(X, method)
        X = with_tables(X, [np.zeros((len(each.values), 1)) for each in tables])
        if not method.outcomes.recognises(X, y):  # This names the chain that takes such a log.
            outcomes_for(self.chain, candidates_for(self.chain, None), X, y, is_stated=False)
        if len(y := method.outcomes.read(y)) != len(contexts.values):
            raise InputError(f"X has {len(contexts.values)} rows, but y has {len(y)}")
        problem: Any = method.outcomes.problem(X, y)
        if getattr(problem, "estimated", False):
            raise InputError("a bandit cannot estimate propensities; give those that were logged")
        require(abs(problem.reward) < LARGEST, problem.reward, "the reward", "it is too large")
        columns = {n: c for n, c in problem.columns.items() if n not in ("rows", "task", "mass")}
        order = columns.pop("time", np.arange(len(y))).argsort(kind="stable")
        main = [columns.pop(name, [None] * len(y)) for name in Round._fields[1:-1]]
        for row in order.tolist():
            own = [each.taken(X.listed(np.array([row]))[2]) for each in items]
            others = {name: column[row] for name, column in columns.items()}
            action, reward, propensity, allowed = (each[row] for each in main)
            yield Round((contexts.taken([row]), *own), action, reward, propensity, allowed, others)

    def _learn(self, rounds: Iterable[Round], may_wait: bool) -> None:
        with self._lock():
            experience, waiting = self._learned[0] or _NOTHING, self._learned[1]
            for each in rounds:
                experience.check(each.tables)
                if len(waiting := (*waiting, each)) > experience.room:
                    experience, waiting = experience.after(waiting, self._method), ()
            if waiting and not may_wait:
                experience, waiting = experience.after(waiting, self._method), ()
            self._learned, self._is_unsaved = (experience, waiting), True

    def _mask(self, allowed: Any) -> Array:
        """One round's, as a table of one row."""
        if not (actions := self._actions):
            raise InputError("allowed= is for listed actions; of candidates, offer only those")
        if isinstance(allowed, str) or not np.iterable(allowed):
            raise InputError(f"allowed must be a list of actions, not {allowed!r}")
        is_keyed = isinstance(allowed, Mapping) or getattr(allowed, "dtype", "") == "bool"
        if not is_keyed and len(getattr(allowed, "shape", ())) != 2:
            if not (allowed := [*allowed]):
                raise InputError("no action is allowed")
            with suppress(TypeError):  # In a table, the actions [0, 1] would pass for flags.
                named = {each for each in allowed if not isinstance(each, bool | np.bool_)}
                if len(named) == len(allowed) and named <= self._method.places.keys():
                    return np.array([[action in named for action in actions]])
        is_row = is_keyed and getattr(allowed, "ndim", 1) == 1
        return as_mask([allowed] if is_row else allowed, 1, as_labels(actions, "an action"))


@frozen(eq=False)
class _Encoder(Encoder):
    """A bandit encodes its own rows."""

    of: Any = None

    def transform(self, X: Any) -> Any:
        tables = [to_pandas(t) if isinstance(t, TypedTable) else t for t in tables_of(X)]
        return _encoded(with_tables(X, tables), *self.of)

    def identifying(self, X: Any) -> Any:
        table = tables_of(X)[0]
        table = to_pandas(table) if isinstance(table, TypedTable) else table
        return identifying(Rows.of(table.tolist() if table.ndim == 1 else table), self.of[0])


@frozen(eq=False)
class _InUnits(Explorer):
    """Gives an explorer the scores and the rounds in the bandit's own terms."""

    explorer: Explorer
    experience: Experience

    def probabilities(self, scores: Array, rounds: int) -> Array:
        played = self.explorer.probabilities(scores / self.experience.spread, self.experience.age)
        if not (played.min() >= 0 and abs(played.sum(axis=1) - 1).max() < 1e-9):
            raise InputError(f"{self.explorer} gave {played}, which is no distribution")
        return played


def _tables(X: Any, method: Method) -> tuple[Rows, ...]:
    if type(X) is np.ndarray or not isinstance(X, Candidates):
        if type(method.like.X) is Candidates:
            raise InputError("a bandit without actions= needs each round as an rd.Candidates")
        return (Rows.of(X),)
    if type(method.like.X) is not Candidates:
        raise InputError("to choose among candidates, make the bandit without actions=")
    return Rows.of(X.contexts), Rows.of(X.trimmed().actions)


def _encoded(X: Any, method: Method, experience: Experience) -> Features:
    tables, columns = _tables(X, method), experience.columns
    experience.check(tables)
    if len(columns) == 1:
        return columns[0].table(tables[0])
    numbers = [np.zeros((len(each.values), 1)) for each in tables]
    numbers = encoded(columns, tables, method.learner) if columns else numbers
    return numbers[0] if len(numbers) == 1 else X.trimmed().with_tables(numbers)


def _listed(actions: Any) -> list[Any]:
    if isinstance(actions, str | set | frozenset) or not np.iterable(actions):
        raise InputError(f"actions must be a list, such as list(range(3)), not {actions!r}")
    return actions.tolist() if hasattr(actions, "tolist") else [*actions]


def _as_actions(actions: Any) -> tuple[Any, ...]:
    require_choice(as_labels(listed := _listed(actions), "an action"), "action")
    return tuple(listed)


def _as_range(actions: Any) -> tuple[float, float] | None:
    if not (isinstance(actions, tuple) and len(actions) == 2 and all(map(is_finite, actions))):
        return None
    low, high = actions
    if all(isinstance(end, int | np.integer) for end in actions) and high == low + 1:
        raise InputError(
            f"({low}, {high}) could be two actions or a range; write [{low}, {high}] for the "
            f"actions, or ({low}.0, {high}.0) for all the numbers between"
        )
    return as_range(actions)

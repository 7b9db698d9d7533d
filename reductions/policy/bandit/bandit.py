"""The bandit's public methods, and the state that they replace under a lock."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterable
from copy import copy
from itertools import accumulate
from random import SystemRandom
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from attrs import define, field

from reductions.core import (
    Array,
    Explorer,
    InputError,
    Oracle,
    Reduction,
    Regression,
    RowError,
    random_seed,
)
from reductions.core.checks import is_finite
from reductions.data.labels import as_labels, require_choice
from reductions.model.model import Model
from reductions.model.updating import updatable
from reductions.plugins.explorers import EpsilonGreedy, InverseGapWeighting, as_explorer
from reductions.plugins.learners import Optimistic, as_oracle
from reductions.plugins.outcomes.feedback import as_range
from reductions.policy.bandit.experience import Experience
from reductions.policy.bandit.rounds import Round, Setup, default_chain, outcomes_with_example
from reductions.policy.bandit.rows import as_table
from reductions.policy.bandit.snapshot import Snapshot, require_distribution
from reductions.registry import chain as parse

_OPTIMISTS_GAMMA = 300.0
"""An optimistic learner tries each action of its own accord, so its explorer can be greedier."""
_GAMMA_A_SLOT = 20.0
"""Every slot of a slate explores, so each can do so less often."""
_UNSEEDED = SystemRandom()


@define
class _Live:
    """What a bandit needs in service, but does not copy, pickle or save."""

    snapshot: Snapshot
    """Learning replaces it whole, so deciding needs no lock."""
    lock: Lock = field(factory=Lock)


_LIVE: WeakKeyDictionary[Bandit, _Live] = WeakKeyDictionary()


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
        slots: If each round shows a slate, how many actions that has. The first reward shows
            whether each slot has its own.
        chain: Reductions, or their text, that take such logs. They are given the rewards rescaled
            to run from 0 to 1. By default, a regression on the reward.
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

    _settings: dict[str, Any]
    """Those of the kind's outcomes: any ``actions`` and ``slots``."""
    _chain: Reduction[Any, Any] | None
    """If none was given, the first rounds settle it."""
    _estimator: Oracle
    _explorer: Explorer
    _batches: bool
    """Whether rounds may wait, to be learned several at a time."""
    _seed: int
    _draws: np.random.RandomState | None
    _learned: tuple[Experience, tuple[Round, ...]]
    """With the rounds that wait to join it."""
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
        self._settings = {} if slots is None else {"slots": slots}
        if actions is not None:
            self._settings["actions"] = _as_range(actions) or _as_actions(actions)
        self._chain = None if chain is None else parse(chain)
        outcomes, _ = outcomes_with_example(self._settings, self._chain)
        target = (self._chain or default_chain(outcomes)).target_for(outcomes.kind)
        usual = "optimistic" if target is Regression and len(outcomes.choices) else "linear"
        self._estimator = as_oracle(usual if estimator is None else estimator)
        updatable(self._estimator, estimator)
        # Rounds wait only for the defaults, which take any that was checked. Otherwise a later
        # caller could be left to hear that an earlier round was refused.
        self._batches = chain is None and (estimator is None or type(self._estimator) is Optimistic)
        self._seed = random_seed(random_state)
        # The second number keeps its draws apart from those of a simulation with the same seed.
        self._draws = None if random_state is None else np.random.RandomState([self._seed, 1])
        self._learned = Experience(), ()
        self._is_unsaved = False
        self.explorer = explorer

    @property
    def actions(self) -> tuple[Any, ...] | None:
        """Those that it was given in a list, if any."""
        return self._setup.actions or None

    @actions.setter
    def actions(self, _: Any) -> None:
        raise InputError("actions cannot be set; use add_actions, or allowed= to leave some out")

    @property
    def chain(self) -> Reduction[Any, Any]:
        """The reductions that it learns by."""
        return self._setup.chain

    @property
    def estimator(self) -> Oracle:
        """Its base learner."""
        return self._estimator

    @property
    def explorer(self) -> Explorer:
        """What turns its scores into probabilities. It may be set at any time."""
        return self._explorer

    @explorer.setter
    def explorer(self, given: Any) -> None:
        outcomes = self._setup.outcomes
        if given is not None:
            explorer = as_explorer(given)
        elif not outcomes.has_scores:
            explorer = EpsilonGreedy()
        elif isinstance(self._estimator, Optimistic) and self._estimator.optimism > 0:
            explorer = InverseGapWeighting(_OPTIMISTS_GAMMA)
        elif "slots" in self._settings:
            explorer = InverseGapWeighting(_GAMMA_A_SLOT * self._settings["slots"])
        else:
            explorer = InverseGapWeighting()
        if not (outcomes.has_scores or isinstance(explorer, EpsilonGreedy)):
            raise InputError(f"{outcomes.about} has no scores for {explorer}; use EpsilonGreedy")
        self._explorer = explorer

    @property
    def rounds(self) -> int:
        """How many rounds it has been taught."""
        experience, waiting = self._learned
        return experience.rounds + len(waiting)

    @property
    def model_(self) -> Model:
        """What it has learned so far, as a `Model` that answers but cannot be updated."""
        with self._live.lock:
            snapshot, waiting = self._live.snapshot, self._learned[1]
        return snapshot.as_model(waiting)

    def __repr__(self) -> str:
        return f"<Bandit: {self._setup}, {self.chain}, {self.rounds:,} rounds>"

    # Deciding.

    def probabilities(self, x: Any, *, allowed: Any = None) -> Array:
        """The chance that `decide` would now give to each action, or to each of the candidates.

        Args:
            x: The round's features.
            allowed: The actions that may be taken, or True or False for each. A bandit that has
                learned only from rounds with such lists needs one, or ``"all"``.
        """
        return self._live.snapshot.probabilities(x, allowed, self._explorer)

    def decide(self, x: Any, *, allowed: Any = None) -> tuple[Any, ...]:
        """Draw an action for ``x``, among those ``allowed``. In a range, those are ``(low, high)``.

        Returns:
            The action, and the exact probability or density that it had. Log both. For a slate,
            three lists: the actions, their propensities and their marginal propensities.
        """
        snapshot = self._live.snapshot
        setup = snapshot.setup
        if not setup.takes_one:
            X, allowed = snapshot.encoded_round(x), setup.allowed_in_round(allowed)
            drawn = snapshot.explore(X, allowed, self._explorer, self._draws)
            return tuple(each.tolist()[0] for each in drawn)
        # One action from a list is drawn without NumPy, whose overhead would double the time.
        played = snapshot.probabilities(x, allowed, self._explorer).tolist()
        below = [*accumulate(played)]
        require_distribution(self._explorer, played, min(played), abs(below[-1] - 1))
        place = bisect(below, (self._draws or _UNSEEDED).random() * below[-1])
        return (setup.actions or x.offered[0])[place], played[place]

    def decide_many(self, X: Any, *, allowed: Any = None) -> tuple[Array, ...]:
        """As `decide`, with an array for each thing that it returns.

        Args:
            X: A table, a list of dicts or `Candidates`. Without contexts, a list of ``None``.
            allowed: A list of actions for each row, or a table of True and False.
        """
        snapshot = self._live.snapshot
        return snapshot.explore(snapshot.encoded(as_table(X)), allowed, self._explorer, self._draws)

    def predict(self, X: Any, *, allowed: Any = None) -> Array:
        """The best-scoring action for each row, with no exploring. `evaluate` takes it as a policy.

        Args:
            X: A table, a list of dicts or `Candidates`.
            allowed: A list of actions for each row, or a table of True and False.
        """
        return self._live.snapshot.predict(X, allowed)

    # Learning.

    def learn(
        self,
        x: Any,
        action: Any,
        reward: Any,
        propensity: Any,
        *,
        allowed: Any = None,
        marginal: Any = None,
    ) -> None:
        """Learn from one decision, however long ago it was made. If it fails, nothing changes.

        Args:
            x: The features that the decision had.
            action: The action that was taken, or the slate.
            reward: What it earned, on any scale, or what each slot did. Higher is better.
            propensity: The probability or density that it had, or that each slot's action had.
            allowed: What `decide` was given, if anything.
            marginal: For a slate, its marginal propensities. The default chains need none.
        """
        live = self._live
        with live.lock:
            setup = live.snapshot.setup
            if plain := setup.plain_round(x, action, reward, propensity, allowed):
                self._learn(live, setup, [plain], self._batches)
                return
            y = setup.log_of_round(x, action, reward, propensity, allowed, marginal)
            try:
                setup = self._setup_for(x, y)
                self._learn(live, setup, setup.rounds(x, y), self._batches)
            except RowError as error:
                raise InputError(error.cause) from None

    def learn_many(self, X: Any, y: Any) -> None:
        """Learn from a log, its own or another policy's. If it fails, nothing changes.

        Args:
            X: As for `decide_many`.
            y: What `feedback` returns. Its rows count as oldest first, unless it has their times.
        """
        live, X = self._live, as_table(X)
        with live.lock:
            setup = self._setup_for(X, y)
            self._learn(live, setup, setup.rounds(X, y), may_wait=False)

    def add_actions(self, actions: Any) -> None:
        """Put these ``actions`` after the others. It keeps what it has learned, and tries them."""
        live = self._live
        with live.lock:
            before = live.snapshot.setup
            if not before.actions:
                raise InputError("only a bandit with a list of actions can add to it")
            every = _as_actions([*before.actions, *_listed(actions)])
            settings = self._settings | {"actions": every}
            setup = Setup.of(settings, self._chain, self._estimator, self._seed)
            experience, waiting = self._learned
            experience = experience.after(waiting, before).widened(before, setup)
            self._settings, self._learned = settings, (experience, ())
            self._is_unsaved = experience.rounds > 0
            live.snapshot = Snapshot(setup, experience)

    def without_rows(self) -> Bandit:
        """Learn the rounds that it holds, drop them, and return the copy that `save` writes."""
        live = self._live
        with live.lock:
            if self._is_unsaved:
                setup = live.snapshot.setup
                experience, waiting = self._learned
                experience = experience.for_file(waiting, setup)
                self._learned, self._is_unsaved = (experience, ()), False
                live.snapshot = Snapshot(setup, experience)
            return copy(self)

    def _learn(self, live: _Live, setup: Setup, rounds: Iterable[Round], may_wait: bool) -> None:
        """The caller holds the lock. Nothing is changed until all the ``rounds`` are taken."""
        experience, waiting = self._learned
        for each in rounds:
            experience.check(each.tables)
            waiting += (each,)
            if len(waiting) > experience.room:
                experience, waiting = experience.after(waiting, setup), ()
        if not may_wait:
            experience, waiting = experience.after(waiting, setup), ()
        if experience is not live.snapshot.experience:
            self._chain = setup.chain
            live.snapshot = Snapshot(setup, experience)
        self._learned = experience, waiting
        self._is_unsaved = experience.rounds > 0

    def _setup_for(self, X: Any, y: Any) -> Setup:
        """Until it has a chain, a log may be of any kind that has its actions."""
        if self._chain is None and not self._setup.outcomes.recognises(X, y):
            return Setup.of(self._settings, None, self._estimator, self._seed, log=(X, y))
        return self._setup

    @property
    def _setup(self) -> Setup:
        return self._live.snapshot.setup

    @property
    def _live(self) -> _Live:
        if live := _LIVE.get(self):
            return live
        setup = Setup.of(self._settings, self._chain, self._estimator, self._seed)
        return _LIVE.setdefault(self, _Live(Snapshot(setup, self._learned[0])))


def _listed(actions: Any) -> list[Any]:
    if isinstance(actions, str | set | frozenset) or not np.iterable(actions):
        raise InputError(f"actions must be a list, such as list(range(3)), not {actions!r}")
    return list(actions.tolist() if hasattr(actions, "tolist") else actions)


def _as_actions(actions: Any) -> list[Any]:
    listed = _listed(actions)
    require_choice(as_labels(listed, "an action"), "action")
    return listed


def _as_range(actions: Any) -> tuple[float, float] | None:
    """A tuple of two numbers is a range, as it is for a `PolicyLearner`."""
    if not (isinstance(actions, tuple) and len(actions) == 2 and all(map(is_finite, actions))):
        return None
    low, high = actions
    if all(isinstance(end, int | np.integer) for end in actions) and high == low + 1:
        raise InputError(
            f"({low}, {high}) could be two actions or a range; write [{low}, {high}] for the "
            f"actions, or ({low}.0, {high}.0) for all the numbers between"
        )
    return as_range(actions)

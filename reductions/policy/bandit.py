"""A policy that explores, and learns as it goes."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from attrs import define, evolve, frozen

from reductions.core import (
    Array,
    ChainError,
    Explorer,
    InputError,
    Oracle,
    PartialLabel,
    Predictor,
    Query,
    Reduction,
    Regression,
    RowError,
    gather,
    random_seed,
    tables_of,
)
from reductions.core.reduction import kind_names
from reductions.data import Candidates
from reductions.data.encoder import Encoder
from reductions.data.fingerprint import Fingerprint
from reductions.data.labels import as_labels, positions, require_choice
from reductions.data.masks import as_mask
from reductions.data.table import TypedTable
from reductions.data.tabular import to_pandas
from reductions.model.kinds import outcomes_of
from reductions.model.model import Model
from reductions.model.updating import updatable
from reductions.plugins.explorers import InverseGapWeighting, as_explorer
from reductions.plugins.learners import Optimistic, as_oracle
from reductions.plugins.outcomes.actions import masked
from reductions.plugins.partial_label import CandidateLabel
from reductions.policy.experience import Experience, Method, Round, encoded
from reductions.policy.rows import LARGEST, Rows
from reductions.registry import chain as parse

_FEW, _WAITING_SHARE, _MOST_WAITING = 2, 1 / 6, 511
"""An update costs as much as several rounds do, so the defaults learn in growing batches."""
_OPTIMISTS_GAMMA = 300.0
"""An optimistic learner tries each action of its own accord, so its explorer can be greedier."""

_NUMBER = float, int, np.bool_, Real, Decimal
_FIRST = np.zeros(1, dtype=np.intp)

# They are kept outside the bandits, which are copied, pickled and saved.
_LOCKS: WeakKeyDictionary[Bandit, threading.Lock] = WeakKeyDictionary()


@define(eq=False, init=False, repr=False)
class Bandit:
    """Decides, and learns from the rewards, one round at a time from the first on.

    A round's ``x`` is an array, a list, a dict or a frame of one row, or ``None`` if there is no
    context. Features and rewards need no scaling, text is a category, and new categories and keys
    may come at any time. Threads may share a bandit, and one that is saved resumes exactly.

    Args:
        actions: Every action, in the order of `probabilities`. Leave it out if each round has its
            own list: ``x`` is then a `Candidates` of one row.
        chain: Reductions, or their text, that take logs. They are given the rewards rescaled to
            run from 0 to 1. By default ``PartialRegression``, or ``CandidateRegression``.
        estimator: A base learner that can update. By default ``"optimistic"`` for regression on
            fixed actions, and otherwise ``"linear"``.
        explorer: An `Explorer` or its name. It is given the scores in units of twice the rewards'
            standard deviation. By default, inverse gap weighting.
        random_state: An integer or a ``RandomState`` that makes the draws repeatable.

    Examples:
        >>> bandit = Bandit(["tea", "ice"], random_state=0)
        >>> for weather in ["cold", "hot"] * 50:
        ...     action, propensity = bandit.decide({"weather": weather})
        ...     sold = (action == "ice") == (weather == "hot")
        ...     bandit.learn({"weather": weather}, action, sold, propensity)
        >>> bandit.predict([{"weather": "cold"}, {"weather": "hot"}]).tolist()
        ['tea', 'ice']
    """

    actions: tuple[Any, ...] | None
    chain: Reduction[Any, Any]
    estimator: Oracle
    explorer: Explorer
    _batches: bool
    _seed: int
    _draws: np.random.RandomState
    _learned: tuple[Experience | None, tuple[Round, ...]]
    """With the rounds that wait to join it. It is replaced whole, so readers need no lock."""

    def __init__(
        self,
        actions: Any = None,
        *,
        chain: Any = None,
        estimator: Any = None,
        explorer: Any = None,
        random_state: Any = None,
    ) -> None:
        self.actions = None if actions is None else _as_actions(actions)
        kind = CandidateLabel if actions is None else PartialLabel
        usual = "CandidateRegression" if actions is None else "PartialRegression"
        self.chain = parse(usual if chain is None else chain)
        if (target := self.chain.target_for(kind)) is None:
            raise ChainError(
                f"a bandit {'without' if actions is None else 'with'} actions= makes {kind.kind} "
                f"problems, but {self.chain} takes {kind_names(self.chain.sources)} problems"
            )
        usual = "optimistic" if target is Regression and actions is not None else "linear"
        self.estimator = as_oracle(usual if estimator is None else estimator)
        updatable(self.estimator, estimator)
        if explorer is None:
            is_bold = isinstance(self.estimator, Optimistic) and self.estimator.optimism > 0
            explorer = InverseGapWeighting(_OPTIMISTS_GAMMA) if is_bold else InverseGapWeighting()
        self.explorer = as_explorer(explorer)
        # Rounds wait only for the defaults, which take any that was checked. Otherwise a later
        # caller could be left to hear that an earlier round was refused.
        self._batches = chain is None and (estimator is None or type(self.estimator) is Optimistic)
        self._seed = random_seed(random_state)
        self._draws = np.random.RandomState([self._seed, 1])  # Unlike the caller's simulation.
        self._learned = None, ()

    @property
    def rounds(self) -> int:
        """How many times `learn` has succeeded."""
        experience, waiting = self._learned
        return len(waiting) + (experience.rounds if experience else 0)

    def probabilities(self, x: Any, *, allowed: Any = None) -> Array:
        """The chance that `decide` would now give to each action, or to each of the candidates.

        Args:
            x: The round's features.
            allowed: The actions that may be taken, or True or False for each. By default, all.
        """
        experience = self._learned[0]
        scores = self._scores(experience, x, None if allowed is None else self._mask(allowed))
        if len(scores) != 1:
            raise InputError(f"a round is about one row, but x has {len(scores)}")
        unit, rounds = (experience.spread, experience.rounds) if experience else (1, 0)
        return self.explorer.probabilities(scores / unit, rounds)[0]  # type: ignore[no-any-return]

    def decide(self, x: Any, *, allowed: Any = None) -> tuple[Any, float]:
        """Draw an action for ``x`` from `probabilities`, among those ``allowed``.

        Returns:
            The action, and the exact probability that it had. Log both.
        """
        played = self.probabilities(x, allowed=allowed)
        below = played.cumsum()
        if not (played.min() >= 0 and abs(below[-1] - 1) < 1e-9):
            raise InputError(f"{self.explorer} gave {played}, which is no distribution")
        place = int(below.searchsorted(self._draws.random_sample() * below[-1], side="right"))
        return (self.actions or x.offered[0])[place], float(played[place])

    def learn(
        self, x: Any, action: Any, reward: float, propensity: float, *, allowed: Any = None
    ) -> None:
        """Learn from one decision, however long ago it was made. If it fails, nothing changes.

        Args:
            x: The features that the decision had.
            action: The action that was taken.
            reward: What it earned, on any scale. Higher is better.
            propensity: The probability that it had.
            allowed: What `decide` was given, if anything.
        """
        if not (isinstance(reward, _NUMBER) and abs(reward := float(reward)) < LARGEST):
            raise InputError(f"the reward is {reward!r}, but it must be a finite number")
        if not (isinstance(propensity, _NUMBER) and 0 < (chance := float(propensity)) <= 1 + 1e-6):
            raise InputError(f"the propensity is {propensity!r}, but it must be in (0, 1]")
        tables = self._tables(x if self.actions else _in_slot_order(x))
        if len(tables[0].values) != 1:
            raise InputError(f"a round is about one row, but x has {len(tables[0].values)}")
        place, mask = _place(action, self.actions or x.offered[0]), None
        if allowed is not None and not (mask := self._mask(allowed)[0].copy())[place]:
            raise InputError(f"the action {action!r} was taken, but it is not among those allowed")
        with _LOCKS.get(self) or _LOCKS.setdefault(self, threading.Lock()):
            self._learned = self._after(Round(tables, place, reward, min(chance, 1.0), mask))

    def predict(self, X: Any, *, allowed: Any = None) -> Array:
        """The best-scoring action for each row, with no exploring. `evaluate` takes it as a policy.

        Args:
            X: A table, a list of dicts or `Candidates`.
            allowed: A list of actions for each row, or a table of True and False.
        """
        return np.asarray(self.model_.predict(X, allowed=allowed))

    @property
    def model_(self) -> Model:
        """What it has learned so far, as a `Model` that answers but cannot be updated."""
        model, (experience, waiting) = Model(self.chain, self.estimator), self._learned
        outcomes = outcomes_of(PartialLabel if self.actions else CandidateLabel)
        classes = as_labels(self.actions or (), "an action")
        model.outcomes_ = evolve(outcomes, classes=classes, rows=self.rounds)
        model.encoder_ = _AsGiven(schema=experience.schema if experience else None, is_named=True)
        model.chain_, model.predictor_ = self.chain, _Scores(self, experience)
        model.progress_, model.leaderboard_ = None, None
        model.fingerprint_ = self._fingerprint(experience, waiting) if experience else Fingerprint()
        return model

    def __repr__(self) -> str:
        among = "candidates" if self.actions is None else f"{len(self.actions):,} actions"
        return f"<Bandit: {among}, {self.chain}, {self.rounds:,} rounds>"

    def _after(self, new: Round) -> tuple[Experience, tuple[Round, ...]]:
        experience, waiting = self._learned
        experience, waiting = experience or Experience.starting(new), (*waiting, new)
        experience.check(new.tables)
        room = experience.rounds and min(_FEW + experience.rounds * _WAITING_SHARE, _MOST_WAITING)
        if len(waiting) <= room and self._batches:
            return experience, waiting
        chain, k = (
            masked(self.chain, PartialLabel) if self.actions else self.chain,
            len(self.actions or ()),
        )
        learned = experience.after(waiting, Method(chain, self.estimator, k, self._seed))
        return evolve(learned, fingerprint=self._fingerprint(experience, waiting)), ()

    def _fingerprint(self, experience: Experience, rounds: tuple[Round, ...]) -> Fingerprint:
        """That of the ``experience`` and of some further ``rounds``."""
        if not rounds:
            return experience.fingerprint
        X = _identifying(Rows.joined([each.tables[0] for each in rounds]), not self.actions)
        action = as_labels([self.actions[r.action] if self.actions else 0 for r in rounds], "it")
        hashed = experience.fingerprint.hashed(X, [action, np.array([r.reward for r in rounds])])
        return experience.fingerprint.after(hashed)

    def _scores(self, experience: Experience | None, X: Any, allowed: Array | None) -> Array:
        """Indexed ``[row, action or slot]``, with −∞ for one that cannot be taken."""
        tables = self._tables(X := X.trimmed() if isinstance(X, Candidates) else X)
        count = len(tables[0].values)
        if experience is None or experience.predictor is None:
            sizes = np.full(count, len(self.actions)) if self.actions else X.sizes
            scores = np.where(np.arange(sizes.max(initial=1)) < sizes[:, None], 0, -np.inf)
        else:
            experience.check(tables)
            numbers = encoded(experience.columns, tables, self.estimator)
            X = numbers[0] if self.actions else X.with_tables(numbers)
            rows, task = (
                (_FIRST, _FIRST) if count == 1 else (np.arange(count), _FIRST.repeat(count))
            )
            scores = experience.predictor.scores(Query(X, rows, task, allowed))
        return scores if allowed is None else np.where(allowed, scores, -np.inf)

    def _tables(self, X: Any) -> tuple[Rows, ...]:
        if isinstance(X, Candidates):
            if self.actions:
                raise InputError("to choose among candidates, make the bandit without actions=")
            return Rows.of(X.contexts), Rows.of(X.actions)
        if not self.actions:
            raise InputError("a bandit without actions= needs each round as an rd.Candidates")
        return (Rows.of(X),)

    def _mask(self, allowed: Any) -> Array:
        if isinstance(allowed, Mapping):
            allowed = pd.Series(allowed)
        if isinstance(allowed, pd.Series) and allowed.dtype == bool:
            return self._masks(allowed.to_frame().T, 1)
        if isinstance(allowed, str) or not np.iterable(allowed):
            raise InputError(f"allowed must be a list of actions, not {allowed!r}")
        if len(getattr(allowed, "shape", ())) == 2:
            return self._masks(allowed, 1)
        if not (listed := [*allowed]):
            raise InputError("no action is allowed")
        if self.actions and not isinstance(listed[0], bool | np.bool_):
            with suppress(TypeError):  # In a table, the actions [0, 1] would pass for flags.
                if len(named := set(listed)) == len(listed) and named <= set(self.actions):
                    return np.array([[action in named for action in self.actions]])
        is_table = any(isinstance(each, list | np.ndarray) for each in listed)
        return self._masks(listed if is_table else [listed], 1)

    def _masks(self, allowed: Any, rows: int) -> Array:
        if self.actions is None:
            raise InputError("with candidates, offer only those that are allowed")
        return as_mask(allowed, rows, as_labels(self.actions, "an action"))


class _AsGiven(Encoder):
    """A bandit encodes its own rows. This only gives them the shape of a table."""

    def transform(self, X: Any) -> Any:
        if isinstance(X, Candidates):
            X = X.trimmed()
            return X.with_tables([*map(self.transform, X.tables)])
        if isinstance(X, TypedTable):
            return to_pandas(X)
        return X if getattr(X, "ndim", 0) == 2 else Rows.of(X)

    def identifying(self, X: Any) -> Any:
        table = tables_of(X)[0]
        rows = Rows.of(table.tolist() if table.ndim == 1 else self.transform(table))
        return _identifying(rows, isinstance(X, Candidates))


def _identifying(rows: Rows, has_candidates: bool) -> Any:
    return Candidates(rows.identifying(), [[0]]) if has_candidates else rows.identifying()


@frozen(eq=False)
class _Scores(Predictor):
    bandit: Bandit
    experience: Experience | None

    def scores(self, query: Query) -> Array:
        return self.bandit._scores(self.experience, query.X, None)[query.rows]

    def predict(self, query: Query) -> Array:
        scores = self.bandit._scores(self.experience, query.X, query.allowed)
        best = (
            scores.argmax(axis=1)
            if self.bandit.actions
            else query.X.ranked(query.rows, scores)[:, 0]
        )
        return np.asarray(best)


def _as_actions(actions: Any) -> tuple[Any, ...]:
    if isinstance(actions, str | set | frozenset) or not np.iterable(actions):
        raise InputError(f"actions must be a list, such as list(range(3)), not {actions!r}")
    listed = actions.tolist() if hasattr(actions, "tolist") else [*actions]
    require_choice(as_labels(listed, "an action"), "action")
    return tuple(listed)


def _in_slot_order(x: Any) -> Any:
    """A round's candidates, with a table that lists just them."""
    if not isinstance(x, Candidates):
        return x
    return Candidates(x.contexts, gather(x.actions, x.listed(np.arange(len(x))[:1])[2]))


def _place(action: Any, actions: Any) -> int:
    try:
        return int(actions.index(action))
    except (ValueError, TypeError):
        pass
    try:  # A log may spell it otherwise.
        known = as_labels(actions, "an action")
        return int(positions(as_labels([action], "the action"), known, "the action")[0])
    except RowError as error:
        raise InputError(error.cause) from None
